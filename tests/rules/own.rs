//! The same commands and rules on an application's own machine.

use lifecycle_core::{
    Action, ErrorKind, Lifecycle,
    Outcome::{Applied, Confirmed, Conflict, Duplicate, Illegal, Stale},
    Reason::*,
    States,
};
use serde::{Deserialize, Serialize};

use self::Payment::*;
use crate::{promise, support::*};

/// A declined card leaves the payment open, since the customer may try another.
#[derive(States, Clone, Copy, Debug, PartialEq)]
#[lifecycle(strict = false)]
pub enum Payment {
    #[lifecycle(tag = 10, initial, to(Charging, Invoiced))]
    Created,
    #[lifecycle(tag = 2, to(Declined, Paid), data = String)]
    Charging,
    #[lifecycle(tag = 6, to(Abandoned), back(Charging))]
    Declined,
    #[lifecycle(tag = 7, to(Paid), retry(Invoiced))]
    Invoiced,
    #[lifecycle(tag = 4, terminal, data = u64)]
    Paid,
    #[lifecycle(tag = 255, terminal, retry(Charging))]
    Abandoned,
}

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "order", states = Payment, max_retries = 2)]
pub struct Order;

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Switch {
    #[lifecycle(tag = 0, initial, to(Broken), back(On))]
    Off,
    #[lifecycle(tag = 1, to(Off))]
    On,
    #[lifecycle(tag = 2, terminal)]
    Broken,
}

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "lamp", states = Switch)]
struct Lamp;

#[test]
fn a_card_that_is_declined_and_then_charged_is_paid_in_any_order() {
    let states = [Charging, Declined, Charging, Paid];
    let stamped = (1..).zip(states).map(|(number, state)| report(state).sequence(number));
    for history in [states.map(report).to_vec(), stamped.collect()] {
        assert_eq!(promise::settle::<Order>(&history).state(), Paid);
    }
}

#[test]
fn states_on_different_branches_are_illegal() {
    let mut op = after::<Order>([report(Invoiced)]);
    op.takes(report(Charging).sequence(1), Illegal(Unrelated));
    op.takes(report(Charging).attempt(2), Stale(NoWayBack));
    op.takes(report(Invoiced).attempt(2), Applied(LaterAttempt));
}

#[test]
fn an_ending_with_a_retry_edge_gives_way_to_what_that_edge_leads_to() {
    let mut op = after::<Order>([report(Abandoned)]);
    op.takes(report(Paid), Conflict(AlreadyEnded));
    op.takes(report(Invoiced).attempt(2), Stale(NoWayBack));
    op.takes(report(Declined).attempt(2), Applied(LaterAttempt));
}

#[test]
fn going_back_needs_no_proof_until_the_initial_state_has_been_left() {
    let mut op = accepted::<Lamp>();
    op.takes(report(Switch::On), Applied(Ahead));
    op.takes(report(Switch::Off), Applied(Ahead));
    op.takes(report(Switch::On), Stale(Unproven));
}

#[test]
fn a_command_needs_an_edge_and_only_a_retry_edge_opens_an_attempt() {
    for from in Payment::all() {
        for to in Payment::all() {
            let mut op = Order.import("order-1", from, worker()).unwrap();
            if !from.can_move_to(to) {
                op.refuses(ErrorKind::IllegalMove, |op| op.move_to(to, worker()));
                continue;
            }
            assert_eq!(op.move_to(to, worker()).unwrap(), DONE);
            let retries = matches!((from, to), (Abandoned, Charging) | (Invoiced, Invoiced));
            assert_eq!((op.state(), op.attempt()), (to, 1 + u32::from(retries)));
            assert_eq!(op.history().last().unwrap().action(), Action::Move);
        }
    }
}

#[test]
fn max_retries_caps_retry_edges() {
    let mut op = after::<Order>([report(Invoiced)]);
    op.move_to(Invoiced, worker()).unwrap();
    op.move_to(Invoiced, worker()).unwrap();
    op.refuses(ErrorKind::RetriesExhausted, |op| op.move_to(Invoiced, worker()));
    assert_eq!(op.move_to(Paid, worker()).unwrap(), DONE);
}

#[test]
fn a_states_data_is_that_of_its_latest_stay() {
    let op = Order.accept("order-1", worker()).unwrap();
    let op = op.to::<payment::Charging>("visa".into(), worker()).unwrap();
    let mut op = op.to::<payment::Declined>((), worker()).unwrap().erase();
    assert_eq!(op.data::<payment::Charging>().unwrap().unwrap(), "visa");
    op.move_to(Charging, worker()).unwrap();
    assert_eq!(op.data::<payment::Charging>().unwrap(), None);
}

#[test]
fn missing_data_is_filled_in_once_by_a_report_or_a_command() {
    let card = |name: &str| report::<Order>(Charging).data::<payment::Charging>(&name.into());
    let mut op = after::<Order>([report(Charging)]);
    op.takes(card("visa"), Confirmed(MissingData));
    op.takes(card("amex"), Duplicate(SameState));
    op.takes(card("amex").sequence(1), Confirmed(FreshEvidence));
    assert_eq!(op.data::<payment::Charging>().unwrap().unwrap(), "visa");

    op.takes(report(Paid), Applied(Ending));
    op.refuses(ErrorKind::IllegalMove, |op| op.to::<payment::Charging>("visa".into(), worker()));
    assert_eq!(op.to::<payment::Paid>(1200, worker()).unwrap(), Confirmed(MissingData));
    op.refuses(ErrorKind::IllegalMove, |op| op.to::<payment::Paid>(1, worker()));
    assert_eq!(op.data::<payment::Paid>().unwrap(), Some(1200));

    let mixed_up = report::<Order>(Declined).data::<payment::Paid>(&1);
    op.refuses(ErrorKind::InvalidInput, |op| op.observe(mixed_up));
}

#[test]
fn a_tag_that_a_standard_state_also_has_means_nothing_special() {
    let mut op = after::<Order>([report(Charging), report(Declined)]);
    assert!(op.history().all(|entry| entry.cause().is_none() && entry.segment().is_none()));
    op.takes(report(Invoiced), Illegal(Unrelated));
}
