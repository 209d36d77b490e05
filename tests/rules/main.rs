//! What commands and reports do to an operation, and the replay example that shows it.

mod additions;
mod allowed;
mod cancel;
mod corrections;
mod generated;
mod generated_rules;
mod guards;
mod history;
mod limits;
mod mixed;
mod moves_and_news;
mod ordering;
mod own;
mod payments;
mod promise;
mod replay;
mod replay_families;
#[path = "../support/servers.rs"]
mod servers;
mod shapes;
mod support;
mod typed;
mod verbs;
mod windows;
mod worker_bytes;
