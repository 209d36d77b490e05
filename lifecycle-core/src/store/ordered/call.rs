//! One call to the store, which may take several to the database.

use alloc::{format, vec, vec::Vec};
use core::{
    hash::BuildHasher,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};
use std::hash::RandomState;

use super::{
    Batch, Limits, Ordered, Pair, Scan,
    batch::{Chain, Size},
    keys::{self, Key},
    memo::Memo,
};
use crate::{Error, ErrorKind, StoreFault, Timestamp, base::error::error, store::Committed};

/// How many keys one scan asks for, when a long range is read in pages.
pub(super) const PAGE: usize = 1024;

/// How often a write is tried, when what it read keeps changing.
pub(super) const TRIES: usize = 6;

pub(super) struct Call<'a> {
    database: &'a dyn Ordered,
    pub memo: &'a Memo,
    pub limits: Limits,
    has_written: AtomicBool,
}

/// What becomes of a batch that expects a key which an application's transaction has locked.
#[derive(Clone, Copy)]
pub(super) enum IfLocked {
    Wait,
    Skip,
}

pub(super) fn random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

pub(super) fn kept_changing() -> Error {
    Error::store(StoreFault::Locked, "others kept changing the same keys")
}

impl<'a> Call<'a> {
    pub fn new(database: &'a dyn Ordered, memo: &'a Memo) -> Self {
        Self { database, memo, limits: database.limits(), has_written: AtomicBool::new(false) }
    }

    pub fn in_transaction(&self) -> bool {
        self.database.in_transaction()
    }

    pub fn now(&self) -> Timestamp {
        self.database.server_time().unwrap_or_else(Timestamp::now)
    }

    /// The error to end the call with. Once a batch is written, it may not say that nothing was.
    pub fn failure(&self, error: Error) -> Error {
        match error.kind() {
            _ if !self.has_written.load(Relaxed) => error,
            // The transaction took the earlier batches with it.
            ErrorKind::Store(StoreFault::Aborted) if self.in_transaction() => error,
            ErrorKind::MaybeCommitted(_) => error,
            ErrorKind::Store(fault) => Error::maybe_committed(fault, error),
            _ => Error::maybe_committed(StoreFault::Other, error),
        }
    }

    /// Answers each scan, as of one moment.
    pub async fn read(&self, mut scans: Vec<Scan>) -> Result<Vec<Vec<Pair>>, Error> {
        let is_asked: Vec<bool> = scans.iter().map(|scan| !scan.is_empty()).collect();
        scans.retain(|scan| !scan.is_empty());
        let longest = scans.iter().map(|scan| scan.start.len().max(scan.end.len())).max();
        Size::of_pair(longest.unwrap_or(0), 0).check(self.limits)?;
        let checks_layout = !self.memo.knows_layout.load(Relaxed);
        scans.extend(checks_layout.then(keys::newer_layouts));

        let mut answers = Vec::new();
        if !scans.is_empty() {
            answers = one_each(self.database.read(&scans).await?, scans.len(), Error::store)?;
        }
        if checks_layout {
            if answers.pop().is_some_and(|newer| !newer.is_empty()) {
                return Err(error!(Newer, "a newer release laid out this database; upgrade"));
            }
            self.memo.knows_layout.store(true, Relaxed);
        }
        let mut answers = answers.into_iter();
        let answer = |is_asked| if is_asked { answers.next() } else { None }.unwrap_or_default();
        Ok(is_asked.into_iter().map(answer).collect())
    }

    pub async fn scan(&self, scan: Scan) -> Result<Vec<Pair>, Error> {
        Ok(self.read(vec![scan]).await?.pop().unwrap_or_default())
    }

    /// The value of each key, as of one moment.
    pub async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Vec<u8>>>, Error> {
        let answers = self.read(keys.into_iter().map(Scan::key).collect()).await?;
        Ok(answers.into_iter().map(only_value).collect())
    }

