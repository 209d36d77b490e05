//! Has the processes that share a file take turns at claiming, so that they do not race for the same
//! work.
//!
//! A turn is a lock on an empty file beside the database. It only saves lost races, so a process
//! that cannot have it goes on without.

use std::{
    fs::{File, TryLockError},
    sync::{Arc, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use rusqlite::Connection;

use crate::connect::Backoff;

/// The process whose turn it is may have been stopped.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// This process's turn, if it has one. Its job types share it, and so never wait for each other.
#[derive(Default)]
pub(crate) struct Turns(Mutex<Weak<File>>);

impl Turns {
    /// Blocks until it is this process's turn, which lasts until the file is dropped.
    pub(crate) fn take(&self, database: &Connection) -> Option<Arc<File>> {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(turn) = current.upgrade() {
            return Some(turn);
        }
        let path = format!("{}-claims", database.path().filter(|path| !path.is_empty())?);
        let file = File::open(&path).or_else(|_| File::create(&path)).ok()?;
        let (began, mut backoff) = (Instant::now(), Backoff::new());
        while let Err(refusal) = file.try_lock() {
            if !matches!(refusal, TryLockError::WouldBlock) || began.elapsed() > LONGEST_WAIT {
                return None;
            }
            backoff.sleep();
        }
        let turn = Arc::new(file);
        *current = Arc::downgrade(&turn);
        Some(turn)
    }
}
