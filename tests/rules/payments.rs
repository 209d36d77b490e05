//! News on an own machine that contradicts the record, or brings data late.

use lifecycle_core::{
    Lifecycle, Operation,
    Outcome::{Applied, Confirmed, Conflict, Duplicate, Stale},
    Reason, Report, States,
};
use serde::{Deserialize, Serialize};

use crate::support::{accepted, bytes, report, worker};

#[derive(States, Debug, PartialEq)]
enum Payment {
    #[lifecycle(tag = 0, initial, to(Authorized, Expired))]
    Pending,
    #[lifecycle(tag = 1, to(Captured, Expired, Review), retry(Pending), data = String)]
    Authorized,
    #[lifecycle(tag = 2, back(Authorized))]
    Review,
    #[lifecycle(tag = 3, to(Closed))]
    Captured,
    #[lifecycle(tag = 4, terminal)]
    Closed,
    #[lifecycle(tag = 5, terminal)]
    Expired,
}

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "order", states = Payment)]
struct Order;

fn authorized(id: &str) -> Report<'static, Order> {
    report(Payment::Authorized).data::<payment::Authorized>(&id.into())
}

fn authorization(op: &Operation<Order>) -> Option<String> {
    Operation::<Order>::from_bytes(&bytes(op)).unwrap().data::<payment::Authorized>().unwrap()
}

#[test]
fn a_capture_after_an_expiry_is_a_conflict_unless_its_stamp_is_older() {
    let mut op = accepted::<Order>();
    op.observe(report(Payment::Authorized).sequence(5)).unwrap();
    op.move_to(Payment::Expired, worker()).unwrap();
    let mut captured = |number| op.observe(report(Payment::Captured).sequence(number)).unwrap();
    assert_eq!(captured(4), Stale(Reason::AlreadyEnded));
    assert_eq!(captured(6), Conflict(Reason::AlreadyEnded));
    assert_eq!(captured(6), Duplicate(Reason::KnownConflict));
    assert_eq!(op.history().last().unwrap().conflict(), Some((Payment::Captured, 1)));
    assert_eq!(
        op.observe(report(Payment::Review).sequence(7)).unwrap(),
        Stale(Reason::AlreadyEnded)
    );
    assert_eq!(op.state(), Payment::Expired);
}

#[test]
fn an_older_expiry_does_not_end_a_paid_order() {
    let mut op = accepted::<Order>();
    op.observe(report(Payment::Captured).sequence(9)).unwrap();
    assert_eq!(
        op.observe(report(Payment::Expired).sequence(1)).unwrap(),
        Conflict(Reason::Unrelated)
    );
    assert_eq!(op.history().last().unwrap().conflict(), Some((Payment::Expired, 1)));
    assert_eq!(op.state(), Payment::Captured);
    assert_eq!(op.observe(report(Payment::Closed).sequence(2)).unwrap(), Applied(Reason::Ending));
}

#[test]
fn data_that_comes_after_a_later_state_is_kept_once() {
    for later in [Payment::Captured, Payment::Closed] {
        let (mut op, name) = (accepted::<Order>(), later.name());
        op.observe(report(later).sequence(2)).unwrap();
        assert_eq!(
            op.observe(authorized("auth_1").sequence(1)).unwrap(),
            Confirmed(Reason::MissingData)
        );
        assert!(matches!(op.observe(authorized("auth_2").sequence(1)).unwrap(), Stale(_)));
        assert_eq!((op.state().name(), op.entry_count()), (name, 2));
        assert_eq!(authorization(&op).unwrap(), "auth_1");
    }
}

#[test]
fn an_earlier_attempts_data_gives_way_and_never_comes_back() {
    let mut op = accepted::<Order>();
    op.observe(authorized("auth_1").attempt(1)).unwrap();
    op.observe(report(Payment::Captured).attempt(2)).unwrap();
    assert_eq!(
        op.observe(authorized("auth_2").attempt(2)).unwrap(),
        Confirmed(Reason::MissingData)
    );
    assert_eq!(op.observe(authorized("auth_1").attempt(1)).unwrap(), Stale(Reason::EarlierAttempt));
    assert_eq!(authorization(&op).unwrap(), "auth_2");
}

#[test]
fn a_return_without_data_keeps_it_until_that_stay_brings_its_own() {
    let mut op = accepted::<Order>();
    op.observe(authorized("auth_1").sequence(1)).unwrap();
    op.observe(report(Payment::Review).sequence(2)).unwrap();
    op.observe(report(Payment::Authorized).sequence(3)).unwrap();
    assert_eq!(authorization(&op).unwrap(), "auth_1");
    op.observe(authorized("auth_2").sequence(4)).unwrap();
    op.observe(authorized("auth_3").sequence(5)).unwrap();
    assert_eq!(authorization(&op).unwrap(), "auth_2");
}

#[test]
fn late_data_does_not_get_past_an_amendment() {
    let mut op = accepted::<Order>();
    op.amend(Payment::Captured, "paid in cash", worker()).unwrap();
    assert_eq!(op.observe(authorized("auth_1")).unwrap(), Stale(Reason::Amended));
    assert_eq!(authorization(&op), None);
}
