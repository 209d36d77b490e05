use std::{path::Path, sync::Once, time::Duration};

use lifecycle_core::{By, Effect, Lifecycle, Operation, Timestamp, Tracker};
use lifecycle_sqlite::{SqliteOptions, SqliteStore, Synchronous};
use serde::{Deserialize, Serialize};

/// Stands in every value and free text that must not be shown.
pub const SECRET: &str = "s3cret";
pub const UPLOAD: Effect<String> = Effect::new("upload");

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(
    kind = "export",
    output = String,
    checkpoint = String,
    budget = 10,
    owner = "data",
    deadlines(queued = 10m, silence = 1m, parked = 1d, cancel = 30s, reconcile = 1h)
)]
pub struct Export(pub String);

/// The time this many seconds into every test.
pub fn at(seconds: u64) -> Timestamp {
    "2026-03-01T10:00:00Z".parse::<Timestamp>().unwrap() + Duration::from_secs(seconds)
}

pub fn by(actor: &str, seconds: u64) -> By<'_> {
    By::new(actor).at(at(seconds))
}

pub fn accepted(id: &str) -> Operation<Export> {
    Export(SECRET.into()).accept(id, by("api", 0)).unwrap().erase()
}

pub fn running(id: &str) -> Operation<Export> {
    let mut op = accepted(id);
    op.start(by("worker-1", 0)).unwrap();
    op
}

/// A tracker on the database in `directory`.
pub fn open<J: Lifecycle>(directory: impl AsRef<Path>) -> Tracker<J, SqliteStore> {
    // `tracing` caches whether anyone listens to an event, so a test with no subscriber could
    // silence one that runs beside it.
    static LISTENER: Once = Once::new();
    LISTENER.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    });
    let options = SqliteOptions::new().synchronous(Synchronous::Normal);
    Tracker::new(options.open(directory.as_ref().join("jobs.db")).unwrap())
}

/// Another connection to the same database.
pub fn connect(directory: impl AsRef<Path>) -> rusqlite::Connection {
    rusqlite::Connection::open(directory.as_ref().join("jobs.db")).unwrap()
}

pub fn damage(directory: impl AsRef<Path>, id: &str) {
    let sql = "UPDATE lifecycle_operations SET head = x'00' WHERE id = ?";
    assert_eq!(connect(directory).execute(sql, [id]).unwrap(), 1);
}

pub fn to_json(value: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(value).unwrap()
}
