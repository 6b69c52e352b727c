//! Reverse-mode gradients. A traced graph is played again into the open trace, then walked backwards.
//!
//! Each operation's own rule is beside it, in `ops`. Steps, branches and loops are split into a
//! forward pass that also gives what must be kept, and a backward pass that takes it.
//!
//! On its way, the gradient of a 16-bit float is `f32`. Any gradient may be a sum of many terms, and a
//! sum of ones in `bf16` stops growing at 256.

mod activity;
mod branch;
mod loops;
mod split;
mod step;
mod tape;

use std::cell::{Cell, OnceCell};

pub(crate) use activity::Wanted;
pub(crate) use step::Passes;
use tape::Tape;

use crate::array::ArrayType;
use crate::call::closure::ClosureStep;
use crate::call::site::Label;
use crate::control::flatten;
use crate::error::Place;
use crate::ops::checked;
use crate::trace::{self, OpenGraph};
use crate::tree::Leaves;
use crate::{__site, Array, DType, Tree};

/// What the rule of an operation works from, for one of its operands. To use a value is to keep it
/// from the forward pass.
pub(crate) struct Backward<'a> {
    pub(crate) operands: &'a [Array],
    /// Of the operand whose gradient is wanted.
    pub(crate) position: usize,
    pub(crate) result: &'a Array,
    /// Of the result.
    pub(crate) gradient: &'a Array,
    /// For each operand, whether its gradient is wanted.
    pub(crate) wanted: &'a [bool],
    /// What the rule computes once for all operands.
    pub(crate) shared: &'a OnceCell<Array>,
    sum: Cell<Option<Array>>,
}

impl Backward<'_> {
    pub(crate) fn operand(&self) -> &Array {
        &self.operands[self.position]
    }

    /// The operand's gradient so far, for a rule that adds to a small part of it in place.
    pub(crate) fn take_sum(&self) -> Array {
        self.sum.take().unwrap_or_else(|| zero_gradient(self.operand().ty()))
    }
}

fn gradient_type(ty: &ArrayType) -> ArrayType {
    ArrayType::new(ty.dtype.widened_float(), &ty.shape)
}

fn zero_gradient(ty: &ArrayType) -> Array {
    Array::zeros(&ty.shape, ty.dtype.widened_float())
}

fn widened(array: &Array) -> Array {
    converted(array, array.dtype().widened_float())
}

/// Spares the many arrays that have the type already the cost of an operation.
fn converted(array: &Array, dtype: DType) -> Array {
    if array.dtype() == dtype { array.clone() } else { array.astype(dtype) }
}

/// What [`value_and_grad`] can differentiate: a loss, or a loss and any auxiliary [`Tree`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a loss",
    note = "return an `Array`, or `(loss, auxiliary)` with any `Tree` second"
)]
pub trait Objective: Tree + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

impl Objective for Array {}
impl sealed::Sealed for Array {}
impl<A: Tree> Objective for (Array, A) {}
impl<A: Tree> sealed::Sealed for (Array, A) {}

/// The gradient of `loss` at `at`: a tree like it, with zeros for arrays that are not floats.
///
/// ```
/// use jab_profiler::prelude::*;
///
/// #[profile]
/// fn energy(x: &Array) -> Array {
///     x.square().sum()
/// }
///
/// #[profile]
/// fn force(x: &Array) -> Array {
///     -grad(x, energy)
/// }
///
/// let profiler = Profiler::init();
/// let pull = profile_mode!(true, { force(&Array::from_slice(&[1.0_f32, -2.0], &[2])) });
/// assert_eq!(pull.to_vec::<f32>()?, [-2.0, 4.0]);
/// assert_eq!(profiler.report().row(&["force", "energy.backward"]).unwrap().calls, Some(1));
/// # Ok::<(), jab_profiler::Error>(())
/// ```
///
/// `loss` runs once, to be traced, and what it captures is constant. The backward pass of each step in
/// it is a step too, named `name.backward`. Outside a compiled function, each call is traced anew and
/// runs as one, named `grad`.
///
/// # Panics
///
/// If the loss is not one float, or depends on `at` through something that has no gradient, such as a
/// [`while_loop`](crate::while_loop). The message has that operation and its line.
#[track_caller]
pub fn grad<T: Tree>(at: &T, loss: impl FnOnce(&T::Owned) -> Array) -> T::Owned {
    differentiate("grad", at, loss, |_, gradients| gradients)
}

/// As [`grad`], with the value too. That is the loss, or `(loss, auxiliary)`.
///
/// ```
/// # use jab_profiler::prelude::*;
/// let x = Array::from_slice(&[1.0_f32, 2.0], &[2]);
/// let ((loss, squares), slope) = value_and_grad(&x, |x| (x.square().sum(), x.square()));
/// assert_eq!(loss.item::<f32>()?, 5.0);
/// assert_eq!(squares.to_vec::<f32>()?, [1.0, 4.0]);
/// assert_eq!(slope.to_vec::<f32>()?, [2.0, 4.0]);
/// # Ok::<(), jab_profiler::Error>(())
/// ```
#[track_caller]
pub fn value_and_grad<T: Tree, V: Objective>(
    at: &T,
    loss: impl FnOnce(&T::Owned) -> V,
) -> (V, T::Owned) {
    differentiate("value_and_grad", at, loss, |value, gradients| (value, gradients))
}

/// `keep` picks what is returned, so that no other output is computed.
#[track_caller]
fn differentiate<T: Tree, V: Objective, R: Tree>(
    name: &'static str,
    at: &T,
    loss: impl FnOnce(&T::Owned) -> V,
    keep: fn(V, T::Owned) -> R,
) -> R {
    let at = flatten(name, at);
    let label = Label::named(__site!("grad", Scope, false), &name, Some(Place::caller()));
    let own_step = match trace::is_active() {
        true => None,
        false => Some(ClosureStep::open(name, label)),
    };
    let graph = OpenGraph::part(name);
    let value = flatten(name, &loss(&at.with_arrays::<T>(graph.inputs_like(&at.arrays))));
    let traced = graph.finish(&value.arrays);
    let loss = &value.arrays[0];
    if !loss.dtype().is_float() || loss.ndim() > 0 {
        let mistake = "the loss must be one float; reduce it with `sum` or `mean`";
        checked(name, &[loss], Err(mistake.to_owned()))
    }

    let first = |count: usize, of: usize| (0..of).map(|index| index < count).collect();
    let wanted = Wanted {
        inputs: first(at.arrays.len(), traced.graph.inputs.len()),
        outputs: first(1, value.arrays.len()),
    };
    let tape =
        Tape::record(&traced.graph, &[&at.arrays[..], &traced.captures].concat(), &wanted, 0);
    let outputs = tape.outputs();
    let gradients = tape.pull_back(&[Array::bit(true, loss.dtype().widened_float())], &[]);
    let gradients: Leaves =
        gradients.iter().zip(&at.arrays).map(|(it, of)| converted(it, of.dtype())).collect();
    let result = keep(value.structure.rebuild(outputs), at.with_arrays::<T>(gradients));
    match own_step {
        Some(step) => step.finish(&result),
        None => result,
    }
}
