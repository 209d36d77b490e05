//! Claims: which worker may write, and the admission of every command.

use alloc::boxed::Box;
use core::mem;

use super::Body;
use crate::{
    Action, Error, Outcome, Reason, State,
    engine::{Fingerprint, Origin, Slot},
    error::error,
};

/// What a worker is told when it claims an operation. `C` is the [`Claim`](crate::Claim).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub enum ClaimOutcome<C> {
    /// The work is this worker's.
    Claimed(C),
    /// Another worker has it.
    Busy,
    /// It is paused, and is queued again when the pause is resolved.
    Parked,
    /// It has ended, in this state.
    Ended(State),
    /// It is unknown, and must be reconciled before anyone runs it.
    NeedsReconciling,
}

impl<C> ClaimOutcome<C> {
    /// The claim, if there is one.
    pub fn claimed(self) -> Option<C> {
        match self {
            Self::Claimed(claim) => Some(claim),
            _ => None,
        }
    }
}

/// One stay in `running`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Segment {
    /// The number of the entry that began it.
    pub number: u64,
    pub attempt: u32,
}

/// What the claim that commands are coming through allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fence {
    /// They come through no claim.
    None,
    Live,
    /// An ending closed its segment, and only that ending's data may be filled in.
    Closed,
    Superseded,
}

/// A command that has been let in, and must be [settled](Body::settle).
pub(crate) struct Admission {
    event: Option<Fingerprint>,
    was_changed: bool,
    undo: Option<Box<Body>>,
}

impl Body {
    /// The segment that is running, or that was when track of it was lost.
    pub fn segment(&self) -> Option<Segment> {
        let cursor = &self.record.position.cursor;
        let is_running =
            self.standard_state().is_some() && cursor.confirmed == Some(State::Running.id());
        is_running.then_some(Segment { number: cursor.stay, attempt: cursor.attempt })
    }

    pub fn claim<C>(
        &mut self,
        origin: &Origin<'_>,
        claim: impl FnOnce(&Self, Segment) -> C,
    ) -> Result<ClaimOutcome<C>, Error> {
        let started = self.start_if_free(origin)?;
        Ok(match (started, self.state()) {
            (Some(segment), _) => ClaimOutcome::Claimed(claim(self, segment)),
            (None, State::AwaitingApproval) => ClaimOutcome::Parked,
            (None, State::Unknown) => ClaimOutcome::NeedsReconciling,
            (None, ended) if ended.is_terminal() => ClaimOutcome::Ended(ended),
            (None, _) => ClaimOutcome::Busy,
        })
    }

    fn start_if_free(&mut self, origin: &Origin<'_>) -> Result<Option<Segment>, Error> {
        self.refuse_closed_claim()?;
        self.catch_up(&origin.bare())?;
        if self.may_take_over(origin) {
            self.open_attempt(Action::Retry, &origin.bare())?;
        }
        if !matches!(self.state(), State::Accepted | State::Queued) {
            return Ok(None);
        }
        self.start(origin)?;
        Ok(self.segment())
    }

    /// Only silence can be taken over: whoever said `unknown` outright had a reason to.
    fn may_take_over(&self, origin: &Origin<'_>) -> bool {
        let extras = self.extras();
        self.policy.takeover
            && self.record.position.action == Action::Silence
            && extras.cancel.is_none()
            && extras
                .effects
                .iter()
                .all(|effect| effect.may_run(origin.now, self.record.time(origin)))
            && self.record.may_retry(self.policy.max_retries)
    }

    /// What the claim on `segment` allows.
    pub fn fence_of(&self, segment: Segment) -> Fence {
        let closed_it = self.record.has_ended()
            && self.record.position.previous_stay == segment.number
            && self.record.deciding_attempt() == segment.attempt;
        match self.segment() {
            Some(current) if current == segment => Fence::Live,
            _ if closed_it => Fence::Closed,
            _ => Fence::Superseded,
        }
    }

    pub fn replace_fence(&mut self, fence: Fence) -> Fence {
        mem::replace(&mut self.fence, fence)
    }

    #[inline]
    pub(super) fn refuse_closed_claim(&self) -> Result<(), Error> {
        match self.fence {
            Fence::None | Fence::Live => Ok(()),
            Fence::Closed | Fence::Superseded => Err(self.superseded()),
        }
    }

    /// Through a closed claim, lets an ending's missing data in, and recognises its repeat.
    pub(super) fn check_closed_claim(
        &self,
        ending: State,
        is_repeat: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Option<Outcome>, Error> {
        if self.fence != Fence::Closed {
            return Ok(None);
        }
        match self.record.values.get(Slot::data(ending.id())) {
            None if self.state() == ending => Ok(None),
            Some(known) if self.state() == ending && is_repeat(known) => {
                Ok(Some(Outcome::Duplicate(Reason::SameState)))
            }
            _ => Err(self.superseded()),
        }
    }

    #[cold]
    pub fn superseded(&self) -> Error {
        let (state, attempt) = (self.state(), self.record.attempt());
        error!(
            Superseded,
            "the claim's segment is over: the operation is {state}, in attempt {attempt}"
        )
    }

    /// Lets a command in, unless it is a duplicate.
    #[inline]
    pub fn admit(
        &mut self,
        action: Action,
        origin: &Origin<'_>,
    ) -> Result<Option<Admission>, Error> {
        let (event, is_known) = self.record.recall(origin);
        // The ledger knows better than an event id whether an effect may run.
        if is_known && action != Action::BeginEffect {
            return Ok(None);
        }
        let undo =
            if self.fence == Fence::None { None } else { self.admit_claimant(action, origin)? };
        Ok(Some(Admission { event, was_changed: mem::take(&mut self.record.is_changed), undo }))
    }

    /// Work by the segment's own worker ends a spell of `unknown`. If it does, this returns the
    /// operation as it was, in case the command is then refused.
    fn admit_claimant(
        &mut self,
        action: Action,
        origin: &Origin<'_>,
    ) -> Result<Option<Box<Self>>, Error> {
        use Action::{Complete, Fail, Heartbeat, Pause, Restart, Retry};
        if !(self.fence == Fence::Closed && matches!(action, Complete | Fail)) {
            self.refuse_closed_claim()?;
        }
        let is_work = action.shows_life()
            || matches!(action, Complete | Fail | Heartbeat | Pause | Restart | Retry);
        if !(is_work && self.state() == State::Unknown && self.segment().is_some()) {
            return Ok(None);
        }
        let undo = Box::new(self.clone());
        self.go(Heartbeat, State::Running, &origin.bare())?;
        Ok(Some(undo))
    }

    /// Remembers the event id of a command that wrote something, and undoes one that was refused.
    #[inline]
    pub fn settle(&mut self, admission: Admission, succeeded: bool) {
        let Admission { event, was_changed, undo } = admission;
        if self.record.is_changed {
            self.record.remember(event);
        }
        self.record.is_changed |= was_changed;
        if let Some(undo) = undo.filter(|_| !succeeded) {
            *self = *undo;
        }
    }
}
