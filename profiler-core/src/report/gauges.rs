//! What is measured beside the clock, while a span is entered.

use super::pause::paused_ns;
use super::span::Span;
use crate::runtime::memory::{EarlyWatch, Owner, Usage, Watch};
use crate::runtime::work::{Meter, Work};

#[derive(Clone, Copy, Default)]
pub(super) struct Gauges {
    arrays: Arrays,
    paused_before: u64,
}

#[derive(Clone, Copy, Default)]
enum Arrays {
    #[default]
    Unwatched,
    Early(EarlyWatch),
    Watched(Watch, Meter),
}

impl Gauges {
    #[inline(never)]
    pub(super) fn start(&mut self, owner: Owner) {
        self.arrays = Arrays::Watched(Watch::start(owner), Meter::start());
        self.paused_before = paused_ns();
    }

    /// For a call that ends before the one around it does.
    #[inline(always)]
    pub(super) fn start_nested(&mut self, owner: Owner) {
        match EarlyWatch::start(owner) {
            Some(watch) => (self.arrays, self.paused_before) = (Arrays::Early(watch), paused_ns()),
            None => self.start(owner),
        }
    }

    /// Whether [`finish`](Gauges::finish) may have figures. It has none until XLA has been used.
    #[inline(always)]
    pub(super) fn have_figures() -> bool {
        Watch::measures()
    }

    /// Stops the span's clock.
    #[inline(always)]
    pub(super) fn exit(&self, span: &Span) {
        // Events tell of pauses too, but a filter may drop those and keep the span.
        if paused_ns() != self.paused_before {
            span.record_pauses(paused_ns() - self.paused_before);
        }
        span.exit();
    }

    /// As [`finish`](Gauges::finish), for a call without figures.
    #[inline(always)]
    pub(super) fn discard(&self) {
        match &self.arrays {
            Arrays::Early(watch) => watch.discard(),
            _ => _ = self.finish(),
        }
    }

    #[inline(never)]
    pub(super) fn finish(&self) -> (Option<Usage>, Option<Work>) {
        match &self.arrays {
            Arrays::Unwatched => (None, None),
            Arrays::Early(watch) => (watch.finish(), Meter::SINCE_THE_START.finish()),
            Arrays::Watched(watch, meter) => (watch.finish(), meter.finish()),
        }
    }
}
