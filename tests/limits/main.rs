//! Input past each stated limit is refused at once: under a cap on memory, and with a message that
//! names the limit.

#[macro_use]
#[path = "../support/sites.rs"]
#[allow(dead_code, reason = "other suites use the rest")]
mod sites;

#[path = "../compatibility/release_0_1_1/jobs.rs"]
#[allow(dead_code, reason = "only the compatibility tests carry on their work")]
mod fixture_jobs;

mod cap;
mod counts;
mod cut_text;
mod declarations;
mod failures;
mod families;
mod forged;
mod in_stores;
mod jobs;
mod ordered;
mod people;
mod steps;
mod text;
mod timeouts;
mod values;
#[path = "../support/wrapper.rs"]
mod wrapper;
