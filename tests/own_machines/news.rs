//! What reports do under `strict` and `latest`, names, and conflicts that wait for a person.

use std::sync::Mutex;

use lifecycle_core::{
    Action, ErrorKind, Lifecycle, Outcome, Reason, Report, Search, States, Timestamp,
};
use serde::{Deserialize, Serialize};

use crate::{
    order::{Order, Payment, payment, refund},
    shop::{DAY, ID, Shop, webhook},
    sites::{Site, assert_refused},
};

on_every_store!(
    the_newest_total_stays_and_is_announced,
    a_conflict_is_listed_until_it_is_dismissed_or_amended,
    a_refresh_mends_a_tie,
    a_command_fills_in_missing_data_once,
    a_refresh_does_not_undo_a_newer_total,
    a_late_total_replaces_the_one_that_an_effect_gave,
    a_late_total_replaces_an_older_one_even_after_a_refresh,
    totals_that_name_their_attempt_go_by_their_stamps,
    another_sources_total_needs_a_stamp_but_not_a_higher_one,
    a_total_from_before_an_amendment_is_not_taken,
    a_command_brings_the_first_total_and_replaces_it,
    after_a_timeout_news_of_a_state_that_was_never_reached_is_a_conflict,
    a_second_late_payment_is_listed_after_the_first_is_dismissed,
);

fn refunded(sequence: u64, total: u64) -> Report<'static, Order> {
    webhook(sequence, Payment::Refunded).data::<payment::Refunded>(&total)
}

async fn announced(shop: &Shop) -> Vec<Action> {
    let sent = Mutex::new(Vec::new());
    let send = |_, entry: lifecycle_core::Entry<Payment>| {
        sent.lock().unwrap().push(entry.action());
        async { Ok(()) }
    };
    let _ = shop.orders.deliver(send).await.unwrap();
    sent.into_inner().unwrap()
}

async fn the_newest_total_stays_and_is_announced(site: &Site) {
    let shop = Shop::pending(site).await;
    shop.observe(refunded(3, 2000)).await;
    announced(&shop).await;
    assert_eq!(shop.observe(refunded(5, 4500)).await, Outcome::Applied(Reason::NewerData));
    assert!(!shop.observe(refunded(4, 3000)).await.is_applied());
    assert_eq!(shop.get().await.data::<payment::Refunded>().unwrap(), Some(4500));
    assert_eq!(announced(&shop).await, [Action::ReplaceData]);

    let in_the_same_second = |event, total| shop.observe(refunded(5, total).event(event));
    assert!(matches!(in_the_same_second("a copy", 4500).await, Outcome::Duplicate(_)));
    assert_eq!(in_the_same_second("another", 4900).await, Outcome::Conflict(Reason::TiedData));
    assert!(matches!(in_the_same_second("another", 4900).await, Outcome::Duplicate(_)));
    assert_eq!(shop.orders.health().await.unwrap().conflicts().total(), 1);
    assert_eq!(shop.observe(refunded(6, 5000)).await, Outcome::Applied(Reason::NewerData));
}

async fn a_conflict_is_listed_until_it_is_dismissed_or_amended(site: &Site) {
    let shop = Shop::authorized(site).await;
    site.clock.advance(7 * DAY);
    shop.sweep().await;
    announced(&shop).await;
    let listed = async || {
        let found = shop.orders.search(&Search::oldest().conflicted(), None, 9).await.unwrap();
        let health = shop.orders.health().await.unwrap();
        assert_eq!(health.conflicts().total(), found.operations().len() as u64);
        health.conflicts().items().first().map(|it| (it.entry(), it.claimed()))
    };
    let dismiss = |entry| shop.orders.dismiss_conflicts(ID, entry, "refunded by hand", "support");

    assert!(matches!(shop.observe(webhook(1, Payment::Captured)).await, Outcome::Conflict(_)));
    assert_eq!(announced(&shop).await, [Action::Conflict]);
    let (first, claimed) = listed().await.unwrap();
    assert_eq!(claimed, Payment::Captured);
    assert_refused(dismiss(1).await, ErrorKind::InvalidInput, "no conflict");
    dismiss(first).await.unwrap();
    assert!(!dismiss(first).await.unwrap().value().is_applied());
    shop.observe(webhook(1, Payment::Captured)).await;
    assert_eq!(listed().await, None, "a repeated webhook brought it back");

    shop.observe(webhook(2, Payment::Disputed)).await;
    assert_refused(dismiss(first).await, ErrorKind::IllegalMove, "later conflict");
    assert!(listed().await.is_some());
    shop.orders
        .update(ID, |op| op.amend(Payment::Disputed, "it was paid", "support"))
        .await
        .unwrap();
    assert_eq!(listed().await, None);
    assert!(shop.observe(webhook(3, Payment::ChargedBack)).await.is_applied());
}

