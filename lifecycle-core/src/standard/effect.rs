//! The ledger of external actions.

use alloc::{format, string::String, vec::Vec};
use core::{fmt, time::Duration};

use super::{Body, body::APPLIED};
use crate::{
    Action, Digest, Error, Outcome, Reason, State, Timestamp,
    engine::{Origin, Slot},
    error::error,
    limits::{MAX_EFFECTS, MAX_NAME, check_name},
    named::{Coded, excerpt, named_enum},
    wire::wire_struct,
};

named_enum! {
    /// What is known of an effect.
    pub enum EffectState {
        /// Its intent is on record, and its worker is still running.
        Begun = 0 "begun",
        /// It may or may not have happened.
        InDoubt = 1 "in_doubt",
        /// It happened, and its result is on record.
        Succeeded = 2 "succeeded",
        /// It certainly did not happen, and may run again.
        Failed = 3 "failed",
    }
}

/// How an effect went, as its worker saw it or as the other system tells.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EffectOutcome<R> {
    /// It happened, with this result.
    Succeeded(R),
    /// It certainly did not happen.
    Failed,
    /// There is no telling.
    InDoubt,
}

/// What to do after recording the intent to run an effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Intent<R> {
    /// Persist the operation, then act, passing this key to the other system.
    Run(IdempotencyKey),
    /// It has already succeeded, with this result. Do not act.
    Done(R),
}

/// Lets another system recognise an effect that it has seen before.
///
/// It has the form of a UUID, and follows from the job's kind, the operation's id and the effect's
/// name alone, so it is the same in every attempt and every process.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdempotencyKey(String);

impl IdempotencyKey {
    /// The key as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for IdempotencyKey {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl serde::Serialize for IdempotencyKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// One line of an operation's ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EffectRecord {
    name: String,
    arguments: Digest,
    state: EffectState,
    first_begun_at: Timestamp,
    /// The number of the entry with its latest intent.
    pub(crate) begun_in: u64,
    repeatable_for: Option<Duration>,
    approved: bool,
    /// Whether a run before the latest is still in doubt.
    repeated_in_doubt: bool,
    /// Whether nobody has yet said how the latest run went.
    pub(crate) is_unanswered: bool,
}

wire_struct!(EffectRecord {
    name,
    arguments,
    state,
    first_begun_at,
    begun_in,
    repeatable_for,
    approved,
    repeated_in_doubt,
    is_unanswered,
});

impl EffectRecord {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The digest of its arguments.
    pub fn digest(&self) -> Digest {
        self.arguments
    }

    /// What is known of it.
    pub fn state(&self) -> EffectState {
        self.state
    }

    /// When it was first begun.
    pub fn begun_at(&self) -> Timestamp {
        self.first_begun_at
    }

    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.state, EffectState::Succeeded | EffectState::Failed)
    }

    /// The window runs from the first try, which is when the other system may have stored the key.
    pub(super) fn may_run(&self, now: Timestamp) -> bool {
        self.is_settled()
            || self.repeatable_for.is_some_and(|span| now < self.first_begun_at + span)
    }

    /// An unanswered run is under way while its own segment is `running`, and otherwise in doubt.
    pub(super) fn follow_worker(&mut self, running: Option<u64>) {
        if self.is_unanswered {
            let is_under_way = running.is_some_and(|segment| segment < self.begun_in);
            self.state = if is_under_way { EffectState::Begun } else { EffectState::InDoubt };
        }
    }
}

/// What an effect was declared with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub needs_approval: bool,
    pub cleans_up: bool,
    pub repeatable_for: Option<Duration>,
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
                "effect {name:?} was begun with other arguments; a new action needs a new name"
            ));
        }
        if let Some(result) = self.effect_result(name) {
            return Ok(Intent::Done(result.into()));
        }
        self.check_effect(name, arguments, terms, self.record.time(origin))?;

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
    pub(super) fn withdraw_approvals(&mut self, is_withdrawn: impl Fn(&Digest) -> bool) {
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
        now: Timestamp,
    ) -> Result<(), Error> {
        let (extras, known) = (self.extras(), self.effect(name).map(|(_, effect)| effect));
        let may_clean_up = self.record.has_ended() || self.state() == State::Running;
        if !(terms.cleans_up && may_clean_up) {
            self.permit(Action::BeginEffect)?;
        }
        // What it is declared with today may shorten the window that it began with, never widen it.
        let may_run = |effect: &EffectRecord| {
            let declared =
                terms.repeatable_for.is_some_and(|span| now < effect.first_begun_at + span);
            effect.is_settled() || (declared && effect.may_run(now))
        };
        if known.is_some_and(|effect| !may_run(effect)) {
            return Err(error!(
                EffectInDoubt,
                "effect {name:?} may already have happened; reconcile it before it runs again"
            ));
        }
        let is_approved =
            known.is_some_and(|it| it.approved) || extras.approvals.contains(&arguments);
        if terms.needs_approval && !is_approved {
            return Err(error!(
                NotApproved,
                "effect {name:?} has no approval of these arguments; pause with their digest first"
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
        action: Action,
        name: &str,
        outcome: EffectOutcome<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (index, effect) = self
            .effect(name)
            .ok_or_else(|| error!(InvalidInput, "effect {:?} was never begun", excerpt(name)))?;
        let reconciles = action == Action::ReconcileEffect;
        if reconciles && effect.state == EffectState::Begun {
            return Err(error!(
                IllegalMove,
                "effect {name:?} may be on its way; reconcile it once the operation has left running"
            ));
        }
        // A worker can vouch for its own run, but not for another segment's or one that it repeated.
        let can_vouch =
            effect.begun_in > self.record.position.cursor.stay && !effect.repeated_in_doubt;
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
        if let EffectOutcome::Succeeded(result) = outcome {
            self.record.values.set(Slot::effect(index), result)?;
        }
        self.record
            .append(self.record.stay(action).with_text(name).with_code(state.code()), origin);
        let effect = &mut self.extras_mut().effects[index];
        (effect.state, effect.is_unanswered) = (state, false);
        effect.repeated_in_doubt &= state == EffectState::InDoubt;
        Ok(APPLIED)
    }
}
