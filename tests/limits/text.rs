//! Text that is refused when it is too long.

use std::time::Duration;

use lifecycle_core::{
    By, Decision, Digest, Effect, EffectOutcome, Error, ErrorKind, Lifecycle, MemoryStore,
    Operation, Parent, Pause, Report, Search, Setup, State, Stop, Timestamp, Tracker, block_on,
    limits::*, unix,
};

use crate::{
    cap::{SMALL, assert_refused, capped},
    jobs::{Job, operation_in},
};

/// One byte past the limit, and a megabyte.
pub fn too_long(limit: usize) -> [String; 2] {
    ["x".repeat(limit + 1), "x".repeat(1 << 20)]
}

#[track_caller]
fn assert_invalid<T>(work: impl FnOnce() -> Result<T, Error>) {
    let error = capped(SMALL, work).map(drop).expect_err("it is too long");
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    assert!(error.to_string().len() < 300, "the message quotes the input");
}

fn tracker_with(op: Operation<Job>) -> Tracker<Job, MemoryStore> {
    let jobs = Tracker::new(MemoryStore::new());
    block_on(jobs.insert(op)).unwrap();
    jobs
}

/// Text at the limit is taken. One more byte, or a megabyte, is refused and changes nothing.
#[track_caller]
fn assert_text_limit<T>(
    limit: usize,
    state: State,
    verb: impl Fn(&mut Operation<Job>, &str) -> Result<T, Error>,
) {
    let mut op = operation_in(state);
    let before = op.to_bytes().unwrap();
    for text in too_long(limit) {
        assert_refused(SMALL, limit, || verb(&mut op, &text));
        assert_eq!(op.to_bytes().unwrap(), before);
    }
    verb(&mut op, &"x".repeat(limit)).unwrap();
}

#[test]
fn ids() {
    let by = || By::new("api");
    let report = || Report::new(State::Running, "webhook");
    assert_text_limit(MAX_ID, State::Queued, |_, id| Job.accept(id, "api"));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.start(by().event(id)));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.start(by().trace(id)));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.observe(report().event(id)));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.observe(report().source(id)));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.link("ticket", id, "api"));

    let jobs = Tracker::new(MemoryStore::new());
    assert_text_limit(MAX_ID, State::Queued, |_, id| block_on(jobs.create(id, &Job, "api")));
    assert_text_limit(MAX_ID, State::Queued, |_, id| block_on(jobs.get(id)));
    assert_text_limit(MAX_ID, State::Queued, |_, id| block_on(jobs.observe(id, report())));
}

#[test]
fn names() {
    assert_text_limit(MAX_NAME, State::Queued, |op, actor| op.start(actor));
    assert_text_limit(MAX_NAME, State::Queued, |op, actor| op.claim(actor));
    assert_text_limit(MAX_NAME, State::Queued, |op, name| op.link(name, "value", "api"));
    assert_text_limit(MAX_NAME, State::Unknown, |op, owner| {
        op.assign(owner, Timestamp::MAX, "api")
    });

    let effect = Effect::<()>::named("x".repeat(1 << 20));
    let mut op = operation_in(State::Running);
    assert_refused(SMALL, MAX_NAME, || op.begin_effect(&effect, &(), "worker-1"));
}

#[test]
fn notes() {
    assert_text_limit(MAX_NOTE, State::Queued, |op, text| op.annotate(text, "api"));

    assert_text_limit(MAX_NOTE, State::Completed, |op, reason| {
        op.amend(State::Failed, reason, "operator")
    });
}

#[test]
fn the_ids_of_a_parent_and_a_child() {
    let longest = "p".repeat(MAX_ID);
    let jobs = tracker_with(Job.accept(&longest, "api").unwrap().erase());
    let parent = Parent::new::<Job>(&longest);
    for id in too_long(MAX_ID) {
        let (stranger, children) = (Parent::new::<Job>(&id), [("sound", Job), (&id, Job)]);
        assert_refused(SMALL, MAX_ID, || {
            block_on(jobs.create_child(&stranger, "sound", &Job, "api"))
        });
        assert_refused(SMALL, MAX_ID, || block_on(jobs.create_children(&parent, children, "api")));
        assert_eq!(block_on(jobs.get("sound")).unwrap_err().kind(), ErrorKind::NotFound);
    }
    let child = block_on(jobs.create_child(&parent, &"c".repeat(MAX_ID), &Job, "api")).unwrap();
    assert_eq!(child.operation().parent(), Some(("job", &*longest)));
}

