//! The connections that a registry's workers keep to themselves.
//!
//! Jobs may hold every connection of the application's pool. Their heartbeats must still go out, or
//! healthy work would be taken for dead.

use std::sync::{Arc, Mutex, PoisonError};

use sqlx::{PgPool, postgres::PgConnectOptions};

/// One for claims and one for shared writes are all that is usually open.
const FEWEST_CONNECTIONS: u32 = 2;
const MOST_CONNECTIONS: u32 = 6;

/// A small pool that connects as the application's does, and only when it has to.
#[derive(Debug)]
pub(crate) struct WorkersPool {
    pool: PgPool,
    copied: Mutex<Arc<PgConnectOptions>>,
}

impl WorkersPool {
    pub(crate) fn beside(shared: &PgPool) -> Self {
        let (settings, options) = (shared.options().clone(), shared.connect_options());
        let most = settings.get_max_connections().clamp(FEWEST_CONNECTIONS, MOST_CONNECTIONS);
        let settings = settings.min_connections(0).max_connections(most);
        Self { pool: settings.connect_lazy_with((*options).clone()), copied: Mutex::new(options) }
    }

    /// The pool to use now. It follows `shared` when that gets a new password, or is closed.
    pub(crate) fn following<'a>(&'a self, shared: &'a PgPool) -> &'a PgPool {
        let options = shared.connect_options();
        let mut copied = self.copied.lock().unwrap_or_else(PoisonError::into_inner);
        if !Arc::ptr_eq(&copied, &options) {
            self.pool.set_connect_options((*options).clone());
            *copied = options;
        }
        if shared.is_closed() { shared } else { &self.pool }
    }
}
