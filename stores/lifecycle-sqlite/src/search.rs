//! The SQL for a search. One condition, the *driver*, picks the index to read, and the rest filter
//! what that gives. The index is named, so that the plan does not depend on statistics.

use std::ops::RangeInclusive;

use lifecycle_core::{
    Error, StoreFault, Timestamp,
    store::{Condition, Order},
};
use rusqlite::{Connection, Row, params_from_iter, types::Value};

use crate::{atomic::snapshot, fault::unwritten, read::Scan};

/// Up to this many are read from an index that is not in order, and sorted. More are found sooner
/// by going through all operations in order.
const MOST_SORTED: i64 = 20_000;

/// SQL for whether nothing after the log row `l` has dealt with it or taken its place.
macro_rules! is_last_word {
    () => {
        "l.action = 'conflict' AND NOT EXISTS (SELECT 1 FROM lifecycle_log AS later \
            INDEXED BY lifecycle_log_by_operation \
            WHERE later.operation = l.operation AND later.number > l.number \
                AND later.action IN ('conflict', 'amend', 'dismiss'))"
    };
}

macro_rules! from_conflicts {
    () => {
        "lifecycle_log AS l INDEXED BY lifecycle_log_conflicts \
         CROSS JOIN lifecycle_operations AS o NOT INDEXED ON o.operation = l.operation"
    };
}

const CONFLICTS: &str = concat!(
    "SELECT o.id, l.bytes FROM ",
    from_conflicts!(),
    " WHERE o.kind = ? AND ",
    is_last_word!(),
    " ORDER BY l.at, o.id"
);

const JOIN_BY_ID: &str = "CROSS JOIN lifecycle_operations AS o INDEXED BY lifecycle_operations_by_id \
    ON o.kind = d.kind AND o.id = d.id";
const READY_AT: &str = "coalesce(o.ready_at, o.changed_at)";

/// The rows that a search is about, as SQL in which `o` is the operation.
struct Selection {
    from: String,
    filters: Vec<String>,
    params: Vec<Value>,
    /// The time and the id that they are ordered by.
    key: (&'static str, &'static str),
}

/// How well a condition's index serves, the best first; `None` if it has none.
fn rank(condition: &Condition) -> Option<u8> {
    Some(match condition {
        Condition::ReadyBy(_) => 0,
        Condition::Conflicted => 1,
        Condition::UnsettledEffects => 2,
        Condition::Reference { .. } => 3,
        Condition::PauseReason(_) => 4,
        Condition::Parent { .. } => 5,
        Condition::Cause(_) => 6,
        Condition::States(_) => 7,
        _ => return None,
    })
}

fn best_driver(conditions: &[Condition]) -> Option<&Condition> {
    conditions.iter().filter(|it| rank(it).is_some()).min_by_key(|it| rank(it))
}

fn operations_by(index: &str) -> String {
    format!("lifecycle_operations AS o INDEXED BY lifecycle_operations_{index}")
}

impl Selection {
    fn new(
        kind: &str,
        conditions: &[Condition],
        driver: Option<&Condition>,
    ) -> Result<Self, Error> {
        let mut selection = Self {
            from: operations_by("by_creation"),
            filters: vec!["o.kind = ?1".into()],
            params: vec![kind.to_owned().into()],
            key: ("o.created_at", "o.id"),
        };
        if let Some(driver) = driver {
            selection.drive_by(driver)?;
        }
        for condition in conditions.iter().filter(|it| Some(*it) != driver) {
            let filter = selection.filter(condition)?;
            selection.filters.push(filter);
        }
        Ok(selection)
    }

    /// Adds a parameter, and gives its place.
    fn bind(&mut self, value: impl Into<Value>) -> String {
        self.params.push(value.into());
        format!("?{}", self.params.len())
    }

