//! `cargo run --example refund_agent`, which runs the `agent` example.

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
