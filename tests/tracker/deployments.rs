//! A job type that changes between deployments, and callers that go wrong part of the way.

use std::{error::Error as _, time::Duration};

use lifecycle_core::{
    Cancellation, Cause, Effect, Error, ErrorKind, Lifecycle, ManualClock, MemoryStore, Pause,
    PauseReason, Report, State, StoreFault, Timestamp, Tracker, block_on,
    store::{Commit, Committed, FullStore, Query, Store, StoreFuture},
};
use lifecycle_sqlite::{SqliteStore, SqliteTransaction, rusqlite::Connection};
use serde::{Deserialize, Serialize};

use crate::wrapper::{Wrapper, impl_store};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
struct Before;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", version = 2, deadlines(silence = 1m))]
struct After;

fn tracker<J: Lifecycle, S: Store>(store: S, minutes: u64) -> Tracker<J, S> {
    let now = Timestamp::UNIX_EPOCH + Duration::from_secs(60 * minutes);
    Tracker::new(store).with_clock(ManualClock::new(now))
}

fn test(body: impl AsyncFnOnce(&MemoryStore) -> Result<(), Error>) {
    block_on(body(&MemoryStore::new())).unwrap();
}

#[test]
fn a_new_deadline_reaches_stored_operations_once_they_are_rescheduled() {
    test(async |store| {
        let (before, after) = (tracker(store, 0), tracker::<After, _>(store, 2));
        for id in ["silent", "ended"] {
            before.create(id, &Before, "api").await?;
            before.update(id, |op| op.start("worker-1")).await?;
        }
        before.update("ended", |op| op.cancel("api")).await?;

        assert_eq!(after.sweep("sweeper").await?.written().len(), 0);
        assert_eq!(after.reschedule().await?.done(), 1);
        assert_eq!(after.sweep("sweeper").await?.written().len(), 1);
        assert_eq!(after.get("silent").await?.state(), State::Unknown);
        Ok(())
    });
}

#[test]
fn a_host_leaves_a_job_that_it_cannot_read_for_one_that_can() {
    test(async |store| {
        let (before, after) = (tracker::<Before, _>(store, 0), tracker(store, 0));
        after.create("a", &After, "api").await?;
        assert_eq!(before.claim("a", "old").await.unwrap_err().kind(), ErrorKind::Newer);

        let claim = after.claim("a", "new").await?.into_value().claimed().unwrap();
        assert_eq!(claim.retry(&after).await?.operation().attempt(), 2);
        let claim = after.claim("a", "new").await?.into_value().claimed().unwrap();
        assert_eq!(claim.cancel(&after).await?.into_value(), Cancellation::Ended(State::Canceled));
        Ok(())
    });
}

#[test]
fn a_reference_finds_its_one_operation() {
    test(async |store| {
        let exports = tracker(store, 0);
        assert_eq!(exports.find("run", "7").await.unwrap_err().kind(), ErrorKind::NotFound);
        let linked = async |id| {
            exports.create(id, &Before, "api").await?;
            exports.update(id, |op| op.link("run", "7", "api")).await
        };
        linked("a").await?;
        assert_eq!(exports.find("run", "7").await?.id(), "a");
        linked("b").await?;
        assert_eq!(exports.find("run", "7").await.unwrap_err().kind(), ErrorKind::InvalidInput);
        let empty_page = exports.search(&lifecycle_core::Search::oldest(), None, 0).await;
        assert_eq!(empty_page.unwrap_err().kind(), ErrorKind::InvalidInput);
        Ok(())
    });
}

#[test]
fn an_applications_own_error_gives_up_an_update() {
    test(async |store| {
        let exports = tracker(store, 0);
        exports.create("a", &Before, "api").await?;
        let update = exports.update("a", |op| {
            op.start("worker-1")?;
            "many".parse::<u32>().map_err(Error::application)
        });
        let error = update.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Application);
        assert!(error.source().unwrap().is::<std::num::ParseIntError>());
        assert_eq!(exports.get("a").await?.state(), State::Accepted);
        Ok(())
    });
}

