//! What the pages show.

use std::time::Duration;

use axum::{
    body::Body,
    http::{Request, StatusCode},
};
use lifecycle_core::{Progress, Snapshot, State};

use crate::{
    client::{Client, encoded, operation},
    office::{Office, Order, Refund, SECRET},
    sites::Site,
};

on_every_store!(
    the_overview_leads_to_what_is_stuck,
    a_list_pages_newest_first_and_filters,
    a_reference_is_found_by_its_value_and_real_spaces_count,
    any_id_has_a_page_and_stays_text,
    bad_input_gets_its_cause,
    a_family_is_linked_both_ways,
);

pub const PAGES: [&str; 6] = [
    "overview",
    "inbox",
    "list?kind=refund",
    "machine?kind=refund",
    "operation?kind=refund&id=r",
    "find?q=tenant%3Dacme",
];

async fn the_overview_leads_to_what_is_stuck(site: &Site) {
    let office = Office::new(site);
    let client = Client::reader(&office.console);
    client.get("overview").await.says("Nothing needs attention").says("No operations yet");
    client.get("inbox").await.says("Nothing waits for a person");

    office.asking("old", "May it?").await;
    site.clock.advance(Duration::from_hours(2));
    office.asking("new", "And this?").await;
    office.running("busy").await;

    assert_eq!(client.get("overview").await.says("pause should have ended 1h").ids(), ["old"]);
    assert_eq!(client.get("list?kind=refund&needs=overdue").await.ids(), ["old"]);
    assert_eq!(client.get("inbox").await.says("May it?").says("Deadline").ids(), ["old", "new"]);
    client.get("machine?kind=refund").await.says("<svg").says("awaiting_approval");
}

async fn a_list_pages_newest_first_and_filters(site: &Site) {
    let office = Office::new(site);
    let client = Client::reader(&office.console);
    let ids: Vec<_> = (0..60).map(|number| format!("order-{number}")).collect();
    for id in &ids {
        office.orders.create(id, &Order, "api").await.unwrap();
        site.clock.advance(Duration::from_hours(1));
    }
    office.orders.update("order-7", |op| op.link("tenant", "a=b", "api")).await.unwrap();

    let first = client.get("list?kind=order&state=open").await;
    let older = first.attributes("href", "list?").into_iter().find(|it| it.contains("after="));
    let second = client.get(&older.unwrap()).await;
    assert_eq!(first.ids().len(), 50);
    assert!([first.ids(), second.ids()].concat().iter().eq(ids.iter().rev()));

    // The clock starts at 10:00 on 1 March.
    assert_eq!(client.get("list?kind=order&until=2026-03-01").await.ids().len(), 14);
    assert_eq!(client.get("list?kind=order&since=2026-03-03").await.ids().len(), 22);
    assert_eq!(client.get("list?kind=order&reference=tenant%3Da%3Db").await.ids(), ["order-7"]);
    client.get("list?kind=order&state=expired").await.says("No operation matches");
    let pasted = encoded(&[
        ("reference", " tenant=a=b "),
        ("since", " 2026-03-01T10:00:00Z "),
        ("until", " "),
    ]);
    assert_eq!(client.get(&format!("list?kind=order&{pasted}")).await.ids(), ["order-7"]);
    for sought in ["tenant=a=b", "tenant = a=b ", " order-7 "] {
        let found = client.get(&format!("find?{}", encoded(&[("q", sought)]))).await;
        assert_eq!(found.redirect(), operation("order", "order-7"));
    }
}

