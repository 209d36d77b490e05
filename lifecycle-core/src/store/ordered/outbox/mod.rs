//! The outbox. Each row has a body, which never changes, a small state, and entries by its place.

mod aside;
mod lease;

use alloc::{collections::BTreeMap, string::String, vec, vec::Vec};

use super::{
    Batch, Limits, Pair, Scan,
    batch::Chain,
    call::{Call, PAGE, TRIES, random},
    keys::{Build, Fields, Key, Space},
    pieces,
    record::unseal,
};
use crate::{
    Error, Timestamp,
    base::wire::{self, Read, Wire, ensure, wire_struct},
    store::{Backlog, LogRow, Pending},
};

/// Hands out [places](crate::store::Outbox#places) behind those that a read found.
///
/// A counter would make all writers conflict. Instead each skips ahead by a random gap, so that
/// those who read the same last place do not take the same next one. If two ever do, both rows are
/// kept, and one may wait for the next walk.
pub(super) struct Places(u64);

impl Places {
    const LONGEST_GAP: u64 = 1 << 24;
    /// Only a damaged key takes places so far. Rows then share this one, which a walk still reaches.
    const FURTHEST: u64 = u64::MAX - 1;

    /// Scans for the last place that is taken.
    pub fn scans(kind: &str) -> [Scan; 2] {
        [Space::Awake, Space::Dormant].map(|it| Scan::under(it.of(kind)).descending().first(1))
    }

    /// The last place that those scans found.
    fn last(found: impl Iterator<Item = Pair>) -> Option<u64> {
        found.map(|(key, _)| Fields::in_space(&key).padded_number()).max()
    }

    pub fn behind(found: impl Iterator<Item = Pair>) -> Self {
        Self(Self::last(found).unwrap_or(0).saturating_add(random() % Self::LONGEST_GAP))
    }

    fn take(&mut self) -> u64 {
        self.0 = self.0.saturating_add(1).min(Self::FURTHEST);
        self.0
    }
}

/// How a row's delivery is going.
#[derive(Clone, Default)]
struct State {
    place: u64,
    /// How many pieces its body has, besides the first.
    more_pieces: u32,
    /// The holder, and when its lease ends.
    lease: Option<(u64, Timestamp)>,
    tries: u32,
    last_error: Option<String>,
    retry_at: Option<Timestamp>,
    asleep_until: Option<Timestamp>,
}

wire_struct!(State { place, more_pieces, lease, tries, last_error, retry_at, asleep_until });

impl State {
    /// No entry needs so many, and deleting them fits in any batch.
    const MOST_PIECES: u32 = 32;

    fn decode(bytes: &[u8]) -> Read<Self> {
        let state: Self = unseal(wire::Part::Message, bytes)?;
        ensure(state.more_pieces < Self::MOST_PIECES, "a message has too many pieces")?;
        Ok(state)
    }

    fn encode(&self) -> Vec<u8> {
        wire::seal(wire::Part::Message, 32, |out| self.put(out))
    }
}

/// A row as it was read.
#[derive(Clone)]
struct Row<'a> {
    kind: &'a str,
    id: String,
    number: u64,
    stored: Vec<u8>,
    state: State,
}

fn row_key(space: Space, kind: &str, id: &str, number: u64) -> Key {
    space.of(kind).text(id).number(number)
}

impl<'a> Row<'a> {
    /// Reads a pair of [`Space::Waiting`] or [`Space::SetAside`].
    fn parse(kind: &'a str, (key, stored): Pair) -> Option<Self> {
        let (id, number) = Fields::in_space(&key).numbered()?;
        Some(Self { kind, id, number, state: State::decode(&stored).ok()?, stored })
    }

    fn key(&self, space: Space) -> Key {
        row_key(space, self.kind, &self.id, self.number)
    }

    /// The entries that the row has while it waits in `state`.
    fn entries(&self, state: &State) -> Vec<Key> {
        let entry = |start: Key| start.number(state.place).text(&self.id).number(self.number);
        match state.asleep_until {
            None => vec![entry(Space::Awake.of(self.kind))],
            Some(until) => vec![
                entry(Space::Dormant.of(self.kind)),
                entry(Space::Alarms.of(self.kind).time(until)),
            ],
        }
    }

    /// Adds what makes it wait in `state`, in place of the `old` entries.
    fn wait(&self, old: Vec<Key>, state: &State, batch: &mut Batch) {
        batch.reindex(old, self.entries(state));
        batch.put(self.key(Space::Waiting), state.encode());
    }

    /// Gives a waiting row a new state, or ends its wait, unless it has changed since it was read.
    fn change(&self, state: Option<State>) -> Batch {
        let mut batch = Batch::default();
        batch.expect(self.key(Space::Waiting), Some(self.stored.clone()));
        if let Some(state) = state {
            self.wait(self.entries(&self.state), &state, &mut batch);
        } else {
            batch.reindex(self.entries(&self.state), Vec::new());
            batch.delete(self.key(Space::Waiting));
        }
        batch
    }

