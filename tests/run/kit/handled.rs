//! Failures that a function handles, and effects with many calls, wherever the host crashes.

use lifecycle_core::{
    BoxError, Decision, Effect, EffectError, EffectOutcome, ErrorKind, IdempotencyKey, MemoryStore,
    State, Stop, Work, block_on, limits::MAX_EFFECTS, testing,
};
use std::sync::{Arc, Mutex};

use super::{Calls, DAY, HOUR, ID, Task, start};

const CHARGE: Effect<()> = Effect::new("charge");

/// The keys that a provider has answered.
#[derive(Clone, Default)]
struct Keys(Arc<Mutex<Vec<IdempotencyKey>>>);

impl Keys {
    fn add(&self, key: IdempotencyKey) {
        self.0.lock().unwrap().push(key);
    }

    fn look_up(&self, key: &IdempotencyKey, known: EffectOutcome<()>) -> EffectOutcome<()> {
        if self.0.lock().unwrap().contains(key) { known } else { EffectOutcome::Failed }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    CallForEachTry,
    InsideSteps,
    OneNameAndAnOutage,
}

async fn collect(
    work: Work<'_, Task, MemoryStore>,
    style: Style,
    bank: Calls,
    keys: Keys,
) -> Result<(), Stop<Task>> {
    let charge = async |key| {
        if style == Style::OneNameAndAnOutage && bank.make("connect") == 2 {
            return Err(EffectError::did_not_happen("refused"));
        }
        bank.make("charge");
        keys.add(key);
        Err(EffectError::declined("no funds"))
    };
    for days in [1, 3, 7] {
        let effect = if style == Style::CallForEachTry { CHARGE.call(days) } else { CHARGE };
        let is_paid = async || match work.effect(&effect, &(), charge).await {
            Err(error) if error.kind() == ErrorKind::EffectDeclined => Ok(false),
            charged => charged.map(|()| true).map_err(BoxError::from),
        };
        let is_paid = match style {
            Style::InsideSteps => work.step(&format!("try-{days}"), is_paid).await?,
            _ => is_paid().await?,
        };
        assert!(!is_paid);
        work.sleep(&format!("wait-{days}"), DAY * days).await?;
    }
    Ok(work.effect(&CHARGE, &(), charge).await?)
}

#[test]
fn a_declined_card_is_tried_as_often_as_written_and_once_more_by_a_rerun() {
    for style in [Style::CallForEachTry, Style::InsideSteps, Style::OneNameAndAnOutage] {
        let tested = block_on(testing::crash_at_every_write(async |world| {
            let (calls, keys) = (Calls::default(), Keys::default());
            let mut host = start(&world, Task, &calls, |duties, bank| {
                let (keys, asked) = (keys.clone(), keys.clone());
                duties
                    .probe(&CHARGE, async move |key| {
                        Ok(asked.look_up(&key, EffectOutcome::Declined))
                    })
                    .work(move |work| collect(work, style, bank, keys));
            })
            .await?;
            host.advance(DAY * 20).await?;
            let state = host.app().get(ID).await?.state();
            host.request(async |jobs| {
                let rerun = jobs.update(ID, |op| match op.state() {
                    State::Failed => op.rerun("operator").map(drop),
                    _ => Ok(()),
                });
                Ok(rerun.await.map(drop)?)
            })
            .await?;
            host.advance(DAY).await?;
            let days = calls.seconds("charge").into_iter().map(|it| it / DAY.as_secs());
            Ok((state, days.collect::<Vec<_>>()))
        }));
        let ended = tested.unwrap_or_else(|failure| panic!("{style:?}: {failure}"));
        assert_eq!(ended, (State::Failed, vec![0, 1, 4, 11, 20]), "{style:?}");
    }
}

const BUY: Effect<()> = Effect::new("buy").needs_approval();

/// The first shop fails until the agent has turned to the second.
async fn shop(
    work: Work<'_, Task, MemoryStore>,
    is_declined: bool,
    calls: Calls,
    keys: Keys,
) -> Result<(), Stop<Task>> {
    let has_turned = || calls.names().contains(&"think");
    let search = async || if has_turned() { Ok(()) } else { Err("503".into()) };
    let searched = work.step("search", search).await.map_err(|it| it.to_string());
    let cents: u32 = work.approval(&BUY.call(1), 5, "Buy here?").await?;
    let first = async |_| match (has_turned(), is_declined) {
        (true, _) => Ok(_ = calls.make("abandoned purchase")),
        (false, true) => Err(EffectError::declined("no")),
        (false, false) => Err(EffectError::did_not_happen("no")),
    };
    let bought = match work.effect(&BUY.call(1), &cents, first).await {
        Err(error) if error.kind() == ErrorKind::EffectInDoubt => return Err(error.into()),
        bought => bought.map_err(|it| it.to_string()),
    };
    let transcript = format!("{searched:?} {cents} {bought:?}");
    let think = async || Ok((calls.make("think"), transcript.clone()).1);
    assert_eq!(work.step("think", think).await?, transcript);
    assert!(transcript.contains("503\") 4 Err"), "{transcript}");

    let cents: u32 = work.approval(&BUY.call(2), 6, "Buy there?").await?;
    let second = async |key| Ok(_ = (keys.add(key), calls.make("purchase")));
    Ok(work.effect(&BUY.call(2), &cents, second).await?)
}

#[test]
fn an_abandoned_purchase_is_never_made_or_asked_about_again() {
    for is_declined in [false, true] {
        let tested = block_on(testing::crash_at_every_write(async |world| {
            let (calls, keys) = (Calls::default(), Keys::default());
            let mut host = start(&world, Task, &calls, |duties, calls| {
                let (keys, asked) = (keys.clone(), keys.clone());
                duties
                    .probe(&BUY, async move |key| {
                        Ok(asked.look_up(&key, EffectOutcome::Succeeded(())))
                    })
                    .work(move |work| shop(work, is_declined, calls, keys));
            })
            .await?;
            for name in ["buy#1", "buy#2"] {
                host.advance(HOUR).await?;
                let op = host.app().get(ID).await?;
                let pause = op.pending_pause().ok_or("nobody is asked")?;
                let question = &pause.questions()[0];
                assert_eq!(question.name(), name);
                let yes = Decision::approve(pause.id()).question(name).digest(question.digest());
                let yes = yes.value(&4_u32);
                host.request(async |jobs| {
                    let decided = jobs.update(ID, |op| match op.pending_pause().is_some() {
                        true => op.decide(yes.clone(), "alice").map(drop),
                        false => Ok(()),
                    });
                    Ok(decided.await.map(drop)?)
                })
                .await?;
            }
            host.advance(HOUR).await?;
            let purchases: Vec<_> = calls.names().into_iter().filter(|it| *it != "think").collect();
            Ok((host.app().get(ID).await?.state(), purchases))
        }));
        let ended = tested.unwrap_or_else(|failure| panic!("{failure}"));
        assert_eq!(ended, (State::Completed, vec!["purchase"]));
    }
}

#[test]
fn one_probe_and_one_undo_serve_every_call() {
    const HOLD: Effect<u32> = Effect::new("hold").needs_undo();
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let log = Arc::new(Mutex::new(Vec::<(IdempotencyKey, &str, u32)>::new()));
        let calls = Calls::default();
        let mut host = start(&world, Task, &calls, |duties, _| {
            let [held, freed, asked] = [(); 3].map(|()| log.clone());
            let find =
                move |key| asked.lock().unwrap().iter().find(|it| it.0 == key).map(|it| it.2);
            let find_undo = find.clone();
            duties
                .work(async move |work| {
                    for seat in 1..=3 {
                        let held = held.clone();
                        let hold = move |key| async move {
                            held.lock().unwrap().push((key, "hold", seat));
                            Ok(seat)
                        };
                        work.effect(&HOLD.call(seat), &(), hold).await?;
                    }
                    Err(Stop::cancel())
                })
                .undo(&HOLD, async move |_, seat, key| {
                    freed.lock().unwrap().push((key, "free", seat));
                    Ok(())
                })
                .probe(&HOLD, async move |key| {
                    Ok(find(key).map_or(EffectOutcome::Failed, EffectOutcome::Succeeded))
                })
                .probe(&HOLD.undo(), async move |key| {
                    Ok(find_undo(key)
                        .map_or(EffectOutcome::Failed, |_| EffectOutcome::Succeeded(())))
                });
        })
        .await?;
        host.advance(DAY).await?;
        host.check_health().await?;
        Ok(log.lock().unwrap().iter().map(|it| format!("{} {}", it.1, it.2)).collect::<Vec<_>>())
    }));
    assert_eq!(tested.unwrap(), ["hold 1", "hold 2", "hold 3", "free 3", "free 2", "free 1"]);
}

