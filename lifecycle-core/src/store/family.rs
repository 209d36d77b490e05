//! The rows that say how a parent's children stand.

use alloc::string::String;

use crate::rules::family::{ParentLink, Standing};

/// What a store keeps of a child for its parent. The row's key is the parent's kind and id, and
/// then the child's.
#[derive(Clone, Debug)]
pub struct Membership {
    link: ParentLink,
    standing: Standing,
    is_parent: bool,
}

impl Membership {
    pub(crate) fn new(link: ParentLink, (standing, is_parent): (Standing, bool)) -> Self {
        Self { link, standing, is_parent }
    }

    /// The parent's kind.
    pub fn parent_kind(&self) -> &str {
        &self.link.kind
    }

    /// The parent's id.
    pub fn parent_id(&self) -> &str {
        &self.link.id
    }

    /// Which of the parent's joins the child counts in, from 0. It rises if a later join waits for the
    /// child again.
    pub fn round(&self) -> u64 {
        self.link.round
    }

    /// Whether the parent's cancel leaves the child alone. It never changes.
    pub fn is_detached(&self) -> bool {
        self.link.is_detached
    }

    /// How the child counts.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// Whether the child has children of its own.
    pub fn is_parent(&self) -> bool {
        self.is_parent
    }
}

/// One answer of [`Store::children`](super::Store::children): a child's kind and id, and what its
/// last [`Membership`] said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    pub(crate) kind: String,
    pub(crate) id: String,
    pub(crate) standing: Standing,
    pub(crate) is_detached: bool,
    pub(crate) is_parent: bool,
}

impl Child {
    /// The child of this kind and id.
    pub fn new(kind: String, id: String, standing: Standing) -> Self {
        Self { kind, id, standing, is_detached: false, is_parent: false }
    }

    /// Sets whether it [is detached](Membership::is_detached).
    #[must_use]
    pub fn detached(self, is_detached: bool) -> Self {
        Self { is_detached, ..self }
    }

    /// Sets whether it [has children of its own](Membership::is_parent).
    #[must_use]
    pub fn with_children(self, is_parent: bool) -> Self {
        Self { is_parent, ..self }
    }
}
