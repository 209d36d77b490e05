//! One operation, and an independent record of what its callers have been told.

use std::hash::Hash;

use lifecycle_core::{
    Action, By, Claim, Decision, Digest, Effect, EffectOutcome, Error, ErrorKind, Failure, Finding,
    IdempotencyKey, Intent, Lifecycle, Operation, Outcome, Pause, PauseId, PauseReason, Progress,
    Report, Resolution, State, Timestamp,
};
use serde::{Deserialize, Serialize};

use super::{
    Promise,
    runs::Runs,
    step::{Holder, Pausing, Step, Which, Work},
};
use crate::jobs::{HOUR, START, YEAR};

const SEND: Effect<()> = Effect::new("send").takes_up_to(std::time::Duration::ZERO);
const RESEND: Effect<()> =
    Effect::new("send").repeatable_for(YEAR).takes_up_to(std::time::Duration::ZERO);
const QUESTIONS: [&str; 2] = ["first", "second"];
const DIGEST: Digest = Digest::from_bytes([0; 32]);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(
    kind = "searched",
    takeover,
    max_retries = 2,
    deadlines(queued = 1h, silence = 1h, parked = 1h)
)]
pub struct Searched;

#[derive(Clone, Debug)]
pub struct World {
    pub op: Operation<Searched>,
    unguarded: Option<Promise>,
    now: Timestamp,
    reports: u64,
    /// Newest first, as are `pauses`.
    claims: Vec<Claim<Searched>>,
    pauses: Vec<PauseId>,
    /// The kind of the latest pause, until it is resolved or amended away.
    unresolved: Option<Pausing>,
    answered: [bool; 2],
    runs: Runs,
    key: Option<IdempotencyKey>,
    /// When the current attempt may start.
    not_before: Option<Timestamp>,
    retries: u32,
    releases: u32,
    /// Whether the first run under the latest key may be repeated.
    is_repeatable: bool,
    has_new_key: bool,
    has_failed_for_good: bool,
    was_asked_to_stop: bool,
}

/// What a step was told, as far as the promises care.
enum Told {
    Nothing,
    Claimed(Claim<Searched>),
    Paused(Pausing),
    Resolved(PauseId),
    Answered(usize),
    Started,
    Waits,
    Expedited,
    FailedForGood,
    Send(IdempotencyKey),
    Settled(EffectOutcome<()>),
    Revoked,
}

fn ensure(holds: bool, promise: Promise) -> Result<(), Promise> {
    if holds { Ok(()) } else { Err(promise) }
}

impl World {
    pub fn new(unguarded: Option<Promise>) -> Self {
        Self {
            op: Searched.accept("op-1", By::new("api").at(START)).unwrap().erase(),
            unguarded,
            now: START,
            reports: 0,
            claims: Vec::new(),
            pauses: Vec::new(),
            unresolved: None,
            answered: [false; 2],
            runs: Runs::default(),
            key: None,
            not_before: None,
            retries: 0,
            releases: 0,
            is_repeatable: false,
            has_new_key: false,
            has_failed_for_good: false,
            was_asked_to_stop: false,
        }
    }

    /// Leaves out times, numbers and history, which no promise depends on.
    pub fn abstraction(&self) -> impl Hash + Eq + use<> {
        let op = &self.op;
        let is_current = self.claims.first().map(|claim| Some(claim.segment()) == op.segment());
        let fell_silent = op.state() == State::Unknown && op.actor() == "clock";
        (
            (op.state(), op.confirmed_state(), op.attempt().min(3), fell_silent),
            (op.pending_pause().is_some(), op.cancel_request().is_some(), op.due_at().is_some()),
            (op.effects().first().map(|effect| effect.state()), is_current),
            // Late queued work stays due once it is flagged.
            op.history()
                .last()
                .is_some_and(|it| it.overdue() == Some(lifecycle_core::Overdue::Queued)),
            (self.claims.len().min(2), self.pauses.len().min(2)),
            (self.unresolved, self.runs, self.was_asked_to_stop),
            (
                self.answered,
                self.not_before.is_some_and(|time| self.now < time),
                self.releases.min(2),
                self.has_failed_for_good,
            ),
            (op.pending_pause().is_some_and(|it| it.is_callback()), self.is_repeatable),
            (
                self.has_new_key,
                op.answer()
                    .map(|it| it.resolution())
                    .filter(|it| matches!(it, Resolution::Resumed | Resolution::Decided)),
            ),
        )
    }

