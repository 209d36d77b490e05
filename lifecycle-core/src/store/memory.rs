//! The store that keeps everything in this process.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    string::String,
    sync::Arc,
    vec::Vec,
};
use core::{fmt, mem, ops::Bound};
use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{
    Commit, Committed, Loaded, Outbox, Pending, Projection, Query, Selector, Store, StoreFuture,
    Write,
};
use crate::{Cause, Timestamp};

/// A store in this process's memory, for tests and for work that need not outlive the process.
///
/// It has queries and an outbox, and passes the same conformance suite as the database stores.
/// Clones share one set of operations, so each thread can have its own.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

type Tables = BTreeMap<&'static str, Table>;
type Id = Arc<str>;

/// The operations of one kind.
#[derive(Default)]
struct Table {
    /// `None` is a tombstone.
    rows: HashMap<Id, Option<Row>>,
    indexes: Indexes,
    outbox: BTreeMap<(Id, u64), Vec<u8>>,
}

#[derive(Default)]
struct Row {
    version: u64,
    head: Vec<u8>,
    values: Vec<u8>,
    log: Vec<Vec<u8>>,
    columns: Columns,
    references: Vec<Group>,
}

/// Where a row's projection puts it in the indexes. The default is nowhere.
#[derive(Clone, Copy, Default)]
struct Columns {
    state: Option<u8>,
    cause: Option<Cause>,
    unsettled_effects: bool,
    due_at: Option<Timestamp>,
}

/// The ids that one [`Selector`] finds.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Group {
    All,
    State(u8),
    Cause(Cause),
    UnsettledEffects,
    Reference(Arc<(String, String)>),
}

#[derive(Default)]
struct Indexes {
    groups: HashMap<Group, BTreeSet<Id>>,
    due: BTreeSet<(Timestamp, Id)>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn lock(&self) -> MutexGuard<'_, Tables> {
        // No caller's code runs under the lock, so a poisoned one guards nothing half-written.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads a kind's table. A kind with no table has the default answer.
    fn read<'a, T: Default>(
        &'a self,
        kind: &'a str,
        read: impl FnOnce(&Table) -> Option<T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async move { Ok(self.lock().get(kind).and_then(read).unwrap_or_default()) })
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl Store for MemoryStore {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(async move {
            let tables = self.lock();
            let table = tables.get(kind);
            let load = |id: &&str| match table.and_then(|table| table.rows.get(*id)) {
                None => Loaded::Missing,
                Some(None) => Loaded::Purged,
                Some(Some(Row { version, head, values, .. })) => {
                    Loaded::Found { version: *version, head: head.clone(), values: values.clone() }
                }
            };
            Ok(ids.iter().map(load).collect())
        })
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        Box::pin(async move {
            let mut tables = self.lock();
            let apply = |commit: Commit| tables.entry(commit.kind).or_default().apply(commit);
            Ok(commits.into_iter().map(apply).collect())
        })
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.read(kind, move |table| {
            let rest = table.rows.get(id)?.as_ref()?.log.get(usize::try_from(after).ok()?..)?;
            Some(rest.iter().take(limit).cloned().collect())
        })
    }
}

impl Query for MemoryStore {
    fn list<'a>(
        &'a self,
        kind: &'a str,
        selector: Selector<'a>,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        self.read(kind, move |table| {
            let ids = table.indexes.groups.get(&selector.into())?.range::<str, _>(above(after));
            Some(ids.take(limit).map(|id| String::from(&**id)).collect())
        })
    }

    fn count<'a>(&'a self, kind: &'a str, selector: Selector<'a>) -> StoreFuture<'a, u64> {
        self.read(kind, move |table| Some(table.indexes.groups.get(&selector.into())?.len() as u64))
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.read(kind, move |table| {
            let rest = table.indexes.due.range(above(after.map(|(at, id)| (at, Id::from(id)))));
            let due = rest.take_while(|(at, _)| *at <= until).take(limit);
            Some(due.map(|(at, id)| (*at, String::from(&**id))).collect())
        })
    }
}

