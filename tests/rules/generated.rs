//! The promise on machines of many shapes, strict or not.

use lifecycle_core::{EdgeKind, Operation, Report, States, types::Machine};

use crate::{
    promise::{Habit, Step, assert_promise},
    shapes::{FIRST_WITH_RULES, Generated, Job, WithData, tag_of, with_marker},
    support::{accepted, bytes},
};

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
            if SEED >= FIRST_WITH_RULES && habit != Habit::Attempt {
                let newest = (0..history.len()).rfind(|n| counts(*n) && history[*n].tag == tag);
                assert_eq!(kept, newest, "{habit:?} {history:?} {order:?}");
            }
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

const MACHINES: [(&Machine, Check); 52] = machines!(
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20
    21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40
    100 101 102 103 104 105 106 107 108 109 110 111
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
    let count = |is_awkward: fn(&lifecycle_core::types::Edge) -> bool| {
        MACHINES.iter().filter(|(machine, _)| machine.edges().any(|edge| is_awkward(&edge))).count()
    };
    assert!(count(|edge| edge.kind() == EdgeKind::Back) >= 20);
    assert!(count(|edge| edge.from().is_terminal()) >= 10);
    assert!(count(|edge| edge.to().is_initial()) >= 10);
    assert!(count(|edge| edge.from().tag() == edge.to().tag()) >= 5);
}
