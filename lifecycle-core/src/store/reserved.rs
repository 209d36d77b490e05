//! Ready work that a host is about to claim.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::fmt;

use super::{Loaded, Store};
use crate::Timestamp;

/// What [`Query::reserve`](super::Query::reserve) found.
///
/// A reservation only saves lost races. The commits' versions still decide who has the work.
#[cfg_attr(not(feature = "tokio"), expect(dead_code, reason = "only a registry's workers reserve"))]
pub struct Reserved<'a> {
    pub(crate) found: Vec<(Timestamp, String)>,
    pub(crate) loaded: Option<Vec<Loaded>>,
    pub(crate) session: Option<Box<dyn Store + Send + Sync + 'a>>,
    pub(crate) guard: Option<Box<dyn Send + 'a>>,
}

impl<'a> Reserved<'a> {
    /// The time and id of each operation, in order.
    pub fn new(found: Vec<(Timestamp, String)>) -> Self {
        Self { found, loaded: None, session: None, guard: None }
    }

    /// Adds what [`Store::load`] would answer for each, which saves that call.
    #[must_use]
    pub fn with_loaded(self, loaded: Vec<Loaded>) -> Self {
        Self { loaded: Some(loaded), ..self }
    }

    /// Has `guard` dropped once the claims have been made, as to release a lock.
    #[must_use]
    pub fn guarded_by(self, guard: impl Send + 'a) -> Self {
        Self { guard: Some(Box::new(guard)), ..self }
    }

    /// Has the claims made through this [session](Store::session). The reservation ends with its
    /// first [commit](Store::commit), which may be empty, or when it is dropped.
    #[must_use]
    pub fn held_by(self, session: impl Store + Send + Sync + 'a) -> Self {
        Self { session: Some(Box::new(session)), ..self }
    }
}

impl fmt::Debug for Reserved<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reserved").field("found", &self.found).finish_non_exhaustive()
    }
}
