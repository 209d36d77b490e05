//! What an ordered database must offer.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::time::Duration;

use crate::{
    Timestamp,
    store::{Committed, StoreFuture, TIME_LIMIT},
};

/// A database that keeps keys in the order of their bytes, and writes several atomically.
/// [`OrderedStore`](super::OrderedStore) makes a store with every feature of it.
///
/// Keys and values may hold any bytes, and a value may be empty. Every call takes effect at one
/// moment between its start and its end, or each of its batches does: a read that begins after a
/// write has answered sees that write.
///
/// Fail with [`Error::store`](crate::Error::store) when nothing was written, and with
/// [`Error::maybe_committed`](crate::Error::maybe_committed) when any batch may have been.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an ordered database",
    note = "implement `store::Ordered`, which has `read`, `write` and `limits`"
)]
pub trait Ordered: Send + Sync {
    /// Answers each scan, in the order asked, all as of one moment.
    ///
    /// There is at least one scan, and they may overlap. One should cost what it returns, however
    /// much more its range holds.
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>>;

    /// Applies each batch whose [expectations](Batch::expected) hold, and answers for each in
    /// order. A conflict in one does not stop the others. Answer once the changes are durable.
    ///
    /// There is at least one batch. None changes a key that another expects or changes, so they may
    /// be applied in any order, in one transaction or in several. The [limits](Self::limits) are
    /// for each batch, not for the call.
    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>>;

    /// Like [`write`](Self::write), for claims and for batches of several workers. If an application's transaction can
    /// hold a key locked, answer a batch that expects that key as a conflict, so that the others do
    /// not wait. By default it just writes.
    fn write_unless_locked<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        self.write(batches)
    }

    /// The most that the database takes. No key, value or batch is ever larger.
    fn limits(&self) -> Limits;

    /// See [`Store::in_transaction`](crate::store::Store::in_transaction).
    fn in_transaction(&self) -> bool {
        false
    }

    /// See [`Store::time_limit`](crate::store::Store::time_limit).
    fn time_limit(&self) -> Duration {
        TIME_LIMIT
    }

    /// See [`Store::server_time`](crate::store::Store::server_time).
    fn server_time(&self) -> Option<Timestamp> {
        None
    }

    /// The same database on connections of its own, so that an application which uses up a pool
    /// does not hold up its workers' heartbeats. By default there is none, and they share this one.
    fn for_workers(&self) -> Option<Box<dyn Ordered>> {
        None
    }
}

/// A key and its value.
pub type Pair = (Vec<u8>, Vec<u8>);

/// Asks for the first pairs in a range of keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scan {
    /// The lowest key in the range.
    pub start: Vec<u8>,
    /// The lowest key above the range. It is greater than `start`.
    pub end: Vec<u8>,
    /// Which end to begin at. The answer is in this order.
    pub direction: Direction,
    /// The most pairs to give, at least 1. Give fewer only if the range has no more.
    pub limit: u32,
}

impl Scan {
    /// The scan for one key.
    pub fn key(key: Vec<u8>) -> Self {
        let end = [&key[..], &[0]].concat();
        Self { start: key, end, direction: Direction::Ascending, limit: 1 }
    }

    /// The only key that the range can hold, if it is so narrow. Most scans are, and a database
    /// may have a faster way to get keys by name.
    pub fn only_key(&self) -> Option<&[u8]> {
        self.end.strip_suffix(&[0]).filter(|key| *key == self.start)
    }
}

/// The order of a [`Scan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The lowest key comes first.
    Ascending,
    /// The highest key comes first.
    Descending,
}

/// Changes that are made all together or not at all. No key is twice in either list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// Keys with the exact bytes that each must hold, or `None` if it must be absent. Nobody else
    /// may change one between this check and the write, even if the batch only reads it.
    ///
    /// A key that must be absent is always put by the same batch, so a unique index can check it.
    pub expected: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    /// Keys with the value to put in each, whether or not it has one, or `None` to delete it. It is
    /// no error to delete a key that is absent. There is at least one.
    pub changes: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

/// The most that an [`Ordered`] database takes. Larger values are cut into pieces, and a write that
/// still does not fit is refused as [`Limit`](crate::ErrorKind::Limit).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Expectations and changes in one batch, added up. It must be at least 100.
    pub batch_keys: usize,
    /// Bytes of keys and values in one batch, expected ones included. It must be at least 65,536.
    pub batch_bytes: usize,
    /// Bytes in a key, or in an end of a scan. It must be at least 128. With 2,048 every id fits.
    pub key_bytes: usize,
    /// Bytes in a value. It must be at least 16,384.
    pub value_bytes: usize,
}

impl Limits {
    /// No limit on anything.
    pub const NONE: Self = Self {
        batch_keys: usize::MAX,
        batch_bytes: usize::MAX,
        key_bytes: usize::MAX,
        value_bytes: usize::MAX,
    };
}

macro_rules! forward {
    ($($pointer:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<O: Ordered + ?Sized> Ordered for $pointer {
            fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
                (**self).read(scans)
            }

            fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
                (**self).write(batches)
            }

            fn write_unless_locked<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
                (**self).write_unless_locked(batches)
            }

            fn limits(&self) -> Limits {
                (**self).limits()
            }

            fn in_transaction(&self) -> bool {
                (**self).in_transaction()
            }

            fn time_limit(&self) -> Duration {
                (**self).time_limit()
            }

            fn server_time(&self) -> Option<Timestamp> {
                (**self).server_time()
            }

            fn for_workers(&self) -> Option<Box<dyn Ordered>> {
                (**self).for_workers()
            }
        }
    )+};
}

forward!(&O, Box<O>, Arc<O>);
