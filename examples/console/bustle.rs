//! The demonstration's customers and workers, who keep its pages moving.

use std::{future::pending, time::Duration};

use lifecycle_core::{
    BoxError, Error, Join, MemoryStore, Parent, Progress, Registry, Report, Setup, Stop, Tracker,
    Work,
};
use tokio::time::sleep;

use crate::jobs::{Export, File, Order, PAY, Payment, Refund, Shop};

const WORKER: &str = "worker";
const FILES_AT_ONCE: usize = 4;
const TICK: Duration = Duration::from_millis(500);
/// One export comes for this many orders, which is about as fast as the workers can go.
const ORDERS_PER_EXPORT: u32 = 30;

/// Refunds have no probe, so that a payment in doubt is left for the operator.
pub fn registry(shop: &Shop) -> Result<Registry, Error> {
    let (mut registry, files) = (Registry::new(), shop.files.clone());
    registry.add(&shop.exports)?.work(|work| fan_out(work, files));
    registry.add(&shop.files)?.work(write_file).concurrency(FILES_AT_ONCE);
    registry.add(&shop.refunds)?.work(pay);
    registry.add(&shop.orders)?;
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
    work: Work<'_, Export, MemoryStore>,
    files: Tracker<File, MemoryStore>,
) -> Result<(), Stop<Export>> {
    let (id, count) = (work.operation().id(), work.job().files);
    let parts = (1..=count).map(|number| (format!("{id}/part-{number:02}.csv"), File));
    files.create_children(&Parent::new::<Export>(id), Vec::from_iter(parts), WORKER).await?;
    Err(Stop::join(Join::all_succeed().of(count)))
}

async fn write_file(work: Work<'_, File, MemoryStore>) -> Result<(), Stop<File>> {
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

async fn pay(work: Work<'_, Refund, MemoryStore>) -> Result<(), Stop<Refund>> {
    let call_the_provider = async |_key| {
        sleep(4 * TICK).await;
        Ok(())
    };
    Ok(work.effect(&PAY, &work.job().cents, call_the_provider).await?)
}
