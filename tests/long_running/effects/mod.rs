//! External actions that must not happen twice.

pub mod late_answers;
pub mod ledger;
pub mod new_keys;
pub mod one_call;
pub mod overlap;
pub mod recurring_ids;
pub mod undos;

use std::time::Duration;

use lifecycle_core::{Effect, EffectError, EffectOutcome, EffectState, Outcome, block_on};

use crate::{
    jobs::Payout,
    place::{Case, ID, Place, Stored},
};

// Their requests land at once, so that these tests can have a probe answer at any moment.
static PAY: Effect<String> = Effect::new("pay").takes_up_to(Duration::ZERO);
static RELEASE: Effect<String> = Effect::new("release").clean_up().takes_up_to(Duration::ZERO);

type Reply = Result<String, EffectError>;

fn receipt() -> Reply {
    Ok("receipt".into())
}

fn timeout() -> Reply {
    Err("timed out".into())
}

/// Reconciles through a probe that is out while `meanwhile` runs.
fn probe_finds(
    place: &Stored,
    effect: &Effect<String>,
    found: EffectOutcome<String>,
    meanwhile: impl FnOnce(),
) -> Outcome {
    let probe = async |_| {
        meanwhile();
        Ok(found)
    };
    let payouts = place.tracker::<Payout>();
    block_on(payouts.reconcile_effect(ID, effect, probe, "recovery")).unwrap().into_value()
}

fn states(case: &Case<Payout, impl Place>) -> Vec<EffectState> {
    case.get().effects().iter().map(|effect| effect.state()).collect()
}
