//! What the pages change, and what they refuse to.

use std::time::Duration;

use axum::http::StatusCode;
use lifecycle_core::{Action, Cause, Decision, Digest, Effect, Pause, Report, Resolution, State};

use crate::{
    client::{Client, operation},
    office::{File, Office, Order, Payment},
    sites::Site,
};

on_every_store!(
    a_decision_names_the_operator_and_reaches_the_outbox,
    an_old_page_cannot_answer_a_new_question,
    a_form_that_is_sent_twice_is_applied_once_and_says_so,
    a_cancel_reaches_the_family,
    a_rerun_is_the_second_chance_of_a_final_failure_and_of_a_family,
    a_conflict_on_an_own_machine_is_dismissed_or_amended,
);

async fn asking() -> (Office, String) {
    let office = Office::new(&Site::memory());
    office.asking("r", "May it?").await;
    let form = Client::operator(&office.console, "operator").get("inbox").await.form();
    (office, form)
}

async fn a_decision_names_the_operator_and_reaches_the_outbox(site: &Site) {
    let office = Office::new(site);
    let client = Client::operator(&office.console, "finance");
    office.asking("yes", "May it?").await;
    office.asking("zero", "And this?").await;
    let waiting = office.refunds.backlog().await.unwrap().waiting();

    let forms = client.get("inbox").await.forms();
    client.press(&forms[0], "approve", "the parcel\r\nwas lost").await.redirect();
    client.press(&forms[1], "refuse", "it came").await.redirect();

    let entry = office.last_entry("yes").await;
    assert_eq!((entry.state(), entry.actor()), (State::Queued, "finance"));
    assert_eq!(entry.note(), Some("the parcel\nwas lost"));
    assert_eq!(office.refunds.get("zero").await.unwrap().cause(), Some(Cause::Refused));
    assert_eq!(office.refunds.backlog().await.unwrap().waiting(), waiting + 2);
}

async fn an_old_page_cannot_answer_a_new_question(site: &Site) {
    let office = Office::new(site);
    let client = Client::operator(&office.console, "finance");
    office.asking("r", "Refund 10?").await;
    let old = client.get(&operation("refund", "r")).await;
    client.press(&old.form(), "approve", "small").await.redirect();
    office.ask("r", "Refund 1,000?").await;
    let before = office.last_entry("r").await.number();

    let repeat = client.press(&old.form(), "approve", "small").await;
    client.get(repeat.redirect()).await.says("applied once");
    for (form, button) in old.forms().iter().zip(["approve", "cancel"]) {
        let refusal = client.press(form, button, "still small").await;
        refusal
            .fails(StatusCode::CONFLICT, "changed since you looked")
            .fails(StatusCode::CONFLICT, "Refund 1,000?");
    }
    assert_eq!(office.last_entry("r").await.number(), before);
}

async fn a_form_that_is_sent_twice_is_applied_once_and_says_so(site: &Site) {
    let office = Office::new(site);
    let client = Client::operator(&office.console, "finance");
    office.asking("r", "May it?").await;
    office.asking("next", "And this?").await;
    let form = client.get("inbox?kind=refund").await.form_with("approve");
    let id = if form.contains("id=r&") { "r" } else { "next" };
    office.refunds.update(id, |op| op.annotate("the customer rang", "api")).await.unwrap();

    let press = || client.press(&form, "approve", "fine");
    let (first, second) = tokio::join!(press(), press());
    let mut repeats = 0;
    for done in [first, second] {
        assert!(done.redirect().starts_with("inbox?kind=refund&"));
        let page = client.get(done.redirect()).await;
        assert_eq!(page.says("Approved by <bdi>finance").forms().len(), 1);
        repeats += usize::from(page.html.contains("sent twice, and applied once"));
    }
    assert_eq!((repeats, office.last_entry(id).await.number()), (1, 5));
    client.press(&form, "refuse", "fine").await.fails(StatusCode::CONFLICT, "changed since");
}

#[tokio::test]
async fn a_proposal_is_edited_in_the_jobs_own_type() {
    let (office, form) = asking().await;
    let client = Client::operator(&office.console, "operator");
    let refusal = client.fill(&form, "approve", &[("value", "half")]).await;
    refusal
        .fails(StatusCode::BAD_REQUEST, "expected a whole number")
        .fails(StatusCode::BAD_REQUEST, "<details open>");
    assert_eq!(refusal.typed(), ["half", "because"]);
    client.fill(&form, "approve", &[("value", "1250")]).await.redirect();
    assert_eq!(office.refunds.get("r").await.unwrap().edits().unwrap(), Some(1250));
}

