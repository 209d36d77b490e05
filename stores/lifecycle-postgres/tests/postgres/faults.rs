//! Each fault of the server's is named, and writes nothing unless it says that it may have.

use std::{fs, path::Path};

use lifecycle_core::{ErrorKind, Search, State, StoreFault, Tracker};

use crate::support::{Exports, Sandbox, kind, running};

async fn assert_refused(exports: &Exports, fault: StoreFault) {
    let written = exports.update("a", |op| op.cancel("api")).await;
    assert_eq!(kind(written), ErrorKind::Store(fault));
    let operation = exports.get_with_history("a").await.unwrap();
    assert_eq!((operation.state(), operation.entry_count()), (State::Running, 2));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_row_held_past_the_lock_timeout_is_locked() {
    let sandbox = Sandbox::new().await;
    running(&sandbox.exports().await, "a").await;
    let exports = Tracker::new(sandbox.store_with(&[("lock_timeout", "50ms")]).await);

    let mut holder = sandbox.admin.begin().await.unwrap();
    sqlx::query("SELECT FROM lifecycle_operations FOR UPDATE").execute(&mut *holder).await.unwrap();
    assert_refused(&exports, StoreFault::Locked).await;

    holder.rollback().await.unwrap();
    exports.update("a", |op| op.cancel("api")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_read_only_database_opens_and_reads() {
    let sandbox = Sandbox::new().await;
    running(&sandbox.exports().await, "a").await;
    let store = sandbox.store_with(&[("default_transaction_read_only", "on")]).await;
    assert_refused(&Tracker::new(store), StoreFault::ReadOnly).await;
}

/// A test cannot fill the disk, so a trigger raises the server's code for it after the head's write.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_full_disk_leaves_no_head_without_its_entry() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    running(&exports, "a").await;
    let trigger = "
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_room BEFORE INSERT ON lifecycle_log FOR EACH ROW EXECUTE FUNCTION no_room()";
    sandbox.execute(trigger).await;
    assert_refused(&exports, StoreFault::Full).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_table_dropped_under_the_store_is_foreign() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    running(&exports, "a").await;
    sandbox.execute("DROP TABLE lifecycle_outbox").await;
    assert_refused(&exports, StoreFault::Foreign).await;
}

/// The server writes the batch, and answers with kinds of a type that the store cannot read.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_batch_whose_answer_cannot_be_read_may_have_happened() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    let earlier_host = sandbox.exports().await;
    running(&earlier_host, "a").await;
    running(&earlier_host, "b").await;
    let retype = "
        CREATE TYPE kinds AS ENUM ('export');
        CREATE CAST (text AS kinds) WITH INOUT AS ASSIGNMENT;
        CREATE CAST (kinds AS text) WITH INOUT AS IMPLICIT;
        ALTER TABLE lifecycle_operations ALTER kind TYPE kinds";
    sandbox.execute(retype).await;

    let batch = exports.update_many(&["a", "b"], |_, op| op.cancel("api")).await;
    for result in batch.results() {
        let error = result.as_ref().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::MaybeCommitted(StoreFault::Foreign), "{error}");
    }
    assert_eq!(sandbox.count("lifecycle_operations WHERE ended").await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_damaged_page_is_corrupt() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    running(&exports, "a").await;

    // The rebuilt index is in a new file, of which the server has cached nothing.
    sandbox.execute("REINDEX INDEX lifecycle_operations_pkey").await;
    let folder: String = sandbox.value("SELECT current_setting('data_directory')").await;
    let file: String =
        sandbox.value("SELECT pg_relation_filepath('lifecycle_operations_pkey')").await;
    let file = Path::new(&folder).join(file);
    fs::write(&file, vec![0xa5; fs::read(&file).unwrap().len()]).unwrap();

    assert_eq!(kind(exports.get("a").await), ErrorKind::Store(StoreFault::Corrupt));
    sandbox.execute("DROP TABLE lifecycle_operations").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_list_names_its_unreadable_rows_and_gives_the_others() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    for id in ["a", "b", "c", "d"] {
        running(&exports, id).await;
    }
    let damage = "UPDATE lifecycle_operations SET head = substr(head, 1, 9) WHERE id = 'b';
                  UPDATE lifecycle_operations SET value_bytes = NULL WHERE id = 'c'";
    sandbox.execute(damage).await;

    let page = exports.search(&Search::oldest(), None, 10).await.unwrap();
    assert_eq!(page.operations().iter().map(|op| op.id()).collect::<Vec<_>>(), ["a", "d"]);
    let unreadable: Vec<_> = page.unreadable().iter().map(|(id, e)| (&**id, e.kind())).collect();
    assert_eq!(unreadable, [("b", ErrorKind::Corrupt), ("c", ErrorKind::Corrupt)]);
}
