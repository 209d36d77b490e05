//! The `export_service` example, over HTTP.

#[allow(dead_code, reason = "only the service works files")]
#[path = "../../examples/export_service"]
mod source {
    mod github;
    pub mod job;
    mod live;
    pub mod routes;

    use lifecycle_core::{Tracker, store::FullStore};

    pub type Exports = Tracker<job::Export, std::sync::Arc<dyn FullStore>>;
}

use std::{collections::BTreeSet, sync::Arc, thread, time::Duration};

use axum::{body::Body, http::Request};
use lifecycle_core::{By, Lifecycle, MemoryStore, State, Timestamp, Tracker, block_on, testing};
use lifecycle_sqlite::SqliteStore;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;
use tower::ServiceExt;

use self::source::{Exports, job::Export, routes::router};
use crate::service::{Client, Service};

/// What GitHub sends in each attempt, and the state that the export ends up in.
const RUNS: [(&[&[&str]], &str); 10] = [
    (&[&["queued", "in_progress", "completed/success"]], "completed"),
    (&[&["queued", "waiting", "in_progress"]], "running"),
    (&[&["queued", "waiting"]], "awaiting_approval"),
    (&[&["queued", "in_progress", "completed/timed_out"]], "failed"),
    (&[&["in_progress", "completed/failure"], &["queued", "completed/success"]], "completed"),
    (&[&["in_progress", "completed/failure"], &["queued"]], "queued"),
    (&[&["queued", "completed/action_required"]], "failed"),
    (&[&["queued", "in_progress", "completed/cancelled"]], "canceled"),
    (&[&["completed/skipped"]], "canceled"),
    (&[&["in_progress", "completed/neutral"]], "canceled"),
];

/// A payload for the job `export {name}`. Its `action` is never to be trusted.
fn payload(name: &str, attempt: usize, step: &str) -> Value {
    let (status, conclusion) = step.split_once('/').map_or((step, None), |(a, b)| (a, Some(b)));
    json!({
        "action": "queued",
        "workflow_job": {
            "id": 9000 + attempt,
            "run_id": 77,
            "run_attempt": attempt,
            "name": format!("export {name}"),
            "status": status,
            "conclusion": conclusion,
            "steps": [],
        },
        "repository": { "name": "exports" },
    })
}

fn payloads_of(id: &str, attempts: &[&[&str]]) -> Vec<Value> {
    let steps = attempts.iter().zip(1..).flat_map(|(steps, n)| steps.iter().map(move |it| (n, it)));
    steps.map(|(attempt, step)| payload(&format!("{id} orders"), attempt, step)).collect()
}

fn outcome(client: Client, name: &str, step: &str) -> Value {
    client.webhook(&payload(name, 1, step)).json(200)["outcome"].take()
}

fn sqlite_file() -> (TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("exports.db").to_str().unwrap().into();
    (directory, file)
}

/// Sends webhooks over four connections at once, and gives their outcomes.
fn send_all(client: Client, payloads: &[Value]) -> BTreeSet<String> {
    let send = |payload| client.webhook(payload).json(200)["outcome"].as_str().unwrap().to_owned();
    thread::scope(|scope| {
        let shares = payloads.chunks(payloads.len().div_ceil(4));
        let senders: Vec<_> =
            shares.map(|it| scope.spawn(move || it.iter().map(send).collect::<Vec<_>>())).collect();
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    })
}

#[tokio::test]
async fn each_run_ends_alike_in_any_order() {
    for (attempts, state) in RUNS {
        let payloads = payloads_of("a", attempts);
        let ending = testing::any_order(&payloads, async |_, arrivals| {
            let exports = Exports::new(Arc::new(MemoryStore::new()));
            let routes = router(exports.clone());
            for payload in arrivals {
                let post =
                    Request::post("/webhooks/github").header("content-type", "application/json");
                let answer =
                    routes.clone().oneshot(post.body(Body::from(payload.to_string()))?).await?;
                assert_eq!(answer.status(), 200);
            }
            let op = exports.get("a").await?;
            Ok((op.state().to_string(), op.attempt() as usize))
        });
        assert_eq!(ending.await.unwrap(), (state.into(), attempts.len()));
    }
}

