//! The steps of the standard lifecycle.

use std::time::Duration;

use lifecycle_core::{
    Cause, Claim, Decision, Digest, Effect, EffectOutcome, Error, Failure, Finding, Join,
    Operation, Pause, PauseId, PauseReason, Progress, Report, State, States,
    markers::AnyState,
    types::{Form, PendingPause},
};
use serde_json::{Value, json};

use super::{START, Scripted, Step, by, outcome, pick, report, time};
use crate::jobs::{Export, Loose, Tree};

pub static EFFECTS: [Effect<u32>; 8] = [
    Effect::new("charge"),
    Effect::new("refund").needs_approval(),
    Effect::new("upload").repeatable_for(Duration::MAX),
    Effect::new("release").clean_up(),
    Effect::new("book").needs_undo(),
    Effect::new("hold").needs_undo().repeatable_for(Duration::MAX),
    Effect::new("ship").point_of_no_return(),
    Effect::new("payout").needs_approvers(2),
];

/// A question approves the effect of its name.
pub const QUESTIONS: [&str; 3] = ["charge", "refund", "payout"];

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
        let (effect, outcome) = (&EFFECTS[usize::from(argument % 8)], outcome(argument >> 3));
        let (pause, digest) = match op.pending_pause() {
            Some(pause) => (pause.id(), pause.digest()),
            None => (u64::from(argument).into(), None),
        };
        let amount = pick(&[0, 1, 400, u64::MAX], argument);
        match verb % 60 {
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
            24 => op.finish_effect(effect, &outcome, by).map(drop),
            25 => op.reconcile_effect(effect, &outcome, by).map(drop),
            26 => op.amend(state, "a correction", by).map(drop),
            27 => op.link_conversation(argument.to_string(), by).map(drop),
            28 => op.annotate("told the user", by).map(drop),
            29 => op.claim(by).map(|outcome| *claim = outcome.claimed().or(claim.take())),
            30 => op.observe(report(op, state, step)).map(drop),
            31 => op.observe(with_data(report(op, state, step), who)).map(drop),
            32 => op.refresh(with_data(report(op, state, step), who)).map(drop),
            33 => op.refresh(report(op, op.state(), step)).map(drop),
            34 => op.observe(Report::resume(by)).map(drop),
            35 => op.fail_with(failure(argument), by).map(drop),
            36 => op.retry_after(wait(argument), by).map(drop),
            37 => op.expedite(by).map(drop),
            38 => op.release(by).map(drop),
            39 => op.set_progress(progress(argument), by).map(drop),
            40 => op.pause(Pause::callback().timeout(wait(argument)), by).map(drop),
            41 => op.pause(questions(argument)?, by).map(drop),
            42 | 43 => op.decide(answer(pause, argument)?, by).map(drop),
            44 => op.revoke_effect(effect.name(), "charged back", by).map(drop),
            45 => op.revise(&Self(Tree::Maybe(None)), by).map(drop),
            46 => op.join(join(argument), by).map(drop),
            47 => op.expect_children(children(argument), by).map(drop),
            48 => op.rerun(by).map(drop),
            49 => op.schedule(time(op.updated_at(), argument), by).map(drop),
            50 => op.record_spend(amount, by).map(drop),
            51 => {
                op.pause(quorum(Pause::approval().digest(Digest::of(&0)?), argument), by).map(drop)
            }
            52 => op.pause(quorum(questions(argument)?, argument), by).map(drop),
            53 => op.begin_effect(&effect.undo(), &(), by).map(drop),
            54 => op.finish_effect(&effect.undo(), &undo_outcome(argument >> 3), by).map(drop),
            55 => op.reconcile_effect(&effect.undo(), &undo_outcome(argument >> 3), by).map(drop),
            _ => match op.pending_pause() {
                Some(pending) => op.decide(next_answer(pending, argument), by).map(drop),
                None => Ok(()),
            },
        }
    }
}

fn wait(byte: u8) -> Duration {
    pick(&[Duration::ZERO, Duration::from_secs(60), Duration::MAX], byte)
}

