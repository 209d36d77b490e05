//! A child on an own machine, after its family has canceled it.

use super::{OwnEditor, OwnView};
use crate::{
    Action, Error, Outcome, Reason,
    engine::{Finality, Origin, ReportData},
    machine::Tag,
};

impl OwnView<'_> {
    /// The state that its family canceled it in. Nothing else cancels on an own machine.
    fn canceled_in(self) -> Option<Tag> {
        let summary = self.engine.summary();
        summary.previous().filter(|_| summary.action() == Action::Cancel)
    }

    /// Where its parent's rerun takes it: back to where it was canceled, or along a retry edge.
    #[cfg(feature = "tracker")]
    pub fn way_back(self) -> Option<Tag> {
        let (machine, here) = (self.engine.machine(), self.engine.state());
        let is_retry = |to: &Tag| machine.edge(here, *to) == Some(crate::machine::EdgeKind::Retry);
        let way = self.canceled_in().or_else(|| machine.tags().find(is_retry));
        way.filter(|_| self.ledger().unsettled().is_none())
    }
}

impl OwnEditor<'_> {
    /// Takes a report of success over a family's cancel, if nothing had been heard of the child by
    /// then. `None` for any other report.
    pub(super) fn take_late_success(
        &mut self,
        action: Action,
        said: &ReportData<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Outcome>, Error> {
        let machine = self.engine.machine();
        if self.view().canceled_in() != Some(machine.initial()) {
            return Ok(None);
        }
        let report = self.engine.place(action, said, origin)?;
        let outcome = self.engine.judge(&report, Finality { is_final: true, race_to: None });
        if outcome != Outcome::Conflict(Reason::AlreadyEnded) || !machine.rules(said.state).success
        {
            return Ok(None);
        }
        let (change, data) = (self.engine.reported_change(&report), report.data().map(Into::into));
        self.transit(change, data, origin)?;
        self.engine.record_report(&report, Outcome::Applied(Reason::Ending), origin).map(Some)
    }

    /// Moves it to its [way back](OwnView::way_back), if it has one.
    ///
    /// It is no amendment, which would turn away a provider's news and clear its conflicts. Nor does
    /// undoing a cancel open an attempt: the provider never knew of either.
    #[cfg(feature = "tracker")]
    pub fn reopen(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        let Some(to) = self.view().way_back() else { return Ok(()) };
        let mut change = self.engine.enter(Action::Rerun, to);
        if self.view().canceled_in().is_none() {
            change.attempt = self.engine.next_attempt()?;
        }
        self.withdraw_cancel();
        self.transit(change, None, origin).map(drop)
    }

    /// Forgets a parent's cancel that no edge has let it act on.
    #[cfg(feature = "tracker")]
    pub fn withdraw_cancel(&mut self) {
        self.data.iter_mut().for_each(|data| data.called_off_at = None);
    }
}
