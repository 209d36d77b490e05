//! Who may be asked, and what they may answer.

use lifecycle_core::{Decision, ErrorKind, Operation, Pause, State, block_on, limits::*};
use serde_json::{Value, json};

use crate::{
    cap::{SMALL, assert_refused, capped},
    forged::{read_with_lies, sealed},
    jobs::{Job, operation_in},
    steps::at_work,
    text::too_long,
};

fn excluding(count: usize) -> Pause {
    (0..count).fold(Pause::approval(), |pause, number| pause.excluding(number.to_string()))
}

/// Each comes with the limit that it passes.
fn excluding_too_much() -> impl Iterator<Item = (Pause, usize)> {
    let crowds = [MAX_EXCLUDED + 1, 100_000].map(|count| (excluding(count), MAX_EXCLUDED));
    crowds
        .into_iter()
        .chain(too_long(MAX_NAME).map(|name| (Pause::approval().excluding(name), MAX_NAME)))
}

#[test]
fn the_excluded() {
    let mut op = operation_in(State::Running);
    for (pause, limit) in excluding_too_much() {
        assert_refused(SMALL, limit, || op.pause(pause, "worker-1"));
    }
    op.pause(excluding(MAX_EXCLUDED - 1).excluding("x".repeat(MAX_NAME)), "worker-1").unwrap();
    assert_eq!(op.pending_pause().unwrap().quorum().unwrap().excluded().len(), MAX_EXCLUDED);
}

#[test]
fn the_excluded_of_a_step() {
    let op = at_work(operation_in(State::Queued), |work| {
        for (pause, limit) in excluding_too_much() {
            assert_refused(SMALL, limit, || block_on(work.ask::<u8>("size", pause)));
        }
    });
    assert!(op.pending_pause().is_none());
}

#[test]
fn the_most_approvers() {
    let mut op = operation_in(State::Running);
    op.pause(Pause::approval().approvers(u8::MAX), "worker-1").unwrap();
    let yes = Decision::approve(op.pending_pause().unwrap().id());
    for name in too_long(MAX_NAME) {
        assert_refused(SMALL, MAX_NAME, || op.decide(&yes, name.as_str()));
    }
    for number in 0..u8::MAX {
        assert!(op.pending_pause().is_some());
        op.decide(&yes, number.to_string().as_str()).unwrap();
    }
    assert!(op.pending_pause().is_none());
}

#[test]
fn questions_of_steps_past_the_limit_wait_their_turn() {
    let op = at_work(operation_in(State::Queued), |work| {
        for number in 0..2 * MAX_QUESTIONS {
            let asked = block_on(work.ask::<u8>(&number.to_string(), "How many?"));
            assert_eq!(asked.unwrap_err().kind(), ErrorKind::Suspended);
        }
    });
    assert_eq!(op.pending_pause().unwrap().questions().len(), MAX_QUESTIONS);
}

/// A job whose step has asked two people for a `T`.
fn asking_for<T: serde::de::DeserializeOwned>() -> Operation<Job> {
    at_work(operation_in(State::Queued), |work| {
        let asked = block_on(work.ask::<T>("details", excluding(1).approvers(2)));
        assert_eq!(asked.map(drop).unwrap_err().kind(), ErrorKind::Suspended);
    })
}

#[test]
fn the_value_of_an_answer() {
    let mut op = asking_for::<Value>();
    let (before, pause) = (op.to_bytes().unwrap(), op.pending_pause().unwrap().id());
    let yes = || Decision::approve(pause).question("details");
    let (large, deep) =
        ("x".repeat(MAX_VALUE + 1), (0..=MAX_DEPTH).fold(json!(0), |it, _| json!([it])));
    assert_refused(SMALL, MAX_DEPTH, || op.decide(yes().value(&deep), "reviewer"));
    assert_refused(SMALL, MAX_VALUE, || op.decide(yes().value(&large), "reviewer"));
    assert_refused(SMALL, MAX_VALUE, || op.decide(yes().edits(large), "reviewer"));
    let line = "x".repeat(1 << 20);
    let lines = vec![&line; 1000];
    assert_refused(3 * MAX_VALUE, MAX_VALUE, || op.decide(yes().value(&lines), "reviewer"));
    assert_eq!(op.to_bytes().unwrap(), before);
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Outline {
    title: String,
    parts: Vec<Outline>,
}

#[test]
fn a_lying_length_in_a_quorum_or_a_form() {
    let bytes = asking_for::<Outline>().to_bytes().unwrap();
    assert!(read_with_lies(SMALL, &bytes, Operation::<Job>::from_bytes) >= 60);
}

#[test]
fn a_stored_form_that_nests_without_end() {
    let bytes = asking_for::<bool>().to_bytes().unwrap();
    // Section 110 comes last. It ends with the form, and with whether a value is asked for.
    let section = bytes.iter().take(bytes.len() - 4).rposition(|byte| *byte == 110).unwrap();
    let terms = bytes[section + 2..bytes.len() - 4].strip_suffix(&[2, 1]).unwrap();
    let within_lists = |depth| {
        let terms = [terms, &vec![6; depth], &[2, 1]].concat();
        let forged = sealed([&bytes[..=section], &postcard::to_allocvec(&terms).unwrap()].concat());
        capped(SMALL, || Operation::<Job>::from_bytes(&forged)).map(drop).map_err(|it| it.kind())
    };
    assert_eq!(
        [6, 7, 1 << 20].map(within_lists),
        [Ok(()), Err(ErrorKind::Corrupt), Err(ErrorKind::Corrupt)]
    );
}
