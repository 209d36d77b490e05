//! Asking an operation to stop, and stopping it.

use alloc::string::String;

use super::{Cause, Fence, StandardEditor, StandardView};
use crate::{
    Action, Error, Outcome, Reason, State, Timestamp,
    base::{error::error, wire::wire_struct},
    engine::{APPLIED, Change, Origin, history::Substate, is_ahead},
};

/// How an operation stands after it was asked, or told, to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    /// The request is on record, and the work may still complete.
    Pending,
    /// It has ended, and this ending won: `Canceled`, or one that came first.
    Ended(State),
}

/// A durable request that an operation stop.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct CancelRequest {
    actor: String,
    at: Timestamp,
    deadline: Timestamp,
}

wire_struct!(CancelRequest { actor, at, deadline });

impl CancelRequest {
    /// Who asked.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// When they asked.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// When a sweep flags the operation if it is still open.
    pub fn deadline(&self) -> Timestamp {
        self.deadline
    }
}

impl<'a> StandardView<'a> {
    pub fn cancel_request(self) -> Option<&'a CancelRequest> {
        self.data.cancel.as_ref()
    }
    pub fn cancellation_so_far(self) -> Result<Cancellation, Error> {
        match (self.engine.has_ended(), &self.data.cancel) {
            (true, _) => Ok(Cancellation::Ended(self.state())),
            (false, Some(_)) => Ok(Cancellation::Pending),
            (false, None) => Err(error!(
                Duplicate,
                "the event id is that of an applied command, so nothing was canceled"
            )),
        }
    }

    /// Whether the worker itself ended the work, in answer to a cancel.
    pub fn was_stopped_by_worker(self) -> bool {
        self.data.stopped_in == Some(self.engine.summary().changed_in())
    }

    /// The state that holds a failure's reason: `canceled`, if a request has turned it into that.
    pub(super) fn failure_state(self) -> State {
        let was_turned = self.data.cancel.is_some() && self.state() == State::Canceled;
        if was_turned { State::Canceled } else { State::Failed }
    }

    pub(super) fn cancellation(self, action: Action, cause: Cause) -> Change<'static> {
        Change { substate: Substate::of(cause), ..self.engine.enter(action, State::Canceled.id()) }
    }
}

impl StandardEditor<'_> {
    /// Cancels, or requests it. On a final operation there is nothing to do.
    pub fn cancel(&mut self, action: Action, origin: &Origin<'_>) -> Result<Outcome, Error> {
        // During a callback wait it is the other system that is working.
        let may_be_working = matches!(self.state(), State::Running | State::Unknown)
            || self.view().awaits_callback();
        // A parent that has no worker still stays open until its children have stopped.
        let outlasts_children = action == Action::RequestCancel
            && !may_be_working
            && self.view().may_have_open_children();
        let waits = self.engine.has_ended()
            || outlasts_children
            || (may_be_working && action == Action::RequestCancel);
        if !waits {
            self.transit(self.view().cancellation(action, Cause::Requested), None, origin)?;
            if self.fence == Fence::Live {
                self.data_mut().stopped_in = Some(self.engine.summary().changed_in());
            }
            return Ok(APPLIED);
        }
        if self.view().is_final() || self.data().cancel.is_some() {
            if self.state() == State::Failed && self.data().cancel.is_none() {
                self.relay_cancel();
            }
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        self.engine.append(self.engine.stay(Action::RequestCancel), origin);
        let recorded = self.engine.summary().last_entry_at();
        let at = if is_ahead(recorded, origin.now) { origin.now } else { recorded };
        self.set_cancel_request(origin.actor.into(), at);
        if outlasts_children {
            return self.wait_for_children_to_stop(None, &origin.bare());
        }
        self.decide_if_childless(origin)
    }

    pub(super) fn set_cancel_request(&mut self, actor: String, at: Timestamp) {
        let deadline = at + self.engine.policy().time_to_cancel();
        self.data_mut().cancel = Some(CancelRequest { actor, at, deadline });
    }

    /// Cancels in place of failing, retrying or pausing.
    pub(super) fn honor_cancel_request(
        &mut self,
        action: Action,
        reason: Option<&str>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if self.view().may_have_open_children() {
            return self.wait_for_children_to_stop(reason, origin);
        }
        let change = self.view().cancellation(action, Cause::Requested).with_text(reason);
        self.transit(change, reason.map(Into::into), origin)?;
        Ok(Outcome::Applied(Reason::CancelRequested))
    }
}
