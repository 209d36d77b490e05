//! What each result of the function becomes.

use lifecycle_core::{
    Action, BoxError, Command, Decision, ErrorKind, Failure, Lifecycle, Pause, PauseReason, Report,
    State, Stop,
};
use serde::{Deserialize, Serialize};

use crate::rig::*;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "guarded", guard = refuse_to_finish)]
struct Guarded;

fn refuse_to_finish(command: &Command<'_, Guarded>) -> Result<(), BoxError> {
    match command.action() {
        Action::Complete | Action::Retry => Err("not today".into()),
        _ => Ok(()),
    }
}

on_each_runtime! {
    async fn a_short_job_costs_two_writes_and_runs_once() {
        let rig = Rig::new().await;
        assert_acknowledged(&rig.run(async |_| Ok("done".into())).await, State::Completed);
        assert_acknowledged(&rig.deliver_in_vain().await, State::Completed);
        assert_eq!(rig.jobs.store().plan().commits, 2);
        assert_eq!(rig.op().await.output().unwrap().unwrap(), "done");
    }

    async fn a_callback_that_came_early_brings_the_message_back_at_once() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.jobs.observe(ID, Report::resume("provider").event("evt-1")).await?;
            Err(Stop::pause(Pause::callback()))
        });
        assert_redelivered(&reply.await, State::AwaitingApproval, 0);
        assert_acknowledged(&rig.run(async |_| Ok("done".into())).await, State::Completed);
    }

    async fn a_failure_fills_in_a_bare_report_of_it() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.jobs.observe(ID, Report::new(State::Failed, "provider")).await?;
            Err(Stop::fail(Failure::new("no such account").permanent()))
        });
        assert_acknowledged(&reply.await, State::Failed);
        let op = rig.op().await;
        assert_eq!((op.reason(), op.is_final()), (Some("no such account"), true));
    }

    async fn an_error_is_retried_with_backoff_until_no_retry_is_left() {
        let rig = Rig::new().await;
        let fail = async |_| Ok("x".parse::<u8>()?.to_string());
        for _ in 0..2 {
            let delay = rig.run(fail).await.redeliver_after().unwrap();
            assert!(delay > secs(5));
            assert_eq!(rig.op().await.not_before(), Some(rig.jobs.now() + delay));
            assert_eq!(rig.deliver_in_vain().await.redeliver_after(), Some(delay));
            rig.clock.advance(delay);
        }
        assert_acknowledged(&rig.run(fail).await, State::Failed);
        assert_eq!(rig.failures().await, ["invalid digit found in string"; 3]);
        assert_eq!(rig.jobs.store().plan().commits, 6);
    }

    async fn a_retry_can_name_its_delay() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| Err(Stop::retry_after(secs(77), "429"))).await;
        assert_redelivered(&reply, State::Queued, 77);
        assert_eq!(rig.failures().await, ["429"]);
    }

    async fn a_permanent_failure_is_final() {
        let rig = Rig::new().await;
        let failure = Failure::new("no such dataset").permanent().error(404);
        assert_acknowledged(&rig.run(async |_| Err(Stop::fail(failure))).await, State::Failed);
        let op = rig.op().await;
        assert_eq!((op.is_final(), op.error().unwrap()), (true, Some(404)));
    }

    async fn a_panic_is_a_failure() {
        let rig = Rig::new().await;
        let reply = rig.run(async |_| {
            rig.pass(1).await;
            panic!("row {} is bad", rig.op().await.attempt())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
        assert_eq!(rig.failures().await, ["the worker panicked: row 1 is bad"]);
    }

    async fn the_function_can_release_or_cancel() {
        let rig = Rig::new().await;
        assert_redelivered(&rig.run(async |_| Err(Stop::release())).await, State::Queued, 0);
        assert_acknowledged(&rig.run(async |_| Err(Stop::cancel())).await, State::Canceled);
    }

    async fn a_pause_is_acknowledged_and_resumes_from_its_checkpoint() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            work.checkpoint(&7).await?;
            Err(Stop::pause(Pause::approval()))
        });
        assert_acknowledged(&reply.await, State::AwaitingApproval);
        assert_acknowledged(&rig.deliver_in_vain().await, State::AwaitingApproval);

        let pause = rig.op().await.pending_pause().unwrap().id();
        rig.jobs.update(ID, |op| op.decide(Decision::approve(pause), "reviewer")).await.unwrap();
        let reply = rig.run(async |work| Ok(format!("{:?}", work.operation().last_checkpoint()?)));
        assert_acknowledged(&reply.await, State::Completed);
        assert_eq!(rig.op().await.output().unwrap().unwrap(), "Some(7)");
    }

    async fn a_callback_completes_the_job_before_or_after_it_parks() {
        for (is_early, left) in [(true, State::Completed), (false, State::AwaitingApproval)] {
            let rig = Rig::new().await;
            let call_back = || rig.jobs.observe(ID, Report::new(State::Completed, "provider"));
            let reply = rig.run(async |_| {
                if is_early {
                    call_back().await?;
                }
                Err(Stop::pause(Pause::callback().timeout(secs(600))))
            });
            assert_acknowledged(&reply.await, left);
            assert_eq!(call_back().await.unwrap().operation().state(), State::Completed);
        }
    }

    async fn a_wait_for_a_time_is_redelivered_then() {
        let rig = Rig::new().await;
        let pause = Pause::new(PauseReason::ScheduledDelay).timeout(secs(90));
        let reply = rig.run(async |_| Err(Stop::pause(pause))).await;
        assert_redelivered(&reply, State::AwaitingApproval, 90);
        rig.clock.advance(secs(90));
        assert_acknowledged(&rig.run(async |_| Ok("done".into())).await, State::Completed);
    }

    async fn an_ending_that_is_refused_leaves_a_failure_that_says_why() {
        let rig = Rig::with(Guarded).await;
        assert_acknowledged(&rig.run(async |_| Ok(())).await, State::Failed);
        assert!(rig.op().await.reason().unwrap().contains("not today"));
    }

    async fn a_duplicate_delivery_waits_for_the_worker_to_fall_silent() {
        let rig = Rig::new().await;
        rig.jobs.claim(ID, "other").await.unwrap();
        rig.pass(3).await;
        assert_redelivered(&rig.deliver_in_vain().await, State::Running, 17);
    }

    async fn a_missing_job_is_redelivered_and_a_purged_one_is_not() {
        let rig = Rig::new().await;
        let missing = rig.jobs.run("job-2", "worker", async |_| Ok("done".into())).await;
        assert_eq!(missing.error().unwrap().kind(), ErrorKind::NotFound);
        assert!(missing.redeliver_after().is_some());

        rig.request_cancel().await;
        rig.jobs.purge(ID).await.unwrap();
        assert_eq!(rig.deliver_in_vain().await.redeliver_after(), None);
    }
}
