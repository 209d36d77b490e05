//! A waiter's deadline is the waiter's own.

use std::time::Duration;

use lifecycle_core::{
    ErrorKind,
    State::{Completed, Running},
    Waited, block_on,
};

use crate::{
    jobs::{HOUR, MINUTE, Plain, SECOND, START},
    place::{ID, Place, Stored},
};

scenarios!(stored: [
    a_waiter_stops_and_the_job_completes_later,
    polls_slow_down_to_one_a_second,
    a_wait_sees_what_happens_meanwhile,
    a_clock_that_is_set_back_does_not_prolong_a_wait,
    a_clock_that_jumps_ahead_ends_a_wait,
    waiting_for_nothing_is_not_found,
]);

fn a_waiter_stops_and_the_job_completes_later(place: &Stored) {
    let ((case, claim), jobs) = (place.claimed(Plain), place.tracker::<Plain>());
    let waited = case.unchanged_by(|| block_on(jobs.wait(ID, MINUTE))).unwrap();
    assert!(matches!(&waited, Waited::StoppedWaiting(op) if op.state() == Running), "{waited:?}");
    assert_eq!(place.now(), START + MINUTE);

    block_on(claim.complete(&jobs, ())).unwrap();
    let waited = block_on(jobs.wait(ID, Duration::ZERO)).unwrap();
    assert!(matches!(&waited, Waited::Done(op) if op.state() == Completed), "{waited:?}");
}

/// Waits up to four seconds, and returns the result and the number of polls.
fn wait(place: &Stored, mut at_poll: impl FnMut() -> bool) -> (Waited<Plain>, usize) {
    let mut polls = 0;
    let waited = block_on(place.tracker().wait_until(ID, 4 * SECOND, |_| {
        polls += 1;
        assert!(polls < 100, "the wait is not bounded");
        at_poll()
    }));
    (waited.unwrap(), polls)
}

fn polls_slow_down_to_one_a_second(place: &Stored) {
    place.accepted(Plain);
    let mut times = Vec::new();
    let _ = wait(place, || {
        times.push(place.now().since(START).as_millis());
        false
    });
    assert_eq!(times, [0, 10, 30, 70, 150, 310, 630, 1270, 2270, 3270, 4000]);
}

fn a_wait_sees_what_happens_meanwhile(place: &Stored) {
    let case = place.accepted(Plain);
    let waited = block_on(place.tracker::<Plain>().wait_until(ID, HOUR, |op| {
        if place.now() == START {
            case.claim("worker-1");
        }
        op.state() == Running
    }));
    assert!(matches!(waited, Ok(Waited::Done(_))), "{waited:?}");
    assert_eq!(place.now().since(START).as_millis(), 10);
}

fn a_clock_that_is_set_back_does_not_prolong_a_wait(place: &Stored) {
    place.accepted(Plain);
    let waited = wait(place, || {
        place.clock().set(START);
        false
    });
    assert!(matches!(waited, (Waited::StoppedWaiting(_), 11)), "{waited:?}");
}

fn a_clock_that_jumps_ahead_ends_a_wait(place: &Stored) {
    place.accepted(Plain);
    let waited = wait(place, || {
        place.advance(HOUR);
        false
    });
    assert!(matches!(waited, (Waited::StoppedWaiting(_), 1)), "{waited:?}");
}

fn waiting_for_nothing_is_not_found(place: &Stored) {
    let waited = block_on(place.tracker::<Plain>().wait(ID, HOUR));
    assert_eq!((waited.unwrap_err().kind(), place.now()), (ErrorKind::NotFound, START));
}
