//! Dated news against our own commands, timeouts and effects.

use std::time::Duration;

use lifecycle_core::{
    By, ClaimOutcome, Effect, EffectOutcome, Lifecycle, Outcome, Pause, Reason, Report, Search,
    State, States, Timestamp, Tracker,
};
use serde::{Deserialize, Serialize};

use self::Plan::{Active, Ended, PastDue, Suspended};
use crate::{
    order::{Order, Payment, payment, refund},
    shop::{DAY, ID, Shop},
    sites::{AnyStore, Site},
};

on_every_store!(
    news_from_after_a_timeout_undoes_it,
    late_news_that_would_have_prevented_a_timeout_is_listed,
    late_news_that_the_state_was_left_starts_its_time_again,
    a_timeout_counts_from_when_it_fell_due_and_not_from_the_sweep,
    news_from_after_a_command_takes_a_back_edge,
    news_from_before_a_command_is_stale,
    a_command_still_counts_once_another_source_has_moved_it,
    a_command_that_a_fast_clock_dated_does_not_silence_the_news,
    a_number_that_we_had_before_a_command_does_not_undo_it,
    news_that_outlives_our_ending_is_a_conflict,
    news_from_after_an_amendment_applies_and_from_before_it_does_not,
    a_late_total_does_not_undo_two_refunds,
    an_old_total_that_comes_during_a_refund_does_not_outrank_it,
    a_failure_from_before_our_retry_is_stale,
    a_completion_from_before_a_release_still_counts,
    standard_work_goes_by_our_moves_across_a_spell_of_unknown,
    a_bare_running_keeps_the_work_alive,
    a_bare_running_counts_after_six_hours_if_the_job_has_no_silence,
    a_bare_running_is_a_sign_of_life_during_a_callback_wait,
);

pub const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

#[derive(States, Clone, Copy, Debug, PartialEq)]
pub enum Plan {
    #[lifecycle(tag = 0, initial, to(PastDue, Ended))]
    Active,
    #[lifecycle(tag = 1, to(Suspended, Ended), back(Active), after(7d, to = Suspended))]
    PastDue,
    #[lifecycle(tag = 2, to(Ended, WrittenOff), back(Active))]
    Suspended,
    #[lifecycle(tag = 3, terminal)]
    Ended,
    #[lifecycle(tag = 4, terminal)]
    WrittenOff,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "customer", states = Plan)]
pub struct Customer;

pub struct Billing(pub Tracker<Customer, AnyStore>);

impl Billing {
    pub async fn new(site: &Site) -> Self {
        let tracker = site.tracker();
        tracker.create(ID, &Customer, "api").await.unwrap();
        Self(tracker)
    }

    pub fn now(&self) -> Timestamp {
        self.0.now()
    }

    pub async fn command(&self, to: Plan) {
        self.0.update(ID, |op| op.move_to(to, "dunning")).await.unwrap();
    }

    pub async fn observe(&self, report: Report<'_, Customer>) -> Outcome {
        self.0.observe(ID, report).await.unwrap().into_value()
    }

    pub async fn hear(&self, state: Plan, dated: Timestamp) -> Outcome {
        self.observe(Report::new(state, "provider").source_time(dated)).await
    }

    /// Its state, and whether it is listed.
    pub async fn stands(&self) -> (Plan, bool) {
        (self.0.get(ID).await.unwrap().state(), is_listed(&self.0).await)
    }
}

pub async fn sweep<J: Lifecycle>(tracker: &Tracker<J, AnyStore>) {
    assert!(tracker.sweep("sweeper").await.unwrap().failures().is_empty());
}

pub async fn is_listed<J: Lifecycle>(tracker: &Tracker<J, AnyStore>) -> bool {
    let found = tracker.search(&Search::oldest().conflicted(), None, 9).await.unwrap();
    let total = tracker.health().await.unwrap().conflicts().total();
    assert_eq!(total, found.operations().len() as u64);
    total > 0
}

