//! The checks that need several callers at once.

use alloc::{format, string::String, vec, vec::Vec};

use super::{
    crowd::{CONTENDERS, Crowd, Shared},
    failure::{Checked, Flaw, same},
    sandbox::Sandbox,
};
use crate::store::{Commit, Committed, Loaded};

pub(super) const ROUNDS: u64 = 24;

fn ids() -> impl Iterator<Item = String> {
    (0..ROUNDS).map(|round| format!("op-{round:02}"))
}

impl Sandbox<'_, Shared> {
    async fn wins(&self, commit: Commit) -> Checked<bool> {
        Ok(self.store.commit(vec![commit]).await? == [Committed::Written])
    }

    async fn version(&self, id: &str) -> Checked<u64> {
        match self.load(id).await? {
            Loaded::Found { version, .. } => Ok(version),
            other => Err(Flaw::Wrong(format!("{id:?} was written, but loads as {other:?}"))),
        }
    }
}

pub(super) async fn one_creation_wins(crowd: &Crowd<'_>) -> Checked {
    let at = crowd.sandbox();
    let kind = at.kind;
    let race = crowd.race(|store, me| async move {
        let at = Sandbox { store: &*store, kind };
        let mut won = Vec::new();
        for id in ids() {
            let mine = kind.row("contender", me as u64).bytes;
            let commit = kind.step_with(&id, 1, |write| {
                write.values = Some(mine.clone());
                write.log.iter_mut().for_each(|row| row.bytes = mine.clone());
            });
            if at.wins(commit).await? {
                won.push((id, mine));
            }
        }
        Ok(won)
    });
    let mut won = race.await?.concat();
    won.sort();
    let created: Vec<_> = won.iter().map(|(id, _)| id.clone()).collect();
    same("the creations that were written", created, ids().collect::<Vec<_>>())?;
    for (id, values) in won {
        same("the log of a contested creation", at.log(&id).await?, [values.clone()])?;
        let expected = Loaded::Found { version: 1, head: kind.bytes("head", &id, 1), values };
        same("the load of a contested creation", at.load(&id).await?, expected)?;
    }
    Ok(())
}

pub(super) async fn no_update_is_lost(crowd: &Crowd<'_>) -> Checked {
    let at = crowd.sandbox();
    let kind = at.kind;
    at.write([kind.step("a", 1)]).await?;
    let race = crowd.race(|store, _| async move {
        let at = Sandbox { store: &*store, kind };
        let mut written = Vec::new();
        for _ in 0..ROUNDS {
            let next = at.version("a").await?.saturating_add(1);
            if at.wins(kind.step("a", next)).await? {
                written.push(next);
            } else if at.version("a").await? < next {
                return Err(Flaw::Wrong(format!("version {next} conflicted, but nobody wrote it")));
            }
        }
        Ok(written)
    });
    let mut written = race.await?.concat();
    written.sort_unstable();
    let last = written.len() as u64 + 1;
    same("the versions that were written", written, (2..=last).collect::<Vec<_>>())?;
    at.expect_steps("a", last).await
}

/// Each version has one log row, so whichever is read second must not be behind the first.
pub(super) async fn head_and_log_appear_together(crowd: &Crowd<'_>) -> Checked {
    let at = crowd.sandbox();
    let kind = at.kind;
    at.write([kind.step("a", 1)]).await?;
    let race = crowd.race(|store, _| async move {
        let at = Sandbox { store: &*store, kind };
        for _ in 0..ROUNDS {
            let before = at.version("a").await?;
            let rows = at.log("a").await?.len() as u64;
            let after = at.version("a").await?;
            if !(before..=after).contains(&rows) {
                let seen =
                    format!("{rows} log rows were read between versions {before} and {after}");
                return Err(Flaw::Wrong(seen));
            }
            at.wins(kind.step("a", after.saturating_add(1))).await?;
        }
        Ok(())
    });
    race.await.map(drop)
}

/// A store that locks rows in the order given would deadlock here.
pub(super) async fn crossing_batches_finish(crowd: &Crowd<'_>) -> Checked {
    const VERSIONS: u64 = 4;
    let at = crowd.sandbox();
    let kind = at.kind;
    let race = crowd.race(|store, me| async move {
        let mut written = 0;
        for version in 1..=VERSIONS {
            let mut batch: Vec<_> = ids().map(|id| kind.step(&id, version)).collect();
            batch.rotate_left(me * ROUNDS as usize / CONTENDERS);
            if me % 2 == 1 {
                batch.reverse();
            }
            let answers = store.commit(batch).await?;
            written +=
                answers.iter().filter(|answer| **answer == Committed::Written).count() as u64;
        }
        Ok(written)
    });
    same("the commits that were written", race.await?.iter().sum::<u64>(), ROUNDS * VERSIONS)?;
    for id in ids() {
        at.expect_steps(&id, VERSIONS).await?;
    }
    Ok(())
}

pub(super) async fn a_purge_or_an_update_wins(crowd: &Crowd<'_>) -> Checked {
    let at = crowd.sandbox();
    let kind = at.kind;
    at.write(ids().map(|id| kind.step(&id, 1)).collect::<Vec<_>>()).await?;
    let race = crowd.race(|store, me| async move {
        let at = Sandbox { store: &*store, kind };
        let mut won = Vec::new();
        for (round, id) in ids().enumerate() {
            let purges = (me + round) % 2 == 0;
            if at.wins(if purges { kind.purge(&id, 2) } else { kind.step(&id, 2) }).await? {
                won.push((id, purges));
            }
        }
        Ok(won)
    });
    let mut won = race.await?.concat();
    won.sort();
    let changed: Vec<_> = won.iter().map(|(id, _)| id.clone()).collect();
    same("the purges and updates that were written", changed, ids().collect::<Vec<_>>())?;
    for (id, purged) in won {
        if purged { at.expect_purged(&id).await? } else { at.expect_steps(&id, 2).await? }
    }
    Ok(())
}
