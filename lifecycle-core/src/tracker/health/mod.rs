//! Taking stock of a whole store.

mod conflicts;
mod sieve;
mod survey;
mod trouble;

pub use report::Health;
pub use sieve::Sieve;
pub use trouble::Trouble;
pub mod report;

use super::Tracker;
use crate::{Error, Lifecycle, store::Query};

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// Reports on every operation of this job type, and changes none. [Sweep](Self::sweep) first,
    /// so that silent work shows as unknown.
    ///
    /// It reads the operations that are open or have an unsettled effect, a page at a time, and has the store count the rest, so its
    /// memory does not grow with the store. It is not one transaction: an operation that ends or
    /// reopens meanwhile may be counted twice or not at all.
    ///
    /// ```
    /// use lifecycle_core::{Lifecycle, MemoryStore, State, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "export")]
    /// # struct Export;
    ///
    /// let exports = Tracker::new(MemoryStore::default());
    /// block_on(exports.create("export-42", &Export, "api"))?;
    ///
    /// let health = block_on(exports.health())?;
    /// assert_eq!(health.count(State::Accepted), 1);
    /// assert!(health.overdue_unknowns().is_empty());
    /// println!("{health}");
    /// # Ok::<(), lifecycle_core::Error>(())
    /// ```
    pub async fn health(&self) -> Result<Health<J::State>, Error> {
        self.untyped.health().await
    }
}
