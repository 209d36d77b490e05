//! Blobs, as other hosts and damage leave them.

use lifecycle_core::{
    Digest, block_on,
    store::{Loaded, Store, attach_blob},
};

use crate::common::*;

pub const KEY: Digest = Digest::from_bytes([7; 32]);

/// Gives every operation the blob `large`, as another host might.
pub fn add_blob(db: &Db) {
    db.execute(&format!(
        "INSERT INTO lifecycle_blobs
         SELECT operation, x'{KEY}', CAST('large' AS BLOB) FROM lifecycle_operations"
    ));
}

pub fn with_blob(mut loaded: Vec<Loaded>) -> Vec<Loaded> {
    let [Loaded::Found { values, .. }] = &mut loaded[..] else { panic!("{loaded:?}") };
    attach_blob(values, &KEY, b"large");
    loaded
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
fn a_blob_with_a_damaged_key_is_absent_and_fails_no_load() {
    let db = Db::new();
    let exports = db.tracker();
    create(&exports, "a");
    let load = || block_on(exports.store().load("export", &["a"])).unwrap();
    let plain = load();
    add_blob(&db);
    assert_eq!(load(), with_blob(plain.clone()));
    db.execute("UPDATE lifecycle_blobs SET digest = x'07'");
    assert_eq!(load(), plain);
}

#[test]
fn a_load_that_skips_blobs_runs_inline() {
    let db = Db::new();
    let exports = db.tracker();
    create(&exports, "a");
    let plain = block_on(exports.store().load("export", &["a"])).unwrap();
    add_blob(&db);
    let mut load = Box::pin(exports.store().load_without_blobs("export", &["a"]));
    assert_eq!(poll(&mut load, 1).unwrap().unwrap(), plain);
}
