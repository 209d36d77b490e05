//! One kind's outbox.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};
use core::ops::RangeInclusive;

use super::{Id, above};
use crate::{
    Timestamp,
    store::{Backlog, Candidate, Leased, Pending, Sender, Settlement, Verdict, Walk},
};

/// An operation's id and a row's number.
type Key = (Id, u64);

/// The rows that wait, and those that were set aside.
#[derive(Default)]
pub(super) struct Queue {
    waiting: BTreeMap<Key, Message>,
    /// The waiting rows that are awake, by place.
    awake: BTreeMap<u64, Key>,
    /// The others, by their time to be woken and their place.
    asleep: BTreeMap<(Timestamp, u64), Key>,
    next_place: u64,
    set_aside: BTreeMap<Key, Message>,
}

/// One row, and how its delivery is going.
#[derive(Default)]
struct Message {
    bytes: Vec<u8>,
    place: u64,
    /// The holder, and when its lease ends.
    lease: Option<(u64, Timestamp)>,
    tries: u32,
    last_error: Option<String>,
    retry_at: Option<Timestamp>,
    asleep_until: Option<Timestamp>,
}

impl Message {
    fn fail(&mut self, error: &str) {
        (self.lease, self.last_error) = (None, Some(error.into()));
        self.tries = self.tries.saturating_add(1);
    }

    fn plain(&self, (id, number): &Key) -> Pending {
        Pending::new(String::from(&**id), *number, self.bytes.clone())
    }

    fn with_failures(&self, key: &Key) -> Pending {
        self.plain(key).with_failures(self.tries, self.last_error.clone())
    }
}

fn key((id, number): (&str, u64)) -> Key {
    (id.into(), number)
}

fn rows_of(id: &Id) -> RangeInclusive<Key> {
    (Id::clone(id), 0)..=(Id::clone(id), u64::MAX)
}

impl Queue {
    pub fn push(&mut self, key: Key, bytes: Vec<u8>) {
        self.place_last(key, Message { bytes, ..Message::default() });
    }

    pub fn has_rows_of(&self, id: &Id) -> bool {
        self.waiting.range(rows_of(id)).chain(self.set_aside.range(rows_of(id))).next().is_some()
    }

    pub fn lease(&mut self, sender: &Sender, limit: usize) -> Leased {
        for times in sender.wakes() {
            let over = self.asleep.range((*times.start(), 0)..=(*times.end(), u64::MAX));
            for key in over.map(|(_, key)| key.clone()).collect::<Vec<_>>() {
                self.set_sleep(key, None);
            }
        }
        let mut walk = Walk::new(sender, sender.places().unwrap_or(0..self.next_place), limit);
        while let Some((places, count)) = walk.next_look() {
            let keys = self.awake.range(places).take(count);
            walk.see(keys.filter_map(|(_, key)| self.candidate(key)).collect());
        }
        let choice = walk.finish();
        for (row, until) in choice.to_sleep {
            self.set_sleep(key((&row.id, row.number)), Some(until));
        }
        let lease = |row: &Candidate| {
            let key = self.awake.get(&row.place)?;
            let message = self.waiting.get_mut(key)?;
            message.lease = Some((sender.holder(), sender.until()));
            Some(message.with_failures(key))
        };
        Leased::new(choice.to_lease.iter().filter_map(lease).collect(), choice.rest)
    }

    fn candidate(&self, key: &Key) -> Option<Candidate> {
        let (&Message { place, lease, retry_at, .. }, (id, number)) = (self.waiting.get(key)?, key);
        let previous = self.waiting.range((Id::clone(id), 0)..key.clone()).next_back();
        let previous = previous.map(|((_, number), message)| (*number, message.asleep_until));
        Some(Candidate {
            place,
            id: String::from(&**id),
            number: *number,
            lease,
            retry_at,
            previous,
        })
    }

    fn set_sleep(&mut self, key: Key, asleep_until: Option<Timestamp>) {
        if let Some(message) = self.take(&key) {
            self.insert(key, Message { asleep_until, ..message });
        }
    }

    pub fn settle(&mut self, sender: &Sender, settlement: &Settlement) -> bool {
        let key = key((settlement.id(), settlement.number()));
        let is_held = |it: &&mut Message| it.lease.is_some_and(|(by, _)| by == sender.holder());
        let Some(message) = self.waiting.get_mut(&key).filter(is_held) else { return false };
        match settlement.verdict() {
            Verdict::Sent => drop(self.take(&key)),
            Verdict::Renewed => message.lease = Some((sender.holder(), sender.until())),
            Verdict::Released => message.lease = None,
            Verdict::Failed { error, retry_at } => {
                message.fail(error);
                message.retry_at = Some(*retry_at);
            }
            Verdict::SetAside { error } => {
                message.fail(error);
                let taken = self.take(&key);
                self.set_aside.extend(taken.map(|message| (key, message)));
            }
        }
        true
    }

    pub fn list_set_aside(&self, after: Option<(&str, u64)>, limit: usize) -> Vec<Pending> {
        let rest = self.set_aside.range(above(after.map(key)));
        rest.take(limit).map(|(key, message)| message.with_failures(key)).collect()
    }

    pub fn put_back(&mut self, rows: &[(&str, u64)]) -> u64 {
        let (mut count, mut ids) = (0, BTreeSet::new());
        for key in rows.iter().copied().map(key) {
            let Some(Message { bytes, .. }) = self.set_aside.remove(&key) else { continue };
            let lease = self.waiting.range(rows_of(&key.0)).next().and_then(|(_, it)| it.lease);
            ids.insert(Id::clone(&key.0));
            self.place_last(key, Message { bytes, lease, ..Message::default() });
            count += 1;
        }
        let of_each = ids.iter().flat_map(|id| self.waiting.range(rows_of(id)));
        for key in of_each.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            if let Some(message) = self.take(&key) {
                self.place_last(key, message);
            }
        }
        count
    }

    pub fn discard(&mut self, rows: &[(&str, u64)]) -> u64 {
        rows.iter().filter_map(|row| self.set_aside.remove(&key(*row))).count() as u64
    }

    pub fn backlog(&self) -> Backlog {
        let oldest = self.waiting.iter().min_by_key(|(_, message)| message.place);
        Backlog {
            waiting: self.waiting.len() as u64,
            failing: self.waiting.values().filter(|message| message.tries > 0).count() as u64,
            set_aside: self.set_aside.len() as u64,
            oldest: oldest.map(|(key, message)| message.plain(key)),
        }
    }

    fn place_last(&mut self, key: Key, message: Message) {
        let place = self.next_place;
        self.next_place += 1;
        self.insert(key, Message { place, ..message });
    }

    fn insert(&mut self, key: Key, message: Message) {
        match message.asleep_until {
            Some(until) => self.asleep.insert((until, message.place), key.clone()),
            None => self.awake.insert(message.place, key.clone()),
        };
        self.waiting.insert(key, message);
    }

    fn take(&mut self, key: &Key) -> Option<Message> {
        let message = self.waiting.remove(key)?;
        match message.asleep_until {
            Some(until) => self.asleep.remove(&(until, message.place)),
            None => self.awake.remove(&message.place),
        };
        Some(message)
    }
}
