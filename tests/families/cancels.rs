//! How a cancel goes down a family.

use lifecycle_core::{Join, Parent, Report, State::*};

use crate::{
    kin::{Export, File, Kin, Mail, PARENT, Post, parent},
    sites::Site,
};

on_every_store!(
    none_of_five_hundred_starts,
    a_parent_stays_open_until_its_children_have_ended,
    it_reaches_every_descendant_but_the_detached,
    no_claim_starts_work_that_the_cancel_has_not_reached,
    an_own_machine_is_canceled_where_an_edge_allows,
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

async fn an_own_machine_is_canceled_where_an_edge_allows(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &[]).await;
    kin.mails.create_children(&parent(), [("draft", Mail), ("sent", Mail)], "api").await.unwrap();
    kin.mails.update("sent", |op| op.move_to(Post::Sent, "mailer")).await.unwrap();
    kin.cancel().await;
    assert_eq!(kin.mails.get("draft").await.unwrap().state(), Post::Withdrawn);
    assert_eq!(kin.state().await, Running);
    kin.mails.observe("sent", Report::new(Post::Delivered, "provider")).await.unwrap();
    assert_eq!(kin.state().await, Canceled);
}
