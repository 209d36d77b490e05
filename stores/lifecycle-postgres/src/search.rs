//! Searches. One condition, the *driver*, picks the index to read, and the rest filter what that
//! gives. `read.rs` says how the planner is kept to it.

use lifecycle_core::{
    Error, StoreFault, Timestamp,
    store::{Condition, Order},
};
use sqlx::{AssertSqlSafe, postgres::PgRow};

use crate::{
    column::{Time, bigint, get},
    fault::Access,
    link::Link,
    statement::{Statement, query},
};

/// Up to this many are read from an index that is not in order, and sorted. More are found sooner
/// by going through all operations in order.
const MOST_SORTED: i64 = 20_000;

/// SQL for whether the log row `l` is a conflict that nothing has dealt with or taken the place of.
macro_rules! is_last_word {
    () => {
        "l.action = 'conflict' AND (
            SELECT true FROM lifecycle_log AS later
            WHERE later.kind = l.kind AND later.id = l.id AND later.number > l.number
                AND later.action IN ('conflict', 'amend', 'dismiss') LIMIT 1
        ) IS NULL"
    };
}

const CONFLICTS: &str = concat!(
    "SELECT id, bytes FROM lifecycle_log AS l WHERE kind = $1 AND ",
    is_last_word!(),
    " ORDER BY at, id LIMIT (SELECT $2)"
);

const OPERATIONS: &str = "lifecycle_operations AS o";
const READY_AT: &str = "coalesce(o.ready_at, o.changed_at)";

/// A table whose rows, named `row`, each lead to an operation by a look-up of its key.
fn leading_to_operations(table: &str, row: &str) -> String {
    format!(
        "{table} AS {row}, LATERAL (SELECT * FROM lifecycle_operations WHERE kind = $1 AND id = {row}.id LIMIT 1) AS o"
    )
}

enum Param {
    Text(String),
    Time(Timestamp),
    Tags(Vec<i16>),
    Count(i64),
}

/// The rows that a search is about, as SQL in which `o` is the operation. Every value is a
/// parameter, so no text of the application's is ever part of the SQL.
struct Selection {
    from: String,
    filters: Vec<String>,
    params: Vec<Param>,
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

impl Selection {
    fn new(
        kind: &str,
        conditions: &[Condition],
        driver: Option<&Condition>,
    ) -> Result<Self, Error> {
        let mut selection = Self {
            from: OPERATIONS.into(),
            filters: Vec::new(),
            params: vec![Param::Text(kind.into())],
            key: ("o.created_at", "o.id"),
        };
        let narrowing = selection.drive_by(driver)?;
        selection.filters.push(narrowing);
        for condition in conditions.iter().filter(|it| Some(*it) != driver) {
            let filter = selection.filter(condition)?;
            selection.filters.push(filter);
        }
        Ok(selection)
    }

    /// Adds a parameter, and gives its place.
    fn bind(&mut self, param: Param) -> String {
        self.params.push(param);
        format!("${}", self.params.len())
    }

    fn text(&mut self, text: &str) -> String {
        self.bind(Param::Text(text.into()))
    }

    fn tags(&mut self, tags: &[u8]) -> String {
        self.bind(Param::Tags(tags.iter().copied().map(i16::from).collect()))
    }

    /// Sets where the rows come from, and gives the filter that narrows that index.
    fn drive_by(&mut self, driver: Option<&Condition>) -> Result<String, Error> {
        Ok(match driver {
            None => {
                (self.from, self.key) =
                    (leading_to_operations("lifecycle_log", "d"), ("d.at", "d.id"));
                "d.kind = $1 AND d.number = 1".into()
            }
            Some(Condition::Conflicted) => {
                self.from = leading_to_operations("lifecycle_log", "l");
                concat!("l.kind = $1 AND ", is_last_word!()).into()
            }
            Some(Condition::Reference { name, value }) => {
                (self.from, self.key) =
                    (leading_to_operations("lifecycle_references", "d"), ("d.created_at", "d.id"));
                format!("{} AND d.created_at IS NOT NULL", self.is_reference("d", name, value))
            }
            Some(Condition::Parent { kind, id }) => {
                self.from = leading_to_operations("lifecycle_children", "d");
                self.is_child("d", kind, id)
            }
            Some(Condition::States(tags)) => {
                self.from = format!(
                    "unnest((SELECT {})) AS tag, LATERAL (
                        SELECT * FROM lifecycle_operations
                        WHERE kind = $1 AND state_tag BETWEEN tag AND tag OFFSET 0
                    ) AS o",
                    self.tags(tags)
                );
                "true".into()
            }
            Some(own_column) => {
                if matches!(own_column, Condition::ReadyBy(_)) {
                    self.key.0 = READY_AT;
                }
                format!("o.kind = $1 AND {}", self.filter(own_column)?)
            }
        })
    }

    fn is_reference(&mut self, row: &str, name: &str, value: &str) -> String {
        format!(
            "{row}.kind = $1 AND {row}.name = {} AND {row}.value = {}",
            self.text(name),
            self.text(value)
        )
    }

    fn is_child(&mut self, row: &str, kind: &str, id: &str) -> String {
        format!(
            "{row}.parent_kind = {} AND {row}.parent_id = {} AND {row}.kind = $1",
            self.text(kind),
            self.text(id)
        )
    }

