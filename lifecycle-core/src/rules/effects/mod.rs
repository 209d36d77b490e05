//! The effect ledger, for any machine: which external actions were begun, and how each went.
//!
//! Each machine's rules say in which states an effect may begin. The ledger says whether it may
//! have happened already.

mod declaration;
mod effect;
mod give_up;
mod list;
mod rekey;
mod result;
mod undo;

use alloc::{string::String, vec::Vec};

pub(crate) use declaration::Declaration;
pub(crate) use effect::{EffectCall, Terms, Witness};
pub use effect::{EffectOutcome, EffectRecord, EffectState, IdempotencyKey, Intent};
#[cfg(feature = "__console")]
pub(crate) use result::store_typed;
pub(crate) use result::{check_result, lost_result, typed_result};
pub(crate) use undo::{Course, Undos, undo_name, undone_by};

use self::list::NamedList;
use crate::{
    Action, Error, Outcome, Reason, Timestamp,
    base::{
        error::error,
        limits::{MAX_EFFECTS, MAX_NAME, check_name},
        named::{Coded, excerpt},
        wire::{Read, Reader, Wire},
    },
    engine::{APPLIED, Engine, Origin, Slot},
};

/// Comes between an effect's name and what tells one of its calls from the others.
pub(crate) const CALL_MARK: char = '#';

/// Whether `name` is that of the declared effect, or of one of its calls.
#[cfg(feature = "tracker")]
pub(crate) fn is_call_of(declared: &str, name: &str) -> bool {
    name.strip_prefix(declared).is_some_and(|rest| rest.is_empty() || rest.starts_with(CALL_MARK))
}

/// An operation's effects, in the order that they were first begun. Their results are values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    effects: NamedList<EffectRecord>,
    /// The number that goes into an effect's key, if it has one. It has a section of its own.
    pub serials: NamedList<(String, u64)>,
    /// The names of the effects that a worker gave up on. It has a section of its own too.
    pub given_up: Vec<String>,
}

impl Wire<'_> for Ledger {
    fn put(&self, out: &mut Vec<u8>) {
        self.effects.put(out);
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        Ok(Self { effects: input.read()?, ..Self::EMPTY })
    }
}

impl Ledger {
    pub const EMPTY: Self =
        Self { effects: NamedList::EMPTY, serials: NamedList::EMPTY, given_up: Vec::new() };

    pub fn is_empty(&self) -> bool {
        self.effects.is_empty()
    }

    pub fn effects(&self) -> &[EffectRecord] {
        &self.effects
    }

    pub fn get(&self, name: &str) -> Option<&EffectRecord> {
        self.effects.named(name)
    }

    /// The first effect that is under way or in doubt.
    #[inline]
    pub fn unsettled(&self) -> Option<&EffectRecord> {
        self.all_unsettled().next()
    }

    #[inline]
    pub fn all_unsettled(&self) -> impl Iterator<Item = &EffectRecord> {
        self.effects.notable().filter(|effect| !effect.is_settled())
    }

    #[cfg(feature = "tracker")]
    pub fn has_revoked(&self) -> bool {
        self.effects.notable().any(|effect| effect.state == EffectState::Revoked)
    }

    pub fn in_doubt(&self) -> impl Iterator<Item = &EffectRecord> {
        self.all_unsettled().filter(|effect| effect.state == EffectState::InDoubt)
    }

    /// Whether another worker could run each effect without doubling it.
    pub fn is_safe_to_repeat(&self, engine: &Engine, origin: &Origin<'_>) -> bool {
        self.awaited().all(|effect| effect.may_run(origin.now, engine.time(origin)))
    }

