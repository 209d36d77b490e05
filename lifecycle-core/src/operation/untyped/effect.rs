//! The ledger's verbs, each sent to the rules of the operation's machine.

use alloc::vec::Vec;
use core::time::Duration;

use super::{RuleSet, Untyped};
use crate::{
    EffectOutcome, Error, Intent, Outcome,
    engine::Origin,
    rules::{
        effects::{Declaration, EffectCall, Witness},
        own::Sequel,
    },
};

/// How an effect went, encoded.
#[derive(Clone)]
pub(crate) struct EffectAnswer {
    pub outcome: EffectOutcome<Vec<u8>>,
    /// Only a success on an own machine has one.
    pub sequel: Option<Sequel>,
    /// How long the effect's call may be in flight.
    pub takes_up_to: Duration,
}

impl Untyped {
    pub fn begin_effect(
        &mut self,
        call: EffectCall<'_>,
        origin: &Origin<'_>,
    ) -> Result<Intent<Vec<u8>>, Error> {
        match self.rules_mut() {
            RuleSet::Standard(mut standard) => standard.begin_effect(call, origin),
            RuleSet::Own(mut own) => own.begin_effect(call, origin),
        }
    }

    pub fn settle_effect(
        &mut self,
        witness: Witness,
        name: &str,
        EffectAnswer { outcome, sequel, takes_up_to }: EffectAnswer,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let settled = match self.rules_mut() {
            RuleSet::Standard(mut standard) => {
                standard.settle_effect(witness, name, outcome, takes_up_to, origin)
            }
            RuleSet::Own(mut own) => own.settle_effect(witness, name, outcome, sequel, origin),
        }?;
        if settled.is_applied() {
            let mut declared = Declaration::all_of(&self.engine);
            declared.retain(|it| it.is_needed(self.ledger(), &self.engine));
            Declaration::store(&declared, &mut self.engine);
        }
        Ok(settled)
    }

    /// Records that the run begun in entry `run` may have happened.
    #[cfg(feature = "tracker")]
    pub fn doubt_run(
        &mut self,
        witness: Witness,
        name: &str,
        run: u64,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        match self.rules_mut() {
            RuleSet::Standard(mut standard) => standard.doubt_run(witness, name, run, origin),
            RuleSet::Own(mut own) => own.doubt_run(name, run, origin),
        }
    }

    pub fn revoke_effect(
        &mut self,
        name: &str,
        reason: &str,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        match self.rules_mut() {
            RuleSet::Standard(mut standard) => standard.revoke_effect(name, reason, origin),
            RuleSet::Own(mut own) => own.revoke_effect(name, reason, origin),
        }
    }
}
