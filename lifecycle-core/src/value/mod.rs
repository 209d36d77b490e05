//! The application's values as bytes that are never misread.

mod schema;

pub use schema::{Codec, Outdated, Schema};
