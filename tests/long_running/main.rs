//! Work that waits for people, outlives its workers and touches the outside world.

#[macro_use]
mod place;

mod answers;
mod approvals;
mod cancel;
mod claims;
mod clocks;
mod deadlines;
mod effects;
mod jobs;
mod loopholes;
mod postgres;
mod progress;
mod refund_agent;
mod search;
mod simulation;
mod storage;
mod stragglers;
mod sweep_cost;
mod unknown;
mod waiting;
mod watched;
