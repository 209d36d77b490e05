//! Each limit on what commands and reports carry, at its boundary.

use lifecycle_core::{
    Error, ErrorKind, Lifecycle, Operation,
    Outcome::{self, Applied, Duplicate},
    Pause, Reason, Report, State, States,
    limits::*,
};
use serde::{Deserialize, Serialize};

use crate::support::*;

type Call = fn(&mut Operation<Export>, &str) -> Result<Outcome, Error>;

const REQUIRED: bool = true;
const MAY_BE_EMPTY: bool = false;

const TEXTS: &[(&str, usize, bool, Call)] = &[
    ("operation id", MAX_ID, REQUIRED, |_, id| Export.accept(id, worker()).map(|_| DONE)),
    ("actor", MAX_NAME, REQUIRED, |op, text| op.start(by(text))),
    ("event id", MAX_ID, REQUIRED, |op, text| op.start(worker().event(text))),
    ("event id", MAX_ID, REQUIRED, |op, text| op.observe(report(State::Running).event(text))),
    ("trace id", MAX_ID, REQUIRED, |op, text| op.start(worker().trace(text))),
    ("source", MAX_ID, MAY_BE_EMPTY, |op, text| op.observe(report(State::Running).source(text))),
    ("annotation", MAX_NOTE, REQUIRED, |op, text| op.annotate(text, worker())),
    ("amendment's reason", MAX_NOTE, REQUIRED, |op, text| op.amend(State::Queued, text, worker())),
    ("reference's name", MAX_NAME, REQUIRED, |op, text| op.link(text, "x", worker())),
    ("reference's value", MAX_ID, REQUIRED, |op, text| op.link("x", text, worker())),
];

/// Moves that come with text which may be another system's.
const FREE_TEXTS: &[Call] = &[
    |op, text| op.start(worker().note(text)),
    |op, text| op.fail(text, worker()),
    |op, text| op.reject(text, worker()),
    |op, text| op.observe(report(State::Failed).reason(text)),
    |op, text| op.observe(Report::new(State::Completed, worker().note(text))),
    |op, text| op.pause(Pause::approval().prompt(text), worker()),
];

#[test]
fn free_text_is_cut_and_cleaned_and_never_stops_a_move() {
    let longest = "é".repeat(MAX_NOTE / 2);
    for call in FREE_TEXTS {
        let kept = |text: &str| {
            let mut op = accepted();
            assert!(call(&mut op, text).unwrap().is_applied());
            let entry =
                Operation::<Export>::from_bytes(&bytes(&op)).unwrap().history().last().unwrap();
            entry.text().or(entry.note()).unwrap().to_owned()
        };
        assert_eq!((kept(""), kept(&longest)), (String::new(), longest.clone()));
        assert_eq!(kept("a\0b"), "a\u{fffd}b");
        for (text, start) in [(format!("{longest}x"), "é"), ("\0".repeat(30_000), "\u{fffd}")] {
            let cut = kept(&text);
            assert!(cut.starts_with(start) && cut.len() <= MAX_NOTE);
            assert!(cut.ends_with(&format!("{start} [cut from {} bytes]", text.len())));
        }
    }
}

#[test]
fn the_limits_are_as_documented() {
    assert_eq!((MAX_NAME, MAX_ID, MAX_NOTE), (256, 512, 65_536));
    assert_eq!((MAX_REFERENCES, MAX_ATTEMPT_JUMP), (256, 100_000));
}

#[test]
fn text_at_its_limit_is_kept_and_one_byte_more_is_refused() {
    for &(what, limit, _, call) in TEXTS {
        let mut op = accepted();
        let longest = "é".repeat(limit / 2);
        let message = op.refuses(ErrorKind::Limit, |op| call(op, &format!("{longest}x")));
        assert_eq!(
            message,
            format!("the {what} is {} bytes long; the limit is {limit}", limit + 1)
        );

        assert!(call(&mut op, &longest).unwrap().is_applied());
        let reloaded = Operation::<Export>::from_bytes(&bytes(&op)).unwrap();
        assert!(reloaded.history().eq(op.history()));
    }
    let op = Export.accept("x".repeat(MAX_ID), worker()).unwrap();
    assert_eq!(Operation::<Export>::from_bytes(&bytes(&op)).unwrap().id(), op.id());
}

