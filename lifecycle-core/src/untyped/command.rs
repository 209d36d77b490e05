//! The path that every command takes, and the calls that depend on the machine.

use super::Untyped;
use crate::{
    Action, Error, Outcome,
    engine::{APPLIED, Fingerprint, Origin, ReportData},
    machine::Tag,
    standard::{Fence, WorkNews},
};

impl Untyped {
    /// Runs a command once: it is skipped, as `None`, if its event id is that of one that wrote.
    #[inline]
    pub fn run_command<T>(
        &mut self,
        action: Action,
        origin: &Origin<'_>,
        command: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let event = origin.event.map(Fingerprint::of_command);
        // The ledger knows better than an event id whether an effect may run.
        if action != Action::BeginEffect && self.engine.remembers(event) {
            return Ok(None);
        }
        let undo =
            if self.fence == Fence::None { None } else { self.admit_claimant(action, origin)? };
        let before = self.engine.revision();
        let result = command(self);
        if self.engine.revision() != before {
            self.engine.remember(event);
        }
        if let Some(undo) = undo.filter(|_| result.is_err()) {
            *self = *undo;
        }
        result.map(Some)
    }

    /// Lets in a command that comes through a claim. If that ends a spell of `unknown`, it returns
    /// the operation as it was, because a command that is then refused must change nothing.
    fn admit_claimant(
        &mut self,
        action: Action,
        origin: &Origin<'_>,
    ) -> Result<Option<alloc::boxed::Box<Self>>, Error> {
        if !self.standard_mut().map_or(Ok(false), |standard| standard.admit_claimant(action))? {
            return Ok(None);
        }
        let undo = self.clone().into();
        self.standard_mut().map(|mut standard| standard.regain_contact(origin)).transpose()?;
        Ok(Some(undo))
    }

    #[inline]
pub fn observe(&mut self, report: &ReportData<'_>, news: Option<&WorkNews>, origin: &Origin<'_>) -> Result<Outcome, Error> {
self.take_news(Action::Report, report, news, origin)
}

pub fn refresh(&mut self, report: &ReportData<'_>, news: Option<&WorkNews>, origin: &Origin<'_>) -> Result<Outcome, Error> {
self.take_news(Action::Refresh, report, news, origin)
}

/// Each caller gets a copy, so that a plain report's has no rule that only a refresh needs.
#[inline(always)]
fn take_news(
&mut self,
action: Action,
        report: &ReportData<'_>,
        news: Option<&WorkNews>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        match self.standard_mut() {
            Some(mut standard) => standard.observe(action, report, news, origin),
            None => self.engine.observe(action, report, origin),
        }
    }

    pub fn amend(&mut self, to: Tag, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        if let Some(mut standard) = self.standard_mut() {
            return standard.amend(to, reason, origin);
        }
        let change = self.engine.open_amendment(to, reason)?;
        self.engine.make_move(change, None, origin).map(|()| APPLIED)
    }

    /// Does all that is due, and says whether there was anything.
    pub fn sweep(&mut self, origin: &Origin<'_>) -> Result<bool, Error> {
        self.standard_mut().map_or(Ok(false), |mut standard| standard.sweep(origin))
    }

    /// Has it written again, with whatever is dated in the future counting from `now`.
    #[cfg(feature = "std")]
    pub fn reschedule(&mut self, now: crate::Timestamp) {
        match self.standard_mut() {
            Some(mut standard) => standard.count_from(now),
            None => self.engine.count_from(now),
        }
    }
}
