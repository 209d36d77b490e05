//! What calls ask of the database, however much it holds.

use std::mem;

use lifecycle_core::{ManualClock, Pause, Search, store::Limits};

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
