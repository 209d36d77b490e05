//! News that cannot be put in order: how it is listed, and what clears it.

use std::time::Duration;

use lifecycle_core::{
    Action, Effect, EffectOutcome, Lifecycle, Outcome, Reason, Report, States, Tracker,
};
use serde::{Deserialize, Serialize};

use crate::{
    order::{Payment, payment},
    our_moves::{
        Billing, MINUTE,
        Plan::{self, Active, PastDue, Suspended},
        is_listed, plan, refunded, sweep,
    },
    quiet::{Transfer, Wire},
    shop::{DAY, ID, Shop},
    sites::{AnyStore, Site},
};

on_every_store!(
    a_tie_is_listed_until_newer_news,
    a_tie_in_the_other_order_is_listed_until_a_refresh,
    a_tie_is_listed_until_news_of_a_later_attempt,
    last_steps_that_share_a_stamp_are_listed_in_every_order,
    news_within_a_minute_of_our_move_is_listed,
    the_echoes_of_two_quick_moves_leave_nothing_listed,
    a_return_that_nothing_proves_is_listed_and_a_refresh_outlasts_its_redelivery,
    a_dismissed_doubt_is_not_raised_by_a_redelivery,
    a_dismissed_doubt_about_a_total_is_not_raised_by_a_redelivery,
    our_own_later_move_does_not_clear_a_doubt_and_an_amendment_does,
    news_that_an_effect_overrides_is_listed,
    the_news_that_prompted_an_effect_is_not_listed,
    an_effect_that_is_found_late_does_not_undo_later_news,
    news_from_before_an_effect_does_not_undo_it_though_a_report_made_its_move,
    a_total_within_a_minute_of_ours_is_listed_until_ours_is_echoed,
    a_doubt_about_a_total_takes_an_answer_that_has_the_total,
    clearing_a_doubt_leaves_an_earlier_conflict_listed,
    clearing_a_doubt_leaves_a_later_conflict_listed,
    a_conflict_that_was_dismissed_does_not_keep_a_doubt_listed,
    a_doubts_entry_has_the_claim_and_the_sources_time,
    an_answer_outlasts_the_redelivery_of_a_known_sources_newest_number,
    news_from_before_an_answer_does_not_undo_it,
    each_states_total_has_a_doubt_of_its_own,
);

const SECOND: Duration = Duration::from_secs(1);

impl Billing {
    async fn refresh(&self, state: Plan) {
        self.0.refresh(ID, |_| async move { Ok(Report::new(state, "poller")) }).await.unwrap();
    }

    /// Two events with one stamp, which leave it past due.
    async fn tie(&self, order: [Plan; 2]) {
        for state in order {
            self.hear(state, self.now()).await;
        }
    }
}

async fn dismiss<J: Lifecycle>(tracker: &Tracker<J, AnyStore>) {
    let entry = tracker.health().await.unwrap().conflicts().items()[0].entry();
    tracker.dismiss_conflicts(ID, entry, "checked by hand", "support").await.unwrap();
}

async fn a_tie_is_listed_until_newer_news(site: &Site) {
    let billing = Billing::new(site).await;
    billing.tie([PastDue, Active]).await;
    let entries = billing.0.get(ID).await.unwrap().entry_count();
    billing.tie([Active, PastDue]).await;
    billing.hear(Active, billing.now() - SECOND).await;
    assert_eq!(billing.stands().await, (PastDue, true));
    assert_eq!(billing.0.get(ID).await.unwrap().entry_count(), entries);
    billing.hear(PastDue, billing.now() + SECOND).await;
    assert_eq!(billing.stands().await, (PastDue, false));
}

async fn a_tie_in_the_other_order_is_listed_until_a_refresh(site: &Site) {
    let billing = Billing::new(site).await;
    billing.tie([Active, PastDue]).await;
    assert_eq!(billing.stands().await, (PastDue, true));
    billing.refresh(Active).await;
    billing.tie([Active, PastDue]).await;
    assert_eq!(billing.stands().await, (Active, false));
}

async fn a_tie_is_listed_until_news_of_a_later_attempt(site: &Site) {
    let wires = site.tracker();
    for (state, attempt, number, is_in_doubt) in
        [(Transfer::Sent, 1, 5, false), (Transfer::Held, 1, 5, true), (Transfer::Held, 2, 1, false)]
    {
        let report = Report::new(state, "bank").attempt(attempt).sequence(number);
        wires.observe_or_create(ID, &Wire, report).await.unwrap();
        assert_eq!(is_listed(&wires).await, is_in_doubt, "{state:?} in attempt {attempt}");
    }
}

