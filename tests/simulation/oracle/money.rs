//! What a reviewer approved is what is paid, once, and the ledger agrees with the bank.

use lifecycle_core::{Effect, EffectState, Lifecycle, Snapshot};

use super::Yes;
use crate::{
    bank::Request,
    jobs::{Asking, ORDERS, Order, Payment, REQUESTER, Refund},
    world::World,
};

/// Called as the money is about to move.
pub fn check_payment(world: &World, &Request { id, cents, .. }: &Request) {
    assert!(world.bank.borrow().standing(id).is_none(), "{id} is paid twice");
    if ORDERS.contains(&id) {
        let state = world.look::<Order>(id).unwrap().state();
        assert_eq!(state, Payment::Authorized, "{id} is captured too early or too late");
        return;
    }
    let mut oracle = world.oracle.borrow_mut();
    let unused = oracle.approvals.entry((id, cents)).or_default();
    assert!(*unused > 0, "{id} pays {cents}, which nobody approved");
    let asking = world.look::<Refund>(id).unwrap().job().unwrap().terms.asking;
    if asking != Asking::Plainly {
        *unused -= 1;
    }
    if asking == Asking::OfTwoPeople {
        let yeses = &mut oracle.yeses;
        let counted =
            yeses.iter().filter(|it| (it.id, it.cents) == (id, cents) && it.reviewer != REQUESTER);
        let is_seconded = |one: &&Yes| {
            counted.clone().any(|it| it.pause == one.pause && it.reviewer != one.reviewer)
        };
        let pause = counted.clone().find(is_seconded).map(|it| it.pause);
        yeses.retain(|it| (it.id, Some(it.pause)) != (id, pause));
        oracle.paid_without_quorum.extend(pause.is_none().then_some(id));
    }
}

pub fn check_ledger<J: Lifecycle>(
    world: &World,
    op: &Snapshot<J>,
    effect: &Effect<String, J::State>,
) {
    let (id, bank) = (op.id(), world.bank.borrow());
    if let Some(receipt) = op.effect_result(effect).unwrap() {
        let last = bank.transfers(id).next_back().map(|it| &it.receipt);
        assert_eq!(last, Some(&receipt), "{id} has a receipt that is not the bank's last");
    }
    if bank.standing(id).is_some_and(|it| it.key.is_some()) {
        use EffectState::{Begun, InDoubt, Succeeded};
        let state = op.effects().first().map(|it| it.state());
        assert!(matches!(state, Some(Begun | InDoubt | Succeeded)), "{id} is paid, but {state:?}");
    }
}
