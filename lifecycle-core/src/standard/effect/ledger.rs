//! The rules for beginning and settling effects.

use alloc::{format, vec::Vec};

use super::{EffectOutcome, EffectRecord, EffectState, IdempotencyKey, Intent, Terms, Witness};
use crate::{
    Action, Digest, Error, Outcome, Reason, State,
    engine::{Origin, Slot},
    error::error,
    limits::{MAX_EFFECTS, MAX_NAME, check_name},
    named::{Coded, excerpt},
    standard::{Body, Fence, body::APPLIED},
};

/// The usual reason why arguments that look the same have another digest.
const SET_ADVICE: &str = "a HashSet in the arguments has no fixed order, so use a BTreeSet";

/// Stands in for the result of an effect that succeeded, if that could not be stored. Its first
/// byte is no codec's, so the first release calls it `Newer` and does not run the effect again.
const TOO_LARGE: &[u8] = &[0xff, 0];
const UNENCODABLE: &[u8] = &[0xff, 1];

/// What to store for a result that failed to encode with `error`.
pub(crate) fn lost_result(error: &Error) -> Vec<u8> {
    if error.kind() == crate::ErrorKind::Limit { TOO_LARGE } else { UNENCODABLE }.into()
}

/// Refuses the stand-in for a result that could not be stored.
pub(crate) fn check_result(name: &str, stored: &[u8]) -> Result<(), Error> {
    match stored {
        TOO_LARGE => {
            Err(error!(Limit, "effect {name:?} succeeded, but its result was too large to keep"))
        }
        UNENCODABLE => Err(error!(
            Unencodable,
            "effect {name:?} succeeded, but its result would not read back, and was not kept"
        )),
        _ => Ok(()),
    }
}

impl Body {
    #[inline]
    pub fn has_unsettled_effects(&self) -> bool {
        !self.extras().effects.iter().all(EffectRecord::is_settled)
    }

    pub fn effects_in_doubt(&self) -> impl Iterator<Item = &EffectRecord> {
        self.extras().effects.iter().filter(|effect| effect.state == EffectState::InDoubt)
    }

    pub fn effect(&self, name: &str) -> Option<(usize, &EffectRecord)> {
        self.extras().effects.iter().enumerate().find(|(_, effect)| effect.name == name)
    }

    pub fn effect_result(&self, name: &str) -> Option<&[u8]> {
        self.record.values.get(Slot::effect(self.effect(name)?.0))
    }

    /// The results that were kept.
    pub fn effect_results(&self) -> impl Iterator<Item = &[u8]> {
        let stored = |index| self.record.values.get(Slot::effect(index));
        (0..self.extras().effects.len())
            .filter_map(stored)
            .filter(|it| ![TOO_LARGE, UNENCODABLE].contains(it))
    }

