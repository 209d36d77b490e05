//! Damages a store that keeps blobs and families. Whatever a tracker can still read must survive
//! being read, driven and written again.
//!
//! An input is a count of errands, the errands, and then the store as [`dump`] lays it out.
#![no_main]

mod contents;
mod dump;
mod errand;
mod seeds;
mod store;
#[path = "../../../tests/support/wrapper.rs"]
mod wrapper;

use std::hint::black_box;

use errand::{Errand, Host};
use libfuzzer_sys::fuzz_target;
use lifecycle_core::{Tracker, block_on};
use lifecycle_fuzz::{
    inspect::{self, Inspected, show, summary},
    jobs::{Export, Order},
};
use store::{Member, OpenStore};

fuzz_target!(init: lifecycle_fuzz::seed("stored", seeds::all()), |input: &[u8]| {
    let [count, rest @ ..] = input else { return };
    let length = usize::from(count % 8) * size_of::<Errand>();
    let Some((errands, rest)) = rest.split_at_checked(length) else { return };
    let Some(rows) = dump::read(rest) else { return };
    let store = OpenStore::holding(rows);

    let before = Member::ALL.map(|member| (store.version(member), soundness(&store, member)));
    let mut host = Host::new(&store);
    errands.as_chunks().0.iter().for_each(|errand| show(host.run(*errand)));
    for (member, (version, before)) in Member::ALL.into_iter().zip(before) {
        if store.version(member).is_some_and(|now| Some(now) != version) {
            let after = soundness(&store, member);
            assert!(after >= before.max(Soundness::Readable), "a write damaged {member:?}");
        }
    }
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Soundness {
    Unreadable,
    Readable,
    /// Its log leads to its head, too.
    Whole,
}

/// Reads an operation in every way, through a tracker that has nothing in its cache.
fn soundness(store: &OpenStore, member: Member) -> Soundness {
    match member {
        _ if store.version(member).is_none() => Soundness::Unreadable,
        Member::Order => read(&Tracker::<Order, _>::new(store), member.id()),
        _ => read(&Tracker::<Export, _>::new(store), member.id()),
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
