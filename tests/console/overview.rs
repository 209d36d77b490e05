//! The overview, and the lists that its counts lead to.

use std::{future::pending, time::Duration};

use axum::http::StatusCode;
use lifecycle_console::Console;
use lifecycle_core::{
    Delivery, Effect, Failure, Join, Lifecycle, Pause, Registry, States, Tracker,
    store::{FullStore, StoreFuture},
};
use serde::{Deserialize, Serialize};

use crate::{
    client::{Client, Page},
    office::{Export, File, Office, Order, Payment, Refund},
    sites::{AnyStore, Site},
    wrapper::{Access, Wrapper, impl_store},
};

on_every_store!(
    each_stuck_operation_has_one_row_and_the_longest_stuck_is_first,
    every_count_leads_to_exactly_what_it_counts,
    the_overdue_are_listed_before_and_after_a_sweep,
);

const HOUR: Duration = Duration::from_hours(1);
const PAY: Effect<()> = Effect::new("pay").needs_undo();

/// Each link whose text is a count, or begins or ends with one, and that count.
fn counts(page: &Page) -> Vec<(String, usize)> {
    let count = |anchor: &str| {
        let (link, rest) = anchor.split_once('"')?;
        let words =
            rest.split_once('>')?.1.split_once("</a>")?.0.replace("<b>", "").replace("</b>", "");
        let count = words.split(' ').find_map(|word| word.parse().ok())?;
        Some((link.replace("&amp;", "&"), count))
    };
    page.html.split(" href=\"").skip(1).filter_map(count).collect()
}

/// A file that was canceled after it had paid, and so owes an undo.
async fn owing(office: &Office, id: &str) {
    office.files.create(id, &File, "api").await.unwrap();
    let claim = office.files.claim(id, "agent").await.unwrap().into_value().claimed().unwrap();
    claim.effect(&office.files, &PAY, &(), async |_| Ok(())).await.unwrap();
    claim.cancel(&office.files).await.unwrap();
}

async fn unknown(office: &Office, id: &str) {
    office.running(id).await;
    office.refunds.update(id, |op| op.mark_unknown("agent")).await.unwrap();
}

async fn each_stuck_operation_has_one_row_and_the_longest_stuck_is_first(site: &Site) {
    let office = Office::new(site);
    office.asking("parked", "May it?").await;
    owing(&office, "owing").await;
    unknown(&office, "lost").await;
    site.clock.advance(HOUR * 2);
    let now = office.refunds.now();
    office.refunds.update("lost", |op| op.assign("night shift", now + HOUR, "api")).await.unwrap();
    office.refunds.update("lost", |op| op.request_cancel("api")).await.unwrap();
    site.clock.advance(HOUR * 20);

    let page = Client::reader(&office.console).get("overview").await;
    assert_eq!(page.ids(), ["owing", "parked", "lost"]);
    page.says(">22h<").says(">21h<").says("night shift");
    page.says("Unknown too long:").says("should have stopped");
}

async fn every_count_leads_to_exactly_what_it_counts(site: &Site) {
    let office = Office::new(site);
    let client = Client::reader(&office.console);
    for number in 0..17 {
        office.asking(&format!("parked-{number}"), "May it?").await;
    }
    for number in 0..3 {
        unknown(&office, &format!("lost-{number}")).await;
    }
    owing(&office, "owing").await;
    office.files.create("idle", &File, "api").await.unwrap();
    office.exports.create("short", &Export, "api").await.unwrap();
    office.exports.update("short", |op| op.start("planner")).await.unwrap();
    office
        .exports
        .update("short", |op| op.join(Join::all_succeed().of(2), "planner"))
        .await
        .unwrap();
    office.failed_for_good("long ago").await;
    site.clock.advance(HOUR * 25);
    office.failed_for_good("today").await;
    office.failed("again").await;
    office.refunds.update("again", |op| op.retry("agent")).await.unwrap();
    office.running("called").await;
    office.pause("called", Pause::callback()).await;
    office.family("family", 2).await;
    office.orders.create("order", &Order, "api").await.unwrap();
    office.orders.update("order", |op| op.move_to(Payment::Paid, "api")).await.unwrap();

    let overview = client.get("overview").await;
    let counts = counts(&overview);
    for (link, count) in counts.iter().filter(|(link, _)| link != "overview") {
        assert_eq!(client.get(link).await.ids().len(), *count, "{link}");
    }
    for (link, count) in [
        ("overview", 23),
        ("overview?after=20", 3),
        ("overview?why=stranded", 3),
        ("overview?why=unknown", 3),
        ("overview?why=overdue", 17),
        ("list?kind=refund&needs=person", 17),
        ("list?kind=refund&needs=sweep", 20),
        ("list?kind=refund&needs=time", 1),
        ("list?kind=refund&needs=callback", 1),
        ("list?kind=export&needs=children", 2),
        ("list?kind=refund&state=failed", 2),
        ("list?kind=refund&state=failed&since=2026-03-01T12%3A00%3A00Z", 1),
    ] {
        assert!(counts.contains(&(link.into(), count)), "no {count} for {link} in {counts:?}");
    }
    let more = client.get("overview?after=20").await.ids();
    assert!(more.iter().all(|id| !overview.ids().contains(id)));
    assert_eq!(client.get("list?kind=file&needs=stranded").await.ids(), ["owing", "idle"]);
    assert_eq!(client.get("list?kind=export&needs=stranded").await.ids(), ["short"]);

    client.get("list?kind=file&state=canceled").await.says("to undo: pay");
    client
        .get("list?kind=refund&needs=time")
        .await
        .says("to be tried again in")
        .says("next is attempt 2");
}