#[tokio::test]
async fn a_steps_proposal_is_edited_too() {
    const PAY: Effect<()> = Effect::new("pay").needs_approval();
    let office = Office::new(&Site::memory());
    let client = Client::operator(&office.console, "operator");
    office.files.create("f", &File, "api").await.unwrap();
    let work = async || {
        let reply = office.files.run("f", "agent", async |work| {
            let cents = work.approval(&PAY, 2500_u32, "Pay 25.00?").await?;
            assert_eq!(cents, 1250);
            Ok(work.effect(&PAY, &cents, async |_| Ok(())).await?)
        });
        reply.await.state()
    };
    assert_eq!(work().await, Some(State::AwaitingApproval));
    let form = client.get("inbox").await.says("Edit the proposal").form();
    client.fill(&form, "approve", &[("value", "1250")]).await.redirect();
    assert_eq!(work().await, Some(State::Completed));
}

async fn a_cancel_reaches_the_family(site: &Site) {
    let office = Office::new(site);
    let client = Client::operator(&office.console, "operator");
    office.family("e", 3).await;
    let page = client.get(&operation("export", "e")).await;
    client
        .press(&page.says("Cancel it and its descendants").form(), "cancel", "wrong month")
        .await
        .redirect();
    office.assert_family_is(State::Canceled, "e", 3).await;
}

async fn a_rerun_is_the_second_chance_of_a_final_failure_and_of_a_family(site: &Site) {
    let office = Office::new(site);
    let client = Client::operator(&office.console, "operator");
    office.failed_for_good("r").await;
    let page = client.get(&operation("refund", "r")).await;
    let form = page.says("Rerun").lacks("value=\"retry\"").form();
    client.press(&form, "rerun", "the card was replaced").await.redirect();
    let entry = office.last_entry("r").await;
    assert_eq!((entry.action(), entry.state()), (Action::Rerun, State::Queued));
    assert_eq!((entry.actor(), entry.note()), ("operator", Some("the card was replaced")));
    let form = client.get(&operation("refund", "r")).await.lacks("Rerun").form();
    client.press(&form, "rerun", "again").await.fails(StatusCode::CONFLICT, "cannot rerun");

    office.family("e", 2).await;
    office.exports.update("e", |op| op.request_cancel("api")).await.unwrap();
    office.assert_family_is(State::Canceled, "e", 2).await;
    let form = client.get(&operation("export", "e")).await.form();
    client.press(&form, "rerun", "it was the right month").await.redirect();
    assert_eq!(office.files.get("e/2").await.unwrap().state(), State::Queued);
}

async fn a_conflict_on_an_own_machine_is_dismissed_or_amended(site: &Site) {
    let office = Office::new(site);
    let client = Client::operator(&office.console, "operator");
    for id in ["a", "b"] {
        office.orders.create(id, &Order, "api").await.unwrap();
        site.clock.advance(Duration::from_hours(1));
        assert_eq!(office.orders.sweep("upkeep").await.unwrap().written().len(), 1);
        office.orders.observe(id, Report::new(Payment::Paid, "provider")).await.unwrap();
    }
    assert_eq!(client.get("overview").await.says("Contradicted").ids(), ["a", "b"]);

    let form = client.get(&operation("order", "a")).await.lacks("Cancel it").form();
    client.press(&form, "cancel", "forged").await.fails(StatusCode::CONFLICT, "amend it instead");
    client.press(&form, "dismiss", "it was sent back").await.redirect();
    let form = client.get(&operation("order", "b")).await.form();
    client
        .post(&form, &[], &[("do", "amend"), ("to", "<paid>"), ("reason", "it was kept")])
        .await
        .redirect();

    client.get("overview").await.says("Nothing needs attention");
    assert_eq!(office.orders.get("a").await.unwrap().state(), Payment::Expired);
    assert_eq!(office.orders.get("b").await.unwrap().state(), Payment::Paid);
}

#[tokio::test]
async fn a_conflict_far_back_in_the_history_can_be_dismissed() {
    let office = Office::new(&Site::memory());
    let client = Client::operator(&office.console, "operator");
    for id in ["calm", "contradicted"] {
        office.asking(id, "May it?").await;
    }
    office
        .refunds
        .observe("contradicted", Report::new(State::Completed, "provider"))
        .await
        .unwrap();
    for (id, number) in (0..200).flat_map(|number| [("calm", number), ("contradicted", number)]) {
        office
            .refunds
            .update(id, |op| op.annotate(format!("note {number}"), "agent"))
            .await
            .unwrap();
    }

    client.get(&operation("refund", "calm")).await.lacks("Dismiss");
    let page = client.get(&operation("refund", "contradicted")).await;
    client.press(&page.says("Dismiss").forms()[1], "dismiss", "it was a test").await.redirect();
    client.get("overview").await.says("Nothing is late yet");
}

