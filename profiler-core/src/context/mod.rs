//! What a thread's calls report to, and what they share with the rest of the process.

mod omissions;

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use omissions::Omissions;
pub(crate) use omissions::{as_one_operation, note_fused_step, note_operation};
use tracing_core::Dispatch;

use crate::cache::lock;
use crate::call::signature::SandboxCaches;
use crate::clock::TimeSource;
use crate::report;
use crate::runtime::ledger::Ledger;

/// Builds and arrays that are kept apart from all others, so that their figures depend on no others.
pub(crate) struct Sandbox {
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) caches: SandboxCaches,
    omissions: Mutex<Omissions>,
}

/// The default is the process's own: spans go to the `tracing` subscriber, and all else is shared.
#[derive(Clone, Default)]
pub struct Context {
    /// It gets our spans and events, and none of the program's, which go where they always do.
    subscriber: Option<Dispatch>,
    sandbox: Option<Arc<Sandbox>>,
}

thread_local! {
    static IS_DEFAULT: Cell<bool> = const { Cell::new(true) };
    /// The number and the context of each live guard by age, so that guards may drop in any order.
    static ENTERED: RefCell<Vec<(u64, Context)>> = const { RefCell::new(Vec::new()) };
}

#[inline(always)]
pub(crate) fn is_default() -> bool {
    IS_DEFAULT.get()
}

#[inline(always)]
fn read<T>(part: impl FnOnce(&Context) -> Option<T>) -> Option<T> {
    if is_default() { None } else { read_entered(part) }
}

#[inline(never)]
fn read_entered<T>(part: impl FnOnce(&Context) -> Option<T>) -> Option<T> {
    ENTERED.try_with(|entered| part(&entered.borrow().last()?.1)).ok()?
}

#[inline]
pub(crate) fn sandbox() -> Option<Arc<Sandbox>> {
    read(|context| context.sandbox.clone())
}

/// The subscriber that this thread reports to in place of the usual one.
#[inline]
pub fn private_subscriber() -> Option<Dispatch> {
    read(|context| context.subscriber.clone())
}

impl Context {
    pub fn current() -> Context {
        read(|context| Some(context.clone())).unwrap_or_default()
    }

    /// A context with caches and a count of arrays of its own. `clock` replaces the real one.
    pub fn sandboxed(clock: Option<Arc<AtomicU64>>) -> Context {
        let ledger = Arc::new(Ledger::new(clock.map_or_else(TimeSource::real, TimeSource::manual)));
        let sandbox = Sandbox { ledger, caches: SandboxCaches::new(), omissions: Mutex::default() };
        Context { subscriber: None, sandbox: Some(Arc::new(sandbox)) }
    }

    /// Empty outside a sandbox.
    pub fn omissions(&self) -> Omissions {
        self.sandbox.as_ref().map(|sandbox| lock(&sandbox.omissions).clone()).unwrap_or_default()
    }

    /// Enters this context, with `subscriber` as the one to report to.
    pub fn enter_reporting_to(self, subscriber: Dispatch) -> ContextGuard {
        let mut guard = Context { subscriber: Some(subscriber), ..self }.enter();
        guard.paused_before = Some(report::paused_on_this_thread());
        guard
    }

    pub fn enter(self) -> ContextGuard {
        let number = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            let number = entered.last().map_or(0, |(youngest, _)| youngest + 1);
            entered.push((number, self));
            IS_DEFAULT.set(false);
            number
        });
        ContextGuard { number: number.ok(), paused_before: None, this_thread_only: PhantomData }
    }
}

pub struct ContextGuard {
    number: Option<u64>,
    /// Set where the outer subscriber does not hear of the pauses inside.
    paused_before: Option<Duration>,
    this_thread_only: PhantomData<*const ()>,
}

impl Drop for ContextGuard {
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        // A sandbox may own the user's values, so it is dropped after the borrow.
        let own = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            let position = entered.partition_point(|&(older, _)| older < number);
            let own = entered.remove(position);
            IS_DEFAULT.set(entered.is_empty());
            (own, entered.len() <= position)
        });
        let was_youngest = own.is_ok_and(|(_, was_youngest)| was_youngest);
        let paused = self.paused_before.map(|before| report::paused_on_this_thread() - before);
        if let Some(paused) = paused.filter(|paused| was_youngest && !paused.is_zero()) {
            report::announce_pause(paused);
        }
    }
}
