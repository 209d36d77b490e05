//! Finds a kind's operations by their columns.

use alloc::{collections::BTreeSet, string::String, sync::Arc};
use std::collections::{HashMap, hash_map::Entry};

use super::{Id, above};
use crate::{Cause, PauseReason, Timestamp, store::Projection};

/// Operations in order of a time, and then of id.
pub(super) type Index = BTreeSet<(Timestamp, Id)>;

/// Which operations an index holds.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Group {
    All,
    State(u8),
    Cause(Cause),
    Paused(PauseReason),
    Ready,
    UnsettledEffects,
    Flagged,
    Conflicted,
    /// By name and value.
    Reference(Arc<(String, String)>),
    /// By the parent's kind and id.
    Children(Arc<(String, String)>),
}

/// Where a row is in the indexes that its writes move it between. The default is nowhere.
#[derive(Default)]
pub(super) struct Places {
    groups: [Option<(Group, Timestamp)>; 7],
    due_at: Option<Timestamp>,
}

/// Every index of one kind.
#[derive(Default)]
pub(super) struct Indexes {
    groups: HashMap<Group, Index>,
    due: Index,
}

impl Places {
    pub fn of(columns: &Projection, is_conflicted: bool) -> Self {
        let by_creation = |group: Option<Group>| group.map(|group| (group, columns.created_at));
        let groups = [
            by_creation(Some(Group::State(columns.state_tag))),
            by_creation(columns.cause.map(Group::Cause)),
            by_creation(columns.pause_reason.map(Group::Paused)),
            by_creation(columns.unsettled_effects.then_some(Group::UnsettledEffects)),
            by_creation(columns.flagged.then_some(Group::Flagged)),
            by_creation(is_conflicted.then_some(Group::Conflicted)),
            columns.ready_at.map(|time| (Group::Ready, time)),
        ];
        Self { groups, due_at: columns.due_at }
    }
}

impl Indexes {
    pub fn of(&self, group: &Group) -> Option<&Index> {
        self.groups.get(group)
    }

    pub fn due_after(
        &self,
        after: Option<(Timestamp, &str)>,
    ) -> impl Iterator<Item = &(Timestamp, Id)> {
        self.due.range(above(after.map(|(at, id)| (at, Id::from(id)))))
    }

    pub fn insert(&mut self, (group, time): (Group, Timestamp), id: &Id) {
        self.groups.entry(group).or_default().insert((time, Id::clone(id)));
    }

    pub fn remove(&mut self, (group, time): (Group, Timestamp), id: &Id) {
        if let Entry::Occupied(mut index) = self.groups.entry(group) {
            index.get_mut().remove(&(time, Id::clone(id)));
            if index.get().is_empty() {
                index.remove();
            }
        }
    }

    /// Touches only the indexes whose column changed.
    pub fn relocate(&mut self, id: &Id, from: Places, to: Places) {
        for (old, new) in from.groups.into_iter().zip(to.groups).filter(|(old, new)| old != new) {
            if let Some(place) = old {
                self.remove(place, id);
            }
            if let Some(place) = new {
                self.insert(place, id);
            }
        }
        if from.due_at != to.due_at {
            if let Some(at) = from.due_at {
                self.due.remove(&(at, Id::clone(id)));
            }
            self.due.extend(to.due_at.map(|at| (at, Id::clone(id))));
        }
    }
}
