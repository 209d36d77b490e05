//! Machines of many shapes. A machine is a constant, so each seed makes its tables at compile time,
//! and hands them to the same constructor that the derive uses.

use std::time::Duration;

use lifecycle_core::{
    __private::{Row, Rules, own_machine},
    Lifecycle, Schema, States,
    types::{Machine, Marker, OwnStates},
};
use serde::{Deserialize, Serialize};

/// From this seed on a machine is strict, has timeouts, and keeps each state's latest data.
pub const FIRST_WITH_RULES: u64 = 100;
const MAX: usize = 8;
const NAMES: [&str; MAX] = ["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"];
const FORWARD: usize = 0;
const BACK: usize = 1;
const RETRY: usize = 2;

/// Tags are sparse and out of order, as they are in a machine that has been edited.
pub const fn tag_of(state: usize) -> u8 {
    (state * 101 + 7) as u8
}

/// A graph that the derive would accept: state 0 is initial, and forward edges lead upwards.
struct Graph {
    random: u64,
    size: usize,
    terminal: [bool; MAX],
    joined: [[bool; MAX]; MAX],
    /// By state and kind of edge: the targets' tags, and how many there are.
    targets: [[([u8; MAX], usize); 3]; MAX],
}

impl Graph {
    const fn new(seed: u64) -> Self {
        let mut graph = Self {
            random: seed,
            size: 0,
            terminal: [false; MAX],
            joined: [[false; MAX]; MAX],
            targets: [[([0; MAX], 0); 3]; MAX],
        };
        graph.size = 3 + graph.below(MAX - 2);
        let mut state = 1;
        while state < graph.size {
            graph.terminal[state] = state == graph.size - 1 || graph.below(4) == 0;
            let from = graph.open_state_below(state);
            let kind = [FORWARD, FORWARD, FORWARD, BACK, RETRY][graph.below(5)];
            graph.join(from, state, kind);
            state += 1;
        }
        while state > 0 {
            state -= 1;
            graph.add_edges_from(state);
        }
        graph
    }

    const fn add_edges_from(&mut self, from: usize) {
        if !self.terminal[from] {
            let to = from + 1 + self.below(self.size - from - 1);
            self.join(from, to, FORWARD);
        }
        let mut to = 0;
        while to < self.size {
            match self.below(8) {
                0 => self.join(from, to, RETRY),
                1 | 2 if !self.terminal[from] && to < from => self.join(from, to, BACK),
                1 if !self.terminal[from] && to > from => self.join(from, to, FORWARD),
                _ => {}
            }
            to += 1;
        }
    }

    const fn join(&mut self, from: usize, to: usize, kind: usize) {
        if !self.joined[from][to] {
            let (tags, count) = &mut self.targets[from][kind];
            tags[*count] = tag_of(to);
            *count += 1;
            self.joined[from][to] = true;
        }
    }

    const fn open_state_below(&mut self, limit: usize) -> usize {
        loop {
            let state = self.below(limit);
            if !self.terminal[state] {
                return state;
            }
        }
    }

    const fn below(&mut self, limit: usize) -> usize {
        self.random = (self.random ^ self.random >> 29).wrapping_mul(0x5851_f42d_4c95_7f2d) ^ 1;
        (self.random >> 40) as usize % limit
    }

    const fn edges(&'static self, from: usize, kind: usize) -> &'static [u8] {
        let (tags, count) = &self.targets[from][kind];
        tags.split_at(*count).0
    }

    const fn row(&'static self, state: usize) -> Row {
        Row {
            name: NAMES[state],
            tag: tag_of(state),
            aliases: &[],
            initial: state == 0,
            terminal: self.terminal[state],
            forward: self.edges(state, FORWARD),
            back: self.edges(state, BACK),
            retry: self.edges(state, RETRY),
        }
    }

    const fn rows(&'static self) -> [Row; MAX] {
        [
            self.row(0),
            self.row(1),
            self.row(2),
            self.row(3),
            self.row(4),
            self.row(5),
            self.row(6),
            self.row(7),
        ]
    }

    const fn rules(&'static self) -> [Rules; MAX] {
        let (mut all, mut state) = ([Rules::NONE; MAX], 0);
        while state < self.size {
            let (forward, back) = (self.edges(state, FORWARD), self.edges(state, BACK));
            let targets = if back.is_empty() { forward } else { back };
            if !targets.is_empty() && state % 4 != 3 {
                all[state].timeout = Some((Duration::from_mins(5 + 7 * state as u64), targets[0]));
            }
            all[state].latest = state > 0;
            state += 1;
        }
        all
    }
}

/// A state of the machine that `SEED` makes.
pub struct Generated<const SEED: u64>(usize);

impl<const SEED: u64> Generated<SEED> {
    const GRAPH: &'static Graph = &Graph::new(SEED);
    const ROWS: &'static [Row] = &Self::GRAPH.rows();
    const RULES: &'static [Rules] = &Self::GRAPH.rules();
}

impl<const SEED: u64> States for Generated<SEED> {
    const MACHINE: &'static Machine = &{
        let machine = own_machine("Generated", Self::ROWS.split_at(Self::GRAPH.size).0);
        if SEED < FIRST_WITH_RULES { machine } else { machine.with_rules(Self::RULES).strict() }
    };
    type Initial = Self;

    fn index(&self) -> usize {
        self.0
    }

    fn from_index(index: usize) -> Option<Self> {
        (index < Self::GRAPH.size).then_some(Self(index))
    }

    fn initial() -> Self {
        Self(0)
    }
}

impl<const SEED: u64> Marker for Generated<SEED> {
    type State = Self;
    type Data = ();
    const TAG: u8 = tag_of(0);
    const DATA: Option<Schema<()>> = None;
}

impl<const SEED: u64> OwnStates for Generated<SEED> {}

/// The marker of a state whose data is the place in the history of the report that brought it.
pub struct WithData<const SEED: u64, const STATE: usize>;

impl<const SEED: u64, const STATE: usize> Marker for WithData<SEED, STATE> {
    type State = Generated<SEED>;
    type Data = usize;
    const TAG: u8 = tag_of(STATE);
    const DATA: Option<Schema<usize>> = Some(Schema::new());
}

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "generated", states = Generated<SEED>)]
pub struct Job<const SEED: u64>;

/// Evaluates `$use` with `$marker` as the marker of the state that has this tag.
macro_rules! with_marker {
    ($tag:expr, $marker:ident => $use:expr) => { with_marker!($tag, $marker => $use; 1 2 3 4 5 6 7) };
    ($tag:expr, $marker:ident => $use:expr; $($state:literal)+) => {
        match $tag {
            $(tag if tag == tag_of($state) => {
                #[allow(non_camel_case_types)]
                type $marker<const SEED: u64> = WithData<SEED, $state>;
                $use
            })+
            _ => unreachable!("the initial state has no data"),
        }
    };
}

pub(crate) use with_marker;
