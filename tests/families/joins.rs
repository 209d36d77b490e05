//! When a join is decided, and how.

use std::time::Duration;

use lifecycle_core::{
    Action, Blocker, Decision, ErrorKind, Failure, Join, Lifecycle, Outcome, Parent, Pause, Reason,
    Report, State, State::*, Stop, types::Children,
};
use serde::{Deserialize, Serialize};

use crate::{
    kin::{Export, File, Kin, Mail, PARENT, Post, parent},
    sites::{Site, assert_refused},
};

on_every_store!(
    a_join_waits_for_its_number_and_counts_a_repeat_once,
    a_join_of_none_is_met_at_once,
    only_detached_children_need_no_join,
    a_join_that_queues_can_be_delivered_again,
    only_the_number_of_the_join_just_met_is_a_repeat,
    the_last_joins_children_are_shown_until_the_next_step_has_its_own,
    a_worker_that_was_silent_can_still_join,
    a_parent_at_its_join_has_no_running_deadline,
    the_status_counts_the_children_and_an_unknown_has_not_ended,
    the_counts_follow_the_children_and_read_back_equal,
    nothing_gets_past_a_join,
    the_first_failure_fails_the_parent_and_stops_the_rest,
    some_failures_can_be_allowed,
    a_failure_that_is_retried_does_not_count,
    a_met_join_can_queue_the_next_step,
    an_ending_stands_and_a_retry_reads_the_children_afresh,
    own_machines_count_by_their_declared_endings,
    the_sweep_decides_what_a_host_did_not,
    nothing_is_purged_while_its_family_needs_it,
    hosts_that_end_children_at_once_end_the_parent_once,
);

async fn a_join_waits_for_its_number_and_counts_a_repeat_once(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["a"]).await;
    for _ in 0..2 {
        kin.add(&["a"]).await.unwrap();
        kin.report("a", Completed).await;
    }
    assert_eq!(kin.state().await, Running);
    kin.expect(2).await.unwrap();
    kin.add(&["a", "b"]).await.unwrap();
    assert_eq!(kin.state().await, Running);
    kin.report("b", Completed).await;
    assert_eq!(kin.state().await, Completed);
    assert!(!kin.expect(2).await.unwrap().is_applied());
}

async fn a_join_of_none_is_met_at_once(site: &Site) {
    assert_eq!(Kin::joined(site, Join::all_succeed().of(0), &[]).await.state().await, Completed);
}

async fn only_detached_children_need_no_join(site: &Site) {
    let kin = Kin::new(site);
    for (id, detaches) in [("leaves", true), (PARENT, false)] {
        kin.exports.create(id, &Export, "api").await.unwrap();
        let parent = Parent::new::<Export>(id);
        let parent = if detaches { parent.detached() } else { parent };
        kin.files.create_child(&parent, id, &File, "planner").await.unwrap();
        let done =
            kin.exports.update(id, |op| op.start("worker").and(op.complete((), "worker"))).await;
        match detaches {
            true => assert_eq!(done.unwrap().operation().state(), Completed),
            false => assert_refused(done, ErrorKind::JoinPending, "`join` them"),
        }
    }
}

async fn a_join_that_queues_can_be_delivered_again(site: &Site) {
    let join = Join::all_succeed().of(1).then_queue();
    let kin = Kin::joined(site, join, &["a"]).await;
    kin.report("a", Completed).await;
    kin.add(&["a"]).await.unwrap();
    assert!(!kin.join(join).await.unwrap().is_applied());
    assert_eq!(kin.state().await, Queued);
    assert!(kin.join(join.of(2)).await.unwrap().is_applied(), "another number is another join");
}

async fn only_the_number_of_the_join_just_met_is_a_repeat(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1).then_queue(), &["a"]).await;
    kin.report("a", Completed).await;
    assert_eq!(kin.expect(1).await.unwrap(), Outcome::Duplicate(Reason::SameState));
    assert_refused(kin.expect(2).await, ErrorKind::IllegalMove, "`join` them first");
    kin.cancel().await;
    assert_eq!(kin.expect(2).await.unwrap(), Outcome::Stale(Reason::AlreadyEnded));
}

async fn the_last_joins_children_are_shown_until_the_next_step_has_its_own(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1).then_queue(), &["a"]).await;
    let shown = async || {
        let children = *kin.parent().await.children().unwrap();
        (children.total(), children.succeeded(), children.open())
    };
    kin.report("a", Completed).await;
    assert_eq!(shown().await, (Some(1), 1, 0));
    kin.add(&["b", "c"]).await.unwrap();
    assert_eq!(shown().await, (None, 0, 2));
}

async fn a_worker_that_was_silent_can_still_join(site: &Site) {
    let kin = Kin::new(site);
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    let claim = kin.exports.claim(PARENT, "worker").await.unwrap().into_value().claimed().unwrap();
    site.clock.advance(Duration::from_mins(2));
    kin.sweep().await;
    assert_eq!(kin.state().await, Unknown);
    claim.update(&kin.exports, |op| op.join(Join::all_succeed(), "worker")).await.unwrap();
    assert!(kin.parent().await.is_joining());
}

