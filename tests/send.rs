//! The tracker's futures are `Send`, so that they can be spawned.
//! The compiler makes these checks; nothing here runs.
#![expect(dead_code)]

use std::{future::pending, time::Duration};

use lifecycle_core::{
    Claim, Effect, Lifecycle, Operation, Pause, Report, Search, Snapshot, Timestamp, Tracker,
    conformance, store::FullStore,
};
use lifecycle_postgres::{PostgresStore, sqlx::PgPool};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "job", outbox)]
struct Job;

/// A store of which a caller's generic code knows no more than this.
trait SharedStore: FullStore + Send + Sync + 'static {}

fn send(_: impl Future + Send) {}

fn reads(jobs: &Tracker<Job, impl SharedStore>, now: Timestamp) {
    send(jobs.get("id"));
    send(jobs.get_with_history("id"));
    send(jobs.history("id", 0, 1));
    send(jobs.find("name", "value"));
    send(jobs.count_by_state(&Search::oldest().open()));
    send(jobs.search(&Search::oldest().open(), None, 1));
    send(jobs.due(now, 1));
    send(jobs.health());
    send(jobs.wait("id", Duration::ZERO));
    send(jobs.wait_until("id", Duration::ZERO, |_| true));
}

fn writes(
    jobs: &Tracker<Job, impl SharedStore>,
    operation: Operation<Job>,
    snapshot: Snapshot<Job>,
    report: &Report<'_, Job>,
) {
    send(jobs.create("id", &Job, "actor"));
    send(jobs.insert(operation));
    send(jobs.save(snapshot));
    send(jobs.observe("id", report));
    send(jobs.observe_or_create("id", &Job, report));
    send(jobs.update("id", |_| Ok(())));
    send(jobs.update_many(&["id"], |_, _| Ok(())));
    send(jobs.update_or_create_many(&["id"], |_| Job, |_, _| Ok(()), "actor"));
    send(jobs.claim("id", "actor"));
}

fn upkeep(jobs: &Tracker<Job, impl SharedStore>, effect: &Effect<u32>, now: Timestamp) {
    send(jobs.sweep("actor"));
    send(jobs.reschedule());
    send(jobs.purge("id"));
    send(jobs.purge_ended(now));
    send(jobs.deliver(|_, _| pending()));
    send(jobs.reconcile("id", |_| pending(), "actor"));
    send(jobs.reconcile_effect("id", effect, |_| pending(), "actor"));
    send(jobs.clean_up("id", effect, &(), |_| pending(), "actor"));
}

fn work(
    jobs: &Tracker<Job, impl SharedStore>,
    claim: &Claim<Job>,
    effect: &Effect<u32>,
    pause: Pause,
) {
    send(claim.heartbeat(jobs));
    send(claim.checkpoint(jobs, &()));
    send(claim.update(jobs, |_| Ok(())));
    send(claim.effect(jobs, effect, &(), |_| pending()));
    send(claim.pause(jobs, pause));
    send(claim.retry(jobs));
    send(claim.cancel(jobs));
    send(claim.fail(jobs, "reason"));
    send(claim.complete(jobs, ()));
}

fn stores(store: impl SharedStore, pool: PgPool) {
    send(PostgresStore::open(pool));
    send(conformance::check_races(store, drop));
}
