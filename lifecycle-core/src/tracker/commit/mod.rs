//! Creating and changing operations.

mod batch;
pub(super) mod cache;
mod changes;
mod draft;
mod fetch;
mod load;
#[cfg(feature = "metrics")]
mod metrics;
mod publish;
mod read;
mod setup;
#[cfg(feature = "tokio")]
mod shared;
#[cfg(feature = "tracing")]
mod telemetry;
mod transaction;
pub(super) mod turns;
mod written;

use core::borrow::Borrow;

#[cfg(feature = "metrics")]
pub(super) use self::metrics::set_open;
pub use batch::Batch;
pub(super) use cache::Cache;
pub(super) use changes::Notifying;
pub(super) use draft::Draft;
pub(super) use fetch::{check_id, check_limit, check_reference};
pub(super) use load::{Found, Lookup, one_each};
pub(super) use publish::{Hook, Receipt, each_despite_panics};
pub use setup::Setup;
#[cfg(feature = "tokio")]
pub(super) use shared::SharedWrites;
pub(super) use transaction::{Expect, Saved};
pub(super) use turns::Turns;
pub use written::Written;

use super::{Tracker, untyped::contended};
use crate::{
    By, Error, Lifecycle, Operation, Outcome, Report, Snapshot, base::error::error,
    operation::create, store::Store,
};

/// Whether a creation made the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Created {
    /// It is new.
    New,
    /// One with this id was already there, and is untouched. Its job was not compared with the one
    /// given.
    Existing,
}

/// Lets `change` have the draft's operation as a snapshot.
pub(super) fn edit<J, T>(
    draft: &mut Draft<'_>,
    change: impl FnOnce(&mut Snapshot<J>) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut operation = Snapshot::new(draft.take()?);
    let result = change(&mut operation);
    draft.put(operation.into_untyped());
    result
}

/// Accepts `job` into the draft, unless there is an operation already.
pub(super) fn create_if_missing<J: Lifecycle, Job: Borrow<J>>(
    draft: &mut Draft<'_>,
    id: &str,
    job: impl FnOnce() -> Job,
    by: &By<'_>,
) -> Result<(), Error> {
    if !draft.exists() {
        let created: Snapshot<J> = create(job().borrow(), id, None, by, Some(draft.now()))?;
        draft.put(created.into_untyped());
    }
    Ok(())
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    async fn transact_one<T>(
        &self,
        id: &str,
        expect: Expect,
        decide: impl FnMut(&mut Draft<'_>) -> Result<T, Error>,
    ) -> Result<Written<J, T>, Error> {
        let (value, saved) = self.untyped.transact_one(id, expect, decide).await?;
        Ok(Written::new(value, saved))
    }
    /// Accepts a job under `id`, unless that id is taken. It is safe to repeat.
    ///
    /// # Errors
    ///
    /// Those of [`accept`](Lifecycle::accept), and [`Purged`](crate::ErrorKind::Purged) if the id was
    /// that of a purged operation.
    pub async fn create<'a>(
        &self,
        id: &str,
        job: &J,
        by: impl Into<By<'a>>,
    ) -> Result<Written<J, Created>, Error> {
        self.insert_new(create(job, id, None, &by.into(), Some(self.now()))?).await
    }

    /// Stores an operation that was made in memory, with its history, unless its id is taken. Use it
    /// to create and enqueue in one write, or to [import](Lifecycle::import).
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if its history was capped, or it is in a family.
    pub async fn insert<State>(
        &self,
        operation: Operation<J, State>,
    ) -> Result<Written<J, Created>, Error> {
        if operation.dropped_entries() > 0 {
            return Err(error!(
                InvalidInput,
                "a store keeps whole histories, and this one was capped"
            ));
        }
        if operation.untyped().parent().is_some() || operation.untyped().is_parent() {
            return Err(error!(
                InvalidInput,
                "a parent or a child cannot be stored apart from its family"
            ));
        }
        self.insert_new(Snapshot::new(operation.into_untyped())).await
    }

    async fn insert_new(&self, new: Snapshot<J>) -> Result<Written<J, Created>, Error> {
        let mut new = new.into_untyped();
        new.forget_store();
        self.transact_one(new.engine().id(), Expect::Nothing, |draft| {
            if draft.exists() {
                return Ok(Created::Existing);
            }
            draft.put(new.clone());
            Ok(Created::New)
        })
        .await
    }

    /// Reads an operation, lets `change` give it commands or reports, and commits them together.
    ///
    /// If another writer gets there first, `change` is called again on a fresh read, so it should do
    /// nothing else. If it fails, or changes nothing, nothing is written.
    ///
    /// Verbs that name no time get that of the read, and so do those on a clone made in `change`,
    /// however long it lives. For a copy to go on with, take the one in the result.
    ///
    /// ```
    /// # use lifecycle_core::{Lifecycle, MemoryStore, State, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "export")]
    /// # struct Export;
    /// # let exports = Tracker::new(MemoryStore::default());
    /// # block_on(async {
    /// # exports.create("export-42", &Export, "api").await?;
    /// let written = exports.update("export-42", |op| op.enqueue("api")).await?;
    /// assert_eq!(written.operation().state(), State::Queued);
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    pub async fn update<T>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Snapshot<J>) -> Result<T, Error>,
    ) -> Result<Written<J, T>, Error> {
        self.transact_one(id, Expect::Anything, |draft| edit(draft, &mut change)).await
    }

    /// Like [`update`](Self::update), for an operation's worker, which is usually its only writer:
    /// `change` is first tried on what this tracker last wrote, with no read.
    pub(super) async fn update_as_worker<T>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Snapshot<J>) -> Result<T, Error>,
    ) -> Result<Written<J, T>, Error> {
        self.transact_one(id, Expect::LastWritten, |draft| edit(draft, &mut change)).await
    }

    /// Commits the changes made to a snapshot since it was read, if nobody else has written since.
    /// Prefer [`update`](Self::update), unless the decision has to await something.
    ///
    /// # Errors
    ///
    /// [`Contended`](crate::ErrorKind::Contended) if somebody has.
    pub async fn save(&self, operation: Snapshot<J>) -> Result<Written<J>, Error> {
        self.update(operation.id(), |current| {
            if current.untyped().baseline() != operation.untyped().baseline() {
                return Err(contended(J::KIND, operation.id()));
            }
            current.clone_from(&operation);
            Ok(())
        })
        .await
    }

    /// Gives an operation a report. A stale or duplicate one writes nothing.
    pub async fn observe<'a>(
        &self,
        id: &str,
        report: impl Borrow<Report<'a, J>>,
    ) -> Result<Written<J, Outcome>, Error> {
        self.update(id, move |op| op.observe(report.borrow())).await
    }

    /// Like [`observe`](Self::observe), for a report that may arrive before its operation exists:
    /// `job` is then accepted first, by the report's actor and in the same write.
    pub async fn observe_or_create<'a>(
        &self,
        id: &str,
        job: &J,
        report: impl Borrow<Report<'a, J>>,
    ) -> Result<Written<J, Outcome>, Error> {
        self.transact_one(id, Expect::Anything, move |draft| {
            let report = report.borrow();
            create_if_missing::<J, _>(draft, id, || job, &report.by().bare())?;
            edit(draft, |op| op.observe(report))
        })
        .await
    }
}
