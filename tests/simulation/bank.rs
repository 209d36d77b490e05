//! A bank that pays every request that reaches it in time, even under a key that it has seen, and whose
//! webhooks come late, twice or never.

use std::{collections::HashMap, time::Duration};

use lifecycle_core::{EffectError, EffectOutcome, IdempotencyKey, Timestamp};

use crate::{jobs::ORDERS, oracle, world::World};

/// How long a request may be on its way. The bank ignores one that comes later.
const REQUEST_LIFE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Pending,
    Settled,
    TakenBack,
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub id: &'static str,
    /// A capture that was made on the bank's own site has none.
    pub key: Option<IdempotencyKey>,
    pub receipt: String,
    pub fate: Fate,
    refunded: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum News {
    Processing,
    /// It has settled, and the worker should fetch the result.
    Ready,
    Settled {
        receipt: String,
    },
    TakenBack,
    Captured,
    Refunded {
        total: u64,
    },
}

#[derive(Clone, Debug)]
pub struct Webhook {
    pub id: &'static str,
    pub sequence: u64,
    pub news: News,
}

#[derive(Default)]
pub struct Bank {
    transfers: Vec<Transfer>,
    declined: Vec<IdempotencyKey>,
    /// For each operation, when its last request stops being good.
    open_until: HashMap<&'static str, Timestamp>,
    sequence: u64,
    pub webhooks: Vec<Webhook>,
}

impl Bank {
    pub fn transfers(&self, id: &str) -> impl DoubleEndedIterator<Item = &Transfer> {
        self.transfers.iter().filter(move |it| it.id == id)
    }

    pub fn standing(&self, id: &str) -> Option<&Transfer> {
        self.transfers(id).find(|it| it.fate != Fate::TakenBack)
    }

    /// The deadline to send with a request that is about to be made.
    pub fn open_request(&mut self, id: &'static str, now: Timestamp) -> Timestamp {
        self.open_until.insert(id, now + REQUEST_LIFE);
        now + REQUEST_LIFE
    }

    pub fn probe(&self, id: &str, key: &IdempotencyKey, now: Timestamp) -> EffectOutcome<String> {
        match self.transfers(id).find(|it| it.key.as_ref() == Some(key)) {
            Some(transfer) => EffectOutcome::Succeeded(transfer.receipt.clone()),
            None if now < self.open_until[id] => EffectOutcome::InDoubt,
            None if self.declined.contains(key) => EffectOutcome::Declined,
            None => EffectOutcome::Failed,
        }
    }

    fn transfer(&mut self, world: &World, id: &'static str, key: Option<IdempotencyKey>) -> String {
        let receipt = format!("receipt-{}", self.transfers.len());
        let fate = Fate::Pending;
        self.transfers.push(Transfer { id, key, receipt: receipt.clone(), fate, refunded: 0 });
        self.announce(
            world,
            id,
            if ORDERS.contains(&id) { News::Captured } else { News::Processing },
        );
        receipt
    }

    fn announce(&mut self, world: &World, id: &'static str, news: News) {
        self.sequence += 1;
        let copies = if world.strays(2) { world.choose(&[0, 2]) } else { 1 };
        self.webhooks.extend(vec![Webhook { id, sequence: self.sequence, news }; copies]);
    }

    /// Does something of its own accord about an operation.
    pub fn go_on(&mut self, world: &World, id: &'static str) {
        let is_standing = |it: &&mut Transfer| it.id == id && it.fate != Fate::TakenBack;
        let news = match (self.transfers.iter_mut().find(is_standing), ORDERS.contains(&id)) {
            (None, true) if world.strays(8) => return drop(self.transfer(world, id, None)),
            (Some(capture), true) if world.strays(2) => {
                capture.refunded += 100;
                News::Refunded { total: capture.refunded }
            }
            (Some(payment), false) if world.strays(5) => {
                payment.fate = Fate::TakenBack;
                News::TakenBack
            }
            (Some(payment), false) if payment.fate == Fate::Pending => {
                payment.fate = Fate::Settled;
                let receipt = payment.receipt.clone();
                if world.strays(3) { News::Ready } else { News::Settled { receipt } }
            }
            _ => return,
        };
        self.announce(world, id, news);
    }
}

pub struct Request {
    pub id: &'static str,
    pub key: IdempotencyKey,
    pub cents: u64,
    pub deadline: Timestamp,
}

pub async fn send(world: &World, request: Request) -> Result<String, EffectError> {
    world.sleep(world.number(0..3)).await;
    if world.now() >= request.deadline || world.strays(8) {
        return Err("the request timed out".into());
    }
    if world.strays(10) {
        return Err(EffectError::did_not_happen("try again later"));
    }
    let is_captured_already = {
        let bank = world.bank.borrow();
        bank.standing(request.id).is_some_and(|it| it.key.is_none())
    };
    if world.bank.borrow().declined.contains(&request.key) || is_captured_already || world.strays(8)
    {
        world.bank.borrow_mut().declined.push(request.key);
        return Err(EffectError::declined("no"));
    }
    oracle::check_payment(world, &request);
    let receipt = world.bank.borrow_mut().transfer(world, request.id, Some(request.key));
    world.sleep(world.number(0..3)).await;
    if world.strays(5) { Err("the reply was lost".into()) } else { Ok(receipt) }
}
