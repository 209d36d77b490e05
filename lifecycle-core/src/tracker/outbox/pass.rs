//! Sending what waits in the outbox, under leases that give each operation one sender at a time.
//!
//! A *walk* goes through the outbox from the front, a leased page at a time. Messages that hang or
//! keep failing make it slow, so a sender that stays also *looks ahead* of it for new ones.

use alloc::{
    collections::BTreeMap,
    string::{String, ToString},
    vec::Vec,
};
use core::time::Duration;
use std::time::Instant;

use super::{
    delivery::Delivery,
    leased::{LONGEST_BATCH, LeasedRows, Try},
    sends::{Answer, Row, Sends, within},
};
use crate::{
    BoxError, Error, ErrorKind,
    base::error::error,
    engine::history::EntryData,
    store::{Outbox, Sender, Verdict},
    tracker::{
        tally::Tally,
        untyped::{PAGE, UntypedTracker},
    },
};

/// A sender does not look ahead while it holds this many messages that wait for their first try.
const MOST_HELD: usize = 4 * PAGE;

fn undelivered(number: u64, cause: BoxError) -> Error {
    error!(Undelivered, "entry {number} was not taken").caused_by(cause)
}

/// What a registry asks of a sender, besides the job type's [`Delivery`].
#[derive(Clone, Copy)]
pub(in crate::tracker) struct Shift<'a> {
    /// How often to look for new messages while busy. With `None` it sends only what was waiting.
    pub interval: Option<Duration>,
    /// Once this holds, no further send is begun.
    pub is_stopped: &'a (dyn Fn() -> bool + Sync),
    /// Hears of each failed send as it fails, in place of the tally.
    pub on_failure: &'a (dyn Fn(String, Error) + Sync),
}

/// One call that sends a kind's outbox.
struct Pass<'a, S, F: Future> {
    tracker: &'a UntypedTracker<S>,
    delivery: Delivery,
    shift: Option<Shift<'a>>,
    walk: Sender,
    /// The leases that it holds, numbered in the order that they were taken.
    leases: BTreeMap<u64, LeasedRows>,
    leases_taken: u64,
    /// The walk's last lease. It takes the next once that is settled.
    walk_lease: u64,
    next_look: Option<Instant>,
    /// Whether the last look ahead filled its page, so that there is probably more.
    has_more_ahead: bool,
    took_newest: bool,
    sends: Sends<F>,
    tally: Tally,
}

impl<S: Outbox> UntypedTracker<S> {
    /// Sends what was waiting when it began, and what its `shift` finds until it is idle.
    pub async fn deliver<Sent>(
        &self,
        delivery: Delivery,
        shift: Option<Shift<'_>>,
        mut send: impl FnMut(String, EntryData) -> Sent,
    ) -> Result<Tally, Error>
    where
        Sent: Future<Output = Answer>,
    {
        let mut send = |id, entry| within(delivery.timeout, send(id, entry));
        let mut pass = Pass::new(self, delivery, shift);
        loop {
            pass.drop_finished().await?;
            if !pass.is_stopped() {
                pass.lease_more().await?;
            }
            if pass.leases.is_empty() {
                if pass.walk.is_done() || pass.is_stopped() {
                    return Ok(pass.tally);
                }
                continue;
            }
            pass.settle_and_renew().await?;
            if !pass.begin_one(&mut send) {
                pass.wait().await;
            }
        }
    }

    fn sender(&self, delivery: Delivery) -> Sender {
        let now = self.now();
        Sender::new(now, now + delivery.lease()).waiting_at_most(delivery.longest_wait())
    }
}

fn next_look(shift: Option<Shift<'_>>) -> Option<Instant> {
    Instant::now().checked_add(shift?.interval?.max(LONGEST_BATCH))
}