fn survive_disorder_and_a_kill(database: &str) {
    let exports: Vec<_> = (0..30).map(|n| (format!("export-{n}"), RUNS[n % RUNS.len()])).collect();
    let mut payloads = Vec::new();
    for (id, (attempts, _)) in &exports {
        payloads.extend(payloads_of(id, attempts));
    }
    payloads.extend_from_within(..);
    fastrand::Rng::with_seed(7).shuffle(&mut payloads);
    let (early, late) = payloads.split_at(payloads.len() / 2);

    // The last ten exports hear from GitHub before they are requested.
    let service = Service::start(database);
    for (id, _) in &exports[..20] {
        assert_eq!(service.client.start_export(id, "orders").json(202)["state"], "accepted");
    }
    let gated = service.client.start_export("gated", "customers").json(202);
    send_all(service.client, early);
    let mut notifications = service.kill();

    let service = Service::start(database);
    let client = service.client;
    send_all(client, late);
    assert_eq!(client.approve("gated", &gated["blocker"]["pause"]).json(200)["state"], "queued");
    assert_eq!(client.cancel("gated").json(200)["cause"], "requested");

    let histories = || exports.iter().map(|(id, _)| client.show(id)["history"].take());
    let before: Vec<_> = histories().collect();
    for (n, (id, (attempts, state))) in exports.iter().enumerate() {
        let status = client.start_export(id, "orders").json(202);
        let expected = (&json!(state), &json!(attempts.len()));
        assert_eq!((&status["state"], &status["attempt"]), expected, "{id}");
        assert_eq!(before[n][0]["actor"], if n < 20 { "api" } else { "github" });
    }
    assert_eq!(send_all(client, &payloads), ["duplicate".into(), "stale".into()].into());
    assert_eq!(histories().collect::<Vec<_>>(), before);

    // Each move is delivered, by the first process or by the second.
    for ((id, _), history) in exports.iter().zip(&before) {
        for entry in history.as_array().unwrap() {
            while !notifications.contains(&json!({ "id": id, "entry": entry })) {
                notifications.push(service.notification());
            }
        }
    }
}

#[test]
fn shuffled_and_repeated_webhooks_survive_a_kill_on_sqlite() {
    let (_directory, file) = sqlite_file();
    survive_disorder_and_a_kill(&file);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
fn shuffled_and_repeated_webhooks_survive_a_kill_on_postgres() {
    let url = std::env::var("LIFECYCLE_POSTGRES_URL").expect("run scripts/with-postgres");
    let schema = format!("exports_{:016x}", fastrand::u64(..));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE SCHEMA {schema}")));
        create.execute(&mut PgConnection::connect(&url).await.unwrap()).await.unwrap();
    });
    let separator = if url.contains('?') { '&' } else { '?' };
    survive_disorder_and_a_kill(&format!("{url}{separator}options[search_path]={schema}"));
}

#[test]
fn a_key_names_one_export() {
    let (_directory, file) = sqlite_file();
    let service = Service::start(&file);
    let client = service.client;

    assert!(client.start_export("a", "orders").head.contains("location: /exports/a\r\n"));
    client.start_export("a", "orders").json(202);
    client.start_export("a", "invoices").assert_refused(409, "another dataset");
    let shown = client.show("a");
    assert_eq!(shown["export"], json!({ "dataset": "orders" }));
    assert_eq!(shown["history"].as_array().unwrap().len(), 1);

    client.send("GET /exports/b", "", "").assert_refused(404, "\"b\"");
    client.cancel("b").assert_refused(404, "\"b\"");
}

#[test]
fn no_webhook_gets_past_an_approval_even_by_coming_first() {
    let (_directory, file) = sqlite_file();
    let service = Service::start(&file);
    let client = service.client;

    assert_eq!(outcome(client, "a customers", "in_progress"), "stale");
    assert_eq!(outcome(client, "a customers", "completed/success"), "conflict");
    let status = client.start_export("a", "customers").json(202);
    assert_eq!(status["state"], "awaiting_approval");

    let pause = &status["blocker"]["pause"];
    client.approve("a", &json!(99)).assert_refused(409, "not 99");
    assert_eq!(client.approve("a", pause).json(200)["last_event"]["actor"], "reviewer");
    client.approve("a", pause).assert_refused(409, "already approved");
    assert_eq!(outcome(client, "a customers", "completed/success"), "applied");
}

