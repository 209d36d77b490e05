//! The calls that wrote `tests/fixtures/0.1.1`. Leave them as they are: they are also a program
//! written against that release.

use std::{future::pending, time::Duration};

use lifecycle_core::{
    By, Claim, Decision, Delivery, Digest, EffectError, EffectOutcome, Error, ErrorKind, Failure,
    Finding, Join, Lifecycle, ManualClock, Parent, Pause, PauseId, PauseReason, Progress, Registry,
    Report, Search, Snapshot, State, Timestamp, Tracker, store::FullStore,
};
use tokio::sync::Notify;

use super::jobs::{
    CAPTURE, Mail, Order, PUBLISH, Payment, Render, RenderError, UPLOAD, frame, payment,
};

pub const HOUR: Duration = Duration::from_secs(60 * 60);
pub const START: Timestamp = Timestamp::from_unix_micros(1_798_761_600_000_001);
/// When the story ends: 50 hours after its start.
pub const END: Timestamp = Timestamp::from_unix_micros(1_798_941_600_000_001);

pub struct Trackers<S> {
    pub renders: Tracker<Render, S>,
    pub orders: Tracker<Order, S>,
    pub mails: Tracker<Mail, S>,
    pub clock: ManualClock,
    /// Lets a render have an order as its child.
    _registry: Registry,
}

/// What clients were given midway, and may come back with.
pub struct Cursors {
    /// After the first page of [`film_search`].
    pub search: String,
    /// Of the render `film`, before its second join.
    pub watch: String,
}

