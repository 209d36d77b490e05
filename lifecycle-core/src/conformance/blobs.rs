//! The checks of blobs, and of commits that expect a head.

use alloc::{format, sync::Arc, vec, vec::Vec};

use super::{
    crowd::Crowd,
    failure::{Checked, Flaw, same},
    races::ROUNDS,
    sandbox::{self, Kind, noise},
};
use crate::{
    Digest,
    store::{
        Commit,
        Committed::{Conflict, Written},
        Loaded, Store,
    },
};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn Store + 'a>;

/// The blobs that the checks know of are numbered below this.
const BLOBS: u64 = 6;

/// A store checks no key, so these need not be the digests of their bytes.
fn key(number: u64) -> Digest {
    Digest::of_parts(&[&number.to_le_bytes()])
}

fn blob(number: u64) -> (Digest, Arc<[u8]>) {
    (key(number), format!("blob {number}").as_bytes().into())
}

impl Kind {
    /// A step that adds and drops the blobs with these numbers.
    pub(super) fn with_blobs(self, id: &str, version: u64, add: &[u64], drop: &[u64]) -> Commit {
        self.step_with(id, version, |write| {
            write.added_blobs = add.iter().copied().map(blob).collect();
            write.dropped_blobs = drop.iter().copied().map(key).collect();
        })
    }
}

impl<S: Store + ?Sized> sandbox::Sandbox<'_, S> {
    /// Requires that an operation has exactly these blobs.
    pub(super) async fn expect_blobs(&self, id: &str, version: u64, numbers: &[u64]) -> Checked {
        same(&format!("{id:?}"), self.load(id).await?, self.kind.found(id, version))?;
        self.expect_chosen(id, numbers).await
    }

    async fn expect_chosen(&self, id: &str, numbers: &[u64]) -> Checked {
        let asked = || (0..BLOBS).rev().chain([1]);
        let keys: Vec<_> = asked().map(key).collect();
        let expected: Vec<_> = asked().map(|n| numbers.contains(&n).then(|| blob(n).1)).collect();
        let chosen = self.store.blobs(self.kind.0, id, &keys).await?;
        same(&format!("the blobs of {id:?} by key"), chosen, expected)
    }
}

pub(super) async fn blobs_stay_until_they_are_dropped(at: Sandbox<'_>) -> Checked {
    // What each version adds, what it drops, and what is left.
    let steps: [[&[u64]; 3]; 6] = [
        [&[1, 2], &[], &[1, 2]],
        [&[], &[], &[1, 2]],
        [&[3], &[1], &[2, 3]],
        [&[3, 1], &[5], &[1, 2, 3]],
        [&[], &[1, 2, 3], &[]],
        [&[2], &[], &[2]],
    ];
    for (version, [add, drop, left]) in (1..).zip(steps) {
        // Two at once, because a store may take another path for a batch.
        let ids = ["a", "b", "alone"];
        for batch in ids.chunks(2) {
            let commits = batch.iter().map(|id| at.kind.with_blobs(id, version, add, drop));
            at.write(commits.collect::<Vec<_>>()).await?;
        }
        for id in ids {
            at.expect_blobs(id, version, left).await?;
        }
    }
    let values = Some(at.kind.bytes("values", "a", 1));
    at.write([at.kind.step_with("a", 7, |write| write.values = values)]).await?;
    at.expect_blobs("a", 7, &[2]).await
}

pub(super) async fn blobs_belong_to_one_operation(at: Sandbox<'_>) -> Checked {
    let (kind, other) = (at.kind, at.neighbour("a"));
    at.write([kind.with_blobs("a", 1, &[1, 2], &[]), kind.with_blobs("b", 1, &[1], &[])]).await?;
    at.write([other.kind.with_blobs("a", 1, &[1, 3], &[]), kind.step("c", 1)]).await?;
    at.write([kind.with_blobs("a", 2, &[], &[1, 3])]).await?;
    at.expect_blobs("a", 2, &[2]).await?;
    at.expect_blobs("b", 1, &[1]).await?;
    at.expect_blobs("c", 1, &[]).await?;
    at.expect_blobs("missing", 0, &[]).await?;
    other.expect_blobs("a", 1, &[1, 3]).await?;
    same("the answers to no keys", at.store.blobs(kind.0, "a", &[]).await?.len(), 0)
}

