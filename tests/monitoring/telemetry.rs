//! What the OpenTelemetry SDK exports, through its `tracing` bridge.

use std::{path::Path, time::Duration};

use lifecycle_core::{
    BoxError, By, Decision, ErrorKind, ManualClock, Pause, Report, State, Tracker, block_on,
};
use lifecycle_sqlite::{SqliteStore, SqliteTransaction};
use opentelemetry::logs::AnyValue;
use opentelemetry_appender_tracing::layer::OpenTelemetryTracingBridge;
use opentelemetry_sdk::logs::{InMemoryLogExporter, SdkLogRecord, SdkLoggerProvider};
use serde_json::{Value, json};
use tracing_subscriber::layer::SubscriberExt;

use crate::fixtures::*;

/// Runs `work` in a new directory, and returns the records that were exported.
fn exported(work: impl AsyncFnOnce(&Path) -> Result<(), BoxError>) -> Vec<Value> {
    let (directory, exporter) = (tempfile::tempdir().unwrap(), InMemoryLogExporter::default());
    let provider = SdkLoggerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let subscriber =
        tracing_subscriber::registry().with(OpenTelemetryTracingBridge::new(&provider));
    tracing::subscriber::with_default(subscriber, || block_on(work(directory.path()))).unwrap();
    exporter.get_emitted_logs().unwrap().iter().map(|log| flatten(&log.record)).collect()
}

fn flatten(record: &SdkLogRecord) -> Value {
    // A formatter that prints no event's name still prints its message.
    assert_eq!(record.body(), record.event_name().map(AnyValue::from).as_ref());
    let mut flat = json!({
        "name": record.event_name(), "target": record.target(), "level": record.severity_text(),
    });
    for (key, value) in record.attributes_iter() {
        flat[key.as_str()] = match value {
            AnyValue::String(text) => text.as_str().into(),
            AnyValue::Int(number) => (*number).into(),
            AnyValue::Boolean(flag) => (*flag).into(),
            other => panic!("{key} is {other:?}"),
        };
    }
    flat
}

/// One attribute, of each record that has it.
fn column<'a>(records: &'a [Value], key: &str) -> Vec<&'a Value> {
    records.iter().filter_map(|record| record.get(key)).collect()
}

fn agent(directory: &Path) -> Tracker<Export, SqliteStore> {
    open(directory).with_clock(ManualClock::new(at(0))).with_agent_events()
}

#[test]
fn pause_checkpoint_reopen_and_resume_is_two_segments_of_one_execution() {
    let records = exported(async |directory| {
        let tracker = agent(directory);
        tracker.create("run-1", &Export(SECRET.into()), "api").await?;
        let claim = tracker.claim("run-1", "worker-1").await?.into_value().claimed().unwrap();
        claim.pause(&tracker, Pause::approval()).await?;
        tracker.update("run-1", |op| op.checkpoint(&SECRET.into(), "worker-1")).await?;
        drop(tracker);

        let tracker = agent(directory).with_clock(ManualClock::new(at(60)));
        tracker.update("run-1", |op| op.decide(Decision::approve(3.into()), "reviewer")).await?;
        let claim = tracker.claim("run-1", "worker-2").await?.into_value().claimed().unwrap();
        claim.complete(&tracker, SECRET.into()).await?;
        Ok(())
    });

    assert_eq!(column(&records, "lifecycle.segment"), [2, 6, 6]);
    assert_eq!(column(&records, "lifecycle.entry"), [1, 2, 3, 4, 5, 6, 7]);
    let event = |name: &str, second, mut attributes: Value| {
        attributes["name"] = format!("gen_ai.agent.{name}").into();
        (attributes["target"], attributes["level"]) = ("lifecycle::gen_ai".into(), "INFO".into());
        attributes["gen_ai.agent.execution.id"] = "run-1".into();
        attributes["gen_ai.agent.name"] = "export".into();
        attributes["lifecycle.time"] = at(second).to_string().into();
        attributes
    };
    let expected = [
        event(
            "paused",
            0,
            json!({
                "gen_ai.agent.pause.id": "3", "gen_ai.agent.pause.reason": "human_input",
            }),
        ),
        event(
            "checkpointed",
            0,
            json!({
                "gen_ai.agent.checkpoint.id": "4", "gen_ai.agent.pause.id": "3",
            }),
        ),
        event(
            "pause.resolved",
            60,
            json!({
                "gen_ai.agent.pause.id": "3", "gen_ai.agent.pause.resolution": "approved",
            }),
        ),
        event(
            "resumed",
            60,
            json!({
                "gen_ai.agent.resumed_from.type": "pause", "gen_ai.agent.resumed_from.id": "3",
                "lifecycle.segment": 6,
            }),
        ),
    ];
    let for_agents: Vec<_> = records.into_iter().filter(|it| it["target"] != "lifecycle").collect();
    assert_eq!(for_agents, expected);
}

