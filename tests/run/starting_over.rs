//! Where steps, approvals, undos and children meet a rerun, a restart, a revision or an amendment.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use futures_util::future::join_all;
use lifecycle_core::{
    Decision, Effect, EffectError, EffectOutcome, ErrorKind, Failure, Join, Lifecycle, Registry,
    Search, Snapshot, State, Stop, Tracker, Work, limits::MAX_QUESTIONS,
};
use serde::{Deserialize, Serialize};

use crate::{
    rig::{ID, secs},
    sites::{
        AnyStore, Site, assert_refused,
        map::{Map, TIGHT},
    },
};

on_every_store!(
    after_an_undo_only_the_children_that_are_named_again_run,
    a_restart_or_a_revision_counts_only_the_children_that_are_named_again,
    no_child_runs_on_what_its_parent_has_undone,
    a_child_that_was_amended_after_its_join_fails_the_parent,
    a_failed_effect_takes_new_arguments_after_an_undo,
    a_revised_job_sleeps_its_own_sleep,
    an_amended_failure_is_undone_once_its_effect_is_found,
    an_undo_waits_for_grandchildren,
);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order")]
struct Order(u32);

type Ended = Result<(), Stop<Order>>;

const CHARGE: Effect<u32> = Effect::new("charge").needs_undo();

fn for_good() -> Ended {
    Err(Stop::fail(Failure::new("no").permanent()))
}

/// The operation [`ID`], whose children are orders too.
struct Shop {
    orders: Tracker<Order, AnyStore>,
    charges: AtomicU32,
}

impl Shop {
    async fn new(site: &Site) -> Self {
        Self::with(site.tracker()).await
    }

    async fn with(orders: Tracker<Order, AnyStore>) -> Self {
        orders.create(ID, &Order(0), "api").await.unwrap();
        Self { orders, charges: AtomicU32::new(0) }
    }

    /// Gives the number of the charge, from 1.
    async fn charge(&self, work: &Work<'_, Order, AnyStore>) -> Result<u32, Stop<Order>> {
        Ok(work.effect(&CHARGE, &(), async |_| Ok(self.charges.fetch_add(1, SeqCst) + 1)).await?)
    }

    async fn fan_out(&self, id: &str, jobs: &[u32]) -> State {
        let reply = self.orders.run(id, "worker", async |work| {
            work.children("parts", jobs.iter().copied().map(Order), Join::all_succeed()).await?;
            Ok(())
        });
        reply.await.state().unwrap()
    }

    async fn end(&self, id: &str, ending: Ended) -> State {
        self.orders.run(id, "worker", async |_| ending).await.state().unwrap()
    }

    async fn refund(&self) {
        self.orders.clean_up(ID, &CHARGE.undo(), &(), async |_| Ok(()), "operator").await.unwrap();
    }

    async fn rerun(&self) {
        self.orders.update(ID, |op| op.rerun("operator")).await.unwrap();
    }

    async fn get(&self, id: &str) -> Snapshot<Order> {
        self.orders.get(id).await.unwrap()
    }

    async fn find(&self, search: Search) -> Vec<(u32, String)> {
        let found = self.orders.search(&search, None, 100).await.unwrap().into_parts().0;
        let mut found: Vec<_> =
            found.iter().map(|it| (it.job().unwrap().0, it.id().into())).collect();
        found.retain(|(_, id)| id != ID);
        found.sort();
        found
    }

    async fn child(&self, job: u32) -> String {
        self.find(Search::oldest()).await.into_iter().find(|it| it.0 == job).unwrap().1
    }

    /// Completes the open children, and gives their jobs.
    async fn complete_open(&self) -> Vec<u32> {
        let open = self.find(Search::oldest().open()).await;
        for (_, id) in &open {
            assert_eq!(self.end(id, Ok(())).await, State::Completed);
        }
        open.into_iter().map(|(job, _)| job).collect()
    }
}

async fn after_an_undo_only_the_children_that_are_named_again_run(site: &Site) {
    let shop = &Shop::new(site).await;
    let run = async || {
        let reply = shop.orders.run(ID, "worker", async |work| {
            let charge = shop.charge(&work).await?;
            work.children("pack", [Order(10 + charge)], Join::all_succeed()).await?;
            work.children("ship", [Order(charge), Order(100)], Join::all_succeed()).await?;
            Ok(())
        });
        Box::pin(reply).await.state().unwrap()
    };
    run().await;
    assert_eq!(shop.complete_open().await, [11]);
    run().await;
    shop.end(&shop.child(1).await, for_good()).await;
    shop.refund().await;
    shop.rerun().await;

    for open in [&[12][..], &[2, 100]] {
        assert_eq!(run().await, State::Running);
        assert_eq!(shop.complete_open().await, open);
    }
    assert_eq!(run().await, State::Completed);
    assert_eq!(shop.get(&shop.child(1).await).await.state(), State::Failed);
}

