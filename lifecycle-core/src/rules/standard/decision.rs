//! How a pause is resolved: by a decision, or by its deadline.

use alloc::{string::String, vec::Vec};

use serde::Serialize;

use super::{
    Cause, PauseId, PauseReason, PendingPause, Question, Quorum, StandardEditor, StandardView,
    quorum::Approval,
};
use crate::{
    Action, Digest, Error, Outcome, State,
    base::{
        error::error,
        limits::{MAX_NAME, check_name},
        named::{Coded, named_enum},
        wire::wire_struct,
    },
    engine::{Origin, Slot},
    value::Datum,
};

named_enum! {
    /// How a pause ended.
    pub enum Resolution {
        /// Someone said yes.
        Approved = 0 "approved",
        /// Someone said no.
        Refused = 1 "refused",
        /// The deadline passed with no decision.
        Expired = 2 "expired",
        /// A timed wait is over.
        Elapsed = 3 "elapsed",
        /// The other system called back, and the work goes on.
        Resumed = 4 "resumed",
        /// The last of its questions was decided. Each has an answer of its own.
        Decided = 5 "decided",
    }
}

/// A yes or a no to one pause. `E` is the job's `edits` type.
///
/// Build it from the id and the digest that the person was shown, not from a fresh read: that is
/// what stops a yes to one question from answering another.
///
/// ```
/// use lifecycle_core::{Decision, Digest, Lifecycle, Pause, State};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "refund")]
/// # struct Refund;
///
/// let mut op = Refund.accept("refund-7", "api")?.erase();
/// op.pause(Pause::approval().digest(Digest::of(&2500)?), "agent")?;
/// let shown = op.pending_pause().cloned().expect("it was just opened");
///
/// op.decide(Decision::approve(shown.id()).digest(shown.digest()), "reviewer")?;
/// assert_eq!(op.state(), State::Queued);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Decision<E = ()> {
    pause: PauseId,
    resolution: Resolution,
    digest: Option<Digest>,
    edits: Option<E>,
    question: Option<String>,
    /// The error is kept for `decide`, which refuses it.
    value: Option<Result<Datum, Error>>,
}

/// A decision without the job's types.
pub(crate) struct EncodedDecision {
    pause: PauseId,
    pub resolution: Resolution,
    digest: Option<Digest>,
    pub question: Option<String>,
    /// The edits, beside their digest.
    pub edits: Option<(Vec<u8>, Digest)>,
    pub value: Option<Datum>,
}

/// What a decision has put in place of the proposal, once it is checked.
#[derive(Default)]
pub(super) struct Given {
    pub edits: Option<Vec<u8>>,
    pub value: Option<Datum>,
    /// Of whichever it has.
    digest: Option<Digest>,
}

impl Given {
    fn of(decision: &EncodedDecision, question: Option<&Question>) -> Result<Self, Error> {
        let value = match (question, &decision.value) {
            _ if decision.resolution != Resolution::Approved => None,
            (Some(question), value) => question.fit(value.as_ref())?,
            (None, None) => None,
            (None, Some(_)) => {
                return Err(error!(WrongAnswer, "pause {} takes no value", decision.pause));
            }
        };
        let (edits, edited) = decision.edits.clone().unzip();
        let digest = value.as_ref().map(Digest::of).transpose()?.or(edited);
        Ok(Self { edits, value, digest })
    }

    /// What the last yes that is needed approves.
    pub fn approval(&self, proposed: Digest, quorum: Option<&Quorum>) -> Approval {
        let approvers = quorum.map_or(1, Quorum::needed);
        Approval { arguments: self.digest.unwrap_or(proposed), approvers }
    }
}

impl<E> Decision<E> {
    /// Says yes.
    pub fn approve(pause: PauseId) -> Self {
        let resolution = Resolution::Approved;
        Self { pause, resolution, digest: None, edits: None, question: None, value: None }
    }

    /// Says no, which also withdraws any earlier approval of the same digest.
    pub fn refuse(pause: PauseId) -> Self {
        Self { resolution: Resolution::Refused, ..Self::approve(pause) }
    }

    /// Names the [question](crate::Pause::question) that it decides. It is required when the pause has
    /// any, and the digest is then that question's.
    pub fn question(self, name: impl Into<String>) -> Self {
        Self { question: Some(name.into()), ..self }
    }

    /// Names what was decided on. It is required when the pause has a digest, and for any question
    /// but one that [asks for a value](Question::needs_value).
    pub fn digest(self, digest: impl Into<Option<Digest>>) -> Self {
        Self { digest: digest.into(), ..self }
    }

