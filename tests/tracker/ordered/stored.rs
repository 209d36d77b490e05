//! Keys that are old, newer, damaged or somebody else's.

use std::{collections::BTreeMap, time::Duration};

use lifecycle_core::{
    ErrorKind, Join, ManualClock, Parent, Registry, Search, State, Timestamp, Tracker,
    store::{Limits, OrderedStore, Query},
};

use super::jobs::*;
use crate::{
    map::{Map, TIGHT},
    rig::{START, delivered, refusal},
};

/// Written once in layout 1, and never again.
///
/// The film `saga` has joined its children `scene-1`, which completed, and `scene-2`, which is running.
/// `epic` is a job of 40,000 bytes with the reference reel = 7, and `flop` was purged. The mails
/// `letter` and `parcel` were created; sending the first was set aside, and the second is backing off.
fn fixture() -> Map {
    let map = Map::new(Limits { value_bytes: 16_384, ..TIGHT });
    let bytes = include_bytes!("../../fixtures/ordered-layout-1.bin");
    map.contents().keys = postcard::from_bytes::<BTreeMap<Vec<u8>, Vec<u8>>>(bytes).unwrap();
    map
}

fn mails_next_day(map: &Map) -> Tracker<Mail, OrderedStore<Map>> {
    host(map).with_clock(ManualClock::new(START + Duration::from_secs(86_400)))
}

async fn ids(map: &Map, search: Search) -> Vec<String> {
    let page = films(map).search(&search, None, 9).await.unwrap();
    page.operations().iter().map(|op| op.id().into()).collect()
}

#[tokio::test]
async fn the_first_layout_is_read_carried_on_and_cleared_away() {
    let map = fixture();
    let films = films(&map);
    assert_eq!(ids(&map, Search::oldest()).await, ["epic", "saga", "scene-1", "scene-2"]);
    assert_eq!(ids(&map, Search::ready()).await, ["epic"]);
    assert_eq!(
        ids(&map, Search::newest().children_of::<Film>("saga")).await,
        ["scene-2", "scene-1"]
    );
    assert_eq!(films.find("reel", "7").await.unwrap().job().unwrap(), Film(text(40_000)));
    assert_eq!(films.history("scene-1", 0, 9).await.unwrap().len(), 3);
    assert_eq!(refusal(films.get("flop").await), ErrorKind::Purged);
    let due = films.due(START + Duration::from_secs(61), 9).await.unwrap();
    assert_eq!(due.operations()[0].id(), "scene-2");

    films.update("scene-2", |op| op.complete((), "worker")).await.unwrap();
    assert_eq!(films.get("saga").await.unwrap().state(), State::Completed);
    assert_eq!(delivered(&host::<Mail>(&map)).await.len(), 0);
    let mails = mails_next_day(&map);
    assert!(mails.put_back("letter", 1).await.unwrap());
    assert_eq!(delivered(&mails).await, ["letter accepted", "parcel accepted"]);

    films.update("epic", |op| op.cancel("api")).await.unwrap();
    assert_eq!(films.purge_ended(Timestamp::MAX).await.unwrap().done(), 4);
    assert_eq!(films.drop_tombstones(Timestamp::MAX).await.unwrap(), 5);
    assert_eq!(keys_of(&map, "film"), [b"lc\0\x01film\0k"]);
}

#[tokio::test]
async fn a_newer_layout_is_neither_read_nor_written() {
    let map = fixture();
    map.contents().keys.insert(b"lc\0\x02anything".into(), Vec::new());
    let before = map.contents().keys.clone();
    assert_eq!(refusal(films(&map).get("saga").await), ErrorKind::Newer);
    assert_eq!(refusal(films(&map).create("new", &Film::default(), "api").await), ErrorKind::Newer);
    assert_eq!(refusal(films(&map).sweep("sweeper").await), ErrorKind::Newer);
    assert_eq!(map.contents().keys, before);
}

#[tokio::test]
async fn a_record_with_a_newer_section_is_newer_and_is_kept() {
    let map = fixture();
    {
        let keys = &mut map.contents().keys;
        let record = keys.get_mut(&b"lc\0\x01film\0oepic\0\0"[..]).unwrap();
        record.splice(record.len() - 4.., [9, 0]);
        record.extend(crc32fast::hash(record).to_le_bytes());
    }
    let before = map.contents().keys.clone();
    assert_eq!(refusal(films(&map).update("epic", |op| op.cancel("api")).await), ErrorKind::Newer);
    assert_eq!(map.contents().keys, before);
    films(&map).get("saga").await.unwrap();
}

#[tokio::test]
async fn other_keys_are_left_alone() {
    let map = fixture();
    let theirs: [&[u8]; 6] = [b"\0", b"lc", b"lc\x01", b"lcd", b"film", b"\xff\xff"];
    map.contents().keys.extend(theirs.map(|key| (key.into(), b"theirs".into())));
    forget(&map, "epic").await;
    films(&map).health().await.unwrap();
    assert!(theirs.iter().all(|key| map.contents().keys[*key] == b"theirs"));
}

