//! Text that must not block a move, and so is cut and cleaned.

use lifecycle_core::{
    By, Delivery, Digest, Effect, EffectOutcome, Failure, Finding, MemoryStore, Operation, Pause,
    Progress, Report, State, Stop, Tracker, block_on, limits::MAX_NOTE,
};

use crate::{
    cap::capped,
    jobs::{Job, operation_in},
};

const HUGE: usize = 1 << 22;
/// Room for several copies of what is kept, and none of the whole.
const CAP: usize = 16 * MAX_NOTE;

fn huge_with_nul() -> String {
    format!("\0{}", "x".repeat(HUGE - 1))
}

#[track_caller]
fn assert_cut_and_clean(text: Option<&str>) {
    let text = text.expect("it was kept");
    assert_eq!(text.len(), MAX_NOTE);
    assert!(text.starts_with("\u{fffd}x") && text.ends_with(&format!("[cut from {HUGE} bytes]")));
}

fn read_back(op: &Operation<Job>) -> Operation<Job> {
    Operation::from_bytes(&op.to_bytes().unwrap()).unwrap()
}

#[test]
fn text_that_is_cut_is_not_copied_whole() {
    let (text, cap) = ("x".repeat(1 << 24), 8 * MAX_NOTE);
    let (pause, finding) = (Pause::approval().prompt(&text), Finding::Failed(text.clone()));
    let mut op = operation_in(State::Running);
    capped(cap, || op.clone().pause(pause, "worker-1")).unwrap();
    capped(cap, || op.clone().observe(Report::new(State::Failed, "webhook").reason(&text)))
        .unwrap();
    capped(cap, || op.fail(&text, "worker-1")).unwrap();
    capped(cap, || operation_in(State::Unknown).reconcile(finding, "probe")).unwrap();
}

#[test]
fn a_questions_prompt() {
    let (mut op, prompt) = (operation_in(State::Running), huge_with_nul());
    let pause = capped(CAP, || Pause::approval().question("pay", prompt, Digest::of(&()).unwrap()));
    capped(CAP, || op.pause(pause, "worker-1")).unwrap();
    assert_cut_and_clean(read_back(&op).pending_pause().map(|it| it.questions()[0].prompt()));
}

#[test]
fn a_failures_reason() {
    let (mut op, reason) = (operation_in(State::Running), huge_with_nul());
    let failure = capped(CAP, || Failure::new(reason).permanent());
    capped(CAP, || op.fail_with(failure, "worker-1")).unwrap();
    assert_cut_and_clean(read_back(&op).reason());
}

#[test]
fn a_revocations_reason() {
    let (effect, reason) = (Effect::new("pay"), huge_with_nul());
    let mut op = operation_in(State::Running);
    let _ = op.begin_effect(&effect, &(), "worker-1").unwrap();
    op.finish_effect(&effect, &EffectOutcome::Succeeded(()), "worker-1").unwrap();
    let note =
        |op: &Operation<Job>| read_back(op).history().last().unwrap().note().map(String::from);

    // The reason and the actor's note are kept as one.
    let mut noted = op.clone();
    capped(CAP, || noted.revoke_effect("pay", &reason, By::new("api").note(&reason))).unwrap();
    assert_eq!(note(&noted).unwrap().len(), MAX_NOTE);
    capped(CAP, || op.revoke_effect("pay", &reason, "api")).unwrap();
    assert_cut_and_clean(note(&op).as_deref());
}

/// One from the builder, and one that has not been through it.
fn huge_progress() -> [Progress; 2] {
    let message = huge_with_nul();
    let json = serde_json::json!({ "count": 1, "message": message }).to_string();
    [capped(CAP, || Progress::new(1).with_message(message)), serde_json::from_str(&json).unwrap()]
}

#[track_caller]
fn assert_progress_is_cut(op: &Operation<Job>) {
    assert_cut_and_clean(read_back(op).last_progress().and_then(Progress::message));
}

#[test]
fn a_progress_message() {
    for progress in huge_progress() {
        let mut op = operation_in(State::Running);
        capped(CAP, || op.set_progress(progress, "worker-1")).unwrap();
        assert_progress_is_cut(&op);
    }
}

#[test]
fn a_progress_message_in_a_report() {
    for progress in huge_progress() {
        let mut op = operation_in(State::Running);
        let report = capped(CAP, || Report::new(State::Running, "webhook").progress(progress));
        capped(CAP, || op.observe(&report)).unwrap();
        assert_progress_is_cut(&op);
    }
}

#[test]
fn a_progress_message_through_a_claim() {
    for progress in huge_progress() {
        let jobs = Tracker::new(MemoryStore::new());
        block_on(jobs.create("job-1", &Job, "api")).unwrap();
        let claim =
            block_on(jobs.claim("job-1", "worker-1")).unwrap().into_value().claimed().unwrap();
        capped(CAP, || block_on(claim.set_progress(&jobs, progress))).unwrap();
        assert_progress_is_cut(&block_on(jobs.get_with_history("job-1")).unwrap());
    }
}

#[test]
fn a_progress_message_in_a_run() {
    for progress in huge_progress() {
        let jobs = Tracker::new(MemoryStore::new());
        block_on(jobs.create("job-1", &Job, "api")).unwrap();
        let run = jobs.run("job-1", "worker-1", async |work| {
            work.set_progress(progress).await?;
            Err(Stop::pause(Pause::approval()))
        });
        assert_eq!(capped(CAP, || block_on(run)).state(), Some(State::AwaitingApproval));
        assert_progress_is_cut(&block_on(jobs.get_with_history("job-1")).unwrap());
    }
}

#[test]
fn the_error_of_a_message_that_is_set_aside() {
    let jobs = Tracker::new(MemoryStore::new());
    block_on(jobs.create("job-1", &Job, "api")).unwrap();
    let refuse = async |_, _| Err(huge_with_nul().into());
    let tally = block_on(jobs.deliver_with(Delivery::new().max_tries(1), refuse)).unwrap();
    assert_eq!(tally.failures().len(), 1);
    let abandoned = block_on(jobs.list_set_aside(None, 1)).unwrap();
    let error = abandoned[0].last_error();
    assert_eq!((error.len(), error.contains('\0')), (1024, false));
}