    /// The next page of `rest`, which is left as what follows that. It is empty at the end.
    pub async fn page(&self, rest: &mut Scan, size: usize) -> Result<Vec<Pair>, Error> {
        let size = size.min(PAGE).min(rest.limit as usize);
        let page = self.scan(rest.clone().first(size)).await?;
        let last = page.last().map(|(key, _)| key.clone());
        let left = if page.len() < size { 0 } else { rest.limit };
        *rest = rest.clone().past(last).first(left);
        Ok(page)
    }

    /// The first `limit` things that `parse` makes of the pairs in a range.
    pub async fn list<T>(
        &self,
        mut rest: Scan,
        limit: usize,
        mut parse: impl FnMut(Pair) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let (mut found, mut passed_over) = (Vec::new(), 0);
        while found.len() < limit && !rest.is_empty() {
            let size = (limit - found.len()).saturating_add(passed_over);
            for pair in self.page(&mut rest, size).await? {
                match parse(pair) {
                    Some(item) => found.push(item),
                    None => passed_over += 1,
                }
            }
        }
        found.truncate(limit);
        Ok(found)
    }

    /// Says of each batch whether it was written.
    pub async fn write(&self, batches: &[Batch]) -> Result<Vec<bool>, Error> {
        self.write_or_skip(batches, IfLocked::Wait).await
    }

    pub async fn write_or_skip(
        &self,
        batches: &[Batch],
        if_locked: IfLocked,
    ) -> Result<Vec<bool>, Error> {
        let written = self.send(batches, if_locked).await?;
        self.has_written.fetch_or(written.contains(&true), Relaxed);
        Ok(written)
    }

    /// Writes what only prepares for a commit. If the call then fails, it has still changed nothing.
    pub async fn write_unseen(&self, batches: &[Batch]) -> Result<Vec<bool>, Error> {
        self.send(batches, IfLocked::Wait).await
    }

    async fn send(&self, batches: &[Batch], if_locked: IfLocked) -> Result<Vec<bool>, Error> {
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        batches.iter().try_for_each(|batch| batch.size().check(self.limits))?;
        // This reads nothing once the layout is known.
        self.read(Vec::new()).await?;
        let answers = match if_locked {
            IfLocked::Wait => self.database.write(batches).await?,
            IfLocked::Skip => self.database.write_unless_locked(batches).await?,
        };
        let answers = one_each(answers, batches.len(), Error::maybe_committed)?;
        Ok(answers.into_iter().map(|answer| answer == Committed::Written).collect())
    }

    /// Writes chains side by side, and says how many steps of each were made.
    pub async fn write_chains(&self, mut chains: Vec<Chain>) -> Result<Vec<usize>, Error> {
        let mut made = vec![0; chains.len()];
        loop {
            let (mut batches, mut owners) = (Vec::new(), Vec::new());
            for (index, chain) in chains.iter_mut().enumerate() {
                if !chain.steps.is_empty() {
                    let (batch, steps) = chain.next_batch(self.limits);
                    batches.push(batch);
                    owners.push((index, steps));
                }
            }
            if batches.is_empty() {
                return Ok(made);
            }
            for (is_written, (index, steps)) in self.write(&batches).await?.into_iter().zip(owners)
            {
                if is_written { made[index] += steps } else { chains[index].steps.clear() }
            }
        }
    }
}

/// The value in the answer to a scan for one key.
pub(super) fn only_value(mut pairs: Vec<Pair>) -> Option<Vec<u8>> {
    pairs.pop().map(|(_, value)| value)
}

fn one_each<T>(
    answers: Vec<T>,
    asked: usize,
    failure: fn(StoreFault, alloc::string::String) -> Error,
) -> Result<Vec<T>, Error> {
    match answers.len() {
        given if given == asked => Ok(answers),
        given => Err(failure(StoreFault::Other, format!("it gave {given} answers for {asked}"))),
    }
}
