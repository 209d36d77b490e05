//! The demonstration's past two days, with one of everything that can need attention.

use std::time::Duration;

use lifecycle_core::{
    BoxError, Clock, Decision, Delivery, Digest, Effect, EffectOutcome, Error, Failure, Join,
    Lifecycle, ManualClock, Parent, Pause, Report, Setup, State, Stop, Work,
};
use serde::{Deserialize, Serialize};

use super::jobs::{
    Backup, Booking, CHARGE, Export, File, Order, PAY, Payment, Refund, Render, Shop, Store,
    UPGRADE, tracker,
};

/// A render as an earlier release of the application stored it.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "render")]
struct OldRender {
    title: String,
}

/// Winds the clock back, and acts out what happened until it shows the same time again.
pub async fn stage(store: &Store, clock: &ManualClock) -> Result<(), BoxError> {
    let (shop, now) = (&Shop::open(store, Some(clock)), clock.now());
    let registry = shop.idle_registry(false)?;
    let go_to = async |minutes_ago| {
        clock.set(now - Duration::from_mins(minutes_ago));
        registry.run_once("upkeep", |error| eprintln!("{error}")).await;
    };

    go_to(48 * 60).await;
    forgotten_work(shop).await?;
    go_to(5 * 60).await;
    stalled_exports(shop).await?;
    troubled_renders(shop, clock).await?;
    go_to(3 * 60).await;
    ask(shop, "refund-1", 48_000).await?;
    late_backups(shop).await?;
    // Its customer never pays.
    shop.orders.create("order-1", &Order, "checkout").await?;
    for number in 2..=9 {
        go_to(180 - 10 * number).await;
        refund(shop, clock, number).await?;
    }
    go_to(45).await;
    troubled_bookings(shop).await?;
    troubled_orders(shop).await?;
    go_to(12).await;
    ask(shop, "refund-10", 2599).await?;
    shop.bookings.create("booking-1", &Booking, "api").await?;
    let _paused = Box::pin(shop.bookings.run("booking-1", "agent", book)).await;
    go_to(0).await;

    let old = OldRender { title: "Trailer".into() };
    tracker(store, Some(clock)).create("render-old", &old, "api").await?;
    let fast = ManualClock::new(now + Duration::from_hours(40 * 24));
    tracker(store, Some(&fast)).create("render-ahead", &Render { frames: 90 }, "api").await?;
    Ok(())
}

/// A booking's function, whose two questions share a pause.
pub async fn book(work: Work<'_, Booking, Store>) -> Result<(), Stop<Booking>> {
    work.step("find a room", async || Ok::<_, BoxError>(String::from("Room 12"))).await?;
    let nights = work.ask::<u8>("nights", "For how many nights?").await;
    let upgrade = work.approval(&UPGRADE, 4000_u64, "Upgrade to a suite, for 4000 cents?").await;
    let (_nights, upgrade) = (nights?, upgrade?);
    work.effect(&UPGRADE, &upgrade, async |_key| Ok(())).await?;
    work.effect(&CHARGE, &"Room 12", async |_key| Ok("ch_9Xw4".into())).await?;
    Ok(())
}

/// What is listed only after a day.
async fn forgotten_work(shop: &Shop) -> Result<(), Error> {
    shop.renders.create("render-untaken", &Render { frames: 240 }, "api").await?;
    start_render(shop, "render-silent").await?;

    let next_week = Setup::new().start_at(shop.backups.now() + Duration::from_hours(7 * 24));
    shop.backups.create_with("backup-postponed", &Backup, next_week, "scheduler").await?;

    shop.orders.create("order-3", &Order, "checkout").await?;
    shop.orders.observe("order-3", Report::new(Payment::Authorized, "provider")).await?;

    charge(shop, "booking-failed", true).await?;
    shop.bookings.update("booking-failed", |op| op.fail("the hotel is full", "agent")).await?;
    Ok(())
}

async fn stalled_exports(shop: &Shop) -> Result<(), Error> {
    let all = Join::all_succeed();
    for (id, join, failure) in [
        ("export-short", all.of(4), None),
        ("export-uncounted", all, None),
        (
            "export-held",
            all.of(2).only_final_failures(),
            Some(Failure::new("the bucket answered 503")),
        ),
        ("export-failed", all.of(2), Some(Failure::new("no such bucket").permanent())),
    ] {
        shop.exports.create(id, &Export { files: 2 }, "api").await?;
        shop.exports.update(id, |op| op.start("planner")).await?;
        let parts = [1, 2].map(|number| format!("{id}/part-{number}.csv"));
        let files = parts.clone().map(|part| (part, File));
        shop.files.create_children(&Parent::new::<Export>(id), files, "planner").await?;
        shop.exports.update(id, |op| op.join(join, "planner")).await?;
        for (part, failure) in parts.iter().zip([None, failure]) {
            let written = shop.files.update(part, |op| {
                op.start("worker")?;
                match &failure {
                    Some(failure) => op.fail_with(failure, "worker"),
                    None => op.complete((), "worker"),
                }
            });
            written.await?;
        }
    }
    Ok(())
}