async fn news_from_after_a_timeout_undoes_it(site: &Site) {
    let billing = Billing::new(site).await;
    for _month in 0..2 {
        billing.hear(PastDue, billing.now()).await;
        site.clock.advance(7 * DAY);
        sweep(&billing.0).await;
        assert_eq!(billing.stands().await, (Suspended, false));
        site.clock.advance(2 * DAY);
        assert_eq!(
            billing.hear(Active, billing.now()).await,
            Outcome::Applied(Reason::FreshEvidence)
        );
        assert_eq!(billing.stands().await, (Active, false));
        site.clock.advance(21 * DAY);
    }
}

async fn a_timeout_counts_from_when_it_fell_due_and_not_from_the_sweep(site: &Site) {
    let billing = Billing::new(site).await;
    billing.command(PastDue).await;
    site.clock.advance(9 * DAY);
    sweep(&billing.0).await;
    billing.hear(Active, billing.now() - DAY).await;
    assert_eq!(billing.stands().await, (Active, false));
}

async fn news_from_after_a_command_takes_a_back_edge(site: &Site) {
    let billing = Billing::new(site).await;
    billing.command(PastDue).await;
    for expected in ["applied", "confirmed"] {
        site.clock.advance(HOUR);
        assert_eq!(billing.hear(Active, billing.now()).await.name(), expected);
        assert_eq!(billing.stands().await, (Active, false));
    }
}

async fn news_from_before_a_command_is_stale(site: &Site) {
    let billing = Billing::new(site).await;
    billing.command(PastDue).await;
    site.clock.advance(3 * DAY);
    billing.command(Active).await;
    assert_eq!(billing.hear(PastDue, billing.now() - 2 * DAY).await.name(), "stale");
    assert_eq!(billing.stands().await, (Active, false));
    assert!(billing.hear(Ended, billing.now() - DAY).await.is_applied());
}

async fn a_command_still_counts_once_another_source_has_moved_it(site: &Site) {
    let billing = Billing::new(site).await;
    billing.command(PastDue).await;
    let before = billing.now() - HOUR;
    site.clock.advance(HOUR);
    billing.observe(Report::new(Active, "bank").source("bank").source_time(billing.now())).await;
    assert_eq!(billing.hear(Suspended, before).await.name(), "stale");
    assert_eq!(billing.stands().await, (Active, false));
}

async fn a_command_that_a_fast_clock_dated_does_not_silence_the_news(site: &Site) {
    let billing = Billing::new(site).await;
    let fast = By::new("dunning").at(billing.now() + 40 * DAY);
    billing.0.update(ID, |op| op.move_to(PastDue, &fast)).await.unwrap();
    site.clock.advance(DAY);
    billing.hear(Active, billing.now()).await;
    assert_eq!(billing.stands().await, (PastDue, true));
}

async fn a_number_that_we_had_before_a_command_does_not_undo_it(site: &Site) {
    let billing = Billing::new(site).await;
    let past_due = |number| billing.observe(Report::new(PastDue, "provider").sequence(number));
    past_due(5).await;
    billing.command(Active).await;
    assert_eq!(past_due(5).await, Outcome::Stale(Reason::OldStamp));
    assert!(past_due(6).await.is_applied());
}

async fn news_that_outlives_our_ending_is_a_conflict(site: &Site) {
    let billing = Billing::new(site).await;
    billing.command(Ended).await;
    assert_eq!(billing.hear(Active, billing.now()).await, Outcome::Stale(Reason::AlreadyEnded));
    site.clock.advance(30 * DAY);
    assert_eq!(billing.hear(Active, billing.now()).await, Outcome::Conflict(Reason::AlreadyEnded));
}

