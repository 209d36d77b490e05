//! External actions that must not happen twice.

pub mod ledger;
pub mod one_call;
pub mod overlap;

use lifecycle_core::{Effect, EffectState};

use crate::{
    jobs::Payout,
    place::{Case, Place},
};

static PAY: Effect<String> = Effect::new("pay");
static RELEASE: Effect<String> = Effect::new("release").clean_up();

fn states(case: &Case<Payout, impl Place>) -> Vec<EffectState> {
    case.get().effects().iter().map(|effect| effect.state()).collect()
}
