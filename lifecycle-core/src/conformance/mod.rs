//! Checks that a store keeps the promises of the [store traits](crate::store).
//!
//! Call [`check_store`] and [`check_races`] on any store, and [`check_query`] and [`check_outbox`]
//! if it has those. They run on any runtime, and each returns the first [`Failure`].
//!
//! ```
//! use lifecycle_core::{MemoryStore, block_on, conformance};
//!
//! let store = MemoryStore::new();
//! block_on(conformance::check_store(&store))?;
//! block_on(conformance::check_query(&store))?;
//! block_on(conformance::check_outbox(&store))?;
//! block_on(conformance::check_races(store, |task| {
//!     std::thread::spawn(|| block_on(task));
//! }))?;
//! # Ok::<(), conformance::Failure>(())
//! ```
//!
//! The store need not be empty, and several runs may share it at once: each writes under kinds and
//! ids of its own, and every such kind starts with `conformance`. Those rows stay behind, so use a
//! test database, or a transaction that you roll back.

mod crowd;
mod failure;
mod outbox;
mod query;
mod races;
mod sandbox;
mod store;
mod tracked;

use alloc::{boxed::Box, sync::Arc};
use core::pin::Pin;

pub use failure::Failure;

use self::{crowd::Crowd, sandbox::Sandbox};
use crate::store::{Outbox, Query, Store};

/// One contender in a race, for the caller of [`check_races`] to start.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Runs each check on a fresh `$subject`, and names the one that fails after its function.
macro_rules! run {
    ($module:ident on $subject:expr => $($check:ident),+ $(,)?) => {
        $(Box::pin($module::$check($subject)).await.map_err(|flaw| flaw.of(stringify!($check)))?;)+
    };
}

/// Checks [`Store`]: versions, batches, logs, tombstones, large values and odd text.
///
/// The store may be one that is not `Sync`, or one inside a transaction. The largest value written
/// is 1 MiB, and the longest log has 300 rows.
///
/// # Errors
///
/// The first check that fails.
pub async fn check_store<S: Store + ?Sized>(store: &S) -> Result<(), Failure> {
    let store: &dyn Store = &store;
    run!(store on Sandbox::new(store) =>
        loads_answer_in_the_order_asked,
        only_the_stored_version_is_replaced,
        a_conflict_writes_nothing,
        a_conflict_does_not_stop_a_batch,
        large_batches_are_whole,
        values_stay_until_they_change,
        any_bytes_come_back,
        logs_are_paged_in_order,
        a_tombstone_matches_no_version,
        kinds_are_kept_apart,
        any_text_is_an_id,
        extreme_columns_are_accepted,
        a_session_is_the_same_store,
    );
    run!(tracked on store => an_operation_comes_back_whole, nul_is_refused);
    Ok(())
}

/// Checks [`Query`]: every selector, counts, due times, byte order and paging.
///
/// # Errors
///
/// The first check that fails.
pub async fn check_query<S: Query + ?Sized>(store: &S) -> Result<(), Failure> {
    let store: &dyn Query = &store;
    run!(query on Sandbox::new(store) =>
        ids_are_paged_in_byte_order,
        selectors_follow_the_last_write,
        references_add_up_and_match_exactly,
        due_times_are_paged_in_order,
        due_times_follow_the_last_write,
        a_conflict_changes_no_index,
        purged_operations_are_not_found,
        queries_keep_kinds_apart,
    );
    Ok(())
}

/// Checks [`Outbox`]: what is copied, order, paging and acknowledgement.
///
/// # Errors
///
/// The first check that fails.
pub async fn check_outbox<S: Outbox + ?Sized>(store: &S) -> Result<(), Failure> {
    let store: &dyn Outbox = &store;
    run!(outbox on Sandbox::new(store) =>
        only_marked_rows_wait,
        waiting_rows_are_paged_in_order,
        acknowledging_removes_one_row,
        a_conflict_notifies_nobody,
        waiting_rows_outlive_a_purge,
    );
    Ok(())
}

/// Races creations, updates, batches, purges, claims and readers on a store that can be shared.
///
/// `spawn` must start its task and return without waiting for it. Pass
/// `|task| { tokio::spawn(task); }`, or `|task| { std::thread::spawn(|| block_on(task)); }` for a
/// store that needs no runtime. Four tasks run at a time.
///
/// # Errors
///
/// The first check that fails. A race that a store loses only rarely can go unnoticed.
pub async fn check_races<S>(store: S, spawn: impl Fn(Task) + Sync) -> Result<(), Failure>
where
    S: Store + Send + Sync + 'static,
{
    let crowd = &Crowd::new(Arc::new(store), &spawn);
    run!(races on crowd =>
        one_creation_wins,
        no_update_is_lost,
        head_and_log_appear_together,
        crossing_batches_finish,
        a_purge_or_an_update_wins,
    );
    run!(tracked on crowd => one_claim_wins);
    Ok(())
}
