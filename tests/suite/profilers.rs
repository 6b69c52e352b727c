//! The global profiler, and profilers that are used on their own.

use std::time::Duration;

use jab_profiler::Order;
use jab_profiler::prelude::*;
use jab_profiler::testing::ManualClock;
use tracing_subscriber::layer::SubscriberExt;

use crate::support::{alone, calls, subscribed, vector};

#[test]
fn the_global_profiler_is_got_replaced_reset_and_cleared() {
    alone(|| {
        set_mode(true);
        assert_eq!((Profiler::global(), Profiler::clear_global()), (None, None));
        let (first, second) = (Profiler::init(), Profiler::new());
        assert_eq!(Profiler::global().as_ref(), Some(&first));
        profile_scope!("across", {
            profile_scope!("early", {});
            assert_eq!(Profiler::set_global(&second).as_ref(), Some(&first));
            profile_scope!("late", {});
        });
        std::thread::spawn(|| profile_scope!("elsewhere", {})).join().unwrap();
        assert_eq!(calls(&first.report()), ["across 0", "across/early 1"]);
        assert_eq!(calls(&Profiler::init().report()), ["across 1", "across/late 1", "elsewhere 1"]);

        second.reset();
        profile_scope!("kept", {});
        assert_eq!(Profiler::clear_global().as_ref(), Some(&second));
        profile_scope!("unseen", {});
        assert_eq!(
            (Profiler::global(), calls(&second.report())),
            (None, vec!["kept 1".to_owned()])
        );
        let third = Profiler::init();
        profile_scope!("afresh", {});
        assert_eq!(calls(&third.report()), ["afresh 1"]);
    });
}

#[test]
fn no_call_is_lost_while_the_global_profiler_is_replaced() {
    alone(|| {
        set_mode(true);
        let mut profilers = vec![Profiler::init()];
        std::thread::scope(|scope| {
            let threads = [0; 3].map(|_| {
                scope.spawn(|| {
                    (0..20_000)
                        .for_each(|_| profile_scope!("outer", { profile_scope!("inner", {}) }))
                })
            });
            while !threads.iter().all(|thread| thread.is_finished()) {
                profilers.push(Profiler::new());
                Profiler::set_global(&profilers[profilers.len() - 1]);
                drop(profilers[profilers.len() - 1].session());
            }
        });
        let count = |path: &[&str]| -> u64 {
            profilers.iter().filter_map(|it| it.report().row(path)?.calls).sum()
        };
        assert_eq!((count(&["outer"]), count(&["outer", "inner"])), (60_000, 60_000));
    });
}

#[test]
fn a_profiler_of_its_own_takes_the_profiled_calls_and_leaves_the_programs_logs() {
    #[profile]
    fn double(x: &Array) -> Array {
        x * 2
    }
    let (usual, own) = (Profiler::new(), Profiler::new());
    subscribed(tracing_subscriber::registry().with(usual.layer().with_all_spans()), || {
        let wrapped = own.wrap("wrapped", |x: Array| double(&x));
        let line = line!() - 1;
        own.measure("measured", || {
            tracing::info_span!("logged").in_scope(|| double(&vector(&[1])))
        });
        wrapped(wrapped(vector(&[1])));
        usual.measure("usual", || {});
        assert_eq!(own.report().row(&["wrapped"]).unwrap().source, format!("{}:{line}", file!()));
    });
    assert_eq!(
        calls(&own.report()),
        ["measured 1", "measured/double 1", "wrapped 2", "wrapped/double 2"]
    );
    assert_eq!(calls(&usual.report()), ["logged 1", "usual 1"]);
    assert!(own.report().rows.iter().all(|row| row.mode == "whole"));
}

#[test]
fn a_build_for_another_profiler_is_in_no_run_time_of_this_one() {
    let clock = ManualClock::new();
    let ((), profile) = clock.capture(Mode::Whole, || {
        profile_scope!("outer", {
            Profiler::new().measure("inner", || {
                jab_profiler::record_build("kernel", "", || {
                    clock.advance(Duration::from_nanos(100))
                });
                clock.advance(Duration::from_nanos(7));
            });
        });
    });
    assert_eq!(
        (profile.outline(), profile.rows[0].total_ns),
        ("outer: 1 call\n".to_owned(), Some(7))
    );
}

#[test]
fn a_paused_profiler_leaves_out_the_calls_that_begin() {
    let profiler = Profiler::new();
    profiler.measure("outer", || {
        profile_scope!("before", {});
        profiler.pause();
        assert!(profiler.is_paused());
        jab_profiler::record_build("built", "", || ());
        profile_scope!("skipped", { profile_scope!("skipped too", {}) });
        profile_scope!("begun while paused", {
            profiler.resume();
            profile_scope!("after", {});
        });
    });
    let profile = profiler.report();
    assert_eq!(calls(&profile), ["outer 1", "outer/before 1", "outer/begun while paused/after 1"]);
    assert_eq!((profile.rows.len(), profile.builds.len()), (4, 0));
}

#[test]
fn time_under_a_call_that_is_left_out_counts_once() {
    let clock = ManualClock::new();
    clock.capture(Mode::Off, || {
        let profiler = Profiler::new();
        profiler.measure("top", || {
            profiler.pause();
            profile_scope!("middle", {
                profiler.resume();
                profile_scope!("leaf", { clock.advance(Duration::from_nanos(100)) });
            });
        });
        assert_eq!(
            profiler.report().rows.iter().map(|row| row.self_ns).collect::<Vec<_>>(),
            [Some(0), None, Some(100)]
        );
    });
}

#[test]
fn summaries_join_a_functions_rows_and_sort_three_ways() {
    #[profile]
    fn work(clock: &ManualClock, nanoseconds: u64, depth: usize) {
        clock.advance(Duration::from_nanos(nanoseconds));
        if depth > 0 {
            work(clock, nanoseconds, depth - 1);
        }
    }
    let clock = ManualClock::new();
    let ((), profile) = clock.capture(Mode::Whole, || {
        profile_scope!("large", { drop((vector(&[0_u8; 100]), work(&clock, 5, 0))) });
        work(&clock, 10, 1);
        profile_scope!("recent", { clock.advance(Duration::from_nanos(1)) });
    });
    let names = |order, limit| {
        profile.summaries(order, limit).into_iter().map(|it| it.name).collect::<Vec<_>>()
    };
    assert_eq!(names(Order::TotalTime, None), ["work", "large", "recent"]);
    assert_eq!(names(Order::MostRecent, Some(2)), ["recent", "work"]);
    assert_eq!(
        (names(Order::PeakMemory, Some(1)), names(Order::PeakMemory, Some(0)).len()),
        (vec!["large".to_owned()], 0)
    );
    let work = &profile.summaries(Order::TotalTime, None)[0];
    assert_eq!(
        [work.calls, work.total_ns, work.self_ns, work.mean_ns, work.first_ns],
        [3, 25, 25, 11, 5].map(Some)
    );
}
