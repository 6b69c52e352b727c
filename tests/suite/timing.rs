//! What a row is charged for. These compare times that differ by orders of magnitude.

use std::time::{Duration, Instant};

use jab_profiler::Finding;
use jab_profiler::prelude::*;

use crate::support::{
    alone, altered_plugin, assert_contains, child, finding, passes, profiled, vector,
};

#[profile]
fn large(x: &Array) -> Array {
    x.matmul(x).matmul(x)
}

#[profile]
fn tiny(x: &Array) -> Array {
    x.slice(0, ..1).slice(1, ..1) + 1
}

#[profile(host)]
fn tiny_on_host(_x: &Array) {}

/// Builds both functions, and gives the matrix and the least time that `large` takes on it.
fn warmed_up() -> (Array, u64) {
    let x = Array::full(&[1500, 1500], 0.001_f32);
    for mode in [Mode::Whole, Mode::Steps] {
        profile_mode!(mode, { tiny(&large(&x)) });
    }
    let time = |_| {
        let start = Instant::now();
        large(&x).block().unwrap();
        start.elapsed().as_nanos() as u64
    };
    let least = (0..2).map(time).min().unwrap();
    (x, least)
}

/// The least of a few tries, so that one hiccup of the machine does not decide.
fn least_total(mode: Mode, name: &str, work: impl Fn()) -> u64 {
    (0..3).map(|_| profiled(mode, &work).1.row(&[name]).unwrap().total_ns.unwrap()).min().unwrap()
}

#[test]
fn unawaited_work_is_not_charged_to_the_step_after_it() {
    alone(|| {
        let (x, large_ns) = warmed_up();
        let unawaited = || profile_mode!(false, { large(&x) });
        let from_another_thread =
            || std::thread::scope(|scope| scope.spawn(unawaited).join().unwrap());
        for mode in [Mode::Whole, Mode::Steps] {
            let charged = [
                least_total(mode, "tiny", || drop(tiny(&unawaited()))),
                least_total(mode, "tiny", || drop((unawaited(), tiny(&x)))),
                least_total(mode, "tiny", || drop((from_another_thread(), tiny(&x)))),
                least_total(mode, "tiny_on_host", || tiny_on_host(&from_another_thread())),
            ];
            assert!(charged.iter().all(|&ns| ns < large_ns / 10), "{charged:?} of {large_ns}");
        }
    });
}

#[test]
fn a_call_is_charged_for_the_work_that_it_starts() {
    #[profile(host)]
    fn start_and_forget(x: &Array) {
        drop(x.matmul(x).matmul(x));
    }
    alone(|| {
        let (x, large_ns) = warmed_up();
        let charged = [
            least_total(Mode::Whole, "large", || drop(large(&x))),
            least_total(Mode::Steps, "large", || drop(large(&x))),
            least_total(Mode::Whole, "start_and_forget", || start_and_forget(&x)),
        ];
        assert!(charged.iter().all(|&ns| ns > large_ns / 4), "{charged:?} of {large_ns}");
    });
}

#[test]
fn loading_tracing_and_compiling_are_in_no_run_time() {
    const SLOW_TRACE: Duration = Duration::from_millis(300);
    #[profile]
    fn inner(x: &Array) -> Array {
        std::thread::sleep(SLOW_TRACE);
        callback(x, |x| x.lgamma().digamma().erfinv().block().unwrap());
        x.lgamma().erfc()
    }
    #[profile]
    fn outer(x: &Array) -> Array {
        inner(&x.digamma())
    }
    #[profile]
    fn host() -> usize {
        outer(&vector(&[1.5_f32]).erfinv().arcsinh()).size()
    }
    alone(|| {
        let start = Instant::now();
        let (_, profile) = profiled(Mode::Steps, host);
        let wall_ns = start.elapsed().as_nanos() as u64;
        let [host, outer, inner] = &profile.rows[..] else { panic!("{profile}") };

        assert_eq!([host.builds, outer.builds], [2, 1]);
        assert!(outer.trace_ns >= SLOW_TRACE.as_nanos() as u64 && inner.compile_ns > 0);
        let least_compile_ns = profile.rows.iter().map(|row| row.compile_ns).min().unwrap();
        assert!(host.total_ns.unwrap() < least_compile_ns.max(wall_ns / 20), "{profile}");
    });
}

#[test]
fn self_time_is_the_total_less_the_children() {
    #[profile]
    fn nap(milliseconds: u64) {
        std::thread::sleep(Duration::from_millis(milliseconds));
    }
    let ((), profile) = profiled(Mode::Whole, || {
        profile_scope!("outer", { [30, 1, 10].into_iter().for_each(nap) })
    });
    let [outer, nap] = &profile.rows[..] else { panic!("{profile}") };
    assert_eq!(outer.self_ns.unwrap(), outer.total_ns.unwrap() - nap.total_ns.unwrap());
    assert_eq!((nap.self_ns, nap.mean_ns()), (nap.total_ns, Some(nap.total_ns.unwrap() / 3)));

    let (first, last) = (nap.first_ns.unwrap(), nap.last_ns.unwrap());
    let mut times = [first, nap.total_ns.unwrap() - first - last, last];
    assert!(times[0] >= 30_000_000 && times[1] >= 1_000_000 && times[2] >= 10_000_000);
    times.sort_unstable();
    assert_eq!((nap.p50_ns, nap.p99_ns), (Some(times[1]), Some(times[2])));
}

