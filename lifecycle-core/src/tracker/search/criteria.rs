//! Finding operations by several conditions at once, in order of time.

use alloc::{collections::BTreeMap, vec, vec::Vec};

use super::{choose::Place, page::UntypedPage};
use crate::{
    Error, Timestamp,
    base::{
        limits::{MAX_NAME, check_name},
        named::Coded,
        wire::Wire,
    },
    machine::{Machine, Tag},
    operation::untyped::Untyped,
    rules::standard::StandardView,
    store::{Condition, Order, Query},
    tracker::{
        commit::{check_id, check_limit, check_reference},
        cursor,
        health::Sieve,
        untyped::{PAGE, UntypedTracker},
    },
};

/// A [`Search`](crate::Search) with its states' type left out.
#[derive(Clone, Debug)]
pub(in crate::tracker) struct Criteria {
    pub order: Order,
    pub conditions: Vec<Condition>,
    // These two become conditions only when the search runs. They depend on the time, and a cursor
    // must stay valid as that passes.
    pub is_ready: bool,
    pub is_overdue: bool,
    /// Whether it must have ended badly after an effect succeeded, which only reading it shows.
    pub has_effects_left: bool,
    /// What else only reading it shows. The console alone asks for this.
    pub sieve: Option<Sieve>,
    /// Whether the open states include those that their machine no longer has. Only the store
    /// knows which these are.
    pub takes_removed_states: bool,
}

/// The condition of being in one of these states.
pub(in crate::tracker) fn any_of(states: impl IntoIterator<Item = Tag>) -> Condition {
    let mut tags: Vec<u8> = states.into_iter().map(|tag| tag.0).collect();
    tags.sort_unstable();
    tags.dedup();
    Condition::States(tags)
}

pub(in crate::tracker) fn open_in(machine: &Machine) -> Condition {
    any_of(machine.tags().filter(|tag| !machine.is_terminal(*tag)))
}

pub(in crate::tracker) fn ended_in(machine: &Machine) -> Condition {
    any_of(machine.tags().filter(|tag| machine.is_terminal(*tag)))
}

impl Criteria {
    pub fn new(order: Order, conditions: Vec<Condition>) -> Self {
        Self {
            order,
            conditions,
            is_ready: false,
            is_overdue: false,
            has_effects_left: false,
            sieve: None,
            takes_removed_states: false,
        }
    }

    pub fn oldest(conditions: impl Into<Vec<Condition>>) -> Self {
        Self::new(Order::Oldest, conditions.into())
    }

    fn check(&self) -> Result<(), Error> {
        self.conditions.iter().try_for_each(|condition| match condition {
            Condition::Reference { name, value } => check_reference(name, value),
            Condition::Parent { kind, id } => {
                check_name("parent's kind", kind, MAX_NAME).and(check_id(id))
            }
            _ => Ok(()),
        })
    }

    /// Bytes that are the same for two searches if they ask the same, in any order.
    fn scope(&self, kind: &str) -> Vec<u8> {
        let mut parts: Vec<_> = self.conditions.iter().map(encode).collect();
        parts.sort_unstable();
        let mut scope = Vec::new();
        ((kind, parts), (self.order == Order::Newest, (self.is_ready, self.is_overdue)))
            .put(&mut scope);
        scope.extend(self.has_effects_left.then_some(1));
        scope.extend(self.sieve.map(|sieve| 2 + sieve as u8));
        scope
    }
}

fn encode(condition: &Condition) -> Vec<u8> {
    let mut bytes = Vec::new();
    let out = &mut bytes;
    match condition {
        Condition::States(tags) => (0_u8, tags.as_slice()).put(out),
        Condition::Cause(cause) => (1_u8, cause.code()).put(out),
        Condition::PauseReason(reason) => (2_u8, reason.code()).put(out),
        Condition::Reference { name, value } => (3_u8, (name.as_str(), value.as_str())).put(out),
        Condition::Parent { kind, id } => (4_u8, (kind.as_str(), id.as_str())).put(out),
        Condition::Created(range) => (5_u8, (*range.start(), *range.end())).put(out),
        Condition::Changed(range) => (6_u8, (*range.start(), *range.end())).put(out),
        Condition::UnsettledEffects => 7_u8.put(out),
        Condition::Conflicted => 8_u8.put(out),
        Condition::ReadyBy(time) => (9_u8, *time).put(out),
        Condition::Flagged => 10_u8.put(out),
    }
    bytes
}

/// Whether an operation that an index found still satisfies a condition.
fn satisfies(operation: &Untyped, condition: &Condition) -> bool {
    let (engine, standard) = (operation.engine(), operation.standard());
    match condition {
        Condition::States(tags) => tags.contains(&engine.state().0),
        Condition::Cause(cause) => operation.cause() == Some(*cause),
        Condition::PauseReason(reason) => {
            standard.and_then(StandardView::pause_reason) == Some(*reason)
        }
        Condition::Reference { name, value } => engine.has_reference(name, value),
        Condition::Parent { kind, id } => {
            operation.parent().is_some_and(|it| (&it.kind, &it.id) == (kind, id))
        }
        Condition::Created(range) => range.contains(&engine.summary().created_at()),
        Condition::Changed(range) => range.contains(&engine.summary().changed_at()),
        Condition::UnsettledEffects => operation.has_unsettled_effects(),
        Condition::Flagged => operation.is_flagged(),
        // The head does not record this, so the store's answer stands.
        Condition::Conflicted => true,
        Condition::ReadyBy(time) => {
            standard.and_then(StandardView::ready_at).is_some_and(|at| at <= *time)
        }
    }
}

