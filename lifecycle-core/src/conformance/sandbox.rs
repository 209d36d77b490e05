//! A kind that belongs to one check, and the commits that it writes there.

use alloc::{format, string::String, sync::Arc, vec, vec::Vec};
use core::hash::BuildHasher;
use std::hash::RandomState;

use super::failure::{Checked, same};
use crate::{
    Action, Digest, Timestamp,
    base::limits,
    store::{Commit, Committed, Loaded, LogRow, Membership, Projection, Store, Write},
};

/// A store, and the kind that one check may use in it.
pub(super) struct Sandbox<'a, S: ?Sized> {
    pub store: &'a S,
    pub kind: Kind,
}

impl<'a, S: Store + ?Sized> Sandbox<'a, S> {
    pub fn new(store: &'a S) -> Self {
        Self { store, kind: Kind::unique() }
    }

    /// Another kind in the same store, whose name starts with this one's.
    pub fn neighbour(&self, suffix: &str) -> Self {
        Self { store: self.store, kind: Kind(format!("{}{suffix}", self.kind.0).leak()) }
    }

    /// Commits a batch, all of which must be written.
    pub async fn write(&self, commits: impl Into<Vec<Commit>>) -> Checked {
        self.commit("commits at the stored version", commits.into(), Committed::Written).await
    }

    /// Commits something that must be turned down.
    pub async fn refuse(&self, what: &str, commit: Commit) -> Checked {
        self.commit(what, vec![commit], Committed::Conflict).await
    }

    async fn commit(&self, what: &str, commits: Vec<Commit>, answer: Committed) -> Checked {
        let expected = vec![answer; commits.len()];
        same(what, self.store.commit(commits).await?, expected)
    }

    pub async fn load(&self, id: &str) -> Checked<Loaded> {
        let mut loaded = self.store.load(self.kind.0, &[id]).await?;
        same("the number of answers to a load of one id", loaded.len(), 1)?;
        Ok(loaded.remove(0))
    }

    pub async fn log(&self, id: &str) -> Checked<Vec<Vec<u8>>> {
        Ok(self.store.log(self.kind.0, id, 0, usize::MAX).await?)
    }

    /// Requires exactly what [`Kind::step`] leaves when it has been written up to `version`.
    pub async fn expect_steps(&self, id: &str, version: u64) -> Checked {
        same(&format!("the load of {id:?}"), self.load(id).await?, self.kind.found(id, version))?;
        let rows: Vec<_> = (1..=version).map(|number| self.kind.row(id, number).bytes).collect();
        same(&format!("the log of {id:?}"), self.log(id).await?, rows)
    }

    pub async fn expect_purged(&self, id: &str) -> Checked {
        same(&format!("the load of purged {id:?}"), self.load(id).await?, Loaded::Purged)?;
        same(&format!("the log rows of purged {id:?}"), self.log(id).await?.len(), 0)
    }
}

/// What goes into a [`Write`], for a check to edit.
pub(super) struct Draft {
    pub head: Vec<u8>,
    pub values: Option<Vec<u8>>,
    pub projection: Projection,
    pub log: Vec<LogRow>,
    pub references: Vec<(String, String)>,
    pub added_blobs: Vec<(Digest, Arc<[u8]>)>,
    pub dropped_blobs: Vec<Digest>,
    pub membership: Option<Membership>,
    pub recount: Option<(&'static str, &'static str)>,
}