    /// Carries changes for the worker to [read](crate::Operation::edits). If the pause has a
    /// digest, they take the place of what was proposed: an approval then covers the digest of the
    /// edits, and not the pause's.
    pub fn edits(self, edits: E) -> Self {
        Self { edits: Some(edits), ..self }
    }

    /// Gives a step's question a value, which must fit its [form](Question::form). For
    /// `Work::ask` that is the answer. For `Work::approval` it takes the place of the proposed
    /// arguments. A comment is no value: put it in the [note](crate::By::note).
    pub fn value(self, value: &(impl Serialize + ?Sized)) -> Self {
        Self { value: Some(Datum::of(value)), ..self }
    }

    /// A step's question has a type of its own, so edits to it are its value.
    pub(crate) fn encode(
        &self,
        pending: Option<&PendingPause>,
        encode: impl FnOnce(&E) -> Result<Vec<u8>, Error>,
    ) -> Result<EncodedDecision, Error>
    where
        E: Serialize,
    {
        let &Self { pause, resolution, digest, ref edits, ref question, ref value } = self;
        question.iter().try_for_each(|name| check_name("question's name", name, MAX_NAME))?;
        let asked = pending.zip(question.as_deref()).and_then(|(it, name)| it.question(name));
        let (edits, value) = match (edits, value) {
            (Some(_), Some(_)) => {
                return Err(error!(WrongAnswer, "a decision has edits or a value, not both"));
            }
            (Some(edits), None) if asked.is_some_and(|it| it.form().is_some()) => {
                (None, Some(Datum::of(edits)?))
            }
            (Some(edits), None) => (Some((encode(edits)?, Digest::of(edits)?)), None),
            (None, value) => (None, value.clone().transpose()?),
        };
        Ok(EncodedDecision { pause, resolution, digest, question: question.clone(), edits, value })
    }
}

/// How a pause was resolved.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct Answer {
    pub(super) pause: PauseId,
    pub(super) resolution: Resolution,
    pub(super) actor: String,
}

wire_struct!(Answer { pause, resolution, actor });

impl Answer {
    pub(super) fn new(pause: PauseId, resolution: Resolution, origin: &Origin<'_>) -> Self {
        Self { pause, resolution, actor: origin.actor.into() }
    }
    /// The pause that it resolved.
    pub fn pause(&self) -> PauseId {
        self.pause
    }

    /// What the answer was.
    pub fn resolution(&self) -> Resolution {
        self.resolution
    }

    /// Who gave it.
    pub fn actor(&self) -> &str {
        &self.actor
    }
}

impl<'a> StandardView<'a> {
    pub fn answer(self) -> Option<&'a Answer> {
        self.data.answer.as_ref()
    }

    /// The last answer to a pause for a person, or that came with edits.
    pub fn human_answer(self) -> Option<&'a Answer> {
        let last = self.data.answer.as_ref()?;
        match &self.data.displaced_answer {
            Some((by, answer)) if *by == last.pause => answer.as_ref(),
            _ => Some(last).filter(|_| last.resolution != Resolution::Elapsed),
        }
    }

    fn pause_named(self, id: PauseId) -> Result<&'a PendingPause, Error> {
        let mut answers = self.data.answer.iter().chain(self.human_answer());
        match (self.pending_pause(), answers.find(|answer| answer.pause == id)) {
            (Some(pause), _) if pause.id == id => Ok(pause),
            (_, Some(Answer { resolution, actor, .. })) => {
                Err(error!(AlreadyResolved, "pause {id} was already {resolution}, by {actor:?}"))
            }
            (Some(pause), _) => Err(error!(WrongPause, "pause {} is pending, not {id}", pause.id)),
            (None, _) => {
                Err(error!(WrongPause, "no pause is pending: the operation is {}", self.state()))
            }
        }
    }
}

