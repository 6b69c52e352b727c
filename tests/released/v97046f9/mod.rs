//! The programs in the docs of commit 97046f9.

mod manual;
mod readme;
mod reference;
