//! Checks that a store keeps the promises of the [store traits](crate::store).
//!
//! For an [`Ordered`] database, [`check_ordered`] is all that is needed.
//!
//! Otherwise call [`check_store`] and [`check_races`] on any store, and [`check_query`] and [`check_outbox`]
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

mod blobs;
mod crowd;
mod failure;
mod families;
mod leases;
mod machines;
mod ordered;
mod outbox;
mod query;
mod races;
mod sandbox;
mod search;
mod store;
mod tombstones;
mod tracked;

use alloc::{boxed::Box, sync::Arc};
use core::pin::Pin;

pub use failure::Failure;

use self::{crowd::Crowd, sandbox::Sandbox};
use crate::store::{FullStore, Ordered, Outbox, Query, Store};

/// One contender in a race, for the caller of [`check_races`] to start.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A store with queries and an outbox, which need not be `Sync`.
trait QueryAndOutbox: Query + Outbox {}

impl<S: Query + Outbox + ?Sized> QueryAndOutbox for S {}

/// Runs each check on a fresh `$subject`, and names the one that fails after its function.
macro_rules! run {
    ($module:ident on $subject:expr => $($check:ident),+ $(,)?) => {
        $(Box::pin($module::$check($subject)).await.map_err(|flaw| flaw.of(stringify!($check)))?;)+
    };
}

/// Checks an [`Ordered`] database against each rule of that trait, races included. A failure is named
/// after the rule that was broken. `spawn` is as for [`check_races`].
///
/// It writes some thousands of keys that begin with `conformance`, and leaves them. It cannot crash
/// the database or cut its connection, so test yourself that a write which has answered is durable.
///
/// # Errors
///
/// The first check that fails. A race that a database loses only rarely can go unnoticed.
pub async fn check_ordered(
    database: impl Ordered + 'static,
    spawn: impl Fn(Task) + Sync,
) -> Result<(), Failure> {
    use ordered::{Area, races, rules};

    let database: Arc<dyn Ordered> = Arc::new(database);
    run!(rules on Area::new(&database) =>
        a_put_replaces_and_a_delete_removes,
        any_bytes_are_a_value,
        a_range_has_its_start_and_not_its_end,
        keys_sort_by_their_bytes,
        a_scan_goes_from_either_end_up_to_its_limit,
        scans_are_answered_whole_and_in_order,
        a_batch_applies_only_if_all_is_as_expected,
        a_conflict_does_not_stop_other_batches,
        what_the_limits_allow_is_taken,
    );
    let crowd = &Crowd::new(database, &spawn);
    run!(races on crowd =>
        an_absent_key_is_created_once,
        a_changed_key_is_held_until_the_write,
        a_key_that_is_only_expected_is_held_too,
        a_read_sees_all_of_a_batch_or_none,
    );
    Ok(())
}

/// Checks [`Store`]: versions, heads, batches, logs, tombstones, blobs and odd text.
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
    run!(blobs on Sandbox::new(store) =>
        blobs_stay_until_they_are_dropped,
        blobs_belong_to_one_operation,
        any_blob_comes_back,
        a_conflict_changes_no_blob,
        a_purge_drops_every_blob,
        only_the_expected_head_is_replaced,
        a_session_keeps_blobs_too,
    );
    run!(tracked on store => an_operation_comes_back_whole, nul_is_refused);
    Ok(())
}

