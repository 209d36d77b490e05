//! What a role needs to migrate and to work, and what it is told if it lacks that.

use lifecycle_core::{ErrorKind, StoreFault, Timestamp, Tracker, store::Query};
use lifecycle_postgres::{MIGRATIONS, PostgresStore};

use crate::{
    conformance::check,
    support::{Export, Sandbox, kind},
};

/// Makes a role with the rights that the first release asked for.
async fn grant_first_rights(sandbox: &Sandbox) {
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
}

async fn as_role(sandbox: &Sandbox) -> PostgresStore {
    sandbox.store_with(&[("role", &sandbox.name)]).await
}

async fn refusal(sandbox: &Sandbox) -> String {
    let pool = sandbox.pool_with(&[("role", &sandbox.name)]);
    let error = PostgresStore::open(pool).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store(StoreFault::ReadOnly), "{error}");
    error.to_string()
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_role_that_may_not_migrate_is_refused_until_the_owner_has() {
    let sandbox = Sandbox::new().await;
    sandbox.execute(MIGRATIONS[0]).await;
    grant_first_rights(&sandbox).await;
    let message = refusal(&sandbox).await;
    assert!(message.contains("role postgres") && message.contains("MIGRATIONS[1..]"), "{message}");

    sandbox.store().await;
    let store = as_role(&sandbox).await;
    // Only dropping tombstones needs a right that the step does not hand on.
    let dropped = store.drop_tombstones("export", Timestamp::MAX, 1).await;
    assert_eq!(kind(dropped), ErrorKind::Store(StoreFault::ReadOnly));
    sandbox.execute(&format!("GRANT DELETE ON lifecycle_operations TO {}", sandbox.name)).await;
    check(&store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn an_owner_who_may_not_create_in_the_schema_is_told_the_grant() {
    let sandbox = Sandbox::new().await;
    let name = &sandbox.name;
    let owned = format!(
        "CREATE ROLE {name}; GRANT ALL ON SCHEMA {name} TO {name}; SET LOCAL ROLE {name}; {};
         RESET ROLE; REVOKE CREATE ON SCHEMA {name} FROM {name}",
        MIGRATIONS[0]
    );
    sandbox.execute(&owned).await;
    let (message, grant) =
        (refusal(&sandbox).await, format!("GRANT CREATE ON SCHEMA {name} TO {name}"));
    assert!(message.contains(&grant), "{message}");
    sandbox.execute(&grant).await;
    as_role(&sandbox).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_writer_with_no_right_to_the_new_tables_is_told_the_grants() {
    let sandbox = Sandbox::new().await;
    sandbox.store().await;
    grant_first_rights(&sandbox).await;
    let message = refusal(&sandbox).await;
    sandbox.execute(&message[message.find("GRANT").unwrap()..]).await;

    let exports = Tracker::new(as_role(&sandbox).await);
    exports.create("a", &Export { rows: vec![7; 1 << 16] }, "api").await.unwrap();
    exports.update("a", |op| op.cancel("api")).await.unwrap();
    exports.purge("a").await.unwrap();
    assert_eq!(sandbox.count("lifecycle_blobs").await, 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_role_that_may_not_read_blobs_does_not_take_healthy_work_for_damaged() {
    let sandbox = Sandbox::new().await;
    let large = Export { rows: vec![7; 1 << 16] };
    sandbox.exports().await.create("a", &large, "api").await.unwrap();
    grant_first_rights(&sandbox).await;
    sandbox.execute(&format!("REVOKE UPDATE ON lifecycle_operations FROM {}", sandbox.name)).await;

    let exports = Tracker::<Export, _>::new(as_role(&sandbox).await);
    let error = exports.get("a").await.unwrap_err();
    assert!(error.to_string().contains("permission denied for table lifecycle_blobs"), "{error}");
    let purged = exports.purge_unreadable("a", ErrorKind::Corrupt).await;
    assert_eq!(kind(purged), error.kind());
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
                    lifecycle_kinds SELECT, lifecycle_operations SELECT, lifecycle_recounts SELECT";
    assert_eq!(sandbox.value::<String>(&rights).await, expected);
}