    fn drive_by(&mut self, driver: &Condition) -> Result<(), Error> {
        let (from, filter) = match driver {
            Condition::ReadyBy(_) => {
                self.key.0 = READY_AT;
                (operations_by("ready"), self.filter(driver)?)
            }
            Condition::Conflicted => (from_conflicts!().into(), is_last_word!().into()),
            Condition::Reference { name, value } => {
                self.key = ("d.created_at", "d.id");
                (
                    format!("lifecycle_references_by_creation AS d {JOIN_BY_ID}"),
                    self.is_reference("d", name, value),
                )
            }
            Condition::Parent { kind, id } => {
                (format!("lifecycle_children AS d {JOIN_BY_ID}"), self.is_child("d", kind, id))
            }
            Condition::UnsettledEffects => (operations_by("unsettled"), self.filter(driver)?),
            Condition::PauseReason(_) => (operations_by("paused"), self.filter(driver)?),
            Condition::Cause(_) => (operations_by("by_cause"), self.filter(driver)?),
            _ => (operations_by("by_state"), self.filter(driver)?),
        };
        self.from = from;
        self.filters.push(filter);
        Ok(())
    }

    fn is_reference(&mut self, row: &str, name: &str, value: &str) -> String {
        let (name, value) = (self.bind(name.to_owned()), self.bind(value.to_owned()));
        format!("{row}.kind = ?1 AND {row}.name = {name} AND {row}.value = {value}")
    }

    fn is_child(&mut self, row: &str, kind: &str, id: &str) -> String {
        let (kind, id) = (self.bind(kind.to_owned()), self.bind(id.to_owned()));
        format!("{row}.parent_kind = {kind} AND {row}.parent_id = {id} AND {row}.kind = ?1")
    }

    fn filter(&mut self, condition: &Condition) -> Result<String, Error> {
        // A range of creation narrows the index that is read, if that is in order of creation.
        let created_at = if self.key.0 == READY_AT { "o.created_at" } else { self.key.0 };
        let mut between = |column: &str, range: &RangeInclusive<Timestamp>| {
            format!(
                "{column} BETWEEN {} AND {}",
                self.bind(range.start().unix_micros()),
                self.bind(range.end().unix_micros())
            )
        };
        Ok(match condition {
            Condition::Created(range) => between(created_at, range),
            Condition::Changed(range) => between("o.changed_at", range),
            // SQLite rewrites what it sees to be false, and then cannot use a partial index.
            Condition::States(tags) if tags.is_empty() => "o.state_tag < 0".into(),
            Condition::PauseReason(_) if self.key.0 == READY_AT => "o.state_tag < 0".into(),
            Condition::States(tags) => format!(
                "o.state_tag IN ({})",
                tags.iter().map(|tag| self.bind(*tag)).collect::<Vec<_>>().join(", ")
            ),
            Condition::Cause(cause) => format!("o.cause = {}", self.bind(cause.name().to_owned())),
            Condition::PauseReason(reason) => format!(
                "o.state = 'awaiting_approval' AND coalesce(o.pause_reason, 'human_input') = {}",
                self.bind(reason.name().to_owned())
            ),
            Condition::Reference { name, value } => format!(
                "EXISTS (SELECT 1 FROM lifecycle_references AS r WHERE {} AND r.id = o.id)",
                self.is_reference("r", name, value)
            ),
            Condition::Parent { kind, id } => format!(
                "EXISTS (SELECT 1 FROM lifecycle_children AS c WHERE {} AND c.id = o.id)",
                self.is_child("c", kind, id)
            ),
            Condition::UnsettledEffects => "o.unsettled_effects".into(),
            Condition::Conflicted => concat!(
                "EXISTS (SELECT 1 FROM lifecycle_log AS l WHERE l.operation = o.operation AND ",
                is_last_word!(),
                ")"
            )
            .into(),
            Condition::ReadyBy(time) => format!(
                "(o.state = 'accepted' OR o.state = 'queued') AND {READY_AT} <= {}",
                self.bind(time.unix_micros())
            ),
            newer => {
                return Err(Error::store(
                    StoreFault::Other,
                    format!("searching by {newer:?} needs a newer lifecycle-sqlite"),
                ));
            }
        })
    }

