//! The checks of searches.

use alloc::{format, string::String, vec, vec::Vec};
use core::time::Duration;

use super::{
    failure::{Checked, same},
    sandbox::{self, Draft, Kind, NOW, odd_ids},
};
use crate::{
    Action, Cause, PauseReason, State, States, Timestamp,
    store::{Commit, Condition, Membership, Order, Plan, Query, Standing},
};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn Query + 'a>;

fn time(step: usize) -> Timestamp {
    NOW + Duration::from_micros(step as u64)
}

fn reference() -> Condition {
    Condition::Reference { name: "tenant".into(), value: "acme".into() }
}

fn link(write: &mut Draft) {
    write.references.push(("tenant".into(), "acme".into()));
}

fn create_at(write: &mut Draft, time: Timestamp) {
    (write.projection.created_at, write.log[0].at) = (time, time);
}

fn put_in(write: &mut Draft, state: State) {
    (write.projection.state, write.projection.state_tag) = (state.name(), state.tag());
}

impl Kind {
    fn doing(self, id: &str, version: u64, action: Action) -> Commit {
        self.step_with(id, version, |write| write.log[0].action = action)
    }
}

impl Sandbox<'_> {
    /// Requires these, in any order, from pages in both directions and from the count, whichever
    /// index leads.
    pub(super) async fn expect_found(
        &self,
        conditions: &[Condition],
        mut expected: Vec<(Timestamp, String)>,
    ) -> Checked {
        const PAGE: usize = 9;
        expected.sort();
        for order in [Order::Oldest, Order::Newest] {
            let mut after = None;
            for page in expected.chunks(PAGE).chain([&[][..]]) {
                for plan in Plan::choices(conditions, order, after) {
                    let found = self.store.search(self.kind.0, &plan, PAGE).await?;
                    same(&format!("the page of {plan:?}"), found, page)?;
                }
                after = page.last().map(|(time, id)| (*time, id.as_str()));
            }
            expected.reverse();
        }
        for plan in Plan::choices(conditions, Order::Oldest, None) {
            let counts =
                self.store.count_by_state(self.kind.0, &plan.clone().for_counting()).await?;
            let total: u64 = counts.iter().map(|(_, count)| count).sum();
            same(&format!("the count of {plan:?}"), total, expected.len() as u64)?;
        }
        Ok(())
    }
}

pub(super) async fn pages_go_by_time_and_then_id(at: Sandbox<'_>) -> Checked {
    let all: Vec<_> = odd_ids().into_iter().enumerate().map(|(n, id)| (time(n % 3), id)).collect();
    let creation = |(created_at, id): &(Timestamp, String)| {
        at.kind.step_with(id, 1, |write| create_at(write, *created_at))
    };
    at.write(all.iter().map(creation).collect::<Vec<_>>()).await?;
    // A reference that is added later is still ordered by the operation's creation.
    let linking = |(created_at, id): &(Timestamp, String)| {
        at.kind.step_with(id, 2, |write| {
            (write.projection.created_at, write.projection.changed_at) = (*created_at, time(9));
            link(write);
        })
    };
    at.write(all.iter().map(linking).collect::<Vec<_>>()).await?;
    at.write([at.neighbour("a").kind.step_with("a", 1, link)]).await?;
    at.expect_found(&[], all.clone()).await?;
    at.expect_found(&[reference()], all).await
}

pub(super) async fn every_pair_of_conditions_combines(at: Sandbox<'_>) -> Checked {
    const COUNT: usize = 30;
    let (kind, parent) = (at.kind, at.neighbour("a").kind);
    let states = [State::Queued, State::AwaitingApproval, State::Canceled];
    let tags = vec![State::Queued.tag(), State::AwaitingApproval.tag()];
    type Finds = fn(usize) -> bool;
    let conditions: [(Condition, Finds); 11] = [
        (Condition::States(tags), |n| n % 3 < 2),
        (Condition::States(vec![State::Canceled.tag()]), |n| n % 3 == 2),
        (Condition::PauseReason(PauseReason::ExternalSystem), |n| n % 6 == 1),
        (Condition::Cause(Cause::Expired), |n| n % 6 == 2),
        (reference(), |n| n % 4 < 3),
        (Condition::Parent { kind: parent.0.into(), id: "p".into() }, |n| n % 5 < 3),
        (Condition::Created(time(4)..=time(20)), |n| (4..=20).contains(&n)),
        (Condition::Changed(time(COUNT + 8)..=Timestamp::MAX), |n| n >= 8),
        (Condition::UnsettledEffects, |n| n % 7 < 4),
        (Condition::Conflicted, |n| n % 11 < 6),
        (Condition::Flagged, |n| n % 13 < 7 && n % 3 < 2),
    ];
    let id = |n: usize| format!("op-{n}");
    let commit = |n: usize| {
        kind.step_with(&id(n), 1, |write| {
            put_in(write, states[n % 3]);
            create_at(write, time(n));
            let reasons = [PauseReason::HumanInput, PauseReason::ExternalSystem];
            let projection = &mut write.projection;
            projection.pause_reason = (n % 3 == 1).then_some(reasons[n % 2]);
            projection.cause = (n % 3 == 2).then_some([Cause::Expired, Cause::Requested][n % 2]);
            projection.changed_at = time(COUNT + n);
            projection.unsettled_effects = n % 7 < 4;
            projection.flagged = n % 13 < 7 && n % 3 < 2;
            let membership = Membership::new(parent.link("p", 0), (Standing::Open, false));
            write.membership = (n % 5 < 3).then_some(membership);
            write.log[0].action = if n % 11 < 6 { Action::Conflict } else { Action::Accept };
            if n % 4 < 3 {
                link(write);
            }
        })
    };
    at.write([parent.step("p", 1)]).await?;
    at.write((0..COUNT).map(commit).collect::<Vec<_>>()).await?;
    for (place, (first, has_first)) in conditions.iter().enumerate() {
        for (second, has_second) in &conditions[place..] {
            let found = (0..COUNT).filter(|n| has_first(*n) && has_second(*n));
            let expected = found.map(|n| (time(n), id(n))).collect();
            at.expect_found(&[first.clone(), second.clone()], expected).await?;
        }
    }
    for plan in Plan::choices(&[], Order::Oldest, None) {
        let mut counts = at.store.count_by_state(kind.0, &plan.for_counting()).await?;
        counts.retain(|(_, count)| *count > 0);
        counts.sort_unstable();
        same("the counts by state", counts, states.map(|state| (state.tag(), 10)))?;
    }
    Ok(())
}

