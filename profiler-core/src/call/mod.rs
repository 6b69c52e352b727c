//! What `#[profile]` and `profile_scope!` call into.

pub(crate) mod buffers;
pub(crate) mod classify;
pub(crate) mod closure;
pub(crate) mod compiled;
pub(crate) mod future;
pub(crate) mod host;
pub(crate) mod named;
mod outcome;
pub(crate) mod rule;
pub(crate) mod signature;
pub(crate) mod site;
pub(crate) mod task;
mod texts;
pub(crate) mod verdict;
pub(crate) mod wait;
pub(crate) mod waiter;
