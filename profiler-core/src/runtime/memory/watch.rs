//! Array memory from the start of a call to its end.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use super::owner::{EARLY_OWNER, Holdings, OWNER, Owner};
use super::tally::{
    ALLOCATIONS, OPEN_WATCHES, OpenWatch, OpenWatches, TALLY, TEMPORARIES, Tally, count,
};
use crate::context;
use crate::runtime::ledger::{Ledger, LedgerRef, keep_peaks};
use crate::runtime::{chosen_device, is_unused};

/// Array memory during one call.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    peak_bytes: u64,
    /// The largest, and the number of their executable.
    temporaries: Option<(u64, u64)>,
    /// An executable ran whose plugin does not state its temporaries.
    is_incomplete: bool,
    pub(crate) delta_bytes: i64,
    pub(crate) holdings: Option<Holdings>,
}

impl Usage {
    pub(crate) fn peak_bytes(&self) -> Option<u64> {
        Some(self.peak_bytes).filter(|_| !self.is_incomplete)
    }

    pub(crate) fn temporaries(&self) -> Option<(u64, u64)> {
        self.temporaries.filter(|_| !self.is_incomplete)
    }

    /// With a later part of the same call.
    pub(crate) fn and(self, later: Usage) -> Usage {
        Usage {
            peak_bytes: self.peak_bytes.max(later.peak_bytes),
            temporaries: self.temporaries.max(later.temporaries),
            is_incomplete: self.is_incomplete || later.is_incomplete,
            delta_bytes: self.delta_bytes + later.delta_bytes,
            holdings: self.holdings.or(later.holdings),
        }
    }
}

/// Watches array memory for one call. Watches may end in any order.
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    device: usize,
    /// The device's moment and live bytes at the start.
    start: (u64, u64),
    tally: Tally,
}

impl Watch {
    /// False until the process has used XLA.
    #[inline(always)]
    pub(crate) fn measures() -> bool {
        !is_unused()
    }

    pub(crate) fn start(owner: Owner) -> Watch {
        let (ledger, device) = (LedgerRef::current(), chosen_device());
        keep_peaks();
        let start = ledger.device(device).map_or((0, 0), |it| (it.moment(), it.live_bytes()));
        let (tally, first) =
            (count(|tally| tally.watches += 1), ALLOCATIONS.load(Ordering::Relaxed));
        let open = OpenWatch {
            ledger,
            number: tally.watches,
            first,
            correction: 0,
            owner,
            holdings: None,
        };
        let _ = OPEN_WATCHES.try_with(|watches| watches.oldest_first.borrow_mut().push(open));
        OWNER.set(owner);
        Watch { device, start, tally }
    }

    /// `None` if XLA has not been used, and so nothing was measured.
    pub(crate) fn finish(&self) -> Option<Usage> {
        let close = |watches: &OpenWatches| {
            watches.read_mail();
            let mut watches = watches.oldest_first.borrow_mut();
            let own = match watches.last()?.number == self.tally.watches {
                true => watches.pop()?,
                false => self.remove_from(&mut watches)?,
            };
            OWNER.set(watches.last().map_or(Owner::NOBODY, |youngest| youngest.owner));
            Some((own.ledger, own.correction, own.holdings))
        };
        let (ledger, correction, holdings) =
            OPEN_WATCHES.try_with(close).ok().flatten().unwrap_or_else(|| {
                // The thread's locals are being destroyed.
                OWNER.set(Owner::NOBODY);
                (LedgerRef::current(), 0, None)
            });
        self.usage(&ledger, correction, holdings)
    }

    #[cold]
    fn remove_from(&self, watches: &mut Vec<OpenWatch>) -> Option<OpenWatch> {
        Some(watches.remove(watches.iter().rposition(|it| it.number == self.tally.watches)?))
    }

    fn usage(&self, ledger: &Ledger, correction: i64, holdings: Option<Holdings>) -> Option<Usage> {
        let (before, now, (moment, live_bytes)) = (self.tally, TALLY.get(), self.start);
        let delta_bytes = now.net_bytes.wrapping_sub(before.net_bytes) + correction;
        let device = ledger.device(self.device);
        let temporaries =
            || TEMPORARIES.try_with(|highs| highs.borrow().since(before.executions)).ok()?;
        // A peak is that of one device.
        let has_moved = chosen_device() != self.device;
        (delta_bytes != 0 || device.is_some()).then(|| Usage {
            peak_bytes: live_bytes.max(device.and_then(|it| it.peak_since(moment)).unwrap_or(0)),
            temporaries: (now.executions > before.executions).then(temporaries).flatten(),
            is_incomplete: now.opaque_executions > before.opaque_executions || has_moved,
            delta_bytes,
            holdings,
        })
    }
}

thread_local! {
    static OPEN_EARLY: Cell<usize> = const { Cell::new(0) };
}

/// A [`Watch`] that begins before the process has used XLA. All counts are 0 then, so it keeps none,
/// and a program with host functions alone pays next to nothing.
#[derive(Clone, Copy)]
pub(crate) struct EarlyWatch {
    outer: Owner,
}

impl EarlyWatch {
    #[inline(always)]
    pub(crate) fn start(owner: Owner) -> Option<EarlyWatch> {
        if !is_unused() || OWNER.get() != Owner::NOBODY || !context::is_default() {
            return None;
        }
        keep_peaks();
        OPEN_EARLY.set(OPEN_EARLY.get() + 1);
        Some(EarlyWatch { outer: EARLY_OWNER.replace(owner) })
    }

    /// Gives the owner so far. Scopes in futures end in any order, so one stays while any is open.
    #[inline(always)]
    fn close(&self) -> Owner {
        OPEN_EARLY.set(OPEN_EARLY.get() - 1);
        EARLY_OWNER.replace(match OPEN_EARLY.get() {
            0 => Owner::NOBODY,
            _ if self.outer == Owner::NOBODY => EARLY_OWNER.get(),
            _ => self.outer,
        })
    }

    #[inline(always)]
    pub(crate) fn discard(&self) {
        self.close();
    }

    pub(crate) fn finish(&self) -> Option<Usage> {
        let (ledger, owner) = (LedgerRef::shared(), self.close());
        let correction = OPEN_WATCHES.try_with(|watches| {
            watches.read_mail();
            watches.early_correction.get()
        });
        let holdings = ledger.knows(owner.0).then_some(Holdings { held_bytes: 0, live_bytes: 0 });
        let watch = Watch { device: 0, start: (0, 0), tally: Tally::ZERO };
        watch.usage(&ledger, correction.unwrap_or(0), holdings)
    }
}
