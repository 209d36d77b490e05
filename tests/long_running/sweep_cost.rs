//! A sweep of a whole store.

use lifecycle_core::{Action, ErrorKind, Search, State, Tracker, block_on};

use crate::{
    jobs::{Payout, SECOND, SILENCE},
    place::{Place, Stored},
    watched::Watched,
};

scenarios!(stored: [a_sweep_reads_only_what_is_due, a_sweep_names_what_it_cannot_read_and_goes_on]);

fn start(place: &Stored, prefix: &str, count: usize) {
    let ids: Vec<_> = (0..count).map(|number| format!("{prefix}-{number:04}")).collect();
    let tracker = place.tracker();
    let batch =
        tracker.update_or_create_many(&ids, |_| Payout, |_, op| op.start("worker-1"), "api");
    assert!(block_on(batch).results().iter().all(Result::is_ok));
}

fn a_sweep_reads_only_what_is_due(place: &Stored) {
    // More than two pages fall due at the same instant.
    for (prefix, count) in [("few", 3), ("many", 600), ("lively", 400)] {
        start(place, prefix, count);
        place.advance(SECOND);
    }
    let payouts = Tracker::<Payout, _>::new(Watched::new(place.store.clone()))
        .with_clock(place.clock().clone());
    let sweep = || {
        let swept = block_on(payouts.sweep("sweeper")).unwrap().into_parts().0;
        let mut changes = swept.iter().flat_map(|written| written.changes());
        assert!(changes.all(|entry| entry.action() == Action::Silence));
        (swept.len(), payouts.store().take_reads())
    };

    assert_eq!(sweep(), (0, 0));
    place.advance(SILENCE - 3 * SECOND);
    assert_eq!(sweep(), (3, 3));
    place.advance(SECOND);
    assert_eq!(sweep(), (600, 600));
    assert_eq!(sweep(), (0, 0));
    assert_eq!(
        block_on(payouts.count_by_state(&Search::oldest().state(State::Running))).unwrap().total(),
        400
    );
}

fn a_sweep_names_what_it_cannot_read_and_goes_on(place: &Stored) {
    start(place, "payout", 300);
    place.advance(SILENCE);
    let damaged = Watched::new(place.store.clone()).damaging("payout-0007");
    let payouts = Tracker::<Payout, _>::new(damaged).with_clock(place.clock().clone());
    let swept = block_on(payouts.sweep("sweeper")).unwrap();
    let [(id, error)] = swept.failures() else { panic!("{:?}", swept.failures()) };
    assert_eq!((id.as_str(), error.kind()), ("payout-0007", ErrorKind::Corrupt));
    assert_eq!(swept.written().len(), 299);
}
