//! Deleting what a purged operation leaves.
//!
//! An operation may have more keys than any batch. So its purge writes only the tombstone, which
//! hides them, and a *litter* key. They are then deleted in pages, and the litter key last. If the
//! host dies meanwhile, the kind's next purge finishes the work.

use alloc::{collections::BTreeSet, string::String, vec::Vec};

use super::{
    Batch, Pair, Scan,
    batch::Chain,
    call::{Call, PAGE, only_value, random},
    keys::{Build, Fields, Index, Key, Label, Part, Space},
    record::{Body, Record},
};
use crate::{
    Error, Timestamp,
    base::wire::{Reader, Wire},
};

/// How many operations are cleared side by side.
const AT_ONCE: usize = 128;

/// An id with no operation, and the bytes of its record. Each deletion expects those, so that a slow
/// host cannot delete the keys of a new operation with the same id.
struct Grave {
    id: String,
    record: Vec<u8>,
}

/// Says which labels one commit added.
pub(super) fn label_list(created_at: Timestamp, labels: Vec<Label>) -> Vec<u8> {
    let mut bytes = Vec::new();
    (created_at, labels).put(&mut bytes);
    bytes
}

/// The keys to delete for one that was found: itself, after the index entries that it lists.
fn keys_to_delete(kind: &str, id: &str, (key, value): Pair) -> Vec<Key> {
    let mut keys = Vec::new();
    if key.starts_with(&Part::Labels.of(kind, id))
        && let Ok((created_at, labels)) = Reader(&value).read::<(Timestamp, Vec<Label>)>()
    {
        keys.extend(labels.iter().map(|label| label.of(kind).entry(created_at, id)));
    }
    keys.push(key);
    keys
}

