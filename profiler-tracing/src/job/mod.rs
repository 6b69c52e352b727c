//! Jobs of many processes: which one this is, and their profiles as one.

mod merge;
mod processes;
mod rank;
mod run_file;
mod sum;

pub use merge::{AcrossRanks, Job, MergeError, Spread, name_ranks};
pub use rank::Rank;
pub(crate) use rank::marked;
pub use run_file::{RUN_VARIABLE, RunFile};
