//! Counters and gauges for the `metrics` crate. Every label is a constant of the program, so the number
//! of series does not grow with the operations.

use metrics::{counter, gauge};

use crate::{descriptor::Descriptor, history::EntryRef, machine::Tag, untyped::OutcomeCounts};

/// Counts a committed entry, if it is a move.
pub(super) fn count_move(Descriptor { kind, machine, .. }: Descriptor, entry: &EntryRef<'_>) {
    if entry.is_move {
        let from = entry.previous.map_or("", |state| machine.name_of(state));
        let (to, action) = (machine.name_of(entry.state), entry.action.name());
        counter!(
            description: "Changes of state or attempt that were committed",
            "lifecycle_moves_total", "kind" => kind, "from" => from, "to" => to, "action" => action
        )
        .increment(1);
    }
}

pub(super) fn count_reports(kind: &'static str, outcomes: &OutcomeCounts) {
    for (outcome, count) in outcomes.iter() {
        counter!(
            description: "Reports that were judged, by their outcome",
            "lifecycle_reports_total", "kind" => kind, "outcome" => outcome
        )
        .increment(count);
    }
}

/// Sets the gauge of every open state, so that one which has emptied goes back to 0.
pub(super) fn set_open(Descriptor { kind, machine, .. }: Descriptor, count: impl Fn(Tag) -> u64) {
    for state in machine.tags().filter(|state| !machine.is_terminal(*state)) {
        gauge!(
            description: "Operations in the store that have not ended",
            "lifecycle_open_operations", "kind" => kind, "state" => machine.name_of(state)
        )
        .set(count(state) as f64);
    }
}
