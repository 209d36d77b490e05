//! Reads bytes as a sequence of commands, reports, claims and sweeps.

use std::time::Duration;

use lifecycle_core::{
    By, Cause, Claim, Decision, Digest, Effect, EffectOutcome, Error, Finding, Lifecycle,
    Operation, Pause, PauseReason, Report, State, States, Timestamp, markers::AnyState,
};

use crate::jobs::{Article, Export, Loose, Review, Tree, review};

/// One step of a script: the verb, its argument, and who gives it when.
pub type Step = [u8; 3];

pub const START: Timestamp = Timestamp::from_unix_micros(1_767_225_600_000_000);

pub static EFFECTS: [Effect<u32>; 4] = [
    Effect::new("charge"),
    Effect::new("refund").needs_approval(),
    Effect::new("upload").repeatable_for(Duration::MAX),
    Effect::new("release").clean_up(),
];

/// A job type that a script can drive.
pub trait Scripted: Lifecycle {
    fn sample() -> Self;

    /// Runs one step. `claim` is the last one that the script won.
    fn run<H>(
        op: &mut Operation<Self, AnyState, H>,
        step: Step,
        claim: &mut Option<Claim<Self>>,
    ) -> Result<(), Error>;
}

fn pick<T: Clone>(choices: &[T], byte: u8) -> T {
    choices[usize::from(byte) % choices.len()].clone()
}

fn time(last: Timestamp, byte: u8) -> Timestamp {
    match byte % 16 {
        14 => Timestamp::MIN,
        15 => Timestamp::MAX,
        power => last + Duration::from_millis(5u64.pow(power.into())),
    }
}

fn by(last: Timestamp, byte: u8) -> By<'static> {
    let by = By::new(pick(&["api", "worker-1"], byte >> 4)).at(time(last, byte));
    match byte >> 5 {
        0 => by.event(byte.to_string()),
        1 => by.note("a\nnote").trace("trace-1"),
        _ => by,
    }
}

fn report<J: Lifecycle, H>(
    op: &Operation<J, AnyState, H>,
    state: J::State,
    [verb, argument, who]: Step,
) -> Report<'static, J> {
    let attempt = op.attempt();
    let near = [attempt, attempt.wrapping_add(1), attempt.wrapping_sub(1)];
    Report::new(state, by(op.updated_at(), who))
        .attempt((argument & 8 != 0).then(|| pick(&near, verb)))
        .sequence((argument & 16 != 0).then(|| pick(&[0, who.into(), u64::MAX], who)))
        .source_time((argument & 32 != 0).then(|| time(START, verb)))
        .source(pick(&["", "poll"], argument >> 6))
}

impl Scripted for Export {
    fn sample() -> Self {
        Self(Tree::sample())
    }

