//! Jobs of many processes: which one this is, and their profiles as one.

mod merge;
mod processes;
mod rank;
mod sum;

pub use merge::{AcrossRanks, Job, MergeError, Spread, name_ranks};
pub use rank::Rank;
pub(crate) use rank::marked;

/// `jab run` sets it to the path of a file, which names the run. Each process that saves holds a lock on it.
pub const RUN_VARIABLE: &str = "JAB_RUN";
