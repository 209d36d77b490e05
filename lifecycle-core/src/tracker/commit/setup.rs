//! Creating an operation together with its references and its time to start.

use alloc::{string::String, vec::Vec};
use core::fmt;

use super::{Created, Written};
use crate::{
    By, Error, Lifecycle, Snapshot, Standard, Timestamp, Tracker, operation::create, store::Store,
};

type Schedule<J> = fn(&mut Snapshot<J>, Timestamp, By<'_>) -> Result<(), Error>;

/// What [`Tracker::create_with`] gives a new operation besides its job.
#[must_use]
pub struct Setup<J> {
    references: Vec<(String, String)>,
    start: Option<(Timestamp, Schedule<J>)>,
}

impl<J> Setup<J> {
    /// No references, and ready at once.
    pub fn new() -> Self {
        Self { references: Vec::new(), start: None }
    }

    /// Adds a [reference](crate::Operation::link) by which it can be found.
    pub fn reference(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.references.push((name.into(), value.into()));
        self
    }

    /// Has it wait in the queue until `time`, which [`schedule`](crate::Operation::schedule) can move.
    pub fn start_at(self, time: impl Into<Timestamp>) -> Self
    where
        J: Standard,
    {
        Self { start: Some((time.into(), |op, time, by| op.schedule(time, by).map(drop))), ..self }
    }
}

impl<J> Default for Setup<J> {
    fn default() -> Self {
        Self::new()
    }
}

impl<J> Clone for Setup<J> {
    fn clone(&self) -> Self {
        Self { references: self.references.clone(), start: self.start }
    }
}

impl<J> fmt::Debug for Setup<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self.start.map(|(time, _)| time);
        f.debug_struct("Setup")
            .field("references", &self.references)
            .field("start", &start)
            .finish()
    }
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Like [`create`](Self::create), with references and a time to start in the same write. If the
    /// id is taken, neither is applied.
    ///
    /// ```
    /// # use lifecycle_core::{Lifecycle, MemoryStore, Setup, State, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "export")]
    /// # struct Export;
    /// # let exports = Tracker::new(MemoryStore::default());
    /// # block_on(async {
    /// let tomorrow = exports.now() + std::time::Duration::from_secs(24 * 60 * 60);
    /// let setup = Setup::new().start_at(tomorrow).reference("tenant", "acme");
    /// let created = exports.create_with("export-42", &Export, setup, "api").await?;
    /// assert_eq!(created.operation().state(), State::Queued);
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `create`, [`link`](crate::Operation::link) and [`schedule`](crate::Operation::schedule).
    pub async fn create_with<'a>(
        &self,
        id: &str,
        job: &J,
        setup: Setup<J>,
        by: impl Into<By<'a>>,
    ) -> Result<Written<J, Created>, Error> {
        let (by, now) = (by.into(), self.now());
        let mut new: Snapshot<J> = create(job, id, None, &by, Some(now))?;
        let by = by.bare().at(by.resolve(Some(now))?.now);
        for (name, value) in &setup.references {
            new.link(name, value, &by)?;
        }
        if let Some((time, schedule)) = setup.start {
            schedule(&mut new, time, by)?;
        }
        self.insert_new(new).await
    }
}
