//! Forgetting operations.

use lifecycle_core::{Effect, EffectOutcome, ErrorKind, Pause, Report, Search, State::*};

use crate::rig::*;

on_each_store!(
    what_is_open_or_unresolved_stays,
    nothing_brings_a_purged_operation_back,
    purging_by_age_covers_every_page,
);

async fn what_is_open_or_unresolved_stays(rig: Rig) {
    const UPLOAD: Effect<()> = Effect::new("upload").takes_up_to(std::time::Duration::ZERO);
    let exports = &rig.exports;
    rig.create("queued").await;
    exports.update("queued", |op| op.enqueue("api")).await.unwrap();
    rig.running("paused").await.pause(exports, Pause::approval()).await.unwrap();
    exports.observe("paused", Report::new(Failed, "webhook")).await.unwrap();
    let claim = rig.running("in-doubt").await;
    claim.update(exports, |op| op.begin_effect(&UPLOAD, "a.csv", "worker-1")).await.unwrap();
    exports.update("in-doubt", |op| op.cancel("api")).await.unwrap();

    rig.store.calls();
    for (id, why) in
        [("queued", "not ended"), ("paused", "pause is pending"), ("in-doubt", "in doubt")]
    {
        let error = exports.purge(id).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::IllegalMove);
        assert!(error.to_string().contains(why), "{error}");
    }
    assert_eq!(exports.purge_ended(START + MINUTE).await.unwrap().done(), 0);
    assert_eq!(rig.store.calls().commits, 0);

    let probe = async |_| Ok(EffectOutcome::Failed);
    exports.reconcile_effect("in-doubt", &UPLOAD, probe, "operator").await.unwrap();
    exports.purge("in-doubt").await.unwrap();
}

async fn nothing_brings_a_purged_operation_back(rig: Rig) {
    let exports = &rig.exports;
    rig.completed("a").await;
    let (whole, mut held) = (exports.get_with_history("a").await.unwrap(), rig.get("a").await);
    rig.hooked();
    exports.purge("a").await.unwrap();

    let late = Report::new(Running, "webhook");
    let refusals = [
        refusal(exports.create("a", &JOB, "api").await),
        refusal(exports.insert(whole).await),
        refusal(exports.observe("a", &late).await),
        refusal(exports.observe_or_create("a", &JOB, &late).await),
        refusal(exports.claim("a", "worker-2").await),
        refusal(exports.get_with_history("a").await),
    ];
    assert_eq!(refusals, [ErrorKind::Purged; 6]);
    exports.purge("a").await.unwrap();
    held.annotate("late", "api").unwrap();
    assert_eq!(refusal(exports.save(held).await), ErrorKind::Purged);
    assert_eq!(exports.count_by_state(&Search::oldest()).await.unwrap().total(), 0);
    assert!(rig.hooked().is_empty());
    assert_eq!(delivered(exports).await, ["a accepted", "a running", "a completed"]);
}

async fn purging_by_age_covers_every_page(rig: Rig) {
    let old: Vec<_> = (0..600).map(|n| format!("op-{n}")).collect();
    let _ = rig.exports.update_or_create_many(&old, |_| JOB, |_, op| op.cancel("api"), "api").await;
    rig.clock.advance(MINUTE);
    rig.completed("op-300-recent").await;
    rig.store.damage("op-42");

    let tally = rig.exports.purge_ended(START + MINUTE).await.unwrap();
    assert_eq!(tally.done(), 599);
    assert!(
        matches!(tally.failures(), [(id, e)] if id == "op-42" && e.kind() == ErrorKind::Corrupt)
    );
    assert_eq!(rig.exports.count_by_state(&Search::oldest()).await.unwrap().total(), 2);
    assert_eq!(rig.get("op-300-recent").await.state(), Completed);
}
