//! What the application does with nobody watching: webhooks, polls, probes and notifications.

use lifecycle_core::{Error, Finding, Progress, Report, Snapshot, State};
use tokio::task::yield_now;

use crate::{
    bank::{Fate, News, Webhook},
    host::Host,
    jobs::{AnyRefund, BATCH, CAPTURE, ORDERS, PAY, Payment, Refund, payment},
    oracle,
    world::World,
};

pub fn next_webhook(world: &World) -> Option<Webhook> {
    let webhooks = &mut world.bank.borrow_mut().webhooks;
    let waiting = webhooks.len() as u64;
    (waiting > 0).then(|| webhooks.swap_remove(world.number(0..waiting) as usize))
}

pub async fn receive(world: &World, host: &Host, webhook: &Webhook) -> Result<(), Error> {
    let (id, event) = (webhook.id, webhook.sequence.to_string());
    world.oracle.borrow_mut().note_webhook(webhook);
    if ORDERS.contains(&id) {
        let report = match webhook.news {
            News::Refunded { total } => {
                Report::new(Payment::Refunding, "bank").data::<payment::Refunding>(&total)
            }
            _ => Report::new(Payment::Captured, "bank"),
        };
        let written = host.orders.observe(id, report.sequence(webhook.sequence)).await?;
        oracle::check_news_of_order(world, webhook, written.operation());
    } else {
        let report = match &webhook.news {
            News::Settled { receipt } => Report::new(State::Completed, "bank").output(receipt),
            News::TakenBack => {
                world.oracle.borrow_mut().note_failure_left_open(id);
                Report::new(State::Failed, "bank").reason("taken back")
            }
            News::Ready => Report::resume("bank"),
            _ => Report::new(State::Running, "bank").progress(Progress::new(1)),
        };
        let (state, report) = (report.state(), report.sequence(webhook.sequence).event(&*event));
        let written = host.refunds.observe(id, report).await?;
        if state.is_terminal() {
            oracle::check_ending_of_refund(world, webhook, state, written.operation());
        }
    }
    Ok(())
}

pub async fn refresh(world: &World, host: &Host, id: &'static str) -> Result<(), Error> {
    let ask = async |_| {
        let transfer =
            world.bank.borrow().transfers(id).next_back().cloned().ok_or("no payment")?;
        yield_now().await;
        Ok(match transfer.fate {
            Fate::Pending => Report::new(State::Running, "poller"),
            Fate::Settled => Report::new(State::Completed, "poller").output(&transfer.receipt),
            Fate::TakenBack => {
                world.oracle.borrow_mut().note_failure_left_open(id);
                Report::new(State::Failed, "poller")
            }
        })
    };
    host.refunds.refresh(id, ask).await.map(drop)
}

pub async fn reconcile(world: &World, host: &Host, id: &'static str) -> Result<(), Error> {
    let probe = async |key| {
        let found = world.bank.borrow().probe(id, &key, world.now());
        yield_now().await;
        Ok(found)
    };
    if id == BATCH {
        let find = async |_| Ok(Finding::Interrupted);
        return host.batches.reconcile(id, find, "recovery").await.map(drop);
    }
    if ORDERS.contains(&id) {
        return host.orders.reconcile_effect(id, &CAPTURE, probe, "recovery").await.map(drop);
    }
    host.refunds.reconcile_effect(id, &PAY, probe, "recovery").await?;
    let find = async |op: Snapshot<Refund>| {
        let is_settled = op.status(world.now()).effects_in_doubt().is_empty();
        Ok(if is_settled { Finding::Interrupted } else { Finding::CannotTell })
    };
    host.refunds.reconcile(id, find, "recovery").await.map(drop)
}

pub async fn sweep(host: &Host<impl AnyRefund>) -> Result<(), Error> {
    let failure = std::sync::Mutex::new(Ok(()));
    host.registry.run_once("sweeper", |error| *failure.lock().unwrap() = Err(error)).await;
    failure.into_inner().unwrap()
}

pub async fn notify(world: &World, host: &Host) -> Result<(), Error> {
    let tally = host.refunds.deliver(async |id, entry| {
        if world.strays(10) {
            return Err("the receiver is down".into());
        }
        world.oracle.borrow_mut().note_notification(id, entry.number());
        Ok(())
    });
    tally.await.map(drop)
}