#[test]
fn a_call_is_not_charged_for_the_timed_work_of_another_thread() {
    alone(|| {
        let (x, large_ns) = warmed_up();
        for mode in [Mode::Whole, Mode::Steps, Mode::Probes] {
            let beside_another = || {
                std::thread::scope(|scope| {
                    scope.spawn(inherit_mode(|| large(&x)));
                    std::thread::sleep(Duration::from_nanos(large_ns / 8));
                    profile_scope!("caller", { tiny(&x) });
                })
            };
            let charged = least_total(mode, "caller", beside_another);
            assert!(charged < large_ns / 10, "{charged} of {large_ns} in {mode}");
        }
    });
}

#[test]
fn the_first_product_of_a_process_comes_before_any_clock_and_only_if_there_is_one() {
    #[profile]
    fn square(x: &Array) -> Array {
        x.matmul(x)
    }
    let Some(command) = child(|| {
        let x = Array::from_slice(&[1_f32; 4096], &[64, 64]);
        for work in [tiny, square, large] {
            let (_, profile) = profiled(Mode::Whole, || work(&x));
            assert_eq!((profile.rows.len(), profile.rows[0].builds), (1, 1));
            eprint!("|");
        }
    }) else {
        return;
    };
    // Word 60 of the table is `PJRT_LoadedExecutable_Execute`.
    let folder = tempfile::tempdir().unwrap();
    let plugin = altered_plugin(
        folder.path(),
        r#"static void* (*execute)(void*);
           static void* noted(void* args) { fputs("x", stderr); return execute(args); }"#,
        "execute = (void*)api[60]; api[60] = (size_t)noted;",
    );
    assert_eq!(passes(command().env("JAB_PJRT_PLUGIN", plugin)).1, "x|xx|x|");
}

const SLOW_BUILD: Duration = Duration::from_millis(600);

/// The run time of a call that starts a slow build on another thread, does `meanwhile`, and joins.
fn beside_a_build(meanwhile: impl FnOnce()) -> (Duration, Vec<Finding>) {
    #[profile]
    fn slow_to_build(x: &Array) -> Array {
        std::thread::sleep(SLOW_BUILD);
        x.matmul(x)
    }
    let work = || slow_to_build(&Array::from_slice(&[1_f32; 64], &[8, 8]));
    let ((), profile) = profiled(Mode::Steps, || {
        profile_scope!("caller", {
            std::thread::scope(|scope| {
                scope.spawn(inherit_mode(work));
                scope.spawn(inherit_mode(work));
                meanwhile();
            })
        })
    });
    (Duration::from_nanos(profile.row(&["caller"]).unwrap().total_ns.unwrap()), profile.findings)
}

#[test]
fn a_call_is_not_charged_for_the_build_that_it_waits_for() {
    alone(|| {
        let (charged, _) = beside_a_build(|| {});
        assert!(charged < SLOW_BUILD / 2, "{charged:?}");
    });
}

#[test]
fn a_call_keeps_the_time_that_it_would_take_without_that_build() {
    alone(|| {
        let nap = || std::thread::sleep(SLOW_BUILD / 2);
        let (charged, findings) = beside_a_build(nap);
        assert!(charged >= SLOW_BUILD / 2 && charged < SLOW_BUILD, "{charged:?}");
        assert_eq!(findings, []);

        let (charged, _) = beside_a_build(|| std::thread::park_timeout(SLOW_BUILD / 2));
        assert!(charged >= SLOW_BUILD / 2, "{charged:?}");

        let (charged, findings) = beside_a_build(|| std::thread::spawn(nap).join().unwrap());
        assert!(charged >= SLOW_BUILD / 2, "{charged:?}");
        assert_contains(finding(&findings, "build_elsewhere"), &["`caller`"]);
    });
}

#[test]
fn a_call_keeps_the_time_of_its_execution_while_another_thread_sets_xla_up() {
    #[profile]
    fn turn(x: &Array, count: &Array) -> Array {
        // Without arithmetic, XLA would take it for cheap and run it on the calling thread.
        repeat(count, x.clone(), |x| (x.sin() * 1.01).cos())
    }
    #[profile]
    fn with_a_step(x: &Array) -> Array {
        -tiny(x)
    }
    alone(|| {
        let (profiler, x) = (Profiler::init(), Array::ones(&[100, 100], DType::F32));
        let timed = |count: i64| profile_mode!(Mode::Whole, { turn(&x, &Array::scalar(count)) });
        timed(1);
        profiler.reset();
        let wall = std::thread::scope(|scope| {
            // The first step is calibrated, which waits for the other thread's execution.
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(50));
                profile_mode!(Mode::Steps, { with_a_step(&x) });
            });
            let start = Instant::now();
            timed(20_000);
            start.elapsed()
        });
        let profile = profiler.report();
        let charged = Duration::from_nanos(profile.row(&["turn"]).unwrap().total_ns.unwrap());
        assert!(charged > wall * 3 / 4, "{charged:?} of {wall:?}");
        assert!(profile.findings.iter().all(|it| it.kind != "build_elsewhere"), "{profile}");
    });
}
