//! A device's memory as a whole, whichever threads use it: now, and over a stretch of time.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::ledger::{Ledger, LedgerRef};
use super::{Device, Lane, chosen_device, loaded_device, pending};
use crate::cache::lock;

/// By the numbers that the [`Observer`]s hold. `None` is a free place.
pub(super) type Observers = Vec<Option<Observed>>;

pub(super) struct Observed {
    device: usize,
    start: Duration,
    /// The live bytes, and since when they have been so many.
    level: (u64, Duration),
    byte_nanoseconds: u128,
    stretch: Stretch,
}

/// What happened on a device during some time. Nothing here is sampled.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub peak_array_bytes: u64,
    pub least_array_bytes: u64,
    /// Weighted by time.
    pub mean_array_bytes: u64,
    pub peak_temp_bytes: Option<u64>,
    /// The most that arrays and temporaries took together.
    pub peak_bytes: Option<u64>,
}

impl Observed {
    fn new(device: usize, ledger: &Ledger) -> Observed {
        let (live, now) =
            (ledger.device(device).map_or(0, |it| it.live_bytes()), ledger.time.now());
        let stretch = Stretch {
            peak_array_bytes: live,
            least_array_bytes: live,
            mean_array_bytes: live,
            peak_temp_bytes: Some(0),
            peak_bytes: Some(live),
        };
        Observed { device, start: now, level: (live, now), byte_nanoseconds: 0, stretch }
    }

    fn note(&mut self, ledger: &Ledger, live: u64, fresh: u64, temp: Option<u64>) {
        let (now, (level, since)) = (ledger.time.now(), self.level);
        self.byte_nanoseconds += u128::from(level) * now.saturating_sub(since).as_nanos();
        // Threads may get here in another order than the one in which they counted.
        self.level = (ledger.device(self.device).map_or(0, |it| it.live_bytes()), now);
        let stretch = &mut self.stretch;
        stretch.peak_array_bytes = stretch.peak_array_bytes.max(live);
        stretch.least_array_bytes = stretch.least_array_bytes.min(live);
        let higher = |old: Option<u64>, new: Option<u64>| Some(old?.max(new?));
        stretch.peak_temp_bytes = higher(stretch.peak_temp_bytes, temp);
        stretch.peak_bytes = higher(stretch.peak_bytes, temp.map(|temp| live + fresh + temp));
    }
}

impl Ledger {
    #[inline]
    pub(super) fn tell_observers(&self, device: usize, live: u64, fresh: u64, temp: Option<u64>) {
        if self.is_observed.load(Ordering::Relaxed) {
            self.tell_each(device, live, fresh, temp);
        }
    }

    #[inline(never)]
    fn tell_each(&self, device: usize, live: u64, fresh: u64, temp: Option<u64>) {
        let mut observers = lock(&self.observers);
        let of_device = observers.iter_mut().flatten().filter(|it| it.device == device);
        of_device.for_each(|observed| observed.note(self, live, fresh, temp));
    }
}

/// The memory of one device, as the arrays of one context use it.
#[derive(Clone)]
pub struct Gauge {
    ledger: LedgerRef,
    /// `None` follows `set_device`.
    pub picked: Option<Device>,
}

/// A device's memory at one moment.
pub struct Level {
    pub device: Device,
    pub array_bytes: u64,
    /// Of what is running now.
    pub temp_bytes: Option<u64>,
}

impl Gauge {
    pub fn of_this_context() -> Gauge {
        Gauge { ledger: LedgerRef::current(), picked: None }
    }

    /// The index of the device.
    pub fn index(&self) -> usize {
        self.picked.map_or_else(chosen_device, Device::index)
    }

    /// Waits for the array work that any thread has started.
    pub fn settle(&self) {
        pending::wait_for_all();
        if let Some(device) =
            self.ledger.device(self.index()).filter(|_| Lane::current() == Lane::Main)
        {
            device.wait_for_awaited();
        }
    }

    /// `None` until XLA has been used. This never loads it.
    pub fn level(&self) -> Option<Level> {
        let index = self.index();
        let ledger = self.ledger.device(index)?;
        let awaited = ledger.awaited_temp_bytes.load(Ordering::Relaxed);
        let temp_bytes = awaited + pending::running_temp_bytes(ledger);
        let is_known = !ledger.has_unknown_temporaries.load(Ordering::Relaxed);
        Some(Level {
            device: loaded_device(index)?,
            array_bytes: ledger.live_bytes(),
            temp_bytes: is_known.then_some(temp_bytes),
        })
    }

    /// Follows the device from now on.
    pub fn observe(&self) -> Observer {
        let mut observers = lock(&self.ledger.observers);
        self.ledger.is_observed.store(true, Ordering::Relaxed);
        let number = observers.iter().position(Option::is_none).unwrap_or_else(|| {
            observers.push(None);
            observers.len() - 1
        });
        observers[number] = Some(Observed::new(self.index(), &self.ledger));
        Observer { ledger: self.ledger.clone(), number }
    }
}

/// Hears of every change on one device.
pub struct Observer {
    ledger: LedgerRef,
    number: usize,
}

impl Observer {
    /// The stretch since the start or the last call. The next is of the device with the index `next`.
    /// `None` until XLA has been used.
    pub fn take(&mut self, next: usize) -> Option<Stretch> {
        let mut observers = lock(&self.ledger.observers);
        let mut old = observers[self.number].replace(Observed::new(next, &self.ledger))?;
        old.note(&self.ledger, self.ledger.device(old.device)?.live_bytes(), 0, Some(0));
        let mean =
            old.byte_nanoseconds.checked_div(old.level.1.saturating_sub(old.start).as_nanos());
        Some(Stretch {
            mean_array_bytes: mean.map_or(old.level.0, |mean| mean as u64),
            ..old.stretch
        })
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        let mut observers = lock(&self.ledger.observers);
        observers[self.number] = None;
        self.ledger.is_observed.store(observers.iter().any(Option::is_some), Ordering::Relaxed);
    }
}
