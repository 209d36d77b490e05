//! An operation, printed.

use alloc::{
    format,
    string::{String, ToString},
    vec,
    vec::Vec,
};
use core::fmt;

use super::text::{Span, write_table};
use crate::{
    Lifecycle, Operation, Timestamp,
    base::error::Printable,
    operation::{
        WithoutHistory,
        untyped::{EntryView, Untyped},
    },
};

/// A summary, then a line for each entry, with control characters escaped and none of the
/// application's values. The layout is for people, and may change.
impl<J: Lifecycle, S> fmt::Display for Operation<J, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut timeline = Timeline { rows: Vec::new(), last_at: None };
        self.history().for_each(|entry| timeline.push(entry.view()));
        write_summary(f, self.untyped())?;
        timeline.write(f, self.dropped_entries())
    }
}

/// One line: the kind, id, state and attempt, and who made the last move and when.
impl<J, S> fmt::Display for Operation<J, S, WithoutHistory> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_summary(f, self.untyped())
    }
}

fn write_summary(f: &mut fmt::Formatter<'_>, operation: &Untyped) -> fmt::Result {
    let (engine, summary) = (operation.engine(), operation.engine().summary());
    let (kind, id) = (Printable(engine.kind()), Printable(engine.id()));
    write!(f, "{kind} {id}: {}", engine.machine().name_of(engine.state()))?;
    if let Some(cause) = operation.cause() {
        write!(f, " ({cause})")?;
    }
    let (actor, at) = (Printable(summary.actor()), summary.changed_at());
    write!(f, ", attempt {}, by {actor} at {at}", engine.attempt())
}

struct Timeline {
    rows: Vec<Vec<String>>,
    last_at: Option<Timestamp>,
}

impl Timeline {
    fn push(&mut self, entry: EntryView<'_>) {
        if self.rows.is_empty() {
            let headings = ["#", "time", "after", "attempt", "state", "actor", "what"];
            self.rows.push(headings.map(String::from).into());
        }
        let gap = self.last_at.replace(entry.at).map(|last| Span(entry.at.since(last)));
        self.rows.push(vec![
            entry.number.to_string(),
            entry.at.to_string(),
            gap.map_or_else(String::new, |gap| format!("+{gap}")),
            entry.attempt.to_string(),
            if entry.is_move { entry.movement().to_string() } else { String::new() },
            Printable(&entry.actor).to_string(),
            entry.details().to_string(),
        ]);
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, dropped: u64) -> fmt::Result {
        match dropped {
            0 => {}
            1 => f.write_str("\n  (the history is capped: 1 earlier entry was dropped)")?,
            _ => write!(f, "\n  (the history is capped: {dropped} earlier entries were dropped)")?,
        }
        write_table(f, &self.rows)
    }
}
