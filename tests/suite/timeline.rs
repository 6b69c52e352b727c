use std::time::Duration;

use jab_profiler::prelude::*;
use jab_profiler::testing::ManualClock;
use jab_profiler::{Profile, record_build};

use crate::support::{assert_contains, calls, vector};

/// Each as `thread kind name start+duration xcalls`.
fn events(profile: &Profile) -> Vec<String> {
    let timeline = profile.timeline.as_ref().unwrap();
    let line = |event: &jab_profiler::TimelineEvent| {
        let name = event.row.map_or("", |row| profile.rows[row].name());
        format!(
            "{} {:?} {name} {}+{} x{}",
            event.thread, event.kind, event.start_ns, event.duration_ns, event.calls
        )
    };
    timeline.events.iter().map(line).collect()
}

#[test]
fn a_timeline_has_calls_and_builds_by_thread() {
    let clock = ManualClock::new();
    let pass = |nanoseconds| clock.advance(Duration::from_nanos(nanoseconds));
    pass(1000);
    let ((), profile) = clock.capture(Mode::Whole, || {
        profile_scope!("outer", {
            pass(1);
            record_build("kernel", "", || pass(10));
            profile_scope!("inner", { pass(100) });
        });
        let worker = std::thread::Builder::new().name("worker".to_owned());
        std::thread::scope(|scope| {
            drop(worker.spawn_scoped(scope, inherit_mode(|| profile_scope!("task", { pass(5) }))))
        });
    });
    assert_eq!(
        events(&profile),
        [
            "0 Call outer 0+111 x1",
            "0 Build kernel 1+10 x1",
            "0 Call inner 11+100 x1",
            "1 Call task 111+5 x1"
        ]
    );
    assert_eq!(
        (
            profile.row(&["outer"]).unwrap().total_ns,
            &*profile.timeline.as_ref().unwrap().threads[1]
        ),
        (Some(101), "worker")
    );
}

#[test]
fn probed_steps_are_laid_end_to_end_inside_their_parents() {
    #[profile]
    fn run(x: &Array, clock: &ByIdentity<ManualClock>) -> Array {
        let pass = |nanoseconds| {
            let clock = clock.clone();
            callback(x, move |_| clock.advance(Duration::from_nanos(nanoseconds)));
        };
        repeat(3, x.clone(), |x| {
            profile_scope!("a", { pass(1) });
            profile_scope!("b", {
                (profile_scope!("c", { pass(10) }), profile_scope!("d", { pass(100) }))
            });
            x
        })
    }
    let clock = ByIdentity::new(ManualClock::new());
    let (_, profile) = clock.capture(Mode::Probes, || run(&vector(&[1]), &clock));
    let expected = [
        "0 Build run 0+0 x1",
        "0 Call run 0+333 x1",
        "0 Probed a 0+3 x3",
        "0 Probed b 3+330 x3",
        "0 Probed c 3+30 x3",
        "0 Probed d 33+300 x3",
    ];
    assert_eq!(events(&profile), expected);
}

#[test]
fn a_build_spans_the_builds_inside_it() {
    let clock = ManualClock::new();
    let pass = |nanoseconds| clock.advance(Duration::from_nanos(nanoseconds));
    let ((), profile) = clock.capture(Mode::Whole, || {
        record_build("before", "", || pass(7));
        record_build("outer", "", || {
            pass(1);
            record_build("first", "", || pass(100));
            pass(2);
            record_build("second", "", || pass(10));
            pass(3);
        });
    });
    let expected = ["before 0+7", "outer 7+116", "first 8+100", "second 110+10"];
    assert_eq!(events(&profile), expected.map(|event| format!("0 Build {event} x1")));
    assert_eq!(profile.row(&["outer"]).unwrap().compile_ns, 6);
}

#[test]
fn past_its_limit_the_timeline_keeps_the_outer_calls_and_the_rows_stay_exact() {
    let profiler = Profiler::new();
    let work = || profiler.measure("outer", || (0..100).for_each(|_| profile_scope!("inner", {})));
    work();
    assert_eq!(profiler.report().timeline, None);
    profiler.keep_timeline(10);
    for _ in 0..2 {
        profiler.reset();
        work();
        let profile = profiler.report();
        let timeline = profile.timeline.as_ref().unwrap();
        assert_eq!(
            (timeline.events.len(), timeline.events[0].row, timeline.left_out),
            (10, Some(0), 91)
        );
        assert_eq!(calls(&profile), ["outer 1", "outer/inner 100"]);
        assert_contains(&profile.to_string(), &["kept 10 events, and left out 91"]);
    }
}
