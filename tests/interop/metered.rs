//! What the `metrics` crate is told.

use std::cell::RefCell;

use lifecycle_core::{MemoryStore, Registry, Report, Tracker, block_on};
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use metrics_util::debugging::{DebugValue, DebuggingRecorder};

use crate::support::{Order, Payment};

/// Each series as `name label=value .. number`, sorted.
fn measured(work: impl Future<Output = ()>) -> Vec<String> {
    let recorder = DebuggingRecorder::new();
    metrics::with_local_recorder(&recorder, || block_on(work));
    let mut lines = Vec::new();
    for (series, _, _, value) in recorder.snapshotter().snapshot().into_vec() {
        let labels: Vec<_> =
            series.key().labels().map(|it| format!("{}={}", it.key(), it.value())).collect();
        let number = match value {
            DebugValue::Counter(count) => count as f64,
            DebugValue::Gauge(level) => level.0,
            DebugValue::Histogram(_) => unreachable!(),
        };
        lines.push(format!("{} {} {number}", series.key().name(), labels.join(" ")));
    }
    lines.sort();
    lines
}

#[test]
fn committed_moves_and_judged_reports_are_counted_without_ids() {
    let orders = Tracker::new(MemoryStore::new());
    let lines = measured(async {
        for id in ["a", "b", "b"] {
            orders.create(id, &Order, "api").await.unwrap();
        }
        for state in [Payment::Captured, Payment::OnHold, Payment::Expired] {
            orders.observe("a", Report::new(state, "provider")).await.unwrap();
        }
        let rolled_back = orders.update("b", |op| {
            op.observe(Report::new(Payment::Expired, "provider"))?;
            op.amend(Payment::Pending, "", "")
        });
        rolled_back.await.unwrap_err();
    });
    let expected = [
        "lifecycle_moves_total kind=order from= to=PENDING action=accept 2",
        "lifecycle_moves_total kind=order from=PENDING to=PAID action=report 1",
        "lifecycle_reports_total kind=order outcome=applied 1",
        "lifecycle_reports_total kind=order outcome=conflict 1",
        "lifecycle_reports_total kind=order outcome=stale 1",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn open_work_is_gauged_by_a_registry_that_is_asked_to_and_by_health() {
    let orders = Tracker::new(MemoryStore::new());
    block_on(orders.create("a", &Order, "api")).unwrap();
    let (mut plain, mut gauging) = (Registry::new(), Registry::new());
    plain.add(&Tracker::<Order, _>::new(MemoryStore::new())).unwrap();
    gauging.add(&orders).unwrap().gauges();

    let expected = [
        "lifecycle_open_operations kind=order state=ON_HOLD 0",
        "lifecycle_open_operations kind=order state=PENDING 1",
    ];
    assert_eq!(measured(plain.run_once("upkeep", |error| panic!("{error}"))), [""; 0]);
    assert_eq!(measured(gauging.run_once("upkeep", |error| panic!("{error}"))), expected);
    assert_eq!(measured(async { drop(orders.health().await.unwrap()) }), expected);
}

/// A recorder that keeps only the names that are described to it.
#[derive(Default)]
struct Described(RefCell<Vec<KeyName>>);

impl Recorder for Described {
    fn describe_counter(&self, name: KeyName, _: Option<Unit>, _: SharedString) {
        self.0.borrow_mut().push(name);
    }

    fn describe_gauge(&self, name: KeyName, _: Option<Unit>, _: SharedString) {
        self.0.borrow_mut().push(name);
    }

    fn describe_histogram(&self, name: KeyName, _: Option<Unit>, _: SharedString) {
        self.0.borrow_mut().push(name);
    }

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        Counter::noop()
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn each_metric_is_described_once_even_to_a_recorder_that_comes_late() {
    let orders = Tracker::new(MemoryStore::new());
    let create = |id| drop(block_on(orders.create(id, &Order, "api")).unwrap());
    create("early");
    let recorder = Described::default();
    metrics::with_local_recorder(&recorder, || ["a", "b", "c"].map(create));
    let names = recorder.0.into_inner();
    assert_eq!(names.iter().filter(|name| name.as_str() == "lifecycle_moves_total").count(), 1);
}
