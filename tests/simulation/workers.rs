//! The application's workers, written as the manual advises.

use std::{future::pending, time::Duration};

use lifecycle_core::{
    Digest, Error, ErrorKind, Failure, Join, Parent, Pause, PauseReason, Progress, Resolution,
    Snapshot, Stop, Tracker, Work,
};

use crate::{
    bank::{self, Fate, Request},
    flaky::Flaky,
    host::Host,
    jobs::{
        AnyRefund, Asking, BATCH, Batch, CAPTURE, ORDERS, Order, PAY, Payment, Policy, REFUNDS,
        REQUESTER, Terms,
    },
    world::World,
};

pub const OTHER_QUESTION: &str = "apologize";

/// `run` takes a panic for the job's failure, which would hide a broken promise.
struct PanicAlarm<'w>(&'w World);

impl Drop for PanicAlarm<'_> {
    fn drop(&mut self) {
        self.0.has_worker_panicked.update(|has| has || std::thread::panicking());
    }
}

pub fn new_terms(world: &World) -> Terms {
    use Asking::*;
    let asking = world.choose(&[Plainly, WithDigest, WithQuestions, OfTwoPeople]);
    Terms { cents: world.number(5_000..10_000), asking }
}

pub async fn work(
    world: &World,
    host: &Host<impl AnyRefund>,
    id: &'static str,
) -> Result<(), Error> {
    match id {
        BATCH => plan(world, host).await,
        _ if ORDERS.contains(&id) => work_on_order(world, &host.orders, id).await,
        _ => work_on_refund(world, &host.refunds, id).await,
    }
}

async fn plan<R: AnyRefund>(world: &World, host: &Host<R>) -> Result<(), Error> {
    let reply = host.batches.run(BATCH, "planner", async |work| {
        if work.operation().joins_met() > 0 {
            return Ok(());
        }
        let (parent, job) = (Parent::new::<Batch>(BATCH), work.job());
        let refunds = REFUNDS[..3].iter().map(|id| (id, R::new(new_terms(world))));
        host.refunds.create_children(&parent, refunds.collect::<Vec<_>>(), "planner").await?;
        host.orders.create_child(&parent, ORDERS[0], &Order, "planner").await?;
        let join = match job.policy {
            Policy::AllSucceed => Join::all_succeed(),
            Policy::AllEnd => Join::all_end(),
            Policy::OneMayFail => Join::at_most_failing(1),
        };
        Err(Stop::join(if job.has_second_step { join.then_queue() } else { join }.of(4)))
    });
    reply.await.error().cloned().map_or(Ok(()), Err)
}

async fn work_on_refund(
    world: &World,
    refunds: &Tracker<impl AnyRefund, Flaky>,
    id: &'static str,
) -> Result<(), Error> {
    let deploy = async { if world.strays(8) { world.sleep(2).await } else { pending().await } };
    let reply = refunds.run_until(id, "worker", deploy, |work| refund(world, id, work)).await;
    reply.error().cloned().map_or(Ok(()), Err)
}

async fn refund<J: AnyRefund>(
    world: &World,
    id: &'static str,
    work: Work<'_, J, Flaky>,
) -> Result<String, Stop<J>> {
    let _alarm = PanicAlarm(world);
    meander(world, &work).await?;
    let receipt = match work.operation().effect_result(&PAY)? {
        Some(receipt) => receipt,
        None => pay(world, id, &work).await?,
    };
    let fate = world.bank.borrow().transfers(id).find(|it| it.receipt == receipt).unwrap().fate;
    match fate {
        Fate::Pending => Err(Stop::pause(Pause::callback().timeout(Duration::from_mins(2)))),
        Fate::Settled => Ok(receipt),
        Fate::TakenBack => Err(Stop::fail(Failure::new("it was taken back").permanent())),
    }
}

/// All else that a worker may do before it gets to the point.
async fn meander<J: AnyRefund>(world: &World, work: &Work<'_, J, Flaky>) -> Result<(), Stop<J>> {
    if !world.strays(2) {
        return Ok(());
    }
    let wait = Duration::from_secs(world.number(1..30));
    match world.number(0..12) {
        0 => return Err("it went wrong".into()),
        1 => return Err(Stop::retry_after(wait, "the bank is busy")),
        2 => return Err(Stop::release()),
        3 => return Err(Stop::pause(Pause::new(PauseReason::ScheduledDelay).timeout(wait))),
        4..7 => return Err(Stop::pause(Pause::new(PauseReason::RateLimit).timeout(wait))),
        7 => world.sleep(world.choose(&[20, 200])).await,
        8 => work.set_progress(Progress::new(world.number(0..9)).with_total(9)).await?,
        9 => {
            let wait = Pause::new(PauseReason::ExternalSystem).timeout(wait).always_resume();
            return Err(Stop::pause(wait));
        }
        _ => work.checkpoint(&1.into()).await?,
    }
    Ok(())
}

