//! Pauses, and what each waits for.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::time::Duration;

use super::{
    Question, Quorum, Resolution, StandardEditor, StandardView, asking::prompts_for_history,
    callback::Callback, entry_id::entry_id, question::check_questions,
};
use crate::{
    Action, Digest, Error, Outcome, Reason, State, Timestamp,
    base::{
        error::error,
        limits::fit_text,
        named::named_enum,
        wire::{Read, Reader, Wire},
    },
    engine::Origin,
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

/// A pause to open with [`Operation::pause`](crate::Operation::pause).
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
    is_callback: bool,
    questions: Vec<Question>,
    quorum: Option<Quorum>,
}

/// A pause for a person, with this prompt.
impl From<String> for Pause {
    fn from(prompt: String) -> Self {
        Self::approval().prompt(prompt)
    }
}

/// A pause for a person, with this prompt.
impl From<&str> for Pause {
    fn from(prompt: &str) -> Self {
        Self::approval().prompt(prompt)
    }
}

impl Pause {
    /// A pause for this reason. With no [deadline](Self::deadline), it is pending until it is
    /// decided. To wait for another system's report, use [`callback`](Self::callback).
    pub fn new(reason: PauseReason) -> Self {
        Self {
            reason,
            deadline: None,
            timeout: None,
            digest: None,
            prompt: None,
            always_resumes: false,
            is_callback: false,
            questions: Vec::new(),
            quorum: None,
        }
    }

    /// A pause for a person.
    pub fn approval() -> Self {
        Self::new(PauseReason::HumanInput)
    }

    /// A wait for the system that the work was handed to. Its [report](crate::Report) of an ending
    /// ends the operation, and [`Report::resume`](crate::Report::resume) queues it again. Either may
    /// arrive before the pause is opened.
    ///
    /// Nobody can decide it, and it carries no digest. At its deadline the operation becomes unknown,
    /// since silence is not failure.
    pub fn callback() -> Self {
        Self { is_callback: true, ..Self::new(PauseReason::ExternalSystem) }
    }

    /// Adds one of several questions, each [decided](crate::Decision::question) separately. `name`
    /// is the name of the [effect](crate::Effect) that it asks about: a yes approves only that
    /// effect, and only with arguments that have `digest`.
    ///
    /// The work resumes when the last is decided or at the deadline, whatever the answers were.
    /// [`answer_to`](crate::Operation::answer_to) then has each of them.
    pub fn question(
        mut self,
        name: impl Into<String>,
        prompt: impl Into<String>,
        digest: Digest,
    ) -> Self {
        self.questions.push(Question::new(name.into(), prompt.into(), digest));
        self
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
    /// effect run with arguments that have that digest. To ask about several effects at once, use
    /// [`question`](Self::question).
    pub fn digest(self, digest: Digest) -> Self {
        Self { digest: Some(digest), ..self }
    }

    /// Sets the question to show. It is cut, visibly, at [`MAX_NOTE`](crate::limits::MAX_NOTE).
    pub fn prompt(self, prompt: impl Into<String>) -> Self {
        Self { prompt: Some(fit_text(prompt.into().into()).into_owned()), ..self }
    }

    /// Has it wait for a yes from this many different actors, who must all agree on any edits. One
    /// refusal refuses. With [questions](Self::question), each needs that many.
    pub fn approvers(mut self, count: u8) -> Self {
        self.quorum.get_or_insert(Quorum::ONE).needed = count;
        self
    }

    /// Refuses a yes from this actor, such as whoever made the request. They may still say no.
    pub fn excluding(mut self, actor: impl Into<String>) -> Self {
        self.quorum.get_or_insert(Quorum::ONE).excluded.push(actor.into());
        self
    }

    /// Makes a refusal or an expiry resume the work with that answer, instead of canceling it.
    pub fn always_resume(self) -> Self {
        Self { always_resumes: true, ..self }
    }

    /// Refuses terms that contradict each other, or pass a limit.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let has_questions = !self.questions.is_empty();
        let mistake = if self.is_callback && (has_questions || self.digest.is_some()) {
            "a callback wait approves nothing, so it has no digest and no questions"
        } else if self.is_callback && self.always_resumes {
            "a callback wait cannot always resume: at its deadline the outcome is unknown"
        } else if has_questions && self.digest.is_some() {
            "a pause with questions has no digest of its own: each question has one"
        } else if has_questions && self.reason != PauseReason::HumanInput {
            "only a pause for a person has questions; use `Pause::approval`"
        } else if self.quorum.is_some() && self.reason != PauseReason::HumanInput {
            "only a pause for a person has approvers; use `Pause::approval`"
        } else {
            self.quorum.iter().try_for_each(Quorum::check)?;
            return check_questions(&self.questions);
        };
        Err(error!(InvalidInput, "{mistake}"))
    }
}

