//! Counters and gauges for the `metrics` crate. Every label is a constant of the program, so the number
//! of series does not grow with the operations.

use core::{cell::Cell, ptr};

use metrics::{counter, describe_counter, describe_gauge, gauge, with_recorder};

use crate::{
    engine::history::EntryRef,
    machine::{Tag, descriptor::Descriptor},
    operation::untyped::OutcomeCounts,
};

const MOVES: &str = "lifecycle_moves_total";
const REPORTS: &str = "lifecycle_reports_total";
const OPEN: &str = "lifecycle_open_operations";

/// Describes the metrics to a recorder that has not been told yet. Describing takes a lock that all
/// threads share, so each does it once. A plain flag would miss a recorder that is installed late.
fn describe_once() {
    // A thread may have a recorder of its own.
    std::thread_local!(static DESCRIBED_TO: Cell<usize> = const { Cell::new(0) });
    let recorder = with_recorder(|recorder| ptr::from_ref(recorder).addr());
    if DESCRIBED_TO.replace(recorder) != recorder {
        describe_counter!(MOVES, "Changes of state or attempt that were committed");
        describe_counter!(REPORTS, "Reports that were judged, by their outcome");
        describe_gauge!(OPEN, "Operations in the store that have not ended");
    }
}

/// Counts a committed entry, if it is a move.
pub(super) fn count_move(Descriptor { kind, machine, .. }: Descriptor, entry: &EntryRef<'_>) {
    if entry.is_move {
        let from = entry.previous.map_or("", |state| machine.name_of(state));
        let (to, action) = (machine.name_of(entry.state), entry.action.name());
        describe_once();
        counter!(MOVES, "kind" => kind, "from" => from, "to" => to, "action" => action)
            .increment(1);
    }
}

pub(super) fn count_reports(kind: &'static str, outcomes: &OutcomeCounts) {
    for (outcome, count) in outcomes.iter() {
        describe_once();
        counter!(REPORTS, "kind" => kind, "outcome" => outcome).increment(count);
    }
}

/// Sets the gauge of every open state, so that one which has emptied goes back to 0.
pub(in crate::tracker) fn set_open(
    Descriptor { kind, machine, .. }: Descriptor,
    count: impl Fn(Tag) -> u64,
) {
    for state in machine.tags().filter(|state| !machine.is_terminal(*state)) {
        describe_once();
        gauge!(OPEN, "kind" => kind, "state" => machine.name_of(state)).set(count(state) as f64);
    }
}
