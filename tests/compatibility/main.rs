//! What release 0.1 stored opens whole, and its work can be carried on. The fixtures are never
//! regenerated.
//!
//! Each holds what `Trackers::tell` wrote: as `to_bytes` gave it, as a closed SQLite file, and as
//! `pg_dump --no-owner` printed it. A release that stores something new adds a folder and a story.

mod cells;
mod describe;
mod dumps;
mod fixtures;
#[path = "../support/map.rs"]
mod map;
#[path = "../../examples/own_store/adapter.rs"]
mod redb_adapter;
mod release_0_1_1;
mod release_0_2_0;
mod searches;
#[path = "../support/servers.rs"]
mod servers;
mod story;
#[path = "../support/wrapper.rs"]
mod wrapper;

use std::sync::Mutex;

use fixtures::{Fixtures, memory};
use lifecycle_core::{
    Cause, Decision, EffectOutcome, Error, ErrorKind, Finding, Operation, Outcome, Reason, Report,
    Search, State, block_on, store::FullStore,
};
use story::{DAY, NOTIFY, PAY, START, Trackers, pending, review};

const FIXTURES: Fixtures = Fixtures::of("0.1");

const REFUNDS: [&str; 10] = [
    "amended",
    "completed",
    "delayed",
    "expired",
    "failed",
    "paused",
    "reopened",
    "running",
    "unknown",
    "won",
];

async fn describe_all<S: FullStore + Clone>(trackers: &Trackers<S>) -> Result<String, Error> {
    let (mut refunds, unreadable, _) =
        trackers.refunds.search(&Search::oldest(), None, 99).await?.into_parts();
    assert!(unreadable.is_empty(), "{unreadable:?}");
    refunds.sort_by(|a, b| a.id().cmp(b.id()));
    let mut text = String::new();
    for refund in refunds {
        text += &describe::refund(&trackers.refunds.get_with_history(refund.id()).await?)?;
    }
    Ok(text + &describe::article(&trackers.articles.get_with_history("article").await?)?)
}

async fn check_and_carry_on<S: FullStore + Clone>(trackers: &Trackers<S>) -> Result<(), Error> {
    assert_eq!(describe_all(trackers).await?, FIXTURES.text("contents.txt"));
    let Trackers { refunds, articles, .. } = trackers;
    searches::find_each(refunds).await?;
    assert_eq!(refunds.find("order", "7").await?.id(), "paused");
    assert_eq!(refunds.count_by_state(&Search::oldest().cause(Cause::Expired)).await?.total(), 1);
    assert_eq!(refunds.count_by_state(&Search::oldest().unsettled_effects()).await?.total(), 2);
    assert_eq!(refunds.count_by_state(&Search::oldest().open()).await?.total(), 5);

    assert_eq!(
        refunds.observe("won", story::win()).await?.into_value(),
        Outcome::Duplicate(Reason::KnownEvent)
    );
    let late = refunds.observe("amended", Report::new(State::Completed, "provider")).await?;
    assert_eq!(late.into_value(), Outcome::Stale(Reason::Amended));

    let skipped = trackers.then("reopened", |op| op.enqueue("api")).await;
    assert_eq!(skipped.unwrap_err().kind(), ErrorKind::PausePending);
    trackers.then("reopened", |op| op.decide(Decision::approve(pending(op)), "reviewer")).await?;
    assert_eq!(refunds.get("reopened").await?.state(), State::Queued);

    let answer = trackers.then("paused", |op| op.decide(Decision::refuse(pending(op)), "bank"));
    assert!(answer.await?.is_applied());
    let claim = refunds.claim("paused", "worker-3").await?.into_value().claimed().unwrap();
    let receipt = claim.effect(refunds, &PAY, &2000, async |_| Ok("receipt-2".into())).await?;
    assert_eq!(claim.complete(refunds, receipt).await?.operation().state(), State::Completed);

    trackers
        .then("unknown", |op| op.reconcile_effect(&NOTIFY, &EffectOutcome::Failed, "probe"))
        .await?;
    trackers.then("unknown", |op| op.reconcile(Finding::NeverRan, "probe")).await?;
    assert_eq!(refunds.get("unknown").await?.cause(), Some(Cause::Requested));

    let swept = refunds.sweep("sweeper").await?;
    let swept: Vec<_> = swept.written().iter().map(|it| it.operation().id()).collect();
    assert_eq!(swept, ["delayed", "running"]);
    assert!(
        articles
            .update("article", |op| op.to::<review::Published>((), "editor"))
            .await?
            .operation()
            .is_final()
    );
    for id in REFUNDS {
        let whole = refunds.get_with_history(id).await?;
        assert_eq!(whole.history().count() as u64, whole.entry_count());
    }
    Ok(())
}

/// A store also has what packed operations lack: a tombstone and an outbox.
async fn check_store(store: impl FullStore + Clone) -> Result<(), Error> {
    let trackers = Trackers::new(store, START + DAY * 3 / 2);
    assert_eq!(trackers.refunds.get("purged").await.unwrap_err().kind(), ErrorKind::Purged);
    let sent = Mutex::new(Vec::new());
    let send = async |id, entry: lifecycle_core::Entry| {
        let line = format!("{id} {} {}\n", entry.number(), entry.state());
        sent.lock().unwrap().push((id, line));
        Ok(())
    };
    assert!(trackers.refunds.deliver(send).await?.failures().is_empty());
    // The fixture is in order of id, and only each operation's own order is promised.
    let mut sent: Vec<(String, _)> = sent.into_inner().unwrap();
    sent.sort_by(|(one, _), (other, _)| one.cmp(other));
    let sent: String = sent.into_iter().map(|(_, line)| line).collect();
    assert_eq!(sent, FIXTURES.text("outbox.txt"));
    check_and_carry_on(&trackers).await
}

#[test]
fn the_program_that_wrote_them_still_does_the_same() -> Result<(), Error> {
    let store = memory();
    block_on(Trackers::new(store.clone(), START).tell())?;
    block_on(check_store(store))
}

#[test]
fn packed_operations_open() -> Result<(), Error> {
    let read = |name| FIXTURES.packed(name);
    let trackers = Trackers::new(memory(), START + DAY * 3 / 2);
    for id in REFUNDS {
        block_on(trackers.refunds.insert(Operation::from_bytes(&read(id))?))?;
    }
    block_on(trackers.articles.insert(Operation::from_bytes(&read("article"))?))?;

    let mut paused = block_on(trackers.refunds.get_with_history("paused"))?;
    paused.cap_history(2);
    let capped = Operation::from_bytes(&read("paused-capped"))?;
    assert_eq!(describe::refund(&capped)?, describe::refund(&paused)?);
    block_on(check_and_carry_on(&trackers))
}

#[test]
fn a_sqlite_file_opens() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    block_on(check_store(FIXTURES.copy_sqlite(&folder)?))
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_postgres_dump_opens() -> Result<(), Error> {
    check_store(FIXTURES.restore_postgres().await?).await
}
