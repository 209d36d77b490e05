//! What a registry asks the provider when its webhooks are lost.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use lifecycle_core::{
    Action, Lifecycle, MemoryStore, Outcome, Reason, Registry, Report, Search, State, States,
    Tracker, health::Obstacle, testing,
};
use serde::{Deserialize, Serialize};

use crate::{
    our_moves::{MINUTE, is_listed, sweep},
    shop::{DAY, ID},
    sites::{AnyStore, START, Site},
    wrong_dates::{Charge, Pay},
};

on_every_store!(
    a_paid_charge_whose_webhook_was_lost_is_not_canceled,
    an_answer_of_the_same_state_lets_the_timeout_fire,
    a_timeout_waits_for_a_provider_that_is_down_and_is_listed,
    another_host_takes_over_a_wait,
    a_wait_lapses_once_no_host_can_ask,
    a_provider_need_not_know_of_our_timeouts,
    a_provider_need_not_know_of_our_states,
    an_answer_takes_a_back_edge_to_the_state_that_timed_out,
    an_answer_of_a_later_attempt_is_news,
    an_answer_of_an_earlier_attempt_lets_the_timeout_fire,
    a_confirmation_does_not_mean_that_the_provider_knows_our_state,
    an_overdue_state_is_asked_about_each_day,
    quiet_work_is_asked_about_and_never_unknown,
    work_for_later_and_work_of_our_own_is_not_asked_about,
    health_does_not_ask_for_a_worker_when_the_provider_has_the_work,
    a_long_walk_is_followed_by_a_rest,
);

pub const HOUR: Duration = Duration::from_hours(1);

/// A registry, and the provider that its `refresh` asks.
pub struct Host<J: Lifecycle> {
    pub tracker: Tracker<J, AnyStore>,
    registry: Registry,
    /// `None` while the provider is down.
    truth: Arc<Mutex<Option<J::State>>>,
    asked: Arc<AtomicUsize>,
}

impl<J: Lifecycle<State: Copy + Send> + Send + Sync + 'static> Host<J> {
    pub fn new(site: &Site, truth: Option<J::State>) -> Self {
        let (tracker, mut registry) = (site.tracker::<J>(), Registry::new());
        let (truth, asked) = (Arc::new(Mutex::new(truth)), Arc::new(AtomicUsize::new(0)));
        let provider = (truth.clone(), asked.clone());
        registry.add(&tracker).unwrap().refresh(move |_| async move {
            provider.1.fetch_add(1, SeqCst);
            let state = *provider.0.lock().unwrap();
            Ok(Report::new(state.ok_or("the provider is down")?, "poller"))
        });
        Self { tracker, registry, truth, asked }
    }

    pub fn learns(&self, state: J::State) {
        *self.truth.lock().unwrap() = Some(state);
    }

    /// Makes a pass after this long. Gives the state, and how often the provider has been asked.
    pub async fn after(&self, site: &Site, time: Duration) -> (J::State, usize) {
        site.clock.advance(time);
        let is_down = self.truth.lock().unwrap().is_none();
        self.registry.run_once("host", |error| assert!(is_down, "{error}")).await;
        (self.tracker.get(ID).await.unwrap().state(), self.asked.load(SeqCst))
    }

    async fn overdue(&self) -> usize {
        let found = self.tracker.search(&Search::oldest().overdue(), None, 9).await.unwrap();
        let listed = self.tracker.health().await.unwrap().missed_deadlines().items().len();
        assert_eq!(found.operations().len(), listed);
        listed
    }

    async fn actions(&self) -> Vec<Action> {
        let operation = self.tracker.get_with_history(ID).await.unwrap();
        operation.history().map(|entry| entry.action()).collect()
    }
}

pub async fn pending(site: &Site, truth: Option<Pay>) -> Host<Charge> {
    let host = Host::new(site, truth);
    host.tracker.create(ID, &Charge, "api").await.unwrap();
    host
}

async fn a_paid_charge_whose_webhook_was_lost_is_not_canceled(site: &Site) {
    let host = pending(site, Some(Pay::Paid)).await;
    assert_eq!(host.after(site, DAY - MINUTE).await, (Pay::Pending, 0));
    assert_eq!(host.after(site, 30 * DAY).await, (Pay::Paid, 1));
    assert_eq!(host.after(site, DAY - MINUTE).await, (Pay::Paid, 1));
    assert_eq!(host.overdue().await, 0);
}

