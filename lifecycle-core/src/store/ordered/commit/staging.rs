//! Writing blobs ahead of a commit whose batch has no room for them.
//!
//! That is safe because nobody asks for a blob until a record names it. If the commit never comes,
//! the blobs go when the operation is purged.

use alloc::vec::Vec;
use core::mem;

use super::edit::Edit;
use crate::{
    Error,
    store::ordered::{
        Batch,
        batch::Chain,
        call::{Call, random},
        record::{Body, Record},
    },
};

impl Call<'_> {
    /// Writes the blobs that these edits add. Says `false` if a record changed meanwhile.
    pub(super) async fn stage(&self, edits: &mut [Edit<'_>]) -> Result<bool, Error> {
        for edit in edits {
            if edit.added_blobs.is_empty() {
                continue;
            }
            if !self.restamp(edit).await? {
                return Ok(false);
            }
            let guard = (edit.key.clone(), edit.expected.clone());
            let mut chain = Chain::guarded(guard, mem::take(&mut edit.added_blobs));
            while !chain.steps.is_empty() {
                if self.write_unseen(&[chain.next_batch(self.limits).0]).await? != [true] {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whoever deletes blobs expects the record's bytes. Changing those first stops a deletion that
    /// is under way, which might otherwise remove a blob that is about to be written again.
    async fn restamp(&self, edit: &mut Edit<'_>) -> Result<bool, Error> {
        let old = edit.expected.take();
        let body = match &old {
            Some(bytes) => Record::decode(bytes)?.body,
            None => Body::Vacant(self.now()),
        };
        let record = Record { stamp: random(), body };
        let mut batch = Batch::of((edit.key.clone(), Some(record.encode())));
        if old.is_none() {
            let entries = record.entries(edit.commit.kind(), edit.commit.id());
            batch.reindex(Vec::new(), entries.clone());
            edit.rest.reindex(entries, Vec::new());
        }
        batch.expect(edit.key.clone(), old);
        edit.expected = Some(record.encode());
        Ok(self.write_unseen(&[batch]).await? == [true])
    }
}
