//! Creating and changing one operation.

use lifecycle_core::{
    Action, By, Created, ErrorKind, Lifecycle, Operation, Outcome, Report, Search, State::*,
    Tracker, limits,
};
use serde::{Deserialize, Serialize};

use crate::{meddler::Calls, rig::*};

on_each_store!(
    creating_twice_keeps_the_first,
    an_existing_id_is_no_lost_race,
    insert_stores_a_whole_history,
    an_operation_can_be_copied_between_stores,
    an_update_commits_its_verbs_together,
    a_refused_update_writes_nothing,
    an_update_cannot_swap_in_another_operation,
    save_commits_a_snapshot,
    late_and_repeated_reports_write_nothing,
    a_conflicting_report_is_recorded_once,
    a_report_may_come_before_its_operation,
    unstorable_text_never_reaches_the_store,
    recorded_times_follow_the_clock_and_never_go_back,
    a_copy_made_in_an_update_keeps_its_time,
    an_older_host_leaves_a_newer_job_untouched,
);

async fn creating_twice_keeps_the_first(rig: Rig) {
    let first = rig.exports.create("a", &JOB, "api").await.unwrap();
    assert_eq!(*first.value(), Created::New);
    assert_eq!(first.changes().map(|entry| entry.action()).collect::<Vec<_>>(), [Action::Accept]);
    assert_eq!(rig.store.calls(), Calls { loads: 0, commits: 1 });

    let second = rig.exports.create("a", &Export { rows: 8 }, "cron").await.unwrap();
    assert_eq!((*second.value(), second.changes().count()), (Created::Existing, 0));
    for op in [second.into_operation(), rig.get("a").await] {
        assert_eq!((op.job().unwrap(), op.actor(), op.version()), (JOB, "api", 1));
    }
}

async fn an_existing_id_is_no_lost_race(rig: Rig) {
    rig.create("a").await;
    let again = rig.exports.with_max_tries(1).create("a", &JOB, "api").await.unwrap();
    assert_eq!(again.into_value(), Created::Existing);
}

async fn insert_stores_a_whole_history(rig: Rig) {
    let mut queued = JOB.accept("a", "api").unwrap().enqueue("api").unwrap();
    assert_eq!(rig.exports.insert(queued.clone()).await.unwrap().into_value(), Created::New);
    assert_eq!(states(&rig.exports, "a").await, [Accepted, Queued]);

    let imported = |id| JOB.import(id, Completed, "migration").unwrap();
    assert_eq!(rig.exports.insert(imported("a")).await.unwrap().into_value(), Created::Existing);
    rig.exports.insert(imported("b")).await.unwrap();
    assert_eq!(rig.hooked(), ["a accepted", "a queued", "b completed"]);

    queued.cap_history(1);
    assert_eq!(refusal(rig.exports.insert(queued).await), ErrorKind::InvalidInput);
}

async fn an_operation_can_be_copied_between_stores(rig: Rig) {
    let source = Rig::memory();
    source.completed("a").await;
    source.exports.update("a", |op| op.link("order", "7", "api")).await.unwrap();
    let original = source.exports.get_with_history("a").await.unwrap();
    let bytes = original.to_bytes().unwrap();

    rig.exports.insert(original).await.unwrap();
    let copy = rig.exports.get_with_history("a").await.unwrap();
    assert_eq!(copy.to_bytes().unwrap(), bytes);
    assert_eq!(
        rig.exports
            .count_by_state(&Search::oldest().reference("order", "7"))
            .await
            .unwrap()
            .total(),
        1
    );
    assert!(Operation::<Export>::from_bytes(&bytes).unwrap().history().eq(copy.history()));
}

async fn an_update_commits_its_verbs_together(rig: Rig) {
    rig.create("a").await;
    rig.store.calls();
    let written = rig.exports.update("a", |op| {
        op.enqueue("api")?;
        op.start("worker-1")?;
        Ok(op.job()?.rows)
    });
    let written = written.await.unwrap();
    assert_eq!(rig.store.calls(), Calls { loads: 1, commits: 1 });
    assert_eq!((*written.value(), written.operation().version()), (7, 2));
    let changes: Vec<_> = written.changes().collect();
    assert_eq!(changes, rig.exports.history("a", 1, 10).await.unwrap());
    assert_eq!(states(&rig.exports, "a").await, [Accepted, Queued, Running]);
}