async fn the_overdue_are_listed_before_and_after_a_sweep(site: &Site) {
    let office = Office::new(site);
    let client = Client::reader(&office.console);
    let overdue = async || client.get("list?kind=refund&needs=overdue").await.ids();
    office.asking("flagged", "May it?").await;
    site.clock.advance(HOUR * 2);
    office.asking("later", "May it?").await;
    assert_eq!(overdue().await, ["flagged"]);
    let _ = office.refunds.sweep("upkeep").await.unwrap();
    assert_eq!(overdue().await, ["flagged"]);

    site.clock.advance(HOUR * 2);
    assert_eq!(overdue().await, ["later", "flagged"]);
    office.refunds.update("later", |op| op.sweep("upkeep")).await.unwrap();
    assert_eq!(overdue().await, ["later", "flagged"]);
    office.refunds.update("flagged", |op| op.cancel("api")).await.unwrap();
    assert_eq!(overdue().await, ["later"]);
}

#[tokio::test]
async fn upkeep_indexes_what_an_earlier_release_flagged() {
    let site = Site::sqlite().await;
    let office = Office::new(&site);
    office.asking("r", "May it?").await;
    site.clock.advance(HOUR * 2);
    let _ = office.refunds.sweep("upkeep").await.unwrap();
    let connection = rusqlite::Connection::open(&site.address).unwrap();
    let unmark = "UPDATE lifecycle_operations SET flagged = 0 WHERE flagged";
    assert_eq!(connection.execute(unmark, []).unwrap(), 1);

    let mut registry = Registry::new();
    registry.add(&office.refunds).unwrap();
    registry.run_once("upkeep", |error| panic!("{error}")).await;
    assert_eq!(
        Client::reader(&office.console).get("list?kind=refund&needs=overdue").await.ids(),
        ["r"]
    );
}

#[tokio::test]
async fn it_says_that_nothing_needs_attention_only_if_that_is_so() {
    const CALM: &str = "Nothing needs attention";
    let office = Office::new(&Site::memory());
    let client = Client::reader(&office.console);
    office.running("busy").await;
    client.get("overview").await.says(CALM);

    office.ask("busy", "May it?").await;
    client
        .get("overview")
        .await
        .lacks(CALM)
        .says("Nothing is late yet")
        .says("1 waiting for a person");
    office.refunds.update("busy", |op| op.cancel("api")).await.unwrap();
    unknown(&office, "lost").await;
    client.get("overview").await.lacks(CALM).says("1 with an unknown outcome");
    office.refunds.update("lost", |op| op.cancel("api")).await.unwrap();
    client.get("overview").await.says(CALM);
}

#[tokio::test]
async fn a_message_that_was_set_aside_leads_to_its_operation() {
    let office = Office::new(&Site::memory());
    let client = Client::reader(&office.console);
    office.refunds.create("r", &Refund { card: String::new() }, "api").await.unwrap();
    let once = Delivery::default().max_tries(1);
    let _ = office.refunds.deliver_with(once, |_, _| async { Err("nobody is there".into()) }).await;
    assert_eq!(
        client.get("overview?why=set-aside").await.says("could not be delivered").ids(),
        ["r"]
    );
    client.get("overview?why=love").await.fails(StatusCode::BAD_REQUEST, "no reason for attention");
}

