//! The statement for any number of commits of any shape. It binds one array for each column.

use std::sync::LazyLock;

use lifecycle_core::{
    Cause, PauseReason,
    store::{Commit, Projection, Write},
};
use sqlx::postgres::PgBindIterExt;

use super::{changes_blobs_or_children, is_guess};
use crate::{
    column::{Time, bigint},
    statement::{Statement, query},
};

const PLAIN: &str = concat!(include_str!("batch.sql"), "SELECT kind, id FROM written");
/// Also writes blobs and children. The server opens every table that a statement names, so most
/// batches are better off without them.
const WIDE: &str = concat!(
    include_str!("batch.sql"),
    include_str!("blobs.sql"),
    include_str!("children.sql"),
    "SELECT kind, id FROM written"
);

/// Those two for the shared writes of several workers, none of which may wait for another's locked
/// row. That one is a conflict, and its worker tries again alone.
static SKIPPING: LazyLock<[String; 2]> = LazyLock::new(|| {
    [PLAIN, WIDE].map(|sql| sql.replacen("FOR NO KEY UPDATE", "FOR NO KEY UPDATE SKIP LOCKED", 1))
});

/// Locks rows in the order given, and returns the kind and id of each commit that it wrote.
pub(super) fn statement(commits: &[&Commit]) -> Statement {
    let is_wide = commits.iter().copied().any(changes_blobs_or_children);
    let is_shared = commits.len() > 1 && commits.iter().copied().any(is_guess);
    let [plain, wide] =
        if is_shared { SKIPPING.each_ref().map(String::as_str) } else { [PLAIN, WIDE] };
    let statement = query(if is_wide { wide } else { plain });
    let columns = || commits.iter().map(|commit| commit.write().map(Write::projection));
    let statement =
        bind_references(bind_log(bind_operations(statement, commits), commits), commits)
            .bind(commits.iter().map(|commit| commit.expected_head()).bind_iter())
            .bind(commits.iter().map(|commit| commit.purged_at().map(Time)).bind_iter())
            .bind(columns().map(|c| c?.pause_reason().map(PauseReason::name)).bind_iter())
            .bind(columns().map(|c| c?.ready_at().map(Time)).bind_iter())
            .bind(columns().map(|c| c.map(Projection::is_flagged)).bind_iter());
    if !is_wide {
        return statement;
    }
    bind_recounts(bind_children(bind_blobs(statement, commits), commits), commits)
}

fn bind_recounts(statement: Statement, commits: &[&Commit]) -> Statement {
    let keyed: Vec<_> =
        commits.iter().filter_map(|commit| Some((*commit, commit.write()?.recount()?))).collect();
    bind_keys(statement, &keyed)
        .bind(keyed.iter().map(|(_, (kind, _))| *kind).bind_iter())
        .bind(keyed.iter().map(|(_, (_, id))| *id).bind_iter())
}

fn bind_children(statement: Statement, commits: &[&Commit]) -> Statement {
    let keyed: Vec<_> = commits
        .iter()
        .filter_map(|commit| Some((*commit, commit.write()?.membership()?)))
        .collect();
    let rows = || keyed.iter().map(|(_, row)| row);
    bind_keys(statement, &keyed)
        .bind(rows().map(|row| row.parent_kind()).bind_iter())
        .bind(rows().map(|row| row.parent_id()).bind_iter())
        .bind(rows().map(|row| bigint(row.round())).bind_iter())
        .bind(rows().map(|row| row.standing().name()).bind_iter())
        .bind(rows().map(|row| row.is_detached()).bind_iter())
        .bind(rows().map(|row| row.is_parent()).bind_iter())
        .bind(keyed.iter().map(|(commit, _)| commit.expected_version() == 0).bind_iter())
}

