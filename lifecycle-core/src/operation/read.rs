//! What can be asked of any operation.

use super::{Lifecycle, Operation, Standard, job::decode, state_of, untyped::Untyped};
use crate::{
    Action, Answer, CancelRequest, Cause, CheckpointInfo, Error, Overdue, PendingPause, Progress,
    ResumedFrom, State, Timestamp, base::error::error, engine::Slot,
};

/// The name of the reference that holds a conversation id.
pub(crate) const CONVERSATION: &str = "conversation";

pub(super) fn decode_job<J: Lifecycle>(untyped: &Untyped) -> Result<J, Error> {
    let bytes = untyped.engine().values().get(Slot::JOB);
    decode(&J::JOB, bytes.ok_or_else(|| error!(Corrupt, "the stored operation has no job"))?, "job")
}

impl<J: Lifecycle, S, H> Operation<J, S, H> {
    /// The application's id for the operation.
    pub fn id(&self) -> &str {
        self.engine().id()
    }

    /// Decodes the job. Nothing else needs it, so an operation whose job this program cannot read
    /// can still be listed, swept and canceled.
    ///
    /// # Errors
    ///
    /// [`TypeChanged`](crate::ErrorKind::TypeChanged) if the type no longer fits what was stored;
    /// [`Newer`](crate::ErrorKind::Newer) if a later version of it was stored.
    pub fn job(&self) -> Result<J, Error> {
        decode_job(&self.untyped)
    }

    /// The state.
    #[inline]
    pub fn state(&self) -> J::State {
        state_of(self.engine().state())
    }

    /// The state before the last move; `None` if there has been none.
    pub fn previous_state(&self) -> Option<J::State> {
        self.engine().summary().previous().map(state_of)
    }

    /// Who made the last move, or else created the operation.
    pub fn actor(&self) -> &str {
        self.engine().summary().actor()
    }

    /// The attempt. It counts from 1, and never decreases.
    #[inline]
    pub fn attempt(&self) -> u32 {
        self.engine().attempt()
    }

    /// Whether the state is terminal.
    pub fn has_ended(&self) -> bool {
        self.engine().has_ended()
    }

    /// Whether it has ended, and no retry can follow. Only `rerun` or an amendment reopens it.
    pub fn is_final(&self) -> bool {
        self.untyped.is_final()
    }

    /// When it was accepted or imported.
    pub fn created_at(&self) -> Timestamp {
        self.engine().summary().created_at()
    }

    /// When the last move was recorded.
    pub fn changed_at(&self) -> Timestamp {
        self.engine().summary().changed_at()
    }

    /// When there was last real news of the work: a move (but not to `unknown`), a confirming
    /// report, a heartbeat, a checkpoint, a spend or an effect.
    pub fn updated_at(&self) -> Timestamp {
        self.engine().updated_at()
    }

    /// How many entries have ever been recorded, which is the number of the last.
    pub fn entry_count(&self) -> u64 {
        self.engine().summary().last_entry()
    }

