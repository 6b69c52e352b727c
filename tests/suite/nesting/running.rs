//! Reports, resets, pauses and sessions that fall inside calls.

use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};

use jab_profiler::prelude::*;
use jab_profiler::{Profile, record_build};
use tracing::span::{Id, Record};
use tracing_subscriber::layer::{self, Layer, SubscriberExt};

use super::{on_manual_clock, times};
use crate::support::{Log, assert_contains, drain, new_log, subscribed, vector};

#[test]
fn a_report_has_the_time_so_far_of_running_calls_and_the_mean_of_those_that_ended() {
    on_manual_clock(|profiler, pass| {
        let train = |steps, at_end: &dyn Fn()| {
            profiler.measure("train", || {
                pass(1);
                (0..steps).for_each(|_| profile_scope!("step", { pass(10) }));
                at_end();
            })
        };
        train(1, &|| ());
        train(100, &|| {
            let profile = profiler.report();
            assert_eq!(times(&profile), ["train 1+1 1012/2", "train/step 101+0 1010/1010"]);
            let row = &profile.rows[0];
            assert_eq!([row.mean_ns(), row.p99_ns, row.calls_ns], [Some(11); 3]);
            assert_contains(&format!("{profile:#}"), &["Still running", "calls: jab[train]."]);
            assert_eq!(Profile::read(profile.to_json().as_bytes()).unwrap().rows, profile.rows);
        });
        let profile = profiler.report();
        assert_eq!(times(&profile), ["train 2+0 1012/2", "train/step 101+0 1010/1010"]);
        assert_eq!((profile.rows[0].last_ns, profile.rows[0].calls_ns), (Some(1001), None));
    });
}

#[test]
fn a_report_has_the_calls_that_other_threads_are_in_and_their_events() {
    on_manual_clock(|profiler, pass| {
        profiler.keep_timeline(10);
        let ((has_begun, begun), (may_end, ends)) = (mpsc::channel(), mpsc::channel::<()>());
        std::thread::scope(|threads| {
            threads.spawn(inherit_mode(move || {
                let _outer = profiler.scope("outer");
                pass(1);
                profile_scope!("inner", { (has_begun.send(()), ends.recv()) })
            }));
            begun.recv().unwrap();
            pass(10);
            let profile = profiler.report();
            drop(may_end);
            assert_eq!(times(&profile), ["outer 0+1 11/1", "outer/inner 0+1 10/10"]);
            assert_eq!((profile.rows[0].mean_ns(), profile.rows[0].first_ns), (None, None));
            let events = profile.timeline.unwrap().events.into_iter();
            let events: Vec<_> = events.map(|it| (it.row, it.start_ns, it.duration_ns)).collect();
            assert_eq!(events, [(Some(0), 0, 11), (Some(1), 1, 10)]);
        });
        assert_eq!(profiler.report().timeline.unwrap().events.len(), 2);
    });
}

