//! What happened in a run, to all its operations, in the order that it happened.

use alloc::{
    collections::VecDeque,
    format,
    string::{String, ToString},
    vec,
    vec::Vec,
};
use core::fmt;

use crate::{
    Timestamp,
    base::{error::Printable, named::start_within},
    engine::history::EntryRef,
    operation::untyped::EntryView,
    store::Commit,
    view::text::write_table,
};

/// Of a long run, it keeps this many lines from each end.
const LINES_AT_EACH_END: usize = 100;
const LONGEST_NOTE: usize = 400;

type Line = Vec<String>;

#[derive(Default)]
pub(super) struct Timeline {
    first: Vec<Line>,
    left_out: u64,
    last: VecDeque<Line>,
}

impl Timeline {
    pub fn add(&mut self, now: Timestamp, commit: &Commit) {
        let operation = Printable(&format!("{} {}", commit.kind(), commit.id())).to_string();
        let Some((write, machine)) = commit.write().zip(commit.machine()) else {
            return self.note(now, &format!("{} {:?} is purged", commit.kind(), commit.id()));
        };
        for entry in write.log().iter().flat_map(|row| EntryRef::from_row(row.bytes(), machine)) {
            let entry = entry.into_owned();
            let entry = EntryView::new(&entry, machine);
            self.push(vec![
                now.to_string(),
                operation.clone(),
                if entry.is_move { entry.movement().to_string() } else { String::new() },
                Printable(&entry.actor).to_string(),
                entry.details().to_string(),
            ]);
        }
    }

    pub fn note(&mut self, now: Timestamp, text: &str) {
        self.push(vec![now.to_string(), Printable(start_within(text, LONGEST_NOTE)).to_string()]);
    }

    fn push(&mut self, line: Line) {
        if self.first.len() < LINES_AT_EACH_END {
            return self.first.push(line);
        }
        if self.last.len() == LINES_AT_EACH_END {
            self.last.pop_front();
            self.left_out += 1;
        }
        self.last.push_back(line);
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.first.is_empty() { "Nothing was written." } else { "Timeline" })?;
        let gap = (self.left_out > 0).then(|| vec![format!("({} more lines)", self.left_out)]);
        write_table(f, &Vec::from_iter(self.first.iter().chain(&gap).chain(&self.last).cloned()))
    }
}
