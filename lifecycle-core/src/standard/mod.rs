//! What only the standard lifecycle has.

mod cause;
pub(crate) mod state;
pub use cause::Cause;