impl Outbox for MemoryStore {
    fn pending<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>> {
        self.read(kind, move |table| {
            let rest = table.outbox.range(above(after.map(|(id, number)| (Id::from(id), number))));
            let rows = rest.take(limit).map(|((id, number), bytes)| {
                Pending::new(String::from(&**id), *number, bytes.clone())
            });
            Some(rows.collect())
        })
    }

    fn acknowledge<'a>(&'a self, kind: &'a str, id: &'a str, number: u64) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            if let Some(table) = self.lock().get_mut(kind) {
                table.outbox.remove(&(Id::from(id), number));
            }
            Ok(())
        })
    }
}

fn above<K>(after: Option<K>) -> (Bound<K>, Bound<K>) {
    (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)
}

impl Table {
    fn apply(&mut self, commit: Commit) -> Committed {
        let version = commit.version();
        // A stored entry gives the key that the map holds, so the indexes share one copy of the id.
        let mut entry = match self.rows.entry(commit.id.into()) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) if commit.expected_version == 0 => {
                self.indexes.insert(Group::All, entry.key());
                entry.insert_entry(Some(Row::default()))
            }
            Entry::Vacant(_) => return Committed::Conflict,
        };
        let id = Id::clone(entry.key());
        let slot = entry.get_mut();
        let Some(row) = slot.as_mut().filter(|row| row.version == commit.expected_version) else {
            return Committed::Conflict;
        };

        let Some(Write { head, values, projection, log, references }) = commit.write else {
            self.indexes.relocate(&id, row.columns, Columns::default());
            for group in row.references.drain(..).chain([Group::All]) {
                self.indexes.remove(group, &id);
            }
            *slot = None;
            return Committed::Written;
        };

        row.version = version;
        row.head = head;
        if let Some(values) = values {
            row.values = values;
        }
        let columns = Columns::of(&projection);
        self.indexes.relocate(&id, mem::replace(&mut row.columns, columns), columns);
        for reference in references {
            let group = Group::Reference(Arc::new(reference));
            self.indexes.insert(group.clone(), &id);
            row.references.push(group);
        }
        for entry in log {
            if entry.notifies {
                self.outbox.insert((Id::clone(&id), entry.number), entry.bytes.clone());
            }
            row.log.push(entry.bytes);
        }
        Committed::Written
    }
}

impl Columns {
    fn of(projection: &Projection) -> Self {
        Self {
            state: Some(projection.state_tag),
            cause: projection.cause,
            unsettled_effects: projection.unsettled_effects,
            due_at: projection.due_at,
        }
    }

    fn groups(self) -> [Option<Group>; 3] {
        [
            self.state.map(Group::State),
            self.cause.map(Group::Cause),
            self.unsettled_effects.then_some(Group::UnsettledEffects),
        ]
    }
}

impl From<Selector<'_>> for Group {
    fn from(selector: Selector<'_>) -> Self {
        match selector {
            Selector::All => Self::All,
            Selector::State(tag) => Self::State(tag),
            Selector::Cause(cause) => Self::Cause(cause),
            Selector::UnsettledEffects => Self::UnsettledEffects,
            Selector::Reference { name, value } => {
                Self::Reference(Arc::new((name.into(), value.into())))
            }
        }
    }
}

impl Indexes {
    fn insert(&mut self, group: Group, id: &Id) {
        self.groups.entry(group).or_default().insert(Id::clone(id));
    }

    fn remove(&mut self, group: Group, id: &str) {
        if let Entry::Occupied(mut ids) = self.groups.entry(group) {
            ids.get_mut().remove(id);
            if ids.get().is_empty() {
                ids.remove();
            }
        }
    }

    /// Touches only the indexes whose column changed.
    fn relocate(&mut self, id: &Id, from: Columns, to: Columns) {
        for (old, new) in from.groups().into_iter().zip(to.groups()).filter(|(old, new)| old != new)
        {
            if let Some(group) = old {
                self.remove(group, id);
            }
            if let Some(group) = new {
                self.insert(group, id);
            }
        }
        if from.due_at != to.due_at {
            if let Some(at) = from.due_at {
                self.due.remove(&(at, Id::clone(id)));
            }
            self.due.extend(to.due_at.map(|at| (at, Id::clone(id))));
        }
    }
}
