//! Loading operations from a store, with as few of their blobs as will do.

use alloc::{boxed::Box, string::String, vec::Vec};

use crate::{
    Digest, Error, StoreFault,
    base::error::error,
    operation::untyped::Untyped,
    store::{
        Loaded, Store,
        blob::{Blobs, Joiner},
    },
    tracker::{job_type::JobType, untyped::contended},
};

/// An operation as its store has it.
pub(in crate::tracker) struct Found {
    pub operation: Box<Untyped>,
    pub blobs: Blobs,
}

/// What is stored under one id: `None` if nothing is.
pub(in crate::tracker) type Lookup = Result<Option<Found>, Error>;

/// How often one load fetches an operation's blobs. Five fetches are enough, unless writers keep
/// replacing the blobs in between.
const MOST_ROUNDS: usize = 256;

impl JobType {
    /// Reads the operations with these ids through `store`, which may be a session of its own store.
    pub(in crate::tracker) async fn load<H: Store + ?Sized>(
        &self,
        store: &H,
        ids: &[&str],
    ) -> Result<Vec<Lookup>, Error> {
        self.decode_all(store, ids, store.load(self.kind(), ids).await?).await
    }

    /// Decodes what a store has loaded for these ids, and asks it for their blobs.
    pub(super) async fn decode_all<H: Store + ?Sized>(
        &self,
        store: &H,
        ids: &[&str],
        loaded: Vec<Loaded>,
    ) -> Result<Vec<Lookup>, Error> {
        let loaded = one_each(loaded, ids.len(), Error::store)?;
        let mut lookups = Vec::with_capacity(ids.len());
        for (id, loaded) in ids.iter().zip(loaded) {
            lookups.push(match self.decode(id, &loaded, Joiner::default()) {
                Err(Undecoded::Lacks(..)) => Box::pin(self.complete(store, id, loaded)).await?,
                settled => settled.map_err(Undecoded::into_error),
            });
        }
        Ok(lookups)
    }

    /// Decodes an operation that has blobs, and fetches only those that the cache lacks.
    async fn complete<H: Store + ?Sized>(
        &self,
        store: &H,
        id: &str,
        mut loaded: Loaded,
    ) -> Result<Lookup, Error> {
        let kind = self.kind();
        let mut joiner = self.cache.blobs(id).map(Joiner::knowing).unwrap_or_default();
        for _ in 0..MOST_ROUNDS {
            let (keys, damage);
            (joiner, keys, damage) = match self.decode(id, &loaded, joiner) {
                Err(Undecoded::Lacks(joiner, keys, damage)) => (*joiner, keys, damage),
                settled => return Ok(settled.map_err(Undecoded::into_error)),
            };
            let fetched = one_each(store.blobs(kind, id, &keys).await?, keys.len(), Error::store)?;
            let mut has_all = true;
            for (key, bytes) in keys.into_iter().zip(fetched) {
                has_all &= bytes.is_some_and(|bytes| joiner.supply(key, bytes));
            }
            if !has_all {
                // Either a writer has dropped the blob since the load, or it is damaged.
                match one_each(store.load(kind, &[id]).await?, 1, Error::store)?.pop() {
                    Some(newer) if newer != loaded => loaded = newer,
                    _ => return Ok(Err(damage)),
                }
                joiner.start_again();
            }
        }
        Ok(Err(contended(kind, id)))
    }

    fn decode(
        &self,
        id: &str,
        loaded: &Loaded,
        mut joiner: Joiner,
    ) -> Result<Option<Found>, Undecoded> {
        let kind = self.kind();
        let operation = match loaded {
            Loaded::Missing => return Ok(None),
            Loaded::Purged => {
                return Err(Undecoded::Final(error!(Purged, "{kind} {id:?} ended and was purged")));
            }
            Loaded::Unreadable(error) => Err(error.clone()),
            Loaded::Found { version, head, values } => {
                Untyped::load(self.descriptor, id, *version, (head, values), &mut joiner)
            }
        };
        match operation.map_err(|error| error.about(format_args!("{kind} {id:?}"))) {
            Ok(operation) => Ok(Some(Found { operation, blobs: joiner.into_blobs() })),
            Err(error) => Err(match joiner.take_missing() {
                keys if keys.is_empty() => Undecoded::Final(error),
                keys => Undecoded::Lacks(Box::new(joiner), keys, error),
            }),
        }
    }
}

/// Why an operation could not be decoded.
enum Undecoded {
    /// It names blobs with these keys. The error is the answer if they cannot be had.
    Lacks(Box<Joiner>, Vec<Digest>, Error),
    /// More blobs would not help.
    Final(Error),
}

impl Undecoded {
    fn into_error(self) -> Error {
        let (Self::Lacks(_, _, error) | Self::Final(error)) = self;
        error
    }
}

/// Checks that a store gave one answer for each question. `fault` makes the error if not.
pub(in crate::tracker) fn one_each<T>(
    answers: Vec<T>,
    asked: usize,
    fault: fn(StoreFault, String) -> Error,
) -> Result<Vec<T>, Error> {
    if answers.len() != asked {
        let message = alloc::format!("it gave {} answers to {asked} questions", answers.len());
        return Err(fault(StoreFault::Other, message));
    }
    Ok(answers)
}
