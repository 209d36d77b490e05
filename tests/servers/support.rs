//! A job to track, and what the tests of both servers ask.

use std::{fmt::Debug, future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use lifecycle_core::{
    Error, ErrorKind, Lifecycle, StoreFault, Timestamp, Tracker, conformance,
    store::{Batch, FullStore, Ordered, Scan},
};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize, Debug, Default, PartialEq)]
#[lifecycle(kind = "export", outbox, output = String)]
pub struct Export {
    pub rows: String,
}

pub type AnyStore = Arc<dyn FullStore>;
pub type Exports = Tracker<Export, AnyStore>;

pub fn exports(store: impl FullStore + 'static) -> Exports {
    Tracker::new(Arc::new(store))
}

pub async fn running(exports: &Exports, id: &str) {
    let operation = Export::default().accept(id, "api").unwrap().start("worker-1").unwrap();
    exports.insert(operation).await.unwrap();
}

pub async fn conforms(store: &dyn FullStore) {
    conformance::check_store(&store).await.unwrap();
    conformance::check_query(&store).await.unwrap();
    conformance::check_outbox(&store).await.unwrap();
    let skew = store.server_time().unwrap().unix_micros() - Timestamp::now().unix_micros();
    assert!(skew.abs() < 60_000_000, "the server's clock is read {skew} microseconds off");
}

pub async fn conforms_in_races(store: AnyStore) {
    let spawn = |task| drop(tokio::spawn(task));
    conformance::check_races(store.clone(), spawn).await.unwrap();
    conformance::check_lease_races(store, spawn).await.unwrap();
}

/// A value of the most that an operation may hold is larger than either server takes by default.
pub async fn keeps_the_largest_value(store: AnyStore) {
    let job = Export { rows: "x".repeat((16 << 20) - 100) };
    Tracker::new(store.clone()).create("large", &job, "api").await.unwrap();
    assert!(Exports::new(store).get("large").await.unwrap().job().unwrap() == job);
}

/// A batch that puts `value` in each key.
pub fn put(keys: &[&str], value: &str) -> Batch {
    let changes = keys.iter().map(|key| (key.as_bytes().to_vec(), Some(value.into())));
    Batch { expected: Vec::new(), changes: changes.collect() }
}

pub async fn get(database: &impl Ordered, key: &str) -> Option<String> {
    let pair = database.read(&[Scan::key(key.into())]).await.unwrap().remove(0).pop();
    pair.map(|(_, value)| String::from_utf8(value).unwrap())
}

/// Drops `future` when it has to wait for the `waits`th time, unless it is done before.
///
/// A server can answer before its client looks, so that the client never waits. Behind a `Proxy` on
/// the same thread, each round trip is a wait.
pub async fn dropped_at<T>(mut waits: u32, future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    poll_fn(|context| {
        let polled = future.as_mut().poll(context);
        waits -= 1;
        if polled.is_pending() && waits == 0 { Poll::Ready(None) } else { polled.map(Some) }
    })
    .await
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), polling).await.expect("it never happened");
}

#[track_caller]
pub fn kind<T: Debug>(result: Result<T, Error>) -> ErrorKind {
    result.unwrap_err().kind()
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T, Error>, fault: StoreFault, naming: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store(fault), "{error}");
    assert!(error.to_string().contains(naming), "{error} does not name {naming:?}");
}
