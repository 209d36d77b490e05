//! A registry that runs the undos which are owed.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use lifecycle_core::{
    Decision, Effect, EffectError, EffectOutcome, Error, ErrorKind, Failure, Join, Lifecycle,
    MemoryStore, Parent, Registry, Snapshot, State, Stop, Tracker, Work, a2a, health::Obstacle,
    mcp, store::Store, types::Duties,
};
use serde::{Deserialize, Serialize};

use crate::{
    rig::{ID, secs},
    sites::{AnyStore, Site},
};

on_every_store!(
    one_pass_works_the_job_and_undoes_it_in_reverse_order,
    several_hosts_undo_once,
    a_failed_undo_backs_off_on_every_host,
    a_pass_ends_though_a_failing_undo_is_always_due,
    an_undo_that_timed_out_is_probed_once_it_has_had_its_time,
    with_no_function_it_stays_owed_and_is_listed,
    a_parents_undo_waits_for_its_children_to_stop,
    an_effect_that_was_given_up_holds_up_an_undo_only_if_it_needs_one,
    a_rerun_asks_once_more_and_takes_its_steps_again,
);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "booking")]
struct Booking;

const RESERVE: Effect<u32> = Effect::new("reserve").needs_undo();
const CHARGE: Effect<u32> = Effect::new("charge").needs_undo();

async fn book(work: Work<'_, Booking, impl Store>) -> Result<(), Stop<Booking>> {
    work.effect(&RESERVE, &(), async |_| Ok(1)).await?;
    work.effect(&CHARGE, &(), async |_| Ok(2)).await?;
    Err(Stop::fail(Failure::new("it is sold out").permanent()))
}

/// The results of the effects whose undo was called.
#[derive(Clone, Default)]
struct Calls(Arc<Mutex<Vec<u32>>>);

impl Calls {
    fn seen(&self) -> Vec<u32> {
        self.0.lock().unwrap().clone()
    }

    fn undoing<'a, S>(
        &self,
        duties: Duties<'a, Booking, S>,
        effect: &Effect<u32>,
        answer: fn() -> Result<(), EffectError>,
    ) -> Duties<'a, Booking, S> {
        let calls = self.clone();
        duties.undo(effect, async move |op: Snapshot<Booking>, result, _| {
            assert!(op.is_final());
            calls.0.lock().unwrap().push(result);
            tokio::task::yield_now().await;
            answer()
        })
    }

    fn host(&self, site: &Site, refund: fn() -> Result<(), EffectError>) -> Registry {
        let mut registry = Registry::new();
        let duties = self.undoing(registry.add(&site.tracker()).unwrap(), &RESERVE, || Ok(()));
        let duties = self.undoing(duties, &CHARGE, refund);
        duties.probe(&CHARGE.undo(), async |_| Ok(EffectOutcome::Succeeded(())));
        registry
    }
}

async fn pass(registry: &Registry) -> Vec<ErrorKind> {
    let errors = Mutex::new(Vec::new());
    registry.run_once("host", |error: Error| errors.lock().unwrap().push(error.kind())).await;
    errors.into_inner().unwrap()
}

async fn failed(site: &Site) -> Tracker<Booking, AnyStore> {
    let bookings = site.tracker();
    bookings.create(ID, &Booking, "api").await.unwrap();
    assert_eq!(bookings.run(ID, "worker", book).await.state(), Some(State::Failed));
    bookings
}

async fn owed(bookings: &Tracker<Booking, impl Store>, id: &str) -> Vec<String> {
    bookings.get(id).await.unwrap().status(bookings.now()).undos_owed().into()
}

