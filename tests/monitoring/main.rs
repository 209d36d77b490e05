//! Timelines, timings, the status view, the health report and telemetry.

mod fixtures;
mod health;
mod status;
mod telemetry;
mod timeline;
mod timings;
mod watchdog;
