//! The checks of `Query`.

use alloc::{format, string::String, vec, vec::Vec};
use core::time::Duration;

use super::{
    failure::{Checked, same},
    sandbox::{self, Draft, NOW, odd_ids},
};
use crate::{
    Cause, Timestamp,
    base::limits,
    store::{Condition, Order, Plan, Query},
};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn Query + 'a>;

const MICROSECOND: Duration = Duration::from_micros(1);

fn reference(name: &str, value: &str) -> Condition {
    Condition::Reference { name: name.into(), value: value.into() }
}

fn in_state(tag: u8) -> Condition {
    Condition::States(vec![tag])
}

/// Each condition that only an operation written with [`mark`] satisfies.
fn marks() -> [Condition; 5] {
    [
        in_state(200),
        Condition::Cause(Cause::Expired),
        Condition::UnsettledEffects,
        Condition::Flagged,
        reference("order", "7"),
    ]
}

fn mark(write: &mut Draft) {
    write.projection.state_tag = 200;
    write.projection.cause = Some(Cause::Expired);
    write.projection.unsettled_effects = true;
    write.projection.flagged = true;
    write.projection.due_at = Some(NOW);
    write.references.push(("order".into(), "7".into()));
}

impl Sandbox<'_> {
    /// Every operation here was created at the same time, so the ids decide the order.
    async fn expect_selected(&self, conditions: &[Condition], ids: &[&str]) -> Checked {
        self.expect_found(conditions, ids.iter().map(|id| (NOW, (*id).into())).collect()).await
    }

    async fn expect_due(&self, until: Timestamp, ids: &[&str]) -> Checked {
        let due = self.store.due(self.kind.0, until, None, usize::MAX).await?;
        let due: Vec<String> = due.into_iter().map(|(_, id)| id).collect();
        same(&format!("the ids due by {until}"), due, ids)
    }

    async fn expect_marked(&self, ids: &[&str]) -> Checked {
        self.expect_selected(&[], ids).await?;
        for condition in marks() {
            self.expect_selected(&[condition], ids).await?;
        }
        self.expect_due(Timestamp::MAX, ids).await
    }
}

pub(super) async fn ids_are_paged_in_byte_order(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let mut ids = odd_ids();
    at.write(ids.iter().map(|id| kind.step_with(id, 1, mark)).collect::<Vec<_>>()).await?;
    ids.sort();
    // The key to go on from need not be an id.
    let keys = ids.iter().map(|id| Some(id.as_str())).chain([None, Some(""), Some("aa")]);
    for condition in marks().map(Some).into_iter().chain([None]) {
        for after in keys.clone() {
            let page = ids.iter().filter(|id| Some(id.as_str()) > after).take(3);
            let page: Vec<_> = page.map(|id| (NOW, id.clone())).collect();
            for plan in
                Plan::choices(condition.as_slice(), Order::Oldest, after.map(|id| (NOW, id)))
            {
                same(
                    &format!("up to 3 of {plan:?}"),
                    store.search(kind.0, &plan, 3).await?,
                    &page[..],
                )?;
                same("the ids in a page of none", store.search(kind.0, &plan, 0).await?.len(), 0)?;
            }
        }
    }
    Ok(())
}

pub(super) async fn indexes_follow_the_last_write(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.expect_marked(&[]).await?;
    at.write([kind.step("a", 1), kind.step("b", 1), kind.step_with("c", 1, mark)]).await?;
    at.expect_selected(&[in_state(0)], &["a", "b"]).await?;
    at.write([kind.step_with("a", 2, mark)]).await?;
    at.write([kind.step("c", 2)]).await?;
    at.expect_selected(&[], &["a", "b", "c"]).await?;
    at.expect_selected(&[in_state(0)], &["b", "c"]).await?;
    at.expect_selected(&[in_state(200)], &["a"]).await?;
    at.expect_selected(&[Condition::UnsettledEffects], &["a"]).await?;
    at.expect_selected(&[Condition::Cause(Cause::Expired)], &["a"]).await?;

    for (version, &cause) in (3..).zip(Cause::ALL) {
        let commit = kind.step_with("a", version, |write| write.projection.cause = Some(cause));
        at.write([commit]).await?;
        for &asked in Cause::ALL {
            at.expect_selected(
                &[Condition::Cause(asked)],
                if asked == cause { &["a"] } else { &[] },
            )
            .await?;
        }
    }
    Ok(())
}

