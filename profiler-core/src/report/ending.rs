//! Other subscribers keep thread-locals, and abort the process if they are called once those are gone.
//!
//! Locals are destroyed youngest first. So one that is made after a subscriber has handled a span, or
//! an event, goes before any that the subscriber needs for it.

use std::cell::Cell;

struct Sentinel;

impl Drop for Sentinel {
    fn drop(&mut self) {
        IS_ENDING.set(true);
    }
}

thread_local! {
    static AFTER_SPAN: Sentinel = const { Sentinel };
    static AFTER_EVENT: Sentinel = const { Sentinel };
    static AFTER_FOREIGN_SPAN: Sentinel = const { Sentinel };
    static AFTER_FOREIGN_EVENT: Sentinel = const { Sentinel };
    static IS_ENDING: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub(super) fn may_call_subscriber() -> bool {
    !IS_ENDING.get()
}

#[inline(always)]
pub(super) fn note_span() {
    let _ = AFTER_SPAN.try_with(|_| {});
}

pub(super) fn note_event() {
    let _ = AFTER_EVENT.try_with(|_| {});
}

/// For the program's own spans and events, which only a layer sees.
pub fn note_foreign(is_span: bool) {
    let _ = if is_span { &AFTER_FOREIGN_SPAN } else { &AFTER_FOREIGN_EVENT }.try_with(|_| {});
}
