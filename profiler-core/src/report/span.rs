//! The span of a call, and its fields.

use tracing_core::Metadata;
use tracing_core::field::Value;
use tracing_core::span::{Attributes, Record};

use super::audience::{Audience, SpanIds};
use super::callsite::LateCallsite;
use super::emit::with_values;
use super::fixed::FixedSite;
use super::named::callsite_named;
use crate::Mode;
use crate::call::buffers::Buffers;
use crate::call::site::Label;
use crate::runtime::memory::Usage;
use crate::runtime::work::Work;

pub(crate) const SPAN_FIELDS: &[&str] = FIXED_SPAN_FIELDS.split_at(FIXED_SPAN_FIELDS.len() - 1).0;

/// The last is never set. It marks a [`FixedSite`].
pub(super) const FIXED_SPAN_FIELDS: &[&str] = &[
    // Not `name`, which `tracing_subscriber`'s JSON has for the span's own name, beside its fields.
    "label",
    "function",
    "self_type",
    "mode",
    "overhead_ns",
    "is_async",
    "snapshots",
    "file",
    "line",
    "signature",
    "signature_id",
    "probes",
    "probe_ns",
    "paused_ns",
    "peak_bytes",
    "delta_bytes",
    "temp_bytes",
    "flops",
    "bytes_accessed",
    "held_bytes",
    "live_bytes",
    "executable",
    "buffer_shapes",
    "buffer_in_bytes",
    "buffer_out_bytes",
    "is_over",
    "is_fixed",
];

/// Where each group of [`SPAN_FIELDS`] begins.
const SET_AT_START: usize = 0;
const IS_ASYNC: usize = 5;
const PROBES: usize = 11;
const PAUSED: usize = 13;
const MEMORY: usize = 14;
const IS_OVER: usize = 25;

/// As `tracing::Span`, without what that costs for logging and for being disabled.
pub(super) struct Span {
    ids: SpanIds,
    metadata: &'static Metadata<'static>,
}

impl Span {
    /// `None` if no subscriber wants it.
    pub(super) fn open(
        label: &Label,
        mode: Mode,
        overhead_ns: Option<u64>,
        is_async: bool,
    ) -> Option<Span> {
        let named = callsite_named(label);
        let metadata = named.map_or_else(|| label.site.metadata(), LateCallsite::metadata);
        let to = Audience::of(metadata, || {
            named.map_or_else(|| label.site.is_always_wanted(), LateCallsite::is_always_wanted)
        })?;
        let (name, function, mode) = (label.name(), label.function(), mode.name());
        let [is_async, snapshots] = [is_async, label.site.snapshots].map(|is| is.then_some(true));
        let (file, line) = label.caller.map(|place| (place.file, place.line)).unzip();
        let (signature, id) = label.signature.as_ref().map(|it| (&*it.signature, it.id)).unzip();
        let values = [
            set(&name),
            set(&function),
            optional(&label.self_type),
            set(&mode),
            optional(&overhead_ns),
            optional(&is_async),
            optional(&snapshots),
            optional(&file),
            optional(&line),
            optional(&signature),
            optional(&id),
        ];
        let ids = with_values(metadata, SET_AT_START, values, |it| {
            to.new_span(&Attributes::new(metadata, it))
        });
        Some(Span { ids, metadata })
    }

    /// Fills the empty `slot`, unless no subscriber wants the span.
    #[inline(never)]
    pub(super) fn open_fixed(slot: &mut Option<Span>, site: &'static FixedSite) {
        if let Some(ids) = site.new_span() {
            slot.get_or_insert(Span { ids, metadata: site.metadata });
        }
    }

    #[inline(always)]
    pub(super) fn enter(&self) {
        self.ids.enter();
    }

    #[inline(always)]
    pub(super) fn exit(&self) {
        self.ids.exit();
    }

    pub(super) fn record_probes(&self, probes: u64, probe_ns: u64) {
        self.record(PROBES, [set(&probes), set(&probe_ns)]);
    }

    pub(super) fn record_async(&self) {
        self.record(IS_ASYNC, [set(&true)]);
    }

    pub(super) fn record_over(&self) {
        self.record(IS_OVER, [set(&true)]);
    }

    #[cold]
    pub(super) fn record_pauses(&self, paused_ns: u64) {
        self.record(PAUSED, [set(&paused_ns)]);
    }

    #[inline]
    fn record<const N: usize>(&self, first: usize, values: [Option<&dyn Value>; N]) {
        with_values(self.metadata, first, values, |it| self.ids.record(&Record::new(it)));
    }

    pub(super) fn record_figures(
        &self,
        usage: Option<Usage>,
        work: Option<Work>,
        buffers: &Buffers,
    ) {
        let (peak, delta) = (usage.and_then(|it| it.peak_bytes()), usage.map(|it| it.delta_bytes));
        let (holdings, summary) = (usage.and_then(|it| it.holdings), buffers.summary());
        if work.is_none() && holdings.is_none() && summary.is_none() {
            return self.record(MEMORY, [optional(&peak), optional(&delta)]);
        }
        let Work { flops, bytes_accessed } = usage.and(work).unwrap_or(Work::UNKNOWN);
        let (shapes, bytes) = summary.unzip();
        let (shapes, [taken, given]) =
            (shapes.as_deref(), bytes.map_or([None; 2], |it| it.map(Some)));
        let (temp_bytes, executable) = usage.and_then(|it| it.temporaries()).unzip();
        let executable = executable.filter(|_| temp_bytes > Some(0));
        let (held, live) = holdings.map(|it| (it.held_bytes, it.live_bytes)).unzip();
        let values = [
            optional(&peak),
            optional(&delta),
            optional(&temp_bytes),
            optional(&flops),
            optional(&bytes_accessed),
            optional(&held),
            optional(&live),
            optional(&executable),
            optional(&shapes),
            optional(&taken),
            optional(&given),
        ];
        self.record(MEMORY, values);
    }
}

#[inline(always)]
fn set(value: &dyn Value) -> Option<&dyn Value> {
    Some(value)
}

#[inline(always)]
fn optional(value: &Option<impl Value>) -> Option<&dyn Value> {
    Some(value.as_ref()?)
}
