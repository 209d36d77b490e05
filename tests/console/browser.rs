//! The pages in headless Chromium.

use std::{net::Ipv4Addr, time::Duration};

use lifecycle_core::{Progress, State};
use tokio::net::TcpListener;

use crate::{
    client::{Client, operation},
    example::Server,
    office::Office,
    programs::example,
    sites::Site,
    webdriver::{Browser, ENTER, TAB, agent},
};

/// Gives the address of the pages. They are served by the runtime's other thread while a test blocks.
async fn serve(office: &Office) -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let address = format!("http://{}/ops", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Client::operator(&office.console, "finance").0).into_future(),
    );
    address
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
    browser.click(".attention a");
    browser.sees("h1", STUCK);
    browser.sees("#decisions", "Refund 25.00?");
    browser.fill(".request textarea", "the parcel was lost");
    browser.click("button[value=approve]");
    browser.sees("main", "Recorded: decide by finance");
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

#[test]
#[ignore = "needs chromium and chromedriver: see CONTRIBUTING.md"]
fn the_demonstration_fits_a_phone_and_takes_writes() {
    let (server, browser) = (Server::start(&[]), Browser::start());
    browser.become_a_phone();
    for link in [
        "overview",
        "list?kind=refund",
        "machine?kind=refund",
        &operation("refund", "refund-4"),
        "inbox",
    ] {
        browser.open(&format!("{}/{link}", server.origin));
        browser.sees("main", "refund");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360, "{link}");
    }
    browser.fill(".request textarea", "fine");
    browser.click("button[value=approve]");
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
    browser.fill(".request textarea", "fine");
    browser.click("button[value=approve]");
    browser.sees("#status", "completed");
    assert!(put(&server).contains(r#""state":"completed""#));
}
