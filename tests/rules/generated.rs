//! The promise on machines of many shapes. A machine is a constant, so each seed makes its tables
//! at compile time, and hands them to the same constructor that the derive uses.

use lifecycle_core::{
    __private::{Row, own_machine},
    EdgeKind, Lifecycle, Machine, Marker, Operation, OwnStates, Report, Schema, States,
};
use serde::{Deserialize, Serialize};

use crate::{
    promise::{Habit, Step, assert_promise},
    support::{accepted, bytes},
};

const MAX: usize = 8;
const NAMES: [&str; MAX] = ["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"];
const FORWARD: usize = 0;
const BACK: usize = 1;
const RETRY: usize = 2;

/// Tags are sparse and out of order, as they are in a machine that has been edited.
const fn tag_of(state: usize) -> u8 {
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
}

/// A state of the machine that `SEED` makes.
struct Generated<const SEED: u64>(usize);

impl<const SEED: u64> Generated<SEED> {
    const GRAPH: &'static Graph = &Graph::new(SEED);
    const ROWS: &'static [Row] = &Self::GRAPH.rows();
}

impl<const SEED: u64> States for Generated<SEED> {
    const MACHINE: &'static Machine =
        &own_machine("Generated", Self::ROWS.split_at(Self::GRAPH.size).0);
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
struct WithData<const SEED: u64, const STATE: usize>;

impl<const SEED: u64, const STATE: usize> Marker for WithData<SEED, STATE> {
    type State = Generated<SEED>;
    type Data = usize;
    const TAG: u8 = tag_of(STATE);
    const DATA: Option<Schema<usize>> = Some(Schema::new());
}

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

/// Delivers every report, some with data, in many orders and with repeats.
fn assert_data_arrives<const SEED: u64>(habit: Habit, history: &[Step]) {
    let mut rng = fastrand::Rng::with_seed(SEED + history.len() as u64);
    let has_data: Vec<bool> =
        history.iter().map(|step| step.tag != tag_of(0) && rng.u8(..4) > 0).collect();
    let reports: Vec<Report<Job<SEED>>> = (0..history.len())
        .map(|n| match habit.report(n as u64 + 1, history[n]) {
            report if has_data[n] => with_marker!(history[n].tag, M => report.data::<M<SEED>>(&n)),
            report => report,
        })
        .collect();
    let last_attempt = history[history.len() - 1].attempt;
    // A source that names no attempts seems to make only one.
    let counts =
        |n: usize| has_data[n] && (history[n].attempt == last_attempt || !habit.names_attempts());
    let mut order: Vec<usize> = (0..history.len()).collect();
    for _ in 0..12 {
        rng.shuffle(&mut order);
        let mut op: Operation<Job<SEED>> = accepted();
        for &n in &order {
            op.observe(&reports[n]).unwrap();
            if rng.bool() {
                op.observe(&reports[order[0]]).unwrap();
            }
        }
        for tag in (0..history.len()).filter(|n| counts(*n)).map(|n| history[n].tag) {
            let kept = with_marker!(tag, M => op.data::<M<SEED>>().unwrap());
            assert!(
                kept.is_some_and(|n| counts(n) && history[n].tag == tag),
                "{habit:?} {history:?} {order:?}"
            );
        }
        let before = bytes(&op);
        reports.iter().for_each(|report| _ = op.observe(report).unwrap());
        assert!(
            bytes(&op) == before,
            "a second delivery changed it: {habit:?} {history:?} {order:?}"
        );
    }
}

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "generated", states = Generated<SEED>)]
struct Job<const SEED: u64>;

/// A walk of up to six reports along the edges that the promise covers.
fn random_history(machine: &Machine, habit: Habit, rng: &mut fastrand::Rng) -> Vec<Step> {
    let mut history = vec![Step { tag: tag_of(0), attempt: 1 }];
    for _ in 0..rng.usize(1..=5) {
        let here = history[history.len() - 1];
        let edges: Vec<_> = machine
            .edges()
            .filter(|edge| edge.from().tag() == here.tag)
            .filter(|edge| habit.covers(edge.kind(), edge.from().is_terminal()))
            .collect();
        let Some(edge) = rng.choice(edges) else { break };
        let attempt = here.attempt + u32::from(edge.kind() == EdgeKind::Retry);
        history.push(Step { tag: edge.to().tag(), attempt });
    }
    history
}

type Check = fn(Habit, &[Step]);

macro_rules! machines {
    ($($seed:literal)+) => {
        [$((Generated::<$seed>::MACHINE, (|habit, history| {
            assert_promise::<Job<$seed>>(habit, history);
            assert_data_arrives::<$seed>(habit, history);
        }) as Check)),+]
    };
}

const MACHINES: [(&Machine, Check); 40] = machines!(
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20
    21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40
);

#[test]
fn the_promise_holds_on_generated_machines() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (machine, check) in MACHINES {
        println!("{}", machine.mermaid());
        for habit in Habit::ALL {
            (0..40).for_each(|_| check(habit, &random_history(machine, habit, &mut rng)));
        }
    }
}

#[test]
fn the_generated_machines_have_the_awkward_shapes() {
    let count = |is_awkward: fn(&lifecycle_core::Edge) -> bool| {
        MACHINES.iter().filter(|(machine, _)| machine.edges().any(|edge| is_awkward(&edge))).count()
    };
    assert!(count(|edge| edge.kind() == EdgeKind::Back) >= 20);
    assert!(count(|edge| edge.from().is_terminal()) >= 10);
    assert!(count(|edge| edge.to().is_initial()) >= 10);
    assert!(count(|edge| edge.from().tag() == edge.to().tag()) >= 5);
}
