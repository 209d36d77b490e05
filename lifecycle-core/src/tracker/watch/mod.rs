//! An operation's changes as a stream.

mod wait;
mod watcher;
mod watchers;

use alloc::{string::String, vec::Vec};
use core::{
    fmt,
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll},
};

use futures_lite::{Stream, StreamExt, stream};

pub use wait::Waited;
pub(super) use watchers::Watchers;

use self::watcher::{UntypedUpdate, Watcher};
use super::Tracker;
use crate::{Entry, Error, Lifecycle, Snapshot, store::Store};

/// A `Stream` of one operation's [updates](WatchUpdate), from [`Tracker::watch`].
#[must_use = "it reads nothing until it is polled"]
pub struct Watch<J> {
    updates: stream::Boxed<Result<UntypedUpdate, Error>>,
    job: PhantomData<fn() -> J>,
}

/// One item of a [`Watch`]: the operation, and the entries added since the last item.
pub struct WatchUpdate<J: Lifecycle> {
    operation: Snapshot<J>,
    entries: Vec<Entry<J::State>>,
    cursor: String,
}

impl<J: Lifecycle, S: Store + Clone + Send + Sync + 'static> Tracker<J, S> {
    /// Follows an operation until it ends. The first update comes at once, and another whenever there
    /// is a new entry, or its progress or its children's counts have changed. No entry is skipped.
    ///
    /// To go on from an earlier watch, pass its last [cursor](WatchUpdate::cursor) as `after`.
    ///
    /// A write through this tracker or a clone arrives at once. Any other is found by polling, up
    /// to ten times a second. One poll serves all the watchers of this tracker and its clones.
    /// So are a parent's counts, while its children change more often than once a second.
    ///
    /// ```
    /// # use lifecycle_core::{Lifecycle, MemoryStore, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "export")]
    /// # struct Export;
    /// # let exports = Tracker::new(MemoryStore::default());
    /// # block_on(async {
    /// # exports.create("export-42", &Export, "api").await?;
    /// # exports.update("export-42", |op| op.cancel("api")).await?;
    /// let mut watch = exports.watch("export-42", None);
    /// while let Some(update) = watch.next_update().await? {
    ///     println!("{}", update.operation().status(exports.now()));
    /// }
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// An error is the stream's last item: one of [`get`](Self::get), or
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a cursor that is damaged or comes from
    /// another operation.
    pub fn watch(&self, id: &str, after: Option<&str>) -> Watch<J> {
        let start = match Watcher::new(&self.untyped, id, after) {
            Ok(watcher) => (watcher, self.untyped.clone()),
            Err(error) => {
                return Watch { updates: stream::once(Err(error)).boxed(), job: PhantomData };
            }
        };
        let updates = stream::unfold(start, |(mut watcher, tracker)| async move {
            Some((watcher.next(&tracker).await?, (watcher, tracker)))
        });
        Watch { updates: updates.fuse().boxed(), job: PhantomData }
    }
}

impl<J: Lifecycle> Watch<J> {
    /// Waits for the next update; `None` once the operation has ended. If this future is dropped, no
    /// update is lost.
    pub async fn next_update(&mut self) -> Result<Option<WatchUpdate<J>>, Error> {
        self.next().await.transpose()
    }
}

impl<J: Lifecycle> Stream for Watch<J> {
    type Item = Result<WatchUpdate<J>, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.updates.poll_next(context).map_ok(|UntypedUpdate { operation, entries, cursor }| {
            WatchUpdate {
                operation: Snapshot::new(operation),
                entries: entries.into_iter().map(Entry::new).collect(),
                cursor,
            }
        })
    }
}

impl<J: Lifecycle> WatchUpdate<J> {
    /// The operation as it stands. While a long history is being caught up, it is ahead of the entries.
    pub fn operation(&self) -> &Snapshot<J> {
        &self.operation
    }

    /// The entries since the last update, up to 256 of them.
    pub fn entries(&self) -> &[Entry<J::State>] {
        &self.entries
    }

    /// Where to resume after this update. It is safe in a URL, and as a server-sent event's id.
    pub fn cursor(&self) -> &str {
        &self.cursor
    }
}

impl<J> fmt::Debug for Watch<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").finish_non_exhaustive()
    }
}

impl<J: Lifecycle> fmt::Debug for WatchUpdate<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WatchUpdate")
            .field("operation", &self.operation)
            .field("entries", &self.entries)
            .field("cursor", &self.cursor)
            .finish()
    }
}
