//! Turns an input into stored bytes, with the checksums that random changes would never match.

use std::sync::Mutex;

use lifecycle_core::store::{Committed, KeyValue, StoreFuture, Swap};
use lifecycle_fuzz::{frame::sealed, script::pick};

pub const ID: &str = "id";

/// Stands between the frames of `Layout::Parts`, so that each can change its length.
pub const SEPARATOR: u8 = 0xf5;

#[derive(Clone, Copy)]
pub enum Layout {
    /// An operation frame, exactly as given.
    Raw,
    /// An operation frame without its checksum.
    Operation,
    /// The job's value alone.
    Value,
    /// A head, the values and any entries, each without its checksum.
    Parts,
    /// A key-value store's cell without its checksum.
    Cell,
}

#[derive(Clone, Copy)]
pub enum Job {
    Export,
    Article,
    Order,
}

pub struct Mode {
    pub layout: Layout,
    pub job: Job,
}

impl From<u8> for Mode {
    fn from(byte: u8) -> Self {
        let layouts = [Layout::Raw, Layout::Operation, Layout::Value, Layout::Parts, Layout::Cell];
        let jobs = [Job::Export, Job::Article, Job::Order];
        Self { layout: pick(&layouts, byte >> 2), job: pick(&jobs, byte & 3) }
    }
}

impl Layout {
    pub fn expand(self, kind: &str, input: &[u8]) -> Vec<u8> {
        match self {
            Self::Raw => input.to_vec(),
            Self::Operation | Self::Cell => sealed(input),
            Self::Value => sealed(&operation_around(kind, input)),
            Self::Parts => sealed(&cell_around(input)),
        }
    }
}

fn uint(mut number: usize) -> Vec<u8> {
    let mut out = Vec::new();
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
    out
}

fn prefixed(bytes: &[u8]) -> Vec<u8> {
    [&uint(bytes.len()), bytes].concat()
}

/// An operation frame up to its job's length: no base, one entry, and one value in slot 0.
pub fn before_the_job(kind: &str) -> Vec<u8> {
    let (kind, id) = (prefixed(kind.as_bytes()), prefixed(ID.as_bytes()));
    [&[1, 0], &kind[..], &id, &[0], &prefixed(b"\0\0\x0f\0\x03api"), &[1, 0]].concat()
}

fn operation_around(kind: &str, job: &[u8]) -> Vec<u8> {
    [before_the_job(kind), prefixed(job)].concat()
}

fn cell_around(parts: &[u8]) -> Vec<u8> {
    let mut frames = parts.split(|byte| *byte == SEPARATOR).map(|part| prefixed(&sealed(part)));
    let (head, values) = (frames.next().unwrap_or_default(), frames.next().unwrap_or_default());
    let log: Vec<_> = frames.collect();
    [vec![1, 4, 1, 1], head, values, uint(log.len()), log.concat()].concat()
}

/// A database of one key.
#[derive(Default)]
pub struct OneCell(Mutex<Option<Vec<u8>>>);

impl OneCell {
    pub fn holding(bytes: Vec<u8>) -> Self {
        Self(Mutex::new(Some(bytes)))
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        self.0.lock().unwrap().clone()
    }
}

impl KeyValue for OneCell {
    fn get<'a>(&'a self, _: &'a str, _: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(async { Ok(self.bytes()) })
    }

    fn compare_and_set<'a>(&'a self, swap: Swap<'a>) -> StoreFuture<'a, Committed> {
        Box::pin(async move {
            let mut cell = self.0.lock().unwrap();
            assert!(cell.as_deref() == swap.expected_bytes(), "there is only one writer");
            *cell = Some(swap.bytes().into());
            Ok(Committed::Written)
        })
    }
}
