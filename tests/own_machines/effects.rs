//! Effects that a state fences, and that hold it.

use std::time::Duration;

use lifecycle_core::{
    Action, Effect, EffectError, EffectOutcome, EffectState, Error, ErrorKind, Intent, Lifecycle,
    Report, States,
};
use serde::{Deserialize, Serialize};

use crate::{
    order::{CAPTURE, Order, Payment, payment, refund},
    shop::{DAY, ID, Shop, webhook},
    sites::{START, Site, assert_refused},
};

on_every_store!(
    a_capture_happens_once_and_moves_the_order,
    no_effect_begins_in_another_state_or_past_the_timeout,
    an_effect_in_doubt_holds_the_order_until_it_is_reconciled,
    a_capture_that_did_not_happen_lets_the_order_expire,
    a_held_order_allows_only_notes_and_the_effects_answer,
    a_sweep_doubts_a_call_once_it_has_had_its_time,
    a_probe_can_deny_a_call_once_it_has_had_its_time,
    the_stay_after_a_timeout_that_was_held_back_gets_its_full_time,
    a_probe_on_a_fast_clock_does_not_put_off_the_timeout,
    a_report_moves_an_order_that_is_held,
    a_success_after_another_ending_is_a_conflict,
    a_late_success_does_not_move_an_order_that_another_effect_holds,
    each_refund_is_its_own_effect,
    a_total_reported_during_a_refund_outranks_its_result,
    a_late_decline_does_not_hide_a_charge_that_succeeded,
    a_result_fills_in_the_data_that_a_report_lacked_and_replaces_none,
);

const MINUTE: Duration = Duration::from_mins(1);
const TICK: Duration = Duration::from_micros(1);

async fn never_called(shop: &Shop) -> Result<String, Error> {
    let provider = |_| async { panic!("the provider was called") };
    shop.orders.effect(ID, &CAPTURE, &9000, provider, "shop").await
}

/// Leaves the capture as a host does that dies during the call.
async fn begin_capture(shop: &Shop) {
    let begun = shop.orders.update(ID, |op| op.begin_effect(&CAPTURE, &9000, "shop")).await;
    assert!(matches!(begun.unwrap().value(), Intent::Run(_)));
}

async fn reconcile(shop: &Shop, outcome: EffectOutcome<String>) -> Result<Payment, Error> {
    let probe = |_| async { Ok(outcome) };
    Ok(shop.orders.reconcile_effect(ID, &CAPTURE, probe, "probe").await?.operation().state())
}

async fn a_capture_happens_once_and_moves_the_order(site: &Site) {
    let shop = Shop::authorized(site).await;
    assert_eq!(shop.capture().await.unwrap(), "receipt");
    assert_eq!(shop.state().await, Payment::Captured);
    assert_eq!(never_called(&shop).await.unwrap(), "receipt");
}

async fn no_effect_begins_in_another_state_or_past_the_timeout(site: &Site) {
    let shop = Shop::pending(site).await;
    assert_refused(never_called(&shop).await, ErrorKind::IllegalMove, "begins in AUTHORIZED");
    shop.command(Payment::Authorized).await.unwrap();
    site.clock.advance(7 * DAY);
    assert_refused(never_called(&shop).await, ErrorKind::IllegalMove, "ran out");
    assert!(shop.get().await.effects().is_empty());
}

async fn an_effect_in_doubt_holds_the_order_until_it_is_reconciled(site: &Site) {
    let shop = Shop::authorized(site).await;
    begin_capture(&shop).await;
    assert_refused(shop.command(Payment::Expired).await, ErrorKind::EffectInDoubt, "capture");
    let revised = shop.orders.update(ID, |op| op.revise(&Order { cents: 1 }, "clerk")).await;
    assert_refused(revised, ErrorKind::EffectInDoubt, "capture");
    site.clock.advance(30 * DAY);
    shop.sweep().await;
    assert_eq!(shop.state().await, Payment::Authorized);
    assert_refused(never_called(&shop).await, ErrorKind::EffectInDoubt, "capture");
    assert_eq!(shop.orders.health().await.unwrap().effects_in_doubt().total(), 1);

    let state = reconcile(&shop, EffectOutcome::Succeeded("found".into())).await.unwrap();
    assert_eq!(state, Payment::Captured);
    assert!(shop.entries(Action::Timeout).await.is_empty());
}

