//! Damages the keys and values of an ordered database. Every call must end, the store must keep its
//! side of the database's contract, and operations that no damaged key names must come to no harm.
//!
//! An input is a byte for the database's limits and the [`bystander`]'s trial, a count of [`Event`]s,
//! the events, and then the database as [`dump`] lays it out.
#![no_main]

mod bystander;
mod database;
mod dump;
mod mail;
#[path = "../../../tests/support/map.rs"]
mod map;
mod seeds;

use std::sync::Arc;

use database::{Database, LIMITS};
use libfuzzer_sys::fuzz_target;
use lifecycle_core::store::OrderedStore;
use lifecycle_fuzz::{
    host::{AnyStore, Errand, Host},
    inspect::show,
    script::pick,
};
use mail::PostOffice;

fuzz_target!(init: lifecycle_fuzz::seed("ordered", seeds::all()), |input: &[u8]| {
    let [mode, count, rest @ ..] = input else { return };
    let Some((events, rest)) = rest.split_at_checked(usize::from(count % 8) * 5) else { return };
    let limits = pick(&LIMITS, *mode);
    let Some(keys) = dump::read(rest, limits).filter(bystander::is_stranger_to) else { return };
    let mut world = World::new(Database::holding(keys, limits));

    let bystander = bystander::arrive(&world);
    events.as_chunks().0.iter().for_each(|event| world.undergo(Event::from(*event)));
    if let Some(bystander) = bystander {
        bystander.check(&world, mode >> 1);
    }
});

#[derive(Clone, Copy)]
enum Event {
    Errand(Errand),
    Post(Errand),
    /// Damage while the host runs, and remembers what was there.
    Mishap([u8; 4]),
}

impl From<[u8; 5]> for Event {
    fn from([sort, rest @ ..]: [u8; 5]) -> Self {
        pick(&[Self::Errand, Self::Post, Self::Mishap, Self::Errand], sort)(rest)
    }
}

impl Event {
    fn to_bytes(self) -> Vec<u8> {
        let (sort, rest) = match self {
            Self::Errand(rest) => (0, rest),
            Self::Post(rest) => (1, rest),
            Self::Mishap(rest) => (2, rest),
        };
        [&[sort][..], &rest].concat()
    }
}

struct World {
    database: Database,
    host: Host,
    post: PostOffice,
}

impl World {
    fn new(database: Database) -> Self {
        let store: AnyStore = Arc::new(OrderedStore::new(database.clone()));
        let host = Host::new(store.clone());
        Self { database, post: PostOffice::new(store, host.clock()), host }
    }

    fn undergo(&mut self, event: Event) {
        match event {
            Event::Errand(errand) => show(self.host.run(errand)),
            Event::Post(errand) => show(self.post.run(errand)),
            Event::Mishap(mishap) => self.database.suffer(mishap),
        }
    }
}