impl<'a, S: Outbox, F: Future<Output = Answer>> Pass<'a, S, F> {
    fn new(tracker: &'a UntypedTracker<S>, delivery: Delivery, shift: Option<Shift<'a>>) -> Self {
        Self {
            tracker,
            delivery,
            shift,
            walk: tracker.sender(delivery),
            leases: BTreeMap::new(),
            leases_taken: 0,
            walk_lease: 0,
            next_look: next_look(shift),
            has_more_ahead: false,
            took_newest: false,
            sends: Sends::new(),
            tally: Tally::default(),
        }
    }

    fn is_stopped(&self) -> bool {
        self.shift.is_some_and(|shift| (shift.is_stopped)())
    }

    fn count_ready(&self, which: Try) -> usize {
        self.leases.values().map(|leased| leased.ready(which).len()).sum()
    }

    /// Leases the walk's next page, or new messages, if it is time to.
    async fn lease_more(&mut self) -> Result<(), Error> {
        let is_time_to_look = self.next_look.is_some_and(|time| time <= Instant::now());
        if is_time_to_look {
            self.next_look = next_look(self.shift);
        }
        if !self.leases.contains_key(&self.walk_lease) {
            if self.walk.is_done() && is_time_to_look && !self.leases.is_empty() {
                self.walk = self.tracker.sender(self.delivery);
            }
            if !self.walk.is_done() {
                let (walk, _) = self.lease(self.walk.clone()).await?;
                (self.walk, self.walk_lease) = (walk, self.leases_taken);
            }
        } else if is_time_to_look || (self.has_more_ahead && self.count_ready(Try::First) == 0) {
            self.look_ahead().await?;
        }
        Ok(())
    }

    /// Leases a page of messages that nobody has tried, if the walk is being held up.
    async fn look_ahead(&mut self) -> Result<(), Error> {
        self.has_more_ahead = false;
        let has_repeats = self.count_ready(Try::Repeat) + self.sends.repeats() > 0;
        let is_held_up = has_repeats || self.sends.slow() > 0;
        if !is_held_up || self.count_ready(Try::First) >= MOST_HELD {
            return Ok(());
        }
        let mut look = self.tracker.sender(self.delivery).taking_only_untried();
        while !look.is_done() {
            let (rest, count) = self.lease(look).await?;
            if count > 0 {
                self.has_more_ahead = count == PAGE;
                break;
            }
            look = rest;
        }
        Ok(())
    }

    /// Takes a sender's next page. Gives the sender as it then is, and how many rows it took.
    async fn lease(&mut self, mut sender: Sender) -> Result<(Sender, usize), Error> {
        let (tracker, now) = (self.tracker, self.tracker.now());
        sender.set_times(now, now + self.delivery.lease());
        let leased = self.sends.during(tracker.store.lease(tracker.kind(), &sender, PAGE)).await?;
        let rows = sender.advance(leased);
        let count = rows.len();
        self.leases_taken += 1;
        if count > 0 {
            self.leases.insert(self.leases_taken, LeasedRows::new(sender.clone(), rows));
        }
        Ok((sender, count))
    }

    async fn drop_finished(&mut self) -> Result<(), Error> {
        let (tracker, is_stopped) = (self.tracker, self.is_stopped());
        let finished = self.leases.iter().filter(|(_, leased)| leased.is_finished(is_stopped));
        for number in finished.map(|(number, _)| *number).collect::<Vec<_>>() {
            let Some(mut leased) = self.leases.remove(&number) else { continue };
            leased.give_up_the_rest();
            self.sends.during(leased.settle(&tracker.store, tracker.kind(), |_| true)).await?;
        }
        Ok(())
    }

    /// Writes the answers that have waited long enough, and renews the leases of which a quarter has
    /// gone: a send must be over before its lease is, or another host would repeat it.
    async fn settle_and_renew(&mut self) -> Result<(), Error> {
        let (tracker, length) = (self.tracker, self.delivery.lease());
        for leased in self.leases.values_mut() {
            let now = tracker.now();
            let is_chosen: fn(&Verdict) -> bool =
                if leased.sender.until().since(now) < length / 4 * 3 {
                    leased.sender.set_times(now, now + length);
                    |_| true
                } else if leased.settle_by.is_some_and(|time| time <= Instant::now()) {
                    |verdict| *verdict != Verdict::Renewed
                } else {
                    continue;
                };
            self.sends.during(leased.settle(&tracker.store, tracker.kind(), is_chosen)).await?;
        }
        Ok(())
    }

