//! Faults that were put into a program on purpose. The kit finds each, and passes the mended program.

use std::{env, process::Command, time::Duration};

use lifecycle_core::{
    Delivery, Effect, EffectError, Error, Lifecycle, MemoryStore, Report, States, Timestamp,
    Tracker, block_on,
    testing::{self, Failure, START},
};
use serde::{Deserialize, Serialize};

use super::{Calls, DAY, ID, Task, assert_fails, start};

const CHARGE: Effect<()> = Effect::new("charge").needs_undo();
const SHIP: Effect<()> = Effect::new("ship");

fn charge(is_in_effect: bool) -> Result<Vec<&'static str>, Failure> {
    block_on(testing::crash_at_every_write(async |world| {
        let calls = Calls::default();
        let host = start(&world, Task, &calls, |duties, bank| {
            let ledger = bank.clone();
            duties.probe(&CHARGE, async move |_| Ok(ledger.look_up("charge"))).work(
                async move |work| {
                    let call = async || Ok(_ = bank.make("charge"));
                    match is_in_effect {
                        true => work.effect(&CHARGE, &(), |_| call()).await?,
                        false => call().await.unwrap(),
                    }
                    Ok(())
                },
            );
        });
        host.await?.advance(DAY).await?;
        Ok(calls.names())
    }))
}

#[test]
fn it_finds_a_call_outside_an_effect() {
    let phrases = [
        "with a crash before write 3 of 3",
        "it returned [\"charge\", \"charge\"]\nbut [\"charge\"] with no crash",
        "the host crashes",
        "2050-01-01T00:05:00Z  task task-1  running -> unknown",
        "LIFECYCLE_SEED=5 ",
    ];
    assert_eq!(assert_fails(charge(false), &phrases).seed(), 5);
    assert_eq!(charge(true).unwrap(), ["charge"]);
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Standing {
    #[lifecycle(tag = 0, initial, to(PastDue, Ended))]
    Active,
    #[lifecycle(tag = 1, to(Ended), back(Active))]
    PastDue,
    #[lifecycle(tag = 2, terminal)]
    Ended,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "subscription", states = Standing)]
struct Subscription;

#[derive(Debug)]
struct Webhook {
    standing: Standing,
    changed_at: Timestamp,
}

fn follow(date: fn(&Webhook) -> Timestamp) -> Result<Standing, Failure> {
    let receive = async |all: &Tracker<Subscription, MemoryStore>, webhook: &Webhook| {
        let report = Report::new(webhook.standing, "provider").source_time(date(webhook));
        all.observe_or_create(ID, &Subscription, report).await.map(drop)
    };
    let webhooks =
        [(Standing::PastDue, 2), (Standing::Active, 1)].map(|(standing, minutes_ago)| Webhook {
            standing,
            changed_at: START - Duration::from_mins(minutes_ago),
        });
    block_on(testing::any_order(&webhooks, async |_, arrivals| {
        let subscriptions = Tracker::new(MemoryStore::new());
        for webhook in arrivals {
            receive(&subscriptions, webhook).await?;
        }
        Ok(subscriptions.get(ID).await?.state())
    }))
}

#[test]
fn it_finds_a_handler_that_stamps_a_report_with_its_arrival() {
    let phrases = [
        "in the order [1, 0]",
        "it returned PastDue\nbut Active with the webhooks in order",
        "webhook 0 arrives: Webhook { standing: PastDue",
        "active -> past_due",
    ];
    assert_fails(follow(|_| Timestamp::now()), &phrases);
    assert_eq!(follow(|webhook| webhook.changed_at).unwrap(), Standing::Active);
}

#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Undo,
    ProbeOfUndo,
    Nothing,
}

