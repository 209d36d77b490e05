//! The rows that were set aside.

use alloc::{collections::BTreeSet, vec, vec::Vec};

use super::{Places, Row, State, row_key};
use crate::{
    Error,
    store::{
        Pending,
        ordered::{
            Batch, Pair, Scan,
            batch::Chain,
            call::{Call, TRIES, kept_changing},
            keys::{Build, Fields, Space},
        },
    },
};

impl<'a> Row<'a> {
    /// Reads a row that was set aside. If its state is damaged, only its failures are lost.
    fn set_aside(kind: &'a str, (key, stored): Pair) -> Option<Self> {
        let (id, number) = Fields::in_space(&key).numbered()?;
        Some(Self { kind, id, number, state: State::decode(&stored).unwrap_or_default(), stored })
    }

    fn take_from_aside(&self) -> Batch {
        let mut batch = Batch::of((self.key(Space::SetAside), None));
        batch.expect(self.key(Space::SetAside), Some(self.stored.clone()));
        batch
    }

    fn moved_back(&self, places: &mut Places) -> Batch {
        self.change(Some(State { place: places.take(), ..self.state.clone() }))
    }
}

impl Call<'_> {
    pub async fn list_set_aside(
        &self,
        kind: &str,
        after: Option<(&str, u64)>,
        limit: usize,
    ) -> Result<Vec<Pending>, Error> {
        let after = after.map(|(id, number)| row_key(Space::SetAside, kind, id, number));
        let rest = Scan::under(Space::SetAside.of(kind)).past(after);
        let rows = self.list(rest, limit, |pair| Row::set_aside(kind, pair)).await?;
        self.with_bodies(&rows).await
    }

    pub async fn discard(&self, kind: &str, rows: &[(&str, u64)]) -> Result<u64, Error> {
        let scan = |&(id, number)| Scan::key(row_key(Space::SetAside, kind, id, number));
        let scans = BTreeSet::from_iter(rows).into_iter().map(scan).collect();
        let found = self.read(scans).await?.concat();
        let mut rows = Vec::from_iter(found.into_iter().filter_map(|it| Row::set_aside(kind, it)));
        self.recount_pieces(rows.iter_mut().collect()).await?;
        let discard = |row: Row<'_>| {
            let mut batch = row.take_from_aside();
            row.delete_body(&mut batch);
            batch
        };
        let batches: Vec<_> = rows.into_iter().map(discard).collect();
        Ok(self.write(&batches).await?.into_iter().filter(|is_written| *is_written).count() as u64)
    }

    pub async fn put_back(&self, kind: &str, rows: &[(&str, u64)]) -> Result<u64, Error> {
        let (mut count, mut ids) = (0, BTreeSet::new());
        for &(id, number) in rows {
            if self.put_one_back(kind, id, number).await? {
                count += 1;
                ids.insert(id);
            }
        }
        for id in ids {
            self.restore_order(kind, id).await?;
        }
        Ok(count)
    }

    async fn put_one_back(&self, kind: &str, id: &str, number: u64) -> Result<bool, Error> {
        for _ in 0..TRIES {
            let mut scans = vec![
                Scan::key(row_key(Space::SetAside, kind, id, number)),
                Scan::under(Space::Waiting.of(kind).text(id)).first(1),
            ];
            scans.extend(Places::scans(kind));
            let mut found = self.read(scans).await?.into_iter().map(|mut pairs| pairs.pop());
            let Some(mut row) = found.next().flatten().and_then(|it| Row::set_aside(kind, it))
            else {
                return Ok(false);
            };
            let first = found.next().flatten().and_then(|it| Row::parse(kind, it));
            let mut places = Places::behind(found.flatten());
            self.recount_pieces(vec![&mut row]).await?;

            let mut batch = row.take_from_aside();
            let (place, more_pieces) = (places.take(), row.state.more_pieces);
            let lease = first.as_ref().and_then(|first| first.state.lease);
            row.wait(
                Vec::new(),
                &State { place, more_pieces, lease, ..State::default() },
                &mut batch,
            );
            // Changing the row that was first stops a sender that is about to lease it as the first.
            batch.append(first.map(|first| first.moved_back(&mut places)).unwrap_or_default());
            if self.write(&[batch]).await? == [true] {
                return Ok(true);
            }
        }
        Err(kept_changing())
    }

    /// Moves an operation's rows to the back, so that their places rise with their numbers. Until
    /// they do, a walk still sends them in order, but may leave some for the next.
    async fn restore_order(&self, kind: &str, id: &str) -> Result<(), Error> {
        for _ in 0..TRIES {
            let all = Scan::under(Space::Waiting.of(kind).text(id));
            let rows = self.list(all, usize::MAX, |pair| Row::parse(kind, pair)).await?;
            if rows.is_sorted_by_key(|row| row.state.place) {
                break;
            }
            let last = self.read(Places::scans(kind).into()).await?;
            let mut places = Places::behind(last.into_iter().flatten());
            let steps = rows.iter().map(|row| row.moved_back(&mut places)).collect();
            self.write_chains(vec![Chain { guard: None, steps }]).await?;
        }
        Ok(())
    }
}
