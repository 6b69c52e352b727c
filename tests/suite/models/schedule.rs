use std::time::Duration;

use jab_profiler::models::{Phase, Schedule, Training};
use jab_profiler::prelude::*;
use jab_profiler::testing::{ManualClock, capture};

use super::batch;
use crate::support::calls;

fn phases(schedule: Schedule) -> String {
    let letter = |index| match schedule.phase(index) {
        Phase::Skip => '.',
        Phase::WarmUp => 'w',
        Phase::Record => 'R',
        other => panic!("{other:?}"),
    };
    (0..12).map(letter).collect()
}

#[test]
fn it_skips_warms_up_records_and_repeats() {
    let schedule = Schedule::record(Mode::Probes, 2).skip(2).warm_up(1);
    assert_eq!(phases(schedule), "..wRR..wRR..");
    assert_eq!(phases(schedule.repeat(1)), "..wRR.......");
    assert_eq!(phases(Schedule::record(true, u64::MAX).skip(1).warm_up(1)), ".wRRRRRRRRRR");
    for never in [schedule.repeat(0), Schedule::record(true, 0), Schedule::record(false, 5)] {
        assert_eq!(phases(never), "............");
    }
}

#[profile]
fn loss(x: &Array) -> Array {
    profile_scope!("total", { x.sum() })
}

#[test]
fn a_loop_of_the_users_own_records_only_the_chosen_steps() {
    let schedule = Schedule::record(Mode::Steps, 2).skip(2).warm_up(1);
    let (modes, profile) = capture(Mode::Off, || {
        let step = |index| {
            let _step = schedule.enter(index);
            loss(&batch(4));
            mode()
        };
        (0..10).map(step).chain(std::iter::once_with(mode)).collect::<Vec<_>>()
    });
    let cycle = [Mode::Off, Mode::Off, Mode::Steps, Mode::Steps, Mode::Steps];
    assert_eq!(modes, [&cycle[..], &cycle, &[Mode::Off]].concat());
    assert_eq!(calls(&profile), ["loss 4", "loss/total 4"]);
}

#[test]
fn training_counts_its_steps_across_epochs_and_the_epochs_have_them_all() {
    let clock = ManualClock::new();
    let (_, profile) = clock.capture(Mode::Off, || {
        let step = |steps: &mut u64, x: Array| {
            *steps += 1;
            clock.advance(Duration::from_secs(*steps));
            loss(&x)
        };
        Training::new()
            .schedule(Schedule::record(Mode::Probes, 2).skip(2).warm_up(1).repeat(1))
            .validation([batch(4)], |_, x| loss(x))
            .run_epochs(&mut 0, 2, |_| [4; 4].map(batch), step)
            .unwrap()
    });
    let recorded = profile.row(&["training", "epoch", "step"]).unwrap();
    assert_eq!((recorded.calls, recorded.total_ns), (Some(2), Some((4 + 5) * 1_000_000_000)));
    profile.assert_calls(["training", "epoch", "step", "loss", "total"], 2);
    assert_eq!(profile.call_count("total"), 2);
    assert_eq!(profile.row(&["training", "validation", "batch", "loss"]).unwrap().mode, "whole");

    let training = profile.epochs.iter().filter(|epoch| epoch.name == "training");
    let figures = training.map(|it| (it.steps, it.recorded_steps, it.total_ns / 1_000_000_000));
    assert_eq!(figures.collect::<Vec<_>>(), [(4, 1, 1 + 2 + 3 + 4), (4, 1, 5 + 6 + 7 + 8)]);
}
