//! Turns a search's [`Plan`] into SQL. The index is named, so that statistics change nothing.

use std::ops::RangeInclusive;

use lifecycle_core::{
    Error, StoreFault, Timestamp,
    store::{Condition, Order, Plan},
};
use rusqlite::{Row, types::Value};

use crate::read::Scan;

/// SQL for whether the log row `l` is a conflict that nothing has dealt with or taken the place of.
const IS_OPEN_CONFLICT: &str = "\
    l.action = 'conflict' AND NOT EXISTS (SELECT 1 FROM lifecycle_log AS later \
        INDEXED BY lifecycle_log_by_operation \
        WHERE later.operation = l.operation AND later.number > l.number \
            AND later.action IN ('conflict', 'amend', 'dismiss'))";

const CONFLICTS: &str = "lifecycle_log AS l INDEXED BY lifecycle_log_conflicts \
    CROSS JOIN lifecycle_operations AS o NOT INDEXED ON o.operation = l.operation";

const JOIN_BY_ID: &str = "CROSS JOIN lifecycle_operations AS o INDEXED BY lifecycle_operations_by_id \
    ON o.kind = d.kind AND o.id = d.id";

const IS_READY: &str = "(o.state = 'accepted' OR o.state = 'queued')";
const READY_AT: &str = "coalesce(o.ready_at, o.changed_at)";

/// The rows that a plan finds, as SQL in which `o` is the operation and `?1` its kind.
#[derive(Default)]
struct Selection {
    from: String,
    /// The filter that narrows the index, for each of its ranges that is read.
    ranges: Vec<String>,
    filters: Vec<String>,
    params: Vec<Value>,
    /// The time and the id that the index is sorted by.
    key: (&'static str, &'static str),
}

fn operations_by(index: &str) -> String {
    format!("lifecycle_operations AS o INDEXED BY lifecycle_operations_{index}")
}

fn is_in(tags: &[u8]) -> String {
    format!("o.state_tag IN ({})", tags.iter().map(u8::to_string).collect::<Vec<_>>().join(", "))
}

impl Selection {
    /// With no checks and no `reads_state`, it leaves out `o` if the index alone can answer.
    fn new(kind: &str, plan: &Plan, reads_state: bool) -> Result<Self, Error> {
        let mut it = Self { key: ("o.created_at", "o.id"), ..Self::default() };
        it.text(kind);
        it.lead_by(plan.lead(), reads_state || !plan.checks().is_empty())?;
        it.bound(plan);
        for check in plan.checks() {
            let filter = it.filter(check)?;
            it.filters.push(filter);
        }
        Ok(it)
    }

    /// Adds a parameter, and gives its place.
    fn bind(&mut self, value: Value) -> String {
        self.params.push(value);
        format!("?{}", self.params.len())
    }

    fn text(&mut self, text: &str) -> String {
        self.bind(Value::Text(text.into()))
    }

    fn time(&mut self, time: Timestamp) -> String {
        self.bind(time.unix_micros().into())
    }

    fn lead_by(&mut self, lead: Option<&Condition>, reads_operation: bool) -> Result<(), Error> {
        let own = |index, filter: &str| (operations_by(index), format!("o.kind = ?1 AND {filter}"));
        let (from, range) = match lead {
            None => (operations_by("by_creation"), "o.kind = ?1".into()),
            Some(Condition::States(tags)) => {
                let range = |tag| format!("o.kind = ?1 AND o.state_tag = {tag}");
                (self.from, self.ranges) =
                    (operations_by("by_state"), tags.iter().map(range).collect());
                return Ok(());
            }
            Some(it @ Condition::Cause(_)) => own("by_cause", &self.filter(it)?),
            Some(it @ Condition::PauseReason(_)) => own("paused", &self.filter(it)?),
            Some(it @ Condition::UnsettledEffects) => own("unsettled", &self.filter(it)?),
            Some(it @ Condition::Flagged) => own("flagged", &self.filter(it)?),
            Some(Condition::ReadyBy(_)) => {
                self.key.0 = READY_AT;
                own("ready", IS_READY)
            }
            Some(Condition::Conflicted) => {
                (CONFLICTS.into(), format!("o.kind = ?1 AND {IS_OPEN_CONFLICT}"))
            }
            Some(Condition::Reference { name, value }) => {
                self.key = ("d.created_at", "d.id");
                let join = if reads_operation { JOIN_BY_ID } else { "" };
                let from = format!("lifecycle_references_by_creation AS d {join}");
                (from, self.is_reference("d", name, value))
            }
            // A child's row outlasts it, and its id may since have gone to another operation.
            Some(Condition::Parent { kind, id }) => {
                self.key = ("d.created_at", "d.id");
                let from = format!(
                    "lifecycle_children AS d INDEXED BY lifecycle_children_by_creation \
                     {JOIN_BY_ID} AND +o.created_at = +d.created_at"
                );
                (from, self.is_child("d", kind, id))
            }
            Some(newer) => return Err(unknown(newer)),
        };
        (self.from, self.ranges) = (from, vec![range]);
        Ok(())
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
        // SQLite cannot seek to a pair in an index of an expression, so bound the time alone too.
        self.filters.extend((time == READY_AT).then(|| format!("{time} {past}= {last_time}")));
    }

