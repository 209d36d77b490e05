//! Finding the joins that no child will decide.

use alloc::vec::Vec;

use super::censuses;
use crate::{
    Error, Health, rules::standard::StandardView, store::Store, tracker::untyped::UntypedTracker,
};

impl<S: Store> UntypedTracker<S> {
    /// Lists each of these operations that waits at a join with no child left to wait for.
    pub(in crate::tracker) async fn add_stalled_joins<T>(
        &self,
        operations: Vec<StandardView<'_>>,
        health: &mut Health<T>,
    ) -> Result<(), Error> {
        let now = health.as_of();
        let waiting = operations.into_iter().filter(|it| it.has_waited_long_for_children(now));
        let (parents, childless): (Vec<_>, Vec<_>) = waiting.partition(|it| it.admitted() > 0);
        let asked: Vec<_> = parents.iter().map(|it| (it.engine().id(), it.round())).collect();
        let cap = parents.iter().map(|it| it.census_cap()).max().unwrap_or(1);
        let counted = censuses(&self.store, self.kind(), &asked, cap).await?;
        let uncounted = childless.into_iter().map(|it| (it, Default::default()));
        for (parent, census) in parents.into_iter().zip(counted).chain(uncounted) {
            if let Some(obstacle) = parent.obstacle_at_join(census) {
                health.add_stranded(parent.engine().id(), obstacle, parent.engine().updated_at());
            }
        }
        Ok(())
    }
}