async fn a_second_late_payment_is_listed_after_the_first_is_dismissed(site: &Site) {
    let shop = Shop::pending(site).await;
    shop.command(Payment::Expired).await.unwrap();
    let paid = |event| Report::new(Payment::Captured, "provider").event(event);
    shop.observe(paid("first")).await;
    shop.orders.dismiss_conflicts(ID, 3, "refunded by hand", "support").await.unwrap();
    for event in ["first", "second", "second"] {
        shop.observe(paid(event)).await;
    }
    assert_eq!(shop.entries(Action::Conflict).await.len(), 2);
    assert_eq!(shop.orders.health().await.unwrap().conflicts().total(), 1);
}

async fn after_a_timeout_news_of_a_state_that_was_never_reached_is_a_conflict(site: &Site) {
    let shop = Shop::authorized(site).await;
    shop.capture().await.unwrap();
    site.clock.advance(120 * DAY);
    shop.sweep().await;
    for (state, outcome) in [
        (Payment::Authorized, "stale"),
        (Payment::Captured, "stale"),
        (Payment::Disputed, "conflict"),
    ] {
        assert_eq!(shop.observe(webhook(9, state)).await.name(), outcome, "{state}");
    }
}

async fn a_refresh_does_not_undo_a_newer_total(site: &Site) {
    let shop = Shop::pending(site).await;
    shop.observe(refunded(4, 2000)).await;
    let probe = async |_| {
        shop.observe(refunded(5, 4500)).await;
        Ok(Report::new(Payment::Refunded, "poller").data::<payment::Refunded>(&2000))
    };
    let refreshed = shop.orders.refresh(ID, probe).await.unwrap();
    assert_eq!(refreshed.operation().data::<payment::Refunded>().unwrap(), Some(4500));
}

async fn a_late_total_replaces_the_one_that_an_effect_gave(site: &Site) {
    let shop = Shop::authorized(site).await;
    shop.capture().await.unwrap();
    shop.orders.effect(ID, &refund("a"), &(), |_| async { Ok(2000) }, "support").await.unwrap();
    for report in [webhook(6, Payment::Disputed), refunded(5, 4500), refunded(4, 2000)] {
        shop.observe(report).await;
    }
    assert_eq!(shop.get().await.data::<payment::Refunded>().unwrap(), Some(4500));
}

async fn total(shop: &Shop) -> Option<u64> {
    shop.get().await.data::<payment::Refunded>().unwrap()
}

fn unstamped(total: u64) -> Report<'static, Order> {
    Report::new(Payment::Refunded, "provider").data::<payment::Refunded>(&total)
}

async fn a_late_total_replaces_an_older_one_even_after_a_refresh(site: &Site) {
    let shop = Shop::pending(site).await;
    shop.observe(refunded(3, 2000)).await;
    shop.orders.refresh(ID, |_| async { Ok(unstamped(3000)) }).await.unwrap();
    shop.observe(webhook(6, Payment::Disputed)).await;
    shop.observe(refunded(2, 1000)).await;
    assert_eq!(total(&shop).await, Some(3000));
    shop.observe(refunded(5, 4500)).await;
    assert_eq!((shop.state().await, total(&shop).await), (Payment::Disputed, Some(4500)));
}

async fn totals_that_name_their_attempt_go_by_their_stamps(site: &Site) {
    let shop = Shop::pending(site).await;
    for (sequence, total) in [(3, 2000), (5, 4500), (4, 3000)] {
        shop.observe(refunded(sequence, total).attempt(1)).await;
    }
    assert_eq!(total(&shop).await, Some(4500));
}

async fn another_sources_total_needs_a_stamp_but_not_a_higher_one(site: &Site) {
    let shop = Shop::pending(site).await;
    shop.observe(refunded(100, 2000)).await;
    shop.observe(unstamped(1000).source("bank")).await;
    assert_eq!(total(&shop).await, Some(2000));
    shop.observe(refunded(1, 4500).source("bank")).await;
    assert_eq!(total(&shop).await, Some(4500));
}

