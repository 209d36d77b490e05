//! Named steps that store a result, or sleep.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use lifecycle_core::{Action, ErrorKind, State, Stop};

use crate::rig::*;

on_each_runtime! {
    async fn a_step_runs_once_and_is_found_by_name_in_any_order() {
        let (rig, calls) = (Rig::new().await, &AtomicU32::new(0));
        let call = move || async move { Ok(calls.fetch_add(1, SeqCst)) };
        let reply = rig.run(async |work| {
            assert_eq!((work.step("a", call).await?, work.step("b", call).await?), (0, 1));
            assert_eq!(work.step("a", call).await?, 0);
            Err(Stop::release())
        });
        assert_redelivered(&reply.await, State::Queued, 0);
        rig.jobs.store().plan().commits = 0;
        let reply = rig.run(async |work| {
            assert_eq!((work.step("b", call).await?, work.step("a", call).await?), (1, 0));
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Completed);
        assert_eq!((calls.load(SeqCst), rig.jobs.store().plan().commits), (2, 2));
    }

    async fn a_restart_forgets_steps_and_keeps_effects() {
        let (rig, calls) = (Rig::new().await, &AtomicU32::new(0));
        let reply = rig.run(async |work| {
            work.step("a", async || Ok(1)).await?;
            work.effect(&PAY, &(), async |_| Ok(calls.fetch_add(1, SeqCst))).await?;
            rig.jobs.update(ID, |op| op.restart("operator")).await?;
            Err(Stop::release())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
        let op = rig.op().await;
        assert_eq!((op.steps().count(), op.effects().len()), (0, 1));
    }

    async fn one_name_for_two_sorts_of_step_is_refused_for_good() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            work.step("a", async || Ok(1)).await?;
            let version = rig.op().await.version();
            let refusal = work.sleep("a", secs(60)).await.unwrap_err();
            assert_eq!((refusal.kind(), rig.op().await.version()), (ErrorKind::StepChanged, version));
            Err(refusal.into())
        });
        assert_acknowledged(&reply.await, State::Failed);
        assert!(rig.op().await.reason().unwrap().contains("`function`, not `sleep`"));
    }

    async fn sleeps_spend_no_retry_even_if_their_error_becomes_text() {
        let rig = Rig::new().await;
        for round in 0..=4 {
            let reply = rig.run(async |work| {
                for nap in 0..4 {
                    let slept = work.sleep(&format!("nap-{nap}"), secs(60)).await;
                    slept.map_err(|error| format!("no nap: {error}"))?;
                }
                Ok("rested".into())
            });
            match round {
                4 => assert_acknowledged(&reply.await, State::Completed),
                _ => assert_redelivered(&reply.await, State::Queued, 60),
            }
            rig.clock.advance(secs(60));
        }
        let op = rig.jobs.get_with_history(ID).await.unwrap();
        assert_eq!(op.history().filter(|it| it.action() == Action::Sleep).count(), 4);
        assert!(rig.failures().await.is_empty());
    }

    async fn a_sleep_can_be_cut_short_but_a_cancel_and_a_rerun_do_not_skip_it() {
        let rig = Rig::new().await;
        let run = || rig.run(async |work| {
            work.sleep("nap", secs(600)).await?;
            Ok("rested".into())
        });
        assert_redelivered(&run().await, State::Queued, 600);
        rig.clock.advance(secs(100));
        rig.jobs.update(ID, |op| op.cancel("user").and_then(|_| op.rerun("user"))).await.unwrap();
        assert_redelivered(&run().await, State::Queued, 500);
        rig.jobs.update(ID, |op| op.expedite("user")).await.unwrap();
        assert_acknowledged(&run().await, State::Completed);
    }

    async fn a_swallowed_suspension_still_suspends_and_nothing_new_begins() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            let _ = work.sleep("long", secs(90)).await;
            let _ = work.sleep("short", secs(30)).await;
            let step = work.step("next", async || Ok(1)).await;
            let effect = work.effect(&PAY, &(), async |_| Ok(1)).await;
            assert_eq!([step, effect].map(|it| it.unwrap_err().kind()), [ErrorKind::Suspended; 2]);
            Ok("too early".into())
        });
        assert_redelivered(&reply.await, State::Queued, 30);
        assert!(rig.op().await.effects().is_empty());
    }
}