impl<S: Query> UntypedTracker<S> {
    /// What the store is asked at `now`.
    async fn conditions(
        &self,
        criteria: &Criteria,
        now: Timestamp,
    ) -> Result<Vec<Condition>, Error> {
        let machine = self.job.descriptor.machine;
        let mut conditions = criteria.conditions.clone();
        if criteria.takes_removed_states && !machine.is_standard() {
            let stored = self.store.state_tags(self.kind()).await?;
            let removed = stored.into_iter().map(Tag).filter(|tag| !machine.contains(*tag));
            let open = machine.tags().filter(|tag| !machine.is_terminal(*tag));
            let (known, all) = (open_in(machine), any_of(open.chain(removed)));
            conditions.iter_mut().filter(|it| **it == known).for_each(|it| *it = all.clone());
        }
        let bad_endings = || any_of(machine.tags().filter(|tag| machine.is_bad_ending(*tag)));
        conditions.extend(criteria.is_ready.then_some(Condition::ReadyBy(now)));
        if criteria.is_overdue {
            let is_swept = self.has_flagged_all(now).await?;
            conditions.push(if is_swept { Condition::Flagged } else { open_in(machine) });
        }
        conditions.extend(criteria.has_effects_left.then(bad_endings));
        Ok(conditions)
    }

    /// Whether sweeps have flagged every missed deadline. One that they have not is still due.
    async fn has_flagged_all(&self, now: Timestamp) -> Result<bool, Error> {
        let due = self.store.due(self.kind(), now, None, PAGE).await?;
        if due.is_empty() || due.len() == PAGE {
            return Ok(due.is_empty());
        }
        let ids: Vec<&str> = due.iter().map(|(_, id)| id.as_str()).collect();
        let is_accounted_for =
            |op: &Untyped| op.is_flagged() || op.missed_deadlines(now).next().is_none();
        Ok(self
            .get_many(&ids)
            .await?
            .iter()
            .all(|read| read.as_deref().is_ok_and(is_accounted_for)))
    }

    pub async fn search(
        &self,
        criteria: &Criteria,
        after: Option<&str>,
        limit: usize,
    ) -> Result<UntypedPage, Error> {
        check_limit(limit)?;
        criteria.check()?;
        let scope = criteria.scope(self.kind());
        // Work that is enqueued or released goes to the back of the ready, where a later page would
        // find it again. So that search keeps to the time of its first page.
        let (mut place, now): (Option<Place>, _) = match after {
            None => (None, self.now()),
            Some(text) if criteria.is_ready => {
                cursor::open(&scope, text, "search").map(|(place, began)| (Some(place), began))?
            }
            Some(text) => (Some(cursor::open(&scope, text, "search")?), self.now()),
        };
        let conditions = self.conditions(criteria, now).await?;
        let passes = |op: &Untyped| {
            conditions.iter().all(|it| satisfies(op, it))
                && (!criteria.is_overdue || op.missed_deadlines(now).next().is_some())
                && (!criteria.has_effects_left || op.effects_left_standing().next().is_some())
        };
        let alternatives = match criteria.sieve {
            None => vec![conditions.clone()],
            Some(sieve) => {
                let mut alternatives = Vec::new();
                for among in sieve.candidates(self.job.descriptor.machine) {
                    alternatives
                        .push([self.conditions(&among, now).await?, conditions.clone()].concat());
                }
                alternatives
            }
        };
        let (mut found, mut asked) = (UntypedPage::default(), limit);
        loop {
            let last = place.as_ref().map(|(time, id)| (*time, id.as_str()));
            let mut places = self
                .places_in_any(&alternatives, criteria.order, last, asked.saturating_add(1))
                .await?;
            let mut has_more = places.len() > asked;
            places.truncate(asked);
            let ids: Vec<&str> = places.iter().map(|(_, id)| id.as_str()).collect();
            let read = if ids.is_empty() {
                Vec::new()
            } else {
                self.job.get_many(&self.store, &ids).await?
            };
            let kept = self.sift(criteria.sieve, &read, now).await?;
            for ((next, read), is_kept) in places.into_iter().zip(read).zip(kept) {
                if found.len() == limit {
                    has_more = true;
                    break;
                }
                if is_kept {
                    found.add(&next.1, read, passes);
                }
                place = Some(next);
            }
            if !has_more || found.len() == limit {
                found.next = place.filter(|_| has_more).map(|place| match criteria.is_ready {
                    true => cursor::seal(&scope, &(place, now)),
                    false => cursor::seal(&scope, &place),
                });
                return Ok(found);
            }
            asked = asked.max(PAGE);
        }
    }

    /// How many are in each state.
    pub async fn count_by_state(&self, criteria: &Criteria) -> Result<Vec<(Tag, u64)>, Error> {
        if !criteria.is_overdue && !criteria.has_effects_left && criteria.sieve.is_none() {
            criteria.check()?;
            return self.count_where(&self.conditions(criteria, self.now()).await?).await;
        }
        let (mut counts, mut after) = (BTreeMap::new(), None);
        loop {
            let page = self.search(criteria, after.as_deref(), PAGE).await?;
            for operation in &page.operations {
                *counts.entry(operation.engine().state().0).or_default() += 1;
            }
            after = page.next;
            if after.is_none() {
                return Ok(counts.into_iter().map(|(tag, count)| (Tag(tag), count)).collect());
            }
        }
    }
}
