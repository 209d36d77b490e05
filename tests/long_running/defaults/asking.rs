//! `Work::approval` and `Work::ask`.

use std::{cell::RefCell, fmt::Debug, num::NonZeroU8};

use futures_util::future::try_join;
use lifecycle_core::{
    Action, BoxError, By, Cause, Command, Decision, Effect, EffectError, EffectOutcome, Error,
    ErrorKind, Lifecycle, Pause, Reply, State, Status, Stop, limits::MAX_QUESTIONS,
    types::Question,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{Given, deliver};
use crate::{
    jobs::HOUR,
    place::{Case, Place, Stored},
};

scenarios!(stored: [
    a_comment_is_no_edit,
    an_edit_is_what_is_paid_even_after_a_restart,
    each_question_has_its_own_answer_in_any_order,
    several_questions_are_open_at_once,
    a_question_with_another_timeout_waits_its_turn,
    answers_outlast_any_number_of_later_ones,
    a_revision_or_other_arguments_ask_again,
    a_no_that_is_passed_on_in_any_wrapping_cancels,
    a_no_that_is_handled_stays_a_no_and_cancels_nothing,
    a_no_that_is_undone_is_asked_again_and_nothing_else_is,
    a_decline_uses_the_approval_up,
    an_undo_uses_the_approval_up,
    a_failed_call_keeps_its_approval_and_other_arguments_get_a_new_key,
    nobody_is_asked_about_what_was_paid_with_other_arguments,
    a_suspension_is_no_failure_whatever_becomes_of_its_error,
    the_effect_says_how_many_must_approve,
    an_answer_of_the_wrong_type_is_refused,
    an_answer_that_only_the_worker_can_fault_is_asked_for_again,
    an_answer_approves_nothing,
    mistakes_in_the_function_fail_it_at_once,
]);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", output = String, edits = u64, guard = guard)]
struct Refund(u64);

fn guard(command: &Command<'_, Refund>) -> Result<(), BoxError> {
    if command.action() == Action::Cancel {
        return Err("nobody cancels a refund".into());
    }
    let is_payment = command.question().is_some_and(|it| it.name() == "pay");
    if is_payment && command.value::<u64>()?.is_some_and(|cents| cents > 100_000) {
        return Err("that is too much".into());
    }
    Ok(())
}

type Work<'t> = Given<'t, Refund>;
type Done = Result<String, Stop<Refund>>;
type Refunding<'p> = Case<'p, Refund, Stored>;

const PAY: Effect<String> = Effect::new("pay").needs_approval();

async fn pay(work: &Work<'_>, cents: u64) -> Result<String, Error> {
    work.effect(&PAY, &cents, async |_| Ok(format!("paid {cents}"))).await
}

/// The tutorial's function, with a timeout.
async fn refund(work: Work<'_>) -> Done {
    let prompt = Pause::from(format!("Refund {}?", work.job().0)).timeout(HOUR);
    let cents = work.approval(&PAY, work.job().0, prompt).await?;
    Ok(pay(&work, cents).await?)
}

fn open(case: &Refunding<'_>) -> Vec<Question> {
    let op = case.get();
    let questions = op.pending_pause().into_iter().flat_map(|pause| pause.questions());
    questions.filter(|it| it.answer().is_none()).cloned().collect()
}

#[track_caller]
fn assert_asks(case: &Refunding<'_>, reply: Reply, prompts: &[&str]) {
    assert_eq!(reply.state(), Some(State::AwaitingApproval), "{}", case.get());
    assert_eq!(open(case).iter().map(Question::prompt).collect::<Vec<_>>(), prompts);
}

#[track_caller]
fn assert_gives(case: &Refunding<'_>, reply: Reply, output: &str) {
    assert_eq!(reply.state(), Some(State::Completed), "{}", case.get());
    assert_eq!(case.get().output().unwrap().as_deref(), Some(output));
}

#[track_caller]
fn on(
    case: &Refunding<'_>,
    name: &str,
    verdict: fn(lifecycle_core::PauseId) -> Decision<u64>,
) -> Decision<u64> {
    let question = open(case).into_iter().find(|it| it.name() == name).expect("it is not asked");
    verdict(case.get().pending_pause().unwrap().id()).question(name).digest(question.digest())
}

#[track_caller]
fn yes(case: &Refunding<'_>, name: &str) -> Decision<u64> {
    on(case, name, Decision::approve)
}

#[track_caller]
fn say(case: &Refunding<'_>, decision: Decision<u64>) {
    case.run(|op, by| op.decide(&decision, By::from(by).note("as we discussed")));
}

fn a_comment_is_no_edit(place: &Stored) {
    let case = place.accepted(Refund(2500));
    assert_asks(&case, deliver(place, refund), &["Refund 2500?"]);
    assert_eq!(case.last_entry().text(), Some("pay: Refund 2500?"));
    say(&case, yes(&case, "pay"));
    assert_gives(&case, deliver(place, refund), "paid 2500");
    assert_eq!(case.get().attempt(), 1);
}

fn an_edit_is_what_is_paid_even_after_a_restart(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = deliver(place, refund);
    let too_much = yes(&case, "pay").value(&900_000);
    case.refuses(ErrorKind::Guard, |op, by| op.decide(&too_much, by));
    say(&case, yes(&case, "pay").edits(2000));
    let _ = deliver(place, async |work| refund(work).await.and(Err("the disk is full".into())));
    case.run(|op, by| op.fail("stuck", by).and(op.restart(by)));
    place.advance(HOUR);
    assert_gives(&case, deliver(place, refund), "paid 2000");
}

fn each_question_has_its_own_answer_in_any_order(place: &Stored) {
    let case = place.accepted(Refund(0));
    let trip = async |work: Work<'_>| {
        let city: String = work.ask("city", "Where?").await?;
        Ok(format!("{city} {}", work.ask::<String>("date", "When?").await?))
    };
    assert_asks(&case, deliver(place, trip), &["Where?"]);
    let status = case.get().status(place.now());
    assert_eq!(status.sentence(), "Paused for 0s, waiting for a person's answer.");
    let pause = case.get().pending_pause().unwrap().id();
    say(&case, Decision::approve(pause).question("city").value("Paris"));
    assert_asks(&case, deliver(place, trip), &["When?"]);
    say(&case, yes(&case, "date").value("May"));
    let reversed = deliver(place, async |work: Work<'_>| {
        let date: String = work.ask("date", "Which day?").await?;
        Ok(format!("{} {date}", work.ask::<String>("city", "Which city?").await?))
    });
    assert_gives(&case, reversed, "Paris May");
}

