//! Replays a stream of status reports, and shows what the library makes of them.
//!
//! `cargo run --example replay` replays a small sample, and `-- --help` lists the options. There is
//! no ordering logic here: `apply.rs` hands each report to a tracker, and the rest is input and
//! output.

mod apply;
mod families;
mod input;
mod line;
mod options;
mod output;
pub(crate) mod program;
#[path = "databases.rs"]
mod stores;
mod tree;

fn main() -> std::process::ExitCode {
    program::main()
}
