//! A call from its start to its end: its span, and the gauges beside it.

use std::cell::Cell;
use std::time::Duration;

use super::fixed::FixedSite;
use super::gauges::Gauges;
use super::pause::count_pause;
use super::span::Span;
use crate::Mode;
use crate::call::buffers::Buffers;
use crate::call::site::{Label, Site};
use crate::runtime::memory::{Owner, Usage};
use crate::runtime::work::Work;

thread_local! {
    static FIGURES_FOLLOW: Cell<bool> = const { Cell::new(false) };
}

/// Whether the span that is being exited will record figures next, which its call is to be counted
/// with. Its closing cannot tell that there are none, since a subscriber may keep it open for long.
#[inline]
pub fn figures_follow() -> bool {
    FIGURES_FOLLOW.get()
}

/// The span must then record, if only nothing.
#[inline]
fn exit_before_figures(gauges: &Gauges, span: &Span) {
    let outer = FIGURES_FOLLOW.replace(true);
    gauges.exit(span);
    FIGURES_FOLLOW.set(outer);
}

/// The span of one call, entered until this is dropped. The default has not begun.
#[derive(Default)]
pub(crate) struct TimedCall {
    /// `None` if no subscriber wants it.
    span: Option<Span>,
    gauges: Gauges,
    pub(crate) buffers: Buffers,
}

impl TimedCall {
    pub(crate) fn start(label: &Label, mode: Mode, overhead_ns: Option<u64>) -> TimedCall {
        TimedCall::start_as(label, mode, overhead_ns, Owner::of_call(label, mode))
    }

    /// A step inside a compiled call, which frees what its steps make, and so is the one to own it.
    pub(crate) fn start_inner(label: &Label, mode: Mode, overhead_ns: Option<u64>) -> TimedCall {
        match Owner::current() {
            // A filter has left that call's span out.
            Owner::NOBODY => TimedCall::start(label, mode, overhead_ns),
            owner => TimedCall::start_as(label, mode, overhead_ns, owner),
        }
    }

    fn start_as(label: &Label, mode: Mode, overhead_ns: Option<u64>, owner: Owner) -> TimedCall {
        let mut call = TimedCall::default();
        call.span = Span::open(label, mode, overhead_ns, false);
        if let Some(span) = &call.span {
            call.gauges.start(owner);
            span.enter();
        }
        call
    }

    /// The short way for a host function. It works in place, since moving all this is a cost too.
    #[inline(always)]
    pub(crate) fn begin_fixed(
        &mut self,
        site: &'static Site,
        self_type: Option<&'static str>,
        mode: Mode,
    ) {
        Span::open_fixed(&mut self.span, FixedSite::of(site, self_type, mode));
        if let Some(span) = &self.span {
            self.gauges.start_nested(Owner::of_site(site, self_type, mode));
            span.enter();
        }
    }

    #[inline(always)]
    pub(crate) fn end(&mut self) {
        if let Some(span) = &self.span {
            if Gauges::have_figures() || !self.buffers.is_empty() {
                self.exit_with_figures(span);
            } else {
                self.gauges.exit(span);
                self.gauges.discard();
            }
            self.span = None;
        }
    }

    #[inline(never)]
    fn exit_with_figures(&self, span: &Span) {
        exit_before_figures(&self.gauges, span);
        let (usage, work) = self.gauges.finish();
        span.record_figures(usage, work, &self.buffers);
    }

    /// States how many probes ran, and the time to take out of the span for them and their report.
    pub(crate) fn record_probes(&self, probes: u64, probe_ns: u64, paused_ns: u64) {
        if let Some(span) = &self.span {
            count_pause(Duration::from_nanos(probe_ns + paused_ns));
            span.record_probes(probes, probe_ns);
        }
    }
}

impl Drop for TimedCall {
    fn drop(&mut self) {
        self.end();
    }
}

/// The span of a call that may wait: it is entered for each poll, and closes when this is dropped.
pub(crate) struct AsyncCall {
    span: Option<Span>,
    owner: Owner,
    figures: (Option<Usage>, Option<Work>),
    /// Whether the span has said so. That of a scope does when it first waits.
    is_async: bool,
    pub(crate) buffers: Buffers,
}

/// One stretch inside an [`AsyncCall`], which must leave it on the same thread.
pub(crate) struct Visit(Gauges);

impl AsyncCall {
    pub(crate) fn start(label: &Label, mode: Mode, buffers: Buffers) -> AsyncCall {
        let (span, owner) = (Span::open(label, mode, None, true), Owner::of_call(label, mode));
        AsyncCall { span, owner, figures: Default::default(), is_async: true, buffers }
    }

    /// Of a scope, whose arrays belong to a path under `outer`.
    pub(crate) fn of_scope(label: &Label, mode: Mode, outer: Owner, buffers: Buffers) -> AsyncCall {
        let (span, owner) = (Span::open(label, mode, None, false), outer.inner(label, mode));
        AsyncCall { span, owner, figures: Default::default(), is_async: false, buffers }
    }

    pub(crate) fn enter(&self) -> Visit {
        let mut gauges = Gauges::default();
        if let Some(span) = &self.span {
            gauges.start(self.owner);
            span.enter();
        }
        Visit(gauges)
    }

    /// After the last visit, this must be dropped at once.
    pub(crate) fn leave(&mut self, Visit(gauges): Visit, is_last: bool) {
        let Some(span) = &self.span else { return };
        if !is_last && !std::mem::replace(&mut self.is_async, true) {
            span.record_async();
        }
        let is_awaited = !self.is_async && (Gauges::have_figures() || !self.buffers.is_empty());
        if is_awaited {
            exit_before_figures(&gauges, span)
        } else {
            gauges.exit(span)
        }
        let ((usage, done), (used, work)) = (&mut self.figures, gauges.finish());
        *usage = usage.iter().copied().chain(used).reduce(Usage::and);
        *done = done.iter().copied().chain(work).reduce(Work::plus);
        if is_awaited {
            span.record_figures(*usage, *done, &self.buffers);
            self.span = None;
        }
    }

    /// Says that the call has ended, although another thread has yet to leave it.
    pub(crate) fn declare_over(&self) {
        self.span.as_ref().inspect(|span| span.record_over());
    }
}

impl Drop for AsyncCall {
    fn drop(&mut self) {
        let has_figures = self.figures.0.is_some() || !self.buffers.is_empty();
        if let Some(span) = self.span.as_ref().filter(|_| has_figures) {
            span.record_figures(self.figures.0, self.figures.1, &self.buffers);
        }
    }
}
