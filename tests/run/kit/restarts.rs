//! Where the crashes come, and what is left of the host after one.

use std::{
    cell::Cell,
    sync::{Arc, atomic::AtomicUsize},
};

use lifecycle_core::{
    BoxError, Lifecycle, MemoryStore, Registry, Tracker, block_on,
    testing::{self, Failure},
};
use lifecycle_sqlite::{SqliteOptions, SqliteTransaction, Synchronous};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{Calls, Counted, DAY, ID, Task, assert_fails, start};

#[derive(Clone, Copy, PartialEq)]
enum Mail {
    AfterTheCommit,
    RowInTheTransaction,
}

fn cancel_in_a_transaction(mail: Mail) -> Result<u32, Failure> {
    block_on(testing::crash_at_every_write(async |world| {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("shop.db");
        let store = SqliteOptions::new().synchronous(Synchronous::Normal).open(&path)?;
        let database = Connection::open(&path)?;
        database.execute_batch("PRAGMA synchronous = OFF; CREATE TABLE mail (sent)")?;
        let send = |on: &Connection| on.execute("INSERT INTO mail VALUES (1)", []);
        let application = async || Ok((Tracker::new(store.clone()), Registry::new()));
        let mut host = world.start(application).await?;
        host.app().create(ID, &Task, "api").await?;
        host.request(async |tasks| {
            let transaction = database.unchecked_transaction()?;
            let written = tasks
                .within(SqliteTransaction::new(&transaction)?)
                .update(ID, |op| op.request_cancel("customer"))
                .await?;
            let is_news = written.changes().next().is_some();
            if is_news && mail == Mail::RowInTheTransaction {
                send(&transaction)?;
            }
            transaction.commit()?;
            tasks.publish(&written);
            if is_news && mail == Mail::AfterTheCommit {
                send(&database)?;
            }
            Ok(())
        })
        .await?;
        Ok(database.query_row("SELECT count(*) FROM mail", [], |row| row.get(0))?)
    }))
}

#[test]
fn it_finds_mail_that_is_lost_after_the_applications_own_commit() {
    let phrases = ["after its own transaction 1", "it returned 0\nbut 1"];
    assert_fails(cancel_in_a_transaction(Mail::AfterTheCommit), &phrases);
    assert_eq!(cancel_in_a_transaction(Mail::RowInTheTransaction).unwrap(), 1);
}

#[test]
fn a_crash_as_a_job_publishes_is_not_taken_for_a_panic() {
    let mut cut_short = 0;
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let calls = Calls::default();
        let host = start(&world, Task, &calls, |duties, calls| {
            duties.work(async move |_| {
                let others = Tracker::new(MemoryStore::new());
                let written = others.create(ID, &Task, "job").await?;
                calls.make("commit");
                others.publish(&written);
                Ok(_ = calls.make("published"))
            });
        });
        host.await?.advance(DAY).await?;
        cut_short += usize::from(calls.names() == ["commit", "commit", "published"]);
        Ok(calls.names().last().copied())
    }));
    assert_eq!((tested.unwrap(), cut_short), (Some("published"), 1));
}

#[test]
fn it_finds_a_request_that_is_unsafe_to_repeat_once_it_is_served() {
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let calls = Calls::default();
        let mut host = start(&world, Task, &calls, |_, _| {}).await?;
        host.request(async |tasks| {
            tasks.update(ID, |op| op.request_cancel("customer")).await?;
            Ok(calls.make("refund"))
        })
        .await
    }));
    assert_fails(tested, &["before the answer to request 2", "it returned 2\nbut 1"]);
}

/// Makes as many operations in each run as `count` says, and gives the number of crashes that came.
fn crashes_among(count: impl Fn(usize) -> usize) -> Result<usize, Failure> {
    let (mut runs, starts) = (0, Cell::new(0));
    block_on(testing::crash_at_every_write(async |world| {
        let (store, count) = (MemoryStore::new(), count(runs));
        runs += 1;
        let application = async || {
            starts.set(starts.get() + 1);
            Ok((Tracker::new(store.clone()), Registry::new()))
        };
        let create = async |tasks: &Tracker<Task, MemoryStore>| {
            for number in 0..count {
                tasks.create(&number.to_string(), &Task, "api").await?;
            }
            Ok::<_, BoxError>(())
        };
        world.start(application).await?.request(create).await
    }))?;
    Ok(starts.get() - runs)
}

#[test]
fn a_run_that_ends_before_its_crash_is_made_again() {
    assert_eq!(crashes_among(|_| 8).unwrap(), 2 * 8 + 1);
    assert_eq!(crashes_among(|run| if run == 15 { 7 } else { 8 }).unwrap(), 2 * 8 + 1);
}

#[test]
fn a_few_crashes_may_never_come_but_not_many() {
    assert_eq!(crashes_among(|run| if run == 0 { 8 } else { 7 }).unwrap(), 2 * 7 + 1);
    let tested = crashes_among(|run| if run == 0 { 8 } else { 5 });
    assert_fails(tested, &["before write 6 of 8", "the runs are not alike"]);
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "errand")]
struct Errand;

#[test]
fn a_dead_host_lets_go_of_its_store_before_the_next_starts() {
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let (disk, lock) = (MemoryStore::new(), Arc::new(AtomicUsize::new(0)));
        let application = async || {
            if Arc::strong_count(&lock) > 1 {
                return Err("the database is already open".into());
            }
            let store = Counted(disk.clone(), lock.clone());
            let (tasks, mut registry) = (Tracker::new(store.clone()), Registry::new());
            registry.add(&tasks)?.work(async |_| Ok(()));
            registry.add(&Tracker::<Errand, _>::new(store))?;
            Ok((tasks, registry))
        };
        let mut host = world.start(application).await?;
        host.request(async |tasks| Ok(tasks.create(ID, &Task, "api").await?)).await?;
        host.advance(DAY).await?;
        Ok(host.app().get(ID).await?.is_final())
    }));
    assert!(tested.unwrap());
}

#[test]
fn a_host_that_failed_to_start_again_fails_the_run_when_it_is_used() {
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let has_started = Cell::new(false);
        let application = async || match has_started.replace(true) {
            false => Ok((Tracker::new(MemoryStore::new()), Registry::new())),
            true => Err("the port is taken".into()),
        };
        let mut host = world.start(application).await?;
        let _ = host.request(async |tasks| Ok(tasks.create(ID, &Task, "api").await?)).await;
        Ok(host.app().get(ID).await?.state())
    }));
    assert_fails(tested, &["before write 1 of 1", "it had failed to start again"]);
}
