//! What happens in a sandbox and shows in no row, so that a test's assertions can allow for it.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::panic::Location;

use foldhash::HashMap;

use super::sandbox;
use crate::Array;
use crate::array::ArrayType;
use crate::cache::lock;
use crate::call::site::Label;
use crate::lower::list;
use crate::runtime::Lane;

/// The name, the function and the type of `self`, as in a row.
type StepName = (String, &'static str, Option<&'static str>);

thread_local! {
    /// Inside [`as_one_operation`], whether any of its parts has been built.
    static HAS_BUILT_PART: Cell<Option<bool>> = const { Cell::new(None) };
}

#[derive(Clone, Default)]
pub struct Omissions {
    /// The steps that a timed call ran fused into their callers, because of the mode or a filter.
    pub fused_steps: BTreeSet<StepName>,
    /// For each single operation that was built although its place had run before, what changed.
    pub rebuilt_operations: Vec<String>,
    /// The operands that each place in the source last gave to a single operation.
    operands: HashMap<(&'static Location<'static>, &'static str, Lane), Vec<ArrayType>>,
}

impl Omissions {
    pub fn has_operations(&self) -> bool {
        !self.operands.is_empty()
    }
}

pub(crate) fn note_fused_step(label: &Label) {
    if let Some(sandbox) = sandbox() {
        let name = (label.name().to_owned(), label.function(), label.self_type);
        lock(&sandbox.omissions).fused_steps.insert(name);
    }
}

/// Notes an operation outside any trace.
#[track_caller]
pub(crate) fn note_operation(name: &'static str, operands: &[Array], lane: Lane, is_built: bool) {
    match HAS_BUILT_PART.get() {
        Some(has_built) => HAS_BUILT_PART.set(Some(has_built || is_built)),
        None => note_at(Location::caller(), name, operands, lane, is_built),
    }
}

/// Notes the operations of `parts`, which does not panic, as one that the user wrote at `place`.
pub(crate) fn as_one_operation<R>(
    place: &'static Location<'static>,
    name: &'static str,
    operands: &[Array],
    parts: impl FnOnce() -> R,
) -> R {
    HAS_BUILT_PART.set(Some(false));
    let result = parts();
    note_at(place, name, operands, Lane::current(), HAS_BUILT_PART.take() == Some(true));
    result
}

fn note_at(
    place: &'static Location<'static>,
    name: &'static str,
    operands: &[Array],
    lane: Lane,
    is_built: bool,
) {
    let Some(sandbox) = sandbox() else { return };
    let mut omissions = lock(&sandbox.omissions);
    let types: Vec<ArrayType> = operands.iter().map(|array| array.ty().clone()).collect();
    let earlier = omissions.operands.insert((place, name, lane), types.clone());
    if let Some(earlier) = earlier.filter(|_| is_built) {
        let change = match earlier == types {
            true => "another axis, index or shape".to_owned(),
            false => format!("({}) -> ({})", list(&earlier), list(&types)),
        };
        omissions.rebuilt_operations.push(format!("{name} at {place}: {change}"));
    }
}
