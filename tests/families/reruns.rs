//! How a second chance goes down a family.

use lifecycle_core::{
    Action, Decision, Digest, ErrorKind, Join, Operation, Parent, Pause, Report, State::*, Stop,
};

use crate::{
    kin::{Export, File, Kin, Mail, PARENT, Post, parent},
    sites::{Site, assert_refused},
};

on_every_store!(
    it_reopens_what_stands_in_its_way_at_every_depth,
    it_reopens_more_than_a_page_of_children,
    the_join_waits_for_a_host_that_knows_the_children,
    a_child_that_is_still_stopping_is_reopened_once_it_has,
    an_own_machine_takes_its_retry_edge_or_forgets_the_cancel,
    a_cancel_after_it_wins,
    a_failure_that_the_join_accepts_is_left_alone,
    only_the_children_of_the_current_step_are_reopened,
    a_step_that_a_cancel_cut_short_is_done_again,
    it_does_not_get_a_canceled_parent_past_its_approval,
    it_is_refused_if_a_descendant_cannot_be_reopened,
    a_child_below_a_cancel_is_refused_with_the_ancestor_to_rerun,
    a_child_of_a_failed_or_completed_parent_may_run_alone,
    a_child_of_an_earlier_join_may_run_alone,
);

async fn reruns_of(kin: &Kin, file: &str) -> usize {
    let history = kin.files.history(file, 0, 99).await.unwrap();
    history.iter().filter(|it| it.action() == Action::Rerun).count()
}

async fn it_reopens_what_stands_in_its_way_at_every_depth(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(4), &["done", "idle"]).await;
    kin.add_part(PARENT, "part", Join::all_succeed().of(1), &[]).await;
    kin.add_part("part", "subpart", Join::all_succeed().of(2), &["rotten", "sibling"]).await;
    kin.mails.create_child(&parent(), "note", &Mail, "planner").await.unwrap();
    kin.report("done", Completed).await;
    kin.fail_for_good("rotten").await;
    assert_eq!(kin.mails.get("note").await.unwrap().state(), Post::Withdrawn);
    assert!(kin.parent().await.is_final());

    kin.rerun().await.unwrap();
    assert_eq!((reruns_of(&kin, "done").await, kin.file("rotten").await.actor()), (0, "operator"));
    for file in ["idle", "rotten", "sibling"] {
        assert_eq!(kin.state().await, Running);
        let reply = kin.files.run(file, "worker", async |_| Ok(())).await;
        assert_eq!(reply.state(), Some(Completed), "{file}");
    }
    for state in [Post::Sent, Post::Delivered] {
        let told = kin.mails.observe("note", Report::new(state, "provider")).await.unwrap();
        assert_eq!((told.operation().state(), told.operation().attempt()), (state, 1));
    }
    let note = kin.mails.get_with_history("note").await.unwrap().to_bytes().unwrap();
    assert_eq!(Operation::<Mail>::from_bytes(&note).unwrap().state(), Post::Delivered);
    assert_eq!((kin.state().await, kin.parent().await.due_at()), (Completed, None));
}

async fn it_reopens_more_than_a_page_of_children(site: &Site) {
    let ids: Vec<_> = (0..300).map(|number| number.to_string()).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let kin = Kin::joined(site, Join::all_succeed().of(300), &ids).await;
    kin.cancel().await;
    kin.rerun().await.unwrap();
    assert_eq!(kin.parent().await.children().unwrap().open(), 300);
}

async fn the_join_waits_for_a_host_that_knows_the_children(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &["rotten"]).await;
    kin.fail_for_good("rotten").await;
    let stranger = site.tracker::<Export>();
    stranger.update(PARENT, |op| op.rerun("operator")).await.unwrap();
    assert_eq!(stranger.sweep("sweeper").await.unwrap().failures().len(), 1);
    assert_eq!((kin.state().await, kin.file("rotten").await.state()), (Running, Failed));
    kin.sweep().await;
    assert_eq!((kin.state().await, kin.file("rotten").await.state()), (Running, Queued));
}

