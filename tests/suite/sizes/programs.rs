//! Programs of any size, which the benchmarks share.

use jab_profiler::prelude::*;
use jab_profiler::{Module, StepFilter, map_arrays, zip_arrays};

/// Each is a way to compute `(n + 1) * x.sum()` with about `n` operations or steps.
#[derive(Clone, Copy, Debug, PartialEq, Tree)]
pub(crate) enum Form {
    Chain,
    /// One operation has all the others as operands.
    Wide,
    /// Each constant has another type.
    Types,
    /// One step keeps each of its values for its backward pass.
    Kept,
    Steps,
    /// Each step reads a view of the view before.
    Views,
    /// Each step's result is changed, and returned.
    Outputs,
}

impl Form {
    pub(crate) const ALL: [Form; 7] = {
        use Form::*;
        [Chain, Wide, Types, Kept, Steps, Views, Outputs]
    };

    pub(crate) fn has_many_steps(self) -> bool {
        matches!(self, Form::Steps | Form::Views | Form::Outputs)
    }

    fn loss(self, n: usize, x: &Array) -> (Array, Vec<Array>) {
        let fold = |next: &mut dyn FnMut(Array, usize) -> Array| (0..n).fold(x.clone(), next);
        let (mut view, mut outputs) = (x.clone(), Vec::new());
        let total = match self {
            Form::Chain => fold(&mut |sum, _| sum + x),
            Form::Wide => Array::concatenate(&(0..=n).map(|_| x.abs()).collect::<Vec<_>>(), 0),
            Form::Types => fold(&mut |sum, len| sum + x + Array::arange(len + 1, DType::F32).min()),
            Form::Kept => profile_scope!("all", { fold(&mut |sum, _| sum.abs() + x) }),
            Form::Steps => fold(&mut |sum, _| add(&sum, x)),
            Form::Views => fold(&mut |sum, _| {
                view = view.reshape(if view.ndim() == 1 { &[1, 2] } else { &[2] });
                profile_scope!("add", { sum + view.flatten() })
            }),
            Form::Outputs => fold(&mut |sum, _| {
                let sum = add(&sum, x);
                outputs.push(-&sum);
                sum
            }),
        };
        (total.sum(), outputs)
    }
}

#[profile]
fn add(sum: &Array, x: &Array) -> Array {
    sum + x
}

#[derive(Clone, Copy, Debug, Tree)]
pub(crate) struct Program {
    pub(crate) form: Form,
    pub(crate) n: usize,
    pub(crate) with_gradient: bool,
}

/// The loss, plus the sum of its gradient if that is asked for. Then any other outputs.
#[profile]
fn large(program: Program, x: &Array, last: Option<&Module>) -> (Array, Vec<Array>) {
    let loss = |x: &Array| program.form.loss(program.n, x);
    let (result, others) = if program.with_gradient {
        let ((loss, others), gradient) = value_and_grad(x, loss);
        (loss + gradient.sum(), others)
    } else {
        loss(x)
    };
    (last.map_or(result.clone(), |last| last.call(&[&result]).remove(0)), others)
}

impl Program {
    fn call(self, last: Option<&Module>) -> jab_profiler::Result<f32> {
        large(self, &Array::from_slice(&[1.0_f32, 2.0], &[2]), last).0.item()
    }

    #[allow(dead_code, reason = "the benchmarks leave XLA out")]
    pub(crate) fn run(self) -> f32 {
        self.call(None).unwrap()
    }

    /// Traces, plans and lowers it, without XLA's work on what is large.
    pub(crate) fn run_up_to_xla(self) {
        up_to_xla(|refused| self.call(Some(refused)));
    }
}

/// Gives `call` a module on whose first line XLA gives up, and with it on all that is fused with it.
pub(crate) fn up_to_xla(call: impl FnOnce(&Module) -> jab_profiler::Result<f32>) {
    let text = "func.func @main(%x: tensor<f32>) -> tensor<f32> { stablehlo.unheard_of }";
    let refused = Module::parse("refused", text).unwrap();
    let inlined = StepFilter::all().skip("refused").skip("all*");
    let error = inlined.apply(|| call(&refused)).unwrap_err().to_string();
    assert!(error.contains("unheard_of"), "{error}");
}

/// Through a loop, a step and a gradient, each array becomes three times what it was.
#[profile]
pub(crate) fn triple(arrays: Vec<Array>, last: Option<&Module>) -> Vec<Array> {
    let doubled = |arrays: &Vec<Array>| {
        repeat(1, arrays.clone(), |it| profile_scope!("double", { map_arrays(&it, |x| x + x) }))
    };
    let twos = grad(&arrays, |arrays| Array::stack(&doubled(arrays), 0).sum());
    let mut tripled = zip_arrays(&arrays, &twos, |x, two| x * two + x);
    if let Some(last) = last {
        tripled[0] = last.call(&tripled[..1]).remove(0);
    }
    tripled
}

/// Each iteration moves every array up by one, and the first, negated, to the end. Gives the first, and
/// its gradient.
#[profile]
pub(crate) fn handed_down(
    arrays: &[Array],
    count: usize,
    last: Option<&Module>,
) -> (Array, Vec<Array>) {
    let iteration = |mut arrays: Vec<Array>| {
        arrays[0] = profile_scope!("negate", { -&arrays[0] });
        arrays.rotate_left(1);
        arrays
    };
    let (first, gradients) =
        value_and_grad(&arrays, |it| repeat(count, it.clone(), iteration).remove(0));
    (last.map_or(first.clone(), |last| last.call(&[&first]).remove(0)), gradients)
}

/// Two iterations that each move every array up by one, through a loop or a branch of its own. Gives
/// the first, and its gradient.
#[profile]
#[allow(dead_code, reason = "the benchmarks have the form without inner loops")]
pub(crate) fn handed_down_inside(arrays: &[Array], last: Option<&Module>) -> (Array, Vec<Array>) {
    let through = |(at, x): (usize, &Array)| match at % 2 {
        0 => repeat(2, x.clone(), |x| -x),
        _ => cond(&x.gt(0), || x.abs(), || x * 2),
    };
    let iteration = |mut arrays: Vec<Array>| {
        arrays.rotate_left(1);
        arrays.iter().enumerate().map(through).collect()
    };
    let (first, gradients) =
        value_and_grad(&arrays, |it| repeat(2, it.clone(), iteration).remove(0));
    (last.map_or(first.clone(), |last| last.call(&[&first]).remove(0)), gradients)
}
