//! A store that is down at each step.

use lifecycle_core::{EffectError, ErrorKind, Reply, State, StoreFault};

use crate::rig::*;

#[track_caller]
fn assert_blames_the_store(reply: &Reply) {
    assert_eq!(reply.error().unwrap().kind(), ErrorKind::Store(StoreFault::Disconnected));
    // A release that was recorded has a wait of its own.
    let waits = if reply.state().is_some() { secs(1)..secs(2) } else { secs(30)..secs(31) };
    assert!(waits.contains(&reply.redeliver_after().unwrap()), "{reply:?}");
}

async fn pay_before_an_outage(rig: &Rig, refusals: u32) -> Reply {
    let act = async |_| {
        rig.jobs.store().plan().refusals = refusals;
        Ok(25)
    };
    rig.run(async |work| Ok(work.effect(&PAY, &(), act).await?.to_string())).await
}

on_each_runtime! {
    async fn nothing_runs_without_a_claim() {
        let rig = Rig::new().await;
        rig.jobs.store().plan().refusals = 1;
        assert_blames_the_store(&rig.deliver_in_vain().await);
        assert_eq!(rig.op().await.state(), State::Accepted);
    }

    async fn work_outlasts_lost_heartbeats() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.jobs.store().plan().refusals = 4;
            rig.pass(4 * HEARTBEAT).await;
            assert_eq!(rig.sweep().await, State::Unknown);
            rig.pass(HEARTBEAT).await;
            assert_eq!(rig.sweep().await, State::Running);
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Completed);
    }

    async fn a_checkpoint_that_cannot_be_saved_spends_no_retry() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            rig.jobs.store().plan().refusals = 1;
            work.checkpoint(&1).await?;
            Ok("done".into())
        });
        assert_blames_the_store(&reply.await);
        assert_eq!((rig.op().await.state(), rig.failures().await.len()), (State::Queued, 0));
    }

    async fn an_outage_outside_the_claim_spends_no_retry() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            rig.jobs.store().plan().refusals = 1;
            rig.jobs.update(work.operation().id(), |op| op.annotate("fanning out", "planner")).await?;
            Ok("done".into())
        });
        assert_blames_the_store(&reply.await);
        assert_eq!((rig.op().await.state(), rig.failures().await.len()), (State::Queued, 0));
    }

    async fn an_outage_that_is_over_excuses_no_later_failure() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            rig.jobs.store().plan().refusals = 1;
            work.checkpoint(&1).await.unwrap_err();
            work.checkpoint(&2).await?;
            Err("503".into())
        });
        assert!(reply.await.error().is_none());
        assert_eq!(rig.failures().await, ["503"]);
    }

    async fn the_result_outlasts_a_short_outage() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.jobs.store().plan().refusals = 4;
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Completed);
    }

    async fn a_result_that_cannot_be_recorded_is_not_acknowledged() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.jobs.store().plan().refusals = u32::MAX;
            Ok("done".into())
        });
        assert_blames_the_store(&reply.await);
        rig.jobs.store().plan().refusals = 0;
        rig.clock.advance(secs(30));
        assert_eq!(rig.deliver_in_vain().await.state(), Some(State::Unknown));
    }

    async fn a_failure_whose_commit_was_not_confirmed_counts_once() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.jobs.store().plan().loses_answer = true;
            Err("503".into())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
        assert_eq!((rig.op().await.attempt(), rig.failures().await.len()), (2, 1));
    }

    async fn the_success_of_an_effect_outlasts_a_short_outage() {
        let rig = Rig::new().await;
        assert_acknowledged(&pay_before_an_outage(&rig, 4).await, State::Completed);
        assert_eq!(rig.op().await.output().unwrap().unwrap(), "25");
    }

    async fn a_certain_failure_of_an_effect_outlasts_a_short_outage() {
        let rig = Rig::new().await;
        let act = async |_| {
            rig.jobs.store().plan().refusals = 1;
            Err(EffectError::did_not_happen("refused"))
        };
        let reply = rig.run(async |work| Ok(work.effect(&PAY, &(), act).await?.to_string())).await;
        assert_eq!(reply.state(), Some(State::Queued));
    }

    async fn an_effect_that_cannot_be_recorded_is_not_sent_again() {
        let rig = Rig::new().await;
        let act = async |_| {
            rig.jobs.store().plan().refusals = u32::MAX;
            Ok(25)
        };
        let reply = rig.run(async |work| {
            let paid = work.effect(&PAY, &(), act).await;
            rig.jobs.store().plan().refusals = 0;
            Ok(paid?.to_string())
        });
        assert_eq!(reply.await.state(), Some(State::Unknown));
    }
}
