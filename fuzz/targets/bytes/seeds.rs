//! Valid inputs in every layout, from operations that random scripts and the stories have driven.

use fastrand::Rng;
use lifecycle_core::{
    Action, By, Lifecycle, Operation, Tracker, block_on,
    store::{KeyValueStore, Loaded, Store},
};
use lifecycle_fuzz::{
    frame::unsealed,
    jobs::{Article, Export, Order},
    rows::OpenStore,
    script::{START, Scripted, random_step},
    stories::{self, Sample},
};

use crate::layout::{ID, Job, Layout, OneCell, SEPARATOR, before_the_job};

pub fn all() -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(1);
    let mut seeds = Vec::new();
    for number in 0..60 {
        let (job, layouts) = match number % 10 {
            0 => (Job::Article, stored::<Article>(&mut rng)),
            1..4 => (Job::Order, stored::<Order>(&mut rng)),
            _ => (Job::Export, stored::<Export>(&mut rng)),
        };
        seeds.extend(layouts.map(|(layout, bytes)| seed(layout, job, &bytes, &mut rng)));
    }
    for Sample { rows, .. } in stories::samples() {
        let store = OpenStore::holding(rows.clone());
        // No layout here has blobs. The `stored` target has those.
        for ((kind, id), row) in rows.into_iter().filter(|(_, row)| row.blobs.is_empty()) {
            let (job, packed) = match kind.as_str() {
                Order::KIND => (Job::Order, packed::<Order>(&store, &id)),
                _ => (Job::Export, packed::<Export>(&store, &id)),
            };
            let parts = [row.head, row.values].map(unsealed).join(&SEPARATOR);
            seeds.push(seed(Layout::Operation, job, &packed, &mut rng));
            seeds.push(seed(Layout::Parts, job, &parts, &mut rng));
        }
    }
    seeds
}

fn seed(layout: Layout, job: Job, bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let header = [(layout as u8) << 2 | job as u8, 2];
    [&header[..], &random_step(rng), &random_step(rng), bytes].concat()
}

fn packed<J: Lifecycle>(store: &OpenStore, id: &str) -> Vec<u8> {
    let op = block_on(Tracker::<J, _>::new(store).get_with_history(id)).unwrap();
    unsealed(op.to_bytes().unwrap())
}

fn stored<J: Scripted>(rng: &mut Rng) -> [(Layout, Vec<u8>); 5] {
    let mut op: Operation<J> = J::sample().accept(ID, By::new("api").at(START)).unwrap().erase();
    let (mut claim, is_long) = (None, rng.bool());
    for _ in 0..if is_long { 60 } else { 15 } {
        let mut next = op.clone();
        let is_applied = J::run(&mut next, random_step(rng), &mut claim).is_ok();
        // A key-value store keeps no parent. The `stored` target has those.
        let is_parent = next
            .history()
            .any(|entry| matches!(entry.action(), Action::Join | Action::ExpectChildren));
        // Most endings are passed over, or few operations would get far.
        if is_applied && !is_parent && (!next.is_final() || rng.u8(..8) == 0) {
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
