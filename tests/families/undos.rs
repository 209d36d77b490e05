//! Undos in a family, where each operation answers for its own ending.

use lifecycle_core::{Effect, ErrorKind, Join, Standard, State::*, Stop, Tracker};

use crate::{
    kin::{Export, File, Kin, PARENT, parent},
    sites::{AnyStore, Site},
};

on_every_store!(
    a_parents_cancel_undoes_only_the_children_that_it_stopped,
    a_parents_rerun_waits_for_a_childs_undo,
    an_undone_parent_redoes_its_effect_before_its_children_run_again,
);

const CHARGE: Effect<String> = Effect::new("charge").needs_undo();

/// Leaves it queued, or else completed.
async fn charge(files: &Tracker<File, AnyStore>, id: &str, completes: bool) {
    let reply = files.run(id, "worker", async |work| {
        work.effect(&CHARGE, &1, async |_| Ok("receipt".into())).await?;
        if completes { Ok(()) } else { Err(Stop::release()) }
    });
    assert_eq!(reply.await.state(), Some(if completes { Completed } else { Queued }));
}

async fn refund(tracker: &Tracker<impl Standard, AnyStore>, id: &str) -> Result<(), ErrorKind> {
    let refunded = tracker.clean_up(id, &CHARGE.undo(), &(), async |_| Ok(()), "operator").await;
    refunded.map_err(|error| error.kind())
}

async fn a_parents_cancel_undoes_only_the_children_that_it_stopped(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["done", "begun"]).await;
    charge(&kin.files, "done", true).await;
    charge(&kin.files, "begun", false).await;
    kin.cancel().await;
    assert_eq!(kin.state().await, Canceled);
    assert_eq!(refund(&kin.files, "done").await, Err(ErrorKind::IllegalMove));
    assert_eq!(refund(&kin.files, "begun").await, Ok(()));
}

async fn a_parents_rerun_waits_for_a_childs_undo(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &["begun"]).await;
    charge(&kin.files, "begun", false).await;
    kin.cancel().await;
    kin.rerun().await.unwrap();
    kin.sweep().await;
    assert_eq!((kin.state().await, kin.file("begun").await.state()), (Running, Canceled));

    refund(&kin.files, "begun").await.unwrap();
    kin.sweep().await;
    charge(&kin.files, "begun", true).await;
    assert_eq!(kin.state().await, Completed);
}

async fn an_undone_parent_redoes_its_effect_before_its_children_run_again(site: &Site) {
    let (kin, keys) = (Kin::new(site), std::sync::Mutex::new(Vec::new()));
    let plan = async || {
        let reply = kin.exports.run(PARENT, "planner", async |work| {
            let pay = async |key| {
                keys.lock().unwrap().push(key);
                Ok("receipt".into())
            };
            work.effect(&CHARGE, &1, pay).await?;
            kin.files.create_child(&parent(), "parcel", &File, "planner").await?;
            Err(Stop::join(Join::all_succeed().of(1)))
        });
        assert_eq!(reply.await.state(), Some(Running));
    };
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    plan().await;
    kin.fail_for_good("parcel").await;
    refund(&kin.exports, PARENT).await.unwrap();

    kin.rerun().await.unwrap();
    kin.sweep().await;
    assert_eq!((kin.state().await, kin.file("parcel").await.state()), (Queued, Failed));
    plan().await;
    kin.files.run("parcel", "worker", async |_| Ok(())).await.state().unwrap();
    assert_eq!((kin.state().await, keys.lock().unwrap().len()), (Completed, 2));
}
