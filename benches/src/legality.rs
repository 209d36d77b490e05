//! Is this move legal? Each contender has the standard graph without `unknown`, is offered the same
//! random moves, makes the legal ones, and counts them.

use std::hint::black_box;

use lifecycle_core::{State, States};

use crate::measure::{Result, Row, Target, Unit, medians, nanos_each};

const JOBS: usize = 25_000;
const MOVES: usize = 8;

/// Endings are rarer than the rest, so that most jobs last a few moves.
const TARGETS: [State; 12] = {
    use State::*;
    [
        Accepted,
        Queued,
        Queued,
        Queued,
        Running,
        Running,
        Running,
        AwaitingApproval,
        AwaitingApproval,
        Completed,
        Failed,
        Canceled,
    ]
};

fn ours(moves: &[State]) -> usize {
    let mut state = State::Accepted;
    let legal = moves.iter().filter(|next| {
        let is_legal = state.can_move_to(**next);
        state = if is_legal { **next } else { state };
        is_legal
    });
    legal.count()
}

fn by_hand(moves: &[State]) -> usize {
    use State::*;
    let mut state = Accepted;
    let legal = moves.iter().filter(|next| {
        let is_legal = matches!(
            (state, **next),
            (Accepted, Queued | Running | AwaitingApproval | Failed | Canceled)
                | (Queued, Running | AwaitingApproval | Failed | Canceled)
                | (Running, AwaitingApproval | Completed | Failed | Canceled | Queued)
                | (AwaitingApproval, Failed | Canceled | Queued | Running)
                | (Failed, Queued)
        );
        state = if is_legal { **next } else { state };
        is_legal
    });
    legal.count()
}

mod with_rust_fsm {
    use lifecycle_core::State;

    rust_fsm::state_machine! {
        #[state_machine(input(lifecycle_core::State))]
        job(Accepted)

        Accepted => { Queued => Queued, Running => Running, AwaitingApproval => Awaiting, Failed => Failed, Canceled => Canceled },
        Queued => { Running => Running, AwaitingApproval => Awaiting, Failed => Failed, Canceled => Canceled },
        Running => { AwaitingApproval => Awaiting, Completed => Completed, Failed => Failed, Canceled => Canceled, Queued => Queued },
        Awaiting => { Failed => Failed, Canceled => Canceled, Queued => Queued, Running => Running },
        Failed(Queued) => Queued,
    }

    pub fn run(moves: &[State]) -> usize {
        let mut machine = job::StateMachine::new();
        moves.iter().filter(|next| machine.consume(next).is_ok()).count()
    }
}

#[expect(dead_code, reason = "nothing leads to `Unborn`")]
mod with_smlang {
    use lifecycle_core::State;

    smlang::statemachine! {
        derive_events: [Clone, Copy],
        transitions: {
            *Accepted + Enqueue = Queued,
            Running | Awaiting | Failed + Enqueue = Queued,
            Accepted | Queued | Awaiting + Start = Running,
            Accepted | Queued | Running + Pause = Awaiting,
            Running + Complete = Completed,
            Accepted | Queued | Running | Awaiting + Fail = Failed,
            Accepted | Queued | Running | Awaiting + Cancel = Canceled,
            // Only declares the event: nothing leads to this state.
            Unborn + Accept = Accepted,
        }
    }

    struct Context;

    impl StateMachineContext for Context {}

    pub fn event(target: &State) -> Events {
        match target {
            State::Queued => Events::Enqueue,
            State::Running => Events::Start,
            State::AwaitingApproval => Events::Pause,
            State::Completed => Events::Complete,
            State::Failed => Events::Fail,
            State::Canceled => Events::Cancel,
            State::Accepted | State::Unknown => Events::Accept,
        }
    }

    pub fn run(moves: &[Events]) -> usize {
        let mut machine = StateMachine::new(Context);
        moves.iter().filter(|event| machine.process_event(**event).is_ok()).count()
    }
}

mod with_statig {
    use lifecycle_core::State as Move;
    use statig::prelude::*;

    #[derive(Default)]
    struct Job {
        legal: usize,
    }

    impl Job {
        fn go(&mut self, state: State) -> Outcome<State> {
            self.legal += 1;
            Transition(state)
        }
    }

    #[state_machine(initial = "State::accepted()")]
    impl Job {
        #[state]
        fn accepted(&mut self, event: &Move) -> Outcome<State> {
            match event {
                Move::Queued => self.go(State::queued()),
                Move::Running => self.go(State::running()),
                Move::AwaitingApproval => self.go(State::awaiting()),
                Move::Failed => self.go(State::failed()),
                Move::Canceled => self.go(State::over()),
                _ => Handled,
            }
        }

        #[state]
        fn queued(&mut self, event: &Move) -> Outcome<State> {
            match event {
                Move::Running => self.go(State::running()),
                Move::AwaitingApproval => self.go(State::awaiting()),
                Move::Failed => self.go(State::failed()),
                Move::Canceled => self.go(State::over()),
                _ => Handled,
            }
        }

        #[state]
        fn running(&mut self, event: &Move) -> Outcome<State> {
            match event {
                Move::Queued => self.go(State::queued()),
                Move::AwaitingApproval => self.go(State::awaiting()),
                Move::Failed => self.go(State::failed()),
                Move::Completed | Move::Canceled => self.go(State::over()),
                _ => Handled,
            }
        }

        #[state]
        fn awaiting(&mut self, event: &Move) -> Outcome<State> {
            match event {
                Move::Queued => self.go(State::queued()),
                Move::Running => self.go(State::running()),
                Move::Failed => self.go(State::failed()),
                Move::Canceled => self.go(State::over()),
                _ => Handled,
            }
        }

        #[state]
        fn failed(&mut self, event: &Move) -> Outcome<State> {
            if *event == Move::Queued { self.go(State::queued()) } else { Handled }
        }

        #[state]
        fn over() -> Outcome<State> {
            Handled
        }
    }

    pub fn run(moves: &[Move]) -> usize {
        let mut machine = Job::default().uninitialized_state_machine().init();
        moves.iter().for_each(|event| machine.handle(event));
        machine.legal
    }
}

fn time<E>(moves: &[E], expected: usize, job: impl Fn(&[E]) -> usize) -> Result<f64> {
    nanos_each(moves.len(), || {
        let legal: usize = black_box(moves).chunks(MOVES).map(job).sum();
        if legal == expected { Ok(()) } else { Err("the contenders' graphs differ".into()) }
    })
}

pub fn run() -> Result<Vec<Row>> {
    let mut random = fastrand::Rng::with_seed(1);
    let moves: Vec<State> =
        (0..JOBS * MOVES).map(|_| TARGETS[random.usize(..TARGETS.len())]).collect();
    let events: Vec<_> = moves.iter().map(with_smlang::event).collect();
    let legal = moves.chunks(MOVES).map(by_hand).sum();
    let [ours, peers @ ..] = medians(
        41,
        [
            &mut || time(&moves, legal, ours),
            &mut || time(&moves, legal, by_hand),
            &mut || time(&moves, legal, with_statig::run),
            &mut || time(&moves, legal, with_rust_fsm::run),
            &mut || time(&events, legal, with_smlang::run),
        ],
    )?;
    let peers = ["a hand-written match", "statig", "rust-fsm", "smlang"].into_iter().zip(peers);
    let row = |peer| Row::new("Is this move legal?", Unit::Nanos, ours, peer, Target::AtMost(1.0));
    Ok(peers.map(row).collect())
}
