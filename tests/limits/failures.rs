//! What an operation keeps of the failures that its function has met.

use std::time::Duration;

use lifecycle_core::{
    By, Effect, EffectError, EffectOutcome, Error, ErrorKind, MemoryStore, Operation, State, Stop,
    Timestamp, Tracker, block_on, limits::*,
};

use crate::{
    cap::{SMALL, assert_refused, capped, capped_future},
    forged::{LIES, note_in, with_lies_in, with_notes},
    jobs::{Job, operation_in},
    steps::{Worker, at_work},
};

const COUNTS: usize = 273;
const DECLINES: usize = 274;
const LAST_SETBACK: usize = 276;
const HANDLED: usize = 32_768;

const CHARGE: Effect<()> = Effect::new("charge");

fn fail(work: &Worker<'_>, name: &str, message: &str) -> Error {
    block_on(work.step(name, async || Err::<(), _>(message.into()))).unwrap_err()
}

fn succeed(work: &Worker<'_>, name: &str) -> Result<(), Error> {
    block_on(work.step(name, async || Ok(())))
}

/// Meeting so many one by one would be slow.
fn having_handled(count: usize, message: &str) -> Operation<Job> {
    let failure = |number| (format!("s3:old{number}/"), 0_u8, message, None::<()>, None::<()>);
    let notes = (0..count).map(|it| (HANDLED + it, postcard::to_allocvec(&failure(it)).unwrap()));
    let counts = (COUNTS, postcard::to_allocvec(&(count, 0_usize)).unwrap());
    with_notes(&operation_in(State::Queued), notes.chain([counts]))
}

#[test]
fn handled_failures() {
    let op = at_work(having_handled(MAX_STEPS - 1, "it is down"), |work| {
        fail(work, "the last", "it is down");
        assert_eq!(fail(work, "one more", "it is down").kind(), ErrorKind::Application);
        // The write has to read those that there are.
        assert_refused(400 * MAX_STEPS, MAX_STEPS, || {
            let result = succeed(work, "next");
            result.inspect_err(|error| assert!(error.to_string().contains("handled failures")))
        });
    });
    assert_eq!(op.steps().count(), 0);
    at_work(op, |work| {
        assert_eq!(succeed(work, "the last").unwrap_err().kind(), ErrorKind::Application)
    });
}

#[test]
fn more_handled_failures_than_a_writer_stores() {
    at_work(having_handled(MAX_STEPS + 1, ""), |work| {
        assert_eq!(capped(SMALL, || succeed(work, "next")).unwrap_err().kind(), ErrorKind::Corrupt);
    });
}

#[test]
fn the_messages_of_handled_failures_count_among_the_values() {
    let message = "x".repeat(MAX_NOTE);
    at_work(having_handled(MAX_VALUES / MAX_NOTE - 1, &message), |work| {
        fail(work, "one more", &message);
        assert_refused(4 * MAX_VALUES, MAX_VALUES, || succeed(work, "next"));
    });
}

#[test]
fn a_handled_failures_message_is_cut() {
    let op = at_work(operation_in(State::Queued), |work| {
        fail(work, "look up", &format!("\0{}", "x".repeat(4 * MAX_NOTE)));
        succeed(work, "next").unwrap();
    });
    assert!(note_in(&op, HANDLED).unwrap().len() < MAX_NOTE + 100);
    at_work(op, |work| {
        let message = succeed(work, "look up").unwrap_err().to_string();
        assert!(message.contains("xxx [cut from ") && !message.contains('\0'));
    });
}

/// Gives how many of the lies were read as lengths.
fn assert_lies_stop_the_function(op: &Operation<Job>, slot: usize) -> usize {
    let mut past_the_end = 0;
    for forged in with_lies_in(op, slot) {
        let op = at_work(forged, |work| {
            let error = capped(SMALL, || succeed(work, "new")).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Newer), "{error}");
            past_the_end += usize::from(error.to_string().contains("runs past the end"));
        });
        assert!(op.steps().all(|step| step.name() != "new"));
    }
    past_the_end
}

#[test]
fn a_lying_length_in_a_handled_failure() {
    let op = at_work(operation_in(State::Queued), |work| {
        let miss = async |_| Err(EffectError::did_not_happen("down"));
        block_on(work.effect(&CHARGE, &(), miss)).unwrap_err();
        succeed(work, "next").unwrap();
    });
    // Those of the place, the message and the effect's name.
    assert_eq!(assert_lies_stop_the_function(&op, HANDLED), 3 * LIES.len());
    assert_eq!(assert_lies_stop_the_function(&op, COUNTS), 0);
}

#[test]
fn a_lying_length_in_a_decline() {
    let mut op = operation_in(State::Running);
    let on_day = |day| By::new("worker-1").at(Timestamp::MIN + Duration::from_secs(86_400) * day);
    let _ = op.begin_effect(&CHARGE, &(), on_day(0)).unwrap();
    op.finish_effect(&CHARGE, &EffectOutcome::InDoubt, on_day(0)).unwrap();
    op.reconcile_effect(&CHARGE, &EffectOutcome::Declined, on_day(1)).unwrap();
    op.fail("it broke", on_day(1)).unwrap();
    op.retry(on_day(1)).unwrap();
    at_work(op.clone(), |work| {
        let error = block_on(work.effect(&CHARGE, &(), async |_| Ok(()))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::EffectDeclined);
    });
    // Those of the list, the effect's name and the message.
    assert_eq!(assert_lies_stop_the_function(&op, DECLINES), 3 * LIES.len());
}

#[test]
fn a_lying_count_in_the_last_setback() {
    let after_failing = |op| {
        let jobs = Tracker::new(MemoryStore::new());
        block_on(jobs.insert(op)).unwrap();
        let run = jobs.run("job-1", "worker-1", async |work: Worker<'_>| {
            work.step("draft", async || Ok(())).await?;
            Err(Stop::retry_after(Duration::ZERO, "it is down"))
        });
        let reply = block_on(capped_future(4 * SMALL, run));
        assert!(reply.error().is_none(), "{reply:?}");
        block_on(jobs.get_with_history("job-1")).unwrap()
    };
    let op = after_failing(operation_in(State::Queued));
    let states = Vec::from_iter(
        with_lies_in(&op, LAST_SETBACK).into_iter().map(|op| after_failing(op).state()),
    );
    // The count comes last. One that fits in 32 bits uses up the retries, and any other is ignored.
    let (others, counts) = states.split_at(states.len() - LIES.len());
    assert_eq!(counts, [State::Failed, State::Failed, State::Queued, State::Queued]);
    assert!(others.iter().all(|state| *state == State::Queued));
}
