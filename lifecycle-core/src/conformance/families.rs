//! The checks of a store that keeps families.

use alloc::{format, vec, vec::Vec};

use super::{
    failure::{Checked, same},
    sandbox::{self, Kind, NOW, odd_ids},
};
use crate::{
    rules::family::ParentLink,
    store::{Child, Commit, Committed, Membership, Query, Standing},
};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn Query + 'a>;

impl Kind {
    /// The link that a child has to the operation `parent` of this kind.
    pub fn link(self, parent: &str, round: u64) -> ParentLink {
        let (kind, id) = (self.0.into(), parent.into());
        ParentLink { kind, id, born_at: NOW, round, depth: 1, is_detached: false }
    }

    fn child(self, id: &str, version: u64, link: &ParentLink, standing: Standing) -> Commit {
        let membership = Membership::new(link.clone(), (standing, false));
        self.step_with(id, version, |write| write.membership = Some(membership))
    }
}

impl Sandbox<'_> {
    async fn counts(
        &self,
        parents: &[(&str, u64)],
        cap: u64,
    ) -> Checked<Vec<Vec<(Standing, u64)>>> {
        let mut counts = self.store.count_children(self.kind.0, parents, cap).await?;
        for of_one in &mut counts {
            of_one.retain(|(_, count)| *count > 0);
            of_one.sort_by_key(|(standing, _)| standing.name());
        }
        Ok(counts)
    }

    /// `counts` are in the order of their standings' names.
    async fn expect_counts(&self, counts: &[(Standing, u64)]) -> Checked {
        let has_open = counts.iter().any(|(standing, _)| *standing == Standing::Open);
        let answer = self.store.has_open_child(self.kind.0, &("p", 0)).await?;
        if has_open || counts.iter().all(|(standing, _)| *standing != Standing::Waiting) {
            same("whether a child is open", answer, has_open)?;
        }
        same("the counts of the children", self.counts(&[("p", 0)], u64::MAX).await?, [counts])
    }

    async fn parent(&self) -> Checked<ParentLink> {
        self.write([self.kind.step("p", 1)]).await?;
        Ok(self.kind.link("p", 0))
    }
}

pub(super) async fn all_commits_apply_or_none(at: Sandbox<'_>) -> Checked {
    let (link, other) = (at.parent().await?, at.neighbour("a"));
    at.write([at.kind.step("p", 2)]).await?;
    let creation = |parent_version| {
        let child = |id| other.kind.child(id, 1, &link, Standing::Open);
        vec![child("a"), at.kind.step("p", parent_version), child("z")]
    };
    let refused = at.store.commit_together(creation(2)).await?;
    same("commits of which one is stale", refused, Committed::Conflict)?;
    other.expect_steps("a", 0).await?;
    other.expect_steps("z", 0).await?;
    at.expect_counts(&[]).await?;

    same(
        "commits that all apply",
        at.store.commit_together(creation(3)).await?,
        Committed::Written,
    )?;
    let repeated = at.store.commit_together(creation(4)).await?;
    same("commits that create what exists", repeated, Committed::Conflict)?;
    at.expect_steps("p", 3).await?;
    other.expect_steps("z", 1).await?;
    at.expect_counts(&[(Standing::Open, 2)]).await
}

pub(super) async fn counts_follow_the_last_write(at: Sandbox<'_>) -> Checked {
    let (link, kind) = (at.parent().await?, at.kind);
    for (version, standing) in (1..).zip(Standing::ALL) {
        at.write([kind.child("a", version, &link, *standing)]).await?;
        at.refuse("a stale write", kind.child("a", version, &link, Standing::Open)).await?;
        at.expect_counts(&[(*standing, 1)]).await?;
    }
    at.write([kind.step("a", Standing::ALL.len() as u64 + 1)]).await?;
    at.expect_counts(&[(Standing::Waiting, 1)]).await?;

    let version = Standing::ALL.len() as u64 + 2;
    at.write([kind.child("a", version, &kind.link("p", 1), Standing::Failed)]).await?;
    let counts = at.counts(&[("p", 0), ("p", 1)], u64::MAX).await?;
    let expected: [&[_]; 2] = [&[], &[(Standing::Failed, 1)]];
    same("the counts after a child has moved to a later round", counts, expected)
}

pub(super) async fn counts_keep_parents_and_rounds_apart(at: Sandbox<'_>) -> Checked {
    let (link, kind, other) = (at.parent().await?, at.kind, at.neighbour("a"));
    at.write([kind.step("q", 1), other.kind.step("p", 1)]).await?;
    at.write(["a", "b", "c"].map(|id| kind.child(id, 1, &link, Standing::Open))).await?;
    at.write([
        other.kind.child("a", 1, &link, Standing::Failed),
        kind.child("d", 1, &kind.link("p", 1), Standing::Succeeded),
        kind.child("e", 1, &kind.link("q", 0), Standing::Unknown),
        kind.child("f", 1, &other.kind.link("p", 0), Standing::Canceled),
    ])
    .await?;
    for parent in [("q", 0), ("none", 0), ("p", 1)] {
        let answer = at.store.has_open_child(kind.0, &parent).await?;
        same("whether a child is open, beside others that are", answer, false)?;
    }
    let counts = at.counts(&[("q", 0), ("none", 0), ("p", 1), ("p", 0)], 2).await?;
    let expected: [&[_]; 4] = [
        &[(Standing::Unknown, 1)],
        &[],
        &[(Standing::Succeeded, 1)],
        &[(Standing::Failed, 1), (Standing::Open, 2)],
    ];
    same("the counts of several parents, up to 2", counts, expected)
}

