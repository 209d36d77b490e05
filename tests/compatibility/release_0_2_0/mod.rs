//! The same tests for release 0.2.0, on every store that it has. The tests in [`writing`] wrote its
//! fixtures.

mod carry_on;
mod coverage;
mod describe;
mod host;
mod jobs;
mod story;
mod writing;

use describe::Contents;
use host::Host;
use jobs::{Subscription, Trip};
use lifecycle_core::{Error, ErrorKind, Lifecycle, Operation, Outcome, Reason};
use story::{END, Tickets};

use crate::{
    cells::Cells,
    fixtures::{AnyStore, ByOperation, Fixtures, memory},
    release_0_1_1,
};

const FIXTURES: Fixtures = Fixtures::of("0.2.0");

/// In `packed.bin`, it takes the place of the kind for a copy whose history was capped.
const CAPPED: &str = "capped";

/// The whole text is too long to print.
#[track_caller]
fn assert_same_lines(found: &str, expected: &str) {
    for (number, (found, expected)) in (1..).zip(found.lines().zip(expected.lines())) {
        assert_eq!(found, expected, "line {number}");
    }
    assert_eq!(found.lines().count(), expected.lines().count());
}

fn stored_tickets() -> Tickets {
    serde_json::from_str(&FIXTURES.text("tickets.json")).unwrap()
}

fn packed(fixtures: &Fixtures) -> Result<Contents, Error> {
    let mut all = Contents::default();
    for ((kind, _), bytes) in fixtures.table::<ByOperation>("packed.bin") {
        match &*kind {
            Trip::KIND => all.trips.push(Operation::from_bytes(&bytes)?),
            Subscription::KIND => all.subscriptions.push(Operation::from_bytes(&bytes)?),
            other => assert_eq!(other, CAPPED),
        }
    }
    Ok(all)
}

async fn check_store(store: AnyStore) -> Result<(), Error> {
    let contents = Contents::of(&Host::new(store.clone(), END)).await?;
    assert_same_lines(&contents.text()?, &FIXTURES.text("contents.txt"));
    carry_on(store, stored_tickets()).await
}

async fn carry_on(store: AnyStore, tickets: Tickets) -> Result<(), Error> {
    let host = Host::new(store.clone(), END);
    host.check_indexes().await?;
    host.resume_from(&tickets).await?;
    host.finish_those_alone(&tickets).await?;
    host.finish_families().await?;
    host.have_a_registry_undo().await?;
    assert_eq!(host.trips.get("purged").await.unwrap_err().kind(), ErrorKind::Purged);
    release_0_1_1::check_mail(store).await
}

/// Its contents are not compared, since they have the library's words for each failure.
#[tokio::test]
async fn the_program_that_wrote_them_still_does_the_same() -> Result<(), Error> {
    let store = memory();
    let tickets = story::tell(store.clone()).await?;
    carry_on(store, tickets).await
}

#[tokio::test]
async fn packed_operations_open() -> Result<(), Error> {
    let (contents, host) = (packed(&FIXTURES)?, Host::new(memory(), END));
    assert_same_lines(&contents.text()?, &FIXTURES.text("contents.txt"));
    contents.alone().insert_into(&host).await?;
    host.finish_those_alone(&stored_tickets()).await
}

#[test]
fn a_capped_operation_still_knows_our_last_move() -> Result<(), Error> {
    let bytes = &FIXTURES.table::<ByOperation>("packed.bin")[&(CAPPED.into(), "overtaken".into())];
    let mut op = Operation::<Subscription>::from_bytes(bytes)?;
    assert!(op.dropped_entries() >= 2);
    assert_eq!(op.observe(carry_on::superseded_news())?, Outcome::Stale(Reason::Superseded));
    Ok(())
}

#[tokio::test]
async fn cells_open() -> Result<(), Error> {
    let host = Host::new(Cells::holding(FIXTURES.table("cells.bin")).store(), END);
    let expected = packed(&FIXTURES)?.alone();
    let mut found = Contents::default();
    for op in &expected.subscriptions {
        found.subscriptions.push(host.subscriptions.get_with_history(op.id()).await?);
    }
    for op in &expected.trips {
        found.trips.push(host.trips.get_with_history(op.id()).await?);
    }
    assert_same_lines(&found.text()?, &expected.text()?);
    assert_eq!(host.trips.get("purged").await.unwrap_err().kind(), ErrorKind::Purged);
    host.finish_those_alone(&stored_tickets()).await?;
    host.finish_the_album().await
}

#[tokio::test]
async fn a_sqlite_file_opens() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    check_store(FIXTURES.copy_sqlite(&folder)?).await
}

#[tokio::test]
async fn ordered_keys_open_in_a_map() -> Result<(), Error> {
    check_store(FIXTURES.load_map()).await
}

#[tokio::test]
async fn ordered_keys_open_in_redb() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    check_store(FIXTURES.load_redb(&folder).await?).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_postgres_dump_opens() -> Result<(), Error> {
    check_store(FIXTURES.restore_postgres().await?).await
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_dump_opens_on_mysql() -> Result<(), Error> {
    check_store(FIXTURES.restore_mysql().await).await
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_dump_opens_on_redis() -> Result<(), Error> {
    check_store(FIXTURES.restore_redis().await).await
}
