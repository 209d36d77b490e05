//! The promise: reorder a legal history, repeat any part and lose anything but its last report, and
//! the operation ends in the same state, where delivering it all again changes nothing.

use std::collections::HashSet;

use lifecycle_core::{EdgeKind, Lifecycle, Operation, Report, State, States};

use crate::support::*;

/// What a source puts on its reports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    Sequence,
    TimeAndEvent,
    SequenceAndAttempt,
    Attempt,
}

impl Habit {
    pub const ALL: [Self; 4] =
        [Self::Sequence, Self::TimeAndEvent, Self::SequenceAndAttempt, Self::Attempt];

    pub fn names_attempts(self) -> bool {
        matches!(self, Self::SequenceAndAttempt | Self::Attempt)
    }

    /// Whether the promise covers a history that takes such an edge.
    pub fn covers(self, kind: EdgeKind, from_ending: bool) -> bool {
        (self.names_attempts() || !from_ending) && (self, kind) != (Self::Attempt, EdgeKind::Back)
    }

    pub fn report<J: Lifecycle>(self, number: u64, step: Step) -> Report<'static, J> {
        let report = report(J::State::from_tag(step.tag).unwrap())
            .attempt(self.names_attempts().then_some(step.attempt));
        match self {
            Self::Sequence | Self::SequenceAndAttempt => report.sequence(number),
            Self::TimeAndEvent => report.source_time(at(number)).event(number.to_string()),
            Self::Attempt => report,
        }
    }
}

/// Where the work really is, at one point of its history.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub tag: u8,
    pub attempt: u32,
}

/// Explores every order, loss and repetition, and returns one of the operations that result.
///
/// It finds each distinct operation that the earlier reports can make, until no delivery makes a new
/// one. The last report must take all of them to one state, which no report may then change.
pub fn settle<J: Lifecycle + Default>(history: &[Report<'_, J>]) -> Operation<J> {
    let (last, earlier) = history.split_last().unwrap();
    let mut waiting = vec![accepted::<J>()];
    let mut seen = HashSet::from([bytes(&waiting[0])]);
    let mut settled: Option<Operation<J>> = None;
    while let Some(mut op) = waiting.pop() {
        for report in earlier {
            let mut next = op.clone();
            next.observe(report).unwrap();
            if seen.insert(bytes(&next)) {
                waiting.push(next);
            }
        }
        assert!(seen.len() < 1000, "repeats keep changing the operation: {history:#?}");
        op.observe(last).unwrap();
        let before = bytes(&op);
        history.iter().for_each(|report| _ = op.observe(report).unwrap());
        assert!(bytes(&op) == before, "a second delivery changed {op:?}: {history:#?}");
        assert_eq!(op.state().name(), last.state().name(), "{history:#?}");
        let first = settled.get_or_insert_with(|| op.clone());
        assert_eq!(op.attempt(), first.attempt(), "{history:#?}");
    }
    settled.unwrap()
}

pub fn assert_promise<J: Lifecycle + Default>(habit: Habit, history: &[Step]) {
    let reports: Vec<_> = (1..).zip(history).map(|(n, step)| habit.report::<J>(n, *step)).collect();
    let attempt = if habit.names_attempts() { history[history.len() - 1].attempt } else { 1 };
    assert_eq!(settle(&reports).attempt(), attempt, "{habit:?} {history:?}");
}

/// What a standard job can report next: the same again, a declared move, or `unknown`, after which
/// it goes on from the state that it was really in.
fn next_steps(habit: Habit, history: &[Step]) -> Vec<Step> {
    let unknown = State::Unknown.tag();
    let known = history.iter().rfind(|step| step.tag != unknown);
    let here = known.copied().unwrap_or(Step { tag: State::Accepted.tag(), attempt: 1 });
    let has_ended = State::from_tag(here.tag).unwrap().is_terminal();
    let moves = State::MACHINE
        .edges()
        .filter(|edge| edge.from().tag() == here.tag && habit.covers(edge.kind(), has_ended))
        .filter(|edge| habit != Habit::Attempt || edge.to().tag() != unknown)
        .map(|edge| Step {
            tag: edge.to().tag(),
            attempt: here.attempt + u32::from(edge.kind() == EdgeKind::Retry),
        });
    moves.chain((!has_ended).then_some(here)).collect()
}

/// Checks every history of up to five reports that begins with `history`, and counts them.
fn check_all(habit: Habit, history: &mut Vec<Step>) -> usize {
    let mut count = 0;
    for step in next_steps(habit, history) {
        history.push(step);
        assert_promise::<Export>(habit, history);
        count += 1 + if history.len() < 5 { check_all(habit, history) } else { 0 };
        history.pop();
    }
    count
}

#[test]
fn it_holds_for_every_short_history_with_sequence_numbers() {
    assert_eq!(check_all(Habit::Sequence, &mut Vec::new()), 3162);
}

#[test]
fn it_holds_for_every_short_history_with_times_and_event_ids() {
    assert_eq!(check_all(Habit::TimeAndEvent, &mut Vec::new()), 3162);
}

#[test]
fn it_holds_for_every_short_history_with_sequence_numbers_and_attempts() {
    assert_eq!(check_all(Habit::SequenceAndAttempt, &mut Vec::new()), 3717);
}

#[test]
fn it_holds_for_every_short_history_with_attempts_alone() {
    assert_eq!(check_all(Habit::Attempt, &mut Vec::new()), 678);
}

#[test]
fn outside_it_a_source_that_goes_on_after_failing_must_number_its_attempts() {
    let mut op = export_after([report(State::Failed).sequence(1)]);
    op.observe(report(State::Completed).sequence(2)).unwrap();
    assert_eq!(op.state(), State::Failed);
    assert_eq!(op.history().last().unwrap().conflict(), Some((State::Completed, 1)));
}
