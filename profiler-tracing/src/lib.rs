//! Turns the spans of `jab-profiler` into time and memory statistics, and those into reports. It
//! knows the spans' fields, and nothing of XLA.
//!
//! This is a building block. Programs use the `jab-profiler` crate, which exports all of it.

mod below;
mod comparison;
mod empty;
mod findings;
#[allow(missing_docs, reason = "only the front door uses what is undocumented in it")]
mod job;
#[allow(missing_docs, reason = "only the front door uses what is undocumented in it")]
mod layer;
#[allow(missing_docs, reason = "only the front door uses what is undocumented in it")]
mod memory;
mod output;
#[allow(missing_docs, reason = "only the front door uses it")]
mod periodic;
mod profile;
#[allow(missing_docs, reason = "only the front door uses it")]
mod record;
#[allow(missing_docs, reason = "only the front door uses it")]
mod runtime;
#[allow(missing_docs, reason = "only the front door uses it")]
mod subscriber;
mod text;

pub use comparison::{Comparison, Measurement};
pub use job::{AcrossRanks, Job, MergeError, Rank, Spread};
pub use layer::ProfilerLayer;
pub use memory::CountingAllocator;
pub use memory::session::{SessionResults, Trend};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use output::__command;
#[cfg(feature = "exports")]
pub use output::{Format, UnknownFormat};
pub use profile::{
    AllocatorStats, Build, BuildHistory, DeviceMemory, Epoch, EventKind, Finding, HeapStats,
    HostMemory, Order, Profile, Row, Sample, Snapshot, Summary, TempBuffer, Timeline,
    TimelineEvent,
};

/// What the front door makes its `Profiler` of. It changes without notice.
#[doc(hidden)]
pub mod __front_door {
    pub use crate::comparison::measure_modes;
    pub use crate::job::{RUN_VARIABLE, RunFile, name_ranks};
    pub use crate::layer::layer;
    pub use crate::memory::sampler::start_sampler;
    pub use crate::memory::session::OpenSession;
    pub use crate::output::{Destination, Stream, is_stream, plain_file};
    pub use crate::output::{SharedPath, moved_aside, remove_earlier_run, set_process};
    #[cfg(feature = "exports")]
    pub use crate::output::{as_csv_text, as_markdown_text, from_csv_text};
    pub use crate::output::{check_writable, failed_on_file, replace_file};
    pub use crate::periodic::Periodic;
    pub use crate::profile::Process;
    pub use crate::record::{Recorder, Route, lock};
    pub use crate::runtime::{Observer, Runtime, Stretch};
    pub use crate::subscriber::{reaches, subscriber};
    pub use crate::text::layout::printable;
    pub use crate::text::units::{bytes, duration, rate};
}
