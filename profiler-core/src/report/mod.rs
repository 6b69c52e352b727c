//! All that this crate tells `tracing`. The fields are an interface: see `docs/spans.md`.

mod audience;
mod callsite;
mod emit;
mod ending;
mod epoch;
mod fixed;
mod gauges;
mod named;
mod pause;
mod span;
mod summary;
mod timed;

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

pub use audience::{Global, set_global};
use emit::event;
pub use ending::note_foreign;
pub use epoch::{EpochFigures, Stopwatch};
pub(crate) use fixed::FixedSites;
pub(crate) use named::{LABELS_NAMED, LONGEST_LABEL_BYTES};
pub(crate) use pause::{Pause, SetUp, announce_pause, paused_on_this_thread, report_pause};
pub use pause::{is_building, is_setting_up, note_layer};
pub(crate) use span::SPAN_FIELDS;
pub(crate) use summary::StepSummary;
pub use timed::figures_follow;
pub(crate) use timed::{AsyncCall, TimedCall, Visit};

/// Tells the user of something worth knowing. A subscriber keeps one of each message.
pub fn finding(kind: &str, message: &str) {
    event!(WARN, "jab.finding", "jab::finding", kind = kind, message = message);
}

/// A finding that comes with each call. After the first, it is kept out of ordinary logs.
pub(crate) fn recurring_finding(was_made: &AtomicBool, kind: &str, message: &str) {
    if was_made.swap(true, Ordering::Relaxed) {
        event!(DEBUG, "jab.finding", "jab::finding", kind = kind, message = message);
    } else {
        finding(kind, message);
    }
}

/// A finding that must be seen even if nothing is subscribed.
pub(crate) fn warn(kind: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "jab-profiler: {message}");
    finding(kind, message);
}