    pub fn idempotency_key(&self, name: &str) -> IdempotencyKey {
        let digest = Digest::of_parts(&[self.kind.as_bytes(), self.id.as_bytes(), name.as_bytes()]);
        let bits =
            digest.as_bytes().iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte));
        // The version (8, custom) and variant bits of a UUID.
        let hex = format!("{:032x}", bits & !(0xf << 76 | 0x3 << 62) | 0x8 << 76 | 0x2 << 62);
        IdempotencyKey([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }

    pub fn begin_effect(
        &mut self,
        name: &str,
        arguments: Digest,
        terms: Terms,
        origin: &Origin<'_>,
    ) -> Result<Intent<Vec<u8>>, Error> {
        check_name("effect's name", name, MAX_NAME)?;
        let known = self.effect(name);
        if known.is_some_and(|(_, effect)| effect.arguments != arguments) {
            return Err(error!(
                EffectChanged,
                "effect {name:?} was begun with other arguments; a new action needs a new name ({SET_ADVICE})"
            ));
        }
        if let Some(result) = self.effect_result(name) {
            return Ok(Intent::Done(result.into()));
        }
        self.check_effect(name, arguments, terms, origin)?;

        let (index, is_running) = (known.map(|(index, _)| index), self.state() == State::Running);
        let begun_in = self.record.next_number();
        self.record.append(self.record.stay(Action::BeginEffect).with_text(name), origin);
        let extras = self.extras_mut();
        let index = index.unwrap_or_else(|| {
            extras.effects.push(EffectRecord {
                name: name.into(),
                arguments,
                state: EffectState::Failed,
                first_begun_at: origin.now,
                begun_in,
                repeatable_for: terms.repeatable_for,
                approved: false,
                repeated_in_doubt: false,
                is_unanswered: true,
                answered_in: 0,
            });
            extras.effects.len() - 1
        });
        let effect = &mut extras.effects[index];
        // A second yes to the same run is used up too, or another effect could take it.
        if terms.needs_approval {
            effect.approved |= extras.approvals.remove(|digest| *digest == arguments).is_some();
        }
        (effect.begun_in, effect.repeated_in_doubt) = (begun_in, !effect.is_settled());
        effect.is_unanswered = true;
        // Outside a segment, no move will come to say that the worker has gone.
        effect.state = if is_running { EffectState::Begun } else { EffectState::InDoubt };
        Ok(Intent::Run(self.idempotency_key(name)))
    }

    /// The last word stands: after anything but a yes, an earlier yes to the same arguments lets nothing run.
    pub(in crate::standard) fn withdraw_approvals(
        &mut self,
        is_withdrawn: impl Fn(&Digest) -> bool,
    ) {
        let extras = self.extras_mut();
        extras.approvals.remove_all(&is_withdrawn);
        for effect in &mut extras.effects {
            effect.approved &= !is_withdrawn(&effect.arguments);
        }
    }

    fn check_effect(
        &self,
        name: &str,
        arguments: Digest,
        terms: Terms,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        let latest = self.record.time(origin);
        let (extras, known) = (self.extras(), self.effect(name).map(|(_, effect)| effect));
        let may_clean_up = self.record.has_ended() || self.state() == State::Running;
        if !(terms.cleans_up && may_clean_up) {
            self.permit(Action::BeginEffect)?;
        }
        // What it is declared with today may shorten the window that it began with, never widen it.
        let may_run = |effect: &EffectRecord| {
            let declared =
                terms.repeatable_for.is_some_and(|span| latest < effect.first_begun_at + span);
            effect.is_settled() || (declared && effect.may_run(origin.now, latest))
        };
        if known.is_some_and(|effect| !may_run(effect)) {
            return Err(error!(
                EffectInDoubt,
                "effect {name:?} may already have happened; reconcile it before it runs again, with `Claim::reconcile_effect` if you hold the claim"
            ));
        }
        let is_approved =
            known.is_some_and(|it| it.approved) || extras.approvals.contains(&arguments);
        if terms.needs_approval && !is_approved {
            return Err(error!(
                NotApproved,
                "effect {name:?} has no approval of these arguments; pause with their digest first ({SET_ADVICE})"
            ));
        }
        if known.is_none() && extras.effects.len() >= MAX_EFFECTS {
            return Err(error!(Limit, "an operation has at most {MAX_EFFECTS} effects"));
        }
        Ok(())
    }

    /// Records how an effect went, by its worker's word or, when reconciling, on evidence.
    pub fn settle_effect(
        &mut self,
        witness: Witness,
        name: &str,
        outcome: EffectOutcome<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (index, effect) = self.begun_effect(name)?;
        let reconciles = witness == Witness::Probe;
        // Only the claim's holder knows that it is no longer waiting for the call.
        if reconciles && effect.state == EffectState::Begun && self.fence != Fence::Live {
            return Err(error!(
                IllegalMove,
                "effect {name:?} may be on its way; reconcile it through the claim, or once the operation has left running"
            ));
        }
        // A worker can vouch for its own run, but not for another segment's or one that it repeated.
        let is_own_run =
            witness != Witness::Worker || effect.begun_in > self.record.position.cursor.stay;
        let can_vouch = is_own_run && !effect.repeated_in_doubt;
        let state = match outcome {
            EffectOutcome::Succeeded(_) => EffectState::Succeeded,
            EffectOutcome::Failed if reconciles || can_vouch || effect.is_settled() => {
                EffectState::Failed
            }
            EffectOutcome::InDoubt if reconciles => effect.state,
            EffectOutcome::Failed | EffectOutcome::InDoubt => EffectState::InDoubt,
        };
        let is_news = effect.state != state || (effect.is_unanswered && !reconciles);
        if !is_news || effect.state == EffectState::Succeeded {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        if let EffectOutcome::Succeeded(result) = outcome
            && self.record.values.set(Slot::effect(index), result).is_err()
        {
            self.record.values.set_small(Slot::effect(index), TOO_LARGE.into());
        }
        let effect = self.append_answer(witness, index, name, state, origin);
        (effect.state, effect.is_unanswered) = (state, false);
        effect.repeated_in_doubt &= state == EffectState::InDoubt;
        Ok(APPLIED)
    }

    /// Records that the run begun in entry `run` may have happened. That is news even of an effect
    /// in doubt, for a probe that is out, and it does not answer for a run that was begun since.
    #[cfg(feature = "std")]
    pub fn doubt_run(
        &mut self,
        witness: Witness,
        name: &str,
        run: u64,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (index, effect) = self.begun_effect(name)?;
        if effect.state == EffectState::Succeeded {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        let effect = self.append_answer(witness, index, name, EffectState::InDoubt, origin);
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

    fn begun_effect(&self, name: &str) -> Result<(usize, &EffectRecord), Error> {
        self.effect(name)
            .ok_or_else(|| error!(InvalidInput, "effect {:?} was never begun", excerpt(name)))
    }

    fn append_answer(
        &mut self,
        witness: Witness,
        index: usize,
        name: &str,
        answer: EffectState,
        origin: &Origin<'_>,
    ) -> &mut EffectRecord {
        let number = self.record.next_number();
        self.record.append(
            self.record.stay(witness.action()).with_text(name).with_code(answer.code()),
            origin,
        );
        let effect = &mut self.extras_mut().effects[index];
        if witness != Witness::Probe {
            effect.answered_in = number;
        }
        effect
    }
}
