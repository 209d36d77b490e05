//! Several questions in one pause, each decided separately.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Deserializer};

use super::{
    Answer, PauseId, PendingPause, Quorum, Resolution, StandardEditor, StandardView, StepSort,
    decision::Given, quorum::Approval,
};
use crate::{
    Action, Digest, Error, Form, Outcome,
    base::{
        error::error,
        limits::{MAX_NAME, MAX_QUESTIONS, check_name, fit_text},
        named::{Coded, excerpt},
        wire::{Read, Reader, Wire, wire_struct},
    },
    engine::{APPLIED, Origin, Slot},
};

/// One of the [questions](crate::Pause::question) of a pending pause. Once it is decided, it
/// serializes with its answer's `pause`, `resolution` and `actor`.
///
/// ```
/// use lifecycle_core::{Decision, Digest, Lifecycle, Pause, State};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "agent")]
/// # struct Agent;
///
/// let pause = Pause::approval()
///     .question("refund", "Refund 25.00?", Digest::of(&2500)?)
///     .question("email", "Write to the customer?", Digest::of("Sorry!")?);
/// let mut op = Agent.accept("run-1", "api")?.pause(pause, "agent")?.erase();
///
/// let shown = op.pending_pause().cloned().expect("it was just opened");
/// for question in shown.questions() {
///     let yes = Decision::approve(shown.id()).question(question.name()).digest(question.digest());
///     op.decide(yes, "reviewer")?;
/// }
/// assert_eq!(op.state(), State::Queued);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct Question {
    name: String,
    prompt: String,
    digest: Digest,
    #[serde(flatten, deserialize_with = "read_answer")]
    pub(super) answer: Option<Answer>,
    // These are stored in a section of their own, so that a plain question keeps its bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) quorum: Option<Quorum>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) form: Option<Form>,
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub(super) needs_value: bool,
}

impl Wire<'_> for Question {
    fn put(&self, out: &mut Vec<u8>) {
        ((self.name(), self.prompt()), self.digest).put(out);
        self.answer.put(out);
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        let ((name, prompt), (digest, answer)) = input.read()?;
        Ok(Self { answer, ..Self::new(name, prompt, digest) })
    }
}

/// Left to itself, serde would take an answer that it cannot read for none.
fn read_answer<'de, R: Deserializer<'de>>(input: R) -> Result<Option<Answer>, R::Error> {
    #[derive(Deserialize)]
    struct Parts {
        pause: Option<PauseId>,
        resolution: Option<Resolution>,
        actor: Option<String>,
    }
    let Parts { pause, resolution, actor } = Parts::deserialize(input)?;
    let pause = pause.unwrap_or(PauseId(0));
    Ok(resolution.zip(actor).map(|(resolution, actor)| Answer { pause, resolution, actor }))
}

impl Question {
    pub(super) fn new(name: String, prompt: String, digest: Digest) -> Self {
        let prompt = fit_text(prompt.into()).into_owned();
        Self { name, prompt, digest, answer: None, quorum: None, form: None, needs_value: false }
    }

    /// Its name. For an approval, that is the name of the effect that it asks about.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What to show.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// The digest of what is being approved.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Its answer, if it has been decided.
    pub fn answer(&self) -> Option<&Answer> {
        self.answer.as_ref()
    }

    /// Who must say yes and who has, if it names [approvers](crate::Pause::approvers).
    pub fn quorum(&self) -> Option<&Quorum> {
        self.quorum.as_ref()
    }

    /// The form of the [value](crate::Decision::value) that a yes may carry, if a step asked it.
    pub fn form(&self) -> Option<&Form> {
        self.form.as_ref()
    }

    /// Whether it asks for a value, and approves nothing.
    pub fn needs_value(&self) -> bool {
        self.needs_value
    }
}

pub(super) fn check_questions(questions: &[Question]) -> Result<(), Error> {
    if questions.len() > MAX_QUESTIONS {
        return Err(error!(Limit, "a pause has at most {MAX_QUESTIONS} questions"));
    }
    for (index, Question { name, .. }) in questions.iter().enumerate() {
        check_name("question's name", name, MAX_NAME)?;
        if questions.iter().take(index).any(|earlier| earlier.name == *name) {
            return Err(error!(InvalidInput, "two questions are named {name:?}"));
        }
    }
    Ok(())
}

/// The answer to a question, which outlasts its pause.
#[derive(Clone, Debug)]
pub(crate) struct QuestionAnswer {
    pub name: String,
    pub answer: Answer,
    /// The arguments that the effect of this name may run with, until it has.
    pub approves: Option<Approval>,
}

wire_struct!(QuestionAnswer { name, answer, approves });

fn pack_edits(edits: Vec<(&str, &[u8])>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    edits.put(&mut bytes);
    (!edits.is_empty()).then_some(bytes)
}

