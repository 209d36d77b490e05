//! The watchers of one job type in one process, and the polling that they share.
//!
//! There is no task to do the polling. One of the watchers that are waiting *leads*: it polls for
//! all, and hands over when it has something of its own to report.
//!
//! Counting a large family is slow, so a poll's count of children also serves every watcher.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};
use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use event_listener::Event;
use futures_lite::future::or;

use crate::{
    Children, Error,
    operation::untyped::Untyped,
    rules::family::Census,
    store::Store,
    tracker::{commit::one_each, family::censuses, timer},
};

const SHORTEST_REST: Duration = Duration::from_millis(100);
/// A slow poll is followed by a longer rest, so that watchers take a tenth of the store's time at most.
const REST_PER_POLL: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(5);
/// A leader that is this late to poll, as when nobody polls its future, is replaced.
const LEADER_TIMEOUT: Duration = Duration::from_secs(1);

/// A child's change wakes its parent's watchers at once only if the last was this long ago.
/// Otherwise they would count the family once for every child that ends.
const QUIET_FAMILY: Duration = Duration::from_secs(1);

/// What a poll sees of an operation. If two differ, it has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Sighting {
    version: Option<u64>,
    /// A parent's round and its children's counts, which change with no write of its own.
    children: Option<(u64, Census)>,
}

impl Sighting {
    pub fn of(operation: &Untyped) -> Self {
        let round =
            operation.standard().filter(|it| it.is_parent()).and_then(|it| it.round_to_show());
        let children = round.zip(operation.children()).map(|((round, _), it)| (round, it.census()));
        Self { version: Some(operation.version()), children }
    }

    /// Gives a parent these counts if they are of its version and round, and says whether it did.
    pub fn lend_counts(self, parent: &mut Untyped) -> bool {
        let shown = parent.standard().and_then(|it| it.round_to_show());
        let Some(((round, total), (counted, census))) = shown.zip(self.children) else {
            return false;
        };
        let fits = self.version == Some(parent.version()) && round == counted;
        if fits {
            parent.set_children(Some(Children::new(total, census)));
        }
        fits
    }
}

/// What the watchers of one operation share.
#[derive(Default)]
struct Audience {
    watchers: usize,
    /// How often they have been woken by a local write or a failed poll, neither of which updates
    /// `seen`.
    wakings: u64,
    /// What the last poll or read saw.
    seen: Option<Sighting>,
    /// The number of the poll that saw it, unless a watcher has since read something else.
    seen_by_poll: Option<u64>,
    child_changed_at: Option<Instant>,
    changed: Arc<Event>,
}

impl Audience {
    /// Takes in what a watcher has read. Only a new version wakes the others: while children keep
    /// ending, each would find other counts again, and they would wake one another without end.
    fn see_read(&mut self, sighting: Sighting) -> Option<Arc<Event>> {
        let before = self.seen.replace(sighting).filter(|before| *before != sighting)?;
        self.seen_by_poll = None;
        (before.version != sighting.version).then(|| self.changed.clone())
    }

    fn see_polled(&mut self, sighting: Sighting, poll: u64) -> Option<Arc<Event>> {
        let has_changed = self.seen.replace(sighting) != Some(sighting);
        self.seen_by_poll = Some(poll);
        // A parent's watchers may each have read other counts, so each compares for itself.
        (has_changed || sighting.children.is_some()).then(|| self.changed.clone())
    }

    fn wake(&mut self) -> Arc<Event> {
        self.wakings += 1;
        self.changed.clone()
    }
}

#[derive(Default)]
struct Hub {
    audiences: HashMap<String, Audience>,
    /// Rises with each new leader, so that one which was replaced can tell.
    term: u64,
    is_led: bool,
    next_poll: Option<Instant>,
    polls_begun: u64,
}

#[derive(Default)]
pub(in crate::tracker) struct Watchers {
    hub: Mutex<Hub>,
    /// Lets a write skip the lock while nobody watches.
    count: AtomicUsize,
    vacancy: Event,
}

