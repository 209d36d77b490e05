//! A shop that acts on every request that reaches it in time, and the promises that it judges.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use lifecycle_core::{
    BoxError, Clock, EffectError, EffectOutcome, IdempotencyKey, ManualClock, Timestamp,
};

/// How long a request may be on its way. The shop ignores one that comes later.
pub const REQUEST_LIFE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Reserve,
    Charge,
    Ship,
    /// Each undo names the receipt of what it undoes.
    Refund(String),
    Unreserve(String),
}

/// The receipts that stand for one booking.
#[derive(Default, Debug)]
struct Account {
    reservation: Option<String>,
    charge: Option<String>,
    shipment: Option<String>,
}

#[derive(Default)]
pub struct Books {
    accounts: HashMap<String, Account>,
    receipts: HashMap<IdempotencyKey, String>,
    pub calls: Vec<(String, Call)>,
    /// Kept and not raised, since the registry takes a panic for the function's own failure.
    pub complaints: Vec<String>,
}

pub struct Shop {
    pub time: ManualClock,
    pub is_stormy: AtomicBool,
    rng: Mutex<fastrand::Rng>,
    books: Mutex<Books>,
}

impl Shop {
    pub fn new(seed: u64) -> Self {
        Self {
            time: ManualClock::new("2026-03-01T10:00:00Z".parse::<Timestamp>().unwrap()),
            is_stormy: true.into(),
            rng: fastrand::Rng::with_seed(seed).into(),
            books: Mutex::default(),
        }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    pub fn number(&self, range: Range<u64>) -> u64 {
        self.rng.lock().unwrap().u64(range)
    }

    /// Whether something goes otherwise than usual: one time in `odds`, until the faults stop.
    pub fn strays(&self, odds: u64) -> bool {
        self.is_stormy.load(Relaxed) && self.number(0..odds) == 0
    }

    async fn travel(&self) {
        self.time.alarm(self.time.now() + Duration::from_secs(self.number(0..3))).await;
    }

    pub async fn send(
        &self,
        id: &str,
        call: Call,
        key: IdempotencyKey,
    ) -> Result<String, EffectError> {
        let deadline = self.time.now() + REQUEST_LIFE;
        self.travel().await;
        if self.time.now() >= deadline || self.strays(12) {
            return Err("the request timed out".into());
        }
        if self.strays(if call == Call::Ship { 2 } else { 8 }) {
            return Err(EffectError::did_not_happen("try again later"));
        }
        if self.strays(if call == Call::Ship { 2 } else { 12 }) {
            return Err(EffectError::declined("no"));
        }
        let receipt = self.books().act(id, call, key);
        self.travel().await;
        if self.strays(8) { Err("the reply was lost".into()) } else { Ok(receipt) }
    }

    pub fn look_up<R>(
        &self,
        key: &IdempotencyKey,
        result: fn(String) -> R,
    ) -> Result<EffectOutcome<R>, BoxError> {
        if self.strays(8) {
            return Err("the shop does not answer".into());
        }
        let receipt = self.books().receipts.get(key).cloned();
        Ok(receipt.map(result).map_or(EffectOutcome::Failed, EffectOutcome::Succeeded))
    }
}

impl Books {
    fn act(&mut self, id: &str, call: Call, key: IdempotencyKey) -> String {
        let receipt = format!("receipt-{}", self.calls.len());
        let Account { reservation, charge, shipment } = self.accounts.entry(id.into()).or_default();
        let is_repeat = self.receipts.insert(key, receipt.clone()).is_some();
        let is_second = |held: &mut Option<String>| held.replace(receipt.clone()).is_some();
        let complaint = match &call {
            _ if is_repeat => Some("uses a key twice"),
            Call::Reserve => is_second(reservation).then_some("is reserved twice"),
            Call::Charge if reservation.is_none() => Some("is charged with no reservation"),
            Call::Charge => is_second(charge).then_some("is charged twice"),
            Call::Ship if charge.is_none() => Some("has goods for free"),
            Call::Ship => is_second(shipment).then_some("is shipped twice"),
            Call::Refund(_) if shipment.is_some() => Some("has goods for free"),
            Call::Refund(of) => (charge.take().as_ref() != Some(of)).then_some("refunds no charge"),
            Call::Unreserve(_) if charge.is_some() => Some("is undone out of order"),
            Call::Unreserve(of) => {
                (reservation.take().as_ref() != Some(of)).then_some("gives up no reservation")
            }
        };
        self.complaints.extend(complaint.map(|it| format!("{id} {it}, at {call:?}")));
        self.calls.push((id.into(), call));
        receipt
    }

    pub fn has_shipped(&self, id: &str) -> bool {
        self.accounts.get(id).is_some_and(|account| account.shipment.is_some())
    }

    /// Once all is over, whoever has no goods has nothing else standing either.
    pub fn close(&mut self) {
        for (id, account) in self.accounts.iter().filter(|(_, it)| it.shipment.is_none()) {
            if account.charge.is_some() || account.reservation.is_some() {
                self.complaints.push(format!("{id} is charged or reserved without goods"));
            }
        }
    }
}
