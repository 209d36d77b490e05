//! The joins that health lists, because no child will decide them.

use std::time::Duration;

use lifecycle_core::{Join, State::*, health::Obstacle};

use crate::{kin::Kin, sites::Site};

on_every_store!(
    children_that_are_never_created_are_listed,
    a_join_that_has_no_child_at_all_is_listed,
    a_number_that_is_never_given_is_listed,
    a_failed_child_that_nobody_retries_is_listed,
);

async fn listed(kin: &Kin) -> Vec<Obstacle> {
    let health = kin.exports.health().await.unwrap();
    health.stranded().items().iter().map(|it| it.obstacle()).collect()
}

/// What is listed once the parent has had time to create its children.
async fn listed_later(site: &Site, kin: &Kin) -> Vec<Obstacle> {
    site.clock.advance(Duration::from_mins(5));
    kin.sweep().await;
    listed(kin).await
}

async fn children_that_are_never_created_are_listed(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(4), &["a", "b"]).await;
    kin.report("a", Completed).await;
    assert_eq!(listed_later(site, &kin).await, [], "it has a child to wait for");
    kin.report("b", Completed).await;
    assert_eq!(listed(&kin).await, [Obstacle::ChildrenMissing]);
    kin.add(&["c", "d"]).await.unwrap();
    assert_eq!(listed(&kin).await, []);
}

async fn a_join_that_has_no_child_at_all_is_listed(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(4), &[]).await;
    site.clock.advance(Duration::from_secs(299));
    assert_eq!(listed(&kin).await, [], "they may be about to be created");
    assert_eq!(listed_later(site, &kin).await, [Obstacle::ChildrenMissing]);
}

async fn a_number_that_is_never_given_is_listed(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["a"]).await;
    kin.report("a", Completed).await;
    assert_eq!(listed_later(site, &kin).await, [Obstacle::ChildrenUncounted]);
    kin.expect(1).await.unwrap();
    assert_eq!((kin.state().await, listed(&kin).await), (Completed, vec![]));
}

async fn a_failed_child_that_nobody_retries_is_listed(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().only_final_failures().of(1), &["a"]).await;
    kin.report("a", Failed).await;
    assert_eq!(listed_later(site, &kin).await, [Obstacle::ChildNotRetried]);
    kin.files.update("a", |op| op.retry("operator")).await.unwrap();
    assert_eq!(listed(&kin).await, []);
}