impl Watchers {
    fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a change under the lock, and wakes the watchers only after unlocking: some executors
    /// poll from inside `wake`.
    fn announce<Events: IntoIterator<Item = Arc<Event>>>(
        &self,
        change: impl FnOnce(&mut Hub) -> Events,
    ) {
        let events = change(&mut self.hub());
        events.into_iter().for_each(|event| _ = event.notify(usize::MAX));
    }

    /// Has an operation's watchers read it again.
    pub fn wake(&self, id: &str) {
        if self.count.load(Relaxed) > 0 {
            self.announce(|hub| hub.audiences.get_mut(id).map(Audience::wake));
        }
    }

    /// Takes note that a parent's counts have changed. Unless its family has been quiet, its
    /// watchers learn that from the next poll.
    pub fn note_child(&self, parent: &str) {
        if self.count.load(Relaxed) > 0 {
            self.announce(|hub| {
                let (audience, now) = (hub.audiences.get_mut(parent)?, Instant::now());
                let last = audience.child_changed_at.replace(now);
                last.is_none_or(|last| last + QUIET_FAMILY <= now).then(|| audience.wake())
            });
        }
    }

    pub(super) fn subscribe(self: &Arc<Self>, id: &str) -> Subscription {
        self.count.fetch_add(1, Relaxed);
        let mut hub = self.hub();
        let audience = hub.audiences.entry(id.into()).or_default();
        audience.watchers += 1;
        Subscription {
            watchers: self.clone(),
            id: id.into(),
            changed: audience.changed.clone(),
            wakings: audience.wakings,
            seen: None,
            polls_outdated: 0,
        }
    }

    fn lead(&self) -> Option<Lead<'_>> {
        let (mut hub, now) = (self.hub(), Instant::now());
        let next_poll = *hub.next_poll.get_or_insert(now + SHORTEST_REST);
        if hub.is_led && now < next_poll + LEADER_TIMEOUT {
            return None;
        }
        (hub.is_led, hub.term, hub.next_poll) = (true, hub.term + 1, Some(next_poll.max(now)));
        Some(Lead { watchers: self, term: hub.term })
    }

    async fn poll(&self, store: &impl Store, kind: &str) {
        let began = Instant::now();
        let (number, watched): (_, Vec<_>) = {
            let mut hub = self.hub();
            hub.polls_begun += 1;
            let seen = |(id, audience): (&String, &Audience)| Some((id.clone(), audience.seen?));
            (hub.polls_begun, hub.audiences.iter().filter_map(seen).collect())
        };
        let polled = look(store, kind, &watched).await;
        let rest = (began.elapsed() * REST_PER_POLL).clamp(SHORTEST_REST, LONGEST_REST);
        self.announce(|hub| -> Vec<_> {
            hub.next_poll = Some(Instant::now() + rest);
            // After a failed poll, wake everyone. If the error lasts, each watcher's own read
            // reports it.
            let Ok(polled) = polled else {
                return hub.audiences.values_mut().map(Audience::wake).collect();
            };
            let has_news =
                |before: &Sighting, now: &Sighting| before != now || now.children.is_some();
            let news =
                watched.iter().zip(polled).filter(|((_, before), now)| has_news(before, now));
            news.filter_map(|((id, _), now)| hub.audiences.get_mut(id)?.see_polled(now, number))
                .collect()
        });
    }
}

/// How these stand now, in one query and, if any is a parent, one more.
async fn look(
    store: &impl Store,
    kind: &str,
    watched: &[(String, Sighting)],
) -> Result<Vec<Sighting>, Error> {
    let ids: Vec<&str> = watched.iter().map(|(id, _)| id.as_str()).collect();
    let versions = one_each(store.versions(kind, &ids).await?, ids.len(), Error::store)?;
    let parents: Vec<_> =
        watched.iter().filter_map(|(id, seen)| Some((id.as_str(), seen.children?.0))).collect();
    let mut counts = censuses(store, kind, &parents, u64::MAX).await?.into_iter();
    let sighting = |((_, seen), version): (&(String, Sighting), _)| Sighting {
        version,
        children: seen.children.and_then(|(round, _)| Some((round, counts.next()?))),
    };
    Ok(watched.iter().zip(versions).map(sighting).collect())
}

