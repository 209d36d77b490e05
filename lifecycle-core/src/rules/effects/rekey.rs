//! An effect's keys, and the corrections that lead to a new one.
//!
//! A key changes only when a run begins after a decline or a revocation. Until then a late answer
//! of an earlier run can still put the effect back in doubt, or show that it happened.

use alloc::{borrow::Cow, format};

use super::{EffectRecord, EffectState, IdempotencyKey, Ledger};
use crate::{
    Action, Error, Outcome, Timestamp,
    base::{
        error::error,
        limits::{MAX_NAME, MAX_NOTE, check_name, fit_text},
        named::{Coded, excerpt},
    },
    engine::{APPLIED, Engine, Origin, Slot},
};

impl Ledger {
    pub fn key(&self, name: &str, engine: &Engine) -> IdempotencyKey {
        let [kind, id, effect] = [engine.kind(), engine.id(), name].map(str::as_bytes);
        let serial = match self.get(name) {
            Some(_) => self.serials.named(name).map(|(_, it)| *it),
            None => first_serial(engine),
        };
        match serial {
            None => IdempotencyKey::of(&[kind, id, effect]),
            Some(serial) => IdempotencyKey::of(&[kind, id, effect, &serial.to_le_bytes()]),
        }
    }

    /// The serial is stored, so that a repeat keeps its key even if `recurring_ids` has changed.
    pub(super) fn issue_first_key(&mut self, name: &str, engine: &Engine) {
        first_serial(engine)
            .into_iter()
            .for_each(|serial| self.serials.push((name.into(), serial)));
    }

    pub fn has_first_key(&self, name: &str, engine: &Engine) -> bool {
        self.serials.named(name).map(|(_, serial)| *serial) == first_serial(engine)
    }

    pub(super) fn issue_new_key(&mut self, name: &str) {
        match self.serials.named_mut(name) {
            Some((_, (_, serial))) => *serial = serial.saturating_add(1),
            None => self.serials.push((name.into(), 1)),
        }
    }

    /// Has the next run of a failed effect, which must be begun at once, start afresh under a new key.
    pub fn close(&mut self, name: &str) {
        self.effects
            .named_mut(name)
            .into_iter()
            .for_each(|(_, it)| it.state = EffectState::Declined);
    }

    pub fn successes(&self) -> impl Iterator<Item = &EffectRecord> {
        self.effects().iter().filter(|it| it.state == EffectState::Succeeded)
    }

    /// Records that a success was taken back, and forgets its result and its approval.
    pub fn revoke(
        &mut self,
        name: &str,
        reason: &str,
        engine: &mut Engine,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        check_name("effect's name", name, MAX_NAME)?;
        let reason = fit_text(reason.into());
        check_name("revocation's reason", &reason, MAX_NOTE)?;
        let found = self.get(name).map_or("never begun", |effect| effect.state.name());
        let succeeded =
            self.begun_mut(name).ok().filter(|(_, it)| it.state == EffectState::Succeeded);
        let (index, effect) = succeeded.ok_or_else(|| {
            error!(
                NotRevocable,
                "only a success can be revoked, and effect {:?} is {found}",
                excerpt(name)
            )
        })?;
        (effect.state, effect.approved) = (EffectState::Revoked, false);
        engine.values_mut().clear(Slot::effect(index));

        let note = match origin.note {
            Some(note) => fit_text(Cow::Owned(format!("{reason}; {note}"))),
            None => reason,
        };
        let change = engine.stay(Action::RevokeEffect).with_text(name);
        engine.append(
            change.with_code(effect.state.code()),
            &Origin { note: Some(&note), ..*origin },
        );
        Ok(APPLIED)
    }
}

/// Where ids recur, the time of creation tells this operation's keys from an earlier one's.
fn first_serial(engine: &Engine) -> Option<u64> {
    engine
        .policy()
        .recurring_ids
        .then(|| engine.summary().created_at().micros_since(Timestamp::MIN))
}
