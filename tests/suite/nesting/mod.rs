//! How calls, scopes and tasks nest, and what a profile has of them at any moment.

mod model;
mod random;
mod running;
mod scopes;

use std::time::Duration;

use jab_profiler::Profile;
use jab_profiler::prelude::*;
use jab_profiler::testing::ManualClock;

/// Each row as `path calls+running total/self`, in nanoseconds.
fn times(profile: &Profile) -> Vec<String> {
    let line = |row: &jab_profiler::Row| {
        let path = row.names().collect::<Vec<_>>().join("/");
        let (calls, total, own) = (row.calls?, row.total_ns?, row.self_ns?);
        Some(format!("{path} {calls}+{} {total}/{own}", row.running))
    };
    profile.rows.iter().filter_map(line).collect()
}

/// Gives `test` a profiler, and a way to let nanoseconds pass on its clock.
fn on_manual_clock(test: impl FnOnce(&Profiler, &(dyn Fn(u64) + Sync))) {
    let clock = ManualClock::new();
    clock.capture(Mode::Whole, || {
        test(&Profiler::new(), &|nanoseconds| clock.advance(Duration::from_nanos(nanoseconds)))
    });
}
