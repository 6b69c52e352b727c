//! A profile outside the process: its file, and what other tools read.

#[cfg(feature = "cli")]
#[doc(hidden)]
#[path = "command/mod.rs"]
pub mod __command;
#[allow(missing_docs, reason = "only the front door uses it")]
mod destination;
#[cfg(feature = "exports")]
mod export;
mod file;
mod saved;
#[cfg(feature = "exports")]
mod view;

pub use destination::{Destination, Stream, is_stream, plain_file};
#[cfg(feature = "exports")]
pub use export::{Format, UnknownFormat};
#[cfg(feature = "exports")]
pub use export::{as_csv_text, as_markdown_text, from_csv_text};
pub use file::{check_writable, failed as failed_on_file, replace as replace_file};
pub(crate) use saved::shared::OTHER_PROCESSES;
pub use saved::shared::{SharedPath, moved_aside, remove_earlier_run, set_process};
