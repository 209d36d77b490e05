//! Progress, backoff, callbacks and questions, as the tasks of both protocols and as telemetry.

use std::time::Duration;

use lifecycle_core::{
    Decision, Digest, Failure, ManualClock, MemoryStore, Operation, Pause, Progress, Report,
    Tracker, a2a, block_on, mcp,
};
use opentelemetry::logs::AnyValue;
use opentelemetry_appender_tracing::layer::OpenTelemetryTracingBridge;
use opentelemetry_sdk::logs::{InMemoryLogExporter, SdkLoggerProvider};
use serde_json::{Value, json};
use tracing_subscriber::layer::SubscriberExt;

use crate::support::*;

/// Its A2A task and its MCP task, which the MCP SDK must accept.
fn tasks(op: &Operation<Search>) -> (Value, Value) {
    let mcp = mcp::task(op, minute(2)).unwrap();
    serde_json::from_value::<rmcp::model::DetailedTask>(mcp.clone()).unwrap();
    (a2a::task(op, minute(2)).unwrap(), mcp)
}

#[test]
fn progress_shows_and_a_new_message_gets_a_new_id() {
    let mut op = running();
    let [(first, _), (a2a, mcp)] = ["books", "films"].map(|message| {
        op.set_progress(Progress::new(3).with_total(9).with_message(message), at(2)).unwrap();
        tasks(&op)
    });
    assert_eq!(
        a2a["metadata"]["lifecycle"]["progress"],
        json!({ "count": 3, "total": 9, "message": "films" })
    );
    assert_eq!(a2a["status"]["message"]["parts"][1]["text"], "films");
    assert_ne!(a2a["status"]["message"]["messageId"], first["status"]["message"]["messageId"]);
    assert!(mcp["statusMessage"].as_str().unwrap().ends_with("3 of 9 done.\nfilms"));
}

#[test]
fn neither_a_backoff_nor_a_callback_wait_asks_for_input() {
    let mut op = running();
    op.retry_after(Duration::from_mins(5), at(2)).unwrap();
    let (a2a, mcp) = tasks(&op);
    assert_eq!(a2a["metadata"]["lifecycle"]["not_before"], json!(minute(7)));
    assert_eq!(mcp["statusMessage"], "Queued, to be tried again in 5m.");

    op.pause(Pause::callback(), at(2)).unwrap();
    let (a2a, mcp) = tasks(&op);
    assert_eq!(
        (&a2a["status"]["state"], &mcp["status"]),
        (&json!("TASK_STATE_WORKING"), &json!("working"))
    );
}

#[test]
fn only_the_open_questions_are_asked() {
    let (mut op, digest) = (running(), Digest::of(&1).unwrap());
    op.pause(
        Pause::approval().question("buy", "Buy?", digest).question("mail", "Mail?", digest),
        at(2),
    )
    .unwrap();
    op.decide(Decision::approve(3.into()).question("buy").digest(digest), at(2)).unwrap();

    let (a2a, mcp) = tasks(&op);
    assert_eq!(
        a2a["status"]["message"]["parts"].as_array().unwrap()[1..],
        [json!({ "text": "Mail?" })]
    );
    let questions = &a2a["metadata"]["lifecycle"]["questions"];
    assert_eq!(questions[1], json!({ "name": "mail", "prompt": "Mail?", "digest": digest }));
    assert!(!questions.to_string().contains("agent"), "a task never shows an actor");
    assert_eq!(mcp["inputRequests"].as_object().unwrap().keys().collect::<Vec<_>>(), ["3/mail"]);
}

#[test]
fn telemetry_names_each_of_them_and_resolves_a_pause_once() {
    let exporter = InMemoryLogExporter::default();
    let provider = SdkLoggerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let subscriber =
        tracing_subscriber::registry().with(OpenTelemetryTracingBridge::new(&provider));
    let searches = Tracker::new(MemoryStore::default())
        .with_clock(ManualClock::new(minute(2)))
        .with_agent_events();
    let (mut op, digest) = (running(), Digest::of(&1).unwrap());
    op.pause(Pause::approval().question("buy", "Buy?", digest), at(2)).unwrap();
    op.decide(Decision::refuse(3.into()).question("buy").digest(digest), at(2)).unwrap();
    op.pause(Pause::callback(), at(2)).unwrap();
    op.observe(Report::resume(at(2))).unwrap();
    op.start(at(2)).and_then(|_| op.retry_after(Duration::from_secs(5), at(2))).unwrap();
    op.fail_with(Failure::new("gone").permanent(), at(2)).unwrap();
    tracing::subscriber::with_default(subscriber, || block_on(searches.insert(op))).unwrap();

    let logs = exporter.get_emitted_logs().unwrap();
    let column = |name: &str| -> Vec<AnyValue> {
        let attributes = logs.iter().flat_map(|log| log.record.attributes_iter());
        attributes.filter(|(key, _)| key.as_str() == name).map(|(_, value)| value.clone()).collect()
    };
    assert_eq!(column("lifecycle.question.resolution"), ["refused".into()]);
    assert_eq!(column("gen_ai.agent.pause.resolution"), ["decided".into(), "resumed".into()]);
    assert_eq!(column("lifecycle.pause.callback"), [true.into()]);
    assert_eq!(column("lifecycle.delay_ms"), [5000.into()]);
    assert_eq!(column("lifecycle.permanent"), [true.into()]);
}