fn several_questions_are_open_at_once(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let both = async |work: Work<'_>| {
        let asked = try_join(work.approval(&PAY, 2500, "Pay?"), work.ask::<bool>("mail", "Mail?"));
        let (cents, mail) = asked.await?;
        Ok(format!("{} {mail}", pay(&work, cents).await?))
    };
    assert_asks(&case, deliver(place, both), &["Pay?", "Mail?"]);
    say(&case, yes(&case, "mail").value(&false));
    assert_eq!(case.get().state(), State::AwaitingApproval);
    say(&case, yes(&case, "pay"));
    assert_gives(&case, deliver(place, both), "paid 2500 false");
}

fn a_question_with_another_timeout_waits_its_turn(place: &Stored) {
    let case = place.accepted(Refund(0));
    let both = async |work: Work<'_>| {
        let soon = work.ask::<u8>("soon", Pause::from("Soon?").timeout(HOUR)).await;
        let ever = work.ask::<u8>("ever", "Ever?").await?;
        Ok(format!("{:?} {ever}", soon.map_err(|error| error.kind())))
    };
    assert_asks(&case, deliver(place, both), &["Soon?"]);
    case.falls_due_in(HOUR);
    assert_asks(&case, deliver(place, both), &["Ever?"]);
    say(&case, yes(&case, "ever").value(&7));
    assert_gives(&case, deliver(place, both), "Err(Expired) 7");
}

fn answers_outlast_any_number_of_later_ones(place: &Stored) {
    let case = place.accepted(Refund(0));
    let survey = async |work: Work<'_>| {
        let mut answers = Vec::new();
        for number in 0..MAX_QUESTIONS + 2 {
            answers.push(work.ask::<usize>(&number.to_string(), "How many?").await);
        }
        Ok(answers.into_iter().sum::<Result<usize, _>>()?.to_string())
    };
    for count in [MAX_QUESTIONS, 2] {
        assert_asks(&case, deliver(place, survey), &vec!["How many?"; count]);
        let (pause, open) = (case.get().pending_pause().unwrap().id(), open(&case));
        let answer = |it: &Question| Decision::approve(pause).question(it.name()).value(&1);
        case.run(|op, by| open.iter().try_for_each(|it| op.decide(answer(it), by).map(drop)));
    }
    assert_gives(&case, deliver(place, survey), "66");
}