async fn a_refused_update_writes_nothing(rig: Rig) {
    rig.create("a").await;
    rig.store.calls();
    let half_legal = rig.exports.update("a", |op| {
        op.enqueue("api")?;
        op.complete("early".into(), "api")
    });
    assert_eq!(refusal(half_legal.await), ErrorKind::IllegalMove);
    assert_eq!(rig.exports.update("a", |op| Ok(op.state())).await.unwrap().into_value(), Accepted);
    assert_eq!(rig.store.calls().commits, 0);
}

async fn an_update_cannot_swap_in_another_operation(rig: Rig) {
    rig.create("a").await;
    rig.create("b").await;
    let (old_a, b) = (rig.get("a").await, rig.get("b").await);
    rig.exports.update("a", |op| op.enqueue("api")).await.unwrap();
    for other in [old_a, b] {
        let swap = rig.exports.update("a", |op| {
            *op = other.clone();
            op.cancel("api")
        });
        assert_eq!(refusal(swap.await), ErrorKind::InvalidInput);
    }
    assert_eq!((rig.get("a").await.state(), rig.get("b").await.state()), (Queued, Accepted));
}

async fn save_commits_a_snapshot(rig: Rig) {
    rig.create("a").await;
    rig.store.calls();
    let mut op = rig.exports.save(rig.get("a").await).await.unwrap().into_operation();
    assert_eq!(rig.store.calls().commits, 0);

    op.enqueue("api").unwrap();
    assert_eq!(rig.get("a").await.state(), Accepted);
    let mut op = rig.exports.save(op).await.unwrap().into_operation();
    op.start("worker-1").unwrap();
    assert_eq!(rig.exports.save(op.clone()).await.unwrap().changes().count(), 1);
    assert_eq!(refusal(rig.exports.save(op).await), ErrorKind::Contended);
    assert_eq!(states(&rig.exports, "a").await, [Accepted, Queued, Running]);
    assert_eq!(rig.hooked(), ["a accepted", "a queued", "a running"]);
}

async fn late_and_repeated_reports_write_nothing(rig: Rig) {
    rig.create("a").await;
    let running = Report::new(Running, "webhook").sequence(2).event("evt-2");
    assert!(rig.exports.observe("a", &running).await.unwrap().value().is_applied());
    rig.store.calls();

    let repeated = rig.exports.observe("a", &running).await.unwrap();
    assert!(matches!(repeated.value(), Outcome::Duplicate(_)));
    let late = rig.exports.observe("a", Report::new(Queued, "webhook").sequence(1)).await.unwrap();
    assert!(matches!(late.value(), Outcome::Stale(_)));
    assert_eq!((late.operation().state(), late.changes().count()), (Running, 0));
    assert_eq!(rig.store.calls().commits, 0);

    let fresh =
        rig.exports.observe("a", Report::new(Running, "webhook").sequence(3)).await.unwrap();
    assert!(matches!(fresh.value(), Outcome::Confirmed(_)));
    let op = rig.get("a").await;
    assert_eq!((op.version(), op.entry_count()), (3, 2));
}

async fn a_conflicting_report_is_recorded_once(rig: Rig) {
    rig.completed("a").await;
    let failed = Report::new(Failed, "webhook");
    let first = rig.exports.observe("a", &failed).await.unwrap();
    assert!(matches!(first.value(), Outcome::Conflict(_)));
    assert_eq!(first.changes().next().unwrap().conflict(), Some((Failed, 1)));
    let second = rig.exports.observe("a", &failed).await.unwrap();
    assert!(matches!(second.value(), Outcome::Duplicate(_)));
    assert_eq!(states(&rig.exports, "a").await, [Accepted, Running, Completed, Completed]);
}

async fn a_report_may_come_before_its_operation(rig: Rig) {
    let bad = Report::new(Running, "webhook").attempt(0);
    assert_eq!(
        refusal(rig.exports.observe_or_create("a", &JOB, bad).await),
        ErrorKind::InvalidInput
    );
    assert_eq!(rig.store.calls().commits, 0);

    let report = Report::new(Completed, "webhook").event("evt-1").output(&"a.csv".into());
    let first = rig.exports.observe_or_create("a", &JOB, &report).await.unwrap();
    assert!(first.value().is_applied());
    let again = rig.exports.observe_or_create("a", &Export { rows: 8 }, &report).await.unwrap();
    assert!(matches!(again.value(), Outcome::Duplicate(_)));

    let op = rig.get("a").await;
    assert_eq!((op.version(), op.job().unwrap()), (1, JOB));
    assert_eq!(op.output().unwrap().unwrap(), "a.csv");
    assert_eq!(states(&rig.exports, "a").await, [Accepted, Completed]);
}

