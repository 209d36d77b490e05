//! Opens what a release stored, without changing it.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use lifecycle_core::{
    Error, MemoryStore,
    store::{Batch, Committed, FullStore, Limits, Ordered, OrderedStore},
};
use lifecycle_postgres::PostgresStore;
use lifecycle_redis::redis;
use lifecycle_sqlite::SqliteStore;
use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};
use tempfile::TempDir;

use crate::{
    map::{Map, TIGHT},
    redb_adapter::Redb,
    servers::Server,
};

/// Every store is of this one type, so that each story is compiled once.
pub type AnyStore = Arc<dyn FullStore>;

pub type Keys = BTreeMap<Vec<u8>, Vec<u8>>;

/// Bytes by kind and id.
pub type ByOperation = BTreeMap<(String, String), Vec<u8>>;

pub fn memory() -> AnyStore {
    Arc::new(MemoryStore::new())
}

/// An ordered database whose values are so small that a large one is cut into pieces.
pub fn small_map() -> Map {
    Map::new(Limits { value_bytes: 16_384, ..TIGHT })
}

/// One release's folder in `tests/fixtures`.
pub struct Fixtures {
    folder: Cow<'static, str>,
}

impl Fixtures {
    pub const fn of(release: &'static str) -> Self {
        Self { folder: Cow::Borrowed(release) }
    }

    /// A folder in `tests/fixtures`, or anywhere if its path is absolute.
    pub fn at(folder: String) -> Self {
        Self { folder: folder.into() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(&*self.folder).join(name)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn packed(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(&format!("bytes/{name}.bin"))).unwrap()
    }

    /// Reads [`Keys`] or [`ByOperation`].
    pub fn table<T: DeserializeOwned>(&self, name: &str) -> T {
        postcard::from_bytes(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub fn add(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path("")).unwrap();
        let mut file = File::create_new(self.path(name))
            .unwrap_or_else(|error| panic!("cannot add {name}, and none is replaced: {error}"));
        file.write_all(contents.as_ref()).unwrap();
    }

    pub fn copy_sqlite(&self, folder: &TempDir) -> Result<AnyStore, Error> {
        let copy = folder.path().join("operations.db");
        fs::copy(self.path("sqlite.db"), &copy).unwrap();
        Ok(Arc::new(SqliteStore::open(copy)?))
    }

    pub async fn restore_postgres(&self) -> Result<AnyStore, Error> {
        let url = new_postgres_database();
        psql(&url, &["--file", self.path("postgres.sql").to_str().unwrap()]);
        open_postgres(&url).await
    }

    pub fn load_map(&self) -> AnyStore {
        let map = small_map();
        map.contents().keys = self.table("ordered.bin");
        Arc::new(map.store())
    }

    pub async fn load_redb(&self, folder: &TempDir) -> Result<AnyStore, Error> {
        let redb = Redb::open(folder.path().join("operations.redb")).unwrap();
        let keys = self.table::<Keys>("ordered.bin").into_iter();
        let changes = keys.map(|(key, value)| (key, Some(value))).collect();
        let answers = redb.write(&[Batch { expected: Vec::new(), changes }]).await?;
        assert_eq!(answers, [Committed::Written]);
        Ok(Arc::new(OrderedStore::new(redb)))
    }

    pub async fn restore_mysql(&self) -> AnyStore {
        let url = Server::MySql.new_database().await;
        let mut connection = MySqlConnection::connect(&url).await.unwrap();
        let dump = sqlx::raw_sql(AssertSqlSafe(self.text("mysql.sql")));
        dump.execute(&mut connection).await.unwrap();
        Server::MySql.open(&url).await
    }

    pub async fn restore_redis(&self) -> AnyStore {
        let url = Server::Redis.new_database().await;
        let mut connection = redis::Client::open(&*url).unwrap().get_connection().unwrap();
        for (key, dump) in self.table::<Keys>("redis.bin") {
            redis::cmd("RESTORE").arg(key).arg(0).arg(dump).exec(&mut connection).unwrap();
        }
        Server::Redis.open(&url).await
    }
}

/// The URL of an empty database that no other test uses.
pub fn new_postgres_database() -> String {
    let server = env::var("LIFECYCLE_POSTGRES_URL").expect("run under scripts/with-postgres");
    let database = format!("fixture_{:016x}", fastrand::u64(..));
    psql(&server, &["--command", &format!("CREATE DATABASE {database}")]);
    format!("{}/{database}", server.rsplit_once('/').unwrap().0)
}

pub async fn open_postgres(url: &str) -> Result<AnyStore, Error> {
    Ok(Arc::new(PostgresStore::open(sqlx::PgPool::connect(url).await.unwrap()).await?))
}

fn psql(url: &str, arguments: &[&str]) {
    output_of(
        Command::new("psql").args([url, "--no-psqlrc", "--set=ON_ERROR_STOP=1"]).args(arguments),
    );
}

pub fn output_of(command: &mut Command) -> String {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}
