use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::call::task::{WaitingScopes, end_stranded};
use crate::context::Context;
use crate::{StepFilter, measure, report, trace};

/// How compiled functions run, and whether anything is timed. No mode changes what a program means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// One fused executable, dispatched asynchronously. Nothing is timed; builds are reported.
    #[default]
    Off,
    /// The same executable, blocked and timed as a whole.
    Whole,
    /// Each step is an executable of its own, blocked and timed.
    Steps,
    /// One executable, with clock probes at the steps' boundaries.
    Probes,
}

impl Mode {
    pub(crate) const ALL: [Mode; 4] = [Mode::Off, Mode::Whole, Mode::Steps, Mode::Probes];

    /// The name that `JAB_MODE`, spans and saved profiles use.
    pub const fn name(self) -> &'static str {
        match self {
            Mode::Off => "off",
            Mode::Whole => "whole",
            Mode::Steps => "steps",
            Mode::Probes => "probes",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// `true` is [`Mode::Steps`], and `false` is [`Mode::Off`].
impl From<bool> for Mode {
    fn from(profiling: bool) -> Mode {
        if profiling { Mode::Steps } else { Mode::Off }
    }
}

/// Text that names no [`Mode`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a mode; use off (or 0, false), whole, steps (or 1, true) or probes")]
pub struct ParseModeError(String);

/// Reads a mode's [name](Mode::name), `1`, `true`, `0` or `false`, in any letter case.
impl FromStr for Mode {
    type Err = ParseModeError;

    fn from_str(text: &str) -> Result<Mode, ParseModeError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "0" | "false" => Ok(Mode::Off),
            "1" | "true" => Ok(Mode::Steps),
            name => (Mode::ALL.into_iter().find(|mode| mode.name() == name))
                .ok_or_else(|| ParseModeError(text.to_owned())),
        }
    }
}

/// A call reads `DEFAULT & MASK`, which is 0 if there is nothing to do. The low bits let the default
/// mode through, the next two the thread's own, and the top bit says that a closer look is needed.
static DEFAULT: AtomicU8 = AtomicU8::new(UNREAD);
const UNREAD: u8 = u8::MAX;
const AS_DEFAULT: u8 = 0b0001_1111;
const OWN_SHIFT: u8 = 5;
const LOOK_CLOSER: u8 = 0b1000_0000;

thread_local! {
    static MASK: Cell<u8> = const { Cell::new(AS_DEFAULT) };
    static OVERRIDE: Cell<Option<Mode>> = const { Cell::new(None) };
    /// The number and the mode of each live guard by age, so that guards may drop in any order.
    static GUARDS: RefCell<Vec<(u64, Mode)>> = const { RefCell::new(Vec::new()) };
}

/// The mode in force on this thread.
///
/// # Panics
///
/// While a function is being traced, unless it is a `driver`: a graph is shared by all modes, so
/// the answer would be baked into it.
#[track_caller]
pub fn mode() -> Mode {
    end_stranded();
    trace::mode_in_trace("mode()").unwrap_or_else(current)
}

/// Sets the mode of every thread that is not inside a `profile_mode!`. `JAB_MODE` gives its first value.
pub fn set_mode(mode: impl Into<Mode>) {
    DEFAULT.store(mode.into() as u8 | !AS_DEFAULT, Ordering::Relaxed);
}

/// As [`mode`], but also inside a trace.
#[inline]
pub fn current() -> Mode {
    if cfg!(feature = "disable") {
        return Mode::Off;
    }
    OVERRIDE.get().unwrap_or_else(|| {
        let default = Mode::ALL.get(usize::from(DEFAULT.load(Ordering::Relaxed) & AS_DEFAULT));
        default.copied().unwrap_or_else(read_environment)
    })
}

/// True in a trace, in any mode but `Off`, under a timer, and until `JAB_MODE` has been read.
#[inline(always)]
pub(crate) fn may_want_calls() -> bool {
    DEFAULT.load(Ordering::Relaxed) & MASK.get() != 0
}

/// The mode, if calls are timed in it and nothing else is going on.
#[inline(always)]
pub(crate) fn plainly_timed() -> Option<Mode> {
    let bits = DEFAULT.load(Ordering::Relaxed) & MASK.get();
    match (bits | bits >> OWN_SHIFT) & AS_DEFAULT {
        1 => Some(Mode::Whole),
        2 => Some(Mode::Steps),
        3 => Some(Mode::Probes),
        _ => None,
    }
}

