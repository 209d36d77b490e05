//! Reading one operation and its history.

use std::{sync::Arc, time::Duration};

use lifecycle_core::{
    Effect, ErrorKind, Finding, MemoryStore, Report, Search,
    State::*,
    Tracker, Waited,
    store::{FullStore, Store},
};

use crate::rig::*;

on_each_store!(
    an_id_that_never_existed_is_not_found,
    missing_purged_unknown_and_unreadable_are_told_apart,
    history_is_paged_by_number,
    a_waiter_that_gives_up_changes_nothing,
);

async fn an_id_that_never_existed_is_not_found(rig: Rig) {
    let exports = &rig.exports;
    let refusals = [
        refusal(exports.get("a").await),
        refusal(exports.get_with_history("a").await),
        refusal(exports.history("a", 0, 10).await),
        refusal(exports.update("a", |op| op.enqueue("api")).await),
        refusal(exports.observe("a", Report::new(Running, "webhook")).await),
        refusal(exports.claim("a", "worker-1").await),
        refusal(exports.wait("a", MINUTE).await),
        refusal(exports.purge("a").await),
    ];
    assert_eq!(refusals, [ErrorKind::NotFound; 8]);
    assert_eq!(rig.store.calls().commits, 0);
}

async fn missing_purged_unknown_and_unreadable_are_told_apart(rig: Rig) {
    rig.completed("purged").await;
    rig.exports.purge("purged").await.unwrap();
    rig.running("unknown").await;
    rig.exports.update("unknown", |op| op.mark_unknown("monitor")).await.unwrap();
    rig.create("damaged").await;
    rig.store.damage("damaged");

    assert_eq!(rig.get("unknown").await.state(), Unknown);
    let answers = [
        ("absent", ErrorKind::NotFound),
        ("purged", ErrorKind::Purged),
        ("damaged", ErrorKind::Corrupt),
    ];
    for (id, kind) in answers {
        for error in [
            rig.exports.get(id).await.unwrap_err(),
            rig.exports.history(id, 0, 10).await.unwrap_err(),
            rig.exports.update(id, |op| op.cancel("api")).await.unwrap_err(),
        ] {
            assert_eq!(error.kind(), kind);
            assert!(error.to_string().contains(&format!("{id:?}")), "{error}");
        }
    }
    assert_eq!(refusal(rig.exports.create("damaged", &JOB, "api").await), ErrorKind::Corrupt);
}

async fn history_is_paged_by_number(rig: Rig) {
    rig.create("a").await;
    let annotate = rig.exports.update("a", |op| {
        (2..=600).try_for_each(|number| op.annotate(format!("note {number}"), "api").map(drop))
    });
    annotate.await.unwrap();

    let page = rig.exports.history("a", 255, 3).await.unwrap();
    let texts: Vec<_> = page.iter().map(|entry| entry.text().unwrap()).collect();
    assert_eq!(texts, ["note 256", "note 257", "note 258"]);
    for (after, limit, length) in [(598, 9, 2), (600, 9, 0), (0, 0, 0), (u64::MAX, usize::MAX, 0)] {
        assert_eq!(rig.exports.history("a", after, limit).await.unwrap().len(), length);
    }
    let whole = rig.exports.get_with_history("a").await.unwrap();
    assert!(whole.history().map(|entry| entry.number()).eq(1..=600));
    assert!(whole.history().eq(rig.exports.history("a", 0, usize::MAX).await.unwrap()));
}

async fn a_waiter_that_gives_up_changes_nothing(rig: Rig) {
    let claim = rig.running("a").await;
    let waited = rig.exports.wait("a", MINUTE / 2).await.unwrap();
    assert!(matches!(waited, Waited::StoppedWaiting(op) if op.version() == 2));
    assert_eq!(rig.exports.now(), START + MINUTE / 2);

    let started = rig.exports.wait_until("a", Duration::ZERO, |op| op.state() == Running).await;
    assert!(matches!(started, Ok(Waited::Done(_))));
    claim.complete(&rig.exports, "done".into()).await.unwrap();
    assert!(matches!(rig.exports.wait("a", MINUTE).await, Ok(Waited::Done(op)) if op.has_ended()));
}

#[tokio::test]
async fn a_store_can_be_borrowed_boxed_or_chosen_at_run_time() {
    let store = MemoryStore::new();
    Tracker::new(&store).create("a", &JOB, "api").await.unwrap();
    let boxed: Tracker<Export, Box<dyn Store>> = Tracker::new(Box::new(store.clone()));
    boxed.update("a", |op| op.enqueue("api")).await.unwrap();
    let shared: Tracker<Export, Arc<dyn FullStore>> = Tracker::new(Arc::new(store));
    assert_eq!(shared.count_by_state(&Search::oldest().state(Queued)).await.unwrap().total(), 1);
    assert_eq!(shared.store().load("export", &["a"]).await.unwrap().len(), 1);
}

/// Spawning needs the whole task to be `Send`, for every lifetime in it.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_call_can_be_made_in_a_spawned_task() {
    const UPLOAD: Effect<u32> = Effect::new("upload");
    let store: Arc<dyn FullStore> = Arc::new(MemoryStore::new());
    let exports = Tracker::new(store);
    let task = tokio::spawn(async move {
        let (id, ids) = (String::from("a"), [String::from("a"), String::from("b")]);
        exports.create(&id, &JOB, "api").await?;
        exports.insert(exports.get_with_history(&id).await?).await?;
        exports.save(exports.get(&id).await?).await?;
        exports.observe(&id, Report::new(Queued, &id)).await?;
        exports.observe_or_create("b", &JOB, &Report::new(Queued, "webhook")).await?;
        let _ = exports.update_many(&ids, |_, op| op.annotate("seen", &id)).await;
        let _ = exports.update_or_create_many(&ids, |_| JOB, |_, op| Ok(op.state()), &id).await;

        let claim = exports.claim(&id, "worker-1").await?.into_value().claimed().unwrap();
        claim.heartbeat(&exports).await?;
        claim.checkpoint(&exports, &1).await?;
        claim.effect(&exports, &UPLOAD, "a.csv", async |_| Ok(1)).await?;
        exports.update(&id, |op| op.mark_unknown("monitor")).await?;
        exports.reconcile(&id, async |_| Ok(Finding::Running), "monitor").await?;
        claim.complete(&exports, "done".into()).await?;

        let _ = exports.sweep("sweeper").await?;
        exports.wait(&id, MINUTE).await.map(drop)?;
        exports.history(&id, 0, 1).await?;
        let _ = exports.search(&Search::oldest().reference("order", &id), None, 1).await?;
        exports.count_by_state(&Search::oldest().open()).await?;
        let _ = exports.due(exports.now(), 1).await?;
        let _ = exports.deliver(async |_, _| Ok(())).await?;
        exports.purge("b").await.unwrap_err();
        exports.find("run", "7").await.unwrap_err();
        let _ = exports.reschedule().await?;
        exports.purge_ended(exports.now() + MINUTE).await
    });
    assert_eq!(task.await.unwrap().unwrap().done(), 1);
}
