//! Choosing the outbox rows to lease. A store reads and writes the rows, and this decides.

use alloc::{string::String, vec::Vec};
use core::ops::Range;
use std::collections::HashMap;

use super::Sender;
use crate::Timestamp;

/// One call looks at no more rows than this, so that it stays short.
const LONGEST_LOOK: usize = 1000;

/// A waiting outbox row that is awake, as a store shows it to a [`Walk`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// Its [place](super::Outbox#places).
    pub place: u64,
    /// The operation's id.
    pub id: String,
    /// The row's number.
    pub number: u64,
    /// The [holder](Sender::holder) of its lease, and when that ends.
    pub lease: Option<(u64, Timestamp)>,
    /// The time that its last [failure](super::Verdict::Failed) gave for trying it again.
    pub retry_at: Option<Timestamp>,
    /// The operation's waiting row before this one: its number, and until when it is asleep.
    pub previous: Option<(u64, Option<Timestamp>)>,
}

/// What a [`Walk`] has decided.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The rows to lease, in order of place.
    pub to_lease: Vec<Candidate>,
    /// The rows to put to sleep, each with its time to be woken.
    pub to_sleep: Vec<(Candidate, Timestamp)>,
    /// The places that are left, for [`Leased::new`](super::Leased::new).
    pub rest: Range<u64>,
}

/// Decides one call of [`Outbox::lease`](super::Outbox::lease), from the rows that it is shown.
///
/// It chooses a row if no other sender holds it, its delay is over, and every earlier row of its
/// operation is chosen too. So an operation has one sender at a time. It puts to sleep a row that is
/// delayed, and those behind it, so that later walks need not read them.
#[derive(Debug)]
pub struct Walk<'a> {
    sender: &'a Sender,
    limit: usize,
    looked_at: usize,
    /// How many rows the next look is for.
    page: usize,
    /// For each operation, the last row that was chosen, and its time if that was to sleep.
    last_chosen: HashMap<String, (u64, Option<Timestamp>)>,
    choice: Choice,
}

impl<'a> Walk<'a> {
    /// Begins to choose up to `limit` rows among these places.
    pub fn new(sender: &'a Sender, places: Range<u64>, limit: usize) -> Self {
        let choice = Choice { to_lease: Vec::new(), to_sleep: Vec::new(), rest: places };
        // Usually every row is free, and the first look is all that is needed.
        let page = limit.min(LONGEST_LOOK);
        Self { sender, limit, looked_at: 0, page, last_chosen: HashMap::new(), choice }
    }

    /// The places in which to read the first rows that are awake, and how many. `None` once it has
    /// seen enough.
    pub fn next_look(&self) -> Option<(Range<u64>, usize)> {
        let Choice { to_lease, rest, .. } = &self.choice;
        let goes_on = to_lease.len() < self.limit && self.looked_at < LONGEST_LOOK;
        (goes_on && !rest.is_empty()).then(|| (rest.clone(), self.page))
    }

    /// Takes the rows that [`next_look`](Self::next_look) asked for, in order of place.
    pub fn see(&mut self, rows: Vec<Candidate>) {
        let is_last = rows.len() < self.page;
        self.looked_at += rows.len();
        self.page = LONGEST_LOOK.saturating_sub(self.looked_at);
        for row in rows {
            if self.choice.to_lease.len() == self.limit {
                return;
            }
            self.choice.rest.start = row.place.saturating_add(1);
            self.judge(row);
        }
        if is_last {
            self.choice.rest.start = self.choice.rest.end;
        }
    }

    /// What the store is to write.
    pub fn finish(self) -> Choice {
        self.choice
    }

    fn judge(&mut self, row: Candidate) {
        let sender = self.sender;
        if row.lease.is_some_and(|lease| sender.is_kept_off_by(lease)) {
            return;
        }
        let (is_next, previous_sleep) = match (row.previous, self.last_chosen.get(&row.id)) {
            (None, _) => (true, None),
            (Some((number, _)), Some(&(chosen, sleep))) if number == chosen => {
                (sleep.is_none(), sleep)
            }
            (Some((_, sleep)), _) => (false, sleep),
        };
        let delay =
            previous_sleep.into_iter().chain(row.retry_at).filter(|end| sender.waits_for(*end));
        match delay.max() {
            None if is_next => {
                self.last_chosen.insert(row.id.clone(), (row.number, None));
                self.choice.to_lease.push(row);
            }
            Some(end) if !sender.takes_only_untried => {
                self.last_chosen.insert(row.id.clone(), (row.number, Some(end)));
                self.choice.to_sleep.push((row, end));
            }
            _ => {}
        }
    }
}
