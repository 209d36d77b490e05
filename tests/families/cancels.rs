//! How a cancel goes down a family.

use lifecycle_core::{Action, Effect, ErrorKind, Failure, Join, Parent, Pause, Report, State::*};

use crate::{
    kin::{Export, File, Kin, Mail, PARENT, Post, parent, post},
    sites::{Site, assert_refused},
};

on_every_store!(
    none_of_five_hundred_starts,
    a_parent_stays_open_until_its_children_have_ended,
    a_second_cancel_reaches_the_children_of_a_rerun,
    it_reaches_every_descendant_but_the_detached,
    no_claim_starts_work_that_the_cancel_has_not_reached,
    a_parent_is_kept_until_its_cancel_is_passed_on,
    an_own_machine_is_canceled_where_an_edge_allows,
    an_own_machine_that_cannot_stop_notes_the_request_and_may_clean_up,
    a_join_that_a_cancel_emptied_is_not_met,
    a_failure_after_the_request_waits_for_the_children_too,
    children_that_finish_do_not_get_a_parent_past_its_approval,
    a_parent_that_fails_for_good_stops_its_children,
    a_parent_that_can_be_retried_leaves_its_children_working,
);

async fn none_of_five_hundred_starts(site: &Site) {
    let ids: Vec<_> = (0..500).map(|number| number.to_string()).collect();
    let kin = Kin::joined(site, Join::all_succeed(), &[]).await;
    kin.add(&ids.iter().map(String::as_str).collect::<Vec<_>>()).await.unwrap();
    kin.cancel().await;
    let parent = kin.parent().await;
    assert_eq!((parent.state(), parent.children().unwrap().canceled()), (Canceled, 500));
    assert_eq!(kin.file("499").await.actor(), "user");
}

async fn a_parent_stays_open_until_its_children_have_ended(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["busy"]).await;
    kin.report("busy", Running).await;
    kin.cancel().await;
    kin.add(&["late"]).await.unwrap();
    kin.sweep().await;
    assert_eq!((kin.state().await, kin.file("late").await.state()), (Running, Canceled));
    kin.report("busy", Completed).await;
    assert_eq!(kin.state().await, Canceled);
}

async fn a_second_cancel_reaches_the_children_of_a_rerun(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &["a"]).await;
    kin.cancel().await;
    kin.rerun().await.unwrap();
    assert_eq!(kin.file("a").await.state(), Queued);
    kin.cancel().await;
    assert_eq!((kin.state().await, kin.file("a").await.state()), (Canceled, Canceled));
}

async fn it_reaches_every_descendant_but_the_detached(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &[]).await;
    kin.exports.create_child(&parent(), "part", &Export, "planner").await.unwrap();
    let part = Parent::new::<Export>("part");
    kin.files.create_child(&part, "deep", &File, "planner").await.unwrap();
    kin.files.create_child(&part.detached(), "audit", &File, "planner").await.unwrap();
    kin.cancel().await;
    assert_eq!((kin.state().await, kin.file("deep").await.state()), (Running, Canceled));
    let reply = kin.files.run("audit", "worker", |_| async { Ok(()) }).await;
    assert_eq!((reply.state(), kin.state().await), (Some(Completed), Canceled));
}

async fn no_claim_starts_work_that_the_cancel_has_not_reached(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["a", "b"]).await;
    // This host cannot pass the cancel on, and the worker's knows nothing of exports.
    site.tracker::<Export>().update(PARENT, |op| op.request_cancel("user")).await.unwrap();
    assert_eq!(kin.file("a").await.state(), Accepted);
    let claimed = site.tracker::<File>().claim("a", "worker").await.unwrap();
    assert_eq!(claimed.operation().state(), Canceled);
    assert!(claimed.into_value().claimed().is_none());
    kin.sweep().await;
    assert_eq!((kin.state().await, kin.file("b").await.state()), (Canceled, Canceled));
}

async fn a_parent_is_kept_until_its_cancel_is_passed_on(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["a"]).await;
    site.tracker::<Export>().update(PARENT, |op| op.cancel("user")).await.unwrap();
    let refusal = kin.exports.purge(PARENT).await.unwrap_err().to_string();
    assert!(refusal.contains("still to be told to stop"), "{refusal}");
}

