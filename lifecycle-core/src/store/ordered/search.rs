//! Following a search's plan through the indexes.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec,
    vec::Vec,
};

use super::{
    Pair, Scan,
    call::{Call, PAGE},
    families::child_key,
    keys::{Build, Fields, Index, Key, Label, Part, Space, beyond},
    record::{Columns, Record},
};
use crate::{
    Error, Timestamp,
    store::{Condition, Order, Plan},
};

/// With more tags than this, it is cheaper to ask first which are in use.
const MANY_TAGS: usize = 32;

/// An operation that an index lists.
#[derive(Clone)]
struct Hit {
    time: Timestamp,
    id: String,
    /// Its state's tag, if the index or its record has told.
    tag: Option<u8>,
}

/// Reads several indexes as one, a page at a time.
struct Merge<'a> {
    plan: &'a Plan,
    /// Each index's key, and the state that it is for.
    indexes: Vec<(Key, Option<u8>)>,
    /// The entry that the last page ended with.
    after: Option<Key>,
    is_done: bool,
}

impl Merge<'_> {
    fn scan(&self, index: &Key, size: usize) -> Scan {
        let at = |time: Option<Timestamp>, end| index.clone().time(time.unwrap_or(end));
        let scan = Scan::under(index.clone())
            .starting_at(at(self.plan.earliest(), Timestamp::MIN))
            .below(beyond(at(self.plan.latest(), Timestamp::MAX)));
        let scan = if self.plan.order() == Order::Newest { scan.descending() } else { scan };
        scan.past(self.after.as_ref().map(|entry| index.clone().bytes(entry))).first(size)
    }

    /// The next entries, in the plan's order. They are of one moment, so an operation that moves
    /// between two of the indexes is met once.
    async fn next(&mut self, call: &Call<'_>, size: usize) -> Result<Vec<Hit>, Error> {
        let scans = self.indexes.iter().map(|(index, _)| self.scan(index, size)).collect();
        let pages = call.read(scans).await?;
        // Each entry, its state, and whether it ends a page that has more behind it.
        let mut entries = Vec::new();
        for ((index, tag), page) in self.indexes.iter().zip(&pages) {
            let tails = page.iter().map(|(key, _)| key.get(index.len()..).unwrap_or_default());
            entries.extend(tails.zip(1..).map(|(entry, count)| (entry, *tag, count == size)));
        }
        entries.sort();
        if self.plan.order() == Order::Newest {
            entries.reverse();
        }
        // Past the first such end, that index's entries are not known yet.
        let frontier = entries.iter().position(|(.., ends_page)| *ends_page);
        entries.truncate(frontier.map_or(usize::MAX, |last| last + 1));
        (self.after, self.is_done) = (entries.last().map(|it| it.0.into()), frontier.is_none());
        let hit = |(entry, tag, _)| {
            Fields::after(0, entry).entry().map(|(time, id)| Hit { time, id, tag })
        };
        Ok(entries.into_iter().filter_map(hit).collect())
    }
}

/// The ids in an answer so far. An operation is listed twice if it moves between two reads, or if
/// damage has left an entry behind, and its caller would then put two writes of it in one commit.
#[derive(Default)]
struct Listed(BTreeSet<String>);

impl Listed {
    fn is_new(&mut self, id: &str) -> bool {
        self.0.insert(id.into())
    }
}

/// Whether the columns allow a condition. A label is checked by [`proofs`].
fn allows(columns: &Columns, condition: &Condition) -> bool {
    match condition {
        Condition::States(tags) => tags.contains(&columns.state_tag),
        Condition::Cause(cause) => columns.cause == Some(*cause),
        Condition::PauseReason(reason) => columns.pause_reason == Some(*reason),
        Condition::Created(range) => range.contains(&columns.created_at),
        Condition::Changed(range) => range.contains(&columns.changed_at),
        Condition::UnsettledEffects => columns.marks.has_unsettled_effects,
        Condition::Flagged => columns.marks.is_flagged,
        Condition::Conflicted => columns.conflict.is_some(),
        Condition::ReadyBy(time) => columns.ready_at.is_some_and(|ready| ready <= *time),
        Condition::Reference { .. } | Condition::Parent { .. } => true,
    }
}

fn label(condition: &Condition) -> Option<Label> {
    match condition {
        Condition::Reference { name, value } => Some(Label::reference(name, value)),
        Condition::Parent { kind, id } => Some(Label::parent(kind, id)),
        _ => None,
    }
}

