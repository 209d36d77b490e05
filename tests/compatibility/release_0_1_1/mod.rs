//! The same tests for release 0.1.1, whose story uses all that it added to the bytes and the tables.

mod carry_on;
pub mod describe;
mod jobs;
mod story;

use lifecycle_core::{Error, Lifecycle, Operation, Search, Tracker, block_on, store::FullStore};
use story::{Cursors, END, START, Trackers};

use crate::fixtures::{AnyStore, Fixtures, memory};

const FIXTURES: Fixtures = Fixtures::of("0.1.1");

/// These, and the operations whose ids begin with theirs, are in a family.
const PARENTS: [&str; 3] = ["broken", "dropped", "film"];

type Describe<J> = fn(&Operation<J>) -> Result<String, Error>;

fn contents<J: Lifecycle>() -> String {
    FIXTURES.text(&format!("contents/{}.txt", J::KIND))
}

async fn check_stored<J: Lifecycle>(
    tracker: &Tracker<J, impl FullStore>,
    describe: Describe<J>,
) -> Result<(), Error> {
    let page = tracker.search(&Search::oldest(), None, 99).await?;
    assert!(page.unreadable().is_empty(), "{page:?}");
    let mut ids: Vec<_> = page.operations().iter().map(|op| op.id()).collect();
    ids.sort_unstable();
    let mut text = String::new();
    for id in ids {
        text += &describe(&tracker.get_with_history(id).await?)?;
    }
    assert_eq!(text, contents::<J>());
    Ok(())
}

/// Reads each packed operation of a job type, and stores those that are in no family.
async fn check_packed<J: Lifecycle>(
    tracker: &Tracker<J, AnyStore>,
    describe: Describe<J>,
) -> Result<(), Error> {
    let (expected, heading, mut text) = (contents::<J>(), format!("{} ", J::KIND), String::new());
    for id in expected.lines().filter_map(|line| line.strip_prefix(&heading)) {
        let op = Operation::from_bytes(&FIXTURES.packed(&format!("{}/{id}", J::KIND)))?;
        text += &describe(&op)?;
        if !PARENTS.iter().any(|parent| id.starts_with(parent)) {
            tracker.insert(op).await?;
        }
    }
    assert_eq!(text, expected);
    Ok(())
}

fn stored_cursors() -> Cursors {
    Cursors { search: FIXTURES.text("search-cursor.txt"), watch: FIXTURES.text("watch-cursor.txt") }
}

/// A store also has what packed operations lack: families, cursors, a tombstone and an outbox.
async fn check_store(
    store: impl FullStore + Clone + 'static,
    cursors: Cursors,
) -> Result<(), Error> {
    let trackers = Trackers::new(store, END)?;
    check_stored(&trackers.renders, describe::render).await?;
    check_the_rest(trackers, cursors).await
}

async fn check_the_rest(
    trackers: Trackers<impl FullStore + Clone + 'static>,
    cursors: Cursors,
) -> Result<(), Error> {
    check_stored(&trackers.orders, describe::order).await?;
    check_stored(&trackers.mails, describe::mail).await?;
    crate::searches::find_each(&trackers.renders).await?;
    trackers.resume_from(&cursors).await?;
    trackers.finish_renders().await?;
    trackers.finish_orders().await?;
    trackers.finish_families().await?;
    trackers.settle_conflicts().await?;
    trackers.free_the_purged_id().await?;
    trackers.empty_the_outbox().await
}

/// Leaves mail in an outbox and in conflict, so that a store of a later release has that too.
pub async fn tell_of_mail(store: AnyStore) -> Result<(), Error> {
    let trackers = Trackers::new(store, END)?;
    trackers.undelivered().await?;
    trackers.conflicts().await
}

pub async fn check_mail(store: AnyStore) -> Result<(), Error> {
    let trackers = Trackers::new(store, END)?;
    check_stored(&trackers.mails, describe::mail).await?;
    trackers.settle_conflicts().await?;
    trackers.empty_the_outbox().await
}

#[test]
fn the_program_that_wrote_them_still_does_the_same() -> Result<(), Error> {
    let store = memory();
    let cursors = block_on(Trackers::new(store.clone(), START)?.tell())?;
    // A render's ids recur, so its pauses have other ids today, and its reports have times.
    block_on(check_the_rest(Trackers::new(store, END)?, cursors))
}

#[tokio::test]
async fn packed_operations_open() -> Result<(), Error> {
    let trackers = Trackers::new(memory(), END)?;
    check_packed(&trackers.renders, describe::render).await?;
    check_packed(&trackers.orders, describe::order).await?;
    check_packed(&trackers.mails, describe::mail).await?;
    trackers.finish_renders().await?;
    trackers.finish_orders().await?;
    trackers.settle_conflicts().await
}

#[test]
fn a_sqlite_file_opens() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    block_on(check_store(FIXTURES.copy_sqlite(&folder)?, stored_cursors()))
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_postgres_dump_opens() -> Result<(), Error> {
    check_store(FIXTURES.restore_postgres().await?, stored_cursors()).await
}
