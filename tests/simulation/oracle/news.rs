//! No news that contradicts the record vanishes.

use lifecycle_core::{Action, Lifecycle, Snapshot, State, States, block_on};

use crate::{
    bank::{News, Webhook},
    jobs::{ORDERS, Order, Payment, REFUNDS, Refund, payment},
    world::World,
};

fn has_conflict<J: Lifecycle>(world: &World, id: &str, claimed: J::State) -> bool {
    let op = world.history::<J>(id).unwrap();
    op.history().flat_map(|it| it.conflict()).any(|(state, _)| state.tag() == claimed.tag())
}

/// Whether this webhook has come only once, and none that the bank sent after it has come at all.
fn is_fresh(world: &World, webhook: &Webhook) -> bool {
    let received = &world.oracle.borrow().webhooks[webhook.id];
    received.iter().filter(|sequence| **sequence >= webhook.sequence).count() == 1
}

/// `op` is as the webhook's write left it.
pub fn check_ending_of_refund(
    world: &World,
    webhook: &Webhook,
    ending: State,
    op: &Snapshot<Refund>,
) {
    let (id, history) = (webhook.id, world.history::<Refund>(webhook.id).unwrap());
    // Whoever amends it overrules what the bank had said, or was about to.
    let is_overruled = history.history().any(|it| it.action() == Action::Amend);
    // Work that was asked to stop and then fails is canceled.
    let is_taken =
        op.state() == ending || (ending == State::Failed && op.reason() == Some("taken back"));
    let is_kept = is_taken || has_conflict::<Refund>(world, id, ending);
    assert!(is_kept || is_overruled || !is_fresh(world, webhook), "{webhook:?} vanished");
}

pub fn check_news_of_order(world: &World, webhook: &Webhook, op: &Snapshot<Order>) {
    let is_kept = match (&webhook.news, op.state()) {
        (News::Captured, Payment::Captured | Payment::Refunding | Payment::Closed) => true,
        (News::Captured, _) => has_conflict::<Order>(world, webhook.id, Payment::Captured),
        (News::Refunded { total }, _) => {
            op.data::<payment::Refunding>().unwrap() >= Some(*total)
                || has_conflict::<Order>(world, webhook.id, Payment::Refunding)
        }
        _ => false,
    };
    assert!(is_kept || !is_fresh(world, webhook), "{webhook:?} vanished");
}

pub fn check_conflicts_are_listed(world: &World) {
    fn check<J: Lifecycle>(world: &World, ids: &[&str]) {
        let health = block_on(world.observer::<J>().health()).unwrap();
        for op in ids.iter().flat_map(|id| world.history::<J>(id)) {
            let actions = op.history().map(|it| it.action());
            let last = actions
                .filter(|it| matches!(it, Action::Conflict | Action::Amend | Action::Dismiss))
                .last();
            let is_listed = health.conflicts().items().iter().any(|it| it.id() == op.id());
            assert_eq!(is_listed, last == Some(Action::Conflict), "the conflicts of {}", op.id());
        }
    }
    check::<Refund>(world, &REFUNDS);
    check::<Order>(world, &ORDERS);
}
