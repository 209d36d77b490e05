//! Reading down a family.

use alloc::{boxed::Box, string::String, vec::Vec};

use super::censuses;
use crate::{
    Error,
    family::{Census, Standing},
    standard::StandardView,
    store::{Child, Store},
    tracker::untyped::{PAGE, UntypedTracker},
    untyped::Untyped,
};

/// A walk through the rows of one parent's children, of every round.
pub(super) struct ChildPages<'a> {
    parent: StandardView<'a>,
    after: Option<(String, String)>,
    is_done: bool,
}

impl<'a> ChildPages<'a> {
    pub fn of(parent: StandardView<'a>) -> Self {
        Self { parent, after: None, is_done: !parent.is_parent() }
    }

    pub async fn next<H: Store + ?Sized>(
        &mut self,
        store: &H,
    ) -> Result<Option<Vec<Child>>, Error> {
        if self.is_done {
            return Ok(None);
        }
        let engine = self.parent.engine();
        let after = self.after.as_ref().map(|(kind, id)| (kind.as_str(), id.as_str()));
        let page = store.children(engine.kind(), engine.id(), after, PAGE).await?;
        self.after = page.last().map(|child| (child.kind.clone(), child.id.clone()));
        self.is_done = page.len() < PAGE;
        Ok(Some(page))
    }
}

/// Reads a tracker's relatives through `store`, which may be a session of the tracker's own.
pub(in crate::tracker::untyped) struct FamilyReader<'a, S, H: ?Sized> {
    pub tracker: &'a UntypedTracker<S>,
    pub store: &'a H,
}

impl<S, H: Store + ?Sized> FamilyReader<'_, S, H> {
    /// Counts as many of a parent's children as it takes to decide its join.
    pub(super) async fn census(&self, parent: StandardView<'_>) -> Result<Census, Error> {
        let (kind, asked) = (parent.engine().kind(), [(parent.engine().id(), parent.round())]);
        Ok(censuses(self.store, kind, &asked, parent.census_cap()).await?.pop().unwrap_or_default())
    }

    /// The child that a row names. The inner error says why this host cannot read it.
    pub(super) async fn child(
        &self,
        row: &Child,
    ) -> Result<Result<Option<Box<Untyped>>, Error>, Error> {
        let job = match self.tracker.job_of(&row.kind) {
            Ok(job) => job,
            Err(unknown) => return Ok(Err(unknown)),
        };
        let found = job.load(self.store, &[&row.id]).await?.pop().unwrap_or(Ok(None));
        Ok(found.map(|found| found.map(|it| it.operation)))
    }

    /// A child of the parent's current round that has this standing.
    pub(super) async fn child_with(
        &self,
        parent: StandardView<'_>,
        standing: Standing,
    ) -> Result<Option<Child>, Error> {
        let mut pages = ChildPages::of(parent);
        while let Some(page) = pages.next(self.store).await? {
            for row in page.into_iter().filter(|row| row.standing == standing) {
                // A row does not say its round, so after the first only the child can tell.
                let counts = parent.round() == 0
                    || matches!(self.child(&row).await?, Ok(Some(it)) if it.counts_for(parent));
                if counts {
                    return Ok(Some(row));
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