#[tokio::test]
async fn with_no_operator_nothing_changes() {
    let (office, form) = asking().await;
    for client in [Client::reader(&office.console), Client::operator(&office.console, " ")] {
        for link in ["inbox", &operation("refund", "r")] {
            client.get(link).await.says("May it?").says("Read-only").lacks("method=\"post\"");
        }
        for button in ["approve", "refuse", "cancel", "retry", "amend"] {
            client.press(&form, button, "why not").await.fails(StatusCode::FORBIDDEN, "read-only");
        }
    }
    assert_eq!(office.last_entry("r").await.action(), Action::Pause);
}

#[tokio::test]
async fn another_origin_changes_nothing() {
    let (office, form) = asking().await;
    let client = Client::operator(&office.console, "operator");
    let fields = [("do", "approve"), ("reason", "why not")];
    for header in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "https://other.test"),
        ("origin", "https://shop.test.other.test"),
        ("origin", "null"),
    ] {
        client.post(&form, &[header], &fields).await.fails(StatusCode::FORBIDDEN, "another site");
    }
    client.get(&format!("{form}&do=approve&reason=link")).await.redirect();
    assert_eq!(office.last_entry("r").await.action(), Action::Pause);

    client.post(&form, &[("origin", "https://shop.test")], &fields).await.redirect();
    assert_eq!(office.state("r").await, State::Queued);
}

#[tokio::test]
async fn a_refusal_gives_its_cause_and_keeps_what_was_typed() {
    let (office, form) = asking().await;
    let intern = Client::operator(&office.console, "intern");
    let refusal = intern.press(&intern.get("inbox").await.form(), "approve", "looks fine").await;
    refusal
        .fails(StatusCode::FORBIDDEN, "interns decide nothing")
        .fails(StatusCode::FORBIDDEN, "<h1>Inbox");
    assert_eq!(refusal.typed(), ["looks fine"]);

    let client = Client::operator(&office.console, "operator");
    client.press(&form, "approve", " \r\n").await.fails(StatusCode::BAD_REQUEST, "give a reason");
    client.press(&form, "delete", "why").await.fails(StatusCode::BAD_REQUEST, "is none of approve");

    client
        .press(&form, "approve", &"x".repeat(70_000))
        .await
        .fails(StatusCode::PAYLOAD_TOO_LARGE, "65536 bytes");
    let undigested = form.replace("digest=", "nothing=");
    client.press(&undigested, "approve", "why").await.fails(StatusCode::CONFLICT, "digest");
    assert_eq!(office.last_entry("r").await.action(), Action::Pause);
}

#[tokio::test]
async fn steps_are_answered_and_approvers_counted_from_pages_that_were_open_together() {
    let office = Office::new(&Site::memory());
    let [finance, audit] = ["finance", "audit"].map(|it| Client::operator(&office.console, it));
    assert_eq!(office.plan("r").await, State::AwaitingApproval);
    let page = finance.get("inbox").await;
    let forms = page
        .says("a whole number from 0")
        .says("0 of 2 given; none is taken from requester")
        .forms();

    finance.press(&forms[0], "approve", "fine").await.redirect();
    finance
        .press(&forms[0], "approve", "still fine")
        .await
        .fails(StatusCode::CONFLICT, "already said yes");
    audit
        .get("inbox")
        .await
        .says("1 of 2 given, by finance")
        .says(">Approve<")
        .lacks("an edit of it");
    finance.get("inbox").await.lacks(">Approve<");
    let answer = async |value| {
        let fields = [("do", "approve"), ("reason", "asked"), ("value", value)];
        audit.post(&forms[1], &[("sec-fetch-site", "same-origin")], &fields).await
    };
    answer("soon").await.fails(StatusCode::BAD_REQUEST, "expected a whole number");
    answer("3").await.redirect();
    audit.press(&forms[0], "approve", "fine").await.redirect();
    assert_eq!(office.plan("r").await, State::Completed);
}

