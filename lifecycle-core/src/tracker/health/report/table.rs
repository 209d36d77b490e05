//! The report, for a person.

use alloc::{
    format,
    string::{String, ToString},
    vec,
    vec::Vec,
};
use core::fmt;

use super::{BANDS, Conflict, Health, Listing};
use crate::{
    Timestamp,
    base::error::Printable,
    view::text::{Span, write_table},
};

/// Tables, with control characters escaped. The layout is for people, and may change.
impl<S> fmt::Display for Health<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", Printable(&self.kind), self.as_of)?;
        f.write_str("\n\nOpen, by age")?;
        write_table(f, &self.open_rows())?;
        f.write_str("\n\nEnded")?;
        write_table(f, &self.ended_rows())?;
        write!(f, "\n\nDue for a sweep: {}", self.due_for_sweep)?;
        let waits = [
            ("Backing off", self.backing_off),
            ("Awaiting a callback", self.awaiting_callbacks),
            ("Open questions", self.open_questions),
            ("Partly approved", self.partly_approved),
            ("Waiting for children", self.joining),
        ];
        for (title, count) in waits.into_iter().filter(|(_, count)| *count > 0) {
            write!(f, "\n{title}: {count}")?;
        }
        if let Some(backlog) = self.outbox {
            let super::OutboxBacklog { waiting, failing, set_aside, .. } = backlog;
            write!(
                f,
                "\nOutbox: {waiting} waiting, {failing} of them failing, {set_aside} set aside"
            )?;
            backlog
                .oldest()
                .map_or(Ok(()), |age| write!(f, "; the oldest has waited {}", Span(age)))?;
        }

        let ago = |time: Timestamp| Span(self.as_of.since(time));
        self.overdue_unknowns.write(f, "Overdue unknowns", |it| {
            let (id, owner) = (Printable(&it.id), Printable(&it.owner));
            format!("{id}: {} overdue, owned by {owner}", ago(it.reconcile_by))
        })?;
        self.missed_deadlines.write(f, "Missed deadlines", |it| {
            let (id, late) = (Printable(&it.id), ago(it.deadline));
            match it.overdue {
                crate::Overdue::Stay => {
                    format!("{id} ({}): {late} overdue in that state", it.state)
                }
                which => format!("{id} ({}): {late} past its {which} deadline", it.state),
            }
        })?;
        self.effects_in_doubt.write(f, "Effects in doubt", |it| {
            let (id, effect) = (Printable(&it.id), Printable(&it.effect));
            format!("{id} ({}): \"{effect}\", begun {} ago", it.state, ago(it.begun_at))
        })?;
        self.conflicts.write_if_any(f, "Conflicts", |it| {
            let (id, Conflict { state, claimed, entry, .. }) = (Printable(&it.id), it);
            format!(
                "{id}: said to be {claimed} while it was {state}, {} ago in entry {entry}",
                ago(it.at)
            )
        })?;
        self.future_dated.write_if_any(f, "Dated in the future", |it| {
            let (id, ahead) = (Printable(&it.id), Span(it.dated.since(self.as_of)));
            format!("{id} ({}): {ahead} ahead; correct the clock; a registry's upkeep repairs its deadlines", it.state)
        })?;
        self.stranded
            .write_if_any(f, "Stranded", |it| format!("{}: {}", Printable(&it.id), it.way_out()))?;
        self.unreadable.write(f, "Unreadable rows", |it| {
            format!("{}: {}", Printable(&it.id), Printable(&it.error.to_string()))
        })
    }
}

impl<S> Health<S> {
    fn open_rows(&self) -> Vec<Vec<String>> {
        let [_, limits @ ..] = BANDS;
        let mut headings = vec!["state".into(), "count".into()];
        headings.extend(limits.map(|limit| format!("<{}", Span(limit))));
        headings.extend(["older".into(), "oldest".into()]);
        let mut rows = vec![headings];
        for open in &self.open {
            let mut row = vec![open.state.to_string(), open.count.to_string()];
            row.extend(
                open.ages
                    .iter()
                    .map(|band| band.count)
                    .map(|n| if n == 0 { "-".into() } else { n.to_string() }),
            );
            row.push(open.oldest().map_or_else(|| "-".into(), |age| Span(age).to_string()));
            rows.push(row);
        }
        rows
    }

    fn ended_rows(&self) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for ended in &self.ended {
            let name = match ended.cause {
                Some(_) if ended.count == 0 => continue,
                Some(cause) => format!("{} ({cause})", ended.state),
                None => ended.state.to_string(),
            };
            rows.push(vec![name, ended.count.to_string()]);
        }
        rows
    }
}

impl<T> Listing<T> {
    fn write_if_any(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        line: impl Fn(&T) -> String,
    ) -> fmt::Result {
        self.filled().map_or(Ok(()), |listing| listing.write(f, title, line))
    }

    fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        line: impl Fn(&T) -> String,
    ) -> fmt::Result {
        write!(f, "\n{title}: {}", self.total())?;
        for item in self.items() {
            write!(f, "\n  {}", line(item))?;
        }
        match self.total().saturating_sub(self.items().len() as u64) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}
