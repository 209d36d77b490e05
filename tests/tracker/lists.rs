//! Finding operations.

use lifecycle_core::{Cause, Effect, ErrorKind, Page, PauseReason, Search, State::*, Timestamp};

use crate::rig::*;

on_each_store!(
    each_search_finds_and_counts_the_same_operations,
    pages_cover_several_states_in_order_of_id,
    two_large_indexes_find_the_same_whichever_leads,
    an_unreadable_row_is_named_beside_the_others,
    the_longest_due_comes_first_and_a_sweep_clears_it,
    a_sweep_covers_more_than_one_page,
);

fn ids(page: &Page<Export>) -> Vec<&str> {
    page.operations().iter().map(|op| op.id()).collect()
}

async fn each_search_finds_and_counts_the_same_operations(rig: Rig) {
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
        (Search::oldest(), &["accepted", "busy", "done", "rejected", "stopped"]),
        (Search::oldest().open(), &["accepted", "busy"]),
        (Search::oldest().ended(), &["done", "rejected", "stopped"]),
        (Search::oldest().state(Canceled), &["rejected", "stopped"]),
        (Search::oldest().state(Failed), &[]),
        (Search::oldest().states([Completed, Accepted, Completed]), &["accepted", "done"]),
        (Search::oldest().states([]), &[]),
        (Search::oldest().open().ended(), &[]),
        (Search::oldest().open().states([Running, Completed]), &["busy"]),
        (Search::ready().paused_for(PauseReason::HumanInput), &[]),
        (Search::oldest().cause(Cause::Rejected), &["rejected"]),
        (Search::oldest().cause(Cause::Requested), &["stopped"]),
        (Search::oldest().unsettled_effects(), &["busy"]),
        (Search::oldest().reference("order", "7"), &["busy", "done"]),
        (Search::oldest().reference("order", "%"), &[]),
        (Search::oldest().conversation("chat-1"), &["done"]),
    ];
    for (search, expected) in cases {
        let page = exports.search(&search, None, usize::MAX).await.unwrap();
        assert_eq!((&ids(&page)[..], page.next()), (expected, None), "{search:?}");
        assert_eq!(
            exports.count_by_state(&search).await.unwrap().total(),
            expected.len() as u64,
            "{search:?}"
        );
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
            let page = rig
                .exports
                .search(&Search::oldest().open(), after.as_deref(), limit)
                .await
                .unwrap();
            after = page.next().map(String::from);
            pages.push(page.into_parts().0.iter().map(|op| op.id().to_owned()).collect::<Vec<_>>());
        }
        assert_eq!(pages, all.chunks(limit).collect::<Vec<_>>());
    }
}

/// Each index holds more than is sampled, and which one holds less changes on the way.
async fn two_large_indexes_find_the_same_whichever_leads(rig: Rig) {
    let all: Vec<_> = (0..400).map(|n| format!("op-{n:03}")).collect();
    let is_linked = |n: usize| n < 200 || n.is_multiple_of(3);
    let is_running = |n: usize| n >= 200 || n.is_multiple_of(2);
    let spread = rig.exports.update_or_create_many(
        &all,
        |_| JOB,
        |n, op| {
            op.link("tenant", if is_linked(n) { "acme" } else { "other" }, "api")?;
            if is_running(n) { op.start("worker-1") } else { op.enqueue("api") }
        },
        "api",
    );
    assert_eq!(spread.await.written().len(), 400);
    let both = (0..400).filter(|n| is_linked(*n) && is_running(*n));
    let mut expected: Vec<_> = both.map(|n| all[n].clone()).collect();
    for order in [Search::oldest(), Search::newest()] {
        // A cursor serves both ways of writing the search.
        let searches = [
            order.clone().reference("tenant", "acme").state(Running),
            order.state(Running).reference("tenant", "acme"),
        ];
        let (mut found, mut after) = (Vec::new(), None::<String>);
        for search in searches.iter().cycle() {
            let page = rig.exports.search(search, after.as_deref(), 30).await.unwrap();
            found.extend(ids(&page).into_iter().map(String::from));
            after = page.next().map(String::from);
            if after.is_none() {
                break;
            }
        }
        assert_eq!(found, expected);
        let counts = rig.exports.count_by_state(&searches[0]).await.unwrap();
        assert_eq!(counts.total(), expected.len() as u64);
        expected.reverse();
    }
}

async fn an_unreadable_row_is_named_beside_the_others(rig: Rig) {
    for id in ["a", "b", "c"] {
        rig.running(id).await;
    }
    rig.store.damage("b");
    let page = rig.exports.search(&Search::oldest(), None, 10).await.unwrap();
    assert_eq!(ids(&page), ["a", "c"]);
    assert!(matches!(page.unreadable(), [(id, e)] if id == "b" && e.kind() == ErrorKind::Corrupt));

    let one = async |after| rig.exports.search(&Search::oldest(), after, 1).await.unwrap();
    let first = one(None).await;
    let only_damage = one(first.next()).await;
    assert_eq!((only_damage.unreadable().len(), ids(&only_damage).len()), (1, 0));
    assert_eq!(ids(&one(only_damage.next()).await), ["c"]);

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
    assert_eq!(
        rig.exports.count_by_state(&Search::oldest().state(Unknown)).await.unwrap().total(),
        600
    );
}
