//! Scopes across an `await`, and guards that do not end youngest first.

use std::pin::{Pin, pin};
use std::task::{Context, Waker};

use jab_profiler::prelude::*;
use jab_profiler::testing::capture;
use tokio::task::yield_now;

use super::{on_manual_clock, times};
use crate::support::{alone, assert_contains, calls, finding, vector};

const MS: u64 = 1_000_000;

type Pass<'a> = &'a (dyn Fn(u64) + Sync);

#[profile]
fn work(pass: Pass<'_>, nanoseconds: u64) {
    pass(nanoseconds);
}

/// Polls each twice, by turns, and lets 1000 ns pass between the rounds.
fn interleave(pass: Pass<'_>, mut tasks: [Pin<&mut dyn Future<Output = ()>>; 2]) {
    for is_last in [false, true] {
        for task in &mut tasks {
            let polled = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            assert_eq!(polled.is_ready(), is_last);
        }
        pass(1000);
    }
}

#[test]
fn a_block_across_an_await_has_its_own_tasks_calls_in_marked_and_unmarked_futures() {
    #[profile]
    async fn marked(pass: Pass<'_>) {
        profile_scope!("left", {
            work(pass, 1);
            yield_now().await;
            work(pass, 1);
        });
    }
    async fn unmarked(pass: Pass<'_>) {
        profile_scope!(format_args!("right"), {
            work(pass, 10);
            profile_scope!("inner", { assert_eq!((yield_now().await, pass(100)), ((), ())) });
            work(pass, 10);
        });
    }
    on_manual_clock(|profiler, pass| {
        let session = profiler.session();
        interleave(pass, [pin!(marked(pass)), pin!(unmarked(pass))]);
        let profile = session.finish().profile;
        let expected = [
            "marked 1+0 2/0",
            "marked/left 1+0 2/0",
            "marked/left/work 2+0 2/2",
            "right 1+0 120/0",
            "right/work 2+0 20/20",
            "right/inner 1+0 100/100",
        ];
        assert_eq!(times(&profile), expected);
        assert_eq!(profile.row(&["marked", "left"]).unwrap().wait_ns, Some(1010));
        assert_eq!(profile.findings, []);
    });
}

#[test]
fn a_guard_across_an_await_keeps_its_mode_and_its_profiler_from_other_tasks() {
    #[profile]
    async fn guarded(profiler: &Profiler, pass: Pass<'_>) {
        let _scope = profiler.scope("guard");
        work(pass, 1);
        yield_now().await;
        work(pass, 1);
    }
    on_manual_clock(|profiler, pass| {
        let _off = profile_mode!(false);
        let other = async {
            assert_eq!(mode(), Mode::Off);
            work(pass, 100);
            yield_now().await;
        };
        interleave(pass, [pin!(guarded(profiler, pass)), pin!(other)]);
        assert_eq!(times(&profiler.report()), ["guard 1+0 2/0", "guard/work 2+0 2/2"]);
    });
}

#[test]
fn a_block_that_awaits_is_still_ordinary_code() {
    macro_rules! doubled {
        ($value:expr) => {
            profile_scope!("doubled", { (async { 2 }).await * $value })
        };
    }
    async fn first_even(numbers: &[&str]) -> Result<Option<u8>, std::num::ParseIntError> {
        for text in numbers {
            profile_scope!("number", snapshots, {
                let number: u8 = std::future::ready(text).await.parse()?;
                if number % 2 == 1 {
                    continue;
                }
                return Ok(Some(doubled!(number + 1)));
            })
        }
        Ok(None)
    }
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (found, profile) = capture(Mode::Whole, || {
        [["1", "4"], ["x", "4"]].map(|numbers| runtime.block_on(first_even(&numbers)).ok())
    });
    assert_eq!(found, [Some(Some(10)), None]);
    assert_eq!(calls(&profile), ["number 3", "number/doubled 1"]);
    assert_eq!((profile.snapshots.len(), profile.rows[0].wait_ns), (6, None));
}

#[test]
fn a_scope_across_an_await_has_only_its_own_arrays() {
    let (_, profile) = capture(Mode::Whole, || {
        let keep = |name: &'static str, len: usize| async move {
            let _kept = profile_scope!(name, {
                [vector(&vec![0_u8; len]), (yield_now().await, vector(&vec![0_u8; len])).1]
            });
        };
        interleave(&|_| (), [pin!(keep("small", 1)), pin!(keep("large", 100))]);
    });
    let nets: Vec<_> = profile.rows.iter().map(|row| (row.name(), row.delta_bytes)).collect();
    assert_eq!(nets, [("small", Some(2)), ("large", Some(200))]);
}

