//! Reading an operation by its id.

use alloc::{sync::Arc, vec, vec::Vec};
use core::mem;

use super::{
    Pair, Scan,
    call::{Call, PAGE, only_value},
    keys::{Build, Key, Part},
    pieces,
    record::{Body, Head, Record},
};
use crate::{
    Digest, Error,
    base::wire::{Read, Reader, Unreadable, Wire, ensure},
    store::{Loaded, LogRow},
};

/// The most log rows that are kept together.
const SEGMENT_ROWS: usize = 256;

/// The log rows of one commit are kept in segments, each under the number of its last. So a commit
/// of many rows takes few keys, and a page of them can be read without the rest.
pub(super) fn log_segments(kind: &str, id: &str, rows: &[LogRow]) -> Vec<(Key, Vec<u8>)> {
    let segment = |rows: &[LogRow]| {
        let mut bytes = Vec::new();
        Vec::from_iter(rows.iter().map(|row| (row.number(), row.bytes()))).put(&mut bytes);
        Some((Part::Log.of(kind, id).number(rows.last()?.number()), bytes))
    };
    rows.chunks(SEGMENT_ROWS).filter_map(segment).collect()
}

pub(super) fn blob_key(kind: &str, id: &str, digest: &Digest) -> Key {
    Part::Blobs.of(kind, id).bytes(digest.as_bytes())
}

/// Makes an operation of its record, head and values.
fn assemble(kind: &str, id: &str, mut pairs: Vec<Pair>) -> Read<Loaded> {
    let values_key = Part::Values.of(kind, id);
    let values = pairs.split_off(pairs.partition_point(|(key, _)| *key < values_key));
    let mut pairs = pairs.into_iter().peekable();
    let Some((_, record)) = pairs.next_if(|(key, _)| *key == Part::Record.of(kind, id)) else {
        ensure(values.is_empty(), "the operation's record is missing")?;
        return Ok(Loaded::Missing);
    };
    let live = match Record::decode(&record)?.body {
        Body::Live(live) => live,
        Body::Purged(_) => return Ok(Loaded::Purged),
        Body::Vacant(_) => return Ok(Loaded::Missing),
    };
    // The next write deletes as many pieces as the record says that there are.
    let counted = (live.head.pieces() as usize, live.value_pieces as usize);
    ensure(counted == (pairs.len(), values.len()), "it has too few pieces, or too many")?;
    let head = match live.head {
        Head::Inline(head) => head,
        Head::Apart(_, digest) => Some(pieces::join(pairs))
            .filter(|head| Digest::of_bytes(head) == digest)
            .ok_or(Unreadable::Corrupt("a piece of the head is missing or damaged"))?,
    };
    Ok(Loaded::Found { version: live.version, head, values: pieces::join(values) })
}

impl Call<'_> {
    pub async fn load(&self, kind: &str, ids: &[&str]) -> Result<Vec<Loaded>, Error> {
        let scans = ids.iter().map(|id| Part::Record.through(Part::Values, kind, id)).collect();
        let answers = self.read(scans).await?;
        let load = |(id, pairs): (&&str, Vec<Pair>)| {
            if let Some((key, record)) = pairs.first() {
                self.memo.note_record(key.clone(), record.clone());
            }
            assemble(kind, id, pairs).unwrap_or_else(|cause| Loaded::Unreadable(cause.into()))
        };
        Ok(ids.iter().zip(answers).map(load).collect())
    }

    pub async fn versions(&self, kind: &str, ids: &[&str]) -> Result<Vec<Option<u64>>, Error> {
        let records = self.get(ids.iter().map(|id| Part::Record.of(kind, id)).collect()).await?;
        Ok(records.iter().map(|it| Some(Record::live_in(it.as_deref())?.version)).collect())
    }

    /// Answers scans of an operation's keys. They find nothing once it is purged, though some of its
    /// keys may be left.
    pub async fn read_unless_purged(
        &self,
        kind: &str,
        id: &str,
        mut scans: Vec<Scan>,
    ) -> Result<Vec<Vec<Pair>>, Error> {
        scans.push(Scan::key(Part::Record.of(kind, id)));
        let mut answers = self.read(scans).await?;
        if Record::is_purged(answers.pop().and_then(only_value).as_deref()) {
            answers.iter_mut().for_each(Vec::clear);
        }
        Ok(answers)
    }

    pub async fn blobs(
        &self,
        kind: &str,
        id: &str,
        keys: &[Digest],
    ) -> Result<Vec<Option<Arc<[u8]>>>, Error> {
        let scans = keys.iter().map(|digest| Scan::under(blob_key(kind, id, digest))).collect();
        let answers = self.read_unless_purged(kind, id, scans).await?;
        Ok(answers
            .into_iter()
            .map(|it| (!it.is_empty()).then(|| pieces::join(it).into()))
            .collect())
    }

    pub async fn log(
        &self,
        kind: &str,
        id: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let log = Part::Log.of(kind, id);
        let ahead = |rows: usize| log.clone().number(after.saturating_add(rows as u64));
        let mut rest = Scan::under(log.clone())
            .starting_at(ahead(1))
            .below(ahead(limit.saturating_add(SEGMENT_ROWS)));
        let (mut rows, mut segment) = (Vec::new(), Vec::new());
        while rows.len() < limit {
            let unread = segment.last().map_or(0, |(key, _): &Pair| pieces::count_from(key));
            let size = (limit - rows.len()).max(unread as usize).min(PAGE);
            let answers = self.read_unless_purged(kind, id, vec![rest.clone().first(size)]).await?;
            let page = answers.into_iter().next().unwrap_or_default();
            let is_last = page.len() < size;
            rest = rest.past(page.last().map(|(key, _)| key.clone()));
            for (key, piece) in page {
                let ends_segment = pieces::count_from(&key) == 1;
                segment.push((key, piece));
                if ends_segment {
                    let bytes = pieces::join(mem::take(&mut segment));
                    let numbered: Vec<(u64, &[u8])> = Reader(&bytes).read()?;
                    ensure(!numbered.is_empty(), "some log rows are missing")?;
                    let wanted = numbered.into_iter().filter(|(number, _)| *number > after);
                    rows.extend(wanted.map(|(_, row)| row.to_vec()));
                }
            }
            if is_last {
                break;
            }
        }
        rows.truncate(limit);
        Ok(rows)
    }
}