    fn rows(&self) -> String {
        format!("FROM {} WHERE {}", self.from, self.filters.join(" AND "))
    }

    fn has_few(&self, connection: &Connection) -> rusqlite::Result<bool> {
        let sql = format!(
            "SELECT count(*) < {MOST_SORTED} FROM (SELECT 1 {} LIMIT {MOST_SORTED})",
            self.rows()
        );
        connection.prepare_cached(&sql)?.query_row(params_from_iter(&self.params), |row| row.get(0))
    }
}

/// What one page of a search asks for.
pub(crate) struct Page {
    pub conditions: Vec<Condition>,
    pub order: Order,
    pub after: Option<(Timestamp, String)>,
    pub limit: usize,
}

impl Page {
    pub(crate) fn new(
        conditions: &[Condition],
        order: Order,
        after: Option<(Timestamp, &str)>,
        limit: usize,
    ) -> Self {
        Self {
            conditions: conditions.into(),
            order,
            after: after.map(|(time, id)| (time, id.into())),
            limit,
        }
    }

    pub(crate) fn read(
        &self,
        connection: &Connection,
        kind: &str,
    ) -> Result<Vec<(Timestamp, String)>, Error> {
        let _snapshot = snapshot(connection).map_err(unwritten)?;
        self.scan(connection, kind)?.run(connection)
    }

    pub(crate) fn scan(
        &self,
        connection: &Connection,
        kind: &str,
    ) -> Result<Scan<(Timestamp, String)>, Error> {
        let mut driver = best_driver(&self.conditions);
        if let Some(unordered @ (Condition::States(_) | Condition::Cause(_))) = driver {
            let has_few = Selection::new(kind, &[], Some(unordered))?
                .has_few(connection)
                .map_err(unwritten)?;
            driver = driver.filter(|_| has_few);
        }
        let mut selection = Selection::new(kind, &self.conditions, driver)?;
        let (time, id) = selection.key;
        let (past, direction) =
            if self.order == Order::Oldest { ('>', "ASC") } else { ('<', "DESC") };
        if let Some(after) = &self.after {
            let (last_time, last_id) =
                (selection.bind(after.0.unix_micros()), selection.bind(after.1.clone()));
            selection.filters.push(format!("({time}, {id}) {past} ({last_time}, {last_id})"));
            // SQLite cannot use a row-value comparison on an expression index, so bound the time
            // alone too.
            selection
                .filters
                .extend((time == READY_AT).then(|| format!("{time} {past}= {last_time}")));
        }
        let sql = format!(
            "SELECT {time}, {id} {} ORDER BY {time} {direction}, {id} {direction}",
            selection.rows()
        );
        let item = |row: &Row<'_>| Ok((Timestamp::from_unix_micros(row.get(0)?), row.get(1)?));
        Ok(Scan::new(sql, selection.params, self.limit, item))
    }
}

pub(crate) fn count_by_state(
    connection: &Connection,
    kind: &str,
    conditions: &[Condition],
) -> Result<Vec<(u8, u64)>, Error> {
    let mut selection = Selection::new(kind, conditions, best_driver(conditions))?;
    if conditions.is_empty() {
        selection.from = operations_by("by_state");
    }
    let sql = format!(
        "SELECT o.state_tag, count(*) {} AND o.state_tag BETWEEN 0 AND 255 GROUP BY o.state_tag",
        selection.rows()
    );
    let item = |row: &Row<'_>| Ok((row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned()));
    Scan::new(sql, selection.params, usize::MAX, item).run(connection)
}

pub(crate) fn conflicts(kind: &str, limit: usize) -> Scan<(String, Vec<u8>)> {
    Scan::new(CONFLICTS.into(), vec![kind.to_owned().into()], limit, |row| row.try_into())
}
