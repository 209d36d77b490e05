//! The checks of `Store`.

use alloc::{format, string::String, vec, vec::Vec};

use super::{
    failure::{Checked, same},
    sandbox::{self, noise, odd_ids},
};
use crate::{
    Action, Cause, Timestamp,
    base::{limits, named::start_within},
    store::{
        Committed::{Conflict, Written},
        Loaded, Store,
    },
};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn Store + 'a>;

pub(super) async fn loads_answer_in_the_order_asked(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    at.expect_steps("a", 0).await?;
    at.write([kind.step("a", 1), kind.step("b", 1)]).await?;
    let asked = ["b", "absent", "a", "b"];
    let expected = [kind.found("b", 1), Loaded::Missing, kind.found("a", 1), kind.found("b", 1)];
    same("the load of b, absent, a, b", store.load(kind.0, &asked).await?, expected)?;
    same("the answers to a load of no ids", store.load(kind.0, &[]).await?.len(), 0)
}

pub(super) async fn only_the_stored_version_is_replaced(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.refuse("an update of a missing operation", kind.step("a", 2)).await?;
    at.refuse("a purge of a missing operation", kind.purge("a", 2)).await?;
    for version in 1..=3 {
        at.write([kind.step("a", version)]).await?;
        same("the load after a commit", at.load("a").await?, kind.found("a", version))?;
    }
    at.refuse("a second creation", kind.step("a", 1)).await?;
    at.refuse("an update of an older version", kind.step("a", 3)).await?;
    at.refuse("an update of a future version", kind.step("a", 5)).await?;
    at.refuse("an update of a version 2^32 ahead", kind.step("a", 4 + (1 << 32))).await?;
    at.refuse("a purge of an older version", kind.purge("a", 3)).await
}

pub(super) async fn a_conflict_writes_nothing(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.write([kind.step("a", 1)]).await?;
    at.write([kind.step("a", 2)]).await?;
    for (id, version) in [("a", 1), ("a", 2), ("a", 4), ("missing", 2)] {
        let loser = kind.step_with(id, version, |write| {
            write.head = b"lost".into();
            write.values = Some(b"lost".into());
            write.log = vec![kind.row("lost", version), kind.row("lost", version + 1)];
        });
        at.refuse("a commit at another version", loser).await?;
    }
    at.refuse("a purge of an older version", kind.purge("a", 2)).await?;
    at.expect_steps("a", 2).await?;
    at.expect_steps("missing", 0).await?;
    at.write([kind.step("a", 3)]).await?;
    at.expect_steps("a", 3).await
}

pub(super) async fn a_conflict_does_not_stop_a_batch(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    at.write([]).await?;
    at.write(["taken", "moved", "stale", "purged", "kept"].map(|id| kind.step(id, 1))).await?;
    let (batch, expected): (Vec<_>, Vec<_>) = [
        (kind.step("taken", 1), Conflict),
        (kind.step("new", 1), Written),
        (kind.step("stale", 3), Conflict),
        (kind.step("moved", 2), Written),
        (kind.purge("purged", 2), Written),
        (kind.purge("kept", 3), Conflict),
        (kind.step("absent", 2), Conflict),
    ]
    .into_iter()
    .unzip();
    same("the answers to a mixed batch", store.commit(batch).await?, expected)?;
    let versions =
        [("taken", 1), ("new", 1), ("stale", 1), ("moved", 2), ("kept", 1), ("absent", 0)];
    for (id, version) in versions {
        at.expect_steps(id, version).await?;
    }
    at.expect_purged("purged").await
}

pub(super) async fn large_batches_are_whole(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let ids: Vec<String> = (0..300).rev().map(|n| format!("op-{n}")).collect();
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    for version in 1..=2 {
        at.write(ids.iter().map(|id| kind.step(id, version)).collect::<Vec<_>>()).await?;
    }
    let expected: Vec<_> = ids.iter().map(|id| kind.found(id, 2)).collect();
    same("the load of 300 ids", store.load(kind.0, &ids).await?, expected)?;
    at.expect_steps("op-0", 2).await?;
    at.expect_steps("op-299", 2).await
}

pub(super) async fn values_stay_until_they_change(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    let mut values = Vec::new();
    let writes = [Some("first"), None, Some("second"), None, Some(""), None];
    for (version, written) in (1..).zip(writes) {
        let written = written.map(Vec::from);
        values = written.clone().unwrap_or(values);
        // Two at once, because a store may take another path for a batch.
        let ids: &[&str] = &["a", "b", "alone"];
        let step = |id: &&str| kind.step_with(id, version, |write| write.values = written.clone());
        for batch in ids.chunks(2) {
            at.write(batch.iter().map(step).collect::<Vec<_>>()).await?;
        }
        for id in ids {
            let head = kind.bytes("head", id, version);
            let expected = Loaded::Found { version, head, values: values.clone() };
            same("the load after values were written or left", at.load(id).await?, expected)?;
        }
    }
    Ok(())
}

