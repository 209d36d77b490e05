//! State machines as tables: what may follow what, worked out at compile time.

mod describe;
pub(crate) mod descriptor;
mod marker;
mod named;
mod rules;
mod states;
pub(crate) mod text;
pub(crate) mod views;

pub use describe::{Edge, EdgeKind, StateInfo};
pub use marker::{Marker, MovesTo};
#[cfg(feature = "schemars")]
pub use named::state_schema;
pub(crate) use named::{NamedState, state_of};
pub use rules::Rules;
pub use states::{OwnStates, States};

/// A set of states is one `u64`, with a bit for each position in the table.
pub(crate) const MAX_STATES: usize = u64::BITS as usize;
/// The position of a tag that the machine lacks.
const ABSENT: u8 = u8::MAX;

/// A state's stored identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tag(pub u8);

crate::base::wire::wire_as!(Tag, u8, |tag| tag.0, |tag| Ok(Tag(tag)));

/// Some of one machine's states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StateSet(u64);

impl StateSet {
    pub const EMPTY: Self = Self(0);

    pub const fn with(self, machine: &Machine, state: Tag) -> Self {
        Self(self.0 | machine.set_of(&[state.0]))
    }

    pub fn contains(self, machine: &Machine, state: Tag) -> bool {
        has(self.0, machine.position(state))
    }
}

/// One state as it was declared. Edges name their targets by tag.
#[derive(Debug)]
#[allow(missing_docs, reason = "only generated code fills it in")]
pub struct Row {
    pub name: &'static str,
    pub tag: u8,
    pub aliases: &'static [&'static str],
    pub initial: bool,
    pub terminal: bool,
    pub forward: &'static [u8],
    pub back: &'static [u8],
    pub retry: &'static [u8],
}

/// The states and edges of a [`States`] enum, to list or to draw.
///
/// ```
/// use lifecycle_core::{EdgeKind, State, States};
///
/// let retries = State::MACHINE.edges().filter(|edge| edge.kind() == EdgeKind::Retry);
/// let from: Vec<_> = retries.map(|edge| edge.from().name()).collect();
/// assert_eq!(from, ["running", "failed"]);
/// ```
pub struct Machine {
    name: &'static str,
    rows: &'static [Row],
    rules: &'static [Rules],
    is_strict: bool,
    initial: Tag,
    unknown: Option<Tag>,
    terminal: u64,
    /// The set of states that [hold a reason](Self::holds_reason).
    reasons: u64,
    /// Each tag's position in `rows`, or [`ABSENT`].
    positions: [u8; 256],
    // Each of these holds, for the state at a position, the set of states that it leads to.
    forward: Relation,
    back: Relation,
    retry: Relation,
    /// By one edge of any kind. The methods of the same names explain the next three.
    moves: Relation,
    ahead: Relation,
    follows: Relation,
    reaches: Relation,
    /// The moves that [`States::advance`] makes.
    advances: Relation,
}

type Relation = [u64; MAX_STATES];

/// Builds an application's machine from rows that the derive has checked.
pub const fn own_machine(name: &'static str, rows: &'static [Row]) -> Machine {
    Machine::new(name, rows, None)
}

impl Machine {
    pub(crate) const fn new(
        name: &'static str,
        rows: &'static [Row],
        unknown: Option<Tag>,
    ) -> Self {
        let empty = [0; MAX_STATES];
        let mut machine = Self {
            name,
            rows: if rows.len() > MAX_STATES { rows.split_at(MAX_STATES).0 } else { rows },
            rules: &[],
            is_strict: false,
            initial: Tag(0),
            unknown,
            terminal: 0,
            reasons: 0,
            positions: [ABSENT; 256],
            forward: empty,
            back: empty,
            retry: empty,
            moves: empty,
            ahead: empty,
            follows: empty,
            reaches: empty,
            advances: empty,
        };
        machine.place_states();
        machine.place_edges();
        machine.walk_edges();
        machine.find_advances();
        machine
    }

    /// Names the states that [hold a reason](Self::holds_reason).
    pub(crate) const fn with_reasons_in(mut self, tags: &[u8]) -> Self {
        self.reasons = self.set_of(tags);
        self
    }

    const fn place_states(&mut self) {
        let mut at = 0;
        while at < self.rows.len() {
            let row = &self.rows[at];
            self.positions[row.tag as usize] = at as u8;
            self.terminal |= (row.terminal as u64) << at;
            if row.initial {
                self.initial = Tag(row.tag);
            }
            at += 1;
        }
    }

    const fn place_edges(&mut self) {
        let mut at = 0;
        while at < self.rows.len() {
            let row = &self.rows[at];
            self.forward[at] = self.set_of(row.forward);
            self.back[at] = self.set_of(row.back);
            self.retry[at] = self.set_of(row.retry);
            self.moves[at] = self.forward[at] | self.back[at] | self.retry[at];
            at += 1;
        }
    }

