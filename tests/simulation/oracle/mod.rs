//! The promises, judged by what the people and the bank know. None of it repeats the library's rules.

mod endings;
mod money;
mod news;
mod sentences;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use endings::{
    check_deadlines_were_kept, check_failures_are_final, check_nothing_is_forgotten,
    check_notifications, unfinished,
};
use lifecycle_core::{PauseId, Timestamp};
pub use money::check_payment;
pub use news::{check_conflicts_are_listed, check_ending_of_refund, check_news_of_order};
pub use sentences::check_statuses;

use crate::bank::Webhook;

type Id = &'static str;

/// One person's yes to a sum.
#[derive(Clone, Copy, PartialEq)]
pub struct Yes {
    pub id: Id,
    pub pause: PauseId,
    pub reviewer: &'static str,
    pub cents: u64,
}

/// What people did, or may have done for all that they know.
#[derive(Default)]
pub struct Oracle {
    /// For each sum, the approvals that have not been used.
    approvals: HashMap<(Id, u64), i64>,
    /// Those that may have counted, and that no payment has used.
    pub yeses: Vec<Yes>,
    paid_without_quorum: HashSet<Id>,
    refused: HashSet<Id>,
    canceled: HashSet<Id>,
    /// Those that a person or a provider failed, without saying that it was for good.
    failures_left_open: HashSet<Id>,
    chores_done: HashSet<Id>,
    last_activity: HashMap<Id, Timestamp>,
    /// The sequence number of each webhook that has reached a host, once for each time.
    webhooks: HashMap<Id, Vec<u64>>,
    notifications: HashMap<String, BTreeSet<u64>>,
}

impl Oracle {
    /// Called before the decision is sent, since its host may die once it is committed.
    pub fn note_decision(&mut self, id: Id, approves: bool, sum: Option<u64>) {
        self.refused.extend((!approves).then_some(id));
        sum.inspect(|sum| *self.approvals.entry((id, *sum)).or_default() += 1);
    }

    /// The reviewer was told that the decision did not count.
    pub fn note_refused_decision(&mut self, id: Id, sum: Option<u64>) {
        sum.inspect(|sum| *self.approvals.entry((id, *sum)).or_default() -= 1);
    }

    pub fn forget_yes(&mut self, yes: &Yes) {
        if let Some(place) = self.yeses.iter().rposition(|it| it == yes) {
            self.yeses.remove(place);
        }
    }

    /// The sums that a reviewer has tried to approve. They may not know which counted.
    pub fn sums_tried(&self, id: Id, pause: PauseId, reviewer: &str) -> Vec<u64> {
        let theirs =
            self.yeses.iter().filter(|it| (it.id, it.pause, it.reviewer) == (id, pause, reviewer));
        theirs.map(|it| it.cents).collect()
    }

    pub fn note_cancel(&mut self, id: Id) {
        self.canceled.insert(id);
    }

    pub fn note_failure_left_open(&mut self, id: Id) {
        self.failures_left_open.insert(id);
    }

    pub fn note_chore_done(&mut self, id: Id) {
        self.chores_done.insert(id);
    }

    pub fn note_activity(&mut self, id: Id, now: Timestamp) {
        self.last_activity.insert(id, now);
    }

    pub fn note_webhook(&mut self, webhook: &Webhook) {
        self.webhooks.entry(webhook.id).or_default().push(webhook.sequence);
    }

    pub fn note_notification(&mut self, id: String, entry: u64) {
        self.notifications.entry(id).or_default().insert(entry);
    }
}
