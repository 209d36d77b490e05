//! The command line.

use std::{process::ExitCode, time::Duration};

use clap::Parser;
use lifecycle_console::{Command, Console};
use lifecycle_core::{Action, Digest, Failure, Health, Pause, State, Status};
use serde_json::Value;

use crate::{
    office::{File, Office, Order, Payment, SECRET},
    sites::Site,
};

on_every_store!(it_reports_in_tables_and_in_json, a_change_to_many_says_how_many_and_asks_first);

const SIGNED: &str = "--actor operator --reason because";

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug)]
pub struct Ran {
    code: ExitCode,
    pub output: String,
    errors: String,
}

impl Office {
    async fn run(&self, line: &str) -> Ran {
        self.answering("", line).await
    }

    async fn answering(&self, input: &str, line: &str) -> Ran {
        run(&self.console, input, line).await
    }
}

pub async fn run(console: &Console, input: &str, line: &str) -> Ran {
    let arguments = Arguments::try_parse_from(["ops"].into_iter().chain(line.split(' ')));
    let (command, mut output, mut errors) = (arguments.unwrap().command, Vec::new(), Vec::new());
    let code = console.run_with(command, input.as_bytes(), &mut output, &mut errors).await;
    Ran { code, output: output.try_into().unwrap(), errors: errors.try_into().unwrap() }
}

