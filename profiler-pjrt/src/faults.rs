//! The ways in which XLA's CPU compiler gives wrong results by default, and the flags that stop them.

use crate::compile_options::{self, Flag};

pub(crate) struct Fault {
    pub(crate) flag: Flag,
    /// What goes wrong without the flag.
    pub(crate) effect: &'static str,
    /// A module that takes a `1.0_f32`, and gives true if the plugin does not have the fault.
    pub(crate) check: &'static str,
}

pub(crate) fn of_platform(platform: &str) -> Vec<Fault> {
    if platform != "cpu" {
        return Vec::new();
    }
    vec![
        Fault {
            flag: compile_options::switched_off("xla_cpu_enable_fast_min_max"),
            effect: "a maximum drops NaNs",
            check: include_str!("faults/maximum.mlir"),
        },
        Fault {
            flag: compile_options::switched_off("xla_cpu_use_xnnpack"),
            effect: "a matrix product uses an earlier operand that had the same address",
            check: include_str!("faults/product.mlir"),
        },
        Fault {
            flag: compile_options::without_pass("constant_folding"),
            effect: "a lookup in a constant table comes out permuted",
            check: include_str!("faults/lookup.mlir"),
        },
    ]
}
