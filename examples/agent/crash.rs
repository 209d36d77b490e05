//! Aborting the process on request, to show that it does no harm.

use std::{process, sync::OnceLock};

/// Where `--crash-at` can abort, in the order that an approved refund passes them. The checkpoint is
/// the step in which the model settles on a sum.
pub const POINTS: [&str; 12] = [
    "before-checkpoint",
    "after-checkpoint",
    "before-decision",
    "after-decision",
    "before-intent",
    "after-intent",
    "before-call",
    "after-call",
    "before-result",
    "after-result",
    "before-complete",
    "after-complete",
];

static CHOSEN: OnceLock<&str> = OnceLock::new();

pub fn choose(name: &str) -> Result<(), String> {
    let point = POINTS.into_iter().find(|point| *point == name);
    let point =
        point.ok_or(format!("there is no crash point {name:?}; see --list-crash-points"))?;
    CHOSEN.set(point).map_err(|_| "--crash-at is given twice".into())
}

pub fn is_chosen() -> bool {
    CHOSEN.get().is_some()
}

/// Aborts the process if it was told to crash here. One place can have two names.
pub fn reach(names: &[&str]) {
    if let Some(point) = CHOSEN.get().filter(|point| names.contains(point)) {
        println!("-- crash at {point} --");
        process::abort();
    }
}
