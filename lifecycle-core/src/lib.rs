//! Typed job lifecycles whose status survives late, repeated and lost updates.
#![no_std]
#![forbid(unsafe_code)]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
#[cfg(feature = "conformance")]
pub mod conformance;
mod derives;
mod digest;
mod engine;
mod error;
pub mod limits;
mod machine;
mod named;
mod standard;
#[cfg(feature = "std")]
pub mod store;
mod timestamp;
mod value;

pub use derives::{Lifecycle, States};
pub use digest::Digest;
pub use engine::Action;
pub use error::{BoxError, Error, ErrorKind, StoreFault};
pub use machine::{Edge, EdgeKind, Machine, Marker, MovesTo, OwnStates, StateInfo, States};
pub use standard::Cause;
pub use standard::state::{State, markers};
#[cfg(feature = "std")]
pub use store::MemoryStore;
pub use timestamp::Timestamp;
pub use value::{Codec, Outdated, Schema};
