//! The checks of `Outbox`.

use alloc::{format, vec::Vec};

use super::{
    failure::{Checked, same},
    sandbox::{self, odd_ids},
};
use crate::store::{Commit, LogRow, Outbox, Pending};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn Outbox + 'a>;

impl Sandbox<'_> {
    /// The commit that writes `version` with these log rows, all marked.
    fn notifying(&self, id: &str, version: u64, numbers: impl IntoIterator<Item = u64>) -> Commit {
        self.kind.notifying(id, version, numbers)
    }

    fn pending(&self, &(id, number): &(&str, u64)) -> Pending {
        Pending::new(id.into(), number, self.kind.row(id, number).bytes)
    }

    async fn expect_waiting(&self, rows: &[(&str, u64)]) -> Checked {
        let expected: Vec<_> = rows.iter().map(|row| self.pending(row)).collect();
        same("the waiting rows", self.store.pending(self.kind.0, None, usize::MAX).await?, expected)
    }
}

pub(super) async fn only_marked_rows_wait(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    same("`Store::keeps_outbox`", at.store.keeps_outbox(), true)?;
    at.write([kind.step("a", 1)]).await?;
    at.expect_waiting(&[]).await?;
    let mixed = kind.step_with("a", 2, |write| {
        write.log.extend([LogRow { notifies: true, ..kind.row("a", 3) }, kind.row("a", 4)]);
    });
    at.write([mixed]).await?;
    at.write([kind.step("b", 1), at.notifying("c", 1, [1])]).await?;
    at.expect_waiting(&[("a", 3), ("c", 1)]).await?;
    // Reading takes nothing away.
    at.expect_waiting(&[("a", 3), ("c", 1)]).await
}

pub(super) async fn waiting_rows_are_paged_in_order(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let ids = odd_ids();
    at.write(ids.iter().map(|id| at.notifying(id, 1, [1])).collect::<Vec<_>>()).await?;
    at.write([at.notifying("a", 2, 2..=12)]).await?;
    let firsts = ids.iter().map(|id| (id.as_str(), 1));
    let mut all: Vec<_> = firsts.chain((2..=12).map(|number| ("a", number))).collect();
    all.sort_unstable();
    at.expect_waiting(&all).await?;
    for after in all.iter().copied().chain([("a", 0), ("a", u64::MAX), ("aa", 1)]) {
        let page = all.iter().filter(|row| **row > after).take(3);
        let expected: Vec<_> = page.map(|row| at.pending(row)).collect();
        let what = format!("up to 3 waiting rows after {after:?}");
        same(&what, store.pending(kind.0, Some(after), 3).await?, expected)?;
    }
    same("the rows in a page of none", store.pending(kind.0, None, 0).await?.len(), 0)
}

pub(super) async fn acknowledging_removes_one_row(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    let other = at.neighbour("a");
    at.write([at.notifying("%", 1, 1..=3), at.notifying("b", 1, 1..=2)]).await?;
    at.write([other.notifying("%", 1, 1..=2)]).await?;
    for (id, number) in [("%", 2), ("%", 2), ("%", 9), ("missing", 1)] {
        store.acknowledge(kind.0, id, number).await?;
    }
    at.expect_waiting(&[("%", 1), ("%", 3), ("b", 1), ("b", 2)]).await?;
    other.expect_waiting(&[("%", 1), ("%", 2)]).await?;
    same("the log rows after an acknowledgement", at.log("%").await?.len(), 3)
}

pub(super) async fn a_conflict_notifies_nobody(at: Sandbox<'_>) -> Checked {
    at.write([at.kind.step("a", 1)]).await?;
    for (id, version) in [("a", 1), ("a", 3), ("missing", 2)] {
        at.refuse("a commit at another version", at.notifying(id, version, [version])).await?;
    }
    at.store.commit([at.notifying("a", 1, [1, 2]), at.notifying("b", 1, [1])].into()).await?;
    at.expect_waiting(&[("b", 1)]).await
}

pub(super) async fn waiting_rows_outlive_a_purge(at: Sandbox<'_>) -> Checked {
    at.write([at.notifying("a", 1, 1..=2)]).await?;
    at.write([at.kind.purge("a", 2)]).await?;
    at.expect_waiting(&[("a", 1), ("a", 2)]).await?;
    at.store.acknowledge(at.kind.0, "a", 1).await?;
    at.expect_waiting(&[("a", 2)]).await
}
