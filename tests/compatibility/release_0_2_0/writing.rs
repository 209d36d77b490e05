//! Tells the story on each store, and checks that a dump of it opens with the same contents.
//!
//! The dumps are thrown away, unless `NEW_FIXTURES` names a folder for them in `tests/fixtures`:
//!
//! ```sh
//! NEW_FIXTURES=0.2.0 scripts/with-postgres scripts/with-mysql scripts/with-redis \
//!   cargo test --workspace --test compatibility -- --include-ignored writing::
//! ```

use std::{env, sync::Arc};

use lifecycle_core::{Error, Lifecycle};
use lifecycle_sqlite::SqliteStore;
use tempfile::TempDir;

use super::{
    CAPPED,
    describe::Contents,
    host::Host,
    jobs::{Subscription, Trip},
    story::{END, album, tell},
};
use crate::{
    cells::Cells,
    dumps,
    fixtures::{AnyStore, ByOperation, Fixtures, new_postgres_database, open_postgres, small_map},
    servers::Server,
};

fn destination() -> (Fixtures, TempDir) {
    let scratch = tempfile::tempdir().unwrap();
    let folder = env::var("NEW_FIXTURES");
    (Fixtures::at(folder.unwrap_or_else(|_| scratch.path().to_str().unwrap().into())), scratch)
}

async fn contents(store: AnyStore) -> Result<Contents, Error> {
    Contents::of(&Host::new(store, END)).await
}

async fn assert_same(told: AnyStore, restored: AnyStore) -> Result<(), Error> {
    super::assert_same_lines(&contents(restored).await?.text()?, &contents(told).await?.text()?);
    Ok(())
}

fn pack(contents: &Contents) -> Result<ByOperation, Error> {
    let mut packed = ByOperation::new();
    for op in &contents.trips {
        packed.insert((Trip::KIND.into(), op.id().into()), op.to_bytes()?);
    }
    for op in &contents.subscriptions {
        packed.insert((Subscription::KIND.into(), op.id().into()), op.to_bytes()?);
    }
    let mut capped =
        contents.subscriptions.iter().find(|it| it.id() == "overtaken").unwrap().clone();
    capped.cap_history(0);
    packed.insert((CAPPED.into(), capped.id().into()), capped.to_bytes()?);
    Ok(packed)
}

#[tokio::test]
async fn keys_bytes_and_cells() -> Result<(), Error> {
    let ((fixtures, _scratch), map) = (destination(), small_map());
    let store: AnyStore = Arc::new(map.store());
    let tickets = tell(store.clone()).await?;
    fixtures.add("ordered.bin", dumps::table(&map.contents().keys));
    fixtures.add("tickets.json", serde_json::to_string(&tickets).unwrap() + "\n");

    let told = contents(store.clone()).await?;
    fixtures.add("contents.txt", told.text()?);
    fixtures.add("packed.bin", dumps::table(&pack(&told)?));

    let cells = Cells::default();
    let host = Host::new(cells.store(), END);
    told.alone().insert_into(&host).await?;
    host.trips.insert(album()?).await?;
    host.trips.create("purged", &Trip::Errand, "api").await?;
    host.trip("purged", &|op| op.cancel("api")).await?;
    host.trips.purge("purged").await?;
    fixtures.add("cells.bin", dumps::table(&*cells.0.lock().unwrap()));

    assert_same(store, fixtures.load_map()).await
}

#[tokio::test]
async fn a_sqlite_file() -> Result<(), Error> {
    let (fixtures, scratch) = destination();
    let path = scratch.path().join("told.db");
    let store: AnyStore = Arc::new(SqliteStore::open(&path)?);
    tell(store.clone()).await?;
    fixtures.add("sqlite.db", dumps::sqlite(&path));
    assert_same(store, fixtures.copy_sqlite(&scratch)?).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_postgres_dump() -> Result<(), Error> {
    let ((fixtures, _scratch), url) = (destination(), new_postgres_database());
    let store = open_postgres(&url).await?;
    tell(store.clone()).await?;
    fixtures.add("postgres.sql", dumps::postgres(&url));
    assert_same(store, fixtures.restore_postgres().await?).await
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_dump_on_mysql() -> Result<(), Error> {
    let ((fixtures, _scratch), url) = (destination(), Server::MySql.new_database().await);
    let store = Server::MySql.open(&url).await;
    tell(store.clone()).await?;
    fixtures.add("mysql.sql", dumps::mysql(&url).await);
    assert_same(store, fixtures.restore_mysql().await).await
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_dump_on_redis() -> Result<(), Error> {
    let ((fixtures, _scratch), url) = (destination(), Server::Redis.new_database().await);
    let store = Server::Redis.open(&url).await;
    tell(store.clone()).await?;
    fixtures.add("redis.bin", dumps::redis(&url));
    assert_same(store, fixtures.restore_redis().await).await
}

#[test]
#[should_panic = "none is replaced"]
fn a_fixture_is_never_replaced() {
    let scratch = tempfile::tempdir().unwrap();
    let fixtures = Fixtures::at(scratch.path().to_str().unwrap().into());
    fixtures.add("contents.txt", "released");
    fixtures.add("contents.txt", "regenerated");
}
