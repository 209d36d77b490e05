//! Stamps that disagree with the graph, and dates that cannot be right.

use lifecycle_core::{Lifecycle, Outcome, Reason, Report, States, Timestamp, Tracker};
use serde::{Deserialize, Serialize};

use self::Pay::{Canceled, Closed, Disputed, Paid, Processing, Refunded, Shipped};
use crate::{
    order::Payment,
    our_moves::{MINUTE, is_listed, refunded},
    shop::{DAY, ID, Shop},
    sites::{AnyStore, START, Site},
};

on_every_store!(
    stamps_that_disagree_with_the_graph_are_listed_in_either_order,
    an_answer_settles_news_that_went_back,
    an_answer_that_bears_out_the_stamps_needs_no_edge,
    any_other_answer_needs_a_path,
    news_from_after_an_ending_is_listed_in_either_order,
    a_new_event_with_a_date_that_was_settled_is_in_doubt,
    an_answer_does_not_settle_a_doubt_that_is_raised_while_it_is_out,
    news_that_is_late_for_an_answer_or_our_move_is_not_listed,
    a_date_in_the_future_does_not_silence_true_news,
    a_date_of_zero_is_listed,
    a_total_that_is_dated_in_the_future_does_not_silence_the_next,
    a_newer_total_of_an_earlier_state_is_not_listed_in_either_order,
);

#[derive(States, Clone, Copy, Debug, PartialEq)]
pub enum Pay {
    #[lifecycle(tag = 0, initial, to(Processing, Canceled), after(1d, to = Canceled))]
    Pending,
    #[lifecycle(tag = 1, to(Paid), overdue = 2d)]
    Processing,
    #[lifecycle(tag = 2, to(Refunded, Disputed, Shipped))]
    Paid,
    #[lifecycle(tag = 3, to(Closed))]
    Refunded,
    #[lifecycle(tag = 4, to(Closed), back(Paid))]
    Disputed,
    /// The provider has no such state.
    #[lifecycle(tag = 5, to(Closed), after(30d, to = Closed))]
    Shipped,
    #[lifecycle(tag = 6, terminal)]
    Canceled,
    #[lifecycle(tag = 7, terminal)]
    Closed,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "charge", states = Pay)]
pub struct Charge;

struct Charges(Tracker<Charge, AnyStore>);

impl Charges {
    fn after(minutes: u32, site: &Site) -> Self {
        site.clock.advance(minutes * MINUTE);
        Self(site.tracker())
    }

    async fn hear(&self, id: &str, (state, minute): (Pay, u32)) -> Outcome {
        let report = Report::new(state, "provider").source_time(START + minute * MINUTE);
        self.0.observe_or_create(id, &Charge, report).await.unwrap().into_value()
    }

    /// Delivers a stream twice, and requires that the second time writes nothing.
    async fn hear_twice(&self, id: &str, stream: &[(Pay, u32)]) {
        let mut versions = Vec::new();
        for _ in 0..2 {
            for news in stream {
                self.hear(id, *news).await;
            }
            versions.push(self.0.get(id).await.unwrap().version());
        }
        assert_eq!(versions[0], versions[1], "{stream:?}");
    }

    async fn answer(&self, id: &str, state: Pay) {
        self.0.refresh(id, async |_| Ok(Report::new(state, "poller"))).await.unwrap();
    }

    /// Its state, and whether that is in doubt.
    async fn stands(&self, id: &str) -> (Pay, bool) {
        let charge = self.0.get(id).await.unwrap();
        (charge.state(), charge.needs_refresh())
    }
}

async fn stamps_that_disagree_with_the_graph_are_listed_in_either_order(site: &Site) {
    let charges = Charges::after(600, site);
    charges.hear_twice("in order", &[(Refunded, 10), (Disputed, 500), (Refunded, 20)]).await;
    charges.hear_twice("reversed", &[(Disputed, 500), (Refunded, 10)]).await;
    for (sequence, state) in [(1, Refunded), (2, Disputed)] {
        let report = Report::new(state, "provider").sequence(sequence);
        charges.0.observe_or_create("numbered", &Charge, report).await.unwrap();
    }
    for id in ["in order", "reversed", "numbered"] {
        assert_eq!(charges.stands(id).await, (Refunded, true), "{id}");
    }
    assert_eq!(charges.0.health().await.unwrap().conflicts().total(), 3);
}