fn book(missing: Missing) -> Result<Vec<&'static str>, Failure> {
    block_on(testing::crash_at_every_write(async |world| {
        let calls = Calls::default();
        let host = start(&world, Task, &calls, |duties, calls| {
            let [bank, ledger, till, refunds] = [(); 4].map(|()| calls.clone());
            let mut duties = duties
                .work(async move |work| {
                    work.effect(&CHARGE, &(), async |_| Ok(_ = bank.make("charge"))).await?;
                    let ship = async |_| Err(EffectError::declined("we do not ship there"));
                    Ok(work.effect(&SHIP, &(), ship).await?)
                })
                .probe(&CHARGE, async move |_| Ok(ledger.look_up("charge")))
                .probe(&SHIP, async move |_| Ok(calls.look_up("ship")));
            if missing != Missing::Undo {
                duties = duties.undo(&CHARGE, async move |_, (), _| Ok(_ = till.make("refund")));
            }
            if missing != Missing::ProbeOfUndo {
                duties.probe(&CHARGE.undo(), async move |_| Ok(refunds.look_up("refund")));
            }
        });
        let mut host = host.await?;
        host.advance(DAY).await?;
        host.check_health().await?;
        Ok(calls.names())
    }))
}

#[test]
fn it_finds_a_missing_undo_and_one_that_cannot_recover() {
    assert_fails(book(Missing::Undo), &["with no crash", "task-1: an undo is owed, and has not"]);
    assert_fails(
        book(Missing::ProbeOfUndo),
        &["with a crash after", "give a registry its `probe`"],
    );
    assert_eq!(book(Missing::Nothing).unwrap(), ["charge", "refund"]);
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "notice", outbox)]
struct Notice;

#[test]
fn it_finds_a_receiver_that_cannot_take_a_message_twice() {
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let calls = Calls::default();
        let host = start(&world, Notice, &calls, |duties, calls| {
            duties.deliver(Delivery::new(), move |_, _| {
                std::future::ready(Ok(_ = calls.make("mail")))
            });
        });
        host.await?.advance(DAY).await?;
        Ok(calls.seconds("mail"))
    }));
    // The second comes when the dead sender's lease ends.
    assert_fails(tested, &["it returned [0, 60]\nbut [0] with no crash"]);
}

#[test]
fn it_finds_a_request_that_acts_only_when_it_is_the_first() {
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let calls = Calls::default();
        let mut host = start(&world, Task, &calls, |_, _| {}).await?;
        let cancel = async |tasks: &Tracker<Task, MemoryStore>| {
            let written = tasks.update(ID, |op| op.request_cancel("customer")).await?;
            Ok::<_, Error>(written.changes().next().map(|_| calls.make("mail")))
        };
        host.request(async |tasks| Ok(cancel(tasks).await?)).await?;
        Ok(calls.names())
    }));
    assert_fails(tested, &["after write 2 of 2", "it returned []"]);
}

#[test]
fn a_fault_is_found_by_the_second_call_in_a_test() {
    let short = block_on(testing::crash_at_every_write(async |world| {
        start(&world, Task, &Calls::default(), |_, _| {}).await.map(drop)
    }));
    short.unwrap();
    let long = block_on(testing::crash_at_every_write(async |world| {
        let calls = Calls::default();
        let mut host = start(&world, Task, &calls, |it, _| _ = it.work(async |_| Ok(()))).await?;
        host.advance(DAY).await?;
        host.request(async |_| Ok(calls.make("mail"))).await
    }));
    assert_eq!(assert_fails(long, &["it returned 2"]).seed(), 8);
}

/// The tests above as a process of their own, since they read the environment.
fn output_with_seed(test: &str, seed: &str) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("kit::faults::{test}")]).env("LIFECYCLE_SEED", seed);
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_seed_repeats_its_run_and_no_other() {
    let crashes = "it_finds_a_call_outside_an_effect";
    let orders = "it_finds_a_handler_that_stamps_a_report_with_its_arrival";
    let two_calls = "a_fault_is_found_by_the_second_call_in_a_test";
    for (test, seed, words) in [
        (crashes, "5", "1 passed"),
        (crashes, "4", "on an `Ok` value"),
        (crashes, "0", "on an `Ok` value"),
        (crashes, "8", "on an `Ok` value"),
        (crashes, "5", "LIFECYCLE_SEED is 5, so the other runs from 1 to 7 are left out"),
        (two_calls, "8", "1 passed"),
        (crashes, "five", "LIFECYCLE_SEED is \"five\""),
        (orders, "1", "1 passed"),
        (orders, "2", "on an `Ok` value"),
    ] {
        let output = output_with_seed(test, seed);
        assert!(output.contains(words), "{seed}: {output}");
    }
    assert_eq!(charge(false).unwrap_err().to_string(), charge(false).unwrap_err().to_string());
}
