//! A page of operations, read from the ids that an index gave.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::fmt;

use crate::{
    Error, ErrorKind, Snapshot, Timestamp,
    operation::untyped::Untyped,
    store::Query,
    tracker::untyped::{PAGE, UntypedTracker},
};

/// One page from [`search`](crate::Tracker::search) or [`due`](crate::Tracker::due).
#[must_use]
pub struct Page<J> {
    operations: Vec<Snapshot<J>>,
    unreadable: Vec<(String, Error)>,
    next: Option<String>,
}

impl<J> Page<J> {
    pub(in crate::tracker) fn new(
        UntypedPage { operations, unreadable, next }: UntypedPage,
    ) -> Self {
        Self { operations: operations.into_iter().map(Snapshot::new).collect(), unreadable, next }
    }

    /// The operations. There may be fewer than were asked for even when more follow.
    pub fn operations(&self) -> &[Snapshot<J>] {
        &self.operations
    }

    /// Takes the operations, the rows that could not be read, and [`next`](Self::next).
    #[expect(clippy::type_complexity, reason = "an alias would be one more public name")]
    pub fn into_parts(self) -> (Vec<Snapshot<J>>, Vec<(String, Error)>, Option<String>) {
        (self.operations, self.unreadable, self.next)
    }

    /// The rows of this page that could not be read, by id.
    pub fn unreadable(&self) -> &[(String, Error)] {
        &self.unreadable
    }

    /// What to pass as `after` for the next page; `None` on the last.
    pub fn next(&self) -> Option<&str> {
        self.next.as_deref()
    }
}

impl<J> fmt::Debug for Page<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Page")
            .field("operations", &self.operations)
            .field("unreadable", &self.unreadable)
            .field("next", &self.next)
            .finish()
    }
}

/// A [`Page`] with its job's type left out.
#[derive(Default)]
pub(in crate::tracker) struct UntypedPage {
    #[expect(clippy::vec_box, reason = "each box goes on into a handle")]
    pub operations: Vec<Box<Untyped>>,
    pub unreadable: Vec<(String, Error)>,
    pub next: Option<String>,
}

impl UntypedPage {
    /// How many it holds, readable or not.
    pub(in crate::tracker) fn len(&self) -> usize {
        self.operations.len() + self.unreadable.len()
    }

    /// Adds what an index found, unless it has since stopped matching.
    pub(in crate::tracker) fn add(
        &mut self,
        id: &str,
        read: Result<Box<Untyped>, Error>,
        matches: impl Fn(&Untyped) -> bool,
    ) {
        match read {
            Ok(operation) if matches(&operation) => self.operations.push(operation),
            Err(error) if error.kind() != ErrorKind::Purged => {
                self.unreadable.push((id.into(), error))
            }
            _ => {}
        }
    }
}

impl<S: Query> UntypedTracker<S> {
    pub async fn due(&self, time: Timestamp, limit: usize) -> Result<UntypedPage, Error> {
        let (mut found, mut last) = (UntypedPage::default(), None::<(Timestamp, String)>);
        // An unreadable row stays due, and must not hide those behind it.
        while let wanted @ 1.. = limit.saturating_sub(found.operations.len()) {
            let asked = if last.is_none() { wanted } else { wanted.max(PAGE) };
            let after = last.as_ref().map(|(time, id)| (*time, id.as_str()));
            let due = self.store.due(self.kind(), time, after, asked).await?;
            let is_last = due.len() < asked;
            last = due.last().cloned();
            let ids = due.into_iter().map(|(_, id)| id).collect();
            let page = self.page(ids, |op| op.due_at().is_some_and(|due| due <= time)).await?;
            found.operations.extend(page.operations.into_iter().take(wanted));
            found
                .unreadable
                .extend(page.unreadable.into_iter().take(limit - found.unreadable.len()));
            if is_last {
                break;
            }
        }
        Ok(found)
    }

    /// Reads what an index found, leaving out what has since stopped matching.
    async fn page(
        &self,
        ids: Vec<String>,
        matches: impl Fn(&Untyped) -> bool,
    ) -> Result<UntypedPage, Error> {
        let mut page = UntypedPage::default();
        if ids.is_empty() {
            return Ok(page);
        }
        let read = self
            .job
            .get_many(&self.store, &ids.iter().map(String::as_str).collect::<Vec<_>>())
            .await?;
        ids.iter().zip(read).for_each(|(id, read)| page.add(id, read, &matches));
        Ok(page)
    }
}