async fn news_from_after_an_amendment_applies_and_from_before_it_does_not(site: &Site) {
    let billing = Billing::new(site).await;
    billing.hear(PastDue, billing.now()).await;
    site.clock.advance(DAY);
    billing.0.update(ID, |op| op.amend(Active, "paid by cheque", "support")).await.unwrap();
    assert_eq!(billing.hear(Ended, billing.now() - HOUR).await, Outcome::Stale(Reason::Amended));
    site.clock.advance(DAY);
    billing.observe(Report::new(PastDue, "bank").source("bank").source_time(billing.now())).await;
    assert_eq!(billing.stands().await, (PastDue, false));
}

pub fn refunded(total: u64, dated: Timestamp) -> Report<'static, Order> {
    Report::new(Payment::Refunded, "provider").source_time(dated).data::<payment::Refunded>(&total)
}

impl Shop {
    pub async fn paid(site: &Site) -> Self {
        let shop = Self::authorized(site).await;
        shop.capture().await.unwrap();
        shop
    }

    /// Returns when it was done.
    pub async fn refund(&self, name: &str, total: u64) -> Timestamp {
        let call = |_| async move { Ok(total) };
        self.orders.effect(ID, &refund(name), &(), call, "support").await.unwrap();
        self.orders.now()
    }

    /// The total refunded, and whether the order is listed.
    pub async fn refunds(&self) -> (u64, bool) {
        (
            self.get().await.data::<payment::Refunded>().unwrap().unwrap(),
            is_listed(&self.orders).await,
        )
    }
}

async fn a_late_total_does_not_undo_two_refunds(site: &Site) {
    let shop = Shop::paid(site).await;
    let first = shop.refund("a", 2000).await;
    site.clock.advance(HOUR);
    let second = shop.refund("b", 3500).await;
    for report in [refunded(2000, first), refunded(3500, second)] {
        shop.observe(report).await;
        assert_eq!(shop.refunds().await, (3500, false));
    }
    site.clock.advance(2 * HOUR);
    shop.command(Payment::Closed).await.unwrap();
    shop.observe(refunded(4000, second + HOUR)).await;
    assert_eq!(shop.refunds().await, (4000, false), "a move with no data outranked a newer total");
}

async fn an_old_total_that_comes_during_a_refund_does_not_outrank_it(site: &Site) {
    let shop = Shop::paid(site).await;
    let (effect, earlier): (Effect<u64, _>, _) = (refund("b"), shop.orders.now());
    site.clock.advance(HOUR);
    shop.orders.update(ID, |op| op.begin_effect(&effect, &(), "support").map(drop)).await.unwrap();
    shop.observe(refunded(2000, earlier)).await;
    let done = EffectOutcome::Succeeded(3500);
    shop.orders.update(ID, |op| op.finish_effect(&effect, &done, "support")).await.unwrap();
    assert_eq!(shop.refunds().await, (3500, false));
}

#[test]
fn a_machine_is_strict_unless_it_says_otherwise() {
    #[derive(States, Debug, PartialEq)]
    #[lifecycle(strict = false)]
    enum Lax {
        #[lifecycle(tag = 0, initial, to(Paid, Expired))]
        Pending,
        #[lifecycle(tag = 1, to(Closed))]
        Paid,
        #[lifecycle(tag = 2, terminal)]
        Closed,
        #[lifecycle(tag = 3, terminal)]
        Expired,
    }

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "lax", states = Lax)]
    struct LaxOrder;

    let mut op = Customer.accept(ID, "api").unwrap().erase();
    op.observe(Report::new(Plan::WrittenOff, "provider")).unwrap();
    assert_eq!(op.state(), Plan::WrittenOff, "a path leads there");

    let mut op = LaxOrder.accept(ID, "api").unwrap().erase();
    for state in [Lax::Paid, Lax::Expired] {
        assert!(op.observe(Report::new(state, "provider")).unwrap().is_applied());
    }
    assert!(Lax::Paid.advance(Lax::Expired));
}

