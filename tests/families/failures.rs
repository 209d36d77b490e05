//! When a join's failure is final, and what a retry or late news can still change.

use lifecycle_core::{ErrorKind, Join, Parent, Pause, Report, State::*};

use crate::{
    kin::{Export, File, Kin, Mail, PARENT, Post, parent},
    sites::{Site, assert_refused},
};

on_every_store!(
    a_parent_whose_child_failed_for_good_is_not_retried,
    a_retry_that_would_fail_at_once_is_refused,
    a_failure_that_becomes_final_later_does_so_at_every_level,
    a_child_of_an_earlier_join_is_not_blamed,
    a_child_whose_first_news_is_that_it_completed_has_completed,
    late_news_does_not_complete_a_child_past_its_approval_or_its_own_cancel,
    an_own_machine_whose_first_news_is_its_success_has_succeeded,
);

async fn a_parent_whose_child_failed_for_good_is_not_retried(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["idle", "rotten"]).await;
    kin.fail_for_good("rotten").await;
    let failed = kin.parent().await;
    assert!(failed.is_final() && failed.reason().unwrap().contains(r#"file "rotten""#), "{failed}");
    for naming in [r#"file "rotten""#, "`rerun`"] {
        assert_refused(kin.retry().await, ErrorKind::PermanentFailure, naming);
    }
    assert_eq!(kin.parent().await.attempt(), 1);
}

async fn a_retry_that_would_fail_at_once_is_refused(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["done", "flaky"]).await;
    kin.report("done", Completed).await;
    kin.report("flaky", Failed).await;
    assert!(!kin.parent().await.is_final());
    for naming in [r#"file "flaky""#, "retry that child first", "`rerun`"] {
        assert_refused(kin.retry().await, ErrorKind::JoinPending, naming);
    }
    kin.files.update("flaky", |op| op.retry("operator")).await.unwrap();
    kin.retry().await.unwrap();
    kin.report("flaky", Completed).await;
    assert_eq!((kin.state().await, kin.parent().await.attempt()), (Completed, 2));
}

async fn a_failure_that_becomes_final_later_does_so_at_every_level(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().only_final_failures().of(1), &[]).await;
    kin.add_part(PARENT, "part", Join::all_succeed().of(1), &["leaf"]).await;
    kin.report("leaf", Failed).await;
    assert_eq!((kin.export("part").await.state(), kin.state().await), (Failed, Running));
    kin.fail_for_good("leaf").await;
    assert!(kin.export("part").await.is_final() && kin.parent().await.is_final());
}

async fn a_child_of_an_earlier_join_is_not_blamed(site: &Site) {
    let kin = Kin::joined(site, Join::all_end().of(1).then_queue(), &["earlier"]).await;
    kin.fail_for_good("earlier").await;
    kin.add(&["later"]).await.unwrap();
    kin.join(Join::all_succeed().of(1)).await.unwrap();
    kin.fail_for_good("later").await;
    assert!(kin.parent().await.reason().unwrap().contains(r#"file "later""#));
}

async fn a_child_whose_first_news_is_that_it_completed_has_completed(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["before", "rotten"]).await;
    kin.fail_for_good("rotten").await;
    kin.add(&["after", "started"]).await.unwrap();
    kin.report("started", Running).await;
    for file in ["before", "after", "started", "after"] {
        kin.report(file, Completed).await;
        assert_eq!((kin.file(file).await.state(), kin.file(file).await.attempt()), (Completed, 1));
        let whole = kin.files.get_with_history(file).await.unwrap();
        let read_back =
            lifecycle_core::Operation::<File>::from_bytes(&whole.to_bytes().unwrap()).unwrap();
        assert_eq!(read_back.state(), Completed);
    }
    let failed = kin.parent().await;
    assert_eq!((failed.state(), failed.children().unwrap().succeeded()), (Failed, 3));
    assert!(kin.files.health().await.unwrap().conflicts().is_empty());
}

async fn late_news_does_not_complete_a_child_past_its_approval_or_its_own_cancel(site: &Site) {
    let kin = Kin::joined(site, Join::at_most_failing(1), &["asks", "dropped", "rotten"]).await;
    kin.exports.create_child(&parent(), "part", &Export, "planner").await.unwrap();
    kin.files.create_child(&Parent::new::<Export>("part"), "leaf", &File, "planner").await.unwrap();
    kin.files.update("asks", |op| op.pause(Pause::approval(), "api")).await.unwrap();
    kin.files.update("dropped", |op| op.request_cancel("user")).await.unwrap();
    kin.fail_for_good("rotten").await;
    for file in ["asks", "dropped"] {
        kin.report(file, Completed).await;
        assert_eq!(kin.file(file).await.state(), Canceled);
    }
    assert_eq!(kin.files.health().await.unwrap().conflicts().total(), 2);
    kin.exports.observe("part", Report::new(Completed, "provider")).await.unwrap();
    assert_eq!(kin.export("part").await.state(), Canceled, "only its children can complete it");
}

async fn an_own_machine_whose_first_news_is_its_success_has_succeeded(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["rotten"]).await;
    kin.fail_for_good("rotten").await;
    let created = kin.mails.create_child(&parent(), "late", &Mail, "webhook").await.unwrap();
    assert_eq!(created.operation().state(), Post::Withdrawn);
    let told = kin.mails.observe("late", Report::new(Post::Delivered, "provider")).await.unwrap();
    assert_eq!(told.operation().state(), Post::Delivered);
}
