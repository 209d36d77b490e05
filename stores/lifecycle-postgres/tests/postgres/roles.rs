//! A role with only the rights that the first release asked for keeps working.

use lifecycle_core::{
    ErrorKind, StoreFault, Timestamp, Tracker, conformance,
    store::{Loaded, Query, Store},
};
use lifecycle_postgres::{MIGRATIONS, PostgresStore};

use crate::{
    conformance::check,
    support::{Export, Sandbox, kind, running},
};

const ADD_BLOB: &str = "INSERT INTO lifecycle_blobs VALUES ('export', 'a', sha256('big'), 'big')";

async fn with_first_rights(sandbox: &Sandbox) -> PostgresStore {
    let name = &sandbox.name;
    let grants = format!(
        "CREATE ROLE {name};
         GRANT USAGE ON SCHEMA {name} TO {name};
         GRANT SELECT ON lifecycle_schema TO {name};
         GRANT SELECT, INSERT, UPDATE ON lifecycle_operations TO {name};
         GRANT SELECT, INSERT, DELETE ON lifecycle_log, lifecycle_references, lifecycle_outbox
         TO {name}"
    );
    sandbox.execute(&grants).await;
    sandbox.store_with(&[("role", name)]).await
}

async fn check_as_first_release(store: &PostgresStore, cure: &str) {
    conformance::check_store(store).await.unwrap();
    conformance::check_query(store).await.unwrap();
    conformance::check_outbox(store).await.unwrap();
    assert!(!store.keeps_blobs());
    let dropped = store.drop_tombstones("export", Timestamp::MAX, 1).await;
    for error in [store.check_migrated().await.unwrap_err(), dropped.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Store(StoreFault::ReadOnly));
        assert!(error.to_string().contains(cure), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_role_that_may_not_migrate_works_and_follows_a_host_that_does() {
    let sandbox = Sandbox::new().await;
    sandbox.execute(MIGRATIONS[0]).await;
    let store = with_first_rights(&sandbox).await;
    check_as_first_release(&store, "MIGRATIONS[1]").await;
    running(&Tracker::new(store.clone()), "a").await;

    let owner = sandbox.store().await;
    sandbox.execute(ADD_BLOB).await;
    let whole: Vec<Loaded> = owner.load("export", &["a"]).await.unwrap();
    assert_ne!(owner.load_without_blobs("export", &["a"]).await.unwrap(), whole);
    assert_eq!(store.load("export", &["a"]).await.unwrap(), whole);

    // Only dropping tombstones needs a right that the step does not hand on.
    let dropped = store.drop_tombstones("export", Timestamp::MAX, 1).await;
    assert_eq!(dropped.unwrap_err().kind(), ErrorKind::Store(StoreFault::ReadOnly));
    sandbox.execute(&format!("GRANT DELETE ON lifecycle_operations TO {}", sandbox.name)).await;
    check(&store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_role_with_no_right_to_the_new_tables_works_and_its_purge_drops_blobs() {
    let sandbox = Sandbox::new().await;
    sandbox.store().await;
    let store = with_first_rights(&sandbox).await;
    check_as_first_release(&store, "grant it").await;

    let exports = Tracker::new(store);
    running(&exports, "a").await;
    exports.update("a", |op| op.cancel("api")).await.unwrap();
    sandbox.execute(ADD_BLOB).await;
    exports.purge("a").await.unwrap();
    assert_eq!(sandbox.count("lifecycle_blobs").await, 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_role_that_may_not_read_blobs_does_not_take_healthy_work_for_damaged() {
    let sandbox = Sandbox::new().await;
    let large = Export { rows: vec![7; 1 << 16] };
    sandbox.exports().await.create("a", &large, "api").await.unwrap();

    let exports = Tracker::<Export, _>::new(with_first_rights(&sandbox).await);
    let error = exports.get("a").await.unwrap_err();
    assert!(error.to_string().contains("grant it"), "{error}");
    let purged = exports.purge_unreadable("a", ErrorKind::Corrupt).await;
    assert_eq!(kind(purged), ErrorKind::Store(StoreFault::ReadOnly));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn the_step_keeps_the_owner_and_gives_a_reader_no_right_to_write() {
    let sandbox = Sandbox::new().await;
    let name = &sandbox.name;
    let roles = format!(
        "CREATE ROLE {name}; CREATE ROLE {name}_reader; GRANT ALL ON SCHEMA {name} TO {name};
         SET LOCAL ROLE {name}; {}; GRANT SELECT ON lifecycle_operations TO {name}_reader",
        MIGRATIONS[0]
    );
    sandbox.execute(&roles).await;
    sandbox.store().await;

    let of_others = format!("pg_tables WHERE schemaname = '{name}' AND tableowner <> '{name}'");
    assert_eq!(sandbox.count(&of_others).await, 0);
    let rights = format!(
        "SELECT string_agg(table_name || ' ' || privilege_type, ', ' ORDER BY table_name)
         FROM information_schema.table_privileges WHERE grantee = '{name}_reader'"
    );
    let expected = "lifecycle_blobs SELECT, lifecycle_children SELECT, \
                    lifecycle_kinds SELECT, lifecycle_operations SELECT";
    assert_eq!(sandbox.value::<String>(&rights).await, expected);
}
