//! Sound stores to begin from. A *story* is an opening and then random errands, and a moment of one
//! is kept if it has something that few others have.

pub mod contents;
mod openings;

use std::{collections::BTreeMap, sync::Arc};

use fastrand::Rng;

use self::contents::Content;
use crate::{
    host::{Errand, Host, Member, Task},
    rows::{OpenStore, Rows},
    script::random_step,
};

const RANDOM_STORIES: usize = 300;
const RANDOM_ERRANDS: usize = 30;
const SAMPLES_OF_EACH_CONTENT: u32 = 3;
const ERRANDS_IN_A_SAMPLE: usize = 3;

/// A sound store, and errands that carry on from there.
pub struct Sample {
    pub rows: Rows,
    pub errands: Vec<Errand>,
}

/// Every opening by itself, and then small ones with random errands after them.
pub fn all() -> Vec<Vec<Errand>> {
    let (mut rng, small) = (Rng::with_seed(1), openings::small());
    let mut stories = [openings::large(), small.clone()].concat();
    for opening in small.iter().cycle().take(RANDOM_STORIES) {
        let cast: Vec<_> =
            opening.iter().map(|errand| Member::ALL[usize::from(errand[0] % 4)]).collect();
        let told = &opening[..rng.usize(1..=opening.len())];
        let rest = (0..RANDOM_ERRANDS).map(|_| random_errand(&cast, &mut rng));
        stories.push(told.iter().copied().chain(rest).collect());
    }
    stories
}

/// The errands that follow a story's `last`, with a pass of the registry if they run out.
fn sequel(story: &[Errand], last: usize) -> Vec<Errand> {
    let rest = story[last + 1..].iter().chain([&openings::LATER_PASS]);
    rest.copied().take(ERRANDS_IN_A_SAMPLE).collect()
}

/// Between them, these have all that is [wanted](contents::wanted).
pub fn samples() -> impl Iterator<Item = Sample> {
    // The two machines are counted apart, since each has its own code for what they share.
    let (mut counts, mut samples) = (BTreeMap::<(String, Content), u32>::new(), books());
    for story in all() {
        let store = OpenStore::with_journal();
        let (mut host, mut told) = (Host::new(Arc::new(store.clone())), Vec::new());
        for (place, errand) in story.iter().enumerate() {
            let _ = host.run(*errand);
            for rows in store.take_journal() {
                let mut found = contents_of(&rows);
                found.retain(|it| !told.contains(it));
                if found.iter().any(|it| counts.get(it) < Some(&SAMPLES_OF_EACH_CONTENT)) {
                    found.iter().for_each(|it| *counts.entry(it.clone()).or_default() += 1);
                    told.extend(found);
                    samples.push(Sample { rows, errands: sequel(&story, place) });
                }
            }
        }
    }
    let found: Vec<_> = samples.iter().flat_map(|it| contents_of(&it.rows)).collect();
    let mut missing: Vec<_> = contents::wanted().collect();
    missing.retain(|wanted| found.iter().all(|(_, content)| content != wanted));
    assert!(missing.is_empty(), "no seed has {missing:?}");
    samples.into_iter()
}

/// The largest operations. Their logs are left out, which would more than double them.
fn books() -> Vec<Sample> {
    let sample = |fill: fn(&Host, Member), task: Task, step| {
        let store = OpenStore::default();
        let mut host = Host::new(Arc::new(store.clone()));
        for task in [Task::Create, Task::Enlarge] {
            host.run(task.on(Member::First, [0; 3])).unwrap();
        }
        fill(&host, Member::First);
        let mut rows = store.rows().clone();
        rows.values_mut().for_each(|row| row.log.clear());
        Sample { rows, errands: vec![task.on(Member::First, step)] }
    };
    vec![
        sample(Host::fill_book_of_head, Task::Step, openings::CHARGE),
        sample(Host::fill_book_of_values, Task::Run, [1, 0, 0]),
    ]
}

fn contents_of(rows: &Rows) -> Vec<(String, Content)> {
    let mut found = Vec::new();
    for ((kind, _), row) in rows {
        found.extend(contents::of(row).into_iter().map(|content| (kind.clone(), content)));
    }
    found.sort_unstable();
    found.dedup();
    found
}

fn random_errand(cast: &[Member], rng: &mut Rng) -> Errand {
    let task = match rng.u8(..20) {
        0 | 1 => Task::Sweep,
        2 => Task::Dismiss,
        3 => Task::Run,
        4 => Task::Pass,
        5 => Task::Operate,
        _ => Task::Step,
    };
    task.on(*rng.choice(cast).unwrap(), random_step(rng))
}