#[test]
fn a_waiting_task_is_running_with_its_busy_time() {
    #[profile]
    async fn task(pass: &(dyn Fn(u64) + Sync)) {
        pass(1);
        profile_scope!("step", { pass(10) });
        std::future::pending().await
    }
    on_manual_clock(|profiler, pass| {
        let _reporting = profiler.session();
        let mut task = pin!(task(pass));
        assert!(task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        pass(100);
        let profile = profiler.report();
        assert_eq!(times(&profile), ["task 0+1 11/1", "task/step 1+0 10/10"]);
        assert_eq!(profile.rows[0].wait_ns, Some(100));
    });
}

#[test]
fn a_build_that_is_going_on_is_in_no_run_time() {
    on_manual_clock(|profiler, pass| {
        profiler.measure("outer", || {
            pass(1);
            record_build("kernel", "", || {
                pass(1000);
                assert_eq!(times(&profiler.report()), ["outer 0+1 1/1"]);
                profiler.pause();
                pass(1000);
            });
            profiler.resume();
            pass(10);
        });
        assert_eq!(times(&profiler.report()), ["outer 1+0 11/11"]);
    });
}

#[test]
fn what_a_reset_a_pause_or_a_session_leaves_out_is_no_self_time() {
    let expected = ["train 1+0 101/1", "train/step 1+0 100/100"];
    let step = |pass: &dyn Fn(u64), nanoseconds| profile_scope!("step", { pass(nanoseconds) });
    type LeaveOut = fn(&Profiler, &dyn Fn());
    let leave_out: [LeaveOut; 2] = [
        |profiler, work| (work(), profiler.reset()).1,
        |profiler, work| (profiler.pause(), work(), profiler.resume()).2,
    ];
    for leave_out in leave_out {
        on_manual_clock(|profiler, pass| {
            profiler.measure("train", || {
                leave_out(profiler, &|| (pass(20), step(pass, 500)).1);
                (pass(1), step(pass, 100))
            });
            let profile = profiler.report();
            assert_eq!(times(&profile), expected);
            assert_eq!(profile.rows[0].p50_ns, Some(101));
        });
    }
    on_manual_clock(|profiler, pass| {
        let outlasting = profiler.measure("train", || {
            pass(20);
            step(pass, 500);
            let [inside, outlasting] = [profiler.session(), profiler.session()];
            pass(1);
            step(pass, 100);
            assert_eq!(times(&inside.finish().profile), ["train 0+1 101/1", expected[1]]);
            outlasting
        });
        assert_eq!(times(&outlasting.finish().profile), expected);
        let profile = profiler.report();
        assert_eq!(times(&profile), ["train 1+0 621/21", "train/step 2+0 600/600"]);
        assert_eq!(profile.rows[0].p50_ns, Some(621));
    });
}

#[profile]
fn double(x: &Array) -> Array {
    x + x
}

#[test]
fn a_call_that_lacks_some_of_its_time_has_no_throughput() {
    let (profiler, x) = (Profiler::new(), vector(&[1.0_f32; 8]));
    let flops = |inside: &dyn Fn()| {
        profiler.reset();
        profiler.measure("outer", || (double(&x), inside(), double(&x)));
        profiler.report().rows[0].flops
    };
    assert_eq!(flops(&|| drop(profiler.session())), Some(16));
    assert_eq!(flops(&|| profiler.reset()), None);
    assert_eq!(flops(&|| (profiler.pause(), profiler.resume()).1), None);
}

#[test]
fn a_report_between_a_calls_exit_and_its_figures_has_neither() {
    /// The calls, the running calls and the net bytes, just before the profiler hears of the figures.
    struct Between(Profiler, Log<(Option<u64>, u64, Option<i64>)>);
    impl<S: tracing::Subscriber> Layer<S> for Between {
        fn on_record(&self, _: &Id, _: &Record<'_>, _: layer::Context<'_, S>) {
            let profiler = self.0.clone();
            let profile = std::thread::spawn(move || profiler.report()).join().unwrap();
            let row = profile.row(&["double"]).unwrap();
            self.1.lock().unwrap().push((row.calls, row.running, row.delta_bytes));
        }
    }
    let (profiler, log, x) = (Profiler::new(), new_log(), vector(&[1.0_f32]));
    let between = Between(profiler.clone(), log.clone());
    subscribed(tracing_subscriber::registry().with(between).with(profiler.layer()), || {
        profile_mode!(Mode::Whole, { [double(&x), double(&x)] })
    });
    assert_eq!(drain(&log), [(Some(0), 1, None), (Some(1), 1, Some(4))]);
}

#[test]
fn a_call_counts_although_its_span_is_kept_open() {
    let profiler = Profiler::new();
    subscribed(tracing_subscriber::registry().with(profiler.layer()), || {
        let _kept = profile_mode!(true, { profile_scope!("kept", { tracing::Span::current() }) });
        let row = &profiler.report().rows[0];
        assert_eq!((row.calls, row.running), (Some(1), 0));
    });
}

#[test]
fn calls_past_the_limit_of_depth_are_in_their_callers_totals() {
    fn descend(levels: u32, pass: &dyn Fn(u64)) {
        profile_scope!("level", {
            pass(1);
            (1..levels).take(1).for_each(|_| descend(levels - 1, pass));
        });
    }
    on_manual_clock(|profiler, pass| {
        profiler.measure("top", || descend(130, pass));
        let rows = profiler.report().rows;
        assert_eq!((rows.len(), rows[0].total_ns, rows[127].total_ns), (129, Some(130), Some(4)));
        assert_eq!((rows[128].calls, rows[128].self_ns), (Some(3), Some(3)));
    });
}