async fn an_answer_of_the_same_state_lets_the_timeout_fire(site: &Site) {
    let host = pending(site, Some(Pay::Pending)).await;
    assert_eq!(host.after(site, DAY + MINUTE).await, (Pay::Canceled, 1));
    assert_eq!(host.actions().await, [Action::Accept, Action::Timeout]);
    let charge = host.tracker.get_with_history(ID).await.unwrap();
    assert_eq!(charge.history().last().unwrap().timeout_at(), Some(START + DAY));
}

async fn a_timeout_waits_for_a_provider_that_is_down_and_is_listed(site: &Site) {
    let host = pending(site, None).await;
    assert_eq!((host.after(site, DAY).await, host.overdue().await), ((Pay::Pending, 1), 0));
    assert_eq!((host.after(site, 5 * MINUTE).await, host.overdue().await), ((Pay::Pending, 2), 1));
    let late = Report::new(Pay::Pending, "provider").source_time(START);
    host.tracker.observe(ID, late).await.unwrap();
    assert_eq!(host.after(site, 9 * DAY).await, (Pay::Pending, 3), "a webhook is no answer");
    assert_eq!(host.tracker.health().await.unwrap().due_for_sweep(), 0);
    host.learns(Pay::Paid);
    assert_eq!((host.after(site, HOUR).await, host.overdue().await), ((Pay::Paid, 4), 0));
}

async fn another_host_takes_over_a_wait(site: &Site) {
    let (cut_off, other) =
        (pending(site, None).await, Host::<Charge>::new(site, Some(Pay::Pending)));
    cut_off.after(site, DAY).await;
    assert_eq!(other.after(site, MINUTE).await, (Pay::Canceled, 1));
    assert_eq!(cut_off.after(site, MINUTE).await, (Pay::Canceled, 1));
}

async fn a_wait_lapses_once_no_host_can_ask(site: &Site) {
    let host = pending(site, None).await;
    host.after(site, DAY).await;
    for expected in [Pay::Pending, Pay::Canceled] {
        site.clock.advance(HOUR / 2);
        sweep(&host.tracker).await;
        assert_eq!(host.tracker.get(ID).await.unwrap().state(), expected);
    }
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
pub enum Dunning {
    #[lifecycle(tag = 0, initial, to(PastDue))]
    Active,
    #[lifecycle(tag = 1, to(Suspended), back(Active), after(7d, to = Suspended))]
    PastDue,
    #[lifecycle(tag = 2, to(Ended), back(Active), after(30d, to = Ended))]
    Suspended,
    #[lifecycle(tag = 3, terminal)]
    Ended,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "account", states = Dunning)]
pub struct Account;

async fn a_provider_need_not_know_of_our_timeouts(site: &Site) {
    let host = Host::new(site, Some(Dunning::PastDue));
    let report = Report::new(Dunning::PastDue, "provider");
    host.tracker.observe_or_create(ID, &Account, report).await.unwrap();
    assert_eq!(host.after(site, 7 * DAY).await, (Dunning::Suspended, 0));
    host.learns(Dunning::Active);
    assert_eq!(host.after(site, 30 * DAY).await, (Dunning::Active, 1));

    host.learns(Dunning::PastDue);
    host.tracker.update(ID, |op| op.move_to(Dunning::PastDue, "billing")).await.unwrap();
    assert_eq!(host.after(site, 37 * DAY).await, (Dunning::Ended, 2));
    assert!(!is_listed(&host.tracker).await);
}

async fn a_provider_need_not_know_of_our_states(site: &Site) {
    let host = pending(site, Some(Pay::Paid)).await;
    host.tracker.observe(ID, Report::new(Pay::Paid, "provider")).await.unwrap();
    host.tracker.update(ID, |op| op.move_to(Pay::Shipped, "warehouse")).await.unwrap();
    assert_eq!(host.after(site, 30 * DAY).await, (Pay::Closed, 1));
    assert!(!is_listed(&host.tracker).await);
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Term {
    #[lifecycle(tag = 0, initial, to(Lapsed, Stalled, Noted), after(30d, to = Lapsed))]
    Live,
    #[lifecycle(tag = 1, to(Ended), back(Live), after(7d, to = Ended))]
    Lapsed,
    #[lifecycle(tag = 2, to(Parked), after(1d, to = Parked))]
    Stalled,
    #[lifecycle(tag = 3, to(Ended), retry(Stalled), after(1d, to = Ended))]
    Parked,
    #[lifecycle(tag = 4, to(Ended), overdue = 1m)]
    Noted,
    #[lifecycle(tag = 5, terminal)]
    Ended,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "policy", states = Term)]
