//! The SQL that reads along an index: histories, due times and outbox rows.

use lifecycle_core::{Error, Timestamp, store::Pending};
use rusqlite::{Connection, Row, params_from_iter, types::Value};

use crate::fault::unwritten;

/// SQLite's integers are signed. No stored count gets near the point where this saturates.
pub(crate) fn integer(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// A walk along one index range. It owns its arguments, so it can move to another thread.
///
/// There is no `LIMIT`: rows come in index order, so it is enough to stop stepping.
pub(crate) struct Scan<T> {
    sql: String,
    params: Vec<Value>,
    limit: usize,
    item: fn(&Row<'_>) -> rusqlite::Result<T>,
}

impl<T> Scan<T> {
    pub(crate) fn new(
        sql: String,
        params: Vec<Value>,
        limit: usize,
        item: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Self {
        Self { sql, params, limit, item }
    }
    pub(crate) fn run(&self, connection: &Connection) -> Result<Vec<T>, Error> {
        let mut select = connection.prepare_cached(&self.sql).map_err(unwritten)?;
        let rows = select.query_map(params_from_iter(&self.params), self.item);
        rows.and_then(|rows| rows.take(self.limit).collect()).map_err(unwritten)
    }
}

pub(crate) fn log(kind: &str, id: &str, after: u64, limit: usize) -> Scan<Vec<u8>> {
    let sql = "SELECT bytes FROM lifecycle_log INDEXED BY lifecycle_log_by_operation \
        WHERE operation = (SELECT operation FROM lifecycle_operations WHERE kind = ? AND id = ?) \
        AND number > ? ORDER BY number";
    let params = vec![text(kind), text(id), integer(after).into()];
    Scan { sql: sql.into(), params, limit, item: |row| row.get(0) }
}

pub(crate) fn due(
    kind: &str,
    until: Timestamp,
    after: Option<(Timestamp, &str)>,
    limit: usize,
) -> Scan<(Timestamp, String)> {
    let sql = "SELECT due_at, id FROM lifecycle_operations INDEXED BY lifecycle_operations_by_due \
        WHERE kind = ? AND (due_at, id) > (?, ?) AND due_at <= ? ORDER BY due_at, id";
    let (time, id) = after.unwrap_or((Timestamp::MIN, ""));
    let params = vec![text(kind), time.unix_micros().into(), text(id), until.unix_micros().into()];
    let item = |row: &Row<'_>| Ok((Timestamp::from_unix_micros(row.get(0)?), row.get(1)?));
    Scan { sql: sql.into(), params, limit, item }
}

pub(crate) fn set_aside(kind: &str, after: Option<(&str, u64)>, limit: usize) -> Scan<Pending> {
    let sql = "SELECT id, number, bytes, tries, last_error \
        FROM lifecycle_set_aside INDEXED BY lifecycle_set_aside_by_id \
        WHERE kind = ? AND (id, number) > (?, ?) ORDER BY id, number";
    let item = |row: &Row<'_>| Ok(message(row)?.with_failures(row.get(3)?, row.get(4)?));
    let (id, number) = after.unwrap_or_default();
    let params = vec![text(kind), text(id), integer(number).into()];
    Scan { sql: sql.into(), params, limit, item }
}

/// Reads a row that starts with an outbox row's id, number and bytes.
pub(crate) fn message(row: &Row<'_>) -> rusqlite::Result<Pending> {
    Ok(Pending::new(row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned(), row.get(2)?))
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use std::time::Duration;

    use lifecycle_core::{
        Cause, PauseReason,
        store::{Condition, Order, Plan},
    };

    use super::*;
    use crate::{family, kinds, load, outbox, search, write};

    /// Asserts that the plan only searches, sorts nothing, and narrows its index by `key`.
    #[track_caller]
    fn assert_searches<T>(scan: Scan<T>, key: &str) {
        let connection = Connection::open_in_memory().unwrap();
        crate::migrate(&connection).unwrap();
        let sql = format!("EXPLAIN QUERY PLAN {}", scan.sql);
        let explain = Scan { sql, params: scan.params, limit: 99, item: |row| row.get(3) };
        let plan: Vec<String> = explain.run(&connection).unwrap();
        let searches = |step: &String| {
            ["SEARCH", "MERGE", "LEFT", "RIGHT"].iter().any(|it| step.starts_with(it))
                || step.contains("SUBQUERY")
        };
        assert!(plan.iter().all(searches), "{plan:?}");
        assert!(plan.iter().any(|step| step.ends_with(&format!("({key})"))), "{plan:?}");
    }

    #[test]
    fn every_page_seeks_to_its_place_in_the_leading_index() {
        let time = Timestamp::UNIX_EPOCH;
        let seek = |conditions: &[Condition], order, key: &str| {
            let plan = &Plan::choices(conditions, order, Some((time, "a")))[0];
            assert_searches(search::page("k", plan, 1).unwrap(), key);
        };
        let tenant = Condition::Reference { name: "n".into(), value: "v".into() };
        let parent = Condition::Parent { kind: "k".into(), id: "p".into() };
        let dated =
            Condition::Created(time - Duration::from_secs(1)..=time + Duration::from_secs(1));
        for (lead, key) in [
            (None, "kind=?"),
            (Some(Condition::States(vec![0, 1, 2, 3, 7])), "kind=? AND state_tag=?"),
            (Some(Condition::Cause(Cause::Expired)), "kind=? AND cause=?"),
            (Some(Condition::UnsettledEffects), "kind=?"),
            (Some(Condition::Flagged), "kind=?"),
            (Some(Condition::PauseReason(PauseReason::HumanInput)), "kind=? AND <expr>=?"),
            (Some(tenant), "kind=? AND name=? AND value=?"),
            (Some(parent), "parent_kind=? AND parent_id=? AND kind=?"),
        ] {
            seek(lead.as_slice(), Order::Newest, &format!("{key} AND (created_at,id)<(?,?)"));
            let both: Vec<_> = lead.into_iter().chain([dated.clone()]).collect();
            seek(
                &both,
                Order::Oldest,
                &format!("{key} AND (created_at,id)>(?,?) AND created_at<?"),
            );
        }
        seek(&[Condition::ReadyBy(time)], Order::Oldest, "kind=? AND <expr>>? AND <expr><?");
    }

    #[test]
    fn a_count_of_states_is_one_index_range_for_each() {
        let plan = &Plan::choices(&[Condition::States(vec![4, 5])], Order::Oldest, None)[0];
        assert_searches(search::count_by_state("k", plan).unwrap(), "kind=? AND state_tag=?");
    }

    #[test]
    fn every_other_read_is_one_index_range() {
        let by_due = "kind=? AND (due_at,id)>(?,?) AND due_at<?";
        assert_searches(due("k", Timestamp::MAX, None, 1), by_due);
        assert_searches(log("k", "a", 0, 1), "operation=? AND number>?");
        assert_searches(set_aside("k", None, 1), "kind=? AND (id,number)>(?,?)");
        for (sql, count, key) in [
            (load::OPERATION, 3, "kind=? AND id=?"),
            (load::BLOB, 3, "operation=? AND digest=?"),
            (family::LIST, 4, "parent_kind=? AND parent_id=? AND (kind,id)>(?,?)"),
            (load::TOMBSTONE, 2, "kind=? AND id=?"),
            (kinds::NEXT_STATE, 2, "kind=? AND state_tag>? AND state_tag<?"),
            (outbox::PREVIOUS, 3, "kind=? AND id=? AND number<?"),
            (outbox::AWAKE, 3, "kind=? AND asleep_until=? AND rowid>? AND rowid<?"),
            (outbox::WAKE, 3, "kind=? AND asleep_until>? AND asleep_until<?"),
            (write::DROP_TOMBSTONES, 3, "kind=? AND purged_at<?"),
        ] {
            let params = vec![Value::Null; count];
            assert_searches(Scan { sql: sql.into(), params, limit: 1, item: |_| Ok(()) }, key);
        }
    }
}
