//! Asking a parent's children to stop. Each that is a parent too then does the same.

use alloc::vec::Vec;

use super::{ChildPages, Follower};
use crate::{
    By, Error,
    rules::{
        family::Standing,
        standard::{Halt, StandardView},
    },
    store::{Child, Store},
    tracker::{commit::Expect, job_type::JobType},
};

impl<S: Store> Follower<'_, S> {
    /// Asks the parent's children to stop, if it has a halt that has not reached them all. It is
    /// safe to repeat.
    ///
    /// A child that is created after the parent was read is stopped in its creation.
    pub(super) async fn pass_on_halt(
        &mut self,
        job: &JobType,
        parent: StandardView<'_>,
    ) -> Result<(), Error> {
        let Some((halt, actor)) = parent.untold_halt() else { return Ok(()) };
        let (tracker, by) = (self.tracker, By::new(actor));
        let spares_failures = halt == Halt::JoinBroken && !parent.counts_only_final_failures();
        let is_reached = |standing: Standing, is_parent: bool| {
            !standing.has_ended()
                || (standing == Standing::Failed && !spares_failures)
                || (is_parent && halt == Halt::Canceled)
        };
        let (mut pages, mut has_reached_all) = (ChildPages::of(parent), true);
        while let Some(page) = pages.next(&tracker.store).await? {
            let to_stop: Vec<&Child> = page
                .iter()
                .filter(|it| !it.is_detached && is_reached(it.standing, it.is_parent))
                .collect();
            for siblings in to_stop.chunk_by(|a, b| a.kind == b.kind) {
                let of_kind = tracker.job_of(&siblings[0].kind)?;
                let ids: Vec<&str> = siblings.iter().map(|child| child.id.as_str()).collect();
                let written = tracker.transact_as(&of_kind, &ids, Expect::Anything, |_, draft| {
                    let (origin, child) = (by.resolve(Some(draft.now()))?, draft.existing()?);
                    // The parent may have been run again since it was read.
                    let applies = child.is_child_of(parent)
                        && child.parent().is_some_and(|link| !link.is_detached)
                        && child.reopened_for() <= parent.engine().attempt();
                    if applies && is_reached(child.standing(), child.is_parent()) {
                        child.call_off(&origin)
                    } else {
                        Ok(())
                    }
                });
                let written = written.await;
                has_reached_all &= self.absorb(&of_kind, &ids, written);
            }
        }
        if has_reached_all {
            self.note_told(job, parent, halt).await;
        }
        Ok(())
    }

    /// Records that `halt` has reached every child, so that sweeps stop passing it on. `then` is
    /// the parent as it was read before the walk.
    async fn note_told(&mut self, job: &JobType, then: StandardView<'_>, halt: Halt) {
        let ids = [then.engine().id()];
        let written = self.tracker.transact_as(job, &ids, Expect::Anything, |_, draft| {
            let parent = draft.existing()?;
            let untold =
                parent.standard().and_then(StandardView::untold_halt).map(|(halt, _)| halt);
            if untold == Some(halt) && parent.engine().attempt() == then.engine().attempt() {
                parent.note_told(halt);
            }
            Ok(())
        });
        let written = written.await;
        self.absorb(job, &ids, written);
    }
}
