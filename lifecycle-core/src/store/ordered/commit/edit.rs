//! The keys that one commit changes.

use alloc::{collections::BTreeSet, vec::Vec};
use core::mem;

use super::facts::Facts;
use crate::{
    Digest, Error,
    store::{
        Commit, Write,
        ordered::{
            Batch, Limits,
            batch::{Change, Size},
            call::{Call, random},
            families,
            keys::{Build, Key, Label, Part, Space},
            load::{blob_key, log_segments},
            outbox::{self, Places},
            pieces, purge,
            record::{Body, Columns, Head, Live, Record},
        },
    },
};

/// A longer head is kept apart, since a record is both compared and written, and read by searches.
const LONGEST_INLINE_HEAD: usize = 2048;
/// No key that an operation will need is longer than its record's by more than this.
const KEY_MARGIN: usize = 48;

pub(super) struct Edit<'a> {
    pub commit: &'a Commit,
    /// The record's key, the bytes that it must hold, and those that it gets.
    pub key: Key,
    pub expected: Option<Vec<u8>>,
    pub record: Vec<u8>,
    /// All else that must be atomic with that.
    pub rest: Batch,
    pub added_blobs: Vec<Change>,
    pub dropped_blobs: Vec<Change>,
}

impl<'a> Edit<'a> {
    /// `None` if the commit is not for what is stored.
    pub fn new(
        call: &Call<'_>,
        commit: &'a Commit,
        mut facts: Facts,
        places: &mut Places,
    ) -> Result<Option<Self>, Error> {
        let (kind, id) = (commit.kind(), commit.id());
        let old = facts.record.as_deref().map(Record::decode);
        let (old_entries, live) = match (facts.strays.take(), old) {
            (Some(strays), _) => (strays, None),
            (None, None) if commit.expected_version() == 0 => (Vec::new(), None),
            (None, Some(Ok(old))) => match (old.entries(kind, id), old.body) {
                (entries, Body::Vacant(_)) if commit.expected_version() == 0 => (entries, None),
                (entries, Body::Live(live)) if live.is_expected_by(commit) => (entries, Some(live)),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let (key, expected) = (Part::Record.of(kind, id), facts.record.take());
        let (record, rest, added_blobs, dropped_blobs) = Default::default();
        let mut edit = Self { commit, key, expected, record, rest, added_blobs, dropped_blobs };
        let new = if let Some(write) = commit.write() {
            // Refused now, an id cannot jam its operation later.
            Size::of_pair(edit.key.len() + KEY_MARGIN, 0).check(call.limits)?;
            edit.change_blobs(write, &facts.blob_pieces, call.limits);
            edit.add_labels(write);
            families::change(&mut edit.rest, commit, write, facts.child_row);
            for row in write.log().iter().filter(|row| row.notifies()) {
                outbox::add(&mut edit.rest, (kind, id), row, places, call.limits);
            }
            Record { stamp: 0, body: Body::Live(edit.write_contents(write, live, call.limits)) }
        } else {
            if let Some(Live { columns, .. }) = live {
                commit.check_purge(columns.state_tag, &columns.state, columns.has_ended)?;
            }
            edit.rest.put(Space::Litter.of(kind).text(id), Vec::new());
            let at = commit.purged_at().unwrap_or_else(|| call.now());
            Record { stamp: random(), body: Body::Purged(at) }
        };
        edit.rest.reindex(old_entries, new.entries(kind, id));
        edit.record = new.encode();
        Ok(Some(edit))
    }

    /// Writes the head, the values and the log, and gives what the record is to say.
    fn write_contents(&mut self, write: &Write, old: Option<Live>, limits: Limits) -> Live {
        let (kind, id) = (self.commit.kind(), self.commit.id());
        let mut replace = |key, old, bytes: Option<&[u8]>| {
            pieces::replace(&key, old, bytes, limits, &mut self.rest.changes)
        };
        let is_apart = write.head().len() > LONGEST_INLINE_HEAD;
        let old_pieces = old.as_ref().map_or(0, |old| old.head.pieces());
        let head =
            match replace(Part::Head.of(kind, id), old_pieces, is_apart.then(|| write.head())) {
                0 => Head::Inline(write.head().into()),
                pieces => Head::Apart(pieces, Digest::of_bytes(write.head())),
            };
        let mut value_pieces = old.as_ref().map_or(0, |old| old.value_pieces);
        if write.values().is_some() {
            value_pieces = replace(Part::Values.of(kind, id), value_pieces, write.values());
        }
        for (key, rows) in log_segments(kind, id, write.log()) {
            replace(key, 0, Some(&rows));
        }
        let columns = Columns::after(write, old.as_ref().map(|old| &old.columns));
        Live { version: self.commit.version(), head, value_pieces, columns }
    }

    fn change_blobs(&mut self, write: &Write, stored_pieces: &[u32], limits: Limits) {
        let key = |digest| blob_key(self.commit.kind(), self.commit.id(), digest);
        let mut stored = stored_pieces.iter();
        for ((digest, bytes), old) in write.added_blobs().iter().zip(&mut stored) {
            pieces::replace(&key(digest), *old, Some(bytes), limits, &mut self.added_blobs);
        }
        for (digest, old) in write.dropped_blobs().iter().zip(stored) {
            pieces::replace(&key(digest), *old, None, limits, &mut self.dropped_blobs);
        }
    }

    fn add_labels(&mut self, write: &Write) {
        let (kind, id) = (self.commit.kind(), self.commit.id());
        let parent = write.membership().filter(|_| self.commit.expected_version() == 0);
        let parent = parent.map(|row| Label::parent(row.parent_kind(), row.parent_id()));
        let references = write.references().iter().map(|(name, it)| Label::reference(name, it));
        let labels: BTreeSet<Label> = references.chain(parent).collect();
        if labels.is_empty() {
            return;
        }
        let created_at = write.projection().created_at();
        for label in &labels {
            self.rest.put(label.of(kind).entry(created_at, id), Vec::new());
        }
        let list = purge::label_list(created_at, labels.into_iter().collect());
        self.rest.put(Part::Labels.of(kind, id).number(self.commit.version()), list);
    }

    fn size_without_blobs(&self) -> Size {
        let record = |bytes: &Vec<u8>| Size::of_pair(self.key.len(), bytes.len());
        record(self.expected.as_ref().unwrap_or(&Vec::new()))
            + record(&self.record)
            + self.rest.size()
    }

    pub fn size(&self) -> Size {
        self.size_without_blobs() + Size::of(&self.added_blobs) + Size::of(&self.dropped_blobs)
    }

    /// Staging lengthens the expected record a little, and may leave an index entry to delete.
    pub fn size_if_staged(&self) -> Size {
        let margin = Size::of_pair(self.key.len() + KEY_MARGIN, KEY_MARGIN);
        self.size_without_blobs()
            + if self.added_blobs.is_empty() { Size::default() } else { margin }
    }

    /// Takes what is written atomically. If blobs are staged, those to drop are left for later.
    pub fn take_batch(&mut self, is_staged: bool) -> Batch {
        let mut batch = mem::take(&mut self.rest);
        batch.expect(self.key.clone(), self.expected.take());
        batch.put(self.key.clone(), self.record.clone());
        if !is_staged {
            batch.changes.append(&mut self.added_blobs);
            batch.changes.append(&mut self.dropped_blobs);
        }
        batch
    }
}
