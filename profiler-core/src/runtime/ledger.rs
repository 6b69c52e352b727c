//! Counts the bytes of live arrays on each device, since the CPU plugin keeps no statistics.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use foldhash::HashMap;

use super::Target;
use super::highs::Highs;
use super::observer::Observers;
use super::stream::{self, Stream};
use crate::array::ArrayType;
use crate::cache::lock;
use crate::clock::TimeSource;
use crate::context;

/// Smaller arrays are not listed by type, which would slow the smallest calls down.
const LISTED_FROM_BYTES: u64 = 1 << 20;

static SHARED: LazyLock<Arc<Ledger>> = LazyLock::new(|| Arc::new(Ledger::new(TimeSource::real())));

static KEEPS_PEAKS: AtomicBool = AtomicBool::new(false);

/// A program that times no call is spared the cost.
#[inline(always)]
pub(super) fn keep_peaks() {
    if !KEEPS_PEAKS.load(Ordering::Relaxed) {
        KEEPS_PEAKS.store(true, Ordering::Relaxed);
    }
}

/// The arrays of the process, or of one sandbox.
pub(crate) struct Ledger {
    pub(crate) time: TimeSource,
    devices: OnceLock<Box<[DeviceLedger]>>,
    /// The live bytes that each [`Owner`](super::memory::Owner) made.
    held: Mutex<HashMap<u64, Arc<AtomicU64>>>,
    pub(super) is_observed: AtomicBool,
    pub(super) observers: Mutex<Observers>,
}

#[derive(Default)]
pub(super) struct DeviceLedger {
    live_bytes: AtomicU64,
    /// How many large arrays of each type are live.
    large: Mutex<HashMap<ArrayType, u64>>,
    /// Counts the times that something was added, so that a call can ask what happened since it began.
    moment: AtomicU64,
    /// Of arrays and temporaries together, once a call has been timed.
    highs: Mutex<Highs<u64>>,
    /// The executions that threads are waiting for, oldest first.
    awaited: Mutex<Vec<Awaited>>,
    /// Of the oldest of those on each stream, which the others are queued behind.
    pub(super) awaited_temp_bytes: AtomicU64,
    /// An executable ran whose plugin does not state its temporaries.
    pub(super) has_unknown_temporaries: AtomicBool,
}

#[derive(Clone, Copy)]
struct Awaited {
    number: u64,
    stream: Stream,
    temp_bytes: u64,
    calls_host: bool,
}

/// A ledger, without the cost of counting references to the process's own.
#[derive(Clone)]
pub(crate) struct LedgerRef(Option<Arc<Ledger>>);

impl LedgerRef {
    #[inline]
    pub(crate) fn current() -> LedgerRef {
        LedgerRef(context::sandbox().map(|sandbox| Arc::clone(&sandbox.ledger)))
    }

    #[inline]
    pub(super) fn shared() -> LedgerRef {
        LedgerRef(None)
    }
}

impl std::ops::Deref for LedgerRef {
    type Target = Ledger;

    #[inline]
    fn deref(&self) -> &Ledger {
        self.0.as_deref().unwrap_or_else(|| &SHARED)
    }
}

impl Ledger {
    pub(crate) fn new(time: TimeSource) -> Ledger {
        let (devices, held, is_observed, observers) = Default::default();
        Ledger { time, devices, held, is_observed, observers }
    }

    pub(super) fn open(&self, devices: usize) -> &[DeviceLedger] {
        self.devices.get_or_init(|| (0..devices).map(|_| DeviceLedger::default()).collect())
    }

    #[inline]
    pub(super) fn on(&self, target: Target) -> &DeviceLedger {
        &self.open(target.client.devices().len())[target.index]
    }

    /// `None` until XLA has been used.
    #[inline]
    pub(super) fn device(&self, index: usize) -> Option<&DeviceLedger> {
        self.devices.get()?.get(index)
    }

    #[inline]
    pub(super) fn add(&self, target: Target, ty: &ArrayType) {
        let (device, bytes) = (self.on(target), ty.bytes() as u64);
        let live = device.live_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if bytes >= LISTED_FROM_BYTES {
            *lock(&device.large).entry(ty.clone()).or_default() += 1;
        }
        self.note_use(target, live, 0, Some(device.awaited_temp_bytes.load(Ordering::Relaxed)));
    }