struct Policy;

async fn policy_after(site: &Site, moves: &[Term]) -> Host<Policy> {
    let host = Host::new(site, None);
    host.tracker.create(ID, &Policy, "api").await.unwrap();
    for to in moves {
        host.tracker.update(ID, |op| op.move_to(*to, "api")).await.unwrap();
    }
    host
}

async fn answer(host: &Host<Policy>, report: Report<'static, Policy>) -> Outcome {
    host.tracker.refresh(ID, async |_| Ok(report)).await.unwrap().into_value()
}

async fn an_answer_takes_a_back_edge_to_the_state_that_timed_out(site: &Site) {
    let host = policy_after(site, &[]).await;
    host.learns(Term::Live);
    assert_eq!(host.after(site, 30 * DAY).await, (Term::Lapsed, 0));
    assert_eq!(host.after(site, 7 * DAY).await, (Term::Live, 1));
}

async fn an_answer_of_a_later_attempt_is_news(site: &Site) {
    let host = policy_after(site, &[Term::Stalled]).await;
    assert_eq!(host.after(site, 2 * DAY).await.0, Term::Parked);
    answer(&host, Report::new(Term::Stalled, "poller").attempt(2)).await;
    assert_eq!(host.after(site, MINUTE).await.0, Term::Stalled);
}

async fn an_answer_of_an_earlier_attempt_lets_the_timeout_fire(site: &Site) {
    let host = policy_after(site, &[Term::Stalled, Term::Parked, Term::Stalled]).await;
    assert_eq!(host.after(site, 2 * DAY).await.0, Term::Parked);
    let outcome = answer(&host, Report::new(Term::Parked, "poller").attempt(1)).await;
    assert_eq!(outcome, Outcome::Stale(Reason::EarlierAttempt));
    assert_eq!(host.after(site, MINUTE).await.0, Term::Ended);
}

async fn a_confirmation_does_not_mean_that_the_provider_knows_our_state(site: &Site) {
    let host = policy_after(site, &[Term::Noted]).await;
    host.after(site, HOUR).await;
    let live = || Report::new(Term::Live, "provider").source_time(host.tracker.now());
    assert_eq!(answer(&host, live()).await, Outcome::Confirmed(Reason::FreshEvidence));
    site.clock.advance(HOUR);
    let outcome = host.tracker.observe(ID, live()).await.unwrap().into_value();
    assert_eq!(outcome, Outcome::Stale(Reason::Behind));
}

/// Starts a host of the test kit, whose provider always gives one answer, or none.
pub async fn simulated<'a, J: Lifecycle<State: Copy + Send + Sync> + Send + Sync + 'static>(
    world: &testing::World,
    truth: Option<J::State>,
) -> (testing::Host<'a, Tracker<J, MemoryStore>>, Arc<AtomicUsize>) {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let application = async move || {
        let (tracker, mut registry) = (Tracker::<J, _>::new(MemoryStore::new()), Registry::new());
        let counter = counter.clone();
        registry.add(&tracker)?.refresh(move |_| async move {
            counter.fetch_add(1, SeqCst);
            Ok(Report::new(truth.ok_or("the provider is down")?, "poller"))
        });
        Ok((tracker, registry))
    };
    (world.start(application).await.unwrap(), asked)
}

#[tokio::test]
async fn a_state_that_stays_overdue_is_asked_about_less_and_less() {
    let asked = testing::run(async |world| {
        let (mut host, asked) = simulated(&world, Some(Term::Noted)).await;
        host.app().observe_or_create(ID, &Policy, Report::new(Term::Noted, "provider")).await?;
        host.advance(30 * DAY).await?;
        Ok(asked.load(SeqCst))
    });
    assert_eq!(asked.await.unwrap(), 13 + 28, "the wait doubles, and is then a day");
}

