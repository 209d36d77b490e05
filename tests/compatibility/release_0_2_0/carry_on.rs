//! Goes on with the work that the story left, each piece of which needs something that it stored.

use std::sync::{Arc, Mutex};

use lifecycle_core::{
    Action, Decision, EffectOutcome, Entry, Error, ErrorKind, Finding, Outcome, Page, Reason,
    Registry, Report, Search, Snapshot, State, health::Obstacle,
};
use serde_json::json;

use super::{
    host::{Host, news, wishes},
    jobs::{Mishap::Failed, *},
    story::{END, PHOTOS, Tickets, group_search, photo, subscribed_at},
};

const NO_CALLS: [&str; 0] = [];
const WISHES: &str = "for guest true 7.5 -1 [Window] Some((3, 4))";

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, kind: ErrorKind) {
    assert_eq!(result.err().map(|error| error.kind()), Some(kind));
}

fn ids(page: &Page<Trip>) -> Vec<&str> {
    page.operations().iter().map(|op| op.id()).collect()
}

/// News from before our move that the subscription `overtaken` has since left.
pub fn superseded_news() -> Report<'static, Subscription> {
    news(Billing::Active, "app", subscribed_at() - MINUTE * 10)
}

/// These need only operations by id. Those that depend on the time come first.
impl Host {
    pub async fn finish_those_alone(&self, tickets: &Tickets) -> Result<(), Error> {
        self.finish_undos().await?;
        tickets.claim.complete(&self.trips, "kept".into()).await?;
        self.finish_subscriptions().await?;
        self.finish_doubts().await?;
        self.finish_approvals().await?;
        self.finish_by_hand().await?;
        self.finish_steps().await
    }

    /// Runs a trip to its end, which must take exactly these calls.
    async fn complete(&self, id: &str, calls: &[&str], output: &str) -> Result<(), Error> {
        assert_eq!(self.run(id, &[]).await, calls, "{id}");
        let op = self.trips.get(id).await?;
        assert_eq!(op.output()?.as_deref(), Some(output), "{op}");
        Ok(())
    }

    async fn state(&self, id: &str) -> Result<State, Error> {
        Ok(self.trips.get(id).await?.state())
    }

    async fn finish_undos(&self) -> Result<(), Error> {
        let id = "undoing";
        assert_refused(self.undo(id, &ROOM.call(1), None).await, ErrorKind::NotDue);
        assert_refused(self.trip(id, &|op| op.rerun("operator")).await, ErrorKind::UndoOwed);
        self.clock.advance(MINUTE);
        self.undo(id, &ROOM.call(1), None).await?;
        assert_refused(self.undo(id, &DEPOSIT, None).await, ErrorKind::IllegalMove);
        self.trip(id, &|op| op.rerun("operator")).await?;

        for id in [id, "redoing"] {
            let undone_key = self.trips.get(id).await?.idempotency_key("room#1");
            self.complete(id, &["room#1", "room#2", "confirm"], "confirm ok").await?;
            assert_ne!(self.trips.get(id).await?.idempotency_key("room#1"), undone_key);
        }

        // A third failure waits four times as long as the first.
        assert_eq!(self.run("retried", &[("confirm", Failed)]).await, ["confirm"]);
        let wait = self.trips.get("retried").await?.not_before().unwrap().since(self.now());
        assert!((4..=5).contains(&wait.as_secs()), "{wait:?}");
        self.complete("retried", &["confirm"], "confirm ok").await
    }

