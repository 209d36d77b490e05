//! The calls that wrote `tests/fixtures/0.2.0`. Leave them as they are: they are also a program
//! written against that release.

use std::sync::Arc;

use lifecycle_core::{
    By, Claim, Decision, Digest, Effect, EffectOutcome, Error, ErrorKind, Finding, Lifecycle,
    Operation, Parent, Pause, PauseReason, Registry, Report, Search, Setup, Snapshot, State,
    StoreFault, Timestamp,
    store::{Commit, Committed, FullStore, StoreFuture},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    host::{Host, news, wishes},
    jobs::{Mishap::*, *},
};
use crate::{
    fixtures::AnyStore,
    release_0_1_1,
    wrapper::{Wrapper, impl_store},
};

const START: Timestamp = Timestamp::from_unix_micros(1_780_272_000_000_001);
/// When the story ends: 30 hours after its start.
pub const END: Timestamp = Timestamp::from_unix_micros(1_780_380_000_000_001);

/// When every subscription but `lapsing` is created.
pub fn subscribed_at() -> Timestamp {
    END - MINUTE * 40
}

/// What clients and workers were given, and may come back with.
#[derive(Serialize, Deserialize)]
pub struct Tickets {
    /// After the first page of [`group_search`].
    pub search: String,
    /// After the first page of `Search::ready()`.
    pub ready: String,
    /// Of the trip `group`, at its first join.
    pub watch: String,
    /// On the trip `held`.
    pub claim: Claim<Trip>,
}

pub fn group_search() -> Search {
    Search::oldest().children_of::<Trip>("group").ended()
}

pub async fn tell(store: AnyStore) -> Result<Tickets, Error> {
    release_0_1_1::tell_of_mail(store.clone()).await?;
    let host = Host::new(store, START);
    host.subscribe("lapsing", true).await?;
    host.doubts().await?;
    host.clock.set(subscribed_at());
    host.subscriptions().await?;
    host.steps().await?;
    host.approvals().await?;
    host.by_hand().await?;
    host.stopped_families().await?;
    let watch = host.groups().await?;
    host.run("repeated", &[("confirm", NoAnswer)]).await;
    host.undos().await?;
    let claim = host.claimed("held").await?;

    let cursor = async |search| -> Result<String, Error> {
        Ok(host.trips.search(&search, None, 2).await?.next().unwrap().into())
    };
    let (search, ready) = (cursor(group_search()).await?, cursor(Search::ready()).await?);
    Ok(Tickets { search, ready, watch, claim })
}

/// How many effects [`album`] has: enough for a book of results, and one of the ledger's pages.
pub const PHOTOS: u32 = 1030;

pub fn photo(number: u32) -> String {
    format!("albums/summer/photo-{number:04}.jpeg")
}

/// It is too large to keep in more than one store, and every store gets the same blobs.
pub fn album() -> Result<Operation<Trip>, Error> {
    let by = By::new("worker").at(START);
    let mut op = Trip::Errand.accept("album", &by)?.start(&by)?.erase();
    for number in 0..PHOTOS {
        let _ = op.begin_effect(&PHOTO.call(number), &(), &by)?;
        op.finish_effect(&PHOTO.call(number), &EffectOutcome::Succeeded(photo(number)), &by)?;
    }
    Ok(op)
}

impl Host {
    async fn begin(&self, id: &str, job: Trip, mishaps: &[(&str, Mishap)]) -> Result<(), Error> {
        self.trips.create(id, &job, "api").await?;
        self.run(id, mishaps).await;
        Ok(())
    }

    async fn claim(&self, id: &str) -> Result<Claim<Trip>, Error> {
        Ok(self.trip(id, &|op| op.claim("worker")).await?.claimed().unwrap())
    }

    async fn claimed(&self, id: &str) -> Result<Claim<Trip>, Error> {
        self.trips.create(id, &Trip::Errand, "api").await?;
        self.claim(id).await
    }

    async fn subscribe(&self, id: &str, is_past_due: bool) -> Result<(), Error> {
        self.subscriptions.create(id, &Subscription, "shop").await?;
        self.subscription(id, &|op| op.to::<billing::Active>(500, "shop")).await?;
        if is_past_due {
            self.subscription(id, &|op| op.move_to(Billing::PastDue, "shop")).await?;
        }
        Ok(())
    }

