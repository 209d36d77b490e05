//! `after` and `overdue`, and what they meet.

use std::time::Duration;

use lifecycle_core::{
    Action, By, ErrorKind, Lifecycle, Overdue, Report, Search, Staleness, States, Timestamp,
    store::Loaded,
};
use serde::{Deserialize, Serialize};

use crate::{
    order::{Order, Payment},
    our_moves::sweep,
    shop::{DAY, ID, Shop, webhook},
    sites::{START, Site, assert_refused},
};

const HALF_HOUR: Duration = Duration::from_mins(30);
const TICK: Duration = Duration::from_micros(1);

on_every_store!(
    a_timeout_fires_once_at_its_time,
    outside_a_cycle_a_late_sweep_stores_no_more_than_a_prompt_one,
    a_late_command_is_refused_and_a_late_report_is_not,
    one_stay_can_have_another_time,
    the_time_set_for_one_stay_does_not_follow_it_into_the_next,
    a_stay_that_began_in_the_future_is_shown_and_repaired,
    a_chain_counts_from_each_timeout_and_coming_back_starts_again,
    overdue_only_flags,
    an_answer_that_names_the_overdue_state_is_its_sources_own_word,
    a_stay_is_flagged_once_whatever_is_written_later,
    a_status_past_the_timeout_allows_nothing_that_depends_on_the_state,
    what_closes_by_a_timeout_can_be_purged,
    a_job_is_revised_while_it_is_open,
);

async fn a_timeout_fires_once_at_its_time(site: &Site) {
    let shop = Shop::pending(site).await;
    assert_eq!(shop.get().await.timeout(), Some((Payment::Expired, START + HALF_HOUR)));
    site.clock.advance(HALF_HOUR - TICK);
    assert!(!shop.sweep().await);
    site.clock.advance(TICK);
    assert_eq!(shop.orders.health().await.unwrap().due_for_sweep(), 1);
    assert!(shop.sweep().await);
    assert!(!shop.sweep().await);
    let [fired] = &shop.entries(Action::Timeout).await[..] else { panic!("not once") };
    assert_eq!((fired.previous_state(), fired.state()), (Some(Payment::Pending), Payment::Expired));
    assert_eq!(fired.actor(), "sweeper");
}

async fn outside_a_cycle_a_late_sweep_stores_no_more_than_a_prompt_one(site: &Site) {
    let orders = site.tracker();
    for id in ["a", "b"] {
        orders.create(id, &Order { cents: 1 }, "api").await.unwrap();
        site.clock.advance(HALF_HOUR);
    }
    sweep(&orders).await;
    let loaded = site.store.load("order", &["a", "b"]).await.unwrap();
    let [Loaded::Found { head: late, .. }, Loaded::Found { head: prompt, .. }] = &loaded[..] else {
        panic!("{loaded:?}")
    };
    assert_eq!(late.len(), prompt.len());
}

async fn a_late_command_is_refused_and_a_late_report_is_not(site: &Site) {
    let shop = Shop::pending(site).await;
    let status = shop.get().await.status(START);
    assert_eq!(status.allowed_moves().collect::<Vec<_>>(), [Payment::Authorized, Payment::Expired]);
    site.clock.advance(HALF_HOUR);
    assert_refused(shop.command(Payment::Authorized).await, ErrorKind::IllegalMove, "ran out");
    let status = shop.get().await.status(shop.orders.now());
    assert_eq!(
        (status.allowed_moves().count(), status.staleness()),
        (0, Some(Staleness::TimedOut))
    );

    assert!(shop.observe(webhook(1, Payment::Authorized)).await.is_applied());
    assert!(!shop.sweep().await, "the stay was left");
    let timings = shop.get().await.timings(shop.orders.now() + DAY);
    assert_eq!(timings.in_state(Payment::Pending), HALF_HOUR);
    assert_eq!(timings.in_state(Payment::Authorized), DAY);
}