#[tokio::test]
async fn a_damaged_key_harms_only_its_own_operation() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |it| it.iter_mut().for_each(|byte| *byte ^= 0x55), |it| *it = vec![0; 9]];
    let keys = Vec::from_iter(fixture().contents().keys.keys().cloned());
    let mut noticed = 0;
    for (key, damage) in keys.iter().flat_map(|key| damages.map(|damage| (key, damage))) {
        let (map, shown) = (fixture(), key.escape_ascii());
        damage(map.contents().keys.get_mut(key).unwrap());
        let is_hit = |id: &str| keys_of(&map, id).contains(key);
        let (films, mails) = (films(&map), mails_next_day(&map));

        for (id, entries) in [("epic", 2), ("saga", 3), ("scene-1", 3), ("scene-2", 2)] {
            match films.get_with_history(id).await {
                Ok(op) => assert_eq!(op.history().count(), entries, "{shown}"),
                Err(error) => {
                    assert!(is_hit(id) && error.kind() == ErrorKind::Corrupt, "{shown}: {error}");
                    noticed += 1;
                }
            }
            assert!(
                is_hit(id) || ids(&map, Search::oldest()).await.contains(&id.into()),
                "{shown}"
            );
        }
        films.health().await.unwrap();
        let swept = films.sweep("sweeper").await.unwrap();
        assert!(swept.failures().iter().all(|(id, _)| is_hit(id)), "{shown}");
        films.create("new", &Film::default(), "api").await.unwrap();
        mails.list_set_aside(None, 9).await.unwrap();
        let is_parcel_hit = is_hit("parcel");
        let sent = mails.deliver(|_, _| async { Ok(()) }).await.unwrap();
        assert!(sent.done() == 1 || (is_parcel_hit && sent.failures().len() == 1), "{shown}");
    }
    assert!(noticed > 40, "{noticed}");
}

#[tokio::test]
async fn a_damaged_record_is_purged_with_all_its_keys_and_frees_its_parent() {
    let map = fixture();
    let films = films(&map);
    for id in ["epic", "scene-2"] {
        let record = format!("lc\0\x01film\0o{id}\0\0");
        map.contents().keys.get_mut(record.as_bytes()).unwrap().truncate(9);
        let page = films.search(&Search::oldest(), None, 9).await.unwrap();
        assert_eq!(page.unreadable()[0].0, id);
        films.purge_unreadable(id, ErrorKind::Corrupt).await.unwrap();
    }
    assert_eq!(films.sweep("sweeper").await.unwrap().failures().len(), 0);
    assert_eq!(films.get("saga").await.unwrap().state(), State::Failed);
    films.drop_tombstones(Timestamp::MAX).await.unwrap();
    assert_eq!(keys_of(&map, "epic").len(), 0);
    assert_eq!(keys_of(&map, "scene-2").len(), 2, "its row and its standing, under its parent");
}

fn damage(map: &Map, key: &str) {
    map.contents().keys.get_mut(key.as_bytes()).unwrap().truncate(3);
}

#[tokio::test]
async fn a_damaged_child_row_neither_cancels_a_detached_child_nor_keeps_its_parent() {
    let map = Map::new(TIGHT);
    let (films, parent) = (films(&map), || Parent::new::<Film>("saga"));
    films.create("saga", &Film::default(), "api").await.unwrap();
    films.update("saga", |op| op.join(Join::all_succeed(), "api")).await.unwrap();
    for (parent, id) in [(parent().detached(), "free"), (parent(), "done"), (parent(), "lost")] {
        films.create_child(&parent, id, &Film::default(), "api").await.unwrap();
    }
    films.update("done", |op| op.start("worker")).await.unwrap();
    films.update("done", |op| op.complete((), "worker")).await.unwrap();
    for id in ["free", "done", "lost"] {
        damage(&map, &format!("lc\0\x01film\0osaga\0\x06film\0{id}\0"));
    }
    damage(&map, "lc\0\x01film\0olost\0\0");
    films.purge_unreadable("lost", ErrorKind::Corrupt).await.unwrap();
    let children = *films.get("saga").await.unwrap().children().unwrap();
    assert_eq!((children.created(), children.open()), (3, 1), "only the detached one is open");

    films.update("saga", |op| op.cancel("api")).await.unwrap();
    assert_eq!(films.sweep("sweeper").await.unwrap().failures().len(), 0);
    assert_eq!(films.get("free").await.unwrap().state(), State::Accepted);
    films.update("free", |op| op.cancel("api")).await.unwrap();
    films.purge("saga").await.unwrap();
}

