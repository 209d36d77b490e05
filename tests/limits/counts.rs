//! How many of a thing one operation may have.

use lifecycle_core::{
    By, Digest, Effect, ErrorKind, Lifecycle, MemoryStore, Parent, Pause, Report, State, Timestamp,
    Tracker, block_on, limits::*,
};

use crate::{
    cap::{SMALL, assert_refused, capped},
    fixture_jobs::{Order, Payment, payment},
    forged::note_in,
    jobs::{Job, operation_in},
};

#[test]
fn references() {
    let mut op = operation_in(State::Running);
    for number in 0..MAX_REFERENCES {
        op.link("ticket", number.to_string(), "api").unwrap();
    }
    assert_refused(SMALL, MAX_REFERENCES, || op.link("ticket", "one more", "api"));
}

#[test]
fn effects() {
    let mut op = operation_in(State::Running);
    let mut begin =
        |number: usize| op.begin_effect(&Effect::<()>::named(number.to_string()), &(), "worker-1");
    for number in 0..MAX_EFFECTS {
        let _ = begin(number).unwrap();
    }
    assert_refused(SMALL, MAX_EFFECTS, || begin(MAX_EFFECTS));
}

#[test]
fn attempt_jumps() {
    let mut op = operation_in(State::Running);
    let mut jump = |to: u32| op.observe(Report::new(State::Running, "webhook").attempt(to));
    for attempt in [MAX_ATTEMPT_JUMP + 2, u32::MAX] {
        assert_refused(SMALL, MAX_ATTEMPT_JUMP as usize, || jump(attempt));
    }
    capped(SMALL, || jump(MAX_ATTEMPT_JUMP + 1)).unwrap();
}

#[test]
fn questions() {
    let digest = Digest::of(&()).unwrap();
    let ask = |pause: Pause, number: usize| pause.question(number.to_string(), "Go on?", digest);
    let asking = |count| (0..count).fold(Pause::approval(), ask);
    let mut op = operation_in(State::Running);
    for pause in [MAX_QUESTIONS + 1, 100_000].map(asking) {
        assert_refused(SMALL, MAX_QUESTIONS, || op.pause(pause, "worker-1"));
    }
    op.pause(asking(MAX_QUESTIONS), "worker-1").unwrap();
    assert_eq!(op.pending_pause().unwrap().questions().len(), MAX_QUESTIONS);
}

#[test]
fn only_so_many_doubts_are_kept() {
    let now = Timestamp::from_unix_micros(0);
    let by = || By::new("api").at(now);
    let mut op = Order { cents: 1 }.import("order-1", Payment::Pending, by()).unwrap();
    op.to::<payment::Authorized>("code".into(), by()).unwrap();
    op.to::<payment::Captured>(1, by()).unwrap();
    // Each source disagrees with data that we gave at the same moment.
    for number in 0..100 {
        let news = Report::new(Payment::Captured, by()).source(number.to_string()).source_time(now);
        let _ = capped(4 * SMALL, || op.observe(news.data::<payment::Captured>(&2))).unwrap();
    }
    assert!(op.needs_refresh());
    assert_eq!(note_in(&op, 12).unwrap()[0], 64);
}

#[test]
fn ancestors() {
    let jobs = Tracker::new(MemoryStore::new());
    let id = |ancestors: u8| format!("job-{ancestors}");
    let create = |ancestors| {
        let parent = Parent::new::<Job>(id(ancestors - 1));
        block_on(jobs.create_child(&parent, &id(ancestors), &Job, "api"))
    };
    block_on(jobs.create(&id(0), &Job, "api")).unwrap();
    for ancestors in 1..=MAX_ANCESTORS {
        create(ancestors).unwrap();
    }
    assert_refused(SMALL, MAX_ANCESTORS.into(), || create(MAX_ANCESTORS + 1));
    assert_eq!(block_on(jobs.get(&id(MAX_ANCESTORS + 1))).unwrap_err().kind(), ErrorKind::NotFound);
}
