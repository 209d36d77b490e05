//! The store against a real server. Run these with `scripts/with-postgres`.

#![allow(clippy::disallowed_methods, reason = "tests ask the server for themselves")]

mod busy_migration;
mod conformance;
mod connections;
mod crashes;
mod dropped;
mod faults;
mod migration;
mod mirror;
mod outages;
mod plans;
mod pooler;
mod pooling;
mod proxy;
mod races;
mod roles;
mod rows;
mod schema;
mod server;
mod support;
mod transactions;
mod workers;
