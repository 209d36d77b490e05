//! The agent. It runs from the top after each pause or crash, and its steps return what happened.

use std::{fs, path::Path, sync::Arc, time::Duration};

use lifecycle_core::{
    BoxError, Effect, EffectOutcome, Error, IdempotencyKey, Join, Lifecycle, Pause, Registry, Stop,
    Tracker, Work,
};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};

use super::{
    crash::reach,
    job::Refund,
    model::{self, Payment, TOKENS_PER_CALL, Turn},
    provider::Provider,
    sandbox::Sandboxes,
};

/// The stand-ins run in this process, so their calls are quick.
const CALL_TIME: Duration = Duration::from_secs(1);
const TIME_TO_APPROVE: Duration = Duration::from_secs(3 * 60 * 60);

const SANDBOX: Effect<String> = Effect::new("sandbox").needs_undo().takes_up_to(CALL_TIME);
const PAY: Effect<String> = Effect::new("pay").needs_approval().takes_up_to(CALL_TIME);

/// A sub-agent's job.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "research", output = String, deadlines(silence = 1s))]
struct Research {
    topic: String,
}

pub type Refunds = Tracker<Refund, SqliteStore>;
type RefundWork<'t> = Work<'t, Refund, SqliteStore>;

struct Tools {
    provider: Provider,
    sandboxes: Sandboxes,
}

async fn agent(work: RefundWork<'_>, tools: &Tools) -> Result<String, Stop<Refund>> {
    let create = async |key: IdempotencyKey| Ok(tools.sandboxes.create(key.as_str())?);
    let sandbox = work.effect(&SANDBOX, &(), create).await?;

    let mut transcript = Vec::new();
    let summary = loop {
        let turn = format!("turn-{}", transcript.len() + 1);
        let outcome = match work.step(&turn, || think(&work, &transcript)).await? {
            Turn::Research { topics } => {
                let jobs = topics.into_iter().map(|topic| Research { topic });
                let name = format!("{turn}-research");
                let found =
                    work.children(&name, jobs, Join::all_succeed()).await?.outputs().await?;
                let notes = found.into_iter().flatten().collect::<Vec<_>>().join("\n");
                let save = async || Ok(tools.sandboxes.save_notes(&sandbox, &notes)?);
                work.step(&format!("{turn}-notes"), save).await?;
                notes
            }
            Turn::Pay(proposed) => pay(&work, proposed, &tools.provider).await?,
            Turn::Ask { question } => work.ask(&format!("{turn}-question"), question).await?,
            Turn::Finish { summary } => break summary,
        };
        transcript.push(outcome);
    };
    // After any other ending, the undo does this.
    tools.sandboxes.destroy(&sandbox)?;
    reach(&["before-complete"]);
    Ok(summary)
}

/// A model that never finishes runs out of budget, which fails the job.
async fn think(work: &RefundWork<'_>, transcript: &[String]) -> Result<Turn, BoxError> {
    work.spend(TOKENS_PER_CALL).await?;
    let turn = model::next_turn(work.job(), transcript);
    if matches!(turn, Turn::Pay(_)) {
        reach(&["before-checkpoint"]);
    }
    Ok(turn)
}

/// The dangerous tool. A refusal is passed on, and so cancels the job.
async fn pay(
    work: &RefundWork<'_>,
    proposed: Payment,
    provider: &Provider,
) -> Result<String, Error> {
    reach(&["after-checkpoint"]);
    let prompt = format!("Refund {} cents on {}?", proposed.cents, proposed.order);
    let terms = Pause::approval().prompt(prompt).timeout(TIME_TO_APPROVE);
    let payment = work.approval(&PAY, proposed, terms).await?;

    reach(&["before-intent"]);
    let call = async |key| {
        reach(&["after-intent", "before-call"]);
        let receipt = provider.refund(&key, &payment.order, payment.cents)?;
        reach(&["after-call", "before-result"]);
        Ok(receipt)
    };
    let receipt = work.effect(&PAY, &payment, call).await?;
    reach(&["after-result"]);
    Ok(receipt)
}

async fn research(work: Work<'_, Research, SqliteStore>) -> Result<String, Stop<Research>> {
    Ok(work.step("look", async || Ok(model::look_into(&work.job().topic))).await?)
}

/// Opens the database in `dir`, with a registry that works its jobs and recovers them.
pub fn open(dir: &Path) -> Result<(Refunds, Registry), BoxError> {
    fs::create_dir_all(dir).map_err(|error| format!("cannot create {dir:?}: {error}"))?;
    let store = SqliteStore::open(dir.join("operations.db"))?;
    let (refunds, mut registry) = (Refunds::new(store.clone()), Registry::new());
    let tools = Arc::new(Tools { provider: Provider::new(dir), sandboxes: Sandboxes::new(dir) });
    let [for_work, for_payment, for_sandbox, for_undo] = [(); 4].map(|()| tools.clone());

    registry.add(&Tracker::<Research, _>::new(store))?.work(research);
    registry
        .add(&refunds)?
        .work(async move |work| agent(work, &for_work).await)
        .probe(&PAY, async move |key| {
            let receipt = for_payment.provider.look_up(&key)?;
            Ok(receipt.map_or(EffectOutcome::Failed, EffectOutcome::Succeeded))
        })
        .probe(&SANDBOX, async move |key| {
            let exists = for_sandbox.sandboxes.exists(key.as_str())?;
            Ok(if exists {
                EffectOutcome::Succeeded(key.to_string())
            } else {
                EffectOutcome::Failed
            })
        })
        .undo(&SANDBOX, async move |_, name, _| Ok(for_undo.sandboxes.destroy(&name)?))
        // Destroying a sandbox is safe to repeat, so when in doubt it is done again.
        .probe(&SANDBOX.undo(), async |_| Ok(EffectOutcome::Failed));
    Ok((refunds, registry))
}
