//! The past three hours of the demonstration, with something of each kind that goes wrong.

use std::time::Duration;

use lifecycle_core::{
    BoxError, Decision, Digest, Error, ManualClock, MemoryStore, Pause, Registry, Report, Timestamp,
};

use crate::jobs::{Order, PAY, Payment, Refund, Shop};

pub async fn stage() -> Result<MemoryStore, BoxError> {
    let (store, now) = (MemoryStore::new(), Timestamp::now());
    let clock = ManualClock::new(now - Duration::from_hours(3));
    let shop = Shop::open(&store, Some(&clock));
    // This one only sweeps: the workers of the past are acted out below.
    let mut registry = Registry::new();
    registry.add(&shop.refunds)?;
    registry.add(&shop.orders)?;
    let pass = async |minutes| {
        clock.advance(Duration::from_mins(minutes));
        registry.run_once("upkeep", |error| eprintln!("{error}")).await;
    };

    // Nobody has looked at this one, and the customer of this order never paid.
    ask(&shop, "refund-1", 48_000).await?;
    shop.orders.create("order-1", &Order, "checkout").await?;

    for number in 2..=9 {
        let id = format!("refund-{number}");
        ask(&shop, &id, 1250 * number).await?;
        pass(7).await;
        approve(&shop, &id).await?;
        pass(1).await;
        shop.refunds.update(&id, |op| op.start("agent")).await?;
        clock.advance(Duration::from_secs(20));
        match number {
            // Its worker dies in the middle of paying.
            4 => drop(
                shop.refunds.update(&id, |op| op.begin_effect(&PAY, &5000_u64, "agent")).await?,
            ),
            7 => drop(
                shop.refunds
                    .update(&id, |op| op.fail("the provider answered 503", "agent"))
                    .await?,
            ),
            _ => drop(shop.refunds.update(&id, |op| op.complete((), "agent")).await?),
        }
        pass(2).await;
    }

    // The provider says that it has the money for an order that has expired.
    shop.orders.observe("order-1", Report::new(Payment::Captured, "provider")).await?;
    clock.set(now - Duration::from_mins(12));
    ask(&shop, "refund-10", 2599).await?;
    Ok(store)
}

async fn ask(shop: &Shop, id: &str, cents: u64) -> Result<(), Error> {
    let refund = Refund { order: 100 + (cents % 89) as u32, cents };
    let question = Pause::approval()
        .prompt(format!("Refund {refund}? The customer says that the parcel never came."))
        .digest(Digest::of(&cents)?)
        .timeout(Duration::from_hours(24));
    shop.refunds.create(id, &refund, "support-desk").await?;
    let asked = shop.refunds.update(id, |op| {
        op.link("tenant", "acme", "support-desk")?;
        op.start("agent")?;
        op.pause(question.clone(), "agent")
    });
    asked.await.map(drop)
}

async fn approve(shop: &Shop, id: &str) -> Result<(), BoxError> {
    let refund = shop.refunds.get(id).await?;
    let shown = refund.pending_pause().ok_or("nothing is asked")?;
    let yes = Decision::approve(shown.id()).digest(shown.digest());
    shop.refunds.update(id, |op| op.decide(&yes, "finance")).await?;
    Ok(())
}