#[test]
fn the_references_of_a_new_operation() {
    let jobs = Tracker::new(MemoryStore::new());
    let create = |setup| block_on(jobs.create_with("job-1", &Job, setup, "api"));
    for setup in too_long(MAX_NAME).map(|name| Setup::new().reference(name, "7")) {
        assert_refused(SMALL, MAX_NAME, || create(setup));
    }
    for setup in too_long(MAX_ID).map(|value| Setup::new().reference("ticket", value)) {
        assert_refused(SMALL, MAX_ID, || create(setup));
    }
    let many = (0..100_000).fold(Setup::new(), |setup, n| setup.reference("ticket", n.to_string()));
    assert_refused(8 * SMALL, MAX_REFERENCES, || create(many));
    assert_eq!(block_on(jobs.get("job-1")).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn the_id_to_watch_or_wait_for() {
    let jobs = Tracker::<Job, _>::new(MemoryStore::new());
    for id in too_long(MAX_ID) {
        assert_refused(SMALL, MAX_ID, || block_on(jobs.watch(&id, None).next_update()));
        assert_refused(SMALL, MAX_ID, || block_on(jobs.wait(&id, Duration::ZERO)));
    }
}

#[test]
fn ids_in_upkeep() {
    let jobs = Tracker::<Job, _>::new(MemoryStore::new());
    for id in too_long(MAX_ID) {
        assert_refused(SMALL, MAX_ID, || block_on(jobs.put_back(&id, 1)));
        assert_refused(SMALL, MAX_ID, || block_on(jobs.discard(&id, 1)));
        assert_refused(SMALL, MAX_ID, || block_on(jobs.dismiss_conflicts(&id, 1, "why", "api")));
        assert_refused(SMALL, MAX_ID, || block_on(jobs.get_many(&[&id]))?.remove(0));
    }
}

fn asking(name: &str) -> Pause {
    Pause::approval().question(name, "Go on?", Digest::of(&()).unwrap())
}

#[test]
fn a_questions_name() {
    let mut op = operation_in(State::Running);
    for pause in too_long(MAX_NAME).map(|name| asking(&name)) {
        assert_refused(SMALL, MAX_NAME, || op.pause(pause, "worker-1"));
    }
    op.pause(asking(&"x".repeat(MAX_NAME)), "worker-1").unwrap();
}

#[test]
fn a_questions_name_from_a_worker() {
    let jobs = tracker_with(operation_in(State::Queued));
    let claim = block_on(jobs.claim("job-1", "worker-1")).unwrap().into_value().claimed().unwrap();
    for pause in too_long(MAX_NAME).map(|name| asking(&name)) {
        assert_refused(SMALL, MAX_NAME, || block_on(claim.pause(&jobs, pause)));
    }

    let (jobs, pause) = (tracker_with(operation_in(State::Queued)), asking(&"x".repeat(1 << 20)));
    let run = jobs.run("job-1", "worker-1", async |_| Err(Stop::pause(pause)));
    // A run whose ending is refused fails with that reason, and for good if that is a limit.
    assert_eq!(capped(4 * SMALL, || block_on(run)).state(), Some(State::Failed));
    let history = block_on(jobs.history("job-1", 0, 9)).unwrap();
    let reason = history.iter().find(|entry| entry.state() == State::Failed).unwrap().text();
    assert!(reason.unwrap().ends_with(&MAX_NAME.to_string()), "{reason:?}");
}

#[test]
fn a_questions_name_in_a_decision() {
    let (mut op, longest) = (operation_in(State::Running), "x".repeat(MAX_NAME));
    op.pause(asking(&longest), "worker-1").unwrap();
    let pause = op.pending_pause().unwrap().id();
    let yes = |name| Decision::approve(pause).question(name).digest(Digest::of(&()).unwrap());
    for decision in too_long(MAX_NAME).map(yes) {
        assert_refused(SMALL, MAX_NAME, || op.decide(&decision, "reviewer"));
    }
    assert!(op.decide(yes(longest), "reviewer").unwrap().is_applied());
}

#[test]
fn a_revoked_effects_name() {
    let (mut op, longest) = (operation_in(State::Running), Effect::named("x".repeat(MAX_NAME)));
    let _ = op.begin_effect(&longest, &(), "worker-1").unwrap();
    op.finish_effect(&longest, &EffectOutcome::Succeeded(()), "worker-1").unwrap();
    for name in too_long(MAX_NAME) {
        assert_refused(SMALL, MAX_NAME, || op.revoke_effect(&name, "it bounced", "api"));
    }
    assert!(op.revoke_effect(longest.name(), "it bounced", "api").unwrap().is_applied());
}

#[test]
fn a_dismissals_reason() {
    let mut op = operation_in(State::Completed);
    op.observe(Report::new(State::Failed, "webhook")).unwrap();
    let (conflict, jobs) = (op.entry_count(), tracker_with(op));
    let dismiss = |reason: &str| block_on(jobs.dismiss_conflicts("job-1", conflict, reason, "api"));
    for reason in too_long(MAX_NOTE) {
        assert_refused(SMALL, MAX_NOTE, || dismiss(&reason));
    }
    assert!(dismiss(&"x".repeat(MAX_NOTE)).unwrap().value().is_applied());
}

#[test]
fn a_searchs_conditions() {
    let jobs = Tracker::<Job, _>::new(MemoryStore::new());
    let assert_limit = |limit, condition: fn(Search, String) -> Search| {
        for search in too_long(limit).map(|text| condition(Search::newest(), text)) {
            assert_refused(SMALL, limit, || block_on(jobs.search(&search, None, 1)));
            assert_refused(SMALL, limit, || block_on(jobs.count_by_state(&search)));
        }
        let longest = condition(Search::newest(), "x".repeat(limit));
        assert!(block_on(jobs.search(&longest, None, 1)).unwrap().operations().is_empty());
    };
    assert_limit(MAX_NAME, |search, name| search.reference(name, "7"));
    assert_limit(MAX_ID, |search, value| search.reference("ticket", value));
    assert_limit(MAX_ID, |search, id| search.children_of::<Job>(id));
}

#[test]
fn a_searchs_cursor() {
    let (jobs, cursor) = (tracker_with(operation_in(State::Queued)), "A".repeat(1 << 20));
    assert_invalid(|| block_on(jobs.search(&Search::newest(), Some(&cursor), 1)));
}

#[test]
fn a_watchs_cursor() {
    let (jobs, cursor) = (tracker_with(operation_in(State::Queued)), "A".repeat(1 << 20));
    assert_invalid(|| block_on(jobs.watch("job-1", Some(&cursor)).next_update()));
}

/// Each begins as a time of one of the forms that are read.
fn huge_times() -> [String; 4] {
    [
        "9".repeat(1 << 20),
        format!("2026-03-01T10:00:00.{}", "0".repeat(1 << 20)),
        format!("2026-03-01 10:00:00{}+00", " ".repeat(1 << 20)),
        format!("Sun, 01 Mar 2026 {}", "(".repeat(1 << 20)),
    ]
}

#[test]
fn a_time() {
    for text in huge_times() {
        assert_invalid(|| text.parse::<Timestamp>());
    }
}

#[test]
fn a_time_in_json() {
    for json in huge_times().map(|text| format!("{text:?}")) {
        let input = || serde_json::Deserializer::from_str(&json);
        for error in [
            capped(SMALL, || serde_json::from_str::<Timestamp>(&json)).unwrap_err(),
            capped(SMALL, || unix::seconds::deserialize(&mut input())).unwrap_err(),
            capped(SMALL, || unix::millis::deserialize(&mut input())).unwrap_err(),
        ] {
            assert!(error.to_string().len() < 300, "the message quotes the input");
        }
    }
}
