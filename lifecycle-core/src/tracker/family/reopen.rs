//! Passing a parent's `rerun` on to its children. Each that is a parent too then does the same.

use alloc::vec::Vec;

use super::{ChildPages, Follower};
use crate::{
    By, Error,
    rules::{family::Standing, standard::StandardView},
    store::Store,
    tracker::{commit::Expect, job_type::JobType},
};

impl<S: Store> Follower<'_, S> {
    /// Reopens the children that the parent's rerun has not reached. It is safe to repeat: a child
    /// records which rerun has reached it.
    pub(super) async fn pass_on_rerun(
        &mut self,
        job: &JobType,
        parent: StandardView<'_>,
    ) -> Result<(), Error> {
        let Some(rerun) = parent.reopening() else { return Ok(()) };
        let (tracker, by) = (self.tracker, By::new(&rerun.actor));
        let (mut pages, mut has_reached_all) = (ChildPages::of(parent), true);
        while let Some(mut page) = pages.next(&tracker.store).await? {
            page.retain(|child| child.standing != Standing::Succeeded);
            for siblings in page.chunk_by(|a, b| a.kind == b.kind) {
                let of_kind = tracker.job_of(&siblings[0].kind)?;
                let ids: Vec<&str> = siblings.iter().map(|child| child.id.as_str()).collect();
                let written = tracker.transact_as(&of_kind, &ids, Expect::Anything, |_, draft| {
                    let origin = by.resolve(Some(draft.now()))?;
                    draft.existing()?.take_rerun(parent, &origin)
                });
                let written = written.await;
                let mut children = written.0.iter().flatten();
                has_reached_all &= !children.any(|it| it.operation.awaits_rerun_of(parent));
                has_reached_all &= self.absorb(&of_kind, &ids, written);
            }
        }
        if has_reached_all {
            let ids = [parent.engine().id()];
            let written = tracker.transact_as(job, &ids, Expect::Anything, |_, draft| {
                draft.existing().map(|parent| parent.note_reopened(rerun.attempt))
            });
            let written = written.await;
            self.absorb(job, &ids, written);
        }
        Ok(())
    }
}
