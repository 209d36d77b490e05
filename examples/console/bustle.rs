//! The demonstration's customers and workers, who keep its pages moving.

use std::{future::pending, time::Duration};

use futures_util::future::join_all;
use lifecycle_core::{
    BoxError, Error, Join, MemoryStore, Parent, Progress, Report, Search, Standard, Stop, Tracker,
    Work,
};
use tokio::time::sleep;

use crate::jobs::{Export, File, Order, PAY, Payment, Refund, Shop};

const WORKER: &str = "worker";
const AT_ONCE: usize = 4;
const TICK: Duration = Duration::from_millis(500);
/// One export comes for this many orders, which is about as fast as the workers can go.
const ORDERS_PER_EXPORT: u32 = 30;

pub async fn run(shop: &Shop) -> Result<(), BoxError> {
    let upkeep = shop.registry.run("upkeep", TICK, pending::<()>(), |error| eprintln!("{error}"));
    tokio::select! {
        () = upkeep => Ok(()),
        ended = customers(shop) => Ok(ended?),
        ended = work(&shop.exports, |work| fan_out(work, shop)) => Ok(ended?),
        ended = work(&shop.files, write_file) => Ok(ended?),
        ended = work(&shop.refunds, pay) => Ok(ended?),
    }
}

async fn customers(shop: &Shop) -> Result<(), Error> {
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

async fn work<'t, J: Standard, Worked: Future<Output = Result<J::Output, Stop<J>>>>(
    tracker: &'t Tracker<J, MemoryStore>,
    attempt: impl Fn(Work<'t, J, MemoryStore>) -> Worked,
) -> Result<(), Error> {
    loop {
        let ready = tracker.search(&Search::ready(), None, AT_ONCE).await?;
        let runs = ready.operations().iter().map(|op| tracker.run(op.id(), WORKER, &attempt));
        for reply in join_all(runs).await {
            reply.error().inspect(|error| eprintln!("{error}"));
        }
        sleep(TICK).await;
    }
}

async fn fan_out(work: Work<'_, Export, MemoryStore>, shop: &Shop) -> Result<(), Stop<Export>> {
    let (id, count) = (work.operation().id(), work.job().files);
    let files = (1..=count).map(|number| (format!("{id}/part-{number:02}.csv"), File));
    shop.files.create_children(&Parent::new::<Export>(id), files, WORKER).await?;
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
