//! Sound stores, from random errands. One is kept if it has something that few others have.

use std::collections::BTreeMap;

use fastrand::Rng;
use lifecycle_fuzz::script::{Step, random_step};

use crate::{
    contents::{self, Content},
    dump,
    errand::{Errand, Host, Task},
    store::{Member, OpenStore, Rows},
};

const STORIES: usize = 600;
const ERRANDS_IN_A_STORY: usize = 50;
const SEEDS_FOR_EACH_CONTENT: u32 = 4;
/// Large stores are slow to run, so there are few.
const LARGE_STORIES: usize = 3;

const AT_ONCE: u8 = 0x40;
const HOURS_LATER: u8 = 0x4a;
const BY_A_SLOW_CLOCK: u8 = 0x4e;

const START_WORK: Step = [1, 0, AT_ONCE];
const CHARGE: Step = [23, 0, AT_ONCE];
const SUCCEED: Step = [24, 0, AT_ONCE];
const DECLINE: Step = [24, 12, AT_ONCE];
const REVOKE: Step = [44, 0, AT_ONCE];
const EXPEDITE: Step = [37, 0, AT_ONCE];
const WAIT_OUT_RATE_LIMIT: Step = [10, 6, HOURS_LATER];
const LOSE_TRACK: Step = [15, 0, BY_A_SLOW_CLOCK];

/// How an export begins. Random steps seldom find the longer of these.
const EXPORT_OPENINGS: [&[Step]; 5] = [
    &[],
    &[START_WORK],
    &[START_WORK, CHARGE, DECLINE, CHARGE],
    &[START_WORK, CHARGE, SUCCEED, REVOKE],
    &[START_WORK, WAIT_OUT_RATE_LIMIT, LOSE_TRACK],
];

const NOTIFY: Step = [10, 2, AT_ONCE];
const NOTICE_DECLINED: Step = [11, 14, AT_ONCE];
const NOTICE_SENT_LATE: Step = [11, 2, HOURS_LATER];
const REVOKE_NOTICE: Step = [13, 2, AT_ONCE];

const ORDER_OPENINGS: [&[Step]; 4] =
    [&[], &[], &[NOTIFY, NOTICE_DECLINED, NOTIFY], &[NOTIFY, NOTICE_SENT_LATE, REVOKE_NOTICE]];

pub fn all() -> Vec<Vec<u8>> {
    let (mut rng, mut seeds) = (Rng::with_seed(1), Vec::new());
    // The two machines are counted apart, since each has its own code for what they share.
    let mut counts = BTreeMap::<(&str, Content), u32>::new();
    for number in 0..STORIES {
        let (store, cast) = opening(number, &mut rng);
        let (mut host, mut told) = (Host::new(&store), Vec::new());
        for _ in 0..ERRANDS_IN_A_STORY {
            let _ = host.run(random_errand(cast, &mut rng));
            let rows = store.rows().clone();
            let mut found = contents_of(&rows);
            let is_rare = |it| counts.get(it).is_none_or(|count| *count < SEEDS_FOR_EACH_CONTENT);
            if found.iter().any(|it| is_rare(it) && !told.contains(it)) {
                found.retain(|it| !told.contains(it));
                found.iter().for_each(|it| *counts.entry(*it).or_default() += 1);
                told.extend(found);
                let errands = [(); 3].map(|()| random_errand(cast, &mut rng));
                seeds.push([&[3], errands.as_flattened(), &dump::write(&rows)].concat());
            }
        }
    }
    let rows = with_named_steps();
    contents_of(&rows).into_iter().for_each(|content| *counts.entry(content).or_default() += 1);
    for wake in [EXPEDITE, START_WORK] {
        let errands =
            [Task::Step.on(Member::First, wake), Task::TakeNamedSteps.on(Member::First, [0; 3])];
        seeds.push([&[2], errands.as_flattened(), &dump::write(&rows)].concat());
    }
    let mut missing: Vec<_> = contents::wanted().collect();
    missing.retain(|wanted| counts.keys().all(|(_, content)| content != wanted));
    assert!(missing.is_empty(), "no seed has {missing:?}");
    seeds
}

fn with_named_steps() -> Rows {
    let store = OpenStore::holding(Rows::new());
    let mut host = Host::new(&store);
    for task in [Task::Create, Task::TakeNamedSteps] {
        host.run(task.on(Member::First, [0; 3])).unwrap();
    }
    store.rows().clone()
}

fn contents_of(rows: &Rows) -> Vec<(&'static str, Content)> {
    let mut found = Vec::new();
    for (member, row) in rows {
        found.extend(contents::of(row).into_iter().map(|content| (member.kind(), content)));
    }
    found
}

/// A store with one operation or a family, and who is in it.
fn opening(story: usize, rng: &mut Rng) -> (OpenStore, &'static [Member]) {
    use Member::{First, Order, Second, Third};
    let casts: [&[_]; 6] =
        [&[First], &[First], &[Order], &[First, Order], &[First, Second], &[First, Second, Third]];
    let (store, cast) = (OpenStore::holding(Rows::new()), casts[story % casts.len()]);
    let mut host = Host::new(&store);
    let mut run = |task: Task, member, step| host.run(task.on(member, step)).unwrap();
    let (eldest, is_large) = (cast[0], story < LARGE_STORIES);
    run(Task::Create, eldest, [0; 3]);
    if is_large {
        run(Task::Enlarge, eldest, [0; 3]);
    }
    let steps: &[Step] = match (eldest, is_large) {
        (Order, true) => &[],
        (Order, false) => rng.choice(ORDER_OPENINGS).unwrap(),
        (_, true) => &[START_WORK],
        (_, false) => rng.choice(EXPORT_OPENINGS).unwrap(),
    };
    steps.iter().for_each(|step| run(Task::Step, eldest, *step));
    if is_large && story > 0 {
        run(Task::RunManyEffects, eldest, [0; 3]);
    }
    for [parent, child] in cast.windows(2).map(|pair| [pair[0], pair[1]]) {
        run(Task::CreateChild, child, [0, parent as u8, 0]);
    }
    (store, cast)
}

fn random_errand(cast: &[Member], rng: &mut Rng) -> Errand {
    let task = match rng.u8(..20) {
        0 | 1 => Task::Sweep,
        2 => Task::Dismiss,
        _ => Task::Step,
    };
    task.on(*rng.choice(cast).unwrap(), random_step(rng))
}
