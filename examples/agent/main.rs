//! An agent that has sub-agents, a budget and a sandbox, asks a person, and refunds exactly once,
//! wherever it crashes.
//!
//! `agent.rs` is the part to learn from, and `server.rs` serves it as MCP tasks. Run it with no
//! arguments to see the whole story.

mod agent;
mod cli;
mod crash;
mod job;
mod model;
mod provider;
mod review;
mod sandbox;
mod server;

fn main() -> std::process::ExitCode {
    cli::main()
}
