//! Loading operations from a store, with as few of their blobs as will do.

use alloc::{boxed::Box, string::String, vec::Vec};

use crate::{
    Digest, Error, StoreFault,
    base::error::error,
    operation::untyped::Untyped,
    store::{
        Detached, Loaded, Store,
        blob::{Blobs, Joiner},
        detach_blobs,
    },
    tracker::job_type::JobType,
};

/// An operation as its store has it.
pub(in crate::tracker) struct Found {
    pub operation: Box<Untyped>,
    pub blobs: Blobs,
}

/// What is stored under one id: `None` if nothing is.
pub(in crate::tracker) type Lookup = Result<Option<Found>, Error>;

/// The most fetches of blobs that one operation needs. A fetched blob may name further blobs, and
/// those that the head names are found only after the values'.
const MOST_FETCHES: usize = 3;

impl JobType {
    /// Reads the operations with these ids through `store`, which may be a session of its own store.
    pub(in crate::tracker) async fn load<H: Store + ?Sized>(
        &self,
        store: &H,
        ids: &[&str],
    ) -> Result<Vec<Lookup>, Error> {
        let kind = self.kind();
        let loaded = one_each(store.load_without_blobs(kind, ids).await?, ids.len(), Error::store)?;
        let (mut lookups, mut incomplete) = (Vec::with_capacity(ids.len()), Vec::new());
        for (id, loaded) in ids.iter().zip(&loaded) {
            let lookup = match self.decode(id, loaded, Joiner::default()) {
                Err(Undecoded::Lacks(..)) => {
                    Box::pin(self.complete_from_cache(store, id, loaded)).await?
                }
                settled => Some(settled.map_err(Undecoded::into_error)),
            };
            incomplete.extend(lookup.is_none().then_some(lookups.len()));
            lookups.push(lookup.unwrap_or(Ok(None)));
        }
        // Fall back to a load with every blob. It reads them at one moment, so a blob that is still
        // missing is damage, and not a race with a writer.
        if !incomplete.is_empty() {
            let asked: Vec<&str> = incomplete.iter().map(|index| ids[*index]).collect();
            let loaded = one_each(store.load(kind, &asked).await?, asked.len(), Error::store)?;
            for (index, loaded) in incomplete.into_iter().zip(loaded) {
                lookups[index] = match self.decode(ids[index], &loaded, Joiner::default()) {
                    // A store that may not read its blobs leaves them out. Let it say so, or healthy
                    // work would pass for damaged.
                    Err(Undecoded::Lacks(_, keys, damage)) if !store.keeps_blobs() => {
                        Err(store.blobs(kind, ids[index], &keys).await.err().unwrap_or(damage))
                    }
                    decoded => decoded.map_err(Undecoded::into_error),
                };
            }
        }
        Ok(lookups)
    }

    /// Decodes with the cached blobs, and fetches only those that the cache lacks. `None` if the
    /// cache has nothing of the operation, or the store lacks a blob that was asked for.
    async fn complete_from_cache<H: Store + ?Sized>(
        &self,
        store: &H,
        id: &str,
        loaded: &Loaded,
    ) -> Result<Option<Lookup>, Error> {
        let Some(mut joiner) = self.cache.blobs(id).map(Joiner::knowing) else { return Ok(None) };
        for _ in 0..=MOST_FETCHES {
            let keys;
            (joiner, keys) = match self.decode(id, loaded, joiner) {
                Err(Undecoded::Lacks(joiner, keys, _)) => (*joiner, keys),
                settled => return Ok(Some(settled.map_err(Undecoded::into_error))),
            };
            let fetched =
                one_each(store.blobs(self.kind(), id, &keys).await?, keys.len(), Error::store)?;
            for (key, bytes) in keys.into_iter().zip(fetched) {
                let Some(bytes) = bytes else { return Ok(None) };
                joiner.supply(key, bytes);
            }
        }
        Ok(None)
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
                detach_blobs(values).and_then(|Detached { values, blobs }| {
                    blobs.into_iter().for_each(|(key, bytes)| joiner.supply(key, bytes));
                    Untyped::load(self.descriptor, id, *version, (head, values), &mut joiner)
                })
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
