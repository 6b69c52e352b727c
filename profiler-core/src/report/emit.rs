//! Spans and events without `tracing`'s macros, which can only reach the thread's usual subscriber.

use tracing_core::Metadata;
use tracing_core::field::{Value, ValueSet};

/// Pairs `values` with the fields from `first` on.
#[inline]
pub(super) fn with_values<R, const N: usize>(
    metadata: &Metadata<'_>,
    first: usize,
    values: [Option<&dyn Value>; N],
    consume: impl FnOnce(&ValueSet<'_>) -> R,
) -> R {
    let mut fields = metadata.fields().iter().skip(first);
    let fields: [_; N] =
        std::array::from_fn(|_| fields.next().expect("there is a field for each value"));
    let pairs: [_; N] = std::array::from_fn(|index| (&fields[index], values[index]));
    consume(&metadata.fields().value_set(&pairs))
}

macro_rules! event {
    ($level:ident, $name:literal, $target:literal, $($field:ident = $value:expr),* $(,)?) => {{
        use tracing_core::callsite::DefaultCallsite;
        static CALLSITE: DefaultCallsite = DefaultCallsite::new(&METADATA);
        static METADATA: tracing_core::Metadata<'static> = tracing_core::metadata! {
            name: $name,
            target: $target,
            level: tracing_core::Level::$level,
            fields: &[$(stringify!($field)),*],
            callsite: &CALLSITE,
            kind: tracing_core::Kind::EVENT,
        };
        if let Some(to) = $crate::report::audience::Audience::of(&METADATA, || CALLSITE.interest().is_always()) {
            $crate::report::emit::with_values(&METADATA, 0, [$(Some(&$value)),*], |values| {
                to.event(&tracing_core::Event::new(&METADATA, values));
            });
        }
    }};
}

pub(super) use event;