pub(super) async fn children_are_paged_in_byte_order(at: Sandbox<'_>) -> Checked {
    let (link, mut expected, mut commits) = (at.parent().await?, Vec::new(), Vec::new());
    for kind in [at.neighbour("a").kind, at.neighbour("B").kind] {
        for (number, id) in (0..).zip(odd_ids()) {
            let link =
                ParentLink { round: number % 2, is_detached: number % 3 == 0, ..link.clone() };
            let is_parent = number % 5 == 0;
            let child = Child::new(kind.0.into(), id.clone(), Standing::Open);
            expected.push(child.detached(link.is_detached).with_children(is_parent));
            let membership = Membership::new(link, (Standing::Open, is_parent));
            commits.push(kind.step_with(&id, 1, |write| write.membership = Some(membership)));
        }
    }
    at.write(commits).await?;
    expected.sort_by(|a, b| (&a.kind, &a.id).cmp(&(&b.kind, &b.id)));
    let mut after = None;
    for page in expected.chunks(7).chain([&[][..]]) {
        let found = at.store.children(at.kind.0, "p", after, 7).await?;
        same(&format!("the children after {after:?}"), found, page)?;
        after = page.last().map(|child| (child.kind.as_str(), child.id.as_str()));
    }
    Ok(())
}

pub(super) async fn a_row_outlasts_its_child_and_goes_with_its_parent(at: Sandbox<'_>) -> Checked {
    let (link, kind) = (at.parent().await?, at.kind);
    at.write(["a", "b"].map(|id| kind.child(id, 1, &link, Standing::Succeeded))).await?;
    at.write([kind.purge("a", 2)]).await?;
    at.expect_counts(&[(Standing::Succeeded, 2)]).await?;
    at.write([kind.purge("p", 2)]).await?;
    at.expect_counts(&[]).await?;
    at.write([kind.child("b", 2, &link, Standing::Open)]).await?;
    at.expect_counts(&[]).await
}

pub(super) async fn an_abandoned_child_counts_as_canceled(at: Sandbox<'_>) -> Checked {
    let (link, kind) = (at.parent().await?, at.kind);
    let children = [
        ("a", Standing::Unknown),
        ("b", Standing::Succeeded),
        ("c", Standing::Open),
        ("d", Standing::Waiting),
    ];
    at.write(children.map(|(id, standing)| kind.child(id, 1, &link, standing))).await?;
    for id in ["a", "b", "d", "none"] {
        at.store.abandon_child(kind.0, id).await?;
    }
    at.expect_counts(&[(Standing::Canceled, 2), (Standing::Open, 1), (Standing::Succeeded, 1)])
        .await
}

pub(super) async fn a_recount_stays_until_it_is_cleared(at: Sandbox<'_>) -> Checked {
    let (link, kind, other) = (at.parent().await?, at.kind, at.neighbour("a").kind);
    let asking = |id, version, parent| {
        other.step_with(id, version, |write| write.recount = Some((kind.0, parent)))
    };
    let all = async || at.store.recounts(kind.0, None, usize::MAX).await;
    at.write([asking("a", 1, "p")]).await?;
    at.write([asking("a", 2, "p"), asking("b", 1, "Q")]).await?;
    at.refuse("a stale write", asking("a", 2, "p")).await?;
    let found = all().await?;
    let found: Vec<_> = found.iter().map(|(id, number)| (id.as_str(), *number)).collect();
    same(
        "the parents to recount",
        found.iter().map(|it| it.0).collect::<Vec<_>>(),
        ["Q", "p", "p"],
    )?;
    same("the recounts of another kind", at.store.recounts(other.0, None, 9).await?.len(), 0)?;
    for pair in found.windows(2) {
        let next = at.store.recounts(kind.0, Some(pair[0]), 1).await?;
        same("the next recount", next, [(pair[1].0.into(), pair[1].1)])?;
    }

    at.store.clear_recounts(kind.0, &found).await?;
    at.write([asking("a", 3, "p")]).await?;
    at.store.clear_recounts(kind.0, &found).await?;
    same("the recounts after old ones were cleared again", all().await?.len(), 1)?;
    at.write([kind.child("c", 1, &link, Standing::Open)]).await?;
    at.store.abandon_child(kind.0, "c").await?;
    same("the recounts after a child was abandoned", all().await?.len(), 2)?;
    at.write([kind.purge("p", 2)]).await?;
    same("the recounts of a purged parent", all().await?.len(), 0)
}