    async fn finish_subscriptions(&self) -> Result<(), Error> {
        assert!(!self.subscription("lapsing", &|op| op.sweep("sweeper")).await?);
        for id in ["lapsing", "doubted"] {
            self.subscription(id, &|op| op.refresh(Report::new(Billing::PastDue, "bank"))).await?;
        }
        self.subscription("lapsing", &|op| op.sweep("sweeper")).await?;
        assert_eq!(self.subscriptions.get("lapsing").await?.state(), Billing::Lapsed);
        assert!(!self.subscriptions.get("doubted").await?.needs_refresh());

        let late = self.subscription("overtaken", &|op| op.observe(superseded_news())).await?;
        assert_eq!(late, Outcome::Stale(Reason::Superseded));

        // It is dated while the effect was out, and so clearly before only the effect's answer.
        let during = news(Billing::PastDue, "bank", subscribed_at() + MINUTE * 6);
        self.subscription("collected", &|op| op.observe(&during)).await?;
        assert!(self.subscriptions.get("collected").await?.needs_refresh());

        let found = EffectOutcome::Succeeded(650);
        self.subscription("collecting", &|op| op.reconcile_effect(&COLLECT, &found, "probe"))
            .await?;
        let op = self.subscriptions.get("collecting").await?;
        assert_eq!((op.state(), op.data::<billing::Active>()?), (Billing::Active, Some(650)));
        Ok(())
    }

    async fn finish_doubts(&self) -> Result<(), Error> {
        // Its first run was over a day ago, and its second may still land.
        let deny = |op: &mut Snapshot<Trip>| {
            op.reconcile_effect(&CONFIRM, &EffectOutcome::Failed, "probe")
        };
        assert_refused(self.trip("repeated", &deny).await, ErrorKind::NotDue);
        let denial = "settle repeated --effect confirm --as did-not-happen";
        assert_ne!(self.console(denial).await?, "", "only its declaration says how long it takes");
        self.clock.advance(HOUR);
        self.trip("repeated", &deny).await?;
        for id in ["repeated", "found"] {
            self.trip(id, &|op| op.reconcile(Finding::Interrupted, "probe")).await?;
        }
        self.complete("repeated", &["confirm"], "confirm ok").await?;

        let found = self.trips.get("found").await?.status(self.now());
        assert_eq!(found.last_event().action(), Action::Release, "it spends no retry");
        self.complete("found", &[], "found by the probe").await?;
        self.complete("typed", &[], "by-phone").await?;

        assert_eq!(self.run("unseen", &[]).await, NO_CALLS);
        assert_eq!(self.state("unseen").await?, State::Failed);
        Ok(())
    }

    async fn finish_approvals(&self) -> Result<(), Error> {
        let mut misfit = wishes();
        misfit["floor"] = json!(200);
        assert_refused(self.approve("asked", Some(misfit), "sales").await, ErrorKind::WrongAnswer);
        self.clear_payout("asked", None).await?;

        for (cents, by, refusal) in [
            (850, "finance", ErrorKind::SameApprover),
            (850, "sales", ErrorKind::ExcludedApprover),
            (851, "treasury", ErrorKind::WrongDigest),
        ] {
            assert_refused(self.approve("endorsed", Some(json!(cents)), by).await, refusal);
        }
        self.approve("endorsed", Some(json!(850)), "treasury").await?;

        assert_eq!(self.run("refused", &[]).await, NO_CALLS);
        assert_eq!(self.state("refused").await?, State::Canceled);
        self.trip("taken-back", &|op| op.amend(State::AwaitingApproval, "ask again", "operator"))
            .await?;
        self.trip("refused", &|op| op.rerun("operator")).await?;
        assert_eq!(self.run("refused", &[]).await, NO_CALLS);
        for by in ["finance", "treasury"] {
            self.approve("taken-back", None, by).await?;
            self.approve("refused", None, by).await?;
            self.approve("declined", Some(json!(750)), by).await?;
        }
        for (id, tried) in [
            ("asked", "[900]"),
            ("endorsed", "[850]"),
            ("approved", "[900]"),
            ("refused", "[900]"),
            ("taken-back", "[900]"),
            ("declined", "[800, 750]"),
        ] {
            self.complete(id, &["wire"], &format!("wire ok {tried} {WISHES}")).await?;
        }
        Ok(())
    }

