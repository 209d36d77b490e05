//! What a user can choose about a store.

use std::{path::Path, time::Duration};

use lifecycle_core::Error;

use crate::SqliteStore;

/// Opens a [`SqliteStore`] with other settings than the defaults.
///
/// ```
/// use lifecycle_sqlite::{SqliteOptions, Synchronous};
/// use std::time::Duration;
///
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("ops.db");
/// let store = SqliteOptions::new()
///     .synchronous(Synchronous::Normal)
///     .busy_timeout(Duration::from_secs(60))
///     .open(path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SqliteOptions {
    pub(crate) synchronous: Synchronous,
    pub(crate) busy_timeout: Duration,
    pub(crate) inline: bool,
    pub(crate) max_size: Option<u64>,
    pub(crate) create: bool,
}

/// What an acknowledged write survives. These are SQLite's `synchronous` levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Synchronous {
    /// A crash of the process, and a power cut.
    #[default]
    Full,
    /// A crash of the process. A power cut may undo the latest commits, each of them whole.
    Normal,
    /// A crash of the process. A power cut may corrupt the file.
    Off,
}

impl SqliteOptions {
    /// The settings of [`SqliteStore::open`].
    pub fn new() -> Self {
        Self {
            synchronous: Synchronous::Full,
            busy_timeout: Duration::from_secs(10),
            inline: true,
            max_size: None,
            create: true,
        }
    }

    /// Sets what an acknowledged write survives. The default is [`Synchronous::Full`].
    pub fn synchronous(self, synchronous: Synchronous) -> Self {
        Self { synchronous, ..self }
    }

    /// Sets how long a call waits for another connection's lock before it fails as
    /// [`Locked`](lifecycle_core::StoreFault::Locked). The default is 10 seconds.
    pub fn busy_timeout(self, busy_timeout: Duration) -> Self {
        Self { busy_timeout, ..self }
    }

    /// Sets whether [small work](SqliteStore#what-runs-where) may run on the thread that polls
    /// it, as it does by default. Turn it off where a disk sync is too long to hold up that thread.
    pub fn inline(self, inline: bool) -> Self {
        Self { inline, ..self }
    }

    /// Refuses, as [`Full`](lifecycle_core::StoreFault::Full), a write of this store that would
    /// grow the file past `bytes`. The write-ahead log is not counted. The default is no cap.
    pub fn max_size(self, bytes: u64) -> Self {
        Self { max_size: Some(bytes), ..self }
    }

    /// Sets whether the file and the tables are created or migrated, as they are by default. With it
    /// off, the store opens as [`SqliteStore::open_existing`] does.
    pub fn create(self, create: bool) -> Self {
        Self { create, ..self }
    }

    /// Opens the store with these settings.
    ///
    /// # Errors
    ///
    /// As for [`SqliteStore::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<SqliteStore, Error> {
        SqliteStore::start(path.as_ref(), self)
    }
}

impl Default for SqliteOptions {
    fn default() -> Self {
        Self::new()
    }
}
