use lifecycle_core::{
    Decision, EffectOutcome, Lifecycle, Operation, Pause, Report, State, States, block_on,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::fixtures::*;

fn eventful() -> Result<Operation<Export>, lifecycle_core::Error> {
    let mut op = running("export-1");
    op.checkpoint(&SECRET.into(), by("worker-1", 5))?;
    op.pause(Pause::approval().prompt("Go on?"), by("worker-1", 6))?;
    op.decide(Decision::approve(4.into()), by("reviewer", 10_806).note("fine"))?;
    op.start(by("worker-2", 10_900).event("delivery-9").trace("trace-1"))?;
    op.spend(3, by("worker-2", 10_900))?;
    let _ = op.begin_effect(&UPLOAD, SECRET, by("worker-2", 10_901))?;
    op.finish_effect(&UPLOAD, &EffectOutcome::Succeeded(SECRET.into()), by("worker-2", 10_902))?;
    op.cancel(by("operator", 10_903))?;
    op.observe(Report::new(State::Completed, by("webhook", 10_904)).source_time(at(10_902)))?;
    Ok(op)
}

#[test]
fn an_operation_prints_as_a_timeline() {
    let expected = r#"export export-1: canceled (requested), attempt 1, by operator at 2026-03-01T13:01:43Z
  #   time                  after    attempt  state                            actor     what
  1   2026-03-01T10:00:00Z           1        accepted                         api       accept
  2   2026-03-01T10:00:00Z  +0s      1        accepted -> running              worker-1  start
  3   2026-03-01T10:00:05Z  +5s      1                                         worker-1  checkpoint #3
  4   2026-03-01T10:00:06Z  +1s      1        running -> awaiting_approval     worker-1  pause "Go on?", pause #4, waiting for human_input
  5   2026-03-01T13:00:06Z  +3h      1        awaiting_approval -> queued      reviewer  decide, pause #4 approved, note "fine"
  6   2026-03-01T13:01:40Z  +1m 34s  1        queued -> running                worker-2  start, resumed from pause #4, event delivery-9, trace trace-1
  7   2026-03-01T13:01:40Z  +0s      1                                         worker-2  spend 3
  8   2026-03-01T13:01:41Z  +1s      1                                         worker-2  begin_effect "upload"
  9   2026-03-01T13:01:42Z  +1s      1                                         worker-2  finish_effect "upload" succeeded
  10  2026-03-01T13:01:43Z  +1s      1        running -> canceled (requested)  operator  cancel
  11  2026-03-01T13:01:44Z  +1s      1                                         webhook   conflict, claimed completed in attempt 1, dated 2026-03-01T13:01:42Z"#;
    assert_eq!(eventful().unwrap().to_string(), expected);
}

#[test]
fn an_entry_and_a_snapshot_print_as_one_line() {
    let op = running("export-1");
    assert_eq!(
        op.history().last().unwrap().to_string(),
        "#2 2026-03-01T10:00:00Z accepted -> running, attempt 1, by worker-1: start"
    );
    let directory = tempfile::tempdir().unwrap();
    let snapshot = block_on(open(&directory).insert(op)).unwrap().into_operation();
    assert_eq!(
        snapshot.to_string(),
        "export export-1: running, attempt 1, by worker-1 at 2026-03-01T10:00:00Z"
    );
}

#[test]
fn a_capped_history_says_so() {
    let mut op = eventful().unwrap();
    for keep in [2, 0] {
        op.cap_history(keep);
        let notice = format!("capped: {} earlier entries were dropped", 11 - keep);
        assert!(op.to_string().contains(&notice), "{op}");
        assert_eq!(op.to_string().matches("+1s").count() as u64, keep.saturating_sub(1));
    }
}

#[test]
fn text_cannot_forge_a_line_or_steer_a_terminal() {
    let text = "a\n\u{1b}[2J\u{202e}";
    let mut op = accepted(text);
    op.start(by(text, 1).note(text).event(text).trace(text)).unwrap();
    op.fail(text, by(text, 2)).unwrap();

    let is_plain = |line: &str| line.chars().all(|c| c.is_ascii() && !c.is_control());
    assert_eq!(op.to_string().lines().filter(|line| is_plain(line)).count(), 5, "{op}");
    assert_eq!(op.to_string().lines().count(), 5);
    assert!(op.history().all(|entry| is_plain(&entry.to_string())));
}

#[test]
fn an_own_machine_prints_and_serializes_with_its_own_names() {
    #[derive(States)]
    enum Review {
        #[lifecycle(tag = 0, initial, to(Published))]
        Draft,
        #[lifecycle(tag = 6, terminal)]
        Published,
    }
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "article", states = Review)]
    struct Article;

    let mut op = Article.accept("a-1", by("author", 0)).unwrap().erase();
    op.observe(Report::new(Review::Published, by("cms", 1))).unwrap();
    assert!(op.to_string().ends_with("draft -> published  cms     report"), "{op}");
    assert_eq!(
        to_json(&op.history().last()),
        json!({
            "number": 2, "at": "2026-03-01T10:00:01Z", "action": "report", "is_move": true,
            "previous_state": "draft", "state": "published", "attempt": 1, "actor": "cms",
        })
    );
}

#[test]
fn the_json_of_entries_is_frozen() {
    let mut entries = to_json(&eventful().unwrap().history().collect::<Vec<_>>());
    assert_eq!(
        entries[0],
        json!({
            "number": 1, "at": "2026-03-01T10:00:00Z", "action": "accept", "is_move": true,
            "state": "accepted", "attempt": 1, "actor": "api",
        })
    );
    for entry in entries.as_array_mut().unwrap() {
        for common in ["number", "at", "is_move", "previous_state", "state", "attempt", "actor"] {
            entry.as_object_mut().unwrap().remove(common);
        }
    }
    let expected = json!([
        { "action": "accept" },
        { "action": "start", "segment": 2 },
        { "action": "checkpoint", "segment": 2, "checkpoint": 3 },
        { "action": "pause", "pause": 4, "pause_reason": "human_input", "text": "Go on?" },
        { "action": "decide", "pause": 4, "resolution": "approved", "note": "fine" },
        {
            "action": "start", "segment": 6, "resumed_from": { "kind": "pause", "id": 4 },
            "event": "delivery-9", "trace": "trace-1",
        },
        { "action": "spend", "segment": 6, "amount": 3 },
        { "action": "begin_effect", "segment": 6, "text": "upload" },
        { "action": "finish_effect", "segment": 6, "text": "upload", "effect_state": "succeeded" },
        { "action": "cancel", "cause": "requested" },
        {
            "action": "conflict", "conflict": { "state": "completed", "attempt": 1 },
            "source_time": "2026-03-01T13:01:42Z",
        },
    ]);
    assert_eq!(entries, expected);

    let mut late = accepted("export-2");
    late.sweep(by("sweeper", 600)).unwrap();
    assert_eq!(to_json(&late.history().last())["overdue"], "queued");
}
