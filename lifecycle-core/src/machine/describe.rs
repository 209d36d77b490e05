//! A machine's account of itself: lists, a diagram, and why a move is refused.

use alloc::{format, string::String, vec::Vec};
use core::{fmt, time::Duration};

use super::{Machine, Row, Tag};
use crate::base::{
    error::{Error, error},
    timestamp::Span,
};

/// One state of a [`Machine`].
#[derive(Clone, Copy)]
pub struct StateInfo(&'static Row);

impl StateInfo {
    /// What it prints as: the variant's name in snake case, unless it is renamed.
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
    timeout: Option<Duration>,
}

impl Edge {
    /// If an `after` names this edge, how long an operation stays in the state before a sweep moves
    /// it along the edge.
    pub const fn timeout(self) -> Option<Duration> {
        self.timeout
    }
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

    #[cfg(feature = "__console")]
    pub(crate) fn info(&self, state: Tag) -> StateInfo {
        StateInfo(&self.rows[self.position(state)])
    }

    /// The edges, in the order of the states that they leave and then of those that they enter.
    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        self.states().flat_map(move |from| {
            self.states().filter_map(move |to| {
                let kind = self.edge(Tag(from.tag()), Tag(to.tag()))?;
                let timeout =
                    self.rules(Tag(from.tag())).timeout.filter(|(_, tag)| *tag == to.tag());
                Some(Edge { from, to, kind, timeout: timeout.map(|(length, _)| length) })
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
            out += &format!("    state \"{}\" as s{tag}\n", mermaid_text(name));
        }
        out += &format!("    [*] --> s{}\n", self.initial.0);
        for Edge { from, to, kind, timeout } in self.edges() {
            let kind = match kind {
                EdgeKind::Forward => None,
                EdgeKind::Back => Some("back".into()),
                EdgeKind::Retry => Some("retry".into()),
            };
            let after = timeout.map(|length| format!("after {}", Span(length)));
            let label = kind.into_iter().chain(after).collect::<Vec<_>>().join(", ");
            let colon = if label.is_empty() { "" } else { ": " };
            out += &format!("    s{} --> s{}{colon}{label}\n", from.tag(), to.tag());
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

/// Escapes each character that Mermaid or its Markdown might act on.
fn mermaid_text(name: &str) -> String {
    let (mut text, mut follows_word) = (String::new(), false);
    for c in name.chars() {
        // Within a word, an underscore opens no emphasis.
        follows_word = c.is_alphanumeric() || (follows_word && matches!(c, '_' | '-'));
        if follows_word { text.push(c) } else { text += &format!("#{};", u32::from(c)) }
    }
    text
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

/// States are equal if their names and tags are, so compare only those of one machine.
impl PartialEq for StateInfo {
    fn eq(&self, other: &Self) -> bool {
        (self.tag(), self.name()) == (other.tag(), other.name())
    }
}

impl Eq for StateInfo {}
