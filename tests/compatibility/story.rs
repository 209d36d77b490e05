//! The job types and the calls that wrote `tests/fixtures/0.1`. Leave them as they are: they are
//! also a program written against that release.

use std::{collections::BTreeMap, time::Duration};

use lifecycle_core::{
    By, Claim, Decision, Digest, Effect, EffectOutcome, Error, Finding, Lifecycle, ManualClock,
    Pause, PauseId, PauseReason, Report, Snapshot, State, States, Timestamp, Tracker,
    store::FullStore,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", outbox, output = String, checkpoint = u32, edits = u64, speculative)]
#[lifecycle(max_retries = 3, budget = 100, owner = "payments")]
#[lifecycle(deadlines(queued = 1h, silence = 1m, parked = 2h, cancel = 5m, reconcile = 30m))]
pub struct Refund {
    cents: u64,
    method: Method,
    memo: String,
}

#[derive(Debug, Serialize, Deserialize)]
enum Method {
    Card { last_four: u16 },
    Transfer(Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, States)]
#[allow(clippy::enum_variant_names)]
pub enum Review {
    #[lifecycle(tag = 0, initial, to(InReview))]
    Draft,
    #[lifecycle(tag = 10, to(Published), back(Draft), data = String)]
    InReview,
    #[lifecycle(tag = 200, terminal)]
    Published,
}

#[derive(Debug, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "article", states = Review, codec = json, version = 2)]
pub struct Article {
    #[serde(flatten)]
    fields: BTreeMap<String, serde_json::Value>,
}

pub const PAY: Effect<String> = Effect::new("pay").needs_approval();
pub const NOTIFY: Effect<String> = Effect::new("notify").repeatable_for(Duration::from_secs(60));
pub const RELEASE: Effect<String> = Effect::new("release").clean_up().takes_up_to(Duration::ZERO);

pub const START: Timestamp = Timestamp::from_unix_micros(1_767_225_600_000_001);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Trackers<S> {
    pub refunds: Tracker<Refund, S>,
    pub articles: Tracker<Article, S>,
    pub clock: ManualClock,
}

impl<S: FullStore + Clone> Trackers<S> {
    pub fn new(store: S, now: Timestamp) -> Self {
        let clock = ManualClock::new(now);
        Self {
            refunds: Tracker::new(store.clone()).with_clock(clock.clone()),
            articles: Tracker::new(store).with_clock(clock.clone()),
            clock,
        }
    }

    /// Changes a refund, a second later.
    pub async fn then<T>(
        &self,
        id: &str,
        change: impl FnMut(&mut Snapshot<Refund>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.clock.advance(Duration::from_secs(1));
        Ok(self.refunds.update(id, change).await?.into_value())
    }

    async fn running(&self, id: &str) -> Result<Claim<Refund>, Error> {
        let job = Refund {
            cents: 2500,
            method: Method::Card { last_four: 4242 },
            memo: "it's 100% 返金".into(),
        };
        self.refunds
            .create(id, &job, By::new("api").event("create").note("a note").trace("a-trace"))
            .await?;
        self.then(id, |op| op.enqueue("api")).await?;
        Ok(self.then(id, |op| op.claim("worker-1")).await?.claimed().unwrap())
    }

    pub async fn tell(&self) -> Result<(), Error> {
        self.overdue().await?;
        self.ended().await?;
        self.under_way().await?;
        self.corrected().await?;

        let fields = [("title".into(), "Status".into()), ("tags".into(), vec![1, 2].into())].into();
        self.articles.create("article", &Article { fields }, "author").await?;
        self.articles
            .update("article", |op| op.to::<review::InReview>("editor".into(), "author"))
            .await?;
        Ok(())
    }

    async fn overdue(&self) -> Result<(), Error> {
        self.running("unknown").await?;
        self.then("unknown", |op| op.begin_effect(&NOTIFY, "customer", "worker-1"))
            .await
            .map(drop)?;
        self.then("unknown", |op| op.request_cancel("customer")).await?;
        self.running("expired").await?;
        self.then("expired", |op| op.pause(Pause::approval().timeout(DAY / 2), "worker-1")).await?;
        self.running("delayed").await?;
        let delay = Pause::new(PauseReason::ScheduledDelay).timeout(DAY / 2);
        self.then("delayed", |op| op.pause(delay.clone(), "worker-1")).await?;
        self.clock.advance(DAY);
        assert!(self.refunds.sweep("sweeper").await?.failures().is_empty());
        self.then("unknown", |op| op.assign("on-call", START + DAY * 2, "operator")).await?;
        self.then("unknown", |op| op.reconcile(Finding::CannotTell, "probe")).await.map(drop)
    }

    async fn ended(&self) -> Result<(), Error> {
        self.running("won").await?;
        self.then("won", |op| op.restart("scheduler")).await?;
        self.then("won", |op| op.observe(win())).await?;
        self.then("won", |op| op.observe(Report::new(State::Failed, "provider").attempt(1)))
            .await?;
        self.then("won", |op| op.annotate("the customer was told", "mailer")).await?;

        self.running("failed").await?.fail(&self.refunds, "the card has expired").await?;
        self.then("failed", |op| op.begin_effect(&RELEASE, "hold-1", "janitor")).await.map(drop)?;
        self.then("failed", |op| op.reconcile_effect(&RELEASE, &EffectOutcome::Failed, "probe"))
            .await?;

        self.running("purged").await?.cancel(&self.refunds).await?;
        self.refunds.purge("purged").await?;

        let large = Refund { cents: 1, method: Method::Transfer(None), memo: "long ".repeat(200) };
        let at = |actor| By::new(actor).at(START);
        let mut imported = large.import("amended", State::Completed, at("migration"))?;
        imported.amend(State::Accepted, "it never ran", at("operator"))?;
        imported.reject("too old", at("api"))?;
        self.refunds.insert(imported).await.map(drop)
    }

    async fn under_way(&self) -> Result<(), Error> {
        let (id, digest) = ("paused", Digest::of(&2500)?);
        self.running(id).await?;
        self.then(id, |op| op.link("order", "7", "api").and(op.link_conversation("chat-1", "api")))
            .await?;
        self.then(id, |op| op.set_budget(50, "api").and(op.spend(8, "worker-1"))).await?;
        self.then(id, |op| op.checkpoint_with_digest(&3, digest, "worker-1")).await?;
        self.then(id, |op| op.pause(Pause::approval().digest(digest), "worker-1")).await?;
        self.then(id, |op| {
            op.decide(Decision::approve(pending(op)).digest(digest).edits(2000), "reviewer")
        })
        .await?;
        let claim = self.then(id, |op| op.claim("worker-2")).await?.claimed().unwrap();
        claim.effect(&self.refunds, &NOTIFY, "customer", async |key| Ok(key.to_string())).await?;
        self.then(id, |op| op.heartbeat("worker-2")).await?;
        let question = Pause::new(PauseReason::ExternalSystem).prompt("Is the account open?");
        claim.pause(&self.refunds, question.timeout(DAY).always_resume()).await?;

        self.running("running").await?;
        self.then("running", |op| {
            op.mark_unknown("worker-1").and(op.reconcile(Finding::Running, "probe"))
        })
        .await?;
        self.then("running", |op| op.begin_effect(&NOTIFY, "customer", "worker-1")).await.map(drop)
    }

    async fn corrected(&self) -> Result<(), Error> {
        let id = "reopened";
        let claim = self.running(id).await?;
        self.then(id, |op| op.mark_unknown("operator")).await?;
        claim.heartbeat(&self.refunds).await?;
        self.then(id, |op| op.retry("worker-1")).await?;
        self.then(id, |op| op.pause(Pause::approval(), "api")).await?;
        self.then(id, |op| op.decide(Decision::refuse(pending(op)), "reviewer")).await?;
        self.then(id, |op| op.amend(State::AwaitingApproval, "a slip", "operator")).await?;

        let id = "completed";
        self.running(id).await?;
        self.then(id, |op| op.pause(Pause::new(PauseReason::RateLimit), "worker-1")).await?;
        self.then(id, |op| op.cancel("operator")).await?;
        self.then(id, |op| op.amend(State::Running, "the wrong one", "operator")).await?;
        self.then(id, |op| op.complete("receipt-3".into(), "worker-1")).await.map(drop)
    }
}

pub fn pending(op: &Snapshot<Refund>) -> PauseId {
    op.pending_pause().unwrap().id()
}

pub fn win() -> Report<'static, Refund> {
    let report = Report::new(State::Completed, "provider").attempt(1).event("delivery-9");
    report.source("bank").sequence(9).source_time(START).output(&"receipt-1".into())
}