    /// Takes a step, and checks that it kept every promise.
    pub fn take(&mut self, step: &Step) -> Result<(), Promise> {
        let (was_parked, segment) = (self.op.state() == State::AwaitingApproval, self.op.segment());
        let attempt = self.op.attempt();
        let told = self.ask(step).unwrap_or_else(|refusal| self.ignore(step, &refusal));
        self.check_retries(step, &told, attempt)?;

        let starts_work = matches!(told, Told::Claimed(_) | Told::Send(_))
            || (!step.is_evidence() && self.op.segment().is_some_and(|now| Some(now) != segment));
        self.note(step, told, was_parked)?;

        let state = self.op.state();
        let went_on = matches!(state, State::Queued | State::Running | State::Completed);
        ensure(!(self.unresolved.is_some() && went_on), Promise::OnlyADecisionPassesAnApproval)?;
        // A callback wait is for work that is already with the provider.
        let awaits_work = matches!(state, State::Queued | State::AwaitingApproval)
            && !self.op.pending_pause().is_some_and(|it| it.is_callback());
        ensure(
            !(self.was_asked_to_stop && (starts_work || awaits_work)),
            Promise::NoWorkStartsAfterACancelRequest,
        )?;
        let older_claims = self.claims.get(1..).unwrap_or_default();
        ensure(!older_claims.iter().any(|claim| self.can_write(claim)), Promise::OneClaimWrites)
    }

    /// Checks the promises about when, and how often, the work may be tried again.
    fn check_retries(&mut self, step: &Step, told: &Told, attempt: u32) -> Result<(), Promise> {
        let (state, opens_attempt) = (self.op.state(), self.op.attempt() != attempt);
        let is_early = self.not_before.is_some_and(|time| self.now < time);
        ensure(
            !(is_early && matches!(told, Told::Claimed(_) | Told::Started)),
            Promise::NoClaimBeforeItsTime,
        )?;
        if opens_attempt || state == State::Running || matches!(told, Told::Expedited) {
            self.not_before = matches!(told, Told::Waits).then(|| self.now + HOUR);
        }

        // A takeover or a finding is recorded as a release if an effect in doubt had succeeded.
        let mut opening = self.op.history().filter(|it| it.attempt() == self.op.attempt());
        let is_excused =
            opening.next().is_some_and(|it| it.text().is_some() && it.action() == Action::Release)
                && self
                    .op
                    .effects()
                    .iter()
                    .any(|it| it.state() == lifecycle_core::EffectState::Succeeded);
        let is_free = is_excused
            || step.is_evidence()
            || matches!(step, Step::Amend(_) | Step::Work(_, Work::Release));
        self.retries += u32::from(opens_attempt && !is_free);
        self.releases += u32::from(opens_attempt && matches!(step, Step::Work(_, Work::Release)));
        if state == State::Running
            && self.op.cancel_request().is_none()
            && self.unguarded.is_none_or(|it| it == Promise::AReleaseSpendsNoRetry)
        {
            let may_retry = self.op.allowed().any(|action| action == Action::Retry);
            ensure(may_retry == (self.retries < 2), Promise::AReleaseSpendsNoRetry)?;
        }

        self.has_failed_for_good &= !matches!(step, Step::Amend(_));
        self.has_failed_for_good |= matches!(told, Told::FailedForGood) && state == State::Failed;
        ensure(
            !self.has_failed_for_good || state == State::Failed,
            Promise::APermanentFailureStands,
        )
    }

