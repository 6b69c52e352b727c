//! The examples of the API reference, each run in a process of its own.

use crate::support::alone;

#[test]
fn array_display() {
    alone(|| {
        use jab_profiler::prelude::*;
        let x = Array::from_slice(&[1.0_f32, -2.5, 30.0, 4.0], &[2, 2]);
        assert_eq!(x.to_string(), "[[ 1.0, -2.5],\n [30.0,  4.0]]");
    });
}

#[test]
fn array() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;

            let x = Array::from_slice(&[1.0_f32, 2.0, 3.0, 4.0], &[2, 2]);
            let y = x.matmul(&x) * 0.5 + 1.0;
            assert_eq!(y.to_vec::<f32>()?, [4.5, 6.0, 8.5, 12.0]);
            assert_eq!(y.sum().item::<f32>()?, 31.0);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn call_named() {
    alone(|| {
        use jab_profiler::prelude::*;
        use jab_profiler::{record_build, record_call};

        let profiler = Profiler::init();
        for len in [64, 128] {
            let signature = format!("x: f32[{len}]");
            let kernel = record_build("kernel", &signature, || move |x: usize| x * len);
            profile_mode!(true, { record_call("kernel", &signature, || kernel(2)) });
        }

        let history = &profiler.report().builds[0];
        assert_eq!((history.count, history.signatures), (2, 2));
        assert_eq!(history.builds[1].change.as_deref(), Some("x: f32[64] -> f32[128]"));
    });
}

