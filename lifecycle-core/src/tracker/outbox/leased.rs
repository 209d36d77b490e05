//! The outbox rows of one lease, from taking them until the store has a verdict on each.

use alloc::{
    collections::{BTreeSet, VecDeque},
    string::String,
    vec::Vec,
};
use core::time::Duration;
use std::{collections::HashMap, time::Instant};

use crate::{
    Error,
    store::{Outbox, Pending, Sender, Settlement, Verdict},
    tracker::commit::one_each,
};

/// The results of sends are written to the store in batches, and none waits longer than this. If
/// the call is dropped or the host dies, only the sends since the last batch are repeated.
pub(super) const LONGEST_BATCH: Duration = Duration::from_millis(100);

/// Whether a message has failed before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Try {
    First,
    Repeat,
}

/// Each row is known by its index, which puts the oldest first.
pub(super) struct LeasedRows {
    pub sender: Sender,
    pub rows: Vec<Pending>,
    /// The verdict that the store has yet to be told for each row. `Renewed` is a row that is still
    /// to be sent, and `None` one that is settled or that another sender has taken.
    verdicts: Vec<Option<Verdict>>,
    /// Those that no earlier row of their operation holds up, for each kind of [`Try`].
    ready: [BTreeSet<usize>; 2],
    /// For each operation, the rows that wait behind one that is ready or on its way.
    behind: HashMap<String, VecDeque<usize>>,
    on_their_way: usize,
    /// When the store is to be told the answers that it does not have yet.
    pub settle_by: Option<Instant>,
}

impl LeasedRows {
    pub fn new(sender: Sender, rows: Vec<Pending>) -> Self {
        let mut leased = Self {
            sender,
            verdicts: alloc::vec![Some(Verdict::Renewed); rows.len()],
            rows,
            ready: Default::default(),
            behind: HashMap::new(),
            on_their_way: 0,
            settle_by: None,
        };
        for index in 0..leased.rows.len() {
            let id = leased.rows[index].id();
            if let Some(later) = leased.behind.get_mut(id) {
                later.push_back(index);
            } else {
                leased.behind.insert(id.into(), VecDeque::new());
                leased.make_ready(index);
            }
        }
        leased
    }

    fn make_ready(&mut self, index: usize) {
        let which = if self.rows[index].tries() == 0 { Try::First } else { Try::Repeat };
        self.ready[which as usize].insert(index);
    }

    pub fn ready(&self, which: Try) -> &BTreeSet<usize> {
        &self.ready[which as usize]
    }

    /// Takes a ready row for sending, and says whether it is still this sender's.
    pub fn begin(&mut self, which: Try, index: usize) -> bool {
        self.ready[which as usize].remove(&index);
        let is_held = self.verdicts[index].is_some();
        self.on_their_way += usize::from(is_held);
        is_held
    }

    /// Records the verdict on a row that was begun. Its operation's next row becomes ready, unless
    /// this one is to be tried again: then all the later ones are released, to keep their order.
    pub fn answer(&mut self, index: usize, verdict: Verdict) {
        self.on_their_way -= 1;
        self.settle_by.get_or_insert_with(|| Instant::now() + LONGEST_BATCH);
        let later = self.behind.get_mut(self.rows[index].id());
        if matches!(verdict, Verdict::Failed { .. } | Verdict::Released) {
            for later in later.into_iter().flat_map(core::mem::take) {
                self.verdicts[later] = Some(Verdict::Released);
            }
        } else if let Some(next) = later.and_then(VecDeque::pop_front) {
            self.make_ready(next);
        }
        // Another sender may have taken the row meanwhile.
        if let Some(unanswered) = &mut self.verdicts[index] {
            *unanswered = verdict;
        }
    }

    /// Whether nothing is on its way, and nothing more will be begun.
    pub fn is_finished(&self, is_stopped: bool) -> bool {
        self.on_their_way == 0 && (is_stopped || self.ready.iter().all(BTreeSet::is_empty))
    }

    pub fn give_up_the_rest(&mut self) {
        let unanswered = self.verdicts.iter_mut().flatten().filter(|it| **it == Verdict::Renewed);
        unanswered.for_each(|verdict| *verdict = Verdict::Released);
    }

    /// Tells the store the chosen verdicts in one write, and drops the rows that others have taken.
    pub async fn settle(
        &mut self,
        store: &impl Outbox,
        kind: &str,
        is_chosen: fn(&Verdict) -> bool,
    ) -> Result<(), Error> {
        self.settle_by = None;
        let settlement = |(row, verdict): (&Pending, &Option<Verdict>)| {
            Some(Settlement::new(row, verdict.clone().filter(is_chosen)?))
        };
        let settlements: Vec<_> =
            self.rows.iter().zip(&self.verdicts).filter_map(settlement).collect();
        let count = settlements.len();
        if count == 0 {
            return Ok(());
        }
        let answers = store.settle(kind, &self.sender, settlements).await?;
        let told = self.verdicts.iter_mut().filter(|it| it.as_ref().is_some_and(is_chosen));
        for (verdict, is_held) in told.zip(one_each(answers, count, Error::maybe_committed)?) {
            verdict.take_if(|verdict| !is_held || *verdict != Verdict::Renewed);
        }
        Ok(())
    }
}
