//! The statements for the usual commit: one operation, at most one entry, no references or blobs.
//!
//! The server opens every table that a statement names, with its indexes, even where it has no row
//! to write. So each shape of commit has a statement that names only what it needs.

use std::sync::LazyLock;

use lifecycle_core::{
    Cause, PauseReason,
    store::{Commit, LogRow, Write},
};

use super::changes_blobs;
use crate::{
    column::{Time, bigint},
    statement::{Statement, query},
};

/// What a commit has, as the bits of its statement's index.
const CREATES: usize = 1;
const LOGS: usize = 2;
const NOTIFIES: usize = 4;
const CHANGES_STANDING: usize = 8;
const RECOUNTS_PARENT: usize = 16;

/// Each returns a row if it wrote.
static STATEMENTS: LazyLock<[String; 2 * RECOUNTS_PARENT]> =
    LazyLock::new(|| std::array::from_fn(sql));

fn sql(shape: usize) -> String {
    let part = |bit: usize, text: &'static str| if shape & bit == 0 { "" } else { text };
    let head = if shape & CREATES == 0 {
        // `coalesce` hands on the pointer to large values, which are thus neither read nor copied.
        "UPDATE lifecycle_operations SET
                version = $3, state = $4, state_tag = $5, previous_state = $6, cause = $7, attempt = $8,
                actor = $9, ended = $10, unsettled_effects = $11, created_at = $12, changed_at = $13,
                updated_at = $14, due_at = $15, head = $16, value_bytes = coalesce($17, value_bytes),
                pause_reason = $19, ready_at = $20, flagged = $21
            WHERE kind = $1 AND id = $2 AND version = $3 - 1 AND head IS NOT NULL
                AND ($18 IS NULL OR head = $18)
            RETURNING true"
    } else {
        "INSERT INTO lifecycle_operations (
                kind, id, version, state, state_tag, previous_state, cause, attempt, actor, ended,
                unsettled_effects, created_at, changed_at, updated_at, due_at, head, value_bytes,
                pause_reason, ready_at, flagged
            ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17,
                $19, $20, $21)
            ON CONFLICT (kind, id) DO NOTHING
            RETURNING true"
    };
    if shape & LOGS == 0 {
        return head.into();
    }
    format!(
        "WITH written AS ({head}){}{}{} {APPEND}",
        part(NOTIFIES, NOTIFY),
        part(CHANGES_STANDING, STAND),
        part(RECOUNTS_PARENT, RECOUNT)
    )
}

const APPEND: &str = "
    INSERT INTO lifecycle_log (
        kind, id, number, at, action, state, previous_state, cause, attempt, actor, bytes
    ) SELECT $1, $2, $22, $23, $24, $25, $26, $27, $28, $29, $30 FROM written
    RETURNING true";

const NOTIFY: &str = ", notified AS (
    INSERT INTO lifecycle_outbox (kind, id, number, bytes) SELECT $1, $2, $22, $30 FROM written
)";

const STAND: &str = ", stood AS (
    UPDATE lifecycle_children
    SET standing = replace($33, 'waiting', 'open'), is_waiting = $33 = 'waiting', is_parent = $34,
        round = $35
    FROM written
    WHERE parent_kind = $31 AND parent_id = $32 AND kind = $1 AND id = $2
)";

const RECOUNT: &str = ", recounted AS (
    INSERT INTO lifecycle_recounts (kind, id) SELECT $31, $32 FROM written
)";

pub(super) struct Single<'c> {
    commit: &'c Commit,
    write: &'c Write,
    entry: Option<&'c LogRow>,
}

impl<'c> Single<'c> {
    pub(super) fn of(commit: &'c Commit) -> Option<Self> {
        let write = commit.write()?;
        let fits_family = write.membership().is_none()
            || (commit.expected_version() > 0 && write.log().len() == 1);
        let parent = write.membership().map(|row| (row.parent_kind(), row.parent_id()));
        let is_usual = fits_family
            && write.recount().is_none_or(|recounted| Some(recounted) == parent)
            && write.log().len() <= 1
            && write.references().is_empty()
            && !changes_blobs(commit);
        is_usual.then(|| Self { commit, write, entry: write.log().first() })
    }

    pub(super) fn statement(&self) -> Statement {
        let Self { commit, write, entry } = *self;
        let has = [
            (CREATES, commit.expected_version() == 0),
            (LOGS, entry.is_some()),
            (NOTIFIES, entry.is_some_and(LogRow::notifies)),
            (CHANGES_STANDING, write.membership().is_some()),
            (RECOUNTS_PARENT, write.recount().is_some()),
        ];
        let shape: usize = has.into_iter().map(|(bit, is_set)| bit * usize::from(is_set)).sum();
        let columns = write.projection();
        let statement = query(STATEMENTS[shape].as_str())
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
            .bind(commit.expected_head())
            .bind(columns.pause_reason().map(PauseReason::name))
            .bind(columns.ready_at().map(Time))
            .bind(columns.is_flagged());

        let Some(entry) = entry else { return statement };
        let statement = statement
            .bind(bigint(entry.number()))
            .bind(Time(entry.at()))
            .bind(entry.action().name())
            .bind(entry.state())
            .bind(entry.previous_state())
            .bind(entry.cause().map(Cause::name))
            .bind(i64::from(entry.attempt()))
            .bind(entry.actor())
            .bind(entry.bytes());
        let Some(row) = write.membership() else { return statement };
        statement
            .bind(row.parent_kind())
            .bind(row.parent_id())
            .bind(row.standing().name())
            .bind(row.is_parent())
            .bind(bigint(row.round()))
    }
}
