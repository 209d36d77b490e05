//! Whether a family still needs an operation.

use alloc::string::String;

use super::ancestry;
use crate::{
    Error,
    store::Store,
    tracker::untyped::{PAGE, UntypedTracker},
    untyped::Untyped,
};

impl<S: Store> UntypedTracker<S> {
    /// Why its family keeps an ended operation from being purged, if it does.
    pub(in crate::tracker::untyped) async fn family_reason_to_keep(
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
        let mut after = None::<(String, String)>;
        while operation.is_parent() {
            let last = after.as_ref().map(|(kind, id)| (kind.as_str(), id.as_str()));
            let mut page =
                self.store.children(self.kind(), operation.engine().id(), last, PAGE).await?;
            if page.iter().any(|child| !child.standing.has_ended()) {
                return Ok(Some("a child has not ended"));
            }
            let Some(child) = page.pop() else { break };
            after = Some((child.kind, child.id));
        }
        Ok(None)
    }
}
