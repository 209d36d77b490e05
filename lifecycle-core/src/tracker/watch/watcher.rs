//! Following one operation as it changes.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::time::Duration;

use futures_lite::future::or;

use super::watchers::{Sighting, Subscription};
use crate::{
    Children, Error, Progress,
    base::{error::error, wire::Wire},
    engine::history::EntryData,
    operation::untyped::Untyped,
    store::Store,
    tracker::{
        commit::check_id,
        cursor, timer,
        untyped::{PAGE, UntypedTracker},
    },
};

/// A [`WatchUpdate`](crate::WatchUpdate) with the job's type left out.
pub(in crate::tracker) struct UntypedUpdate {
    pub operation: Box<Untyped>,
    pub entries: Vec<EntryData>,
    pub cursor: String,
}

/// What a watcher is shown that can change without a history entry.
type Unlogged = (Option<Progress>, Option<Children>);

/// One watcher's place in one operation.
pub(in crate::tracker) struct Watcher {
    id: String,
    subscription: Subscription,
    /// The cursor to resume from, until the operation has been read to check it.
    resumed_from: Option<String>,
    /// The last entry that has been handed over.
    last_entry: u64,
    shown: Option<Unlogged>,
    /// Whether there is more to hand over without waiting for a change.
    is_behind: bool,
    is_over: bool,
}

impl Watcher {
    pub fn new<S>(
        tracker: &UntypedTracker<S>,
        id: &str,
        after: Option<&str>,
    ) -> Result<Self, Error> {
        check_id(id)?;
        let after = after.map(|text| cursor::trimmed(text, "operation")).transpose()?;
        Ok(Self {
            id: id.into(),
            subscription: tracker.job.watchers.subscribe(id),
            resumed_from: after.map(Into::into),
            last_entry: 0,
            shown: None,
            is_behind: true,
            is_over: false,
        })
    }

    /// Reads the operation. Any change from now on ends [`changed`](Self::changed).
    pub async fn read(
        &mut self,
        tracker: &UntypedTracker<impl Store>,
    ) -> Result<Box<Untyped>, Error> {
        let polled = self.subscription.begin_read();
        let mut operation = tracker.job.get(&tracker.store, &self.id).await?;
        if !polled.is_some_and(|polled| polled.lend_counts(&mut operation)) {
            tracker.count_children([&mut *operation].into_iter()).await?;
        }
        self.subscription.end_read(Sighting::of(&operation));
        Ok(operation)
    }

    /// Waits up to `limit` for the operation to change, and says whether it may have.
    pub async fn changed(&self, tracker: &UntypedTracker<impl Store>, limit: Duration) -> bool {
        let change = async {
            self.subscription.changed(&tracker.store, tracker.kind()).await;
            true
        };
        or(change, async {
            timer::sleep(limit).await;
            false
        })
        .await
    }

    /// The next update; `None` after the operation's ending, or after an error.
    pub async fn next(
        &mut self,
        tracker: &UntypedTracker<impl Store>,
    ) -> Option<Result<UntypedUpdate, Error>> {
        while !self.is_over {
            if !self.is_behind {
                self.subscription.changed(&tracker.store, tracker.kind()).await;
            }
            if let Some(update) = self.look(tracker).await.transpose() {
                self.is_over |= update.is_err();
                return Some(update);
            }
        }
        None
    }

    /// `None` if nothing has changed that a watcher is shown, as after a heartbeat.
    async fn look(
        &mut self,
        tracker: &UntypedTracker<impl Store>,
    ) -> Result<Option<UntypedUpdate>, Error> {
        let operation = self.read(tracker).await?;
        let (engine, mut scope) = (operation.engine(), Vec::new());
        ((engine.kind(), engine.id()), engine.summary().created_at()).put(&mut scope);
        if let Some(text) = self.resumed_from.take() {
            self.last_entry = cursor::open(&scope, &text, "operation")?;
        }
        let Some(unseen) = engine.summary().last_entry().checked_sub(self.last_entry) else {
            return Err(error!(
                InvalidInput,
                "the cursor is past the end of the history; start again without it"
            ));
        };
        let wanted = unseen.min(PAGE as u64);
        let entries = if wanted > 0 {
            tracker.history(&self.id, self.last_entry, wanted as usize).await?
        } else {
            Vec::new()
        };
        if entries.len() as u64 != wanted {
            return Err(error!(
                Corrupt,
                "the stored log of {} {:?} is shorter than its head says",
                engine.kind(),
                self.id
            ));
        }
        self.last_entry += wanted;
        self.is_behind = wanted < unseen;
        self.is_over = engine.has_ended() && !self.is_behind;

        let unlogged = (
            operation.standard().and_then(|it| it.progress()).cloned(),
            operation.children().copied(),
        );
        let is_news = !entries.is_empty() || self.shown.as_ref() != Some(&unlogged);
        self.shown = Some(unlogged);
        let cursor = cursor::seal(&scope, &self.last_entry);
        Ok(is_news.then_some(UntypedUpdate { operation, entries, cursor }))
    }
}
