//! The statements for the usual commit: one operation, at most one entry, no references or blobs.
//!
//! The server opens every table that a statement names, with its indexes, even where it has no row
//! to write. So each shape of commit has a statement that names only what it needs.

use lifecycle_core::{
    Cause,
    store::{Commit, LogRow, Write},
};

use super::changes_blobs;
use crate::{
    column::{Time, bigint},
    statement::{Statement, query},
};

macro_rules! create {
    () => {
        "INSERT INTO lifecycle_operations (
            kind, id, version, state, state_tag, previous_state, cause, attempt, actor, ended,
            unsettled_effects, created_at, changed_at, updated_at, due_at, head, value_bytes
        ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
        ON CONFLICT (kind, id) DO NOTHING RETURNING true"
    };
}

/// `coalesce` hands on the pointer to large values, which are thus neither read nor copied.
macro_rules! update {
    () => {
        "UPDATE lifecycle_operations SET
            version = $3, state = $4, state_tag = $5, previous_state = $6, cause = $7,
            attempt = $8, actor = $9, ended = $10, unsettled_effects = $11, created_at = $12,
            changed_at = $13, updated_at = $14, due_at = $15, head = $16,
            value_bytes = coalesce($17, value_bytes)
        WHERE kind = $1 AND id = $2 AND version = $3 - 1 AND head IS NOT NULL
            AND ($18 IS NULL OR head = $18)
        RETURNING true"
    };
}

macro_rules! append {
    () => {
        " INSERT INTO lifecycle_log (
            kind, id, number, at, action, state, previous_state, cause, attempt, actor, bytes
        ) SELECT $1, $2, $19, $20, $21, $22, $23, $24, $25, $26, $27 FROM written RETURNING true"
    };
}

macro_rules! notify {
    () => {
        ", notified AS (
            INSERT INTO lifecycle_outbox (kind, id, number, bytes)
            SELECT $1, $2, $19, $27 FROM written
        )"
    };
}

/// Each returns a row if it wrote.
struct Statements {
    head_only: &'static str,
    logged: &'static str,
    notified: &'static str,
}

macro_rules! statements {
    ($head:expr) => {
        Statements {
            head_only: $head,
            logged: concat!("WITH written AS (", $head, ")", append!()),
            notified: concat!("WITH written AS (", $head, ")", notify!(), append!()),
        }
    };
}

const CREATE: Statements = statements!(create!());
const UPDATE: Statements = statements!(update!());

pub(super) struct Single<'c> {
    commit: &'c Commit,
    write: &'c Write,
    entry: Option<&'c LogRow>,
}

impl<'c> Single<'c> {
    pub(super) fn of(commit: &'c Commit) -> Option<Self> {
        let write = commit.write()?;
        let is_usual =
            write.log().len() <= 1 && write.references().is_empty() && !changes_blobs(commit);
        is_usual.then(|| Self { commit, write, entry: write.log().first() })
    }

    pub(super) fn statement(&self) -> Statement {
        let Self { commit, write, entry } = *self;
        let statements = if commit.expected_version() == 0 { CREATE } else { UPDATE };
        let sql = match entry {
            None => statements.head_only,
            Some(entry) if entry.notifies() => statements.notified,
            Some(_) => statements.logged,
        };

        let columns = write.projection();
        let statement = query(sql)
            .bind(commit.kind())
            .bind(commit.id())
            .bind(bigint(commit.version()))
            .bind(columns.state())
            .bind(i16::from(columns.state_tag()))
            .bind(columns.previous_state())
            .bind(columns.cause().map(Cause::name))
            .bind(i64::from(columns.attempt()))
            .bind(columns.actor())
            .bind(columns.has_ended())
            .bind(columns.has_unsettled_effects())
            .bind(Time(columns.created_at()))
            .bind(Time(columns.changed_at()))
            .bind(Time(columns.updated_at()))
            .bind(columns.due_at().map(Time))
            .bind(write.head())
            .bind(write.values())
            .bind(commit.expected_head());

        let Some(entry) = entry else { return statement };
        statement
            .bind(bigint(entry.number()))
            .bind(Time(entry.at()))
            .bind(entry.action().name())
            .bind(entry.state())
            .bind(entry.previous_state())
            .bind(entry.cause().map(Cause::name))
            .bind(i64::from(entry.attempt()))
            .bind(entry.actor())
            .bind(entry.bytes())
    }
}
