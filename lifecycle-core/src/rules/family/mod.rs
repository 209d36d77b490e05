//! What a child knows of its parent, and what a parent is told of its children.
//!
//! A child may be on any machine. A parent's rules are in `standard/join.rs`.

mod children;

use alloc::string::String;

pub(crate) use children::Census;
pub use children::{Children, Standing};

use crate::{
    Timestamp,
    base::wire::{wire_box, wire_struct},
};

/// A child's place in its family, which is fixed when it is created.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ParentLink {
    pub kind: String,
    pub id: String,
    /// When the parent was created, which tells it from a later operation under the same id.
    pub born_at: Timestamp,
    /// How many joins the parent had met by then. The child counts in the parent's next join.
    pub round: u64,
    /// How many ancestors the child has.
    pub depth: u8,
    pub is_detached: bool,
}

wire_struct!(ParentLink { kind, id, born_at, round, depth, is_detached });
wire_box!(ParentLink);

impl ParentLink {
    /// Its section of a head.
    pub const SECTION: u8 = 8;
    /// The section that says which of the parent's reruns has reached the child.
    pub const RERUN_SECTION: u8 = 15;
}
