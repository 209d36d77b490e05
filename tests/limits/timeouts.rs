//! What an operation keeps of a timeout that waits for the provider.

use std::time::Duration;

use lifecycle_core::{By, Lifecycle, Timestamp};

use crate::{
    cap::{SMALL, capped},
    fixture_jobs::{Order, Payment, payment},
    forged::{with_lies_in, with_notes},
};

const SLOT: usize = 275;

#[test]
fn a_lying_time_in_a_wait_never_holds_the_timeout_for_good() {
    let by = |time| By::new("api").at(time);
    let mut op =
        Order { cents: 1 }.import("order-1", Payment::Pending, by(Timestamp::MIN)).unwrap();
    op.to::<payment::Authorized>("code".into(), by(Timestamp::MIN)).unwrap();
    let (due, hour) = (Duration::from_secs(7 * 86_400), Duration::from_secs(3600));
    let wait = (due.as_micros() as u64, (due + hour).as_micros() as u64, false);
    let mut op = with_notes(&op, [(SLOT, postcard::to_allocvec(&wait).unwrap())]);

    for mut forged in with_lies_in(&op, SLOT) {
        capped(SMALL, || forged.sweep(by(Timestamp::MAX))).unwrap();
        assert_eq!(forged.state(), Payment::Voided);
    }
    op.sweep(by(Timestamp::MIN + due)).unwrap();
    assert_eq!(op.state(), Payment::Authorized, "the true note holds it back");
}