impl PendingPause {
    /// The question that a decision names; `None` if it rightly names none.
    pub(crate) fn open_question(&self, name: Option<&str>) -> Result<Option<&Question>, Error> {
        let id = self.id;
        let open = || self.open_questions().map(Question::name).collect::<Vec<_>>();
        let name = match name {
            Some(name) => name,
            None if self.questions.is_empty() => return Ok(None),
            None => {
                return Err(error!(
                    WrongQuestion,
                    "name one of the questions of pause {id}: {:?}",
                    open()
                ));
            }
        };
        match self.questions.iter().find(|question| question.name == name) {
            None => Err(error!(
                WrongQuestion,
                "pause {id} has no question {:?}; its open questions are {:?}",
                excerpt(name),
                open()
            )),
            Some(Question { answer: Some(answer), .. }) => Err(error!(
                AlreadyDecided,
                "question {name:?} was already {}, by {:?}",
                answer.resolution(),
                answer.actor()
            )),
            open => Ok(open),
        }
    }
}

impl<'a> StandardView<'a> {
    pub fn answer_to(self, question: &str) -> Option<&'a Answer> {
        self.data
            .question_answers
            .iter()
            .find(|answered| answered.name == question)
            .map(|it| &it.answer)
    }

    /// Each answer's edits, encoded, beside its question's name.
    pub fn question_edits(self) -> Vec<(&'a str, &'a [u8])> {
        let stored = self.engine.values().get(Slot::QUESTION_EDITS);
        let mut all: Vec<(&str, _)> =
            stored.and_then(|it| Reader(it).read().ok()).unwrap_or_default();
        all.retain(|(name, _)| self.answer_to(name).is_some());
        all
    }
}

impl StandardEditor<'_> {
    /// A question that is asked again has no answer, and no edits, until it is decided again.
    pub(super) fn forget_answers_to(&mut self, questions: &[Question]) {
        let is_asked = |name: &str| questions.iter().any(|question| question.name == name);
        self.data_mut().question_answers.retain(|answered| !is_asked(&answered.name));
        if !questions.is_empty() {
            self.forget_steps(|step| {
                questions.iter().any(|it| it.sort() == Some(step.sort) && it.name == step.name)
            });
            match pack_edits(self.view().question_edits()) {
                Some(kept) => self.engine.values_mut().set_small(Slot::QUESTION_EDITS, kept),
                None => self.engine.values_mut().clear(Slot::QUESTION_EDITS),
            }
        }
    }

    pub(super) fn decide_question(
        &mut self,
        question: &Question,
        answer: Answer,
        given: &Given,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.keep_response(question, &answer, origin.note, given.value.as_ref())?;
        if let Some(edits) = &given.edits {
            let mut all = self.view().question_edits();
            all.push((question.name(), edits));
            let all = pack_edits(all);
            self.engine.values_mut().replace(Slot::QUESTION_EDITS, all)?;
        }
        let change = self.engine.stay(Action::DecideQuestion).with_text(question.name());
        let change = change.with_code(answer.resolution().code()).with_number(answer.pause().0);
        self.engine.append(change, origin);
        let approves = answer.resolution() == Resolution::Approved && !question.needs_value;
        let approval = given.approval(question.digest, question.quorum());
        self.record_answer(question, answer, approves.then_some(approval));
        if self.data().pause.iter().flat_map(PendingPause::open_questions).next().is_some() {
            return Ok(APPLIED);
        }
        self.resolve(Action::Decide, Resolution::Decided, Given::default(), &origin.bare())
    }

    /// Answers every question that is still open at the deadline.
    pub(super) fn expire_questions(&mut self, origin: &Origin<'_>) {
        let Some(pause) = self.data().pause.clone().filter(|it| !it.questions.is_empty()) else {
            return;
        };

        for question in pause.open_questions() {
            let answer = Answer::new(pause.id, Resolution::Expired, origin);
            // With no room for it the step asks again, which is better than a pause that never ends.
            let _ = self.keep_response(question, &answer, None, None);
            self.record_answer(question, answer, None);
        }
    }

    fn record_answer(&mut self, question: &Question, answer: Answer, approves: Option<Approval>) {
        let data = self.data_mut();
        if approves.is_none_or(|it| it.arguments != question.digest) && !question.needs_value {
            // Anything but a plain yes withdraws earlier approvals of these arguments. Another
            // question's approval stands, even of the same arguments.
            data.approvals.remove_all(|it| it.arguments == question.digest);
            data.ledger.withdraw_approvals(|effect| effect.name() == question.name);
        }
        let questions = data.pause.iter_mut().flat_map(|pause| &mut pause.questions);
        for asked in questions.filter(|asked| asked.name == question.name) {
            (asked.answer, asked.quorum) = (Some(answer.clone()), question.quorum.clone());
        }
        data.question_answers.push(QuestionAnswer {
            name: question.name.clone(),
            answer,
            approves,
        });
        self.forget_old_answers();
    }

    /// Keeps the latest answers, and each approval that a step has still to use: without it the step
    /// would ask again. The limit on steps bounds those.
    fn forget_old_answers(&mut self) {
        let answers = &self.data().question_answers;
        let Some(last_old) = answers.len().checked_sub(MAX_QUESTIONS + 1) else { return };
        let step = self.view().step(&answers[last_old].name, StepSort::Approval);
        let is_of_step = matches!(step, Ok(Some(_)));
        let answers = &mut self.data_mut().question_answers;
        let latest = answers.split_off(last_old + 1);
        answers.truncate(last_old + usize::from(is_of_step));
        answers.retain(|it| it.approves.is_some());
        answers.extend(latest);
    }
}
