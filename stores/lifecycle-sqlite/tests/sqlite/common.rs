use std::{
    fmt::Debug,
    path::PathBuf,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use lifecycle_core::{Claim, Error, ErrorKind, Lifecycle, StoreFault, Tracker, block_on};
use lifecycle_sqlite::{
    SqliteOptions, SqliteStore,
    rusqlite::{Connection, types::FromSql},
};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

#[derive(Debug, PartialEq, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", outbox, output = String, checkpoint = String)]
pub struct Export {
    pub dataset: String,
}

pub type Exports = Tracker<Export, SqliteStore>;

pub fn job() -> Export {
    Export { dataset: "orders".into() }
}

pub fn job_of(bytes: usize) -> Export {
    Export { dataset: "x".repeat(bytes) }
}

/// A database file that does not exist yet.
pub struct Db {
    pub path: PathBuf,
    _dir: TempDir,
}

impl Db {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { path: dir.path().join("ops.db"), _dir: dir }
    }

    pub fn tracker(&self) -> Exports {
        self.tracker_with(SqliteOptions::new())
    }

    pub fn tracker_with(&self, options: SqliteOptions) -> Exports {
        Tracker::new(options.open(&self.path).unwrap())
    }

    pub fn connect(&self) -> Connection {
        Connection::open(&self.path).unwrap()
    }

    pub fn execute(&self, sql: &str) {
        self.connect().execute_batch(sql).unwrap();
    }

    pub fn value<T: FromSql>(&self, sql: &str) -> T {
        self.connect().query_row(sql, [], |row| row.get(0)).unwrap()
    }

    pub fn rows(&self, table: &str) -> u32 {
        self.value(&format!("SELECT count(*) FROM {table}"))
    }

    /// Holds the write lock until the connection is dropped.
    pub fn lock(&self) -> Connection {
        let connection = self.connect();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        connection
    }

    /// Makes each write by the actor "poison" fail half-way, after its head is written.
    pub fn poison(&self, resolution: &str) {
        self.execute(&format!(
            "CREATE TRIGGER poison BEFORE INSERT ON lifecycle_log WHEN new.actor = 'poison'
             BEGIN SELECT raise({resolution}, 'poisoned'); END"
        ));
    }

    /// The write-ahead log, which is empty once the last connection has closed.
    pub fn wal(&self) -> Vec<u8> {
        std::fs::read(self.path.with_extension("db-wal")).unwrap_or_default()
    }
}

pub fn create(exports: &Exports, id: &str) {
    block_on(exports.create(id, &job(), "api")).unwrap();
}

pub fn claim(exports: &Exports, id: &str, worker: &str) -> Claim<Export> {
    block_on(exports.claim(id, worker)).unwrap().into_value().claimed().unwrap()
}

/// Polls a future at most `times` times, without waiting in between.
pub fn poll<F: Future>(future: &mut Pin<Box<F>>, times: usize) -> Option<F::Output> {
    (0..times).find_map(|_| match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    })
}

#[track_caller]
pub fn assert_fails(result: Result<impl Debug, Error>, kind: ErrorKind) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

/// Asserts that the store failed in this way and wrote nothing, and returns the message.
#[track_caller]
pub fn assert_fault(result: Result<impl Debug, Error>, fault: StoreFault) -> String {
    assert_fails(result, ErrorKind::Store(fault))
}