/// Must follow each change of what it reads.
pub(crate) fn update_mask() {
    MASK.set(match (trace::is_active() || measure::looks_for_host_work(), OVERRIDE.get()) {
        (false, None) => AS_DEFAULT,
        (false, Some(own)) => (own as u8) << OWN_SHIFT,
        (true, _) => LOOK_CLOSER,
    });
}

#[cold]
fn read_environment() -> Mode {
    let text = std::env::var_os("JAB_MODE").unwrap_or_default();
    let parsed = if text.is_empty() { Ok(Mode::Off) } else { text.to_string_lossy().parse() };
    let mode = parsed.as_ref().copied().unwrap_or_default();
    let _ = DEFAULT.compare_exchange(
        UNREAD,
        mode as u8 | !AS_DEFAULT,
        Ordering::Relaxed,
        Ordering::Relaxed,
    );
    if let Err(error) = parsed {
        static REPORTED: Once = Once::new();
        let message = format!("JAB_MODE: {error}. Running with the mode off.");
        REPORTED.call_once(|| report::warn("wrong_mode", &message));
    }
    current()
}

/// Keeps a mode in force on this thread until it is dropped. `profile_mode!` makes one.
#[derive(Debug)]
#[must_use = "the mode ends when the guard is dropped; bind it with `let _guard = ...`"]
pub struct ModeGuard {
    /// `None` while the thread's locals are being destroyed.
    number: Option<u64>,
    previous: Option<Mode>,
    this_thread_only: PhantomData<*const ()>,
}

impl ModeGuard {
    /// Puts `mode` in force.
    ///
    /// # Panics
    ///
    /// While a function is being traced, as [`mode`] does.
    #[track_caller]
    pub fn new(mode: impl Into<Mode>) -> ModeGuard {
        trace::mode_in_trace("profile_mode!");
        let mode = mode.into();
        let number = GUARDS.try_with(|guards| {
            let mut guards = guards.borrow_mut();
            let number = guards.last().map_or(0, |(youngest, _)| youngest + 1);
            guards.push((number, mode));
            number
        });
        let previous = OVERRIDE.replace(Some(mode));
        update_mask();
        ModeGuard { number: number.ok(), previous, this_thread_only: PhantomData }
    }
}

impl Drop for ModeGuard {
    fn drop(&mut self) {
        let youngest_left = self.number.and_then(|own| {
            let remove = |guards: &RefCell<Vec<(u64, Mode)>>| {
                let mut guards = guards.borrow_mut();
                guards.retain(|&(number, _)| number != own);
                guards.last().map(|&(_, mode)| mode)
            };
            GUARDS.try_with(remove).ok()
        });
        OVERRIDE.set(youngest_left.unwrap_or(self.previous));
        update_mask();
    }
}

/// Wraps `work` so that it runs in the mode and with the [`StepFilter`] now in force, on whichever
/// thread calls it. A profiler that is in use for this thread alone, or a test's capture, goes along.
///
/// ```
/// use jab_profiler::prelude::*;
///
/// let _guard = profile_mode!(Mode::Whole);
/// let seen = std::thread::spawn(inherit_mode(mode)).join().unwrap();
/// assert_eq!(seen, Mode::Whole);
/// ```
#[track_caller]
pub fn inherit_mode<R, F: FnOnce() -> R>(work: F) -> impl FnOnce() -> R + use<R, F> {
    let (mode, filter, context) = (mode(), StepFilter::applied(), Context::current());
    move || {
        let _context = context.enter();
        let _guard = ModeGuard::new(mode);
        match filter {
            Some(filter) => filter.apply(work),
            None => work(),
        }
    }
}

/// Runs `future` in `mode` across its `await`s, on whichever thread polls it, and nothing else.
///
/// ```
/// use jab_profiler::prelude::*;
///
/// async fn serve() {
///     let seen = with_mode(Mode::Steps, async { mode() }).await;
///     assert_eq!(seen, Mode::Steps);
/// }
/// # let mut context = std::task::Context::from_waker(std::task::Waker::noop());
/// # assert!(std::pin::pin!(serve()).poll(&mut context).is_ready());
/// ```
pub async fn with_mode<F: IntoFuture>(mode: impl Into<Mode>, future: F) -> F::Output {
    let mode = mode.into();
    let mut future = std::pin::pin!(future.into_future());
    let mut scopes = WaitingScopes::default();
    std::future::poll_fn(|context| {
        let _guard = ModeGuard::new(mode);
        scopes.around(|| future.as_mut().poll(context))
    })
    .await
}
