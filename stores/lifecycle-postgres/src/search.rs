//! Turns a search's [`Plan`] into SQL that the server's planner can read in only that way.
//!
//! - A check is wrapped in `IS TRUE`, so that its own index cannot lead.
//! - A look-up is a subquery with a limit, which unlike a join or `EXISTS` is never turned round.
//! - A count compares with `BETWEEN $n AND $n`. With `= $n`, a generic plan takes a rare value to be
//!   as common as the average one, and scans the table.
//! - A page hides its limit, as `read.rs` explains.

use std::ops::RangeInclusive;

use lifecycle_core::{
    Error, StoreFault, Timestamp,
    store::{Condition, Order, Plan, Reserved},
};
use sqlx::{AssertSqlSafe, postgres::PgRow};

use crate::{
    column::{Time, bigint, get},
    fault::Access,
    link::{Link, Session},
    load,
    statement::{Statement, query},
};

/// SQL for whether the log row `l` is a conflict that nothing has dealt with or taken the place of.
const IS_OPEN_CONFLICT: &str = "l.kind = $1 AND l.action = 'conflict' AND (
    SELECT true FROM lifecycle_log AS later
    WHERE later.kind = l.kind AND later.id = l.id AND later.number > l.number
        AND later.action IN ('conflict', 'amend', 'dismiss') LIMIT 1
) IS NULL";

const IS_READY: &str = "o.state IN ('accepted', 'queued')";
const READY_AT: &str = "coalesce(o.ready_at, o.changed_at)";

enum Param {
    Text(String),
    Time(Timestamp),
    Tags(Vec<i16>),
    Count(i64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Page,
    Count,
}

/// The rows that a plan finds, as SQL in which `o` is the operation and `$1` its kind. Every value
/// is a parameter, so no text of the application's is ever part of the SQL.
struct Selection {
    purpose: Purpose,
    from: String,
    filters: Vec<String>,
    params: Vec<Param>,
    /// The time and the id that the index is sorted by.
    key: (&'static str, &'static str),
    /// The tags, if states lead. The SQL is then about the range of one of them, `tag`.
    tags: Option<String>,
}

/// A table whose rows, named `row`, each lead to an operation by a look-up of its key.
fn leading_to_operations(table: &str, row: &str) -> String {
    format!(
        "{table} AS {row}, LATERAL (
            SELECT * FROM lifecycle_operations WHERE kind = $1 AND id = {row}.id LIMIT 1
        ) AS o"
    )
}

impl Selection {
    fn new(kind: &str, plan: &Plan, purpose: Purpose) -> Result<Self, Error> {
        let mut it = Self {
            purpose,
            from: "lifecycle_operations AS o".into(),
            filters: Vec::new(),
            params: vec![Param::Text(kind.into())],
            key: ("o.created_at", "o.id"),
            tags: None,
        };
        let reads_operation = purpose == Purpose::Count || !plan.checks().is_empty();
        it.filters = vec![it.lead_by(plan.lead(), reads_operation)?];
        it.bound(plan);
        for check in plan.checks() {
            let filter = it.filter(check)?;
            it.filters.push(format!("({filter}) IS TRUE"));
        }
        Ok(it)
    }

    /// Adds a parameter, and gives its place.
    fn bind(&mut self, param: Param) -> String {
        self.params.push(param);
        format!("${}", self.params.len())
    }

    fn text(&mut self, text: &str) -> String {
        self.bind(Param::Text(text.into()))
    }

    fn time(&mut self, time: Timestamp) -> String {
        self.bind(Param::Time(time))
    }

    fn tags(&mut self, tags: &[u8]) -> String {
        self.bind(Param::Tags(tags.iter().copied().map(i16::from).collect()))
    }

