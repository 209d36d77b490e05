//! Pauses, and the decisions that resolve them.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use super::{Cause, StandardEditor, StandardView, checkpoint::entry_id};
use crate::{
    Action, Digest, Error, Outcome, State, Timestamp,
    engine::{Origin, Slot},
    error::error,
    limits::fit_text,
    named::{Coded, named_enum},
    wire::wire_struct,
};

entry_id! {
    /// Names one pause of one operation. It is never used twice, so an old decision cannot answer
    /// a new question.
    PauseId
}

named_enum! {
    /// What a pause waits for.
    pub enum PauseReason {
        /// A person.
        HumanInput = 0 "human_input",
        /// Another system.
        ExternalSystem = 1 "external_system",
        /// A rate limit to lift. Its deadline resumes the work.
        RateLimit = 2 "rate_limit",
        /// A time. Its deadline resumes the work.
        ScheduledDelay = 3 "scheduled_delay",
    }
}

impl PauseReason {
    /// Whether the deadline is what is being waited for, not a limit on the wait.
    pub const fn is_timed(self) -> bool {
        matches!(self, Self::RateLimit | Self::ScheduledDelay)
    }
}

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
    }
}

/// A pause to open.
///
/// ```
/// use lifecycle_core::{Digest, Pause};
/// use std::time::Duration;
///
/// let pause = Pause::approval()
///     .prompt("Refund 25.00 on order 7?")
///     .digest(Digest::of(&("order-7", 2500))?)
///     .timeout(Duration::from_secs(3 * 60 * 60));
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pause {
    reason: PauseReason,
    deadline: Option<Timestamp>,
    timeout: Option<Duration>,
    digest: Option<Digest>,
    prompt: Option<String>,
    always_resumes: bool,
}

impl Pause {
    /// A pause for this reason, which is pending until it is decided, however long that takes.
    pub fn new(reason: PauseReason) -> Self {
        Self {
            reason,
            deadline: None,
            timeout: None,
            digest: None,
            prompt: None,
            always_resumes: false,
        }
    }

    /// A pause for a person.
    pub fn approval() -> Self {
        Self::new(PauseReason::HumanInput)
    }

    /// Sets the time from which no decision is taken, and a sweep resolves it: as elapsed if it is
    /// [timed](PauseReason::is_timed), and otherwise as expired.
    pub fn deadline(self, time: impl Into<Timestamp>) -> Self {
        Self { deadline: Some(time.into()), timeout: None, ..self }
    }

    /// Sets the [deadline](Self::deadline) to this long after the pause opens.
    pub fn timeout(self, wait: Duration) -> Self {
        Self { deadline: None, timeout: Some(wait), ..self }
    }

    /// Says what is being approved. A decision must name the same digest, and an approval lets one
    /// effect run with arguments that have it.
    pub fn digest(self, digest: Digest) -> Self {
        Self { digest: Some(digest), ..self }
    }

    /// Sets the question to show. It is cut, visibly, at [`MAX_NOTE`](crate::limits::MAX_NOTE).
    pub fn prompt(self, prompt: impl Into<String>) -> Self {
        Self { prompt: Some(fit_text(prompt.into().into()).into_owned()), ..self }
    }

    /// Makes a refusal or an expiry resume the work with that answer, instead of canceling it.
    pub fn always_resume(self) -> Self {
        Self { always_resumes: true, ..self }
    }
}

/// A pause that is open. Nothing but a decision, its deadline or an amendment gets past it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PendingPause {
    id: PauseId,
    reason: PauseReason,
    deadline: Option<Timestamp>,
    digest: Option<Digest>,
    prompt: Option<String>,
    always_resumes: bool,
}

wire_struct!(PendingPause { id, reason, deadline, digest, prompt, always_resumes });

impl PendingPause {
    /// A question for a person, with no terms.
    pub(super) fn approval(id: PauseId) -> Self {
        let reason = PauseReason::HumanInput;
        Self { id, reason, deadline: None, digest: None, prompt: None, always_resumes: false }
    }

    fn resolution_at_deadline(&self) -> Resolution {
        if self.reason.is_timed() { Resolution::Elapsed } else { Resolution::Expired }
    }

    /// Gives it as long from `now` as it had from `opened_at`. A scheduled time stays as it is.
    #[cfg(feature = "std")]
    pub(super) fn count_from(&mut self, opened_at: Timestamp, now: Timestamp) {
        if self.reason != PauseReason::ScheduledDelay
            && let Some(deadline) = self.deadline.as_mut().filter(|due| **due >= opened_at)
        {
            *deadline = now + deadline.since(opened_at);
        }
    }

    /// The id that a [`Decision`] names.
    pub fn id(&self) -> PauseId {
        self.id
    }

    /// What it waits for.
    pub fn reason(&self) -> PauseReason {
        self.reason
    }

    /// When a sweep resolves it, if ever.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }

    /// The digest of what is being approved.
    pub fn digest(&self) -> Option<Digest> {
        self.digest
    }

    /// The question to show.
    pub fn prompt(&self) -> Option<&str> {
        self.prompt.as_deref()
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
}

impl<E> Decision<E> {
    /// Says yes.
    pub fn approve(pause: PauseId) -> Self {
        Self { pause, resolution: Resolution::Approved, digest: None, edits: None }
    }

