//! The tracker on the memory store and on SQLite, the two adapters, and the conformance suite.

mod batches;
mod broken;
mod deployments;
mod faults;
mod key_value;
mod lists;
#[path = "../support/map.rs"]
mod map;
mod meddler;
mod notifications;
mod ordered;
mod own_machine;
mod panics;
mod purging;
mod races;
mod reading;
#[path = "../../examples/own_store/adapter.rs"]
mod redb_adapter;
mod rig;
mod suite;
mod transactions;
#[path = "../support/wrapper.rs"]
mod wrapper;
mod writing;
