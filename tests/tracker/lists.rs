//! Finding operations.

use lifecycle_core::{Cause, Effect, ErrorKind, Filter, Page, State::*, Timestamp};

use crate::rig::*;

on_each_store!(
    each_filter_lists_and_counts_the_same_operations,
    pages_cover_several_states_in_order_of_id,
    an_unreadable_row_is_named_beside_the_others,
    the_longest_due_comes_first_and_a_sweep_clears_it,
    a_sweep_covers_more_than_one_page,
);

fn ids(page: &Page<Export>) -> Vec<&str> {
    page.operations().iter().map(|op| op.id()).collect()
}

async fn each_filter_lists_and_counts_the_same_operations(rig: Rig) {
    const UPLOAD: Effect<()> = Effect::new("upload");
    let exports = &rig.exports;
    for id in ["accepted", "rejected", "stopped"] {
        rig.create(id).await;
    }
    rig.completed("done").await;
    let claim = rig.running("busy").await;
    claim.update(exports, |op| op.begin_effect(&UPLOAD, "a.csv", "worker-1")).await.unwrap();
    exports.update("rejected", |op| op.reject("too large", "api")).await.unwrap();
    exports.update("stopped", |op| op.cancel("api")).await.unwrap();
    for id in ["done", "busy", "busy"] {
        exports.update(id, |op| op.link("order", "7", "api")).await.unwrap();
    }
    exports.update("done", |op| op.link_conversation("chat-1", "api")).await.unwrap();

    let cases: [(_, &[&str]); _] = [
        (Filter::all(), &["accepted", "busy", "done", "rejected", "stopped"]),
        (Filter::open(), &["accepted", "busy"]),
        (Filter::ended(), &["done", "rejected", "stopped"]),
        (Filter::state(Canceled), &["rejected", "stopped"]),
        (Filter::state(Failed), &[]),
        (Filter::states([Completed, Accepted, Completed]), &["accepted", "done"]),
        (Filter::states([]), &[]),
        (Filter::cause(Cause::Rejected), &["rejected"]),
        (Filter::cause(Cause::Requested), &["stopped"]),
        (Filter::unsettled_effects(), &["busy"]),
        (Filter::reference("order", "7"), &["busy", "done"]),
        (Filter::reference("order", "%"), &[]),
        (Filter::conversation("chat-1"), &["done"]),
    ];
    for (filter, expected) in cases {
        let page = exports.list(&filter, None, usize::MAX).await.unwrap();
        assert_eq!((&ids(&page)[..], page.next()), (expected, None), "{filter:?}");
        assert_eq!(exports.count(&filter).await.unwrap(), expected.len() as u64, "{filter:?}");
    }
}

async fn pages_cover_several_states_in_order_of_id(rig: Rig) {
    let all: Vec<_> = (0..12).map(|n| format!("op-{n:02}")).collect();
    let spread = rig.exports.update_or_create_many(
        &all,
        |_| JOB,
        |item, op| if item % 3 == 0 { op.enqueue("api") } else { op.start("worker-1") },
        "api",
    );
    assert_eq!(spread.await.written().len(), 12);
    for limit in [1, 4, 5, 12, 13] {
        let (mut pages, mut after) = (Vec::new(), None::<String>);
        while pages.is_empty() || after.is_some() {
            let page = rig.exports.list(&Filter::open(), after.as_deref(), limit).await.unwrap();
            after = page.next().map(String::from);
            pages.push(page.into_parts().0.iter().map(|op| op.id().to_owned()).collect::<Vec<_>>());
        }
        assert_eq!(pages, all.chunks(limit).collect::<Vec<_>>());
    }
}

async fn an_unreadable_row_is_named_beside_the_others(rig: Rig) {
    for id in ["a", "b", "c"] {
        rig.running(id).await;
    }
    rig.store.damage("b");
    let page = rig.exports.list(&Filter::all(), None, 10).await.unwrap();
    assert_eq!(ids(&page), ["a", "c"]);
    assert!(matches!(page.unreadable(), [(id, e)] if id == "b" && e.kind() == ErrorKind::Corrupt));

    let only_damage = rig.exports.list(&Filter::all(), Some("a"), 1).await.unwrap();
    assert_eq!((only_damage.unreadable().len(), only_damage.next()), (1, Some("b")));

    rig.clock.advance(2 * MINUTE);
    let swept = rig.exports.sweep("sweeper").await.unwrap();
    assert_eq!((swept.written().len(), swept.failures()[0].0.as_str()), (2, "b"));
}

async fn the_longest_due_comes_first_and_a_sweep_clears_it(rig: Rig) {
    rig.create("idle").await;
    for id in ["c", "a", "b"] {
        rig.running(id).await;
        rig.clock.advance(MINUTE / 3);
    }
    let due = async |time, limit| rig.exports.due(time, limit).await.unwrap();
    assert_eq!(ids(&due(Timestamp::MAX, 9).await), ["c", "a", "b"]);
    assert_eq!(ids(&due(Timestamp::MAX, 2).await), ["c", "a"]);
    assert!(ids(&due(START, 9).await).is_empty());

    rig.clock.advance(MINUTE / 6);
    assert_eq!(ids(&due(rig.exports.now(), 9).await), ["c"]);
    let swept = rig.exports.sweep("sweeper").await.unwrap().into_parts().0;
    assert!(matches!(&swept[..], [c] if c.operation().state() == Unknown));
    assert!(ids(&due(rig.exports.now(), 9).await).is_empty());
}

async fn a_sweep_covers_more_than_one_page(rig: Rig) {
    let all: Vec<_> = (0..600).map(|n| format!("op-{n}")).collect();
    let _ =
        rig.exports.update_or_create_many(&all, |_| JOB, |_, op| op.start("worker-1"), "api").await;
    rig.clock.advance(2 * MINUTE);
    assert_eq!(rig.exports.sweep("sweeper").await.unwrap().written().len(), 600);
    assert_eq!(rig.exports.count(&Filter::state(Unknown)).await.unwrap(), 600);
}
