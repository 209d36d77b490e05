//! Opens what a release stored, without changing it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{self, Command},
};

use lifecycle_core::Error;
use lifecycle_postgres::PostgresStore;
use lifecycle_sqlite::SqliteStore;
use tempfile::TempDir;

/// One release's folder in `tests/fixtures`.
pub struct Fixtures {
    release: &'static str,
}

impl Fixtures {
    pub const fn of(release: &'static str) -> Self {
        Self { release }
    }

    fn path(&self, name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(self.release).join(name)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn packed(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(&format!("bytes/{name}.bin"))).unwrap()
    }

    pub fn copy_sqlite(&self, folder: &TempDir) -> Result<SqliteStore, Error> {
        let copy = folder.path().join("operations.db");
        fs::copy(self.path("sqlite.db"), &copy).unwrap();
        SqliteStore::open(copy)
    }

    pub async fn restore_postgres(&self) -> Result<PostgresStore, Error> {
        let server = env::var("LIFECYCLE_POSTGRES_URL").expect("run under scripts/with-postgres");
        let database = format!("fixture_{}_{}", self.release.replace('.', "_"), process::id());
        psql(&server, &["--command", &format!("CREATE DATABASE {database}")]);
        let url = format!("{}/{database}", server.rsplit_once('/').unwrap().0);
        psql(&url, &["--file", self.path("postgres.sql").to_str().unwrap()]);
        PostgresStore::open(sqlx::PgPool::connect(&url).await.unwrap()).await
    }
}

fn psql(url: &str, arguments: &[&str]) {
    let mut psql = Command::new("psql");
    let done =
        psql.args([url, "--no-psqlrc", "--set=ON_ERROR_STOP=1"]).args(arguments).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}