    async fn subscriptions(&self) -> Result<(), Error> {
        let mut registry = Registry::new();
        registry.add(&self.subscriptions)?.refresh(async |_| Err("the bank is down".into()));
        registry.run_once("upkeep", |_| {}).await;

        self.subscribe("overtaken", false).await?;
        for id in ["doubted", "collected", "collecting"] {
            self.subscribe(id, true).await?;
        }
        let near = news(Billing::Active, "bank", self.now() + MINUTE / 6);
        self.subscription("doubted", &|op| op.observe(&near)).await?;

        self.clock.advance(MINUTE * 5);
        let later = news(Billing::PastDue, "bank", self.now());
        self.subscription("overtaken", &|op| op.observe(&later)).await?;
        for (id, mishap) in [("collected", None), ("collecting", Some(NoAnswer))] {
            let act = async |_| {
                self.clock.advance(MINUTE * 3);
                mishap.map_or(Ok(700), |it| Err(it.into()))
            };
            let collected = self.subscriptions.effect(id, &COLLECT, &700, act, "shop").await;
            assert_eq!(collected.is_ok(), mishap.is_none());
        }
        Ok(())
    }

    async fn doubts(&self) -> Result<(), Error> {
        for id in ["found", "unseen", "typed"] {
            self.begin(id, Trip::Booking, &[("confirm", NoAnswer)]).await?;
        }
        self.begin("repeated", Trip::Booking, &[("confirm", Failed)]).await?;
        self.clock.advance(HOUR);

        let found = EffectOutcome::Succeeded("found by the probe".into());
        self.trip("found", &|op| op.reconcile_effect(&CONFIRM, &found, "probe")).await?;
        let declined = EffectOutcome::Declined;
        self.trip("unseen", &|op| op.reconcile_effect(&CONFIRM, &declined, "probe")).await?;
        self.trip("unseen", &|op| op.reconcile(Finding::Interrupted, "probe")).await?;
        let settle = "settle typed --effect confirm --as happened --value by-phone";
        assert_eq!(self.console(settle).await?, "");
        Ok(())
    }

    async fn steps(&self) -> Result<(), Error> {
        let mishaps = [("weather", Failed), ("postcard", NoAnswer), ("lounge", Failed)];
        self.begin("asleep", Trip::Tour, &mishaps).await?;
        self.begin("called-off", Trip::Tour, &[("weather", Failed), ("lounge", Failed)]).await?;
        self.trip("called-off", &|op| op.cancel("customer")).await?;
        self.begin("diary", Trip::Diary, &[]).await?;

        let setup = Setup::new().reference("tenant", "acme").start_at(END + HOUR);
        self.trips.create_with("scheduled", &Trip::Errand, setup, "api").await.map(drop)
    }

    async fn approvals(&self) -> Result<(), Error> {
        for id in ["asked", "endorsed", "approved", "taken-back", "declined", "refused"] {
            self.begin(id, Trip::Payout, &[]).await?;
        }
        for id in ["endorsed", "refused"] {
            self.approve(id, Some(wishes()), "sales").await?;
            self.run(id, &[]).await;
        }
        self.approve("endorsed", Some(json!(850)), "finance").await?;
        self.trip("refused", &|op| {
            let pause = op.pending_pause().unwrap();
            let no = Decision::refuse(pause.id()).question("wire");
            op.decide(no.digest(pause.questions()[0].digest()), By::new("finance").note("too much"))
        })
        .await?;

        for id in ["approved", "taken-back"] {
            self.clear_payout(id, None).await?;
        }
        self.clear_payout("declined", Some(json!(800))).await?;
        self.run("declined", &[("wire", Declined)]).await;
        Ok(())
    }

    async fn undos(&self) -> Result<(), Error> {
        self.begin("retried", Trip::Booking, &[("confirm", Failed)]).await?;
        self.run("retried", &[("confirm", Failed)]).await;

        self.begin("redoing", Trip::Booking, &[("confirm", Failed)]).await?;
        self.trip("redoing", &|op| op.cancel("customer")).await?;
        for room in [2, 1] {
            self.undo("redoing", &ROOM.call(room), None).await?;
        }
        self.trip("redoing", &|op| op.rerun("operator")).await?;

        for id in ["owed", "undoing"] {
            self.begin(id, Trip::Booking, &[("confirm", Declined)]).await?;
        }
        assert!(self.now() < END - MINUTE * 5);
        self.clock.set(END);
        self.undo("undoing", &ROOM.call(2), None).await?;
        let failed = self.undo("undoing", &ROOM.call(1), Some(Failed)).await;
        assert_eq!(failed.unwrap_err().kind(), ErrorKind::EffectFailed);
        Ok(())
    }