#[test]
fn text_that_identifies_something_cannot_be_empty() {
    for &(what, _, is_required, call) in TEXTS {
        if is_required {
            let message = accepted().refuses(ErrorKind::InvalidInput, |op| call(op, ""));
            assert_eq!(message, format!("the {what} is empty"));
        } else {
            assert!(call(&mut accepted(), "").unwrap().is_applied());
        }
    }
}

#[test]
fn a_nul_is_refused_wherever_it_is() {
    for &(what, _, _, call) in TEXTS {
        for (before, after) in (0..18).flat_map(|before| [0, 1, 8].map(|after| (before, after))) {
            let text = format!("{}\0{}", "x".repeat(before), "\u{80}".repeat(after));
            let message = accepted().refuses(ErrorKind::InvalidInput, |op| call(op, &text));
            assert_eq!(
                message,
                format!("the {what} holds a NUL character, which cannot be stored")
            );
        }
        assert!(call(&mut accepted(), &"\u{1}\u{7f}\u{80}".repeat(8)).unwrap().is_applied());
    }
}

#[test]
fn references_stop_at_their_limit_but_a_repeat_is_still_harmless() {
    let mut op = accepted::<Export>();
    for number in 0..MAX_REFERENCES {
        op.link("part", number.to_string(), worker()).unwrap();
    }
    let message = op.refuses(ErrorKind::Limit, |op| op.link("part", "more", worker()));
    assert_eq!(message, "an operation has at most 256 references");
    assert_eq!(op.link("part", "0", worker()).unwrap(), Duplicate(Reason::SameState));
    assert_eq!(Operation::<Export>::from_bytes(&bytes(&op)).unwrap().references().count(), 256);
}

#[test]
fn an_absurd_jump_in_attempts_is_refused() {
    let mut op = export_after([report(State::Running).attempt(5)]);
    let too_far = report(State::Running).attempt(6 + MAX_ATTEMPT_JUMP);
    let message = op.refuses(ErrorKind::Limit, |op| op.observe(too_far));
    assert_eq!(message, "attempt 100006 is more than 100000 past the current one, 5");
    op.takes(report(State::Running).attempt(5 + MAX_ATTEMPT_JUMP), Applied(Reason::LaterAttempt));
}

#[test]
fn attempts_end_with_an_error_and_do_not_wrap() {
    let mut op = accepted::<Export>();
    while op.attempt() < u32::MAX {
        let next = op.attempt().saturating_add(MAX_ATTEMPT_JUMP);
        assert!(op.observe(report(State::Running).attempt(next)).unwrap().is_applied());
    }
    op.cap_history(1);
    assert_eq!(op.refuses(ErrorKind::Limit, |op| op.retry(worker())), "attempts end at 4294967295");
    op.refuses(ErrorKind::Limit, |op| op.amend(State::Queued, "x", worker()));
    assert_eq!(op.complete("orders.csv".into(), worker()).unwrap(), DONE);
}

#[derive(States)]
enum Stage {
    #[lifecycle(tag = 0, initial, to(B))]
    A,
    #[lifecycle(tag = 1, to(C), data = String)]
    B,
    #[lifecycle(tag = 2, to(D), data = String)]
    C,
    #[lifecycle(tag = 3, to(E), back(C), data = String)]
    D,
    #[lifecycle(tag = 4, terminal, data = String)]
    E,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "pipeline", states = Stage)]
struct Pipeline(String);

#[test]
fn values_may_fill_their_shared_limit_exactly_and_a_replaced_one_counts_once() {
    let large = || "x".repeat(MAX_VALUES / 5);
    let mut op = Pipeline(large()).accept("op-1", worker()).unwrap().erase();
    op.to::<stage::B>(large(), worker()).unwrap();
    for _ in 0..2 {
        op.to::<stage::C>(large(), worker()).unwrap();
        op.to::<stage::D>(large(), worker()).unwrap();
    }
    let error = op.to::<stage::E>(large(), worker()).unwrap_err();
    assert_eq!((error.kind(), op.state().name(), op.entry_count()), (ErrorKind::Limit, "d", 6));

    // The message says what the total would have been, headers included.
    let total: usize = error.to_string().split(' ').find_map(|word| word.parse().ok()).unwrap();
    let room = MAX_VALUES / 5 - (total - MAX_VALUES);
    assert_eq!(op.to::<stage::E>("x".repeat(room + 1), worker()).unwrap_err().kind(), error.kind());
    assert_eq!(op.to::<stage::E>("x".repeat(room), worker()).unwrap(), DONE);
}
