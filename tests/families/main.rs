//! Families of operations, searches and watches.

#[macro_use]
#[path = "../support/sites.rs"]
mod sites;

mod cancels;
mod joins;
mod kin;
mod refusals;
mod searches;
mod simulation;
mod stepping;
mod transactions;
mod watches;