#[tokio::test]
async fn the_test_kit_passes_over_a_timeout_that_waits() {
    for (truth, ending, asks) in [(Some(Pay::Pending), Pay::Canceled, 1), (None, Pay::Pending, 59)]
    {
        let found = testing::run(async |world| {
            let (mut host, asked) = simulated(&world, truth).await;
            host.app().create(ID, &Charge, "api").await?;
            host.advance(3 * DAY).await?;
            Ok((host.app().get(ID).await?.state(), asked.load(SeqCst)))
        });
        assert_eq!(found.await.unwrap(), (ending, asks));
    }
}

#[tokio::test]
async fn the_test_kit_asks_about_quiet_work_between_rests() {
    let asked = testing::run(async |world| {
        let (mut host, asked) = simulated(&world, Some(State::Running)).await;
        for number in 0..40 {
            host.app().create(&number.to_string(), &Encode, "api").await?;
            host.advance(Duration::from_secs(1)).await?;
        }
        host.advance(2 * HOUR).await?;
        Ok(asked.load(SeqCst))
    });
    assert_eq!(asked.await.unwrap(), 2 * 40);
}

async fn an_overdue_state_is_asked_about_each_day(site: &Site) {
    let host = pending(site, Some(Pay::Processing)).await;
    host.tracker.observe(ID, Report::new(Pay::Processing, "provider")).await.unwrap();
    for (time, asked) in [(DAY, 1), (DAY, 2), (DAY / 2, 2), (DAY / 2, 3)] {
        assert_eq!(host.after(site, time).await, (Pay::Processing, asked));
    }
    let health = host.tracker.health().await.unwrap().to_string();
    assert!(health.contains("1d overdue in that state"), "{health}");
    host.learns(Pay::Paid);
    assert_eq!((host.after(site, DAY).await, host.overdue().await), ((Pay::Paid, 4), 0));
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "encode", deadlines(silence = 1h))]
pub struct Encode;

async fn quiet_work_is_asked_about_and_never_unknown(site: &Site) {
    let host = Host::new(site, None);
    host.tracker.create(ID, &Encode, "api").await.unwrap();
    let story = [State::Queued, State::Queued, State::Running, State::Running, State::Completed];
    for (asked, state) in story.into_iter().enumerate() {
        host.learns(state);
        assert_eq!(host.after(site, 44 * MINUTE).await.1, asked);
        assert_eq!(host.after(site, MINUTE).await, (state, asked + 1));
    }
    assert_eq!(host.actions().await[1..], [Action::Refresh; 3]);
}

async fn work_for_later_and_work_of_our_own_is_not_asked_about(site: &Site) {
    let host = Host::new(site, Some(State::Completed));
    host.tracker.create(ID, &Encode, "api").await.unwrap();
    host.tracker.update(ID, |op| op.schedule(START + DAY, "api")).await.unwrap();
    assert_eq!(host.after(site, DAY).await, (State::Queued, 0));

    site.clock.advance(HOUR);
    let mut registry = Registry::new();
    let duties = registry.add(&host.tracker).unwrap();
    duties.refresh(async |_| Err("it was asked".into())).work(async |_| Ok(()));
    registry.run_once("worker", |error| panic!("{error}")).await;
    assert_eq!(host.tracker.get(ID).await.unwrap().state(), State::Completed);
}

async fn health_does_not_ask_for_a_worker_when_the_provider_has_the_work(site: &Site) {
    let encodes = site.tracker();
    encodes.observe_or_create(ID, &Encode, Report::new(State::Queued, "provider")).await.unwrap();
    site.clock.advance(DAY);
    let health = encodes.health().await.unwrap();
    assert_eq!(health.stranded().items()[0].obstacle(), Obstacle::NoNews);
}

async fn a_long_walk_is_followed_by_a_rest(site: &Site) {
    let host = Host::new(site, Some(State::Completed));
    host.tracker.create(ID, &Encode, "api").await.unwrap();
    site.clock.advance(10 * MINUTE);
    for number in 0..39 {
        host.tracker.create(&number.to_string(), &Encode, "api").await.unwrap();
    }
    let second = Duration::from_secs(1);
    assert_eq!(host.after(site, 35 * MINUTE - second).await, (State::Accepted, 0));
    assert_eq!(host.after(site, second).await, (State::Accepted, 0), "40 earn two seconds");
    assert_eq!(host.after(site, second).await, (State::Completed, 1));
}
