//! Searching one kind. It looks at every operation that the first useful index gives.

use alloc::{string::String, vec::Vec};

use super::{
    families::Families,
    table::{Row, Table},
};
use crate::{
    Timestamp,
    store::{Condition, Order, Projection, Selector},
};

/// One kind's operations, beside the families that they may be in.
pub(super) struct Searchable<'a> {
    pub kind: &'a str,
    pub table: &'a Table,
    pub families: &'a Families,
}

impl<'a> Searchable<'a> {
    pub fn found(
        &self,
        conditions: &'a [Condition],
    ) -> impl Iterator<Item = (&'a str, &'a Row, &'a Projection)> {
        let narrowing = conditions.iter().find_map(|condition| match condition {
            Condition::Reference { name, value } => Some(Selector::Reference { name, value }),
            _ => None,
        });
        let table = self.table;
        let ids = table.indexes.ids(narrowing.unwrap_or(Selector::All)).into_iter().flatten();
        ids.filter_map(|id| {
            table.row(id).and_then(|row| Some((&**id, row, row.projection.as_ref()?)))
        })
        .filter(|&(id, row, columns)| {
            conditions.iter().all(|it| self.satisfies(it, id, row, columns))
        })
    }

    fn satisfies(&self, condition: &Condition, id: &str, row: &Row, columns: &Projection) -> bool {
        match condition {
            Condition::States(tags) => tags.contains(&columns.state_tag),
            Condition::Cause(cause) => columns.cause == Some(*cause),
            Condition::PauseReason(reason) => columns.pause_reason == Some(*reason),
            Condition::Reference { name, value } => self
                .table
                .indexes
                .ids(Selector::Reference { name, value })
                .is_some_and(|ids| ids.contains(id)),
            Condition::Parent { kind, id: parent } => {
                self.families.has_child(&(kind.clone(), parent.clone()), self.kind, id)
            }
            Condition::Created(range) => range.contains(&columns.created_at),
            Condition::Changed(range) => range.contains(&columns.changed_at),
            Condition::UnsettledEffects => columns.unsettled_effects,
            Condition::Conflicted => row.conflict.is_some(),
            Condition::ReadyBy(time) => columns.ready_at.is_some_and(|ready| ready <= *time),
        }
    }

    pub fn page(
        &self,
        conditions: &'a [Condition],
        order: Order,
        after: Option<(Timestamp, &str)>,
        limit: usize,
    ) -> Vec<(Timestamp, String)> {
        let by_readiness = conditions.iter().any(|it| matches!(it, Condition::ReadyBy(_)));
        let time = |columns: &Projection| {
            columns.ready_at.filter(|_| by_readiness).unwrap_or(columns.created_at)
        };
        let compare = |a: &(Timestamp, &str), b: &(Timestamp, &str)| {
            if order == Order::Oldest { a.cmp(b) } else { b.cmp(a) }
        };
        let mut places: Vec<_> =
            self.found(conditions).map(|(id, _, columns)| (time(columns), id)).collect();
        places.retain(|place| after.is_none_or(|after| compare(&after, place).is_lt()));
        places.sort_unstable_by(compare);
        places.into_iter().take(limit).map(|(time, id)| (time, id.into())).collect()
    }

    pub fn conflicts(&self, limit: usize) -> Vec<(String, Vec<u8>)> {
        let mut all: Vec<_> =
            self.found(&[]).filter_map(|(id, row, _)| Some((row.conflict?, id, row))).collect();
        all.sort_unstable_by_key(|((at, _), id, _)| (*at, *id));
        all.into_iter()
            .take(limit)
            .map(|((_, place), id, row)| (id.into(), row.log[place].clone()))
            .collect()
    }
}