async fn a_restart_or_a_revision_counts_only_the_children_that_are_named_again(site: &Site) {
    let shop = Shop::new(site).await;
    shop.fan_out(ID, &[1]).await;
    shop.orders.update(&shop.child(1).await, |op| op.fail("no", "worker")).await.unwrap();
    shop.orders.update(ID, |op| op.restart("operator")).await.unwrap();
    assert_eq!(shop.fan_out(ID, &[2, 3]).await, State::Running);

    shop.orders.update(ID, |op| op.revise(&Order(9), "api")).await.unwrap();
    shop.end(&shop.child(2).await, for_good()).await;
    assert_eq!(shop.fan_out(ID, &[3, 4]).await, State::Running);
    shop.end(&shop.child(4).await, Ok(())).await;
    assert_eq!(shop.get(ID).await.state(), State::Running);
    assert_eq!(shop.complete_open().await, [3]);
    assert_eq!(shop.fan_out(ID, &[]).await, State::Completed);
}

async fn no_child_runs_on_what_its_parent_has_undone(site: &Site) {
    let shop = &Shop::new(site).await;
    let reply = shop.orders.run(ID, "worker", async |work| {
        shop.charge(&work).await?;
        work.children("ship", [Order(1), Order(2)], Join::at_most_failing(1)).await?;
        Ok(())
    });
    assert_eq!(reply.await.state(), Some(State::Running));
    let (retryable, hopeless) = (shop.child(1).await, shop.child(2).await);
    shop.orders.update(&retryable, |op| op.fail("no", "worker")).await.unwrap();
    shop.end(&hopeless, for_good()).await;
    shop.orders.update(ID, |op| op.amend(State::Failed, "give up", "operator")).await.unwrap();
    shop.refund().await;

    assert!(shop.orders.update(&retryable, |op| op.retry("operator")).await.is_err());
    let rerun = async || shop.orders.update(&hopeless, |op| op.rerun("operator")).await;
    assert_refused(rerun().await, ErrorKind::CancelRequested, "`rerun` that instead");
    shop.rerun().await;
    assert_refused(rerun().await, ErrorKind::IllegalMove, "started over");
}

async fn a_child_that_was_amended_after_its_join_fails_the_parent(site: &Site) {
    let shop = Shop::new(site).await;
    shop.fan_out(ID, &[1]).await;
    let child = shop.child(1).await;
    for forgets_steps in [false, true] {
        assert_eq!(shop.complete_open().await, [1]);
        let reply = shop.orders.run(ID, "worker", async |work| {
            work.children("parts", [Order(1)], Join::all_succeed()).await?;
            for_good()
        });
        assert_eq!(reply.await.state(), Some(State::Failed));
        shop.orders.update(&child, |op| op.amend(State::Canceled, "refund", "ann")).await.unwrap();
        shop.rerun().await;
        if forgets_steps {
            shop.orders.update(ID, |op| op.revise(&Order(9), "api")).await.unwrap();
        }
        shop.fan_out(ID, &[1]).await;
        let parent = shop.get(ID).await;
        assert!(parent.is_final() && parent.reason().unwrap().contains(&child), "{parent}");
        shop.rerun().await;
    }
    assert_eq!(shop.complete_open().await, [1]);
    assert_eq!(shop.fan_out(ID, &[1]).await, State::Completed);
}

#[tokio::test]
async fn any_number_of_approvals_wait_for_their_effects() {
    let shop = Shop::new(&Site::memory()).await;
    let effects: Vec<Effect<()>> =
        (0..MAX_QUESTIONS + 2).map(|n| Effect::named(n.to_string()).needs_approval()).collect();
    let run = async || {
        let reply = shop.orders.run(ID, "worker", async |work| {
            let asked = join_all(effects.iter().map(|it| work.approval(it, 1, "May it?"))).await;
            asked.into_iter().collect::<Result<Vec<_>, _>>()?;
            for effect in &effects {
                work.effect(effect, &1, async |_| Ok(())).await?;
            }
            Ok(())
        });
        reply.await.state().unwrap()
    };
    for _ in 0..2 {
        assert_eq!(run().await, State::AwaitingApproval);
        let approve_all = |op: &mut Snapshot<Order>| {
            let pause = op.pending_pause().unwrap().clone();
            pause.questions().iter().try_for_each(|it| {
                let yes = Decision::approve(pause.id()).question(it.name()).digest(it.digest());
                op.decide(yes, "ann").map(drop)
            })
        };
        shop.orders.update(ID, approve_all).await.unwrap();
    }
    assert_eq!(run().await, State::Completed);
}