fn a_revision_or_other_arguments_ask_again(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = deliver(place, refund);
    say(&case, yes(&case, "pay"));
    let other = async |work: Work<'_>| Ok(pay(&work, work.approval(&PAY, 30, "30?").await?).await?);
    assert_asks(&case, deliver(place, other), &["30?"]);
    assert!(case.get().steps().all(|step| !step.is_done()), "the earlier yes is still shown");
    say(&case, yes(&case, "pay"));
    case.run(|op, by| op.revise(&Refund(30), by));
    assert_asks(&case, deliver(place, refund), &["Refund 30?"]);
    say(&case, yes(&case, "pay"));
    assert_gives(&case, deliver(place, refund), "paid 30");
}

fn a_no_that_is_passed_on_in_any_wrapping_cancels(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let wrappings: [fn(Error) -> Stop<Refund>; 3] = [
        Stop::from,
        |error| std::io::Error::other(error).into(),
        |error| format!("no refund: {error}").into(),
    ];
    for wrap in wrappings {
        let wrapped = async |work: Work<'_>| {
            let cents = work.approval(&PAY, 2500, Pause::from("Pay?").timeout(HOUR)).await;
            work.ask::<u8>("other", Pause::from("Other?").timeout(2 * HOUR)).await.ok();
            Ok(pay(&work, cents.map_err(wrap)?).await?)
        };
        for cause in [Cause::Refused, Cause::Expired] {
            assert_asks(&case, deliver(place, wrapped), &["Pay?"]);
            match cause {
                Cause::Refused => say(&case, on(&case, "pay", Decision::refuse)),
                _ => case.falls_due_in(HOUR),
            }
            assert_eq!(deliver(place, wrapped).state(), Some(State::Canceled));
            assert_eq!(case.get().cause(), Some(cause));
            case.run(|op, by| op.rerun(by));
        }
    }
    assert!(!case.actions().contains(&Action::Retry));
}

fn a_no_that_is_handled_stays_a_no_and_cancels_nothing(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let agent = async |work: Work<'_>| {
        let refusal = match work.approval(&PAY, 2500, "Pay?").await {
            Err(error) if error.kind() == ErrorKind::Refused => error,
            other => return Ok(pay(&work, other?).await?),
        };
        if work.operation().attempt() == 1 {
            return Err("the model answered 503".into());
        }
        Ok(refusal.to_string())
    };
    let _ = deliver(place, agent);
    say(&case, on(&case, "pay", Decision::refuse));
    assert_eq!(deliver(place, agent).state(), Some(State::Queued));
    place.advance(HOUR);
    let told = "question \"pay\" was refused by \"operator\": as we discussed";
    assert_gives(&case, deliver(place, agent), told);
}

fn a_no_that_is_undone_is_asked_again_and_nothing_else_is(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let job = async |work: Work<'_>| {
        let (cents, city) =
            (work.approval(&PAY, 2500, "Pay?").await, work.ask("city", "Where?").await);
        let (cents, city): (_, String) = (cents?, city?);
        Ok(format!("{} in {city}", pay(&work, cents).await?))
    };
    let _ = deliver(place, job);
    say(&case, yes(&case, "city").value("Paris"));
    for undo in [None, Some(State::Queued), Some(State::AwaitingApproval)] {
        say(&case, on(&case, "pay", Decision::refuse));
        assert_eq!(deliver(place, job).state(), Some(State::Canceled));
        assert_eq!(case.get().reason(), Some("\"pay\" was refused"));
        case.run(|op, by| match undo {
            Some(state) => op.amend(state, "refused by mistake", by),
            None => op.rerun(by),
        });
        assert_asks(&case, deliver(place, job), &["Pay?"]);
    }
    say(&case, yes(&case, "pay"));
    assert_gives(&case, deliver(place, job), "paid 2500 in Paris");
}

fn a_decline_uses_the_approval_up(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let decline = async |work: &Work<'_>| {
        let cents: u64 = work.approval(&PAY, 2500, "Pay?").await?;
        work.effect(&PAY, &cents, async |_| Err(EffectError::declined("closed"))).await
    };
    let _ = deliver(place, refund);
    say(&case, yes(&case, "pay"));
    let in_one_run = async |work: Work<'_>| {
        assert_eq!(decline(&work).await.unwrap_err().kind(), ErrorKind::EffectDeclined);
        refund(work).await
    };
    assert_asks(&case, deliver(place, in_one_run), &["Refund 2500?"]);
    say(&case, yes(&case, "pay"));
    let passed_on = deliver(place, async |work: Work<'_>| {
        decline(&work).await.unwrap_err();
        Ok(decline(&work).await?)
    });
    assert_eq!((passed_on.state(), case.get().is_final()), (Some(State::Failed), true));

    case.run(|op, by| op.rerun(by));
    assert_asks(&case, deliver(place, in_one_run), &["Refund 2500?"]);
    say(&case, yes(&case, "pay"));
    assert_gives(&case, deliver(place, in_one_run), "paid 2500");
}