#[test]
fn scopes_follow_their_tasks_across_the_threads_of_a_runtime() {
    #[profile]
    fn leaf() {}
    async fn steps() {
        for _ in 0..5 {
            leaf();
            yield_now().await;
        }
    }
    #[profile]
    async fn phases(profiler: Profiler) {
        let mut _phase = profiler.scope("load");
        steps().await;
        _phase = profiler.scope("solve");
        steps().await;
    }
    alone(|| {
        let (profiler, mut runtime) =
            (Profiler::init(), tokio::runtime::Builder::new_multi_thread());
        let runtime = runtime.worker_threads(3).build().unwrap();
        set_mode(true);
        let spawn_both = |_| {
            let unmarked = async { profile_scope!("block", { steps().await }) };
            [runtime.spawn(phases(profiler.clone())), runtime.spawn(unmarked)]
        };
        let tasks: Vec<_> = (0..20).flat_map(spawn_both).collect();
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
        let mut rows = calls(&profiler.report());
        rows.sort();
        let expected = [
            "block 20",
            "block/leaf 100",
            "phases 20",
            "phases/load 20",
            "phases/load/leaf 100",
            "phases/solve 20",
            "phases/solve/leaf 100",
        ];
        assert_eq!(rows, expected);
    });
}

#[test]
fn a_guard_that_is_dropped_on_another_thread_ends_there_and_frees_its_own() {
    on_manual_clock(|profiler, pass| {
        let _off = profile_mode!(false);
        let scope = profiler.scope("moved");
        work(pass, 1);
        std::thread::spawn(|| drop(scope)).join().unwrap();
        pass(10);
        let expected = ["moved 1+0 1/0", "moved/work 1+0 1/1"];
        assert_eq!(times(&profiler.report()), expected);
        work(pass, 100);
        assert_eq!(mode(), Mode::Off);
        let profile = profiler.report();
        assert_eq!(times(&profile), expected);
        assert_contains(finding(&profile.findings, "scope_moved"), &["`moved`", "#[profile]"]);
    });
}

#[test]
fn a_guard_that_is_reassigned_gives_one_row_after_another() {
    on_manual_clock(|profiler, pass| {
        profiler.keep_timeline(10);
        let mut _phase = profiler.scope("load");
        for (name, nanoseconds) in [("solve", 10), ("save", 20)] {
            pass(nanoseconds);
            let next = profiler.scope(name);
            // On a real clock, the new scope has begun a little before the old one ends.
            pass(1);
            _phase = next;
        }
        work(pass, 40);
        drop(_phase);
        let profile = profiler.report();
        let expected =
            ["load 1+0 10/10", "solve 1+0 21/21", "save 1+0 41/1", "save/work 1+0 40/40"];
        assert_eq!((times(&profile), profile.rows.len()), (expected.map(String::from).into(), 4));
        let events = profile.timeline.unwrap().events.into_iter();
        let events: Vec<_> = events.map(|event| (event.start_ns, event.duration_ns)).collect();
        assert_eq!(events, [(0, 10), (10, 21), (31, 41), (32, 40)]);
    });
}

#[test]
fn a_scope_is_inside_another_for_as_long_as_they_overlap() {
    let rows_after = |tail_ns| {
        let mut rows = Vec::new();
        on_manual_clock(|profiler, pass| {
            let (outer, inner) = (profiler.scope("outer"), profiler.scope("inner"));
            pass(2 * MS);
            drop(outer);
            pass(tail_ns);
            drop(inner);
            rows = times(&profiler.report());
        });
        rows
    };
    assert_eq!(rows_after(1), ["outer 1+0 2000001/0", "outer/inner 1+0 2000001/2000001"]);
    assert_eq!(
        rows_after(3 * MS),
        ["outer 1+0 2000000/0", "outer/inner 0+0 2000000/2000000", "inner 1+0 3000000/3000000"]
    );
}

#[test]
fn a_reset_takes_its_time_only_once_from_a_scope_that_moves() {
    on_manual_clock(|profiler, pass| {
        let (outer, inner) = (profiler.scope("outer"), profiler.scope("inner"));
        pass(2 * MS);
        profiler.reset();
        drop(outer);
        pass(3 * MS);
        drop(inner);
        assert_eq!(times(&profiler.report()), ["outer 1+0 0/0", "inner 1+0 3000000/3000000"]);
    });
}

#[test]
fn a_leak_in_a_loop_of_reassigned_guards_is_found() {
    on_manual_clock(|profiler, pass| {
        let (mut kept, mut _phase) = (Vec::new(), profiler.scope("start"));
        for _ in 0..10 {
            _phase = profiler.scope("keep");
            kept.push(vector(&[0_u8; 100]));
            pass(1);
        }
        drop(_phase);
        assert_contains(finding(&profiler.report().findings, "leak"), &["100 B a call", "`keep`"]);
    });
}