    async fn finish_by_hand(&self) -> Result<(), Error> {
        let id = "answered";
        assert_refused(self.trip(id, &|op| op.retry("operator")).await, ErrorKind::AlreadyAnswered);
        self.trip(id, &|op| op.revoke_effect("postcard", "it was lost", "operator")).await?;
        self.trip(id, &|op| op.retry("operator")).await?;

        let again = self.trip("tidied", &|op| {
            op.start("worker")?;
            op.begin_effect(&LOUNGE, &(), "worker").map(drop)
        });
        assert_refused(again.await, ErrorKind::EffectDeclined);

        self.trip("reopened", &|op| {
            op.decide(Decision::approve(op.pending_pause().unwrap().id()), "finance")
        })
        .await?;
        self.trip("stopped", &|op| op.rerun("operator")).await?;
        for id in ["answered", "tidied", "reopened", "stopped", "scheduled"] {
            self.complete(id, &["errand"], "done").await?;
        }
        Ok(())
    }

    async fn finish_steps(&self) -> Result<(), Error> {
        let length = 4 * 8200 + 6 * DIARY_DAYS;
        self.complete("diary", &["index"], &length.to_string()).await?;

        let tour = |lounge| {
            format!(r#"{{"via":["Bern",2]}} [Err(Application), Err(OverBudget), {lounge}]"#)
        };
        assert_eq!(self.run("asleep", &[]).await, NO_CALLS);
        assert_eq!(self.state("asleep").await?, State::Queued);
        self.trip("asleep", &|op| op.expedite("operator")).await?;
        self.complete("asleep", &[], &tour("Err(EffectFailed)")).await?;
        assert_eq!(self.trips.get("asleep").await?.status(END).effects_in_doubt(), ["postcard"]);

        // Only its last failure had nothing done in its place, and is tried again.
        self.clock.advance(HOUR * 8);
        self.trip("called-off", &|op| op.rerun("operator")).await?;
        self.complete("called-off", &["lounge"], &tour(r#"Ok("lounge ok")"#)).await
    }

    pub async fn finish_the_album(&self) -> Result<(), Error> {
        for photos in [PHOTOS, PHOTOS + 1] {
            let op = self.trips.get_with_history("album").await?;
            assert_eq!(op.effects().len(), photos as usize);
            assert_eq!(op.history().count(), 2 + 2 * photos as usize);
            for number in 0..photos {
                assert_eq!(op.effect_result(&PHOTO.call(number))?, Some(photo(number)));
            }
            self.trip("album", &|op| {
                let (next, result) = (PHOTO.call(photos), EffectOutcome::Succeeded(photo(photos)));
                let _ = op.begin_effect(&next, &(), "worker")?;
                op.finish_effect(&next, &result, "worker")
            })
            .await?;
        }
        Ok(())
    }
}

/// These need a full store.
impl Host {
    pub async fn check_indexes(&self) -> Result<(), Error> {
        crate::searches::find_each(&self.trips).await?;
        let all = Search::oldest;
        assert_eq!(
            self.find(all().unsettled_effects()).await?,
            ["repeated", "asleep", "owed", "undoing"]
        );
        let ended_badly = self.find(all().ended_badly_after_effect()).await?;
        assert_eq!(ended_badly, ["called-off", "answered", "owed", "undoing"]);
        for (search, id) in
            [(Search::oldest().overdue(), "lapsing"), (Search::oldest().conflicted(), "doubted")]
        {
            let page = self.subscriptions.search(&search, None, 9).await?;
            assert_eq!(Vec::from_iter(page.operations().iter().map(|op| op.id())), [id]);
        }

        let health = self.trips.health().await?;
        let stranded = health.stranded().items().iter().map(|it| (it.id(), it.obstacle()));
        let mut stranded = Vec::from_iter(stranded.filter(|it| it.1 != Obstacle::NoWorker));
        stranded.sort_by_key(|(id, _)| *id);
        assert_eq!(
            stranded,
            [
                ("owed", Obstacle::UndoNotBegun),
                ("planned", Obstacle::Released),
                ("undoing", Obstacle::UndoFailing)
            ]
        );
        assert_eq!(
            (health.open_questions(), health.partly_approved(), health.joining()),
            (4, 1, 2)
        );
        assert_eq!((health.future_dated().total(), health.unreadable().total()), (1, 0));

        let group = *self.trips.get("group").await?.children().unwrap();
        assert_eq!((group.total(), group.succeeded(), group.waiting()), (Some(2), 1, 1));
        let recounts = self.trips.store().recounts("trip", None, 99).await?;
        assert!(recounts.iter().any(|(id, _)| id == "group"), "{recounts:?}");
        Ok(())
    }

    pub async fn resume_from(&self, tickets: &Tickets) -> Result<(), Error> {
        for (search, cursor) in
            [(group_search(), &tickets.search), (Search::ready(), &tickets.ready)]
        {
            let rest = self.trips.search(&search, Some(cursor), 99).await?;
            assert!(!ids(&rest).is_empty());
            assert_eq!(ids(&rest), self.find(search).await?[2..]);
        }
        let update = self.trips.watch("group", Some(&tickets.watch)).next_update().await?.unwrap();
        let missed = Vec::from_iter(update.entries().iter().map(Entry::action));
        assert_eq!((missed[0], missed[missed.len() - 1]), (Action::EndJoin, Action::Join));
        Ok(())
    }

    pub async fn finish_families(&self) -> Result<(), Error> {
        let all_done = format!("done; done; done; wire ok [900] {WISHES}");
        self.finish_guests("group").await?;
        self.complete("group", &[], &all_done).await?;
        for calls in [&["errand"; 2][..], &["errand"]] {
            assert_eq!(self.run("planned", &[]).await, NO_CALLS);
            assert_eq!(self.run_children("planned").await?, calls);
        }
        self.finish_guests("planned").await?;
        self.complete("planned", &[], &all_done).await?;

        let done = Report::new(State::Completed, "provider").source_time(self.now());
        self.trip("shelved/idle", &|op| op.observe(&done)).await?;
        assert_eq!(self.state("shelved/idle").await?, State::Completed);
        for id in ["shelved/busy", "rerun/busy"] {
            self.trip(id, &|op| op.cancel("worker")).await?;
        }
        self.trip("shelved", &|op| op.rerun("operator")).await?;
        let op = self.trips.get("shelved").await?;
        let quorum = op.pending_pause().unwrap().quorum().unwrap();
        assert_eq!((quorum.needed(), quorum.excluded()), (3, &["sales".into()][..]));

        // The rerun has reached this child once already.
        self.trip("rerun/idle", &|op| op.cancel("customer")).await?;
        assert!(self.trips.sweep("sweeper").await?.failures().is_empty());
        assert_eq!(self.state("rerun/idle").await?, State::Canceled);
        self.complete("rerun/busy", &["errand"], "done").await?;
        assert_eq!(
            self.state("misdated").await?,
            State::Unknown,
            "it is silent since its sighting"
        );
        Ok(())
    }

    async fn finish_guests(&self, parent: &str) -> Result<(), Error> {
        let open = self.find(Search::oldest().children_of::<Trip>(parent).open()).await?;
        self.clear_payout(&open[0], None).await?;
        assert_eq!(self.run_children(parent).await?, ["wire"]);
        Ok(())
    }

    pub async fn have_a_registry_undo(&self) -> Result<(), Error> {
        let (undone, mut registry) = (Arc::new(Mutex::new(Vec::new())), Registry::new());
        let log = undone.clone();
        registry.add(&self.trips)?.undo(&ROOM, async move |op, room, _| {
            log.lock().unwrap().push(format!("{}: {room}", op.id()));
            Ok(())
        });
        registry.run_once("upkeep", |error| panic!("{error}")).await;
        let mut undone = undone.lock().unwrap().clone();
        undone.sort_by_key(|it| it.starts_with("unseen"));
        let rooms = |id| [2, 1].map(|room| format!("{id}: room#{room} ok"));
        assert_eq!(undone, [rooms("owed"), rooms("unseen")].concat());
        Ok(())
    }
}