    /// `fresh` and `temp` are what an execution needs beside the `live` bytes.
    #[inline]
    pub(super) fn note_use(&self, target: Target, live: u64, fresh: u64, temp: Option<u64>) {
        if KEEPS_PEAKS.load(Ordering::Relaxed) {
            let device = self.on(target);
            let mut highs = lock(&device.highs);
            highs.add(
                device.moment.fetch_add(1, Ordering::Relaxed),
                live + fresh + temp.unwrap_or(0),
            );
        }
        self.tell_observers(target.index, live, fresh, temp);
    }

    #[inline]
    pub(super) fn remove(&self, target: Target, ty: &ArrayType) {
        let (device, bytes) = (self.on(target), ty.bytes() as u64);
        let live = device.live_bytes.fetch_sub(bytes, Ordering::Relaxed) - bytes;
        if bytes >= LISTED_FROM_BYTES {
            let mut large = lock(&device.large);
            match large.get_mut(ty) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(large.remove(ty)),
            }
        }
        self.tell_observers(target.index, live, 0, Some(0));
    }

    /// Whether `owner` has made arrays.
    pub(super) fn knows(&self, owner: u64) -> bool {
        lock(&self.held).contains_key(&owner)
    }

    pub(super) fn held_by(&self, owner: u64) -> Arc<AtomicU64> {
        let mut held = lock(&self.held);
        // Before the map would grow, it forgets the owners that hold nothing.
        if held.len() == held.capacity() && !held.contains_key(&owner) {
            held.retain(|_, bytes| Arc::strong_count(bytes) > 1);
            let room = held.len().max(64);
            held.reserve(room);
        }
        Arc::clone(held.entry(owner).or_default())
    }
}

impl DeviceLedger {
    #[inline]
    pub(super) fn live_bytes(&self) -> u64 {
        self.live_bytes.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn moment(&self) -> u64 {
        self.moment.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn peak_since(&self, moment: u64) -> Option<u64> {
        (self.moment() > moment).then(|| lock(&self.highs).since(moment)).flatten()
    }

    /// Runs `execution`, which waits for the device, with its temporaries counted as in use.
    pub(super) fn awaiting<R>(
        &self,
        stream: Stream,
        temp_bytes: u64,
        calls_host: bool,
        execution: impl FnOnce() -> R,
    ) -> R {
        static EXECUTIONS: AtomicU64 = AtomicU64::new(0);
        let change = |change: &dyn Fn(&mut Vec<Awaited>)| {
            let mut awaited = lock(&self.awaited);
            change(&mut awaited);
            let running =
                stream::sum_of_oldest(awaited.iter().map(|it| (it.stream, it.temp_bytes)));
            self.awaited_temp_bytes.store(running, Ordering::Relaxed);
        };
        let number = EXECUTIONS.fetch_add(1, Ordering::Relaxed);
        change(&|awaited| awaited.push(Awaited { number, stream, temp_bytes, calls_host }));
        let outcome = execution();
        change(&|awaited| awaited.retain(|other| other.number != number));
        outcome
    }

    /// Waits for the executions that other threads are waiting for now.
    pub(super) fn wait_for_awaited(&self) {
        if super::check_not_forked().is_err() {
            return;
        }
        let Some(youngest) = lock(&self.awaited).iter().map(|it| it.number).max() else { return };
        // An execution that calls the host may be waiting for this very thread.
        let must_wait = |awaited: &[Awaited]| {
            awaited.iter().any(|it| it.number <= youngest)
                && !awaited.iter().any(|it| it.calls_host)
        };
        while must_wait(&lock(&self.awaited)) {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// The types of large arrays that take the most memory, each with its count.
    pub(super) fn largest(&self, limit: usize) -> Vec<(ArrayType, u64)> {
        let mut types: Vec<_> = lock(&self.large).iter().map(|(ty, &n)| (ty.clone(), n)).collect();
        types.sort_by_cached_key(|(ty, n)| {
            (std::cmp::Reverse(ty.bytes() as u64 * n), ty.to_string())
        });
        types.truncate(limit);
        types
    }
}
