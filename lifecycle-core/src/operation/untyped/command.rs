//! The path that every command takes, and the calls that depend on the machine.

use alloc::{boxed::Box, vec::Vec};

use super::{RuleSet, Untyped};
use crate::{
    Action, Error, Outcome,
    base::error::error,
    engine::{Fingerprint, Origin, ReportData},
    machine::Tag,
    rules::standard::{Fence, StandardView, WorkNews},
};

impl Untyped {
    /// Runs a command once: if an earlier command with its event id changed the operation, it is
    /// skipped and the result is `None`.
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
        let is_workers = self.fence != Fence::None
            || (action.is_work() && self.standard().is_some_and(StandardView::is_merely_quiet));
        let undo = if is_workers { self.admit_claimant(action, origin)? } else { None };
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

    /// Lets in a command of the operation's worker. If that ends a spell of `unknown`, it returns
    /// the operation as it was, because a command that is then refused must change nothing.
    fn admit_claimant(
        &mut self,
        action: Action,
        origin: &Origin<'_>,
    ) -> Result<Option<Box<Self>>, Error> {
        if !self.standard_mut().map_or(Ok(false), |standard| standard.admit_claimant(action))? {
            return Ok(None);
        }
        let undo = self.clone().into();
        self.standard_mut().map(|mut standard| standard.regain_contact(origin)).transpose()?;
        Ok(Some(undo))
    }

    #[inline]
    pub fn observe(
        &mut self,
        report: &ReportData<'_>,
        news: Option<&WorkNews>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.route_report(Action::Report, report, news, origin)
    }

    pub fn refresh(
        &mut self,
        report: &ReportData<'_>,
        news: Option<&WorkNews>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.route_report(Action::Refresh, report, news, origin)
    }

    /// Always inlined, so that `observe` is compiled without the branches that only `refresh`
    /// takes.
    #[inline(always)]
    fn route_report(
        &mut self,
        action: Action,
        report: &ReportData<'_>,
        news: Option<&WorkNews>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let may_be_misdirected = self.engine.policy().recurring_ids && action == Action::Report;
        let screened =
            if may_be_misdirected { self.engine.screen_recurring(report, origin)? } else { None };
        let outcome = match (screened, self.rules_mut()) {
            (Some(stale), _) => Ok(stale),
            (_, RuleSet::Standard(mut standard)) => standard.observe(action, report, news, origin),
            (_, RuleSet::Own(mut own)) => own.observe(action, report, origin),
        }?;
        #[cfg(feature = "metrics")]
        self.note_outcome(outcome);
        Ok(outcome)
    }

    pub fn amend(&mut self, to: Tag, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        match self.rules_mut() {
            RuleSet::Standard(mut standard) => standard.amend(to, reason, origin),
            RuleSet::Own(mut own) => own.amend(to, reason, origin),
        }
    }

    /// Replaces the job, unless someone is deciding on it or an effect is acting on it.
    pub fn revise(&mut self, job: Vec<u8>, origin: &Origin<'_>) -> Result<Outcome, Error> {
        if self.engine.has_ended() {
            let state = self.engine.machine().name_of(self.engine.state());
            return Err(error!(IllegalMove, "cannot revise an operation that is {state}"));
        }
        if let Some(name) = self.ledger().unsettled().map(|effect| effect.name()) {
            return Err(error!(
                EffectInDoubt,
                "cannot revise until effect {name:?} is finished or reconciled"
            ));
        }
        if let Some(mut standard) = self.standard_mut() {
            return standard.revise(job, origin);
        }
        self.own().map_or(Ok(()), |own| own.refuse_late(Action::Revise, origin.now))?;
        self.engine.revise(job, origin)
    }

    /// Does all that is due, and says whether there was anything.
    pub fn sweep(&mut self, origin: &Origin<'_>) -> Result<bool, Error> {
        match self.rules_mut() {
            RuleSet::Standard(mut standard) => standard.sweep(origin),
            RuleSet::Own(mut own) => own.sweep(false, origin),
        }
    }

    /// Repairs all that is dated in the future. `now` must be right: by a slow clock, an effect that
    /// is still on its way would seem to have had its time.
    #[cfg(feature = "tracker")]
    pub fn reschedule(&mut self, now: crate::Timestamp) {
        self.count_deadlines_from(now);
        self.standard_mut().into_iter().for_each(|mut it| it.count_effects_from(now));
    }

    /// Marks it as changed, and makes any deadline that counts from a future time count from `now`.
    #[cfg(feature = "tracker")]
    pub(super) fn count_deadlines_from(&mut self, now: crate::Timestamp) {
        match self.rules_mut() {
            RuleSet::Standard(mut standard) => standard.count_from(now),
            RuleSet::Own(mut own) => own.count_from(now),
        }
    }
}
