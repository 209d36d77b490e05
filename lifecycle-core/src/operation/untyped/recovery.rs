//! What a registry's recovery asks of an operation, and does to it.

use core::time::Duration;

use super::{RuleSet, Untyped};
use crate::{Error, Timestamp, engine::Origin};

impl Untyped {
    /// The run of this effect that a probe can settle at `now`: it is in doubt, and its request has had
    /// its time to land.
    pub fn run_to_probe(&self, name: &str, takes_up_to: Duration, now: Timestamp) -> Option<u64> {
        let effect = self.effects_in_doubt(now).into_iter().find(|it| it.name() == name)?;
        let has_had_time = match self.rules() {
            RuleSet::Standard(standard) => standard.out_since(name)? + takes_up_to <= now,
            RuleSet::Own(own) => !own.is_in_flight(now),
        };
        has_had_time.then(|| effect.latest_run())
    }

    /// Until when the request of this unsettled effect may land.
    #[cfg(feature = "__console")]
    pub fn in_flight_until(&self, name: &str, takes_up_to: Duration) -> Option<Timestamp> {
        match self.rules() {
            RuleSet::Standard(standard) => Some(standard.out_since(name)? + takes_up_to),
            RuleSet::Own(own) => own.in_flight_until(),
        }
    }

    pub fn go_on_after_doubt(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        self.standard_mut().map_or(Ok(()), |mut standard| standard.go_on_after_doubt(origin))
    }
}