/// A pause as the terms of one step's question.
#[cfg(feature = "tracker")]
impl Pause {
    /// Checks it, and has it need at least as many approvers as the step's effect.
    pub(crate) fn for_step(self, least_approvers: u8) -> Result<Self, Error> {
        self.check()?;
        super::quorum::check_approvers(least_approvers)?;
        let is_plain = self.digest.is_none() && self.questions.is_empty() && !self.always_resumes;
        if self.reason != PauseReason::HumanInput || !is_plain {
            return Err(error!(
                InvalidInput,
                "a step takes `Pause::approval` with only a prompt, a deadline and approvers"
            ));
        }
        let is_enough = self.approvers_needed() >= least_approvers;
        Ok(if is_enough { self } else { self.approvers(least_approvers) })
    }

    pub(crate) fn approvers_needed(&self) -> u8 {
        self.quorum.as_ref().map_or(1, Quorum::needed)
    }

    /// Tells the person why the last answer did not count, if that is why they are asked.
    pub(crate) fn after_misfit(self, misfit: Option<Error>) -> Self {
        let Some(misfit) = misfit else { return self };
        let prompt = self.prompt.clone().unwrap_or_default();
        self.prompt(alloc::format!("{prompt}\nThe last answer could not be used: {misfit}"))
    }

    /// Moves its prompt and its quorum into a question, so that other steps can share the pause.
    pub(crate) fn asking(
        mut self,
        name: &str,
        sort: super::StepSort,
        digest: Digest,
        form: crate::Form,
    ) -> Self {
        let prompt = self.prompt.take().unwrap_or_else(|| name.into());
        let mut question = Question::new(name.into(), prompt, digest);
        (question.quorum, question.form) = (self.quorum.take(), Some(form));
        question.needs_value = sort == super::StepSort::Ask;
        Self { questions: alloc::vec![question], ..self }
    }

    /// Takes in another step's question. A pause has one deadline, so a question with another, or
    /// one that there is no room for, is left for the function's next run.
    pub(crate) fn share_with(&mut self, other: Self) {
        if (self.deadline, self.timeout) == (other.deadline, other.timeout) {
            self.questions.extend(other.questions);
            self.questions.truncate(crate::limits::MAX_QUESTIONS);
        }
    }
}

/// A pause that is open. Nothing but a decision, its deadline or an amendment gets past it, unless
/// it waits for a [callback](Pause::callback).
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(inline, transform = crate::base::schema::as_written))]
pub struct PendingPause {
    #[serde(rename = "pause")]
    pub(super) id: PauseId,
    pub(super) reason: PauseReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) deadline: Option<Timestamp>,
    #[serde(skip)]
    always_resumes: bool,
    // Each of these is stored in a section of its own, so that a plain pause keeps its bytes.
    #[serde(rename = "is_callback", default, skip_serializing_if = "Option::is_none")]
    #[serde(with = "super::callback::as_flag")]
    #[cfg_attr(feature = "schemars", schemars(with = "bool"))]
    pub(super) callback: Option<Callback>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) questions: Vec<Question>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) quorum: Option<Box<Quorum>>,
}

impl Wire<'_> for PendingPause {
    fn put(&self, out: &mut Vec<u8>) {
        (self.id, self.reason).put(out);
        (self.deadline, self.digest).put(out);
        (self.prompt(), self.always_resumes).put(out);
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        let ((id, reason), (deadline, digest)) = input.read()?;
        let (prompt, always_resumes) = input.read()?;
        Ok(Self { reason, deadline, digest, prompt, always_resumes, ..Self::approval(id) })
    }
}

impl PendingPause {
    /// A question for a person, with no terms.
    pub(super) fn approval(id: PauseId) -> Self {
        let reason = PauseReason::HumanInput;
        Self {
            id,
            reason,
            deadline: None,
            digest: None,
            prompt: None,
            always_resumes: false,
            callback: None,
            questions: Vec::new(),
            quorum: None,
        }
    }

    /// Whether it waits for a decision, and not for a time or a callback.
    pub(super) fn needs_decision(&self) -> bool {
        !self.reason.is_timed() && !self.is_callback()
    }

    /// Whether a refusal or an expiry cancels the operation.
    pub(super) fn can_cancel(&self) -> bool {
        !self.always_resumes && self.questions.is_empty()
    }

