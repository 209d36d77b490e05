//! What the runs of the one effect may have done, going only by what their callers were told.

use lifecycle_core::EffectOutcome;

/// The runs under the latest key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Runs {
    latest_may_have_acted: bool,
    earlier_may_have_acted: bool,
}

impl Runs {
    pub fn may_have_acted(self) -> bool {
        self.latest_may_have_acted || self.earlier_may_have_acted
    }

    pub fn begin(&mut self) {
        *self = Self { latest_may_have_acted: true, earlier_may_have_acted: self.may_have_acted() };
    }

    /// A worker speaks of its own run, and a probe of them all.
    pub fn hear(&mut self, said: &EffectOutcome<()>, is_probe: bool) {
        let is_denial = matches!(said, EffectOutcome::Failed | EffectOutcome::Declined);
        self.latest_may_have_acted = !is_denial;
        self.earlier_may_have_acted &= !(is_denial && is_probe);
    }
}
