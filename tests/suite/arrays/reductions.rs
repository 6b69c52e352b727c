use ndarray::{ArrayView1, Axis, arr0};

use super::*;
use crate::support::{values, vector};

fn summed_dtype(dtype: DType) -> DType {
    match dtype {
        DType::Bool | DType::I8 | DType::I16 => DType::I32,
        DType::U8 | DType::U16 => DType::U32,
        other => other,
    }
}

fn along(
    data: &ArrayD<f64>,
    axis: usize,
    fold: impl Fn(ArrayView1<'_, f64>) -> f64,
) -> ArrayD<f64> {
    let mut shape = data.shape().to_vec();
    match shape.remove(axis) {
        0 => ArrayD::from_elem(shape, fold(ArrayView1::from(&[]))),
        _ => data.map_axis(Axis(axis), fold),
    }
}

fn whole(value: f64) -> ArrayD<f64> {
    arr0(value).into_dyn()
}

#[test]
fn sums_products_and_logic() {
    #[profile]
    fn all(x: &Array, axis: usize) -> [Array; 9] {
        [
            x.sum_axis(axis),
            x.prod_axis(axis),
            x.cumsum(axis),
            x.cumprod(axis),
            x.sum(),
            x.any_axis(axis),
            x.all_axis(axis),
            x.any(),
            x.all(),
        ]
    }
    check(50, samples_with_axis(all_dtypes()), |(Sample { dtype, data }, axis)| {
        let [sums, products, running_sums, running_products, sum, anys, alls, any, all] =
            all(&upload(&data, dtype), axis);
        let dtype = summed_dtype(dtype);
        assert_is(&sums, dtype, &data.sum_axis(Axis(axis)));
        assert_is(&products, dtype, &along(&data, axis, |lane| lane.product()));
        assert_is(&sum, dtype, &whole(data.sum()));
        let running = |combine: fn(f64, f64) -> f64| {
            let mut running = data.clone();
            running.accumulate_axis_inplace(Axis(axis), |&before, here| {
                *here = combine(before, *here)
            });
            running
        };
        assert_is(&running_sums, dtype, &running(|a, b| a + b));
        assert_is(&running_products, dtype, &running(|a, b| a * b));
        assert_is(
            &anys,
            DType::Bool,
            &along(&data, axis, |lane| lane.iter().any(|&x| x != 0.0).into()),
        );
        assert_is(
            &alls,
            DType::Bool,
            &along(&data, axis, |lane| lane.iter().all(|&x| x != 0.0).into()),
        );
        assert_is(&any, DType::Bool, &whole(data.iter().any(|&x| x != 0.0).into()));
        assert_is(&all, DType::Bool, &whole(data.iter().all(|&x| x != 0.0).into()));
    });
}

#[test]
fn several_axes_no_axes_and_no_rank() {
    check(3, sample_of(DType::I32, vec![2, 3, 4]), |sample| {
        let expected = sample.data.sum_axis(Axis(2)).sum_axis(Axis(0));
        assert_is(&sample.array().sum_axis([-1, 0]), DType::I32, &expected);
        assert_is(&sample.array().max_axis(Vec::<usize>::new()), DType::I32, &sample.data);
    });
    assert_eq!(values::<i32>(&Array::scalar(7).sum()), [7]);
    assert_eq!(values::<u32>(&vector(&[200_u8, 200, 2]).prod()), [80_000]);
}

#[test]
fn extremes_and_their_places() {
    #[profile]
    fn all(x: &Array, axis: usize) -> [Array; 6] {
        [x.max_axis(axis), x.min_axis(axis), x.argmax(axis), x.argmin(axis), x.max(), x.min()]
    }
    let filled =
        samples_with_axis(all_dtypes()).prop_filter("not empty", |(x, _)| !x.data.is_empty());
    check(40, filled, |(Sample { dtype, data }, axis)| {
        let found = all(&upload(&data, dtype), axis);
        for (index, best) in [f64::max, f64::min].into_iter().enumerate() {
            let best_of = |lane: ArrayView1<'_, f64>| lane.iter().copied().reduce(best).unwrap();
            let place = |lane: ArrayView1<'_, f64>| {
                lane.iter().position(|&x| x == best_of(lane)).unwrap() as f64
            };
            assert_is(&found[index], dtype, &along(&data, axis, best_of));
            assert_is(&found[2 + index], DType::I32, &along(&data, axis, place));
            assert_is(&found[4 + index], dtype, &whole(best_of(data.flatten().view())));
        }
    });
}

