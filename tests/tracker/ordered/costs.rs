//! What calls ask of the database, however much it holds.

use std::mem;

use lifecycle_core::{
    ErrorKind, Join, ManualClock, Parent, Pause, Search, Snapshot, store::Limits,
};

use super::jobs::*;
use crate::{
    map::{Cost, Map},
    rig::{MINUTE, START},
};

async fn cost_of<T>(map: &Map, work: impl Future<Output = T>) -> (Cost, T) {
    map.contents().cost = Cost::default();
    let answer = work.await;
    (mem::take(&mut map.contents().cost), answer)
}

#[tokio::test]
async fn a_move_is_one_read_and_one_small_write_at_any_length_of_history() {
    let map = Map::new(Limits::NONE);
    let films = films(&map);
    for (id, entries) in [("early", 10), ("later", 5000)] {
        films.create(id, &Film(text(20_000)), "api").await.unwrap();
        let grow = films
            .update(id, |op| (0..entries).try_for_each(|_| op.annotate("note", "api").map(drop)));
        grow.await.unwrap();
        let (cost, moved) = cost_of(&map, films.update(id, |op| op.start("worker"))).await;
        moved.unwrap();
        assert_eq!((cost.reads, cost.pairs_read, cost.writes), (1, 2, 1), "{id}");
        assert!(cost.keys_written <= 7 && cost.bytes_written < 500, "{id}: {cost:?}");
    }
}

#[tokio::test]
async fn searches_and_sweeps_cost_the_same_among_many() {
    let mut costs = Vec::new();
    for count in [100, 1000] {
        let map = Map::new(Limits::NONE);
        let (films, ids) = (films(&map), Vec::from_iter((0..count).map(|n| format!("{n:04}"))));
        let batch = films.update_or_create_many(
            &ids,
            |_| Film::default(),
            |n, op| match n {
                ..10 => op.pause(Pause::approval().timeout(MINUTE), "api"),
                _ => op.link("tenant", (n % 2).to_string(), "api"),
            },
            "api",
        );
        assert_eq!(batch.await.written().len(), count);
        let films = films.with_clock(ManualClock::new(START + 2 * MINUTE));
        let (cost, ()) = cost_of(&map, async {
            let of_tenant = Search::newest().reference("tenant", "1");
            assert_eq!(films.search(&of_tenant, None, 20).await.unwrap().operations().len(), 20);
            assert_eq!(
                films.search(&Search::ready(), None, 1).await.unwrap().operations().len(),
                1
            );
            assert_eq!(films.sweep("sweeper").await.unwrap().written().len(), 10);
        })
        .await;
        costs.push(cost);
    }
    assert_eq!(costs[0], costs[1]);
}

#[tokio::test]
async fn a_page_of_history_costs_the_same_however_large_its_commit_was() {
    let mut costs = Vec::new();
    for entries in [1000, 6000] {
        // Pieces are small, so that pairs measure bytes.
        let map = Map::new(Limits { value_bytes: 1000, ..Limits::NONE });
        let films = films(&map);
        films.create("a", &Film::default(), "api").await.unwrap();
        let grow = films
            .update("a", |op| (0..entries).try_for_each(|_| op.annotate("note", "api").map(drop)));
        grow.await.unwrap();
        let (cost, page) = cost_of(&map, films.history("a", 158, 100)).await;
        assert_eq!(page.unwrap().len(), 100, "the last of them begins a segment");
        assert_eq!(films.get_with_history("a").await.unwrap().history().count(), entries + 1);
        costs.push(cost.pairs_read);
    }
    assert_eq!(costs[0], costs[1]);
}

#[tokio::test]
async fn a_large_family_is_counted_in_pages() {
    let map = Map::new(Limits::NONE);
    let (films, ids) = (films(&map), Vec::from_iter((0..2200).map(|n| format!("{n:04}"))));
    films.create("saga", &Film::default(), "api").await.unwrap();
    films.update("saga", |op| op.join(Join::all_succeed(), "api")).await.unwrap();
    let parts = ids.iter().map(|id| (id.clone(), Film::default()));
    films.create_children(&Parent::new::<Film>("saga"), parts, "api").await.unwrap();
    for id in ids.iter().step_by(100) {
        films.update(id, |op| op.start("worker").map(drop)).await.unwrap();
        films.update(id, |op| op.complete((), "worker")).await.unwrap();
    }
    let (cost, saga) = cost_of(&map, films.get("saga")).await;
    let saga = saga.unwrap();
    let children = saga.children().unwrap();
    assert_eq!((children.created(), children.open()), (2200, 2178));
    assert!(cost.most_pairs_in_a_scan <= 1024, "{cost:?}");
}

#[tokio::test]
async fn purging_a_damaged_operation_whose_record_is_whole_reads_no_index() {
    let map = Map::new(Limits::NONE);
    let films = films(&map);
    for n in 0..50 {
        films.create(&n.to_string(), &Film::default(), "api").await.unwrap();
    }
    films.create("epic", &Film::default(), "api").await.unwrap();
    // A long head is kept apart from the record.
    let link = |op: &mut Snapshot<Film>, n| op.link("reel", format!("{n}{}", text(200)), "api");
    films.update("epic", |op| (0..20).try_for_each(|n| link(op, n).map(drop))).await.unwrap();
    let is_head = |key: &Vec<u8>| key.starts_with(b"lc\0\x01film\0oepic\0\x01");
    let head = keys_of(&map, "epic").into_iter().find(is_head).unwrap();
    map.contents().keys.remove(&head);
    let (cost, purged) = cost_of(&map, films.purge_unreadable("epic", ErrorKind::Corrupt)).await;
    purged.unwrap();
    assert!(cost.most_pairs_in_a_scan < 50, "{cost:?}");
    assert_eq!(keys_of(&map, "epic").len(), 2, "the tombstone and its index entry");
}