async fn a_failed_effect_takes_new_arguments_after_an_undo(site: &Site) {
    const SHIP: Effect<()> = Effect::new("ship");
    let shop = &Shop::new(site).await;
    let run = async || {
        let reply = shop.orders.run(ID, "worker", async |work| {
            let charge = shop.charge(&work).await?;
            let ship = async |_| match charge {
                1 => Err(EffectError::did_not_happen("no van")),
                _ => Ok(()),
            };
            work.effect(&SHIP, &charge, ship).await.or_else(|_| for_good())
        });
        reply.await.state().unwrap()
    };
    assert_eq!(run().await, State::Failed);
    shop.refund().await;
    shop.rerun().await;
    assert_eq!(run().await, State::Completed);
}

async fn a_revised_job_sleeps_its_own_sleep(site: &Site) {
    let shop = Shop::new(site).await;
    let sleep = async |seconds| {
        let reply = shop
            .orders
            .run(ID, "worker", async |work| Ok(work.sleep("cool-off", secs(seconds)).await?));
        reply.await.redeliver_after()
    };
    assert_eq!(sleep(10).await, Some(secs(10)));
    shop.orders.update(ID, |op| op.revise(&Order(9), "api")).await.unwrap();
    assert_eq!(sleep(30).await, Some(secs(30)));
}

async fn an_amended_failure_is_undone_once_its_effect_is_found(site: &Site) {
    let shop = Shop::new(site).await;
    let reply = shop.orders.run(ID, "worker", async |work| {
        Ok(work.effect(&CHARGE, &(), async |_| Err("timed out".into())).await.map(drop)?)
    });
    assert_eq!(reply.await.state(), Some(State::Unknown));
    shop.orders.update(ID, |op| op.amend(State::Failed, "give up", "operator")).await.unwrap();
    let probe = async |_| Ok(EffectOutcome::Succeeded(1));
    shop.orders.reconcile_effect(ID, &CHARGE, probe, "recovery").await.unwrap();
    assert_eq!(shop.get(ID).await.status(shop.orders.now()).undos_owed(), ["charge"]);
}

async fn an_undo_waits_for_grandchildren(site: &Site) {
    let (shop, mut registry) = (&Shop::new(site).await, Registry::new());
    let reply = shop.orders.run(ID, "worker", async |work| {
        shop.charge(&work).await?;
        work.children("parts", [Order(1)], Join::all_succeed()).await?;
        Ok(())
    });
    assert_eq!(reply.await.state(), Some(State::Running));
    shop.fan_out(&shop.child(1).await, &[2, 3]).await;
    let claimed = shop.orders.claim(&shop.child(2).await, "worker").await.unwrap();
    let claim = claimed.into_value().claimed().unwrap();
    shop.end(&shop.child(3).await, for_good()).await;
    assert!(shop.get(ID).await.is_final());

    let undone = Arc::new(Mutex::new(Vec::new()));
    let noted = undone.clone();
    let refund = async move |_: Snapshot<Order>, charge, _| {
        noted.lock().unwrap().push(charge);
        Ok(())
    };
    registry.add(&shop.orders).unwrap().undo(&CHARGE, refund);
    registry.run_once("host", |error| panic!("{error}")).await;
    assert_eq!(*undone.lock().unwrap(), [0_u32; 0]);
    claim.cancel(&shop.orders).await.unwrap();
    site.clock.advance(secs(10));
    registry.run_once("host", |error| panic!("{error}")).await;
    assert_eq!(*undone.lock().unwrap(), [1]);
}

#[tokio::test]
async fn children_are_created_in_as_many_batches_as_the_store_needs() {
    let store: AnyStore = Arc::new(Map::new(TIGHT).store());
    let (shop, jobs) = (Shop::with(Tracker::new(store)).await, Vec::from_iter(1..=25));
    assert_eq!(shop.fan_out(ID, &jobs).await, State::Running);
    assert_eq!(shop.complete_open().await, jobs);
    assert_eq!(shop.fan_out(ID, &jobs).await, State::Completed);
}