#[test]
fn canceling_a_running_export_waits_for_its_ending() {
    let (_directory, file) = sqlite_file();
    let service = Service::start(&file);
    let client = service.client;

    for (id, ending, state, cause) in [
        ("a", "completed/success", "completed", None),
        ("b", "completed/cancelled", "canceled", Some("requested")),
    ] {
        assert_eq!(outcome(client, &format!("{id} orders"), "in_progress"), "applied");
        assert_eq!(client.cancel(id).json(202)["state"], "running");
        assert_eq!(outcome(client, &format!("{id} orders"), ending), "applied");
        let status = client.cancel(id).json(200);
        assert_eq!((&status["state"], status["cause"].as_str()), (&json!(state), cause));
    }
}

#[test]
fn the_sweeper_notices_a_job_that_went_silent() {
    let (_directory, file) = sqlite_file();
    let (store, export) = (SqliteStore::open(&file).unwrap(), Export::of("orders".into()));
    let yesterday = By::new("github").at(Timestamp::now() - Duration::from_hours(24));
    let exports = Tracker::new(store);
    block_on(exports.insert(export.import("silent", State::Running, yesterday).unwrap())).unwrap();
    block_on(exports.insert(export.begin("fresh", "api").unwrap())).unwrap();

    let service = Service::start(&file);
    // Each creation is announced too.
    let moves = [(); 3].map(|()| service.notification());
    let silent = moves.iter().filter(|it| it["id"] == "silent").map(|it| &it["entry"]["state"]);
    assert_eq!(silent.collect::<Vec<_>>(), ["running", "unknown"]);
    assert_eq!(service.client.show("fresh")["status"]["state"], "accepted");
    assert_eq!(outcome(service.client, "silent orders", "completed/success"), "applied");
}

#[test]
fn a_bad_request_is_told_why_and_stores_nothing() {
    let (_directory, file) = sqlite_file();
    let service = Service::start(&file);
    let client = service.client;

    let (key, oversized) = ("Idempotency-Key: a\r\n", " ".repeat(256 * 1024 + 1));
    for route in ["POST /exports", "POST /exports/a/approve", "POST /webhooks/github"] {
        client.send(route, key, "{").assert_refused(400, "EOF while parsing");
        client.send(route, key, &oversized).assert_refused(413, "length limit");
    }
    client.send("POST /exports", key, "{}").assert_refused(422, "`dataset`");
    client.send("POST /exports", "", r#"{"dataset": "x"}"#).assert_refused(400, "Idempotency-Key");
    client.start_export("a/b", "orders").assert_refused(400, "the key");
    client.start_export("a", "").assert_refused(400, "the dataset");

    client.webhook(&json!({})).assert_refused(400, "`workflow_job`");
    client.webhook(&payload("a orders", 1, "paused")).assert_refused(422, "`paused`");
    client.webhook(&payload("a orders", 1, "completed/meh")).assert_refused(422, "`meh`");
    client.webhook(&payload("a orders", 1, "completed")).assert_refused(400, "`conclusion`");
    client.webhook(&payload("a orders", 0, "queued")).assert_refused(422, "run_attempt");
    assert_eq!(client.send("GET /exports/a", "", "").code, 404);
}

#[test]
fn other_events_and_other_jobs_are_ignored() {
    let (_directory, file) = sqlite_file();
    let service = Service::start(&file);

    let ping = service.client.send("POST /webhooks/github", "X-GitHub-Event: ping\r\n", "{}");
    assert_eq!(ping.json(200)["outcome"], "ignored");
    let mut build = payload("a orders", 1, "queued");
    build["workflow_job"]["name"] = "build a orders".into();
    assert_eq!(service.client.webhook(&build).json(200)["outcome"], "ignored");
}

#[test]
fn a_name_that_was_not_evaluated_or_only_begins_alike_is_ignored() {
    let (_directory, file) = sqlite_file();
    let service = Service::start(&file);
    for name in ["${{ inputs.id }} ${{ inputs.dataset }}", "docs to the site", "docs (ubuntu)"] {
        let answer = service.client.webhook(&payload(name, 1, "completed/skipped"));
        assert_eq!(answer.json(200)["outcome"], "ignored", "{name}");
    }
    assert_eq!(service.client.send("GET /exports/docs", "", "").code, 404);
}
