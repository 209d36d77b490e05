//! The tracker on the memory store and on SQLite, the key-value adapter, and the conformance suite.

mod batches;
mod broken;
mod deployments;
mod faults;
mod key_value;
mod lists;
mod meddler;
mod notifications;
mod own_machine;
mod panics;
mod purging;
mod races;
mod reading;
mod rig;
mod suite;
mod transactions;
#[path = "../support/wrapper.rs"]
mod wrapper;
mod writing;