/// The last three steps can come in any order, and the bank logs them in one millisecond.
#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Loan {
    #[lifecycle(tag = 0, initial, to(Approved, Registered, Activated))]
    Finalized,
    #[lifecycle(tag = 1, to(Registered, Activated))]
    Approved,
    #[lifecycle(tag = 2, to(Activated), back(Approved))]
    Registered,
    #[lifecycle(tag = 3, to(Repaid), back(Approved, Registered))]
    Activated,
    #[lifecycle(tag = 4, terminal)]
    Repaid,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "application", states = Loan)]
struct Application;

async fn last_steps_that_share_a_stamp_are_listed_in_every_order(site: &Site) {
    let loans = site.tracker();
    let hear = async |id: &str, state| {
        let report = Report::new(state, "bank").source_time(loans.now());
        loans.observe_or_create(id, &Application, report).await.unwrap();
    };
    let orders = ["012", "021", "102", "120", "201", "210"];
    for order in orders {
        for step in order.bytes() {
            hear(
                order,
                [Loan::Approved, Loan::Registered, Loan::Activated][usize::from(step - b'0')],
            )
            .await;
        }
    }
    assert_eq!(loans.health().await.unwrap().conflicts().total(), 6);

    // What none of them can follow makes their order idle, even with the same stamp.
    for order in orders {
        hear(order, Loan::Repaid).await;
    }
    assert!(!is_listed(&loans).await);
}

async fn news_within_a_minute_of_our_move_is_listed(site: &Site) {
    let billing = Billing::new(site).await;
    billing.command(PastDue).await;
    let moved_at = billing.now();
    site.clock.advance(DAY);
    billing.hear(Active, moved_at - MINUTE - SECOND).await;
    assert_eq!(billing.stands().await, (PastDue, false));
    assert_eq!(billing.hear(Active, moved_at - MINUTE).await, Outcome::Conflict(Reason::Unproven));
    assert_eq!(billing.stands().await, (PastDue, true));
    assert!(billing.hear(Suspended, moved_at + MINUTE).await.is_applied());
    assert_eq!(billing.stands().await, (Suspended, true));
    billing.hear(Active, moved_at + MINUTE + SECOND).await;
    assert_eq!(billing.stands().await, (Active, false));
}

async fn the_echoes_of_two_quick_moves_leave_nothing_listed(site: &Site) {
    let billing = Billing::new(site).await;
    billing.command(PastDue).await;
    site.clock.advance(SECOND);
    billing.command(Active).await;
    billing.hear(PastDue, billing.now() - SECOND).await;
    billing.hear(Active, billing.now()).await;
    assert_eq!(billing.stands().await, (Active, false));
}

async fn a_return_that_nothing_proves_is_listed_and_a_refresh_outlasts_its_redelivery(site: &Site) {
    let billing = Billing::new(site).await;
    billing.command(PastDue).await;
    billing.observe(Report::new(Active, "provider")).await;
    assert_eq!(billing.stands().await, (PastDue, false), "it had no stamp");
    let active = || billing.observe(Report::new(Active, "provider").sequence(7));
    active().await;
    assert_eq!(billing.stands().await, (PastDue, true));
    billing.refresh(PastDue).await;
    active().await;
    assert_eq!(billing.stands().await, (PastDue, false));
}

async fn a_dismissed_doubt_is_not_raised_by_a_redelivery(site: &Site) {
    let billing = Billing::new(site).await;
    billing.tie([PastDue, Active]).await;
    dismiss(&billing.0).await;
    billing.tie([PastDue, Active]).await;
    assert_eq!(billing.stands().await, (PastDue, false));
    site.clock.advance(SECOND);
    billing.tie([PastDue, Active]).await;
    assert_eq!(billing.stands().await, (PastDue, true));
}

async fn a_dismissed_doubt_about_a_total_is_not_raised_by_a_redelivery(site: &Site) {
    let shop = Shop::paid(site).await;
    tied_totals(&shop).await;
    dismiss(&shop.orders).await;
    shop.observe(refunded(3500, shop.orders.now())).await;
    assert_eq!(shop.refunds().await, (2000, false));
}

