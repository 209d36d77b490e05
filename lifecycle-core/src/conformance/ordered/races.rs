//! The rules that show only when several callers overlap.

use alloc::{vec, vec::Vec};

use super::Area;
use crate::{
    conformance::{
        crowd::Crowd,
        failure::{Checked, same},
    },
    store::{Ordered, Pair, Scan},
};

type Racers<'a> = Crowd<'a, dyn Ordered>;

/// Low enough that four contenders' counts fit in a byte.
const ROUNDS: u8 = 60;

fn count(found: &[Pair]) -> u8 {
    found.first().and_then(|(_, value)| value.first().copied()).unwrap_or(0)
}

/// Requires that the contenders' wins are the numbers from 1, each once.
fn each_once(what: &str, wins: Vec<Vec<u8>>) -> Checked {
    let mut wins = wins.concat();
    wins.sort_unstable();
    let last = wins.last().copied().unwrap_or(0).max(ROUNDS);
    same(what, wins, Vec::from_iter(1..=last))
}

pub async fn an_absent_key_is_created_once(crowd: &Racers<'_>) -> Checked {
    let at = Area::new(&crowd.store);
    let race = crowd.race(|_, _| {
        let at = at.clone();
        async move {
            let mut wins = Vec::new();
            for key in 1..=ROUNDS {
                let creation = at.batch(&[(&[key], None)], &[(&[key], Some(b"mine"))]);
                wins.extend(at.wins(creation).await?.then_some(key));
            }
            Ok(wins)
        }
    });
    each_once("the keys that were created", race.await?)
}

/// Each contender raises its own counter above the higher of two, expecting both to be unchanged.
async fn count_up(crowd: &Racers<'_>, own_key: fn(usize) -> u8) -> Checked {
    let at = Area::new(&crowd.store);
    at.put(&[(vec![0], vec![0]), (vec![1], vec![0])]).await?;
    let race = crowd.race(|_, me| {
        let at = at.clone();
        async move {
            let mut wins = Vec::new();
            for _ in 0..ROUNDS {
                let found = at.read(&[0, 1].map(|key| Scan::key(at.key(&[key])))).await?;
                let (a, b) = (count(&found[0]), count(&found[1]));
                let next = a.max(b).saturating_add(1);
                let batch = at.batch(
                    &[(&[0], Some(&[a])), (&[1], Some(&[b]))],
                    &[(&[own_key(me)], Some(&[next]))],
                );
                wins.extend(at.wins(batch).await?.then_some(next));
            }
            Ok(wins)
        }
    });
    each_once("the counts that were written", race.await?)
}

pub async fn a_changed_key_is_held_until_the_write(crowd: &Racers<'_>) -> Checked {
    count_up(crowd, |_| 0).await
}

/// Snapshot isolation fails this, unless the keys that are only expected are locked too.
pub async fn a_key_that_is_only_expected_is_held_too(crowd: &Racers<'_>) -> Checked {
    count_up(crowd, |me| u8::from(me % 2 == 1)).await
}

/// Writers name their keys in opposite orders, so this also finds deadlocks that are not retried.
pub async fn a_read_sees_all_of_a_batch_or_none(crowd: &Racers<'_>) -> Checked {
    let at = Area::new(&crowd.store);
    let race = crowd.race(|_, me| {
        let at = at.clone();
        async move {
            for round in 0..ROUNDS {
                let mine = [me as u8, round];
                let mut changes = [b"a", b"m", b"z"].map(|key| (&key[..], Some(&mine[..])));
                if me % 2 == 1 {
                    changes.reverse();
                }
                let wins = at.wins(at.batch(&[], &changes)).await?;
                same("whether a batch that expects nothing wins", wins, true)?;
                // Readers drift apart from the writers, so that they meet at every stage.
                for _ in 0..=me {
                    let scans =
                        [Scan::key(at.key(b"z")), at.range(b"b", b"y"), at.range(b"a", b"b")];
                    let found = at.read(&scans).await?.concat();
                    let values: Vec<_> = found.into_iter().map(|(_, value)| value).collect();
                    let alike = vec![values.first().cloned().unwrap_or_default(); 3];
                    same("three values that are always written alike", values, alike)?;
                }
            }
            Ok(())
        }
    });
    race.await.map(drop)
}
