//! Following an operation as it changes.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::join_all};
use lifecycle_core::{
    ErrorKind, Join, Lifecycle, MemoryStore, Progress,
    State::*,
    Tracker,
    types::{Watch, WatchUpdate},
};

use crate::{
    kin::{File, Kin, PARENT},
    sites::{Site, assert_refused},
    stepping::Stepping,
};

on_every_store!(
    another_hosts_progress_and_children_arrive,
    a_slow_watcher_skips_nothing_and_resumes_from_any_cursor,
    a_wrong_id_or_cursor_is_the_only_item,
);

async fn next<J: Lifecycle>(watch: &mut Watch<J>) -> Option<WatchUpdate<J>> {
    // Only a broken watch takes this long.
    tokio::time::timeout(Duration::from_mins(1), watch.next_update()).await.unwrap().unwrap()
}

async fn another_hosts_progress_and_children_arrive(site: &Site) {
    let (kin, here) =
        (Kin::joined(site, Join::all_succeed().of(2), &["a", "b"]).await, Kin::new(site));
    let (mut parent, mut file) = (here.exports.watch(PARENT, None), here.files.watch("a", None));
    kin.report("a", Running).await;
    assert_eq!(next(&mut parent).await.unwrap().entries().len(), 2);
    assert_eq!(next(&mut file).await.unwrap().entries().len(), 2);

    kin.files.update("a", |op| op.set_progress(Progress::new(7), "worker")).await.unwrap();
    assert_eq!(next(&mut file).await.unwrap().operation().last_progress(), Some(&Progress::new(7)));
    kin.report("a", Completed).await;
    let update = next(&mut parent).await.unwrap();
    assert_eq!(
        (update.entries().len(), update.operation().children().unwrap().succeeded()),
        (0, 1)
    );
    kin.report("b", Completed).await;
    assert_eq!(next(&mut parent).await.unwrap().operation().state(), Completed);
    assert!(next(&mut parent).await.is_none());
}

async fn a_slow_watcher_skips_nothing_and_resumes_from_any_cursor(site: &Site) {
    let files = site.tracker();
    files.create("a", &File, "api").await.unwrap();
    let mut watch = files.watch("a", None);
    let mut updates = vec![next(&mut watch).await.unwrap()];
    for _ in 0..6 {
        let notes =
            files.update("a", |op| (0..100).try_for_each(|_| op.annotate("n", "api").map(drop)));
        notes.await.unwrap();
    }
    files.update("a", |op| op.cancel("api")).await.unwrap();
    while let Some(update) = next(&mut watch).await {
        updates.push(update);
    }
    assert!(updates.iter().all(|update| update.entries().len() <= 256));
    let numbers = updates.iter().flat_map(|it| it.entries()).map(|entry| entry.number());
    assert!(numbers.eq(1..=602));
    for pair in updates.windows(2) {
        let resumed = next(&mut site.tracker::<File>().watch("a", Some(pair[0].cursor()))).await;
        assert_eq!(resumed.unwrap().entries()[0].number(), pair[1].entries()[0].number());
    }
}

async fn a_wrong_id_or_cursor_is_the_only_item(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["a", "b"]).await;
    let update = next(&mut kin.files.watch("a", None)).await.unwrap();
    for (id, cursor, kind, naming) in [
        ("none", None, ErrorKind::NotFound, "none"),
        ("b", Some(update.cursor()), ErrorKind::InvalidInput, "cursor"),
        ("a", Some("7"), ErrorKind::InvalidInput, "cursor"),
    ] {
        let mut watch = kin.files.watch(id, cursor);
        assert_refused(watch.next_update().await, kind, naming);
        assert!(next(&mut watch).await.is_none());
    }
}

#[tokio::test]
async fn a_change_in_the_same_process_waits_for_no_poll() {
    let kin = Kin::joined(&Site::memory(), Join::all_succeed(), &["a"]).await;
    let mut watch = kin.exports.watch(PARENT, None);
    next(&mut watch).await;
    assert!(watch.next_update().now_or_never().is_none());
    kin.report("a", Completed).await;
    assert!(watch.next_update().now_or_never().is_some());
}

#[tokio::test]
async fn watchers_share_their_polling() {
    const WATCHERS: u64 = 200;
    let memory = Arc::new(MemoryStore::new());
    let store = Stepping::new(memory.clone(), None);
    let (files, elsewhere) = (Tracker::<File, _>::new(store.clone()), Tracker::new(memory));
    let mut watches = Vec::new();
    for id in (0..WATCHERS).map(|number| number.to_string()) {
        elsewhere.create(&id, &File, "api").await.unwrap();
        let mut watch = files.watch(&id, None);
        next(&mut watch).await;
        watches.push(watch);
    }
    let (before, mut last) = (store.calls(), watches.pop().unwrap());
    elsewhere.update(&(WATCHERS - 1).to_string(), |op| op.cancel("api")).await.unwrap();
    tokio::select! {
        biased;
        _ = join_all(watches.iter_mut().map(next)) => panic!("nothing changed for these"),
        update = next(&mut last) => assert_eq!(update.unwrap().operation().state(), Canceled),
    }
    assert!(store.calls() - before < WATCHERS / 10, "{} calls", store.calls() - before);
}
