//! Every feature at once, on hosts that die, lose commits, disagree on the time and run two versions.
//!
//! A batch fans out into refunds and an order. Each refund needs a reviewer's approval, is paid by a
//! bank, and waits for the bank's webhook. The oracle knows only what those people and the bank know.
//! Beside it is a family three deep, whose jobs have no settings.
//!
//! `SIMULATION_SEEDS=1000..9000` runs other seeds than CI does.

mod bank;
mod bookings;
mod chores;
mod crews;
mod errand;
mod flaky;
mod host;
mod jobs;
#[path = "../support/map.rs"]
mod map;
mod oracle;
mod people;
mod providers;
#[path = "../../examples/own_store/adapter.rs"]
mod redb_adapter;
mod scheduler;
#[path = "../support/servers.rs"]
mod servers;
mod surveys;
mod upkeep;
mod workers;
mod world;
#[path = "../support/wrapper.rs"]
mod wrapper;

use std::{collections::HashSet, ops::Range, sync::Arc};

use lifecycle_core::{Action, MemoryStore, store::OrderedStore};
use lifecycle_sqlite::{SqliteOptions, Synchronous};

use crate::{scheduler::simulate, servers::Server, world::Sabotage};

fn seeds_or(usual: Range<u64>) -> Range<u64> {
    std::env::var("SIMULATION_SEEDS").map_or(usual, |seeds| {
        let (first, end) = seeds.split_once("..").expect("SIMULATION_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn promises_hold_in_memory() {
    use Action::*;
    let seen: HashSet<Action> = seeds_or(0..40)
        .flat_map(|seed| simulate(seed, Arc::new(MemoryStore::new()), None))
        .collect();

    // A simulation in which little happens would keep every promise.
    let pauses = [Pause, Decide, DecideQuestion, Endorse, Expire, Resume];
    let work = [Checkpoint, Complete, Fail, Retry, Restart, Release, Expedite, Silence, Reconcile];
    let effects = [BeginEffect, FinishEffect, ReconcileEffect, RevokeEffect];
    let news = [Report, Refresh, Conflict, Dismiss, ReplaceData, Timeout];
    let orders = [RequestCancel, Cancel, Amend, Rerun, Revise, Join, EndJoin];
    for action in [&pauses[..], &work, &effects, &news, &orders].concat() {
        assert!(seen.contains(&action), "no seed led to {action}");
    }
}

#[test]
fn promises_hold_on_sqlite() {
    for seed in seeds_or(100..103) {
        let folder = tempfile::tempdir().unwrap();
        let options = SqliteOptions::new().synchronous(Synchronous::Normal);
        simulate(seed, Arc::new(options.open(folder.path().join("jobs.db")).unwrap()), None);
    }
}

#[test]
fn promises_hold_on_an_ordered_database_with_tight_limits() {
    for seed in seeds_or(200..208) {
        simulate(seed, Arc::new(map::Map::new(map::TIGHT).store()), None);
    }
}

#[test]
fn promises_hold_on_redb() {
    for seed in seeds_or(300..302) {
        let folder = tempfile::tempdir().unwrap();
        let database = redb_adapter::Redb::open(folder.path().join("jobs.redb")).unwrap();
        simulate(seed, Arc::new(OrderedStore::new(database)), None);
    }
}

#[test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
fn promises_hold_on_mysql() {
    promises_hold_on(Server::MySql, 400..401);
}

#[test]
#[ignore = "needs Redis: run scripts/with-redis"]
fn promises_hold_on_redis() {
    promises_hold_on(Server::Redis, 500..501);
}

fn promises_hold_on(server: Server, seeds: Range<u64>) {
    // The simulation polls its hosts by itself. The runtime only drives the connections.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    for seed in seeds_or(seeds) {
        simulate(seed, runtime.block_on(server.new_store()), None);
    }
}

#[test]
fn the_oracle_notices_what_is_forgotten() {
    for (sabotage, complaint) in [
        (Sabotage::NobodyReadsWhatIsStranded, "is forgotten"),
        (Sabotage::SweepsFindNothing, "is forgotten"),
        (Sabotage::WorkerForgetsToRetry, "nothing will retry"),
        (Sabotage::ReviewerHasTwoAccounts, "without two different approvers"),
    ] {
        let is_noticed = (0..20).any(|seed| {
            let run = || simulate(seed, Arc::new(MemoryStore::new()), Some(sabotage));
            std::panic::catch_unwind(run).is_err_and(|it| {
                it.downcast_ref::<String>().is_some_and(|it| it.contains(complaint))
            })
        });
        assert!(is_noticed, "{sabotage:?}");
    }
}

#[test]
fn registries_recover_with_no_person() {
    use Action::*;
    let in_memory = |seed| crews::simulate(seed, Arc::new(MemoryStore::new()), true);
    let seen: HashSet<Action> = seeds_or(0..20).flat_map(in_memory).collect();
    for action in [Schedule, Silence, Retry, MarkUnknown, ReconcileEffect, Reconcile, EndJoin] {
        assert!(seen.contains(&action), "no seed led to {action}");
    }
    let folder = tempfile::tempdir().unwrap();
    let options = SqliteOptions::new().synchronous(Synchronous::Normal);
    crews::simulate(100, Arc::new(options.open(folder.path().join("jobs.db")).unwrap()), true);
}

#[test]
fn the_oracle_notices_a_probe_that_asks_too_soon() {
    let is_noticed = (0..20).any(|seed| {
        let run = || crews::simulate(seed, Arc::new(MemoryStore::new()), false);
        std::panic::catch_unwind(run).is_err_and(|it| {
            it.downcast_ref::<String>().is_some_and(|it| it.contains("paid twice"))
        })
    });
    assert!(is_noticed);
}
