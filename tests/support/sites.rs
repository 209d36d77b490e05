//! Runs one asynchronous scenario on each store.

#[path = "map.rs"]
pub mod map;

use std::{fmt::Debug, sync::Arc};

use lifecycle_core::{
    Error, ErrorKind, Lifecycle, ManualClock, MemoryStore, Timestamp, Tracker,
    store::{FullStore, Limits},
};
use lifecycle_postgres::PostgresStore;
use lifecycle_sqlite::{SqliteOptions, Synchronous};
use sqlx::{AssertSqlSafe, PgPool};
use tempfile::TempDir;

pub type AnyStore = Arc<dyn FullStore>;

pub const START: Timestamp = Timestamp::from_unix_micros(1_772_359_200_000_000);

macro_rules! on_every_store {
    ($($name:ident),+ $(,)?) => {
        mod memory {
            $(#[tokio::test]
            async fn $name() { super::$name(&$crate::sites::Site::memory()).await })+
        }
        mod ordered {
            $(#[tokio::test]
            async fn $name() { super::$name(&$crate::sites::Site::ordered()).await })+
        }
        on_both_databases!($($name),+);
    };
}

macro_rules! on_both_databases {
    ($($name:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $name() { super::$name(&$crate::sites::Site::sqlite().await).await })+
        }
        mod postgres {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
            #[ignore = "needs PostgreSQL: run scripts/with-postgres"]
            async fn $name() { super::$name(&$crate::sites::Site::postgres().await).await })+
        }
    };
}

/// An empty store, and a virtual clock.
pub struct Site {
    pub clock: ManualClock,
    pub store: AnyStore,
    /// The file or the URL by which another process can [`open`] the store.
    pub address: String,
    _folder: Option<TempDir>,
}

impl Site {
    fn new(store: AnyStore, address: String, _folder: Option<TempDir>) -> Self {
        Self { clock: ManualClock::new(START), store, address, _folder }
    }

    pub fn memory() -> Self {
        Self::new(Arc::new(MemoryStore::new()), String::new(), None)
    }

    pub fn ordered() -> Self {
        // Some scenarios create thousands of children in one call, which has to be one batch.
        let limits = Limits { batch_keys: usize::MAX, batch_bytes: usize::MAX, ..map::TIGHT };
        Self::new(Arc::new(map::Map::new(limits).store()), String::new(), None)
    }

    pub async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("operations.db").to_str().unwrap().to_owned();
        Self::new(open(&path).await, path, Some(folder))
    }

    pub async fn postgres() -> Self {
        let url = std::env::var("LIFECYCLE_POSTGRES_URL").expect("run under scripts/with-postgres");
        let schema = format!("site_{}", fastrand::u64(..));
        let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE SCHEMA {schema}")));
        create.execute(&PgPool::connect(&url).await.unwrap()).await.unwrap();
        let url = format!("{url}?options=-csearch_path%3D{schema}");
        Self::new(open(&url).await, url, None)
    }

    /// A tracker that shares nothing with any other but the store, like one on another host.
    pub fn tracker<J: Lifecycle>(&self) -> Tracker<J, AnyStore> {
        Tracker::new(self.store.clone()).with_clock(self.clock.clone())
    }
}

pub async fn open(address: &str) -> AnyStore {
    if address.starts_with("postgres://") {
        Arc::new(PostgresStore::open(PgPool::connect(address).await.unwrap()).await.unwrap())
    } else {
        Arc::new(SqliteOptions::new().synchronous(Synchronous::Normal).open(address).unwrap())
    }
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Error>, kind: ErrorKind, naming: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(naming), "{error:?} does not name {naming:?}");
}
