//! Turns a search's conditions into the ways that a store could read them.

use alloc::{string::String, vec, vec::Vec};

use super::{Condition, Order};
use crate::{Timestamp, base::named::Coded};

/// One way to answer a search: a range of one index, and what is left to check of each operation in
/// it. A store follows the plan that it is given, and chooses nothing.
///
/// Every index is sorted by a time and then by the bytes of the id. The time is the operation's
/// creation, except in the index of [ready](Condition::ReadyBy) work. To follow a plan:
///
/// 1. Take the index of its [`lead`](Self::lead).
/// 2. Keep to the entries from [`earliest`](Self::earliest) to [`latest`](Self::latest) that lie
///    past [`after`](Self::after), and go through them in its [`order`](Self::order).
/// 3. Pass over those that fail any of its [`checks`](Self::checks).
///
/// At most one of those three bounds applies at each end, so they are the two ends of a range of
/// keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    lead: Option<Condition>,
    checks: Vec<Condition>,
    earliest: Option<Timestamp>,
    latest: Option<Timestamp>,
    order: Order,
    after: Option<(Timestamp, String)>,
}

impl Plan {
    /// The plans that each find what satisfies all `conditions`, one for each index that could
    /// lead. They are the same whatever order the conditions come in. There may be none, if the
    /// conditions contradict each other.
    ///
    /// A tracker reads a little of each index, and then follows the plan whose index holds least.
    pub fn choices(
        conditions: &[Condition],
        order: Order,
        after: Option<(Timestamp, &str)>,
    ) -> Vec<Self> {
        let conditions = simplified(conditions);
        if is_contradictory(&conditions) {
            return Vec::new();
        }
        let plan = |lead| Self::led_by(lead, &conditions, order).past(after);
        match conditions.first() {
            // Only this index has the order that is asked for.
            Some(ready @ Condition::ReadyBy(_)) => vec![plan(Some(ready))],
            Some(first) if has_index(first) => {
                conditions.iter().filter(|it| has_index(it)).map(Some).map(plan).collect()
            }
            _ => vec![plan(None)],
        }
    }

    fn led_by(lead: Option<&Condition>, conditions: &[Condition], order: Order) -> Self {
        let mut checks: Vec<_> =
            conditions.iter().filter(|it| Some(*it) != lead).cloned().collect();
        let (mut earliest, mut latest) = (Timestamp::MIN, Timestamp::MAX);
        if let Some(Condition::ReadyBy(time)) = lead {
            latest = *time;
        } else {
            checks.retain(|check| {
                let Condition::Created(range) = check else { return true };
                (earliest, latest) = (earliest.max(*range.start()), latest.min(*range.end()));
                false
            });
        }
        Self {
            lead: lead.cloned(),
            checks,
            earliest: (earliest > Timestamp::MIN).then_some(earliest),
            latest: (latest < Timestamp::MAX).then_some(latest),
            order,
            after: None,
        }
    }

    /// Keeps the tighter of `after` and the bound at the same end. Given both, a database may seek
    /// to the looser one, and read again all that earlier pages held.
    fn past(mut self, after: Option<(Timestamp, &str)>) -> Self {
        let Some((time, id)) = after else { return self };
        let (start, is_within) = match self.order {
            Order::Oldest => {
                let is_within = self.earliest.is_none_or(|earliest| earliest <= time);
                (&mut self.earliest, is_within)
            }
            Order::Newest => {
                let is_within = self.latest.is_none_or(|latest| time <= latest);
                (&mut self.latest, is_within)
            }
        };
        if is_within {
            *start = None;
            self.after = Some((time, id.into()));
        }
        self
    }

    /// The same range with nothing checked, which shows how much the index holds.
    pub(crate) fn unchecked(&self) -> Self {
        Self { checks: Vec::new(), ..self.clone() }
    }

    /// A count needs no order, so with nothing to narrow it the index of states serves best.
    pub(crate) fn for_counting(mut self) -> Self {
        if self.lead.is_none() && self.earliest.or(self.latest).is_none() {
            self.lead = Some(Condition::States((0..=u8::MAX).collect()));
        }
        self
    }

    /// The condition whose index is read, or `None` for the index of all operations. It is never
    /// [`Created`](Condition::Created) or [`Changed`](Condition::Changed).
    ///
    /// [`States`](Condition::States) has at least one tag. Each has its own range: merge them. The
    /// time in [`ReadyBy`](Condition::ReadyBy) is already among the plan's bounds.
    pub fn lead(&self) -> Option<&Condition> {
        self.lead.as_ref()
    }

    /// What an operation in the range must also satisfy.
    pub fn checks(&self) -> &[Condition] {
        &self.checks
    }

    /// The lowest time in the range, if it has a limit.
    pub fn earliest(&self) -> Option<Timestamp> {
        self.earliest
    }

    /// The highest time in the range, if it has a limit.
    pub fn latest(&self) -> Option<Timestamp> {
        self.latest
    }

    /// Which end to begin at.
    pub fn order(&self) -> Order {
        self.order
    }

    /// The time and id that the last page ended with. No operation need have them any more.
    pub fn after(&self) -> Option<(Timestamp, &str)> {
        self.after.as_ref().map(|(time, id)| (*time, id.as_str()))
    }
}

fn has_index(condition: &Condition) -> bool {
    !matches!(condition, Condition::Created(_) | Condition::Changed(_))
}

/// Sorts the conditions, drops repeats, and leaves at most one about states.
fn simplified(conditions: &[Condition]) -> Vec<Condition> {
    let mut conditions = conditions.to_vec();
    conditions.sort_by(|a, b| rank(a).cmp(&rank(b)));
    conditions.dedup_by(|next, kept| match (next, kept) {
        (Condition::States(also), Condition::States(tags)) => {
            tags.retain(|tag| also.contains(tag));
            true
        }
        (next, kept) => next == kept,
    });
    conditions
}

/// The sorts of condition that are likely to hold least come first, and those with no index last.
fn rank(condition: &Condition) -> (u8, i64, &str, &str) {
    match condition {
        Condition::ReadyBy(time) => (0, time.unix_micros(), "", ""),
        Condition::Conflicted => (1, 0, "", ""),
        Condition::UnsettledEffects => (2, 0, "", ""),
        Condition::Flagged => (2, 1, "", ""),
        Condition::Reference { name, value } => (3, 0, name, value),
        Condition::PauseReason(reason) => (4, reason.code().into(), "", ""),
        Condition::Parent { kind, id } => (5, 0, kind, id),
        Condition::Cause(cause) => (6, cause.code().into(), "", ""),
        Condition::States(_) => (7, 0, "", ""),
        Condition::Created(range) => (8, range.start().unix_micros(), "", ""),
        Condition::Changed(range) => (9, range.start().unix_micros(), "", ""),
    }
}

fn is_contradictory(conditions: &[Condition]) -> bool {
    let has = |is_it: fn(&Condition) -> bool| conditions.iter().any(is_it);
    has(|it| matches!(it, Condition::States(tags) if tags.is_empty()))
        || (has(|it| matches!(it, Condition::ReadyBy(_)))
            && has(|it| matches!(it, Condition::PauseReason(_))))
}
