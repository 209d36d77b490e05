//! Changing many operations at once.

use lifecycle_core::{ErrorKind, State::*, StoreFault, block_on, types::Batch};

use crate::{
    meddler::{Calls, Fault},
    rig::*,
};

on_each_store!(
    a_batch_is_one_read_and_one_write,
    repeated_ids_apply_in_order_and_a_failing_item_is_undone_alone,
    each_item_has_an_error_of_its_own,
    a_failing_item_creates_nothing,
    only_the_items_that_lose_a_race_are_decided_again,
    a_failed_commit_fails_only_the_items_in_it,
);

fn refusals<T>(batch: &Batch<Export, T>) -> Vec<Option<ErrorKind>> {
    batch.results().iter().map(|result| result.as_ref().err().map(|error| error.kind())).collect()
}

async fn a_batch_is_one_read_and_one_write(rig: Rig) {
    let none: [&str; 0] = [];
    assert!(rig.exports.update_many(&none, |_, op| op.enqueue("api")).await.results().is_empty());
    assert_eq!(rig.store.calls(), Calls::default());

    let ids: Vec<_> = (0..500).rev().map(|n| format!("op-{n}")).collect();
    let job = |item| Export { rows: item as u32 };
    let batch =
        rig.exports.update_or_create_many(&ids, job, |_, op| Ok(op.job()?.rows), "api").await;
    assert_eq!(batch.written().len(), 500);
    assert!(batch.into_results().into_iter().map(Result::unwrap).eq(0..500));
    assert_eq!(rig.store.calls(), Calls { loads: 1, commits: 1 });
    assert_eq!(rig.get("op-0").await.job().unwrap().rows, 499);
}

async fn repeated_ids_apply_in_order_and_a_failing_item_is_undone_alone(rig: Rig) {
    rig.create("a").await;
    rig.create("b").await;
    rig.hooked();
    let batch = rig.exports.update_many(&["b", "a", "b", "b", "a"], |item, op| {
        op.link("item", item.to_string(), "api")?;
        match item {
            0 | 2 | 4 => op.enqueue("api"),
            1 => op.complete("early".into(), "api"),
            _ => op.start("worker-1"),
        }?;
        if item == 2 { op.retry("api") } else { op.annotate("kept", "api") }
    });
    let (batch, illegal) = (batch.await, Some(ErrorKind::IllegalMove));
    assert_eq!(refusals(&batch), [None, illegal, illegal, None, None]);
    assert_eq!(rig.hooked(), ["a queued", "b queued", "b running"]);
    let b = rig.exports.get_with_history("b").await.unwrap();
    assert_eq!(b.references().collect::<Vec<_>>(), [("item", "0"), ("item", "3")]);
    assert_eq!(rig.get("a").await.references().collect::<Vec<_>>(), [("item", "4")]);
}

async fn each_item_has_an_error_of_its_own(rig: Rig) {
    for id in ["ended", "purged"] {
        rig.completed(id).await;
    }
    rig.exports.purge("purged").await.unwrap();
    rig.create("fine").await;
    rig.create("damaged").await;
    rig.store.damage("damaged");

    let ids = ["missing", "fine", "purged", "", "ended", "damaged", "missing"];
    let batch = rig.exports.update_many(&ids, |_, op| op.enqueue("api")).await;
    let expected = {
        use ErrorKind::*;
        let errors = [Purged, InvalidInput, IllegalMove, Corrupt, NotFound].map(Some);
        [&[Some(NotFound), None], &errors[..]].concat()
    };
    assert_eq!(refusals(&batch), expected);
    assert_eq!(batch.written().iter().map(|it| it.operation().id()).collect::<Vec<_>>(), ["fine"]);
    assert_eq!(rig.get("fine").await.state(), Queued);
}

async fn a_failing_item_creates_nothing(rig: Rig) {
    let batch = rig.exports.update_or_create_many(
        &["alone", "twice", "twice"],
        |item| Export { rows: item as u32 },
        |item, op| if item == 2 { op.enqueue("api") } else { op.complete("early".into(), "api") },
        "api",
    );
    let illegal = Some(ErrorKind::IllegalMove);
    assert_eq!(refusals(&batch.await), [illegal, illegal, None]);
    assert_eq!(refusal(rig.exports.get("alone").await), ErrorKind::NotFound);
    assert_eq!(rig.get("twice").await.job().unwrap().rows, 2);
}

async fn only_the_items_that_lose_a_race_are_decided_again(rig: Rig) {
    rig.create("a").await;
    rig.create("b").await;
    let mut decided = Vec::new();
    let batch = rig.exports.update_many(&["a", "b"], |item, op| {
        decided.push(item);
        block_on(rig.exports.update("b", |op| op.cancel("rival")))?;
        op.start("worker-1")
    });
    assert_eq!(refusals(&batch.await), [None, Some(ErrorKind::IllegalMove)]);
    assert_eq!(decided, [0, 1, 1]);
    assert_eq!(states(&rig.exports, "b").await, [Accepted, Canceled]);
}

async fn a_failed_commit_fails_only_the_items_in_it(rig: Rig) {
    rig.create("a").await;
    rig.completed("ended").await;
    rig.store.fail([Some(Fault::Refused)]);
    let batch = rig.exports.update_many(&["a", "ended", "a"], |_, op| op.cancel("api")).await;
    let full = Some(ErrorKind::Store(StoreFault::Full));
    assert_eq!(refusals(&batch), [full, None, full]);
    assert_eq!(rig.get("a").await.state(), Accepted);
}