async fn a_reference_is_found_by_its_value_and_real_spaces_count(site: &Site) {
    let office = Office::new(site);
    let client = Client::reader(&office.console);
    for (id, payment) in [("a", "pi_3Nx042AbC"), ("b", "pi_1"), ("c", "pi_1 ")] {
        office.running(id).await;
        office.refunds.update(id, |op| op.link("payment", payment, "api")).await.unwrap();
    }
    for (sought, id) in
        [("pi_3Nx042AbC", "a"), ("+pi_3Nx042AbC+", "a"), ("pi_1", "b"), ("pi_1+", "c")]
    {
        assert_eq!(
            client.get(&format!("find?q={sought}")).await.redirect(),
            operation("refund", id)
        );
        let listed = client.get(&format!("list?kind=refund&reference=payment%3D{sought}")).await;
        assert_eq!(listed.ids(), [id]);
    }
    client.get("find?q=pi_2").await.says("or this value for <bdi>payment");
}

async fn any_id_has_a_page_and_stays_text(site: &Site) {
    const MARKUP: &str = "<img src=x>\"'&amp;";
    let office = Office::new(site);
    let client = Client::operator(&office.console, MARKUP);
    for id in ["a/b?c#d", "..", "../../x", " spaced out ", "退款-возврат-🧾", "100%+1&id=2", MARKUP]
    {
        office.asking(id, MARKUP).await;
        assert!(client.get("list?kind=refund").await.lacks("<img").ids().contains(&id.into()));
        client.get("inbox").await.says("&lt;img").lacks("<img");

        let page = client.get(&operation("refund", id)).await;
        let done =
            client.press(&page.says("&lt;img").lacks("<img").form(), "approve", MARKUP).await;
        client.get(done.redirect()).await.says("Approved by <bdi>&lt;img").lacks("<img");
        assert_eq!(office.last_entry(id).await.actor(), MARKUP);
    }
    client.get("machine?kind=order").await.says("&lt;paid&gt;").lacks("<paid>");
    client.get(&format!("find?{}", encoded(&[("q", "<b>")]))).await.says("&lt;b&gt;").lacks("<b>");
}

async fn bad_input_gets_its_cause(site: &Site) {
    let office = Office::new(site);
    let client = Client::reader(&office.console);
    office.running("r").await;
    for (link, status, cause) in [
        ("operation?kind=refund&id=nobody", StatusCode::NOT_FOUND, "nobody"),
        ("operation?kind=refunds&id=r", StatusCode::NOT_FOUND, "there is no job type"),
        ("no/such/page", StatusCode::NOT_FOUND, "there is no page at /ops/no/such/page"),
        ("operation?kind=refund", StatusCode::BAD_REQUEST, "has no &quot;id"),
        ("operation?kind=refund&id=r&upto=-1", StatusCode::BAD_REQUEST, "bad &quot;upto"),
        ("list?kind=refund&state=stuck", StatusCode::BAD_REQUEST, "stuck"),
        ("list?kind=refund&needs=love", StatusCode::BAD_REQUEST, "is none of person, overdue"),
        ("list?kind=refund&reference=acme", StatusCode::BAD_REQUEST, "of the form name=value"),
        ("list?kind=refund&since=yesterday", StatusCode::BAD_REQUEST, "bad &quot;since"),
        (
            "list?kind=refund&since=2026-03-02&until=2026-03-01",
            StatusCode::BAD_REQUEST,
            "later than",
        ),
        ("list?kind=refund&after=abc", StatusCode::BAD_REQUEST, "cursor"),
        ("inbox?kind=refund&after=abc", StatusCode::BAD_REQUEST, "cursor"),
    ] {
        client.get(link).await.fails(status, cause);
    }
    for link in [
        "operation?kind=refund&id=%00",
        "find?q=%00",
        "list?kind=refund&parent=%00",
        "find?q=a%3D%00",
    ] {
        let page = client.get(link).await;
        assert!(!page.status.is_server_error(), "{link}: {}", page.html);
    }

    office.refunds.update("r", |op| op.complete((), "agent")).await.unwrap();
    office.refunds.purge("r").await.unwrap();
    client.get(&operation("refund", "r")).await.fails(StatusCode::GONE, "purged");
}

