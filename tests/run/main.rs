//! `Tracker::run`, with `block_on` and on tokio, and the `run_jobs` example as real processes.

mod effects;
mod endings;
mod hangs;
mod outages;
mod rig;
#[cfg(unix)]
mod run_jobs;
mod steps;
mod stopping;
mod time;
#[path = "../support/wrapper.rs"]
mod wrapper;
