//! The application, written as the manual says to write it.

use std::time::Duration;

use lifecycle_core::{
    Claim, Decision, Digest, Effect, EffectOutcome, Error, ErrorKind, Finding, Lifecycle, Pause,
    Report, Search, Snapshot, State,
};
use serde::{Deserialize, Serialize};

use super::{World, provider::Callback};
use crate::{jobs::MINUTE, watched::yield_now};

pub const PAY: Effect<String> = Effect::new("pay").needs_approval().takes_up_to(REQUEST_LIFE);
/// The provider turns away a request that takes longer than this to reach it.
const REQUEST_LIFE: Duration = Duration::from_secs(10);

/// The job also says how people will treat it, which is what its ending is checked against.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "transfer", output = String, deadlines(silence = 20s))]
pub struct Transfer {
    cents: usize,
    pub review: Review,
    pub is_regretted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Review {
    Approve,
    Refuse,
    Ignore,
}

impl Transfer {
    pub fn random(world: &World) -> Self {
        let review = match world.pick(10) {
            0 => Review::Refuse,
            1 => Review::Ignore,
            _ => Review::Approve,
        };
        Self { cents: world.pick(10_000), review, is_regretted: world.one_in(3) }
    }
}

/// One delivery from the queue.
pub async fn work(world: &World, id: String) {
    let (answer, op) = world.host().claim(&id, "worker").await.unwrap().into_parts();
    let Some(claim) = answer.claimed() else { return };
    if let Err(error) = work_on(world, &claim, &op).await {
        assert_eq!(error.kind(), ErrorKind::Superseded, "{error}");
        world.superseded.update(|count| count + 1);
    }
}

async fn work_on(
    world: &World,
    claim: &Claim<Transfer>,
    op: &Snapshot<Transfer>,
) -> Result<(), Error> {
    let (transfers, job) = (world.host(), op.job()?);
    if op.answer().is_none() {
        let pause = Pause::approval().digest(Digest::of(&job.cents)?);
        let pause = if job.review == Review::Ignore { pause.timeout(MINUTE) } else { pause };
        return claim.pause(transfers, pause).await.map(drop);
    }
    let deadline = transfers.now() + REQUEST_LIFE;
    let pay = |key| world.provider.pay(world, claim, key, deadline);
    match claim.effect(transfers, &PAY, &job.cents, pay).await {
        Ok(receipt) => claim.complete(transfers, receipt).await?,
        Err(error) => match error.kind() {
            // The last is for a host that stalled, and so did not make the call.
            ErrorKind::EffectFailed
            | ErrorKind::CancelRequested
            | ErrorKind::Store(lifecycle_core::StoreFault::TimedOut) => {
                claim.update(transfers, |op| op.retry("worker")).await?
            }
            // Half of them wrongly retry, which must do no harm.
            ErrorKind::EffectInDoubt if world.one_in(2) => {
                claim.update(transfers, |op| op.retry("worker")).await?
            }
            // The worker stops, and its silence does the rest.
            ErrorKind::EffectInDoubt => return Ok(()),
            _ => return Err(error),
        },
    };
    Ok(())
}

pub async fn review(world: &World, id: String) {
    let op = world.host().get(&id).await.unwrap();
    let Some(shown) = op.pending_pause() else { return };
    let decision = match op.job().unwrap().review {
        Review::Approve => Decision::approve(shown.id()),
        Review::Refuse => Decision::refuse(shown.id()),
        Review::Ignore => return,
    };
    let decision = decision.digest(shown.digest());
    let decide = |op: &mut Snapshot<_>| op.decide(&decision, "reviewer");
    if let Err(error) = world.host().update(&id, decide).await {
        assert!(
            matches!(error.kind(), ErrorKind::AlreadyResolved | ErrorKind::WrongPause),
            "{error}"
        );
    }
}

pub async fn cancel(world: &World, id: String) {
    if world.host().get(&id).await.unwrap().job().unwrap().is_regretted {
        world.host().update(&id, |op| op.request_cancel("customer")).await.unwrap();
    }
}

pub async fn receive(world: &World, callback: Callback) {
    let Callback { id, attempt, state, sequence, receipt } = callback;
    let report = Report::new(state, "provider").attempt(attempt).sequence(sequence);
    let report = if state == State::Completed { report.output(&receipt) } else { report };
    world.host().observe(&id, report).await.unwrap();
}

/// Sweeps and reconciles for ever.
pub async fn sweep(world: &World, name: &str) {
    let transfers = world.host();
    let list = async |search| transfers.search(&search, None, 100).await.unwrap().into_parts().0;
    loop {
        assert!(transfers.sweep(name).await.unwrap().failures().is_empty());
        for op in list(Search::oldest().unsettled_effects()).await {
            let probe = async |key| {
                let receipt = world.provider.payments(&key).pop();
                Ok(receipt.map_or(EffectOutcome::Failed, EffectOutcome::Succeeded))
            };
            // Until any request has died, "no record" is not yet "did not happen".
            let found = transfers.reconcile_effect(op.id(), &PAY, probe, name).await;
            assert!(found.err().is_none_or(|error| error.kind() == ErrorKind::NotDue));
        }
        for op in list(Search::oldest().state(State::Unknown)).await {
            transfers.reconcile(op.id(), async |_| Ok(Finding::Interrupted), name).await.unwrap();
        }
        yield_now().await;
    }
}
