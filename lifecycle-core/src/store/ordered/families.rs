//! A parent's children, and the parents to recount.
//!
//! Each child has a row under its parent, and an entry by its standing. There is no counter, so
//! children that end at once do not conflict.

use alloc::{collections::BTreeSet, string::String, vec, vec::Vec};

use super::{
    Batch, Pair, Scan,
    batch::Chain,
    call::{Call, PAGE, TRIES, kept_changing, only_value, random},
    keys::{Build, Fields, Key, Part, Space},
    record::{Record, unseal},
};
use crate::{
    Error,
    base::{
        named::Coded,
        wire::{self, Read, Unreadable, Wire, wire_struct},
    },
    store::{Child, Commit, Standing, Write},
};

/// An operation's kind and id.
type Name<'a> = (&'a str, &'a str);

#[derive(Clone, Copy)]
struct Row {
    round: u64,
    standing: Standing,
    is_detached: bool,
    is_parent: bool,
}

wire_struct!(Row { round, standing, is_detached, is_parent });

impl Row {
    fn decode(bytes: &[u8]) -> Read<Self> {
        unseal(wire::Part::Child, bytes)
    }

    /// Adds what puts this row in place of the `old` bytes.
    fn replace(self, old: Option<Vec<u8>>, parent: Name<'_>, child: Name<'_>, batch: &mut Batch) {
        let entry =
            |round, standing| standing_key(parent, round, standing).text(child.0).text(child.1);
        let new = entry(self.round, self.standing);
        let stale = match old.as_deref().map(Self::decode) {
            None => Vec::new(),
            Some(Ok(old)) => vec![entry(old.round, old.standing)],
            Some(Err(_)) => Standing::ALL.iter().map(|any| entry(self.round, *any)).collect(),
        };
        batch.changes.extend(stale.into_iter().filter(|key| *key != new).map(|key| (key, None)));
        batch.put(new, Vec::new());
        batch.expect(child_key(parent, child), old);
        batch.put(child_key(parent, child), wire::seal(wire::Part::Child, 8, |out| self.put(out)));
    }
}

pub(super) fn child_key((kind, id): Name<'_>, child: Name<'_>) -> Key {
    Part::Children.of(kind, id).text(child.0).text(child.1)
}

fn standing_key((kind, id): Name<'_>, round: u64, standing: Standing) -> Key {
    Part::Standings.of(kind, id).number(round).byte(standing.code())
}

fn recount_key((kind, id): Name<'_>, number: u64) -> Key {
    Space::Recounts.of(kind).text(id).number(number)
}

/// Adds what a commit changes in its family. `stored` is its row among its parent's children.
pub(super) fn change(batch: &mut Batch, commit: &Commit, write: &Write, stored: Option<Vec<u8>>) {
    if let Some(parent) = write.recount() {
        batch.put(recount_key(parent, random()), Vec::new());
    }
    let is_new = commit.expected_version() == 0;
    let Some(new) = write.membership().filter(|_| is_new || stored.is_some()) else { return };
    let (parent, child) = ((new.parent_kind(), new.parent_id()), (commit.kind(), commit.id()));
    if is_new {
        batch.put(Part::Parent.of(child.0, child.1), Vec::new().text(parent.0).text(parent.1));
    }
    let (round, standing) = (new.round(), new.standing());
    Row { round, standing, is_detached: new.is_detached(), is_parent: new.is_parent() }
        .replace(stored, parent, child, batch);
}