async fn a_parent_at_its_join_has_no_running_deadline(site: &Site) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "brief", deadlines(running = 1m))]
    struct Brief;

    let briefs = site.tracker();
    briefs.create(PARENT, &Brief, "api").await.unwrap();
    briefs.update(PARENT, |op| op.join(Join::all_succeed(), "planner")).await.unwrap();
    site.clock.advance(Duration::from_mins(2));
    assert!(briefs.sweep("sweeper").await.unwrap().failures().is_empty());
    assert!(briefs.health().await.unwrap().missed_deadlines().is_empty());
    assert_eq!(briefs.get(PARENT).await.unwrap().due_at(), None);
}

async fn the_status_counts_the_children_and_an_unknown_has_not_ended(site: &Site) {
    let kin = Kin::joined(site, Join::all_end().of(3), &["a", "b", "c"]).await;
    for (file, state) in [("a", Completed), ("b", Failed), ("c", Running)] {
        kin.report(file, state).await;
    }
    site.clock.advance(Duration::from_hours(2));
    kin.sweep().await;
    let status = kin.parent().await.status(kin.exports.now());
    assert_eq!(status.state(), Running, "it has no silence deadline");
    assert!(matches!(status.blocker(), Some(Blocker::Children)), "{status}");
    assert!(status.sentence().contains("1 of 3 done, 1 failed, 1 unknown"), "{status}");
    assert_eq!(kin.exports.health().await.unwrap().joining(), 1);
    kin.report("c", Completed).await;
    assert_eq!(kin.state().await, Completed);
}

async fn the_counts_follow_the_children_and_read_back_equal(site: &Site) {
    let kin = Kin::joined(site, Join::all_end(), &["a", "b", "c"]).await;
    let before = *kin.parent().await.children().unwrap();
    assert_eq!((before.total(), before.open()), (None, 3));
    kin.expect(4).await.unwrap();
    kin.report("a", Failed).await;
    let after = *kin.parent().await.children().unwrap();
    assert_eq!((after.total(), after.created(), after.open(), after.failed()), (Some(4), 3, 2, 1));
    assert_ne!(before, after);
    assert_eq!(serde_json::from_value::<Children>(serde_json::json!(after)).unwrap(), after);
}

async fn nothing_gets_past_a_join(site: &Site) {
    let kin = Kin::new(site);
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    let paused = kin.exports.update(PARENT, |op| op.pause(Pause::approval(), "api")).await.unwrap();
    let pause = paused.operation().pending_pause().unwrap().id();
    let approve = || kin.exports.update(PARENT, |op| op.decide(Decision::approve(pause), "boss"));
    approve().await.unwrap();
    let claim = kin.exports.claim(PARENT, "worker").await.unwrap().into_value().claimed().unwrap();
    kin.join(Join::all_succeed().of(1)).await.unwrap();

    let entries = kin.parent().await.entry_count();
    assert!(!approve().await.is_ok_and(|it| it.value().is_applied()));
    claim.complete(&kin.exports, ()).await.unwrap_err();
    assert!(kin.exports.claim(PARENT, "worker").await.unwrap().into_value().claimed().is_none());
    let completed = kin.exports.update(PARENT, |op| op.complete((), "operator")).await;
    assert_refused(completed, ErrorKind::JoinPending, "children");
    assert_eq!(kin.parent().await.entry_count(), entries);
    let reported = kin.exports.observe(PARENT, Report::new(Completed, "provider")).await.unwrap();
    assert_eq!(*reported.value(), Outcome::Conflict(Reason::JoinPending));
    assert!(kin.parent().await.is_joining());
}

async fn the_first_failure_fails_the_parent_and_stops_the_rest(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["a", "idle", "busy"]).await;
    kin.report("busy", Running).await;
    kin.report("a", Failed).await;
    assert_eq!(kin.state().await, Failed);
    assert!(kin.file("busy").await.cancel_request().is_some());
    kin.add(&["late"]).await.unwrap();
    for file in ["idle", "late"] {
        assert_eq!(kin.file(file).await.state(), Canceled);
    }
}

async fn some_failures_can_be_allowed(site: &Site) {
    let kin = Kin::joined(site, Join::at_most_failing(1).of(3), &["a", "b", "c"]).await;
    kin.report("a", Failed).await;
    assert_eq!(kin.state().await, Running);
    kin.report("b", Canceled).await;
    assert_eq!(kin.state().await, Failed);
}

async fn a_failure_that_is_retried_does_not_count(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().only_final_failures().of(2), &["a", "b"]).await;
    kin.report("a", Failed).await;
    kin.files.run("b", "worker", |_| async { Ok(()) }).await.state().unwrap();
    kin.sweep().await;
    assert_eq!(kin.state().await, Running);
    let for_good = Report::new(Failed, "provider").attempt(2).permanent();
    kin.files.observe("a", for_good).await.unwrap();
    assert_eq!(kin.state().await, Failed);
}

