//! A registry's operations with their job types left out, for lifecycle-console. None of it is API: it
//! changes with that crate, which pins this one's version.

#![allow(missing_docs, reason = "hidden, and named after the public items that it mirrors")]

mod change;
mod operation;

use alloc::{string::String, sync::Arc, vec::Vec};
use core::{fmt, time::Duration};

pub(super) use change::Guard;
pub use change::{Change, Seen};
pub use operation::{AnyEntry, AnyOperation};

use super::Registry;
use crate::{
    Error, Health, Machine, Search, State, StateInfo, Timestamp,
    base::{error::Printable, timestamp::Span},
    machine::Tag,
    operation::untyped::Untyped,
    store::{Condition, FullStore},
    tracker::{search::any_of, untyped::UntypedTracker},
};

/// How long an operation may be due before it counts as [unswept](Survey::unswept).
const SWEEP_GRACE: Duration = Duration::from_secs(60);

/// Takes the place of the state enum in a `Status` or a `Health` of any job type.
#[derive(Clone, Debug)]
pub enum Erased {}

/// One job type of a registry.
#[derive(Clone)]
pub struct AnyJobType {
    tracker: UntypedTracker<Arc<dyn FullStore>>,
    guard: Guard,
}

/// One page of a search.
#[derive(Debug)]
pub struct Found {
    pub operations: Vec<AnyOperation>,
    pub unreadable: Vec<(String, Error)>,
    pub next: Option<String>,
}

/// How many operations are in a state.
#[derive(Clone, Copy, Debug)]
pub struct Census {
    pub state: StateInfo,
    pub count: u64,
    /// The age of the oldest, if the state is open and that is known.
    pub oldest: Option<Duration>,
}

/// A health report, with its counts by state.
#[derive(Debug)]
pub struct Survey {
    pub health: Health<Erased>,
    pub states: Vec<Census>,
    /// How many have been due for a sweep for over a minute. A healthy system always has some that
    /// are just due.
    pub unswept: u64,
    /// Whether every operation that could need attention was read. If not, the counts are still
    /// right, but the lists may be incomplete.
    pub is_whole: bool,
}

/// The job types of a registry, in the order that they were added.
pub fn job_types(registry: &Registry) -> Vec<AnyJobType> {
    registry
        .members
        .iter()
        .map(|it| AnyJobType { tracker: it.tracker.clone(), guard: it.guard })
        .collect()
}

/// As [`Search::children_of`], with the parent's kind as text.
pub fn children_of(search: Search, kind: &str, id: &str) -> Search {
    search.and(Condition::Parent { kind: kind.into(), id: id.into() })
}

/// Text with each character escaped that could steer a terminal or reorder a line.
pub fn printable(text: &str) -> impl fmt::Display {
    Printable(text)
}

/// A length of time in its two largest units.
pub fn span(length: Duration) -> impl fmt::Display {
    Span(length)
}

impl AnyJobType {
    pub fn kind(&self) -> &'static str {
        self.tracker.kind()
    }

    pub fn machine(&self) -> &'static Machine {
        self.tracker.job.descriptor.machine
    }

    pub fn is_standard(&self) -> bool {
        self.machine().is_standard()
    }

    /// Whether an own machine declares this ending a success.
    pub fn is_success(&self, state: StateInfo) -> bool {
        self.machine().rules(Tag(state.tag())).success
    }

    pub fn state(&self, name: &str) -> Result<StateInfo, Error> {
        self.machine().parse(name).map(|state| self.machine().info(state))
    }

    pub fn now(&self) -> Timestamp {
        self.tracker.now()
    }

    pub async fn get(&self, id: &str) -> Result<AnyOperation, Error> {
        self.tracker.get(id).await.map(AnyOperation)
    }

    pub async fn entries(
        &self,
        id: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<AnyEntry>, Error> {
        let entries = self.tracker.history(id, after, limit).await?;
        Ok(entries.into_iter().map(|data| AnyEntry { data, machine: self.machine() }).collect())
    }

    /// As [`Search::state`], with the state's name.
    pub fn in_state(&self, search: Search, name: &str) -> Result<Search, Error> {
        Ok(search.and(any_of([self.machine().parse(name)?])))
    }

    /// As [`Search::open`], on this job type's machine.
    pub fn open(&self, search: Search) -> Search {
        search.open_on(self.machine())
    }

    /// Whatever the machine, the search is typed as one of the standard lifecycle. So name its
    /// states only through [`in_state`](Self::in_state) and [`open`](Self::open).
    pub async fn search(
        &self,
        search: &Search,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Found, Error> {
        let page = self.tracker.search(&search.criteria, after, limit).await?;
        let operations = page.operations.into_iter().map(AnyOperation).collect();
        Ok(Found { operations, unreadable: page.unreadable, next: page.next })
    }

    /// Counts every state, without reading an operation.
    pub async fn census(&self) -> Result<Vec<Census>, Error> {
        let counts = self.tracker.count_by_state(&Search::<State>::newest().criteria).await?;
        let count = |state: StateInfo| {
            counts.iter().find(|(tag, _)| tag.0 == state.tag()).map_or(0, |it| it.1)
        };
        Ok(self
            .machine()
            .states()
            .map(|state| Census { state, count: count(state), oldest: None })
            .collect())
    }

    /// Takes stock, reading no more than about `most` operations.
    pub async fn survey(&self, most: usize) -> Result<Survey, Error> {
        let (long_ago, mut unswept) = (self.now() - SWEEP_GRACE, 0);
        let inspect =
            |op: &Untyped| unswept += u64::from(op.due_at().is_some_and(|due| due < long_ago));
        let (health, is_whole) = self.tracker.health_within(most, inspect).await?;
        let as_read = |state: StateInfo| {
            let (count, oldest) = health.count_and_oldest(Tag(state.tag()));
            Census { state, count, oldest }
        };
        let states = if is_whole {
            self.machine().states().map(as_read).collect()
        } else {
            self.census().await?
        };
        Ok(Survey { health, states, unswept, is_whole })
    }
}

impl Found {
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty() && self.unreadable.is_empty()
    }
}
