//! The operations of one kind, and how a commit changes them.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    sync::Arc,
    vec::Vec,
};
use std::collections::{HashMap, hash_map::Entry};

use super::{
    Id,
    indexes::{Group, Indexes, Places},
    queue::Queue,
};
use crate::{
    Action, Digest, Error, Timestamp,
    store::{Commit, Committed, Loaded, MachineSort, Projection},
};

/// The operations of one kind.
#[derive(Default)]
pub(super) struct Table {
    /// `None` is a tombstone.
    rows: HashMap<Id, Option<Row>>,
    /// When each tombstone was made.
    purges: BTreeSet<(Timestamp, Id)>,
    machine: Option<MachineSort>,
    pub indexes: Indexes,
    pub outbox: Queue,
}

/// One operation.
#[derive(Default)]
pub(super) struct Row {
    version: u64,
    head: Vec<u8>,
    values: Vec<u8>,
    blobs: BTreeMap<[u8; 32], Arc<[u8]>>,
    pub log: Vec<Vec<u8>>,
    /// The indexes that it stays in until it is purged: those of all operations, of its parent's
    /// children and of each reference.
    lasting: Vec<(Group, Timestamp)>,
    pub projection: Option<Projection>,
    /// The time of the last conflict and its place in the log, unless it has been dealt with.
    pub conflict: Option<(Timestamp, usize)>,
}

impl Row {
    pub fn blob(&self, key: &Digest) -> Option<Arc<[u8]>> {
        self.blobs.get(key.as_bytes()).cloned()
    }

    pub fn has_reference(&self, name: &str, value: &str) -> bool {
        let is_it = |pair: &(String, String)| pair.0 == name && pair.1 == value;
        self.lasting.iter().any(|(group, _)| matches!(group, Group::Reference(pair) if is_it(pair)))
    }

    /// The state's tag and name, and whether it is terminal.
    fn state(&self) -> Option<(u8, &'static str, bool)> {
        self.projection.as_ref().map(|it| (it.state_tag(), it.state(), it.has_ended()))
    }

    fn places(&self) -> Places {
        let places = |columns| Places::of(columns, self.conflict.is_some());
        self.projection.as_ref().map(places).unwrap_or_default()
    }

    fn found(&self) -> Loaded {
        Loaded::Found {
            version: self.version,
            head: self.head.clone(),
            values: self.values.clone(),
        }
    }

    fn is_expected_by(&self, commit: &Commit) -> bool {
        self.version == commit.expected_version
            && commit.expected_head().is_none_or(|head| head == self.head)
    }
}

impl Table {
    pub fn row(&self, id: &str) -> Option<&Row> {
        self.rows.get(id)?.as_ref()
    }

    pub fn load(&self, id: &str) -> Loaded {
        self.rows
            .get(id)
            .map_or(Loaded::Missing, |row| row.as_ref().map_or(Loaded::Purged, Row::found))
    }

    /// The state of one operation for each tag in use.
    pub fn states(&self) -> impl Iterator<Item = (u8, &'static str, bool)> {
        let first = |tag| self.row(&self.indexes.of(&Group::State(tag))?.first()?.1)?.state();
        (0..=u8::MAX).filter_map(first)
    }

    /// Refuses a commit for the wrong sort of machine.
    pub fn admit(&mut self, commit: &Commit) -> Result<(), Error> {
        if commit.machine_sort().is_some_and(|sort| Some(sort) != self.machine) {
            commit.check_kind(self.machine, &self.states().collect::<Vec<_>>())?;
            self.machine = commit.machine_sort();
        }
        if commit.write().is_none()
            && let Some(row) = self.row(commit.id()).filter(|row| row.is_expected_by(commit))
            && let Some((tag, name, has_ended)) = row.state()
        {
            commit.check_purge(tag, name, has_ended)?;
        }
        Ok(())
    }

    pub fn would_apply(&self, commit: &Commit) -> bool {
        match self.rows.get(commit.id()) {
            Some(row) => row.as_ref().is_some_and(|row| row.is_expected_by(commit)),
            None => commit.expected_version == 0,
        }
    }

    pub fn version(&self, id: &str) -> Option<u64> {
        self.row(id).map(|row| row.version)
    }

    pub fn apply(&mut self, commit: Commit) -> Committed {
        let version = commit.version();
        // A stored entry gives the key that the map holds, so the indexes share one copy of the id.
        let mut entry = match self.rows.entry(commit.id().into()) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) if commit.expected_version == 0 => {
                entry.insert_entry(Some(Row::default()))
            }
            Entry::Vacant(_) => return Committed::Conflict,
        };
        let id = Id::clone(entry.key());
        let slot = entry.get_mut();
        let Some(row) = slot.as_mut().filter(|row| row.is_expected_by(&commit)) else {
            return Committed::Conflict;
        };

        let old_places = row.places();
        let Some(write) = commit.write else {
            self.indexes.relocate(&id, old_places, Places::default());
            for place in row.lasting.drain(..) {
                self.indexes.remove(place, &id);
            }
            *slot = None;
            self.purges.insert((commit.purged_at.unwrap_or_else(Timestamp::now), id));
            return Committed::Written;
        };

        row.version = version;
        row.head = write.head;
        if let Some(values) = write.values {
            row.values = values;
        }
        for key in write.dropped_blobs {
            row.blobs.remove(key.as_bytes());
        }
        row.blobs.extend(write.added_blobs.into_iter().map(|(key, blob)| (*key.as_bytes(), blob)));
        let is_new = row.projection.is_none();
        let parent = write.membership.as_ref().filter(|_| is_new);
        let parent = parent.map(|it| Arc::new((it.parent_kind().into(), it.parent_id().into())));
        let references = write.references.into_iter().map(Arc::new).map(Group::Reference);
        let joined = is_new.then_some(Group::All).into_iter().chain(parent.map(Group::Children));
        for group in joined.chain(references) {
            let place = (group, write.projection.created_at);
            self.indexes.insert(place.clone(), &id);
            row.lasting.push(place);
        }
        row.projection = Some(write.projection);
        for entry in write.log {
            match entry.action {
                Action::Conflict => row.conflict = Some((entry.at, row.log.len())),
                Action::Amend | Action::Dismiss => row.conflict = None,
                _ => {}
            }
            if entry.notifies {
                self.outbox.push((Id::clone(&id), entry.number), entry.bytes.clone());
            }
            row.log.push(entry.bytes);
        }
        self.indexes.relocate(&id, old_places, row.places());
        Committed::Written
    }

    pub fn drop_tombstones(&mut self, before: Timestamp, limit: usize) -> u64 {
        let old = self.purges.iter().take_while(|(at, _)| *at < before);
        let free = old.filter(|(_, id)| !self.outbox.has_rows_of(id));
        let dropped: Vec<_> = free.take(limit).cloned().collect();
        for purge in &dropped {
            self.purges.remove(purge);
            self.rows.remove(&purge.1);
        }
        dropped.len() as u64
    }
}
