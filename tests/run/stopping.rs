//! Cancel requests, shutdowns, superseded claims and dropped futures.

use std::future::ready;

use lifecycle_core::{ErrorKind, Lifecycle, Report, State, Tracker};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};

use crate::rig::*;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "brisk", deadlines(silence = 100ms))]
struct Brisk;

on_each_runtime! {
    async fn a_cancel_request_reaches_the_function_within_one_heartbeat() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            rig.request_cancel().await;
            tokio::select! {
                biased;
                request = work.stopping() => Err(request.into()),
                () = rig.pass(HEARTBEAT) => Ok("never heard".into()),
            }
        });
        assert_acknowledged(&reply.await, State::Canceled);
        assert_eq!(rig.op().await.reason(), None);
    }

    async fn a_cancel_request_wakes_the_function_in_real_time_on_sqlite() {
        let folder = tempfile::tempdir().unwrap();
        let jobs = Tracker::new(SqliteStore::open(folder.path().join("jobs.db")).unwrap());
        jobs.create(ID, &Brisk, "api").await.unwrap();
        let reply = jobs.run(ID, "worker", async |work| {
            jobs.update(ID, |op| op.request_cancel("user")).await?;
            Err(work.stopping().await.into())
        });
        assert_acknowledged(&reply.await, State::Canceled);
    }

    async fn a_checkpoint_is_saved_and_then_stops_for_a_cancel_request() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            rig.request_cancel().await;
            work.checkpoint(&1).await?;
            Ok("went on".into())
        });
        assert_acknowledged(&reply.await, State::Canceled);
        assert_eq!(rig.op().await.last_checkpoint().unwrap(), Some(1));
    }

    async fn work_may_still_complete_after_a_cancel_request() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.request_cancel().await;
            rig.pass(60).await;
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Completed);
    }

    async fn deploys_spend_no_retry_and_keep_the_checkpoint() {
        let rig = Rig::new().await;
        for deploy in 1..=5 {
            let reply = rig.jobs.run_until(ID, "worker", rig.after(1), async |work| {
                rig.pass(1).await;
                let page = work.operation().last_checkpoint()?.unwrap_or(0) + 1;
                // Even as mere text, the error is known for what it was.
                work.checkpoint(&page).await.map_err(|error| format!("page {page}: {error}"))?;
                Ok("went on".into())
            });
            assert_redelivered(&reply.await, State::Queued, 0);
            assert_eq!(rig.op().await.last_checkpoint().unwrap(), Some(deploy));
        }
        assert!(rig.failures().await.is_empty());
        assert_eq!(rig.run(async |_| Err("503".into())).await.state(), Some(State::Queued));
    }

    async fn the_function_can_await_a_shutdown() {
        let rig = Rig::new().await;
        let reply = rig.jobs.run_until(ID, "worker", rig.after(1), async |work| {
            rig.clock.advance(secs(1));
            let request = work.stopping().await;
            assert_eq!(request.kind(), ErrorKind::ShuttingDown);
            Err(request.into())
        });
        assert_redelivered(&reply.await, State::Queued, 0);
    }

    async fn a_function_that_ignores_a_shutdown_is_dropped_after_five_seconds() {
        let rig = Rig::new().await;
        let started_at = rig.jobs.now();
        let hang = async |_| rig.hang_after(700).await;
        let reply = rig.jobs.run_until(ID, "worker", rig.after(2), hang).await;
        assert_redelivered(&reply, State::Queued, 0);
        assert_eq!(rig.jobs.now(), started_at + secs(7));
    }

    async fn nothing_is_claimed_after_a_shutdown() {
        let rig = Rig::new().await;
        let reply = rig.jobs.run_until(ID, "worker", ready(()), async |_| Ok("done".into())).await;
        assert_eq!(reply.redeliver_after(), Some(secs(0)));
        assert_eq!(rig.op().await.state(), State::Accepted);
    }

    async fn canceled_work_is_dropped_at_once_or_by_another_host_within_one_heartbeat() {
        for (is_other_host, seconds) in [(false, 1), (true, HEARTBEAT)] {
            let rig = Rig::new().await;
            let started_at = rig.jobs.now();
            let other = lifecycle_core::Tracker::new(rig.jobs.store().clone());
            let jobs = if is_other_host { other.with_clock(rig.clock.clone()) } else { rig.jobs.clone() };
            let reply = rig.run(async |_| {
                jobs.update(ID, |op| op.cancel("operator")).await?;
                rig.hang_after(700).await
            });
            assert_acknowledged(&reply.await, State::Canceled);
            assert_eq!(rig.jobs.now(), started_at + secs(seconds));
        }
    }

    async fn a_superseded_failure_does_not_touch_the_next_attempt() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.jobs.update(ID, |op| op.release("operator")).await?;
            rig.jobs.claim(ID, "other").await?;
            Err("late".into())
        });
        assert_redelivered(&reply.await, State::Running, 20);
        assert!(rig.failures().await.is_empty());
    }

    async fn the_output_fills_in_a_completion_that_was_reported_first() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.jobs.observe(ID, Report::new(State::Completed, "webhook")).await?;
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Completed);
        assert_eq!(rig.op().await.output().unwrap().unwrap(), "done");
    }

    async fn a_dropped_future_falls_silent() {
        let rig = Rig::new().await;
        tokio::select! {
            reply = rig.run(async |_| rig.hang_after(0).await) => panic!("{reply:?}"),
            () = rig.pass(60) => {}
        }
        assert_eq!(rig.sweep().await, State::Running);
        rig.pass(20).await;
        assert_eq!(rig.sweep().await, State::Unknown);
        assert_redelivered(&rig.deliver_in_vain().await, State::Unknown, 30);
    }
}

#[tokio::test]
async fn heartbeats_keep_their_pace_when_the_server_has_another_time() {
    let jobs = Tracker::new(Flaky::default());
    jobs.store().plan().server_lead = Some(secs(3600));
    jobs.create(ID, &Brisk, "api").await.unwrap();
    let reply = jobs.run(ID, "worker", async |work| {
        jobs.update(ID, |op| op.request_cancel("user")).await?;
        Err(work.stopping().await.into())
    });
    assert_acknowledged(&tokio::time::timeout(secs(120), reply).await.unwrap(), State::Canceled);
}
