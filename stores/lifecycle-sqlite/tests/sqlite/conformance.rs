use lifecycle_core::{
    block_on, conformance,
    store::{Outbox, Query},
};
use lifecycle_sqlite::{SqliteOptions, SqliteTransaction, migrate};

use crate::common::Db;

fn check(store: &(impl Query + Outbox)) {
    block_on(conformance::check_store(store)).unwrap();
    block_on(conformance::check_query(store)).unwrap();
    block_on(conformance::check_outbox(store)).unwrap();
}

#[test]
fn the_store_conforms_with_inline_work_and_without() {
    for inline in [true, false] {
        let db = Db::new();
        let store = SqliteOptions::new().inline(inline).open(&db.path).unwrap();
        check(&store);
        let spawn = |task| drop(std::thread::spawn(|| block_on(task)));
        block_on(conformance::check_lease_races(store.clone(), spawn)).unwrap();
        block_on(conformance::check_races(store, spawn)).unwrap();
    }
}

#[test]
fn a_transaction_conforms() {
    let db = Db::new();
    let mut connection = db.connect();
    migrate(&connection).unwrap();
    check(&SqliteTransaction::new(&connection.transaction().unwrap()).unwrap());
    assert_eq!(db.rows("lifecycle_operations"), 0);
}
