//! Keeps each kind to one [sort of machine](Commit::machine_sort).

use alloc::{collections::BTreeMap, string::String, vec, vec::Vec};

use crate::{
    Error,
    store::{
        Commit, MachineSort,
        ordered::{
            Batch,
            call::Call,
            keys::{Part, Space},
            record::Record,
        },
    },
};

pub(super) type Sorts = BTreeMap<&'static str, MachineSort>;

impl Call<'_> {
    /// Refuses commits of the wrong sort, and gives the sorts that are still to be recorded.
    pub(super) async fn check_sorts(&self, groups: &[&[Commit]]) -> Result<Sorts, Error> {
        let (mut checked, mut new) = (Sorts::new(), Sorts::new());
        for commit in groups.iter().copied().flatten().collect::<Vec<_>>() {
            let (kind, Some(sort)) = (commit.kind(), commit.machine_sort()) else { continue };
            if checked.insert(kind, sort) == Some(sort) || self.memo.sort_of(kind) == Some(sort) {
                continue;
            }
            let name = self.get(vec![Space::MachineSort.of(kind)]).await?.pop().flatten();
            let recorded = name.and_then(|it| MachineSort::from_name(str::from_utf8(&it).ok()?));
            if recorded == Some(sort) {
                self.note_sort(kind, sort);
            } else {
                commit.check_kind(recorded, &self.samples(kind).await?)?;
                new.insert(kind, sort);
            }
        }
        Ok(new)
    }

    pub(super) async fn record_sorts(&self, sorts: Sorts) -> Result<(), Error> {
        for (kind, sort) in sorts {
            let record = (Space::MachineSort.of(kind), Some(sort.name().into()));
            self.write_unseen(&[Batch::of(record)]).await?;
            self.note_sort(kind, sort);
        }
        Ok(())
    }

    fn note_sort(&self, kind: &'static str, sort: MachineSort) {
        // What a transaction sees may yet be rolled back.
        if !self.in_transaction() {
            self.memo.note_sort(kind, sort);
        }
    }

    /// The state of one operation for each tag in use.
    async fn samples(&self, kind: &str) -> Result<Vec<(u8, String, bool)>, Error> {
        let firsts = self.first_of_each_state(kind).await?;
        let keys = firsts.iter().map(|(_, id)| Part::Record.of(kind, id)).collect();
        let records = self.get(keys).await?;
        let columns = records.iter().filter_map(|it| Some(Record::live_in(it.as_deref())?.columns));
        Ok(columns.map(|it| (it.state_tag, it.state, it.has_ended)).collect())
    }
}
