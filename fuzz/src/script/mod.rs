//! Reads bytes as a sequence of commands, reports, claims and sweeps.

mod own;
mod standard;

use std::time::Duration;

use fastrand::Rng;
use lifecycle_core::{
    By, Claim, EffectOutcome, Error, Lifecycle, Operation, Report, Timestamp, markers::AnyState,
};
pub use own::PAYMENT_EFFECTS;
pub(crate) use standard::value_of;
pub use standard::{EFFECTS, QUESTIONS};

/// One step of a script: the verb, its argument, and who gives it when.
pub type Step = [u8; 3];

pub const START: Timestamp = Timestamp::from_unix_micros(1_767_225_600_000_000);

/// A job type that a script can drive.
pub trait Scripted: Lifecycle {
    fn sample() -> Self;

    /// Runs one step. `claim` is the last one that the script won.
    fn run<H>(
        op: &mut Operation<Self, AnyState, H>,
        step: Step,
        claim: &mut Option<Claim<Self>>,
    ) -> Result<(), Error>;
}

/// A step for a seed.
pub fn random_step(rng: &mut Rng) -> Step {
    // The times at the end of the range would leave the rest of a script no time to pass.
    [rng.u8(..), rng.u8(..), rng.u8(..) & 0xf0 | rng.u8(..13)]
}

pub fn pick<T: Clone>(choices: &[T], byte: u8) -> T {
    choices[usize::from(byte) % choices.len()].clone()
}

pub fn time(last: Timestamp, byte: u8) -> Timestamp {
    match byte % 16 {
        14 => Timestamp::MIN,
        15 => Timestamp::MAX,
        power => last + Duration::from_millis(5u64.pow(power.into())),
    }
}

fn by(last: Timestamp, byte: u8) -> By<'static> {
    let by = By::new(pick(&["api", "worker-1"], byte >> 4)).at(time(last, byte));
    match byte >> 5 {
        0 => by.event(byte.to_string()),
        1 => by.note("a\nnote").trace("trace-1"),
        _ => by,
    }
}

pub(crate) fn outcome(byte: u8) -> EffectOutcome<u32> {
    use EffectOutcome::{Declined, Failed, InDoubt, Succeeded};
    pick(&[Succeeded(7), Failed, InDoubt, Declined], byte)
}

fn report<J: Lifecycle, H>(
    op: &Operation<J, AnyState, H>,
    state: J::State,
    [verb, argument, who]: Step,
) -> Report<'static, J> {
    let attempt = op.attempt();
    let near = [attempt, attempt.wrapping_add(1), attempt.wrapping_sub(1)];
    Report::new(state, by(op.updated_at(), who))
        .attempt((argument & 8 != 0).then(|| pick(&near, verb)))
        .sequence((argument & 16 != 0).then(|| pick(&[0, who.into(), u64::MAX], who)))
        .source_time((argument & 32 != 0).then(|| time(START, verb)))
        .source(pick(&["", "poll"], argument >> 6))
}
