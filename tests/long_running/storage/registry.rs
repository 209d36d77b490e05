//! The upkeep of several job types at once.

use std::{future::pending, sync::Mutex, time::Duration};

use lifecycle_core::{Delivery, ErrorKind, Lifecycle, Registry, State, block_on};
use tokio::sync::mpsc::unbounded_channel;

use super::claimed;
use crate::{
    jobs::{Render, SILENCE},
    place::{ID, Place, Stored},
};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "payout", outbox, deadlines(silence = SILENCE))]
struct Payout;

#[test]
fn two_types_cannot_share_a_kind() {
    let (place, mut registry) = (Stored::memory(), Registry::new());
    registry.add(&place.tracker::<Payout>()).unwrap();
    registry.add(&place.tracker::<Render>()).unwrap();
    assert_eq!(registry.add(&place.tracker::<Payout>()).unwrap_err().kind(), ErrorKind::WrongKind);
    assert_eq!(format!("{registry:?}"), r#"{"payout", "render"}"#);
}

#[test]
fn one_pass_sweeps_every_kind_and_reports_each_failure() {
    let (place, mut registry, errors) = (Stored::memory(), Registry::new(), Mutex::new(Vec::new()));
    let (payouts, renders) = (place.tracker(), place.tracker());
    registry.add(&payouts).unwrap().deliver(Delivery::new(), async |_, _| Err("down".into()));
    registry.add(&renders).unwrap().on_swept(async |_| Err("the queue is full".into()));
    block_on(async {
        claimed(&payouts, ID, &Payout).await;
        claimed(&renders, ID, &Render).await;
        place.advance(SILENCE);
        registry.run_once("upkeep", |error| errors.lock().unwrap().push(error.to_string())).await;
        assert_eq!(payouts.get(ID).await.unwrap().state(), State::Unknown);
        assert_eq!(renders.get(ID).await.unwrap().state(), State::Unknown);
    });
    let [unqueued, undelivered] = &errors.into_inner().unwrap()[..] else { panic!() };
    assert!(undelivered.contains(r#"payout "op-1""#), "{undelivered}");
    assert!(unqueued.contains(r#"render "op-1""#) && unqueued.contains("full"), "{unqueued}");
}

#[tokio::test]
async fn it_runs_until_stopped_and_a_slow_receiver_holds_up_no_sweep() {
    let (place, mut registry) = (Stored::memory(), Registry::new());
    let (payouts, (swept, mut was_swept)) = (place.tracker(), unbounded_channel());
    let delivery = Delivery::new().timeout(Duration::from_millis(200));
    registry.add(&payouts).unwrap().deliver(delivery, |_, _| pending()).on_swept(move |written| {
        std::future::ready(swept.send(written.operation().state()).map_err(Into::into))
    });
    claimed(&payouts, ID, &Payout).await;

    let stop = async move {
        crate::watched::yield_now().await;
        place.advance(SILENCE);
        assert_eq!(was_swept.recv().await, Some(State::Unknown));
    };
    let on_error = |error: lifecycle_core::Error| assert_eq!(error.kind(), ErrorKind::Undelivered);
    let run = async move { registry.run("upkeep", Duration::from_millis(1), stop, on_error).await };
    tokio::spawn(run).await.unwrap();
    assert_eq!(payouts.health().await.unwrap().outbox().unwrap().waiting(), 3);
}

#[test]
fn a_handler_that_panics_or_fails_is_called_again_until_it_succeeds() {
    let (place, mut registry, errors) = (Stored::memory(), Registry::new(), Mutex::new(Vec::new()));
    let (renders, calls) = (place.tracker(), std::sync::Arc::new(Mutex::new(0)));
    let counted = calls.clone();
    registry.add(&renders).unwrap().on_swept(move |written| {
        assert_eq!(written.operation().state(), State::Unknown);
        *counted.lock().unwrap() += 1;
        let call = *counted.lock().unwrap();
        assert_ne!(call, 1, "the first call panics");
        std::future::ready(if call == 2 { Err("down".into()) } else { Ok(()) })
    });
    block_on(claimed(&renders, ID, &Render));
    place.advance(SILENCE);
    for _ in 0..5 {
        block_on(registry.run_once("upkeep", |error| errors.lock().unwrap().push(error.kind())));
    }
    assert_eq!(*calls.lock().unwrap(), 3);
    assert_eq!(errors.into_inner().unwrap(), [ErrorKind::Application; 2]);
}
