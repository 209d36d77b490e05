//! What a registry asks the provider for no other reason than that nothing has been heard.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use lifecycle_core::{Lifecycle, Registry, Report, State, States, Tracker, testing};
use serde::{Deserialize, Serialize};

use crate::{
    asking::{Account, Dunning, Encode, HOUR, Host, pending, simulated},
    our_moves::{MINUTE, is_listed},
    shop::{DAY, ID},
    sites::{AnyStore, START, Site},
    wrong_dates::Pay,
};

on_every_store!(
    a_state_with_no_deadline_is_asked_about_when_it_is_quiet,
    quiet_is_no_reason_to_undo_our_move,
    a_state_after_our_move_is_news_though_an_edge_leads_back,
    an_ending_a_later_attempt_or_a_later_date_is_news,
    only_the_source_of_a_state_can_contradict_it,
    a_failure_is_asked_about_once_in_case_the_provider_tried_again,
    an_old_failure_or_our_own_is_not_asked_about,
);

async fn a_state_with_no_deadline_is_asked_about_when_it_is_quiet(site: &Site) {
    let host = Host::new(site, Some(Dunning::PastDue));
    host.tracker.create(ID, &Account, "api").await.unwrap();
    assert_eq!(host.after(site, DAY - MINUTE).await, (Dunning::Active, 0));
    assert_eq!(host.after(site, MINUTE).await, (Dunning::PastDue, 1));
    host.learns(Dunning::Active);
    assert_eq!(host.after(site, DAY).await, (Dunning::Active, 2));
    assert!(!is_listed(&host.tracker).await);
}

async fn quiet_is_no_reason_to_undo_our_move(site: &Site) {
    let host = Host::new(site, Some(Dunning::Active));
    host.tracker.create(ID, &Account, "api").await.unwrap();
    host.tracker.update(ID, |op| op.move_to(Dunning::PastDue, "billing")).await.unwrap();
    assert_eq!(host.after(site, DAY).await, (Dunning::PastDue, 1));
    assert_eq!(host.after(site, HOUR).await, (Dunning::PastDue, 1));
    let delayed = Report::new(Dunning::Active, "provider").source_time(START + HOUR);
    assert!(host.tracker.observe(ID, delayed).await.unwrap().value().is_applied());

    host.tracker.update(ID, |op| op.move_to(Dunning::PastDue, "billing")).await.unwrap();
    host.learns(Dunning::Ended);
    assert_eq!(host.after(site, DAY).await, (Dunning::Ended, 2));
}

#[tokio::test]
async fn a_state_that_stays_quiet_is_asked_about_less_and_less() {
    let asked = testing::run(async |world| {
        let (mut host, asked) = simulated(&world, Some(Dunning::Active)).await;
        host.app().create(ID, &Account, "api").await?;
        host.advance(365 * DAY).await?;
        host.check_health().await?;
        Ok(asked.load(SeqCst))
    });
    assert_eq!(asked.await.unwrap(), 6 + 11, "on days 1, 2, 4, 8, 16 and 32, and then each 30th");
}

async fn a_state_after_our_move_is_news_though_an_edge_leads_back(site: &Site) {
    let host = pending(site, Some(Pay::Disputed)).await;
    for state in [Pay::Processing, Pay::Paid] {
        host.tracker.update(ID, |op| op.move_to(state, "checkout")).await.unwrap();
    }
    assert_eq!(host.after(site, DAY).await, (Pay::Disputed, 1));
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
pub enum Transfer {
    #[lifecycle(tag = 0, initial, to(Sent))]
    Held,
    #[lifecycle(tag = 1, to(Bounced, Done), back(Held), after(5d, to = Done))]
    Sent,
    #[lifecycle(tag = 2, terminal, retry(Held))]
    Bounced,
    #[lifecycle(tag = 3, terminal)]
    Done,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "wire", states = Transfer)]
pub struct Wire;

/// The state after a day and a pass in which the provider gives this answer.
async fn after_a_day<J: Lifecycle + Send + Sync + 'static>(
    site: &Site,
    (tracker, id): (&Tracker<J, AnyStore>, &str),
    answer: impl Fn() -> Report<'static, J> + Clone + Send + Sync + 'static,
) -> J::State {
    let mut registry = Registry::new();
    registry.add(tracker).unwrap().refresh(move |_| async move { Ok(answer()) });
    site.clock.advance(DAY);
    registry.run_once("host", |error| panic!("{error}")).await;
    tracker.get(id).await.unwrap().state()
}

