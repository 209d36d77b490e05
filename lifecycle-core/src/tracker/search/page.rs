//! Finding operations through a store's indexes.

use alloc::{boxed::Box, string::String, vec::Vec};

use crate::{
    Error, ErrorKind, Timestamp,
    machine::Tag,
    operation::untyped::Untyped,
    store::{Query, Selector},
    tracker::{
        commit::{check_id, check_limit},
        untyped::UntypedTracker,
    },
};

/// One page of a list.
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

fn selects(selector: &Selector<'_>, operation: &Untyped) -> bool {
    match *selector {
        Selector::All => true,
        Selector::State(tag) => operation.engine().state().0 == tag,
        Selector::Cause(cause) => operation.cause() == Some(cause),
        Selector::UnsettledEffects => operation.ledger().unsettled().is_some(),
        Selector::Reference { name, value } => operation.engine().has_reference(name, value),
    }
}

impl<S: Query> UntypedTracker<S> {
    /// A selector for each state that has, or has not, ended.
    pub(in crate::tracker) fn states(&self, have_ended: bool) -> Vec<Selector<'static>> {
        let states =
            self.job.descriptor.machine.states().filter(|it| it.is_terminal() == have_ended);
        states.map(|state| Selector::State(state.tag())).collect()
    }

    /// A selector for each state that stored operations are in and their machine no longer has.
    pub async fn removed_states(&self) -> Result<Vec<Selector<'static>>, Error> {
        let machine = self.job.descriptor.machine;
        if machine.is_standard() {
            return Ok(Vec::new());
        }
        let tags = self.store.state_tags(self.kind()).await?.unwrap_or_default();
        Ok(tags
            .into_iter()
            .filter(|tag| !machine.contains(Tag(*tag)))
            .map(Selector::State)
            .collect())
    }

    /// Up to `limit` operations that any of `selectors` selects, by id, starting above `after`.
    pub async fn list(
        &self,
        selectors: &[Selector<'_>],
        after: Option<&str>,
        limit: usize,
    ) -> Result<UntypedPage, Error> {
        check_limit(limit)?;
        after.map_or(Ok(()), check_id)?;
        let mut ids = Vec::new();
        for selector in selectors {
            ids.extend(
                self.store.list(self.kind(), *selector, after, limit.saturating_add(1)).await?,
            );
        }
        ids.sort_unstable();
        ids.dedup();
        let has_more = ids.len() > limit;
        ids.truncate(limit);
        let next = ids.last().filter(|_| has_more).cloned();
        let page = self.page(ids, |op| selectors.iter().any(|it| selects(it, op))).await?;
        Ok(UntypedPage { next, ..page })
    }

    /// Counts by `selectors` that do not overlap.
    pub async fn count(&self, selectors: &[Selector<'_>]) -> Result<u64, Error> {
        let mut count = 0;
        for selector in selectors {
            count += self.store.count(self.kind(), *selector).await?;
        }
        Ok(count)
    }

    pub async fn due(&self, time: Timestamp, limit: usize) -> Result<UntypedPage, Error> {
        let (mut found, mut last) = (UntypedPage::default(), None::<(Timestamp, String)>);
        // An unreadable row or a waiting parent stays due, and must not hide those behind it.
        while let wanted @ 1.. = limit.saturating_sub(found.operations.len()) {
            let asked =
                if last.is_none() { wanted } else { wanted.max(crate::tracker::untyped::PAGE) };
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
