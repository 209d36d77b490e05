//! Sound databases, which between them have every sort of key in docs/reference/format-ordered.md.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use lifecycle_fuzz::{
    host::{Member, Task},
    stories,
};

use crate::{
    Event, World,
    database::{Database, Keys},
    dump::{self, LAYOUT},
    mail::Chore,
};

const STORIES: usize = 80;
const SEEDS_FOR_EACH_SORT: u32 = 6;

/// A key's letter, and the byte that tells it from others with that letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Key(char),
    Index(char),
    OfOperation(u8),
    Record(u8),
    /// Of a value that has several.
    Piece(char),
}

fn wanted() -> impl Iterator<Item = Sort> {
    ("krctlbwsadz".chars().map(Sort::Key))
        .chain("ascpefxrd".chars().map(Sort::Index))
        .chain((0..=8).map(Sort::OfOperation))
        .chain((0..=2).map(Sort::Record))
        .chain("ob".chars().map(Sort::Piece))
}

fn sorts_in(keys: &Keys) -> BTreeSet<Sort> {
    let after_name = |bytes: &[u8]| bytes.splitn(2, |byte| *byte == 0).nth(1).unwrap().to_vec();
    let mut sorts = BTreeSet::new();
    for (key, value) in keys {
        let rest = after_name(&key[LAYOUT.len()..]);
        let letter = char::from(rest[0]);
        let sort = match letter {
            'i' => Sort::Index(rest[1].into()),
            'o' => Sort::OfOperation(after_name(&rest)[0]),
            _ => Sort::Key(letter),
        };
        if sort == Sort::OfOperation(0) {
            let (_stamp, sort) = postcard::from_bytes::<(u64, u8)>(&value[2..]).unwrap();
            sorts.insert(Sort::Record(sort));
        }
        sorts.insert(sort);
        sorts.extend(key.ends_with(b"\xff\xff\xff\xfe").then_some(Sort::Piece(letter)));
    }
    sorts
}

pub fn all() -> Vec<Vec<u8>> {
    let (mut rng, mut seeds, mut counts) = (Rng::with_seed(1), Vec::new(), BTreeMap::new());
    let ending = [Task::Search, Task::CheckHealth, Task::PurgeEnded, Task::DropTombstones]
        .map(|task| task.on(Member::First, [0; 3]));
    let of_host = stories::all().into_iter().take(STORIES);
    let of_host = of_host.map(|it| it.into_iter().chain(ending).map(Event::Errand).collect());
    for story in of_host.chain(mail_stories()) {
        let (mut world, mut told) = (World::new(Database::with_journal()), BTreeSet::new());
        for (place, event) in story.iter().enumerate() {
            world.undergo(*event);
            for keys in world.database.take_journal() {
                let found = &sorts_in(&keys) - &told;
                if found.iter().any(|it| counts.get(it) < Some(&SEEDS_FOR_EACH_SORT)) {
                    found.iter().for_each(|it| *counts.entry(*it).or_default() += 1);
                    told.extend(found);
                    seeds.push(seed(&keys, &story[place + 1..], &mut rng));
                }
            }
        }
    }
    let missing: Vec<_> = wanted().filter(|sort| !counts.contains_key(sort)).collect();
    assert!(missing.is_empty(), "no seed has {missing:?}");
    seeds
}

fn seed(keys: &Keys, sequel: &[Event], rng: &mut Rng) -> Vec<u8> {
    // This one does no harm until the fuzzer changes it.
    let mishap = Event::Mishap([3, rng.u8(..), rng.u8(..), 0]);
    let events: Vec<_> =
        [&mishap].into_iter().chain(sequel).take(3).map(|it| it.to_bytes()).collect();
    [vec![rng.u8(..) & !1, events.len() as u8], events.concat(), dump::write(keys)].concat()
}

fn mail_stories() -> impl Iterator<Item = Vec<Event>> {
    use Chore::*;
    const LATER: u8 = 10;
    let post =
        |chore: Chore, which, argument, when| Event::Post([chore as u8, which, argument, when]);
    // Each has the first mail complete, and the last with a long note.
    [(Pass, 4), (Deliver, 4), (Discard, 4), (Inspect, 4), (Purge, 4), (FailToDeliver, 244)]
        .into_iter()
        .map(move |(chore, state)| {
            vec![
                post(Create, 0, 0, 0),
                post(Move, 0, state, 0),
                post(chore, 1, 1, 0),
                post(Create, 1, 0, 0),
                post(Move, 1, 2, 0),
                post(FailToDeliver, 0, 0, 1),
                post(SetAside, 0, 0, LATER),
                post(chore, 1, 1, LATER),
                post(PutBack, 1, 2, LATER),
                post(Purge, 0, 0, LATER),
                post(Deliver, 0, 0, LATER),
            ]
        })
}
