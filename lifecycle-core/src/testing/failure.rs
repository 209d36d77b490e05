//! How a test says what went wrong.

use alloc::{format, string::String};
use core::{fmt, ops::RangeInclusive};
use std::{
    env,
    io::{Write, stderr},
};

const SEED: &str = "LIFECYCLE_SEED";

/// A run that went wrong. It prints the cause, the run's timeline, and how to run it again.
#[derive(Clone, thiserror::Error)]
#[error("{story}")]
pub struct Failure {
    seed: u64,
    story: String,
}

impl Failure {
    pub(super) fn new(seed: u64, conditions: &str, cause: &str, timeline: &str) -> Self {
        let again = format!("To repeat this run, set {SEED}={seed} and run this test alone.");
        Self {
            seed,
            story: format!("the scenario failed {conditions}:\n{cause}\n\n{timeline}\n\n{again}"),
        }
    }

    /// The number of the run, for `LIFECYCLE_SEED`. Run 0 has no crash and no disorder.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

/// The same as `Display`, because a test that returns or unwraps it is how most are read.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The seeds to run after 0: those up to `last`, or the one that the environment names. That may be
/// past `last`, when it is meant for another call in the same test.
pub(super) fn seeds(last: u64) -> Result<RangeInclusive<u64>, Failure> {
    let Some(text) = env::var_os(SEED).filter(|it| !it.is_empty()) else { return Ok(1..=last) };
    let Some(seed) = text.to_str().and_then(|it| it.parse::<u64>().ok()) else {
        let story = format!("{SEED} is {text:?}, and this test's seeds go from 0 to {last}");
        return Err(Failure { seed: 0, story });
    };
    // The test harness would hide `eprintln!` in a test that passes.
    let _ = writeln!(stderr(), "{SEED} is {seed}, so the other runs from 1 to {last} are left out");
    Ok(seed.max(1)..=seed.min(last))
}
