//! The parents whose joins a write may have decided.

use alloc::{collections::BTreeMap, string::String};

use crate::{rules::family::Standing, store::Store, tracker::commit::Saved};

/// The joins in which a write ended children, each with how many of those did not succeed.
#[derive(Default)]
pub(in crate::tracker) struct Parents(BTreeMap<JoinKey, u64>);

/// One round of one parent.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct JoinKey {
    kind: String,
    id: String,
    round: u64,
}

impl Parents {
    /// The parents of the children that these writes ended.
    pub fn of<'a>(writes: impl Iterator<Item = &'a Saved>) -> Self {
        let mut parents = Self::default();
        for saved in writes {
            if let Some((standing, link)) = saved.news.standing.zip(saved.operation.parent())
                && standing.has_ended()
            {
                let key =
                    JoinKey { kind: link.kind.clone(), id: link.id.clone(), round: link.round };
                *parents.0.entry(key).or_default() += u64::from(standing != Standing::Succeeded);
            }
        }
        parents
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Leaves out those that need not even be read: a success decides nothing while a sibling is
    /// open.
    pub async fn keep_decidable<H: Store + ?Sized>(&mut self, store: &H) {
        for (key, failures) in core::mem::take(&mut self.0) {
            // After an error the parent is kept, and reading it tells the caller.
            let goes_on = failures == 0
                && store.has_open_child(&key.kind, &(&key.id, key.round)).await.unwrap_or(false);
            if !goes_on {
                self.0.insert(key, failures);
            }
        }
    }

    /// The kind and id of each, and how many of the children did not succeed.
    pub(super) fn into_failures(self) -> impl Iterator<Item = ((String, String), u64)> {
        self.0.into_iter().map(|(key, failures)| ((key.kind, key.id), failures))
    }
}