#[tokio::test]
async fn a_failure_is_charted_in_the_hour_in_which_its_work_began() {
    let site = Site::memory();
    let office = Office::new(&site);
    office.running("early").await;
    site.clock.advance(HOUR * 3);
    let failure = Failure::new("no such card").permanent();
    office.refunds.update("early", |op| op.fail_with(&failure, "agent")).await.unwrap();
    office.failed_for_good("late").await;
    let page = Client::reader(&office.console).get("overview").await;
    assert_eq!(page.says("2 <bdi>failed").lacks("shaded").attributes("x", ""), ["201", "231"]);
}

struct Hanging(AnyStore);

impl_store!(Hanging);

impl Wrapper for Hanging {
    fn inner(&self) -> &dyn FullStore {
        &self.0
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        _: Access,
        _: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(pending())
    }
}

#[tokio::test]
async fn a_store_that_hangs_is_given_up_on_by_every_page() {
    let site = Site::memory();
    let store: AnyStore = std::sync::Arc::new(Hanging(site.store.clone()));
    let mut registry = Registry::new();
    registry.add(&Tracker::<Refund, _>::new(store.clone())).unwrap();
    registry.add(&Tracker::<Export, _>::new(store)).unwrap();
    let all_down = Client::reader(&Console::new(&registry));
    registry.add(&site.tracker::<File>()).unwrap();
    let one_up = Client::reader(&Console::new(&registry));

    let pages = crate::reading::PAGES.map(async |link| {
        all_down.get(link).await.fails(StatusCode::SERVICE_UNAVAILABLE, "given up after 4s");
    });
    let (_, overview) = tokio::join!(futures_util::future::join_all(pages), one_up.get("overview"));
    overview.says("given up after 4s").says("No operations yet").lacks("Nothing");
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Parcel {
    #[lifecycle(tag = 0, initial, to(Packed, Lost), after(1d, to = Lost))]
    Ordered,
    #[lifecycle(tag = 1, to(Held, Sent, Lost))]
    Packed,
    #[lifecycle(tag = 2, to(Lost), back(Sent))]
    Held,
    #[lifecycle(tag = 3, to(Arrived), back(Packed))]
    Sent,
    #[lifecycle(tag = 4, terminal)]
    Arrived,
    #[lifecycle(tag = 5, terminal)]
    Lost,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "delivery", states = Parcel)]
struct Shipment;

#[tokio::test]
async fn the_diagram_keeps_to_its_legend() {
    let mut registry = Registry::new();
    registry.add(&Site::memory().tracker::<Shipment>()).unwrap();
    let page = Client::reader(&Console::new(&registry)).get("machine?kind=delivery").await;
    // An edge on a rail is `M{wall} {y}H{rail}q..`, and turns left or right.
    let rail = |edge: &str| {
        let (class, path) = edge.split_once("\" d=\"M")?;
        let (across, turn) = path.split('"').next()?.split_once('H')?.1.split_once('q')?;
        Some((class == " timeout", turn.starts_with('-'), across.to_owned()))
    };
    let rails: Vec<_> = page.html.split("<path class=\"edge").skip(1).filter_map(rail).collect();
    assert_eq!(rails.iter().filter(|(_, is_left, _)| *is_left).count(), 2, "{rails:?}");
    let (dashed, solid): (Vec<_>, Vec<_>) = rails.iter().partition(|(is_timeout, ..)| *is_timeout);
    assert_eq!(dashed.len(), 1);
    assert!(solid.iter().all(|(.., across)| *across != dashed[0].2), "{rails:?}");
}

#[tokio::test]
async fn a_backlog_does_not_hide_an_effect_in_doubt() {
    let (site, mut registry) = (Site::memory(), lifecycle_core::Registry::new());
    let office = Office::new(&site);
    office.family("e", 300).await;
    site.clock.advance(HOUR);
    office.files.create("newest", &crate::office::File, "api").await.unwrap();
    let lost = office.files.update("newest", |op| {
        op.start("agent")?;
        let _key = op.begin_effect(&PAY, &(), "agent")?;
        op.mark_unknown("agent")
    });
    lost.await.unwrap();

    // The page's own limit takes too long to reach.
    registry.add(&office.files).unwrap();
    let survey = lifecycle_core::__console::job_types(&registry)[0].survey(200).await.unwrap();
    assert!(!survey.is_whole && survey.cases.contains_key("newest"));
}
