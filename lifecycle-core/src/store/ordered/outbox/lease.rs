//! Leasing rows and settling them. Each change expects the row's state as it was read.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec,
    vec::Vec,
};
use core::ops::{Range, RangeInclusive};

use super::{Places, Row, State, parse_entry, row_key};
use crate::{
    Error, Timestamp,
    base::wire::Unreadable,
    store::{
        Candidate, Leased, Sender, Settlement, Verdict, Walk,
        ordered::{
            Batch, Pair, Scan,
            call::{Call, PAGE, TRIES, kept_changing},
            keys::{Build, Fields, Space, beyond},
        },
    },
};

/// What an entry says of a row: its place, its id and number, and until when it is asleep.
type Entry = (u64, (String, u64), Option<Timestamp>);

/// The number of an operation's row before another, and until when that is asleep.
type Previous = Option<(u64, Option<Timestamp>)>;

impl Row<'_> {
    fn settled(&self, verdict: &Verdict, sender: &Sender) -> Batch {
        let free = State { lease: None, ..self.state.clone() };
        let failed = |error: &String| State {
            tries: free.tries.saturating_add(1),
            last_error: Some(error.clone()),
            ..free.clone()
        };
        match verdict {
            Verdict::Sent => {
                let mut batch = self.change(None);
                self.delete_body(&mut batch);
                batch
            }
            Verdict::Renewed => self.leased_to(sender),
            Verdict::Released => self.change(Some(free)),
            Verdict::Failed { error, retry_at } => {
                self.change(Some(State { retry_at: Some(*retry_at), ..failed(error) }))
            }
            Verdict::SetAside { error } => {
                let mut batch = self.change(None);
                batch.put(self.key(Space::SetAside), failed(error).encode());
                batch
            }
        }
    }

    fn leased_to(&self, sender: &Sender) -> Batch {
        self.change(Some(State {
            lease: Some((sender.holder(), sender.until())),
            ..self.state.clone()
        }))
    }

    fn asleep_until(&self, asleep_until: Option<Timestamp>) -> Batch {
        self.change(Some(State { asleep_until, ..self.state.clone() }))
    }
}

