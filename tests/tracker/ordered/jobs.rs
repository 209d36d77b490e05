//! Job types that leave every sort of key, and a way to see which keys there are.

use lifecycle_core::{Lifecycle, ManualClock, Timestamp, Tracker, store::OrderedStore};
use serde::{Deserialize, Serialize};

use crate::{map::Map, rig::START};

#[derive(Lifecycle, Serialize, Deserialize, Debug, Default, PartialEq)]
#[lifecycle(kind = "film", checkpoint = String, deadlines(silence = 60s))]
pub struct Film(pub String);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "mail", outbox)]
pub struct Mail;

/// A tracker that remembers nothing, like one on another host.
pub fn host<J: Lifecycle>(map: &Map) -> Tracker<J, OrderedStore<Map>> {
    Tracker::new(map.store()).with_clock(ManualClock::new(START))
}

pub fn films(map: &Map) -> Tracker<Film, OrderedStore<Map>> {
    host(map)
}

pub fn text(length: usize) -> String {
    (0..length).map(|n| char::from(b'a' + (n % 23) as u8)).collect()
}

/// The keys that name this id.
pub fn keys_of(map: &Map, id: &str) -> Vec<Vec<u8>> {
    let id = [id.as_bytes(), &[0]].concat();
    let names_it = |key: &&Vec<u8>| key.windows(id.len()).any(|part| part == id);
    map.contents().keys.keys().filter(names_it).cloned().collect()
}

/// Cancels and purges a film, and drops every tombstone.
pub async fn forget(map: &Map, id: &str) {
    let films = films(map);
    films.update(id, |op| op.cancel("api")).await.unwrap();
    films.purge(id).await.unwrap();
    films.drop_tombstones(Timestamp::MAX).await.unwrap();
}
