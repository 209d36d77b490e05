//! Web pages and a command line for the person who asks "what is stuck, and can I approve it?"
//!
//! A [`Console`] runs inside your program, over your [`Registry`](lifecycle_core::Registry). A change
//! that an operator makes therefore passes your guards, and reaches your hooks and outbox.
//!
//! ```
//! use axum::Router;
//! use lifecycle_console::Console;
//! use lifecycle_core::{Lifecycle, MemoryStore, Registry, Tracker};
//! # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
//! # #[lifecycle(kind = "export")]
//! # struct Export;
//!
//! let exports = Tracker::<Export, _>::new(MemoryStore::new());
//! let mut registry = Registry::new();
//! registry.add(&exports)?;
//!
//! let app: Router = Router::new().nest_service("/ops", Console::new(&registry).router());
//! # Ok::<(), lifecycle_core::Error>(())
//! ```
//!
//! The pages are read-only until a request carries an [`Operator`]. For the command line, put
//! [`Command`] among your program's arguments and pass it to [`Console::run`].
#![forbid(unsafe_code)]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod act;
mod briefing;
mod cli;
mod concerns;
mod console;
mod filter;
mod offers;
mod problem;
mod requests;
mod stock;
mod web;

pub use cli::Command;
pub use console::Console;
pub use web::Operator;
