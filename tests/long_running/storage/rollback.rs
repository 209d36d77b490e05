//! Large values meet a rolled-back transaction, and damage. Both need SQL, so these are on SQLite.

use lifecycle_core::{ErrorKind, ManualClock, Search, Tracker, block_on};
use lifecycle_sqlite::{SqliteStore, SqliteTransaction, rusqlite::Connection};
use tempfile::TempDir;

use super::{Large, claimed, text};
use crate::{
    jobs::{SILENCE, START},
    place::ID,
};

struct Database(TempDir, ManualClock);

impl Database {
    fn new() -> Self {
        Self(TempDir::new().unwrap(), ManualClock::new(START))
    }

    fn host(&self) -> Tracker<Large, SqliteStore> {
        Tracker::new(SqliteStore::open(self.0.path().join("ops.db")).unwrap())
            .with_clock(self.1.clone())
    }

    fn connect(&self) -> Connection {
        Connection::open(self.0.path().join("ops.db")).unwrap()
    }
}

#[test]
fn a_version_that_comes_round_again_is_not_taken_for_the_cached_one() {
    let database = Database::new();
    let (here, there, mut connection) = (database.host(), database.host(), database.connect());
    block_on(async {
        let claim = claimed(&here, ID, &Large(text('j'))).await;
        let transaction = connection.transaction().unwrap();
        let inside = here.within(SqliteTransaction::new(&transaction).unwrap());
        claim.checkpoint(&inside, &text('a')).await.unwrap();
        transaction.rollback().unwrap();
        assert_eq!(here.get(ID).await.unwrap().last_checkpoint().unwrap(), None);

        claim.checkpoint(&there, &text('b')).await.unwrap();
        let done = claim.complete(&here, "done".into()).await.unwrap();
        assert!(done.operation().last_checkpoint().unwrap() == Some(text('b')));
        assert!(there.get(ID).await.unwrap().last_checkpoint().unwrap() == Some(text('b')));
    });
}

#[test]
fn a_value_that_was_rolled_back_is_written_again() {
    let database = Database::new();
    let (here, mut connection) = (database.host(), database.connect());
    block_on(async {
        let claim = claimed(&here, ID, &Large(text('j'))).await;
        let transaction = connection.transaction().unwrap();
        let inside = here.within(SqliteTransaction::new(&transaction).unwrap());
        claim.checkpoint(&inside, &text('a')).await.unwrap();
        transaction.rollback().unwrap();

        claim.checkpoint(&here, &text('a')).await.unwrap();
        assert!(
            database.host().get(ID).await.unwrap().last_checkpoint().unwrap() == Some(text('a'))
        );
    });
}

#[test]
fn a_missing_or_damaged_value_spoils_its_operation_alone() {
    for damage in ["DELETE FROM lifecycle_blobs", "UPDATE lifecycle_blobs SET bytes = x'00'"] {
        let database = Database::new();
        block_on(async {
            claimed(&database.host(), "damaged", &Large(text('j'))).await;
            database.connect().execute(damage, []).unwrap();
            claimed(&database.host(), "sound", &Large(text('j'))).await;

            let reports = database.host();
            assert_eq!(reports.get("damaged").await.unwrap_err().kind(), ErrorKind::Corrupt);
            let page = reports.search(&Search::oldest(), None, 10).await.unwrap();
            assert_eq!((page.operations().len(), page.unreadable().len()), (1, 1));
            database.1.advance(SILENCE);
            let swept = reports.sweep("sweeper").await.unwrap();
            assert_eq!((swept.written().len(), swept.failures().len()), (1, 1));

            reports.purge_unreadable("damaged", ErrorKind::Corrupt).await.unwrap();
            assert_eq!(reports.get("damaged").await.unwrap_err().kind(), ErrorKind::Purged);
        });
    }
}

#[test]
fn unreadable_rows_hide_no_sound_one_that_is_due() {
    let database = Database::new();
    let reports = database.host();
    block_on(async {
        for number in 0..30 {
            claimed(&reports, &format!("damaged-{number}"), &Large(String::new())).await;
        }
        database.connect().execute("UPDATE lifecycle_operations SET head = x'00'", []).unwrap();
        claimed(&reports, "sound", &Large(String::new())).await;

        let due = reports.due(START + SILENCE, 10).await.unwrap();
        assert_eq!(due.operations().iter().map(|op| op.id()).collect::<Vec<_>>(), ["sound"]);

        let purge =
            async |id, kind| reports.purge_unreadable(id, kind).await.map_err(|it| it.kind());
        assert_eq!(purge("sound", ErrorKind::Corrupt).await, Err(ErrorKind::IllegalMove));
        assert_eq!(purge("damaged-0", ErrorKind::Newer).await, Err(ErrorKind::Corrupt));
        assert_eq!(purge("damaged-0", ErrorKind::Corrupt).await, Ok(()));
        assert_eq!(reports.count_by_state(&Search::oldest()).await.unwrap().total(), 30);
    });
}
