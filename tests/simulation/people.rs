//! Reviewers, operators and the finance team. Each tells the oracle what they meant to do.

use lifecycle_core::{
    Action, Decision, Error, ErrorKind, PauseReason, Snapshot, State, Timestamp, block_on,
    types::Quorum,
};

use crate::{
    bank::Fate,
    host::Host,
    jobs::{Asking, BATCH, PAY, REQUESTER, Refund, Terms},
    oracle::Yes,
    world::{Sabotage, World},
};

pub async fn review(world: &World, host: &Host, id: &'static str) -> Result<(), Error> {
    let shown = host.refunds.get(id).await?;
    let pause = match shown.pending_pause() {
        Some(pause) => pause,
        // An amendment that had no earlier pause to go by has left nothing to decide.
        None if shown.state() == State::AwaitingApproval => {
            return host.refunds.update(id, |op| op.enqueue("reviewer")).await.map(drop);
        }
        None => return Ok(()),
    };
    let open: Vec<_> = pause.questions().iter().filter(|it| it.answer().is_none()).collect();
    let question = (!open.is_empty()).then(|| world.choose(&open));
    let prompt = question.map(|it| it.prompt()).or(pause.prompt());
    let asks_person = pause.reason() == PauseReason::HumanInput;
    // Only an amendment's pause asks a person with no prompt, and then the job says what is at stake.
    let proposed = prompt.map_or(shown.job()?.terms.cents, |sum| sum.parse().unwrap());
    let (approves, edits) = (!world.strays(10), world.strays(2).then(|| world.number(1..5_000)));
    let quorum = question.and_then(|it| it.quorum());
    let reviewer = choose_reviewer(world, quorum);
    // A second approver has heard from the first what was agreed.
    let first = quorum.and_then(|it| it.approvers().first());
    let tried = first.map(|first| world.oracle.borrow().sums_tried(id, pause.id(), first));
    let agreed = tried.filter(|sums| !sums.is_empty()).map(|sums| world.choose(&sums));
    let edits = agreed.filter(|_| !world.strays(4)).or(edits).filter(|_| approves && asks_person);

    let decision = if approves { Decision::approve } else { Decision::refuse }(pause.id());
    let decision = match question {
        Some(question) => decision.question(question.name()).digest(question.digest()),
        None => decision.digest(pause.digest()),
    };
    let decision = match question.filter(|it| it.needs_value()) {
        Some(_) if edits.is_none() => decision.value(id),
        // For a question that asks for text, edits are an answer of the wrong type.
        _ => edits.into_iter().fold(decision, Decision::edits),
    };

    if world.strays(5) {
        world.sleep(world.number(0..150)).await;
    }
    let missed = pause.deadline().filter(|deadline| *deadline <= host.refunds.now());
    let is_about_payment = asks_person && question.is_none_or(|it| it.name() == PAY.name());
    let approved = (approves && is_about_payment).then(|| edits.unwrap_or(proposed));
    world.oracle.borrow_mut().note_decision(id, approves, approved);
    let is_one_person = world.sabotage == Some(Sabotage::ReviewerHasTwoAccounts);
    let person = if is_one_person { "reviewer" } else { reviewer };
    let yes = approved.map(|cents| Yes { id, pause: pause.id(), reviewer: person, cents });
    world.oracle.borrow_mut().yeses.extend(yes);

    let decided = host.refunds.update(id, |op| op.decide(&decision, reviewer)).await;
    let is_late = missed.is_some_and(|deadline| !was_dropped(world, &shown, deadline));
    assert!(!(is_late && decided.is_ok()), "{id} was decided after its deadline");
    let may_be_stored = |it: &Error| !is_late && matches!(it.kind(), ErrorKind::MaybeCommitted(_));
    if decided.as_ref().is_err_and(|it| !may_be_stored(it)) {
        world.oracle.borrow_mut().note_refused_decision(id, approved);
        yes.inspect(|yes| world.oracle.borrow_mut().forget_yes(yes));
    }
    decided.map(drop)
}