fn an_undo_uses_the_approval_up(place: &Stored) {
    const CHARGE: Effect<String> = PAY.needs_undo();
    let case = place.accepted(Refund(2500));
    let job = async |work: Work<'_>| {
        let cents: u64 = work.approval(&CHARGE, 2500, "Charge?").await?;
        work.effect(&CHARGE, &cents, async |key| Ok(key.to_string())).await?;
        Ok(work.ask("address", "Ship it where?").await?)
    };
    let _ = deliver(place, job);
    say(&case, yes(&case, "pay"));
    let _ = deliver(place, job);
    say(&case, on(&case, "address", Decision::refuse));
    let _ = deliver(place, job);
    assert_eq!(case.get().status(place.now()).undos_owed(), ["pay"]);
    let _ = case.run(|op, by| op.begin_effect(&CHARGE.undo(), &(), by));
    case.run(|op, by| op.finish_effect(&CHARGE.undo(), &EffectOutcome::Succeeded(()), by));

    case.run(|op, by| op.rerun(by));
    assert_asks(&case, deliver(place, job), &["Charge?"]);
}

fn a_failed_call_keeps_its_approval_and_other_arguments_get_a_new_key(place: &Stored) {
    let (case, keys) = (place.accepted(Refund(2500)), RefCell::new(Vec::new()));
    let try_to_pay = |proposed: u64| {
        place.advance(HOUR);
        deliver(place, async |work: Work<'_>| {
            let cents = work.approval(&PAY, proposed, "Pay?").await?;
            let call = async |key| {
                keys.borrow_mut().push(key);
                Err(EffectError::did_not_happen("503"))
            };
            Ok(work.effect(&PAY, &cents, call).await?)
        })
    };
    for proposed in [25, 30] {
        assert_asks(&case, try_to_pay(proposed), &["Pay?"]);
        say(&case, yes(&case, "pay"));
        assert_eq!([(); 2].map(|()| try_to_pay(proposed).state()), [Some(State::Queued); 2]);
    }
    let keys = keys.into_inner();
    assert!(keys[0] == keys[1] && keys[1] != keys[2] && keys[2] == keys[3], "{keys:?}");
}

fn nobody_is_asked_about_what_was_paid_with_other_arguments(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = deliver(place, refund);
    say(&case, yes(&case, "pay"));
    let _ = deliver(place, async |work| refund(work).await.and(Err(Stop::release())));
    case.run(|op, by| op.revise(&Refund(4000), by));
    assert_eq!(deliver(place, refund).state(), Some(State::Failed));
    assert!(case.get().reason().unwrap().contains("other arguments"));
}

fn a_suspension_is_no_failure_whatever_becomes_of_its_error(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let endings: [fn(Error) -> Done; 3] = [
        |error| Err(format!("the tool failed: {error}").into()),
        |_| Err("it went wrong".into()),
        |_| Ok("done anyway".into()),
    ];
    for (cents, ending) in endings.into_iter().enumerate() {
        let reply = deliver(place, async |work: Work<'_>| {
            ending(work.approval(&PAY, cents, "Pay?").await.unwrap_err())
        });
        assert_asks(&case, reply, &["Pay?"]);
        say(&case, yes(&case, "pay"));
    }
    assert_eq!(case.get().attempt(), 1);
}

fn the_effect_says_how_many_must_approve(place: &Stored) {
    const WIRE: Effect<String> = PAY.needs_approvers(2);
    let case = place.accepted(Refund(2500));
    let wire = async |work: Work<'_>| {
        let cents: u64 =
            work.approval(&WIRE, 2500, Pause::from("Wire?").excluding("requester")).await?;
        Ok(work.effect(&WIRE, &cents, async |_| Ok("wired".into())).await?)
    };
    // One person's yes, given before the effect demanded two, is not enough.
    let _ = deliver(place, refund);
    say(&case, yes(&case, "pay"));
    for second in [Decision::refuse, Decision::approve] {
        assert_asks(&case, deliver(place, wire), &["Wire?"]);
        let (first, second) = (yes(&case, "pay"), on(&case, "pay", second));
        case.refuses(ErrorKind::ExcludedApprover, |op, _| op.decide(&first, case.by("requester")));
        case.run(|op, _| op.decide(&first, case.by("finance")));
        case.refuses(ErrorKind::SameApprover, |op, _| op.decide(&first, case.by("finance")));
        say(&case, second);
        if deliver(place, wire).state() == Some(State::Canceled) {
            assert!(case.get().effects().is_empty());
            case.run(|op, by| op.rerun(by));
        }
    }
    assert_eq!(case.get().output().unwrap().as_deref(), Some("wired"));
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Class {
    Economy,
    First,
}