#[test]
fn a_retry_resumes_from_the_checkpoint_and_a_restart_from_nothing() {
    let records = exported(async |directory| {
        let mut op = running("run-1");
        op.checkpoint(&SECRET.into(), "worker-1")?;
        op.retry("worker-1")?;
        op.start("worker-2")?;
        op.restart("worker-2")?;
        op.start("worker-3")?;
        agent(directory).insert(op).await?;
        Ok(())
    });
    assert_eq!(column(&records, "gen_ai.agent.resumed_from.type"), ["checkpoint"]);
    assert_eq!(column(&records, "gen_ai.agent.resumed_from.id"), ["3"]);
}

#[test]
fn coming_back_to_a_pause_does_not_announce_it_again() {
    let records = exported(async |directory| {
        let mut op = running("run-1");
        op.pause(Pause::approval(), "worker-1")?;
        op.fail("lost", "worker-1")?;
        op.retry("operator")?;
        agent(directory).insert(op).await?;
        Ok(())
    });
    assert_eq!(column(&records, "lifecycle.pause.id"), [3, 3]);
    assert_eq!(column(&records, "gen_ai.agent.pause.id"), ["3"]);
}

#[test]
fn approved_refused_and_expired_differ_and_none_is_an_error() {
    let records = exported(async |directory| {
        let tracker = agent(directory);
        let pause = Pause::approval().timeout(Duration::from_secs(5));
        for id in ["yes", "no", "late"] {
            tracker.insert(running(id)).await?;
            tracker.update(id, |op| op.pause(pause.clone(), "worker-1")).await?;
        }
        tracker.update("yes", |op| op.decide(Decision::approve(3.into()), "reviewer")).await?;
        tracker.update("no", |op| op.decide(Decision::refuse(3.into()), "reviewer")).await?;
        assert!(tracker.sweep(by("sweeper", 5)).await?.failures().is_empty());
        Ok(())
    });
    for key in ["gen_ai.agent.pause.resolution", "lifecycle.pause.resolution"] {
        assert_eq!(column(&records, key), ["approved", "refused", "expired"]);
    }
    assert_eq!(column(&records, "lifecycle.cause"), ["refused", "expired"]);
    assert!(records.iter().all(|record| record["level"] == "INFO"));
}

#[test]
fn each_entry_is_one_event_and_agent_events_are_opt_in() {
    let records = exported(async |directory| {
        let tracker = open(directory);
        tracker.insert(running("run-1")).await?;
        tracker.update("run-1", |op| op.checkpoint(&SECRET.into(), by("worker-1", 1))).await?;
        let by_worker = by("worker-1", 2).event("delivery-9").trace("trace-1");
        tracker.update("run-1", |op| op.complete(SECRET.into(), &by_worker)).await?;
        for state in [State::Failed, State::Failed, State::Running, State::Completed] {
            tracker.observe("run-1", Report::new(state, by("webhook", 3))).await?;
        }
        Ok(())
    });
    let (moved, recorded) = ("lifecycle.transition", "lifecycle.recorded");
    assert_eq!(column(&records, "name"), [moved, moved, recorded, moved, "lifecycle.conflict"]);
    assert_eq!(
        records[3],
        json!({
            "name": "lifecycle.transition", "target": "lifecycle", "level": "INFO",
            "lifecycle.kind": "export", "lifecycle.id": "run-1", "lifecycle.entry": 4,
            "lifecycle.time": "2026-03-01T10:00:02Z", "lifecycle.action": "complete",
            "lifecycle.previous_state": "running", "lifecycle.state": "completed",
            "lifecycle.attempt": 1, "lifecycle.actor": "worker-1",
            "lifecycle.event_id": "delivery-9", "lifecycle.trace_id": "trace-1",
        })
    );
    assert_eq!(records[4]["level"], "WARN");
    assert_eq!(records[4]["lifecycle.state"], "completed");
    assert_eq!(records[4]["lifecycle.conflict.state"], "failed");
    assert_eq!(records[4]["lifecycle.conflict.attempt"], 1);
}

#[test]
fn no_value_note_prompt_or_reason_is_emitted() {
    let records = exported(async |directory| {
        let (mut op, who) = (running("run-1"), By::new("worker-1").note(SECRET));
        op.checkpoint(&SECRET.into(), &who)?;
        let _ = op.begin_effect(&UPLOAD, SECRET, &who)?;
        op.annotate(SECRET, &who)?;
        op.link("customer", SECRET, &who)?;
        op.pause(Pause::approval().prompt(SECRET), &who)?;
        op.fail(SECRET, &who)?;
        op.amend(State::Completed, SECRET, &who)?;
        op.observe(Report::new(State::Failed, &who).attempt(2).reason(SECRET))?;
        agent(directory).insert(op).await?;
        Ok(())
    });
    assert_eq!(column(&records, "lifecycle.entry").len(), 10);
    assert!(!json!(records).to_string().contains(SECRET));
}