async fn one_pass_works_the_job_and_undoes_it_in_reverse_order(site: &Site) {
    let (bookings, calls, mut registry) = (site.tracker(), Calls::default(), Registry::new());
    let duties = calls.undoing(registry.add(&bookings).unwrap().work(book), &RESERVE, || Ok(()));
    calls.undoing(duties, &CHARGE, || Ok(()));
    bookings.create(ID, &Booking, "api").await.unwrap();
    assert_eq!((pass(&registry).await, calls.seen()), (vec![], vec![2, 1]));

    let op = bookings.get_with_history(ID).await.unwrap();
    assert!(op.to_string().contains(r#"revoke_effect "charge" undone"#), "{op}");
    let said = mcp::task(&op, bookings.now()).unwrap()["statusMessage"].clone();
    assert_eq!(said, "Failed permanently. 2 external actions were undone.");

    bookings.update(ID, |op| op.rerun("operator")).await.unwrap();
    assert_eq!((pass(&registry).await, calls.seen()), (vec![], vec![2, 1, 2, 1]));
}

async fn several_hosts_undo_once(site: &Site) {
    let (bookings, calls) = (failed(site).await, Calls::default());
    let hosts: Vec<_> = (0..4).map(|_| calls.host(site, || Ok(()))).collect();
    assert_eq!(join_all(hosts.iter().map(pass)).await.concat(), []);
    assert_eq!((calls.seen(), owed(&bookings, ID).await), (vec![2, 1], vec![]));
}

async fn a_failed_undo_backs_off_on_every_host(site: &Site) {
    let (_, calls) = (failed(site).await, Calls::default());
    let failing = || calls.host(site, || Err(EffectError::did_not_happen("try later")));
    assert_eq!(pass(&failing()).await, [ErrorKind::EffectFailed]);
    assert_eq!((pass(&failing()).await, calls.seen()), (vec![], vec![2]));
    site.clock.advance(secs(2));
    assert_eq!((pass(&calls.host(site, || Ok(()))).await, calls.seen()), (vec![], vec![2, 2, 1]));
}

async fn a_pass_ends_though_a_failing_undo_is_always_due(site: &Site) {
    let (_, calls) = (failed(site).await, Calls::default());
    let host = calls.host(site, || Err(EffectError::did_not_happen("try later")));
    // The rest of each round outlasts the backoff, as when other jobs' undos are slow.
    host.run_once("host", |_| site.clock.advance(secs(3600))).await;
    // Once before the pass's work, and once after.
    assert_eq!(calls.seen(), [2, 2]);
}

async fn an_undo_that_timed_out_is_probed_once_it_has_had_its_time(site: &Site) {
    let (bookings, calls) = (failed(site).await, Calls::default());
    let host = calls.host(site, || Err("timed out".into()));
    assert_eq!(pass(&host).await, [ErrorKind::EffectInDoubt]);
    site.clock.advance(secs(299));
    assert_eq!((pass(&host).await, calls.seen()), (vec![], vec![2]));
    site.clock.advance(secs(1));
    assert_eq!((pass(&host).await, calls.seen()), (vec![], vec![2, 1]));
    assert_eq!(bookings.get(ID).await.unwrap().state(), State::Failed);
}

async fn with_no_function_it_stays_owed_and_is_listed(site: &Site) {
    let (bookings, calls, mut registry) = (failed(site).await, Calls::default(), Registry::new());
    calls.undoing(registry.add(&bookings).unwrap().retain(secs(1)), &RESERVE, || Ok(()));
    site.clock.advance(secs(300));
    assert_eq!((pass(&registry).await, calls.seen()), (vec![], vec![]));
    let health = bookings.health().await.unwrap();
    assert_eq!(health.stranded().items()[0].obstacle(), Obstacle::UndoNotBegun);
    assert!(health.to_string().contains("give a registry its function"), "{health}");
    let task = a2a::task(&bookings.get(ID).await.unwrap(), bookings.now()).unwrap();
    assert_eq!(
        task["metadata"]["lifecycle"]["undos_owed"],
        serde_json::json!(["charge", "reserve"])
    );
}

async fn a_parents_undo_waits_for_its_children_to_stop(site: &Site) {
    let (bookings, calls) = (site.tracker::<Booking>(), Calls::default());
    bookings.create(ID, &Booking, "api").await.unwrap();
    let reply = bookings.run(ID, "worker", async |work| {
        work.effect(&RESERVE, &(), async |_| Ok(1)).await?;
        bookings.create_child(&Parent::new::<Booking>(ID), "child", &Booking, "worker").await?;
        Err(Stop::join(Join::all_succeed().of(1)))
    });
    assert_eq!(reply.await.state(), Some(State::Running));
    let claim = bookings.claim("child", "worker").await.unwrap().into_value().claimed().unwrap();
    bookings.update(ID, |op| op.cancel("operator")).await.unwrap();

    let host = calls.host(site, || Ok(()));
    assert_eq!((pass(&host).await, calls.seen()), (vec![], vec![]));
    claim.cancel(&bookings).await.unwrap();
    site.clock.advance(secs(1));
    assert_eq!((pass(&host).await, calls.seen()), (vec![], vec![1]));
}

async fn an_effect_that_was_given_up_holds_up_an_undo_only_if_it_needs_one(site: &Site) {
    let bookings = site.tracker::<Booking>();
    for (id, in_doubt, undone) in
        [("tool", Effect::new("tool"), vec![1]), ("charge", CHARGE, vec![])]
    {
        bookings.create(id, &Booking, "api").await.unwrap();
        let reply = bookings.run(id, "worker", async |work| {
            work.effect(&RESERVE, &(), async |_| Ok(1)).await?;
            work.effect(&in_doubt, &(), async |_| Err("timed out".into())).await.unwrap_err();
            work.give_up(&in_doubt).await?;
            Err(Stop::cancel())
        });
        assert_eq!(reply.await.state(), Some(State::Canceled));
        let calls = Calls::default();
        assert_eq!((pass(&calls.host(site, || Ok(()))).await, calls.seen()), (vec![], undone));
    }
}

async fn a_rerun_asks_once_more_and_takes_its_steps_again(site: &Site) {
    const APPROVED_CHARGE: Effect<u32> = CHARGE.needs_approval();
    let (bookings, calls) = (site.tracker::<Booking>(), Calls::default());
    let run = async |price: u32| {
        let reply = bookings.run(ID, "worker", async |work| {
            let price = work.step("quote", async || Ok(price)).await?;
            let price = work.approval(&APPROVED_CHARGE, price, "Charge it?").await?;
            work.effect(&APPROVED_CHARGE, &price, async |_| Ok(price)).await?;
            Err(Stop::cancel())
        });
        reply.await.state().unwrap()
    };
    let approve = |op: &mut Snapshot<Booking>| {
        let pause = op.pending_pause().unwrap();
        let yes = Decision::approve(pause.id()).question("charge");
        op.decide(yes.digest(pause.questions()[0].digest()), "finance")
    };
    bookings.create(ID, &Booking, "api").await.unwrap();
    for price in [10, 10, 20] {
        assert_eq!(run(price).await, State::AwaitingApproval);
        bookings.update(ID, approve).await.unwrap();
        assert_eq!(run(0).await, State::Canceled);
        assert_eq!(pass(&calls.host(site, || Ok(()))).await, []);
        bookings.update(ID, |op| op.rerun("operator")).await.unwrap();
    }
    assert_eq!(calls.seen(), [10, 10, 20]);
}

#[tokio::test]
async fn a_function_for_an_effect_that_needs_no_undo_is_reported() {
    let (bookings, mut registry) = (Tracker::new(MemoryStore::new()), Registry::new());
    Calls::default().undoing(registry.add(&bookings).unwrap(), &Effect::new("charge"), || Ok(()));
    assert_eq!(pass(&registry).await, [ErrorKind::InvalidInput]);
}

/// No poll comes within the test, so each undo is started by the commit before it.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_undo_starts_at_once_beside_those_that_panic_or_hang() {
    let (bookings, mut registry) = (Tracker::new(MemoryStore::new()), Registry::new());
    let (sender, mut unreserved) = tokio::sync::mpsc::unbounded_channel();
    let ((release, released), errors) = (tokio::sync::watch::channel(()), Mutex::new(Vec::new()));
    let refund = async move |op: Snapshot<Booking>, _, _| {
        assert_ne!(op.id(), "panics");
        if op.id() == "hangs" && released.clone().changed().await.is_ok() {
            pending::<()>().await;
        }
        Ok(())
    };
    let unreserve = async move |op: Snapshot<Booking>, _, _| Ok(sender.send(op.id().to_owned())?);
    registry.add(&bookings).unwrap().work(book).undo(&CHARGE, refund).undo(&RESERVE, unreserve);

    let story = async {
        for id in ["panics", "hangs", "first"] {
            bookings.create(id, &Booking, "api").await.unwrap();
        }
        assert_eq!(unreserved.recv().await.unwrap(), "first");
        bookings.create("second", &Booking, "api").await.unwrap();
        assert_eq!(unreserved.recv().await.unwrap(), "second");
        assert_eq!(owed(&bookings, "hangs").await, ["charge", "reserve"]);
        drop(release);
    };
    let on_error = |error: Error| errors.lock().unwrap().push(format!("{error:?}"));
    let run = registry.run("host", Duration::from_hours(1), story, on_error);
    tokio::time::timeout(Duration::from_mins(2), run).await.unwrap();
    let errors = errors.into_inner().unwrap();
    assert!(matches!(&errors[..], [one] if one.contains("panicked")), "{errors:?}");
    assert_eq!(owed(&bookings, "panics").await, ["charge", "reserve"]);
}
