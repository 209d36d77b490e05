//! Claims: which worker may write.

use core::time::Duration;

use super::{StandardEditor, StandardView, state::State};
use crate::{
    Action, Error, Outcome, Reason, Timestamp,
    base::error::error,
    engine::{Engine, Origin, Slot},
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
    /// It is paused or waits for its children, and is queued again if there is more to do.
    Parked,
    /// It has ended, in this state.
    Ended(State),
    /// It is unknown, and must be reconciled before anyone runs it.
    NeedsReconciling,
    /// It is waiting to be retried, and can be claimed from this time.
    NotYet(Timestamp),
}

impl<C> ClaimOutcome<C> {
    /// The claim, if there is one.
    pub fn claimed(self) -> Option<C> {
        match self {
            Self::Claimed(claim) => Some(claim),
            _ => None,
        }
    }

    pub(crate) fn map<D>(self, map: impl FnOnce(C) -> D) -> ClaimOutcome<D> {
        match self {
            Self::Claimed(claim) => ClaimOutcome::Claimed(map(claim)),
            Self::Busy => ClaimOutcome::Busy,
            Self::Parked => ClaimOutcome::Parked,
            Self::Ended(state) => ClaimOutcome::Ended(state),
            Self::NeedsReconciling => ClaimOutcome::NeedsReconciling,
            Self::NotYet(time) => ClaimOutcome::NotYet(time),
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
    /// Its segment is still going on.
    Live,
    /// An ending closed its segment, and only that ending's data may be filled in.
    Closed,
    /// Its segment is over, and nothing may be written.
    Superseded,
}

impl StandardView<'_> {
    /// The segment that is running, or that was when track of it was lost.
    pub fn segment(self) -> Option<Segment> {
        let summary = self.engine.summary();
        (summary.confirmed() == Some(State::Running.id()) && self.join().is_none())
            .then_some(Segment { number: summary.stay(), attempt: summary.attempt() })
    }

    /// Whether a worker of ours began the segment, and no provider has since said that it has the
    /// work. It may be unknown meanwhile.
    pub fn has_worker(self) -> bool {
        let summary = self.engine.summary();
        self.segment().is_some()
            && (matches!(summary.action(), Action::Start | Action::Heartbeat)
                || self.data.workers_stay == Some(summary.stay()))
    }

    /// Whether it is unknown only because the default `silence` passed. Work that was started by
    /// hand has no claim and may send no heartbeats, yet its result must still be taken.
    pub fn is_merely_quiet(self) -> bool {
        self.engine.summary().action() == Action::Silence && self.engine.policy().silence.is_none()
    }

    /// Whether the command is its worker's, and so ends a spell of `unknown`.
    pub(super) fn regains_contact(self, action: Action, fence: Fence) -> bool {
        let is_workers = match fence {
            Fence::None => action.is_work() && self.is_merely_quiet(),
            _ => {
                action.is_work()
                    || matches!(action, Action::Restart | Action::Retry | Action::Release)
            }
        };
        is_workers && self.state() == State::Unknown && self.segment().is_some()
    }

    /// What the claim on `segment` allows.
    pub fn fence_of(self, segment: Segment) -> Fence {
        let closed_it = self.engine.has_ended()
            && self.engine.summary().previous_stay() == segment.number
            && self.engine.deciding_attempt() == segment.attempt;
        match self.segment() {
            Some(current) if current == segment => Fence::Live,
            _ if closed_it => Fence::Closed,
            _ => Fence::Superseded,
        }
    }

    /// Whether a new worker may take over unknown work. Only work that fell silent qualifies: if
    /// someone marked it unknown, it must be reconciled.
    fn may_take_over(self, origin: &Origin<'_>) -> bool {
        self.engine.policy().takeover
            && self.engine.summary().action() == Action::Silence
            && self.data.cancel.is_none()
            && self.data.ledger.is_safe_to_repeat(self.engine, origin)
            && self.may_go_on()
    }
}

#[cold]
pub(crate) fn superseded(engine: &Engine) -> Error {
    let (state, attempt) = (engine.machine().name_of(engine.state()), engine.attempt());
    error!(
        Superseded,
        "the claim's segment is over: the operation is {state}, in attempt {attempt}"
    )
}

impl StandardEditor<'_> {
    pub fn claim(&mut self, origin: &Origin<'_>) -> Result<ClaimOutcome<Segment>, Error> {
        let started = self.start_if_free(origin)?;
        Ok(match (started, self.state()) {
            (Some(segment), _) => ClaimOutcome::Claimed(segment),
            (None, State::AwaitingApproval) => ClaimOutcome::Parked,
            (None, State::Running) if self.view().is_joining() => ClaimOutcome::Parked,
            (None, State::Unknown) => ClaimOutcome::NeedsReconciling,
            (None, ended) if ended.is_terminal() => ClaimOutcome::Ended(ended),
            (None, _) => self.view().not_before().map_or(ClaimOutcome::Busy, ClaimOutcome::NotYet),
        })
    }

    fn start_if_free(&mut self, origin: &Origin<'_>) -> Result<Option<Segment>, Error> {
        self.refuse_closed_claim()?;
        self.catch_up(&origin.bare())?;
        if self.view().may_take_over(origin) {
            // The silence has been its wait, so no backoff is added.
            self.go_on(Action::Retry, Duration::ZERO, &origin.bare())?;
        }
        let is_queued = matches!(self.state(), State::Accepted | State::Queued);
        if !is_queued || self.view().waits_until(origin.now).is_some() {
            return Ok(None);
        }
        self.start(origin)?;
        Ok(self.view().segment())
    }

    #[inline]
    pub fn refuse_closed_claim(&self) -> Result<(), Error> {
        match self.fence {
            Fence::None | Fence::Live => Ok(()),
            Fence::Closed | Fence::Superseded => Err(superseded(self.engine)),
        }
    }

    /// Checks a `complete` or a `fail` that comes through a closed claim. `None` lets it go on, to
    /// fill in the ending's missing data; `Some` answers a repeat; anything else is superseded.
    pub(super) fn check_closed_claim(
        &self,
        ending: State,
        is_repeat: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Option<Outcome>, Error> {
        if self.fence != Fence::Closed {
            return Ok(None);
        }
        match self.engine.values().get(Slot::data(ending.id())) {
            None if self.state() == ending => Ok(None),
            Some(known) if self.state() == ending && is_repeat(known) => {
                Ok(Some(Outcome::Duplicate(Reason::SameState)))
            }
            _ => Err(superseded(self.engine)),
        }
    }

    /// Refuses a command whose claim is over, and says whether it ends a spell of `unknown`, as
    /// any work by the segment's own worker does.
    pub fn admit_claimant(&self, action: Action) -> Result<bool, Error> {
        use Action::{Complete, Fail, Pause};
        if !(self.fence == Fence::Closed && matches!(action, Complete | Fail | Pause)) {
            self.refuse_closed_claim()?;
        }
        Ok(self.view().regains_contact(action, self.fence))
    }

    /// Goes back from `unknown` to the segment whose worker has been heard from.
    pub fn regain_contact(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.go(Action::Heartbeat, State::Running, &origin.bare())
    }
}