#[test]
fn a_report_takes_whatever_its_sender_may_have_left_out() {
    test(async |store| {
        let exports = tracker(store, 0);
        let report = |state, text: Option<&'static str>| {
            Report::new(state, "webhook").source(text).event(text).reason(text.map(String::from))
        };
        let started = exports
            .observe_or_create("a", &Before, report(State::Running, Some("warming up")))
            .await?;
        let entry = started.changes().last().unwrap();
        assert_eq!((entry.text(), entry.event()), (Some("warming up"), Some("warming up")));
        assert_eq!(started.operation().reason(), None);

        let cause = serde_json::from_str::<Option<Cause>>("\"expired\"").unwrap();
        let ended = exports.observe("a", report(State::Canceled, None).cause(cause)).await?;
        assert_eq!(
            (ended.operation().cause(), ended.operation().reason()),
            (Some(Cause::Expired), None)
        );
        assert_eq!("gone".parse::<Cause>().unwrap_err().kind(), ErrorKind::InvalidInput);
        Ok(())
    });
}

#[test]
fn a_snapshot_from_a_rolled_back_transaction_cannot_be_saved_over_a_later_write()
-> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("operations.db");
    let exports = tracker(SqliteStore::open(&path)?, 0);
    block_on(exports.create("a", &Before, "api"))?;

    let mut connection = Connection::open(&path).unwrap();
    let savepoint = connection.savepoint().unwrap();
    let inside = exports.within(SqliteTransaction::new(&savepoint)?);
    let mut undone = block_on(inside.update("a", |op| op.start("worker-1")))?.into_operation();
    drop(savepoint);

    let canceled = block_on(exports.update("a", |op| op.cancel("api")))?.into_operation();
    assert_eq!(canceled.version(), undone.version());
    undone.heartbeat("worker-1")?;
    assert_eq!(block_on(exports.save(undone)).unwrap_err().kind(), ErrorKind::Contended);
    assert_eq!(block_on(exports.get_with_history("a"))?.state(), State::Canceled);
    Ok(())
}

/// Loses its connection for the second page of due operations, and for an effect's result.
struct Flaky<'a>(&'a MemoryStore);

fn lost<'a, T: Send + 'a>() -> StoreFuture<'a, T> {
    Box::pin(std::future::ready(Err(Error::store(StoreFault::Disconnected, "reset"))))
}

impl_store!(Flaky<'_>);

impl Wrapper for Flaky<'_> {
    fn inner(&self) -> &dyn FullStore {
        self.0
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        let mut rows = commits.iter().filter_map(Commit::write).flat_map(|write| write.log());
        let finishes = rows.any(|row| row.action() == lifecycle_core::Action::FinishEffect);
        if finishes { lost() } else { self.0.commit(commits) }
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        if after.is_some() { lost() } else { self.0.due(kind, until, after, limit) }
    }
}

#[test]
fn a_sweep_that_fails_has_queued_nothing_that_it_does_not_report() {
    test(async |store| {
        let ids: Vec<String> = (0..300).map(|number| number.to_string()).collect();
        let delay = Pause::new(PauseReason::ScheduledDelay).timeout(Duration::ZERO);
        let exports = tracker(store, 0);
        let paused = exports.update_or_create_many(
            &ids,
            |_| Before,
            |_, op| op.pause(delay.clone(), "api"),
            "api",
        );
        assert_eq!(paused.await.written().len(), 300);

        let swept = tracker::<Before, _>(Flaky(store), 1).sweep("sweeper").await?;
        let [(id, error)] = swept.failures() else { panic!("{:?}", swept.failures()) };
        assert_eq!((id.as_str(), error.kind()), ("", ErrorKind::Store(StoreFault::Disconnected)));
        assert_eq!(swept.written().len(), 256);
        assert_eq!(exports.sweep("sweeper").await?.written().len(), 300 - 256);
        Ok(())
    });
}

#[test]
fn an_effect_that_ran_and_could_not_be_recorded_is_in_doubt() {
    test(async |store| {
        let exports = tracker(Flaky(store), 0);
        exports.create("a", &Before, "api").await?;
        let claim = exports.claim("a", "worker-1").await?.into_value().claimed().unwrap();
        let error = claim
            .effect(&exports, &Effect::new("upload"), &(), async |_| Ok(()))
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::EffectInDoubt);
        assert!(error.to_string().contains("ran, but recording it failed"), "{error}");
        Ok(())
    });
}