    pub fn result<'e>(&self, name: &str, engine: &'e Engine) -> Option<&'e [u8]> {
        engine.values().get(self.slot_of(name)?)
    }

    pub fn slot_of(&self, name: &str) -> Option<Slot> {
        self.index_of(name).map(Slot::effect)
    }

    /// The results that were kept in a codec.
    pub fn results<'e>(&self, engine: &'e Engine) -> impl Iterator<Item = &'e [u8]> {
        let stored = |index| engine.values().get(Slot::effect(index));
        (0..self.effects.len()).filter_map(stored).filter(|it| !result::is_stand_in(it))
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.effects.position(name)
    }

    /// The result of a call that has already succeeded. It refuses one with other arguments.
    pub fn recall<'e>(
        &self,
        call: EffectCall<'_>,
        engine: &'e Engine,
    ) -> Result<Option<&'e [u8]>, Error> {
        let name = call.name;
        check_name("effect's name", name, MAX_NAME)?;
        if self.get(name).is_some_and(|it| it.arguments != call.arguments && !it.is_closed()) {
            return Err(error!(
                EffectChanged,
                "effect {name:?} was begun with other arguments; a new action needs a new name"
            ));
        }
        Ok(self.result(name, engine))
    }

    /// Refuses a call that may already have happened, or that there is no room for.
    pub fn check(
        &self,
        call: EffectCall<'_>,
        engine: &Engine,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        let (name, latest) = (call.name, engine.time(origin));
        // What it is declared with today may shorten the window that it began with, never widen it.
        let may_run = |effect: &EffectRecord| {
            let is_open = |span| latest < effect.first_begun_at + span;
            effect.is_settled()
                || (call.terms.repeatable_for.is_some_and(is_open)
                    && effect.may_run(origin.now, latest))
        };
        match self.get(name) {
            _ if self.is_given_up(name) => Err(error!(
                EffectInDoubt,
                "effect {name:?} was given up on, and does not run again; a new try needs a new name"
            )),
            Some(effect) if !may_run(effect) => Err(error!(
                EffectInDoubt,
                "effect {name:?} may already have happened; reconcile it before it runs again, \
                 with `Tracker::reconcile_effect`, or `Claim::reconcile_effect` if you hold the claim"
            )),
            None if self.effects.len() >= MAX_EFFECTS => {
                Err(error!(Limit, "an operation has at most {MAX_EFFECTS} effects"))
            }
            _ => Ok(()),
        }
    }

    /// Records the intent to make a call that has been [checked](Self::check). It is `Begun` if a
    /// later move will tell that its worker has gone, and otherwise in doubt from the start.
    pub fn begin(
        &mut self,
        call: EffectCall<'_>,
        state: EffectState,
        engine: &mut Engine,
        origin: &Origin<'_>,
    ) -> IdempotencyKey {
        let begun_in = engine.next_number();
        engine.append(engine.stay(Action::BeginEffect).with_text(call.name), origin);
        let first_run = || EffectRecord {
            name: call.name.into(),
            arguments: call.arguments,
            state,
            first_begun_at: origin.now,
            begun_in,
            repeatable_for: call.terms.repeatable_for,
            approved: false,
            repeated_in_doubt: false,
            is_unanswered: true,
            answered_in: 0,
        };
        match self.effects.named_mut(call.name).map(|(_, effect)| effect) {
            Some(effect) if effect.is_closed() => {
                *effect = first_run();
                self.issue_new_key(call.name);
            }
            Some(effect) => {
                (effect.begun_in, effect.repeated_in_doubt) = (begun_in, !effect.is_settled());
                (effect.state, effect.is_unanswered) = (state, true);
            }
            None => {
                self.effects.push(first_run());
                self.issue_first_key(call.name, engine);
            }
        }
        self.key(call.name, engine)
    }

    /// Notes that an effect has used up an approval, which it keeps for later runs.
    pub fn approve(&mut self, name: &str) {
        self.effects.named_mut(name).into_iter().for_each(|(_, it)| it.approved = true);
    }

    pub fn withdraw_approvals(&mut self, is_withdrawn: impl Fn(&EffectRecord) -> bool) {
        self.effects.change_each(|effect| effect.approved &= !is_withdrawn(effect));
    }

    /// Takes note of a move. `working_since` is the stay whose worker is still at it, if any.
    pub fn follow_move(&mut self, working_since: Option<u64>, now: Timestamp) {
        self.effects.change_each(|effect| {
            effect.follow_worker(working_since);
            effect.distrust_future_start(now);
        });
    }

    #[cfg(feature = "tracker")]
    pub fn distrust_future_starts(&mut self, now: Timestamp) {
        self.effects.change_each(|effect| effect.distrust_future_start(now));
    }

    /// Records how an effect went.
    pub fn settle(
        &mut self,
        witness: Witness,
        name: &str,
        outcome: EffectOutcome<Vec<u8>>,
        engine: &mut Engine,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (index, effect) = self.begun_mut(name)?;
        if witness == Witness::Probe && effect.state == EffectState::Begun {
            return Err(error!(
                IllegalMove,
                "effect {name:?} may be on its way; reconcile it through the claim, or once the \
                 operation has left running"
            ));
        }
        // A worker can vouch for its own run, but not for another segment's or one that it repeated.
        let is_own_run = witness != Witness::Worker || effect.begun_in > engine.summary().stay();
        let can_vouch = witness.is_probe() || (is_own_run && !effect.repeated_in_doubt);
        let state = match outcome {
            EffectOutcome::Succeeded(_) => EffectState::Succeeded,
            EffectOutcome::Failed if effect.state == EffectState::Declined => effect.state,
            EffectOutcome::Failed if can_vouch || effect.is_settled() => EffectState::Failed,
            EffectOutcome::Declined if can_vouch || effect.is_settled() => EffectState::Declined,
            EffectOutcome::InDoubt if witness.is_probe() => effect.state,
            EffectOutcome::Failed | EffectOutcome::Declined | EffectOutcome::InDoubt => {
                EffectState::InDoubt
            }
        };
        let is_news = effect.state != state || (effect.is_unanswered && !witness.is_probe());
        if !is_news || effect.has_happened() {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        if let EffectOutcome::Succeeded(result) = outcome
            && engine.values_mut().set(Slot::effect(index), result).is_err()
        {
            engine.values_mut().set_small(Slot::effect(index), result::TOO_LARGE.into());
        }
        append_answer(effect, witness, state, engine, origin);
        (effect.state, effect.is_unanswered) = (state, false);
        effect.repeated_in_doubt &= state == EffectState::InDoubt;
        effect.approved &= !effect.is_closed();
        self.given_up.retain(|known| state != EffectState::Succeeded || known != name);
        Ok(APPLIED)
    }

    /// Records that the run begun in entry `run` may have happened. That is news even of an effect
    /// in doubt, for a probe that is out, and it does not answer for a run that was begun since.
    #[cfg(feature = "tracker")]
    pub fn doubt_run(
        &mut self,
        witness: Witness,
        name: &str,
        run: u64,
        engine: &mut Engine,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (_, effect) = self.begun_mut(name)?;
        if effect.has_happened() {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        append_answer(effect, witness, EffectState::InDoubt, engine, origin);
        if run == effect.begun_in {
            effect.is_unanswered = false;
        } else {
            effect.repeated_in_doubt = true;
        }
        if !effect.is_unanswered {
            effect.state = EffectState::InDoubt;
        }
        Ok(APPLIED)
    }

    fn begun_mut(&mut self, name: &str) -> Result<(usize, &mut EffectRecord), Error> {
        let found = self.effects.named_mut(name);
        found.ok_or_else(|| error!(InvalidInput, "effect {:?} was never begun", excerpt(name)))
    }
}

fn append_answer(
    effect: &mut EffectRecord,
    witness: Witness,
    answer: EffectState,
    engine: &mut Engine,
    origin: &Origin<'_>,
) {
    if !witness.is_probe() {
        effect.answered_in = engine.next_number();
    }
    let change = engine.stay(witness.action()).with_text(effect.name());
    engine.append(change.with_code(answer.code()), origin);
}