    fn run<H>(
        op: &mut Operation<Self, AnyState, H>,
        step @ [verb, argument, who]: Step,
        claim: &mut Option<Claim<Self>>,
    ) -> Result<(), Error> {
        if let Some(claim) = claim.as_ref().filter(|_| verb >= 192) {
            return op.with_claim(claim, |op| Self::run(op, step, &mut None));
        }
        let by = by(op.updated_at(), who);
        let state = State::from_tag(argument % 8).unwrap();
        let effect = &EFFECTS[usize::from(argument % 4)];
        let outcomes = [EffectOutcome::Succeeded(7), EffectOutcome::Failed, EffectOutcome::InDoubt];
        let (pause, digest) = match op.pending_pause() {
            Some(pause) => (pause.id(), pause.digest()),
            None => (u64::from(argument).into(), None),
        };
        let amount = pick(&[0, 1, 400, u64::MAX], argument);
        match verb % 32 {
            0 => op.enqueue(by).map(drop),
            1 => op.start(by).map(drop),
            2 => op.complete("orders.csv".into(), by).map(drop),
            3 => op.fail("timed out", by).map(drop),
            4 => op.retry(by).map(drop),
            5 => op.restart(by).map(drop),
            6 => op.reject("no such dataset", by).map(drop),
            7 => op.request_cancel(by).map(drop),
            8 => op.cancel(by).map(drop),
            9 => op.pause(Pause::approval().digest(Digest::of(&0)?).prompt("Go?"), by).map(drop),
            10 => op.pause(timed_pause(argument), by).map(drop),
            11 => op.decide(Decision::approve(pause).digest(digest), by).map(drop),
            12 => op.decide(Decision::approve(pause).digest(digest).edits(1), by).map(drop),
            13 => op.decide(Decision::refuse(pause).digest(digest), by).map(drop),
            14 => op.expire(pause, by).map(drop),
            15 => op.mark_unknown(by).map(drop),
            16 => op.assign("on-call", time(START, argument), by).map(drop),
            17 => op.reconcile(finding(argument), by).map(drop),
            18 => op.sweep(by).map(drop),
            19 => op.heartbeat(by).map(drop),
            20 => op.checkpoint(&Loose::default(), by).map(drop),
            21 => op.spend(amount, by).map(drop),
            22 => op.set_budget(amount, by).map(drop),
            23 => op.begin_effect(effect, &(argument >> 7), by).map(drop),
            24 => op.finish_effect(effect, &pick(&outcomes, argument >> 2), by).map(drop),
            25 => op.reconcile_effect(effect, &pick(&outcomes, argument >> 2), by).map(drop),
            26 => op.amend(state, "a correction", by).map(drop),
            27 => op.link_conversation(argument.to_string(), by).map(drop),
            28 => op.annotate("told the user", by).map(drop),
            29 => op.claim(by).map(|outcome| *claim = outcome.claimed().or(claim.take())),
            30 => op.observe(report(op, state, step)).map(drop),
            _ => op.observe(with_data(report(op, state, step))).map(drop),
        }
    }
}

fn timed_pause(argument: u8) -> Pause {
    use PauseReason::{ExternalSystem, HumanInput, RateLimit, ScheduledDelay};
    let pause =
        Pause::new(pick(&[HumanInput, ExternalSystem, RateLimit, ScheduledDelay], argument))
            .timeout(pick(
                &[Duration::ZERO, Duration::from_secs(60), Duration::MAX],
                argument >> 2,
            ));
    if argument >= 128 { pause.always_resume() } else { pause }
}

fn finding(argument: u8) -> Finding<String> {
    match argument % 8 {
        0 => Finding::Completed(None),
        1 => Finding::Completed(Some("found.csv".into())),
        2 => Finding::Failed("found dead".into()),
        3 => Finding::Canceled,
        4 => Finding::Running,
        5 => Finding::NeverRan,
        6 => Finding::Interrupted,
        _ => Finding::CannotTell,
    }
}

fn with_data(report: Report<'_, Export>) -> Report<'_, Export> {
    match report.state() {
        State::Completed => report.output(&"reported.csv".into()),
        State::Canceled => report.cause(Cause::Expired).reason("too late"),
        _ => report.reason("reported"),
    }
}

impl Scripted for Article {
    fn sample() -> Self {
        Self(Loose::sample())
    }

    fn run<H>(
        op: &mut Operation<Self, AnyState, H>,
        step @ [verb, argument, who]: Step,
        _: &mut Option<Claim<Self>>,
    ) -> Result<(), Error> {
        let by = by(op.updated_at(), who);
        let state = Review::from_tag(pick(&[0, 1, 2, 255], argument)).unwrap();
        match verb % 5 {
            0 => op.move_to(state, by),
            1 => op.to::<review::InReview>(Tree::Leaf, by),
            2 => op.amend(state, "a correction", by),
            3 => op.observe(report(op, state, step)),
            _ => op.observe(report(op, state, step).data::<review::InReview>(&Tree::Leaf)),
        }
        .map(drop)
    }
}
