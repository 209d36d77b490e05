//! Sending what waits in the outbox, under leases that give each operation one sender at a time.

use alloc::{
    collections::{BTreeSet, VecDeque},
    string::{String, ToString},
    vec::Vec,
};
use core::time::Duration;
use std::{collections::HashMap, time::Instant};

use super::{
    Delivery, PAGE, Tally, UntypedTracker,
    load::one_each,
    sends::{Sends, within},
};
use crate::{
    BoxError, Error, ErrorKind,
    error::error,
    history::EntryData,
    store::{Outbox, Pending, Sender, Settlement, Verdict},
};

/// The results of sends are written to the store in batches, and none waits longer than this. If
/// the call is dropped or the host dies, only the sends since the last batch are repeated.
const LONGEST_BATCH: Duration = Duration::from_millis(100);

pub(super) fn undelivered(number: u64, cause: BoxError) -> Error {
    error!(Undelivered, "entry {number} was not taken").caused_by(cause)
}

/// The rows of one lease, each known by its index, which puts the oldest first.
struct LeasedRows {
    rows: Vec<Pending>,
    /// The verdict that the store has yet to be told for each row. `Renewed` is a row that is still
    /// to be sent, and `None` one that is settled or that another sender has taken.
    verdicts: Vec<Option<Verdict>>,
    /// Those that no earlier row of their operation holds up.
    ready: BTreeSet<usize>,
    /// For each operation, the rows that wait behind one that is ready or on its way.
    behind: HashMap<String, VecDeque<usize>>,
    /// When the store is to be told the answers that it does not have yet.
    settle_by: Option<Instant>,
}

impl LeasedRows {
    fn new(rows: Vec<Pending>) -> Self {
        let (mut ready, mut behind) = (BTreeSet::new(), HashMap::<String, VecDeque<usize>>::new());
        for (index, row) in rows.iter().enumerate() {
            match behind.get_mut(row.id()) {
                Some(later) => later.push_back(index),
                None => {
                    ready.insert(index);
                    behind.insert(row.id().into(), VecDeque::new());
                }
            }
        }
        Self {
            verdicts: alloc::vec![Some(Verdict::Renewed); rows.len()],
            rows,
            ready,
            behind,
            settle_by: None,
        }
    }

    /// Records a row's verdict. Its operation's next row becomes ready, unless this one is to be
    /// tried again: then all the later ones are released, to keep their order.
    fn answer(&mut self, index: usize, verdict: Verdict) {
        let later = self.behind.get_mut(self.rows[index].id()).into_iter();
        self.settle_by.get_or_insert_with(|| Instant::now() + LONGEST_BATCH);
        if matches!(verdict, Verdict::Failed { .. } | Verdict::Released) {
            later
                .flat_map(core::mem::take)
                .for_each(|later| self.verdicts[later] = Some(Verdict::Released));
        } else {
            self.ready.extend(later.filter_map(VecDeque::pop_front));
        }
        // Another sender may have taken the row meanwhile.
        if let Some(unanswered) = &mut self.verdicts[index] {
            *unanswered = verdict;
        }
    }

    fn give_up_the_rest(&mut self) {
        let unanswered = self.verdicts.iter_mut().flatten().filter(|it| **it == Verdict::Renewed);
        unanswered.for_each(|verdict| *verdict = Verdict::Released);
    }
}

/// One call that sends a kind's outbox.
struct Pass<'a, S> {
    tracker: &'a UntypedTracker<S>,
    delivery: Delivery,
    is_stopped: &'a (dyn Fn() -> bool + Sync),
    sender: Sender,
    tally: Tally,
}

impl<S: Outbox> UntypedTracker<S> {
    /// Sends what was waiting when it began. Once it `is_stopped`, it begins no further send.
    pub async fn deliver<Sent>(
        &self,
        delivery: Delivery,
        is_stopped: &(dyn Fn() -> bool + Sync),
        mut send: impl FnMut(String, EntryData) -> Sent,
    ) -> Result<Tally, Error>
    where
        Sent: Future<Output = Result<(), BoxError>>,
    {
        let sender = Sender::new(self.now(), self.now()).waiting_at_most(delivery.longest_wait());
        let sender = if delivery.backoff.is_some() { sender } else { sender.ignoring_delays() };
        let mut pass =
            Pass { tracker: self, delivery, is_stopped, sender, tally: Tally::default() };
        while !pass.sender.is_done() && !is_stopped() {
            pass.start_leases_now();
            let Some(leased) = self.store.lease(self.kind(), &pass.sender, PAGE).await? else {
                let send = |id, entry| within(delivery.timeout, send(id, entry));
                return self.deliver_unleased(is_stopped, send).await;
            };
            let leased = LeasedRows::new(pass.sender.advance(leased));
            pass.send_leased(leased, &mut send).await?;
        }
        Ok(pass.tally)
    }
}