fn timed_pause(argument: u8) -> Pause {
    use PauseReason::{ExternalSystem, HumanInput, RateLimit, ScheduledDelay};
    let reason = pick(&[HumanInput, ExternalSystem, RateLimit, ScheduledDelay], argument);
    let pause = Pause::new(reason).timeout(wait(argument >> 2));
    if argument >= 128 { pause.always_resume() } else { pause }
}

fn questions(argument: u8) -> Result<Pause, Error> {
    let (pause, digest) = (Pause::approval().timeout(wait(argument)), Digest::of(&0)?);
    Ok(QUESTIONS.iter().fold(pause, |pause, name| pause.question(*name, "Go?", digest)))
}

fn answer(pause: PauseId, argument: u8) -> Result<Decision<u32>, Error> {
    let decision = match argument % 3 {
        0 => Decision::approve(pause),
        1 => Decision::approve(pause).edits(1),
        _ => Decision::refuse(pause),
    };
    Ok(decision.question(pick(&QUESTIONS, argument)).digest(Digest::of(&0)?))
}

fn quorum(pause: Pause, byte: u8) -> Pause {
    let pause = pause.approvers(pick(&[2, 1, u8::MAX, 0], byte >> 2));
    pause.excluding(pick(&["auditor", "api"], byte >> 7))
}

/// Answers whatever is open, however damage has named it.
fn next_answer(pause: &PendingPause, byte: u8) -> Decision<u32> {
    let decision =
        pick(&[Decision::approve, Decision::approve, Decision::refuse], byte)(pause.id());
    let Some(question) = pause.questions().iter().find(|it| it.answer().is_none()) else {
        return decision.digest(pause.digest());
    };
    let decision = decision.question(question.name()).digest(question.digest());
    match question.form().filter(|_| question.needs_value() || byte % 3 == 1) {
        Some(_) if byte >= 224 => decision.value(&Tree::Leaf),
        Some(form) => decision.value(&value_of(form)),
        None => decision,
    }
}

pub(crate) fn value_of(form: &Form) -> Value {
    match form {
        Form::Text => json!("yes"),
        Form::Boolean => json!(true),
        Form::Number => json!(0.5),
        Form::Integer { max, .. } => json!(max),
        Form::Choice { options } => json!(options.last()),
        Form::List { item } => json!([value_of(item)]),
        Form::Optional { value } => value_of(value),
        Form::Fields { fields } => fields.iter().map(|(name, it)| (name, value_of(it))).collect(),
        _ => json!([1, 2]),
    }
}

fn undo_outcome(byte: u8) -> EffectOutcome<()> {
    use EffectOutcome::{Declined, Failed, InDoubt, Succeeded};
    pick(&[Succeeded(()), Failed, InDoubt, Declined], byte)
}

fn failure(argument: u8) -> Failure<Tree> {
    let failure = Failure::new("timed out").error(Tree::Leaf);
    if argument >= 192 { failure.permanent() } else { failure }
}

fn progress(argument: u8) -> Progress {
    let progress = Progress::new(pick(&[0, 3, u64::MAX], argument))
        .with_total(pick(&[None, Some(0), Some(10), Some(u64::MAX)], argument >> 2));
    if argument >= 128 { progress.with_message("copying") } else { progress }
}

fn children(byte: u8) -> u64 {
    pick(&[0, 1, 2, u64::MAX], byte)
}

fn join(argument: u8) -> Join {
    let join = pick(&[Join::all_succeed(), Join::at_most_failing(1), Join::all_end()], argument);
    let join = if argument & 16 != 0 { join.of(children(argument)) } else { join };
    let join = if argument & 32 != 0 { join.only_final_failures() } else { join };
    if argument & 64 != 0 { join.then_queue() } else { join }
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

fn with_data(report: Report<'_, Export>, byte: u8) -> Report<'_, Export> {
    match report.state() {
        State::Completed => report.output(&"reported.csv".into()),
        State::Canceled => report.cause(Cause::Expired).reason("too late"),
        State::Running => report.progress(progress(byte)),
        State::Failed if byte >= 128 => report.permanent().error(&Tree::Leaf),
        _ => report.reason("reported"),
    }
}