#[test]
fn the_default_retries_begin_again_after_each_new_step_and_no_other() {
    let tested = block_on(testing::run(async |world| {
        let calls = Calls::default();
        let mut host = start(&world, Task, &calls, |duties, model| {
            duties.work(async move |work| {
                for turn in 0..30 {
                    let is_busy = model.clone();
                    let think = move || async move {
                        if is_busy.make("think") % 2 == 1 { Err("429".into()) } else { Ok(()) }
                    };
                    work.step(&format!("think-{turn}"), think).await?;
                }
                Err(format!("failure {}", model.make("end")).into())
            });
        })
        .await?;
        host.advance(DAY).await?;
        let op = host.app().get(ID).await?;
        Ok((calls.seconds("end")[0] < 60, op.is_final(), op.reason().map(String::from)))
    }));
    assert_eq!(tested.unwrap(), (true, true, Some("failure 21".into())));
}

#[test]
fn a_new_step_in_each_attempt_does_not_keep_the_same_failure_going() {
    for is_named in [true, false] {
        let tested = block_on(testing::run(async |world| {
            let calls = Calls::default();
            let mut host = start(&world, Task, &calls, |duties, api| {
                duties.work(async move |work| {
                    let attempt = api.make("attempt");
                    work.step(&format!("token-{attempt}"), async || Ok(())).await?;
                    if attempt > 30 {
                        return Ok(());
                    }
                    let send = move || async move { Err(format!("request {attempt}").into()) };
                    if is_named { Ok(work.step("send", send).await?) } else { Err("down".into()) }
                });
            })
            .await?;
            host.advance(DAY).await?;
            Ok((host.app().get(ID).await?.state(), calls.seconds("attempt").len()))
        }));
        assert_eq!(tested.unwrap(), (State::Failed, 21));
    }
}

#[test]
fn one_effect_more_than_the_ledger_holds_fails_the_job_for_good_at_once() {
    let tested = block_on(testing::run(async |world| {
        let calls = Calls::default();
        let mut host = start(&world, Task, &calls, |duties, bank| {
            duties.work(async move |work| {
                bank.make("attempt");
                // In one write, since thousands would take long.
                let fill = work.update(|op| {
                    (1..=MAX_EFFECTS as u32).try_for_each(|call| {
                        op.begin_effect(&CHARGE.call(call), &(), "worker").map(drop)?;
                        op.finish_effect(
                            &CHARGE.call(call),
                            &EffectOutcome::Succeeded(()),
                            "worker",
                        )
                        .map(drop)
                    })
                });
                fill.await.unwrap();
                Ok(work.effect(&CHARGE, &(), async |_| Ok(_ = bank.make("charge"))).await?)
            });
        })
        .await?;
        host.advance(DAY).await?;
        let op = host.app().get(ID).await?;
        assert!(op.reason().is_some_and(|it| it.contains("4096")), "{op}");
        Ok((op.state(), op.is_final(), calls.names()))
    }));
    assert_eq!(tested.unwrap(), (State::Failed, true, vec!["attempt"]));
}
