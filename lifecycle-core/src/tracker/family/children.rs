//! Creating an operation as the child of another.

use alloc::{string::String, vec::Vec};
use core::borrow::Borrow;

use super::{Adoption, Existing};
use crate::{
    By, Error, Lifecycle, Snapshot, Standard,
    operation::create,
    store::Query,
    tracker::{
        Tracker,
        commit::{Created, Written},
        untyped::not_found,
    },
};

/// The operation that children are [created](Tracker::create_children) under.
///
/// ```
/// # use lifecycle_core::{Lifecycle, Parent};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export")]
/// # struct Export;
/// let parent = Parent::new::<Export>("export-42");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Parent(Adoption);

impl Parent {
    /// The operation with this id, whose job type is `P`.
    pub fn new<P: Standard>(id: impl Into<String>) -> Self {
        Self(Adoption {
            kind: P::KIND,
            id: id.into(),
            is_detached: false,
            existing: Existing::Left,
            hold: None,
        })
    }

    /// Lets the children go on when the parent is canceled or fails. They still count in its join.
    pub fn detached(self) -> Self {
        Self(Adoption { is_detached: true, ..self.0 })
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// Like [`create`](Self::create), for a child of `parent`.
    ///
    /// # Errors
    ///
    /// As [`create_children`](Self::create_children).
    pub async fn create_child<'a>(
        &self,
        parent: &Parent,
        id: &str,
        job: &J,
        by: impl Into<By<'a>>,
    ) -> Result<Written<J, Created>, Error> {
        self.create_children(parent, [(id, job)], by)
            .await?
            .pop()
            .ok_or_else(|| not_found(J::KIND, id))
    }

    /// Accepts each (id, job) as a child of `parent`, in one commit, and answers for each in order. It
    /// is safe to repeat. If the parent has been canceled, or has failed at its join, they are canceled
    /// as they are created, until a report says that one had completed.
    ///
    /// The two job types must be in one store and, unless they are the same, in one
    /// [`Registry`](crate::Registry).
    ///
    /// # Errors
    ///
    /// No child is created after any of these: [`NotFound`](crate::ErrorKind::NotFound) or
    /// [`Purged`](crate::ErrorKind::Purged) for the parent;
    /// [`WrongCount`](crate::ErrorKind::WrongCount) past its number of children;
    /// [`Limit`](crate::ErrorKind::Limit) past [`MAX_ANCESTORS`](crate::limits::MAX_ANCESTORS), or with
    /// more children than the database takes in [one batch](crate::store::Limits);
    /// and [`InvalidInput`](crate::ErrorKind::InvalidInput) for an id that exists with another parent or
    /// none, as an ancestor's does.
    pub async fn create_children<'a>(
        &self,
        parent: &Parent,
        children: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<J>)>,
        by: impl Into<By<'a>>,
    ) -> Result<Vec<Written<J, Created>>, Error> {
        let (by, now) = (by.into(), Some(self.now()));
        let accepted = children.into_iter().map(|(id, job)| {
            create(job.borrow(), id.as_ref(), None, &by, now).map(Snapshot::<J>::into_untyped)
        });
        let accepted = accepted.collect::<Result<Vec<_>, _>>()?;
        let outcomes =
            self.untyped.create_children(&self.untyped.job, &parent.0, &accepted).await?;
        Ok(outcomes.into_iter().map(|(saved, created)| Written::new(created, saved)).collect())
    }
}
