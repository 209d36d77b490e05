//! Families of operations, searches and watches.

#[macro_use]
#[path = "../support/sites.rs"]
mod sites;

mod cancels;
mod costs;
mod failures;
mod joins;
mod kin;
mod refusals;
mod reruns;
mod searches;
mod simulation;
mod stalls;
mod stepping;
mod steps;
mod transactions;
mod trees;
mod undos;
mod watches;
#[path = "../support/wrapper.rs"]
mod wrapper;
