//! The job, and the registry that works it and undoes it.

use std::time::Duration;

use lifecycle_core::{
    BoxError, Effect, Lifecycle, Registry, Snapshot, Stop, Tracker, Work, store::FullStore,
};
use serde::{Deserialize, Serialize};

use super::{provider::Provider, trouble::Trouble};

pub const ID: &str = "booking-7";

// The times are short only so that the example finishes in seconds.
const POLL: Duration = Duration::from_millis(100);
const IN_FLIGHT: Duration = Duration::from_secs(2);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "booking", backoff(initial = 1ms, max = 10ms), deadlines(silence = 2s))]
pub struct Booking {
    pub seat: String,
    pub cents: u64,
}

const RESERVE: Effect<()> = Effect::new("reserve").needs_undo().takes_up_to(IN_FLIGHT);
const CHARGE: Effect<()> = Effect::new("charge").needs_undo().takes_up_to(IN_FLIGHT);
const SHIP: Effect<()> = Effect::new("ship").point_of_no_return().takes_up_to(IN_FLIGHT);

async fn book<S: FullStore>(
    work: Work<'_, Booking, S>,
    provider: &Provider,
    canceling_customer: Option<Tracker<Booking, S>>,
) -> Result<(), Stop<Booking>> {
    let Booking { seat, cents } = work.job();
    work.effect(&RESERVE, seat, |_key| provider.call("reserve")).await?;
    work.effect(&CHARGE, cents, |_key| provider.call("charge")).await?;
    if let Some(bookings) = canceling_customer {
        bookings.update(ID, |op| op.request_cancel("customer")).await?;
    }
    work.effect(&SHIP, seat, |_key| provider.call("ship")).await?;
    Ok(())
}

/// The whole application, which its tests start too.
pub fn open<S: FullStore + Clone + 'static>(
    store: S,
    provider: &'static Provider,
    trouble: Trouble,
) -> Result<(Tracker<Booking, S>, Registry), BoxError> {
    let bookings = Tracker::new(store);
    let canceling_customer = (trouble == Trouble::Cancel).then(|| bookings.clone());
    let mut registry = Registry::new();
    registry
        .add(&bookings)?
        .work(move |work| book(work, provider, canceling_customer))
        .undo(&CHARGE, |_op, _result, _key| provider.call("refund"))
        .undo(&RESERVE, |_op, _result, _key| provider.call("unreserve"))
        // A crash during a call leaves it in doubt, and only the provider knows.
        .probe(&RESERVE, |_key| provider.look_up("reserve"))
        .probe(&CHARGE, |_key| provider.look_up("charge"))
        .probe(&SHIP, |_key| provider.look_up("ship"))
        .probe(&CHARGE.undo(), |_key| provider.look_up("refund"))
        .probe(&RESERVE.undo(), |_key| provider.look_up("unreserve"));
    Ok((bookings, registry))
}

/// Creates the booking unless it exists, and runs until nothing is left to do for it.
pub async fn finish(
    bookings: &Tracker<Booking, impl FullStore>,
    registry: &Registry,
) -> Result<(), BoxError> {
    bookings.create(ID, &Booking { seat: "12A".into(), cents: 2500 }, "api").await?;
    let is_over = |op: Snapshot<Booking>| {
        let status = op.status(bookings.now());
        status.is_final() && status.undos_owed().is_empty() && status.effects_in_doubt().is_empty()
    };
    let over = async {
        while bookings.get(ID).await.is_ok_and(|op| !is_over(op)) {
            tokio::time::sleep(POLL).await;
        }
    };
    registry.run("host-1", POLL, over, |error| eprintln!("{error}")).await;

    let op = bookings.get_with_history(ID).await?;
    println!("{op}\n\n{}", op.status(bookings.now()));
    Ok(())
}
