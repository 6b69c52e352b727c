//! Gradients that rounding could change by more than rounding, against closed forms.

use jab_profiler::prelude::*;
use jab_profiler::{bf16, f16};

use crate::support::{in_every_mode, values, vector};

/// XLA computes this anew in each kernel that reads it, with a fused multiply-add or without.
#[profile]
fn score(x: &Array, w: &Array) -> Array {
    x * w + x * 0.37 - 0.1
}

#[test]
fn the_winner_gets_the_whole_gradient_however_its_value_is_rounded() {
    #[profile]
    fn slopes(x: &Array, w: &Array) -> Array {
        let losses: [fn(Array) -> Array; 8] = [
            |y| y.max(),
            |y| -(-y).min(),
            |y| y.reshape(&[1, 3]).max_axis(1).sum(),
            |y| y.index(0, 2).maximum(y.index(0, 0)),
            |y| y.maximum(1.5).index(0, 2),
            |y| y.clip(1.5, 1e6).index(0, 2),
            // Each has a tie of a value with itself.
            |y| y.maximum(y.max()).mean(),
            |y| y.minimum(y.max()).index(0, 2),
        ];
        Array::stack(&losses.map(|loss| grad(x, |x| loss(score(x, w)))), 0)
    }
    let w = vector(&[0.2_f32, 0.3, 0.51]);
    in_every_mode(|_| {
        for last in 3..103_u8 {
            let slopes = values::<f32>(&slopes(&vector(&[1.0, 2.0, f32::from(last)]), &w));
            for (loss, slope) in slopes.chunks(3).enumerate() {
                let is_right = slope[..2] == [0.0; 2] && (slope[2] - 0.88).abs() < 1e-6;
                assert!(is_right, "loss {loss} at {last}: {slope:?}");
            }
        }
    });
}

#[test]
fn computed_values_that_tie_share_the_gradient() {
    #[profile]
    fn slope(x: &Array, w: &Array) -> Array {
        grad(x, |x| score(x, w).max())
    }
    for dtype in [DType::F32, DType::BF16] {
        let w = Array::full(&[4], 0.63_f32).astype(dtype);
        for top in 3..40_u8 {
            let x = vector(&[top, 1, top, 2]).astype(dtype);
            let slope = values::<f32>(&slope(&x, &w).astype(DType::F32));
            let is_close = |(a, b): (&f32, f32)| (a - b).abs() < 0.005;
            assert!(slope.iter().zip([0.5, 0.0, 0.5, 0.0]).all(is_close), "{top}: {slope:?}");
        }
    }
}

/// Past the 256 of `bf16` and the 2,048 of `f16`, at which adding one changes nothing.
const TERMS: usize = 4096;

#[profile]
fn add(a: &Array, b: &Array) -> Array {
    a + b
}

/// Each loss has the slope `TERMS`.
#[profile]
fn long_sums(w: &Array, count: &Array) -> Array {
    let zero = Array::zeros(&[], w.dtype());
    let (rows, places) = (Array::zeros(&[TERMS], w.dtype()), Array::zeros(&[TERMS], DType::I32));
    let losses: [&dyn Fn(&Array) -> Array; 7] = [
        &|w| repeat(TERMS, zero.clone(), |sum| add(&sum, w)),
        &|w| repeat(count, zero.clone(), |sum| sum + w),
        &|w| repeat(64, zero.clone(), |sum| repeat(TERMS / 64, sum, |sum| sum + w)),
        // It is the gradient of the carry that grows.
        &|w| scan(w.clone(), &rows, |carry, row| (add(&carry, &row), carry)).1.sum(),
        &|w| repeat(TERMS, zero.clone(), |sum| cond(&count.gt(0), || &sum + w, || sum.clone())),
        &|w| scan((), &places, |(), at| ((), w.reshape(&[1]).index(0, at))).1.sum(),
        &|w| w.reshape(&[1]).take(&places, 0).sum(),
    ];
    Array::stack(&losses.map(|loss| grad(w, loss)), 0)
}

#[test]
fn a_narrow_gradient_is_summed_in_f32() {
    let count = Array::scalar(TERMS as i32);
    for mode in [Mode::Off, Mode::Steps] {
        let sums = profile_mode!(mode, { long_sums(&Array::scalar(bf16::ONE), &count) });
        assert_eq!(values::<bf16>(&sums), [bf16::from_f32(4096.0); 7], "in {mode}");
    }
    let sums = long_sums(&Array::scalar(f16::ONE), &count);
    assert_eq!(values::<f16>(&sums), [f16::from_f32(4096.0); 7]);
}

#[test]
fn so_is_that_of_a_value_that_many_steps_read() {
    #[profile]
    fn slope(w: &Array) -> Array {
        // The terms arrive last first: 256, and then eight ones that would each be lost.
        grad(w, |w| (0..7).fold(w.clone(), |sum, _| add(&sum, w)) + w * 256)
    }
    in_every_mode(|_| {
        assert_eq!(values::<bf16>(&slope(&Array::scalar(bf16::ONE))), [bf16::from_f32(264.0)]);
    });
}
