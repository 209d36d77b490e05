//! The steps that wait for a person: `approval` and `ask`.
//!
//! Each is a question of a pause. An operation remembers only its latest answers to questions, so
//! the answer is kept with the step as well.

use alloc::{format, string::String, vec::Vec};

use super::{Answer, Question, Resolution, StandardEditor, StandardView, Step, StepSort};
use crate::{
    Digest, EffectState, Error,
    base::{
        error::error,
        wire::{Read, Reader, Wire},
    },
    value::Datum,
};
#[cfg(feature = "tracker")]
use {
    super::Cause,
    crate::{Action, Outcome, engine::Origin, rules::effects::EffectCall},
};

/// What a step's question was answered with.
pub(crate) struct Response<'a> {
    /// The digest of the arguments that were proposed.
    pub proposed: Digest,
    pub answer: Answer,
    /// The comment that came with a refusal.
    pub comment: Option<&'a str>,
    /// The value that came with a yes, as a [`Datum`].
    pub value: Option<&'a [u8]>,
}

impl<'a> Wire<'a> for Response<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        self.proposed.put(out);
        self.answer.put(out);
        (self.comment, self.value).put(out);
    }

    fn take(input: &mut Reader<'a>) -> Read<Self> {
        let ((proposed, answer), (comment, value)) = input.read()?;
        Ok(Self { proposed, answer, comment, value })
    }
}

impl Response<'_> {
    #[cfg(feature = "tracker")]
    pub fn value(&self) -> Result<Option<Datum>, Error> {
        let damaged = || error!(Corrupt, "the stored value of an answer is damaged");
        self.value.map(|bytes| Datum::from_bytes(bytes).ok_or_else(damaged)).transpose()
    }
}

impl Question {
    /// The sort of step that asked it, if one did.
    pub(super) fn sort(&self) -> Option<StepSort> {
        self.form().map(|_| if self.needs_value() { StepSort::Ask } else { StepSort::Approval })
    }

    /// Checks the value that came with a yes, and spells it as the form does.
    pub(crate) fn fit(&self, value: Option<&Datum>) -> Result<Option<Datum>, Error> {
        let name = self.name();
        match (self.form(), value) {
            (Some(form), Some(value)) => form.fit(value.clone()).map(Some).map_err(|error| {
                error.about(format_args!("the value does not fit question {name:?}"))
            }),
            (Some(form), None) if self.needs_value() => {
                Err(error!(WrongAnswer, "question {name:?} asks for a value: {form}"))
            }
            (None, Some(_)) => Err(error!(WrongAnswer, "question {name:?} takes no value")),
            (_, None) => Ok(None),
        }
    }
}

/// What a pause asks, as its entry keeps that once it has been answered.
pub(super) fn prompts_for_history(prompt: Option<&str>, questions: &[Question]) -> Option<String> {
    let asked = questions.iter().map(|it| format!("{}: {}", it.name(), it.prompt()));
    let lines: Vec<_> = prompt.map(String::from).into_iter().chain(asked).collect();
    (!lines.is_empty()).then(|| crate::base::limits::fit_text(lines.join("\n").into()).into_owned())
}

impl<'a> StandardView<'a> {
    /// The names of the approval steps whose effect still rests on them. Whatever keeps the effect
    /// keeps the step, which alone knows the arguments as they were edited.
    pub(super) fn approvals_in_use(self) -> Vec<String> {
        let effects = self.data.ledger.effects().iter();
        let in_use = effects.filter(|it| it.is_approved() || it.state() == EffectState::Succeeded);
        let names = in_use.map(|effect| effect.name());
        let has_step = |name: &&str| matches!(self.step(name, StepSort::Approval), Ok(Some(_)));
        names.filter(has_step).map(String::from).collect()
    }

    #[cfg(feature = "tracker")]
    pub fn response(self, name: &str, sort: StepSort) -> Result<Option<Response<'a>>, Error> {
        Ok(self.step(name, sort)?.map(|step| Reader(step.body).read()).transpose()?)
    }

    /// Whether the call needs no new approval: it has happened, or has one that nothing has used up.
    #[cfg(feature = "tracker")]
    pub fn is_cleared(self, call: EffectCall<'_>) -> bool {
        let effect = self.data.ledger.get(call.name);
        let is_used_up = |answer: &Answer| {
            effect.is_some_and(|it| it.is_closed() && it.latest_run() > self.entry_of(answer.pause))
        };
        let mut answers = self.data.question_answers.iter().filter(|it| it.name == call.name);
        answers.any(|it| it.approves.is_some_and(|yes| yes.serves(call)) && !is_used_up(&it.answer))
            || effect.is_some_and(|it| {
                it.digest() == call.arguments
                    && (it.is_approved() || it.state() == EffectState::Succeeded)
            })
    }
}

impl StandardEditor<'_> {
    /// Keeps the answer with the step that asked the question, if one did.
    pub(super) fn keep_response(
        &mut self,
        question: &Question,
        answer: &Answer,
        comment: Option<&str>,
        value: Option<&Datum>,
    ) -> Result<(), Error> {
        let Some(sort) = question.sort() else { return Ok(()) };
        let value = value.map(Datum::to_bytes).transpose()?;
        let comment = comment.filter(|_| answer.resolution == Resolution::Refused);
        let (proposed, answer, mut body) = (question.digest(), answer.clone(), Vec::new());
        Response { proposed, answer, comment, value: value.as_deref() }.put(&mut body);
        self.store_step(Step { name: question.name(), sort, is_done: true, body: &body })
    }

    /// Has an approval of edits cover them as the worker's type reads them, which may fill in
    /// defaults or round a float.
    #[cfg(feature = "tracker")]
    pub fn respell_approval(&mut self, name: &str, given: Digest, read: Digest) {
        let answers = self.data_mut().question_answers.iter_mut().filter(|it| it.name == name);
        let mut approvals = answers.filter_map(|it| it.approves.as_mut());
        if let Some(approval) = approvals.find(|it| it.arguments == given && given != read) {
            approval.arguments = read;
            self.engine.touch();
        }
    }

    /// Cancels the work, whose function has passed on the refusal or the expiry of a step.
    ///
    /// That pause's noes are forgotten, so whatever reopens the operation has them asked again.
    #[cfg(feature = "tracker")]
    pub fn cancel_as_refused(
        &mut self,
        step: &str,
        answer: &Answer,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.forget_steps(|step| {
            matches!(step.sort, StepSort::Approval | StepSort::Ask)
                && Reader(step.body).read::<Response<'_>>().is_ok_and(|it| {
                    it.answer.pause == answer.pause && it.answer.resolution != Resolution::Approved
                })
        });
        let (cause, reason) = match answer.resolution {
            Resolution::Expired => (Cause::Expired, format!("nobody answered {step:?} in time")),
            _ => (Cause::Refused, format!("{step:?} was refused")),
        };
        if self.data().cancel.is_some() {
            return self.honor_cancel_request(Action::Cancel, Some(&reason), origin);
        }
        let change = self.view().cancellation(Action::Cancel, cause).with_text(reason.as_str());
        let outcome = self.transit(change, Some(reason.as_bytes().into()), origin)?;
        self.data_mut().stopped_in = Some(self.engine.summary().changed_in());
        Ok(outcome)
    }
}
