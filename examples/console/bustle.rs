//! The demonstration's customers and workers, who keep its pages moving.

use std::{future::pending, time::Duration};

use lifecycle_core::{
    BoxError, Delivery, Error, Join, Parent, Progress, Registry, Report, Setup, Stop, Tracker, Work,
};
use tokio::time::sleep;

use crate::{
    jobs::{Export, File, Order, PAY, Payment, Refund, Shop, Store},
    scenery::book,
};

const WORKER: &str = "worker";
const FILES_AT_ONCE: usize = 4;
const TICK: Duration = Duration::from_millis(500);
/// One export comes for this many orders, which is about as fast as the workers can go.
const ORDERS_PER_EXPORT: u32 = 30;

/// It has no probe and no undo, so that those are left for the operator.
pub fn registry(shop: &Shop) -> Result<Registry, Error> {
    let (mut registry, files) = (Registry::new(), shop.files.clone());
    registry.add(&shop.exports)?.work(|work| fan_out(work, files));
    registry.add(&shop.files)?.work(write_file).concurrency(FILES_AT_ONCE);
    registry.add(&shop.refunds)?.work(pay);
    registry.add(&shop.bookings)?.work(book);
    registry.add(&shop.renders)?;
    registry.add(&shop.backups)?;
    registry.add(&shop.orders)?.deliver(Delivery::new(), async |_id, _entry| Ok(()));
    Ok(registry)
}

pub async fn run(shop: &Shop, registry: &Registry) -> Result<(), BoxError> {
    tokio::select! {
        () = registry.run(WORKER, TICK, pending::<()>(), |error| eprintln!("{error}")) => Ok(()),
        ended = customers(shop) => Ok(ended?),
    }
}

async fn customers(shop: &Shop) -> Result<(), Error> {
    let tonight = shop.exports.now() + Duration::from_hours(8);
    let nightly = Setup::new().start_at(tonight).reference("tenant", "acme");
    shop.exports.create_with("export-nightly", &Export { files: 24 }, nightly, "scheduler").await?;
    for number in 0_u32.. {
        if number % ORDERS_PER_EXPORT == 0 {
            let id = format!("export-{}", number / ORDERS_PER_EXPORT + 1);
            shop.exports.create(&id, &Export { files: 24 }, "api").await?;
        }
        let id = format!("order-{}", number + 200);
        shop.orders.create(&id, &Order, "checkout").await?;
        for state in [Payment::Authorized, Payment::Captured].into_iter().take(fastrand::usize(..6))
        {
            sleep(TICK).await;
            shop.orders.observe(&id, Report::new(state, "provider")).await?;
        }
        sleep(2 * TICK).await;
    }
    Ok(())
}

async fn fan_out(
    work: Work<'_, Export, Store>,
    files: Tracker<File, Store>,
) -> Result<(), Stop<Export>> {
    let (id, count) = (work.operation().id(), work.job().files);
    let parts = (1..=count).map(|number| (format!("{id}/part-{number:02}.csv"), File));
    files.create_children(&Parent::new::<Export>(id), Vec::from_iter(parts), WORKER).await?;
    Err(Stop::join(Join::all_succeed().of(count)))
}

async fn write_file(work: Work<'_, File, Store>) -> Result<(), Stop<File>> {
    const ROWS: u64 = 8000;
    for written in (0..ROWS).step_by(1000) {
        work.set_progress(Progress::new(written).with_total(ROWS).with_message("rows")).await?;
        tokio::select! {
            () = sleep(TICK) => {}
            request = work.stopping() => return Err(request.into()),
        }
        if fastrand::u8(..50) == 0 {
            return Err("the bucket answered 503".into());
        }
    }
    Ok(())
}

async fn pay(work: Work<'_, Refund, Store>) -> Result<(), Stop<Refund>> {
    let call_the_provider = async |_key| {
        sleep(4 * TICK).await;
        Ok(format!("re_{:08x}", fastrand::u32(..)))
    };
    let cents = work.operation().edits()?.unwrap_or(work.job().cents);
    work.effect(&PAY, &cents, call_the_provider).await?;
    Ok(())
}