impl<S: Outbox> Pass<'_, S> {
    fn start_leases_now(&mut self) {
        let now = self.tracker.now();
        self.sender.set_times(now, now + self.delivery.lease());
    }

    async fn send_leased<Sent>(
        &mut self,
        mut leased: LeasedRows,
        send: &mut impl FnMut(String, EntryData) -> Sent,
    ) -> Result<(), Error>
    where
        Sent: Future<Output = Result<(), BoxError>>,
    {
        let mut sends = Sends::new();
        loop {
            if leased.settle_by.is_some_and(|time| time <= Instant::now()) {
                sends.during(self.settle(&mut leased, |it| *it != Verdict::Renewed)).await?;
            }
            while sends.len() < self.delivery.concurrency
                && !(self.is_stopped)()
                && let Some(index) = leased.ready.pop_first()
            {
                // A send must be over well before its lease is, or another host would repeat it.
                if self.tracker.now().since(self.sender.now()) > self.delivery.time_to_send() / 2 {
                    self.start_leases_now();
                    sends.during(self.settle(&mut leased, |_| true)).await?;
                }
                if leased.verdicts[index].is_none() {
                    continue;
                }
                let row = &leased.rows[index];
                match self.tracker.job.decode_row(row.id(), row.bytes()) {
                    Ok(entry) => {
                        let sent = send(row.id().into(), entry.into_owned());
                        sends.begin(index, within(self.delivery.timeout, sent));
                    }
                    Err(unreadable) => self.record(&mut leased, index, Err(unreadable)),
                }
            }
            if sends.len() == 0 {
                leased.give_up_the_rest();
                return self.settle(&mut leased, |_| true).await;
            }
            let Some((index, sent)) = sends.next(leased.settle_by).await else { continue };
            let number = leased.rows[index].number();
            self.record(&mut leased, index, sent.map_err(|cause| undelivered(number, cause)));
        }
    }

    fn record(&mut self, leased: &mut LeasedRows, index: usize, sent: Result<(), Error>) {
        let Err(failure) = sent else {
            self.tally.done += 1;
            return leased.answer(index, Verdict::Sent);
        };
        let (row, error) = (&leased.rows[index], failure.to_string());
        let verdict = if failure.kind() == ErrorKind::Newer {
            // What this host is too old to read, a newer one can still send.
            Verdict::Released
        } else if self.delivery.max_tries.is_some_and(|most| row.tries().saturating_add(1) >= most)
        {
            Verdict::SetAside { error }
        } else {
            Verdict::Failed {
                error,
                retry_at: self.tracker.now() + self.delivery.delay(row.tries()),
            }
        };
        self.tally.failures.push((row.id().into(), failure));
        leased.answer(index, verdict);
    }

    /// Tells the store the chosen verdicts in one write, and drops the rows that others have taken.
    async fn settle(
        &self,
        leased: &mut LeasedRows,
        is_chosen: fn(&Verdict) -> bool,
    ) -> Result<(), Error> {
        leased.settle_by = None;
        let settlement = |(row, verdict): (&Pending, &Option<Verdict>)| {
            Some(Settlement::new(row, verdict.clone().filter(is_chosen)?))
        };
        let settlements: Vec<_> =
            leased.rows.iter().zip(&leased.verdicts).filter_map(settlement).collect();
        let (count, tracker) = (settlements.len(), self.tracker);
        if count == 0 {
            return Ok(());
        }
        let answers = tracker.store.settle(tracker.kind(), &self.sender, settlements).await?;
        let told = leased.verdicts.iter_mut().filter(|it| it.as_ref().is_some_and(is_chosen));
        for (verdict, is_held) in told.zip(one_each(answers, count, Error::maybe_committed)?) {
            verdict.take_if(|verdict| !is_held || *verdict != Verdict::Renewed);
        }
        Ok(())
    }
}