impl StandardEditor<'_> {
    pub fn decide(
        &mut self,
        decision: &EncodedDecision,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let &EncodedDecision { pause, resolution, digest, ref question, .. } = decision;
        let pending = self.view().pause_named(pause)?;
        if pending.is_callback() {
            return Err(error!(
                AwaitsCallback,
                "pause {pause} waits for a callback, and cannot be decided; report what the other system did, or cancel"
            ));
        }
        if let Some(due) = pending.deadline.filter(|due| *due <= origin.now) {
            let resolution = pending.resolution_at_deadline();
            return Err(error!(AlreadyResolved, "pause {pause} {resolution} at {due}"));
        }
        let question = pending.open_question(question.as_deref())?.cloned();
        let proposed = question.as_ref().map(Question::digest).or(pending.digest());
        let may_omit_digest = question.as_ref().is_some_and(Question::needs_value);
        if digest != proposed && !(digest.is_none() && may_omit_digest) {
            return Err(error!(
                WrongDigest,
                "the decision does not name the digest of pause {pause}; show what is pending, and ask again"
            ));
        }
        self.permit(Action::Decide)?;
        let given = Given::of(decision, question.as_ref())?;
        let quorum = question.as_ref().map_or(pending.quorum(), Question::quorum);
        let edited = given.digest.filter(|digest| Some(*digest) != proposed);
        let quorum = quorum.filter(|_| resolution == Resolution::Approved);
        match (quorum.map(|it| it.with_yes(origin.actor, edited)).transpose()?, question) {
            (Some(quorum), question) if quorum.missing() > 0 => {
                Ok(self.endorse(pause, question.as_ref().map(Question::name), quorum, origin))
            }
            (quorum, Some(mut question)) => {
                question.quorum = quorum.or(question.quorum);
                let answer = Answer::new(pause, resolution, origin);
                self.decide_question(&question, answer, &given, origin)
            }
            (_, None) => self.resolve(Action::Decide, resolution, given, origin),
        }
    }

    pub fn expire(&mut self, id: PauseId, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let pause = self.view().pause_named(id)?;
        let resolution = pause.resolution_at_deadline();
        match pause.deadline {
            None => Err(error!(NoDeadline, "pause {id} has no deadline; decide it, or cancel")),
            Some(due) if origin.now < due => {
                Err(error!(NotDue, "pause {id} is not due until {due}"))
            }
            Some(_) => {
                self.permit(Action::Expire)?;
                if pause.is_callback() && resolution == Resolution::Expired {
                    return self.give_up_on_callback(id, origin);
                }
                if self.data().cancel.is_some() {
                    return self.honor_cancel_request(Action::Expire, None, origin);
                }
                self.expire_questions(origin);
                self.resolve(Action::Expire, resolution, Given::default(), origin)
            }
        }
    }

    /// Stores the decision's edits. A wait for a time or another system leaves a person's earlier
    /// answer and edits in place, or the worker would act on the proposal that the person had
    /// changed.
    fn record_edits(
        &mut self,
        resolution: Resolution,
        edits: Option<Vec<u8>>,
    ) -> Result<(), Error> {
        let Some(&PendingPause { id, reason, .. }) = self.view().pending_pause() else {
            return Ok(());
        };
        // Whoever lets a stand-in go on has seen no question, so the worker must ask its own.
        let displaced = if self.data().stand_in == Some(id) {
            self.engine.values_mut().clear(Slot::EDITS);
            Some((id, None))
        } else if reason == PauseReason::HumanInput || edits.is_some() {
            self.engine.values_mut().replace(Slot::EDITS, edits)?;
            None
        } else {
            let earlier = self.view().human_answer().cloned();
            (earlier.is_some() || resolution != Resolution::Elapsed).then_some((id, earlier))
        };
        self.engine.values_mut().set_note(Slot::HUMAN_ANSWER, displaced.as_ref());
        self.data_mut().displaced_answer = displaced;
        Ok(())
    }

    /// Closes the pending pause, records its answer and any approval, and queues or cancels.
    pub(super) fn resolve(
        &mut self,
        action: Action,
        resolution: Resolution,
        mut given: Given,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.record_edits(resolution, given.edits.take())?;
        let pending = self.view().pending_pause();
        let proposed = pending.and_then(PendingPause::digest);
        if let Some(proposed) = proposed.filter(|_| resolution != Resolution::Elapsed) {
            let approval = given.approval(proposed, pending.and_then(PendingPause::quorum));
            let approved = (resolution == Resolution::Approved).then_some(approval);
            if approved.is_none_or(|it| it.arguments != proposed) {
                self.withdraw_approvals(|digest| *digest == proposed);
            }
            approved.into_iter().for_each(|approval| self.data_mut().approvals.push(approval));
        }
        self.keep_question();
        let data = self.data_mut();
        let pause = data.pause.take();
        data.resumable = pause.as_ref().map(|pause| pause.id);
        data.answer = data.resumable.map(|pause| Answer::new(pause, resolution, origin));
        let cancels = pause.as_ref().is_none_or(PendingPause::can_cancel);
        let change = match resolution {
            Resolution::Refused if cancels => self.view().cancellation(action, Cause::Refused),
            Resolution::Expired if cancels => self.view().cancellation(action, Cause::Expired),
            _ => self.engine.enter(action, State::Queued.id()),
        };
        let number = pause.map(|pause| pause.id.0);
        self.transit(change.with_code(resolution.code()).with_number(number), None, origin)
    }
}
