//! Valid inputs in every layout, from operations that random scripts have driven.

use fastrand::Rng;
use lifecycle_core::{
    By, Operation, Tracker, block_on,
    store::{KeyValueStore, Loaded, Store},
};
use lifecycle_fuzz::{
    jobs::{Article, Export},
    script::{START, Scripted, Step},
};

use crate::layout::{ID, Layout, OneCell, SEPARATOR, before_the_job};

pub fn all() -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(1);
    let mut seeds = Vec::new();
    for number in 0..200 {
        let is_own_machine = number % 10 == 0;
        let stored = if is_own_machine { stored::<Article> } else { stored::<Export> };
        for (layout, bytes) in stored(&mut rng) {
            let header = [(layout as u8) << 1 | u8::from(is_own_machine), 2];
            seeds.push([&header[..], &step(&mut rng), &step(&mut rng), &bytes].concat());
        }
    }
    seeds
}

fn step(rng: &mut Rng) -> Step {
    // The times at the end of the range would leave the rest of a script no time to pass.
    [rng.u8(..), rng.u8(..), rng.u8(..) & 0xf0 | rng.u8(..13)]
}

fn stored<J: Scripted>(rng: &mut Rng) -> [(Layout, Vec<u8>); 5] {
    let mut op: Operation<J> = J::sample().accept(ID, By::new("api").at(START)).unwrap().erase();
    let (mut claim, is_long) = (None, rng.bool());
    for _ in 0..if is_long { 60 } else { 15 } {
        let mut next = op.clone();
        let is_applied = J::run(&mut next, step(rng), &mut claim).is_ok();
        // Most endings are passed over, or few operations would get far.
        if is_applied && (!next.is_final() || rng.u8(..8) == 0) {
            op = next;
        }
    }

    let tracker = Tracker::<J, _>::new(KeyValueStore::new(OneCell::default()));
    block_on(tracker.insert(op.clone())).unwrap();
    assert_eq!(
        block_on(tracker.get_with_history(ID)).unwrap().to_bytes().unwrap(),
        op.to_bytes().unwrap()
    );
    let store = tracker.store();
    let Some(Loaded::Found { head, values, .. }) =
        block_on(store.load(J::KIND, &[ID])).unwrap().pop()
    else {
        panic!("the operation was just inserted");
    };
    let rows = block_on(store.log(J::KIND, ID, 0, if is_long { 0 } else { 100 })).unwrap();
    let parts: Vec<_> = [head, values].into_iter().chain(rows).map(unsealed).collect();

    if is_long {
        op.cap_history(2);
    }
    [
        (Layout::Raw, op.to_bytes().unwrap()),
        (Layout::Operation, unsealed(op.to_bytes().unwrap())),
        (Layout::Value, job_value::<J>()),
        (Layout::Parts, parts.join(&SEPARATOR)),
        (Layout::Cell, unsealed(store.database().bytes().unwrap())),
    ]
}

fn job_value<J: Scripted>() -> Vec<u8> {
    let op = J::sample().accept(ID, By::new("api").at(lifecycle_core::Timestamp::MIN)).unwrap();
    let frame = unsealed(op.to_bytes().unwrap());
    let prefixed = frame.strip_prefix(&before_the_job(J::KIND)[..]).unwrap();
    prefixed.splitn(2, |byte| *byte < 0x80).nth(1).unwrap().to_vec()
}

fn unsealed(mut frame: Vec<u8>) -> Vec<u8> {
    frame.truncate(frame.len() - 4);
    frame
}
