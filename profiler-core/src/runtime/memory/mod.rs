//! Charges array memory to the calls that are running on the thread that makes it.

mod owner;
mod tally;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use owner::Holdings;
pub(crate) use owner::Owner;
use tally::{ALLOCATIONS, Mailbox, OPEN_WATCHES, OpenWatches, TEMPORARIES, count};
pub(crate) use watch::{EarlyWatch, Usage, Watch};

use super::Target;
use super::ledger::LedgerRef;
use super::stream::Stream;
use crate::array::ArrayType;
use crate::cache::lock;

/// An array whose bytes count as live until this is dropped.
pub(super) struct Allocation {
    ty: ArrayType,
    pub(super) target: Target,
    ledger: LedgerRef,
    number: u64,
    /// If a watch was open on the thread that made it.
    maker: Option<Arc<Mailbox>>,
    /// With the live bytes that it has made.
    owner: Option<(Owner, Arc<AtomicU64>)>,
}

impl Allocation {
    pub(super) fn new(ty: &ArrayType, target: Target) -> Allocation {
        let (ledger, bytes) = (LedgerRef::current(), ty.bytes() as u64);
        let owner = Some(Owner::current()).filter(|&owner| owner != Owner::NOBODY);
        let owner = owner.map(|owner| (owner, ledger.held_by(owner.0)));
        let number = ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        let mailbox = |watches: &OpenWatches| {
            watches.read_mail();
            Arc::clone(&watches.mailbox)
        };
        let maker = owner.as_ref().and_then(|_| OPEN_WATCHES.try_with(mailbox).ok());
        let this = Allocation { ty: ty.clone(), target, ledger, number, maker, owner };
        this.change_holdings(bytes);
        this.ledger.add(target, ty);
        count(|tally| tally.net_bytes = tally.net_bytes.wrapping_add_unsigned(bytes));
        this
    }

    /// `bytes` wraps around.
    #[inline]
    fn change_holdings(&self, bytes: u64) {
        let Some((owner, held)) = &self.owner else { return };
        let held_bytes = held.fetch_add(bytes, Ordering::Relaxed);
        if *owner == Owner::current() {
            let holdings =
                Holdings { held_bytes, live_bytes: self.ledger.on(self.target).live_bytes() };
            let _ = OPEN_WATCHES.try_with(|watches| {
                // The steps inside a compiled call have its owner too.
                let mut watches = watches.oldest_first.borrow_mut();
                watches
                    .iter_mut()
                    .find(|watch| watch.owner == *owner)
                    .map(|it| *it.holdings.get_or_insert(holdings))
            });
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let bytes = self.ty.bytes() as u64;
        self.change_holdings(bytes.wrapping_neg());
        self.ledger.remove(self.target, &self.ty);
        count(|tally| tally.net_bytes = tally.net_bytes.wrapping_sub_unsigned(bytes));
        // An array that came and went during a call is no change, on whichever threads that happened.
        if self.maker.is_none() && Owner::current() == Owner::NOBODY {
            return;
        }
        let is_own = OPEN_WATCHES.try_with(|own| {
            let is_own = self.maker.as_ref().is_some_and(|maker| Arc::ptr_eq(maker, &own.mailbox));
            if !is_own {
                own.correct(self.number, bytes as i64);
            }
            is_own
        });
        if let Some(maker) = self.maker.as_ref().filter(|_| is_own != Ok(true)) {
            let mut dropped = lock(&maker.dropped);
            dropped.push((self.number, bytes as i64));
            maker.has_mail.store(true, Ordering::Release);
        }
    }
}

/// Notes an execution whose inputs are still counted, and whose outputs are not yet.
pub(crate) fn executed(target: Target, fresh_bytes: u64, temp_bytes: Option<u64>, executable: u64) {
    let ledger = LedgerRef::current();
    let device = ledger.on(target);
    if temp_bytes.is_none() {
        device.has_unknown_temporaries.store(true, Ordering::Relaxed);
    }
    ledger.note_use(target, device.live_bytes(), fresh_bytes, temp_bytes);
    let before = count(|tally| {
        tally.executions += 1;
        tally.opaque_executions += u64::from(temp_bytes.is_none());
    });
    if let (Some(bytes), true) = (temp_bytes, Owner::current() != Owner::NOBODY) {
        let _ = TEMPORARIES
            .try_with(|highs| highs.borrow_mut().add(before.executions, (bytes, executable)));
    }
}

/// Runs `execution`, which waits for the device, and during which its temporaries count as in use.
pub(crate) fn awaiting<R>(
    (target, stream): (Target, Stream),
    temp_bytes: u64,
    calls_host: bool,
    execution: impl FnOnce() -> R,
) -> R {
    LedgerRef::current().on(target).awaiting(stream, temp_bytes, calls_host, execution)
}
