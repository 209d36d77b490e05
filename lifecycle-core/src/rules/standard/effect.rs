//! What the standard lifecycle adds to the ledger: the states that effects begin in, and approvals.

use alloc::vec::Vec;
use core::time::Duration;

use super::{
    Fence, StandardData, StandardEditor,
    declines::{drop_decline, keep_decline},
    quorum::check_approvers,
    state::State,
};
use crate::{
    Action, Digest, EffectOutcome, EffectState, Error, Intent, Outcome, Resolution, Timestamp,
    base::error::error,
    engine::Origin,
    rules::effects::{EffectCall, Witness},
};

impl StandardData {
    /// After a decline, a revocation or an undo, drops the approvals of the effect's arguments,
    /// since the next run needs an approval of its own.
    pub(super) fn void_approvals_if_closed(&mut self, name: &str, outcome: Outcome) {
        let Some(effect) = self.ledger.get(name).filter(|_| outcome.is_applied()) else { return };
        if effect.is_closed() {
            let arguments = effect.digest();
            self.approvals.remove_all(|it| it.arguments == arguments);
            for answered in
                self.question_answers.iter_mut().filter(|answered| answered.name == name)
            {
                answered.approves.take_if(|it| it.arguments == arguments);
            }
        }
    }

    /// Whether the call takes the place of one that never happened: since then the job was revised,
    /// or the effect's own question was answered with these other arguments.
    fn is_revised(&self, call: EffectCall<'_>) -> bool {
        self.ledger.get(call.name).is_some_and(|effect| {
            let mut answers = self.question_answers.iter().filter(|it| it.name == call.name);
            effect.state() == EffectState::Failed
                && effect.digest() != call.arguments
                && (self.revised_in.is_some_and(|revision| effect.latest_run() < revision)
                    || answers.any(|it| it.approves.is_some_and(|yes| yes.serves(call))))
        })
    }

    /// The ledger has the time of an effect's first run only.
    pub(super) fn note_run(&mut self, name: &str, now: Timestamp) {
        self.repeats.retain(|(known, _)| known != name);
        if self.ledger.get(name).is_some_and(|effect| effect.begun_at() < now) {
            self.repeats.push((name.into(), now));
        }
    }

    /// When the latest run of an unsettled effect was begun.
    fn out_since(&self, name: &str) -> Option<Timestamp> {
        let effect = self.ledger.get(name).filter(|effect| !effect.is_settled())?;
        let repeat = self.repeats.iter().find(|(known, _)| known == name);
        Some(repeat.map_or(effect.begun_at(), |(_, time)| *time))
    }

    /// When the last of its unsettled effects was begun.
    pub(super) fn last_run_at(&self) -> Option<Timestamp> {
        self.ledger.all_unsettled().filter_map(|effect| self.out_since(effect.name())).max()
    }

    /// Dates at `now` each unsettled run that is dated in the future.
    #[cfg(feature = "tracker")]
    pub(super) fn count_runs_from(&mut self, now: Timestamp) {
        let is_misdated =
            |name: &&str| self.out_since(name).is_some_and(|at| crate::engine::is_ahead(at, now));
        let names = self.ledger.all_unsettled().map(|effect| effect.name()).filter(is_misdated);
        for name in names.map(alloc::string::String::from).collect::<Vec<_>>() {
            self.repeats.retain(|(known, _)| *known != name);
            self.repeats.push((name, now));
        }
    }

    /// Uses up the answer to the effect's own question, or else an approval that any effect may take.
    fn use_approval(&mut self, call: EffectCall<'_>) -> bool {
        let own = self.question_answers.iter_mut().find(|answered| answered.name == call.name);
        own.and_then(|answered| answered.approves.take_if(|it| it.serves(call))).is_some()
            || self.approvals.remove(|it| it.serves(call)).is_some()
    }
}

#[cfg(feature = "tracker")]
impl super::StandardView<'_> {
    /// When the latest run of an unsettled effect was begun.
    pub fn out_since(self, name: &str) -> Option<Timestamp> {
        self.data.out_since(name)
    }
}

