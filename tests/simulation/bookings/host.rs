//! The application: its job, its registry and its operators.

use std::{sync::Arc, time::Duration};

use lifecycle_core::{
    Effect, Error, ErrorKind, Failure, Lifecycle, Registry, Report, Snapshot, State, Stop, Tracker,
    Work,
};
use serde::{Deserialize, Serialize};

use super::{
    Mistake,
    shop::{Call, REQUEST_LIFE, Shop},
};
use crate::flaky::Flaky;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "booking", checkpoint = bool, max_retries = 3, deadlines(silence = 60s))]
pub struct Booking;

pub type Bookings = Tracker<Booking, Flaky>;

const IN_FLIGHT: Duration = REQUEST_LIFE.saturating_mul(3);
const RESERVE: Effect<String> = Effect::new("reserve").needs_undo().takes_up_to(IN_FLIGHT);
const CHARGE: Effect<String> = Effect::new("charge").needs_undo().takes_up_to(IN_FLIGHT);
const SHIP: Effect<String> = Effect::new("ship").takes_up_to(IN_FLIGHT);

/// It goes by its checkpoint, so it would ship for free if that outlasted an undo.
async fn book(
    work: Work<'_, Booking, Flaky>,
    shop: Arc<Shop>,
    ship: Effect<String>,
) -> Result<(), Stop<Booking>> {
    let id = work.operation().id();
    if work.operation().last_checkpoint()?.is_none() {
        work.effect(&RESERVE, id, |key| shop.send(id, Call::Reserve, key)).await?;
        work.effect(&CHARGE, id, |key| shop.send(id, Call::Charge, key)).await?;
        work.checkpoint(&true).await?;
    }
    if shop.strays(4) {
        return Err(Stop::retry_after(Duration::from_secs(10), "the warehouse is busy"));
    }
    work.effect(&ship, id, |key| shop.send(id, Call::Ship, key)).await?;
    if shop.strays(2) {
        return Err(Stop::fail(Failure::new("the letter was not sent").permanent()));
    }
    Ok(())
}

/// One pass of a new host's registry.
pub async fn run_registry(bookings: &Bookings, shop: &Arc<Shop>, mistake: Option<Mistake>) {
    let is_careless = mistake == Some(Mistake::ShippingIsNoPointOfNoReturn);
    let (ship, shared) = (if is_careless { SHIP } else { SHIP.point_of_no_return() }, shop.clone());
    let mut registry = Registry::new();
    let mut duties = registry.add(bookings).unwrap().work(|work| book(work, shared, ship));
    for effect in [RESERVE, CHARGE, SHIP] {
        let (shop, same) = (shop.clone(), shop.clone());
        duties = duties
            .probe(&effect, async move |key| shop.look_up(&key, |receipt| receipt))
            .probe(&effect.undo(), async move |key| same.look_up(&key, drop));
    }
    let undos = [(RESERVE, Call::Unreserve as fn(String) -> Call), (CHARGE, Call::Refund)];
    // Some hosts run a version that lacks a function.
    let is_known = |_: &_| mistake != Some(Mistake::NoHostCanUndo) && !shop.strays(8);
    for (effect, call) in undos.into_iter().filter(is_known) {
        let shop = shop.clone();
        duties = duties.undo(&effect, async move |op: Snapshot<Booking>, receipt, key| {
            shop.send(op.id(), call(receipt), key).await.map(drop)
        });
    }
    let on_error = |error: Error| {
        if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Application) {
            shop.books().complaints.push(error.to_string());
        }
    };
    registry.run_once("host", on_error).await;
}

/// Any of these may be refused.
pub async fn meddle(bookings: &Bookings, id: &str, choice: u64) {
    let meddle = |op: &mut Snapshot<Booking>| match choice % 16 {
        0 => op.request_cancel("customer").map(drop),
        1 => op.cancel("operator").map(drop),
        2 => op.fail("it looks stuck", "operator").map(drop),
        3 => op.amend(State::Failed, "give it up", "operator").map(drop),
        4 => op.observe(Report::new(State::Canceled, "partner")).map(drop),
        5 => op.amend(State::Queued, "try again", "operator").map(drop),
        6 => op.restart("operator").map(drop),
        7 | 8 => op.retry("operator").map(drop),
        _ => op.rerun("operator").map(drop),
    };
    _ = match choice {
        63 => bookings.purge(id).await,
        _ => bookings.update(id, meddle).await.map(drop),
    };
}