async fn a_capture_that_did_not_happen_lets_the_order_expire(site: &Site) {
    let shop = Shop::authorized(site).await;
    site.clock.advance(7 * DAY - Duration::from_secs(1));
    let gives_up = |_| async { Err("timed out".into()) };
    let captured = shop.orders.effect(ID, &CAPTURE, &9000, gives_up, "shop").await;
    assert_refused(captured, ErrorKind::EffectInDoubt, "may or may not");
    assert_refused(reconcile(&shop, EffectOutcome::Failed).await, ErrorKind::NotDue, "on its way");
    site.clock.advance(DAY);
    reconcile(&shop, EffectOutcome::Failed).await.unwrap();
    assert_refused(never_called(&shop).await, ErrorKind::IllegalMove, "ran out");
    shop.sweep().await;
    assert_eq!(shop.state().await, Payment::Expired);
}

async fn a_held_order_allows_only_notes_and_the_effects_answer(site: &Site) {
    use Action::{Annotate, FinishEffect, Link, ReconcileEffect, SetTimeout};
    let shop = Shop::authorized(site).await;
    begin_capture(&shop).await;
    let allowed: Vec<_> = shop.get().await.allowed().collect();
    assert_eq!(allowed, [Annotate, Link, FinishEffect, ReconcileEffect, SetTimeout]);
}

/// A capture that takes up to a minute has just been sent.
async fn capturing(site: &Site) -> Shop {
    let (shop, capture) = (Shop::authorized(site).await, CAPTURE.takes_up_to(MINUTE));
    let _ = shop.orders.update(ID, |op| op.begin_effect(&capture, &9000, "shop")).await.unwrap();
    shop
}

async fn a_sweep_doubts_a_call_once_it_has_had_its_time(site: &Site) {
    let shop = capturing(site).await;
    site.clock.advance(MINUTE - TICK);
    assert!(!shop.orders.update(ID, |op| op.sweep("sweeper")).await.unwrap().into_value());
    assert_eq!(shop.get().await.effects()[0].state(), EffectState::Begun);
    site.clock.advance(TICK);
    assert!(shop.sweep().await);
    assert_eq!(shop.get().await.effects()[0].state(), EffectState::InDoubt);
    assert!(!shop.sweep().await);
}

async fn a_probe_can_deny_a_call_once_it_has_had_its_time(site: &Site) {
    let shop = capturing(site).await;
    let deny = || {
        shop.orders.update(ID, |op| op.reconcile_effect(&CAPTURE, &EffectOutcome::Failed, "probe"))
    };
    site.clock.advance(MINUTE - TICK);
    assert_refused(deny().await, ErrorKind::NotDue, "on its way");
    site.clock.advance(TICK);
    assert!(deny().await.unwrap().value().is_applied());
    assert_eq!(shop.get().await.due_at(), Some(START + 2 * DAY), "only `overdue` is left");
}

async fn a_late_success_does_not_move_an_order_that_another_effect_holds(site: &Site) {
    let shop = capturing(site).await;
    site.clock.advance(MINUTE);
    reconcile(&shop, EffectOutcome::Failed).await.unwrap();
    let void = Effect::<()>::new("void").during::<payment::Authorized>().then::<payment::Expired>();
    let _ = shop.orders.update(ID, |op| op.begin_effect(&void, &(), "shop")).await.unwrap();
    let late = EffectOutcome::Succeeded("receipt".into());
    shop.orders.update(ID, |op| op.finish_effect(&CAPTURE, &late, "shop")).await.unwrap();
    let health = shop.orders.health().await.unwrap();
    let [conflict] = health.conflicts().items() else { panic!("{health}") };
    assert_eq!((shop.state().await, conflict.claimed()), (Payment::Authorized, Payment::Captured));
}

async fn a_probe_on_a_fast_clock_does_not_put_off_the_timeout(site: &Site) {
    let shop = Shop::authorized(site).await;
    begin_capture(&shop).await;
    site.clock.advance(365 * DAY);
    reconcile(&shop, EffectOutcome::Failed).await.unwrap();
    site.clock.set(START + 7 * DAY);
    assert!(shop.sweep().await);
    assert_eq!(shop.state().await, Payment::Expired);
}

async fn a_report_moves_an_order_that_is_held(site: &Site) {
    let shop = Shop::authorized(site).await;
    let provider = async |_| {
        assert!(shop.observe(webhook(1, Payment::Disputed)).await.is_applied());
        Ok("receipt".into())
    };
    shop.orders.effect(ID, &CAPTURE, &9000, provider, "shop").await.unwrap();
    assert_eq!(shop.state().await, Payment::Disputed);
    assert!(shop.entries(Action::Conflict).await.is_empty());
}

async fn a_success_after_another_ending_is_a_conflict(site: &Site) {
    let shop = Shop::authorized(site).await;
    let provider = async |_| {
        shop.observe(webhook(1, Payment::Expired)).await;
        Ok("receipt".into())
    };
    shop.orders.effect(ID, &CAPTURE, &9000, provider, "shop").await.unwrap();
    let health = shop.orders.health().await.unwrap();
    let [conflict] = health.conflicts().items() else { panic!("{health}") };
    assert_eq!((conflict.state(), conflict.claimed()), (Payment::Expired, Payment::Captured));
}

