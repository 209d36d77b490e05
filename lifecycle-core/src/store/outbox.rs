//! The rows that wait to be announced.

use alloc::{string::String, vec::Vec};

use super::{Leased, Sender, Settlement, Store, StoreFuture};

/// Keeps a copy of each log row that is marked [`notifies`](super::LogRow::notifies), until it is
/// sent. Purging an operation leaves its copies. Such a store says so in
/// [`Store::keeps_outbox`].
///
/// # Places
///
/// Each waiting row has a *place*, a number that the store gives it and no clock affects. A row's
/// place is above that of every row that was waiting when its commit began, and one operation's
/// places rise with its numbers. Places may have gaps, and one that no row holds may be used again.
#[diagnostic::on_unimplemented(
    message = "`{Self}` keeps no outbox",
    label = "this needs a store that implements `store::Outbox`",
    note = "`MemoryStore` and the store crates do, and `KeyValueStore` does not"
)]
pub trait Outbox: Store {
    /// Leases up to `limit` waiting rows to `sender`, oldest first.
    ///
    /// A [`Walk`](super::Walk) chooses them. So that it need not read the rows that are backing off,
    /// a waiting row can be *asleep* until a given time. That means nothing to any other method.
    ///
    /// 1. Wake the rows that [`Sender::wakes`] names.
    /// 2. Begin a `Walk` over [`Sender::places`]. On a sender's first call there is no such range:
    ///    take one that covers all the rows that are awake now, and no higher place.
    /// 3. Show it the rows that it asks for, and put to sleep those that it says.
    /// 4. Lease those that it chose to [`Sender::holder`] until [`Sender::until`], and give them with
    ///    their [failures](Pending::with_failures).
    ///
    /// Two senders must never hold the same row. Either do all of this atomically, or leave out each
    /// chosen row that has changed since it was read, and its operation's later rows.
    ///
    /// The caller [settles](Self::settle) an answer's rows before it asks for more. Whoever sends
    /// a row therefore goes on to meet that operation's next one.
    fn lease<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        limit: usize,
    ) -> StoreFuture<'a, Leased>;

    /// Applies each [`Verdict`](super::Verdict) to its row if `sender` holds that row, and answers
    /// for each in order whether it did. All take effect together. No two are for the same row.
    ///
    /// A sender holds a row from leasing it until it gives a verdict other than `Renewed`, or
    /// another sender leases it. The lease's time running out does not by itself end that. The
    /// caller settles an operation's rows in order, and releases all that it has left of them in
    /// one call.
    fn settle<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        settlements: Vec<Settlement>,
    ) -> StoreFuture<'a, Vec<bool>>;

    /// Up to `limit` rows that were [set aside](super::Verdict::SetAside) and whose (id, number)
    /// sorts above `after`, in order, with their failures.
    fn list_set_aside<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>>;

    /// Makes those of these (id, number) rows that are set aside wait again, with no failures, and
    /// says how many that was.
    ///
    /// They take new places at the back, and their operations' other waiting rows move with them,
    /// so that places still rise with numbers. If a sender holds some of those, the rows put back
    /// take on its lease, so that the operation still has one sender.
    fn put_back<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64>;

    /// Removes those of these (id, number) rows that are set aside, and says how many that was.
    fn discard<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64>;
}

/// An outbox row that has not been sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pending {
    pub(crate) id: String,
    pub(crate) number: u64,
    pub(crate) bytes: Vec<u8>,
    tries: u32,
    last_error: Option<String>,
}

impl Pending {
    /// The row of operation `id` with this [number](super::LogRow::number) and these
    /// [bytes](super::LogRow::bytes).
    pub fn new(id: String, number: u64, bytes: Vec<u8>) -> Self {
        Self { id, number, bytes, tries: 0, last_error: None }
    }

    /// Adds how many tries to send the row have failed, and the last one's error.
    #[must_use]
    pub fn with_failures(self, tries: u32, last_error: Option<String>) -> Self {
        Self { tries, last_error, ..self }
    }

    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The entry's place in the operation's history.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The entry.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// How many tries to send it have failed.
    pub fn tries(&self) -> u32 {
        self.tries
    }

    /// Why the last of those failed.
    pub fn last_error(&self) -> Option<&str> {
        self.last_error.as_deref()
    }
}

/// How far behind one kind's outbox is. A store starts from the default, which is an empty outbox,
/// and fills in the fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// How many rows are waiting, leased and delayed ones included.
    pub waiting: u64,
    /// How many of those have failed at least once.
    pub failing: u64,
    /// How many rows are set aside.
    pub set_aside: u64,
    /// The waiting row with the lowest [place](Outbox#places), without its failures. Its bytes say
    /// when it was recorded.
    pub oldest: Option<Pending>,
}
