//! The checks of `Ordered`, which use only its own methods.

pub(super) mod races;
pub(super) mod rules;

use alloc::{sync::Arc, vec::Vec};

use super::{
    failure::{Checked, same},
    sandbox::unique,
};
use crate::store::{Batch, Committed, Direction, Ordered, Pair, Scan};

/// A key without its [`Area`]'s prefix, and its value or its absence.
type Slot<'a> = (&'a [u8], Option<&'a [u8]>);

/// A database, and the keys that one check may use in it.
#[derive(Clone)]
pub(super) struct Area {
    database: Arc<dyn Ordered>,
    prefix: Vec<u8>,
}

impl Area {
    pub fn new(database: &Arc<dyn Ordered>) -> Self {
        Self { database: Arc::clone(database), prefix: (unique("conformance") + "/").into() }
    }

    fn key(&self, key: &[u8]) -> Vec<u8> {
        [&self.prefix, key].concat()
    }

    fn range(&self, start: &[u8], end: &[u8]) -> Scan {
        let (start, end) = (self.key(start), self.key(end));
        Scan { start, end, direction: Direction::Ascending, limit: u32::MAX }
    }

    fn all(&self) -> Scan {
        self.range(b"", &[0xff; 4])
    }

    fn batch(&self, expected: &[Slot<'_>], changes: &[Slot<'_>]) -> Batch {
        let own = |(key, value): &Slot<'_>| (self.key(key), value.map(Vec::from));
        Batch {
            expected: expected.iter().map(own).collect(),
            changes: changes.iter().map(own).collect(),
        }
    }

    /// Gives keys without the prefix.
    async fn read(&self, scans: &[Scan]) -> Checked<Vec<Vec<Pair>>> {
        let mut answers = self.database.read(scans).await?;
        same("the number of answers to a read", answers.len(), scans.len())?;
        for (key, _) in answers.iter_mut().flatten() {
            *key = key.strip_prefix(&self.prefix[..]).unwrap_or(key).into();
        }
        Ok(answers)
    }

    async fn scan(&self, scan: Scan) -> Checked<Vec<Pair>> {
        Ok(self.read(&[scan]).await?.concat())
    }

    async fn wins(&self, batch: Batch) -> Checked<bool> {
        let answers = self.database.write(&[batch]).await?;
        same("the number of answers to a write of one batch", answers.len(), 1)?;
        Ok(answers == [Committed::Written])
    }

    /// Puts these pairs, a few to a batch.
    async fn put(&self, pairs: &[Pair]) -> Checked {
        let batch = |pairs: &[Pair]| {
            self.batch(&[], &Vec::from_iter(pairs.iter().map(|it| (&it.0[..], Some(&it.1[..])))))
        };
        let batches: Vec<_> = pairs.chunks(50).map(batch).collect();
        let all = alloc::vec![Committed::Written; batches.len()];
        same(
            "the answers to batches that expect nothing",
            self.database.write(&batches).await?,
            all,
        )
    }
}

fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> [Pair; N] {
    pairs.map(|(key, value)| (key.into(), value.into()))
}
