//! Follows a search's plan through one kind's indexes.

use alloc::{boxed::Box, collections::BTreeMap, string::String, sync::Arc, vec, vec::Vec};
use core::ops::Bound::{Excluded, Included, Unbounded};

use super::{
    Id,
    families::Families,
    indexes::{Group, Index},
    table::{Row, Table},
};
use crate::{
    Timestamp,
    store::{Condition, Order, Plan, Projection},
};

type Place = (Timestamp, Id);

/// One kind's operations, beside the families that they may be in.
pub(super) struct Searchable<'a> {
    pub kind: &'a str,
    pub table: &'a Table,
    pub families: &'a Families,
}

fn groups(lead: Option<&Condition>) -> Vec<Group> {
    let pair = |a: &String, b: &String| Arc::new((a.clone(), b.clone()));
    vec![match lead {
        Some(Condition::States(tags)) => return tags.iter().copied().map(Group::State).collect(),
        Some(Condition::Cause(cause)) => Group::Cause(*cause),
        Some(Condition::PauseReason(reason)) => Group::Paused(*reason),
        Some(Condition::Reference { name, value }) => Group::Reference(pair(name, value)),
        Some(Condition::Parent { kind, id }) => Group::Children(pair(kind, id)),
        Some(Condition::UnsettledEffects) => Group::UnsettledEffects,
        Some(Condition::Flagged) => Group::Flagged,
        Some(Condition::Conflicted) => Group::Conflicted,
        Some(Condition::ReadyBy(_)) => Group::Ready,
        Some(Condition::Created(_) | Condition::Changed(_)) | None => Group::All,
    }]
}

/// The entries of `index` within the plan's bounds, in its order.
fn range<'a>(index: &'a Index, plan: &Plan) -> impl Iterator<Item = &'a Place> + use<'a> {
    let times = plan.earliest().unwrap_or(Timestamp::MIN)..=plan.latest().unwrap_or(Timestamp::MAX);
    let after = plan.after().map(|(time, id)| Excluded((time, Id::from(id))));
    // No id is empty, so the empty one comes before all others of its time.
    let first_of = |time| (time, Id::from(""));
    let entries: Box<dyn Iterator<Item = &Place>> = match plan.order() {
        Order::Oldest => {
            let start = after.unwrap_or_else(|| Included(first_of(*times.start())));
            Box::new(index.range((start, Unbounded)))
        }
        Order::Newest => {
            let next = |time: Timestamp| Timestamp::from_unix_micros(time.unix_micros() + 1);
            let end = after.or(plan.latest().map(|time| Excluded(first_of(next(time)))));
            Box::new(index.range((Unbounded, end.unwrap_or(Unbounded))).rev())
        }
    };
    entries.take_while(move |(time, _)| times.contains(time))
}

impl<'a> Searchable<'a> {
    /// What the plan finds in one of its lead's indexes.
    fn found(
        &self,
        group: &Group,
        plan: &Plan,
    ) -> impl Iterator<Item = (&'a Place, &'a Projection)> {
        let index = self.table.indexes.of(group);
        index.into_iter().flat_map(|index| range(index, plan)).filter_map(|place| {
            let row = self.table.row(&place.1)?;
            let columns = row.projection.as_ref()?;
            // The lead is checked too, since a child stays in its index after its parent is purged.
            let mut conditions = plan.lead().into_iter().chain(plan.checks());
            let passes = conditions.all(|it| self.satisfies(it, &place.1, row, columns));
            passes.then_some((place, columns))
        })
    }

    fn satisfies(&self, condition: &Condition, id: &str, row: &Row, columns: &Projection) -> bool {
        match condition {
            Condition::States(tags) => tags.contains(&columns.state_tag),
            Condition::Cause(cause) => columns.cause == Some(*cause),
            Condition::PauseReason(reason) => columns.pause_reason == Some(*reason),
            Condition::Reference { name, value } => row.has_reference(name, value),
            Condition::Parent { kind, id: parent } => {
                let parent = Arc::new((kind.clone(), parent.clone()));
                // A family remembers a purged child, whose id another operation may have taken.
                let children = self.table.indexes.of(&Group::Children(parent.clone()));
                children.is_some_and(|all| all.contains(&(columns.created_at, Id::from(id))))
                    && self.families.has_child(&parent, self.kind, id)
            }
            Condition::Created(range) => range.contains(&columns.created_at),
            Condition::Changed(range) => range.contains(&columns.changed_at),
            Condition::UnsettledEffects => columns.unsettled_effects,
            Condition::Flagged => columns.flagged,
            Condition::Conflicted => row.conflict.is_some(),
            Condition::ReadyBy(time) => columns.ready_at.is_some_and(|ready| ready <= *time),
        }
    }

    pub fn page(&self, plan: &Plan, limit: usize) -> Vec<(Timestamp, String)> {
        let mut places = Vec::new();
        for group in groups(plan.lead()) {
            places.extend(self.found(&group, plan).take(limit).map(|(place, _)| place));
        }
        places.sort_by(|a, b| if plan.order() == Order::Oldest { a.cmp(b) } else { b.cmp(a) });
        places.into_iter().take(limit).map(|(time, id)| (*time, String::from(&**id))).collect()
    }

    pub fn count_by_state(&self, plan: &Plan) -> Vec<(u8, u64)> {
        let is_whole = plan.checks().is_empty() && plan.earliest().or(plan.latest()).is_none();
        let mut counts = BTreeMap::new();
        for group in groups(plan.lead()) {
            if let (Group::State(tag), true) = (&group, is_whole) {
                counts.extend(self.table.indexes.of(&group).map(|all| (*tag, all.len() as u64)));
                continue;
            }
            for (_, columns) in self.found(&group, plan) {
                *counts.entry(columns.state_tag).or_default() += 1;
            }
        }
        counts.into_iter().collect()
    }

    pub fn conflicts(&self, limit: usize) -> Vec<(String, Vec<u8>)> {
        let conflict = |(_, id): &'a Place| {
            let row = self.table.row(id)?;
            row.conflict.map(|(at, place)| (at, &**id, &row.log[place]))
        };
        let conflicted = self.table.indexes.of(&Group::Conflicted).into_iter().flatten();
        let mut all: Vec<_> = conflicted.filter_map(conflict).collect();
        all.sort_unstable();
        all.into_iter().take(limit).map(|(_, id, bytes)| (id.into(), bytes.clone())).collect()
    }
}
