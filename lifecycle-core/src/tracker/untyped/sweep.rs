//! Acting on the deadlines that have passed.

use alloc::{string::String, vec, vec::Vec};

use super::{Expect, PAGE, Saved, UntypedTracker};
use crate::{By, Error, ErrorKind, Timestamp, store::Query};

impl<S: Query> UntypedTracker<S> {
    /// The operations that it changed, and those that it could not sweep.
    pub async fn sweep(&self, by: &By<'_>) -> Result<(Vec<Saved>, Vec<(String, Error)>), Error> {
        let now = by.resolve(Some(self.now()))?.now;
        // All of the index is read first, so that no error can hide what has been written.
        let mut due: Vec<(Timestamp, String)> = Vec::new();
        loop {
            let after = due.last().map(|(time, id)| (*time, id.as_str()));
            let page = self.store.due(self.kind(), now, after, PAGE).await?;
            let is_last = page.len() < PAGE;
            due.extend(page);
            if is_last {
                break;
            }
        }
        let (mut swept, mut failures) = (Vec::new(), Vec::new());
        for page in due.chunks(PAGE) {
            let mut ids: Vec<&str> = page.iter().map(|(_, id)| id.as_str()).collect();
            ids.sort_unstable();
            ids.dedup();
            let mut had_work = vec![false; ids.len()];
            let results = self.transact(&ids, Expect::Anything, |index, draft| {
                let origin = by.resolve(Some(draft.now()))?;
                draft.existing()?.sweep(&origin).map(|did| had_work[index] = did)
            });
            for (index, result) in results.await.into_iter().enumerate() {
                match result {
                    Ok(saved) if had_work[index] => swept.push(saved),
                    Err(error) if error.kind() != ErrorKind::Purged => {
                        failures.push((ids[index].into(), error))
                    }
                    _ => {}
                }
            }
        }
        Ok((swept, failures))
    }
}