async fn unstorable_text_never_reaches_the_store(rig: Rig) {
    let (exports, long) = (&rig.exports, "x".repeat(limits::MAX_ID + 1));
    let cases = [
        ("", ErrorKind::InvalidInput),
        ("a\0b", ErrorKind::InvalidInput),
        (&long, ErrorKind::Limit),
    ];
    for (text, kind) in cases {
        assert_eq!(refusal(exports.create(text, &JOB, "api").await), kind);
        assert_eq!(refusal(exports.create("a", &JOB, text).await), kind);
        assert_eq!(refusal(exports.get(text).await), kind);
        assert_eq!(refusal(exports.history(text, 0, 1).await), kind);
        assert_eq!(refusal(exports.claim(text, "worker-1").await), kind);
        assert_eq!(refusal(exports.purge(text).await), kind);
        assert_eq!(
            refusal(exports.count_by_state(&Search::oldest().reference("order", text)).await),
            kind
        );
        let cursor = exports.search(&Search::oldest(), Some(text), 1).await;
        assert_eq!(refusal(cursor), ErrorKind::InvalidInput);
    }
    assert_eq!(rig.store.calls(), Calls::default());
}

async fn recorded_times_follow_the_clock_and_never_go_back(rig: Rig) {
    rig.create("a").await;
    rig.clock.advance(MINUTE);
    assert_eq!(rig.exports.now(), START + MINUTE);
    rig.exports.update("a", |op| op.enqueue("api")).await.unwrap();
    rig.clock.set(START - MINUTE);
    rig.exports.update("a", |op| op.start("worker-1")).await.unwrap();
    let named = By::new("worker-1").at(START + 5 * MINUTE);
    rig.exports.update("a", |op| op.fail("no disk", &named)).await.unwrap();

    let history = rig.exports.history("a", 0, 10).await.unwrap();
    let minutes: Vec<_> =
        history.iter().map(|entry| entry.at().since(START).as_secs() / 60).collect();
    assert_eq!(minutes, [0, 1, 1, 5]);
}

async fn a_copy_made_in_an_update_keeps_its_time(rig: Rig) {
    rig.create("a").await;
    rig.clock.advance(MINUTE);
    let swapped = rig.exports.update("a", |op| {
        let mut copy = op.clone();
        copy.start("worker-1")?;
        *op = copy;
        Ok(())
    });
    assert_eq!(swapped.await.unwrap().operation().changed_at(), START + MINUTE);
}

#[derive(Lifecycle, Serialize, Deserialize, Debug, PartialEq)]
#[lifecycle(kind = "export", version = 2)]
struct NewerExport {
    format: String,
}

async fn an_older_host_leaves_a_newer_job_untouched(rig: Rig) {
    let newer = Tracker::new(rig.store.clone()).with_clock(rig.clock.clone());
    let job = NewerExport { format: "parquet".into() };
    newer.create("a", &job, "api").await.unwrap();

    assert_eq!(refusal(rig.get("a").await.job()), ErrorKind::Newer);
    assert_eq!(
        rig.exports.search(&Search::oldest().open(), None, 9).await.unwrap().operations().len(),
        1
    );
    let claim = newer.claim("a", "new-host").await.unwrap().into_value().claimed().unwrap();
    let claim: lifecycle_core::Claim<Export> =
        serde_json::from_value(serde_json::json!(claim)).unwrap();
    rig.clock.advance(MINUTE / 2);
    claim.heartbeat(&rig.exports).await.unwrap();
    // A checkpoint has all the values written again, the job among them.
    claim.checkpoint(&rig.exports, &3).await.unwrap();
    rig.exports.update("a", |op| op.cancel("old-host")).await.unwrap();

    let op = newer.get("a").await.unwrap();
    assert_eq!((op.state(), op.job().unwrap()), (Canceled, job));
}