impl Ran {
    #[track_caller]
    pub fn prints(&self, words: &str) -> &Self {
        assert!(
            self.code == ExitCode::SUCCESS && self.output.contains(words),
            "no {words:?} in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn fails(&self, words: &str) -> &Self {
        assert!(
            self.code == ExitCode::FAILURE && self.errors.contains(words),
            "no {words:?} in {self:#?}"
        );
        self
    }

    #[track_caller]
    fn lines<T: serde::de::DeserializeOwned>(&self) -> Vec<T> {
        self.prints("").output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

async fn it_reports_in_tables_and_in_json(site: &Site) {
    let office = Office::new(site);
    office.run("health").await.prints("Nothing needs attention");
    office.asking("r1", "May it?").await;
    site.clock.advance(Duration::from_hours(2));
    office.failed("r2").await;

    office.run("health").await.prints("pause should have ended 1h");
    let health: Vec<Health<State>> = office.run("health --kind refund --json").await.lines();
    assert_eq!(health[0].missed_deadlines().items()[0].id(), "r1");

    office.run("list --state failed").await.prints("the bank is closed");
    let first = office.run("list --kind refund --limit 1 --json").await;
    let (_, more) = first.errors.trim().split_once("add ").unwrap();
    let second = office.run(&format!("list --json {more}")).await;
    let listed: [Vec<Status<State>>; 2] = [first.lines(), second.lines()];
    assert_eq!(listed.concat().iter().map(Status::id).collect::<Vec<_>>(), ["r2", "r1"]);

    assert!(
        !office.run("show r1").await.prints("May it?").prints("--pause 3").output.contains(SECRET)
    );
    let shown: Vec<Value> = office.run("show r1 --json --last 2").await.lines();
    assert_eq!(shown[0]["state"], "awaiting_approval");
    assert_eq!(shown[0]["history"].as_array().unwrap().len(), 2);
}

async fn a_change_to_many_says_how_many_and_asks_first(site: &Site) {
    let office = Office::new(site);
    office.failed("a").await;
    office.failed("b").await;
    office.running("c").await;
    let retry = format!("retry --state failed {SIGNED}");

    office.run(&retry).await.fails("Retry 2 operations?").fails("nobody answered").fails("--yes");
    office.answering("n\n", &retry).await.fails("nothing changed");
    assert_eq!(office.state("a").await, State::Failed);

    assert_eq!(office.answering("Y\r\n", &retry).await.prints("").output.lines().count(), 2);
    assert_eq!(office.last_entry("b").await.note(), Some("because"));
    assert_eq!([office.state("a").await, office.state("c").await], [State::Queued, State::Running]);
    office.run(&format!("{retry} --yes")).await.fails("no operation that matches");

    office.family("e", 3).await;
    assert_eq!(office.run("list --parent e --json").await.lines::<Status>().len(), 3);
    office.run("list --parent f").await.fails("there is no operation");
    office.run(&format!("cancel e {SIGNED}")).await.fails("all its descendants");
    office.run(&format!("amend e --to canceled {SIGNED}")).await.fails("all its descendants");
    office.run(&format!("cancel e e/1 --yes {SIGNED}")).await.prints("e/1");
    office.assert_family_is(State::Canceled, "e", 3).await;
}

#[tokio::test]
async fn a_decision_is_of_what_the_operator_saw() {
    let office = Office::new(&Site::memory());
    office.asking("r", "Refund 10?").await;
    let shown = office.run("show r").await.output;
    let flags = shown.split_once("decide with").unwrap().1.lines().next().unwrap().trim();

    office.run(&format!("approve r --yes {SIGNED}")).await.fails("nobody has seen").fails(flags);
    office.run(&format!("approve r --pause 3 {SIGNED}")).await.fails("digest");
    office
        .run(&format!("approve r {flags} --actor intern --reason fine"))
        .await
        .fails("interns decide nothing");
    office.run(&format!("approve r {flags} {SIGNED}")).await.prints("ueued");

    office.ask("r", "Refund 1,000?").await;
    office.run(&format!("approve r {flags} {SIGNED}")).await.fails("error: ");
    assert_eq!(office.last_entry("r").await.action(), Action::Pause);
    assert!(
        office
            .answering("y\n", &format!("refuse r {SIGNED}"))
            .await
            .prints("")
            .errors
            .contains("Refund 1,000?")
    );
    assert_eq!(office.state("r").await, State::Canceled);
}

#[tokio::test]
async fn one_of_several_questions_must_be_named() {
    let office = Office::new(&Site::memory());
    let digest = Digest::of(&1).unwrap();
    office.running("r").await;
    office
        .pause(
            "r",
            Pause::approval().question("pay", "Pay?", digest).question("close", "Close?", digest),
        )
        .await;

    office.answering("y\n", &format!("approve r {SIGNED}")).await.fails(r#"["pay", "close"]"#);
    office.run("show r").await.prints("--question=close");
    office.answering("y\n", &format!("approve r --question close {SIGNED}")).await.prints("");
    office.answering("y\n", &format!("refuse r {SIGNED}")).await.prints("");
    assert_eq!(office.state("r").await, State::Queued);
}

#[tokio::test]
async fn a_refusal_or_bad_input_fails_with_its_cause() {
    let office = Office::new(&Site::memory());
    office.running("r").await;
    office.orders.create("twin", &Order, "api").await.unwrap();
    office.files.create("twin", &File, "api").await.unwrap();
    for (line, cause) in [
        ("show nobody".into(), "there is no operation \"nobody\""),
        ("show twin".into(), "choose with --kind"),
        ("health --kind refunds".into(), "there is no job type"),
        ("list --state stuck".into(), "stuck"),
        ("list --kind refund --after abc".into(), "cursor"),
        (format!("retry r {SIGNED}"), "running"),
        (format!("approve r {SIGNED}"), "nothing to decide"),
        (format!("cancel --yes {SIGNED}"), "name the operations"),
        (format!("cancel r nobody --yes {SIGNED}"), "nobody"),
        (format!("amend r --to done {SIGNED}"), "done"),
        ("cancel r --actor operator --reason=".into(), "give a reason"),
        ("cancel r --actor= --reason why".into(), "actor"),
    ] {
        office.run(&line).await.fails(cause);
    }
    assert_eq!(office.last_entry("r").await.action(), Action::Start);
    assert!(
        Arguments::try_parse_from(format!("ops cancel r --state running {SIGNED}").split(' '))
            .is_err()
    );

    office.run(&format!("amend twin --kind order --to <paid> {SIGNED}")).await.prints("<paid>");
    assert_eq!(office.orders.get("twin").await.unwrap().state(), Payment::Paid);
}

#[tokio::test]
async fn a_refused_cancel_of_a_final_parent_leaves_its_children_alone() {
    let office = Office::new(&Site::memory());
    office.family("e", 1).await;
    office.files.update("e/1", |op| op.fail("no space", "worker")).await.unwrap();
    office
        .exports
        .update("e", |op| op.fail_with(Failure::new("no space").permanent(), "planner"))
        .await
        .unwrap();
    let before = office.files.get("e/1").await.unwrap().entry_count();

    office.run(&format!("cancel e --yes {SIGNED}")).await.fails("ended for good");
    assert_eq!(office.files.get("e/1").await.unwrap().entry_count(), before);
}

#[tokio::test]
async fn a_reference_is_taken_as_it_is_written() {
    let office = Office::new(&Site::memory());
    for (id, tenant) in [("plain", "acme"), ("padded", "acme\u{a0}")] {
        office.running(id).await;
        office.refunds.update(id, |op| op.link("tenant", tenant, "api")).await.unwrap();
    }
    let listed: Vec<Status> = office.run("list --json --reference tenant=acme\u{a0}").await.lines();
    assert_eq!(listed.iter().map(Status::id).collect::<Vec<_>>(), ["padded"]);
}

#[tokio::test]
async fn an_unreadable_row_fails_a_report_and_hides_no_other() {
    let site = Site::sqlite().await;
    let office = Office::new(&site);
    office.running("whole").await;
    office.running("broken").await;
    let damage = "UPDATE lifecycle_operations SET head = x'01' WHERE id = 'broken'";
    rusqlite::Connection::open(&site.address).unwrap().execute(damage, ()).unwrap();

    assert!(office.run("list").await.fails("\"broken\" cannot be read").output.contains("whole"));
    assert!(
        office
            .run("health --json")
            .await
            .fails("1 of refund cannot be read")
            .output
            .contains("broken")
    );
}

#[tokio::test]
async fn nobodys_text_steers_the_terminal() {
    const NASTY: &str = "\x1b[2J\r\u{9b}31m\u{202e}\t\x07";
    let office = Office::new(&Site::memory());
    office.asking(NASTY, NASTY).await;
    for line in [
        "list".into(),
        "list --json".into(),
        format!("show {NASTY}"),
        format!("show {NASTY} --json"),
        format!("show x{NASTY}"),
        format!("approve {NASTY} --actor {NASTY} --reason x{NASTY}"),
        format!("show {NASTY}"),
    ] {
        let Ran { output, errors, .. } = office.answering("y\n", &line).await;
        let all = output + &errors;
        assert!(
            all.contains("[2J") && all.chars().all(|it| it == '\n' || matches!(it, ' '..='~')),
            "{all:?}"
        );
    }
    assert_eq!(office.run("list --json").await.lines::<Value>()[0]["id"], NASTY);
    assert_eq!(office.last_entry(NASTY).await.actor(), NASTY);
}

#[tokio::test]
async fn a_rerun_takes_what_a_retry_cannot_and_parents_before_their_children() {
    let office = Office::new(&Site::memory());
    office.failed_for_good("r").await;
    office.run(&format!("retry r {SIGNED}")).await.fails("`rerun`");
    office.run(&format!("rerun --state failed --yes {SIGNED}")).await.prints("refund r");
    assert_eq!(office.last_entry("r").await.action(), Action::Rerun);

    office.family("e", 3).await;
    office.run(&format!("cancel e --yes {SIGNED}")).await.prints("export e");
    office.run(&format!("rerun e {SIGNED}")).await.fails("reopens the descendants");
    office.run(&format!("rerun --state canceled --yes {SIGNED}")).await.prints("e/3");
    assert_eq!(office.files.get("e/3").await.unwrap().state(), State::Queued);
}

#[tokio::test]
async fn a_step_is_answered_with_a_value_and_approved_by_each_person() {
    let office = Office::new(&Site::memory());
    office.plan("r").await;
    office.run("show r").await.prints("a whole number from 0 to 255").prints("0 of 2 given");
    let days = format!("approve r --pause 3 --question days {SIGNED}");
    office.run(&days).await.fails("asks for a value");
    office.run(&format!("{days} --value 3")).await.prints("1 of its 2 questions");
    office.answering("y\n", &format!("approve r {SIGNED}")).await.prints("1 of the 2 approvals");
    office.answering("y\n", &format!("approve r {SIGNED}")).await.fails("already said yes");
    office.answering("y\n", "approve r --actor audit --reason fine").await.prints("Queued");
    assert_eq!(office.plan("r").await, State::Completed);
}

#[tokio::test]
async fn a_late_undo_is_listed_with_its_way_out() {
    const PAY: lifecycle_core::Effect<()> = lifecycle_core::Effect::new("pay").needs_undo();
    let site = Site::memory();
    let office = Office::new(&site);
    office.files.create("f", &File, "api").await.unwrap();
    let claim = office.files.claim("f", "agent").await.unwrap().into_value().claimed().unwrap();
    claim.effect(&office.files, &PAY, &(), async |_| Ok(())).await.unwrap();
    claim.cancel(&office.files).await.unwrap();
    site.clock.advance(Duration::from_mins(5));

    office.run("health").await.prints("an undo is owed, and has not begun");
    office.run("show f").await.prints("has still to be undone");
    office.run(&format!("amend f --to queued {SIGNED}")).await.fails("is undone");
}
