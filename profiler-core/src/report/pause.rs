use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use super::event;
use crate::call::signature::Reason;
use crate::call::site::Label;
use crate::clock::TimeSource;
use crate::runtime::{Lane, pending};
use crate::{Mode, measure, mode};

thread_local! {
    static PAUSED_NS: Cell<u64> = const { Cell::new(0) };
    static OPEN_PAUSES: Cell<usize> = const { Cell::new(0) };
}

static HAS_LAYER: AtomicBool = AtomicBool::new(false);

/// Says that a profiler listens through the program's subscriber, whose filter may hold for it too. Until
/// then a build in `Off` is kept out of ordinary logs, since the program may only use a marked library.
pub fn note_layer() {
    HAS_LAYER.store(true, Ordering::Relaxed);
}

/// Whether this thread is tracing or compiling, so that what it does is not run time.
pub fn is_building() -> bool {
    OPEN_PAUSES.get() > 0
}

/// All the time that this thread has reported as not being run time.
pub(crate) fn paused_on_this_thread() -> Duration {
    Duration::from_nanos(paused_ns())
}

#[inline(always)]
pub(super) fn paused_ns() -> u64 {
    PAUSED_NS.get()
}

/// Set only where it is true: the thread that waits for the callback then reports the pause too.
fn in_callback() -> Option<bool> {
    (Lane::current() == Lane::Callback).then_some(true)
}

fn nanoseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// Notes time that is not run time, and that the caller tells the subscriber of.
pub(super) fn count_pause(duration: Duration) {
    PAUSED_NS.set(paused_ns() + nanoseconds(duration));
}

/// Tells the subscriber of a pause that has been counted, such as a trace that no build came of.
pub(crate) fn announce_pause(duration: Duration) {
    event!(DEBUG, "jab.pause", "jab::build", paused_ns = nanoseconds(duration));
}

/// Takes `duration` out of the run time of this thread's open spans.
pub(crate) fn report_pause(duration: Duration) {
    count_pause(duration);
    announce_pause(duration);
}

/// Time that is not run time: tracing, compiling, or loading the plugin. Pauses nest, and each
/// reports only its own part. One that is merely dropped counts as no build.
pub(crate) struct Pause {
    time: TimeSource,
    start: Duration,
    paused_before: Duration,
    reported: bool,
}

impl Pause {
    pub(crate) fn start() -> Pause {
        // The thread that waits for a callback takes that one's pauses out by itself.
        Pause::start_as(Lane::current() == Lane::Main)
    }

    /// A pause in which this thread only waits for the work of others.
    pub(crate) fn start_waiting() -> Pause {
        Pause::start_as(false)
    }

    /// Runs `work` as a part of a build whose time is reported elsewhere.
    pub(crate) fn as_part_of_build<R>(work: impl FnOnce() -> R) -> R {
        OPEN_PAUSES.set(OPEN_PAUSES.get() + 1);
        let (time, start, paused_before) = (TimeSource::current(), Duration::ZERO, Duration::ZERO);
        let _open = Pause { time, start, paused_before, reported: true };
        work()
    }

    fn start_as(is_build: bool) -> Pause {
        // Work that went on during the pause would be missing from the run time.
        if mode::current() != Mode::Off {
            pending::wait_for_own();
        }
        if OPEN_PAUSES.replace(OPEN_PAUSES.get() + 1) == 0 {
            event!(DEBUG, "jab.pause", "jab::build", is_start = true, is_build = is_build);
        }
        let time = TimeSource::current();
        Pause { start: time.now(), time, paused_before: paused_on_this_thread(), reported: false }
    }

    fn own_time(&self) -> Duration {
        self.time.since(self.start).saturating_sub(paused_on_this_thread() - self.paused_before)
    }

    /// Ends a pause that traced a function. The caller reports the time, with the build it leads to.
    pub(crate) fn end_trace(mut self) -> Duration {
        self.reported = true;
        let time = self.own_time();
        count_pause(time);
        time
    }

    /// Ends a pause that compiled one signature of a step, which took `traced` to trace.
    pub(crate) fn end_build(
        self,
        label: &Label,
        mode: Mode,
        traced: Duration,
        reason: Option<&Reason>,
    ) {
        let compiled = self.end_trace();
        measure::note_compile(compiled);
        let place = label.place();
        let (change, is_rebuild) = reason.map(|reason| reason.change_for(mode)).unwrap_or_default();
        macro_rules! report_at {
            ($level:ident) => {
                event!(
                    $level,
                    "jab.build",
                    "jab::build",
                    name = label.name(),
                    function = label.function(),
                    self_type = label.self_type,
                    file = place.file,
                    line = place.line,
                    mode = mode.name(),
                    signature = reason.map(|reason| &*reason.signature),
                    signature_id = reason.map(|reason| reason.id),
                    change = change.as_deref(),
                    is_rebuild = is_rebuild.then_some(true),
                    in_callback = in_callback(),
                    trace_ns = nanoseconds(traced),
                    compile_ns = nanoseconds(compiled),
                )
            };
        }
        match mode != Mode::Off || HAS_LAYER.load(Ordering::Relaxed) {
            true => report_at!(INFO),
            false => report_at!(DEBUG),
        }
    }

    /// Ends a pause that compiled an operation outside any compiled function.
    pub(crate) fn end_operation_build(self, operation: &str) {
        let compiled = self.end_trace();
        measure::note_compile(compiled);
        let compile_ns = nanoseconds(compiled);
        event!(
            DEBUG,
            "jab.build",
            "jab::build",
            operation = operation,
            in_callback = in_callback(),
            compile_ns = compile_ns
        );
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        OPEN_PAUSES.set(OPEN_PAUSES.get() - 1);
        if !self.reported {
            report_pause(self.own_time());
        }
    }
}

static SETTING_UP: AtomicUsize = AtomicUsize::new(0);

/// Whether any thread is loading XLA, warming it up, or calibrating.
pub fn is_setting_up() -> bool {
    SETTING_UP.load(Ordering::Relaxed) > 0
}

/// A pause in which XLA's own threads work for us: loading it, warming it up, or calibrating.
pub(crate) struct SetUp {
    _pause: Pause,
}

impl SetUp {
    pub(crate) fn start() -> SetUp {
        let _pause = Pause::start();
        SETTING_UP.fetch_add(1, Ordering::Relaxed);
        SetUp { _pause }
    }
}

impl Drop for SetUp {
    fn drop(&mut self) {
        SETTING_UP.fetch_sub(1, Ordering::Relaxed);
    }
}