async fn our_own_later_move_does_not_clear_a_doubt_and_an_amendment_does(site: &Site) {
    let billing = Billing::new(site).await;
    billing.tie([PastDue, Active]).await;
    site.clock.advance(7 * DAY);
    sweep(&billing.0).await;
    assert_eq!(billing.stands().await, (Suspended, true));
    assert!(billing.0.get(ID).await.unwrap().needs_refresh());
    billing.0.update(ID, |op| op.amend(Active, "it was paid", "support")).await.unwrap();
    assert_eq!(billing.stands().await, (Active, false));
    assert!(!billing.0.get(ID).await.unwrap().needs_refresh());
}

const COLLECT: Effect<(), Plan> =
    Effect::new("collect").during::<plan::PastDue>().then::<plan::Active>();

/// How it stands once a payment is found to have worked, if the provider suspended the customer
/// this long after it was sent.
async fn suspended_during_a_payment(site: &Site, after: Duration) -> (Plan, bool) {
    let billing = Billing::new(site).await;
    billing.command(PastDue).await;
    site.clock.advance(DAY);
    billing.0.update(ID, |op| op.begin_effect(&COLLECT, &(), "dunning").map(drop)).await.unwrap();
    site.clock.advance(after);
    billing.hear(Suspended, billing.now()).await;
    site.clock.advance(DAY);
    sweep(&billing.0).await;
    let found = EffectOutcome::Succeeded(());
    billing.0.update(ID, |op| op.reconcile_effect(&COLLECT, &found, "probe")).await.unwrap();
    billing.stands().await
}

async fn news_that_an_effect_overrides_is_listed(site: &Site) {
    assert_eq!(suspended_during_a_payment(site, 3 * MINUTE).await, (Active, true));
}

async fn the_news_that_prompted_an_effect_is_not_listed(site: &Site) {
    let billing = Billing::new(site).await;
    for _ in 0..2 {
        site.clock.advance(DAY);
        billing.hear(PastDue, billing.now()).await;
    }
    billing.0.update(ID, |op| op.begin_effect(&COLLECT, &(), "dunning").map(drop)).await.unwrap();
    let paid = EffectOutcome::Succeeded(());
    billing.0.update(ID, |op| op.finish_effect(&COLLECT, &paid, "dunning")).await.unwrap();
    assert_eq!(billing.stands().await, (Active, false));
}

async fn an_effect_that_is_found_late_does_not_undo_later_news(site: &Site) {
    assert_eq!(suspended_during_a_payment(site, 7 * MINUTE).await, (Suspended, false));
}

async fn news_from_before_an_effect_does_not_undo_it_though_a_report_made_its_move(site: &Site) {
    let billing = Billing::new(site).await;
    let first = billing.now();
    billing.hear(PastDue, first).await;
    site.clock.advance(DAY);
    billing.0.update(ID, |op| op.begin_effect(&COLLECT, &(), "dunning").map(drop)).await.unwrap();
    billing.hear(Active, first + 5 * MINUTE).await;
    let paid = EffectOutcome::Succeeded(());
    billing.0.update(ID, |op| op.finish_effect(&COLLECT, &paid, "dunning")).await.unwrap();
    billing.hear(PastDue, first + 10 * MINUTE).await;
    assert_eq!(billing.stands().await, (Active, false));
}

async fn a_total_within_a_minute_of_ours_is_listed_until_ours_is_echoed(site: &Site) {
    let shop = Shop::paid(site).await;
    let first = shop.refund("a", 2000).await;
    site.clock.advance(SECOND);
    let second = shop.refund("b", 3500).await;
    shop.observe(refunded(2000, first)).await;
    assert_eq!(shop.refunds().await, (2000, true));
    shop.observe(refunded(3500, second)).await;
    assert_eq!(shop.refunds().await, (3500, false));
}

async fn a_doubt_about_a_total_takes_an_answer_that_has_the_total(site: &Site) {
    let shop = Shop::paid(site).await;
    let tie = async || {
        for total in [2000, 3500] {
            shop.observe(refunded(total, shop.orders.now())).await;
        }
    };
    tie().await;
    let answer = || Report::new(Payment::Refunded, "poller");
    shop.orders.refresh(ID, |_| async { Ok(answer()) }).await.unwrap();
    assert_eq!(shop.refunds().await, (2000, true));
    let whole = answer().data::<payment::Refunded>(&3500);
    shop.orders.refresh(ID, |_| async { Ok(whole) }).await.unwrap();
    tie().await;
    assert_eq!(shop.refunds().await, (3500, false));
}

/// The state that the listed entry claims.
async fn claimed(shop: &Shop) -> Option<Payment> {
    shop.orders.health().await.unwrap().conflicts().items().first().map(|it| it.claimed())
}