#[test]
fn a_stray_ending_does_not_close_a_paid_order() {
    #[derive(States, Debug, PartialEq)]
    enum Basket {
        #[lifecycle(tag = 0, initial, to(Paid, Expired))]
        Pending,
        #[lifecycle(tag = 1, to(Closed))]
        Paid,
        #[lifecycle(tag = 2, terminal)]
        Closed,
        #[lifecycle(tag = 3, terminal)]
        Expired,
    }

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "purchase", states = Basket)]
    struct Purchase;

    let mut op = Purchase.accept(ID, "api").unwrap().erase();
    op.move_to(Basket::Paid, "checkout").unwrap();
    let outcome = op.observe(Report::new(Basket::Expired, "provider")).unwrap();
    assert_eq!((outcome, op.state()), (Outcome::Conflict(Reason::NoPath), Basket::Paid));
    assert!(!Basket::Paid.advance(Basket::Expired));
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "render")]
struct Render;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "transcode", deadlines(silence = 1h))]
struct Transcode;

async fn started<J: Lifecycle<State = State>>(site: &Site, job: J) -> Tracker<J, AnyStore> {
    let jobs = site.tracker();
    jobs.observe_or_create(ID, &job, Report::new(State::Running, "provider")).await.unwrap();
    jobs
}

async fn hear<J: Lifecycle<State = State>>(
    jobs: &Tracker<J, AnyStore>,
    state: State,
    dated: impl Into<Option<Timestamp>>,
) -> Outcome {
    jobs.observe(ID, Report::new(state, "provider").source_time(dated)).await.unwrap().into_value()
}

async fn a_failure_from_before_our_retry_is_stale(site: &Site) {
    let jobs = started(site, Render).await;
    let failed_at = jobs.now();
    site.clock.advance(HOUR);
    jobs.update(ID, |op| op.retry("watchdog")).await.unwrap();
    let stale = Outcome::Stale(Reason::EarlierAttempt);
    assert_eq!(hear(&jobs, State::Failed, failed_at).await, stale);

    // Later moves of the new attempt hide neither when it was opened, nor its own failure.
    site.clock.advance(HOUR);
    jobs.update(ID, |op| op.start("api")).await.unwrap();
    let mut capped = jobs.get_with_history(ID).await.unwrap();
    capped.cap_history(0);
    let mut capped =
        lifecycle_core::Operation::<Render>::from_bytes(&capped.to_bytes().unwrap()).unwrap();
    let report =
        Report::new(State::Failed, By::new("provider").at(jobs.now())).source_time(failed_at);
    assert_eq!(capped.observe(&report).unwrap(), stale);
    assert_eq!(capped.refresh(&report).unwrap(), stale);
    assert_eq!(hear(&jobs, State::Failed, failed_at).await, stale);
    assert!(hear(&jobs, State::Failed, jobs.now() - 30 * MINUTE).await.is_applied());
}

async fn a_completion_from_before_a_release_still_counts(site: &Site) {
    let jobs = site.tracker();
    jobs.create(ID, &Render, "api").await.unwrap();
    let claimed = jobs.update(ID, |op| op.claim("worker-1")).await.unwrap().into_value();
    let ClaimOutcome::Claimed(claim) = claimed else { panic!("{claimed:?}") };
    let completed_at = jobs.now();
    site.clock.advance(2 * MINUTE);
    jobs.update(ID, |op| op.with_claim(&claim, |op| op.release("worker-1"))).await.unwrap();
    assert!(hear(&jobs, State::Completed, completed_at).await.is_applied());
}

