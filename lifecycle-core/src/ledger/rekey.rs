//! An effect's keys, and the corrections that lead to a new one.
//!
//! A key changes only when a run begins after a decline or a revocation. Until then a late answer
//! of an earlier run can still put the effect back in doubt, or show that it happened.

use alloc::{borrow::Cow, format};

use super::{EffectState, IdempotencyKey, Ledger};
use crate::{
    Action, Error, Outcome,
    engine::{APPLIED, Engine, Origin, Slot},
    error::error,
    limits::{MAX_NOTE, check_name, fit_text},
    named::{Coded, excerpt},
};

impl Ledger {
    pub fn key(&self, name: &str, engine: &Engine) -> IdempotencyKey {
        let [kind, id, effect] = [engine.kind(), engine.id(), name].map(str::as_bytes);
        match self.new_keys.iter().find(|(known, _)| known == name) {
            None => IdempotencyKey::of(&[kind, id, effect]),
            Some((_, count)) => IdempotencyKey::of(&[kind, id, effect, &count.to_le_bytes()]),
        }
    }

    pub(super) fn issue_new_key(&mut self, name: &str) {
        match self.new_keys.iter_mut().find(|(known, _)| known == name) {
            Some((_, count)) => *count = count.saturating_add(1),
            None => self.new_keys.push((name.into(), 1)),
        }
    }

    /// Records that a success was taken back, and forgets its result and its approval.
    pub fn revoke(
        &mut self,
        name: &str,
        reason: &str,
        engine: &mut Engine,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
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