async fn each_refund_is_its_own_effect(site: &Site) {
    let shop = Shop::authorized(site).await;
    shop.capture().await.unwrap();
    let run = async |name, answer: Result<u64, EffectError>| {
        shop.orders.effect(ID, &refund(name), &(), |_| async { answer }, "support").await
    };
    let declined = run("a", Err(EffectError::declined("no funds"))).await;
    assert_refused(declined, ErrorKind::EffectDeclined, "declined");
    assert_eq!(shop.state().await, Payment::Captured);
    for (name, total) in [("a", 2000), ("b", 4500), ("a", 9999)] {
        run(name, Ok(total)).await.unwrap();
    }
    assert_eq!(shop.get().await.data::<payment::Refunded>().unwrap(), Some(4500));
}

async fn a_total_reported_during_a_refund_outranks_its_result(site: &Site) {
    let shop = Shop::authorized(site).await;
    shop.capture().await.unwrap();
    let provider = async |_| {
        shop.observe(webhook(2, Payment::Refunded).data::<payment::Refunded>(&4500)).await;
        Ok(2000)
    };
    shop.orders.effect(ID, &refund("a"), &(), provider, "support").await.unwrap();
    assert_eq!(shop.get().await.data::<payment::Refunded>().unwrap(), Some(4500));
}

#[derive(States, Debug, PartialEq)]
enum Invoice {
    #[lifecycle(tag = 0, initial, to(Due))]
    Settled,
    #[lifecycle(tag = 1, to(Declined), back(Settled))]
    Due,
    #[lifecycle(tag = 2, to(Ended), back(Due))]
    Declined,
    #[lifecycle(tag = 3, terminal)]
    Ended,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "subscription", states = Invoice)]
struct Subscription;

async fn a_late_decline_does_not_hide_a_charge_that_succeeded(site: &Site) {
    let charge = Effect::<()>::new("charge").during::<invoice::Due>().then::<invoice::Settled>();
    let tracker = site.tracker();
    tracker.create(ID, &Subscription, "api").await.unwrap();
    tracker.update(ID, |op| op.move_to(Invoice::Due, "billing")).await.unwrap();
    let provider = async |_| {
        tracker.observe(ID, Report::new(Invoice::Declined, "provider")).await?;
        Ok(())
    };
    tracker.effect(ID, &charge, &(), provider, "billing").await.unwrap();
    assert_eq!(tracker.get(ID).await.unwrap().state(), Invoice::Settled);
}

#[derive(States, Debug, PartialEq)]
enum Shipping {
    #[lifecycle(tag = 0, initial, to(Shipped, Shelved), after(1d, to = Shelved))]
    Packed,
    #[lifecycle(tag = 1, to(Gone), after(3d, to = Gone))]
    Shelved,
    /// Its data is the tracking number.
    #[lifecycle(tag = 2, to(Gone), data = u32)]
    Shipped,
    #[lifecycle(tag = 3, terminal)]
    Gone,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "parcel", states = Shipping)]
struct Parcel;

const SHIP: Effect<u32, Shipping> =
    Effect::new("ship").during::<shipping::Packed>().then_with_result::<shipping::Shipped>();

async fn the_stay_after_a_timeout_that_was_held_back_gets_its_full_time(site: &Site) {
    let parcels = site.tracker();
    parcels.create(ID, &Parcel, "api").await.unwrap();
    let _ = parcels.update(ID, |op| op.begin_effect(&SHIP, &(), "depot")).await.unwrap();
    site.clock.advance(10 * DAY);
    let never_sent = |_| async { Ok(EffectOutcome::Failed) };
    parcels.reconcile_effect(ID, &SHIP, never_sent, "probe").await.unwrap();
    site.clock.advance(DAY);
    assert_eq!(parcels.sweep("sweeper").await.unwrap().written().len(), 1);
    assert_eq!(parcels.get(ID).await.unwrap().timeout(), Some((Shipping::Gone, START + 13 * DAY)));
}

async fn a_result_fills_in_the_data_that_a_report_lacked_and_replaces_none(site: &Site) {
    let parcels = site.tracker();
    let shipped = || Report::new(Shipping::Shipped, "carrier");
    for (id, report, kept) in
        [("bare", shipped(), 7), ("numbered", shipped().data::<shipping::Shipped>(&8), 8)]
    {
        parcels.create(id, &Parcel, "api").await.unwrap();
        let carrier = async |_| {
            parcels.observe(id, report).await?;
            Ok(7)
        };
        parcels.effect(id, &SHIP, &(), carrier, "depot").await.unwrap();
        assert_eq!(parcels.get(id).await.unwrap().data::<shipping::Shipped>().unwrap(), Some(kept));
    }
}