    fn note(&mut self, step: &Step, told: Told, was_parked: bool) -> Result<(), Promise> {
        match step {
            Step::Amend(_) => (self.unresolved, self.was_asked_to_stop) = (None, false),
            Step::RequestCancel | Step::Cancel => self.was_asked_to_stop = true,
            Step::SweepADayLater | Step::ClaimADayLater | Step::Claim => {
                // A delay may be over by now. An approval that expires must not go on.
                let has_elapsed =
                    self.op.answer().map(|it| it.pause()) == self.pause(Which::Latest);
                self.unresolved
                    .take_if(|kind| *kind == Pausing::Delay && was_parked && has_elapsed);
            }
            _ => {}
        }
        match told {
            Told::Nothing | Told::Started | Told::Waits | Told::Expedited | Told::FailedForGood => {
            }
            Told::Claimed(claim) => self.claims.insert(0, claim),
            Told::Paused(kind) => {
                ensure(self.unresolved.is_none(), Promise::OnlyADecisionPassesAnApproval)?;
                self.pauses.insert(0, self.op.entry_count().into());
                self.unresolved = Some(kind).filter(|kind| *kind != Pausing::Callback);
                self.answered = [false; 2];
            }
            Told::Answered(index) => {
                let was_open = self.unresolved == Some(Pausing::Questions) && !self.answered[index];
                ensure(was_open, Promise::APauseResolvesOnce)?;
                self.answered[index] = true;
                if self.answered == [true; 2] {
                    (self.unresolved, self.answered) = (None, [false; 2]);
                }
            }
            Told::Resolved(id) => {
                let was_pending = self.unresolved.take().is_some() && id == self.pauses[0];
                ensure(was_pending, Promise::APauseResolvesOnce)?;
            }
            Told::Send(key) => {
                let (may_repeat, is_safe) =
                    (matches!(step, Step::Work(_, Work::Resend)), !self.runs.may_have_acted());
                ensure(is_safe || may_repeat, Promise::NoEffectInDoubtIsSentAgain)?;
                ensure(
                    is_safe || self.key.as_ref() == Some(&key),
                    Promise::NoNewKeyWhileTheOldMayHaveActed,
                )?;
                self.runs.begin();
                self.has_new_key |= self.key.as_ref().is_some_and(|last| *last != key);
                if self.key.replace(key.clone()) != Some(key) {
                    self.is_repeatable = may_repeat;
                }
            }
            Told::Settled(said) => self.runs.hear(&said, matches!(step, Step::ReconcileEffect(_))),
            Told::Revoked => self.runs = Runs::default(),
        }
        Ok(())
    }

    /// Checks what is too costly to check after every step.
    pub fn check_ways_out(&self) -> Result<(), Promise> {
        // A callback wait that has only run into its deadline is still pending.
        let resolutions = self.op.history().filter(|entry| {
            entry.resolution().is_some() && entry.is_move() && entry.state() != State::Unknown
        });
        let resolved: Vec<_> = resolutions.map(|entry| entry.pause()).collect();
        ensure(resolved.is_sorted_by(|a, b| a < b), Promise::APauseResolvesOnce)?;

        let ends = |step: Step| {
            let mut world = self.clone();
            world.ask(&step).is_ok() && world.op.has_ended()
        };
        let fails = || {
            ends(Step::Work(Holder::Nobody, Work::Fail))
                || ends(Step::Reconcile(Finding::Failed("found failed".into())))
        };
        let can_end = self.op.has_ended() || (ends(Step::Cancel) && fails());
        ensure(can_end, Promise::EveryOpenOperationCanEnd)
    }

    fn can_write(&self, claim: &Claim<Searched>) -> bool {
        let (mut op, by) = (self.op.clone(), By::new("worker").at(self.now));
        match self.unguarded {
            Some(Promise::OneClaimWrites) => op.annotate("still here", by).is_ok(),
            _ => op.with_claim(claim, |op| op.annotate("still here", by)).is_ok(),
        }
    }

