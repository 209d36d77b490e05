//! Getting unknown work going again with no person, once that is safe.

use core::time::Duration;

use super::{Finding, StandardEditor, StandardView, state::State};
use crate::{Action, Error, Timestamp, engine::Origin, machine::descriptor::Policy};

impl StandardView<'_> {
    /// Whether it is unknown because a worker of ours stopped sending heartbeats.
    fn has_lost_worker(self) -> bool {
        self.state() == State::Unknown
            && self.engine.summary().action() == Action::Silence
            && (self.has_worker() || self.engine.policy().takeover)
    }

    /// Whether it has lost its worker, and no effect in doubt stands in the way of what comes next.
    pub fn is_abandoned(self, origin: &Origin<'_>) -> bool {
        let runs_again = self.data.cancel.is_none() && self.may_go_on();
        self.has_lost_worker()
            && (self.data.ledger.awaited().next().is_none()
                || (runs_again && self.data.ledger.is_safe_to_repeat(self.engine, origin)))
    }

    /// Whether it is unknown, and only the system that runs it can say how it stands.
    pub fn is_lost_at_provider(self) -> bool {
        self.state() == State::Unknown && !self.has_worker()
    }

    /// Whether it is open with no worker of ours, and most of its allowed silence has passed. An answer
    /// then comes in time to keep it from being unknown, or listed.
    pub fn is_quiet_at_provider(self, now: Timestamp) -> bool {
        let heard = self.engine.updated_at();
        let since = match self.state() {
            State::Running if !self.has_worker() && !self.is_joining() => Some(heard),
            _ => self.ready_at().map(|ready| ready.max(heard)),
        };
        let allowed = self.engine.policy().silence.unwrap_or(Policy::PATIENCE);
        since.is_some_and(|since| since + (allowed - allowed / 4) <= now)
    }

    /// Whether it is queued by a takeover that was not its first setback. It may be what keeps
    /// killing its workers.
    #[cfg(feature = "tokio")]
    pub fn is_suspect(self) -> bool {
        let summary = self.engine.summary();
        self.state() == State::Queued
            && (summary.previous(), summary.action()) == (Some(State::Unknown.id()), Action::Retry)
            && summary.retries() > 1
    }
}

impl StandardEditor<'_> {
    /// Queues the next attempt of [abandoned](StandardView::is_abandoned) work, or ends it if there is
    /// to be none.
    pub fn take_over(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        if !self.view().is_abandoned(origin) {
            return Ok(());
        }
        if self.data().cancel.is_some() {
            self.reconcile(Finding::Interrupted, origin)?;
        } else if self.view().may_go_on() {
            // The silence has been its wait, so no backoff is added.
            self.go_on(Action::Retry, Duration::ZERO, origin)?;
        } else {
            let reason = "its worker died or fell silent, and no retry is left; \
                if that happened each time, the job may be what kills it";
            self.end_in_failure(Action::Reconcile, reason, true, origin)?;
            self.describe_failure(true, None);
        }
        Ok(())
    }

    /// Lets work that an effect in doubt made unknown go on, if the last such effect is now settled.
    pub fn go_on_after_doubt(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        self.take_over(origin)?;
        self.go_on_unless_silent(origin)
    }

    /// The same, but a worker that fell silent is left to whoever may take over from it.
    pub fn go_on_unless_silent(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        let view = self.view();
        if view.state() == State::Unknown
            && view.has_worker()
            && !view.has_lost_worker()
            && view.ledger().awaited().next().is_none()
        {
            self.reconcile(Finding::Interrupted, origin)?;
        }
        Ok(())
    }
}