async fn one_stay_can_have_another_time(site: &Site) {
    let shop = Shop::pending(site).await;
    let set = |time: Timestamp| shop.orders.update(ID, move |op| op.set_timeout(time, "clerk"));
    set(START + DAY).await.unwrap();
    site.clock.advance(DAY - TICK);
    assert!(!shop.sweep().await);
    site.clock.advance(TICK);
    assert_refused(set(START + 2 * DAY).await, ErrorKind::IllegalMove, "ran out");
    assert!(shop.sweep().await);
    assert_refused(set(START + 2 * DAY).await, ErrorKind::NoDeadline, "after(..)");
}

async fn the_time_set_for_one_stay_does_not_follow_it_into_the_next(site: &Site) {
    let shop = Shop::pending(site).await;
    let extend = || shop.orders.update(ID, |op| op.set_timeout(START + DAY, "clerk"));
    extend().await.unwrap();
    shop.command(Payment::Authorized).await.unwrap();
    assert_eq!(shop.get().await.timeout(), Some((Payment::Expired, START + 7 * DAY)));
    extend().await.unwrap();
    shop.observe(webhook(1, Payment::Captured)).await;
    assert_eq!(shop.get().await.timeout(), Some((Payment::Closed, START + 120 * DAY)));
}

async fn a_stay_that_began_in_the_future_is_shown_and_repaired(site: &Site) {
    let (shop, fast) = (Shop::pending(site).await, By::new("fast-host").at(START + HALF_HOUR / 2));
    let misdated = async || shop.orders.health().await.unwrap().future_dated().total();
    shop.orders.update(ID, |op| op.move_to(Payment::Authorized, &fast)).await.unwrap();
    assert_eq!(shop.get().await.status(START).staleness(), Some(Staleness::FutureDated));
    assert_eq!(misdated().await, 1);
    assert_eq!(shop.orders.reschedule().await.unwrap().done(), 1);
    assert_eq!(misdated().await, 0);
    assert_eq!(shop.get().await.timeout(), Some((Payment::Expired, START + 7 * DAY)));

    shop.orders.update(ID, |op| op.move_to(Payment::Expired, &fast)).await.unwrap();
    assert_eq!(shop.get().await.status(START).staleness(), None, "an ending has no deadline");
}

async fn a_status_past_the_timeout_allows_nothing_that_depends_on_the_state(site: &Site) {
    use Action::{Amend, Annotate, BeginEffect, Link, Move, Revise, SetTimeout};
    let order = Shop::pending(site).await.get().await;
    assert_eq!(
        order.status(START + (HALF_HOUR - TICK)).allowed(),
        [Move, Amend, Annotate, Link, BeginEffect, SetTimeout, Revise]
    );
    assert_eq!(order.status(START + HALF_HOUR).allowed(), [Amend, Annotate, Link]);
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Billing {
    #[lifecycle(tag = 0, initial, to(PastDue))]
    Active,
    #[lifecycle(tag = 1, to(Suspended), back(Active), after(3d, to = Suspended))]
    PastDue,
    #[lifecycle(tag = 2, to(Ended), back(Active), after(10d, to = Ended))]
    Suspended,
    #[lifecycle(tag = 3, terminal)]
    Ended,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "subscription", states = Billing)]
struct Subscription;

async fn a_chain_counts_from_each_timeout_and_coming_back_starts_again(site: &Site) {
    let tracker = site.tracker();
    tracker.create(ID, &Subscription, "api").await.unwrap();
    for state in [Billing::PastDue, Billing::Active, Billing::PastDue] {
        site.clock.advance(2 * DAY);
        assert!(tracker.sweep("sweeper").await.unwrap().written().is_empty());
        tracker.update(ID, |op| op.move_to(state, "api")).await.unwrap();
    }
    let fell_due = tracker.now();
    site.clock.advance(12 * DAY);
    assert_eq!(tracker.sweep("sweeper").await.unwrap().written().len(), 1);
    let op = tracker.get(ID).await.unwrap();
    assert_eq!(op.timeout(), Some((Billing::Ended, fell_due + 13 * DAY)));
}

