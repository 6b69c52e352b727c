//! What happens in a sandbox and shows in no row, so that a test's assertions can allow for it.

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
    let Some(sandbox) = sandbox() else { return };
    let (place, mut omissions) = (Location::caller(), lock(&sandbox.omissions));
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