pub(super) async fn references_add_up_and_match_exactly(at: Sandbox<'_>) -> Checked {
    let link = |id: &str, version, pairs: &[(&str, &str)]| {
        let pairs = pairs.iter().map(|&(name, value)| (name.into(), value.into()));
        at.kind.step_with(id, version, |write| write.references.extend(pairs))
    };
    at.write([link("a", 1, &[("x", "1"), ("y", "2")]), link("b", 1, &[("x", "1")])]).await?;
    at.write([link("a", 2, &[("x", "2"), ("xy", "z")])]).await?;
    at.write([link("a", 3, &[])]).await?;
    let expected: [(_, _, &[&str]); 6] = [
        ("x", "1", &["a", "b"]),
        ("x", "2", &["a"]),
        ("y", "2", &["a"]),
        ("y", "1", &[]),
        ("x", "yz", &[]),
        ("X", "1", &[]),
    ];
    for (name, value, ids) in expected {
        at.expect_selected(&[reference(name, value)], ids).await?;
    }

    let (name, ids) = (&"n".repeat(limits::MAX_NAME), odd_ids());
    let odd = at.neighbour("-odd");
    let linked = |id: &String| {
        odd.kind.step_with(id, 1, |write| write.references = vec![(name.clone(), id.clone())])
    };
    odd.write(ids.iter().map(linked).collect::<Vec<_>>()).await?;
    for id in &ids {
        odd.expect_selected(&[reference(name, id)], &[id]).await?;
    }
    Ok(())
}

pub(super) async fn due_times_are_paged_in_order(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let before_1970 = Timestamp::UNIX_EPOCH - MICROSECOND;
    let times = [NOW, Timestamp::MAX, NOW + MICROSECOND, Timestamp::MIN, before_1970];
    let mut all: Vec<_> = times.into_iter().cycle().zip(odd_ids()).collect();
    let create = |(time, id): &(Timestamp, String)| {
        kind.step_with(id, 1, |write| write.projection.due_at = Some(*time))
    };
    at.write(all.iter().map(create).chain([kind.step("never", 1)]).collect::<Vec<_>>()).await?;
    all.sort();

    let keys = all.iter().map(|(time, id)| Some((*time, id.as_str())));
    let pages = keys.map(|after| (Timestamp::MAX, after, 3));
    let wholes = times.map(|until| (until, None, usize::MAX));
    for (until, after, limit) in pages.chain(wholes).chain([(NOW, Some((NOW, "aa")), 50)]) {
        let page = all.iter().filter(|(time, id)| *time <= until && Some((*time, &**id)) > after);
        let expected: Vec<_> = page.take(limit).cloned().collect();
        let what = format!("up to {limit} due by {until} after {after:?}");
        same(&what, store.due(kind.0, until, after, limit).await?, expected)?;
    }
    same("the rows in a page of none", store.due(kind.0, NOW, None, 0).await?.len(), 0)
}

pub(super) async fn due_times_follow_the_last_write(at: Sandbox<'_>) -> Checked {
    let due = |version, time| at.kind.step_with("a", version, |w| w.projection.due_at = time);
    at.write([due(1, Some(NOW))]).await?;
    at.expect_due(NOW, &["a"]).await?;
    at.write([due(2, Some(NOW + MICROSECOND))]).await?;
    at.expect_due(NOW, &[]).await?;
    at.expect_due(Timestamp::MAX, &["a"]).await?;
    at.write([due(3, None)]).await?;
    at.expect_due(Timestamp::MAX, &[]).await
}

pub(super) async fn a_conflict_changes_no_index(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.write([kind.step("plain", 1), kind.step_with("marked", 1, mark)]).await?;
    for (id, version) in [("plain", 1), ("plain", 3), ("missing", 2)] {
        at.refuse("a commit at another version", kind.step_with(id, version, mark)).await?;
    }
    at.refuse("a purge at another version", kind.purge("marked", 3)).await?;
    at.expect_selected(&[], &["marked", "plain"]).await?;
    for condition in marks() {
        at.expect_selected(&[condition], &["marked"]).await?;
    }
    at.expect_due(Timestamp::MAX, &["marked"]).await
}

pub(super) async fn purged_operations_are_not_found(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.write(["a", "b", "c", "d"].map(|id| kind.step_with(id, 1, mark))).await?;
    at.write([kind.purge("a", 2)]).await?;
    at.write([kind.purge("b", 2), kind.purge("d", 2)]).await?;
    at.expect_marked(&["c"]).await?;
    at.expect_selected(&[in_state(0)], &[]).await
}

pub(super) async fn queries_keep_kinds_apart(at: Sandbox<'_>) -> Checked {
    let other = at.neighbour("a");
    at.write(["a", "b"].map(|id| at.kind.step_with(id, 1, mark))).await?;
    at.write(["b", "c"].map(|id| other.kind.step_with(id, 1, mark))).await?;
    at.expect_marked(&["a", "b"]).await?;
    at.write([at.kind.purge("b", 2)]).await?;
    other.expect_marked(&["b", "c"]).await
}