impl StandardEditor<'_> {
    pub fn begin_effect(
        &mut self,
        call: EffectCall<'_>,
        origin: &Origin<'_>,
    ) -> Result<Intent<Vec<u8>>, Error> {
        if call.terms.is_undo || self.view().is_undo(call.name) {
            return self.begin_undo(call, origin);
        }
        let is_revised = self.data().is_revised(call);
        if !is_revised && let Some(result) = self.data().ledger.recall(call, self.engine)? {
            return Ok(Intent::Done(result.into()));
        }
        self.refuse_what_was_cleaned_up_after(call)?;
        let is_running = self.state() == State::Running;
        if !(call.terms.cleans_up && (is_running || self.engine.has_ended())) {
            self.permit(Action::BeginEffect)?;
        }
        self.data().ledger.check(call, self.engine, origin)?;
        self.check_approval(call)?;
        if !call.terms.cleans_up {
            self.rest_on_failures();
        }

        // A clean-up after an ending is in doubt from the start: no later move would put it in
        // doubt if its worker died.
        let state = if is_running { EffectState::Begun } else { EffectState::InDoubt };
        let (engine, data) = self.split();
        if is_revised {
            data.ledger.close(call.name);
        }
        if call.terms.cleans_up
            && data.ledger.effects().iter().any(|it| it.state() == EffectState::Declined)
        {
            data.cleaned_up_in = Some(engine.next_number());
        }
        let key = data.ledger.begin(call, state, engine, origin);
        drop_decline(call.name, engine);
        data.note_run(call.name, origin.now);
        data.undos.enlist(call, &data.ledger);
        // Use up a matching approval even if the effect already has one, or another effect could
        // run on it.
        if call.terms.needs_approval && data.use_approval(call) {
            data.ledger.approve(call.name);
        }
        Ok(Intent::Run(key))
    }

    /// A segment that was declined and tidied up may be cut short before it says so. The next one
    /// must get the same answer, or it would ship what has been refunded.
    fn refuse_what_was_cleaned_up_after(&self, call: EffectCall<'_>) -> Result<(), Error> {
        let (data, name) = (self.data(), call.name);
        let earlier = data.cleaned_up_in.filter(|entry| *entry < self.engine.summary().stay());
        match data.ledger.get(name).zip(earlier) {
            Some((effect, clean_up))
                if (effect.state(), effect.digest()) == (EffectState::Declined, call.arguments)
                    && effect.latest_run() < clean_up =>
            {
                Err(error!(
                    EffectDeclined,
                    "effect {name:?} was declined, and a clean-up has followed"
                ))
            }
            _ => Ok(()),
        }
    }

    fn check_approval(&self, call: EffectCall<'_>) -> Result<(), Error> {
        let (data, name) = (self.data(), call.name);
        check_approvers(call.terms.approvers)?;
        let answers = data.question_answers.iter();
        let mut questions = answers.filter(|it| it.approves.is_some_and(|yes| yes.serves(call)));
        let is_approved = data.ledger.get(name).is_some_and(|effect| effect.is_approved())
            || data.approvals.iter().any(|it| it.serves(call))
            || questions.clone().any(|question| question.name == name);
        if !call.terms.needs_approval || is_approved {
            return Ok(());
        }
        let answer = data.question_answers.iter().find(|it| it.name == name).map(|it| &it.answer);
        if let Some(no) = answer.filter(|it| it.resolution != Resolution::Approved) {
            let (how, by) = (no.resolution, &no.actor);
            return Err(error!(
                NotApproved,
                "effect {name:?} has no approval: its question was {how}, by {by:?}"
            ));
        }
        if let Some(other) = questions.next() {
            return Err(error!(
                NotApproved,
                "effect {name:?} has no approval: the answer to question {:?} serves only the effect of that name",
                other.name
            ));
        }
        if let needed @ 2.. = call.terms.approvers {
            return Err(error!(
                NotApproved,
                "effect {name:?} has no approval of these arguments by {needed} people; ask with \
                 `Work::approval` or `Pause::approvers`"
            ));
        }
        Err(error!(
            NotApproved,
            "effect {name:?} has no approval of these arguments; pause with their digest first. \
             A decline or a revocation uses an approval up"
        ))
    }

    /// Withdraws every approval of the matching digests, so that a refusal or an expiry overrides
    /// an earlier yes.
    pub(super) fn withdraw_approvals(&mut self, is_withdrawn: impl Fn(&Digest) -> bool) {
        let data = self.data_mut();
        data.approvals.remove_all(|it| is_withdrawn(&it.arguments));
        data.ledger.withdraw_approvals(|effect| is_withdrawn(&effect.digest()));
        for answered in data.question_answers.iter_mut() {
            answered.approves.take_if(|it| is_withdrawn(&it.arguments));
        }
    }

    pub fn revoke_effect(
        &mut self,
        name: &str,
        reason: &str,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if self.view().is_undo(name) {
            return Err(error!(
                NotRevocable,
                "effect {name:?} is an undo, which cannot be revoked"
            ));
        }
        let was_owed = self.view().undos_owed().iter().any(|effect| effect.name() == name);
        let (engine, data) = self.split();
        let outcome = data.ledger.revoke(name, reason, engine, origin)?;
        data.void_approvals_if_closed(name, outcome);
        if was_owed {
            self.note_undoing();
        }
        Ok(outcome)
    }

    pub fn settle_effect(
        &mut self,
        witness: Witness,
        name: &str,
        outcome: EffectOutcome<Vec<u8>>,
        takes_up_to: Duration,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let is_denial = matches!(outcome, EffectOutcome::Failed | EffectOutcome::Declined);
        let may_land_until = self.data().out_since(name).map(|since| since + takes_up_to);
        if let Some(until) = may_land_until.filter(|until| origin.now < *until)
            && witness == Witness::Probe
            && is_denial
        {
            return Err(error!(
                NotDue,
                "effect {name:?} may be on its way until {until}; ask again then"
            ));
        }
        let is_unknown = self.state() == State::Unknown;
        let is_found = witness.action() == Action::ReconcileEffect;
        // Only the claim's holder knows that it is no longer waiting for the call.
        let is_holder = witness == Witness::Probe && self.fence == Fence::Live;
        let witness = if is_holder { Witness::WorkersProbe } else { witness };
        let (engine, data) = self.split();
        let outcome = data.ledger.settle(witness, name, outcome, engine, origin)?;
        data.void_approvals_if_closed(name, outcome);
        let (stay, settled) =
            (engine.summary().stay(), data.ledger.get(name).filter(|it| it.is_settled()));
        if let Some(effect) = settled.filter(|_| outcome.is_applied()) {
            if is_found
                && effect.state() == EffectState::Succeeded
                && (is_unknown || effect.latest_run() > stay)
            {
                data.excused_stay = Some(stay);
            }
            let is_awaited =
                !data.ledger.is_given_up(name) && !data.undos.is_undo(name, &data.ledger);
            if is_found && !is_holder && is_awaited && effect.state() == EffectState::Declined {
                keep_decline(name, None, engine);
            }
            // One that is revoked and done again in each attempt is no progress.
            if effect.state() == EffectState::Succeeded && data.ledger.has_first_key(name, engine) {
                data.setbacks.note_progress();
            }
            data.repeats.retain(|(known, _)| known != name);
        }
        if outcome.is_applied() {
            self.follow_answer_to_undo(name, origin);
        }
        Ok(outcome)
    }

    #[cfg(feature = "tracker")]
    pub fn give_up(&mut self, name: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Heartbeat)?;
        let (engine, data) = self.split();
        data.ledger.give_up(name, engine, origin)
    }

    #[cfg(feature = "tracker")]
    pub fn doubt_run(
        &mut self,
        witness: Witness,
        name: &str,
        run: u64,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (engine, data) = self.split();
        let outcome = data.ledger.doubt_run(witness, name, run, engine, origin)?;
        self.follow_answer_to_undo(name, origin);
        Ok(outcome)
    }
}