/// Builds commits whose every part names its kind, id and version, so that a mix-up shows.
#[derive(Clone, Copy)]
pub(super) struct Kind(pub &'static str);

impl Kind {
    /// A commit's kind is `'static`, so each check leaks these few bytes.
    pub fn unique() -> Self {
        Self(unique("conformance").leak())
    }

    /// The commit that writes `version`, with one log row of that number. Version 1 creates.
    pub fn step(self, id: &str, version: u64) -> Commit {
        self.step_with(id, version, |_| {})
    }

    pub fn step_with(self, id: &str, version: u64, edit: impl FnOnce(&mut Draft)) -> Commit {
        let mut draft = Draft {
            head: self.bytes("head", id, version),
            values: (version == 1).then(|| self.bytes("values", id, 1)),
            projection: projection(),
            log: vec![self.row(id, version)],
            references: Vec::new(),
            added_blobs: Vec::new(),
            dropped_blobs: Vec::new(),
            membership: None,
            recount: None,
        };
        edit(&mut draft);
        let write = Write::new(draft.head, draft.projection)
            .with_values(draft.values)
            .with_log(draft.log)
            .with_membership(draft.membership)
            .with_recount(draft.recount)
            .with_references(draft.references)
            .with_blobs(draft.added_blobs, draft.dropped_blobs);
        Commit::new(self.0, id.into(), version - 1, Some(write))
    }

    /// The commit that writes `version` with these log rows, all marked for the outbox.
    pub fn notifying(
        self,
        id: &str,
        version: u64,
        numbers: impl IntoIterator<Item = u64>,
    ) -> Commit {
        let row = |number| LogRow { notifies: true, ..self.row(id, number) };
        self.step_with(id, version, |write| write.log = numbers.into_iter().map(row).collect())
    }

    /// The commit that writes a tombstone as `version`.
    pub fn purge(self, id: &str, version: u64) -> Commit {
        Commit::new(self.0, id.into(), version - 1, None)
    }

    /// What a load gives after the steps up to `version`.
    pub fn found(self, id: &str, version: u64) -> Loaded {
        let (head, values) = (self.bytes("head", id, version), self.bytes("values", id, 1));
        if version == 0 { Loaded::Missing } else { Loaded::Found { version, head, values } }
    }

    pub fn row(self, id: &str, number: u64) -> LogRow {
        LogRow {
            bytes: self.bytes("row", id, number),
            number,
            at: NOW,
            action: if number == 1 { Action::Accept } else { Action::Annotate },
            state: "accepted",
            previous_state: (number > 1).then_some("accepted"),
            cause: None,
            attempt: 1,
            actor: "conformance".into(),
            notifies: false,
        }
    }

    pub fn bytes(self, part: &str, id: &str, number: u64) -> Vec<u8> {
        format!("{part} {number} of {id} in {}", self.0).into_bytes()
    }
}

pub(super) const NOW: Timestamp = Timestamp::from_unix_micros(1_800_000_000_123_456);

fn projection() -> Projection {
    Projection {
        state: "accepted",
        state_tag: 0,
        previous_state: None,
        cause: None,
        attempt: 1,
        actor: "conformance".into(),
        ended: false,
        unsettled_effects: false,
        flagged: false,
        created_at: NOW,
        changed_at: NOW,
        updated_at: NOW,
        due_at: None,
        pause_reason: None,
        ready_at: None,
    }
}

/// A name that no other run uses, in this process or another.
pub(super) fn unique(prefix: &str) -> String {
    format!("{prefix}-{:016x}", RandomState::new().hash_one(Timestamp::now()))
}

/// Distinct ids that a collation, a pattern, a cast or a careless key would confuse, unsorted.
pub(super) fn odd_ids() -> Vec<String> {
    #[rustfmt::skip]
    let short = [
        "a", "A", "a ", " a", " ", "B", "ab", "a-b", "a_b", "a%", "%", "_", "*", "a/b", "a:b", "..",
        "'", "''", "\"", "it's; --", "\\", "\\\\", "\\x41", "{a,b}", "$1", "?", "NULL", "null",
        "1", "01", "1.0", "1e0", "10", "9", "line\nbreak", "\t", "\u{1}", "\u{7f}",
        "\u{e9}", "e\u{301}", "\u{df}", "ss", "заказ", "注文", "طلب", "\u{feff}a",
        // UTF-16 sorts these two the other way round.
        "\u{ff5e}", "\u{1f980}", "\u{10ffff}",
    ];
    let stem = "x".repeat(limits::MAX_ID - 1);
    let long = [format!("{stem}b"), format!("{stem}a"), "\u{1f980}".repeat(limits::MAX_ID / 4)];
    short.into_iter().map(String::from).chain(long).collect()
}

/// Bytes of every value, which no database can compress.
pub(super) fn noise(length: usize) -> Vec<u8> {
    let mut state = length as u64;
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    (0..length).map(next).collect()
}