/// A purge has no write, so it gives NULL for all but its key and version.
fn bind_operations(statement: Statement, commits: &[&Commit]) -> Statement {
    let writes = || commits.iter().map(|commit| commit.write());
    let columns = || writes().map(|write| write.map(Write::projection));
    statement
        .bind(commits.iter().map(|commit| commit.kind()).bind_iter())
        .bind(commits.iter().map(|commit| commit.id()).bind_iter())
        .bind(commits.iter().map(|commit| bigint(commit.version())).bind_iter())
        .bind(columns().map(|c| c.map(Projection::state)).bind_iter())
        .bind(columns().map(|c| Some(i16::from(c?.state_tag()))).bind_iter())
        .bind(columns().map(|c| c?.previous_state()).bind_iter())
        .bind(columns().map(|c| c?.cause().map(Cause::name)).bind_iter())
        .bind(columns().map(|c| Some(i64::from(c?.attempt()))).bind_iter())
        .bind(columns().map(|c| c.map(Projection::actor)).bind_iter())
        .bind(columns().map(|c| c.map(Projection::has_ended)).bind_iter())
        .bind(columns().map(|c| c.map(Projection::has_unsettled_effects)).bind_iter())
        .bind(columns().map(|c| Some(Time(c?.created_at()))).bind_iter())
        .bind(columns().map(|c| Some(Time(c?.changed_at()))).bind_iter())
        .bind(columns().map(|c| Some(Time(c?.updated_at()))).bind_iter())
        .bind(columns().map(|c| c?.due_at().map(Time)).bind_iter())
        .bind(writes().map(|write| write.map(Write::head)).bind_iter())
        .bind(writes().map(|write| write?.values()).bind_iter())
}

fn bind_log(statement: Statement, commits: &[&Commit]) -> Statement {
    let keyed = flatten(commits, Write::log);
    let rows = || keyed.iter().map(|(_, row)| row);
    bind_keys(statement, &keyed)
        .bind(rows().map(|row| bigint(row.number())).bind_iter())
        .bind(rows().map(|row| Time(row.at())).bind_iter())
        .bind(rows().map(|row| row.action().name()).bind_iter())
        .bind(rows().map(|row| row.state()).bind_iter())
        .bind(rows().map(|row| row.previous_state()).bind_iter())
        .bind(rows().map(|row| row.cause().map(Cause::name)).bind_iter())
        .bind(rows().map(|row| i64::from(row.attempt())).bind_iter())
        .bind(rows().map(|row| row.actor()).bind_iter())
        .bind(rows().map(|row| row.bytes()).bind_iter())
        .bind(rows().map(|row| row.notifies()).bind_iter())
}

fn bind_references(statement: Statement, commits: &[&Commit]) -> Statement {
    let keyed = flatten(commits, Write::references);
    bind_keys(statement, &keyed)
        .bind(keyed.iter().map(|(_, (name, _))| name.as_str()).bind_iter())
        .bind(keyed.iter().map(|(_, (_, value))| value.as_str()).bind_iter())
}

fn bind_blobs(statement: Statement, commits: &[&Commit]) -> Statement {
    let added = flatten(commits, Write::added_blobs);
    let dropped = flatten(commits, Write::dropped_blobs);
    let statement = bind_keys(statement, &added)
        .bind(added.iter().map(|(_, (key, _))| key.as_bytes()).bind_iter())
        .bind(added.iter().map(|(_, (_, bytes))| &**bytes).bind_iter());
    bind_keys(statement, &dropped).bind(dropped.iter().map(|(_, key)| key.as_bytes()).bind_iter())
}

fn bind_keys<T>(statement: Statement, keyed: &[(&Commit, T)]) -> Statement {
    statement
        .bind(keyed.iter().map(|(commit, _)| commit.kind()).bind_iter())
        .bind(keyed.iter().map(|(commit, _)| commit.id()).bind_iter())
}

/// All the commits' rows for one table, each beside its commit.
fn flatten<'c, T>(commits: &[&'c Commit], rows: fn(&Write) -> &[T]) -> Vec<(&'c Commit, &'c T)> {
    let of = |&commit: &&'c Commit| {
        commit.write().into_iter().flat_map(rows).map(move |row| (commit, row))
    };
    commits.iter().flat_map(of).collect()
}