async fn an_answer_settles_news_that_went_back(site: &Site) {
    let charges = Charges::after(600, site);
    charges.hear(ID, (Refunded, 10)).await;
    assert_eq!(charges.hear(ID, (Paid, 500)).await, Outcome::Conflict(Reason::Unproven));
    charges.answer(ID, Refunded).await;
    charges.hear_twice(ID, &[(Refunded, 10), (Paid, 500)]).await;
    assert!(!is_listed(&charges.0).await);

    site.clock.advance(DAY);
    charges.hear(ID, (Paid, 700)).await;
    assert_eq!(charges.stands(ID).await, (Refunded, true));
}

async fn an_answer_that_bears_out_the_stamps_needs_no_edge(site: &Site) {
    let charges = Charges::after(600, site);
    for (id, stream, truth) in [
        ("in order", [(Refunded, 10), (Disputed, 500)], Disputed),
        ("reversed", [(Disputed, 500), (Refunded, 10)], Disputed),
        ("the refund failed", [(Refunded, 10), (Paid, 500)], Paid),
    ] {
        charges.hear_twice(id, &stream).await;
        charges.answer(id, truth).await;
        charges.hear_twice(id, &stream).await;
        assert_eq!(charges.stands(id).await, (truth, false), "{id}");
    }
    assert!(!is_listed(&charges.0).await);

    site.clock.advance(DAY);
    assert!(charges.hear("in order", (Refunded, 2000)).await.is_applied());
}

async fn any_other_answer_needs_a_path(site: &Site) {
    let charges = Charges::after(600, site);
    charges.hear_twice("moved", &[(Paid, 10), (Processing, 500)]).await;
    charges.0.update("moved", |op| op.move_to(Shipped, "warehouse")).await.unwrap();
    charges.answer("moved", Processing).await;
    assert_eq!(charges.stands("moved").await, (Shipped, true));

    for (id, answer) in [("an ending", Canceled), ("a third state", Paid)] {
        charges.hear_twice(id, &[(Refunded, 10), (Disputed, 500)]).await;
        charges.answer(id, answer).await;
        assert_eq!(charges.stands(id).await, (Refunded, true), "{id}");
    }

    charges.hear("no doubt", (Refunded, 10)).await;
    charges.answer("no doubt", Disputed).await;
    let charge = charges.0.get_with_history("no doubt").await.unwrap();
    assert_eq!(charge.state(), Refunded);
    let why = "claimed disputed in attempt 1, no edges lead there from refunded";
    assert!(charge.to_string().contains(why), "{charge}");
}

async fn news_from_after_an_ending_is_listed_in_either_order(site: &Site) {
    let charges = Charges::after(600, site);
    let streams = [[(Closed, 10), (Disputed, 500)], [(Disputed, 500), (Closed, 10)]];
    for (number, stream) in streams.iter().enumerate() {
        for (answer, listed) in [(Closed, number), (Disputed, number + 1)] {
            let id = format!("{number} {answer}");
            charges.hear_twice(&id, stream).await;
            assert_eq!(charges.stands(&id).await, (Closed, true), "{id}");
            charges.answer(&id, answer).await;
            charges.hear_twice(&id, stream).await;
            assert_eq!(charges.stands(&id).await, (Closed, false), "{id}");
            assert_eq!(charges.0.health().await.unwrap().conflicts().items().len(), listed, "{id}");
        }
    }
}

async fn a_new_event_with_a_date_that_was_settled_is_in_doubt(site: &Site) {
    let charges = Charges::after(0, site);
    let events = [("a", Disputed), ("b", Paid), ("c", Disputed)];
    let hear = async |count| {
        for (event, state) in &events[..count] {
            let report = Report::new(*state, "provider").event(*event).source_time(START);
            charges.0.observe_or_create(ID, &Charge, report).await.unwrap();
        }
        charges.stands(ID).await
    };
    assert_eq!(hear(2).await, (Disputed, true));
    charges.answer(ID, Paid).await;
    assert_eq!((hear(2).await, hear(3).await), ((Paid, false), (Paid, true)));
    charges.answer(ID, Disputed).await;
    assert_eq!(hear(3).await, (Disputed, false));
}

async fn an_answer_does_not_settle_a_doubt_that_is_raised_while_it_is_out(site: &Site) {
    let charges = Charges::after(600, site);
    charges.hear(ID, (Refunded, 10)).await;
    let slow = async |_| {
        charges.hear(ID, (Paid, 500)).await;
        Ok(Report::new(Refunded, "poller"))
    };
    let outcome = charges.0.refresh(ID, slow).await.unwrap().into_value();
    assert_eq!(outcome, Outcome::Stale(Reason::Overtaken));
    assert_eq!(charges.stands(ID).await, (Refunded, true));
}

