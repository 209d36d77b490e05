//! Applying commits: learn what is stored, work out each one's batch, and write it.
//!
//! The first try goes by the records that the store remembers. A batch conflicts if anything that it
//! went by has changed, which need not be the operation's version. So the next try reads, and only
//! what a read shows is answered as a conflict.

mod edit;
mod facts;
mod sorts;
mod staging;

use alloc::{collections::BTreeSet, vec, vec::Vec};
use core::mem;

use self::edit::Edit;
use super::{
    Batch,
    batch::{Chain, Size},
    call::{Call, IfLocked, TRIES},
};
use crate::{
    Error,
    store::{Commit, Committed},
};

/// Commits that apply all together or not at all.
struct Group<'a> {
    /// Which answer is this group's.
    index: usize,
    edits: Vec<Edit<'a>>,
    /// Whether blobs are added before the batch and dropped after it, because they do not fit in it.
    is_staged: bool,
}

impl Call<'_> {
    pub async fn commit(&self, commits: Vec<Commit>) -> Result<Vec<Committed>, Error> {
        self.commit_groups(commits.chunks(1).collect()).await
    }

    pub async fn commit_together(&self, commits: Vec<Commit>) -> Result<Committed, Error> {
        if commits.is_empty() {
            return Ok(Committed::Written);
        }
        Ok(self.commit_groups(vec![&commits]).await?.pop().unwrap_or(Committed::Conflict))
    }

    async fn commit_groups(&self, all: Vec<&[Commit]>) -> Result<Vec<Committed>, Error> {
        let mut new_sorts = self.check_sorts(&all).await?;
        let mut answers = vec![Committed::Conflict; all.len()];
        let mut open: Vec<usize> = (0..all.len()).collect();
        // Workers' writes come together, and one that is answered as a conflict tries again alone.
        let is_shared = all.len() > 1
            && all
                .iter()
                .copied()
                .flatten()
                .any(|it| it.expected_head().is_some() && it.write().is_some());
        let is_claim = all.iter().copied().flatten().any(|it| it.is_claim);
        let if_locked = if is_shared || is_claim { IfLocked::Skip } else { IfLocked::Wait };
        // A claim that meets a lock would meet it each time, while the rest of its batch waits.
        for tries in 0..if is_claim { 2 } else { TRIES } {
            if open.is_empty() {
                break;
            }
            let groups = self.plan(&all, &open, tries == 0).await?;
            self.record_sorts(mem::take(&mut new_sorts)).await?;
            open = groups.iter().map(|group| group.index).collect();
            for index in self.apply(groups, if_locked).await? {
                answers[index] = Committed::Written;
            }
            open.retain(|index| answers[*index] == Committed::Conflict);
        }
        let purges = all.iter().copied().flatten().filter(|commit| commit.write().is_none());
        for kind in purges.map(Commit::kind).collect::<BTreeSet<_>>() {
            self.clear_litter(kind).await?;
        }
        Ok(answers)
    }

    /// Works out the `open` groups that would apply, and refuses any that is too large.
    async fn plan<'a>(
        &self,
        all: &[&'a [Commit]],
        open: &[usize],
        trusts_memo: bool,
    ) -> Result<Vec<Group<'a>>, Error> {
        let commits: Vec<&Commit> = open.iter().flat_map(|index| all[*index]).collect();
        let (facts, mut places) = self.gather(&commits, trusts_memo).await?;
        let (mut facts, mut groups) = (facts.into_iter(), Vec::new());
        for &index in open {
            let mut edits = Vec::new();
            for (commit, facts) in all[index].iter().zip(&mut facts) {
                edits.extend(Edit::new(self, commit, facts, &mut places)?);
            }
            if edits.len() == all[index].len() {
                let is_staged = !edits.iter().map(Edit::size).sum::<Size>().fits(self.limits);
                if is_staged {
                    edits.iter().map(Edit::size_if_staged).sum::<Size>().check(self.limits)?;
                }
                groups.push(Group { index, edits, is_staged });
            }
        }
        Ok(groups)
    }

    /// Writes each group as one batch, and gives the indexes of those that were written.
    async fn apply(
        &self,
        groups: Vec<Group<'_>>,
        if_locked: IfLocked,
    ) -> Result<Vec<usize>, Error> {
        let (mut batches, mut sent) = (Vec::new(), Vec::new());
        for mut group in groups {
            if group.is_staged && !self.stage(&mut group.edits).await? {
                continue;
            }
            let mut batch = Batch::default();
            for edit in &mut group.edits {
                batch.append(edit.take_batch(group.is_staged));
            }
            batches.push(batch);
            sent.push(group);
        }
        let (mut written, mut drops) = (Vec::new(), Vec::new());
        for (is_written, group) in
            self.write_or_skip(&batches, if_locked).await?.into_iter().zip(sent)
        {
            if !is_written {
                continue;
            }
            written.push(group.index);
            for Edit { key, record, dropped_blobs, .. } in group.edits {
                // The next commit may add one of them again, so they go only while this is the last.
                if !dropped_blobs.is_empty() {
                    drops.push(Chain::guarded((key.clone(), Some(record.clone())), dropped_blobs));
                }
                self.memo.note_record(key, record);
            }
        }
        self.write_chains(drops).await?;
        Ok(written)
    }
}