    /// Says no, which also withdraws any earlier approval of the same digest.
    pub fn refuse(pause: PauseId) -> Self {
        Self { resolution: Resolution::Refused, ..Self::approve(pause) }
    }

    /// Names what was decided on. It is required when the pause has a digest.
    pub fn digest(self, digest: impl Into<Option<Digest>>) -> Self {
        Self { digest: digest.into(), ..self }
    }

    /// Carries changes for the worker to read. If the pause has a digest, they take the place of
    /// what was proposed: an approval then covers the digest of the edits, and not the pause's.
    pub fn edits(self, edits: E) -> Self {
        Self { edits: Some(edits), ..self }
    }

    /// The same decision, with its edits as bytes beside their digest.
    pub(crate) fn encode(
        &self,
        encode: impl FnOnce(&E) -> Result<(Vec<u8>, Digest), Error>,
    ) -> Result<Decision<(Vec<u8>, Digest)>, Error> {
        let &Self { pause, resolution, digest, ref edits } = self;
        Ok(Decision { pause, resolution, digest, edits: edits.as_ref().map(encode).transpose()? })
    }
}

/// How a pause was resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pause: PauseId,
    resolution: Resolution,
    actor: String,
}

wire_struct!(Answer { pause, resolution, actor });

impl Answer {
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
    pub fn pending_pause(self) -> Option<&'a PendingPause> {
        self.data.pause.as_ref().filter(|_| !self.is_final())
    }

    /// The pause that it failed at, if no retry is left to lead back there.
    pub fn stranded_pause(self) -> Option<&'a PendingPause> {
        let is_stranded = self.engine.has_ended() && !self.engine.may_retry();
        self.pending_pause().filter(|_| is_stranded)
    }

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

    /// The deadline of the pause that the operation is parked at.
    pub(super) fn pause_deadline(self) -> Option<Timestamp> {
        self.data.pause.as_ref()?.deadline.filter(|_| self.state() == State::AwaitingApproval)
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
    pub fn pause(&mut self, pause: Pause, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let Pause { reason, deadline, timeout, digest, prompt, always_resumes } = pause;

        self.permit(Action::Pause)?;
        if self.data().cancel.is_some() {
            return self.honor_cancel_request(Action::Pause, None, origin);
        }
        let id = PauseId(self.engine.next_number());
        let deadline = deadline.or(timeout.map(|wait| origin.now + wait));
        self.data_mut().pause = Some(PendingPause {
            id,
            reason,
            deadline,
            digest,
            prompt: prompt.clone(),
            always_resumes,
        });
        let change = self.engine.enter(Action::Pause, State::AwaitingApproval.id());
        self.transit(change.with_text(prompt.as_deref()), None, origin)
    }

    /// Applies a decision, whose edits come encoded and with their digest.
    pub fn decide(
        &mut self,
        decision: Decision<(Vec<u8>, Digest)>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let Decision { pause, resolution, digest, edits } = decision;
        let pending = self.view().pause_named(pause)?;
        if let Some(due) = pending.deadline.filter(|due| *due <= origin.now) {
            let resolution = pending.resolution_at_deadline();
            return Err(error!(AlreadyResolved, "pause {pause} {resolution} at {due}"));
        }
        if pending.digest != digest {
            return Err(error!(
                WrongDigest,
                "the decision does not name the digest of pause {pause}; show what is pending, and ask again"
            ));
        }
        self.permit(Action::Decide)?;
        self.resolve(Action::Decide, resolution, edits, origin)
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
                self.resolve(Action::Expire, resolution, None, origin)
            }
        }
    }

    /// What a person said outlasts any wait for a time or another system, or the worker would act on
    /// the proposal that they had changed.
    fn record_edits(
        &mut self,
        resolution: Resolution,
        edits: Option<Vec<u8>>,
    ) -> Result<(), Error> {
        let Some(&PendingPause { id, reason, .. }) = self.view().pending_pause() else {
            return Ok(());
        };
        let displaced = if reason == PauseReason::HumanInput || edits.is_some() {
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

    fn resolve(
        &mut self,
        action: Action,
        resolution: Resolution,
        edits: Option<(Vec<u8>, Digest)>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (edits, edited) = edits.unzip();
        self.record_edits(resolution, edits)?;
        let proposed = self.view().pending_pause().and_then(PendingPause::digest);
        if let Some(proposed) = proposed.filter(|_| resolution != Resolution::Elapsed) {
            let approved = (resolution == Resolution::Approved).then(|| edited.unwrap_or(proposed));
            if approved != Some(proposed) {
                self.withdraw_approvals(|digest| *digest == proposed);
            }
            approved.into_iter().for_each(|digest| self.data_mut().approvals.push(digest));
        }
        let data = self.data_mut();
        let pause = data.pause.take();
        data.resumable = pause.as_ref().map(|pause| pause.id);
        data.answer =
            data.resumable.map(|pause| Answer { pause, resolution, actor: origin.actor.into() });
        let cancels = !pause.as_ref().is_some_and(|pause| pause.always_resumes);
        let change = match resolution {
            Resolution::Refused if cancels => self.view().cancellation(action, Cause::Refused),
            Resolution::Expired if cancels => self.view().cancellation(action, Cause::Expired),
            _ => self.engine.enter(action, State::Queued.id()),
        };
        let number = pause.map(|pause| pause.id.0);
        self.transit(change.with_code(resolution.code()).with_number(number), None, origin)
    }
}
