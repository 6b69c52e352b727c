//! The snippets of the pages under `docs/`, with just enough around them to build.

use std::path::Path;
use std::time::Duration;

use jab_profiler::prelude::*;

#[derive(Clone, Tree)]
struct State(Array);

#[profile]
fn run(state: State, iterations: usize) -> State {
    repeat(iterations, state, |it| State(it.0.tanh()))
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn exports(profiler: &Profiler) -> Outcome {
    use jab_profiler::Format;
    let profile = profiler.report();
    profile.export("report.html")?;
    profile.export_as(Format::Folded, "stacks.txt")?;
    profile.write(Format::Csv, std::io::stdout())?;
    Ok(())
}

mod functions_and_gradients {
    use jab_profiler::zip_arrays;

    use super::*;

    #[derive(Tree)]
    struct Model(Array);
    type Batch = Array;

    #[profile]
    impl Model {
        fn load(path: &Path) -> std::io::Result<Model> {
            Ok(Model(Array::scalar(std::fs::read(path)?[0])))
        }

        #[profile]
        fn forward(&self, x: &Array) -> Array {
            &self.0 * x
        }

        #[profile(skip)]
        fn width(&self) -> usize {
            self.0.size()
        }
    }

    fn loss(model: &Model, batch: &Batch) -> Array {
        model.forward(batch).sum()
    }

    #[profile]
    fn train_step(model: &mut Model, batch: &Batch) -> Array {
        let (value, gradients) = value_and_grad(model, |model| loss(model, batch));
        *model = profile_scope!("optimiser", { zip_arrays(model, &gradients, |w, g| w - g * 0.1) });
        value
    }
}

mod host_functions {
    use super::*;

    struct Device;
    struct Stats;
    struct Error;
    struct Buffer {
        event: Device,
    }

    impl Device {
        fn synchronize(&self) {}
    }

    impl jab_profiler::Wait for Buffer {
        fn wait(&self) {
            self.event.synchronize();
        }
    }

    #[profile]
    fn multiply(a: &Buffer, b: &Buffer) -> Result<(Buffer, Stats), Error> {
        Err(Error)
    }

    #[profile(wait = |_| device.synchronize())]
    fn upload(device: &Device, data: &[f32]) -> Stats {
        Stats
    }
}

fn memory(profiler: &Profiler) {
    use jab_profiler::CountingAllocator;
    static ALLOCATOR: CountingAllocator = CountingAllocator::new(std::alloc::System);
    let _: &dyn std::alloc::GlobalAlloc = &ALLOCATOR;

    let session = profiler.session();
    let results = session.finish();
    println!("{results}");
}

mod models {
    use jab_profiler::models::*;

    use super::*;

    #[derive(Tree)]
    struct Dense {
        weights: Array,
        bias: Array,
    }

    impl Layer for Dense {
        type Input = Array;
        type Output = Array;

        fn forward(&self, x: &Array) -> Array {
            (x.matmul(&self.weights) + &self.bias).tanh()
        }
    }

    fn layers(dense: Dense, layers: Vec<Dense>, x: Array) {
        let head = Profiled::new("head", dense);
        let model = profile_layers(layers);
        let y = head.forward(&model.forward(&x));
        let layers = unprofile_layers(model);
    }

    fn loss(model: &Dense, (inputs, targets): &(Array, Array)) -> Array {
        (model.forward(inputs) - targets).square().mean()
    }

    fn loops(mut model: Dense, [inputs, targets, images]: [Array; 3]) -> Outcome {
        let (held_out, classify) = ((inputs.clone(), targets.clone()), Dense::forward);
        let batches = Batches::new(&(inputs, targets), 32)?;
        let losses = Training::new()
            .steps_per_epoch(1000)
            .validation(Batches::new(&held_out, 32)?, loss)
            .run_epochs(&mut model, 10, |_epoch| batches.clone(), gradient_descent(0.1, loss))?;

        Inference::new().run(Batches::new(&images, 64)?, |batch| classify(&model, &batch))?;

        let train_step = gradient_descent(0.1, loss);
        let schedule = Schedule::record(Mode::Probes, 10).skip(989).warm_up(1).repeat(5);
        Training::new().schedule(schedule).run(&mut model, batches, &train_step)?;

        for index in 0..10 {
            let _step = schedule.enter(index);
            train_step(&mut model, held_out.clone());
        }
        Ok(())
    }
}

async fn modes(state: State, other: State, serve: impl AsyncFn()) {
    let result = profile_mode!(true, { run(state, 1) });
    let _guard = profile_mode!(Mode::Whole);
    set_mode(Mode::Steps);

    std::thread::spawn(inherit_mode(|| run(other, 1)));
    with_mode(Mode::Steps, async { serve().await }).await;
}

fn modules(x: Array, w: Array) -> Outcome {
    use jab_profiler::Module;

    #[profile]
    fn forward(x: Array, w: &Array, layer: &Module) -> Array {
        repeat(10, x, |x| layer.call(&[&x, w]).remove(0) * 0.5)
    }

    let layer = Module::load("layer.mlir")?;
    profile_mode!(true, { forward(x, &w, &layer) });
    Ok(())
}

fn probes(state: State) {
    println!("{}", compare(|| run(state.clone(), 100)));
}

fn profile_format_and_report() -> Outcome {
    use jab_profiler::Profile;
    let profiler = Profiler::init();
    println!("{}", profiler.report());
    profiler.report().save("run.json")?;
    let profile = Profile::load("run.json")?;
    let profile = Profile::read(std::io::stdin())?;
    Ok(())
}

fn profilers(path: &Path, load: fn(&Path) -> u8) {
    let own = Profiler::new();
    let value = own.measure("load", || load(path));
    let predict = own.wrap("predict", |x: Array| x.tanh());
    let _scope = own.scope("rest");
}

fn rebuilds(state: State, compile_kernel: fn() -> fn(&u8) -> u8, q: u8) -> Outcome {
    use jab_profiler::{inspect, record_build, record_call};
    let kernel = record_build("attention", "q: f32[8,64], heads = 4", || compile_kernel());
    let output = record_call("attention", "q: f32[8,64], heads = 4", || kernel(&q));

    let (result, listings) = inspect(|| run(state, 10));
    println!("{}", listings[0].graph());
    println!("{}", listings[0].stablehlo());
    println!("{}", listings[0].optimized_hlo()?);
    Ok(())
}

fn runtime() -> Outcome {
    let devices = jab_profiler::devices()?;
    jab_profiler::set_device(devices[1]);
    Ok(())
}

fn scaling(x: Array, solve: fn(&Array) -> Array) -> Outcome {
    use jab_profiler::{Report, Timer};
    let mut timer = Timer::new();
    timer.first_call(|| solve(&x))?;
    timer.repeat(20, || solve(&x))?;
    println!("{}", timer.timing());
    timer.report("times.csv", &Report::new("solve", 512).precision("float64"))?;
    Ok(())
}

fn spans() {
    use tracing_subscriber::prelude::*;
    use tracing_subscriber::{EnvFilter, fmt, registry};
    let profiler = Profiler::new();
    let text = fmt::layer().with_filter(EnvFilter::new("jab=info"));
    registry().with(text).with(profiler.layer()).init();
}

mod testing {
    use jab_profiler::testing::{ManualClock, assert_same_in_all_modes, capture};

    use super::{Array, Duration, Mode, profile, profile_scope, repeat};

    #[profile]
    fn mix(x: &Array) -> Array {
        x.matmul(x)
    }

    #[profile]
    fn squash(x: &Array) -> Array {
        x.tanh()
    }

    #[profile]
    fn run(x: Array, iterations: usize) -> Array {
        repeat(iterations, x, |x| squash(&mix(&x)))
    }

    fn start() -> Array {
        Array::full(&[2, 2], 0.9_f32)
    }

    #[test]
    fn each_iteration_mixes_once() {
        let (chain, profile) = capture(Mode::Steps, || run(start(), 10));

        profile.assert_calls("mix", 10).assert_order(["mix", "squash"]).assert_no_recompiles();
        assert_eq!(
            profile.outline(),
            "run: 1 call, 1 build\n  mix: 10 calls, 1 build\n  squash: 10 calls, 1 build\n"
        );
        assert_same_in_all_modes(|| run(start(), 10));
    }

    #[test]
    fn manual_clock() {
        let clock = ManualClock::new();
        let (_, profile) = clock.capture(Mode::Whole, || {
            profile_scope!("wait", { clock.advance(Duration::from_millis(30)) })
        });
        assert_eq!(profile.row(&["wait"]).unwrap().total_ns, Some(30_000_000));
    }
}

#[cfg(feature = "xla")]
mod xla_crate {
    use jab_profiler::xla::{self, PjRtBuffer, PjRtClient, PjRtLoadedExecutable, XlaComputation};
    use jab_profiler::{Module, record_build, xla_step};

    use super::*;

    #[profile]
    fn square(executable: &PjRtLoadedExecutable, x: &PjRtBuffer) -> xla::Result<PjRtBuffer> {
        Ok(executable.execute_b(&[x])?.remove(0).remove(0))
    }

    fn program(computation: XlaComputation, x: PjRtBuffer) -> Outcome {
        let client = PjRtClient::plugin("jab", jab_profiler::plugin_path()?)?;
        let executable =
            record_build("compile_square", "x: f32[512,512]", || client.compile(&computation))?;
        profile_mode!(true, { square(&executable, &x) })?;
        Ok(())
    }

    #[profile]
    fn diffuse(x: Array, w: &Array) -> jab_profiler::Result<Array> {
        let mix = Module::from_xla_ops("mix", &[&x, w], |_, ops| ops[0].matmul(&ops[1]))?;
        let x = repeat(20, x, |x| mix.call(&[&x, w])[0].tanh());
        Ok(xla_step("softmax", &[x], |_, ops| ops[0].softmax(-1))?.remove(0))
    }
}
