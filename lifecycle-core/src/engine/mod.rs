//! Ordering and history for any machine. Pure: no I/O, and no clock but the time handed in.

mod action;

pub use action::Action;