    fn is_reference(&mut self, row: &str, name: &str, value: &str) -> String {
        let (name, value) = (self.text(name), self.text(value));
        format!("{row}.kind = ?1 AND {row}.name = {name} AND {row}.value = {value}")
    }

    fn is_child(&mut self, row: &str, kind: &str, id: &str) -> String {
        let (kind, id) = (self.text(kind), self.text(id));
        format!("{row}.parent_kind = {kind} AND {row}.parent_id = {id} AND {row}.kind = ?1")
    }

    fn between(&mut self, column: &str, range: &RangeInclusive<Timestamp>) -> String {
        format!("{column} BETWEEN {} AND {}", self.time(*range.start()), self.time(*range.end()))
    }

    fn filter(&mut self, condition: &Condition) -> Result<String, Error> {
        Ok(match condition {
            Condition::Created(range) => self.between("o.created_at", range),
            Condition::Changed(range) => self.between("o.changed_at", range),
            Condition::States(tags) => is_in(tags),
            Condition::Cause(cause) => format!("o.cause = {}", self.text(cause.name())),
            Condition::PauseReason(reason) => format!(
                "o.state = 'awaiting_approval' AND coalesce(o.pause_reason, 'human_input') = {}",
                self.text(reason.name())
            ),
            Condition::Reference { name, value } => format!(
                "EXISTS (SELECT 1 FROM lifecycle_references AS r WHERE {} AND r.id = o.id)",
                self.is_reference("r", name, value)
            ),
            Condition::Parent { kind, id } => format!(
                "EXISTS (SELECT 1 FROM lifecycle_children AS c WHERE {} AND c.id = o.id \
                    AND +c.created_at = o.created_at)",
                self.is_child("c", kind, id)
            ),
            Condition::UnsettledEffects => "o.unsettled_effects".into(),
            Condition::Flagged => "o.flagged".into(),
            Condition::Conflicted => format!(
                "EXISTS (SELECT 1 FROM lifecycle_log AS l \
                    WHERE l.operation = o.operation AND {IS_OPEN_CONFLICT})"
            ),
            Condition::ReadyBy(time) => {
                format!("{IS_READY} AND {READY_AT} <= {}", self.time(*time))
            }
            newer => return Err(unknown(newer)),
        })
    }

    fn rows(&self, range: &str) -> String {
        let filters: String = self.filters.iter().flat_map(|it| [" AND ", it]).collect();
        format!("FROM {} WHERE {range}{filters}", self.from)
    }
}

fn unknown(condition: &Condition) -> Error {
    let reason = format!("searching by {condition:?} needs a newer lifecycle-sqlite");
    Error::store(StoreFault::Other, reason)
}

/// SQLite merges the ranges as it steps, so it reads no more of each than the page needs.
pub(crate) fn page(
    kind: &str,
    plan: &Plan,
    limit: usize,
) -> Result<Scan<(Timestamp, String)>, Error> {
    let selection = Selection::new(kind, plan, false)?;
    let (time, id) = selection.key;
    let select = |range: &String| format!("SELECT {time}, {id} {}", selection.rows(range));
    let ranges = selection.ranges.iter().map(select).collect::<Vec<_>>().join(" UNION ALL ");
    let direction = if plan.order() == Order::Oldest { "ASC" } else { "DESC" };
    let sql = format!("{ranges} ORDER BY 1 {direction}, 2 {direction}");
    let item = |row: &Row<'_>| Ok((Timestamp::from_unix_micros(row.get(0)?), row.get(1)?));
    Ok(Scan::new(sql, selection.params, limit, item))
}

pub(crate) fn count_by_state(kind: &str, plan: &Plan) -> Result<Scan<(u8, u64)>, Error> {
    let selection = Selection::new(kind, plan, true)?;
    let range = match plan.lead() {
        Some(Condition::States(tags)) => format!("o.kind = ?1 AND {}", is_in(tags)),
        _ => format!("{} AND o.state_tag BETWEEN 0 AND 255", selection.ranges.concat()),
    };
    let sql = format!("SELECT o.state_tag, count(*) {} GROUP BY 1", selection.rows(&range));
    let item = |row: &Row<'_>| Ok((row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned()));
    Ok(Scan::new(sql, selection.params, usize::MAX, item))
}

pub(crate) fn conflicts(kind: &str, limit: usize) -> Scan<(String, Vec<u8>)> {
    let sql = format!(
        "SELECT o.id, l.bytes FROM {CONFLICTS} WHERE o.kind = ? AND {IS_OPEN_CONFLICT} \
         ORDER BY l.at, o.id"
    );
    Scan::new(sql, vec![kind.to_owned().into()], limit, |row| row.try_into())
}