async fn a_total_from_before_an_amendment_is_not_taken(site: &Site) {
    let shop = Shop::pending(site).await;
    shop.observe(webhook(5, Payment::Disputed)).await;
    let amended = shop.orders.update(ID, |op| op.amend(Payment::Captured, "a mix-up", "support"));
    amended.await.unwrap();
    assert_eq!(shop.observe(refunded(4, 2000)).await, Outcome::Stale(Reason::Amended));
    assert_eq!(total(&shop).await, None);
}

async fn a_command_brings_the_first_total_and_replaces_it(site: &Site) {
    let shop = Shop::authorized(site).await;
    shop.capture().await.unwrap();
    for cents in [2000, 4500] {
        shop.orders.update(ID, |op| op.to::<payment::Refunded>(cents, "support")).await.unwrap();
        assert_eq!((shop.state().await, total(&shop).await), (Payment::Refunded, Some(cents)));
    }
    assert_eq!(shop.entries(Action::ReplaceData).await.len(), 1);
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Standing {
    #[lifecycle(tag = 0, initial, to(PastDue, Ended))]
    Active,
    /// Its data is the cents that are owed.
    #[lifecycle(tag = 1, to(Ended), back(Active), data = u32)]
    PastDue,
    #[lifecycle(tag = 2, terminal)]
    Ended,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "subscription", states = Standing)]
struct Subscription;

async fn a_refresh_mends_a_tie(site: &Site) {
    let tracker = site.tracker();
    tracker.create(ID, &Subscription, "api").await.unwrap();
    let second: Timestamp = tracker.now();
    for state in [Standing::PastDue, Standing::Active] {
        tracker.observe(ID, Report::new(state, "provider").source_time(second)).await.unwrap();
    }
    assert_eq!(tracker.get(ID).await.unwrap().state(), Standing::PastDue);
    let answer = |_| async { Ok(Report::new(Standing::Active, "provider")) };
    assert_eq!(tracker.refresh(ID, answer).await.unwrap().operation().state(), Standing::Active);
}

async fn a_command_fills_in_missing_data_once(site: &Site) {
    let tracker = site.tracker();
    let owes = |id, cents| tracker.update(id, move |op| op.to::<standing::PastDue>(cents, "clerk"));
    for id in ["commanded", "reported"] {
        tracker.create(id, &Subscription, "api").await.unwrap();
    }
    tracker.observe("reported", Report::new(Standing::PastDue, "provider")).await.unwrap();
    assert!(owes("commanded", 900).await.unwrap().value().is_applied());
    let filled = owes("reported", 900).await.unwrap().into_value();
    assert_eq!(filled, Outcome::Confirmed(Reason::MissingData));
    for id in ["commanded", "reported"] {
        assert_refused(owes(id, 100).await, ErrorKind::IllegalMove, "past_due");
        let op = tracker.get(id).await.unwrap();
        assert_eq!(op.data::<standing::PastDue>().unwrap(), Some(900));
    }
}

#[test]
fn an_ending_that_no_path_reaches_is_a_conflict() {
    let mut op = Order { cents: 1 }.accept(ID, "checkout").unwrap().erase();
    op.observe(webhook(1, Payment::Captured)).unwrap();
    let outcome = op.observe(webhook(2, Payment::Expired)).unwrap();
    assert_eq!((outcome, op.state()), (Outcome::Conflict(Reason::NoPath), Payment::Captured));
}

#[test]
fn a_renamed_state_prints_its_name_and_parses_its_spelling_too() {
    assert_eq!([Payment::Captured.name(), Payment::ChargedBack.name()], ["PAID", "CHARGED_BACK"]);
    for spelling in ["PAID", "paid", "Captured"] {
        assert_eq!(spelling.parse::<Payment>().unwrap(), Payment::Captured);
    }
    for spelling in ["CHARGED_BACK", "ChargedBack", "charged-back"] {
        assert_eq!(spelling.parse::<Payment>().unwrap(), Payment::ChargedBack);
    }
    let op = Order { cents: 1 }.accept(ID, "checkout").unwrap();
    assert_eq!(serde_json::json!(op.status(Timestamp::now()))["state"], "PENDING");
}