    /// Sets where the rows come from, and gives the filter that narrows that index.
    fn lead_by(
        &mut self,
        lead: Option<&Condition>,
        reads_operation: bool,
    ) -> Result<String, Error> {
        let apart = |table: &str| match reads_operation {
            true => leading_to_operations(table, "d"),
            false => format!("{table} AS d"),
        };
        Ok(match lead {
            None => {
                (self.from, self.key) = (apart("lifecycle_log"), ("d.at", "d.id"));
                "d.kind = $1 AND d.number = 1".into()
            }
            Some(Condition::States(tags)) => {
                self.tags = Some(self.tags(tags));
                format!("o.kind = $1 AND {}", self.equals("o.state_tag", "tag"))
            }
            Some(Condition::ReadyBy(_)) => {
                self.key.0 = READY_AT;
                format!("o.kind = $1 AND {IS_READY}")
            }
            Some(Condition::Conflicted) => {
                self.from = leading_to_operations("lifecycle_log", "l");
                IS_OPEN_CONFLICT.into()
            }
            Some(Condition::Reference { name, value }) => {
                (self.from, self.key) = (apart("lifecycle_references"), ("d.created_at", "d.id"));
                self.is_reference("d", name, value) + " AND d.created_at IS NOT NULL"
            }
            Some(Condition::Parent { kind, id }) => {
                self.from = leading_to_operations("lifecycle_children", "d");
                self.key = ("d.created_at", "d.id");
                self.is_child("d", kind, id) + " AND d.created_at IS NOT NULL"
            }
            Some(own_column) => format!("o.kind = $1 AND {}", self.filter(own_column)?),
        })
    }

    fn bound(&mut self, plan: &Plan) {
        let (time, id) = self.key;
        for (side, bound) in [(">=", plan.earliest()), ("<=", plan.latest())] {
            let filter = bound.map(|bound| format!("{time} {side} {}", self.time(bound)));
            self.filters.extend(filter);
        }
        let Some(after) = plan.after() else { return };
        let past = if plan.order() == Order::Oldest { '>' } else { '<' };
        let (last_time, last_id) = (self.time(after.0), self.text(after.1));
        self.filters.push(format!("({time}, {id}) {past} ({last_time}, {last_id})"));
    }

    fn equals(&self, column: &str, value: &str) -> String {
        match self.purpose {
            Purpose::Page => format!("{column} = {value}"),
            Purpose::Count => format!("{column} BETWEEN {value} AND {value}"),
        }
    }

    fn is_reference(&mut self, row: &str, name: &str, value: &str) -> String {
        let (name, value) = (self.text(name), self.text(value));
        let has_value = match row {
            "d" => self.equals("d.value", &value),
            _ => format!("{row}.value = {value}"),
        };
        format!("{row}.kind = $1 AND {row}.name = {name} AND {has_value}")
    }

    /// A child's row outlasts it, and its id may since have gone to another operation.
    fn is_child(&mut self, row: &str, kind: &str, id: &str) -> String {
        let (kind, id) = (self.text(kind), self.text(id));
        format!(
            "{row}.parent_kind = {kind} AND {row}.parent_id = {id} AND {row}.kind = $1
            AND ({row}.created_at = o.created_at) IS TRUE"
        )
    }

    fn between(&mut self, column: &str, range: &RangeInclusive<Timestamp>) -> String {
        format!("{column} BETWEEN {} AND {}", self.time(*range.start()), self.time(*range.end()))
    }

    fn filter(&mut self, condition: &Condition) -> Result<String, Error> {
        let has = |table: &str, row: &str, filter: &str| {
            format!(
                "(SELECT true FROM {table} AS {row} WHERE {filter} AND {row}.id = o.id LIMIT 1)"
            )
        };
        Ok(match condition {
            Condition::Created(range) => self.between("o.created_at", range),
            Condition::Changed(range) => self.between("o.changed_at", range),
            Condition::States(tags) => format!("o.state_tag = ANY({})", self.tags(tags)),
            Condition::Cause(cause) => {
                let cause = self.text(cause.name());
                self.equals("o.cause", &cause)
            }
            Condition::PauseReason(reason) => format!(
                "o.state = 'awaiting_approval' AND coalesce(o.pause_reason, 'human_input') = {}",
                self.text(reason.name())
            ),
            Condition::Reference { name, value } => {
                has("lifecycle_references", "r", &self.is_reference("r", name, value))
            }
            Condition::Parent { kind, id } => {
                has("lifecycle_children", "c", &self.is_child("c", kind, id))
            }
            Condition::UnsettledEffects => "o.unsettled_effects".into(),
            Condition::Flagged => "o.flagged AND o.created_at IS NOT NULL".into(),
            Condition::Conflicted => has("lifecycle_log", "l", IS_OPEN_CONFLICT),
            Condition::ReadyBy(time) => {
                format!("{IS_READY} AND {READY_AT} <= {}", self.time(*time))
            }
            newer => {
                let reason = format!("cannot search by {newer:?}; upgrade lifecycle-postgres");
                return Err(Error::store(StoreFault::Other, reason));
            }
        })
    }

