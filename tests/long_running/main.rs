//! Work that waits for people, outlives its workers and touches the outside world.

#[macro_use]
mod place;

mod agent;
mod agent_server;
mod answers;
mod approvals;
mod backoff;
mod callbacks;
mod cancel;
mod claims;
mod clocks;
mod deadlines;
mod defaults;
mod effects;
mod failures;
mod jobs;
mod limits_on_work;
mod loopholes;
mod postgres;
mod progress;
mod questions;
mod quorums;
mod refresh;
mod search;
mod simulation;
mod storage;
mod stragglers;
mod sweep_cost;
mod unknown;
mod waiting;
mod watched;
#[path = "../support/wrapper.rs"]
mod wrapper;
