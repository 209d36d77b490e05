//! `Tracker::run`, a registry that works the jobs, and the `run_jobs` example as real processes.

#[macro_use]
#[path = "../support/sites.rs"]
#[allow(dead_code, reason = "these tests use a part")]
mod sites;

mod beside;
mod booking;
mod effects;
mod endings;
#[cfg(unix)]
mod fleet;
mod former_parent;
mod hangs;
mod kit;
#[cfg(unix)]
mod late_requests;
mod outages;
#[path = "../support/programs.rs"]
mod programs;
mod registry;
mod rig;
#[cfg(unix)]
mod run_jobs;
#[cfg(unix)]
#[path = "../support/servers.rs"]
mod servers;
mod starting_over;
mod steps;
mod stopping;
mod time;
mod undos;
#[path = "../support/wrapper.rs"]
mod wrapper;
