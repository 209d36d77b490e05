//! What moves an operation on an own machine, and what stands in a command's way.

use alloc::vec::Vec;

use super::{OwnEditor, OwnView};
use crate::{
    Action, Error, Outcome, Reason, Timestamp,
    base::error::error,
    engine::{APPLIED, Change, Fingerprint, Origin, Period, ReportData, Slot, history::Detail},
    machine::Tag,
};

impl OwnView<'_> {
    /// The states that a command can move it to, unless its time has run out.
    pub fn moves(self) -> impl Iterator<Item = Tag> {
        let is_held = self.ledger().unsettled().is_some();
        self.engine.machine().tags().filter(move |to| !is_held && self.engine.may_follow_edge(*to))
    }

    /// Whether a move to the current state would replace its `latest` data.
    fn takes_data(self) -> bool {
        let here = self.engine.state();
        self.engine.keeps_latest(here) && self.engine.machine().edge(here, here).is_none()
    }

    /// The commands that it allows, unless its time has run out.
    pub fn allowed(self) -> impl Iterator<Item = Action> {
        let is_held = self.ledger().unsettled().is_some();
        let commands = [
            (Action::Move, self.moves().next().is_some() || self.takes_data()),
            (Action::Amend, !is_held),
            (Action::Annotate, true),
            (Action::Link, true),
            (Action::BeginEffect, !is_held && self.data.called_off_at.is_none()),
            (Action::FinishEffect, is_held),
            (Action::ReconcileEffect, is_held),
            (Action::RevokeEffect, self.ledger().successes().next().is_some()),
            (Action::SetTimeout, self.timeout().is_some()),
            (Action::Revise, !is_held && !self.engine.has_ended()),
        ];
        commands.into_iter().filter_map(|(action, is_allowed)| is_allowed.then_some(action))
    }

    /// The commands that it allows at `now`.
    pub fn allowed_at(self, now: Timestamp) -> impl Iterator<Item = Action> {
        use Action::{BeginEffect, Move, Revise, SetTimeout};
        let is_late = self.has_timed_out(now);
        self.allowed()
            .filter(move |it| !(is_late && matches!(it, Move | BeginEffect | SetTimeout | Revise)))
    }

    /// Refuses a command once the stay's timeout has passed, swept or not: the caller chose it for
    /// a state that the operation should have left.
    pub fn refuse_late(self, action: Action, now: Timestamp) -> Result<(), Error> {
        let Some((to, due)) = self.timeout().filter(|(_, due)| *due <= now) else { return Ok(()) };
        let (machine, here) = (self.engine.machine(), self.engine.state());
        let (here, to) = (machine.name_of(here), machine.name_of(to));
        Err(error!(
            IllegalMove,
            "cannot {action}: its time in {here} ran out at {due}, and a sweep moves it to {to}"
        ))
    }
}

impl OwnEditor<'_> {
    /// Moves along one declared edge, or gives the current state its data.
    pub fn move_to(
        &mut self,
        to: Tag,
        data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let stays = to == self.engine.state() && self.engine.machine().edge(to, to).is_none();
        let latest = data.as_deref().filter(|_| self.engine.keeps_latest(to));
        let (latest, now) = (latest.map(Fingerprint::of_data), Period::instant(origin.now));
        let outcome = match data {
            Some(data) if stays && latest.is_some() => {
                self.view().refuse_late(Action::Move, origin.now)?;
                let outcome = self.engine.replace_data(to, &data, Detail::NONE, origin)?;
                if outcome.is_applied() {
                    self.engine.date_state(now, self.engine.attempt());
                }
                outcome
            }
            Some(data) if stays && self.engine.lacks_data() => self.engine.fill_in(data)?,
            data => {
                self.view().refuse_while_held(Action::Move)?;
                self.view().refuse_late(Action::Move, origin.now)?;
                self.transit(self.engine.along_edge(Action::Move, to)?, data, origin)?
            }
        };
        if let Some(fingerprint) = latest.filter(|_| outcome.is_applied()) {
            self.engine.date_data(to, fingerprint, now);
        }
        Ok(outcome)
    }

    pub fn amend(&mut self, to: Tag, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.view().refuse_while_held(Action::Amend)?;
        let change = self.engine.open_amendment(to, reason)?;
        self.data.iter_mut().for_each(|data| data.called_off_at = None);
        self.transit(change, None, origin)
    }

    pub fn observe(
        &mut self,
        action: Action,
        report: &ReportData<'_>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if let Some(outcome) = self.take_late_success(action, report, origin)? {
            return Ok(outcome);
        }
        let stay = self.engine.summary().stay();
        let is_answer = action == Action::Refresh;
        let confirmation = is_answer.then(|| self.view().as_confirmation(report)).flatten();
        let outcome =
            self.engine.observe(action, confirmation.as_ref().unwrap_or(report), origin)?;
        if self.engine.summary().stay() != stay {
            self.begin_stay();
        } else if is_answer {
            // A stale one counts too: a provider that knows only of an earlier attempt has no news.
            self.note_answer();
        } else if outcome == Outcome::Stale(Reason::OldStamp)
            && self.restart_broken_stay(report, origin.now)
        {
            return Ok(Outcome::Confirmed(Reason::FreshEvidence));
        }
        Ok(outcome)
    }

    pub(super) fn transit(
        &mut self,
        change: Change<'_>,
        data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.engine.make_move(change, data, origin)?;
        self.begin_stay();
        Ok(APPLIED)
    }

    /// Forgets what belonged to the stay that was left.
    fn begin_stay(&mut self) {
        self.engine.values_mut().clear(Slot::WAITING_TIMEOUT);
        if let Some(data) = self.data {
            (data.stay_began_at, data.times_out_at, data.held_until) = (None, None, None);
            data.flags.lower(|_| true);
        }
    }
}
