//! What each release promised: the programs that its docs show keep working, and the profiles that it
//! saved open whole. The files of a release change only with an upgrade step in `CHANGELOG.md`, and its
//! profiles never do.

mod profiles;
#[allow(dead_code, reason = "it serves the main suite too")]
#[path = "../suite/support.rs"]
mod support;
#[allow(unused, clippy::all, reason = "the programs stay as they were shown")]
mod v97046f9;
