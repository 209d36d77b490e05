//! The store that keeps everything in this process.

mod families;
mod indexes;
mod queue;
mod recounts;
mod search;
mod table;

use alloc::{boxed::Box, collections::BTreeMap, string::String, sync::Arc, vec::Vec};
use core::{fmt, ops::Bound};
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::{families::Families, search::Searchable, table::Table};
use super::{
    Backlog, Child, Commit, Committed, Leased, Loaded, Outbox, Pending, Plan, Query, Sender,
    Settlement, Standing, Store, StoreFuture,
};
use crate::{Digest, Error, Timestamp};

/// A store in this process's memory, for tests and for work that need not outlive the process.
///
/// It has queries and an outbox, and passes the same conformance suite as the database stores.
/// Clones share one set of operations, so each thread can have its own.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    kinds: BTreeMap<&'static str, Table>,
    families: Families,
}

impl Tables {
    /// Refuses commits for the wrong sort of machine. Call it before applying any, since nothing
    /// here can be rolled back.
    fn admit(&mut self, commits: &[Commit]) -> Result<(), Error> {
        commits
            .iter()
            .try_for_each(|commit| self.kinds.entry(commit.kind).or_default().admit(commit))
    }

    fn would_apply(&self, commit: &Commit) -> bool {
        self.kinds.get(commit.kind).is_some_and(|table| table.would_apply(commit))
    }

    fn apply(&mut self, commit: Commit) -> Committed {
        let concerns_family =
            commit.write().is_none_or(|it| it.membership().is_some() || it.recount().is_some());
        if concerns_family && self.would_apply(&commit) {
            self.families.apply(&commit);
        }
        self.kinds.entry(commit.kind).or_default().apply(commit)
    }
}
type Id = Arc<str>;

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn lock(&self) -> MutexGuard<'_, Tables> {
        // No caller's code runs under the lock, so a poisoned one guards nothing half-written.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn on_families<'a, T>(
        &'a self,
        work: impl FnOnce(&mut Families) -> T + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async move { Ok(work(&mut self.lock().families)) })
    }

    fn searching<'a, T: Default>(
        &'a self,
        kind: &'a str,
        work: impl FnOnce(Searchable<'_>) -> T + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async move {
            let Tables { kinds, families } = &*self.lock();
            Ok(kinds
                .get(kind)
                .map(|table| work(Searchable { kind, table, families }))
                .unwrap_or_default())
        })
    }

    /// Works on a kind's table, which is an empty one until the kind's first commit.
    fn on_table<'a, T>(
        &'a self,
        kind: &'a str,
        work: impl FnOnce(&mut Table) -> T + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async move {
            Ok(match self.lock().kinds.get_mut(kind) {
                Some(table) => work(table),
                None => work(&mut Table::default()),
            })
        })
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl Store for MemoryStore {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.on_table(kind, |table| ids.iter().map(|id| table.load(id)).collect())
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        Box::pin(async move {
            let mut tables = self.lock();
            tables.admit(&commits)?;
            Ok(commits.into_iter().map(|commit| tables.apply(commit)).collect())
        })
    }

    fn versions<'a>(
        &'a self,
        kind: &'a str,
        ids: &'a [&'a str],
    ) -> StoreFuture<'a, Vec<Option<u64>>> {
        self.on_table(kind, |table| ids.iter().map(|id| table.version(id)).collect())
    }

    fn count_children<'a>(
        &'a self,
        kind: &'a str,
        parents: &'a [(&'a str, u64)],
        cap: u64,
    ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> {
        self.on_families(move |all| {
            parents.iter().map(|parent| all.count(kind, *parent, cap)).collect()
        })
    }

    fn children<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: Option<(&'a str, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Child>> {
        self.on_families(move |all| all.list(kind, id, after, limit))
    }

    fn abandon_child<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, ()> {
        self.on_families(move |all| all.abandon(kind, id))
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.on_table(kind, move |table| {
            let rest = table.row(id).and_then(|row| row.log.get(usize::try_from(after).ok()?..));
            rest.unwrap_or_default().iter().take(limit).cloned().collect()
        })
    }

    fn keeps_outbox(&self) -> bool {
        true
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        self.on_table(kind, |table| keys.iter().map(|key| table.row(id)?.blob(key)).collect())
    }
}

impl Query for MemoryStore {
    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
        Box::pin(async move {
            let mut tables = self.lock();
            tables.admit(&commits)?;
            if !commits.iter().all(|commit| tables.would_apply(commit)) {
                return Ok(Committed::Conflict);
            }
            commits.into_iter().for_each(|commit| _ = tables.apply(commit));
            Ok(Committed::Written)
        })
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.on_table(kind, move |table| {
            let due = table.indexes.due_after(after).take_while(|(at, _)| *at <= until);
            due.take(limit).map(|(at, id)| (*at, String::from(&**id))).collect()
        })
    }

    fn recounts<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, u64)>> {
        self.on_families(move |all| all.recounts.list(kind, after, limit))
    }

    fn clear_recounts<'a>(
        &'a self,
        kind: &'a str,
        recounts: &'a [(&'a str, u64)],
    ) -> StoreFuture<'a, ()> {
        self.on_families(move |all| all.recounts.clear(kind, recounts))
    }

    fn state_tags<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Vec<u8>> {
        self.on_table(kind, |table| table.states().map(|(tag, ..)| tag).collect())
    }

    fn drop_tombstones<'a>(
        &'a self,
        kind: &'a str,
        before: Timestamp,
        limit: usize,
    ) -> StoreFuture<'a, u64> {
        self.on_table(kind, move |table| table.drop_tombstones(before, limit))
    }

    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.searching(kind, move |all| all.page(plan, limit))
    }

    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        self.searching(kind, |all| all.count_by_state(plan))
    }

    fn conflicts<'a>(
        &'a self,
        kind: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> {
        self.searching(kind, move |all| all.conflicts(limit))
    }

    fn backlog<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Backlog> {
        self.on_table(kind, |table| table.outbox.backlog())
    }
}

impl Outbox for MemoryStore {
    fn lease<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        limit: usize,
    ) -> StoreFuture<'a, Leased> {
        self.on_table(kind, move |table| table.outbox.lease(sender, limit))
    }

    fn settle<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        settlements: Vec<Settlement>,
    ) -> StoreFuture<'a, Vec<bool>> {
        self.on_table(kind, move |table| {
            settlements.iter().map(|one| table.outbox.settle(sender, one)).collect()
        })
    }

    fn list_set_aside<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>> {
        self.on_table(kind, move |table| table.outbox.list_set_aside(after, limit))
    }

    fn put_back<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        self.on_table(kind, |table| table.outbox.put_back(rows))
    }

    fn discard<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        self.on_table(kind, |table| table.outbox.discard(rows))
    }
}

fn above<K>(after: Option<K>) -> (Bound<K>, Bound<K>) {
    (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)
}