    /// The row to send next, if there is room for one.
    fn choose(&mut self) -> Option<(Row, Try)> {
        let Delivery { concurrency, most_at_once, .. } = self.delivery;
        let (all, slow, repeats) = (self.sends.len(), self.sends.slow(), self.sends.repeats());
        if self.is_stopped() || all >= most_at_once || all - slow >= concurrency {
            return None;
        }
        let ready = |which| {
            self.leases.iter().flat_map(move |(&lease, leased)| {
                leased.ready(which).iter().map(move |&index| (Row { lease, index }, which))
            })
        };
        // A sender that stays keeps room for the messages to come.
        let most_repeats = match self.next_look {
            Some(_) => concurrency.min(most_at_once.div_ceil(2)),
            None => concurrency,
        };
        let repeat = ready(Try::Repeat).next().filter(|_| repeats < most_repeats);
        // First tries go first, but a flood of them must not stop the repeats altogether.
        if repeat.is_some() && repeats == 0 && all > 0 {
            return repeat;
        }
        // While sends hang, those next in line may well hang too. So serve both ends of the line.
        self.took_newest = self.shift.is_some() && self.sends.have_been_slow() && !self.took_newest;
        let mut first_tries = ready(Try::First);
        if self.took_newest { first_tries.next_back() } else { first_tries.next() }.or(repeat)
    }

    /// Deals with one ready row, and says whether there was one and room for it.
    fn begin_one(&mut self, send: &mut impl FnMut(String, EntryData) -> F) -> bool {
        let Some((row, which)) = self.choose() else { return false };
        let Some(leased) = self.leases.get_mut(&row.lease) else { return false };
        if leased.begin(which, row.index) {
            let message = &leased.rows[row.index];
            match self.tracker.job.decode_row(message.id(), message.bytes()) {
                Ok(entry) => {
                    self.sends.begin(row, which, send(message.id().into(), entry.into_owned()));
                }
                Err(unreadable) => self.record(row, |_| Err(unreadable)),
            }
        }
        true
    }

    /// Waits for an answer, or until there is something else to do.
    async fn wait(&mut self) {
        if self.sends.len() == 0 {
            return;
        }
        let settling = self.leases.values().filter_map(|leased| leased.settle_by);
        let renewal = Instant::now() + self.delivery.lease() / 4;
        let look = self.next_look.filter(|_| !self.is_stopped());
        let alarm = settling.chain([renewal]).chain(look).chain(self.sends.next_slow()).min();
        if let Some((row, sent)) = self.sends.next(alarm).await {
            self.record(row, |number| sent.map_err(|cause| undelivered(number, cause)));
        }
    }

    /// Notes how a row's try went. `sent` is given the row's number.
    fn record(&mut self, row: Row, sent: impl FnOnce(u64) -> Result<(), Error>) {
        let Some(leased) = self.leases.get_mut(&row.lease) else { return };
        let message = &leased.rows[row.index];
        let Err(failure) = sent(message.number()) else {
            self.tally.done += 1;
            return leased.answer(row.index, Verdict::Sent);
        };
        let (id, tries, error) = (message.id().into(), message.tries(), failure.to_string());
        let verdict = if failure.kind() == ErrorKind::Newer {
            // What this host is too old to read, a newer one can still send.
            Verdict::Released
        } else if self.delivery.max_tries.is_some_and(|most| tries.saturating_add(1) >= most) {
            Verdict::SetAside { error }
        } else {
            Verdict::Failed { error, retry_at: self.tracker.now() + self.delivery.delay(tries) }
        };
        leased.answer(row.index, verdict);
        match self.shift {
            Some(shift) => (shift.on_failure)(id, failure),
            None => self.tally.failures.push((id, failure)),
        }
    }
}
