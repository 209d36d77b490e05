//! What an own machine adds to the ledger: an effect begins in a named state, and *holds* it: no
//! command or timeout moves the operation until the effect's outcome is known.
//!
//! There are no heartbeats to tell whether the call is still in flight. So the effect is under way
//! for as long as it was declared to take, and in doubt from then on.

use alloc::vec::Vec;

use super::{OwnEditor, OwnView};
use crate::{
    Action, EffectOutcome, EffectRecord, EffectState, Error, Intent, Outcome, Timestamp,
    base::error::error,
    engine::{Origin, Period, history::Detail},
    machine::Tag,
    rules::effects::{EffectCall, Ledger, Witness},
};

/// The move that an effect's success makes.
#[derive(Clone)]
pub(crate) struct Sequel {
    pub state: Tag,
    pub data: Option<Vec<u8>>,
}

impl<'a> OwnView<'a> {
    pub fn ledger(self) -> &'a Ledger {
        &self.data.ledger
    }

    /// The effect that is in doubt at `now`, whether or not a sweep has said so.
    pub fn in_doubt(self, now: Timestamp) -> Option<&'a EffectRecord> {
        let is_late = self.data.doubted_at.is_none_or(|due| due <= now);
        self.ledger().unsettled().filter(|effect| is_late || effect.state() == EffectState::InDoubt)
    }

    /// Whether the unsettled effect's request may yet land.
    #[cfg(feature = "tracker")]
    pub fn is_in_flight(self, now: Timestamp) -> bool {
        self.data.doubted_at.is_some_and(|until| now < until)
    }

    #[cfg(feature = "__console")]
    pub fn in_flight_until(self) -> Option<Timestamp> {
        self.data.doubted_at
    }

    /// When an effect that is answered at `now` can have happened.
    fn period_of_effect(self, name: &str, now: Timestamp) -> Period {
        let from = self.ledger().get(name).map_or(now, |effect| effect.begun_at().min(now));
        let is_out = self.ledger().unsettled().is_some_and(|effect| effect.name() == name);
        let over_by = self.data.doubted_at.or_else(|| self.engine.effect_over_by());
        let until =
            over_by.filter(|time| is_out && *time >= from).map_or(now, |time| time.min(now));
        Period { from, until }
    }

    /// Refuses what must wait until the effect's outcome is known.
    pub fn refuse_while_held(self, action: Action) -> Result<(), Error> {
        self.ledger().unsettled().map_or(Ok(()), |effect| {
            Err(error!(
                EffectInDoubt,
                "cannot {action} until effect {:?} is finished or reconciled",
                effect.name()
            ))
        })
    }

    /// Refuses an effect that the state, or an own machine as such, does not allow.
    fn check_terms(self, EffectCall { name, terms, .. }: EffectCall<'_>) -> Result<(), Error> {
        let (machine, here) = (self.engine.machine(), self.engine.state());
        if terms.needs_approval {
            return Err(error!(
                InvalidInput,
                "effect {name:?} needs an approval, which only the standard lifecycle has; \
                 begin it during a state that means approved"
            ));
        }
        if terms.needs_undo {
            return Err(error!(
                InvalidInput,
                "effect {name:?} needs an undo, which only the standard lifecycle has; \
                 give the machine a state in which it is undone"
            ));
        }
        if !terms.during.contains(machine, here) {
            let named = machine.tags().filter(|state| terms.during.contains(machine, *state));
            let named = named.map(|state| machine.name_of(state)).collect::<Vec<_>>().join(" or ");
            return Err(error!(
                IllegalMove,
                "effect {name:?} begins in {named}, and the operation is {}",
                machine.name_of(here)
            ));
        }
        // Check the move now: once the call has been made, it is too late to refuse.
        match terms.then.filter(|to| *to != here) {
            Some(to) => self.engine.along_edge(Action::Move, to).map(drop),
            None => Ok(()),
        }
    }
}