    fn pause(&self, which: Which) -> Option<PauseId> {
        self.pauses.get(which as usize).copied()
    }

    fn ask(&mut self, step: &Step) -> Result<Told, Error> {
        if matches!(step, Step::ClaimADayLater | Step::SweepADayLater | Step::ExpireADayLater) {
            self.now = self.now + 24 * HOUR;
        }
        let is_trapped = self.unguarded == Some(Promise::EveryOpenOperationCanEnd);
        if is_trapped && self.op.state() == State::Unknown {
            return Ok(Told::Nothing);
        }
        // Before any pause, a decision names an entry that is none.
        let [latest, previous] =
            [Which::Latest, Which::Previous].map(|which| self.pause(which).unwrap_or(1.into()));
        let (op, by, clock) =
            (&mut self.op, By::new("caller").at(self.now), By::new("clock").at(self.now));
        let (nothing, resolved) = (|_: Outcome| Told::Nothing, |id| move |_| Told::Resolved(id));
        match step {
            Step::Enqueue => op.enqueue(by).map(nothing),
            Step::Start => op.start(by).map(|_| Told::Started),
            Step::Expedite => op.expedite(by).map(|_| Told::Expedited),
            Step::Resume => op.observe(Report::resume(by).attempt(op.attempt())).map(nothing),
            Step::Refresh(state) => op.refresh(Report::new(*state, by)).map(nothing),
            Step::Revoke => op.revoke_effect(SEND.name(), "taken back", by).map(|_| Told::Revoked),
            Step::Answer(index) => {
                let decision = [Decision::approve, Decision::refuse][*index](latest);
                op.decide(decision.question(QUESTIONS[*index]).digest(DIGEST), by)
                    .map(|_| Told::Answered(*index))
            }
            Step::ExpireADayLater if op.pending_pause().is_some_and(|it| it.is_callback()) => {
                op.expire(latest, by).map(nothing)
            }
            Step::Reject => op.reject("not wanted", by).map(nothing),
            Step::Claim | Step::ClaimADayLater => {
                Ok(op.claim(clock)?.claimed().map_or(Told::Nothing, Told::Claimed))
            }
            Step::SweepADayLater => op.sweep(clock).map(|_| Told::Nothing),
            Step::ExpireADayLater => op.expire(latest, by).map(resolved(latest)),
            Step::Approve(which) => {
                let id = [latest, previous][*which as usize];
                op.decide(Decision::approve(id), by).map(resolved(id))
            }
            Step::Refuse => op.decide(Decision::refuse(latest), by).map(resolved(latest)),
            Step::RequestCancel => op.request_cancel(by).map(|_| Told::Nothing),
            Step::Cancel => op.cancel(by).map(|_| Told::Nothing),
            Step::MarkUnknown => op.mark_unknown(by).map(nothing),
            Step::Reconcile(finding) => op.reconcile(finding.clone(), by).map(nothing),
            Step::ReconcileEffect(found) => {
                Ok(settled(found, op.reconcile_effect(&SEND, found, by)?))
            }
            Step::Amend(state) => op.amend(*state, "a correction", by).map(nothing),
            Step::Report { state, names_next_attempt } => {
                self.reports += 1;
                let attempt = op.attempt() + u32::from(*names_next_attempt);
                op.observe(Report::new(*state, by).sequence(self.reports).attempt(attempt))
                    .map(nothing)
            }
            Step::Work(Holder::Nobody, work) => perform(op, work, self.unguarded, by),
            Step::Work(Holder::Of(which), work) => match self.claims.get(*which as usize) {
                Some(claim) => op.with_claim(claim, |op| perform(op, work, self.unguarded, by)),
                None => Ok(Told::Nothing),
            },
        }
    }