async fn an_own_machine_is_canceled_where_an_edge_allows(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &[]).await;
    kin.mails.create_children(&parent(), [("draft", Mail), ("sent", Mail)], "api").await.unwrap();
    kin.mails.update("sent", |op| op.move_to(Post::Sent, "mailer")).await.unwrap();
    kin.cancel().await;
    assert_eq!(kin.mails.get("draft").await.unwrap().state(), Post::Withdrawn);
    assert_eq!(kin.state().await, Running);
    let chase = Effect::<()>::new("chase").during::<post::Sent>();
    let chased = kin.mails.effect("sent", &chase, &(), |_| async { Ok(()) }, "mailer").await;
    assert_refused(chased, ErrorKind::CancelRequested, "parent");
    kin.mails.observe("sent", Report::new(Post::Delivered, "provider")).await.unwrap();
    assert_eq!(kin.state().await, Canceled);
}

async fn an_own_machine_that_cannot_stop_notes_the_request_and_may_clean_up(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &[]).await;
    kin.mails.create_children(&parent(), [("draft", Mail), ("sent", Mail)], "api").await.unwrap();
    kin.mails.update("sent", |op| op.move_to(Post::Sent, "mailer")).await.unwrap();
    kin.cancel().await;
    for (mail, last) in [("draft", Action::Cancel), ("sent", Action::RequestCancel)] {
        let history = kin.mails.history(mail, 0, 99).await.unwrap();
        assert_eq!(history.last().unwrap().action(), last, "{mail}");
    }
    let recall = Effect::<()>::new("recall").clean_up().during::<post::Sent>();
    kin.mails.effect("sent", &recall, &(), |_| async { Ok(()) }, "mailer").await.unwrap();
}

async fn a_join_that_a_cancel_emptied_is_not_met(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &[]).await;
    kin.files.create_child(&parent(), "part", &File, "planner").await.unwrap();
    kin.files.update("part", |op| op.join(Join::all_end().of(1), "planner")).await.unwrap();
    kin.files.create_child(&Parent::new::<File>("part"), "leaf", &File, "planner").await.unwrap();
    // This host cannot pass the cancel on.
    site.tracker::<Export>().update(PARENT, |op| op.request_cancel("user")).await.unwrap();
    assert!(kin.files.claim("leaf", "worker").await.unwrap().into_value().claimed().is_none());
    assert_eq!((kin.file("part").await.state(), kin.state().await), (Canceled, Canceled));
}

async fn a_failure_after_the_request_waits_for_the_children_too(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &["busy"]).await;
    kin.report("busy", Running).await;
    kin.cancel().await;
    let failed = || kin.exports.observe(PARENT, Report::new(Failed, "provider"));
    assert!(failed().await.unwrap().value().is_applied());
    kin.exports.update(PARENT, |op| op.fail("gave up", "operator")).await.unwrap();
    assert_eq!(kin.state().await, Running);
    kin.report("busy", Completed).await;
    assert_eq!(kin.state().await, Canceled);
    assert_eq!(failed().await.unwrap().value().name(), "duplicate");
}

async fn children_that_finish_do_not_get_a_parent_past_its_approval(site: &Site) {
    let kin = Kin::new(site);
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    kin.exports.update(PARENT, |op| op.pause(Pause::approval(), "api")).await.unwrap();
    kin.add(&["busy"]).await.unwrap();
    kin.report("busy", Running).await;
    kin.cancel().await;
    kin.expect(1).await.unwrap();
    kin.report("busy", Completed).await;
    assert_eq!(kin.state().await, Canceled);
}

async fn a_parent_that_fails_for_good_stops_its_children(site: &Site) {
    let kin = Kin::joined(site, Join::all_end(), &["idle", "failed"]).await;
    kin.report("failed", Failed).await;
    let failure = || Failure::new("given up").permanent();
    kin.exports.update(PARENT, |op| op.fail_with(failure(), "operator")).await.unwrap();
    assert_eq!(kin.file("idle").await.state(), Canceled);
    kin.cancel().await;
    let retried = kin.files.update("failed", |op| op.retry("operator")).await;
    assert_refused(retried, ErrorKind::CancelRequested, "cancel");
}

async fn a_parent_that_can_be_retried_leaves_its_children_working(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &["idle"]).await;
    kin.exports.update(PARENT, |op| op.fail("it looks stuck", "operator")).await.unwrap();
    kin.sweep().await;
    assert_eq!((kin.state().await, kin.file("idle").await.state()), (Failed, Accepted));
    kin.exports.update(PARENT, |op| op.retry("operator")).await.unwrap();
    kin.report("idle", Completed).await;
    assert_eq!(kin.state().await, Completed);
}