async fn a_family_is_linked_both_ways(site: &Site) {
    let office = Office::new(site);
    let client = Client::reader(&office.console);
    office.family("e", 2).await;
    let reply = office.files.run("e/1", "worker", async |_| Ok(())).await;
    assert_eq!(reply.state(), Some(State::Completed));

    assert_eq!(
        client.get(&operation("export", "e")).await.says("1 of 2 done").ids(),
        ["e/2", "e/1"]
    );
    assert_eq!(client.get(&operation("file", "e/2")).await.ids(), ["e"]);
    client.get("list?kind=export").await.says("Waiting for its children, 2 in all");
}

#[tokio::test]
async fn a_job_is_shown_only_where_the_application_says_so() {
    let office = Office::new(&Site::memory());
    office.asking("r", "May it?").await;
    for link in PAGES {
        Client::operator(&office.console, "operator").get(link).await.says("refund").lacks(SECRET);
    }
    let console = office.console.reveal(|op: &Snapshot<Refund>| Ok(op.job()?.card));
    for link in ["inbox", &operation("refund", "r")] {
        Client::reader(&console).get(link).await.says(SECRET);
    }
}

#[tokio::test]
async fn a_missing_sweep_needs_attention_only_after_a_minute() {
    let site = Site::memory();
    let office = Office::new(&site);
    let client = Client::reader(&office.console);
    office.running("r").await;
    site.clock.advance(Duration::from_secs(90));
    client.get("overview").await.says("Nothing needs attention");
    site.clock.advance(Duration::from_secs(60));
    client.get("overview").await.says("is anything sweeping?");
}

#[tokio::test]
async fn a_long_history_comes_in_pages() {
    let office = Office::new(&Site::memory());
    let client = Client::reader(&office.console);
    office.running("r").await;
    for page in 0..250 {
        office.refunds.update("r", |op| op.checkpoint(&page, "agent")).await.unwrap();
    }
    let progress = Progress::new(3).with_total(9).with_message("pages");
    office.refunds.update("r", |op| op.set_progress(progress.clone(), "agent")).await.unwrap();

    let newest = client.get(&operation("refund", "r")).await;
    newest.says("3 of 9").says(">252<").says(">53<").lacks(">52<");
    client
        .get(&newest.attributes("href", "operation?")[0])
        .await
        .says(">52<")
        .says(">1<")
        .lacks(">53<");
}

#[tokio::test]
async fn a_store_that_is_down_is_named_on_every_page() {
    let site = Site::sqlite().await;
    let office = Office::new(&site);
    let client = Client::operator(&office.console, "operator");
    office.asking("r", "May it?").await;
    let form = client.get("inbox").await.form();

    let connection = rusqlite::Connection::open(&site.address).unwrap();
    connection.execute_batch("ALTER TABLE lifecycle_operations RENAME TO away").unwrap();
    for link in PAGES {
        client.get(link).await.fails(StatusCode::SERVICE_UNAVAILABLE, "no such table");
    }
    let refusal = client.press(&form, "approve", "it is fine").await;
    refusal.fails(StatusCode::SERVICE_UNAVAILABLE, "Your reason was: ");

    connection.execute_batch("ALTER TABLE away RENAME TO lifecycle_operations").unwrap();
    client.press(&form, "approve", "it is fine").await.redirect();
}

#[tokio::test]
async fn the_prefix_leads_to_the_overview_and_nothing_loads_from_elsewhere() {
    let console = Office::new(&Site::memory()).console;
    let client = Client::reader(&console);
    let bare = client.send(Request::get("/ops").body(Body::empty()).unwrap()).await;
    assert_eq!(bare.redirect(), "./ops/overview");
    let with_slash = Client(axum::Router::new().nest("/ops/", console.router()));
    assert_eq!(with_slash.get("").await.redirect(), "overview");

    let page = client.get("overview").await;
    assert!(
        page.lacks("//").headers["content-security-policy"]
            .as_bytes()
            .starts_with(b"default-src 'self'")
    );
    client.get("style.css").await.says("light dark").lacks("url(").lacks("@import");
}
