//! Modes, arrays, graphs and the ways to run them. It reports through `tracing` spans.
//!
//! This is a building block. Programs use the `jab-profiler` crate, which exports all of it.

#![forbid(unsafe_code)]

mod array;
mod cache;
#[allow(missing_docs, reason = "only macros use what is public in it")]
mod call;
#[allow(missing_docs, reason = "only the front door uses what is public in it")]
mod clock;
#[allow(missing_docs, reason = "only the front door uses what is public in it")]
mod context;
mod control;
mod error;
mod filter;
mod gradient;
mod graph;
#[allow(missing_docs, reason = "only the front door uses what is undocumented in it")]
mod inspect;
mod lower;
mod macros;
#[allow(missing_docs, reason = "only the front door uses what is public in it")]
mod measure;
mod mode;
mod models;
mod module;
mod nesting;
mod ops;
mod pattern;
mod probe;
mod random;
#[allow(missing_docs, reason = "only the front door uses what is public in it")]
mod report;
mod run;
#[allow(missing_docs, reason = "only the front door uses what is undocumented in it")]
mod runtime;
mod trace;
mod tree;
#[cfg(feature = "xla")]
mod xla_crate;

pub use array::{Array, DType, Element};
pub use call::named::{record_build, record_call};
pub use call::signature::clear_caches;
pub use call::wait::Wait;
pub use control::{callback, cond, repeat, scan, while_loop};
pub use error::{Error, ErrorKind, Result};
pub use filter::StepFilter;
pub use gradient::{Objective, grad, value_and_grad};
pub use half::{bf16, f16};
pub use inspect::{Listing, inspect};
pub use mode::{Mode, ModeGuard, ParseModeError, inherit_mode, mode, set_mode, with_mode};
pub use models::Batches;
pub use module::Module;
pub use ops::{Axes, Axis, Operand, stop_gradient};
pub use random::Key;
pub use runtime::{Device, device, devices, set_device};
pub use tree::{ByIdentity, Tree, map_arrays, zip_arrays};
#[cfg(feature = "xla")]
pub use {
    xla,
    xla_crate::{plugin_path, xla_step},
};

/// What the macros expand to. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use crate::call::classify::*;
    pub use crate::call::compiled::{Arguments, Returned};
    pub use crate::call::future::{ArgumentsReady, HostFuture};
    pub use crate::call::host::{HostCall, report_unwaited};
    pub use crate::call::rule::{Facts, Types};
    pub use crate::call::site::{Choice, Site};
    pub use crate::call::task::TaskScope;
    pub use crate::call::verdict::{Concrete, Flag, Unset};
    pub use crate::call::waiter::Idle;
    pub use crate::tree::{Flattener, Source};
}

/// What the front door joins to the profiler. It changes without notice.
#[doc(hidden)]
pub mod __front_door {
    pub use crate::array::raw_bytes;
    pub use crate::call::named::{named_scope, named_task_scope};
    pub use crate::call::task::Destination;
    pub use crate::clock::TimeSource;
    pub use crate::context::{Context, ContextGuard, private_subscriber};
    pub use crate::filter::with_own_filter;
    pub use crate::inspect::{Temporary, temporaries};
    pub use crate::measure::{Measured, measure};
    pub use crate::mode::current as current_mode;
    pub use crate::models::{arrays_of, as_layer};
    pub use crate::report::{EpochFigures, Stopwatch, figures_follow};
    pub use crate::report::{
        Global, finding, is_building, is_setting_up, note_foreign, note_layer, set_global,
    };
    pub use crate::runtime::observer::{Gauge, Level, Observer, Stretch};
    pub use crate::runtime::stream::executing_threads;
    pub use crate::tree::parts;
    pub use jab_profiler_pjrt::before_exit;
}
