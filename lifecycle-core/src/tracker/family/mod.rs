//! Keeping a family right: creating children, deciding joins, and passing a cancel or a rerun
//! down.
//!
//! Each step is an ordinary write, made after the one that calls for it has committed. A sweep makes
//! any that a dead host did not: a write that may decide a join stores a *recount* for the parent, and
//! a parent with something to pass down is due.

mod ancestry;
mod children;
mod consent;
mod create;
mod follow;
mod halt;
mod leeway;
mod parents;
mod purge;
mod reader;
mod reopen;
mod stalls;

use alloc::vec::Vec;

pub(super) use ancestry::Ancestry;
pub use children::Parent;
pub(super) use consent::{Consent, Venture};
pub(super) use create::{Adoption, Existing};
pub(super) use follow::Follower;
pub(super) use leeway::Leeway;
pub(super) use parents::Parents;

use self::reader::ChildPages;
use super::{commit::one_each, untyped::UntypedTracker};
use crate::{
    Children, Error,
    operation::untyped::Untyped,
    rules::family::Census,
    store::{Store, Timed},
};
pub(super) use reader::FamilyReader;

/// Counts the children of each parent's (id, round) by standing, up to `cap` for each standing.
pub(super) async fn censuses<H: Store + ?Sized>(
    store: &H,
    kind: &str,
    parents: &[(&str, u64)],
    cap: u64,
) -> Result<Vec<Census>, Error> {
    if parents.is_empty() {
        return Ok(Vec::new());
    }
    let counts =
        one_each(store.count_children(kind, parents, cap).await?, parents.len(), Error::store)?;
    Ok(counts.into_iter().map(Census::from_iter).collect())
}

impl<S: Store> UntypedTracker<S> {
    pub(super) fn family(&self) -> FamilyReader<'_, S, Timed<S>> {
        FamilyReader { tracker: self, store: &self.store }
    }

    /// Gives each parent among them the counts of its children.
    pub(super) async fn count_children(
        &self,
        operations: impl Iterator<Item = &mut Untyped>,
    ) -> Result<(), Error> {
        let mut parents = Vec::new();
        for operation in operations {
            match operation.standard().and_then(|it| it.round_to_show()) {
                Some((round, total)) if operation.is_parent() => {
                    parents.push((operation, round, total))
                }
                // No child was ever created, so do not ask the store, which may not keep families.
                shown => operation
                    .set_children(shown.map(|(_, total)| Children::new(total, Census::default()))),
            }
        }
        let asked: Vec<_> =
            parents.iter().map(|(parent, round, _)| (parent.engine().id(), *round)).collect();
        let counted = censuses(&self.store, self.kind(), &asked, u64::MAX).await?;
        for ((parent, _, total), census) in parents.into_iter().zip(counted) {
            parent.set_children(Some(Children::new(total, census)));
        }
        Ok(())
    }
}
