//! Effects that a worker has stopped waiting to learn about.
//!
//! Such an effect stays in doubt, and a probe may still settle it. It holds nothing up, and does not
//! run again: the work has gone on without it.

use super::{EffectRecord, EffectState, Ledger};
use crate::{
    Action, Error, Outcome, Reason,
    base::{
        error::error,
        limits::{MAX_EFFECTS, MAX_NAME, check_name},
    },
    engine::{APPLIED, Engine, Origin},
};

impl Ledger {
    pub fn is_given_up(&self, name: &str) -> bool {
        self.given_up.iter().any(|known| known == name)
    }

    /// The unsettled effects that the work cannot go past.
    #[inline]
    pub fn awaited(&self) -> impl Iterator<Item = &EffectRecord> {
        self.all_unsettled().filter(|effect| !self.is_given_up(effect.name()))
    }

    /// It need not have begun, since a timeout may come before its intent is committed.
    #[cfg_attr(not(feature = "tracker"), expect(dead_code))]
    pub fn give_up(
        &mut self,
        name: &str,
        engine: &mut Engine,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        check_name("effect's name", name, MAX_NAME)?;
        let has_succeeded = self.get(name).is_some_and(|it| it.state == EffectState::Succeeded);
        if has_succeeded || self.is_given_up(name) {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        if self.given_up.len() >= MAX_EFFECTS {
            return Err(error!(Limit, "an operation has at most {MAX_EFFECTS} effects"));
        }
        if let Some((_, effect)) = self.effects.named_mut(name).filter(|(_, it)| !it.is_settled()) {
            (effect.state, effect.is_unanswered) = (EffectState::InDoubt, false);
        }
        self.given_up.push(name.into());
        engine.append(engine.stay(Action::GiveUp).with_text(name), origin);
        Ok(APPLIED)
    }

    /// Lets those that are known not to have happened run again, for work that begins afresh.
    pub fn take_up_settled(&mut self) {
        let effects = &self.effects;
        self.given_up.retain(|name| effects.named(name).is_some_and(|it| !it.is_settled()));
    }
}
