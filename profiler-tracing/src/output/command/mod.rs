//! What only the `jab` command prints. It changes without notice.

mod diff;
mod flat;
mod ranking;

pub use diff::{Aspect, Diff};
pub use ranking::Ranking;

pub use crate::text::layout::printable;
