//! Nested families, worked by hosts that take turns at the store's calls and die between any two.
//!
//! An operation's id is its path, so "r01" is a child of "r0". Every errand is delivered again until a
//! host has finished it, and some are delivered twice anyway.

use std::{
    collections::BTreeSet,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use lifecycle_core::{
    Error, ErrorKind, Join, ManualClock, MemoryStore, Parent, Report, Snapshot, State, Tracker,
    block_on,
};

use crate::{
    kin::Export,
    sites::START,
    stepping::{Missing, Stepping},
};

const ROOT: &str = "r";
const NODES: [&str; 10] = [ROOT, "r0", "r1", "r2", "r00", "r01", "r10", "r11", "r100", "r101"];

fn children(id: &str) -> impl Iterator<Item = &'static str> {
    NODES.into_iter().filter(move |it| it.len() == id.len() + 1 && it.starts_with(id))
}

fn is_parent(id: &str) -> bool {
    children(id).next().is_some()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Errand {
    Create,
    Join,
    GiveNumber,
    Work(State),
    Cancel,
    Sweep,
}

/// A promise that was broken.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Breach {
    EndedEarly,
    EndedWrongly,
    EndedTwice,
    Stranded,
    StartedAfterCancel,
}

/// Says whether it started work.
async fn carry_out(
    host: Tracker<Export, Stepping>,
    (id, errand): (&str, Errand),
) -> Result<bool, Error> {
    match errand {
        Errand::Create => {
            let parent = Parent::new::<Export>(&id[..id.len() - 1]);
            host.create_child(&parent, id, &Export, "planner").await?;
        }
        Errand::Join | Errand::GiveNumber => {
            let (join, total) = (Join::all_succeed(), children(id).count() as u64);
            let join = if errand == Errand::GiveNumber { join.of(total) } else { join };
            host.update(id, |op| match op.has_ended() || op.cancel_request().is_some() {
                true => Ok(()),
                false => op.join(join, "planner").map(drop),
            })
            .await?;
        }
        Errand::Work(ending) => {
            let (claimed, op) = host.claim(id, "worker").await?.into_parts();
            if op.state() == State::Running {
                host.observe(id, Report::new(ending, "worker")).await?;
            }
            return Ok(claimed.claimed().is_some());
        }
        Errand::Cancel => _ = host.update(id, |op| op.request_cancel("user")).await?,
        Errand::Sweep => assert!(host.sweep("sweeper").await?.failures().is_empty()),
    }
    Ok(false)
}

struct Host {
    errand: (&'static str, Errand),
    store: Stepping,
    work: Pin<Box<dyn Future<Output = Result<bool, Error>>>>,
    began_after_cancel: bool,
}

impl Host {
    /// Makes one call to the store. A host that waits for a timer is waited for, so that the seed
    /// alone decides the order.
    fn step(&mut self) -> Poll<Result<bool, Error>> {
        let calls = self.store.calls();
        loop {
            let polled = self.work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            if polled.is_ready() || self.store.calls() > calls {
                return polled;
            }
        }
    }
}

struct World {
    store: Arc<MemoryStore>,
    observer: Tracker<Export, Arc<MemoryStore>>,
    seen_ended: BTreeSet<&'static str>,
}

impl World {
    fn get(&self, id: &str) -> Option<Snapshot<Export>> {
        block_on(self.observer.get(id)).ok()
    }

