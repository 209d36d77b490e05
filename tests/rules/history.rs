//! What is recorded, and when.

use std::time::Duration;

use lifecycle_core::{
    Action, By, Entry, Lifecycle, MemoryStore, Operation, Outcome, Reason, Report, State::*,
    Timestamp, Tracker, block_on, limits,
};

use crate::support::*;

#[test]
fn each_entry_says_who_moved_what_from_where_and_when() {
    let mut op = Export.accept("op-1", by("api").at(at(1))).unwrap().erase();
    op.start(worker().at(at(2))).unwrap();
    op.fail("timed out", worker().at(at(3))).unwrap();
    op.retry(by("scheduler").at(at(4))).unwrap();
    op.observe(Report::new(Completed, by("provider").at(at(5))).attempt(7)).unwrap();

    let history: Vec<_> = op.history().collect();
    let rows: Vec<_> = history
        .iter()
        .map(|e| {
            (e.number(), e.at(), e.action(), e.previous_state(), e.state(), e.attempt(), e.actor())
        })
        .collect();
    assert_eq!(
        rows,
        [
            (1, at(1), Action::Accept, None, Accepted, 1, "api"),
            (2, at(2), Action::Start, Some(Accepted), Running, 1, "worker-1"),
            (3, at(3), Action::Fail, Some(Running), Failed, 1, "worker-1"),
            (4, at(4), Action::Retry, Some(Failed), Queued, 2, "scheduler"),
            (5, at(5), Action::Report, Some(Queued), Completed, 7, "provider"),
        ]
    );
    assert_eq!(history[2].text(), Some("timed out"));
    assert!(history.iter().all(|entry| entry.is_move() && entry.conflict().is_none()));
    assert_ne!(history[0], history[1]);
    assert_eq!((op.created_at(), op.changed_at(), op.updated_at()), (at(1), at(5), at(5)));
    assert_eq!((op.previous_state(), op.actor(), op.entry_count()), (Some(Queued), "provider", 5));
}

#[test]
fn each_optional_part_of_an_entry_is_kept_alone_or_with_the_others() {
    for parts in 0..16 {
        let part = |bit: u8, text| (parts & 1 << bit != 0).then_some(text);
        let (event, note, trace) = (part(0, "e1"), part(1, "a note"), part(2, "trace-9"));
        let source_time = part(3, "").map(|_| at(3));
        let by = event.into_iter().fold(worker(), By::event);
        let by = trace.into_iter().fold(note.into_iter().fold(by, By::note), By::trace);

        let op = export_after([Report::new(Running, &by).source_time(source_time)]);
        let entry = Operation::<Export>::from_bytes(&bytes(&op)).unwrap().history().last().unwrap();
        assert_eq!((entry.event(), entry.note(), entry.trace()), (event, note, trace));
        assert_eq!(entry.source_time(), source_time);
    }
}

#[test]
fn recorded_times_never_decrease_when_the_clock_goes_back() {
    let (mut op, tick) = (accepted::<Export>(), at(100) + Duration::from_micros(1));
    op.enqueue(worker().at(at(100))).unwrap();
    op.start(worker().at(at(40))).unwrap();
    op.observe(Report::new(Failed, worker().at(Timestamp::MIN))).unwrap();
    op.retry(worker().at(tick)).unwrap();
    op.start(worker().at(Timestamp::MAX)).unwrap();
    let op = Operation::<Export>::from_bytes(&bytes(&op)).unwrap();
    let times: Vec<_> = op.history().map(|entry| entry.at()).collect();
    assert_eq!(times, [at(0), at(100), at(100), at(100), tick, Timestamp::MAX]);
}

#[test]
fn a_verb_that_names_no_time_takes_the_systems() {
    let before = Timestamp::now();
    let created = Export.accept("op-1", "api").unwrap().created_at();
    assert!(created.since(before).max(before.since(created)) < Duration::from_secs(3600));
}

#[test]
fn a_segment_is_one_stay_in_running_and_goes_on_through_unknown() {
    let mut op = export_in(Running);
    op.mark_unknown(by("watchdog")).unwrap();
    assert_eq!(op.segment(), Some(2));
    op.observe(report(Running)).unwrap();
    op.observe(report(AwaitingApproval)).unwrap();
    assert_eq!(op.segment(), None);
    op.start(worker()).unwrap();
    op.observe(report(Running).attempt(2)).unwrap();
    let segments: Vec<_> = op.history().map(|entry| entry.segment()).collect();
    assert_eq!(segments, [None, Some(2), None, Some(2), None, Some(6), Some(7)]);
}