impl OwnEditor<'_> {
    pub fn begin_effect(
        &mut self,
        call: EffectCall<'_>,
        origin: &Origin<'_>,
    ) -> Result<Intent<Vec<u8>>, Error> {
        let view = self.view();
        if let Some(result) = view.ledger().recall(call, self.engine)? {
            return Ok(Intent::Done(result.into()));
        }
        view.ledger().check(call, self.engine, origin)?;
        // One at a time, or a capture and a void could both be sent for one authorization.
        if view.ledger().unsettled().is_some_and(|other| other.name() != call.name) {
            view.refuse_while_held(Action::BeginEffect)?;
        }
        if view.data.called_off_at.is_some() && !call.terms.cleans_up {
            let name = call.name;
            return Err(error!(
                CancelRequested,
                "its parent was canceled, so effect {name:?} can begin only if it is a `clean_up`"
            ));
        }
        view.check_terms(call)?;
        view.refuse_late(Action::BeginEffect, origin.now)?;
        let (engine, data) = self.split();
        data.doubted_at = Some(origin.now + call.terms.takes_up_to);
        Ok(Intent::Run(data.ledger.begin(call, EffectState::Begun, engine, origin)))
    }

    pub fn settle_effect(
        &mut self,
        witness: Witness,
        name: &str,
        answer: EffectOutcome<Vec<u8>>,
        sequel: Option<Sequel>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let is_denial = matches!(answer, EffectOutcome::Failed | EffectOutcome::Declined);
        if let Some(until) = self.view().data.doubted_at.filter(|until| origin.now < *until)
            && witness == Witness::Probe
            && is_denial
            && self.view().ledger().unsettled().is_some_and(|effect| effect.name() == name)
        {
            return Err(error!(
                NotDue,
                "effect {name:?} may be on its way until {until}; ask again then"
            ));
        }
        // An own machine has no claims. The check above has ruled out a premature denial, so a
        // probe may settle an effect that is still `Begun`.
        let witness =
            if witness == Witness::Probe { Witness::WorkersProbe } else { Witness::Caller };
        let period = self.view().period_of_effect(name, origin.now);
        let (engine, data) = self.split();
        let outcome = data.ledger.settle(witness, name, answer, engine, origin)?;
        let begun_in = data.ledger.get(name).map_or(0, EffectRecord::latest_run);
        if outcome.is_applied() {
            self.release_if_settled(origin.now);
            if let Some(sequel) = sequel {
                self.make_sequel(sequel, name, (begun_in, period), &origin.bare());
            }
        }
        Ok(outcome)
    }

    #[cfg(feature = "tracker")]
    pub fn doubt_run(
        &mut self,
        name: &str,
        run: u64,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (engine, data) = self.split();
        let outcome = data.ledger.doubt_run(Witness::Caller, name, run, engine, origin)?;
        self.release_if_settled(origin.now);
        Ok(outcome)
    }

    pub fn revoke_effect(
        &mut self,
        name: &str,
        reason: &str,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (engine, data) = self.split();
        data.ledger.revoke(name, reason, engine, origin)
    }

    /// Puts in doubt a call that has been out for longer than it was declared to take.
    pub(super) fn doubt_late_effect(&mut self, now: Timestamp) {
        if let Some(data) = self.data
            && let Some(due) = data.doubted_at.take_if(|due| *due <= now)
        {
            data.ledger.follow_move(None, now);
            self.engine.date_end_of_effect(due);
        }
    }

    /// Once no effect is unsettled, clears `doubted_at`, and notes if a timeout was held back.
    fn release_if_settled(&mut self, now: Timestamp) {
        let was_held_back = self.view().has_timed_out(now);
        let (_, data) = self.split();
        // An effect in doubt keeps `doubted_at`: its caller gave up, but its request may be in
        // flight.
        if data.ledger.unsettled().is_none() {
            data.doubted_at = None;
            if was_held_back {
                data.held_until = Some(now);
            }
        }
    }

    /// Makes the move that a successful effect leads to, or records a conflict if it cannot be
    /// made. The effect has happened, so nothing here may fail: data that does not fit is left out.
    fn make_sequel(
        &mut self,
        Sequel { state, data }: Sequel,
        name: &str,
        (begun_in, period): (u64, Period),
        origin: &Origin<'_>,
    ) {
        let (machine, here) = (self.engine.machine(), self.engine.state());
        let has_moved = self.engine.summary().stay() > begun_in;
        let attempt = self.engine.attempt();
        let data = data.filter(|data| {
            self.engine.admit_data_of_effect((state, data), (begun_in, period), origin)
        });
        let can_follow = machine.follows(here, state);
        // A report has already taken it to the state or past it, so only the data is left to store.
        let is_overtaken = (has_moved && !can_follow) || self.engine.has_news_from_after(period);
        if here == state || (is_overtaken && machine.follows(state, here)) {
            if here == state {
                self.engine.date_state(period, attempt);
            }
            let _ = match data {
                Some(data) if self.engine.keeps_latest(state) => {
                    self.engine.replace_data(state, &data, Detail::NONE, origin)
                }
                Some(data) if self.engine.attempt_lacks_data(state) => {
                    self.engine.fill_in_for(state, data)
                }
                _ => return,
            };
            return;
        }
        let is_free =
            !(has_moved && self.engine.has_ended()) && self.view().ledger().unsettled().is_none();
        let by_path = can_follow.then(|| self.engine.enter(Action::Move, state));
        match self.engine.along_edge(Action::Move, state).ok().or(by_path) {
            Some(change) if is_free => {
                let _ = self
                    .transit(change, data, origin)
                    .or_else(|_| self.transit(change, None, origin));
                self.engine.date_state(period, attempt);
                if has_moved || self.engine.has_heard_since(period.from) {
                    self.engine.doubt_overridden_news(here, period, origin);
                }
            }
            _ => {
                let claimed = (state, attempt);
                self.engine.remember_conflict(state, attempt);
                self.engine.append_conflict(
                    claimed,
                    Detail { text: Some(name), ..Detail::NONE },
                    origin,
                );
            }
        }
    }
}