async fn pay<J: AnyRefund>(
    world: &World,
    id: &'static str,
    work: &Work<'_, J, Flaky>,
) -> Result<String, Stop<J>> {
    let terms = work.job().terms();
    let approved = match terms.asking {
        Asking::OfTwoPeople => Some(ask_two_people(world, id, work).await?),
        _ => approved_sum(work.operation(), terms)?,
    };
    let Some(cents) = approved else {
        return Err(Stop::pause(question(world, terms)?));
    };
    if world.strays(3) {
        return Err(Stop::pause(
            Pause::new(PauseReason::RateLimit).timeout(Duration::from_secs(2)),
        ));
    }
    let deadline = world.bank.borrow_mut().open_request(id, world.now());
    let send = |key| bank::send(world, Request { id, key, cents, deadline });
    match work.effect(&terms.effect(), &cents, send).await {
        Err(error) if terms.asking == Asking::OfTwoPeople => {
            // `approval` asks again by itself, if the approval is used up.
            ask_two_people(world, id, work).await?;
            Err(error.into())
        }
        Err(error)
            if matches!(error.kind(), ErrorKind::NotApproved | ErrorKind::EffectDeclined) =>
        {
            Err(Stop::pause(question(world, terms)?))
        }
        paid => Ok(paid?),
    }
}

/// Each prompt is the sum, and a reviewer answers the other question with the refund's id.
async fn ask_two_people<J: AnyRefund>(
    world: &World,
    id: &'static str,
    work: &Work<'_, J, Flaky>,
) -> Result<u64, Error> {
    let terms = work.job().terms();
    let prompt = Pause::from(terms.cents.to_string());
    let prompt = if world.strays(2) { prompt.timeout(Duration::from_mins(2)) } else { prompt };
    let cents =
        work.approval(&terms.effect(), terms.cents, prompt.clone().excluding(REQUESTER)).await;
    assert_eq!(work.ask::<String>(OTHER_QUESTION, prompt).await?, id);
    cents
}

fn approved_sum(op: &Snapshot<impl AnyRefund>, terms: Terms) -> Result<Option<u64>, Error> {
    let (answer, edits) = match terms.asking {
        Asking::WithQuestions | Asking::OfTwoPeople => {
            (op.answer_to(PAY.name()), op.edits_to(PAY.name())?)
        }
        Asking::Plainly | Asking::WithDigest => (op.human_answer(), op.edits()?),
    };
    let is_approved = answer.is_some_and(|it| it.resolution() == Resolution::Approved);
    Ok(is_approved.then(|| edits.unwrap_or(terms.cents)))
}

/// Its prompt is the sum.
fn question(world: &World, terms: Terms) -> Result<Pause, Error> {
    let (prompt, digest) = (terms.cents.to_string(), Digest::of(&terms.cents)?);
    let pause = match terms.asking {
        Asking::Plainly => Pause::approval().prompt(prompt),
        Asking::WithDigest => Pause::approval().prompt(prompt).digest(digest),
        // The other question has the same arguments, and must not serve the payment.
        Asking::WithQuestions | Asking::OfTwoPeople => Pause::approval()
            .question(PAY.name(), prompt.clone(), digest)
            .question(OTHER_QUESTION, prompt, digest),
    };
    let pause = if world.strays(2) { pause.timeout(Duration::from_mins(2)) } else { pause };
    Ok(if world.strays(2) { pause.always_resume() } else { pause })
}

async fn work_on_order(
    world: &World,
    orders: &Tracker<Order, Flaky>,
    id: &'static str,
) -> Result<(), Error> {
    if orders.get(id).await?.state() == Payment::Pending {
        return orders.update(id, |op| op.move_to(Payment::Authorized, "shop")).await.map(drop);
    }
    let deadline = world.bank.borrow_mut().open_request(id, world.now());
    let send = |key| bank::send(world, Request { id, key, cents: 1999, deadline });
    orders.effect(id, &CAPTURE, &1999, send, "warehouse").await.map(drop)
}
