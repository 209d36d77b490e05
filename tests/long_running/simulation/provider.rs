//! A provider that pays for every call that reaches it in time, and is bad at saying so.

use std::{cell::RefCell, collections::HashMap};

use lifecycle_core::{Claim, EffectError, IdempotencyKey, State, Timestamp};

use super::{World, actors::Transfer};
use crate::watched::yield_now;

#[derive(Clone)]
pub struct Callback {
    pub id: String,
    pub attempt: u32,
    pub state: State,
    pub sequence: u64,
    pub receipt: String,
}

#[derive(Default)]
pub struct Provider {
    receipts: RefCell<HashMap<IdempotencyKey, Vec<String>>>,
    callbacks: RefCell<Vec<Callback>>,
}

impl Provider {
    pub async fn pay(
        &self,
        world: &World,
        claim: &Claim<Transfer>,
        key: IdempotencyKey,
        deadline: Timestamp,
    ) -> Result<String, EffectError> {
        yield_now().await;
        if world.host().now() >= deadline || world.one_in(10) {
            return Err("the request was lost".into());
        }
        if world.one_in(10) {
            return Err(EffectError::did_not_happen("try again later"));
        }
        let receipt = format!("receipt-{}", world.pick(1 << 30));
        self.receipts.borrow_mut().entry(key).or_default().push(receipt.clone());
        for (sequence, state) in [(1, State::Running), (2, State::Completed)] {
            let (id, attempt, receipt) = (claim.id().to_owned(), claim.attempt(), receipt.clone());
            // Lost, sent once or repeated.
            let copies = vec![Callback { id, attempt, state, sequence, receipt }; world.pick(3)];
            self.callbacks.borrow_mut().extend(copies);
        }
        yield_now().await;
        if world.one_in(5) { Err("the reply was lost".into()) } else { Ok(receipt) }
    }

    pub fn payments(&self, key: &IdempotencyKey) -> Vec<String> {
        self.receipts.borrow().get(key).cloned().unwrap_or_default()
    }

    /// In no order.
    pub fn next_callback(&self, world: &World) -> Option<Callback> {
        let mut callbacks = self.callbacks.borrow_mut();
        let waiting = callbacks.len();
        (waiting > 0).then(|| callbacks.swap_remove(world.pick(waiting)))
    }

    pub fn is_idle(&self) -> bool {
        self.callbacks.borrow().is_empty()
    }
}
