//! Decodes stored bytes. Whatever decodes must survive being read, driven and written again.
//!
//! An input is a mode, a count of steps, the steps, and then what the mode's `Layout` says.
#![no_main]

mod layout;
mod seeds;

use std::hint::black_box;

use layout::{ID, Job, Layout, Mode, OneCell};
use libfuzzer_sys::fuzz_target;
use lifecycle_core::{Operation, Tracker, block_on, store::KeyValueStore};
use lifecycle_fuzz::{
    inspect::{self, Inspected, show, summary},
    jobs::{Article, Export, Order},
    script::{Scripted, Step},
};

fuzz_target!(init: lifecycle_fuzz::seed("bytes", seeds::all()), |input: &[u8]| {
    let [mode, count, rest @ ..] = input else { return };
    let Some((steps, rest)) = rest.split_at_checked(usize::from(count % 16) * 3) else { return };
    let (mode, steps) = (Mode::from(*mode), steps.as_chunks().0);
    match mode.job {
        Job::Export => check::<Export>(mode.layout, rest, steps),
        Job::Article => check::<Article>(mode.layout, rest, steps),
        Job::Order => check::<Order>(mode.layout, rest, steps),
    }
});

fn check<J: Scripted + Inspected>(layout: Layout, input: &[u8], steps: &[Step]) {
    let bytes = layout.expand(J::KIND, input);
    match layout {
        Layout::Parts | Layout::Cell => check_cell::<J>(bytes, steps),
        _ => match Operation::<J>::from_bytes(&bytes) {
            Ok(op) => check_operation(op, steps),
            Err(error) => show::<()>(Err(error)),
        },
    }
}

fn check_operation<J: Scripted + Inspected>(mut op: Operation<J>, steps: &[Step]) {
    inspect::operation(&op);
    let mut claim = None;
    for step in steps {
        let before = op.to_bytes().unwrap();
        if let Err(refusal) = J::run(&mut op, *step, &mut claim) {
            assert!(op.to_bytes().unwrap() == before, "a refusal changed something: {refusal}");
        }
    }
    if !steps.is_empty() {
        inspect::operation(&op);
    }
    black_box(op.to_string());
    op.history().for_each(|entry| inspect::entry(&entry));
    inspect::round_trip(&op);
    op.cap_history(steps.len() as u64 / 2);
    inspect::round_trip(&op);
}

fn check_cell<J: Scripted + Inspected>(cell: Vec<u8>, steps: &[Step]) {
    let tracker = Tracker::<J, _>::new(KeyValueStore::new(OneCell::holding(cell)));
    match block_on(tracker.history(ID, 0, 100)) {
        Ok(entries) => entries.iter().for_each(inspect::entry),
        Err(error) => show::<()>(Err(error)),
    }
    let Ok(snapshot) = block_on(tracker.get(ID)) else { return };
    inspect::operation(&snapshot);
    black_box(snapshot.to_string());
    if let Ok(op) = block_on(tracker.get_with_history(ID)) {
        assert_eq!(summary(&op), summary(&snapshot));
        inspect::round_trip(&op);
    }
    let mut claim = None;
    for step in steps {
        show(block_on(tracker.update(ID, |op| J::run(op, *step, &mut claim))).map(drop));
    }
    inspect::operation(&block_on(tracker.get(ID)).expect("what was written reads back"));
}
