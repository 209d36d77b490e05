//! The pages in headless Chromium.

use std::time::Duration;

use lifecycle_core::{Progress, State};

use crate::{
    client::{Client, operation},
    example::Server,
    gateway::{self, Gateway},
    office::Office,
    programs::example,
    settling::Desk,
    sites::Site,
    webdriver::{Browser, ENTER, TAB, agent},
};

const TYPED: &str = "[...document.querySelectorAll('[name=reason]')].map(it => it.value).join('|')";

/// Gives the address of the pages.
async fn serve(office: &Office) -> String {
    format!("{}/ops", gateway::serve(Client::operator(&office.console, "finance").0).await)
}

/// The part of the inbox that is about this refund.
fn asking(id: &str, part: &str) -> String {
    format!("article[data-key$='id={id}'] {part}")
}

async fn office_with_questions(site: &Site, ids: &[&str]) -> Office {
    let office = Office::new(site);
    for id in ids {
        office.asking(id, &format!("Refund {id}?")).await;
        site.clock.advance(Duration::from_secs(1));
    }
    office
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
async fn an_operator_finds_a_stuck_job_approves_it_and_cancels_a_family() {
    const STUCK: &str = "../a b/退款?#<i>";
    let site = Site::sqlite().await;
    let (office, browser) = (Office::new(&site), Browser::start());
    office.asking(STUCK, "Refund 25.00?").await;
    site.clock.advance(Duration::from_hours(2));
    office.asking("fresh", "Refund 1.00?").await;
    office.family("export-1", 3).await;

    browser.open(&serve(&office).await);
    browser.click(".attention a.id");
    browser.sees("h1", STUCK);
    browser.sees("#decisions", "Refund 25.00?");
    browser.fill(".request [name=reason]", "the parcel was lost");
    browser.click("button[value=approve]");
    browser.sees("main", "Approved by finance");
    let entry = office.last_entry(STUCK).await;
    assert_eq!((entry.state(), entry.actor()), (State::Queued, "finance"));
    assert_eq!(entry.note(), Some("the parcel was lost"));

    // The rest is by keyboard.
    browser.press(&format!("/export-1{ENTER}"));
    browser.sees("#changes", "Cancel it and its descendants");
    browser.fill("#changes textarea", "wrong month");
    browser.press(&format!("{TAB}{ENTER}"));
    browser.sees("#status", "3 canceled");
    office.assert_family_is(State::Canceled, "export-1", 3).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
async fn a_page_updates_by_itself_keeps_what_is_typed_and_says_when_it_cannot() {
    let site = Site::sqlite().await;
    let (office, browser) = (Office::new(&site), Browser::start());
    office.running("r").await;
    browser.open(&format!("{}/{}", serve(&office).await, operation("refund", "r")));
    browser.sees("#status", "running");
    browser.fill("#changes textarea", "half a thought");

    office
        .refunds
        .update("r", |op| op.set_progress(Progress::new(3).with_total(9), "agent"))
        .await
        .unwrap();
    browser.sees("#status", "3 of 9");
    office.ask("r", "Refund 25.00?").await;
    browser.sees("#decisions", "Refund 25.00?");
    assert_eq!(
        browser.evaluate("document.querySelector('#changes textarea').value"),
        "half a thought"
    );

    browser.click("button[value=cancel]");
    browser.sees("[role=alert]", "changed since you looked");
    assert_eq!(office.state("r").await, State::AwaitingApproval);

    browser.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))");
    browser.sees("#stale", "text is selected");

    let connection = rusqlite::Connection::open(&site.address).unwrap();
    connection.execute_batch("ALTER TABLE lifecycle_operations RENAME TO away").unwrap();
    browser.sees("#stale", "no such table");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
async fn what_is_typed_stays_with_its_own_form_through_back_and_a_double_click() {
    let site = Site::sqlite().await;
    let (office, browser) =
        (office_with_questions(&site, &["a", "b", "c"]).await, Browser::start());
    let pages = serve(&office).await;
    browser.set_width(1280);
    browser.open(&format!("{pages}/inbox"));
    browser.fill(&asking("a", "[name=reason]"), "for a");
    browser.click(&asking("a", "[value=approve]"));
    browser.sees("#receipt", "a: Approved by finance");
    browser.back();
    browser.awaits(&format!("!document.querySelector('#receipt') && /^[|]+$/.test({TYPED})"));

    // The second click must not approve the refund that takes the first one's place.
    browser.open(&format!("{pages}/inbox"));
    browser.fill(&asking("c", "[name=reason]"), "for c");
    browser.fill(&asking("b", "[name=reason]"), "for b");
    browser.point_at(&asking("b", "[value=approve]"), 2);
    browser.sees("#receipt", "b: Approved by finance");
    browser.awaits(&format!("{TYPED} === 'for c'"));
    assert_eq!(office.last_entry("b").await.number(), 4);
    assert_eq!(office.state("c").await, State::AwaitingApproval);

    browser.open(&format!("{pages}/list?kind=refund"));
    browser.click("option[value=failed]");
    browser.click(".filters button");
    browser.sees("#operations", "No operation matches");
    browser.back();
    browser.sees("#operations", "queued");
    browser.awaits("document.querySelector('[name=state]').value === ''");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
async fn a_refresh_takes_neither_the_focus_nor_what_is_under_the_pointer() {
    let site = Site::sqlite().await;
    let (office, browser) = (office_with_questions(&site, &["a", "b"]).await, Browser::start());
    let pages = serve(&office).await;
    browser.set_width(1280);
    browser.open(&format!("{pages}/inbox"));
    browser.fill(&asking("b", "[name=reason]"), "half a");
    office.refunds.update("a", |op| op.cancel("api")).await.unwrap();
    office.asking("c", "Refund c?").await;
    browser.sees("#inbox", "Refund c?");
    browser.awaits("!document.querySelector('#inbox').innerText.includes('Refund a?')");
    browser.press(" thought");
    assert_eq!(browser.evaluate(TYPED), "half a thought|");

    let hovered = "document.querySelector('tr:hover a').innerText";
    browser.open(&format!("{pages}/list?kind=refund"));
    browser.evaluate("document.querySelector('#operations a[href$=\"id=a\"]').focus()");
    browser.point_at("#operations a[href$='id=b']", 0);
    site.clock.advance(Duration::from_secs(1));
    office.running("newest").await;
    browser.sees("#stale", "above the pointer");
    assert_eq!(browser.evaluate(hovered), "b");
    browser.point_at("h1", 0);
    browser.sees("#operations", "newest");
    assert_eq!(browser.evaluate("document.activeElement.innerText"), "a");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
async fn behind_a_sign_in_and_a_proxy_forms_work_and_other_sites_are_refused() {
    let site = Site::sqlite().await;
    let (office, browser) = (office_with_questions(&site, &["a", "b"]).await, Browser::start());
    let gateway = Gateway::before(&office.console).await;
    let inbox = format!("{}/inbox", gateway.pages);
    browser.open(&inbox);
    browser.fill(&asking("a", "[name=reason]"), "a long reason");
    gateway.set_signed_in(false);
    browser.sees("#stale", "sign in again");
    browser.click(&asking("a", "[value=approve]"));
    browser.sees("h1", "Sign in");

    gateway.set_signed_in(true);
    browser.open(&inbox);
    browser.awaits(&format!("{TYPED} === 'a long reason|'"));
    browser.click(&asking("a", "[value=approve]"));
    browser.sees("#receipt", "Approved");
    assert_eq!(office.last_entry("a").await.note(), Some("a long reason"));

    let target = browser.evaluate("document.querySelector('form[method=post]').action");
    for policy in ["origin", "no-referrer"] {
        let page = format!(
            "<meta name=referrer content={policy}><form method=post action={target}>\
             <input name=reason value=why><button name=do value=approve>Go</button></form>"
        );
        browser
            .open(&gateway::serve(axum::Router::new().fallback(axum::response::Html(page))).await);
        browser.click("button");
        browser.sees("main", "another site");
    }
    assert_eq!(office.state("b").await, State::AwaitingApproval);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
async fn a_refresh_brings_buttons_to_a_form_in_use_and_leaves_a_refusal() {
    let site = Site::memory();
    let (desk, browser) = (Desk::after_a_crash(&site, true).await, Browser::start());
    let origin = gateway::serve(Client::operator(&desk.console, "operator").0).await;
    browser.open(&format!("{origin}/ops/{}", operation("payout", "p")));
    browser.fill("#remedies [name=reason]", "not on the statement");
    site.clock.advance(Duration::from_mins(20));
    browser.sees("#remedies", "It did not happen");

    browser.click("button[value=probe]");
    browser.sees("[role=alert]", "changes nothing");
    site.clock.advance(Duration::from_hours(3));
    browser.sees("#summary", "3h");
    browser.sees("[role=alert]", "changes nothing");
    browser.click("button[value=did-not-happen]");
    browser.sees("#entries", "not on the statement");
}

#[test]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
fn the_demonstration_fits_a_phone_and_a_narrow_window_and_takes_writes() {
    // No table may reach out of its card, to slide under the next.
    const FITS: &str = "[...document.querySelectorAll('table.rows')].every(it => \
        it.getBoundingClientRect().right <= it.closest('.card').getBoundingClientRect().right)";
    let (server, browser) = (Server::start(&[]), Browser::start());
    for width in [900, 360] {
        browser.set_width(width);
        for link in [
            "overview",
            "list?kind=refund",
            "machine?kind=refund",
            "inbox",
            &operation("export", "export-failed"),
            &operation("refund", "refund-4"),
        ] {
            browser.open(&format!("{}/{link}", server.origin));
            let drawn = browser.evaluate("document.documentElement.scrollWidth");
            assert!(drawn.as_u64().unwrap() <= width.into(), "{link} is {drawn} wide");
            assert_eq!(browser.evaluate(FITS), true, "{link} at {width}");
        }
    }
    let label =
        "getComputedStyle(document.querySelector('#entries [data-label]'), '::before').content";
    assert!(browser.evaluate(label).as_str().unwrap().contains("By"));
    browser.fill("#remedies [name=value]", "re_1");
    browser.fill("#remedies [name=reason]", "it is on the statement");
    browser.click("button[value=happened]");
    browser.sees("#status", "completed");
}

#[test]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
fn the_tutorials_service_does_what_the_tutorial_says() {
    let (folder, browser) = (tempfile::tempdir().unwrap(), Browser::start());
    let start =
        || Server::of(example("tutorial").current_dir(&folder).env("ADDRESS", "127.0.0.1:0"));
    let put = |server: &Server| {
        let request = agent().put(format!("{}/refunds/refund-1", server.origin));
        let response = request.content_type("application/json").send(r#"{"cents": 2500}"#);
        response.unwrap().body_mut().read_to_string().unwrap()
    };

    let server = start();
    assert!(put(&server).contains(r#""state":"accepted""#));
    browser.open(&format!("{}/ops/inbox", server.origin));
    browser.sees("#inbox", "Refund 2500 cents?");
    drop(server);

    let server = start();
    browser.open(&format!("{}/ops/inbox", server.origin));
    browser.fill(".request [name=reason]", "fine");
    browser.click("button[value=approve]");
    browser.click("#receipt a");
    browser.sees("#status", "completed");
    assert!(put(&server).contains(r#""state":"completed""#));
}