    pub(crate) fn resolution_at_deadline(&self) -> Resolution {
        match self.callback {
            Some(callback) if callback.has_arrived => Resolution::Resumed,
            _ if self.reason.is_timed() => Resolution::Elapsed,
            _ => Resolution::Expired,
        }
    }

    /// Moves the deadline, so that it is as long after `now` as it was after `opened_at`.
    #[cfg(feature = "tracker")]
    pub(super) fn count_from(&mut self, opened_at: Timestamp, now: Timestamp) {
        if let Some(deadline) = self.deadline.as_mut().filter(|due| **due >= opened_at) {
            *deadline = now + deadline.since(opened_at);
        }
    }

    /// The id that a [`Decision`](crate::Decision) names.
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

    /// Whether it waits for a [callback](Pause::callback), and so cannot be decided.
    pub fn is_callback(&self) -> bool {
        self.callback.is_some()
    }

    /// Its [questions](Pause::question), decided or not, in the order that they were added.
    pub fn questions(&self) -> &[Question] {
        &self.questions
    }

    /// Who must say yes and who has, if it names [approvers](Pause::approvers). With questions, each
    /// has [its own](Question::quorum) instead.
    pub fn quorum(&self) -> Option<&Quorum> {
        self.quorum.as_deref()
    }

    /// Its quorum, or those of its open questions.
    pub(crate) fn open_quorums(&self) -> impl Iterator<Item = &Quorum> {
        self.quorum().into_iter().chain(self.open_questions().filter_map(Question::quorum))
    }

    /// The question with this name.
    pub(crate) fn question(&self, name: &str) -> Option<&Question> {
        self.questions.iter().find(|question| question.name() == name)
    }

    /// The questions that nobody has decided yet.
    pub(crate) fn open_questions(&self) -> impl Iterator<Item = &Question> {
        self.questions.iter().filter(|question| question.answer().is_none())
    }
}

impl<'a> StandardView<'a> {
    pub fn pending_pause(self) -> Option<&'a PendingPause> {
        self.data.pause.as_ref().filter(|_| !self.is_final())
    }

    /// The id of a pause that the next entry opens.
    pub(super) fn next_pause_id(self) -> PauseId {
        PauseId(self.engine.next_number().saturating_add(self.engine.name_offset()))
    }

    /// The number of the entry that opened a pause.
    pub fn entry_of(self, PauseId(id): PauseId) -> u64 {
        // A pause that was opened before the job had `recurring_ids` has no offset.
        id.checked_sub(self.engine.name_offset()).unwrap_or(id)
    }

    /// The deadline of the pause that the operation is parked at.
    pub(super) fn pause_deadline(self) -> Option<Timestamp> {
        self.data.pause.as_ref()?.deadline.filter(|_| self.state() == State::AwaitingApproval)
    }
}

impl StandardEditor<'_> {
    pub fn pause(&mut self, pause: Pause, origin: &Origin<'_>) -> Result<Outcome, Error> {
        pause.check()?;
        let Pause {
            reason,
            deadline,
            timeout,
            digest,
            prompt,
            always_resumes,
            is_callback,
            mut questions,
            mut quorum,
        } = pause;
        if is_callback && self.view().was_ended_by_news() {
            return Ok(Outcome::Stale(Reason::AlreadyEnded));
        }
        self.refuse_closed_claim()?;

        self.permit(Action::Pause)?;
        if is_callback {
            self.view().refuse_wait_in_vain()?;
        }
        // Work that has been handed to another system has not stopped, whatever was requested.
        if self.data().cancel.is_some() && !is_callback {
            return self.honor_cancel_request(Action::Pause, None, origin);
        }
        let id = self.view().next_pause_id();
        let deadline = deadline.or(timeout.map(|wait| origin.now + wait));
        let callback = is_callback.then(|| self.view().new_callback(deadline, origin.now));
        // A callback that has already arrived makes the pause due at once.
        let deadline =
            if callback.is_some_and(|it| it.has_arrived) { Some(origin.now) } else { deadline };
        if let Some(shared) = quorum.take_if(|_| !questions.is_empty()) {
            questions.iter_mut().for_each(|question| question.quorum = Some(shared.clone()));
        }
        self.forget_answers_to(&questions);
        let text = prompts_for_history(prompt.as_deref(), &questions);
        self.data_mut().pause = Some(PendingPause {
            id,
            reason,
            deadline,
            digest,
            prompt,
            always_resumes,
            callback,
            questions,
            quorum: quorum.map(Box::new),
        });
        let change = self.engine.enter(Action::Pause, State::AwaitingApproval.id());
        self.transit(change.with_text(text.as_deref()), None, origin)
    }
}
