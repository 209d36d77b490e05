//! Jobs, a clock, and the two assertions that most tests are made of.

use std::{fmt::Debug, time::Duration};

use lifecycle_core::{
    By, Error, ErrorKind, Lifecycle, Operation, Outcome, Pause, Reason, Report, Standard, State,
    States, Timestamp,
};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "export", output = String, checkpoint = u32)]
pub struct Export;

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "race", output = String, checkpoint = u32, speculative)]
pub struct Race;

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "one-shot", output = String, checkpoint = u32, max_retries = 0)]
pub struct OneShot;

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "two-retries", output = String, checkpoint = u32, max_retries = 2)]
pub struct TwoRetries;

pub const DONE: Outcome = Outcome::Applied(Reason::Command);

/// A time, so many seconds into the test.
pub fn at(seconds: u64) -> Timestamp {
    Timestamp::from_unix_micros(1_800_000_000_000_000) + Duration::from_secs(seconds)
}

pub fn by(actor: &str) -> By<'_> {
    By::new(actor).at(at(0))
}

pub fn worker() -> By<'static> {
    by("worker-1")
}

pub fn report<'a, J: Lifecycle>(state: J::State) -> Report<'a, J> {
    Report::new(state, by("provider"))
}

pub fn accepted<J: Lifecycle + Default>() -> Operation<J> {
    J::default().accept("op-1", by("api")).unwrap().erase()
}

/// An operation that commands have taken to `state`, in its first attempt.
pub fn job_in<J: Standard<Output = String> + Default>(state: State) -> Operation<J> {
    let op = J::default().accept("op-1", by("api")).unwrap();
    let running = op.clone().start(worker()).unwrap();
    match state {
        State::Accepted => op.erase(),
        State::Queued => op.enqueue(by("api")).unwrap().erase(),
        State::Running => running.erase(),
        State::AwaitingApproval => running.pause(Pause::approval(), worker()).unwrap().erase(),
        State::Completed => running.complete("orders.csv".into(), worker()).unwrap().erase(),
        State::Failed => running.fail("the disk is full", worker()).unwrap().erase(),
        State::Canceled => running.cancel(by("owner")).unwrap().erase(),
        State::Unknown => running.mark_unknown(by("watchdog")).unwrap().erase(),
    }
}

pub fn export_in(state: State) -> Operation<Export> {
    job_in(state)
}

/// An operation that has applied each of these reports.
#[track_caller]
pub fn after<'a, J: Lifecycle + Default>(
    reports: impl IntoIterator<Item = Report<'a, J>>,
) -> Operation<J> {
    let mut op = accepted();
    for report in reports {
        let outcome = op.observe(&report).unwrap();
        assert!(outcome.is_applied(), "{report:?} was {outcome}");
    }
    op
}

pub fn export_after<'a>(
    reports: impl IntoIterator<Item = Report<'a, Export>>,
) -> Operation<Export> {
    after(reports)
}

pub fn bytes<J: Lifecycle, S>(op: &Operation<J, S>) -> Vec<u8> {
    op.to_bytes().unwrap()
}

pub trait Expect<J: Lifecycle> {
    /// Asserts a report's outcome, and that it wrote just what such an outcome writes.
    fn takes(&mut self, report: Report<'_, J>, expected: Outcome);

    /// Asserts that a call fails in this way and changes nothing. Returns the message.
    fn refuses<T: Debug>(
        &mut self,
        kind: ErrorKind,
        call: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> String;
}

impl<J: Lifecycle> Expect<J> for Operation<J> {
    #[track_caller]
    fn takes(&mut self, report: Report<'_, J>, expected: Outcome) {
        let before = self.clone();
        assert_eq!(self.observe(&report).unwrap(), expected, "{report:?} to {before:?}");
        let (entries, writes) = match expected {
            Outcome::Applied(_) | Outcome::Conflict(_) => (1, true),
            Outcome::Confirmed(_) => (0, true),
            Outcome::Duplicate(_) | Outcome::Stale(_) | Outcome::Illegal(_) => (0, false),
        };
        assert_eq!(self.entry_count() - before.entry_count(), entries);
        assert_eq!(bytes(self) != bytes(&before), writes);
        if !expected.is_applied() {
            let position = |op: &Self| (op.state().name(), op.attempt());
            assert_eq!(position(self), position(&before));
        } else if expected.reason() != Reason::CancelRequested {
            assert_eq!(self.state().name(), report.state().name());
        }
    }

    #[track_caller]
    fn refuses<T: Debug>(
        &mut self,
        kind: ErrorKind,
        call: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> String {
        let before = bytes(self);
        let error = call(self).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(bytes(self) == before, "the refusal changed the operation: {error}");
        error.to_string()
    }
}