    /// Does what the guard that is taken away would have allowed, if that is the one that refused.
    fn ignore(&mut self, step: &Step, refusal: &Error) -> Told {
        let mut force = |state| {
            self.op.amend(state, "as if unguarded", By::new("caller").at(self.now)).unwrap();
            Told::Nothing
        };
        match (self.unguarded, refusal.kind(), step) {
            (Some(Promise::OnlyADecisionPassesAnApproval), ErrorKind::PausePending, _) => {
                force(State::Running)
            }
            (Some(Promise::NoWorkStartsAfterACancelRequest), ErrorKind::CancelRequested, _) => {
                force(State::Queued)
            }
            (Some(Promise::APauseResolvesOnce), ErrorKind::AlreadyResolved, _) => {
                Told::Resolved(self.pauses[0])
            }
            (
                Some(Promise::NoEffectInDoubtIsSentAgain),
                ErrorKind::EffectInDoubt,
                Step::Work(_, Work::Send),
            ) => Told::Send(self.op.idempotency_key(SEND.name())),
            _ => Told::Nothing,
        }
    }
}

fn perform(
    op: &mut Operation<Searched>,
    work: &Work,
    unguarded: Option<Promise>,
    by: By,
) -> Result<Told, Error> {
    let nothing = |_| Told::Nothing;
    match work {
        Work::RetryInAnHour if unguarded == Some(Promise::NoClaimBeforeItsTime) => {
            op.retry(by).map(|_| Told::Waits)
        }
        Work::Release if unguarded == Some(Promise::AReleaseSpendsNoRetry) => {
            op.retry(by).map(nothing)
        }
        Work::FailForGood if unguarded == Some(Promise::APermanentFailureStands) => {
            op.fail("gone", by).map(|_| Told::FailedForGood)
        }
        Work::Resend if unguarded == Some(Promise::NoNewKeyWhileTheOldMayHaveActed) => {
            let intent = op.begin_effect(&RESEND, &(), by)?;
            let fresh = op.idempotency_key(&op.entry_count().to_string());
            Ok(if matches!(intent, Intent::Run(_)) { Told::Send(fresh) } else { Told::Nothing })
        }
        Work::RetryInAnHour => op.retry_after(HOUR, by).map(|_| Told::Waits),
        Work::Release => op.release(by).map(nothing),
        Work::FailForGood => {
            op.fail_with(Failure::new("gone").permanent(), by).map(|_| Told::FailedForGood)
        }
        Work::Progress => op.set_progress(Progress::new(1), by).map(nothing),
        Work::Heartbeat => op.heartbeat(by).map(nothing),
        Work::Complete => op.complete((), by).map(nothing),
        Work::Fail => op.fail("it broke", by).map(nothing),
        Work::Retry => op.retry(by).map(nothing),
        Work::Restart => op.restart(by).map(nothing),
        Work::Pause(kind) => {
            let pause = match kind {
                Pausing::Approval => Pause::approval(),
                Pausing::Callback => Pause::callback().timeout(HOUR),
                Pausing::Questions => QUESTIONS
                    .iter()
                    .fold(Pause::approval(), |it, name| it.question(*name, "?", DIGEST)),
                Pausing::ExpiringApproval => Pause::approval().timeout(HOUR),
                Pausing::Delay => Pause::new(PauseReason::ScheduledDelay).timeout(HOUR),
            };
            op.pause(pause, by)?;
            Ok(if op.has_ended() { Told::Nothing } else { Told::Paused(*kind) })
        }
        Work::Send | Work::Resend => Ok(
            match op.begin_effect(
                &if matches!(work, Work::Send) { SEND } else { RESEND },
                &(),
                by,
            )? {
                Intent::Run(key) => Told::Send(key),
                Intent::Done(()) => Told::Nothing,
            },
        ),
        Work::Finish(seen) => Ok(settled(seen, op.finish_effect(&SEND, seen, by)?)),
    }
}

fn settled(said: &EffectOutcome<()>, outcome: Outcome) -> Told {
    if outcome.is_applied() { Told::Settled(said.clone()) } else { Told::Nothing }
}