    const fn walk_edges(&mut self) {
        // `unknown` joins every open state to every other, so a walk through it proves nothing.
        let unknown = if let Some(tag) = self.unknown { self.set_of(&[tag.0]) } else { 0 };
        let mut at = 0;
        while at < self.rows.len() {
            self.ahead[at] = walk(&self.forward, at, self.terminal | unknown);
            self.follows[at] = walk(&self.moves, at, self.terminal | unknown);
            self.reaches[at] = walk(&self.moves, at, unknown);
            at += 1;
        }
    }

    const fn find_advances(&mut self) {
        let mut from = 0;
        while from < self.rows.len() {
            let mut to = 0;
            while to < self.rows.len() && !has(self.terminal, from) {
                let one_way = has(self.follows[from], to) && !has(self.follows[to], from);
                let advances = has(self.terminal | self.ahead[from], to) || one_way;
                self.advances[from] |= (advances as u64) << to;
                to += 1;
            }
            from += 1;
        }
    }

    const fn set_of(&self, mut tags: &[u8]) -> u64 {
        let mut set = 0;
        while let [tag, rest @ ..] = tags {
            let at = self.position(Tag(*tag));
            if at < MAX_STATES {
                set |= 1 << at;
            }
            tags = rest;
        }
        set
    }
}

/// The states that one or more `edges` lead to from `start`. It enters `stops` but goes no further.
const fn walk(edges: &Relation, start: usize, stops: u64) -> u64 {
    let (mut seen, mut done) = (edges[start], stops);
    while seen & !done != 0 {
        let next = (seen & !done).trailing_zeros();
        seen |= edges[next as usize];
        done |= 1 << next;
    }
    seen
}

#[inline]
const fn has(set: u64, position: usize) -> bool {
    position < MAX_STATES && (set >> position) & 1 == 1
}

#[inline]
const fn relates(relation: &Relation, from: usize, to: usize) -> bool {
    from < MAX_STATES && has(relation[from], to)
}

/// The engine's questions. Each has an answer for a tag that the machine lacks.
impl Machine {
    #[inline]
    pub(crate) const fn position(&self, tag: Tag) -> usize {
        self.positions[tag.0 as usize] as usize
    }

    #[inline]
    pub(crate) const fn initial(&self) -> Tag {
        self.initial
    }

    /// The state for "cannot tell", which only the standard machine has.
    #[inline]
    pub(crate) const fn unknown(&self) -> Option<Tag> {
        self.unknown
    }

    /// Whether it is the standard lifecycle, and not an application's own machine.
    #[inline]
    pub(crate) const fn is_standard(&self) -> bool {
        self.unknown.is_some()
    }

    /// Whether a state's data is the reason for an ending, and no value of the application's.
    #[inline]
    pub(crate) const fn holds_reason(&self, tag: Tag) -> bool {
        has(self.reasons, self.position(tag))
    }

    #[inline]
    pub(crate) fn tags(&self) -> impl Iterator<Item = Tag> + use<> {
        self.rows.iter().map(|row| Tag(row.tag))
    }

    #[inline]
    pub(crate) const fn contains(&self, tag: Tag) -> bool {
        self.position(tag) < MAX_STATES
    }

    #[inline]
    pub(crate) const fn name_of(&self, tag: Tag) -> &'static str {
        if self.contains(tag) { self.rows[self.position(tag)].name } else { "?" }
    }

    #[inline]
    pub(crate) const fn is_terminal(&self, tag: Tag) -> bool {
        has(self.terminal, self.position(tag))
    }

    #[inline]
    pub(crate) const fn edge(&self, from: Tag, to: Tag) -> Option<EdgeKind> {
        let (from, to) = (self.position(from), self.position(to));
        if relates(&self.forward, from, to) {
            Some(EdgeKind::Forward)
        } else if relates(&self.back, from, to) {
            Some(EdgeKind::Back)
        } else if relates(&self.retry, from, to) {
            Some(EdgeKind::Retry)
        } else {
            None
        }
    }

    #[inline]
    pub(crate) const fn has_retry(&self, tag: Tag) -> bool {
        self.contains(tag) && self.retry[self.position(tag)] != 0
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn endings_with_retry(&self) -> impl Iterator<Item = Tag> {
        self.tags().filter(|tag| self.is_terminal(*tag) && self.has_retry(*tag))
    }

    /// Whether forward edges alone lead from one state to the other.
    #[inline]
    pub(crate) const fn ahead(&self, from: Tag, to: Tag) -> bool {
        relates(&self.ahead, self.position(from), self.position(to))
    }

    /// Whether edges of any kind lead from one state to the other, with no ending in between.
    #[inline]
    pub(crate) const fn follows(&self, from: Tag, to: Tag) -> bool {
        relates(&self.follows, self.position(from), self.position(to))
    }

    /// Like [`follows`](Self::follows), but an ending's retry edges count too.
    #[inline]
    pub(crate) const fn reaches(&self, from: Tag, to: Tag) -> bool {
        relates(&self.reaches, self.position(from), self.position(to))
    }
}
