//! One refund from start to end, with a stand-in for the person who is asked.

use std::{path::Path, time::Duration};

use lifecycle_core::{BoxError, Decision, State, types::PendingPause};

use super::{
    agent::{self, Refunds},
    crash::reach,
    job::Refund,
    provider::Provider,
};

pub const ID: &str = "refund-1042";
const BETWEEN_PASSES: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub enum Verdict {
    Approve,
    Refuse,
}

/// Runs the refund to its end, from wherever it stands.
pub async fn run(dir: &Path, verdict: Verdict) -> Result<(), BoxError> {
    let (refunds, registry) = agent::open(dir)?;
    let job = Refund { order: "order-1042".into(), paid_cents: 2999 };
    refunds.create(ID, &job, "support-desk").await?;
    loop {
        registry.run_once("agent", |error| eprintln!("agent: {error}")).await;
        let op = refunds.get(ID).await?;
        if op.state() == State::Completed {
            reach(&["after-complete"]);
        }
        match op.pending_pause() {
            Some(shown) => review(&refunds, shown, verdict).await?,
            None if op.has_ended() && op.status(refunds.now()).undos_owed().is_empty() => break,
            None => tokio::time::sleep(BETWEEN_PASSES).await,
        }
    }
    println!("\n{}", refunds.get_with_history(ID).await?);
    println!("Calls that the provider has had: {}", Provider::new(dir).payments()?.len());
    Ok(())
}

/// Answers the questions that were shown, and no others.
pub async fn review(
    refunds: &Refunds,
    shown: &PendingPause,
    verdict: Verdict,
) -> Result<(), BoxError> {
    for question in shown.questions() {
        let (decision, words) = match verdict {
            _ if question.needs_value() => {
                let answer = "Sorry for the trouble.";
                (Decision::approve(shown.id()).value(answer), answer)
            }
            Verdict::Approve => (Decision::approve(shown.id()), "Yes."),
            Verdict::Refuse => (Decision::refuse(shown.id()), "No."),
        };
        let decision = decision.question(question.name()).digest(question.digest());
        println!("reviewer: {:?} {words}", question.prompt());
        reach(&["before-decision"]);
        refunds.update(ID, |op| op.decide(&decision, "reviewer")).await?;
        reach(&["after-decision"]);
    }
    Ok(())
}
