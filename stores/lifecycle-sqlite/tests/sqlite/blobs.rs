//! Blobs, as other hosts and damage leave them.

use lifecycle_core::{Digest, ErrorKind, block_on, store::Store};

use crate::common::*;

const KEY: Digest = Digest::from_bytes([7; 32]);

/// Gives every operation the blob `large`, as another host might.
fn add_blob(db: &Db) {
    db.execute(&format!(
        "INSERT INTO lifecycle_blobs
         SELECT operation, x'{KEY}', CAST('large' AS BLOB) FROM lifecycle_operations"
    ));
}

#[test]
fn a_purge_by_the_first_release_leaves_no_blob_for_the_next_row() {
    let db = Db::new();
    let exports = db.tracker();
    create(&exports, "a");
    add_blob(&db);
    db.execute("DELETE FROM lifecycle_operations; DELETE FROM lifecycle_log");

    create(&exports, "b");
    assert_eq!(db.value::<u32>("SELECT operation FROM lifecycle_operations"), 1);
    assert_eq!(block_on(exports.store().blobs("export", "b", &[KEY])).unwrap(), [None]);
    assert_eq!(db.rows("lifecycle_blobs"), 0);
}

#[test]
fn a_damaged_blob_makes_only_its_own_operation_unreadable() {
    for damage in ["digest = x'07'", "bytes = x'07'"] {
        let db = Db::new();
        block_on(db.tracker().create("a", &job_of(40_000), "api")).unwrap();
        db.execute(&format!("UPDATE lifecycle_blobs SET {damage}"));
        let exports = db.tracker();
        create(&exports, "b");
        let cancels = block_on(exports.update_many(&["a", "b"], |_, op| op.cancel("api")));
        let kinds = cancels.into_results().into_iter().map(|it| it.err().map(|it| it.kind()));
        assert_eq!(Vec::from_iter(kinds), [Some(ErrorKind::Corrupt), None]);
    }
}

#[test]
fn a_load_that_skips_blobs_runs_inline() {
    let db = Db::new();
    let exports = db.tracker();
    create(&exports, "a");
    let plain = block_on(exports.store().load("export", &["a"])).unwrap();
    add_blob(&db);
    let mut load = Box::pin(exports.store().load("export", &["a"]));
    assert_eq!(poll(&mut load, 1).unwrap().unwrap(), plain);
}