fn conditions(plan: &Plan) -> impl Iterator<Item = &Condition> {
    plan.lead().into_iter().chain(plan.checks())
}

/// The keys that must exist for an operation to satisfy a plan.
fn proofs(kind: &str, id: &str, created_at: Timestamp, plan: &Plan) -> Vec<Key> {
    let labels = plan.checks().iter().filter_map(label).map(|it| it.of(kind).entry(created_at, id));
    // A child keeps its label when its parent is purged, but not its row.
    let rows = conditions(plan).filter_map(|condition| match condition {
        Condition::Parent { kind: of, id: parent } => Some(child_key((of, parent), (kind, id))),
        _ => None,
    });
    labels.chain(rows).collect()
}

impl Call<'_> {
    async fn merge<'a>(&self, kind: &str, plan: &'a Plan) -> Result<Merge<'a>, Error> {
        let one = |index: Index| vec![(index.of(kind), None)];
        let indexes = match plan.lead() {
            Some(Condition::States(tags)) => {
                let mut tags = tags.clone();
                if tags.len() > MANY_TAGS {
                    let in_use = self.state_tags(kind).await?;
                    tags.retain(|tag| in_use.contains(tag));
                }
                tags.into_iter().map(|tag| (Index::State(tag).of(kind), Some(tag))).collect()
            }
            Some(lead @ (Condition::Reference { .. } | Condition::Parent { .. })) => {
                Vec::from_iter(label(lead).map(|label| (label.of(kind), None)))
            }
            Some(Condition::Cause(cause)) => one(Index::Cause(*cause)),
            Some(Condition::PauseReason(reason)) => one(Index::Paused(*reason)),
            Some(Condition::UnsettledEffects) => one(Index::UnsettledEffects),
            Some(Condition::Flagged) => one(Index::Flagged),
            Some(Condition::Conflicted) => one(Index::Conflicted),
            Some(Condition::ReadyBy(_)) => one(Index::Ready),
            Some(Condition::Created(_) | Condition::Changed(_)) | None => one(Index::All),
        };
        let after = plan.after().map(|(time, id)| Vec::new().entry(time, id));
        Ok(Merge { plan, indexes, after, is_done: false })
    }

    /// Keeps the hits that satisfy the whole plan, and tells their states.
    async fn verify(&self, kind: &str, plan: &Plan, hits: Vec<Hit>) -> Result<Vec<Hit>, Error> {
        let keys = hits.iter().map(|hit| Part::Record.of(kind, &hit.id)).collect();
        let records = self.get(keys).await?;
        let (mut kept, mut keys) = (Vec::new(), Vec::new());
        for (hit, record) in hits.into_iter().zip(records) {
            match Record::live_in(record.as_deref()).map(|live| live.columns) {
                Some(columns) if conditions(plan).all(|it| allows(&columns, it)) => {
                    let proofs = proofs(kind, &hit.id, columns.created_at, plan);
                    kept.push((Hit { tag: Some(columns.state_tag), ..hit }, proofs.len()));
                    keys.extend(proofs);
                }
                Some(_) => {}
                // Only the index speaks for a damaged record. Its load will report it.
                None if plan.checks().is_empty()
                    && record.is_some_and(|bytes| Record::decode(&bytes).is_err()) =>
                {
                    kept.push((hit, 0));
                }
                None => {}
            }
        }
        let mut found = self.get(keys).await?.into_iter();
        kept.retain(|(_, proofs)| found.by_ref().take(*proofs).flatten().count() == *proofs);
        Ok(kept.into_iter().map(|(hit, _)| hit).collect())
    }

    pub async fn search(
        &self,
        kind: &str,
        plan: &Plan,
        limit: usize,
    ) -> Result<Vec<(Timestamp, String)>, Error> {
        // A label's entry may outlast its operation's purge for a while. The others are exact.
        let is_exact = plan.checks().is_empty() && plan.lead().and_then(label).is_none();
        let (mut merge, mut found) = (self.merge(kind, plan).await?, Vec::new());
        let (mut size, mut listed) = (limit.min(PAGE), Listed::default());
        while found.len() < limit && !merge.is_done {
            let hits = merge.next(self, size).await?;
            for hits in hits.chunks(size).map(<[Hit]>::to_vec).collect::<Vec<_>>() {
                if found.len() < limit {
                    let hits = if is_exact { hits } else { self.verify(kind, plan, hits).await? };
                    found.extend(hits.into_iter().filter(|hit| listed.is_new(&hit.id)));
                }
            }
            size = PAGE.min(size * 4);
        }
        Ok(found.into_iter().take(limit).map(|hit| (hit.time, hit.id)).collect())
    }

    pub async fn count_by_state(&self, kind: &str, plan: &Plan) -> Result<Vec<(u8, u64)>, Error> {
        let is_exact =
            plan.checks().is_empty() && matches!(plan.lead(), Some(Condition::States(_)));
        let (mut merge, mut counts) = (self.merge(kind, plan).await?, BTreeMap::new());
        while !merge.is_done {
            let hits = merge.next(self, PAGE).await?;
            let hits = if is_exact { hits } else { self.verify(kind, plan, hits).await? };
            for tag in hits.into_iter().filter_map(|hit| hit.tag) {
                *counts.entry(tag).or_default() += 1;
            }
        }
        Ok(counts.into_iter().collect())
    }

    /// The first `limit` entries of a range of one index.
    async fn entries(
        &self,
        index: &Key,
        range: Scan,
        limit: usize,
    ) -> Result<Vec<(Timestamp, String)>, Error> {
        let mut listed = Listed::default();
        let parse = |(key, _): Pair| {
            Fields::after(index.len(), &key).entry().filter(|(_, id)| listed.is_new(id))
        };
        self.list(range, limit, parse).await
    }

    pub async fn due(
        &self,
        kind: &str,
        until: Timestamp,
        after: Option<(Timestamp, &str)>,
        limit: usize,
    ) -> Result<Vec<(Timestamp, String)>, Error> {
        let index = Index::Due.of(kind);
        let after = after.map(|(time, id)| index.clone().entry(time, id));
        let range = Scan::under(index.clone()).below(beyond(index.clone().time(until))).past(after);
        self.entries(&index, range, limit).await
    }

    /// Each state tag in use, with the id of one operation that has it.
    pub async fn first_of_each_state(&self, kind: &str) -> Result<Vec<(u8, String)>, Error> {
        let skipped = Space::Indexes.of(kind).len() + Index::NAME_BYTES;
        let parse = |(key, _): Pair| {
            Some((*key.get(skipped - 1)?, Fields::after(skipped, &key).entry()?.1))
        };
        let (mut firsts, mut next) = (Vec::new(), Some(0));
        while let Some(tag) = next {
            let last = Scan::under(Index::State(u8::MAX).of(kind));
            let rest = Scan { start: Index::State(tag).of(kind), ..last };
            let first = self.list(rest, 1, parse).await?.pop();
            next = first.as_ref().and_then(|(tag, _)| tag.checked_add(1));
            firsts.extend(first);
        }
        Ok(firsts)
    }

    pub async fn state_tags(&self, kind: &str) -> Result<Vec<u8>, Error> {
        Ok(self.first_of_each_state(kind).await?.into_iter().map(|(tag, _)| tag).collect())
    }

    pub async fn conflicts(
        &self,
        kind: &str,
        limit: usize,
    ) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let index = Index::Conflicted.of(kind);
        let entries = self.entries(&index, Scan::under(index.clone()), usize::MAX).await?;
        let keys = entries.iter().map(|(_, id)| Part::Record.of(kind, id)).collect();
        let records = self.get(keys).await?;
        let conflict = |((_, id), record): ((Timestamp, String), Option<Vec<u8>>)| {
            let (at, number) = Record::live_in(record.as_deref())?.columns.conflict?;
            Some((at, id, number))
        };
        let mut all: Vec<_> = entries.into_iter().zip(records).filter_map(conflict).collect();
        all.sort_unstable();
        all.truncate(limit);
        let mut conflicts = Vec::new();
        for (_, id, number) in all {
            let row = match self.log(kind, &id, number.saturating_sub(1), 1).await {
                Ok(mut rows) => rows.pop(),
                // No bytes are a damaged row too, which the caller reports as this operation's.
                Err(error) if error.kind() == crate::ErrorKind::Corrupt => Some(Vec::new()),
                Err(error) => return Err(error),
            };
            conflicts.extend(row.map(|row| (id, row)));
        }
        Ok(conflicts)
    }
}