async fn standard_work_goes_by_our_moves_across_a_spell_of_unknown(site: &Site) {
    let jobs = site.tracker();
    jobs.create(ID, &Transcode, "api").await.unwrap();
    jobs.update(ID, |op| op.start("api")).await.unwrap();
    let started_at = jobs.now();
    site.clock.advance(2 * HOUR);
    sweep(&jobs).await;
    assert_eq!(jobs.get(ID).await.unwrap().state(), State::Unknown);
    assert_eq!(hear(&jobs, State::AwaitingApproval, started_at - HOUR).await.name(), "stale");
    assert!(hear(&jobs, State::AwaitingApproval, started_at + 30 * MINUTE).await.is_applied());
}

async fn a_bare_running_keeps_the_work_alive(site: &Site) {
    let jobs = started(site, Transcode).await;
    let stands_after = async |wait| {
        site.clock.advance(wait);
        sweep(&jobs).await;
        jobs.get(ID).await.unwrap().state()
    };
    for _ in 0..9 {
        assert_eq!(stands_after(20 * MINUTE).await, State::Running);
        assert_eq!(hear(&jobs, State::Running, None).await.name(), "confirmed");
    }
    site.clock.advance(14 * MINUTE);
    assert_eq!(hear(&jobs, State::Running, None).await, Outcome::Duplicate(Reason::SameState));
    assert_eq!(stands_after(46 * MINUTE).await, State::Unknown);
    assert!(hear(&jobs, State::Running, None).await.is_applied());
    assert_eq!(stands_after(59 * MINUTE).await, State::Running);
}

async fn a_bare_running_counts_after_six_hours_if_the_job_has_no_silence(site: &Site) {
    let jobs = started(site, Render).await;
    for (wait, expected) in [(6 * HOUR - MINUTE, "duplicate"), (MINUTE, "confirmed")] {
        site.clock.advance(wait);
        assert_eq!(hear(&jobs, State::Running, None).await.name(), expected);
    }
    assert_eq!(jobs.get(ID).await.unwrap().updated_at(), jobs.now());
}

async fn a_bare_running_is_a_sign_of_life_during_a_callback_wait(site: &Site) {
    let jobs = started(site, Transcode).await;
    jobs.update(ID, |op| op.pause(Pause::callback().timeout(HOUR), "api")).await.unwrap();
    for (wait, expected) in [(MINUTE, "duplicate"), (19 * MINUTE, "confirmed")] {
        site.clock.advance(wait);
        assert_eq!(hear(&jobs, State::Running, None).await.name(), expected);
    }
    assert_eq!(jobs.get(ID).await.unwrap().updated_at(), jobs.now());
    site.clock.advance(HOUR);
    sweep(&jobs).await;
    assert!(hear(&jobs, State::Running, None).await.is_applied());
    assert_eq!(jobs.get(ID).await.unwrap().state(), State::AwaitingApproval);
}

async fn late_news_that_would_have_prevented_a_timeout_is_listed(site: &Site) {
    let billing = Billing::new(site).await;
    billing.hear(PastDue, billing.now()).await;
    site.clock.advance(7 * DAY + HOUR);
    sweep(&billing.0).await;
    billing.hear(PastDue, billing.now() - DAY).await;
    assert_eq!(billing.stands().await, (Suspended, false));
    billing.hear(Active, billing.now() - 2 * HOUR).await;
    assert_eq!(billing.stands().await, (Suspended, true));
}

async fn late_news_that_the_state_was_left_starts_its_time_again(site: &Site) {
    let billing = Billing::new(site).await;
    let first = billing.now();
    billing.hear(PastDue, first).await;
    site.clock.advance(6 * DAY);
    billing.hear(PastDue, billing.now()).await;
    billing.hear(PastDue, first + DAY).await;
    assert_eq!(billing.0.get(ID).await.unwrap().due_at(), Some(first + 7 * DAY), "it never left");
    for outcome in [Outcome::Confirmed(Reason::FreshEvidence), Outcome::Stale(Reason::OldStamp)] {
        assert_eq!(billing.hear(Active, first + DAY).await, outcome);
    }
    assert_eq!(billing.0.get(ID).await.unwrap().due_at(), Some(first + 13 * DAY));
}
