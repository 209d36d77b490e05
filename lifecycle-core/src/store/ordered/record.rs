//! The one small value that says how an operation stands. Every commit expects its exact bytes.

use alloc::{string::String, vec::Vec};

use super::keys::{Build, Index, Key, Space};
use crate::{
    Action, Cause, Digest, PauseReason, Timestamp,
    base::wire::{self, Read, Reader, Unreadable, Wire, wire_struct},
    store::{Commit, Write},
};

#[derive(Clone)]
pub(super) struct Record {
    /// Changing this alone stops whoever relies on the record's bytes, and means nothing else.
    pub stamp: u64,
    pub body: Body,
}

#[derive(Clone)]
pub(super) enum Body {
    Live(Live),
    /// A tombstone, and when it was made.
    Purged(Timestamp),
    /// Stands in for a creation while its blobs are written ahead of it. It loads as missing, and is
    /// listed with the tombstones, so that the blobs go if the creation never comes.
    Vacant(Timestamp),
}

#[derive(Clone)]
pub(super) struct Live {
    pub version: u64,
    pub head: Head,
    pub value_pieces: u32,
    pub columns: Columns,
}

#[derive(Clone)]
pub(super) enum Head {
    Inline(Vec<u8>),
    /// How many pieces it has, and the hash of them all.
    Apart(u32, Digest),
}

impl Head {
    pub fn pieces(&self) -> u32 {
        match self {
            Self::Inline(_) => 0,
            Self::Apart(pieces, _) => *pieces,
        }
    }
}

/// What indexes and searches go by.
#[derive(Clone)]
pub(super) struct Columns {
    pub state_tag: u8,
    pub state: String,
    pub has_ended: bool,
    pub cause: Option<Cause>,
    pub pause_reason: Option<PauseReason>,
    pub marks: Marks,
    pub created_at: Timestamp,
    pub changed_at: Timestamp,
    pub due_at: Option<Timestamp>,
    pub ready_at: Option<Timestamp>,
    /// The time and number of the last conflict in the log, unless it has been dealt with.
    pub conflict: Option<(Timestamp, u64)>,
}

/// The columns that share one byte.
#[derive(Clone, Copy)]
pub(super) struct Marks {
    pub has_unsettled_effects: bool,
    pub is_flagged: bool,
}

impl Record {
    pub fn decode(bytes: &[u8]) -> Read<Self> {
        unseal(wire::Part::Record, bytes)
    }

    pub fn encode(&self) -> Vec<u8> {
        wire::seal(wire::Part::Record, 256, |out| self.put(out))
    }

    /// The operation in these bytes, if they are there, can be read, and hold one.
    pub fn live_in(bytes: Option<&[u8]>) -> Option<Live> {
        match Self::decode(bytes?).ok()?.body {
            Body::Live(live) => Some(live),
            _ => None,
        }
    }

    /// Whether these bytes are a tombstone, whose operation's other keys no longer count.
    pub fn is_purged(bytes: Option<&[u8]>) -> bool {
        matches!(bytes.map(Self::decode), Some(Ok(Self { body: Body::Purged(_), .. })))
    }

    /// The index entries that go with it.
    pub fn entries(&self, kind: &str, id: &str) -> Vec<Key> {
        match &self.body {
            Body::Live(Live { columns, .. }) => {
                columns.indexes().map(|(index, time)| index.of(kind).entry(time, id)).collect()
            }
            Body::Purged(at) | Body::Vacant(at) => {
                [Space::Tombstones.of(kind).entry(*at, id)].into()
            }
        }
    }
}

/// Reads a frame that holds one value.
pub(super) fn unseal<'a, T: Wire<'a>>(part: wire::Part, bytes: &'a [u8]) -> Read<T> {
    let mut body = wire::open(part, bytes)?;
    let value = body.read()?;
    body.finish()?;
    Ok(value)
}

impl Live {
    pub fn is_expected_by(&self, commit: &Commit) -> bool {
        self.version == commit.expected_version()
            && commit.expected_head().is_none_or(|expected| match &self.head {
                Head::Inline(head) => head == expected,
                Head::Apart(_, digest) => *digest == Digest::of_bytes(expected),
            })
    }
}

impl Columns {
    pub fn after(write: &Write, old: Option<&Self>) -> Self {
        let before = old.and_then(|old| old.conflict);
        let conflict = write.log().iter().fold(before, |conflict, row| match row.action() {
            Action::Conflict => Some((row.at(), row.number())),
            Action::Amend | Action::Dismiss => None,
            _ => conflict,
        });
        let new = write.projection();
        Self {
            state_tag: new.state_tag(),
            state: new.state().into(),
            has_ended: new.has_ended(),
            cause: new.cause(),
            pause_reason: new.pause_reason(),
            marks: Marks {
                has_unsettled_effects: new.has_unsettled_effects(),
                is_flagged: new.is_flagged(),
            },
            created_at: new.created_at(),
            changed_at: new.changed_at(),
            due_at: new.due_at(),
            ready_at: new.ready_at(),
            conflict,
        }
    }

    /// Each index that the operation is in, and its time there.
    fn indexes(&self) -> impl Iterator<Item = (Index, Timestamp)> {
        let by_creation = [
            Some(Index::All),
            Some(Index::State(self.state_tag)),
            self.cause.map(Index::Cause),
            self.pause_reason.map(Index::Paused),
            self.marks.has_unsettled_effects.then_some(Index::UnsettledEffects),
            self.marks.is_flagged.then_some(Index::Flagged),
            self.conflict.map(|_| Index::Conflicted),
        ];
        (by_creation.into_iter().flatten().map(|index| (index, self.created_at)))
            .chain(self.ready_at.map(|time| (Index::Ready, time)))
            .chain(self.due_at.map(|time| (Index::Due, time)))
    }
}

wire_struct!(Record { stamp, body });
wire_struct!(Live { version, head, value_pieces, columns });
wire_struct!(Columns {
    state_tag,
    state,
    has_ended,
    cause,
    pause_reason,
    marks,
    created_at,
    changed_at,
    due_at,
    ready_at,
    conflict,
});

impl Wire<'_> for Marks {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(self.has_unsettled_effects) | u8::from(self.is_flagged) << 1);
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        match input.read::<u8>()? {
            bits @ 0..4 => {
                Ok(Self { has_unsettled_effects: bits & 1 != 0, is_flagged: bits & 2 != 0 })
            }
            _ => Err(Unreadable::Newer("a record")),
        }
    }
}

impl Wire<'_> for Body {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Live(live) => {
                out.push(0);
                live.put(out);
            }
            Self::Purged(at) => (1_u8, *at).put(out),
            Self::Vacant(at) => (2_u8, *at).put(out),
        }
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        match input.read::<u8>()? {
            0 => input.read().map(Self::Live),
            1 => input.read().map(Self::Purged),
            2 => input.read().map(Self::Vacant),
            _ => Err(Unreadable::Newer("a record")),
        }
    }
}

impl Wire<'_> for Head {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Inline(head) => (0_u32, head.as_slice()).put(out),
            Self::Apart(pieces, digest) => (*pieces, *digest).put(out),
        }
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        Ok(match input.read()? {
            0 => Self::Inline(input.read::<&[u8]>()?.into()),
            pieces => Self::Apart(pieces, input.read()?),
        })
    }
}