impl Call<'_> {
    /// Reads the rows that these entries name, leaving out those that have moved since.
    async fn rows_at<'a>(
        &self,
        kind: &'a str,
        entries: Vec<Entry>,
    ) -> Result<Vec<(Row<'a>, Previous)>, Error> {
        let with_previous = |(_, (id, number), _): &Entry| {
            let end = row_key(Space::Waiting, kind, id, *number).byte(0);
            Scan::under(Space::Waiting.of(kind).text(id)).below(end).descending().first(2)
        };
        let scans = entries.iter().map(with_previous).collect();
        let answers = self.read(scans).await?;
        let row = |((place, (id, number), asleep_until), pairs): (Entry, Vec<Pair>)| {
            let mut pairs = pairs.into_iter();
            let (_, stored) = pairs
                .next()
                .filter(|(key, _)| *key == row_key(Space::Waiting, kind, &id, number))?;
            let state = match State::decode(&stored) {
                Ok(it) if (it.place, it.asleep_until) == (place, asleep_until) => it,
                // The message itself is whole, and its entry says enough to go on sending it.
                Err(Unreadable::Corrupt(_)) => State { place, asleep_until, ..State::default() },
                _ => return None,
            };
            let previous = pairs.next().and_then(|(key, state)| {
                let (_, number) = Fields::in_space(&key).numbered()?;
                Some((number, State::decode(&state).ok().and_then(|it| it.asleep_until)))
            });
            Some((Row { kind, id, number, stored, state }, previous))
        };
        let mut rows: Vec<_> = entries.into_iter().zip(answers).filter_map(row).collect();
        // A damaged state agrees with every entry that names it.
        let mut seen = BTreeSet::new();
        rows.retain(|(row, _)| seen.insert((row.id.clone(), row.number)));
        let to_recount = rows.iter_mut().map(|(row, _)| row).collect();
        self.recount_pieces(to_recount).await?;
        Ok(rows)
    }

    async fn wake(&self, kind: &str, times: RangeInclusive<Timestamp>) -> Result<(), Error> {
        let at = |time: &Timestamp| Space::Alarms.of(kind).time(*time);
        let mut rest = Scan::under(Space::Alarms.of(kind))
            .starting_at(at(times.start()))
            .below(beyond(at(times.end())));
        while !rest.is_empty() {
            let entry = |(key, _): Pair| {
                let mut fields = Fields::in_space(&key);
                let until = fields.time()?;
                Some((fields.number()?, fields.numbered()?, Some(until)))
            };
            let entries = self.page(&mut rest, PAGE).await?.into_iter().filter_map(entry).collect();
            let rows = self.rows_at(kind, entries).await?;
            let steps = rows.iter().map(|(row, _)| (&*row.id, row.asleep_until(None))).collect();
            self.write_by_operation(steps).await?;
        }
        Ok(())
    }

    /// The first `count` rows that are awake in these places.
    async fn awake<'a>(
        &self,
        kind: &'a str,
        places: Range<u64>,
        count: usize,
    ) -> Result<Vec<(Row<'a>, Previous)>, Error> {
        let at = |place| Space::Awake.of(kind).number(place);
        let mut rest =
            Scan::under(Space::Awake.of(kind)).starting_at(at(places.start)).below(at(places.end));
        let mut rows = Vec::new();
        while rows.len() < count && !rest.is_empty() {
            let page = self.page(&mut rest, count - rows.len()).await?;
            let entry = |(key, _): Pair| parse_entry(&key).map(|(place, row)| (place, row, None));
            let entries = page.into_iter().filter_map(entry).collect();
            rows.extend(self.rows_at(kind, entries).await?);
        }
        Ok(rows)
    }

    async fn places_in_use(&self, kind: &str) -> Result<Range<u64>, Error> {
        let found = self.read(Places::scans(kind).into()).await?;
        Ok(0..Places::last(found.into_iter().flatten()).map_or(0, |last| last.saturating_add(1)))
    }

    pub async fn lease(&self, kind: &str, sender: &Sender, limit: usize) -> Result<Leased, Error> {
        for times in sender.wakes() {
            self.wake(kind, times).await?;
        }
        let places = match sender.places() {
            Some(places) => places,
            None => self.places_in_use(kind).await?,
        };
        let (mut walk, mut seen) = (Walk::new(sender, places, limit), BTreeMap::new());
        while let Some((places, count)) = walk.next_look() {
            let mut candidates = Vec::new();
            for (row, previous) in self.awake(kind, places, count).await? {
                let (State { place, lease, retry_at, .. }, number) =
                    (row.state.clone(), row.number);
                let id = row.id.clone();
                candidates.push(Candidate { place, id, number, lease, retry_at, previous });
                seen.insert((row.id.clone(), number), row);
            }
            walk.see(candidates);
        }
        let choice = walk.finish();
        let mut take = |row: Candidate| seen.remove(&(row.id, row.number));
        let to_lease: Vec<_> = choice.to_lease.into_iter().filter_map(&mut take).collect();
        let to_sleep: Vec<_> =
            choice.to_sleep.into_iter().filter_map(|(row, end)| Some((take(row)?, end))).collect();

        // Bodies are read first: one that has gone belongs to a row whose lease will conflict.
        let rows = self.with_bodies(&to_lease).await?;
        let mut steps: Vec<_> =
            to_lease.iter().map(|row| (&*row.id, row.leased_to(sender))).collect();
        steps.extend(to_sleep.iter().map(|(row, end)| (&*row.id, row.asleep_until(Some(*end)))));
        let is_leased = self.write_by_operation(steps).await?;
        let rows = rows.into_iter().zip(is_leased).filter_map(|(row, is_it)| is_it.then_some(row));
        Ok(Leased::new(rows.collect(), choice.rest))
    }

    pub async fn settle(
        &self,
        kind: &str,
        sender: &Sender,
        settlements: Vec<Settlement>,
    ) -> Result<Vec<bool>, Error> {
        let mut is_settled = vec![false; settlements.len()];
        let mut open: Vec<(usize, &Settlement)> = settlements.iter().enumerate().collect();
        for _ in 0..TRIES {
            let key = |it: &Settlement| row_key(Space::Waiting, kind, it.id(), it.number());
            let scans = open.iter().map(|(_, it)| Scan::key(key(it))).collect();
            let answers = self.read(scans).await?;
            let (mut held, mut steps) = (Vec::new(), Vec::new());
            for ((index, settlement), mut pairs) in open.into_iter().zip(answers) {
                if let Some(row) = pairs.pop().and_then(|pair| Row::parse(kind, pair))
                    && row.state.lease.is_some_and(|(holder, _)| holder == sender.holder())
                {
                    held.push((index, settlement));
                    steps.push((settlement.id(), row.settled(settlement.verdict(), sender)));
                }
            }
            let made = self.write_by_operation(steps).await?;
            held.iter().zip(made).for_each(|((index, _), is_made)| is_settled[*index] = is_made);
            held.retain(|(index, _)| !is_settled[*index]);
            if held.is_empty() {
                return Ok(is_settled);
            }
            open = held;
        }
        Err(kept_changing())
    }
}