#[test]
fn moments() {
    #[profile]
    fn all(x: &Array, axis: usize) -> [[Array; 3]; 2] {
        [[x.mean_axis(axis), x.var_axis(axis), x.std_axis(axis)], [x.mean(), x.var(), x.std()]]
    }
    let variance =
        |lane: ArrayView1<'_, f64>| if lane.is_empty() { f64::NAN } else { lane.var(0.0) };
    check(25, samples_with_axis(FLOATS.to_vec()), |(Sample { dtype, data }, axis)| {
        let flat = data.flatten().to_owned().into_dyn();
        for ([mean, var, std], (data, axis)) in
            all(&upload(&data, dtype), axis).into_iter().zip([(&data, axis), (&flat, 0)])
        {
            assert_close(
                "mean",
                &mean,
                dtype,
                &along(data, axis, |lane| lane.mean().unwrap_or(f64::NAN)),
            );
            assert_close("var", &var, dtype, &along(data, axis, variance));
            assert_close("std", &std, dtype, &along(data, axis, variance).mapv(f64::sqrt));
        }
    });
}

#[test]
fn sorting_is_stable() {
    check(30, samples_with_axis(all_dtypes()), |(Sample { dtype, data }, axis)| {
        let (mut sorted, mut order) = (data.clone(), data.clone());
        for (mut sorted, mut order) in
            sorted.lanes_mut(Axis(axis)).into_iter().zip(order.lanes_mut(Axis(axis)))
        {
            let mut pairs: Vec<(f64, usize)> = sorted.iter().copied().zip(0..).collect();
            pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (at, (value, index)) in pairs.into_iter().enumerate() {
                (sorted[at], order[at]) = (value, index as f64);
            }
        }
        let x = upload(&data, dtype);
        assert_is(&x.sort(axis), dtype, &sorted);
        assert_is(&x.argsort(axis), DType::I32, &order);
    });
}

#[test]
fn nan_and_infinity_are_ordered_as_in_numpy() {
    let x = vector(&[1.0, -f32::NAN, 0.0, f32::INFINITY, -0.0, f32::NAN, f32::NEG_INFINITY]);
    assert_eq!(values::<i32>(&x.argsort(0)), [6, 2, 4, 0, 3, 1, 5]);
    assert_eq!(format!("{}", x.sort(0)), "[-inf, 0.0, -0.0, 1.0, inf, NaN, NaN]");
    assert_eq!((values::<i32>(&x.argmax(0)), values::<i32>(&x.argmin(0))), (vec![1], vec![1]));
    assert!(values::<f32>(&x.max())[0].is_nan() && values::<f32>(&x.min())[0].is_nan());
    assert_eq!(values::<i32>(&vector(&[f32::NEG_INFINITY; 3]).argmax(0)), [0]);

    // Long arrays take other code paths in XLA.
    let long = Array::arange(100_000, DType::F32).update_index(0, 77_777, f32::NAN);
    assert!(values::<f32>(&long.max())[0].is_nan() && values::<f32>(&long.min())[0].is_nan());
    assert_eq!(values::<i32>(&long.argmin(0)), [77_777]);
}

#[test]
fn long_sums_lose_nothing() {
    let len = 1_000_000;
    assert_eq!(
        values::<i32>(&Array::ones(&[len], DType::Bool).cumsum(0)),
        (1..=len as i32).collect::<Vec<_>>()
    );
    assert_eq!(Array::ones(&[len], DType::F16).mean().item::<f16>().unwrap(), f16::ONE);
    assert_eq!(
        Array::ones(&[4096], DType::BF16).sum().item::<bf16>().unwrap(),
        bf16::from_f32(4096.0)
    );
}
