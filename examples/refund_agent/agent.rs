//! The agent. It keeps nothing in memory: each step follows from what the database says.

use std::{fs, path::Path, process, thread, time::Duration};

use lifecycle_core::{
    BoxError, By, Claim, ClaimOutcome, Decision, Digest, Effect, EffectOutcome, Finding, Pause,
    Snapshot, Tracker,
};
use lifecycle_sqlite::SqliteStore;

use crate::{job::Refund, provider::Provider};

const ID: &str = "refund-1042";
const SHIPPING_CENTS: u64 = 499;
/// The provider runs in this process, so no request outlives a crash.
const PAY: Effect<String> = Effect::new("pay").needs_approval().takes_up_to(Duration::ZERO);

/// Where `--crash-at` can abort, in the order that an approved refund passes them.
pub const CRASH_POINTS: [&str; 12] = [
    "before-checkpoint",
    "after-checkpoint",
    "before-decision",
    "after-decision",
    "before-intent",
    "after-intent",
    "before-call",
    "after-call",
    "before-result",
    "after-result",
    "before-complete",
    "after-complete",
];

#[derive(Clone, Copy)]
pub enum Verdict {
    Approve,
    Refuse,
}

pub struct Agent {
    refunds: Tracker<Refund, SqliteStore>,
    provider: Provider,
    verdict: Verdict,
    crash_at: Option<String>,
    /// While this is held no other agent is at work in the folder.
    _lock: fs::File,
}

impl Agent {
    pub fn open(dir: &Path, verdict: Verdict, crash_at: Option<String>) -> Result<Self, BoxError> {
        fs::create_dir_all(dir).map_err(|error| format!("cannot create {dir:?}: {error}"))?;
        let lock = fs::File::create(dir.join("agent.lock"))?;
        lock.lock()?;
        let refunds = Tracker::new(SqliteStore::open(dir.join("operations.db"))?);
        Ok(Self { refunds, provider: Provider::new(dir), verdict, crash_at, _lock: lock })
    }

    /// Runs the refund to its end, from wherever it stands.
    pub async fn run(&self) -> Result<(), BoxError> {
        let job = Refund { order: "order-1042".into(), paid_cents: 2999 };
        self.refunds.create(ID, &job, "support-desk").await?;
        loop {
            let (answer, op) = self.refunds.claim(ID, "agent").await?.into_parts();
            match answer {
                ClaimOutcome::Claimed(claim) => self.work(&claim, &op).await?,
                ClaimOutcome::Parked => self.review(&op).await?,
                ClaimOutcome::Busy => self.note_dead_agent().await?,
                ClaimOutcome::NeedsReconciling => self.reconcile().await?,
                ClaimOutcome::NotYet(time) => thread::sleep(time.since(self.refunds.now())),
                ClaimOutcome::Ended(_) => break,
                other => return Err(format!("the claim was answered with {other:?}").into()),
            }
        }
        println!("\n{}", self.refunds.get_with_history(ID).await?);
        println!("Calls that the provider has had: {}", self.provider.payments()?.len());
        Ok(())
    }

    async fn work(&self, claim: &Claim<Refund>, op: &Snapshot<Refund>) -> Result<(), BoxError> {
        let job = op.job()?;
        let cents = match op.last_checkpoint()? {
            Some(cents) => cents,
            None => self.assess(claim, &job).await?,
        };
        let arguments = (&job.order, cents);

        // A refusal cancels the operation, so any answer that a worker sees is a yes.
        if op.answer().is_none() {
            let pause = Pause::approval()
                .prompt(format!("Refund {cents} cents on {}?", job.order))
                .digest(Digest::of(&arguments)?)
                .timeout(Duration::from_secs(3 * 60 * 60));
            claim.pause(&self.refunds, pause).await?;
            return Ok(());
        }

        self.reach(&["before-intent"]);
        let pay = async |key| {
            self.reach(&["after-intent", "before-call"]);
            let receipt = self.provider.refund(&key, &job.order, cents)?;
            println!("provider: paid {cents} cents, {receipt}");
            self.reach(&["after-call", "before-result"]);
            Ok(receipt)
        };
        let receipt = claim.effect(&self.refunds, &PAY, &arguments, pay).await?;
        self.reach(&["after-result", "before-complete"]);

        println!("agent:    done, with {receipt}");
        claim.complete(&self.refunds, receipt).await?;
        self.reach(&["after-complete"]);
        Ok(())
    }

    /// Stands in for reasoning that is costly, and might come out differently a second time.
    async fn assess(&self, claim: &Claim<Refund>, job: &Refund) -> Result<u64, BoxError> {
        let cents = job.paid_cents.saturating_sub(SHIPPING_CENTS);
        println!("agent:    {cents} of the {} cents paid can be refunded", job.paid_cents);
        self.reach(&["before-checkpoint"]);
        claim.checkpoint(&self.refunds, &cents).await?;
        self.reach(&["after-checkpoint"]);
        Ok(cents)
    }

    /// Stands in for a person, who answers the question that they were shown and no other.
    async fn review(&self, op: &Snapshot<Refund>) -> Result<(), BoxError> {
        let shown = op.pending_pause().ok_or("the refund is parked, but asks nothing")?;
        let (decision, word) = match self.verdict {
            Verdict::Approve => (Decision::approve(shown.id()), "Yes."),
            Verdict::Refuse => (Decision::refuse(shown.id()), "No."),
        };
        let decision = decision.digest(shown.digest());
        println!("reviewer: {:?} {word}", shown.prompt().unwrap_or_default());
        self.reach(&["before-decision"]);
        self.refunds.update(ID, |op| op.decide(&decision, "reviewer")).await?;
        self.reach(&["after-decision"]);
        Ok(())
    }

    /// The lock proves that whoever holds the claim is dead. Workers on many hosts have no such
    /// proof, and leave it to the job's silence deadline to make the same move.
    async fn note_dead_agent(&self) -> Result<(), BoxError> {
        println!("recovery: the last agent died at work, so the state is unknown");
        let by = By::new("recovery").note("the agent's process is gone");
        self.refunds.update(ID, |op| op.mark_unknown(&by)).await?;
        Ok(())
    }

    /// Settles the payment first, if it is in doubt, and then queues the next attempt.
    async fn reconcile(&self) -> Result<(), BoxError> {
        let ask_provider = async |key| {
            let found = self.provider.look_up(&key)?;
            let news = found.as_deref().unwrap_or("no record of it");
            println!("recovery: the payment is in doubt; the provider has {news}");
            Ok(found.map_or(EffectOutcome::Failed, EffectOutcome::Succeeded))
        };
        self.refunds.reconcile_effect(ID, &PAY, ask_provider, "recovery").await?;
        self.refunds.update(ID, |op| op.reconcile(Finding::Interrupted, "recovery")).await?;
        Ok(())
    }

    /// Aborts the process if it was told to crash here. One place can have two names.
    fn reach(&self, names: &[&str]) {
        if let Some(point) = self.crash_at.as_deref().filter(|point| names.contains(point)) {
            println!("-- crash at {point} --");
            process::abort();
        }
    }
}