async fn stray_ending(shop: &Shop) {
    let outcome = shop.observe(Report::new(Payment::Expired, "provider")).await;
    assert_eq!(outcome, Outcome::Conflict(Reason::NoPath));
}

async fn tied_totals(shop: &Shop) {
    for total in [2000, 3500] {
        shop.observe(refunded(total, shop.orders.now())).await;
    }
    assert_eq!(claimed(shop).await, Some(Payment::Refunded));
}

async fn newer_total(shop: &Shop) {
    shop.observe(refunded(4000, shop.orders.now() + SECOND)).await;
    assert!(!shop.get().await.needs_refresh());
}

async fn clearing_a_doubt_leaves_an_earlier_conflict_listed(site: &Site) {
    let shop = Shop::paid(site).await;
    stray_ending(&shop).await;
    tied_totals(&shop).await;
    newer_total(&shop).await;
    assert_eq!(claimed(&shop).await, Some(Payment::Expired));
}

async fn clearing_a_doubt_leaves_a_later_conflict_listed(site: &Site) {
    let shop = Shop::paid(site).await;
    tied_totals(&shop).await;
    stray_ending(&shop).await;
    newer_total(&shop).await;
    assert_eq!(claimed(&shop).await, Some(Payment::Expired));
    assert_eq!(shop.entries(Action::Conflict).await.len(), 2);
}

async fn a_conflict_that_was_dismissed_does_not_keep_a_doubt_listed(site: &Site) {
    let shop = Shop::paid(site).await;
    for attempt in [1, 2] {
        shop.observe(Report::new(Payment::Expired, "provider").attempt(attempt)).await;
        dismiss(&shop.orders).await;
    }
    tied_totals(&shop).await;
    newer_total(&shop).await;
    assert_eq!(claimed(&shop).await, None);
}

async fn a_doubts_entry_has_the_claim_and_the_sources_time(site: &Site) {
    let billing = Billing::new(site).await;
    let dated = billing.now();
    billing.hear(PastDue, dated).await;
    site.clock.advance(DAY);
    billing.hear(Active, dated).await;
    let entry = billing.0.get_with_history(ID).await.unwrap().history().last().unwrap();
    assert_eq!((entry.conflict(), entry.source_time()), (Some((Active, 1)), Some(dated)));
    assert!(entry.text().unwrap().contains("the same stamp"), "{entry:?}");
}

async fn an_answer_outlasts_the_redelivery_of_a_known_sources_newest_number(site: &Site) {
    let billing = Billing::new(site).await;
    let active = |number| billing.observe(Report::new(Active, "provider").sequence(number));
    active(5).await;
    billing.command(PastDue).await;
    active(7).await;
    assert_eq!(billing.stands().await, (PastDue, true));
    billing.refresh(PastDue).await;
    active(7).await;
    assert_eq!(billing.stands().await, (PastDue, false));
    assert!(active(8).await.is_applied());
}

async fn news_from_before_an_answer_does_not_undo_it(site: &Site) {
    let billing = Billing::new(site).await;
    billing.hear(PastDue, billing.now()).await;
    site.clock.advance(2 * DAY);
    billing.refresh(PastDue).await;
    billing.hear(Active, billing.now() - DAY).await;
    assert_eq!(billing.stands().await, (PastDue, false));
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Takings {
    #[lifecycle(tag = 0, initial, to(Captured))]
    Authorized,
    #[lifecycle(tag = 1, to(Refunded, Closed), data(ty = u64, latest))]
    Captured,
    #[lifecycle(tag = 2, to(Closed), data(ty = u64, latest))]
    Refunded,
    #[lifecycle(tag = 3, terminal)]
    Closed,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "sale", states = Takings)]
struct Sale;

async fn each_states_total_has_a_doubt_of_its_own(site: &Site) {
    let sales = site.tracker();
    let report = |state, number| Report::new(state, "provider").sequence(number);
    let captured =
        |number, total| report(Takings::Captured, number).data::<takings::Captured>(&total);
    let refunded =
        |number, total| report(Takings::Refunded, number).data::<takings::Refunded>(&total);
    for (news, is_in_doubt) in [
        (captured(1, 5000), false),
        (captured(1, 9000), true),
        (refunded(3, 1000), true),
        (refunded(3, 2000), true),
        (refunded(4, 2500), true),
        (captured(2, 9500), false),
    ] {
        sales.observe_or_create(ID, &Sale, news).await.unwrap();
        assert_eq!(is_listed(&sales).await, is_in_doubt);
    }
}