#[test]
fn a_pause_that_an_amendment_opens_is_announced() {
    let records = exported(async |directory| {
        let mut op = running("run-1");
        op.pause(Pause::approval(), "worker-1")?;
        op.decide(Decision::refuse(op.pending_pause().unwrap().id()), "reviewer")?;
        op.amend(State::AwaitingApproval, "refused by mistake", "operator")?;
        op.amend(State::AwaitingApproval, "it is the same pause", "operator")?;
        agent(directory).insert(op).await?;
        Ok(())
    });
    assert_eq!(column(&records, "gen_ai.agent.pause.id"), ["3", "3", "5"]);
}

#[test]
fn a_write_that_fails_emits_nothing() {
    let records = exported(async |directory| {
        let tracker = agent(directory);
        tracker.insert(accepted("run-1")).await?;
        tracker.insert(running("run-1")).await?;

        let refused = tracker.update("run-1", |op| op.start("worker-1").and(op.start("worker-2")));
        assert_eq!(refused.await.unwrap_err().kind(), ErrorKind::IllegalMove);

        connect(directory).execute_batch(
            "CREATE TRIGGER refuse BEFORE UPDATE ON lifecycle_operations
             BEGIN SELECT RAISE(ABORT, 'out of order'); END",
        )?;
        let failed = tracker.update("run-1", |op| op.start("worker-1")).await;
        assert!(matches!(failed.unwrap_err().kind(), ErrorKind::Store(_)));
        Ok(())
    });
    assert_eq!(column(&records, "lifecycle.action"), ["accept"]);
}

#[test]
fn a_write_that_lost_a_race_is_emitted_once() {
    let records = exported(async |directory| {
        let (tracker, mut rival) = (agent(directory), Some(agent(directory)));
        tracker.insert(accepted("run-1")).await?;
        let start = tracker.update("run-1", |op| {
            if let Some(rival) = rival.take() {
                // The rival publishes on its own thread, where this test does not listen.
                let enqueue = move || block_on(rival.update("run-1", |op| op.enqueue("api")));
                std::thread::spawn(enqueue).join().unwrap()?;
            }
            op.start("worker-1")
        });
        start.await?;
        Ok(())
    });
    assert_eq!(column(&records, "lifecycle.entry"), [1, 3]);
    assert_eq!(column(&records, "lifecycle.previous_state"), ["queued"]);
}

#[test]
fn a_callers_transaction_emits_only_when_published_and_only_once() {
    let records = exported(async |directory| {
        let (tracker, mut connection) = (agent(directory), connect(directory));
        tracker.insert(accepted("run-1")).await?;

        let transaction = connection.transaction()?;
        let within = tracker.within(SqliteTransaction::new(&transaction)?);
        within.update("run-1", |op| op.pause(Pause::approval(), "rolled-back")).await?;
        transaction.rollback()?;

        let transaction = connection.transaction()?;
        let within = tracker.within(SqliteTransaction::new(&transaction)?);
        let written = within.update("run-1", |op| op.pause(Pause::approval(), "kept")).await?;
        transaction.commit()?;
        tracker.publish(&written);
        tracker.publish(&written);
        Ok(())
    });
    assert_eq!(column(&records, "lifecycle.actor"), ["api", "kept"]);
    assert_eq!(column(&records, "gen_ai.agent.pause.id"), ["2"]);
}

#[test]
fn each_approver_is_an_event_and_only_the_last_resolves_the_pause() {
    let records = exported(async |directory| {
        let tracker = agent(directory);
        tracker.create("run-1", &Export(SECRET.into()), "api").await?;
        tracker.update("run-1", |op| op.pause(Pause::approval().approvers(2), "agent")).await?;
        for actor in ["finance", "audit"] {
            tracker.update("run-1", |op| op.decide(Decision::approve(2.into()), actor)).await?;
        }
        Ok(())
    });
    assert_eq!(column(&records, "lifecycle.action"), ["accept", "pause", "endorse", "decide"]);
    assert_eq!(column(&records, "lifecycle.pause.id"), [2, 2, 2]);
    assert_eq!(column(&records, "gen_ai.agent.pause.resolution"), ["approved"]);
}

#[test]
fn an_undo_is_told_from_other_effects() {
    const UPLOAD: lifecycle_core::Effect<()> = lifecycle_core::Effect::new("upload").needs_undo();
    let records = exported(async |directory| {
        let tracker = agent(directory);
        tracker.create("run-1", &Export(SECRET.into()), "api").await?;
        let claim = tracker.claim("run-1", "worker-1").await?.into_value().claimed().unwrap();
        claim.effect(&tracker, &UPLOAD, &(), async |_| Ok(())).await?;
        claim.cancel(&tracker).await?;
        Ok(tracker.clean_up("run-1", &UPLOAD.undo(), &(), async |_| Ok(()), "operator").await?)
    });
    assert_eq!(column(&records, "lifecycle.effect_state"), ["succeeded", "succeeded", "undone"]);
    let undos = records.iter().filter(|record| record["lifecycle.undo"] == true);
    let actions: Vec<_> = undos.map(|record| &record["lifecycle.action"]).collect();
    assert_eq!(actions, ["begin_effect", "finish_effect"]);
}
