//! What only the standard lifecycle has.

mod cause;
pub use cause::Cause;
