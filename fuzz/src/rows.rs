//! A store whose rows are open to the fuzzer.

use std::{
    collections::BTreeMap,
    future::ready,
    mem,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use lifecycle_core::{
    Digest, Lifecycle, Timestamp,
    store::{Child, Commit, Committed, Condition, FullStore, Loaded, Plan, Standing, StoreFuture},
};

use crate::{
    jobs::Export,
    wrapper::{Wrapper, impl_store},
};

/// No input justifies more. It shows an endless loop at once, where a timeout would take minutes.
pub const MOST_CALLS: u32 = 20_000;

/// An operation's kind and id.
pub type Name = (String, String);

pub type Rows = BTreeMap<Name, Row>;

#[derive(Clone, Default)]
pub struct Row {
    pub version: u64,
    pub head: Vec<u8>,
    pub values: Vec<u8>,
    pub log: Vec<Vec<u8>>,
    pub blobs: BTreeMap<[u8; 32], Arc<[u8]>>,
    pub link: Option<Link>,
}

/// An operation's place among its parent's children.
#[derive(Clone)]
pub struct Link {
    /// The id of an export.
    pub parent: String,
    pub round: u64,
    pub standing: Standing,
    pub is_detached: bool,
    pub is_parent: bool,
}

#[derive(Clone, Default)]
pub struct OpenStore(Arc<Shared>);

#[derive(Default)]
struct Shared {
    rows: Mutex<Rows>,
    calls: AtomicU32,
    /// The rows after each commit, if they are wanted.
    journal: Option<Mutex<Vec<Rows>>>,
}

impl OpenStore {
    pub fn holding(rows: Rows) -> Self {
        Self(Arc::new(Shared { rows: Mutex::new(rows), ..Shared::default() }))
    }

    /// Some sections last only from one commit of a call to its next.
    pub fn with_journal() -> Self {
        Self(Arc::new(Shared { journal: Some(Mutex::default()), ..Shared::default() }))
    }

    pub fn take_journal(&self) -> Vec<Rows> {
        mem::take(&mut self.0.journal.as_ref().unwrap().lock().unwrap())
    }

    pub fn rows(&self) -> MutexGuard<'_, Rows> {
        let Shared { rows, calls, .. } = &*self.0;
        assert!(calls.fetch_add(1, Relaxed) < MOST_CALLS, "the tracker is going round in circles");
        rows.lock().unwrap()
    }

    fn read<T>(&self, kind: &str, id: &str, read: impl FnOnce(&Row) -> T) -> Option<T> {
        self.rows().get(&(kind.into(), id.into())).map(read)
    }

    fn apply_all(&self, commits: &[Commit]) -> Vec<Committed> {
        let answers = commits.iter().map(|commit| self.apply(commit)).collect();
        self.0.journal.iter().for_each(|all| all.lock().unwrap().push(self.rows().clone()));
        answers
    }

    fn load_each(&self, kind: &str, ids: &[&str], values: fn(&Row) -> Vec<u8>) -> Vec<Loaded> {
        let found = |row: &Row| Loaded::Found {
            version: row.version,
            head: row.head.clone(),
            values: values(row),
        };
        ids.iter().map(|id| self.read(kind, id, found).unwrap_or(Loaded::Missing)).collect()
    }

    fn apply(&self, commit: &Commit) -> Committed {
        let (name, mut rows) = ((commit.kind().into(), commit.id().into()), self.rows());
        if rows.get(&name).map_or(0, |row| row.version) != commit.expected_version() {
            return Committed::Conflict;
        }
        let Some(write) = commit.write() else {
            rows.remove(&name);
            return Committed::Written;
        };
        let row = rows.entry(name).or_default();
        (row.version, row.head) = (commit.version(), write.head().into());
        if let Some(values) = write.values() {
            row.values = values.into();
        }
        for entry in write.log() {
            // A damaged log may run on past its head.
            row.log.truncate((entry.number() as usize).saturating_sub(1));
            row.log.push(entry.bytes().into());
        }
        row.blobs.extend(write.added_blobs().iter().map(|(key, it)| (*key.as_bytes(), it.clone())));
        row.blobs.retain(|key, _| !write.dropped_blobs().contains(&Digest::from_bytes(*key)));
        if let Some(it) = write.membership() {
            row.link = (it.parent_kind() == Export::KIND).then(|| Link {
                parent: it.parent_id().into(),
                round: it.round(),
                standing: it.standing(),
                is_detached: it.is_detached(),
                is_parent: it.is_parent(),
            });
        }
        Committed::Written
    }

    fn children_of(&self, kind: &str, id: &str) -> Vec<(Name, Link)> {
        let rows = self.rows();
        let links = rows.iter().filter_map(|(name, row)| Some((name.clone(), row.link.clone()?)));
        links.filter(|(_, link)| kind == Export::KIND && link.parent == id).collect()
    }

    fn ids_after(&self, kind: &str, after: Option<&str>, limit: usize) -> Vec<String> {
        let rows = self.rows();
        let names = rows.keys().filter(|(of, id)| of == kind && Some(id.as_str()) > after);
        names.take(limit).map(|(_, id)| id.clone()).collect()
    }
}

