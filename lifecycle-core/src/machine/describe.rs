//! A machine's account of itself: lists, a diagram, and why a move is refused.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use super::{Machine, Row, Tag};
use crate::error::{Error, error};

/// One state of a [`Machine`].
#[derive(Clone, Copy)]
pub struct StateInfo(&'static Row);

impl StateInfo {
    /// The variant's name in snake case, which it prints and parses as.
    pub const fn name(self) -> &'static str {
        self.0.name
    }

    /// The number that it is stored as.
    pub const fn tag(self) -> u8 {
        self.0.tag
    }

    /// Other names that it parses from.
    pub const fn aliases(self) -> &'static [&'static str] {
        self.0.aliases
    }

    /// Whether operations begin in it.
    pub const fn is_initial(self) -> bool {
        self.0.initial
    }

    /// Whether an operation in it has ended.
    pub const fn is_terminal(self) -> bool {
        self.0.terminal
    }
}

/// One declared move of a [`Machine`].
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    from: StateInfo,
    to: StateInfo,
    kind: EdgeKind,
}

impl Edge {
    /// The state that it leaves.
    pub const fn from(self) -> StateInfo {
        self.from
    }

    /// The state that it enters.
    pub const fn to(self) -> StateInfo {
        self.to
    }

    /// How it was declared.
    pub const fn kind(self) -> EdgeKind {
        self.kind
    }
}

/// What an [`Edge`] means for the order of states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EdgeKind {
    /// Progress, declared with `to`. Forward edges form no cycle.
    Forward,
    /// A return to an earlier state within the same attempt, declared with `back`.
    Back,
    /// A move that opens the next attempt, declared with `retry`.
    Retry,
}

impl Machine {
    /// The enum's name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The states, in the order of their declaration.
    pub fn states(&self) -> impl ExactSizeIterator<Item = StateInfo> + use<> {
        self.rows.iter().map(StateInfo)
    }

    /// The edges, in the order of the states that they leave and then of those that they enter.
    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        self.states().flat_map(move |from| {
            self.states().filter_map(move |to| {
                Some(Edge { from, to, kind: self.edge(Tag(from.tag()), Tag(to.tag()))? })
            })
        })
    }

    /// The machine as a Mermaid state diagram.
    ///
    /// ```
    /// use lifecycle_core::{State, States};
    ///
    /// let diagram = State::MACHINE.mermaid();
    /// assert!(diagram.starts_with("stateDiagram-v2\n    state \"accepted\" as s0\n"));
    /// assert!(diagram.contains("s5 --> s1: retry"));
    /// ```
    pub fn mermaid(&self) -> String {
        // Nodes go by tag, since a name such as `note` or `state` is a keyword to Mermaid.
        let mut out = String::from("stateDiagram-v2\n");
        for Row { name, tag, .. } in self.rows {
            // A leading underscore would open Markdown emphasis.
            let rest = name.trim_start_matches('_');
            let underscores = "#95;".repeat(name.len() - rest.len());
            out += &format!("    state \"{underscores}{rest}\" as s{tag}\n");
        }
        out += &format!("    [*] --> s{}\n", self.initial.0);
        for Edge { from, to, kind } in self.edges() {
            let label = match kind {
                EdgeKind::Forward => "",
                EdgeKind::Back => ": back",
                EdgeKind::Retry => ": retry",
            };
            out += &format!("    s{} --> s{}{label}\n", from.tag(), to.tag());
        }
        for row in self.rows.iter().filter(|row| row.terminal) {
            out += &format!("    s{} --> [*]\n", row.tag);
        }
        out
    }

    #[cold]
    pub(crate) fn illegal_move(&self, from: Tag, to: Tag) -> Error {
        let allowed = self.tags().filter(|&next| self.edge(from, next).is_some());
        let allowed = allowed.map(|next| self.name_of(next)).collect::<Vec<_>>().join(", ");
        let (from, to) = (self.name_of(from), self.name_of(to));
        if allowed.is_empty() {
            error!(IllegalMove, "cannot move from {from} to {to}: {from} is final")
        } else {
            error!(IllegalMove, "cannot move from {from} to {to}; the moves allowed are {allowed}")
        }
    }
}

impl fmt::Debug for StateInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").field("name", &self.name).field("states", &self.rows).finish()
    }
}
