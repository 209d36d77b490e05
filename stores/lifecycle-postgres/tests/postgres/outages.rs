//! A connection that swallows a statement or an answer, and a server that is away for a while.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::future::join_all;
use lifecycle_core::{
    Effect, Error, ErrorKind, Lifecycle, ManualClock, Registry, Search, State, StoreFault,
    Timestamp, Tracker, store::Store,
};
use lifecycle_postgres::PostgresStore;
use tokio::{sync::Barrier, time::sleep};

use crate::{
    proxy::{Cut, DOOMED, Proxy},
    support::{Export, Sandbox, eventually, kind, pool, running},
};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "brisk", output = String, takeover, deadlines(silence = 4s))]
struct Brisk;

const PAY: Effect<u32> = Effect::new("pay");

/// With one connection, nothing works again unless the silent one is given up.
async fn through_proxy(sandbox: &Sandbox, connections: u32) -> (Proxy, PostgresStore) {
    let proxy = Proxy::to(&sandbox.options).await;
    let store = PostgresStore::open(pool(proxy.options.clone(), connections)).await.unwrap();
    (proxy, store)
}

async fn in_bounded_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(25), future).await.expect("it hangs")
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_swallowed_heartbeat_does_not_hold_up_the_next() {
    let sandbox = Sandbox::new().await;
    let (proxy, store) = through_proxy(&sandbox, 1).await;
    let (jobs, other_host) = (Tracker::new(store), Tracker::<Brisk, _>::new(sandbox.store().await));
    jobs.create("a", &Brisk, "api").await.unwrap();

    let reply = jobs.run("a", DOOMED, async |work| {
        proxy.cut(Cut::SwallowedRequest);
        let claimed_at = work.operation().updated_at();
        eventually(async || {
            let rival = other_host.claim("a", "rival").await.unwrap();
            assert!(rival.value().clone().claimed().is_none(), "it runs on two hosts");
            rival.operation().updated_at() > claimed_at
        })
        .await;
        Ok("done".into())
    });
    assert_eq!(in_bounded_time(reply).await.state(), Some(State::Completed));
    assert!(proxy.has_cut());
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_swallowed_result_is_recorded_once() {
    let scenario = async |cut| {
        let sandbox = Sandbox::new().await;
        let (proxy, store) = through_proxy(&sandbox, 1).await;
        let jobs = Tracker::new(store);
        jobs.create("a", &Brisk, "api").await.unwrap();
        let reply = jobs.run("a", DOOMED, async |_| {
            proxy.cut(cut);
            Ok("done".into())
        });
        assert_eq!(in_bounded_time(reply).await.state(), Some(State::Completed), "{cut:?}");
        let op = jobs.get_with_history("a").await.unwrap();
        assert_eq!((op.output().unwrap().unwrap(), op.entry_count()), ("done".into(), 3));
        assert!(proxy.has_cut());
    };
    join_all([Cut::SwallowedRequest, Cut::SwallowedAnswer].map(scenario)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_claim_whose_answer_is_lost_runs_once() {
    let scenario = async |cut| {
        let sandbox = Sandbox::new().await;
        let (proxy, store) = through_proxy(&sandbox, 1).await;
        let (jobs, runs) = (Tracker::new(store), AtomicU32::new(0));
        jobs.create("a", &Brisk, "api").await.unwrap();
        proxy.cut(cut);
        let reply = jobs.run("a", DOOMED, async |_| Ok(runs.fetch_add(1, SeqCst).to_string()));
        assert_eq!(in_bounded_time(reply).await.state(), Some(State::Completed), "{cut:?}");
        let op = jobs.get_with_history("a").await.unwrap();
        assert_eq!((runs.into_inner(), op.attempt(), op.entry_count()), (1, 1, 3), "{cut:?}");
        assert!(proxy.has_cut());
    };
    let cuts = [Cut::Request, Cut::Answer, Cut::SwallowedRequest, Cut::SwallowedAnswer];
    join_all(cuts.map(scenario)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn jobs_that_finish_in_an_outage_are_recorded() {
    const JOBS: usize = 20;
    let sandbox = Sandbox::new().await;
    let (proxy, store) = through_proxy(&sandbox, 4).await;
    let (exports, payments) = (Tracker::new(store), AtomicU32::new(0));
    let (are_paying, is_down) = (Barrier::new(JOBS + 1), Barrier::new(JOBS + 1));
    let pay = async |_| {
        are_paying.wait().await;
        is_down.wait().await;
        Ok(payments.fetch_add(1, SeqCst))
    };
    let job = async |number: usize| {
        let id = number.to_string();
        exports.create(&id, &Export::default(), "api").await.unwrap();
        exports
            .run(&id, "worker", async |work| Ok(work.effect(&PAY, &(), pay).await?.to_string()))
            .await
    };
    let outage = async {
        are_paying.wait().await;
        proxy.set_down(true);
        is_down.wait().await;
        sleep(Duration::from_secs(5)).await;
        proxy.set_down(false);
    };
    let (replies, ()) = tokio::join!(in_bounded_time(join_all((0..JOBS).map(job))), outage);
    assert!(replies.iter().all(|reply| reply.state() == Some(State::Completed)), "{replies:?}");
    assert_eq!(payments.into_inner() as usize, JOBS);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_shutdown_does_not_wait_for_a_swallowed_write() {
    let sandbox = Sandbox::new().await;
    let (proxy, store) = through_proxy(&sandbox, 1).await;
    let exports = Tracker::new(store);
    exports.create("a", &Export::default(), "api").await.unwrap();
    proxy.cut(Cut::SwallowedAnswer);

    let shutdown = eventually(async || proxy.has_cut());
    let reply = exports.run_until("a", DOOMED, shutdown, async |_| Ok("done".into()));
    let error = in_bounded_time(reply).await.error().unwrap().clone();
    assert!(matches!(error.kind(), ErrorKind::MaybeCommitted(_)), "{error}");
    in_bounded_time(exports.store().pool().close()).await;
}

const LIMIT: Duration = Duration::from_secs(1);
const READ_TIMED_OUT: ErrorKind = ErrorKind::Store(StoreFault::TimedOut);

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_swallowed_search_wait_or_write_fails_and_the_next_works() {
    let sandbox = Sandbox::new().await;
    let (proxy, store) = through_proxy(&sandbox, 1).await;
    assert_eq!(store.time_limit(), Duration::from_secs(30));
    running(&Tracker::new(store.clone()), "a").await;
    let exports = Tracker::<Export, _>::new(store.with_time_limit(LIMIT));

    proxy.cut_at("export", Cut::SwallowedRequest);
    assert_eq!(kind(exports.search(&Search::newest(), None, 10).await), READ_TIMED_OUT);
    proxy.cut_at("export", Cut::SwallowedAnswer);
    assert_eq!(kind(exports.wait("a", Duration::from_secs(600)).await), READ_TIMED_OUT);
    proxy.cut(Cut::SwallowedAnswer);
    let canceled = exports.update("a", |op| op.cancel(DOOMED)).await;
    assert_eq!(kind(canceled), ErrorKind::MaybeCommitted(StoreFault::TimedOut));

    eventually(async || exports.get("a").await.is_ok_and(|op| op.state() == State::Canceled)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_watch_goes_on_after_a_swallowed_poll() {
    let sandbox = Sandbox::new().await;
    let (proxy, store) = through_proxy(&sandbox, 1).await;
    let other_host = sandbox.exports().await;
    running(&other_host, "a").await;
    let exports = Tracker::<Export, _>::new(store.with_time_limit(2 * LIMIT));
    let mut watch = exports.watch("a", None);
    watch.next_update().await.unwrap().unwrap();

    proxy.cut_at("export", Cut::SwallowedRequest);
    let cancel = async {
        eventually(async || proxy.has_cut()).await;
        other_host.update("a", |op| op.cancel("api")).await.unwrap();
    };
    let (update, ()) = tokio::join!(in_bounded_time(watch.next_update()), cancel);
    assert_eq!(update.unwrap().unwrap().operation().state(), State::Canceled);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn upkeep_reports_a_swallowed_sweep_goes_on_and_shuts_down() {
    let sandbox = Sandbox::new().await;
    let (proxy, store) = through_proxy(&sandbox, 1).await;
    let other_host = sandbox.exports().await;
    running(&other_host, "a").await;
    let clock = ManualClock::new(Timestamp::now() + Duration::from_secs(60));
    let exports = Tracker::<Export, _>::new(store.with_time_limit(LIMIT)).with_clock(clock);
    let (mut registry, errors) = (Registry::new(), Mutex::new(Vec::new()));
    registry.add(&exports).unwrap();

    proxy.cut(Cut::SwallowedRequest);
    let shutdown = async {
        eventually(async || other_host.get("a").await.unwrap().state() == State::Unknown).await;
        proxy.cut_at("export", Cut::SwallowedRequest);
        eventually(async || proxy.has_cut()).await;
    };
    let on_error = |error: Error| errors.lock().unwrap().push(error.kind());
    in_bounded_time(registry.run(DOOMED, Duration::from_millis(20), shutdown, on_error)).await;
    assert!(
        errors.into_inner().unwrap().contains(&ErrorKind::MaybeCommitted(StoreFault::TimedOut))
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn writes_that_are_given_up_at_a_lock_do_not_fill_the_server() {
    let sandbox = Sandbox::new().await;
    running(&sandbox.exports().await, "a").await;
    let exports = Tracker::<Export, _>::new(sandbox.store().await.with_time_limit(LIMIT));
    let mut holder = sandbox.admin.begin().await.unwrap();
    sqlx::query("SELECT FROM lifecycle_operations FOR UPDATE").execute(&mut *holder).await.unwrap();

    for _ in 0..3 {
        exports.update("a", |op| op.cancel("api")).await.unwrap_err();
    }
    let waiting = "pg_stat_activity WHERE wait_event_type = 'Lock' \
        AND application_name = current_setting('application_name')";
    in_bounded_time(eventually(async || sandbox.count(waiting).await <= 1)).await;
}
