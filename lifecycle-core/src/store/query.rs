//! Finding operations, and looking after a whole kind.

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};

use super::{Backlog, Commit, Committed, FullStore, Plan, Reserved, Store, StoreFuture};
use crate::Timestamp;

/// Finds operations by their [`Projection`](super::Projection). Purged ones are never found.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot search, sweep or keep families",
    label = "this needs a store that implements `store::Query`",
    note = "`MemoryStore` and the store crates do, and `KeyValueStore` does not"
)]
pub trait Query: Store {
    /// Follows a [`Plan`], and gives the time and id of the first `limit` operations that it finds.
    /// The time of an operation's creation is also that of its first log row.
    ///
    /// A page should cost what it passes over, however much lies outside the plan's range. Only the
    /// [conflicted](super::Condition::Conflicted) operations, which are few, may be read whole and
    /// sorted.
    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>>;

    /// Like [`search`](Self::search), for a host that is about to claim what it finds. The plan is led
    /// by [`ReadyBy`](super::Condition::ReadyBy), oldest first, and has no checks.
    ///
    /// Pass over what other hosts have reserved, or wait a moment for them, so that hosts do not race
    /// for the same work. By default it only searches.
    fn reserve<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Reserved<'a>> {
        let found = self.search(kind, plan, limit);
        Box::pin(async move { Ok(Reserved::new(found.await?)) })
    }

    /// The same store on a few connections that the application cannot use up, for a registry's
    /// claims, heartbeats and results. A store that shares no pool with the application has none.
    fn for_workers(&self) -> Option<Arc<dyn FullStore>> {
        None
    }

    /// How many of the operations that a [`Plan`] finds have each
    /// [state tag](super::Projection::state_tag), in any order. A tag that none has may be left out.
    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>>;

    /// Up to `limit` (due time, id) pairs that are due at or before `until` and sort above `after`,
    /// in order.
    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>>;

    /// Up to `limit` recounts of this kind's parents that sort above `after`, in order, each as the
    /// parent's id and a number.
    ///
    /// A *recount* asks the next sweep to count a parent's children, in case the host that ended one
    /// dies before it has decided the join. [`Write::recount`](super::Write::recount) adds one, and
    /// so does [abandoning](Store::abandon_child) a child. Give each a number that is never used
    /// again for that parent, so that clearing an old one cannot remove a new one.
    fn recounts<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, u64)>>;

    /// Removes exactly these [recounts](Self::recounts). It is no error if one has gone.
    fn clear_recounts<'a>(
        &'a self,
        kind: &'a str,
        recounts: &'a [(&'a str, u64)],
    ) -> StoreFuture<'a, ()>;

    /// The [state tags](super::Projection::state_tag) that at least one operation has, in rising
    /// order.
    ///
    /// It lets a tracker find the operations in a state that their
    /// machine no longer has. Take one step along the index for each tag, not for each operation.
    fn state_tags<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Vec<u8>>;

    /// Removes up to `limit` tombstones that were [purged](super::Commit::purged_at) before
    /// `before`, and says how many. Fewer than `limit` means that no more can go now. Their ids
    /// then load as [missing](super::Loaded::Missing), and can be created again.
    ///
    /// A tombstone stays while its id has [`Outbox`](super::Outbox) rows, waiting or set aside: a
    /// new operation would number its rows from 1 again, and the two would be confused.
    fn drop_tombstones<'a>(
        &'a self,
        kind: &'a str,
        before: Timestamp,
        limit: usize,
    ) -> StoreFuture<'a, u64>;

    /// Up to `limit` conflicts that nobody has dealt with, in order of time and then of id.
    ///
    /// Such a conflict is a log row whose [action](super::LogRow::action) is `conflict`, and whose
    /// operation has no later row with `conflict`, `amend` or `dismiss`. Give the operation's id
    /// and the row's [bytes](super::LogRow::bytes).
    fn conflicts<'a>(
        &'a self,
        kind: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>>;

    /// Sums up the kind's [`Outbox`](super::Outbox). It is on this trait because a health
    /// report needs only this trait.
    fn backlog<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Backlog>;

    /// Like [`commit`](Store::commit), but all of the commits apply or none does.
    ///
    /// It is the only way in which children are created: together with the write that counts them in
    /// their parent. It is on this trait because a family needs sweeps, which finish what a dead host
    /// began. So a store without this trait has no [children](Store::children).
    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed>;
}