#[tokio::test]
async fn each_question_has_a_form_of_its_own() {
    let office = Office::new(&Site::memory());
    let client = Client::operator(&office.console, "operator");
    let digest = Digest::of(&1).unwrap();
    office.running("r").await;
    office
        .pause(
            "r",
            Pause::approval().question("pay", "Pay?", digest).question("a&b", "Close?", digest),
        )
        .await;

    let forms = client.get("inbox").await.forms();
    client.press(&forms[1], "refuse", "keep it").await.redirect();
    client.get("inbox").await.says("Pay?").lacks("Close?");
    client
        .press(&forms[1], "approve", "on second thoughts")
        .await
        .fails(StatusCode::CONFLICT, "refused");
    client.press(&forms[0], "approve", "fine").await.redirect();

    let op = office.refunds.get("r").await.unwrap();
    let answers = ["pay", "a&b"].map(|name| op.answer_to(name).unwrap().resolution());
    assert_eq!((op.state(), answers), (State::Queued, [Resolution::Approved, Resolution::Refused]));

    // A worker that does not look at the answer fails once, and says whose no it was.
    let close = Effect::<()>::new("a&b").needs_approval();
    office
        .refunds
        .run("r", "agent", async |work| Ok(work.effect(&close, &1, async |_| Ok(())).await?))
        .await
        .state();
    client
        .get(&operation("refund", "r"))
        .await
        .says("Failed permanently")
        .says("refused, by &quot;operator");
}

#[tokio::test]
async fn a_decision_after_the_deadline_or_after_another_is_refused() {
    let site = Site::memory();
    let office = Office::new(&site);
    let client = Client::operator(&office.console, "operator");
    office.asking("late", "May it?").await;
    office.asking("second", "May it?").await;
    let forms = client.get("inbox").await.forms();

    let pause = office.refunds.get("second").await.unwrap().pending_pause().unwrap().clone();
    let no = Decision::refuse(pause.id()).digest(pause.digest());
    office.refunds.update("second", |op| op.decide(&no, "finance")).await.unwrap();
    client
        .press(&forms[1], "approve", "fine")
        .await
        .fails(StatusCode::CONFLICT, "Refused by finance");

    site.clock.advance(Duration::from_hours(25));
    client.get("inbox").await.lacks("Approve");
    client.press(&forms[0], "approve", "fine").await.fails(StatusCode::CONFLICT, "deadline");
    assert_eq!(office.state("late").await, State::AwaitingApproval);
}

#[tokio::test]
async fn a_job_that_only_saves_checkpoints_can_still_be_canceled() {
    let office = Office::new(&Site::memory());
    let client = Client::operator(&office.console, "operator");
    office.running("r").await;
    let form = client.get(&operation("refund", "r")).await.form();
    office.refunds.update("r", |op| op.checkpoint(&1, "agent")).await.unwrap();

    let done = client.press(&form, "cancel", "stop").await;
    client.get(done.redirect()).await.says("Cancel asked").lacks("value=\"cancel\"");
    assert_eq!(
        office.refunds.get("r").await.unwrap().cancel_request().unwrap().actor(),
        "operator"
    );
}

#[tokio::test]
async fn only_what_is_allowed_is_offered_and_a_double_click_acts_once() {
    let office = Office::new(&Site::memory());
    let client = Client::operator(&office.console, "operator");
    office.failed("r").await;
    let failed = client.get(&operation("refund", "r")).await;
    failed.says("the bank is closed").lacks("Approve").lacks("Run now");

    let done = client.press(&failed.form(), "retry", "it is open").await;
    let again = client.press(&failed.form(), "retry", "it is open").await;
    client.get(again.redirect()).await.says("Retried by").says("applied once");
    let backing_off = client.get(done.redirect()).await;
    let hurried = client.press(&backing_off.says("Next try").form(), "run-now", "now").await;
    client.get(hurried.redirect()).await.says("Made ready to run now by").lacks("expedite");

    let op = office.refunds.get("r").await.unwrap();
    assert_eq!(op.attempt(), 2);
    assert!(office.refunds.claim("r", "agent").await.unwrap().into_value().claimed().is_some());
}

#[tokio::test]
async fn a_second_approver_is_told_of_the_first_ones_edit() {
    let office = Office::new(&Site::memory());
    let [finance, audit] = ["finance", "audit"].map(|it| Client::operator(&office.console, it));
    office.plan("r").await;
    let form = finance.get("inbox").await.form();
    for receipt in ["In place of the proposal: 2500", "applied once"] {
        let done = finance.fill(&form, "approve", &[("value", "2500")]).await;
        finance.get(done.redirect()).await.says(receipt);
    }
    audit.get("inbox").await.says("an edit of it");
    let page = audit.get(&operation("refund", "r")).await;
    let form = page.says("In place of the proposal: 2500").form();
    audit.fill(&form, "approve", &[("value", "2500")]).await.redirect();
}