/// Checks [`Query`]: searches, counts, due times, conflicts, families, and that a kind is kept to one
/// [sort of machine](crate::store::Commit::machine_sort).
///
/// # Errors
///
/// The first check that fails.
pub async fn check_query<S: Query + ?Sized>(store: &S) -> Result<(), Failure> {
    let store: &dyn Query = &store;
    run!(query on Sandbox::new(store) =>
        ids_are_paged_in_byte_order,
        indexes_follow_the_last_write,
        references_add_up_and_match_exactly,
        due_times_are_paged_in_order,
        due_times_follow_the_last_write,
        a_conflict_changes_no_index,
        purged_operations_are_not_found,
        queries_keep_kinds_apart,
    );
    run!(machines on Sandbox::new(store) =>
        tags_in_use_are_listed,
        the_second_sort_of_machine_is_refused,
        rows_of_the_first_release_show_their_sort,
        open_work_of_the_other_sort_is_not_purged,
    );
    run!(families on Sandbox::new(store) =>
        all_commits_apply_or_none,
        counts_follow_the_last_write,
        counts_keep_parents_and_rounds_apart,
        children_are_paged_in_byte_order,
        a_row_outlasts_its_child_and_goes_with_its_parent,
        an_abandoned_child_counts_as_canceled,
        a_recount_stays_until_it_is_cleared,
    );
    run!(search on Sandbox::new(store) =>
        pages_go_by_time_and_then_id,
        every_pair_of_conditions_combines,
        ready_work_goes_by_when_it_became_ready,
        a_conflict_is_listed_until_it_is_dealt_with,
        purged_operations_are_not_searched,
        a_purged_child_is_not_searched,
        versions_answer_in_the_order_asked,
    );
    Ok(())
}

/// Checks [`Outbox`]: what is copied, order, leases, failures, setting aside and the backlog.
/// It also checks [`Query::drop_tombstones`], which must heed the outbox.
///
/// # Errors
///
/// The first check that fails.
pub async fn check_outbox<S: Query + Outbox + ?Sized>(store: &S) -> Result<(), Failure> {
    let store: &dyn QueryAndOutbox = &store;
    run!(outbox on Sandbox::new(store) =>
        only_marked_rows_wait,
        any_text_names_a_row,
        sending_removes_one_row,
        a_conflict_notifies_nobody,
        waiting_rows_outlive_a_purge,
    );
    run!(leases on Sandbox::new(store) =>
        the_oldest_row_goes_first,
        a_walk_ends_with_what_was_waiting,
        an_operation_has_one_sender,
        a_lease_ends_unless_it_is_renewed,
        only_the_holder_settles_a_row,
        a_failure_delays_its_operation,
        rows_asleep_are_woken_in_their_order,
        a_row_set_aside_holds_nothing_up,
        a_row_put_back_goes_first_in_its_operation,
        the_backlog_is_summed_up,
    );
    run!(tombstones on Sandbox::new(store) =>
        old_tombstones_go_in_batches,
        a_freed_id_inherits_nothing,
        undelivered_rows_keep_a_tombstone,
    );
    Ok(())
}

/// Races creations, updates, batches, purges, claims and readers on a store that can be shared.
///
/// `spawn` must start its task and return without waiting for it. Pass
/// `|task| { tokio::spawn(task); }`, or `|task| { std::thread::spawn(|| block_on(task)); }` for a
/// store that needs no runtime. Four tasks run at a time.
///
/// A store with an outbox should also pass [`check_lease_races`].
///
/// # Errors
///
/// The first check that fails. A race that a store loses only rarely can go unnoticed.
pub async fn check_races<S>(store: S, spawn: impl Fn(Task) + Sync) -> Result<(), Failure>
where
    S: Store + Send + Sync + 'static,
{
    let crowd: &Crowd<'_> = &Crowd::new(Arc::new(store), &spawn);
    run!(races on crowd =>
        one_creation_wins,
        no_update_is_lost,
        head_and_log_appear_together,
        crossing_batches_finish,
        a_purge_or_an_update_wins,
    );
    run!(blobs on crowd => head_and_blobs_are_written_together);
    run!(tracked on crowd => one_claim_wins);
    Ok(())
}

/// Races senders for one outbox. `spawn` is as for [`check_races`].
///
/// # Errors
///
/// The first check that fails.
pub async fn check_lease_races<S>(store: S, spawn: impl Fn(Task) + Sync) -> Result<(), Failure>
where
    S: FullStore + 'static,
{
    let crowd: &Crowd<'_, dyn FullStore> = &Crowd::new(Arc::new(store), &spawn);
    run!(leases on crowd => racing_senders_send_each_row_once_in_order);
    Ok(())
}
