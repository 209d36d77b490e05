//! Effects that are out when the work stops, in doubt when it ends, or unreadable.

use lifecycle_core::{Effect, EffectError, EffectState, ErrorKind, Schema, State, Stop, Work};

use crate::rig::*;

const REPEATABLE: Effect<u32> = PAY.repeatable_for(secs(3600));

/// Pays for this long, and then hangs.
async fn pay_slowly(
    rig: &Rig,
    work: Work<'_, Job, Flaky>,
    seconds: u64,
) -> Result<String, Stop<Job>> {
    let act = async |_| {
        rig.pass(seconds).await;
        Ok(25)
    };
    work.effect(&PAY, &(), act).await?;
    rig.hang_after(0).await
}

async fn time_out(work: Work<'_, Job, Flaky>, effect: Effect<u32>) -> Result<String, Stop<Job>> {
    Ok(work.effect(&effect, &(), async |_| Err("timed out".into())).await?.to_string())
}

async fn assert_paid(rig: &Rig) {
    assert_eq!(rig.op().await.effect_result(&PAY).unwrap(), Some(25));
}

on_each_runtime! {
    async fn an_effect_that_is_out_is_recorded_at_a_shutdown() {
        let rig = Rig::new().await;
        let reply = rig.jobs.run_until(ID, "worker", rig.after(1), |work| pay_slowly(&rig, work, 60));
        assert_redelivered(&reply.await, State::Queued, 0);
        assert_paid(&rig).await;
    }

    async fn a_decline_that_is_passed_on_is_not_sent_again() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            let decline = async |_| Err(EffectError::declined("stolen card"));
            Ok(work.effect(&PAY, &(), decline).await?.to_string())
        });
        assert_acknowledged(&reply.await, State::Failed);
        assert!(rig.op().await.is_final());
    }

    async fn an_effect_that_is_out_is_recorded_at_the_running_deadline() {
        let rig = Rig::new().await;
        assert_eq!(rig.run(|work| pay_slowly(&rig, work, 700)).await.state(), Some(State::Queued));
        assert_eq!(rig.failures().await, ["the attempt outlasted its running deadline"]);
        assert_paid(&rig).await;
    }

    async fn an_effect_that_is_out_is_recorded_when_its_claim_is_superseded() {
        let rig = Rig::new().await;
        let cancel = async {
            rig.after(1).await;
            rig.jobs.update(ID, |op| op.cancel("operator")).await.unwrap();
        };
        let (reply, ()) = tokio::join!(rig.run(|work| pay_slowly(&rig, work, 60)), cancel);
        assert_acknowledged(&reply, State::Canceled);
        assert_paid(&rig).await;
    }

    async fn only_a_clean_up_begins_after_a_shutdown() {
        let rig = Rig::new().await;
        let reply = rig.jobs.run_until(ID, "worker", rig.after(1), async |work| {
            rig.pass(1).await;
            let paid = work.effect(&PAY, &(), async |_| Ok(25)).await;
            work.effect(&Effect::new("tidy").clean_up(), &(), async |_| Ok(())).await?;
            Ok(paid?.to_string())
        });
        assert_redelivered(&reply.await, State::Queued, 0);
        let op = rig.op().await;
        assert_eq!(op.effects().iter().map(|it| it.name()).collect::<Vec<_>>(), ["tidy"]);
    }

    async fn an_effect_in_doubt_makes_the_operation_unknown_and_spends_nothing() {
        let rig = Rig::new().await;
        assert_redelivered(&rig.run(|work| time_out(work, PAY)).await, State::Unknown, 30);
        assert_redelivered(&rig.deliver_in_vain().await, State::Unknown, 30);
        assert_eq!((rig.op().await.attempt(), rig.failures().await.len()), (1, 0));
    }

    async fn ignoring_the_doubt_does_not_complete_it() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| time_out(work, PAY).await.or(Ok("done".into())));
        assert_eq!(reply.await.state(), Some(State::Unknown));
    }

    async fn a_panic_during_an_effect_leaves_it_in_doubt() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            Ok(work.effect(&PAY, &(), async |_| panic!("mid-call")).await?.to_string())
        });
        assert_eq!(reply.await.state(), Some(State::Unknown));
        assert_eq!(rig.op().await.effects()[0].state(), EffectState::InDoubt);
    }

    async fn a_repeatable_effect_is_retried_and_is_unknown_after_the_last_try() {
        let rig = Rig::new().await;
        for state in [State::Queued, State::Queued, State::Unknown] {
            let reply = rig.run(|work| time_out(work, REPEATABLE)).await;
            assert_eq!(reply.state(), Some(state));
            rig.clock.advance(reply.redeliver_after().unwrap());
        }
    }

    async fn an_effect_that_is_no_longer_repeatable_is_not_retried() {
        let rig = Rig::new().await;
        let reply = rig.run(|work| time_out(work, REPEATABLE)).await;
        rig.clock.advance(reply.redeliver_after().unwrap());
        assert_eq!(rig.run(|work| time_out(work, PAY)).await.state(), Some(State::Unknown));
    }

    async fn a_former_workers_answer_lets_the_work_that_it_held_up_go_on() {
        type Answer = fn() -> Result<u32, EffectError>;
        let answers: [(Answer, _, _); 4] = [
            (|| Ok(25), State::Completed, Some(25)),
            (|| Err(EffectError::did_not_happen("503")), State::Completed, Some(26)),
            (|| Err(EffectError::declined("no funds")), State::Failed, None),
            (|| Err("timed out".into()), State::Unknown, None),
        ];
        for (answer, state, paid) in answers {
            let rig = &Rig::new().await;
            let run_again = || rig.run(async |work| {
                Ok(work.effect(&PAY, &(), async |_| Ok(26)).await?.to_string())
            });
            let overtaken = async |_| {
                rig.jobs.update(ID, |op| op.restart("operator")).await?;
                rig.clock.advance(secs(60));
                assert_eq!(Box::pin(run_again()).await.state(), Some(State::Unknown));
                answer()
            };
            let former = rig.run(async |work| Ok(work.effect(&PAY, &(), overtaken).await?.to_string()));
            let left = if state == State::Unknown { state } else { State::Queued };
            assert_eq!(former.await.state(), Some(left));
            rig.clock.advance(secs(60));
            assert_eq!(run_again().await.state(), Some(state));
            assert_eq!(rig.op().await.effect_result(&PAY).unwrap(), paid);
        }
    }

    async fn so_does_the_answer_to_a_clean_up_that_a_rerun_overtook() {
        let rig = &Rig::new().await;
        let run = || rig.run(async |_| Ok("done".into()));
        rig.jobs.update(ID, |op| op.cancel("user")).await.unwrap();
        let overtaken = async |_| {
            rig.jobs.update(ID, |op| op.rerun("operator")).await?;
            assert_eq!(Box::pin(run()).await.state(), Some(State::Unknown));
            Ok(25)
        };
        rig.jobs.clean_up(ID, &PAY.clean_up(), &(), overtaken, "janitor").await.unwrap();
        rig.clock.advance(secs(60));
        assert_acknowledged(&run().await, State::Completed);
    }

    async fn a_former_workers_answer_takes_nothing_over_from_a_silent_worker() {
        let rig = &Rig::new().await;
        let overtaken = async |_| {
            rig.jobs.update(ID, |op| op.restart("operator")).await?;
            rig.clock.advance(secs(60));
            rig.jobs.claim(ID, "next").await?;
            rig.clock.advance(secs(60));
            rig.sweep().await;
            Ok(25)
        };
        let former = rig.run(async |work| Ok(work.effect(&PAY, &(), overtaken).await?.to_string()));
        assert_eq!(former.await.state(), Some(State::Unknown));
        assert_paid(rig).await;
    }

    async fn an_effect_that_did_not_happen_is_an_ordinary_failure() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            let act = async |_| Err(EffectError::did_not_happen("503"));
            Ok(work.effect(&PAY, &(), act).await?.to_string())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
        assert_eq!(rig.failures().await, [r#"effect "pay" did not happen: 503"#]);
    }

    async fn the_attempt_after_a_decline_may_use_other_arguments() {
        let rig = Rig::new().await;
        for (card, state) in [("expired", State::Queued), ("good", State::Completed)] {
            let act = async |_| if card == "good" { Ok(25) } else { Err(EffectError::declined(card)) };
            let reply = rig.run(async |work| match work.effect(&PAY, card, act).await {
                Ok(cents) => Ok(cents.to_string()),
                Err(_) => Err(Stop::retry_after(secs(60), "the card was declined")),
            });
            assert_eq!(reply.await.state(), Some(state));
            rig.clock.advance(secs(60));
        }
    }

    async fn a_result_from_a_newer_host_releases_the_work() {
        let rig = Rig::new().await;
        let newer = PAY.schema(Schema::new().version(2));
        let reply = rig.run(async |work| {
            work.effect(&newer, &(), async |_| Ok(25)).await?;
            Err(Stop::release())
        });
        assert_redelivered(&reply.await, State::Queued, 0);
        for least in [1, 2, 4, 8, 16] {
            let reply = rig.run(|work| time_out(work, PAY)).await;
            let wait = reply.redeliver_after().unwrap();
            assert!((secs(least)..secs(2 * least)).contains(&wait), "{reply:?}");
            rig.clock.advance(wait);
            assert_eq!(reply.error().unwrap().kind(), ErrorKind::Newer);
        }
        assert!(rig.failures().await.is_empty());
    }
}
