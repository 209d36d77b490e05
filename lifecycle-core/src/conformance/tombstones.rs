//! The checks of dropping tombstones.

use alloc::format;
use core::time::Duration;

use super::{
    QueryAndOutbox,
    failure::{Checked, same},
    sandbox::{self, NOW},
};
use crate::{
    Timestamp,
    store::{Condition, Order, Plan, Verdict},
};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn QueryAndOutbox + 'a>;

const MICROSECOND: Duration = Duration::from_micros(1);

impl Sandbox<'_> {
    async fn expect_dropped(&self, before: Timestamp, limit: usize, count: u64) -> Checked {
        let dropped = self.store.drop_tombstones(self.kind.0, before, limit).await?;
        same(&format!("the tombstones dropped, of up to {limit} before {before}"), dropped, count)
    }
}

pub(super) async fn old_tombstones_go_in_batches(at: Sandbox<'_>) -> Checked {
    let (kind, other) = (at.kind, at.neighbour("a"));
    // A time in 1970, which shows whether the store kept the commit's time or used its own clock.
    let then = Timestamp::from_unix_micros(1_000_001);
    at.write(["a", "b", "c", "later", "untimed", "live"].map(|id| kind.step(id, 1))).await?;
    at.write([other.kind.step("a", 1)]).await?;
    at.write([other.kind.purge("a", 2).purging_at(then)]).await?;
    at.write(["a", "b", "c"].map(|id| kind.purge(id, 2).purging_at(then))).await?;
    at.write([kind.purge("later", 2).purging_at(then + MICROSECOND)]).await?;
    at.write([kind.purge("untimed", 2)]).await?;

    at.expect_dropped(then, usize::MAX, 0).await?;
    for (limit, count) in [(0, 0), (2, 2), (2, 1), (2, 0)] {
        at.expect_dropped(then + MICROSECOND, limit, count).await?;
    }
    for id in ["a", "b", "c"] {
        at.expect_steps(id, 0).await?;
    }
    at.expect_purged("later").await?;
    at.expect_dropped(Timestamp::MAX, usize::MAX, 2).await?;
    at.expect_steps("live", 1).await?;
    other.expect_purged("a").await
}

pub(super) async fn a_freed_id_inherits_nothing(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let linked = kind.step_with("a", 1, |write| write.references.push(("x".into(), "1".into())));
    at.write([linked]).await?;
    at.write([kind.with_blobs("a", 2, &[1], &[])]).await?;
    at.write([kind.purge("a", 3).purging_at(NOW)]).await?;
    at.expect_dropped(Timestamp::MAX, 1, 1).await?;

    at.refuse("an update of what was purged", kind.step("a", 3)).await?;
    at.write([kind.step("a", 1)]).await?;
    at.expect_steps("a", 1).await?;
    at.expect_blobs("a", 1, &[]).await?;
    let linked = [Condition::Reference { name: "x".into(), value: "1".into() }];
    for plan in Plan::choices(&linked, Order::Oldest, None) {
        same(
            "the operations with the old reference",
            store.search(kind.0, &plan, 1).await?.len(),
            0,
        )?;
    }
    at.expect_dropped(Timestamp::MAX, 1, 0).await
}

pub(super) async fn undelivered_rows_keep_a_tombstone(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    at.write([kind.notifying("a", 1, 1..=2), kind.step("b", 1)]).await?;
    at.write([kind.purge("a", 2).purging_at(NOW)]).await?;
    at.write([kind.purge("b", 2).purging_at(NOW + MICROSECOND)]).await?;
    // The one that must stay is older, and must not use up the batch.
    at.expect_dropped(Timestamp::MAX, 1, 1).await?;
    at.expect_purged("a").await?;
    at.settle_first("a", Verdict::Sent).await?;
    at.expect_dropped(Timestamp::MAX, 1, 0).await?;
    at.settle_first("a", Verdict::SetAside { error: "refused".into() }).await?;
    at.expect_dropped(Timestamp::MAX, 1, 0).await?;
    store.discard(kind.0, &[("a", 2)]).await?;
    at.expect_dropped(Timestamp::MAX, 1, 1).await?;
    at.write([kind.notifying("a", 1, 1..=2)]).await
}
