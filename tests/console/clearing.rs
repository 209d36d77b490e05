//! Each kind of line that health can list has a way out, and the demonstration has one of each.

use lifecycle_console::Console;
use lifecycle_core::{Health, Overdue, health::Obstacle};
use serde_json::Value;

use crate::{
    client::{Client, operation},
    commands::run,
    sites::Site,
};

#[path = "../../examples/console"]
#[allow(dead_code, reason = "the demonstration uses the rest")]
mod demonstration {
    pub mod jobs;
    pub mod scenery;
}

use demonstration::{jobs::Shop, scenery::stage};

on_every_store!(every_line_of_health_is_cleared_from_its_page);

/// What an operator does: the button and the other fields on a page, and the same as a command.
type Step = (&'static str, &'static [(&'static str, &'static str)], &'static str);

const CANCEL: Step = ("cancel", &[], "cancel");
const CANCEL_NOW: Step = ("cancel-now", &[], "cancel --now");
const UNDONE: Step = ("undone", &[], "undone --effect=charge");

/// The job type and id of the demonstration's operation with this line, and its way out.
fn way_out(line: &str) -> (&'static str, &'static str, &'static [Step]) {
    match line {
        "effects_in_doubt" => (
            "refund",
            "refund-4",
            &[("happened", &[("value", "re_1")], "settle --effect=pay --as happened --value re_1")],
        ),
        "overdue_unknowns" => (
            "render",
            "render-lost",
            &[("reconcile", &[("to", "completed")], "reconcile --as completed")],
        ),
        "conflicts" => ("order", "order-1", &[("dismiss", &[], "dismiss")]),
        "future_dated" => ("render", "render-ahead", &[("redate", &[], "redate")]),
        "unreadable" => ("render", "render-old", &[CANCEL]),
        "outbox" => ("order", "order-2", &[("put-back", &[], "put-back --entry 2")]),
        "missed_deadlines queued" => ("backup", "backup-waiting", &[CANCEL]),
        "missed_deadlines parked" => ("refund", "refund-1", &[("approve", &[], "approve")]),
        "missed_deadlines cancel" => ("render", "render-unstopped", &[CANCEL_NOW]),
        "missed_deadlines running" => ("backup", "backup-slow", &[CANCEL, CANCEL_NOW]),
        "missed_deadlines total" => ("backup", "backup-postponed", &[CANCEL]),
        "missed_deadlines stay" => {
            ("order", "order-3", &[("amend", &[("to", "captured")], "amend --to captured")])
        }
        "stranded no_news" => ("render", "render-silent", &[CANCEL, CANCEL_NOW]),
        "stranded no_worker" => ("render", "render-untaken", &[CANCEL]),
        "stranded released" => ("render", "render-handed-back", &[CANCEL]),
        "stranded children_missing" => ("export", "export-short", &[CANCEL]),
        "stranded children_uncounted" => {
            ("export", "export-uncounted", &[("close-join", &[], "close-join")])
        }
        "stranded child_not_retried" => ("export", "export-held", &[("retry", &[], "retry")]),
        "stranded undo_not_begun" => ("booking", "booking-unrefunded", &[UNDONE]),
        "stranded undo_failing" => ("booking", "booking-refund-failing", &[UNDONE]),
        "stranded undo_awaits_effect" => (
            "booking",
            "booking-refund-in-doubt",
            &[("happened", &[], "settle --effect=undo:charge --as happened")],
        ),
        "stranded undo_awaits_final_failure" => {
            ("booking", "booking-failed", &[("retry", &[], "retry")])
        }
        _ => panic!(
            "health has gained {line:?}: stage it in the demonstration, and give it a way out"
        ),
    }
}

/// Every kind of line, from the report's schema and the enums, so that a new one cannot be missed.
fn lines() -> Vec<String> {
    // These count work, and list none.
    const COUNTS: &str = "kind as_of open ended due_for_sweep joining backing_off \
        awaiting_callbacks open_questions partly_approved";
    let schema = schemars::schema_for!(Health);
    let fields = schema.get("properties").unwrap().as_object().unwrap().keys();
    let listings = fields.filter(|field| !COUNTS.split(' ').any(|count| count == *field));
    let kinds = |field: &String| match field.as_str() {
        "stranded" => Obstacle::ALL.iter().map(|it| format!("{field} {it}")).collect(),
        "missed_deadlines" => {
            let missed = Overdue::ALL.iter().filter(|it| **it != Overdue::Reconcile);
            missed.map(|it| format!("{field} {it}")).collect()
        }
        _ => vec![field.clone()],
    };
    listings.flat_map(kinds).collect()
}

async fn is_listed(console: &Console, line: &str) -> bool {
    let (kind, id, _) = way_out(line);
    let report = run(console, "", &format!("health --json --kind {kind}")).await.output;
    let health: Value = serde_json::from_str(&report).unwrap();
    let (field, which) = line.split_once(' ').unwrap_or((line, ""));
    let mut items = health[field]["items"].as_array().into_iter().flatten();
    let is_of_kind =
        |it: &Value| which.is_empty() || it["overdue"] == which || it["obstacle"] == which;
    health[field]["set_aside"] == 1 || items.any(|it| it["id"] == id && is_of_kind(it))
}

async fn staged(site: &Site) -> Console {
    Box::pin(stage(&site.store, &site.clock)).await.unwrap();
    Console::new(&Shop::open(&site.store, Some(&site.clock)).idle_registry(true).unwrap())
}

async fn every_line_of_health_is_cleared_from_its_page(site: &Site) {
    let console = staged(site).await;
    let client = Client::operator(&console, "operator");
    for line in lines() {
        let (kind, id, steps) = way_out(&line);
        assert!(is_listed(&console, &line).await, "{line}");
        let mut link = operation(kind, id);
        assert!(
            client.get("overview").await.attributes("href", "operation?").contains(&link),
            "{line}"
        );
        let page = client.get(&link).await;
        page.says("What is wrong").says("Owner").says("Last worker").lacks("<dd>None:");
        if line == "stranded child_not_retried" {
            link = page.attributes("href", "operation?").swap_remove(0);
        }
        for (button, fields, _) in steps {
            let form = client.get(&link).await.form_with(button);
            let done = client.fill(&form, button, fields).await;
            client.get(done.redirect()).await.says("id=\"receipt\"");
        }
        assert!(!is_listed(&console, &line).await, "{line}");
        assert!(!client.get("overview").await.ids().contains(&id.into()), "{line}");
    }

    let form = client.get(&operation("booking", "booking-in-doubt")).await.form_with("probe");
    for receipt in ["has answered", "applied once"] {
        let done = client.post(&form, &[], &[("do", "probe")]).await;
        client.get(done.redirect()).await.says(receipt).says("Queued");
    }
    client.get("overview").await.lacks("Needs attention");
}

#[tokio::test]
async fn every_line_of_health_is_cleared_by_a_command_that_show_names() {
    let console = staged(&Site::memory()).await;
    for line in lines() {
        let (_, id, steps) = way_out(&line);
        assert!(is_listed(&console, &line).await, "{line}");
        let shown = run(&console, "", &format!("show {id}")).await;
        shown.prints("\nwrong ").prints("\nowner ").prints("\nlast worker ").prints("\nnext step ");
        let child = shown.output.lines().find_map(|it| it.strip_prefix("failed child"));
        let id = child.map_or(id, |it| it.split(' ').next_back().unwrap());
        for (button, _, command) in steps {
            let named = match *button {
                "approve" => "decide with",
                "amend" => "amend --to",
                _ => command.split(" --as").next().unwrap(),
            };
            run(&console, "", &format!("show {id}")).await.prints(named);
            let signed = format!("{command} {id} --actor operator --reason because");
            run(&console, "y\n", &signed).await.prints("");
        }
        assert!(!is_listed(&console, &line).await, "{line}");
    }
    run(&console, "", "probe booking-in-doubt --actor operator").await.prints("Queued");
    run(&console, "", "probe booking-in-doubt --actor operator").await.fails("anything to ask");
    assert!(!run(&console, "", "health").await.prints("").output.contains("ATTENTION"));
}

#[tokio::test]
async fn the_pages_show_steps_undos_and_work_for_later() {
    let client = Client::reader(&staged(&Site::memory()).await);
    client.get(&operation("booking", "booking-1")).await.says("find a room").says(">done<");
    client.get(&operation("booking", "booking-unrefunded")).await.says("Undos owed");
    client.get(&operation("backup", "backup-postponed")).await.says("Starts").says("in 5d");
}

#[tokio::test]
async fn work_that_nothing_has_taken_may_be_a_providers() {
    let console = staged(&Site::memory()).await;
    let shown = run(&console, "", "show render-untaken").await;
    shown.prints("If a provider runs it, ask that").prints("run a worker");
}