#[test]
fn any_number_of_actors_keep_their_names() {
    let mut rng = fastrand::Rng::with_seed(1);
    let actors: Vec<_> = (0..300).map(|_| format!("worker-{}", rng.u8(..20))).collect();
    let mut op = accepted::<Export>();
    for (index, actor) in actors.iter().enumerate() {
        op.annotate("seen", by(actor)).unwrap();
        if index % 7 == 0 {
            op = Operation::from_bytes(&bytes(&op)).unwrap();
        }
    }
    let recorded: Vec<_> = op.history().skip(1).map(|entry| entry.actor().to_owned()).collect();
    assert_eq!(recorded, actors);
}

#[test]
fn a_capped_history_keeps_its_numbers_and_says_what_it_dropped() {
    let mut whole = export_in(Failed);
    whole.retry(by("scheduler").at(at(5))).unwrap();
    whole.annotate("told the user", by("agent").at(at(6))).unwrap();
    let entries: Vec<Entry> = whole.history().collect();
    for keep in 0..=6 {
        let mut op = whole.clone();
        op.cap_history(keep);
        op.cap_history(u64::MAX);
        let op = Operation::<Export>::from_bytes(&bytes(&op)).unwrap();
        let dropped = 5_u64.saturating_sub(keep);
        assert_eq!((op.dropped_entries(), op.entry_count()), (dropped, 5));
        assert_eq!(op.history().collect::<Vec<_>>(), entries[dropped as usize..]);
        assert_eq!((op.previous_state(), op.actor()), (Some(Failed), "scheduler"));
        assert_eq!((op.created_at(), op.changed_at(), op.attempt()), (at(0), at(5), 2));
        assert_eq!(bytes(&op) == bytes(&whole), dropped == 0);
    }
}

#[test]
fn capping_bounds_the_bytes_and_forgets_no_event() {
    let mut op = export_after([report(Running).event("e1")]);
    for _ in 0..1000 {
        op.annotate("still working", worker()).unwrap();
        op.cap_history(3);
    }
    assert!(bytes(&op).len() < 250, "{} bytes", bytes(&op).len());
    op.takes(report(Running).event("e1"), Outcome::Duplicate(Reason::KnownEvent));
}

#[test]
fn reloading_between_entries_changes_no_byte() {
    let (mut kept, mut reloaded) = (export_in(Running), export_in(Running));
    for actor in ["api", "reviewer", "worker-1", "reviewer"] {
        reloaded = Operation::from_bytes(&bytes(&reloaded)).unwrap();
        for op in [&mut kept, &mut reloaded] {
            op.annotate("seen", by(actor)).unwrap();
        }
        assert_eq!(bytes(&reloaded), bytes(&kept));
    }
}

#[test]
fn of_two_entries_from_one_command_the_first_has_its_event_note_and_trace() {
    let mut op = export_in(AwaitingApproval);
    op.fail("the disk is full", worker()).unwrap();
    op.retry(by("scheduler").event("e1").note("n").trace("t")).unwrap();
    let history: Vec<_> = op.history().collect();
    let [.., retry, pause] = &history[..] else { panic!("{history:?}") };
    assert_eq!((retry.action(), pause.action()), (Action::Retry, Action::Pause));
    assert_eq!((retry.event(), retry.note(), retry.trace()), (Some("e1"), Some("n"), Some("t")));
    assert_eq!((pause.event(), pause.note(), pause.trace()), (None, None, None));
}

#[test]
fn a_creation_by_a_report_takes_its_trace_and_not_its_event_or_note() {
    let tracker = Tracker::new(MemoryStore::new());
    let first = Report::new(Running, by("provider").event("e1").note("n").trace("t"));
    block_on(tracker.observe_or_create("op-1", &Export, first)).unwrap();
    let history = block_on(tracker.history("op-1", 0, 10)).unwrap();
    let parts: Vec<_> = history.iter().map(|it| (it.event(), it.note(), it.trace())).collect();
    assert_eq!(parts, [(None, None, Some("t")), (Some("e1"), Some("n"), Some("t"))]);
}

#[test]
fn a_store_keeps_the_longest_actor_and_event_id() {
    let (actor, event) = ("a".repeat(limits::MAX_NAME), "e".repeat(limits::MAX_ID));
    let tracker = Tracker::new(MemoryStore::new());
    block_on(tracker.create("op-1", &Export, by(&actor).event(&event))).unwrap();
    let history = block_on(tracker.history("op-1", 0, 10)).unwrap();
    assert_eq!((history[0].actor(), history[0].event()), (&*actor, Some(&*event)));
}