/// The duty to poll. Dropping it offers that to another watcher.
struct Lead<'a> {
    watchers: &'a Watchers,
    term: u64,
}

impl Lead<'_> {
    /// How long until the next poll; `None` if this leader has been replaced.
    fn rest(&self) -> Option<Duration> {
        let hub = self.watchers.hub();
        Some(hub.next_poll?.saturating_duration_since(Instant::now()))
            .filter(|_| hub.term == self.term)
    }
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        let mut hub = self.watchers.hub();
        hub.is_led &= hub.term != self.term;
        drop(hub);
        self.watchers.vacancy.notify(1);
    }
}

/// One watcher's interest in one operation. It holds no changes, so a slow watcher costs nothing.
pub(super) struct Subscription {
    watchers: Arc<Watchers>,
    id: String,
    changed: Arc<Event>,
    wakings: u64,
    seen: Option<Sighting>,
    /// The polls up to this number may have counted before `seen` was.
    polls_outdated: u64,
}

impl Subscription {
    /// Call it before each read, so that a change during the read is not missed. If only a poll
    /// calls for the read, it gives what that poll saw, whose counts the read can use.
    pub fn begin_read(&mut self) -> Option<Sighting> {
        let hub = self.watchers.hub();
        let audience = hub.audiences.get(&self.id)?;
        let was_woken = core::mem::replace(&mut self.wakings, audience.wakings) != audience.wakings;
        self.news_from_poll(audience).filter(|_| !was_woken)
    }

    pub fn end_read(&mut self, sighting: Sighting) {
        self.seen = Some(sighting);
        self.watchers.announce(|hub| {
            self.polls_outdated = hub.polls_begun;
            hub.audiences.get_mut(&self.id)?.see_read(sighting)
        });
    }

    /// What a poll that began after the last read saw, if that differs.
    fn news_from_poll(&self, audience: &Audience) -> Option<Sighting> {
        let (read, poll) = self.seen.zip(audience.seen_by_poll)?;
        audience.seen.filter(|polled| poll > self.polls_outdated && *polled != read)
    }

    fn is_behind(&self) -> bool {
        let version = |seen: Option<Sighting>| seen.map(|it| it.version);
        self.watchers.hub().audiences.get(&self.id).is_none_or(|audience| {
            (audience.wakings, version(audience.seen)) != (self.wakings, version(self.seen))
                || self.news_from_poll(audience).is_some()
        })
    }

    /// Waits until the operation may differ from what was last read.
    pub async fn changed(&self, store: &impl Store, kind: &str) {
        let mut lead = None::<Lead<'_>>;
        loop {
            // Listening first, so that a change just after the look is not missed.
            let change = self.changed.listen();
            if self.is_behind() {
                break;
            }
            let Some(leader) = &lead else {
                let vacancy = self.watchers.vacancy.listen();
                lead = self.watchers.lead();
                if lead.is_none() {
                    or(change, or(vacancy, timer::sleep(LEADER_TIMEOUT))).await;
                }
                continue;
            };
            match leader.rest() {
                Some(Duration::ZERO) => self.watchers.poll(store, kind).await,
                Some(rest) => or(change, timer::sleep(rest)).await,
                None => lead = None,
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watchers.count.fetch_sub(1, Relaxed);
        let mut hub = self.watchers.hub();
        let Some(audience) = hub.audiences.get_mut(&self.id) else { return };
        audience.watchers -= 1;
        if audience.watchers == 0 {
            hub.audiences.remove(&self.id);
        }
    }
}
