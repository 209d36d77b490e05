//! Keeps the write-ahead log from growing without end.
//!
//! SQLite starts the log again only at a moment when no reader is using it. Readers that overlap,
//! such as a count in a loop, leave no such moment while writes keep coming. So once the log is
//! long, writing pauses until the readers then at work have finished.

use std::{
    fs,
    ops::Deref,
    path::PathBuf,
    time::{Duration, Instant},
};

use rusqlite::Connection;

use crate::connect::{Backoff, IDLE_WAL_BYTES};

/// How long writing pauses at first.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);

/// Watches the length of one database's write-ahead log.
pub(crate) struct WalLimit {
    path: Option<PathBuf>,
    longest_pause: Duration,
    /// How many pauses in a row a reader has outlasted. Each doubles the next one, and the length
    /// that sets it off, so that a reader which never ends costs few of them.
    failures: u32,
}

impl WalLimit {
    pub(crate) fn new(connection: &Connection, longest_pause: Duration) -> Self {
        let path = connection.path().map(|database| format!("{database}-wal").into());
        Self { path, longest_pause, failures: 0 }
    }

    /// Empties the log if it is too long. `connection` gives the connection that writes, which is
    /// held throughout so that nothing is written inline.
    pub(crate) fn enforce<C: Deref<Target = Connection>>(
        &mut self,
        connection: impl FnOnce() -> C,
    ) {
        let length = self.path.as_ref().and_then(|path| fs::metadata(path).ok());
        let length = length.map_or(0, |file| file.len());
        if length <= u64::from(IDLE_WAL_BYTES) {
            self.failures = 0;
        }
        let scale = 2_u32.saturating_pow(self.failures);
        if length > u64::from(IDLE_WAL_BYTES) * u64::from(scale) {
            let patience = (FIRST_PATIENCE * scale).min(self.longest_pause);
            self.failures = if truncate(&connection(), patience) { 0 } else { self.failures + 1 };
        }
    }
}

/// Whether the log was emptied in time. It polls, because SQLite's busy handler would wait on one
/// reader's lock, which a reader in a loop takes again at once.
fn truncate(connection: &Connection, patience: Duration) -> bool {
    let (started, mut backoff) = (Instant::now(), Backoff::new());
    loop {
        match connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)) {
            Ok(true) if started.elapsed() < patience => backoff.sleep(),
            is_blocked => return matches!(is_blocked, Ok(false)),
        }
    }
}