async fn a_met_join_can_queue_the_next_step(site: &Site) {
    let kin = Kin::new(site);
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    // More steps than it has retries.
    for step in 0..6 {
        let reply = kin.exports.run(PARENT, "worker", async |work| {
            assert_eq!(work.operation().joins_met(), step);
            if step == 5 {
                return Ok(());
            }
            kin.add(&[&format!("step-{step}")]).await?;
            Err(Stop::join(Join::all_succeed().of(1).then_queue()))
        });
        if reply.await.state() == Some(Running) {
            let file = format!("step-{step}");
            let busy = |_| async { Err(Stop::retry_after(Duration::ZERO, "busy")) };
            assert_eq!(kin.files.run(&file, "worker", busy).await.state(), Some(Queued));
            assert_eq!(kin.state().await, Running, "a retry is written with its failure");
            kin.files.run(&file, "worker", |_| async { Ok(()) }).await.state().unwrap();
            assert_eq!(kin.state().await, Queued);
        }
    }
    assert_eq!(kin.state().await, Completed);
}

async fn an_ending_stands_and_a_retry_reads_the_children_afresh(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["a", "b"]).await;
    kin.report("a", Completed).await;
    kin.report("b", Failed).await;
    kin.files.update("b", |op| op.retry("operator")).await.unwrap();
    kin.files.run("b", "worker", |_| async { Ok(()) }).await.state().unwrap();
    kin.sweep().await;
    assert_eq!((kin.state().await, kin.file("b").await.state()), (Failed, Completed));
    kin.exports.update(PARENT, |op| op.retry("operator")).await.unwrap();
    assert_eq!(kin.state().await, Completed);
}

async fn own_machines_count_by_their_declared_endings(site: &Site) {
    let kin = Kin::joined(site, Join::at_most_failing(1).of(3), &["a"]).await;
    kin.mails.create_children(&parent(), [("a", Mail), ("b", Mail)], "planner").await.unwrap();
    kin.report("a", Completed).await;
    for (mail, state) in [("a", Post::Bounced), ("b", Post::Sent)] {
        kin.mails.observe(mail, Report::new(state, "provider")).await.unwrap();
    }
    assert_eq!(kin.state().await, Running);
    site.clock.advance(Duration::from_hours(24));
    assert_eq!(kin.mails.sweep("sweeper").await.unwrap().written().len(), 1);
    let parent = kin.parent().await;
    assert_eq!(parent.state(), Completed);
    assert_eq!(parent.children().unwrap().to_string(), "2 of 3 done, 1 failed");
}

async fn the_sweep_decides_what_a_host_did_not(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &["a"]).await;
    // This host does not know the parent's job type.
    site.tracker::<File>().observe("a", Report::new(Completed, "provider")).await.unwrap();
    assert_eq!(kin.state().await, Running);
    kin.sweep().await;
    assert_eq!(kin.state().await, Completed);
    assert_eq!(kin.parent().await.due_at(), None);
}

async fn nothing_is_purged_while_its_family_needs_it(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(3), &["a", "b", "busy"]).await;
    kin.report("a", Completed).await;
    kin.report("busy", Running).await;
    assert!(kin.files.purge("a").await.unwrap_err().to_string().contains("its parent is open"));
    let give_up = |op: &mut lifecycle_core::Snapshot<Export>| {
        op.fail_with(Failure::new("given up").permanent(), "operator")
    };
    kin.report("b", Failed).await;
    assert!(kin.files.purge("a").await.unwrap_err().to_string().contains("may be retried"));
    kin.files.update("b", |op| op.retry("operator")).await.unwrap();
    kin.exports.update(PARENT, |op| op.retry("operator")).await.unwrap();
    kin.exports.update(PARENT, give_up).await.unwrap();
    assert!(kin.exports.purge(PARENT).await.unwrap_err().to_string().contains("has not ended"));
    for file in ["b", "busy"] {
        kin.report(file, Canceled).await;
    }
    kin.files.purge("a").await.unwrap();
    kin.exports.purge(PARENT).await.unwrap();
    kin.files.purge("busy").await.unwrap();
}

async fn hosts_that_end_children_at_once_end_the_parent_once(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(24), &[]).await;
    let hosts = (0..4).map(async |host| {
        let kin = Kin::new(site);
        // Neighbours overlap, so that each child is created and reported twice.
        for file in (0..12).map(|number| ((host * 6 + number) % 24).to_string()) {
            kin.add(&[&file]).await.unwrap();
            kin.report(&file, Completed).await;
        }
    });
    futures_util::future::join_all(hosts).await;
    let history = kin.exports.history(PARENT, 0, 99).await.unwrap();
    let moves: Vec<(Action, State)> = history.iter().map(|it| (it.action(), it.state())).collect();
    assert_eq!(moves[1..], [(Action::Join, Running), (Action::EndJoin, Completed)]);
}
