//! The gradient of a loop does the same work in each iteration, however many there are.

use std::collections::HashMap;

use jab_profiler::prelude::*;

const WIDTH: usize = 64;

fn recurrence(xs: &Array) -> Array {
    let step = |carry: Array, x: Array| {
        let y = profile_scope!("cell", { (carry + x).tanh() });
        (y.clone(), y)
    };
    scan(Array::zeros(&[WIDTH], DType::F32), xs, step).1.square().mean()
}

/// The same, with a stack that the program fills itself.
fn by_hand(xs: &Array) -> Array {
    let start = (
        Array::scalar(0),
        Array::zeros(&[WIDTH], DType::F32),
        Array::zeros(xs.shape(), DType::F32),
    );
    let (_, _, ys) = repeat(xs.shape()[0], start, |(at, carry, ys)| {
        let y = (carry + xs.index(0, &at)).tanh();
        (&at + 1, y.clone(), ys.update_index(0, &at, y))
    });
    ys.square().mean()
}

#[profile]
fn derivative(xs: &Array, is_by_hand: bool, order: u8) -> Array {
    let loss = if is_by_hand { by_hand } else { recurrence };
    match order {
        1 => grad(xs, loss),
        _ => grad(xs, |xs| derivative(xs, is_by_hand, order - 1).square().sum()),
    }
}

/// The instructions inside loops that make a whole stack of `rows`, and do not update one in place.
fn whole_stacks_in_loops(hlo: &str, rows: usize) -> Vec<&str> {
    let computations: HashMap<&str, &str> =
        hlo.split("\n\n").filter_map(|text| text.trim_start().split_once(' ')).collect();
    let named = |text: &'_ str, key: &str| -> Vec<&str> {
        let name = |rest: &str| computations.get(rest.split([',', ' ', '\n']).next()?).copied();
        text.split(key).skip(1).filter_map(name).collect()
    };
    let mut waiting = named(hlo, "body=");
    assert!(waiting.len() >= 2, "{hlo}");
    let (stack, mut found) = (format!("f32[{rows},{WIDTH}]"), Vec::new());
    while let Some(computation) = waiting.pop() {
        for line in computation.lines() {
            let Some((_, made)) = line.split_once(" = ") else { continue };
            if made.contains(" call(") {
                waiting.extend(named(line, "to_apply="));
            }
            let Some((ty, operation)) = made.split_once(' ') else { continue };
            let root = named(line, "calls=").pop().and_then(|fused| fused.split("ROOT").nth(1));
            let is_free = ["get-tuple-element(", "parameter(", "bitcast(", "dynamic-update-slice("]
                .iter()
                .any(|free| root.unwrap_or(operation).contains(free));
            if ty.starts_with(&stack) && !is_free {
                found.push(line);
            }
        }
    }
    found
}

#[test]
fn no_iteration_copies_a_stack() {
    for (is_by_hand, order) in [(false, 1), (false, 2), (false, 3), (true, 1), (true, 2)] {
        for rows in [100, 1000] {
            let xs = Array::full(&[rows, WIDTH], 0.1_f32);
            let (_, listings) = jab_profiler::inspect(|| derivative(&xs, is_by_hand, order));
            let hlo = listings[0].optimized_hlo().unwrap();
            let copies = whole_stacks_in_loops(&hlo, rows);
            assert!(copies.is_empty(), "order {order}, by hand {is_by_hand}: {copies:#?}");
        }
    }
}

#[test]
fn such_a_copy_would_be_counted() {
    #[profile]
    fn read_late(xs: Array) -> (Array, Array) {
        let start = (Array::scalar(0), Array::zeros(&[WIDTH], DType::F32), xs);
        let once = |start| {
            repeat(100, start, |(at, sum, xs): (Array, Array, Array)| {
                (&at + 1, sum + xs.index(0, &at), xs.flip(0))
            })
        };
        let (_, sum, xs) = once(once(start));
        (sum, xs)
    }
    let (_, listings) = jab_profiler::inspect(|| read_late(Array::ones(&[100, WIDTH], DType::F32)));
    assert!(!whole_stacks_in_loops(&listings[0].optimized_hlo().unwrap(), 100).is_empty());
}
