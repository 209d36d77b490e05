//! Picks the plan for a search, by reading a little of each index that could lead it.

use alloc::{collections::BTreeSet, string::String, vec::Vec};

use crate::{
    Error, Timestamp,
    machine::Tag,
    store::{Condition, Order, Plan, Query},
    tracker::untyped::UntypedTracker,
};

/// How many entries of each index are compared, at least and at most.
const SMALLEST_SAMPLE: usize = 64;
const LARGEST_SAMPLE: usize = 1024;

/// An operation's time and id.
pub(in crate::tracker) type Place = (Timestamp, String);

impl<S: Query> UntypedTracker<S> {
    /// The places of up to `limit` operations that satisfy all `conditions`.
    pub(in crate::tracker) async fn places(
        &self,
        conditions: &[Condition],
        order: Order,
        after: Option<(Timestamp, &str)>,
        limit: usize,
    ) -> Result<Vec<Place>, Error> {
        match self.sparsest(Plan::choices(conditions, order, after), limit).await? {
            Some(plan) => self.store.search(self.kind(), &plan, limit).await,
            None => Ok(Vec::new()),
        }
    }

    /// Like [`places`](Self::places), for those that satisfy any one of several sets of conditions.
    pub(super) async fn places_in_any(
        &self,
        alternatives: &[Vec<Condition>],
        order: Order,
        after: Option<(Timestamp, &str)>,
        limit: usize,
    ) -> Result<Vec<Place>, Error> {
        if let [only] = alternatives {
            return self.places(only, order, after, limit).await;
        }
        let mut all = BTreeSet::new();
        for conditions in alternatives {
            all.extend(self.places(conditions, order, after, limit).await?);
        }
        Ok(match order {
            Order::Oldest => all.into_iter().take(limit).collect(),
            Order::Newest => all.into_iter().rev().take(limit).collect(),
        })
    }

    /// How many operations in each state satisfy all `conditions`.
    pub async fn count_where(&self, conditions: &[Condition]) -> Result<Vec<(Tag, u64)>, Error> {
        let choices = Plan::choices(conditions, Order::Oldest, None);
        let Some(plan) = self.sparsest(choices, usize::MAX).await? else { return Ok(Vec::new()) };
        let counts = self.store.count_by_state(self.kind(), &plan.for_counting()).await?;
        Ok(counts.into_iter().map(|(tag, count)| (Tag(tag), count)).collect())
    }

    /// The plan that passes over least on its way to `wanted` operations.
    ///
    /// All of the indexes are in the same order. So of samples of one size, the one that reaches
    /// furthest is from the index that holds least, however large the others are.
    async fn sparsest(&self, mut plans: Vec<Plan>, wanted: usize) -> Result<Option<Plan>, Error> {
        if plans.len() < 2 {
            return Ok(plans.pop());
        }
        let size = wanted.clamp(SMALLEST_SAMPLE, LARGEST_SAMPLE);
        let mut best = None::<(Place, Plan)>;
        for plan in plans {
            let sample = self.store.search(self.kind(), &plan.unchecked(), size).await?;
            // An index that ends within the sample is cheap to read whole.
            let Some(reach) = sample.into_iter().nth(size - 1) else { return Ok(Some(plan)) };
            let is_further = |other: &Place| match plan.order() {
                Order::Oldest => reach > *other,
                Order::Newest => reach < *other,
            };
            if best.as_ref().is_none_or(|(other, _)| is_further(other)) {
                best = Some((reach, plan));
            }
        }
        Ok(best.map(|(_, plan)| plan))
    }
}