pub(super) async fn any_bytes_come_back(at: Sandbox<'_>) -> Checked {
    let large = (noise(70_000), noise(1 << 20), noise(70_001));
    let zeros = (vec![0], vec![0; 3], vec![0; 2]);
    for (id, (head, values, row)) in [("large", large), ("zeros", zeros)] {
        let commit = at.kind.step_with(id, 1, |write| {
            write.head = head.clone();
            write.values = Some(values.clone());
            write.log.iter_mut().for_each(|entry| entry.bytes = row.clone());
        });
        at.write([commit]).await?;
        let expected = Loaded::Found { version: 1, head, values };
        same(&format!("the load of {id:?}"), at.load(id).await?, expected)?;
        same(&format!("the log of {id:?}"), at.log(id).await?, [row])?;
    }
    Ok(())
}

pub(super) async fn logs_are_paged_in_order(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let rows: Vec<_> = (1..=300).map(|number| kind.row("a", number)).collect();
    for (version, part) in (1..).zip([0..1, 1..1, 1..299, 299..299, 299..300]) {
        at.write([kind.step_with("a", version, |write| write.log = rows[part].into())]).await?;
    }
    at.write([kind.step("ab", 1)]).await?;
    let pages = [(0, 1), (0, 0), (8, 5), (250, 20), (295, 50), (300, 5), (1, usize::MAX)];
    for (after, limit) in pages.into_iter().chain([(u64::MAX, usize::MAX)]) {
        let page = rows.iter().filter(|row| row.number > after).take(limit);
        let expected: Vec<_> = page.map(|row| row.bytes()).collect();
        let what = format!("up to {limit} of 300 log rows after {after}");
        same(&what, store.log(kind.0, "a", after, limit).await?, expected)?;
    }
    Ok(())
}

pub(super) async fn a_tombstone_matches_no_version(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.write([kind.step("a", 1), kind.step("ab", 1)]).await?;
    at.write([kind.purge("a", 2)]).await?;
    at.expect_purged("a").await?;
    for version in 1..=4 {
        at.refuse("a write over a tombstone", kind.step("a", version)).await?;
    }
    at.refuse("a second purge", kind.purge("a", 3)).await?;
    at.expect_purged("a").await?;
    at.expect_steps("ab", 1).await
}

pub(super) async fn kinds_are_kept_apart(at: Sandbox<'_>) -> Checked {
    let other = at.neighbour("a");
    // The last would share a key with the second, if kind and id were merely joined.
    at.write([at.kind.step("b", 1), other.kind.step("b", 1), at.kind.step("ab", 1)]).await?;
    at.write([other.kind.step("b", 2)]).await?;
    at.expect_steps("b", 1).await?;
    other.expect_steps("ab", 0).await?;
    at.write([at.kind.purge("b", 2)]).await?;
    other.expect_steps("b", 2).await?;
    at.expect_steps("ab", 1).await
}

pub(super) async fn any_text_is_an_id(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let ids = odd_ids();
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    let step = |id: &str, version| {
        let actor = start_within(id, limits::MAX_NAME);
        kind.step_with(id, version, |write| {
            write.projection.actor = actor.into();
            write.log.iter_mut().for_each(|row| row.actor = actor.into());
            write.references.push((format!("name {version}"), id.into()));
        })
    };
    at.write(ids.iter().map(|id| step(id, 1)).collect::<Vec<_>>()).await?;
    let expected: Vec<_> = ids.iter().map(|id| kind.found(id, 1)).collect();
    same("the load of odd ids", store.load(kind.0, &ids).await?, expected)?;
    for id in ids {
        at.write([step(id, 2)]).await?;
        at.expect_steps(id, 2).await?;
    }
    Ok(())
}

pub(super) async fn extreme_columns_are_accepted(at: Sandbox<'_>) -> Checked {
    let times = [Timestamp::MIN, Timestamp::from_unix_micros(-1), Timestamp::MAX];
    for (version, time) in (1..).zip(times) {
        let commit = at.kind.step_with("a", version, |write| {
            let columns = &mut write.projection;
            (columns.created_at, columns.changed_at, columns.updated_at) = (time, time, time);
            (columns.due_at, columns.cause) = (Some(time), Some(Cause::Unspecified));
            (columns.state_tag, columns.attempt) = (u8::MAX, u32::MAX);
            (columns.ended, columns.previous_state) = (true, Some("running"));
            for row in &mut write.log {
                (row.at, row.attempt) = (time, u32::MAX);
                (row.action, row.cause) = (Action::Cancel, Some(Cause::Unspecified));
            }
        });
        at.write([commit]).await?;
    }
    at.expect_steps("a", 3).await
}

pub(super) async fn a_session_is_the_same_store(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    at.write([kind.step("a", 1)]).await?;
    {
        // A session may hold the store's only connection, so nothing else is called meanwhile.
        let session = store.session();
        let inside = Sandbox { store: session.as_deref().map_or(store, |session| session), kind };
        inside.expect_steps("a", 1).await?;
        inside.write([kind.step("a", 2)]).await?;
        inside.refuse("a repeated commit in a session", kind.step("a", 2)).await?;
        inside.expect_steps("a", 2).await?;
        inside.write([kind.step("a", 3)]).await?;
    }
    at.expect_steps("a", 3).await
}