async fn an_ending_a_later_attempt_or_a_later_date_is_news(site: &Site) {
    use Transfer::{Bounced, Held, Sent};
    let wires = site.tracker();
    let cases = [
        (Held, 1, MINUTE, Sent),
        (Held, 1, HOUR, Held),
        (Held, 2, MINUTE, Held),
        (Bounced, 1, MINUTE, Bounced),
    ];
    for (number, (named, attempt, delay, expected)) in cases.into_iter().enumerate() {
        let (id, dated) = (number.to_string(), wires.now() + delay);
        wires.create(&id, &Wire, "api").await.unwrap();
        wires.update(&id, |op| op.move_to(Sent, "api")).await.unwrap();
        let answer = move || Report::new(named, "poller").attempt(attempt).source_time(dated);
        assert_eq!(after_a_day(site, (&wires, &id), answer).await, expected, "case {number}");
    }
}

async fn only_the_source_of_a_state_can_contradict_it(site: &Site) {
    let host = pending(site, Some(Pay::Paid)).await;
    host.tracker.observe(ID, Report::new(Pay::Shipped, "hook").source("carrier")).await.unwrap();
    assert_eq!(host.after(site, DAY).await, (Pay::Shipped, 1));
    assert!(!is_listed(&host.tracker).await);

    host.tracker.observe(ID, Report::new(Pay::Shipped, "hook").sequence(1)).await.unwrap();
    assert_eq!(host.after(site, DAY).await, (Pay::Shipped, 2));
    assert!(is_listed(&host.tracker).await);
    assert_eq!(host.after(site, 2 * DAY).await, (Pay::Shipped, 3));
    assert_eq!(host.after(site, DAY).await, (Pay::Shipped, 3), "a known conflict is an answer too");
}

async fn a_failure_is_asked_about_once_in_case_the_provider_tried_again(site: &Site) {
    let host = Host::new(site, Some(State::Failed));
    let failed = || Report::new(State::Failed, "provider").attempt(1);
    host.tracker.observe_or_create(ID, &Encode, failed()).await.unwrap();
    for (time, asked) in [(DAY - MINUTE, 0), (MINUTE, 1), (DAY, 1)] {
        assert_eq!(host.after(site, time).await, (State::Failed, asked));
    }

    host.tracker.observe_or_create("again", &Encode, failed()).await.unwrap();
    let completed = || Report::new(State::Completed, "poller").attempt(2);
    assert_eq!(after_a_day(site, (&host.tracker, "again"), completed).await, State::Completed);

    let (wires, bounced) = (site.tracker(), Report::new(Transfer::Bounced, "provider"));
    wires.observe_or_create(ID, &Wire, bounced).await.unwrap();
    let done = || Report::new(Transfer::Done, "poller").attempt(2);
    assert_eq!(after_a_day(site, (&wires, ID), done).await, Transfer::Done);
}

async fn an_old_failure_or_our_own_is_not_asked_about(site: &Site) {
    let host = Host::new(site, Some(Transfer::Done));
    host.tracker
        .observe_or_create(ID, &Wire, Report::new(Transfer::Bounced, "bank"))
        .await
        .unwrap();
    site.clock.advance(6 * DAY);
    host.tracker
        .observe_or_create("ours", &Wire, Report::new(Transfer::Sent, "bank"))
        .await
        .unwrap();
    host.tracker.update("ours", |op| op.move_to(Transfer::Bounced, "api")).await.unwrap();
    assert_eq!(host.after(site, DAY).await, (Transfer::Bounced, 0));
}

#[tokio::test]
async fn the_test_kit_asks_on_the_day_before_a_timeout() {
    let asked = testing::run(async |world| {
        let (mut host, asked) = simulated(&world, Some(Transfer::Sent)).await;
        host.app().observe_or_create(ID, &Wire, Report::new(Transfer::Sent, "provider")).await?;
        host.advance(9 * DAY).await?;
        Ok(asked.load(SeqCst))
    });
    assert_eq!(asked.await.unwrap(), 3 + 1, "on days 1, 2 and 4, and before the timeout");
}

#[tokio::test]
async fn a_backlog_is_asked_about_a_page_at_a_time() {
    const PAGE: usize = 256;
    let (site, asked) = (Site::memory(), Arc::new(AtomicUsize::new(0)));
    let (accounts, mut registry, counter) = (site.tracker(), Registry::new(), asked.clone());
    for number in 0..2 * PAGE {
        accounts.create(&number.to_string(), &Account, "api").await.unwrap();
    }
    registry.add(&accounts).unwrap().refresh(move |_| async move {
        counter.fetch_add(1, SeqCst);
        Ok(Report::new(Dunning::Active, "poller"))
    });
    site.clock.advance(DAY);
    let first_page = async {
        while asked.load(SeqCst) < PAGE {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    };
    registry.run("host", Duration::from_millis(10), first_page, |error| panic!("{error}")).await;
    assert_eq!(asked.load(SeqCst), PAGE);
}
