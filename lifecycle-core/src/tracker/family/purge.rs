//! Whether a family still needs an operation.

use super::{ChildPages, ancestry};
use crate::{Error, operation::untyped::Untyped, store::Store, tracker::untyped::UntypedTracker};

impl<S: Store> UntypedTracker<S> {
    /// Why its family keeps an ended operation from being purged, if it does.
    pub(in crate::tracker) async fn family_reason_to_keep(
        &self,
        operation: &Untyped,
    ) -> Result<Option<&'static str>, Error> {
        if operation.needs_tending() {
            return Ok(Some("its children have still to be told to stop"));
        }
        if let Some(link) = operation.parent() {
            let policy = self.job_of(&link.kind).ok().map(|job| job.descriptor.policy);
            let parent = ancestry::parent(&self.store, link, policy).await??;
            if parent.is_some_and(|parent| !parent.is_final() || parent.needs_tending()) {
                return Ok(Some("its parent is open, or may be retried"));
            }
        }
        let Some(mut pages) = operation.standard().map(ChildPages::of) else { return Ok(None) };
        while let Some(page) = pages.next(&self.store).await? {
            if page.iter().any(|child| !child.standing.has_ended()) {
                return Ok(Some("a child has not ended"));
            }
        }
        Ok(None)
    }
}