fn answer<'a, T: Send + 'a>(value: T) -> StoreFuture<'a, T> {
    Box::pin(ready(Ok(value)))
}

impl_store!(OpenStore);

impl Wrapper for OpenStore {
    fn inner(&self) -> &dyn FullStore {
        static EMPTY: std::sync::LazyLock<lifecycle_core::MemoryStore> =
            std::sync::LazyLock::new(Default::default);
        &*EMPTY
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        answer(self.load_each(kind, ids, |row| row.values.clone()))
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        answer(self.apply_all(&commits))
    }

    fn versions<'a>(
        &'a self,
        kind: &'a str,
        ids: &'a [&'a str],
    ) -> StoreFuture<'a, Vec<Option<u64>>> {
        answer(ids.iter().map(|id| self.read(kind, id, |row| row.version)).collect())
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        let page = |row: &Row| row.log.iter().skip(after as usize).take(limit).cloned().collect();
        answer(self.read(kind, id, page).unwrap_or_default())
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        let blob = |key: &Digest| self.read(kind, id, |row| row.blobs.get(key.as_bytes()).cloned());
        answer(keys.iter().map(|key| blob(key).flatten()).collect())
    }

    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
        assert!(
            !self.apply_all(&commits).contains(&Committed::Conflict),
            "there is only one writer"
        );
        answer(Committed::Written)
    }

    fn count_children<'a>(
        &'a self,
        kind: &'a str,
        parents: &'a [(&'a str, u64)],
        _: u64,
    ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> {
        let count = |(id, round): &(&str, u64)| {
            let mut links = self.children_of(kind, id);
            links.retain(|(_, link)| link.round == *round);
            links.sort_by_key(|(_, link)| link.standing as u8);
            let alike = links.chunk_by(|(_, a), (_, b)| a.standing == b.standing);
            alike.map(|all| (all[0].1.standing, all.len() as u64)).collect()
        };
        answer(parents.iter().map(count).collect())
    }

    fn children<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: Option<(&'a str, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Child>> {
        let all = self.children_of(kind, id).into_iter();
        let page = all.filter(|((kind, id), _)| Some((&**kind, &**id)) > after).take(limit);
        let child = |((kind, id), link): (Name, Link)| {
            Child::new(kind, id, link.standing)
                .detached(link.is_detached)
                .with_children(link.is_parent)
        };
        answer(page.map(child).collect())
    }

    /// Damaged rows have no columns, so every query finds every row. A tracker checks what it is given.
    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        let ids = self.ids_after(kind, plan.after().map(|(_, id)| id), limit);
        // A store must keep within the plan's bounds, or the next page would begin at them again.
        let time = plan.after().map(|(time, _)| time).or(plan.earliest()).unwrap_or(Timestamp::MIN);
        answer(ids.into_iter().map(|id| (time, id)).collect())
    }

    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        let tag = match plan.lead() {
            Some(Condition::States(tags)) => tags[0],
            _ => 0,
        };
        answer(vec![(tag, self.ids_after(kind, None, usize::MAX).len() as u64)])
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        _: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        let ids = self.ids_after(kind, after.map(|(_, id)| id), limit);
        answer(ids.into_iter().map(|id| (Timestamp::MIN, id)).collect())
    }
}
