//! What a tracker hands a store to write.

use alloc::{string::String, sync::Arc, vec::Vec};

use super::{LogRow, Membership, Projection};
use crate::{Digest, Machine, Timestamp};

/// The version that a purge expects of what has none. No operation reaches it.
const UNREADABLE: u64 = u64::MAX;

/// One conditional change to one operation. No text in it holds a NUL.
#[derive(Clone, Debug)]
pub struct Commit {
    pub(super) kind: &'static str,
    pub(super) id: String,
    pub(super) expected_version: u64,
    pub(super) expected_head: Option<Vec<u8>>,
    pub(super) machine: Option<&'static Machine>,
    pub(super) purged_at: Option<Timestamp>,
    pub(super) write: Option<Write>,
    /// Whether it claims ready work, which is better passed over than waited for.
    pub(super) is_claim: bool,
}

impl Commit {
    /// Makes `write`, or purges if there is none.
    pub(crate) fn new(
        kind: &'static str,
        id: String,
        expected_version: u64,
        write: Option<Write>,
    ) -> Self {
        let (expected_head, machine, purged_at) = (None, None, None);
        Self {
            kind,
            id,
            expected_version,
            expected_head,
            machine,
            purged_at,
            write,
            is_claim: false,
        }
    }

    pub(crate) fn purge_of_unreadable(kind: &'static str, id: String) -> Self {
        Self::new(kind, id, UNREADABLE, None)
    }

    pub(crate) fn on_machine(self, machine: &'static Machine) -> Self {
        Self { machine: Some(machine), ..self }
    }

    #[cfg(feature = "testing")]
    pub(crate) fn machine(&self) -> Option<&'static Machine> {
        self.machine
    }

    pub(crate) fn expecting_head(self, head: Vec<u8>) -> Self {
        Self { expected_head: Some(head), ..self }
    }

    pub(crate) fn claiming(self, is_claim: bool) -> Self {
        Self { is_claim, ..self }
    }

    pub(crate) fn purging_at(self, now: Timestamp) -> Self {
        Self { purged_at: Some(now), ..self }
    }

    /// The job's kind.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The version that must be stored for this commit to apply. 0 creates the operation: there
    /// must be neither a row nor a tombstone. A tombstone matches no version.
    pub fn expected_version(&self) -> u64 {
        self.expected_version
    }

    /// The [head](Write::head) that must also be stored, byte for byte, or the commit is a
    /// conflict. A creation has none.
    ///
    /// A writer that skips the read gives it, because a version alone can come round again after
    /// a rollback, or when an id is used again.
    pub fn expected_head(&self) -> Option<&[u8]> {
        self.expected_head.as_deref()
    }

    /// Whether it purges an operation that loaded as [unreadable](super::Loaded::Unreadable), and so
    /// has no version to expect. It applies only if the operation still loads so.
    ///
    /// An operation that is [found](super::Loaded::Found) is purged by an ordinary commit, which must
    /// work whatever its bytes are.
    pub fn purges_unreadable(&self) -> bool {
        self.write.is_none() && self.expected_version == UNREADABLE
    }

    /// The version to store.
    pub fn version(&self) -> u64 {
        self.expected_version.saturating_add(1)
    }

    /// What to write. `None` purges: the head, values, blobs, log and references give way to a
    /// tombstone, and the rows of its [children](super::Store::children) and its
    /// [recounts](super::Query::recounts) go too.
    pub fn write(&self) -> Option<&Write> {
        self.write.as_ref()
    }

    /// The time to keep with a purge's tombstone, for
    /// [`drop_tombstones`](super::Query::drop_tombstones). If there is none, use the store's clock.
    pub fn purged_at(&self) -> Option<Timestamp> {
        self.purged_at
    }
}

/// The new contents of an operation.
#[derive(Clone, Debug)]
pub struct Write {
    pub(super) head: Vec<u8>,
    pub(super) values: Option<Vec<u8>>,
    pub(super) projection: Projection,
    pub(super) log: Vec<LogRow>,
    pub(super) references: Vec<(String, String)>,
    pub(super) added_blobs: Vec<(Digest, Arc<[u8]>)>,
    pub(super) dropped_blobs: Vec<Digest>,
    pub(super) membership: Option<Membership>,
    pub(super) recount: Option<(String, String)>,
}

impl Write {
    /// Replaces the head, and nothing else.
    pub(crate) fn new(head: Vec<u8>, projection: Projection) -> Self {
        let (values, log, references, added_blobs, dropped_blobs) = Default::default();
        Self {
            head,
            values,
            projection,
            log,
            references,
            added_blobs,
            dropped_blobs,
            membership: None,
            recount: None,
        }
    }

    pub(crate) fn with_membership(self, membership: Option<Membership>) -> Self {
        Self { membership, ..self }
    }

    pub(crate) fn with_recount(self, parent: Option<(&str, &str)>) -> Self {
        Self { recount: parent.map(|(kind, id)| (kind.into(), id.into())), ..self }
    }

    pub(crate) fn with_values(self, values: Option<Vec<u8>>) -> Self {
        Self { values, ..self }
    }

    pub(crate) fn with_log(self, log: Vec<LogRow>) -> Self {
        Self { log, ..self }
    }

    pub(crate) fn with_references(self, references: Vec<(String, String)>) -> Self {
        Self { references, ..self }
    }

    /// No key may appear twice, in one list or across the two.
    pub(crate) fn with_blobs(self, added: Vec<(Digest, Arc<[u8]>)>, dropped: Vec<Digest>) -> Self {
        Self { added_blobs: added, dropped_blobs: dropped, ..self }
    }

    /// All that the next decision needs. It replaces the stored head.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// The job, output and other values, if they changed. A creation always has them.
    pub fn values(&self) -> Option<&[u8]> {
        self.values.as_deref()
    }

    /// The columns worth indexing.
    pub fn projection(&self) -> &Projection {
        &self.projection
    }

    /// The rows to append to the log. A heartbeat has none.
    pub fn log(&self) -> &[LogRow] {
        &self.log
    }

    /// The (name, value) references to add. The operation has none of them yet.
    pub fn references(&self) -> &[(String, String)] {
        &self.references
    }

    /// This operation's row among its parent's [children](super::Store::children), if it is a child
    /// and the row is new or has changed.
    ///
    /// A creation adds the row, replacing any with the same key. Any other commit only updates it,
    /// and does nothing if it is missing, since the parent may have been purged.
    pub fn membership(&self) -> Option<&Membership> {
        self.membership.as_ref()
    }

    /// The kind and id of a parent whose join this write may decide. Add a
    /// [recount](super::Query::recounts) for it, even if it has some already.
    pub fn recount(&self) -> Option<(&str, &str)> {
        self.recount.as_ref().map(|(kind, id)| (kind.as_str(), id.as_str()))
    }

    /// The [blobs](super::Store::blobs) to add to this operation, each with its key, and no
    /// key twice. It is no error if the operation has a key already: the bytes are the same.
    pub fn added_blobs(&self) -> &[(Digest, Arc<[u8]>)] {
        &self.added_blobs
    }

    /// The keys of the blobs to remove from this operation. None of them is also added, and it is
    /// no error if one is absent. Blobs that neither list names stay, even when the values change.
    pub fn dropped_blobs(&self) -> &[Digest] {
        &self.dropped_blobs
    }
}
