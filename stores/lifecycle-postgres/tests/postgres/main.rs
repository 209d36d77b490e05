//! The store against a real server. Run these with `scripts/with-postgres`.

mod conformance;
mod connections;
mod crashes;
mod faults;
mod plans;
mod proxy;
mod races;
mod rows;
mod schema;
mod support;
mod transactions;