    fn filter(&mut self, condition: &Condition) -> Result<String, Error> {
        // A range of creation narrows the index that is read, if that is in order of creation.
        let created_at = if self.key.0 == READY_AT { "o.created_at" } else { self.key.0 };
        let mut between = |column: &str, start: Timestamp, end: Timestamp| {
            format!(
                "{column} BETWEEN {} AND {}",
                self.bind(Param::Time(start)),
                self.bind(Param::Time(end))
            )
        };
        // Unlike EXISTS, a scalar subquery stays a look-up for each row, and never becomes the driver.
        let has = |table: &str, filter: String| {
            format!("(SELECT true FROM {table} WHERE {filter} LIMIT 1)")
        };
        Ok(match condition {
            Condition::Created(range) => between(created_at, *range.start(), *range.end()),
            Condition::Changed(range) => between("o.changed_at", *range.start(), *range.end()),
            Condition::States(tags) => format!("(o.state_tag = ANY({})) IS TRUE", self.tags(tags)),
            Condition::Cause(cause) => {
                format!("o.cause BETWEEN {0} AND {0}", self.text(cause.name()))
            }
            Condition::PauseReason(reason) => format!(
                "o.state = 'awaiting_approval' AND coalesce(o.pause_reason, 'human_input') = {}",
                self.text(reason.name())
            ),
            Condition::Reference { name, value } => has(
                "lifecycle_references AS r",
                self.is_reference("r", name, value) + " AND r.id = o.id",
            ),
            Condition::Parent { kind, id } => {
                has("lifecycle_children AS c", self.is_child("c", kind, id) + " AND c.id = o.id")
            }
            Condition::UnsettledEffects => "o.unsettled_effects".into(),
            Condition::Conflicted => has(
                "lifecycle_log AS l",
                concat!("l.kind = $1 AND l.id = o.id AND ", is_last_word!()).into(),
            ),
            Condition::ReadyBy(time) => format!(
                "o.state IN ('accepted', 'queued') AND {READY_AT} <= {}",
                self.bind(Param::Time(*time))
            ),
            newer => {
                return Err(Error::store(
                    StoreFault::Other,
                    format!("cannot search by {newer:?}; upgrade lifecycle-postgres"),
                ));
            }
        })
    }

    fn rows(&self) -> String {
        format!("FROM {} WHERE {}", self.from, self.filters.join(" AND "))
    }

    fn statement(&self, sql: &str) -> Statement {
        self.params.iter().fold(query(AssertSqlSafe(sql)), |statement, param| match param {
            Param::Text(text) => statement.bind(text),
            Param::Time(time) => statement.bind(Time(*time)),
            Param::Tags(tags) => statement.bind(tags),
            Param::Count(count) => statement.bind(count),
        })
    }

    async fn read(&self, link: impl Link, sql: String) -> Result<Vec<PgRow>, Error> {
        link.run(Access::Read, || self.statement(&sql)).await
    }
}

pub(crate) async fn search(
    link: impl Link,
    kind: &str,
    conditions: &[Condition],
    order: Order,
    after: Option<(Timestamp, &str)>,
    limit: usize,
) -> Result<Vec<(Timestamp, String)>, Error> {
    let mut driver = best_driver(conditions);
    if matches!(driver, Some(Condition::States(_) | Condition::Cause(_))) {
        let all = Selection::new(kind, &[], driver)?;
        let has_few = format!(
            "SELECT FROM (SELECT {} LIMIT {MOST_SORTED}) AS some_rows HAVING count(*) < {MOST_SORTED}",
            all.rows()
        );
        if all.read(&link, has_few).await?.is_empty() {
            driver = None;
        }
    }
    let mut selection = Selection::new(kind, conditions, driver)?;
    let (time, id) = selection.key;
    let (past, direction) = if order == Order::Oldest { ('>', "ASC") } else { ('<', "DESC") };
    if let Some(after) = after {
        let filter = format!(
            "({time}, {id}) {past} ({}, {})",
            selection.bind(Param::Time(after.0)),
            selection.text(after.1)
        );
        selection.filters.push(filter);
    }
    // The planner takes a hidden limit to be a tenth of the rows, and in a large table would compile
    // the statement each time for that much work. An outer limit that it can see tells it better, and
    // is rounded so that there are few statements to prepare.
    let ceiling = bigint(limit.checked_next_power_of_two().unwrap_or(limit));
    let (limit, order) =
        (selection.bind(Param::Count(bigint(limit))), format!("1 {direction}, 2 {direction}"));
    let sql = format!(
        "SELECT * FROM (SELECT {time}, {id} {} ORDER BY {order} LIMIT (SELECT {limit})) AS page
        ORDER BY {order} LIMIT {ceiling}",
        selection.rows()
    );
    selection
        .read(&link, sql)
        .await?
        .iter()
        .map(|row| Ok((get::<Time>(row, 0)?.0, get(row, 1)?)))
        .collect()
}

pub(crate) async fn count_by_state(
    link: impl Link,
    kind: &str,
    conditions: &[Condition],
) -> Result<Vec<(u8, u64)>, Error> {
    // Counting needs no order, so with nothing to narrow it the index of states serves best.
    let every_state = Condition::States((0..=u8::MAX).collect());
    let is_dated = conditions.iter().any(|it| matches!(it, Condition::Created(_)));
    let selection = Selection::new(
        kind,
        conditions,
        best_driver(conditions).or((!is_dated).then_some(&every_state)),
    )?;
    let sql = format!(
        "SELECT o.state_tag, count(*) {} AND o.state_tag BETWEEN 0 AND 255 GROUP BY 1",
        selection.rows()
    );
    let count = |row: &PgRow| Ok((get::<i16>(row, 0)? as u8, get::<i64>(row, 1)?.cast_unsigned()));
    selection.read(&link, sql).await?.iter().map(count).collect()
}

pub(crate) async fn conflicts(
    link: impl Link,
    kind: &str,
    limit: usize,
) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let rows = link.run(Access::Read, || query(CONFLICTS).bind(kind).bind(bigint(limit))).await?;
    rows.iter().map(|row| Ok((get(row, 0)?, get(row, 1)?))).collect()
}
