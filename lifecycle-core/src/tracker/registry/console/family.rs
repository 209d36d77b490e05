//! What an operation's relatives say of it.

use alloc::{string::String, vec::Vec};

use super::{AnyJobType, AnyOperation};
use crate::{
    Error, Search, StateInfo,
    base::error::error,
    operation::untyped::Untyped,
    rules::family::Standing,
    tracker::family::{Ancestry, Consent, Venture},
};

impl AnyJobType {
    /// The kind and id of a child that has failed, for good if any has.
    pub async fn failed_child(
        &self,
        AnyOperation(parent): &AnyOperation,
    ) -> Result<Option<(String, String)>, Error> {
        let Some((parent, children)) = parent.standard().zip(parent.children()) else {
            return Ok(None);
        };
        let suspects = [Standing::FailedForGood, Standing::Failed];
        let Some(standing) = suspects.into_iter().find(|it| children.census().of(*it) > 0) else {
            return Ok(None);
        };
        let child = self.tracker.family().child_with(parent, standing).await?;
        Ok(child.map(|child| (child.kind, child.id)))
    }

    /// How many operations the search finds in each state that has any.
    pub async fn count_each_state(&self, search: &Search) -> Result<Vec<(StateInfo, u64)>, Error> {
        let mut counts = self.tracker.count_by_state(&search.criteria).await?;
        counts.retain(|(state, count)| *count > 0 && self.machine().contains(*state));
        counts.sort_by_key(|(state, _)| state.0);
        Ok(counts.into_iter().map(|(state, count)| (self.machine().info(state), count)).collect())
    }

    /// Why the family would refuse or undo what has been done to `changed`, a copy of `before`.
    pub(super) async fn objection(
        &self,
        before: &Untyped,
        changed: &Untyped,
    ) -> Result<Option<Error>, Error> {
        let is_reopened = before.engine().has_ended() && !changed.engine().has_ended();
        let venture = Venture::of(changed, before.baseline());
        let Some(venture) = venture.or(is_reopened.then_some(Venture::Work)) else {
            return Ok(None);
        };
        let (family, ancestry) = (self.tracker.family(), &mut Ancestry::default());
        Ok(match family.consent(venture, changed, ancestry).await? {
            Consent::Given => None,
            Consent::Refused(error) => Some(error),
            Consent::CalledOff(actor) => Some(error!(
                CancelRequested,
                "it would be canceled again, because {actor:?} canceled an ancestor; rerun that instead"
            )),
        })
    }
}