pub(super) async fn any_blob_comes_back(at: Sandbox<'_>) -> Checked {
    let contents = [noise(1 << 20), Vec::new(), vec![0; 3]].into_iter().chain((1..200).map(noise));
    let keys: Vec<_> = (0..202).map(|byte| Digest::from_bytes([byte; 32])).collect();
    let blobs: Vec<_> = keys.iter().copied().zip(contents.map(Arc::from)).collect();
    at.write([at.kind.step_with("a", 1, |write| write.added_blobs = blobs.clone())]).await?;
    let expected: Vec<_> = blobs.iter().map(|(_, bytes)| Some(Arc::clone(bytes))).collect();
    same("the blobs by key", at.store.blobs(at.kind.0, "a", &keys).await?, expected)
}

pub(super) async fn a_conflict_changes_no_blob(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.write([kind.with_blobs("a", 1, &[1], &[])]).await?;
    for (id, version) in [("a", 1), ("a", 3), ("missing", 2)] {
        at.refuse("a commit at another version", kind.with_blobs(id, version, &[2], &[1])).await?;
    }
    at.refuse("a purge of another version", kind.purge("a", 3)).await?;
    let batch = vec![kind.with_blobs("a", 3, &[3], &[1]), kind.step("missing", 1)];
    same("the answers to a mixed batch", at.store.commit(batch).await?, [Conflict, Written])?;
    at.expect_blobs("a", 1, &[1]).await?;
    at.expect_blobs("missing", 1, &[]).await
}

pub(super) async fn a_purge_drops_every_blob(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.write(["kept", "b", "a"].map(|id| kind.with_blobs(id, 1, &[1, 2], &[]))).await?;
    at.write([kind.purge("a", 2)]).await?;
    at.write([kind.purge("b", 2), kind.step("next", 1)]).await?;
    for id in ["a", "b"] {
        at.expect_purged(id).await?;
        at.expect_chosen(id, &[]).await?;
    }
    at.expect_blobs("next", 1, &[]).await?;
    at.expect_blobs("kept", 1, &[1, 2]).await
}

pub(super) async fn only_the_expected_head_is_replaced(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    let head = |id| kind.bytes("head", id, 1);
    at.write(["a", "b", "c"].map(|id| kind.step(id, 1))).await?;
    for wrong in [head("b"), Vec::new(), [head("a"), vec![0]].concat()] {
        let update = kind.with_blobs("a", 2, &[1], &[]).expecting_head(wrong.clone());
        at.refuse("an update of another head", update).await?;
        at.refuse("a purge of another head", kind.purge("a", 2).expecting_head(wrong)).await?;
    }
    let early = kind.step("a", 3).expecting_head(head("a"));
    at.refuse("an update of the right head at another version", early).await?;
    let batch = ["a", "b"].map(|id| kind.step(id, 2).expecting_head(head("b"))).into();
    same("the answers to a batch", at.store.commit(batch).await?, [Conflict, Written])?;
    at.expect_steps("a", 1).await?;
    at.write([kind.step("a", 2).expecting_head(head("a"))]).await?;
    at.write([kind.purge("c", 2).expecting_head(head("c"))]).await?;
    at.expect_steps("a", 2).await
}

pub(super) async fn a_session_keeps_blobs_too(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let session = store.session();
    let inside = Sandbox { store: session.as_deref().map_or(store, |session| session), kind };
    inside.write([kind.with_blobs("a", 1, &[1], &[])]).await?;
    inside.refuse("an update of another head", kind.step("a", 2).expecting_head(vec![0])).await?;
    inside.expect_blobs("a", 1, &[1]).await
}

/// Each version has one blob, with the version's number.
pub(super) async fn head_and_blobs_are_written_together(crowd: &Crowd<'_>) -> Checked {
    let at = crowd.sandbox();
    let kind = at.kind;
    at.write([kind.with_blobs("a", 1, &[1], &[])]).await?;
    let race = crowd.race(|store, _| async move {
        let at = sandbox::Sandbox { store: &*store, kind };
        for _ in 0..ROUNDS {
            let Loaded::Found { version, .. } = at.load("a").await? else {
                return Err(Flaw::Wrong("an operation was written, but is not found".into()));
            };
            let blobs = store.blobs(kind.0, "a", &[key(version)]).await?;
            if at.load("a").await? == kind.found("a", version) {
                same(&format!("the blob of version {version}"), blobs, [Some(blob(version).1)])?;
            }
            let next = version.saturating_add(1);
            store.commit(vec![kind.with_blobs("a", next, &[next], &[version])]).await?;
        }
        Ok(())
    });
    race.await.map(drop)
}
