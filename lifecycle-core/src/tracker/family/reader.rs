//! Reading down a family.

use alloc::{string::String, vec::Vec};

use super::censuses;
use crate::{
    Error,
    base::limits::MAX_ANCESTORS,
    rules::{
        family::{Census, Standing},
        standard::StandardView,
    },
    store::{Child, Store},
    tracker::{
        commit::Lookup,
        untyped::{PAGE, UntypedTracker},
    },
};

/// A walk through the rows of one parent's children, of every round.
pub(super) struct ChildPages {
    kind: String,
    id: String,
    after: Option<(String, String)>,
    is_done: bool,
}

impl ChildPages {
    pub fn of(parent: StandardView<'_>) -> Self {
        let (kind, id) = (parent.engine().kind().into(), parent.engine().id().into());
        Self { is_done: !parent.is_parent(), ..Self::under(kind, id) }
    }

    fn under(kind: String, id: String) -> Self {
        Self { kind, id, after: None, is_done: false }
    }

    pub async fn next<H: Store + ?Sized>(
        &mut self,
        store: &H,
    ) -> Result<Option<Vec<Child>>, Error> {
        if self.is_done {
            return Ok(None);
        }
        let after = self.after.as_ref().map(|(kind, id)| (kind.as_str(), id.as_str()));
        let page = store.children(&self.kind, &self.id, after, PAGE).await?;
        self.after = page.last().map(|child| (child.kind.clone(), child.id.clone()));
        self.is_done = page.len() < PAGE;
        Ok(Some(page))
    }
}

/// Reads a tracker's relatives through `store`, which may be a session of the tracker's own.
pub(in crate::tracker) struct FamilyReader<'a, S, H: ?Sized> {
    pub tracker: &'a UntypedTracker<S>,
    pub store: &'a H,
}

impl<S, H: Store + ?Sized> FamilyReader<'_, S, H> {
    /// Counts as many of a parent's children as it takes to decide its join.
    pub(super) async fn census(&self, parent: StandardView<'_>) -> Result<Census, Error> {
        let (kind, asked) = (parent.engine().kind(), [(parent.engine().id(), parent.round())]);
        Ok(censuses(self.store, kind, &asked, parent.census_cap()).await?.pop().unwrap_or_default())
    }

    /// The children that these rows of one kind name. There are none if this host lacks their job type.
    pub(super) async fn children(&self, rows: &[Child]) -> Result<Vec<Lookup>, Error> {
        let Some(Ok(job)) = rows.first().map(|row| self.tracker.job_of(&row.kind)) else {
            return Ok(Vec::new());
        };
        job.load(self.store, &rows.iter().map(|row| row.id.as_str()).collect::<Vec<_>>()).await
    }

    /// Whether a descendant that its halt reaches, of any round, has not ended.
    pub async fn has_descendant_at_work(&self, ancestor: StandardView<'_>) -> Result<bool, Error> {
        let mut walks = Vec::from([(ChildPages::of(ancestor), 1)]);
        while let Some((mut pages, depth)) = walks.pop() {
            while let Some(page) = pages.next(self.store).await? {
                for child in page.into_iter().filter(|child| !child.is_detached) {
                    if !child.standing.has_ended() {
                        return Ok(true);
                    }
                    // A row outlasts its child, whose id another may have taken, so rows can form a cycle.
                    if child.is_parent && depth < MAX_ANCESTORS {
                        walks.push((ChildPages::under(child.kind, child.id), depth + 1));
                    }
                }
            }
        }
        Ok(false)
    }

    /// A child of the parent's current round that has this standing.
    pub async fn child_with(
        &self,
        parent: StandardView<'_>,
        standing: Standing,
    ) -> Result<Option<Child>, Error> {
        let mut pages = ChildPages::of(parent);
        while let Some(mut page) = pages.next(self.store).await? {
            page.retain(|row| row.standing == standing);
            // A row does not say its round, so after the first only the child can tell.
            if parent.round() == 0 && !page.is_empty() {
                return Ok(page.into_iter().next());
            }
            for rows in page.chunk_by(|a, b| a.kind == b.kind) {
                let counts =
                    |it: &Lookup| matches!(it, Ok(Some(it)) if it.operation.counts_for(parent));
                if let Some(index) = self.children(rows).await?.iter().position(counts) {
                    return Ok(rows.get(index).cloned());
                }
            }
        }
        Ok(None)
    }

    /// A child to name for the broken join that `census` shows.
    pub(super) async fn culprit(
        &self,
        parent: StandardView<'_>,
        census: Census,
    ) -> Result<Option<Child>, Error> {
        match parent.standing_to_blame(census) {
            Some(standing) => self.child_with(parent, standing).await,
            None => Ok(None),
        }
    }
}