async fn overdue_only_flags(site: &Site) {
    let shop = Shop::authorized(site).await;
    site.clock.advance(2 * DAY);
    for is_due in [true, false] {
        let health = shop.orders.health().await.unwrap();
        let [missed] = health.missed_deadlines().items() else { panic!("{health}") };
        assert_eq!((missed.state(), missed.overdue()), (Payment::Authorized, Overdue::Stay));
        let found = shop.orders.search(&Search::oldest().overdue(), None, 9).await.unwrap();
        assert_eq!(found.operations().len(), 1);
        assert_eq!(shop.sweep().await, is_due);
    }
    shop.capture().await.unwrap();
    assert!(shop.orders.health().await.unwrap().missed_deadlines().is_empty());
}

async fn an_answer_that_names_the_overdue_state_is_its_sources_own_word(site: &Site) {
    #[derive(States, Clone, Copy, Debug, PartialEq)]
    enum Cover {
        #[lifecycle(tag = 0, initial, to(Lapsed), after(1d, to = Lapsed))]
        Live,
        #[lifecycle(tag = 1, to(Ended), back(Live), overdue = 1d)]
        Lapsed,
        #[lifecycle(tag = 2, terminal)]
        Ended,
    }

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "insurance", states = Cover)]
    struct Insurance;

    let (covers, report) = (site.tracker(), |state| Report::new(state, "provider"));
    covers.create(ID, &Insurance, "api").await.unwrap();
    site.clock.advance(3 * DAY);
    sweep(&covers).await;
    covers.refresh(ID, async |_| Ok(report(Cover::Lapsed).sequence(5))).await.unwrap();
    covers.observe(ID, report(Cover::Live).sequence(6)).await.unwrap();
    assert_eq!(covers.get(ID).await.unwrap().state(), Cover::Live);
}

async fn a_stay_is_flagged_once_whatever_is_written_later(site: &Site) {
    let shop = Shop::authorized(site).await;
    site.clock.advance(2 * DAY);
    assert!(shop.sweep().await);
    site.tracker::<Order>().update(ID, |op| op.annotate("asked the bank", "clerk")).await.unwrap();
    assert!(!shop.sweep().await);
    assert_eq!(shop.get().await.due_at(), Some(START + 7 * DAY));
}

async fn what_closes_by_a_timeout_can_be_purged(site: &Site) {
    let shop = Shop::authorized(site).await;
    shop.capture().await.unwrap();
    site.clock.advance(120 * DAY);
    shop.orders.purge(ID).await.unwrap_err();
    assert!(shop.sweep().await);
    assert_eq!(shop.state().await, Payment::Closed);
    shop.orders.purge(ID).await.unwrap();
}

async fn a_job_is_revised_while_it_is_open(site: &Site) {
    let shop = Shop::pending(site).await;
    let revise = |cents| shop.orders.update(ID, move |op| op.revise(&Order { cents }, "clerk"));
    site.clock.advance(HALF_HOUR - TICK);
    revise(100).await.unwrap();
    assert_eq!(shop.entries(Action::Revise).await.len(), 1);
    site.clock.advance(TICK);
    assert_refused(revise(200).await, ErrorKind::IllegalMove, "ran out");
    assert!(shop.sweep().await, "a revision stretches no stay");
    assert_refused(revise(300).await, ErrorKind::IllegalMove, "revise");
    assert_eq!(shop.get().await.job().unwrap().cents, 100);
}

#[test]
fn a_diagram_shows_timeouts_on_their_edges() {
    let diagram = Billing::MACHINE.mermaid().to_string();
    assert!(diagram.contains("s1 --> s2: after 3d\n"), "{diagram}");
}
