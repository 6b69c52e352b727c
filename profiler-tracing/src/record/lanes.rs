//! Each thread's logs, one for each route that it has used.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use super::Recorder;
use super::log::SharedLog;
use super::route::Route;
use super::thread::ThreadLog;

struct Lane {
    route: Weak<Route>,
    generation: u64,
    recorder: Arc<Recorder>,
    log: ThreadLog,
}

/// Closes the thread's lanes when it ends.
struct Closer;

impl Drop for Closer {
    fn drop(&mut self) {
        IS_ENDING.set(true);
        close_if_ending();
    }
}

thread_local! {
    /// Without a destructor, so that calls count while the thread's other locals are destroyed.
    static LANES: ManuallyDrop<RefCell<Vec<Lane>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static CLOSER: Closer = const { Closer };
    static IS_ENDING: Cell<bool> = const { Cell::new(false) };
}

/// Must follow the end of each span and event, since an ending thread has no later chance.
#[inline]
pub(super) fn close_if_ending() {
    #[cold]
    fn close_idle() {
        LANES.with(|lanes| {
            let (busy, _idle): (_, Vec<Lane>) =
                lanes.take().into_iter().partition(|lane| lane.log.is_in_call());
            lanes.replace(busy);
        });
    }
    if IS_ENDING.get() {
        close_idle();
    }
}

pub(super) fn own_logs(recorder: &Recorder) -> Vec<Arc<SharedLog>> {
    LANES.with(|lanes| {
        let lanes = lanes.borrow();
        let own = lanes.iter().filter(|lane| std::ptr::eq(&*lane.recorder, recorder));
        own.map(|lane| Arc::clone(lane.log.shared())).collect()
    })
}

#[inline(always)]
pub(super) fn with_log<R>(
    route: &Arc<Route>,
    work: impl FnOnce(&mut ThreadLog, &Recorder) -> R,
) -> R {
    LANES.with(|lanes| {
        let (mut lanes, generation) = (lanes.borrow_mut(), route.generation());
        let lane = match lanes.first_mut() {
            Some(lane) if lane.generation == generation => lane,
            _ => bring_to_front(&mut lanes, route, generation),
        };
        work(&mut lane.log, &lane.recorder)
    })
}

#[cold]
fn bring_to_front<'a>(
    lanes: &'a mut Vec<Lane>,
    route: &Arc<Route>,
    generation: u64,
) -> &'a mut Lane {
    let known = lanes.iter().position(|lane| lane.route.as_ptr() == Arc::as_ptr(route));
    let position = known.unwrap_or_else(|| {
        let _ = CLOSER.try_with(|_| {});
        lanes.retain(|lane| lane.route.strong_count() > 0);
        let (recorder, log) = (route.recorder(), ThreadLog::new(route.logs.add()));
        recorder.tidy();
        lanes.push(Lane { route: Arc::downgrade(route), generation, recorder, log });
        lanes.len() - 1
    });
    lanes.swap(0, position);
    let lane = &mut lanes[0];
    if lane.generation != generation {
        (lane.generation, lane.recorder) = (generation, route.recorder());
    }
    lane
}