impl Call<'_> {
    /// Finishes every purge of this kind.
    pub async fn clear_litter(&self, kind: &str) -> Result<(), Error> {
        let mut rest = Scan::under(Space::Litter.of(kind));
        while !rest.is_empty() {
            let page = self.page(&mut rest, AT_ONCE).await?;
            let ids: Vec<String> =
                page.iter().filter_map(|(key, _)| Fields::in_space(key).last_text()).collect();
            let records =
                self.get(ids.iter().map(|id| Part::Record.of(kind, id)).collect()).await?;
            let grave = |(id, record): (String, Option<Vec<u8>>)| {
                Some(Grave { id, record: record.filter(|it| Record::is_purged(Some(it)))? })
            };
            let graves = ids.into_iter().zip(records).filter_map(grave).collect();
            self.clear(kind, graves).await?;
        }
        Ok(())
    }

    /// Deletes what each grave's operation left, and gives the graves that were seen to be clear.
    async fn clear(&self, kind: &str, mut graves: Vec<Grave>) -> Result<Vec<Grave>, Error> {
        let mut cleared = Vec::new();
        while !graves.is_empty() {
            // A page holds values too, and those may be large.
            let size = (2 * PAGE / graves.len()).min(PAGE);
            let scans = |Grave { id, .. }: &Grave| {
                [
                    Part::Head.through(Part::Standings, kind, id).first(size),
                    Scan::under(Space::Recounts.of(kind).text(id)).first(size),
                    Scan::key(Space::Litter.of(kind).text(id)),
                ]
            };
            let scans = graves.iter().flat_map(scans).collect();
            let mut answers = self.read(scans).await?.into_iter();
            let (mut chains, mut busy) = (Vec::new(), Vec::new());
            for grave in graves {
                let mut pairs: Vec<Pair> = answers.by_ref().take(2).flatten().collect();
                let (litter, is_last) = (answers.next().unwrap_or_default(), pairs.len() < size);
                pairs.extend(litter.into_iter().filter(|_| is_last));
                if pairs.is_empty() {
                    cleared.push(grave);
                    continue;
                }
                let guard = (Part::Record.of(kind, &grave.id), Some(grave.record.clone()));
                let keys = pairs.into_iter().flat_map(|it| keys_to_delete(kind, &grave.id, it));
                // Damage may list a label twice, and a batch changes a key once.
                let mut seen = BTreeSet::new();
                let keys = keys.filter(|key| seen.insert(key.clone()));
                let chain = Chain::guarded(guard, keys.map(|key| (key, None)));
                busy.push((grave, chain.steps.len()));
                chains.push(chain);
            }
            let made = self.write_chains(chains).await?;
            let unchanged = busy.into_iter().zip(made).filter(|((_, steps), made)| steps == made);
            graves = unchanged.map(|((grave, _), _)| grave).collect();
        }
        Ok(cleared)
    }

    pub async fn drop_tombstones(
        &self,
        kind: &str,
        before: Timestamp,
        limit: usize,
    ) -> Result<u64, Error> {
        self.clear_litter(kind).await?;
        let index = Space::Tombstones.of(kind);
        let mut rest = Scan::under(index.clone()).below(index.time(before));
        let mut dropped = 0;
        while dropped < limit && !rest.is_empty() {
            let page = self.page(&mut rest, AT_ONCE.min(limit - dropped)).await?;
            let entries = page.iter().filter_map(|(key, _)| Fields::in_space(key).entry());
            let entries = entries.collect();
            let graves = self.free_graves(kind, entries).await?;
            let mut batches = Vec::new();
            for Grave { id, record } in self.clear(kind, graves).await? {
                let mut batch = Batch::of((Part::Parent.of(kind, &id), None));
                batch.reindex(Record::decode(&record)?.entries(kind, &id), Vec::new());
                batch.delete(Part::Record.of(kind, &id));
                batch.expect(Part::Record.of(kind, &id), Some(record));
                batches.push(batch);
            }
            dropped += self.write(&batches).await?.into_iter().filter(|it| *it).count();
        }
        Ok(dropped as u64)
    }

    /// Those of these tombstones whose ids have no outbox rows. None can gain any.
    async fn free_graves(
        &self,
        kind: &str,
        entries: Vec<(Timestamp, String)>,
    ) -> Result<Vec<Grave>, Error> {
        let scans = |(_, id): &(Timestamp, String)| {
            let messages = Scan::under(Space::Bodies.of(kind).text(id)).first(1);
            [Scan::key(Part::Record.of(kind, id)), messages]
        };
        let scans = entries.iter().flat_map(scans).collect();
        let mut answers = self.read(scans).await?.into_iter();
        let mut graves = Vec::new();
        for (time, id) in entries {
            let (record, messages) = (answers.next().and_then(only_value), answers.next());
            let Some(record) = record.filter(|_| messages.is_some_and(|it| it.is_empty())) else {
                continue;
            };
            match Record::decode(&record).map(|record| record.body) {
                Ok(Body::Purged(at)) if at == time => graves.push(Grave { id, record }),
                // Its creator may only be slow. A new stamp makes it start again.
                Ok(body @ Body::Vacant(at)) if at == time => {
                    let key = Part::Record.of(kind, &id);
                    let taken = Record { stamp: random(), body }.encode();
                    let mut batch = Batch::of((key.clone(), Some(taken.clone())));
                    batch.expect(key, Some(record));
                    if self.write_unseen(&[batch]).await? == [true] {
                        graves.push(Grave { id, record: taken });
                    }
                }
                _ => {}
            }
        }
        Ok(graves)
    }

    /// The index entries of an operation whose record cannot tell them. It reads all of the kind's.
    pub async fn find_entries(&self, kind: &str, id: &str) -> Result<Vec<Key>, Error> {
        let mut found = Vec::new();
        for (space, name) in [(Space::Indexes, Index::NAME_BYTES), (Space::Tombstones, 0)] {
            let skipped = space.of(kind).len() + name;
            let own =
                |(key, _): Pair| (Fields::after(skipped, &key).entry()?.1 == id).then_some(key);
            found.extend(self.list(Scan::under(space.of(kind)), usize::MAX, own).await?);
        }
        Ok(found)
    }
}
