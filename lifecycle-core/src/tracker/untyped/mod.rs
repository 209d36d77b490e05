//! The tracker with the job's type left out. It is compiled once for each store, however many job
//! types there are, and [`Tracker`](super::Tracker) is a thin typed shell around it.

mod cache;
mod cursor;
mod delivery;
mod draft;
mod family;
mod health;
mod job_type;
mod leased;
mod list;
mod load;
mod outbox;
mod publish;
mod read;
mod repair;
mod search;
mod sends;
mod sweep;
mod tally;
mod transaction;
mod turns;
mod unleased;
mod upkeep;
mod watch;
mod watchers;

pub use delivery::Delivery;
pub(super) use draft::Draft;
pub(super) use family::Adoption;
pub(super) use job_type::JobType;
pub(super) use list::UntypedPage;
pub(super) use outbox::Shift;
pub(super) use publish::{Hook, Receipt};
pub(super) use read::{check_id, check_reference};
pub(super) use repair::Rounds;
pub(super) use search::Criteria;
pub(super) use sweep::{SweepCursor, SweptPage};
pub use tally::Tally;
pub(super) use transaction::{Expect, Saved};
pub(super) use watch::{UntypedUpdate, Watcher};

use self::job_type::Relatives;
use crate::{
    Error, Timestamp,
    descriptor::Descriptor,
    error::error,
    store::{Store, Timed},
};

/// How many rows are read or written at a time in a pass over many.
pub(super) const PAGE: usize = 256;

/// Keeps the operations of one job type in one store.
#[derive(Clone)]
pub(super) struct UntypedTracker<S> {
    store: Timed<S>,
    pub job: JobType,
    relatives: Relatives,
}

impl<S> UntypedTracker<S> {
    pub fn new(descriptor: Descriptor, store: S) -> Self
    where
        S: Store,
    {
        Self {
            store: Timed::new(store),
            job: JobType::new(descriptor),
            relatives: Relatives::default(),
        }
    }

    /// The same tracker on another store.
    pub fn on<T: Store>(&self, store: T) -> UntypedTracker<T> {
        UntypedTracker {
            store: Timed::new(store),
            job: self.job.clone(),
            relatives: self.relatives.clone(),
        }
    }

    /// The store, with its time limit.
    pub fn store(&self) -> &Timed<S> {
        &self.store
    }

    pub fn kind(&self) -> &'static str {
        self.job.kind()
    }

    /// Lets the two trackers' operations be in one family.
    pub fn relate_to(&self, other: &Self) {
        self.relatives.add(&other.job);
        other.relatives.add(&self.job);
    }

    /// The job type of this kind: its own, or a relative's.
    fn job_of(&self, kind: &str) -> Result<JobType, Error> {
        if kind == self.kind() { Ok(self.job.clone()) } else { self.relatives.find(kind) }
    }
}

impl<S: Store> UntypedTracker<S> {
    pub fn now(&self) -> Timestamp {
        self.job.now(&self.store)
    }
}

pub(super) fn not_found(kind: &str, id: &str) -> Error {
    error!(NotFound, "there is no {kind} with the id {id:?}")
}

pub(super) fn contended(kind: &str, id: &str) -> Error {
    error!(Contended, "another writer changed {kind} {id:?} first; read it again, and decide again")
}
