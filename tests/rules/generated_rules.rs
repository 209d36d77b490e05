//! Timeouts and strict paths on machines of many shapes.

use std::{sync::Arc, time::Duration};

use lifecycle_core::{
    Action, Clock, EdgeKind, Lifecycle, ManualClock, MemoryStore, Outcome, Reason, States,
    Timestamp, Tracker, block_on,
    types::{Machine, OwnStates},
};

use crate::{
    shapes::{Job, tag_of},
    support::{accepted, at, report},
};

const MINUTE: Duration = Duration::from_mins(1);

/// Adds up what `$check` counts on each machine that has rules.
macro_rules! on_each_machine {
    ($check:ident) => { on_each_machine!($check: 100 101 102 103 104 105 106 107 108 109 110 111) };
    ($check:ident: $($seed:literal)+) => { 0 $(+ $check::<Job<$seed>>())+ };
}

/// A move to the state with this tag, and when it was due if a timeout made it.
type Move = (u8, Option<Timestamp>);

/// Commands, each with the minute at which it is given, and the moves that must come of them.
fn script(machine: &Machine, minutes: u64, rng: &mut fastrand::Rng) -> (Vec<(u64, u8)>, Vec<Move>) {
    let (mut commands, mut moves, mut here, mut since) = (Vec::new(), Vec::new(), tag_of(0), 0);
    for minute in 1..=minutes {
        let from = |tag| machine.edges().filter(move |edge| edge.from().tag() == tag);
        if let Some(edge) =
            from(here).find(|it| it.timeout() == Some(MINUTE * (minute - since) as u32))
        {
            (here, since) = (edge.to().tag(), minute);
            moves.push((here, Some(at(0) + MINUTE * minute as u32)));
        }
        let edges: Vec<_> = from(here).filter(|edge| edge.kind() != EdgeKind::Retry).collect();
        if let Some(edge) = rng.choice(edges).filter(|_| rng.u8(..25) == 0) {
            (here, since) = (edge.to().tag(), minute);
            commands.push((minute, here));
            moves.push((here, None));
        }
    }
    (commands, moves)
}

/// Counts the timeouts that fired.
fn sweep_in_every_way<J: Lifecycle<State: OwnStates> + Default>() -> usize {
    const MINUTES: u64 = 120;
    let (mut rng, mut fired) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..12 {
        let (commands, expected) = script(J::State::MACHINE, MINUTES, &mut rng);
        // In tenths, how likely each of two hosts is to sweep in a minute.
        for chances in [[0, 0], [10, 0], [2, 2]] {
            let (store, clock) = (Arc::new(MemoryStore::new()), ManualClock::new(at(0)));
            let hosts = [(); 2].map(|()| Tracker::new(store.clone()).with_clock(clock.clone()));
            block_on(hosts[0].create("op", &J::default(), "api")).unwrap();
            for minute in 1..=MINUTES {
                clock.advance(MINUTE);
                let command = commands.iter().find(|(at, _)| *at == minute);
                let is_needed = command.is_some() || minute == MINUTES;
                for (host, chance) in hosts.iter().zip(chances) {
                    if is_needed || rng.u8(..10) < chance {
                        assert!(block_on(host.sweep("sweeper")).unwrap().failures().is_empty());
                    }
                }
                if let Some((_, to)) = command {
                    let to = || J::State::from_tag(*to).unwrap();
                    block_on(hosts[1].update("op", |op| op.move_to(to(), "api"))).unwrap();
                }
            }
            let op = block_on(hosts[0].get_with_history("op")).unwrap();
            let moves = op.history().skip(1).map(|entry| {
                (
                    entry.state().tag(),
                    entry.timeout_at().filter(|_| entry.action() == Action::Timeout),
                )
            });
            assert_eq!(moves.collect::<Vec<_>>(), expected, "{chances:?} {commands:?}");
            assert!(op.due_at().is_none_or(|due| due > clock.now()));
        }
        fired += expected.iter().filter(|(_, due)| due.is_some()).count();
    }
    fired
}

#[test]
fn each_timeout_fires_once_however_it_is_swept_and_never_for_a_stay_that_was_left() {
    assert!(on_each_machine!(sweep_in_every_way) > 200);
}

fn has_path(machine: &Machine, from: u8, to: u8) -> bool {
    let mut reached = vec![from];
    while let Some(edge) = machine
        .edges()
        .find(|it| reached.contains(&it.from().tag()) && !reached.contains(&it.to().tag()))
    {
        reached.push(edge.to().tag());
    }
    reached.contains(&to)
}

/// Counts the reports that were refused for want of a path.
fn report_anything<J: Lifecycle + Default>() -> usize {
    let (mut rng, mut refused, machine) = (fastrand::Rng::with_seed(5), 0, J::State::MACHINE);
    for _ in 0..200 {
        let mut op = accepted::<J>();
        for _ in 0..8 {
            let (before, state) = (op.state().tag(), J::State::all().collect::<Vec<_>>());
            let report = report(rng.choice(state).unwrap())
                .sequence(rng.bool().then(|| rng.u64(1..9)))
                .attempt(rng.bool().then(|| rng.u32(1..4)))
                .source(["a", "b"][rng.usize(..2)]);
            let outcome = if rng.u8(..5) == 0 { op.refresh(&report) } else { op.observe(&report) };
            refused += usize::from(outcome.unwrap() == Outcome::Conflict(Reason::NoPath));
            assert!(has_path(machine, before, op.state().tag()), "{op}\n{}", machine.mermaid());
        }
    }
    refused
}

#[test]
fn under_strict_no_reports_make_a_move_that_has_no_path() {
    assert!(on_each_machine!(report_anything) > 100);
}