#[derive(Debug, Serialize, Deserialize)]
struct Trip {
    city: String,
    nights: NonZeroU8,
    class: Class,
    share: f32,
    via: Option<Box<Trip>>,
    #[serde(default)]
    seats: (u8, u8),
}

async fn ask_for<T: DeserializeOwned + Debug>(work: Work<'_>) -> Done {
    Ok(format!("{:?}", work.ask::<T>("it", "Well?").await?))
}

fn an_answer_of_the_wrong_type_is_refused(place: &Stored) {
    let case = place.accepted(Refund(0));
    let _ = deliver(place, ask_for::<Trip>);
    let status = case.get().status(place.now());
    let read: Status = serde_json::from_value(json!(status)).unwrap();
    assert_eq!(json!(read), json!(status));

    let good = json!({ "city": "Paris", "nights": 2.0, "class": "first", "share": 1 });
    for (field, value, complaint) in [
        ("city", json!(7), "in \"city\": expected text"),
        ("city", json!(null), "expected text"),
        ("nights", json!(256), "a whole number from 0 to 255"),
        ("nights", json!(1.5), "a whole number"),
        ("class", json!("steerage"), "one of [\"economy\", \"first\"]"),
        ("via", json!({ "city": "Lyon" }), "in \"via\": in \"nights\""),
        ("actor", json!("admin"), "no field \"actor\""),
    ] {
        let mut bad = good.clone();
        bad[field] = value;
        let decision = yes(&case, "it").value(&bad);
        let message = case.refuses(ErrorKind::WrongAnswer, |op, by| op.decide(&decision, by));
        assert!(message.contains(complaint), "{message}");
    }
    for decision in [yes(&case, "it"), yes(&case, "it").value(&f64::NAN), yes(&case, "it").edits(7)]
    {
        case.refuses(ErrorKind::WrongAnswer, |op, by| op.decide(&decision, by));
    }
    say(&case, yes(&case, "it").value(&good));
    let trip =
        "Trip { city: \"Paris\", nights: 2, class: First, share: 1.0, via: None, seats: (0, 0) }";
    assert_gives(&case, deliver(place, ask_for::<Trip>), trip);
}

fn an_answer_that_only_the_worker_can_fault_is_asked_for_again(place: &Stored) {
    let case = place.accepted(Refund(0));
    let book = async |work: Work<'_>| {
        const BOOK: Effect<String> = Effect::new("book").needs_approval();
        let (city, nights) = ("Paris".into(), NonZeroU8::MIN);
        let trip = Trip { city, nights, class: Class::First, share: 1.0, via: None, seats: (1, 2) };
        let trip = work.approval(&BOOK, trip, "Book?").await?;
        Ok(work
            .effect(&BOOK, &trip, async |_| Ok(format!("{} {}", trip.nights, trip.share)))
            .await?)
    };
    let edit =
        |nights| json!({ "city": "Lyon", "nights": nights, "class": "economy", "share": 0.1 });
    let _ = deliver(place, book);
    say(&case, yes(&case, "book").value(&edit(0)));
    let _ = deliver(place, book);
    assert!(open(&case)[0].prompt().contains("could not be used: invalid value"), "{}", case.get());
    say(&case, yes(&case, "book").value(&edit(3)));
    assert_gives(&case, deliver(place, book), "3 0.1");
}

fn an_answer_approves_nothing(place: &Stored) {
    let case = place.accepted(Refund(0));
    let job = async |work: Work<'_>| Ok(pay(&work, work.ask("pay", "How much?").await?).await?);
    let _ = deliver(place, job);
    say(&case, yes(&case, "pay").value(&2500));
    assert_eq!(deliver(place, job).state(), Some(State::Failed));
    assert!(case.get().effects().is_empty());
}

fn mistakes_in_the_function_fail_it_at_once(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = deliver(place, refund);
    say(&case, yes(&case, "pay"));
    for (name, prompt, cause) in [
        ("pay", Pause::approval(), "another step needs another name"),
        ("city", Pause::approval().approvers(0), "at least one approver"),
    ] {
        let reply = deliver::<Refund>(place, async |work| Ok(work.ask(name, prompt).await?));
        assert_eq!((reply.state(), case.get().is_final()), (Some(State::Failed), true));
        assert!(case.get().reason().unwrap().contains(cause), "{}", case.get());
        case.run(|op, by| op.rerun(by));
    }
    assert_gives(&case, deliver(place, refund), "paid 2500");
}
