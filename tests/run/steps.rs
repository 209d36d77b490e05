//! Named steps that store a result or sleep, giving up on an effect, and costs known afterwards.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use futures_util::future::try_join;
use lifecycle_core::{
    Action, Effect, EffectError, EffectOutcome, EffectState, ErrorKind, Join, State, Stop,
    types::StepSort,
};

use crate::rig::*;

#[derive(lifecycle_core::Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "labeled", output = u32)]
struct Labeled(u32);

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

    async fn a_failed_step_stores_nothing_and_a_revision_forgets_the_others() {
        let rig = Rig::with(Labeled(1)).await;
        let run = || rig.run(async |work| {
            let label = work.step("read", async || Ok(work.job().0)).await?;
            work.step("ask", async || if label == 1 { Err("no model".into()) } else { Ok(label) }).await.map_err(Stop::from)
        });
        assert_eq!(run().await.state(), Some(State::Queued));
        assert_eq!(rig.failures().await, ["step \"ask\" failed: no model"]);
        assert_eq!(rig.op().await.steps().map(|it| it.name().to_owned()).collect::<Vec<_>>(), ["read"]);
        rig.jobs.update(ID, |op| op.revise(&Labeled(2), "user").and_then(|_| op.expedite("user"))).await.unwrap();
        assert_acknowledged(&run().await, State::Completed);
        assert_eq!(rig.op().await.output().unwrap(), Some(2));
    }

    async fn no_step_begins_after_a_cancel_request_and_no_sleep_outlasts_one() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            work.step("a", async || {
                rig.request_cancel().await;
                Ok(())
            }).await?;
            let refused = work.step("b", async || Ok(())).await;
            assert_eq!(refused.unwrap_err().kind(), ErrorKind::CancelRequested);
            work.sleep("nap", secs(60)).await?;
            Ok("rested".into())
        });
        assert_acknowledged(&reply.await, State::Canceled);
        assert_eq!(rig.op().await.status(rig.jobs.now()).steps_done(), 1);
    }

    async fn a_suspension_waits_for_an_effect_that_is_out() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            let effect = PAY;
            let pay = work.effect(&effect, &(), async |_| {
                rig.pass(3).await;
                Ok(7)
            });
            try_join(work.sleep("nap", secs(63)), pay).await?;
            Ok("done".into())
        });
        assert_redelivered(&reply.await, State::Queued, 60);
        assert_eq!(rig.op().await.effect_result(&PAY).unwrap(), Some(7));
    }

    async fn steps_show_in_the_timeline_and_the_status() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            work.step("draft", async || Ok("secret".to_owned())).await?;
            work.sleep("nap", secs(120)).await?;
            Ok("done".into())
        });
        assert_redelivered(&reply.await, State::Queued, 120);
        let op = rig.jobs.get_with_history(ID).await.unwrap();
        let (timeline, status) = (op.to_string(), op.status(rig.jobs.now()));
        assert!(timeline.contains("step \"draft\", function") && timeline.contains("sleep \"nap\", after 2m"), "{timeline}");
        assert_eq!(status.sentence(), "Asleep, to go on in 2m. One step is done.");
        assert_eq!(status.steps_waiting(), ["nap"]);
        let entry = op.history().find(|it| it.action() == Action::Step).unwrap();
        let copy: lifecycle_core::Entry = serde_json::from_value(serde_json::json!(entry)).unwrap();
        assert_eq!((copy.step_sort(), copy.text()), (Some(StepSort::Function), Some("draft")));
        let task = lifecycle_core::a2a::task(&op, rig.jobs.now()).unwrap().to_string();
        assert!(task.contains("\"steps_done\":1") && !task.contains("secret"), "{task}");
        let bytes = op.to_bytes().unwrap();
        assert!(lifecycle_core::Operation::<Job>::from_bytes(&bytes).unwrap().steps().eq(op.steps()));
        let health = rig.jobs.health().await.unwrap();
        assert!(health.stranded().is_empty() && health.missed_deadlines().is_empty());
    }

    async fn a_worker_that_gives_up_on_an_effect_completes_and_a_probe_settles_it_later() {
        const TOOL: Effect<u32> = Effect::new("tool").repeatable_for(secs(86_400));
        let (rig, calls) = (Rig::new().await, &AtomicU32::new(0));
        for ending in [State::Queued, State::Completed] {
            let reply = rig.run(async |work| {
                let call = async |_| Err(format!("call {} timed out", calls.fetch_add(1, SeqCst)).into());
                assert_eq!(work.effect(&TOOL, &(), call).await.unwrap_err().kind(), ErrorKind::EffectInDoubt);
                work.give_up(&TOOL).await?;
                work.sleep("nap", secs(600)).await?;
                Ok("the final answer".into())
            });
            assert_eq!(reply.await.state(), Some(ending));
            rig.clock.advance(secs(600));
        }
        let status = rig.op().await.status(rig.jobs.now());
        assert_eq!(status.sentence(), "Completed. One external action may or may not have happened.");
        assert_eq!((calls.load(SeqCst), status.blocker()), (1, None));
        assert_eq!(rig.jobs.health().await.unwrap().effects_in_doubt().items().len(), 1);
        assert!(rig.jobs.purge(ID).await.is_err());

        let probe = async |_| Ok(EffectOutcome::Succeeded(5));
        rig.jobs.reconcile_effect(ID, &TOOL, probe, "recovery").await.unwrap();
        assert_eq!(rig.op().await.effect_result(&TOOL).unwrap(), Some(5));
        assert!(rig.jobs.health().await.unwrap().effects_in_doubt().is_empty());
    }

    async fn giving_up_covers_a_call_that_was_dropped_and_no_other() {
        const OTHER: Effect<u32> = Effect::new("other");
        for (gives_up_on_both, ending) in [(true, State::Completed), (false, State::Unknown)] {
            let rig = Rig::new().await;
            let reply = rig.run(async |work| {
                let effect = PAY;
                let hung = Box::pin(work.effect(&effect, &(), async |_| rig.hang_after(1).await));
                drop(futures_util::future::select(hung, Box::pin(rig.pass(3))).await);
                work.give_up(&PAY).await?;
                let _ = work.effect(&OTHER, &(), async |_| Err("timed out".into())).await;
                if gives_up_on_both {
                    work.give_up(&OTHER).await?;
                }
                Ok("done".into())
            });
            assert_eq!(reply.await.state(), Some(ending));
            assert_eq!(rig.op().await.status(rig.jobs.now()).effects_in_doubt(), ["pay", "other"]);
        }
    }

    async fn giving_up_leaves_a_known_outcome_as_it_is() {
        const OTHER: Effect<u32> = Effect::new("other");
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            work.effect(&PAY, &(), async |_| Ok(1)).await?;
            let _ = work.effect(&OTHER, &(), async |_| Err(EffectError::did_not_happen("no route"))).await;
            work.give_up(&PAY).await?;
            work.give_up(&OTHER).await?;
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Completed);
        let op = rig.jobs.get_with_history(ID).await.unwrap();
        assert!(op.effects().iter().map(|it| it.state()).eq([EffectState::Succeeded, EffectState::Failed]));
        let given_up = Vec::from_iter(op.history().filter(|it| it.action() == Action::GiveUp));
        assert!(given_up.iter().map(|it| it.text()).eq([Some("other")]));
    }

    async fn a_worker_that_revokes_an_earlier_success_runs_it_again() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            work.effect(&PAY, &(), async |_| Ok(1)).await?;
            Err(Stop::release())
        });
        assert_redelivered(&reply.await, State::Queued, 0);
        let reply = rig.run(async |work| {
            let first = work.effect(&PAY, &(), async |_| Ok(2)).await?;
            work.update(|op| op.revoke_effect("pay", "returned", "worker")).await?;
            let second = work.effect(&PAY, &(), async |_| Ok(3)).await?;
            Ok(format!("{first} {second} {}", work.effect(&PAY, &(), async |_| Ok(4)).await?))
        });
        assert_acknowledged(&reply.await, State::Completed);
        assert_eq!(rig.op().await.output().unwrap().unwrap(), "1 3 3");
    }

    async fn a_cost_known_afterwards_counts_past_the_budget() {
        let rig = Rig::new().await;
        rig.jobs.update(ID, |op| op.set_budget(100, "api")).await.unwrap();
        let reply = rig.run(async |work| {
            for (turn, cost) in [90, 40, 1].into_iter().enumerate() {
                let call = async || {
                    work.spend(0).await?;
                    Ok(work.record_spend(cost).await?)
                };
                work.step(&format!("turn-{turn}"), call).await?;
            }
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Failed);
        let op = rig.op().await;
        assert_eq!((op.status(rig.jobs.now()).spent(), op.steps().count(), op.is_final()), (130, 2, true));
    }

    async fn children_may_come_from_an_iterator_that_borrows() {
        let rig = Rig::with(Labeled(0)).await;
        let reply = rig.run(async |work| {
            let labels = work.step("labels", async || Ok(vec![1, 2])).await?;
            let jobs = labels.iter().map(|label| Labeled(*label));
            let outputs = work.children("parts", jobs, Join::all_end()).await?.outputs().await?;
            Ok(outputs.into_iter().flatten().sum())
        });
        assert_acknowledged(&reply.await, State::Running);
        assert_eq!(rig.op().await.children().map(|it| it.total()), Some(Some(2)));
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