    async fn by_hand(&self) -> Result<(), Error> {
        for id in ["stopped", "purged"] {
            let claim = self.claimed(id).await?;
            self.trip(id, &|op| op.with_claim(&claim, |op| op.cancel("worker"))).await?;
        }
        self.trips.purge("purged").await?;

        let sent = EffectOutcome::Succeeded("sent".into());
        self.claimed("answered").await?;
        self.trip("answered", &|op| record(op, &POSTCARD, &sent)).await?;
        self.trip("answered", &|op| op.pause(Pause::callback(), "worker")).await?;
        let lost = Report::new(State::Failed, "post").reason("it was lost").source_time(self.now());
        self.trip("answered", &|op| op.observe(&lost)).await?;

        self.claimed("tidied").await?;
        self.trip("tidied", &|op| record(op, &LOUNGE, &EffectOutcome::Declined)).await?;
        self.trip("tidied", &|op| record(op, &APOLOGY, &sent)).await?;
        self.trip("tidied", &|op| op.release("worker")).await?;

        let (id, wait) = ("reopened", Pause::new(PauseReason::RateLimit).timeout(MINUTE));
        self.claimed(id).await?;
        self.trip(id, &|op| op.pause(wait.clone(), "worker")).await?;
        self.clock.advance(MINUTE);
        self.trip(id, &|op| op.sweep("sweeper")).await?;
        self.trip(id, &|op| op.amend(State::AwaitingApproval, "ask first", "operator")).await?;

        let fast_host = By::new("fast-host").at(END + HOUR * 100);
        self.trips.create("misdated", &Trip::Errand, "api").await?;
        self.trip("misdated", &|op| op.start(&fast_host)).await.map(drop)
    }

    /// Each has a child that was idle, and one whose worker has yet to stop.
    async fn stopped_families(&self) -> Result<(), Error> {
        for id in ["shelved", "rerun"] {
            self.claimed(id).await?;
            let children = ["idle", "busy"].map(|child| (format!("{id}/{child}"), Trip::Errand));
            self.trips.create_children(&Parent::new::<Trip>(id), children, "planner").await?;
            self.claim(&format!("{id}/busy")).await?;
        }
        let digest = Digest::of("the plan")?;
        let pause = Pause::approval().prompt("Go?").digest(digest).approvers(3).excluding("sales");
        self.trip("shelved", &|op| op.pause(pause.clone(), "planner")).await?;
        self.trip("shelved", &|op| {
            op.decide(Decision::approve(op.pending_pause().unwrap().id()).digest(digest), "finance")
        })
        .await?;
        self.trip("shelved", &|op| op.request_cancel("customer")).await?;

        self.trip("rerun", &|op| op.cancel("customer")).await?;
        self.trip("rerun", &|op| op.rerun("operator")).await.map(drop)
    }

    async fn groups(&self) -> Result<String, Error> {
        self.begin("group", Trip::Group, &[]).await?;
        let watched = self.trips.watch("group", None).next_update().await?.unwrap();
        self.run_children("group").await?;
        self.run("group", &[]).await;
        self.run_children("group").await?;

        self.trips.create("planned", &Trip::Group, "api").await?;
        let hindered = Self::new(Arc::new(Childless(self.trips.store().clone())), self.now());
        for _ in 0..3 {
            hindered.run("planned", &[]).await;
        }
        self.clock.set(hindered.now());
        Ok(watched.cursor().into())
    }

    pub async fn run_children(&self, parent: &str) -> Result<Vec<String>, Error> {
        let mut calls = Vec::new();
        for child in self.find(Search::oldest().children_of::<Trip>(parent).open()).await? {
            calls.extend(self.run(&child, &[]).await);
        }
        Ok(calls)
    }
}

fn record(
    op: &mut Snapshot<Trip>,
    effect: &Effect<String>,
    outcome: &EffectOutcome<String>,
) -> Result<(), Error> {
    let _ = op.begin_effect(effect, &(), "worker")?;
    op.finish_effect(effect, outcome, "worker").map(drop)
}

/// A store that is lost whenever children are to be created.
struct Childless(AnyStore);

impl_store!(Childless);

impl Wrapper for Childless {
    fn inner(&self) -> &dyn FullStore {
        &*self.0
    }

    fn commit_together(&self, _: Vec<Commit>) -> StoreFuture<'_, Committed> {
        Box::pin(async { Err(Error::store(StoreFault::Disconnected, "the line went dead")) })
    }
}
