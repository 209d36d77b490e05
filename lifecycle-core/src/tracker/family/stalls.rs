//! Finding the joins that no child will decide, or that nobody has.

use alloc::{collections::BTreeMap, vec::Vec};

use super::censuses;
use crate::{
    Error, Timestamp,
    rules::{
        family::Census,
        standard::{Obstacle, StandardView},
    },
    store::Store,
    tracker::untyped::UntypedTracker,
};

impl<S: Store> UntypedTracker<S> {
    /// The ids of those among these operations that still wait at a join which their children have
    /// decided.
    pub(in crate::tracker) async fn overlooked_joins<'a>(
        &self,
        mut parents: Vec<StandardView<'a>>,
    ) -> Result<Vec<&'a str>, Error> {
        parents.retain(|it| it.is_joining() && it.admitted() > 0);
        let counted = self.count_for_joins(&parents).await?;
        let decided = parents.into_iter().zip(counted).filter(|(it, n)| it.verdict(*n).is_some());
        Ok(decided.map(|(parent, _)| parent.engine().id()).collect())
    }

    async fn count_for_joins(&self, parents: &[StandardView<'_>]) -> Result<Vec<Census>, Error> {
        let asked: Vec<_> = parents.iter().map(|it| (it.engine().id(), it.round())).collect();
        let cap = parents.iter().map(|it| it.census_cap()).max().unwrap_or(1);
        censuses(&self.store, self.kind(), &asked, cap).await
    }

    /// By id, what holds up each of these operations that waits at a join with no child left to wait for.
    pub(in crate::tracker) async fn stalled_joins<'a>(
        &self,
        mut operations: Vec<StandardView<'a>>,
        now: Timestamp,
    ) -> Result<BTreeMap<&'a str, Obstacle>, Error> {
        operations.retain(|it| it.has_waited_long_for_children(now));
        let (parents, childless): (Vec<_>, Vec<_>) =
            operations.into_iter().partition(|it| it.admitted() > 0);
        let counted = self.count_for_joins(&parents).await?;
        let uncounted = childless.into_iter().map(|it| (it, Default::default()));
        let all = parents.into_iter().zip(counted).chain(uncounted);
        Ok(all
            .filter_map(|(it, census)| Some((it.engine().id(), it.obstacle_at_join(census)?)))
            .collect())
    }
}
