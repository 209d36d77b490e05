//! Finds a kind's operations by their columns.

use alloc::{collections::BTreeSet, string::String, sync::Arc};
use std::collections::{HashMap, hash_map::Entry};

use super::{Id, above};
use crate::{
    Cause, Timestamp,
    store::{Projection, Selector},
};

/// Where a row's projection puts it in the indexes. The default is nowhere.
#[derive(Clone, Copy, Default)]
pub(super) struct Columns {
    state: Option<u8>,
    cause: Option<Cause>,
    unsettled_effects: bool,
    due_at: Option<Timestamp>,
}

/// The ids that one [`Selector`] finds.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Group {
    All,
    State(u8),
    Cause(Cause),
    UnsettledEffects,
    Reference(Arc<(String, String)>),
}

/// Every index of one kind.
#[derive(Default)]
pub(super) struct Indexes {
    groups: HashMap<Group, BTreeSet<Id>>,
    due: BTreeSet<(Timestamp, Id)>,
}

impl Columns {
    pub fn of(projection: &Projection) -> Self {
        Self {
            state: Some(projection.state_tag),
            cause: projection.cause,
            unsettled_effects: projection.unsettled_effects,
            due_at: projection.due_at,
        }
    }

    fn groups(self) -> [Option<Group>; 3] {
        [
            self.state.map(Group::State),
            self.cause.map(Group::Cause),
            self.unsettled_effects.then_some(Group::UnsettledEffects),
        ]
    }
}

impl From<Selector<'_>> for Group {
    fn from(selector: Selector<'_>) -> Self {
        match selector {
            Selector::All => Self::All,
            Selector::State(tag) => Self::State(tag),
            Selector::Cause(cause) => Self::Cause(cause),
            Selector::UnsettledEffects => Self::UnsettledEffects,
            Selector::Reference { name, value } => {
                Self::Reference(Arc::new((name.into(), value.into())))
            }
        }
    }
}

impl Indexes {
    pub fn ids(&self, selector: Selector<'_>) -> Option<&BTreeSet<Id>> {
        self.groups.get(&selector.into())
    }

    pub fn due_after(
        &self,
        after: Option<(Timestamp, &str)>,
    ) -> impl Iterator<Item = &(Timestamp, Id)> {
        self.due.range(above(after.map(|(at, id)| (at, Id::from(id)))))
    }

    pub fn insert(&mut self, group: Group, id: &Id) {
        self.groups.entry(group).or_default().insert(Id::clone(id));
    }

    pub fn remove(&mut self, group: Group, id: &str) {
        if let Entry::Occupied(mut ids) = self.groups.entry(group) {
            ids.get_mut().remove(id);
            if ids.get().is_empty() {
                ids.remove();
            }
        }
    }

    /// Touches only the indexes whose column changed.
    pub fn relocate(&mut self, id: &Id, from: Columns, to: Columns) {
        for (old, new) in from.groups().into_iter().zip(to.groups()).filter(|(old, new)| old != new)
        {
            if let Some(group) = old {
                self.remove(group, id);
            }
            if let Some(group) = new {
                self.insert(group, id);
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