#[tokio::test]
async fn a_consistent_stream_is_not_listed_in_any_order() {
    let charges = Charges::after(600, &Site::memory());
    // The second provider's clock is hours ahead.
    for ahead in [0, 700] {
        let stream = [(Processing, 10), (Paid, 20), (Disputed, 30), (Paid, 40), (Refunded, 50)];
        for number in 0..120 {
            let (id, mut left, mut rest) = (format!("{ahead}-{number}"), stream.to_vec(), number);
            let order = Vec::from_iter((1..=5).rev().map(|choices| {
                let (state, minute) = left.remove(rest % choices);
                rest /= choices;
                (state, ahead + minute)
            }));
            charges.hear_twice(&id, &order).await;
            let charge = charges.0.get_with_history(&id).await.unwrap();
            assert_eq!(charge.state(), Refunded, "{order:?}");
            assert!(charge.history().all(|entry| entry.conflict().is_none()), "{order:?}");
        }
    }
}

async fn news_that_is_late_for_an_answer_or_our_move_is_not_listed(site: &Site) {
    let charges = Charges::after(600, site);
    charges.hear("answered", (Processing, 10)).await;
    charges.answer("answered", Refunded).await;
    charges.hear("answered", (Paid, 500)).await;

    charges.hear("moved", (Paid, 10)).await;
    charges.0.update("moved", |op| op.move_to(Refunded, "support")).await.unwrap();
    charges.hear("moved", (Disputed, 500)).await;

    charges.hear("a minute apart", (Paid, 10)).await;
    charges.hear("a minute apart", (Processing, 11)).await;
    assert!(!is_listed(&charges.0).await);
}

async fn a_date_in_the_future_does_not_silence_true_news(site: &Site) {
    let charges = Charges::after(60, site);
    charges.hear(ID, (Disputed, 540)).await;
    site.clock.advance(DAY);
    charges.hear(ID, (Processing, 5)).await;
    assert_eq!(charges.stands(ID).await, (Disputed, false), "the edges place it");

    let stream = [(Paid, 50), (Disputed, 540)];
    charges.hear_twice(ID, &stream).await;
    assert_eq!(charges.stands(ID).await, (Disputed, true));
    charges.answer(ID, Paid).await;
    charges.hear_twice(ID, &stream).await;
    assert_eq!(charges.stands(ID).await, (Paid, false));
}

async fn a_date_of_zero_is_listed(site: &Site) {
    let charges = Charges::after(60, site);
    charges.hear(ID, (Paid, 61)).await;
    let old = Report::new(Disputed, "provider").source_time(charges.0.now() - 30 * 365 * DAY);
    charges.0.observe(ID, old).await.unwrap();
    assert_eq!(charges.stands(ID).await, (Paid, false), "the oldest date that is believed");
    let undated = Report::new(Disputed, "provider").source_time(Timestamp::UNIX_EPOCH);
    charges.0.observe(ID, undated.clone()).await.unwrap();
    assert_eq!(charges.stands(ID).await, (Paid, true));
    charges.answer(ID, Paid).await;
    charges.0.observe(ID, undated).await.unwrap();
    assert_eq!(charges.stands(ID).await, (Paid, false), "a redelivery raised it again");
}

async fn a_total_that_is_dated_in_the_future_does_not_silence_the_next(site: &Site) {
    let shop = Shop::paid(site).await;
    shop.observe(refunded(2000, shop.orders.now() + DAY / 3)).await;
    shop.observe(refunded(3500, shop.orders.now())).await;
    assert_eq!(shop.refunds().await, (2000, true));
}

async fn a_newer_total_of_an_earlier_state_is_not_listed_in_either_order(site: &Site) {
    site.clock.advance(DAY);
    let orders = site.tracker();
    let dispute = Report::new(Payment::Disputed, "provider").source_time(START);
    let total = refunded(2000, START + DAY);
    for (id, stream) in [("in order", [&dispute, &total]), ("reversed", [&total, &dispute])] {
        for report in stream {
            let order = crate::order::Order { cents: 9000 };
            orders.observe_or_create(id, &order, report.clone()).await.unwrap();
        }
        assert_eq!(orders.get(id).await.unwrap().state(), Payment::Disputed);
    }
    assert!(!is_listed(&orders).await);
}