    /// Its (name, value) [references](Self::link), oldest first.
    pub fn references(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.engine().references().iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The newest reference with this name.
    pub fn reference(&self, name: &str) -> Option<&str> {
        self.references().rfind(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// The newest conversation that it was [linked](Self::link_conversation) to.
    pub fn conversation(&self) -> Option<&str> {
        self.reference(CONVERSATION)
    }

    /// The deadlines that it has missed by `now`, whether or not a sweep has flagged them.
    pub fn overdue(&self, now: Timestamp) -> impl Iterator<Item = Overdue> {
        self.untyped.missed_deadlines(now).map(|(which, _)| which)
    }

    /// When a sweep next has something to do.
    pub fn due_at(&self) -> Option<Timestamp> {
        self.untyped.due_at()
    }

    /// Each of its verbs that would be taken now. A guard, an argument or the time may still refuse
    /// one; [`status`](Self::status) knows the time.
    ///
    /// A verb that would only repeat an ending, such as `cancel` once it is final, is not listed.
    /// `begin_effect` stands for an ordinary effect: a [clean-up](crate::Effect::clean_up) may also
    /// begin after an ending or a cancel request.
    pub fn allowed(&self) -> impl Iterator<Item = Action> {
        self.untyped.allowed()
    }
}

impl<J: Lifecycle> super::Snapshot<J> {
    /// The store's version, which rises with every write.
    pub fn version(&self) -> u64 {
        self.untyped.version()
    }
}

impl<J: Standard, S, H> Operation<J, S, H> {
    /// Decodes the output, if it has completed and one was given.
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job).
    pub fn output(&self) -> Result<Option<J::Output>, Error> {
        let stored = self
            .value(Slot::data(State::Completed.id()))
            .filter(|_| self.state() == State::Completed);
        stored.map(|bytes| decode(&J::OUTPUT, bytes, "output")).transpose()
    }

    /// The reason, if one was given, of its failure or cancellation, or of the failure that it is
    /// queued to retry. For a typed failure, see [`error`](Self::error).
    pub fn reason(&self) -> Option<&str> {
        self.standard().reason()
    }

    /// Decodes the error that came with the failure, if one did. Like the reason, it is kept when a
    /// cancel request turns the failure into a cancellation.
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job).
    pub fn error(&self) -> Result<Option<J::JobError>, Error> {
        self.standard().error().map(|bytes| decode(&J::JOB_ERROR, bytes, "error")).transpose()
    }

    /// The time from which it can be claimed, while it is queued for a retry that had a delay.
    pub fn not_before(&self) -> Option<Timestamp> {
        self.standard().not_before()
    }

    /// How far this attempt has got, as [`set_progress`](Self::set_progress) or a report last said.
    /// For the checkpoint, see [`last_checkpoint`](Self::last_checkpoint).
    pub fn last_progress(&self) -> Option<&Progress> {
        self.standard().progress()
    }

    /// The cause, if it is canceled.
    pub fn cause(&self) -> Option<Cause> {
        self.untyped.cause()
    }

    /// The attempt that completed it, if it has completed. Only on a `speculative` job, whose
    /// attempts race, can that be earlier than [`attempt`](Self::attempt).
    pub fn winning_attempt(&self) -> Option<u32> {
        (self.state() == State::Completed).then(|| self.engine().deciding_attempt())
    }

    /// The last state of this attempt that was not `unknown`.
    pub fn confirmed_state(&self) -> Option<State> {
        self.engine().summary().confirmed().map(state_of)
    }

    /// The request to stop that could not end the operation at once. A worker should look for one
    /// after each heartbeat; under `Tracker::run`, it can await `Work::stopping` instead.
    pub fn cancel_request(&self) -> Option<&CancelRequest> {
        self.standard().cancel_request()
    }

    /// The pause that waits to be resolved. One that a report opened has no record here.
    pub fn pending_pause(&self) -> Option<&PendingPause> {
        self.standard().pending_pause()
    }

    /// How the last resolved pause ended, whatever it waited for. To act on what a person said, use
    /// [`human_answer`](Self::human_answer): a later wait, such as for a rate limit, replaces this
    /// answer.
    pub fn answer(&self) -> Option<&Answer> {
        self.standard().answer()
    }

    /// The last answer to a pause for a person, or that came with edits. It outlasts any later wait
    /// for a time or for another system.
    ///
    /// After a pause with questions it is only [`Decided`](crate::Resolution::Decided) or
    /// `Expired`; [`answer_to`](Self::answer_to) has each answer.
    pub fn human_answer(&self) -> Option<&Answer> {
        self.standard().human_answer()
    }

    /// Decodes the edits that came with the [last person's answer](Self::human_answer).
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job).
    pub fn edits(&self) -> Result<Option<J::Edits>, Error> {
        self.value(Slot::EDITS).map(|bytes| decode(&J::EDITS, bytes, "edits")).transpose()
    }

    /// The answer to the [question](crate::Pause::question) of this name, once it is decided or has
    /// expired. The last [`MAX_QUESTIONS`](crate::limits::MAX_QUESTIONS) answers are remembered.
    pub fn answer_to(&self, question: &str) -> Option<&Answer> {
        self.standard().answer_to(question)
    }

    /// Decodes the edits that came with the [answer](Self::answer_to) to a question.
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job).
    pub fn edits_to(&self, question: &str) -> Result<Option<J::Edits>, Error> {
        let found =
            self.standard().question_edits().into_iter().find(|(name, _)| *name == question);
        found.map(|(_, bytes)| decode(&J::EDITS, bytes, "edits")).transpose()
    }

    /// The last checkpoint's id and digest.
    pub fn checkpoint_info(&self) -> Option<CheckpointInfo> {
        self.standard().checkpoint_info()
    }

    /// Decodes what the last [`checkpoint`](Self::checkpoint) saved. For the count that is shown to
    /// people, see [`last_progress`](Self::last_progress).
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job).
    pub fn last_checkpoint(&self) -> Result<Option<J::Checkpoint>, Error> {
        self.value(Slot::CHECKPOINT)
            .map(|bytes| decode(&J::CHECKPOINT, bytes, "checkpoint"))
            .transpose()
    }

    /// The number of the entry that began the current segment, while it is running or has gone from
    /// running to unknown.
    pub fn segment(&self) -> Option<u64> {
        self.standard().segment().map(|segment| segment.number)
    }

    /// What the latest segment resumed from.
    pub fn resumed_from(&self) -> Option<ResumedFrom> {
        self.standard().resumed_from()
    }

    /// What has been spent, across all attempts.
    pub fn spent(&self) -> u64 {
        self.standard().spent()
    }

    /// The cap on spend.
    pub fn budget(&self) -> Option<u64> {
        self.standard().budget()
    }

    /// Who must reconcile it, if it is unknown: whoever it was assigned to, else the job's `owner`,
    /// else the job's kind.
    pub fn owner(&self) -> Option<&str> {
        self.standard().assignment().map(|(owner, _)| owner)
    }

    /// When it must be reconciled by, if it is unknown.
    pub fn reconcile_by(&self) -> Option<Timestamp> {
        self.standard().assignment().map(|(_, time)| time)
    }

    fn value(&self, slot: Slot) -> Option<&[u8]> {
        self.engine().values().get(slot)
    }
}
