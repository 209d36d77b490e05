//! The `export_service` example's families, event stream and lists, over HTTP.

use serde_json::{Value, json};

use crate::service::{Client, Event, Reply, Service};

fn two_services() -> (tempfile::TempDir, Service, Service) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("exports.db");
    let [first, second] = [(); 2].map(|()| Service::start(file.to_str().unwrap()));
    (folder, first, second)
}

fn post(client: Client, key: &str, export: &Value) -> Reply {
    client.send("POST /exports", &format!("Idempotency-Key: {key}\r\n"), &export.to_string())
}

fn entries(events: &[Event]) -> Vec<Value> {
    events.iter().flat_map(|event| event.data["entries"].as_array().unwrap().clone()).collect()
}

#[test]
fn the_stream_misses_no_entry_of_another_process_across_a_reconnect() {
    let (_folder, reader, writer) = two_services();
    let webhook = |attempt: u32, status: &str, conclusion: Option<&str>| {
        let job = json!({
            "name": "export a orders", "run_attempt": attempt, "status": status, "conclusion": conclusion
        });
        assert_eq!(
            writer.client.webhook(&json!({ "workflow_job": job })).json(200)["outcome"],
            "applied"
        );
    };
    writer.client.start_export("a", "orders").json(202);
    let mut stream = reader.client.events("a", "");
    let mut events = vec![stream.next().unwrap()];
    webhook(1, "in_progress", None);
    events.push(stream.next().unwrap());
    drop(stream);

    webhook(1, "completed", Some("failure"));
    webhook(2, "queued", None);
    let mut stream = reader.client.events("a", &events[1].id);
    events.push(stream.next().unwrap());
    webhook(2, "in_progress", None);
    webhook(2, "completed", Some("success"));
    events.extend(stream);
    assert_eq!(json!(entries(&events)), writer.client.show("a")["history"]);
    assert_eq!(entries(&events).len(), 6);

    let resume = |id: &str, after: &str| {
        let header = format!("Last-Event-ID: {after}\r\n");
        reader.client.send(&format!("GET /exports/{id}/events"), &header, "")
    };
    assert_eq!(resume("a", &events.last().unwrap().id).code, 204);
    resume("a", "17").assert_refused(400, "cursor");
    assert_eq!(resume("b", "").code, 404);
}

#[test]
fn an_export_fans_out_into_its_files_once_it_is_approved() {
    let (_folder, first, second) = two_services();
    let export = json!({ "dataset": "customers", "files": ["a.csv", "b.csv", "c.csv"] });
    let status = post(first.client, "a", &export).json(202);
    let stream = first.client.events("a", "");
    second.client.approve("a", &status["blocker"]["pause"]).json(200);
    let status = &stream.last().unwrap().data["status"];
    assert_eq!(
        (&status["state"], &status["children"]["succeeded"]),
        (&json!("completed"), &json!(3))
    );

    let with_files = |files| json!({ "dataset": "customers", "files": files });
    post(first.client, "a", &with_files(["a.csv", "x"])).assert_refused(409, "other files");
    post(first.client, "b", &with_files(["a.csv", "a.csv"])).assert_refused(400, "repeated");
    post(first.client, "b", &with_files(["a.csv", "../b"])).assert_refused(400, "file's name");
}

#[test]
fn a_tenant_is_shown_its_newest_a_page_at_a_time() {
    let (_folder, first, second) = two_services();
    for number in 10..33 {
        let tenant = if number == 31 { "other" } else { "acme" };
        let export = json!({ "dataset": "orders", "tenant": tenant });
        post(first.client, &number.to_string(), &export).json(202);
    }
    let get = |path: &str| second.client.send(&format!("GET /tenants/{path}"), "", "");
    let ids = |page: &Value| -> Vec<Value> {
        page["exports"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect()
    };
    let page = get("acme/exports").json(200);
    assert_eq!((ids(&page).len(), &ids(&page)[..2]), (20, &[json!("32"), json!("30")][..]));
    let next = page["next"].as_str().unwrap();
    assert_eq!(ids(&get(&format!("acme/exports?after={next}")).json(200)), ["11", "10"]);
    get(&format!("other/exports?after={next}")).assert_refused(400, "cursor");
}
