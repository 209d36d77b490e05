//! The rows of every parent's children.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};
use std::collections::HashMap;

use super::{above, recounts::Recounts};
use crate::store::{Child, Commit, Standing};

/// A kind and an id.
type Key = (String, String);

fn key(kind: &str, id: &str) -> Key {
    (kind.into(), id.into())
}

#[derive(Default)]
pub(super) struct Families {
    by_parent: HashMap<Key, Family>,
    pub recounts: Recounts,
}

#[derive(Default)]
struct Family {
    /// Each child, beside its round.
    children: BTreeMap<Key, (u64, Child)>,
    by_standing: HashMap<(u64, Standing), BTreeSet<Key>>,
}

impl Family {
    fn put(&mut self, round: u64, child: Child) {
        let (key, standing) = (key(&child.kind, &child.id), child.standing);
        if let Some((round, old)) = self.children.insert(key.clone(), (round, child)) {
            self.by_standing.entry((round, old.standing)).or_default().remove(&key);
        }
        self.by_standing.entry((round, standing)).or_default().insert(key);
    }
}

impl Families {
    /// Updates the children's rows for a commit that is known to apply. A purge removes its
    /// operation's whole family of rows.
    pub fn apply(&mut self, commit: &Commit) {
        let Some(write) = commit.write() else {
            self.recounts.clear_parent(commit.kind(), commit.id());
            return drop(self.by_parent.remove(&key(commit.kind(), commit.id())));
        };
        if let Some((kind, id)) = write.recount() {
            self.recounts.add(kind, id);
        }
        let Some(row) = write.membership() else { return };
        let parent = key(row.parent_kind(), row.parent_id());
        if commit.expected_version() == 0 || self.has_child(&parent, commit.kind(), commit.id()) {
            let child = Child::new(commit.kind().into(), commit.id().into(), row.standing());
            self.by_parent
                .entry(parent)
                .or_default()
                .put(row.round(), child.detached(row.is_detached()).with_children(row.is_parent()));
        }
    }

    pub fn has_child(&self, parent: &Key, kind: &str, id: &str) -> bool {
        self.by_parent
            .get(parent)
            .is_some_and(|family| family.children.contains_key(&key(kind, id)))
    }

    pub fn count(&self, kind: &str, (id, round): (&str, u64), cap: u64) -> Vec<(Standing, u64)> {
        let family = self.by_parent.get(&key(kind, id));
        let count = |standing: &Standing| {
            let children = family?.by_standing.get(&(round, *standing))?;
            Some((*standing, cap.min(children.len() as u64)))
        };
        Standing::ALL.iter().filter_map(count).collect()
    }

    pub fn list(
        &self,
        kind: &str,
        id: &str,
        after: Option<(&str, &str)>,
        limit: usize,
    ) -> Vec<Child> {
        let Some(family) = self.by_parent.get(&key(kind, id)) else { return Vec::new() };
        let rest = family.children.range(above(after.map(|(kind, id)| key(kind, id))));
        rest.take(limit).map(|(_, (_, child))| child.clone()).collect()
    }

    pub fn abandon(&mut self, kind: &str, id: &str) {
        for (parent, family) in &mut self.by_parent {
            if let Some((round, child)) = family.children.get(&key(kind, id)).cloned()
                && !child.standing.has_ended()
            {
                family.put(round, Child { standing: Standing::Canceled, ..child });
                self.recounts.add(&parent.0, &parent.1);
            }
        }
    }
}
