//! Chooses how long the write-ahead log may grow before a checkpoint copies it into the file.
//!
//! A crowd of writers changes the same pages again and again, and a checkpoint copies each once, so
//! a crowd is served best by a long log. For anyone else it only costs: a sync is slower while the
//! log's file is still growing.

use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::{Synchronous, connect::IDLE_WAL_BYTES};

/// SQLite's default.
const USUAL_PAGES: u32 = 1000;
/// It leaves room for a large commit below the length at which writing pauses.
const LONG_LOG_BYTES: u32 = IDLE_WAL_BYTES / 4 * 3;
/// The fewest callers in one commit that count as a crowd.
const CROWD: usize = 16;
/// A crowd's commits vary in size, so a small one does not show that it has gone.
const CROWD_LINGERS: Duration = Duration::from_secs(1);

pub(crate) struct Checkpoints {
    pages_for_a_crowd: u32,
    last_crowd: Option<Instant>,
}

impl Checkpoints {
    pub(crate) fn new(connection: &Connection, synchronous: Synchronous) -> Self {
        let page_bytes = connection.pragma_query_value(None, "page_size", |row| row.get(0)).ok();
        let long_log = page_bytes.and_then(|bytes| LONG_LOG_BYTES.checked_div(bytes));
        // Where commits are not synced, only a checkpoint makes them safe, so it is not put off.
        let long_log = long_log.filter(|_| synchronous == Synchronous::Full);
        Self { pages_for_a_crowd: long_log.unwrap_or(0).max(USUAL_PAGES), last_crowd: None }
    }

    /// Lets a commit of this many callers make a checkpoint. No commit outside this call does.
    pub(crate) fn allow<T>(
        &mut self,
        connection: &Connection,
        callers: usize,
        commit: impl FnOnce() -> T,
    ) -> T {
        if callers >= CROWD {
            self.last_crowd = Some(Instant::now());
        }
        let is_crowded = self.last_crowd.is_some_and(|seen| seen.elapsed() < CROWD_LINGERS);
        set_threshold(connection, if is_crowded { self.pages_for_a_crowd } else { USUAL_PAGES });
        let answer = commit();
        set_threshold(connection, 0);
        answer
    }
}

fn set_threshold(connection: &Connection, pages: u32) {
    // A failure only changes which commit does the next checkpoint.
    let _ = connection.pragma_update(None, "wal_autocheckpoint", pages);
}