impl Call<'_> {
    pub async fn count_children(
        &self,
        kind: &str,
        parents: &[(&str, u64)],
        cap: u64,
    ) -> Result<Vec<Vec<(Standing, u64)>>, Error> {
        if cap < u64::MAX {
            return self.count_at_once(kind, parents, cap).await;
        }
        let few = (PAGE / parents.len().max(1)).max(16) as u64;
        let mut all = self.count_at_once(kind, parents, few).await?;
        for (counts, &(id, round)) in all.iter_mut().zip(parents) {
            if counts.iter().any(|(_, count)| *count == few) {
                *counts = self.count_in_pages((kind, id), round).await?;
            }
        }
        Ok(all)
    }

    /// Each read covers the same stretch of names in every standing. So a child that moves
    /// meanwhile is still counted just once.
    async fn count_in_pages(
        &self,
        parent: Name<'_>,
        round: u64,
    ) -> Result<Vec<(Standing, u64)>, Error> {
        let mut counts = Vec::from_iter(Standing::ALL.iter().map(|it| (*it, 0)));
        let skipped = standing_key(parent, round, Standing::Open).len();
        let name = |(key, _): &Pair| key.get(skipped..).unwrap_or_default().to_vec();
        let mut after = Some(Vec::new());
        while let Some(counted) = after {
            let scan = |standing: &Standing| {
                let entries = standing_key(parent, round, *standing);
                Scan::under(entries.clone()).past(Some(entries.bytes(&counted))).first(PAGE)
            };
            let scans = Standing::ALL.iter().map(scan).collect();
            let pages = self.read(scans).await?;
            after = pages.iter().filter_map(|page| page.get(PAGE - 1)).map(name).min();
            let is_covered = |pair: &Pair| after.as_ref().is_none_or(|last| name(pair) <= *last);
            for ((_, count), page) in counts.iter_mut().zip(pages) {
                *count += page.partition_point(is_covered) as u64;
            }
        }
        counts.retain(|(_, count)| *count > 0);
        Ok(counts)
    }

    async fn count_at_once(
        &self,
        kind: &str,
        parents: &[(&str, u64)],
        cap: u64,
    ) -> Result<Vec<Vec<(Standing, u64)>>, Error> {
        let mut scans = Vec::new();
        for &(id, round) in parents {
            scans.push(Scan::key(Part::Record.of(kind, id)));
            let of = |it: &Standing| Scan::under(standing_key((kind, id), round, *it)).first(cap);
            scans.extend(Standing::ALL.iter().map(of));
        }
        let mut answers = self.read(scans).await?.into_iter();
        let census = |_| {
            let is_purged = Record::is_purged(answers.next().and_then(only_value).as_deref());
            let counts =
                Standing::ALL.iter().zip(&mut answers).map(|(it, all)| (*it, all.len() as u64));
            counts.filter(|(_, count)| *count > 0 && !is_purged).collect()
        };
        Ok(parents.iter().map(census).collect())
    }

    pub async fn has_open_child(&self, kind: &str, parent: &(&str, u64)) -> Result<bool, Error> {
        let open = Scan::under(standing_key((kind, parent.0), parent.1, Standing::Open)).first(1);
        let answers = self.read_unless_purged(kind, parent.0, vec![open]).await?;
        Ok(answers.iter().any(|pairs| !pairs.is_empty()))
    }

    pub async fn children(
        &self,
        kind: &str,
        id: &str,
        after: Option<Name<'_>>,
        limit: usize,
    ) -> Result<Vec<Child>, Error> {
        let rows = Part::Children.of(kind, id);
        let scan = Scan::under(rows.clone()).past(after.map(|it| child_key((kind, id), it)));
        let answers = self.read_unless_purged(kind, id, vec![scan.first(limit)]).await?;
        let mut children = Vec::new();
        for (key, bytes) in answers.into_iter().flatten() {
            let mut fields = Fields::after(rows.len(), &key);
            let (Some(child_kind), Some(child_id)) = (fields.text(), fields.last_text()) else {
                continue;
            };
            children.push(
                match self.read_row((kind, id), (&child_kind, &child_id), &bytes).await? {
                    Ok(row) => Child::new(child_kind, child_id, row.standing)
                        .detached(row.is_detached)
                        .with_children(row.is_parent),
                    // Its siblings are still listed, and its own next change writes the row anew.
                    Err(_) => Child::new(child_kind, child_id, Standing::Unknown),
                },
            );
        }
        Ok(children)
    }

    /// Decodes a child's row, or makes up for a damaged one from its entry by standing.
    async fn read_row(
        &self,
        parent: Name<'_>,
        child: Name<'_>,
        bytes: &[u8],
    ) -> Result<Read<Row>, Error> {
        let damage = match Row::decode(bytes) {
            Err(damage @ Unreadable::Corrupt(_)) => damage,
            row => return Ok(row),
        };
        let entries = Part::Standings.of(parent.0, parent.1);
        let skipped = entries.len();
        let own = |(key, _): Pair| {
            let round = Fields::after(skipped, &key).number()?;
            let entry =
                |standing| standing_key(parent, round, standing).text(child.0).text(child.1);
            let standing = *Standing::ALL.iter().find(|it| entry(**it) == key)?;
            // These have a cancel look at the child itself, which knows better.
            Some(Row { round, standing, is_detached: false, is_parent: true })
        };
        Ok(self.list(Scan::under(entries), 1, own).await?.pop().ok_or(damage))
    }

    pub async fn abandon_child(&self, kind: &str, id: &str) -> Result<(), Error> {
        let link = self.get(vec![Part::Parent.of(kind, id)]).await?.pop().flatten();
        let mut fields = Fields::after(0, link.as_deref().unwrap_or_default());
        let (Some(parent_kind), Some(parent_id)) = (fields.text(), fields.text()) else {
            return Ok(());
        };
        let parent = (parent_kind.as_str(), parent_id.as_str());
        for _ in 0..TRIES {
            let stored = self.get(vec![child_key(parent, (kind, id))]).await?.pop().flatten();
            let Some(bytes) = &stored else { return Ok(()) };
            let row = self.read_row(parent, (kind, id), bytes).await??;
            if row.standing.has_ended() {
                return Ok(());
            }
            let mut batch = Batch::of((recount_key(parent, random()), Some(Vec::new())));
            Row { standing: Standing::Canceled, ..row }.replace(
                stored,
                parent,
                (kind, id),
                &mut batch,
            );
            if self.write(&[batch]).await? == [true] {
                return Ok(());
            }
        }
        Err(kept_changing())
    }

    pub async fn recounts(
        &self,
        kind: &str,
        after: Option<(&str, u64)>,
        limit: usize,
    ) -> Result<Vec<(String, u64)>, Error> {
        let after = after.map(|(id, number)| recount_key((kind, id), number));
        let parse = |(key, _): Pair| Fields::in_space(&key).numbered();
        self.list(Scan::under(Space::Recounts.of(kind)).past(after), limit, parse).await
    }

    pub async fn clear_recounts(&self, kind: &str, recounts: &[(&str, u64)]) -> Result<(), Error> {
        let keys: BTreeSet<Key> =
            recounts.iter().map(|&(id, number)| recount_key((kind, id), number)).collect();
        let steps = keys.into_iter().map(|key| Batch::of((key, None))).collect();
        self.write_chains(vec![Chain { guard: None, steps }]).await.map(drop)
    }
}
