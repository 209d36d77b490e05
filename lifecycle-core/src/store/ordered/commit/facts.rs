//! What must be known of the stored keys, to work out a commit's batch.

use alloc::{collections::BTreeSet, vec::Vec};

use crate::{
    Digest, Error,
    store::{
        Commit, Loaded, Write,
        ordered::{
            Scan,
            call::{Call, only_value},
            families::child_key,
            keys::{Key, Part},
            load::blob_key,
            outbox::Places,
            pieces,
            record::Record,
        },
    },
};

#[derive(Default)]
pub(super) struct Facts {
    pub record: Option<Vec<u8>>,
    /// Its row among its parent's children, if the commit changes that.
    pub child_row: Option<Vec<u8>>,
    /// How many pieces are stored of each blob that the commit adds, and then of each that it drops.
    pub blob_pieces: Vec<u32>,
    /// Its index entries, if it loads as unreadable and the commit purges it for that.
    pub strays: Option<Vec<Key>>,
}

fn blobs(commit: &Commit) -> impl Iterator<Item = &Digest> {
    commit.write().into_iter().flat_map(|write| {
        write.added_blobs().iter().map(|(digest, _)| digest).chain(write.dropped_blobs())
    })
}

fn child_row_key(commit: &Commit) -> Option<Key> {
    let row = commit.write()?.membership()?;
    Some(child_key((row.parent_kind(), row.parent_id()), (commit.kind(), commit.id())))
}

impl Call<'_> {
    /// The record that a write most likely replaces, if it can be told without a read.
    fn likely_record(&self, commit: &Commit) -> Option<Option<Vec<u8>>> {
        commit.write()?;
        if commit.expected_version() == 0 {
            return Some(None);
        }
        let bytes = self.memo.take_record(&Part::Record.of(commit.kind(), commit.id()))?;
        Record::live_in(Some(&bytes))?.is_expected_by(commit).then_some(Some(bytes))
    }

    /// Learns the facts for each commit, and where outbox rows go, in one read. A plain move of an
    /// operation that was just loaded takes none.
    pub(super) async fn gather(
        &self,
        commits: &[&Commit],
        trusts_memo: bool,
    ) -> Result<(Vec<Facts>, Places), Error> {
        let (mut scans, mut likely, mut notifying) = (Vec::new(), Vec::new(), BTreeSet::new());
        for commit in commits {
            let (kind, id) = (commit.kind(), commit.id());
            let record = if trusts_memo { self.likely_record(commit) } else { None };
            scans.extend(record.is_none().then(|| Scan::key(Part::Record.of(kind, id))));
            scans.extend(child_row_key(commit).map(Scan::key));
            scans.extend(blobs(commit).map(|it| Scan::under(blob_key(kind, id, it)).first(1)));
            if commit.write().map_or(&[][..], Write::log).iter().any(|row| row.notifies()) {
                notifying.insert(kind);
            }
            likely.push(record);
        }
        scans.extend(notifying.into_iter().flat_map(Places::scans));

        let mut answers = self.read(scans).await?.into_iter();
        let mut all = Vec::new();
        for (commit, likely) in commits.iter().zip(likely) {
            let mut next = || answers.next().unwrap_or_default();
            let record = likely.unwrap_or_else(|| only_value(next()));
            let child_row = child_row_key(commit).and_then(|_| only_value(next()));
            let count = |_| next().first().map_or(0, |(key, _)| pieces::count_from(key));
            let blob_pieces = blobs(commit).map(count).collect();
            all.push(Facts { record, child_row, blob_pieces, strays: None });
        }
        let places = Places::behind(answers.flatten());

        for (commit, facts) in commits.iter().zip(&mut all) {
            let (kind, id) = (commit.kind(), commit.id());
            if commit.purges_unreadable()
                && matches!(self.load(kind, &[id]).await?[..], [Loaded::Unreadable(_)])
            {
                facts.strays = Some(match facts.record.as_deref().map(Record::decode) {
                    Some(Ok(record)) => record.entries(kind, id),
                    _ => self.find_entries(kind, id).await?,
                });
            }
        }
        Ok((all, places))
    }
}