impl<S: FullStore + Clone + 'static> Trackers<S> {
    pub fn new(store: S, now: Timestamp) -> Result<Self, Error> {
        let clock = ManualClock::new(now);
        let renders = Tracker::new(store.clone()).with_clock(clock.clone());
        let orders = Tracker::new(store.clone()).with_clock(clock.clone());
        let mails = Tracker::new(store).with_clock(clock.clone());
        let mut registry = Registry::new();
        registry.add(&renders)?;
        registry.add(&orders)?;
        Ok(Self { renders, orders, mails, clock, _registry: registry })
    }

    /// Changes a render, a second later.
    pub async fn render<T>(
        &self,
        id: &str,
        change: impl FnMut(&mut Snapshot<Render>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.clock.advance(Duration::from_secs(1));
        Ok(self.renders.update(id, change).await?.into_value())
    }

    /// Changes an order, a second later.
    pub async fn order<T>(
        &self,
        id: &str,
        change: impl FnMut(&mut Snapshot<Order>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.clock.advance(Duration::from_secs(1));
        Ok(self.orders.update(id, change).await?.into_value())
    }

    pub async fn claim(&self, id: &str) -> Result<Claim<Render>, Error> {
        Ok(self.render(id, |op| op.claim("worker-1")).await?.claimed().unwrap())
    }

    async fn running(&self, id: &str) -> Result<Claim<Render>, Error> {
        self.renders.create(id, &scene(), "api").await?;
        self.claim(id).await
    }

    async fn authorized(&self, id: &str) -> Result<(), Error> {
        self.orders.create(id, &Order { cents: 1999 }, "shop").await?;
        self.order(id, |op| op.to::<payment::Authorized>("hold-1".into(), "shop")).await.map(drop)
    }

    pub async fn tell(&self) -> Result<Cursors, Error> {
        self.overdue().await?;
        self.timeouts_and_effects().await?;
        self.own_news().await?;
        self.retries().await?;
        self.callbacks().await?;
        self.answers().await?;
        self.new_keys().await?;
        self.large().await?;
        self.stopped_families().await?;
        let cursors = self.family_in_mid_join().await?;
        self.clock.set(END);
        self.undelivered().await?;
        self.conflicts().await?;
        Ok(cursors)
    }

    async fn overdue(&self) -> Result<(), Error> {
        self.orders.create("reminded", &Order { cents: 500 }, "shop").await?;
        self.running("late").await?.retry(&self.renders).await?;
        self.running("hung").await?;
        self.render("hung", |op| op.mark_unknown("operator")).await?;
        self.render("hung", |op| op.reconcile(Finding::Running, "probe")).await?;
        let progress = Progress::new(300).with_total(1200).with_message("shading 影");
        self.render("hung", |op| op.set_progress(progress.clone(), "worker-1")).await?;
        for _ in 0..2 {
            self.clock.advance(HOUR * 24);
            assert!(self.renders.sweep("sweeper").await?.failures().is_empty());
            assert!(self.orders.sweep("sweeper").await?.failures().is_empty());
        }
        Ok(())
    }

    async fn timeouts_and_effects(&self) -> Result<(), Error> {
        self.authorized("held").await?;
        self.order("held", |op| op.set_timeout(self.orders.now() + HOUR / 2, "shop")).await?;
        self.order("held", |op| op.begin_effect(&CAPTURE, &1999, "shop")).await.map(drop)?;
        self.clock.advance(HOUR);
        self.order("held", |op| op.reconcile_effect(&CAPTURE, &EffectOutcome::Failed, "probe"))
            .await?;

        let id = "capturing";
        self.authorized(id).await?;
        self.order(id, |op| op.begin_effect(&CAPTURE, &1999, "shop")).await.map(drop)?;
        self.order(id, |op| op.finish_effect(&CAPTURE, &EffectOutcome::Declined, "shop")).await?;
        self.order(id, |op| op.revise(&Order { cents: 999 }, "customer")).await?;
        self.order(id, |op| op.begin_effect(&CAPTURE, &999, "shop")).await.map(drop)
    }

    async fn own_news(&self) -> Result<(), Error> {
        self.authorized("retried").await?;
        self.order("retried", |op| op.move_to(Payment::Pending, "shop")).await?;

        self.orders.create("paid", &Order { cents: 1999 }, "shop").await?;
        self.order("paid", |op| op.refresh(Report::new(Payment::Authorized, "probe"))).await?;
        self.order("paid", |op| op.observe(captured(1, 1000))).await?;
        self.order("paid", |op| op.observe(captured(3, 1999))).await?;
        self.order("paid", |op| op.refresh(Report::new(Payment::Captured, "probe"))).await.map(drop)
    }

    async fn retries(&self) -> Result<(), Error> {
        let (id, renders) = ("backing-off", &self.renders);
        let claim = self.running(id).await?;
        claim.checkpoint(renders, &7).await?;
        claim.release(renders).await?;
        let busy = Failure::new("the farm is busy").error(RenderError::Busy);
        self.claim(id).await?.fail_with(renders, busy).await?;
        self.render(id, |op| op.retry_after(HOUR * 3, "scheduler")).await?;
        self.render(id, |op| op.expedite("operator")).await?;
        self.claim(id).await?.retry(renders).await?;

        let missing = RenderError::MissingAsset { name: "sky.exr".into() };
        let failure = Failure::new("an asset is missing").error(missing).permanent();
        self.running("failed-for-good").await?.fail_with(renders, failure).await?;

        self.running("purged").await?.cancel(renders).await?;
        renders.purge("purged").await
    }

    async fn callbacks(&self) -> Result<(), Error> {
        let (id, wait) = ("called-back", Pause::callback().timeout(HOUR * 2));
        self.running(id).await?.pause(&self.renders, wait.clone()).await?;
        self.render(id, |op| {
            op.observe(Report::resume("farm").event("call-1").source_time(self.renders.now()))
        })
        .await?;
        self.claim(id).await?.pause(&self.renders, wait).await?;

        self.running("called-early").await?;
        self.render("called-early", |op| {
            op.observe(Report::resume("farm").source_time(self.renders.now()))
        })
        .await
        .map(drop)
    }

    async fn answers(&self) -> Result<(), Error> {
        let (id, price) = ("asking", Digest::of(&2500)?);
        let one = Pause::approval().question("rent", "Rent a studio?", price);
        self.running(id).await?.pause(&self.renders, one).await?;
        let no = |pause| Decision::refuse(pause).question("rent").digest(price);
        self.render(id, |op| op.decide(no(pause_of(op)), "producer")).await?;
        let two = Pause::approval().question("buy", "Buy the music?", price).question(
            "hire",
            "Hire a narrator?",
            price,
        );
        self.claim(id).await?.pause(&self.renders, two).await?;
        let yes = |pause| Decision::approve(pause).question("buy").digest(price).edits(2000);
        self.render(id, |op| op.decide(yes(pause_of(op)), "finance")).await?;

        let id = "edited";
        self.running(id).await?.pause(&self.renders, Pause::approval()).await?;
        self.render(id, |op| op.decide(Decision::approve(pause_of(op)).edits(24), "editor"))
            .await?;
        self.render(id, |op| op.pause(Pause::new(PauseReason::ExternalSystem), "api")).await?;
        self.render(id, |op| op.decide(Decision::approve(pause_of(op)), "farm")).await?;

        let (id, fast_host) = ("misdated", By::new("fast-host").at(END + HOUR * 100));
        self.running(id).await?;
        self.render(id, |op| op.pause(Pause::approval().timeout(HOUR), &fast_host)).await?;
        self.render(id, |op| op.mark_unknown("operator")).await.map(drop)
    }

    async fn new_keys(&self) -> Result<(), Error> {
        let (claim, renders) = (self.running("rekeyed").await?, &self.renders);
        let decline = async |_| Err(EffectError::declined("it is too large"));
        let declined = claim.effect(renders, &UPLOAD, "4k", decline).await;
        assert_eq!(declined.unwrap_err().kind(), ErrorKind::EffectDeclined);
        claim.effect(renders, &UPLOAD, "hd", async |key| Ok(key.to_string())).await?;
        claim.effect(renders, &PUBLISH, "hd", async |key| Ok(key.to_string())).await?;
        self.render("rekeyed", |op| op.revoke_effect("publish", "taken down", "site"))
            .await
            .map(drop)
    }

    /// Large enough for blobs, a page of effects, and a ledger that is cut into pages.
    async fn large(&self) -> Result<(), Error> {
        self.renders.create("large", &Render { script: "take ".repeat(7000) }, "api").await?;
        let claim = self.claim("large").await?;
        for number in 0..40 {
            let picture = if number == 3 { "pixel ".repeat(100) } else { format!("{number}.png") };
            claim.effect(&self.renders, &frame(number), &number, async |_| Ok(picture)).await?;
        }
        Ok(())
    }

    async fn stopped_families(&self) -> Result<(), Error> {
        let (id, parent) = ("dropped", Parent::new::<Render>("dropped"));
        self.running(id).await?;
        self.orders
            .create_child(&parent, "dropped-music", &Order { cents: 700 }, "planner")
            .await?;
        self.order("dropped-music", |op| op.observe(captured(1, 700))).await?;
        self.render(id, |op| op.join(Join::all_end().of(1), "planner")).await?;
        self.render(id, |op| op.request_cancel("customer")).await?;

        let (id, parent) = ("broken", Parent::new::<Render>("broken"));
        self.running(id).await?;
        let children = ["broken-a", "broken-b"].map(|id| (id, scene()));
        self.renders.create_children(&parent, children, "planner").await?;
        self.render(id, |op| op.join(Join::all_succeed(), "planner")).await?;
        self.claim("broken-a").await?.fail(&self.renders, "out of memory").await.map(drop)
    }

    async fn family_in_mid_join(&self) -> Result<Cursors, Error> {
        let (id, parent, renders) = ("film", Parent::new::<Render>("film"), &self.renders);
        self.running(id).await?;
        self.render(id, |op| op.link("tenant", "acme", "api")).await?;
        renders.create_child(&parent, "film-draft", &scene(), "planner").await?;
        self.render(id, |op| op.join(Join::all_succeed().of(1).then_queue(), "planner")).await?;
        self.claim("film-draft").await?.complete(renders, "draft.mp4".into()).await?;
        let watched = renders.watch(id, None).next_update().await?.unwrap();

        self.claim(id).await?;
        let children = ["film-a", "film-b", "film-c"].map(|id| (id, scene()));
        renders.create_children(&parent, children, "planner").await?;
        self.orders
            .create_child(&parent.detached(), "film-music", &Order { cents: 900 }, "planner")
            .await?;
        let join = Join::at_most_failing(1).only_final_failures();
        self.render(id, |op| op.join(join, "planner")).await?;
        self.render(id, |op| op.expect_children(4, "planner")).await?;
        self.claim("film-a").await?.complete(renders, "a.mp4".into()).await?;
        let lost = Report::new(State::Failed, "farm").permanent().error(&RenderError::Busy);
        let lost = lost.source_time(self.renders.now());
        self.render("film-b", |op| op.observe(&lost)).await?;
        self.claim("film-c").await?;

        let page = renders.search(&film_search(), None, 2).await?;
        Ok(Cursors { search: page.next().unwrap().into(), watch: watched.cursor().into() })
    }

    /// Leaves one message set aside, one that waits an hour for its next try, and one that is
    /// leased for an hour to a sender that has died.
    pub async fn undelivered(&self) -> Result<(), Error> {
        let delivery = Delivery::new().timeout(HOUR / 2).backoff(HOUR, HOUR);
        let refuse = async |_, _| Err("the broker is down".into());
        self.mails.create("abandoned", &Mail, "api").await?;
        assert_eq!(self.mails.deliver_with(delivery.max_tries(1), refuse).await?.done(), 0);
        self.mails.create("failing", &Mail, "api").await?;
        assert_eq!(self.mails.deliver_with(delivery, refuse).await?.done(), 0);

        self.mails.create("leased", &Mail, "api").await?;
        let is_sending = Notify::new();
        let hang = async |_, _| {
            is_sending.notify_one();
            pending().await
        };
        tokio::select! {
            ended = self.mails.deliver_with(delivery, hang) => panic!("{ended:?}"),
            () = is_sending.notified() => Ok(()),
        }
    }

    pub async fn conflicts(&self) -> Result<(), Error> {
        for id in ["dismissed", "disputed"] {
            self.mails.insert(Mail.import(id, State::Completed, By::new("api").at(END))?).await?;
            self.mails.observe(id, bounce()).await?;
        }
        self.mails.dismiss_conflicts("dismissed", 2, "it arrived", "operator").await.map(drop)
    }
}

fn scene() -> Render {
    Render { script: "a scene".into() }
}

pub fn pause_of(op: &Snapshot<Render>) -> PauseId {
    op.pending_pause().unwrap().id()
}

pub fn captured(sequence: u64, cents: u64) -> Report<'static, Order> {
    let report = Report::new(Payment::Captured, "bank").source("bank").sequence(sequence);
    report.data::<payment::Captured>(&cents)
}

pub fn bounce() -> Report<'static, Mail> {
    Report::new(State::Failed, "relay").reason("it bounced")
}

pub fn film_search() -> Search {
    Search::oldest().children_of::<Render>("film").created(START..)
}
