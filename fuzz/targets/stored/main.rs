//! Damages a store that keeps blobs and families. Whatever a tracker can still read must survive
//! being read, driven and written again.
//!
//! An input is a count of errands, the errands, and then the store as [`dump`] lays it out.
#![no_main]

mod dump;

use std::{collections::BTreeMap, hint::black_box, sync::Arc};

use libfuzzer_sys::fuzz_target;
use lifecycle_core::{Lifecycle, Tracker, block_on};
use lifecycle_fuzz::{
    host::{Errand, Host},
    inspect::{self, Inspected, show, summary},
    jobs::{Export, Order},
    rows::{Name, OpenStore},
    stories::{self, Sample},
};

fuzz_target!(init: lifecycle_fuzz::seed("stored", seeds()), |input: &[u8]| {
    let [count, rest @ ..] = input else { return };
    let length = usize::from(count % 8) * size_of::<Errand>();
    let Some((errands, rest)) = rest.split_at_checked(length) else { return };
    let Some(rows) = dump::read(rest) else { return };
    let store = OpenStore::holding(rows);

    let judge = |(name, version)| (Name::clone(&name), (version, soundness(&store, &name)));
    let before: BTreeMap<_, _> = versions(&store).into_iter().map(judge).collect();
    let mut host = Host::new(Arc::new(store.clone())).checking_writes();
    errands.as_chunks().0.iter().for_each(|errand| show(host.run(*errand)));
    for (name, version) in versions(&store) {
        let (old_version, before) = before.get(&name).copied().unwrap_or((0, Soundness::Whole));
        if version != old_version {
            let after = soundness(&store, &name);
            assert!(after >= before.max(Soundness::Readable), "a write damaged {name:?}");
        }
    }
});

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    stories::samples().map(|Sample { rows, errands }| {
        [&[errands.len() as u8], errands.as_flattened(), &dump::write(&rows)].concat()
    })
}

fn versions(store: &OpenStore) -> Vec<(Name, u64)> {
    store.rows().iter().map(|(name, row)| (name.clone(), row.version)).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Soundness {
    Unreadable,
    Readable,
    /// Its log leads to its head, too.
    Whole,
}

/// Reads an operation in every way, through a tracker that has nothing in its cache.
fn soundness(store: &OpenStore, (kind, id): &Name) -> Soundness {
    match kind.as_str() {
        Order::KIND => read(&Tracker::<Order, _>::new(store), id),
        _ => read(&Tracker::<Export, _>::new(store), id),
    }
}

fn read<J: Inspected>(tracker: &Tracker<J, &OpenStore>, id: &str) -> Soundness {
    show(block_on(tracker.history(id, 0, 100)).map(|all| all.iter().for_each(inspect::entry)));
    let Ok(snapshot) = block_on(tracker.get(id)) else { return Soundness::Unreadable };
    inspect::operation(&snapshot);
    black_box(snapshot.to_string());
    let Ok(op) = block_on(tracker.get_with_history(id)) else { return Soundness::Readable };
    assert_eq!(summary(&op), summary(&snapshot));
    black_box(op.to_string());
    inspect::round_trip(&op);
    Soundness::Whole
}