pub(super) async fn ready_work_goes_by_when_it_became_ready(at: Sandbox<'_>) -> Checked {
    let queued = |id, ready_at| {
        at.kind.step_with(id, 1, |write| {
            put_in(write, State::Queued);
            write.projection.ready_at = Some(time(ready_at));
            link(write);
        })
    };
    at.write([queued("a", 3), queued("b", 1), queued("later", 4), queued("claimed", 2)]).await?;
    at.write([at.kind.step_with("claimed", 2, |write| put_in(write, State::Running))]).await?;
    let expected = vec![(time(1), "b".into()), (time(3), "a".into())];
    at.expect_found(&[Condition::ReadyBy(time(3))], expected.clone()).await?;
    let created_later = Condition::Created(time(1)..=Timestamp::MAX);
    at.expect_found(&[created_later, Condition::ReadyBy(time(3))], Vec::new()).await?;
    at.expect_found(&[reference(), Condition::ReadyBy(time(3))], expected).await
}

pub(super) async fn a_conflict_is_listed_until_it_is_dealt_with(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    let sequels = [
        ("amended", Action::Amend),
        ("dismissed", Action::Dismiss),
        ("noted", Action::Annotate),
        ("twice", Action::Conflict),
    ];
    at.write(sequels.map(|(id, _)| kind.doing(id, 1, Action::Conflict))).await?;
    at.write(sequels.map(|(id, action)| kind.doing(id, 2, action))).await?;
    let listed = [("noted", 1), ("twice", 2)].map(|(id, n)| (id.into(), kind.row(id, n).bytes));
    same("the conflicts", at.store.conflicts(kind.0, 9).await?, listed.clone())?;
    same("the first conflict", at.store.conflicts(kind.0, 1).await?, &listed[..1])?;
    at.expect_found(&[Condition::Conflicted], listed.map(|(id, _)| (NOW, id)).into()).await
}

pub(super) async fn purged_operations_are_not_searched(at: Sandbox<'_>) -> Checked {
    at.write([at.kind.step_with("a", 1, link)]).await?;
    at.write([at.kind.doing("a", 2, Action::Conflict)]).await?;
    at.write([at.kind.purge("a", 3)]).await?;
    for conditions in [&[][..], &[reference()], &[Condition::Conflicted]] {
        at.expect_found(conditions, Vec::new()).await?;
    }
    Ok(())
}

pub(super) async fn a_purged_child_is_not_searched(at: Sandbox<'_>) -> Checked {
    let (kind, parent) = (at.kind, at.neighbour("a").kind);
    let child = |id| {
        let membership = Membership::new(parent.link("p", 0), (Standing::Open, false));
        kind.step_with(id, 1, |write| write.membership = Some(membership))
    };
    at.write([parent.step("p", 1), child("a"), child("b")]).await?;
    at.write([kind.purge("a", 2)]).await?;
    let of_parent = Condition::Parent { kind: parent.0.into(), id: "p".into() };
    at.expect_found(&[of_parent], vec![(NOW, "b".into())]).await
}

pub(super) async fn versions_answer_in_the_order_asked(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.write(["a", "b", "purged"].map(|id| kind.step(id, 1))).await?;
    at.write([kind.step("b", 2), kind.purge("purged", 2)]).await?;
    let versions = at.store.versions(kind.0, &["b", "none", "purged", "a", "b"]).await?;
    same("the versions", versions, [Some(2), None, None, Some(1), Some(2)])
}