async fn a_child_that_is_still_stopping_is_reopened_once_it_has(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["busy", "rotten"]).await;
    kin.report("busy", Running).await;
    kin.fail_for_good("rotten").await;
    kin.rerun().await.unwrap();
    // It has had its second chance, however many sweeps come while its sibling stops.
    kin.fail_for_good("rotten").await;
    kin.sweep().await;
    kin.report("busy", Canceled).await;
    assert_eq!(kin.state().await, Running);
    kin.sweep().await;
    assert_eq!((reruns_of(&kin, "busy").await, reruns_of(&kin, "rotten").await), (1, 1));
    assert_eq!(kin.state().await, Failed);
}

async fn an_own_machine_takes_its_retry_edge_or_forgets_the_cancel(site: &Site) {
    #[derive(lifecycle_core::States, Debug, PartialEq)]
    enum Print {
        #[lifecycle(tag = 0, initial, to(Printed, Jammed))]
        Spooled,
        #[lifecycle(tag = 1, terminal, success)]
        Printed,
        #[lifecycle(tag = 2, terminal, retry(Spooled))]
        Jammed,
    }
    #[derive(lifecycle_core::Lifecycle, serde::Serialize, serde::Deserialize)]
    #[lifecycle(kind = "page", states = Print)]
    struct Page;

    let (kin, pages) = (Kin::joined(site, Join::all_succeed().of(2), &[]).await, site.tracker());
    let mut registry = lifecycle_core::Registry::new();
    registry.add(&kin.exports).unwrap();
    registry.add(&pages).unwrap();
    pages.create_children(&parent(), [("jams", Page), ("waits", Page)], "api").await.unwrap();
    pages.update("jams", |op| op.move_to(Print::Jammed, "printer")).await.unwrap();
    let may_print = async || {
        let page: lifecycle_core::Snapshot<Page> = pages.get("waits").await.unwrap();
        page.allowed().any(|it| it == Action::BeginEffect)
    };
    assert_eq!((kin.state().await, may_print().await), (Failed, false));
    kin.rerun().await.unwrap();
    let jams = pages.get("jams").await.unwrap();
    assert_eq!((jams.state(), jams.attempt(), may_print().await), (Print::Spooled, 2, true));
}

async fn a_cancel_after_it_wins(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &["rotten"]).await;
    kin.fail_for_good("rotten").await;
    site.tracker::<Export>().update(PARENT, |op| op.rerun("operator")).await.unwrap();
    kin.cancel().await;
    kin.sweep().await;
    assert_eq!((kin.state().await, reruns_of(&kin, "rotten").await), (Canceled, 0));
    assert_eq!(kin.parent().await.due_at(), None);
}

async fn a_failure_that_the_join_accepts_is_left_alone(site: &Site) {
    let kin = Kin::joined(site, Join::all_end().of(2), &["idle", "rotten"]).await;
    kin.fail_for_good("rotten").await;
    kin.cancel().await;
    kin.rerun().await.unwrap();
    assert_eq!((reruns_of(&kin, "idle").await, reruns_of(&kin, "rotten").await), (1, 0));
    kin.report("idle", Completed).await;
    assert_eq!(kin.state().await, Completed);
}

async fn only_the_children_of_the_current_step_are_reopened(site: &Site) {
    let kin = Kin::joined(site, Join::at_most_failing(1).of(1).then_queue(), &["earlier"]).await;
    kin.fail_for_good("earlier").await;
    kin.add(&["later"]).await.unwrap();
    kin.join(Join::all_succeed().of(1)).await.unwrap();
    kin.fail_for_good("later").await;
    kin.rerun().await.unwrap();
    assert_eq!((reruns_of(&kin, "earlier").await, reruns_of(&kin, "later").await), (0, 1));
    kin.report("later", Completed).await;
    assert_eq!(kin.state().await, Completed);
}

async fn a_step_that_a_cancel_cut_short_is_done_again(site: &Site) {
    let kin = Kin::new(site);
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    kin.add(&["a"]).await.unwrap();
    kin.cancel().await;
    kin.rerun().await.unwrap();
    kin.report("a", Completed).await;
    assert_eq!((kin.state().await, kin.parent().await.joins_met()), (Queued, 0));
    let reply = kin.exports.run(PARENT, "planner", async |_| {
        kin.add(&["a", "b"]).await?;
        Err(Stop::join(Join::all_succeed().of(2)))
    });
    assert_eq!(reply.await.state(), Some(Running));
    kin.report("b", Completed).await;
    assert_eq!(kin.state().await, Completed);
}

