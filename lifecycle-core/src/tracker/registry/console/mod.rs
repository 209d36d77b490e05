//! A registry's operations with their job types left out, for lifecycle-console. None of it is API: it
//! changes with that crate, which pins this one's version.

#![allow(missing_docs, reason = "hidden, and named after the public items that it mirrors")]

mod change;
mod family;
mod means;
mod messages;
mod operation;
mod settle;
mod survey;

use alloc::{string::String, sync::Arc, vec::Vec};
use core::{fmt, time::Duration};

pub use change::{Change, Seen, Signature};
pub(super) use means::Means;
pub use messages::{Fate, Message};
pub use operation::{AnyEntry, AnyOperation};
pub use settle::{ResultType, Typed, Unsettled};
pub use survey::{Case, Census, Contradiction, Survey, sifted};

use super::Registry;
pub use crate::tracker::health::{Sieve, Trouble};
use crate::{
    Error, Machine, Search, StateInfo, Timestamp,
    base::{error::Printable, timestamp::Span},
    machine::Tag,
    store::{Condition, FullStore},
    tracker::{search::any_of, untyped::UntypedTracker},
};

/// Takes the place of the state enum in a `Status` or a `Health` of any job type.
#[derive(Clone, Debug)]
pub enum Erased {}

/// One job type of a registry.
#[derive(Clone)]
pub struct AnyJobType {
    tracker: UntypedTracker<Arc<dyn FullStore>>,
    means: Means,
}

/// One page of a search.
#[derive(Debug)]
pub struct Found {
    pub operations: Vec<AnyOperation>,
    pub unreadable: Vec<(String, Error)>,
    pub next: Option<String>,
}

/// The job types of a registry, in the order that they were added.
pub fn job_types(registry: &Registry) -> Vec<AnyJobType> {
    registry
        .members
        .iter()
        .map(|it| AnyJobType { tracker: it.tracker.clone(), means: it.means.clone() })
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
}

impl Found {
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty() && self.unreadable.is_empty()
    }
}
