//! The size and the depth of the application's values.

use std::iter;

use lifecycle_core::{
    Decision, Digest, Effect, EffectOutcome, ErrorKind, Failure, Lifecycle, Pause, Report, State,
    States, limits::*,
};
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    cap::{SMALL, assert_refused},
    forged::{JSON, POSTCARD, holding},
    jobs::{Json, Postcard, operation_in},
};

fn too_large() -> String {
    "x".repeat(MAX_VALUE + 1)
}

#[test]
fn one_large_value() {
    let (postcard, json, output) = (Postcard(too_large()), Json(too_large()), too_large());
    assert_refused(SMALL, MAX_VALUE, || postcard.accept("job-1", "api"));
    assert_refused(SMALL, MAX_VALUE, || json.accept("job-1", "api"));
    let mut op = operation_in(State::Running);
    assert_refused(SMALL, MAX_VALUE, || op.complete(output, "worker-1"));
}

#[test]
fn a_revised_job() {
    let mut op = Postcard(String::new()).accept("job-1", "api").unwrap();
    let (before, revised) = (op.to_bytes().unwrap(), Postcard(too_large()));
    assert_refused(SMALL, MAX_VALUE, || op.revise(&revised, "api"));
    assert_eq!(op.to_bytes().unwrap(), before);
}

#[test]
fn a_typed_error() {
    let mut op = operation_in(State::Running);
    let (before, error) = (op.to_bytes().unwrap(), too_large());
    let report = || Report::new(State::Failed, "webhook").error(&error);
    assert_refused(SMALL, MAX_VALUE, || op.observe(report()));
    let failure = Failure::new("it broke").error(error);
    assert_refused(SMALL, MAX_VALUE, || op.fail_with(&failure, "worker-1"));
    assert_eq!(op.to_bytes().unwrap(), before);
}

#[test]
fn the_edits_to_a_question() {
    let (mut op, digest) = (operation_in(State::Running), Digest::of(&()).unwrap());
    op.pause(Pause::approval().question("pay", "Go on?", digest), "worker-1").unwrap();
    let (before, pause) = (op.to_bytes().unwrap(), op.pending_pause().unwrap().id());
    let decision = Decision::approve(pause).question("pay").digest(digest).edits(too_large());
    assert_refused(SMALL, MAX_VALUE, || op.decide(&decision, "reviewer"));
    assert_eq!(op.to_bytes().unwrap(), before);
}

#[derive(States)]
enum Shipping {
    #[lifecycle(tag = 0, initial, to(OnItsWay))]
    Packed,
    #[lifecycle(tag = 1, to(Delivered), data(ty = String, latest))]
    OnItsWay,
    #[lifecycle(tag = 2, terminal)]
    Delivered,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "parcel", states = Shipping)]
struct Parcel;

#[test]
fn latest_data() {
    let mut op = Parcel.accept("parcel-1", "api").unwrap().erase();
    op.to::<shipping::OnItsWay>("at the depot".into(), "api").unwrap();
    let (before, place) = (op.to_bytes().unwrap(), too_large());
    let report = || Report::new(Shipping::OnItsWay, "carrier").data::<shipping::OnItsWay>(&place);
    assert_refused(SMALL, MAX_VALUE, || op.observe(report().sequence(1)));
    assert_refused(SMALL, MAX_VALUE, || op.refresh(report()));
    assert_refused(SMALL, MAX_VALUE, || op.to::<shipping::OnItsWay>(place, "api"));
    assert_eq!(op.to_bytes().unwrap(), before);
}

/// Serializes as a sequence of `self.1` copies, without holding them.
#[derive(Deserialize)]
struct Repeated<T>(T, usize);

impl<T: Serialize> Serialize for Repeated<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(iter::repeat_n(&self.0, self.1))
    }
}

#[test]
fn a_value_of_many_small_parts() {
    let terabyte = || Repeated("x".repeat(1 << 20), 1 << 20);
    let (postcard, json) = (Postcard(terabyte()), Json(terabyte()));
    // postcard writes as it goes, into a buffer that doubles.
    assert_refused(2 * MAX_VALUE, MAX_VALUE, || postcard.accept("job-1", "api"));
    assert_refused(SMALL, MAX_VALUE, || json.accept("job-1", "api"));
}

#[test]
fn a_value_that_is_only_large_as_json() {
    let escapes = Json("\u{1}".repeat(MAX_VALUE / 6 + 1));
    assert_refused(SMALL, MAX_VALUE, || escapes.accept("job-1", "api"));
    let quotes = Json("\"".repeat(MAX_VALUE / 2 + 1));
    assert_refused(SMALL, MAX_VALUE, || quotes.accept("job-1", "api"));
    let floats = Json(Repeated(f64::MIN, MAX_VALUE / 20));
    assert_refused(SMALL, MAX_VALUE, || floats.accept("job-1", "api"));
}

#[test]
fn all_values_together() {
    let result = EffectOutcome::Succeeded("x".repeat(MAX_VALUE - 1024));
    let mut op = operation_in(State::Running);
    let mut run = |number: usize| {
        let effect = Effect::named(number.to_string());
        let _ = op.begin_effect(&effect, &(), "worker-1").unwrap();
        op.finish_effect(&effect, &result, "worker-1").unwrap();
        op.effect_result(&effect).map(drop).map_err(|error| error.kind())
    };
    let room = MAX_VALUES / MAX_VALUE;
    (0..room).for_each(|number| run(number).unwrap());
    assert_eq!(run(room), Err(ErrorKind::Limit));

    // The value is encoded and read back before it is counted.
    let output = "x".repeat(MAX_VALUE - 1024);
    assert_refused(2 * MAX_VALUE, MAX_VALUES, || op.complete(output, "worker-1"));
    op.fail("x".repeat(MAX_NOTE), "worker-1").unwrap();
    assert_eq!(op.reason().map(str::len), Some(MAX_NOTE));
}

#[derive(Serialize, Deserialize)]
enum Nest {
    End,
    In(Box<Nest>),
}

#[test]
fn depth() {
    let nest = || (0..10 * MAX_DEPTH).fold(Nest::End, |inner, _| Nest::In(Box::new(inner)));
    let (postcard, json) = (Postcard(nest()), Json(nest()));
    assert_refused(SMALL, MAX_DEPTH, || postcard.accept("job-1", "api"));
    assert_refused(SMALL, MAX_DEPTH, || json.accept("job-1", "api"));

    let (postcard, json) = (vec![1; 1 << 20], r#"{"In":"#.repeat(1 << 18));
    for value in [[POSTCARD, &postcard].concat(), [JSON, json.as_bytes()].concat()] {
        let op = holding::<Nest>(&value);
        assert_refused(SMALL, MAX_DEPTH, || op.job());
    }
}

#[test]
fn a_large_stored_value() {
    let op = holding::<String>(&[POSTCARD, &vec![0; MAX_VALUE]].concat());
    assert_refused(SMALL, MAX_VALUE, || op.job());
}
