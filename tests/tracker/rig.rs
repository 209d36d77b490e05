//! A job type, and a tracker for it on each store.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
    time::Duration,
};

use lifecycle_core::{
    Claim, Error, ErrorKind, HasOutbox, Lifecycle, ManualClock, MemoryStore, Snapshot, Standard,
    State, Timestamp, Tracker,
    store::{FullStore, Limits, Outbox, Store},
};
use lifecycle_sqlite::{SqliteOptions, Synchronous};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::{
    map::{Map, TIGHT},
    meddler::Meddler,
};

#[derive(Lifecycle, Serialize, Deserialize, Debug, Default, PartialEq)]
#[lifecycle(kind = "export", outbox, output = String, checkpoint = u32, deadlines(silence = 60s))]
pub struct Export {
    pub rows: u32,
}

pub const JOB: Export = Export { rows: 7 };
pub const START: Timestamp = Timestamp::from_unix_micros(1_800_000_000_000_000);
pub const MINUTE: Duration = Duration::from_secs(60);

pub type Exports = Tracker<Export, Meddler>;

/// A tracker with an outbox, a hook and a manual clock, on a store that a test can meddle with.
pub struct Rig {
    pub exports: Exports,
    pub store: Meddler,
    pub clock: ManualClock,
    hooked: Arc<Mutex<Vec<String>>>,
    pub directory: TempDir,
}

impl Rig {
    pub fn memory() -> Self {
        Self::on(Arc::new(MemoryStore::new()), TempDir::new().unwrap())
    }

    pub fn ordered() -> Self {
        // One test announces 300 moves in a single update.
        let limits = Limits { batch_keys: 2000, ..TIGHT };
        Self::on(Arc::new(Map::new(limits).store()), TempDir::new().unwrap())
    }

    pub fn sqlite() -> Self {
        let directory = TempDir::new().unwrap();
        let options = SqliteOptions::new().synchronous(Synchronous::Normal);
        Self::on(Arc::new(options.open(directory.path().join("ops.db")).unwrap()), directory)
    }

    fn on(store: Arc<dyn FullStore>, directory: TempDir) -> Self {
        let (store, clock) = (Meddler::new(store), ManualClock::new(START));
        let hooked = Arc::new(Mutex::new(Vec::new()));
        let calls = hooked.clone();
        let exports =
            Exports::new(store.clone()).with_clock(clock.clone()).with_hook(move |op, entry| {
                calls.lock().unwrap().push(format!("{} {}", op.id(), entry.state()))
            });
        Self { exports, store, clock, hooked, directory }
    }

    /// Takes the hook's calls so far, each as "id state".
    pub fn hooked(&self) -> Vec<String> {
        std::mem::take(&mut self.hooked.lock().unwrap())
    }

    pub async fn create(&self, id: &str) {
        self.exports.create(id, &JOB, "api").await.unwrap();
    }

    pub async fn running(&self, id: &str) -> Claim<Export> {
        self.create(id).await;
        self.exports.claim(id, "worker-1").await.unwrap().into_value().claimed().unwrap()
    }

    pub async fn completed(&self, id: &str) {
        self.running(id).await.complete(&self.exports, "done".into()).await.unwrap();
    }

    pub async fn get(&self, id: &str) -> Snapshot<Export> {
        self.exports.get(id).await.unwrap()
    }
}

/// The state after each entry of an operation's stored history.
pub async fn states(exports: &Tracker<impl Standard, impl Store>, id: &str) -> Vec<State> {
    exports.get_with_history(id).await.unwrap().history().map(|entry| entry.state()).collect()
}

/// Empties the outbox, and gives each move as "id state".
pub async fn delivered<J: HasOutbox<State: ToString>>(
    tracker: &Tracker<J, impl Outbox>,
) -> Vec<String> {
    let mut moves = Vec::new();
    let tally =
        tracker.deliver_with(lifecycle_core::Delivery::new().concurrency(1), |id, entry| {
            moves.push([id, entry.state().to_string()].join(" "));
            async { Ok(()) }
        });
    assert_eq!(tally.await.unwrap().done(), moves.len() as u64);
    moves
}

#[track_caller]
pub fn refusal(result: Result<impl Debug, Error>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// Makes a test for each store of each `async fn(Rig)`.
macro_rules! on_each_store {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn memory() {
                lifecycle_core::block_on(super::$test(crate::rig::Rig::memory()));
            }

            #[test]
            fn ordered() {
                lifecycle_core::block_on(super::$test(crate::rig::Rig::ordered()));
            }

            #[test]
            fn sqlite() {
                lifecycle_core::block_on(super::$test(crate::rig::Rig::sqlite()));
            }
        }
    )+};
}
pub(crate) use on_each_store;