async fn it_does_not_get_a_canceled_parent_past_its_approval(site: &Site) {
    let (kin, digest) = (Kin::new(site), Digest::of(&2500).unwrap());
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    let ask = || Pause::approval().question("pay", "Pay 2500?", digest);
    kin.exports.update(PARENT, |op| op.pause(ask(), "api")).await.unwrap();
    kin.add(&["a"]).await.unwrap();
    kin.cancel().await;
    assert_eq!(kin.state().await, Canceled);
    kin.rerun().await.unwrap();
    let parked = kin.parent().await;
    let pause = parked.pending_pause().unwrap();
    assert_eq!((parked.state(), pause.questions()[0].prompt()), (AwaitingApproval, "Pay 2500?"));
    let approval = Decision::approve(pause.id()).question("pay").digest(digest);
    kin.exports.update(PARENT, |op| op.decide(&approval, "boss")).await.unwrap();
    assert_eq!(kin.state().await, Queued);
}

async fn it_is_refused_if_a_descendant_cannot_be_reopened(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["idle"]).await;
    kin.add_part(PARENT, "part", Join::all_succeed().of(1), &[]).await;
    kin.mails.create_child(&Parent::new::<Export>("part"), "note", &Mail, "api").await.unwrap();
    kin.mails.observe("note", Report::new(Post::Bounced, "provider")).await.unwrap();
    assert_refused(kin.rerun().await, ErrorKind::JoinPending, r#"mail "note" cannot be run again"#);
    kin.mails.update("note", |op| op.amend(Post::Drafted, "new address", "clerk")).await.unwrap();
    kin.files.purge("idle").await.unwrap();
    assert_refused(kin.rerun().await, ErrorKind::JoinPending, r#"file "idle" has been purged"#);
    assert_eq!((kin.state().await, kin.export("part").await.state()), (Failed, Failed));
}

async fn a_child_below_a_cancel_is_refused_with_the_ancestor_to_rerun(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["busy"]).await;
    kin.add_part(PARENT, "part", Join::all_succeed().of(1), &["leaf"]).await;
    kin.files
        .create_child(&Parent::new::<File>("busy").detached(), "audit", &File, "api")
        .await
        .unwrap();
    kin.fail_for_good("audit").await;
    kin.report("busy", Running).await;
    kin.cancel().await;
    let rerun = async |file| kin.files.update(file, |op| op.rerun("operator")).await;
    let naming = format!("export {PARENT:?} is being canceled");
    assert_refused(rerun("leaf").await, ErrorKind::CancelRequested, &naming);
    kin.report("busy", Canceled).await;
    let naming = format!("export {PARENT:?} was canceled; `rerun` that instead");
    assert_refused(rerun("leaf").await, ErrorKind::CancelRequested, &naming);
    assert_eq!(kin.file("leaf").await.state(), Canceled);
    assert_eq!(rerun("audit").await.unwrap().operation().state(), Queued, "it is detached");
}

async fn a_child_of_a_failed_or_completed_parent_may_run_alone(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["rotten"]).await;
    kin.add_part(PARENT, "part", Join::all_end().of(1), &["tolerated"]).await;
    kin.fail_for_good("tolerated").await;
    // A cancel that is over leaves nothing behind in the part that had completed.
    kin.cancel().await;
    kin.rerun().await.unwrap();
    kin.fail_for_good("rotten").await;
    for file in ["rotten", "tolerated"] {
        kin.files.update(file, |op| op.rerun("operator")).await.unwrap();
        kin.sweep().await;
        let reply = kin.files.run(file, "worker", async |_| Ok(())).await;
        assert_eq!((reply.state(), kin.state().await), (Some(Completed), Failed), "{file}");
    }
    kin.rerun().await.unwrap();
    assert_eq!(kin.state().await, Completed);
}

async fn a_child_of_an_earlier_join_may_run_alone(site: &Site) {
    let kin = Kin::joined(site, Join::all_end().of(1).then_queue(), &["a"]).await;
    kin.fail_for_good("a").await;
    kin.files.update("a", |op| op.rerun("operator")).await.unwrap();
    assert_eq!((kin.state().await, kin.file("a").await.state()), (Queued, Queued));
}