    fn rows(&self) -> String {
        format!("FROM {} WHERE {}", self.from, self.filters.join(" AND "))
    }

    /// The rows of `select` for every tag, if states lead.
    fn for_each_tag(&self, select: &str) -> Option<String> {
        let tags = self.tags.as_ref()?;
        Some(format!(
            "SELECT part.* FROM unnest((SELECT {tags})) AS tag, LATERAL ({select}) AS part"
        ))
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

/// Reads a page. `more` names further columns, and `lock` says how its rows are locked.
async fn page(
    link: impl Link,
    (kind, plan, limit): (&str, &Plan, usize),
    more: &str,
    lock: &str,
) -> Result<Vec<PgRow>, Error> {
    let mut selection = Selection::new(kind, plan, Purpose::Page)?;
    let (time, id) = selection.key;
    let order = if plan.order() == Order::Oldest { "1, 2" } else { "1 DESC, 2 DESC" };
    // The planner takes a hidden limit to be a tenth of the rows, and in a large table would compile
    // the statement each time for that much work. An outer limit that it can see tells it better, and
    // is rounded so that there are few statements to prepare.
    let ceiling = bigint(limit.checked_next_power_of_two().unwrap_or(limit));
    let limit = selection.bind(Param::Count(bigint(limit)));
    let first = format!("ORDER BY {order} LIMIT (SELECT {limit})");
    let page = format!(
        "SELECT * FROM (SELECT {time}, {id}{more} {} {first}{lock}) AS page ORDER BY {order} LIMIT {ceiling}",
        selection.rows()
    );
    let sql = selection.for_each_tag(&page).map_or(page, |pages| format!("{pages} {first}"));
    selection.read(&link, sql).await
}

fn places(rows: &[PgRow]) -> Result<Vec<(Timestamp, String)>, Error> {
    rows.iter().map(|row| Ok((get::<Time>(row, 0)?.0, get(row, 1)?))).collect()
}

pub(crate) async fn search(
    link: impl Link,
    kind: &str,
    plan: &Plan,
    limit: usize,
) -> Result<Vec<(Timestamp, String)>, Error> {
    places(&page(link, (kind, plan, limit), "", "").await?)
}

/// Locks and loads ready work that nobody else has locked. The session's next commit unlocks it.
pub(crate) async fn reserve<'p>(
    session: Session<'p>,
    kind: &str,
    plan: &Plan,
    limit: usize,
) -> Result<Reserved<'p>, Error> {
    const LOADED: &str = ", o.version, o.head, o.value_bytes";
    session.keep_time().await?;
    session.begin_reservation().await?;
    let rows =
        page(&session, (kind, plan, limit), LOADED, " FOR NO KEY UPDATE SKIP LOCKED").await?;
    if rows.is_empty() {
        session.end_reservation().await?;
        return Ok(Reserved::new(Vec::new()));
    }
    let loaded = rows.iter().map(|row| load::loaded(row, 2)).collect::<Result<_, _>>()?;
    Ok(Reserved::new(places(&rows)?).with_loaded(loaded).held_by(session))
}

pub(crate) async fn count_by_state(
    link: impl Link,
    kind: &str,
    plan: &Plan,
) -> Result<Vec<(u8, u64)>, Error> {
    let selection = Selection::new(kind, plan, Purpose::Count)?;
    let rows = selection.rows();
    let sql =
        selection.for_each_tag(&format!("SELECT tag, count(*) {rows}")).unwrap_or_else(|| {
            let is_a_tag = "(o.state_tag BETWEEN 0 AND 255) IS TRUE";
            format!("SELECT o.state_tag, count(*) {rows} AND {is_a_tag} GROUP BY 1")
        });
    let count = |row: &PgRow| Ok((get::<i16>(row, 0)? as u8, get::<i64>(row, 1)?.cast_unsigned()));
    selection.read(&link, sql).await?.iter().map(count).collect()
}

pub(crate) async fn conflicts(
    link: impl Link,
    kind: &str,
    limit: usize,
) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let sql = format!(
        "SELECT id, bytes FROM lifecycle_log AS l WHERE {IS_OPEN_CONFLICT}
        ORDER BY at, id LIMIT (SELECT $2)"
    );
    let page = || query(AssertSqlSafe(&*sql)).bind(kind).bind(bigint(limit));
    link.run(Access::Read, page).await?.iter().map(|row| Ok((get(row, 0)?, get(row, 1)?))).collect()
}
