//! Gradients against central differences in `f64`.

mod control;
mod cost;
mod operations;
mod rounding;
mod steps;

use jab_profiler::prelude::*;

use crate::support::{values, vector};

const STEP: f64 = 1e-6;

/// Distinct, and away from the kinks and poles of the functions that are tested.
const POINT: [f64; 6] = [0.31, 0.87, 0.12, 0.64, 0.45, 0.73];

/// A sum with a weight for each element, so that a gradient in the wrong place shows.
fn weighted(y: &Array) -> Array {
    let weights = (Array::arange(y.size(), DType::F64) + 1.0).sqrt();
    (y.flatten().astype(DType::F64) * weights).sum()
}

#[profile]
fn losses(x: &Array, functions: &ByIdentity<Functions>) -> Array {
    Array::stack(&functions.iter().map(|(_, f)| weighted(&f(x))).collect::<Vec<_>>(), 0)
}

#[profile]
fn gradients(x: &Array, functions: &ByIdentity<Functions>) -> Vec<Array> {
    functions.iter().map(|(_, f)| grad(x, |x| weighted(&f(x)))).collect()
}

type Functions = Vec<(&'static str, fn(&Array) -> Array)>;

/// Makes [`Functions`], each named by its text.
macro_rules! functions {
    (|$x:ident| $($body:expr),* $(,)?) => {
        vec![$((stringify!($body), (|$x: &Array| $body) as fn(&Array) -> Array)),*]
    };
}

use functions;

/// All functions share one module for their values, and one for their gradients.
#[track_caller]
fn check_at(point: &[f64], modes: &[Mode], functions: Functions) {
    let functions = ByIdentity::new(functions);
    let moved = |index: usize, by: f64| {
        let mut point = point.to_vec();
        point[index] += by;
        values::<f64>(&losses(&vector(&point), &functions))
    };
    let sides: Vec<_> =
        (0..point.len()).map(|index| [moved(index, STEP), moved(index, -STEP)]).collect();
    for &mode in modes {
        let all = profile_mode!(mode, { gradients(&vector(point), &functions) });
        for (number, ((name, _), gradient)) in functions.iter().zip(&all).enumerate() {
            let expected: Vec<f64> =
                sides.iter().map(|[up, down]| (up[number] - down[number]) / (2.0 * STEP)).collect();
            let actual = values::<f64>(gradient);
            let is_close = |(a, e): (&f64, &f64)| (a - e).abs() <= 1e-6 * (1.0 + e.abs());
            assert!(
                actual.iter().zip(&expected).all(is_close),
                "{name} in {mode}: {actual:?} against {expected:?}"
            );
        }
    }
}

#[track_caller]
fn check(functions: Functions) {
    check_at(&POINT, &[Mode::Off], functions);
}