/// A rerun drops a deadline that has passed, and no other.
fn was_dropped(world: &World, shown: &Snapshot<Refund>, deadline: Timestamp) -> bool {
    world.history::<Refund>(shown.id()).is_some_and(|op| {
        let mut since = op.history().filter(|it| it.number() > shown.entry_count());
        since.any(|it| it.action() == Action::Rerun && it.at() >= deadline)
    })
}

/// In a storm it may be the requester, or someone who has already said yes.
fn choose_reviewer(world: &World, quorum: Option<&Quorum>) -> &'static str {
    match quorum {
        Some(_) if world.strays(3) => world.choose(&[REQUESTER, "reviewer", "auditor"]),
        Some(quorum) if quorum.approvers() == ["reviewer"] => "auditor",
        _ => "reviewer",
    }
}

pub async fn cancel_batch(world: &World, host: &Host) -> Result<(), Error> {
    world.oracle.borrow_mut().note_cancel(BATCH);
    host.batches.update(BATCH, |op| op.request_cancel("owner")).await.map(drop)
}

pub async fn rerun_batch(host: &Host) -> Result<(), Error> {
    host.batches.update(BATCH, |op| op.rerun("owner")).await.map(drop)
}

pub async fn meddle(world: &World, host: &Host, id: &'static str) -> Result<(), Error> {
    let (choice, cents) = (world.number(0..16), world.number(10_000..20_000));
    if choice < 2 {
        world.oracle.borrow_mut().note_cancel(id);
    }
    if choice == 3 {
        world.oracle.borrow_mut().note_failure_left_open(id);
    }
    let meddle = |op: &mut Snapshot<Refund>| match choice {
        0 => op.request_cancel("operator").map(drop),
        1 => op.cancel("operator").map(drop),
        2 => op.restart("operator").map(drop),
        3 => op.fail("it looks stuck", "operator").map(drop),
        4 => op.mark_unknown("operator").map(drop),
        5 => op.amend(State::AwaitingApproval, "ask again", "operator").map(drop),
        6 | 7 => op.amend(State::Queued, "try again", "operator").map(drop),
        8 | 9 => op.retry("operator").map(drop),
        10 | 11 => op.expedite("operator").map(drop),
        12 | 13 => op.rerun("operator").map(drop),
        _ => {
            let job = op.job()?;
            // With no digest, nothing ties an approval to a sum.
            let cents = if job.terms.asking == Asking::Plainly { job.terms.cents } else { cents };
            op.revise(&Refund { terms: Terms { cents, ..job.terms }, ..job }, "customer").map(drop)
        }
    };
    host.refunds.update(id, meddle).await.map(drop)
}

pub async fn annotate(host: &Host, id: &str) -> Result<(), Error> {
    host.refunds.update(id, |op| op.annotate("told the customer", "support")).await.map(drop)
}

/// Has a refund paid again if the bank took it back.
pub async fn pay_again(world: &World, host: &Host, id: &str) -> Result<(), Error> {
    let correct = |op: &mut Snapshot<Refund>| {
        let (bank, receipt) = (world.bank.borrow(), op.effect_result(&PAY)?);
        let mut taken_back = bank.transfers(id).filter(|it| it.fate == Fate::TakenBack);
        if taken_back.any(|it| Some(&it.receipt) == receipt.as_ref()) {
            op.revoke_effect(PAY.name(), "the bank took it back", "finance")?;
            op.amend(State::Queued, "pay it again", "finance")?;
        }
        Ok(())
    };
    host.refunds.update(id, correct).await.map(drop)
}

pub async fn dismiss(world: &World, host: &Host, id: &'static str) -> Result<(), Error> {
    let health = block_on(world.observer::<Refund>().health())?;
    let Some(shown) = health.conflicts().items().iter().find(|it| it.id() == id) else {
        return Ok(());
    };
    host.refunds.dismiss_conflicts(id, shown.entry(), "we know", "operator").await.map(drop)
}
