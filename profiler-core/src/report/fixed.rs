//! A host function gets a call site for each mode and type that it is called with. All spans from it
//! then start with the same values, which are ready here, and which a subscriber need read only once.

use std::sync::OnceLock;

use tracing_core::Metadata;
use tracing_core::field::{Field, Value};
use tracing_core::span::Attributes;

use super::audience::SpanIds;
use super::callsite::LateCallsite;
use super::span::FIXED_SPAN_FIELDS;
use crate::Mode;
use crate::call::site::{Label, Site};

/// Those of one [`Site`], as a list that only grows.
pub(crate) struct FixedSites(OnceLock<&'static FixedSite>);

pub(super) struct FixedSite {
    callsite: &'static LateCallsite,
    pub(super) metadata: &'static Metadata<'static>,
    fields: [Field; 4],
    name: &'static str,
    function: &'static str,
    self_type: Option<&'static str>,
    mode_name: &'static str,
    mode: Mode,
    next: FixedSites,
}

impl FixedSites {
    pub(crate) const fn new() -> FixedSites {
        FixedSites(OnceLock::new())
    }

    /// Does nothing if another thread has appended first.
    #[cold]
    fn append(&self, site: &'static Site, self_type: Option<&'static str>, mode: Mode) {
        let callsite = LateCallsite::register(&Label::of(site, self_type), FIXED_SPAN_FIELDS);
        let metadata = callsite.metadata();
        let mut fields = metadata.fields().iter();
        self.0.get_or_init(|| {
            Box::leak(Box::new(FixedSite {
                callsite,
                metadata,
                fields: std::array::from_fn(|_| fields.next().expect("a span has these fields")),
                name: site.name(),
                function: site.function(),
                self_type,
                mode_name: mode.name(),
                mode,
                next: FixedSites::new(),
            }))
        });
    }
}

impl FixedSite {
    #[inline(always)]
    pub(super) fn of(
        site: &'static Site,
        self_type: Option<&'static str>,
        mode: Mode,
    ) -> &'static FixedSite {
        let mut rest = &site.fixed;
        loop {
            let Some(&fixed) = rest.0.get() else {
                rest.append(site, self_type, mode);
                continue;
            };
            if fixed.mode == mode
                && fixed.self_type.map(std::ptr::from_ref) == self_type.map(std::ptr::from_ref)
            {
                return fixed;
            }
            rest = &fixed.next;
        }
    }

    #[inline(always)]
    pub(super) fn new_span(&self) -> Option<SpanIds> {
        let [name, function, self_type, mode] = &self.fields;
        let values: [(_, Option<&dyn Value>); 4] = [
            (name, Some(&self.name)),
            (function, Some(&self.function)),
            (self_type, Some(&self.self_type)),
            (mode, Some(&self.mode_name)),
        ];
        let values = self.metadata.fields().value_set(&values);
        SpanIds::open(&Attributes::new(self.metadata, &values), self.callsite.is_always_wanted())
    }
}
