//! The part of a thread's log that other threads read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use spin::Yield;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::calls::Calls;
use super::tree::{Path, RowId};

#[derive(Default)]
pub(super) struct SharedLog {
    /// Only a report competes with the thread for this, briefly. It unlocks with a plain store, where
    /// a mutex needs a second atomic exchange in every call.
    filed: SpinMutex<Filed, Yield>,
    /// One more than the row of the innermost call that is running, or 0.
    running: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Filed {
    pub(super) calls: Calls,
    /// What the thread's row numbers stood for, if the calls were taken since it last looked.
    pub(super) former_paths: Option<Vec<Arc<Path>>>,
    /// Whether they were thrown away, so that figures which are still to come for one must go too.
    pub(super) were_forgotten: bool,
}

pub(super) type FiledGuard<'a> = SpinMutexGuard<'a, Filed, Yield>;

impl SharedLog {
    #[inline]
    pub(super) fn lock(&self) -> FiledGuard<'_> {
        self.filed.lock()
    }

    #[inline]
    pub(super) fn set_running(&self, row: Option<RowId>) {
        self.running.store(row.map_or(0, |row| row + 1), Ordering::Relaxed);
    }

    /// The name of the innermost call that is running.
    pub(super) fn running(&self) -> Option<String> {
        let filed = self.lock();
        let row = self.running.load(Ordering::Relaxed).checked_sub(1)?;
        let path =
            filed.former_paths.as_ref().map_or_else(|| filed.calls.tree.path(row), |it| &it[row]);
        Some(path.key.name.clone())
    }

    /// Gives up what has been recorded. The calls that are running will count when they end.
    pub(super) fn take(&self, is_forgetting: bool) -> Calls {
        let mut filed = self.lock();
        filed.were_forgotten |= is_forgetting;
        let calls = std::mem::take(&mut filed.calls);
        filed.former_paths.get_or_insert_with(|| calls.tree.paths());
        calls
    }

    /// A log for another recorder, in which the thread's row numbers can be looked up.
    pub(super) fn successor(&self) -> SharedLog {
        let filed = self.lock();
        let paths = filed.former_paths.clone().unwrap_or_else(|| filed.calls.tree.paths());
        let running = AtomicUsize::new(self.running.swap(0, Ordering::Relaxed));
        SharedLog {
            filed: SpinMutex::new(Filed { former_paths: Some(paths), ..Filed::default() }),
            running,
        }
    }
}
