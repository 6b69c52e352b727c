//! The profiler behind the process's subscriber.

use std::sync::{Arc, LazyLock, Mutex};

use jab_profiler_core::__front_door::{Context, trust_global_subscriber};
use jab_profiler_tracing::__front_door::{Recorder, Route, lock, subscriber};

use super::{Profiler, Shared};
use crate::runtime::Xla;

const FOREIGN_SUBSCRIBER: &str = "The global profiler found another `tracing` subscriber installed, so \
    it records nothing. Add a `ProfilerLayer` to that subscriber instead: \
    `let profiler = Profiler::new(); registry().with(profiler.layer())`.";

static GLOBAL: Mutex<Option<Arc<Shared>>> = Mutex::new(None);

/// A subscriber can be installed only once, so the recorder is swapped behind it. `None` if another was first.
static INSTALLED: LazyLock<Option<Arc<Route>>> = LazyLock::new(|| {
    let route = Route::to(&nobody());
    tracing_core::dispatcher::set_global_default(subscriber(Arc::clone(&route))).ok()?;
    trust_global_subscriber();
    Some(route)
});

fn nobody() -> Arc<Recorder> {
    let recorder = Recorder::new(Xla::of_this_context());
    recorder.set_paused(true);
    recorder
}

impl Profiler {
    /// The global profiler, which all threads report to. If there is none, this makes one, and
    /// installs it as the process's `tracing` subscriber.
    ///
    /// If another subscriber is installed already, this says so on standard error and in the
    /// report, and records nothing: use [`layer`](Profiler::layer) instead.
    pub fn init() -> Profiler {
        let mut global = lock(&GLOBAL);
        let profiler = global.clone().map_or_else(
            || {
                let _not_of_a_capture = Context::default().enter();
                let profiler = Profiler::new();
                profiler.install(&mut global);
                profiler
            },
            Profiler::of,
        );
        profiler.follow_environment();
        profiler
    }

    /// The global profiler, if there is one.
    pub fn global() -> Option<Profiler> {
        lock(&GLOBAL).clone().map(Profiler::of)
    }

    /// Makes `profiler` the global one, and gives back the one that was. A call that is running counts
    /// in the new one when it ends, and each of the two has its own part of that call's time.
    ///
    /// ```
    /// use jab_profiler::prelude::*;
    ///
    /// let (first, second) = (Profiler::init(), Profiler::new());
    /// assert_eq!(Profiler::set_global(&second), Some(first.clone()));
    ///
    /// profile_mode!(true, { profile_scope!("work", {}) });
    /// assert_eq!((first.report().rows.len(), second.report().rows.len()), (0, 1));
    /// ```
    pub fn set_global(profiler: &Profiler) -> Option<Profiler> {
        let previous = profiler.install(&mut lock(&GLOBAL)).map(Profiler::of);
        profiler.follow_environment();
        previous
    }

    /// Leaves the process without a global profiler, and gives back the one that was. The subscriber
    /// stays installed, for the next [`init`](Profiler::init), which starts afresh.
    pub fn clear_global() -> Option<Profiler> {
        let mut global = lock(&GLOBAL);
        let previous = global.take()?;
        INSTALLED.as_ref().inspect(|route| route.replace(&nobody()));
        Some(Profiler::of(previous))
    }

    fn install(&self, global: &mut Option<Arc<Shared>>) -> Option<Arc<Shared>> {
        match &*INSTALLED {
            Some(route) => route.replace(&self.shared.recorder),
            None => self.warn("foreign_subscriber", FOREIGN_SUBSCRIBER),
        }
        global.replace(Arc::clone(&self.shared))
    }
}
