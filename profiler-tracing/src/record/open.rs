//! The calls that are running on one thread, which no other thread sees.

use foldhash::HashMap;
use tracing_core::Metadata;
use tracing_core::span::Id;

use super::calls::Place;
use super::shared::{Filed, FiledGuard, SharedLog};
use super::tree::RowId;

/// All that holds the numbers of rows, which change when a report takes the calls.
#[derive(Default)]
pub(super) struct RowsInUse {
    pub(super) open: Vec<OpenCall>,
    /// The span that was exited last, whose memory figures come after its clock has stopped.
    pub(super) just_exited: Option<(Id, Option<RowId>)>,
    /// The latest `jab.step` event and those above it: the row, and where its next step is drawn.
    pub(super) probed_path: Vec<(RowId, u64)>,
    /// Of the spans whose values are fixed by their call site, by [`RowsInUse::shortcut`].
    pub(super) shortcuts: HashMap<(usize, usize), RowId>,
}

pub(super) struct OpenCall {
    pub(super) id: Id,
    pub(super) row: RowId,
    /// False if it began while the profiler was paused.
    pub(super) is_counted: bool,
    pub(super) role: Role,
    /// Entered once, counted, and with nothing to add but its time.
    pub(super) is_plain: bool,
    /// How often it is entered.
    pub(super) depth: u32,
    pub(super) start_ns: u64,
    pub(super) paused_ns_at_start: u64,
    pub(super) own_paused_ns_at_start: u64,
    pub(super) children_ns: u64,
    pub(super) overhead_ns: Option<u64>,
    pub(super) timeline_place: Place,
}

impl OpenCall {
    /// `paused_ns` is all the time so far that is not run time.
    #[inline]
    pub(super) fn run_ns(&self, now_ns: u64, paused_ns: u64) -> u64 {
        let paused_ns = paused_ns - self.paused_ns_at_start - self.own_paused_ns_at_start;
        now_ns.saturating_sub(self.start_ns + paused_ns).max(self.children_ns)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Call,
    CallWithSnapshots,
    /// One of the stretches of a span that may be entered again, on any thread.
    Visit,
    /// A visit to an ordinary span, whose fields are not ours to read.
    ForeignVisit,
}

impl Role {
    pub(super) fn is_visit(self) -> bool {
        matches!(self, Role::Visit | Role::ForeignVisit)
    }
}

impl RowsInUse {
    #[inline]
    pub(super) fn current(&self) -> Option<RowId> {
        self.open.last().map(|call| call.row)
    }

    #[inline]
    pub(super) fn shortcut(&self, callsite: &Metadata<'_>) -> (usize, usize) {
        (std::ptr::from_ref(callsite).addr(), self.current().unwrap_or(usize::MAX))
    }

    /// No row's number may be kept across this.
    #[inline]
    pub(super) fn lock<'a>(&mut self, shared: &'a SharedLog) -> FiledGuard<'a> {
        let mut filed = shared.lock();
        if filed.former_paths.is_some() {
            self.renumber(&mut filed, shared);
        }
        filed
    }

    #[cold]
    fn renumber(&mut self, filed: &mut Filed, shared: &SharedLog) {
        let paths = filed.former_paths.take().unwrap_or_default();
        if let (true, Some((_, row))) =
            (std::mem::take(&mut filed.were_forgotten), &mut self.just_exited)
        {
            *row = None;
        }
        let open = self.open.iter_mut().map(|call| &mut call.row);
        let probed = self.probed_path.iter_mut().map(|(row, _)| row);
        let exited = self.just_exited.as_mut().and_then(|(_, row)| row.as_mut());
        for row in open.chain(probed).chain(exited) {
            *row = filed.calls.tree.row_at(&paths[*row]);
        }
        self.shortcuts.clear();
        shared.set_running(self.current());
    }
}
