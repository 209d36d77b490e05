//! The forms that put an operation right.

use clap::ValueEnum;
use lifecycle_core::__console::{Message, ResultType, Unsettled, printable};
use maud::{Markup, display, html};

use super::{
    forms::{Form, Forms},
    link::{Button, Field},
    parts::{lines, text, when},
};
use crate::{
    briefing::Briefing,
    offers::{Fact, Plain, name_of},
    requests::hint,
};

/// A task beside its form.
fn task(key: &str, about: Markup, form: Markup) -> Markup {
    html! { .request data-key=(key) { div { (about) } (form) } }
}

/// The field for an effect's result, if it takes one.
fn result(form: &Form<'_>, label: &str, effect: &Unsettled) -> Markup {
    match &effect.result {
        ResultType::Nothing | ResultType::Withheld => html! {},
        ResultType::Of(result) => form.value(&format!("{label}: {}", hint(result))),
        ResultType::Unknown => form.value(&format!("{label}: any that it has, as JSON")),
    }
}

impl Forms<'_> {
    /// The ways out that need more than a reason.
    pub fn remedies(&self, briefing: &Briefing<'_>) -> Markup {
        let offers = &briefing.offers;
        html! {
            @if offers.can_ask && self.visit.operator.is_some() { (self.ask()) }
            @for effect in &offers.in_doubt { (self.settle(effect)) }
            @if offers.is_handed_back { @for effect in &offers.to_correct { (self.correct(effect)) } }
            @if let Some(effect) = &offers.to_undo { (self.undone(effect, briefing)) }
            @if !offers.facts.is_empty() && self.visit.operator.is_some() { (self.reconcile(&offers.facts)) }
            (self.messages(&briefing.messages))
        }
    }

    fn ask(&self) -> Markup {
        let form = self.form(Button::Probe, |link| link);
        let about = html! {
            p.prompt { "Ask the other system" }
            p.faint { "The application can ask it what happened. Its answer is recorded, and the work goes on." }
        };
        let fields = html! { .buttons { button.primary name=(Field::Button) value=(Button::Probe) { "Ask now" } } };
        task(&form.key, about, form.around(fields))
    }

    fn settle(&self, effect: &Unsettled) -> Markup {
        let form = self.form(Button::Happened, |link| link.with(Field::Effect, &effect.name));
        let about = html! {
            p.prompt { "Did effect " code { (text(&effect.name)) } " happen?" }
            p { "Its idempotency key is " code.whole { (effect.key.as_str()) } }
            @if let Some(until) = effect.in_flight_until {
                p.faint { "Its request may still land. Nobody can say that it did not happen until its time is up, " (when(until, self.job_type.now())) "." }
            }
            @match effect.result {
                ResultType::Unknown => p.faint { "The type of its result was not kept, so what you type cannot be checked here." },
                ResultType::Withheld => p { "If it did, only the application's code can record that. Have the effect's probe added to the registry." },
                _ => {}
            }
        };
        let answers = [
            (Button::Happened, "It happened", effect.result != ResultType::Withheld),
            (Button::DidNotHappen, "It did not happen", effect.in_flight_until.is_none()),
            (Button::Declined, "It was declined", effect.in_flight_until.is_none()),
        ];
        let fields = html! {
            (result(&form, "Its result, if it happened", effect))
            (form.reason())
            .buttons {
                @for (button, label, is_offered) in answers {
                    @if is_offered { button name=(Field::Button) value=(button) { (label) } }
                }
            }
        };
        let can_answer = answers.iter().any(|(.., is_offered)| *is_offered);
        task(&form.key, about, html! { @if can_answer { (form.around(fields)) } })
    }

    fn correction(&self, effect: &Unsettled) -> (Form<'_>, Markup) {
        let form = self.form(Button::Corrected, |link| link.with(Field::Effect, &effect.name));
        let drawn = form.around(html! {
            (result(&form, "Its true result", effect))
            (form.reason())
            .buttons { button name=(Field::Button) value=(Button::Corrected) { "Correct it" } }
        });
        (form, drawn)
    }

    fn correct(&self, effect: &Unsettled) -> Markup {
        let (form, drawn) = self.correction(effect);
        let about = html! {
            p.prompt { "Is the result that was typed for effect " code { (text(&effect.name)) } " right?" }
            p { "Its idempotency key is " code.whole { (effect.key.as_str()) } }
        };
        task(&form.key, about, drawn)
    }

    fn undone(&self, effect: &str, briefing: &Briefing<'_>) -> Markup {
        let form = self.form(Button::Undone, |link| link.with(Field::Effect, effect));
        let about = html! {
            p.prompt { "Effect " code { (text(effect)) } " is to be undone" }
            p { "It was made under the idempotency key " code.whole { (briefing.operation.idempotency_key(effect).as_str()) } }
            p.faint { "If you undo it in the other system, record that here, or the registry may undo it again." }
        };
        let fields = html! {
            (form.reason())
            .buttons { button name=(Field::Button) value=(Button::Undone) { "It was undone by hand" } }
        };
        task(&form.key, about, form.around(fields))
    }

    fn reconcile(&self, facts: &[Fact]) -> Markup {
        let form = self.form(Button::Reconcile, |link| link);
        let about = html! {
            p.prompt { "What became of the work?" }
            p.faint { "Find out from whoever had it." }
        };
        let fields = html! {
            label { "What you found"
                select name=(Field::To) required {
                    option value="" { "Choose" }
                    @for fact in facts.iter().filter_map(Fact::to_possible_value) {
                        option value=(fact.get_name()) selected[form.typed(Field::To) == Some(fact.get_name())] {
                            @if let Some(help) = fact.get_help() { (display(help)) }
                        }
                    }
                }
            }
            (form.reason())
            .buttons { button name=(Field::Button) value=(Button::Reconcile) { "Reconcile" } }
        };
        task(&form.key, about, form.around(fields))
    }

    pub fn messages(&self, messages: &[Message]) -> Markup {
        html! { @for message in messages { (self.message(message)) } }
    }

    fn message(&self, Message { number, tries, last_error }: &Message) -> Markup {
        let form = self.form(Button::PutBack, |link| link.with(Field::Message, number));
        let about = html! {
            p.prompt { "The message about entry " (number) " was set aside" }
            p.faint { "Try " (tries) " failed:" }
            p.revealed { (lines(last_error)) }
        };
        let fields = html! {
            (form.reason())
            .buttons {
                button name=(Field::Button) value=(Button::PutBack) { "Put it back" }
                button.danger name=(Field::Button) value=(Button::Discard) { "Discard it" }
            }
        };
        task(&form.key, about, form.around(fields))
    }

    /// The changes that take only a reason, and amending.
    pub fn changes(&self, briefing: &Briefing<'_>) -> Markup {
        let (offers, is_parent) = (&briefing.offers, briefing.operation.is_parent());
        let label = |choice: &Plain| match choice {
            Plain::Retry => "Retry",
            Plain::Rerun => "Rerun with fresh retries",
            Plain::RunNow => "Run now",
            Plain::CloseJoin => "It has all its children",
            Plain::Redate => "Count its deadlines from now",
            Plain::Dismiss => "Dismiss the conflict",
            Plain::Cancel if is_parent => "Cancel it and its descendants",
            Plain::Cancel => "Cancel it",
            Plain::CancelNow => "Cancel it at once",
        };
        let (plain, amend) =
            (self.form(Button::Cancel, |link| link), self.form(Button::Amend, |link| link));
        html! {
            @if !offers.plain.is_empty() {
                (plain.around(html! {
                    @if offers.plain.contains(&Plain::Cancel) && !offers.in_doubt.is_empty() {
                        p.faint { "Canceling settles no effect: it may still have happened." }
                    }
                    (plain.reason())
                    .buttons {
                        @for choice in &offers.plain {
                            button.danger[matches!(choice, Plain::Cancel | Plain::CancelNow)]
                                name=(Field::Button) value=(name_of(choice)) { (label(choice)) }
                        }
                    }
                }))
            }
            @for effect in offers.to_correct.iter().filter(|_| !offers.is_handed_back) {
                @let (form, drawn) = self.correction(effect);
                details open[form.was_refused()] data-key=(form.key) {
                    summary { "Correct the result of " code { (text(&effect.name)) } }
                    (drawn)
                }
            }
            details open[amend.was_refused()] {
                summary { "Amend the record" }
                p.faint { "For when the record is wrong. It sets the state, whatever the machine's edges say, and the application reacts as it does to any move." }
                @if is_parent { p.notice.warn { "Ending a parent can cancel all its descendants." } }
                (amend.around(html! {
                    label { "The true state"
                        select name=(Field::To) required {
                            option value="" { "Choose" }
                            @for name in offers.amendments.iter().map(|state| state.name()) {
                                option value=(name) selected[amend.typed(Field::To) == Some(name)] { (display(printable(name))) }
                            }
                        }
                    }
                    (amend.reason())
                    .buttons { button.danger name=(Field::Button) value=(Button::Amend) { "Amend" } }
                }))
            }
        }
    }
}
