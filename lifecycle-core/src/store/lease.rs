//! What a sender and a store tell each other about leased outbox rows.

use alloc::{string::String, vec::Vec};
use core::{
    hash::BuildHasher,
    ops::{Range, RangeInclusive},
    time::Duration,
};
use std::hash::RandomState;

use super::Pending;
use crate::{Timestamp, base::named::start_within};

/// The most bytes of an error's text that are kept with a row.
const MAX_ERROR: usize = 1024;

/// One walk through a kind's outbox: who is walking, what the time is, and how far it has got.
///
/// A *lease* reserves a row for one sender until a given time, so that a sender which dies delays
/// its rows and loses none. A store compares only the times given here, and reads no clock.
///
/// A store needs only the methods that read it. The others are for the tracker, and for a store's
/// tests.
#[derive(Clone, Debug)]
pub struct Sender {
    holder: u64,
    now: Timestamp,
    until: Timestamp,
    pub(super) takes_only_untried: bool,
    longest_wait: Duration,
    places: Option<Range<u64>>,
}

impl Sender {
    /// Begins a walk at `now`, with a token of its own, and takes leases that end at `until`.
    pub fn new(now: Timestamp, until: Timestamp) -> Self {
        let holder = RandomState::new().hash_one((std::process::id(), now));
        Self {
            holder,
            now,
            until,
            takes_only_untried: false,
            longest_wait: Duration::MAX,
            places: None,
        }
    }

    /// Treats a lease or a delay that has more than `longest_wait` to run as over, since a wrong
    /// clock must have set it.
    #[must_use]
    pub fn waiting_at_most(self, longest_wait: Duration) -> Self {
        Self { longest_wait, ..self }
    }

    /// Takes only rows that have never failed and that nobody holds.
    pub(crate) fn taking_only_untried(self) -> Self {
        Self { takes_only_untried: true, ..self }
    }

    /// Sets the time and the [end of leases](Self::until), as time passes during a long walk.
    pub fn set_times(&mut self, now: Timestamp, until: Timestamp) {
        (self.now, self.until) = (now, until);
    }

    /// Moves the walk past what the store looked at, and gives the rows that it leased.
    pub fn advance(&mut self, leased: Leased) -> Vec<Pending> {
        self.places = Some(leased.rest);
        leased.rows
    }

    /// Whether the walk has passed every row that was waiting when it began.
    pub fn is_done(&self) -> bool {
        self.places.as_ref().is_some_and(Range::is_empty)
    }

    /// The random token that marks this sender's leases. It uses all 64 bits.
    pub fn holder(&self) -> u64 {
        self.holder
    }

    /// The time by which leases and delays are judged.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Whether a lease or a delay that ends then has still to end.
    fn lasts(&self, end: Timestamp) -> bool {
        (self.takes_only_untried || self.now < end) && end <= self.now + self.longest_wait
    }

    pub(super) fn is_kept_off_by(&self, (holder, until): (u64, Timestamp)) -> bool {
        holder != self.holder && self.lasts(until)
    }

    pub(super) fn waits_for(&self, retry_at: Timestamp) -> bool {
        self.lasts(retry_at)
    }

    /// The rows that are asleep until a time in any of these ranges are to be woken, before the
    /// store looks at any. There are none after a walk's first call.
    pub fn wakes(&self) -> Vec<RangeInclusive<Timestamp>> {
        if self.places.is_some() || self.takes_only_untried {
            return Vec::new();
        }
        let horizon = self.now + self.longest_wait;
        let too_far =
            (horizon < Timestamp::MAX).then(|| horizon + Duration::from_micros(1)..=Timestamp::MAX);
        [Timestamp::MIN..=self.now].into_iter().chain(too_far).collect()
    }

    /// When a lease that is taken or renewed now ends.
    pub fn until(&self) -> Timestamp {
        self.until
    }

    /// The [places](super::Outbox#places) still to look at, as the store last [gave](Leased::new)
    /// them, or `None` at the start.
    pub fn places(&self) -> Option<Range<u64>> {
        self.places.clone()
    }
}

/// What one call to [`Outbox::lease`](super::Outbox::lease) took.
#[derive(Clone, Debug)]
pub struct Leased {
    rows: Vec<Pending>,
    rest: Range<u64>,
}

impl Leased {
    /// The rows leased, in order of place, and the places that the walk has still to look at. An
    /// empty range ends the walk; an empty list of rows does not.
    pub fn new(rows: Vec<Pending>, rest: Range<u64>) -> Self {
        Self { rows, rest }
    }
}

/// What is to become of a leased row. A store must handle every variant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It was delivered. Remove it, as an acknowledgement does.
    Sent,
    /// It is still being worked on. Its lease now ends at [`Sender::until`].
    Renewed,
    /// It was not tried. End its lease, and keep its failures and its delay as they were.
    Released,
    /// A try failed. End its lease, and count one more [try](Pending::tries).
    Failed {
        /// The text to keep as its [last error](Pending::last_error).
        error: String,
        /// The row is delayed until this time, and so are its operation's later rows.
        retry_at: Timestamp,
    },
    /// Its last try failed. Count that try, and keep the row apart until it is
    /// [put back](super::Outbox::put_back) or [discarded](super::Outbox::discard). It no longer
    /// waits, so its operation's later rows go on without it.
    SetAside {
        /// The text to keep as its [last error](Pending::last_error).
        error: String,
    },
}

/// A [`Verdict`] on one row. No text in it holds a NUL.
#[derive(Clone, Debug)]
pub struct Settlement {
    id: String,
    number: u64,
    verdict: Verdict,
}

impl Settlement {
    /// The settlement of `row` with `verdict`. An error's text is cut to 1,024 bytes, and each NUL
    /// in it becomes a space.
    pub fn new(row: &Pending, mut verdict: Verdict) -> Self {
        if let Verdict::Failed { error, .. } | Verdict::SetAside { error } = &mut verdict {
            *error = start_within(error, MAX_ERROR).replace('\0', " ");
        }
        Self { id: row.id().into(), number: row.number(), verdict }
    }

    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The row's number.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// What is to become of the row.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }
}
