//! Spans that are entered many times, on any threads: those of `async fn`s, of scopes across an
//! `await`, and the program's own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use tracing_core::span::Id;

use super::calls::{Calls, EndedCall};
use super::figures::Details;
use super::lock;
use super::open::OpenCall;
use super::running::{CallNumber, CallTimes, Running, RunningCall};
use super::tree::Path;

/// One stretch inside a span, or the sum of several.
#[derive(Clone)]
pub(super) struct Visit {
    /// That of the latest.
    pub(super) path: Arc<Path>,
    pub(super) start_ns: u64,
    pub(super) elapsed_ns: u64,
    /// Without builds and other pauses.
    pub(super) total_ns: u64,
    pub(super) was_paused: bool,
    pub(super) is_several: bool,
}

impl Visit {
    pub(super) fn of(call: &OpenCall, path: Arc<Path>, end_ns: u64, is_paused: bool) -> Visit {
        let start_ns = call.rare().first_start_ns.unwrap_or(call.start_ns);
        let (elapsed_ns, total_ns) = (end_ns - start_ns, call.total_ns());
        let was_paused = is_paused || call.rare().was_paused;
        Visit { path, start_ns, elapsed_ns, total_ns, was_paused, is_several: false }
    }

    fn after(self, earlier: Option<Visit>) -> Visit {
        let Some(earlier) = earlier else { return self };
        Visit {
            path: self.path,
            start_ns: earlier.start_ns.min(self.start_ns),
            elapsed_ns: earlier.elapsed_ns + self.elapsed_ns,
            total_ns: earlier.total_ns + self.total_ns,
            was_paused: earlier.was_paused || self.was_paused,
            is_several: true,
        }
    }

    /// The waiting time is all the time outside the visits, from the first until now.
    fn times(&self, now_ns: u64) -> CallTimes {
        // An ordinary span that is entered once has no waiting time to speak of.
        let may_wait = self.is_several || !self.path.key.is_foreign;
        let wait_ns = may_wait.then(|| now_ns.saturating_sub(self.start_ns + self.elapsed_ns));
        CallTimes { total_ns: self.total_ns, wait_ns }
    }
}

pub(super) struct RoamingCall {
    /// Where the span was made. Only an ordinary span's visits stay there.
    pub(super) path: Arc<Path>,
    pub(super) is_counted: bool,
    pub(super) wants_snapshot: bool,
    pub(super) number: Option<CallNumber>,
    pub(super) recorded: Option<Box<Details>>,
    visits: Option<Visit>,
}

impl RoamingCall {
    pub(super) fn new(path: Arc<Path>, is_counted: bool, wants_snapshot: bool) -> RoamingCall {
        RoamingCall { path, is_counted, wants_snapshot, number: None, recorded: None, visits: None }
    }
}

#[derive(Default)]
pub(super) struct RoamingCalls {
    calls: Mutex<HashMap<u64, RoamingCall>>,
    /// Spares the lock while there are none.
    count: AtomicUsize,
}

/// Time moves between a log and a roaming call only while this is held, so a report sees it once.
pub(super) struct RoamingGuard<'a> {
    calls: MutexGuard<'a, HashMap<u64, RoamingCall>>,
    count: &'a AtomicUsize,
}

impl RoamingCalls {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.count.load(Ordering::Relaxed) == 0
    }

    pub(super) fn lock(&self) -> RoamingGuard<'_> {
        RoamingGuard { calls: lock(&self.calls), count: &self.count }
    }

    pub(super) fn with<R>(&self, id: &Id, work: impl FnOnce(&mut RoamingCall) -> R) -> Option<R> {
        if self.is_empty() { None } else { lock(&self.calls).get_mut(&id.into_u64()).map(work) }
    }
}

impl RoamingGuard<'_> {
    pub(super) fn insert(&mut self, id: &Id, call: RoamingCall) {
        self.calls.insert(id.into_u64(), call);
        self.count.store(self.calls.len(), Ordering::Relaxed);
    }

    pub(super) fn add_visit(&mut self, id: &Id, visit: Visit) {
        if let Some(call) = self.calls.get_mut(&id.into_u64()).filter(|call| call.is_counted) {
            call.visits = Some(visit.after(call.visits.take()));
        }
    }

    /// Counts the call in `calls`, under its latest path. Gives that if it wants a snapshot.
    pub(super) fn end(&mut self, id: &Id, calls: &mut Calls, now_ns: u64) -> Option<Arc<Path>> {
        let call = self.calls.remove(&id.into_u64())?;
        self.count.store(self.calls.len(), Ordering::Relaxed);
        let visits = call.visits?;
        let ended = EndedCall {
            row: calls.tree.row_at(&visits.path),
            number: call.number,
            times: visits.times(now_ns),
            end_ns: now_ns,
            is_whole: !visits.was_paused,
            overhead_ns: None,
        };
        calls.add_call_with(ended, call.recorded.map(|details| *details));
        call.wants_snapshot.then_some(visits.path)
    }

    /// Lists the calls that have been entered, with the `visits` that they are in now.
    pub(super) fn list_running(
        &mut self,
        visits: Vec<(Id, Visit)>,
        gives_numbers: bool,
        running: &mut Running,
    ) {
        let earlier = |(&id, call): (&u64, &RoamingCall)| Some((id, call.visits.clone()?));
        let mut sums: HashMap<u64, Visit> = self.calls.iter().filter_map(earlier).collect();
        for (id, visit) in visits {
            let sum = visit.after(sums.remove(&id.into_u64()));
            sums.insert(id.into_u64(), sum);
        }
        for (id, sum) in sums {
            let Some(call) = self.calls.get_mut(&id) else { continue };
            if gives_numbers {
                call.number.get_or_insert_with(CallNumber::new);
            }
            let (number, times) = (call.number, Some(sum.times(running.now_ns)));
            let path = sum.path;
            running.calls.push(RunningCall { path, number, self_ns: None, times, event: None });
        }
    }
}