#[test]
fn call_wait() {
    alone(|| {
        (|| {
            use std::sync::{Arc, OnceLock};

            use jab_profiler::Wait;
            use jab_profiler::prelude::*;

            struct Sum(Arc<OnceLock<u64>>);

            impl Wait for Sum {
                fn wait(&self) {
                    self.0.wait();
                }
            }

            #[profile]
            fn launch(limit: u64) -> std::io::Result<(Sum, u64)> {
                let cell = Arc::new(OnceLock::new());
                let sum = Sum(Arc::clone(&cell));
                std::thread::Builder::new().spawn(move || cell.set((1..=limit).sum()))?;
                Ok((sum, limit))
            }

            let (sum, _) = profile_mode!(true, { launch(100) })?;
            assert_eq!(sum.0.get(), Some(&5050));
            Ok::<(), std::io::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn control_callback() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            #[profile]
            fn count_down(from: Array) -> Array {
                while_loop(
                    from,
                    |n| n.gt(0),
                    |n| {
                        callback(&n, |n| println!("{n} to go"));
                        n - 1
                    },
                )
            }

            count_down(Array::scalar(3)).block()?;
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn control_cond() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            #[profile]
            fn collatz(n: &Array) -> Array {
                cond(&(n % 2).eq(0), || n / 2, || n * 3 + 1)
            }

            assert_eq!(collatz(&collatz(&Array::scalar(6))).item::<i32>()?, 10);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn control_loops() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            #[profile]
            fn halve(x: Array, times: &Array) -> Array {
                repeat(times, x, |x| x * 0.5)
            }

            assert_eq!(halve(Array::scalar(8.0_f32), &Array::scalar(3)).item::<f32>()?, 1.0);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn control_loops_2() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            #[profile]
            fn next_power_of_two(limit: &Array) -> Array {
                while_loop(Array::scalar(1), |n| n.lt(limit), |n| n * 2)
            }

            assert_eq!(next_power_of_two(&Array::scalar(100)).item::<i32>()?, 128);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn control_scan() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            #[profile]
            fn running_maximum(xs: &Array) -> (Array, Array) {
                scan(Array::scalar(i32::MIN), xs, |best, x| {
                    let best = best.maximum(x);
                    (best.clone(), best)
                })
            }

            let (_, so_far) = running_maximum(&Array::from_slice(&[2, 1, 5, 3], &[4]));
            assert_eq!(so_far.to_vec::<i32>()?, [2, 2, 5, 5]);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn filter() {
    alone(|| {
        use jab_profiler::StepFilter;
        use jab_profiler::prelude::*;

        #[profile]
        fn forward(x: &Array) -> Array {
            let x = profile_scope!("layer_0", { x.matmul(x) });
            profile_scope!("norm", { &x / x.max() })
        }

        let profiler = Profiler::init();
        let _guard = profile_mode!(Mode::Probes);
        StepFilter::all().only("layer_*").apply(|| forward(&Array::eye(2, DType::F32)));

        let profile = profiler.report();
        assert!(profile.row(&["forward", "layer_0"]).is_some());
        assert!(profile.row(&["forward", "norm"]).is_none());
    });
}

#[test]
fn gradient() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;

            #[profile]
            fn energy(x: &Array) -> Array {
                x.square().sum()
            }

            #[profile]
            fn force(x: &Array) -> Array {
                -grad(x, energy)
            }

            let profiler = Profiler::init();
            let pull = profile_mode!(true, { force(&Array::from_slice(&[1.0_f32, -2.0], &[2])) });
            assert_eq!(pull.to_vec::<f32>()?, [-2.0, 4.0]);
            assert_eq!(
                profiler.report().row(&["force", "energy.backward"]).unwrap().calls,
                Some(1)
            );
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn gradient_2() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            let x = Array::from_slice(&[1.0_f32, 2.0], &[2]);
            let ((loss, squares), slope) = value_and_grad(&x, |x| (x.square().sum(), x.square()));
            assert_eq!(loss.item::<f32>()?, 5.0);
            assert_eq!(squares.to_vec::<f32>()?, [1.0, 4.0]);
            assert_eq!(slope.to_vec::<f32>()?, [2.0, 4.0]);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn inspect() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;

            #[profile]
            fn squash(x: &Array) -> Array {
                x.tanh()
            }

            let x = Array::zeros(&[3], DType::F32);
            let (_, listings) = jab_profiler::inspect(|| squash(&x));
            assert_eq!(listings[0].signature(), "x: f32[3]");
            assert!(listings[0].graph().contains("v1: f32[3] = tanh(v0)"));
            assert!(listings[0].stablehlo().contains("stablehlo.tanh"));
            assert!(listings[0].optimized_hlo()?.starts_with("HloModule"));
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn macros() {
    alone(|| {
        use jab_profiler::prelude::*;

        let inside = profile_mode!(true, { mode() });
        assert_eq!(inside, Mode::Steps);

        let _guard = profile_mode!(Mode::Whole);
        assert_eq!(mode(), Mode::Whole);
    });
}

#[test]
fn macros_2() {
    alone(|| {
        use jab_profiler::prelude::*;

        #[profile]
        fn forward(x: &Array, layers: &[Array]) -> Array {
            let mut x = profile_scope!("normalise", { x / x.max() });
            for (index, weights) in layers.iter().enumerate() {
                x = profile_scope!(format_args!("layer_{index}"), { x.matmul(weights).tanh() });
            }
            x
        }

        let profiler = Profiler::init();
        let x = Array::ones(&[4, 4], DType::F32);
        profile_mode!(true, { forward(&x, &[x.clone(), x.clone()]) });
        assert_eq!(profiler.report().row(&["forward", "layer_1"]).unwrap().calls, Some(1));
    });
}

#[test]
fn mode() {
    alone(|| {
        use jab_profiler::prelude::*;

        let _guard = profile_mode!(Mode::Whole);
        let seen = std::thread::spawn(inherit_mode(mode)).join().unwrap();
        assert_eq!(seen, Mode::Whole);
    });
}

#[test]
fn mode_2() {
    alone(|| {
        use jab_profiler::prelude::*;

        async fn serve() {
            let seen = with_mode(Mode::Steps, async { mode() }).await;
            assert_eq!(seen, Mode::Steps);
        }
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        assert!(std::pin::pin!(serve()).poll(&mut context).is_ready());
    });
}

#[test]
fn models_batches() {
    alone(|| {
        (|| {
            use jab_profiler::models::Batches;
            use jab_profiler::prelude::*;

            let (inputs, targets) =
                (Array::zeros(&[10, 3], DType::F32), Array::zeros(&[10], DType::I32));
            let batches = Batches::new(&(inputs, targets), 4)?;
            assert_eq!(batches.map(|(x, _)| x.shape()[0]).collect::<Vec<_>>(), [4, 4, 2]);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn module() {
    alone(|| {
        (|| {
            use jab_profiler::Module;
            use jab_profiler::prelude::*;

            let square = Module::parse(
                "square",
                "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
       %y = stablehlo.multiply %x, %x : tensor<2xf32>
       return %y : tensor<2xf32>
     }",
            )?;
            assert_eq!(square.inputs(), [(DType::F32, vec![2])]);

            let profiler = Profiler::init();
            let x = Array::from_slice(&[3.0_f32, 4.0], &[2]);
            let results = profile_mode!(true, { square.call(&[&x]) });
            assert_eq!(results[0].to_vec::<f32>()?, [9.0, 16.0]);
            assert_eq!(profiler.report().row(&["square"]).unwrap().calls, Some(1));
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn ops_contract() {
    alone(|| {
        use jab_profiler::prelude::*;
        let (queries, keys) =
            (Array::ones(&[8, 5, 64], DType::F32), Array::ones(&[8, 7, 64], DType::F32));
        assert_eq!(queries.dot_general(&keys, &[(2, 2)], &[(0, 0)]).shape(), [8, 5, 7]);
    });
}

#[test]
fn ops_elementwise() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            let x = Array::from_slice(&[-1, 2, -3], &[3]);
            assert_eq!(x.gt(0).select(&x, 0).to_vec::<i32>()?, [0, 2, 0]);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn ops_index() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            let x = Array::arange(6, DType::I32).reshape(&[2, 3]);
            let (rows, columns) =
                (Array::from_slice(&[1, 0], &[2]), Array::from_slice(&[2, 1], &[2]));
            assert_eq!(x.gather(&[&rows, &columns]).to_vec::<i32>()?, [5, 1]);
            assert_eq!(
                x.scatter_add(&[&rows, &columns], 10).to_vec::<i32>()?,
                [0, 11, 2, 3, 4, 15]
            );
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn ops_reduce() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            let x = Array::arange(6, DType::F32).reshape(&[2, 3]);
            assert_eq!(x.sum_axis(-1).to_vec::<f32>()?, [3.0, 12.0]);
            assert_eq!(x.gt(1.5).sum().item::<i32>()?, 4);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn ops_slice() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            let x = Array::arange(6, DType::I32).reshape(&[2, 3]);
            assert_eq!(x.slice(1, 1..).to_vec::<i32>()?, [1, 2, 4, 5]);
            assert_eq!(x.index(0, -1).to_vec::<i32>()?, [3, 4, 5]);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn ops_stop() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            let slope = grad(&Array::scalar(3.0_f32), |x| x * stop_gradient(x));
            assert_eq!(slope.item::<f32>()?, 3.0);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn random() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;

            let [for_noise, for_coins] = Key::new(7).split();
            let noise = for_noise.normal(&[1000], DType::F32);
            let coins = for_coins.bernoulli(0.5, &[1000]);
            assert!(noise.mean().item::<f32>()?.abs() < 0.1);
            assert!((450..550).contains(&coins.sum().item::<i32>()?));
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn runtime() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;

            let last = *jab_profiler::devices()?.last().unwrap();
            jab_profiler::set_device(last);
            assert_eq!(Array::scalar(1.0_f32).exp().device(), Some(last));
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn tree_identity() {
    alone(|| {
        use jab_profiler::prelude::*;
        use std::sync::Mutex;

        #[profile]
        fn halve(x: &Array, log: &ByIdentity<Mutex<Vec<f32>>>) -> Array {
            let log = log.clone();
            callback(x, move |x| log.lock().unwrap().push(x.item().unwrap()));
            x * 0.5
        }

        let log = ByIdentity::new(Mutex::new(Vec::new()));
        halve(&halve(&Array::scalar(8.0_f32), &log), &log);
        assert_eq!(*log.lock().unwrap(), [8.0, 4.0]);
    });
}

#[test]
fn tree_map() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            let pair = (Array::scalar(1.5_f32), vec![Array::scalar(2.5_f32)]);
            let (_, rest) = jab_profiler::map_arrays(&pair, |x| x * 2.0);
            assert_eq!(rest[0].item::<f32>()?, 5.0);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn tree_map_2() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            let weights = vec![Array::scalar(3.0_f32)];
            let gradients = grad(&weights, |w| w[0].square());
            let next = jab_profiler::zip_arrays(&weights, &gradients, |w, g| w - g * 0.25);
            assert_eq!(next[0].item::<f32>()?, 1.5);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn tree() {
    alone(|| {
        use jab_profiler::prelude::*;

        #[derive(Clone, Tree)]
        struct Layer {
            weights: Array,
            bias: Option<Array>,
            squash: bool,
        }
    });
}

#[test]
fn job_merge() {
    alone(|| {
        (|| {
use jab_profiler::Profile;

let rank = |index: usize, total_ns: u64| {
    let row = format!(r#"{{"mode": "whole", "path": ["jab[run]"], "calls": 1, "total_ns": {total_ns}}}"#);
    let json = format!(r#"{{"format": 1, "rank": {{"index": {index}, "size": 3}}, "spans": [{row}]}}"#);
    Profile::read(json.as_bytes())
};
let merged = Profile::merge(&[rank(0, 100)?, rank(2, 300)?])?;

let time = merged.rows[0].across_ranks.as_ref().unwrap().total_ns.unwrap();
assert_eq!((time.mean, time.min, time.max, time.max_rank), (200, 100, 300, 2));
assert_eq!(merged.job.unwrap().missing, [1]);
Ok::<(), Box<dyn std::error::Error>>(())
})().unwrap()
    });
}

#[test]
fn layer() {
    alone(|| {
        use jab_profiler::prelude::*;
        use tracing_subscriber::prelude::*;

        let profiler = Profiler::new();
        tracing_subscriber::registry().with(profiler.layer()).init();

        profile_mode!(true, { profile_scope!("load", {}) });
        assert_eq!(profiler.report().row(&["load"]).unwrap().calls, Some(1));
    });
}

#[test]
fn layer_2() {
    alone(|| {
        use jab_profiler::prelude::*;
        use tracing_subscriber::prelude::*;

        let profiler = Profiler::new();
        tracing_subscriber::registry().with(profiler.layer().with_all_spans()).init();

        profile_mode!(true, {
            tracing::info_span!("request").in_scope(|| profile_scope!("load", {}))
        });
        assert_eq!(profiler.report().rows[1].path, ["request", "jab[load]"]);
    });
}

#[test]
fn output_export_format() {
    alone(|| {
        use jab_profiler::Format;

        assert_eq!(Format::of_path("runs/monday.trace.json"), Ok(Format::ChromeTrace));
        assert_eq!("markdown".parse(), Ok(Format::Markdown));
    });
}

#[test]
fn output_export() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;

            let profiler = Profiler::init();
            profile_mode!(true, { profile_scope!("sum", { (0..1000_u64).sum::<u64>() }) });

            let (profile, folder) = (profiler.report(), tempfile::tempdir()?);
            for name in ["report.html", "flame.svg", "run.trace.json"] {
                profile.export(folder.path().join(name))?;
            }
            Ok::<(), std::io::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn output_export_2() {
    alone(|| {
        (|| {
use jab_profiler::{Format, Profile};

let json = r#"{"format": 1, "spans": [{"mode": "steps", "path": ["jab[run]"], "self_ns": 250}]}"#;
let mut folded = Vec::new();
Profile::read(json.as_bytes())?.write(Format::Folded, &mut folded)?;
assert_eq!(folded, b"steps;jab[run] 250\n");
Ok::<(), std::io::Error>(())
})().unwrap()
    });
}

#[test]
fn output_saved_read() {
    alone(|| {
        (|| {
            use jab_profiler::{Profile, prelude::*};

            let profiler = Profiler::init();
            profile_mode!(true, { profile_scope!("sum", { (0..1000_u64).sum::<u64>() }) });

            let folder = tempfile::tempdir()?;
            profiler.report().save(folder.path().join("run.json"))?;
            let profile = Profile::load(folder.path().join("run.json"))?;
            assert_eq!(profile.row(&["sum"]).unwrap().calls, Some(1));
            Ok::<(), std::io::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn output_saved_read_2() {
    alone(|| {
        use jab_profiler::Profile;
        let error = Profile::read(&br#"{"format": 1, "spans": ["#[..]).unwrap_err();
        assert_eq!(error.to_string(), "it is cut off at line 1");
    });
}

#[test]
fn profile_summary() {
    alone(|| {
        use jab_profiler::Order;
        use jab_profiler::prelude::*;

        let profiler = Profiler::new();
        profiler.measure("first", || {});
        profiler.measure("second", || {});
        assert_eq!(profiler.report().summaries(Order::MostRecent, Some(1))[0].name, "second");
    });
}

#[test]
fn compare() {
    alone(|| {
        use jab_profiler::prelude::*;

        #[profile]
        fn run(x: Array) -> Array {
            repeat(100, x, |x| {
                let mixed = profile_scope!("mix", { x.matmul(&x) });
                profile_scope!("squash", { mixed.tanh() })
            })
        }

        let x = Array::eye(64, DType::F32);
        let comparison = compare(|| run(x.clone()));
        assert_eq!(
            comparison.probes.profile.row(&["run", "mix"]).unwrap().calls,
            Some(100 * comparison.rounds as u64)
        );
        println!("{comparison}");
    });
}

#[test]
fn lib() {
    alone(|| {});
}

#[test]
fn models_inference() {
    alone(|| {
        (|| {
            use jab_profiler::models::{Batches, Inference};
            use jab_profiler::prelude::*;

            #[profile]
            fn classify(x: &Array) -> Array {
                x.argmax(1)
            }

            let profiler = Profiler::new();
            let batches = Batches::new(&Array::eye(10, DType::F32), 5)?;
            let mut classes = Vec::new();
            Inference::new().profiler(&profiler).run(batches, |x| classes.push(classify(&x)))?;

            assert_eq!(classes[1].to_vec::<i32>()?, [5, 6, 7, 8, 9]);
            assert_eq!(profiler.report().row(&["inference", "batch"]).unwrap().calls, Some(2));
            assert_eq!(profiler.report().epochs[0].samples, Some(10));
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn models() {
    alone(|| {
        (|| {
            use jab_profiler::models::{
                Batches, Layer, Profiled, Training, gradient_descent, profile_layers,
            };
            use jab_profiler::prelude::*;

            #[derive(Tree)]
            struct Dense {
                weights: Array,
            }

            impl Layer for Dense {
                type Input = Array;
                type Output = Array;

                fn forward(&self, x: &Array) -> Array {
                    x.matmul(&self.weights).tanh()
                }
            }

            #[profile]
            fn loss(model: &Vec<Profiled<Dense>>, (x, y): &(Array, Array)) -> Array {
                (model.forward(x) - y).square().mean()
            }

            let profiler = Profiler::init();
            let mut model =
                profile_layers([(); 2].map(|()| Dense { weights: Array::eye(4, DType::F32) }));
            let x = Key::new(0).normal(&[64, 4], DType::F32);
            let batches = Batches::new(&(&x, &x * 0.1), 16)?;

            let _guard = profile_mode!(Mode::Probes);
            let losses = Training::new().run_epochs(
                &mut model,
                3,
                |_| batches.clone(),
                gradient_descent(0.5, loss),
            )?;
            assert!(losses.training[2] < losses.training[0]);

            let profile = profiler.report();
            let backward =
                ["training", "epoch", "step", "train_step", "loss.backward", "dense_1.backward"];
            assert_eq!(profile.row(&backward).unwrap().calls, Some(12));
            assert_eq!(profile.epochs[2].samples, Some(64));
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn models_schedule() {
    alone(|| {
        use jab_profiler::models::Schedule;
        use jab_profiler::prelude::*;

        let profiler = Profiler::init();
        let schedule = Schedule::record(Mode::Steps, 3).skip(96).warm_up(1);
        for index in 0..1000 {
            let _step = schedule.enter(index);
            profile_scope!("work", {});
        }
        assert_eq!(profiler.report().row(&["work"]).unwrap().calls, Some(30));
    });
}

#[test]
fn profiler_global() {
    alone(|| {
        use jab_profiler::prelude::*;

        let (first, second) = (Profiler::init(), Profiler::new());
        assert_eq!(Profiler::set_global(&second), Some(first.clone()));

        profile_mode!(true, { profile_scope!("work", {}) });
        assert_eq!((first.report().rows.len(), second.report().rows.len()), (0, 1));
    });
}

#[test]
fn profiler() {
    alone(|| {
        use jab_profiler::prelude::*;

        #[profile]
        fn parse(text: &str) -> usize {
            text.split_whitespace().count()
        }

        let profiler = Profiler::init();
        profile_mode!(true, { parse("one two") + parse("three") });

        let profile = profiler.report();
        assert_eq!(profile.row(&["parse"]).unwrap().calls, Some(2));
        println!("{profile}");
    });
}

#[test]
fn profiler_2() {
    alone(|| {
        use jab_profiler::prelude::*;

        let profiler = Profiler::new();
        let weights = Array::zeros(&[1000], DType::F32);
        let device = profiler.snapshot("loaded").device.unwrap();
        assert_eq!((device.array_bytes, device.allocator), (4000, None));
    });
}

#[test]
fn profiler_scope() {
    alone(|| {
        use jab_profiler::prelude::*;

        let (global, own) = (Profiler::init(), Profiler::new());
        {
            let _scope = own.scope("load");
            profile_scope!("parse", {});
        }
        assert_eq!(own.report().row(&["load", "parse"]).unwrap().calls, Some(1));
        assert!(global.report().rows.is_empty());
    });
}

#[test]
fn profiler_scope_2() {
    alone(|| {
        use jab_profiler::prelude::*;

        let profiler = Profiler::new();
        let scope = profiler.scope_with_snapshots("load");
        assert_eq!(scope.first_snapshot().unwrap().name, "before load");
        drop(scope);
        assert_eq!(profiler.report().snapshots[1].name, "after load");
    });
}

#[test]
fn profiler_scope_3() {
    alone(|| {
        use jab_profiler::prelude::*;

        let profiler = Profiler::new();
        let add = profiler.wrap("add", |(a, b): (u32, u32)| a + b);
        assert_eq!(add((1, 2)) + add((3, 4)), 10);
        assert_eq!(profiler.report().row(&["add"]).unwrap().calls, Some(2));
    });
}

#[test]
fn profiler_session() {
    alone(|| {
        use jab_profiler::prelude::*;

        let session = Profiler::new().session();
        drop(Array::zeros(&[1000], DType::F32));
        let results = session.finish();

        let arrays = results.arrays.unwrap();
        assert_eq!((arrays.peak_bytes, arrays.change_bytes), (4000, 0));
        println!("{results}");
    });
}

#[test]
fn testing() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;
            use jab_profiler::testing::{assert_same_in_all_modes, capture};

            #[profile]
            fn halve(x: &Array) -> Array {
                x * 0.5
            }

            #[profile]
            fn run(x: Array) -> Array {
                repeat(10, x, |x| halve(&x))
            }

            let start = || Array::full(&[256], 1024.0_f32);
            let (result, profile) = capture(Mode::Steps, || run(start()));

            assert_eq!(result.max().item::<f32>()?, 1.0);
            profile.assert_calls("halve", 10).assert_nested("run", "halve").assert_no_recompiles();
            profile.assert_peak_at_most("run", 2048);
            assert_eq!(profile.outline(), "run: 1 call, 1 build\n  halve: 10 calls, 1 build\n");
            assert_same_in_all_modes(|| run(start()));
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn testing_2() {
    alone(|| {
        use jab_profiler::prelude::*;
        use jab_profiler::testing::ManualClock;
        use std::time::Duration;

        let clock = ManualClock::new();
        let ((), profile) = clock.capture(Mode::Whole, || {
            for milliseconds in [10, 30] {
                profile_scope!("wait", { clock.advance(Duration::from_millis(milliseconds)) });
            }
        });
        assert_eq!(profile.row(&["wait"]).unwrap().mean_ns(), Some(20_000_000));
    });
}

#[test]
fn timer() {
    alone(|| {
        (|| {
            use jab_profiler::Timer;
            use jab_profiler::prelude::*;

            #[profile]
            fn gram(x: &Array) -> Array {
                x.t().matmul(x)
            }

            let (x, mut timer) = (Array::ones(&[128, 4], DType::F32), Timer::new());
            timer.first_call(|| gram(&x))?;
            timer.repeat(10, || gram(&x))?;

            let timing = timer.timing();
            assert_eq!(
                (timing.runs.len(), timing.listing.as_ref().unwrap().output_bytes()),
                (10, Some(64))
            );
            println!("{timing}");
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn timer_report() {
    alone(|| {
        (|| {
            use jab_profiler::{Report, Timer};

            let (mut timer, folder) = (Timer::new(), tempfile::tempdir()?);
            timer.repeat(5, || (0..1000_u64).sum::<u64>())?;

            let report =
                Report::new("sum", 1000).y(1).z(1).precision("uint64").extra("unrolled", false);
            let written = timer.report(folder.path().join("times.csv"), &report)?.unwrap();
            assert!(written.markdown.ends_with("times/1000_1_1_CPU_uint64_sum.md"));
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn profile() {
    alone(|| {
        (|| {
            use jab_profiler::prelude::*;

            #[derive(Tree)]
            struct Average {
                value: Array,
            }

            impl Average {
                #[profile]
                fn update(&mut self, sample: &Array, rate: f32) {
                    self.value += (sample - &self.value) * rate;
                }
            }

            let mut average = Average { value: Array::scalar(0.0_f32) };
            average.update(&Array::scalar(8.0_f32), 0.25);
            assert_eq!(average.value.item::<f32>()?, 2.0);
            Ok::<(), jab_profiler::Error>(())
        })()
        .unwrap()
    });
}

#[test]
fn profile_2() {
    alone(|| {
        use jab_profiler::prelude::*;

        struct Queue(Vec<u8>);

        #[profile]
        impl Queue {
            fn pop(&mut self) -> Option<u8> {
                if self.is_empty() { None } else { Some(self.0.remove(0)) }
            }

            #[profile(skip)]
            fn is_empty(&self) -> bool {
                self.0.is_empty()
            }
        }

        let (_, profile) = jab_profiler::testing::capture(true, || Queue(vec![1]).pop());
        assert_eq!(profile.outline(), "pop: 1 call\n");
    });
}