    fn start(&self, errand: (&'static str, Errand), missing: Option<Missing>) -> Host {
        let is_canceled =
            |op: Snapshot<Export>| op.cancel_request().is_some() || op.state() == State::Canceled;
        let id = errand.0;
        let began_after_cancel =
            (1..id.len()).any(|end| self.get(&id[..end]).is_some_and(is_canceled));
        let store = Stepping::new(self.store.clone(), missing);
        let host = Tracker::new(store.clone()).with_clock(ManualClock::new(START));
        Host { errand, store, work: Box::pin(carry_out(host, errand)), began_after_cancel }
    }

    /// Judges each parent at the moment that it ends.
    fn check_endings(&mut self) -> Result<(), Breach> {
        for id in NODES.into_iter().filter(|id| is_parent(id)) {
            let ended = if self.seen_ended.contains(id) { None } else { self.get(id) };
            let Some(parent) = ended.filter(|op| op.has_ended()) else { continue };
            self.seen_ended.insert(id);
            let states: Vec<_> = children(id).map(|id| self.get(id).map(|op| op.state())).collect();
            let has = |state| states.contains(&Some(state));
            match parent.state() {
                State::Failed if has(State::Failed) || has(State::Canceled) => {}
                State::Failed => return Err(Breach::EndedWrongly),
                State::Completed if states.iter().all(|it| *it == Some(State::Completed)) => {}
                State::Canceled if !has(State::Accepted) && !has(State::Running) => {}
                _ => return Err(Breach::EndedEarly),
            }
        }
        Ok(())
    }

    fn check_all_ended_once(&self) -> Result<(), Breach> {
        for id in NODES {
            let op = block_on(self.observer.get_with_history(id)).map_err(|_| Breach::Stranded)?;
            let endings = op.history().filter(|it| it.is_move() && it.state().is_terminal());
            match endings.count() {
                0 => return Err(Breach::Stranded),
                1 if op.due_at().is_none() => {}
                1 => return Err(Breach::Stranded),
                _ if is_parent(id) => return Err(Breach::EndedTwice),
                _ => {}
            }
        }
        Ok(())
    }
}

fn errands(rng: &mut fastrand::Rng) -> Vec<(&'static str, Errand)> {
    let (mut errands, failing) = (Vec::new(), NODES.get(rng.usize(..NODES.len() * 2)));
    for id in NODES {
        let ending = if failing == Some(&id) { State::Failed } else { State::Completed };
        let own: &[_] = if is_parent(id) {
            &[Errand::Join, Errand::GiveNumber]
        } else {
            &[Errand::Work(ending)]
        };
        errands.extend(own.iter().map(|errand| (id, *errand)));
        errands.extend((id != ROOT).then_some((id, Errand::Create)));
    }
    if rng.u8(..3) > 0 {
        errands.push(([ROOT, ROOT, "r1", "r10"][rng.usize(..4)], Errand::Cancel));
    }
    errands.extend([(ROOT, Errand::Sweep); 2]);
    errands
}

/// Gives the state that the root ends in.
fn simulate(seed: u64, missing: impl Fn(&str, Errand) -> Option<Missing>) -> Result<State, Breach> {
    let (mut rng, store) = (fastrand::Rng::with_seed(seed), Arc::new(MemoryStore::new()));
    let observer = Tracker::new(store.clone()).with_clock(ManualClock::new(START));
    block_on(observer.create(ROOT, &Export, "api")).unwrap();
    let mut world = World { store, observer, seen_ended: BTreeSet::new() };
    let (mut waiting, mut hosts) = (errands(&mut rng), Vec::<Host>::new());
    let is_untroubled =
        !waiting.iter().any(|it| matches!(it.1, Errand::Cancel | Errand::Work(State::Failed)));

    while !waiting.is_empty() || !hosts.is_empty() {
        if hosts.len() < 4 && !waiting.is_empty() {
            let index = rng.usize(..waiting.len());
            let errand = if rng.u8(..6) == 0 { waiting[index] } else { waiting.swap_remove(index) };
            hosts.push(world.start(errand, missing(errand.0, errand.1)));
        }
        let mut host = hosts.swap_remove(rng.usize(..hosts.len()));
        match host.step() {
            Poll::Pending if rng.u8(..20) == 0 => waiting.push(host.errand),
            Poll::Pending => hosts.push(host),
            Poll::Ready(Ok(true)) if host.began_after_cancel => {
                return Err(Breach::StartedAfterCancel);
            }
            Poll::Ready(Ok(_)) => {}
            Poll::Ready(Err(error)) => {
                assert_eq!(error.kind(), ErrorKind::NotFound, "{seed} {:?}: {error}", host.errand);
                waiting.push(host.errand);
            }
        }
        world.check_endings()?;
    }
    assert!(block_on(world.observer.sweep("sweeper")).unwrap().failures().is_empty());
    world.check_endings()?;
    world.check_all_ended_once()?;
    let root = world.get(ROOT).unwrap().state();
    if is_untroubled && root != State::Completed { Err(Breach::EndedWrongly) } else { Ok(root) }
}

const SEEDS: u64 = 150;

#[test]
fn every_parent_ends_once_and_rightly() {
    let run = |seed| simulate(seed, |_, _| None).unwrap_or_else(|it| panic!("{seed}: {it:?}"));
    let endings: Vec<_> = (0..SEEDS).map(run).collect();
    for ending in [State::Completed, State::Failed, State::Canceled] {
        assert!(endings.iter().filter(|it| **it == ending).count() >= 10, "too few {ending}");
    }
}

#[test]
fn it_finds_each_guard_that_is_removed() {
    let finds = |breach, missing: fn(&str, Errand) -> Option<Missing>| {
        let breach = Err(breach);
        assert!((0..SEEDS).any(|seed| simulate(seed, missing) == breach), "no {breach:?}");
    };
    finds(Breach::StartedAfterCancel, |id, errand| {
        matches!(errand, Errand::Work(_)).then(|| Missing::AncestorCheck(id.into()))
    });
    finds(Breach::Stranded, |_, _| Some(Missing::Admission));
    finds(Breach::EndedEarly, |_, _| Some(Missing::OpenChildren));
}
