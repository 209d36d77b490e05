//! The tracker with the job's type left out. It is compiled once for each store, however many job
//! types there are, and [`Tracker`](super::Tracker) is a thin typed shell around it.

use alloc::boxed::Box;

use super::job_type::{JobType, Relatives};
use crate::{
    Error, Timestamp,
    base::error::error,
    machine::descriptor::Descriptor,
    store::{Store, Timed},
};

/// How many rows are read or written at a time in a pass over many.
pub(super) const PAGE: usize = 256;

/// Keeps the operations of one job type in one store.
#[derive(Clone)]
pub(super) struct UntypedTracker<S> {
    pub store: Timed<S>,
    pub job: JobType,
    relatives: Relatives,
    /// The way that its updates take instead, if it writes for a registry's workers.
    #[cfg(feature = "tokio")]
    pub shared: Option<super::commit::SharedWrites>,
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
            #[cfg(feature = "tokio")]
            shared: None,
        }
    }

    /// The same tracker on another store.
    pub fn on<T: Store>(&self, store: T) -> UntypedTracker<T> {
        UntypedTracker {
            store: Timed::new(store),
            job: self.job.clone(),
            relatives: self.relatives.clone(),
            #[cfg(feature = "tokio")]
            shared: None,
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
    pub fn job_of(&self, kind: &str) -> Result<JobType, Error> {
        if kind == self.kind() { Ok(self.job.clone()) } else { self.relatives.find(kind) }
    }
}

impl<S: Store> UntypedTracker<S> {
    pub fn now(&self) -> Timestamp {
        self.job.now(&self.store)
    }

    /// The handle for the loads and commits of one update, if it is not the store itself.
    pub fn session(&self) -> Option<Box<dyn Store + Send + Sync + '_>> {
        #[cfg(feature = "tokio")]
        if let Some(shared) = &self.shared {
            return Some(Box::new(&shared.store));
        }
        self.store.session()
    }
}

pub(super) fn not_found(kind: &str, id: &str) -> Error {
    error!(NotFound, "there is no {kind} with the id {id:?}")
}

pub(super) fn contended(kind: &str, id: &str) -> Error {
    error!(Contended, "another writer changed {kind} {id:?} first; read it again, and decide again")
}