#[tokio::test]
async fn a_message_whose_state_is_damaged_leaves_none_of_its_pieces() {
    for is_discarded in [false, true] {
        let map = fixture();
        let under = |space: &str| {
            let start = format!("lc\0\x01mail\0{space}");
            Vec::from_iter(
                keys_of(&map, "mail").into_iter().filter(|it| it.starts_with(start.as_bytes())),
            )
        };
        assert_eq!(under("b").len(), 2);
        for last in under("b") {
            let keys = &mut map.contents().keys;
            let first = [&last[..last.len() - 1], &[0xfe]].concat();
            let piece = keys.get_mut(&last).unwrap().drain(..5).collect();
            keys.insert(first, piece);
        }
        for state in [under("s"), under("w")].concat() {
            map.contents().keys.get_mut(&state).unwrap().truncate(3);
        }
        let mails = mails_next_day(&map);
        if is_discarded {
            assert!(mails.discard("letter", 1).await.unwrap());
        } else {
            assert!(mails.put_back("letter", 1).await.unwrap());
        }
        assert_eq!(delivered(&mails).await.len(), if is_discarded { 1 } else { 2 });
        assert_eq!(under("b").len(), 0);
    }
}

#[tokio::test]
async fn a_key_with_bytes_left_over_is_passed_over() {
    let map = fixture();
    let films = films(&map);
    let litter = b"lc\0\x01film\0lflop\0".to_vec();
    map.contents().keys.insert(litter, Vec::new());
    let listing = |key: &&Vec<u8>| key.starts_with(b"lc\0\x01mail\0s") || b"ilt".contains(&key[9]);
    let listings = Vec::from_iter(map.contents().keys.keys().filter(listing).cloned());
    for key in listings {
        let keys = &mut map.contents().keys;
        keys.insert([&key[..], b"?"].concat(), keys[&key].clone());
    }
    assert_eq!(ids(&map, Search::oldest()).await, ["epic", "saga", "scene-1", "scene-2"]);
    assert_eq!(films.drop_tombstones(Timestamp::MAX).await.unwrap(), 1);
    let mails = mails_next_day(&map);
    let first = mails.list_set_aside(None, 1).await.unwrap();
    assert!(mails.list_set_aside(Some(&first[0]), 1).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_damaged_last_place_holds_up_no_message() {
    let places: [&[u8]; 3] = [b"\x7f", b"\xff", b"\xff\xff\xff\xff\xff\xff\xff\xffgone\0"];
    for place in places {
        let map = Map::new(TIGHT);
        let mails = host::<Mail>(&map);
        mails.create("letter", &Mail, "api").await.unwrap();
        map.contents().keys.insert([b"lc\0\x01mail\0a", place].concat(), Vec::new());
        mails.create("parcel", &Mail, "api").await.unwrap();
        mails.update("parcel", |op| op.start("worker")).await.unwrap();
        assert_eq!(
            delivered(&mails).await,
            ["letter accepted", "parcel accepted", "parcel running"]
        );
    }
}

#[tokio::test]
async fn an_operation_that_an_index_lists_twice_is_found_and_worked_once() {
    let map = fixture();
    let is_by_time = |key: &&Vec<u8>| key[4..].starts_with(b"film\0i") && b"rd".contains(&key[10]);
    let entries = Vec::from_iter(map.contents().keys.keys().filter(is_by_time).cloned());
    for mut earlier in entries {
        earlier[12..20].fill(0);
        map.contents().keys.insert(earlier, Vec::new());
    }
    let later = START + Duration::from_secs(61);
    assert_eq!(map.store().due("film", later, None, 9).await.unwrap().len(), 1);
    assert_eq!(ids(&map, Search::ready()).await, ["epic"]);

    let (films, mut registry) = (films(&map).with_clock(ManualClock::new(later)), Registry::new());
    registry.add(&films).unwrap().work(|_| async { Ok(()) });
    registry.run_once("upkeep", |error| panic!("{error}")).await;
    // The second had gone silent, and is taken over.
    for (id, attempt) in [("epic", 1), ("scene-2", 2)] {
        let op = films.get(id).await.unwrap();
        assert_eq!((op.state(), op.attempt()), (State::Completed, attempt));
    }
}

#[tokio::test]
async fn a_label_that_is_listed_twice_is_deleted_once() {
    let map = fixture();
    let start = b"lc\0\x01film\0oepic\0\x05".to_vec();
    let (key, list) = map
        .contents()
        .keys
        .range(start.clone()..)
        .map(|(k, v)| (k.clone(), v.clone()))
        .next()
        .unwrap();
    assert!(key.starts_with(&start));
    map.contents().keys.insert([&start[..], &[9; 8]].concat(), list);
    forget(&map, "epic").await;
    assert_eq!(keys_of(&map, "epic"), [[0; 0]; 0]);
}

#[tokio::test]
async fn a_damaged_message_with_two_alarms_is_sent_once() {
    let map = fixture();
    let first =
        |start: &[u8]| map.contents().keys.range(start.to_vec()..).next().unwrap().0.clone();
    let (state, mut alarm) = (first(b"lc\0\x01mail\0wparcel"), first(b"lc\0\x01mail\0z"));
    alarm[17] ^= 1;
    map.contents().keys.extend([(state, b"damaged".into()), (alarm, Vec::new())]);
    assert_eq!(delivered(&mails_next_day(&map)).await, ["parcel accepted"]);
}
