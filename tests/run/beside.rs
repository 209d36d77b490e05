//! A call that fails while others are in flight, and which failures a retry tries again.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use futures_util::future::{select, try_join};
use lifecycle_core::{BoxError, Effect, EffectError, ErrorKind, State, Stop};

use crate::rig::*;

async fn slowly(rig: &Rig) -> Result<u32, BoxError> {
    rig.pass(3).await;
    Ok(7)
}

async fn fail() -> Result<u32, BoxError> {
    Err("503".into())
}

on_each_runtime! {
    async fn a_failure_and_a_question_let_the_calls_beside_them_finish() {
        let rig = &Rig::new().await;
        let reply = rig.run(async |work| {
            let effect = PAY;
            let pay = work.effect(&effect, &(), async |_| Ok(slowly(rig).await?));
            try_join(pay, work.step("search", fail)).await?;
            Ok("done".into())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
        assert_eq!(rig.op().await.effect_result(&PAY).unwrap(), Some(7));
        rig.clock.advance(secs(60));
        let reply = rig.run(async |work| {
            try_join(work.step("tool", || slowly(rig)), work.ask::<u8>("size", "How many?")).await?;
            Ok("done".into())
        });
        assert_eq!(reply.await.state(), Some(State::AwaitingApproval));
        assert!(rig.op().await.steps().any(|it| it.name() == "tool" && it.is_done()));
    }

    async fn a_failure_waits_neither_for_the_steps_around_it_nor_for_one_that_nothing_polls() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            let around = || async { Ok(work.step("inner", fail).await?) };
            try_join(work.step("a", around), work.step("b", around)).await.unwrap_err();
            let idle = Box::pin(work.step("idle", std::future::pending::<Result<(), BoxError>>));
            let _kept = select(idle, Box::pin(rig.pass(2))).await;
            work.step("last", fail).await.unwrap_err();
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Completed);
    }

    async fn both_failures_of_a_join_are_remembered_until_a_restart() {
        let (rig, calls) = (Rig::new().await, &AtomicU32::new(0));
        let run = || rig.run(async |work| {
            let (first, second) = (PAY.call(1), PAY.call(2));
            let down = move |_| async move {
                Err(EffectError::did_not_happen(calls.fetch_add(1, SeqCst).to_string()))
            };
            let both = try_join(work.effect(&first, &(), down), work.effect(&second, &(), down));
            assert_eq!(both.await.unwrap_err().kind(), ErrorKind::EffectFailed);
            work.sleep("nap", secs(60)).await?;
            Err(Stop::retry_after(secs(60), "something else"))
        });
        for _ in 0..2 {
            assert_redelivered(&run().await, State::Queued, 60);
            rig.clock.advance(secs(60));
        }
        assert_eq!(calls.load(SeqCst), 2);
        rig.jobs.update(ID, |op| op.cancel("user").and_then(|_| op.rerun("user"))).await.unwrap();
        let restart = rig.run(async |_| {
            rig.jobs.update(ID, |op| op.restart("operator")).await?;
            Err(Stop::release())
        });
        assert_eq!(restart.await.state(), Some(State::Queued));
        rig.clock.advance(secs(3600));
        assert_redelivered(&run().await, State::Queued, 60);
        assert_eq!(calls.load(SeqCst), 4);
    }

    async fn a_former_worker_leaves_no_failure_for_the_next_to_repeat() {
        let rig = &Rig::new().await;
        let reply = rig.run(async |work| {
            let overtaken = async || {
                rig.jobs.update(ID, |op| op.restart("operator")).await?;
                fail().await
            };
            work.step("search", overtaken).await.unwrap_err();
            Ok(work.step("guess", async || Ok(1)).await?.to_string())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
        rig.clock.advance(secs(60));
        let reply = rig.run(async |work| Ok(work.step("search", async || Ok(7)).await?.to_string()));
        assert_acknowledged(&reply.await, State::Completed);
    }

    async fn a_failure_that_is_passed_on_later_is_tried_again() {
        let (rig, calls) = (Rig::new().await, &AtomicU32::new(0));
        for state in [State::Queued, State::Completed] {
            let reply = rig.run(async |work| {
                let once = move || async move { if calls.fetch_add(1, SeqCst) == 0 { fail().await } else { Ok(1) } };
                let sent = work.step("outer", || async { Ok(work.step("inner", once).await?) }).await;
                work.effect(&PAY, &(), async |_| Ok(1)).await?;
                Ok(sent?.to_string())
            });
            assert_eq!(reply.await.state(), Some(state));
            rig.clock.advance(secs(60));
        }
    }

    async fn a_rerun_tries_a_handled_failure_again_unless_something_may_have_taken_its_place() {
        const NOTIFY: Effect<()> = Effect::new("notify").clean_up();
        const OTHER: Effect<()> = Effect::new("other");
        for (sequel, tries) in [("clean-up", 2), ("notice", 2), ("purchase", 1), ("plan", 1)] {
            let (rig, calls) = (Rig::new().await, &AtomicU32::new(0));
            let run = || rig.run(async |work| {
                let decline = move |_| async move {
                    Err(EffectError::declined(calls.fetch_add(1, SeqCst).to_string()))
                };
                work.effect(&PAY, &(), decline).await.unwrap_err();
                let buy = || async { Ok(work.effect(&OTHER, &(), async |_| Ok(())).await?) };
                match sequel {
                    "clean-up" => work.effect(&NOTIFY, &(), async |_| Ok(())).await?,
                    "notice" => work.step("notify", async || Ok(())).await?,
                    "purchase" => work.step("elsewhere", buy).await?,
                    _ => drop(work.step("plan", async || Ok("elsewhere".to_string())).await?),
                }
                Err(Stop::cancel())
            });
            assert_acknowledged(&run().await, State::Canceled);
            rig.jobs.update(ID, |op| op.rerun("operator")).await.unwrap();
            assert_acknowledged(&run().await, State::Canceled);
            assert_eq!(calls.load(SeqCst), tries, "{sequel}");

            let forced = rig.jobs.update(ID, |op| {
                op.rerun("operator")?;
                op.start("operator")?;
                op.restart("operator")
            });
            forced.await.unwrap();
            rig.clock.advance(secs(3600));
            assert_acknowledged(&run().await, State::Canceled);
            assert_eq!(calls.load(SeqCst), tries + 1, "{sequel}");
        }
    }

    async fn one_rerun_tries_both_declines_of_a_join_again() {
        let (rig, calls) = (Rig::new().await, &AtomicU32::new(0));
        for state in [State::Failed, State::Completed] {
            let reply = rig.run(async |work| {
                let (first, second) = (PAY.call(1), PAY.call(2));
                let pay = move |_| async move {
                    if calls.fetch_add(1, SeqCst) < 2 { Err(EffectError::declined("no")) } else { Ok(1) }
                };
                try_join(work.effect(&first, &(), pay), work.effect(&second, &(), pay)).await?;
                Ok("done".into())
            });
            assert_acknowledged(&reply.await, state);
            if state == State::Failed {
                rig.jobs.update(ID, |op| op.rerun("operator")).await.unwrap();
            }
        }
    }

    async fn an_error_after_a_handled_decline_is_retried() {
        let rig = Rig::new().await;
        for _ in 0..2 {
            let reply = rig.run(async |work| {
                let declined = work.effect(&PAY, &(), async |_| Err(EffectError::declined("no"))).await;
                assert_eq!(declined.unwrap_err().to_string(), "effect \"pay\" was declined: no");
                work.step("note", async || Ok(())).await?;
                Err("the mail server is down".into())
            });
            assert_eq!(reply.await.state(), Some(State::Queued));
            rig.clock.advance(secs(60));
        }
    }
}
