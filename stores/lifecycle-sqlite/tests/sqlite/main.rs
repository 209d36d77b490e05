//! Both stores, on real files.

mod common;
mod conformance;
mod faults;
mod opening;
#[cfg(unix)]
mod processes;
mod sharing;
mod tables;
mod tracking;
mod transaction;