async fn start_render(shop: &Shop, id: &str) -> Result<(), Error> {
    shop.renders.create(id, &Render { frames: 1440 }, "api").await?;
    shop.renders.observe(id, Report::new(State::Running, "render-farm")).await.map(drop)
}

async fn troubled_renders(shop: &Shop, clock: &ManualClock) -> Result<(), Error> {
    start_render(shop, "render-lost").await?;
    shop.renders.update("render-lost", |op| op.mark_unknown("poller")).await?;
    start_render(shop, "render-unstopped").await?;
    shop.renders.update("render-unstopped", |op| op.request_cancel("customer")).await?;

    // Its worker stores a number and reads it back as text, so it can never go on.
    shop.renders.create("render-handed-back", &Render { frames: 48 }, "api").await?;
    for _ in 0..3 {
        let ran = shop.renders.run("render-handed-back", "worker", async |work| {
            work.effect(&Effect::<u32>::new("reserve"), &(), async |_key| Ok(7)).await?;
            work.effect(&Effect::<String>::new("reserve"), &(), async |_key| Ok("7".into()))
                .await?;
            Ok(())
        });
        let _released = Box::pin(ran).await;
        clock.advance(Duration::from_mins(1));
    }
    Ok(())
}

async fn late_backups(shop: &Shop) -> Result<(), Error> {
    shop.backups.create("backup-waiting", &Backup, "scheduler").await?;
    shop.backups.create("backup-slow", &Backup, "scheduler").await?;
    shop.backups.observe("backup-slow", Report::new(State::Running, "archiver")).await.map(drop)
}

async fn refund(shop: &Shop, clock: &ManualClock, number: u64) -> Result<(), BoxError> {
    let (id, cents) = (&format!("refund-{number}"), 1250 * number);
    ask(shop, id, cents).await?;
    clock.advance(Duration::from_mins(7));
    let asking = shop.refunds.get(id).await?;
    let shown = asking.pending_pause().ok_or("nothing is asked")?;
    let yes = Decision::approve(shown.id()).digest(shown.digest());
    shop.refunds.update(id, |op| op.decide(&yes, "finance")).await?;
    clock.advance(Duration::from_mins(1));
    shop.refunds.update(id, |op| op.start("agent")).await?;
    clock.advance(Duration::from_secs(20));
    let worked = shop.refunds.update(id, |op| match number {
        // Its worker dies in the middle of paying.
        4 => op.begin_effect(&PAY, &cents, "agent").map(drop),
        7 => op.fail("the provider answered 503", "agent").map(drop),
        _ => op.complete((), "agent").map(drop),
    });
    Ok(worked.await.map(drop)?)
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

/// Starts a booking, and begins its charge.
async fn charge(shop: &Shop, id: &str, is_answered: bool) -> Result<(), Error> {
    shop.bookings.create(id, &Booking, "api").await?;
    let charged = shop.bookings.update(id, |op| {
        op.start("agent")?;
        let _key = op.begin_effect(&CHARGE, &"Room 12", "agent")?;
        if is_answered {
            op.finish_effect(&CHARGE, &EffectOutcome::Succeeded("ch_3Lm8".into()), "agent")?;
        }
        Ok(())
    });
    charged.await.map(drop)
}

async fn troubled_bookings(shop: &Shop) -> Result<(), Error> {
    charge(shop, "booking-in-doubt", false).await?;
    for (id, undo) in [
        ("booking-unrefunded", None),
        ("booking-refund-failing", Some(EffectOutcome::Failed)),
        ("booking-refund-in-doubt", Some(EffectOutcome::InDoubt)),
    ] {
        charge(shop, id, true).await?;
        let canceled = shop.bookings.update(id, |op| {
            op.cancel("customer")?;
            if let Some(outcome) = &undo {
                let _key = op.begin_effect(&CHARGE.undo(), &(), "upkeep")?;
                op.finish_effect(&CHARGE.undo(), outcome, "upkeep")?;
            }
            Ok(())
        });
        canceled.await?;
    }
    Ok(())
}

async fn troubled_orders(shop: &Shop) -> Result<(), Error> {
    // The provider says that it has the money for an order that has expired.
    shop.orders.observe("order-1", Report::new(Payment::Captured, "provider")).await?;

    shop.orders.create("order-2", &Order, "checkout").await?;
    shop.orders.observe("order-2", Report::new(Payment::Captured, "provider")).await?;
    let delivered = shop.orders.deliver_with(Delivery::new().max_tries(1), async |id, entry| {
        let is_refused = id == "order-2" && entry.state() == Payment::Captured;
        if is_refused { Err("the warehouse answered 500".into()) } else { Ok(()) }
    });
    delivered.await.map(drop)
}
