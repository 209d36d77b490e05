//! What a registry's recovery asks of an operation, and does to it.

use alloc::vec::Vec;
use core::time::Duration;

use super::{RuleSet, Untyped};
use crate::{EffectRecord, Error, Timestamp, engine::Origin, rules::effects::is_call_of};

impl Untyped {
    /// The calls of this effect that a probe can settle at `now`: they are in doubt, and their requests
    /// have had their time to land.
    pub fn calls_to_probe(
        &self,
        name: &str,
        takes_up_to: Duration,
        now: Timestamp,
    ) -> Vec<&EffectRecord> {
        let has_had_time = |call: &str| match self.rules() {
            RuleSet::Standard(standard) => {
                standard.out_since(call).is_some_and(|since| since + takes_up_to <= now)
            }
            RuleSet::Own(own) => !own.is_in_flight(now),
        };
        let mut calls = self.effects_in_doubt(now);
        calls.retain(|it| is_call_of(name, it.name()) && has_had_time(it.name()));
        calls
    }

    /// Until when the request of this unsettled effect may land.
    #[cfg(feature = "__console")]
    pub fn in_flight_until(&self, name: &str, takes_up_to: Duration) -> Option<Timestamp> {
        match self.rules() {
            RuleSet::Standard(standard) => Some(standard.out_since(name)? + takes_up_to),
            RuleSet::Own(own) => own.in_flight_until(),
        }
    }

    /// Sweeps it on a host that can ask the provider.
    pub fn sweep_asking_first(&mut self, origin: &Origin<'_>) -> Result<bool, Error> {
        match self.rules_mut() {
            RuleSet::Standard(mut standard) => standard.sweep(origin),
            RuleSet::Own(mut own) => own.sweep(true, origin),
        }
    }

    pub fn go_on_after_doubt(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        self.standard_mut().map_or(Ok(()), |mut standard| standard.go_on_after_doubt(origin))
    }

    pub fn go_on_unless_silent(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        self.standard_mut().map_or(Ok(()), |mut standard| standard.go_on_unless_silent(origin))
    }
}
