//! What an operation may do beyond following its machine's edges. None of it does I/O.

pub(crate) mod deadline;
pub(crate) mod effects;
pub(crate) mod family;
pub(crate) mod own;
pub(crate) mod standard;
