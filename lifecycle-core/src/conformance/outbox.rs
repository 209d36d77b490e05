//! The checks of `Outbox`.

use alloc::{vec, vec::Vec};

use super::{
    QueryAndOutbox,
    failure::{Checked, same},
    sandbox::{self, NOW, odd_ids},
};
use crate::store::{Commit, LogRow, Pending, Sender, Settlement, Verdict};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn QueryAndOutbox + 'a>;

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
        let (_, mut waiting) = self.waiting().await?;
        waiting.sort_by(|a, b| (a.id(), a.number()).cmp(&(b.id(), b.number())));
        same("the waiting rows", waiting, expected)
    }

    /// Takes every row, under a lease that ends at once.
    async fn waiting(&self) -> Checked<(Sender, Vec<Pending>)> {
        let (mut sender, mut all) = (Sender::new(NOW, NOW), Vec::new());
        loop {
            let rows = self.next_rows(&mut sender, 1000).await?;
            if rows.is_empty() {
                return Ok((sender, all));
            }
            all.extend(rows);
        }
    }

    /// Gives a verdict on an operation's first waiting row.
    pub(super) async fn settle_first(&self, id: &str, verdict: Verdict) -> Checked {
        let (sender, rows) = self.waiting().await?;
        let first = rows.iter().filter(|row| row.id() == id).min_by_key(|row| row.number());
        let settlements = Vec::from_iter(first.map(|row| Settlement::new(row, verdict)));
        let held = self.store.settle(self.kind.0, &sender, settlements).await?;
        same("whether a row that was just leased is held", held, vec![true])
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
    // A lease takes nothing away.
    at.expect_waiting(&[("a", 3), ("c", 1)]).await
}

pub(super) async fn any_text_names_a_row(at: Sandbox<'_>) -> Checked {
    let ids = odd_ids();
    at.write(ids.iter().map(|id| at.notifying(id, 1, [1])).collect::<Vec<_>>()).await?;
    at.write([at.notifying("a", 2, 2..=12)]).await?;
    let firsts = ids.iter().map(|id| (id.as_str(), 1));
    let mut all: Vec<_> = firsts.chain((2..=12).map(|number| ("a", number))).collect();
    all.sort_unstable();
    at.expect_waiting(&all).await
}

pub(super) async fn sending_removes_one_row(at: Sandbox<'_>) -> Checked {
    let other = at.neighbour("a");
    at.write([at.notifying("%", 1, 1..=3), at.notifying("b", 1, 1..=2)]).await?;
    at.write([other.notifying("%", 1, 1..=2)]).await?;
    at.settle_first("%", Verdict::Sent).await?;
    at.expect_waiting(&[("%", 2), ("%", 3), ("b", 1), ("b", 2)]).await?;
    other.expect_waiting(&[("%", 1), ("%", 2)]).await?;
    same("the log rows after a send", at.log("%").await?.len(), 3)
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
    at.settle_first("a", Verdict::Sent).await?;
    at.expect_waiting(&[("a", 2)]).await
}