    fn delete_body(&self, batch: &mut Batch) {
        let (key, count) = (self.key(Space::Bodies), self.state.more_pieces.saturating_add(1));
        pieces::replace(&key, count, None, Limits::NONE, &mut batch.changes);
    }
}

/// Adds what puts a log row into the outbox.
pub(super) fn add(
    batch: &mut Batch,
    (kind, id): (&str, &str),
    entry: &LogRow,
    places: &mut Places,
    limits: Limits,
) {
    let (stored, state) = Default::default();
    let row = Row { kind, id: id.into(), number: entry.number(), stored, state };
    let body = row.key(Space::Bodies);
    let more_pieces =
        pieces::replace(&body, 0, Some(entry.bytes()), limits, &mut batch.changes) - 1;
    row.wait(Vec::new(), &State { place: places.take(), more_pieces, ..State::default() }, batch);
}

/// The place, id and number in an entry of [`Space::Awake`] or [`Space::Dormant`].
fn parse_entry(key: &[u8]) -> Option<(u64, (String, u64))> {
    let mut fields = Fields::in_space(key);
    Some((fields.number()?, fields.numbered()?))
}

impl Call<'_> {
    /// Makes each operation's steps in order, and says of each step whether it was made.
    async fn write_by_operation(&self, steps: Vec<(&str, Batch)>) -> Result<Vec<bool>, Error> {
        let mut is_made = vec![false; steps.len()];
        let mut by_id = BTreeMap::<&str, (Vec<usize>, Chain)>::new();
        for (index, (id, step)) in steps.into_iter().enumerate() {
            let (indexes, chain) = by_id.entry(id).or_default();
            indexes.push(index);
            chain.steps.push(step);
        }
        let (indexes, chains): (Vec<_>, Vec<_>) = by_id.into_values().unzip();
        let made = self.write_chains(chains).await?;
        for (indexes, made) in indexes.into_iter().zip(made) {
            indexes.into_iter().take(made).for_each(|index| is_made[index] = true);
        }
        Ok(is_made)
    }

    /// Gives each row whose state is damaged the count of its pieces, so that all will be deleted.
    async fn recount_pieces(&self, mut rows: Vec<&mut Row<'_>>) -> Result<(), Error> {
        rows.retain(|row| State::decode(&row.stored).is_err());
        let scans = rows.iter().map(|row| Scan::under(row.key(Space::Bodies)).first(1)).collect();
        let firsts = self.read(scans).await?;
        for (row, first) in rows.into_iter().zip(firsts) {
            let count = first.first().map_or(0, |(key, _)| pieces::count_from(key));
            row.state.more_pieces = count.min(State::MOST_PIECES).saturating_sub(1);
        }
        Ok(())
    }

    /// These rows with their bodies and failures.
    async fn with_bodies(&self, rows: &[Row<'_>]) -> Result<Vec<Pending>, Error> {
        let scans = rows.iter().map(|row| Scan::under(row.key(Space::Bodies))).collect();
        let bodies = self.read(scans).await?;
        let pending = |(row, body): (&Row<'_>, Vec<Pair>)| {
            Pending::new(row.id.clone(), row.number, pieces::join(body))
                .with_failures(row.state.tries, row.state.last_error.clone())
        };
        Ok(rows.iter().zip(bodies).map(pending).collect())
    }

    pub async fn backlog(&self, kind: &str) -> Result<Backlog, Error> {
        let mut backlog = Backlog::default();
        let mut rest = Scan::under(Space::Waiting.of(kind));
        while !rest.is_empty() {
            for (_, state) in self.page(&mut rest, PAGE).await? {
                backlog.waiting += 1;
                backlog.failing += u64::from(State::decode(&state).is_ok_and(|it| it.tries > 0));
            }
        }
        let set_aside = Scan::under(Space::SetAside.of(kind));
        backlog.set_aside = self.list(set_aside, usize::MAX, |_| Some(())).await?.len() as u64;
        backlog.oldest = self.oldest(kind).await?;
        Ok(backlog)
    }

    async fn oldest(&self, kind: &str) -> Result<Option<Pending>, Error> {
        // The first row may be sent between the two reads.
        for _ in 0..TRIES {
            let firsts = [Space::Awake, Space::Dormant].map(|it| Scan::under(it.of(kind)).first(1));
            let firsts = self.read(firsts.into()).await?.concat();
            let first = firsts.iter().filter_map(|(key, _)| parse_entry(key)).min();
            let Some((_, (id, number))) = first else { break };
            let body = self.scan(Scan::under(row_key(Space::Bodies, kind, &id, number))).await?;
            if !body.is_empty() {
                return Ok(Some(Pending::new(id, number, pieces::join(body))));
            }
        }
        Ok(None)
    }
}
