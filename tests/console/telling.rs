//! What an operation's page tells, and what it does not offer.

use std::time::Duration;

use axum::{
    Router,
    body::Body,
    http::{Request, StatusCode},
};
use lifecycle_core::{Action, Delivery, Digest, Failure, Pause, Report, State};

use crate::{
    client::{Client, operation},
    office::{Office, Order, Payment},
    sites::Site,
};

on_every_store!(
    a_failed_parent_leads_to_its_child_and_offers_only_what_can_help,
    a_message_is_put_back_once_or_discarded_even_after_a_purge,
);

async fn a_failed_parent_leads_to_its_child_and_offers_only_what_can_help(site: &Site) {
    let office = Office::new(site);
    let client = Client::operator(&office.console, "operator");
    office.family("e", 25).await;
    let failure = Failure::new("no space");
    office.files.update("e/1", |op| op.fail_with(&failure, "worker")).await.unwrap();

    let parent = office.exports.get("e").await.unwrap();
    assert_eq!((parent.state(), parent.is_final()), (State::Failed, false));
    assert!(!parent.status(office.exports.now()).allowed().contains(&Action::Retry));
    let page = client.get(&operation("export", "e")).await;
    page.says("rerun this parent").lacks("value=\"retry\"");
    assert_eq!(page.ids()[..2], ["e/1", "e/1"]);
    let counted = page.attributes("href", "list?kind=file");
    let canceled = counted.iter().find(|it| it.ends_with("state=canceled")).unwrap();
    page.says(">24 <bdi>canceled");
    assert_eq!(client.get(canceled).await.ids().iter().filter(|it| *it != "e").count(), 24);
    client.fill(&page.form(), "retry", &[]).await.fails(StatusCode::CONFLICT, "would fail at once");

    office.family("stopped", 1).await;
    office.exports.update("stopped", |op| op.request_cancel("api")).await.unwrap();
    let page = client.get(&operation("file", "stopped/1")).await;
    page.says("value=\"completed\"").lacks("value=\"queued\"").lacks("value=\"rerun\"");
    let amended = client.fill(&page.form(), "amend", &[("to", "queued")]).await;
    amended.fails(StatusCode::CONFLICT, "would be canceled again");
}

async fn a_message_is_put_back_once_or_discarded_even_after_a_purge(site: &Site) {
    let office = Office::new(site);
    let client = Client::operator(&office.console, "operator");
    office.failed_for_good("r").await;
    let refuse = async |_, _| Err("<no>".into());
    let _ = office.refunds.deliver_with(Delivery::new().max_tries(1), refuse).await.unwrap();

    let form = client.get(&operation("refund", "r")).await.says("&lt;no&gt;").form_with("put-back");
    let intern = Client::operator(&office.console, "intern");
    intern.fill(&form, "discard", &[]).await.fails(StatusCode::FORBIDDEN, "interns decide nothing");
    for receipt in ["was put back", "already been dealt with"] {
        client.get(client.fill(&form, "put-back", &[]).await.redirect()).await.says(receipt);
    }
    assert_eq!(office.last_entry("r").await.note(), Some("because"));

    office.refunds.purge("r").await.unwrap();
    let form = client.get(&operation("refund", "r")).await.form_with("discard");
    let done = client.fill(&form, "discard", &[]).await;
    client.get(done.redirect()).await.fails(StatusCode::GONE, "was discarded");
    let backlog = office.refunds.backlog().await.unwrap();
    assert_eq!((backlog.waiting(), backlog.set_aside()), (1, 1));
}

#[tokio::test]
async fn children_that_wait_for_a_person_are_a_link() {
    let office = Office::new(&Site::memory());
    let client = Client::reader(&office.console);
    office.family("e", 3).await;
    office.files.update("e/2", |op| op.pause(Pause::approval(), "agent")).await.unwrap();
    let page = client.get(&operation("export", "e")).await;
    let links = page.says("decide for its children").attributes("href", "list?kind=file");
    let waiting = links.iter().find(|it| it.ends_with("needs=person")).unwrap();
    assert_eq!(client.get(waiting).await.ids(), ["e", "e/2"]);
}

#[tokio::test]
async fn the_history_keeps_questions_and_reasons_in_plain_words() {
    let office = Office::new(&Site::memory());
    let client = Client::operator(&office.console, "finance");
    office.running("r").await;
    let pause = Pause::approval().question("pay", "Pay 25.00?", Digest::of(&25).unwrap());
    office.pause("r", pause).await;
    client.press(&client.get("inbox").await.form(), "approve", "one\r\ntwo").await.redirect();
    let page = client.get(&operation("refund", "r")).await;
    page.says("Pay 25.00?")
        .says("Approved")
        .says("one</bdi><br><bdi>two")
        .lacks("\\n")
        .lacks("console-");
}

#[tokio::test]
async fn an_amendment_is_no_try_and_gives_its_reason() {
    let office = Office::new(&Site::memory());
    let client = Client::operator(&office.console, "operator");
    office.running("r").await;
    let form = client.get(&operation("refund", "r")).await.form_with("amend");
    let done = client.fill(&form, "amend", &[("to", "failed")]).await;
    let page = client.get(done.redirect()).await;
    page.says("Amended to failed by").says("ran once, amended once").lacks("Attempt");
    page.says("<dt>Amended</dt><dd>by <bdi>operator</bdi>: <bdi>because");
}

#[tokio::test]
async fn a_contradiction_says_what_is_claimed() {
    let site = Site::memory();
    let office = Office::new(&site);
    office.orders.create("o", &Order, "api").await.unwrap();
    office.orders.observe("o", Report::new(Payment::Expired, "provider")).await.unwrap();
    office.orders.observe("o", Report::new(Payment::Paid, "provider")).await.unwrap();
    let page = Client::reader(&office.console).get(&operation("order", "o")).await;
    page.says("provider says that it is &lt;paid&gt;, and the record says expired");
}

#[tokio::test]
async fn the_timeline_of_a_long_history_agrees_with_the_details() {
    let site = Site::memory();
    let office = Office::new(&site);
    office.running("r").await;
    for number in 0..250 {
        site.clock.advance(Duration::from_secs(6));
        office.refunds.update("r", |op| op.checkpoint(&number, "agent")).await.unwrap();
    }
    let page = Client::reader(&office.console).get(&operation("refund", "r")).await;
    page.says("number\">25m<").says("active 25m").says("bars are of entries 53 to 252");
}

#[tokio::test]
async fn the_pages_are_mounted_under_a_prefix_or_at_the_root() {
    let console = Office::new(&Site::memory()).console;
    let app = || Router::new().route("/health", axum::routing::get(async || "well"));
    let (nested, at_root) =
        (app().nest_service("/ops", console.router()), app().fallback_service(console.router()));
    for (router, path, next, overview) in [
        (&nested, "/ops", "./ops/overview", "/ops/overview"),
        (&nested, "/ops/", "overview", "/ops/overview"),
        (&at_root, "/", "overview", "/overview"),
    ] {
        let client = Client(router.clone());
        let get =
            async |path: &str| client.send(Request::get(path).body(Body::empty()).unwrap()).await;
        assert_eq!(get(path).await.redirect(), next);
        get(overview).await.says("Overview");
        get("/health").await.says("well");
    }
}
