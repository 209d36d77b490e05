//! A time limit on every call to a store. A tracker reaches its store only through this.

use alloc::{boxed::Box, format, string::String};
use core::time::Duration;

use futures_lite::future::or;

use super::{
    Commit, Reserved, Store, StoreFuture, Write,
    tap::{Answer, Tapped},
    ticker::Countdown,
};
use crate::{Error, StoreFault};

/// A call gets the limit once more for each this many operations that it names.
const OPERATIONS_PER_LIMIT: usize = 256;
/// Writing this many bytes counts as one more operation.
const BYTES_PER_OPERATION: usize = 128 << 10;

/// A store whose calls are dropped when they pass its [time limit](Store::time_limit).
#[derive(Clone)]
pub(crate) struct Timed<S> {
    pub store: S,
    limit: Duration,
    /// The limit for a call that only reads, which may be shorter.
    pub read_limit: Duration,
}

impl<S: Store> Timed<S> {
    pub fn new(store: S) -> Self {
        let limit = store.time_limit();
        Self { store, limit, read_limit: limit }
    }
}

/// The ways in which `forward` passes a call on. `size` is how many operations it is about.
impl<S> Timed<S> {
    pub(super) fn plain<T>(&self, call: impl FnOnce() -> T) -> T {
        call()
    }

    pub(super) fn timed_too<'a>(
        &self,
        session: impl FnOnce() -> Option<Box<dyn Store + Send + Sync + 'a>>,
    ) -> Option<Box<dyn Store + Send + Sync + 'a>> {
        Some(Box::new(Timed { store: session()?, limit: self.limit, read_limit: self.read_limit }))
    }

    pub(super) fn reserving<'a>(
        &self,
        call: impl FnOnce() -> StoreFuture<'a, Reserved<'a>>,
    ) -> StoreFuture<'a, Reserved<'a>> {
        let (call, limit, read_limit) = (self.read(1, call), self.limit, self.read_limit);
        Box::pin(async move {
            let mut reserved = call.await?;
            Ok(match reserved.session.take() {
                Some(store) => reserved.held_by(Timed { store, limit, read_limit }),
                None => reserved,
            })
        })
    }

    pub(super) fn read<'a, T: 'a>(
        &self,
        size: usize,
        call: impl FnOnce() -> StoreFuture<'a, T>,
    ) -> StoreFuture<'a, T> {
        limited(self.read_limit, size, call(), Error::store)
    }

    pub(super) fn write<'a, T: 'a>(
        &self,
        size: usize,
        call: impl FnOnce() -> StoreFuture<'a, T>,
    ) -> StoreFuture<'a, T> {
        limited(self.limit, size, call(), Error::maybe_committed)
    }

    pub(super) fn tapped<'a, T: Answer + 'a>(
        &self,
        size: usize,
        tapped: Option<Tapped<impl Clone + Send + 'static>>,
        call: impl FnOnce() -> StoreFuture<'a, T>,
    ) -> StoreFuture<'a, T> {
        match tapped {
            Some(tapped) => tapped.pass(|| self.write(size, call)),
            None => self.write(size, call),
        }
    }
}

fn limited<'a, T: 'a>(
    limit: Duration,
    size: usize,
    call: StoreFuture<'a, T>,
    failure: fn(StoreFault, String) -> Error,
) -> StoreFuture<'a, T> {
    // `or` polls the call first, so one that answers at once starts no countdown.
    Box::pin(or(call, async move {
        let limit =
            limit.saturating_mul((1 + size / OPERATIONS_PER_LIMIT).try_into().unwrap_or(u32::MAX));
        Countdown::new(limit).await;
        Err(failure(StoreFault::TimedOut, format!("the call was given up after {limit:?}")))
    }))
}

pub(super) fn size_of(commits: &[Commit]) -> usize {
    let bytes = |write: &Write| {
        let blobs = write.added_blobs().iter().map(|(_, bytes)| bytes.len());
        write.values().map_or(0, <[u8]>::len) + blobs.sum::<usize>()
    };
    let writes = commits.iter().filter_map(Commit::write);
    commits.len() + writes.map(bytes).sum::<usize>() / BYTES_PER_OPERATION
}
