//! True histories that mix our own moves with one provider's dated events, on generated machines.
//! However the events arrive, the operation ends right or is listed.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use lifecycle_core::{
    By, EdgeKind, Effect, EffectOutcome, MemoryStore, Operation, Report, States, Timestamp,
    Tracker, block_on, types::Machine,
};

use crate::{
    shapes::{Generated, Job, WithData, tag_of, with_marker},
    support::{accepted, at, bytes},
};

const RUNS: u64 = 150;
const STEPS: usize = 10;
const TAKES_UP_TO: Duration = Duration::from_mins(5);

/// A state, and its data. Each piece of data is a number that no other has.
type Position = (u8, Option<usize>);

#[derive(Clone, Copy, Debug)]
struct Event {
    number: u64,
    position: Position,
    dated: Timestamp,
}

/// How the provider labels its events, beyond their dates.
#[derive(Clone, Copy, Debug)]
struct Labels {
    ids: bool,
    sequence: bool,
}

/// One operation, with its machine's types left out so that the test is compiled once.
trait Subject {
    fn machine(&self) -> &'static Machine;
    fn state(&self) -> u8;
    fn data(&self, state: u8) -> Option<usize>;
    fn timeout(&self) -> Option<(u8, Timestamp)>;
    fn hear(&mut self, event: Event, labels: Labels, by: By<'static>);
    /// Says whether it was allowed.
    fn command(&mut self, to: Position, by: By<'static>) -> bool;
    fn sweep(&mut self, by: By<'static>);
    /// Begins the effect that leads to `to`, or finishes it. Says whether that was allowed.
    fn effect(&mut self, to: (u8, usize), finishes: bool, by: By<'static>) -> bool;
    /// Goes through bytes with only so many entries, as a head in a store does.
    fn reload(&mut self, keep: u64);
    fn is_listed(&self) -> bool;
    fn timeline(&self) -> String;
}

/// The whole operation, and a copy that keeps forgetting its history and must behave the same.
struct Pair<const SEED: u64>([Operation<Job<SEED>>; 2]);

impl<const SEED: u64> Pair<SEED> {
    fn both<T: PartialEq + std::fmt::Debug>(
        &mut self,
        act: impl Fn(&mut Operation<Job<SEED>>) -> T,
    ) -> T {
        let [whole, capped] = self.0.each_mut().map(act);
        assert_eq!(whole, capped, "{}", self.timeline());
        whole
    }
}

impl<const SEED: u64> Subject for Pair<SEED> {
    fn machine(&self) -> &'static Machine {
        Generated::<SEED>::MACHINE
    }

    fn state(&self) -> u8 {
        self.0[0].state().tag()
    }

    fn data(&self, state: u8) -> Option<usize> {
        with_marker!(state, M => self.0[0].data::<M<SEED>>().unwrap())
    }

    fn timeout(&self) -> Option<(u8, Timestamp)> {
        self.0[0].timeout().map(|(to, due)| (to.tag(), due))
    }

    fn hear(&mut self, event: Event, labels: Labels, by: By<'static>) {
        let (state, data) = event.position;
        let mut report = Report::new(Generated::from_tag(state).unwrap(), by)
            .source_time(event.dated)
            .sequence(labels.sequence.then_some(event.number))
            .event(labels.ids.then(|| event.number.to_string()));
        if let Some(data) = data {
            report = with_marker!(state, M => report.data::<M<SEED>>(&data));
        }
        self.both(|op| op.observe(&report).unwrap());
    }

    fn command(&mut self, (to, data): Position, by: By<'static>) -> bool {
        self.both(|op| match data {
            Some(data) => with_marker!(to, M => op.to::<M<SEED>>(data, &by)).is_ok(),
            None => op.move_to(Generated::from_tag(to).unwrap(), &by).is_ok(),
        })
    }

    fn sweep(&mut self, by: By<'static>) {
        assert!(self.both(|op| op.sweep(&by).unwrap()));
    }

    fn effect(&mut self, (to, data): (u8, usize), finishes: bool, by: By<'static>) -> bool {
        let effect = Effect::<usize>::named(data.to_string());
        let effect = with_marker!(self.state(), M => effect.during::<M<SEED>>(); 0 1 2 3 4 5 6 7);
        let effect = with_marker!(to, M => effect.then_with_result::<M<SEED>>());
        self.both(|op| match finishes {
            true => op.finish_effect(&effect, &EffectOutcome::Succeeded(data), &by).is_ok(),
            false => op.begin_effect(&effect, &(), &by).is_ok(),
        })
    }

    fn reload(&mut self, keep: u64) {
        self.0[1].cap_history(keep);
        self.0 = self.0.each_ref().map(|op| Operation::from_bytes(&bytes(op)).unwrap());
    }

    fn is_listed(&self) -> bool {
        let tracker = Tracker::new(MemoryStore::new());
        block_on(tracker.insert(self.0[0].clone())).unwrap();
        block_on(tracker.health()).unwrap().conflicts().total() > 0
    }

    fn timeline(&self) -> String {
        self.0[0].history().map(|entry| format!("{entry}\n")).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pace {
    /// More than the allowed minute and the clocks' difference lies between any two moves.
    WellApart,
    /// Moves are as little as a millisecond apart, and the provider's dates are whole seconds.
    Crowded,
}

/// What truly happened, beside the operation that follows it.
struct World {
    subject: Box<dyn Subject>,
    rng: Rng,
    pace: Pace,
    labels: Labels,
    /// How far the provider's clock is ahead of ours.
    skew_micros: i64,
    now: Timestamp,
    state: u8,
    data: BTreeMap<u8, usize>,
    events: Vec<Event>,
    story: Vec<String>,
    /// The commands, timeouts and effects that moved it.
    made: [usize; 3],
}

impl World {
    fn by(&self) -> By<'static> {
        By::new("test").at(self.now)
    }

    fn wait(&mut self) {
        let millis = match (self.pace, self.rng.u8(..4)) {
            (Pace::WellApart, _) => 95_000..140_000,
            (Pace::Crowded, 0) => 1..500,
            (Pace::Crowded, 1) => 1..20_000,
            (Pace::Crowded, _) => 1..150_000,
        };
        self.now = self.now + Duration::from_millis(self.rng.u64(millis));
    }

    fn edge(&self, from: u8, to: u8) -> Option<EdgeKind> {
        let mut edges = self.subject.machine().edges();
        edges.find(|it| (it.from().tag(), it.to().tag()) == (from, to)).map(|it| it.kind())
    }

    fn is_ending(&self, state: u8) -> bool {
        self.subject.machine().states().any(|it| it.tag() == state && it.is_terminal())
    }

    /// One of the states that are allowed, with new data or none. It avoids endings, so that
    /// histories grow long.
    fn choose(&mut self, is_allowed: impl Fn(&Self, u8) -> bool) -> Option<Position> {
        let all = self.subject.machine().states().map(|it| it.tag());
        let allowed: Vec<_> = all.filter(|to| is_allowed(self, *to)).collect();
        let to = *self.rng.choice(&allowed)?;
        let has_data = to != tag_of(0) && (to == self.state || self.rng.u8(..4) > 0);
        (!self.is_ending(to) || self.rng.u8(..3) == 0)
            .then(|| (to, has_data.then_some(self.story.len())))
    }

    /// A move that the record allows us, and that is also legal from the true state.
    fn choose_ours(&mut self) -> Option<Position> {
        self.choose(|world, to| {
            let (known, truth) = (world.subject.state(), world.state);
            let (ours, legal) = (world.edge(known, to), world.edge(truth, to));
            let replaces_data = known == truth && to == truth && to != tag_of(0);
            let leaves_ending = !world.is_ending(truth) || ours == Some(EdgeKind::Retry);
            (ours.is_some() && legal.is_some() && leaves_ending)
                || (replaces_data && !world.is_ending(truth))
        })
    }

    fn happen(&mut self, what: &str, position @ (state, data): Position) {
        self.story.push(format!("{} {what}: {position:?}", self.now));
        self.state = state;
        self.data.extend(data.map(|data| (state, data)));
    }

    fn send(&mut self, position: Position) {
        let micros = self.now.unix_micros() + self.skew_micros;
        let dated = Timestamp::from_unix_micros(micros - micros % 1_000_000);
        self.events.push(Event { number: self.events.len() as u64, position, dated });
    }

    /// It numbers no attempts, so it never leaves an ending.
    fn provider_moves(&mut self) {
        let position = self.choose(|world, to| {
            !world.is_ending(world.state)
                && (world.edge(world.state, to).is_some() || (to == world.state && to != tag_of(0)))
        });
        if let Some(position) = position {
            self.happen("provider", position);
            self.send(position);
        }
    }

    fn command(&mut self) {
        if let Some(position) = self.choose_ours()
            && self.subject.command(position, self.by())
        {
            self.happen("command", position);
            self.made[0] += 1;
        }
    }

    fn timeout(&mut self) {
        let is_true =
            |(_, due): &(u8, Timestamp)| *due >= self.now && self.subject.state() == self.state;
        let Some((to, due)) = self.subject.timeout().filter(is_true) else { return };
        self.now = due;
        self.happen("timeout", (to, None));
        if self.rng.bool() {
            // The sweep is late, and the provider goes on meanwhile.
            self.wait();
            self.provider_moves();
        }
        self.subject.sweep(self.by());
        self.made[1] += 1;
    }

    fn effect(&mut self) {
        let Some(position @ (to, Some(data))) = self.choose_ours() else { return };
        if self.is_ending(self.state) && self.subject.state() != self.state
            || !self.subject.effect((to, data), false, self.by())
        {
            return;
        }
        self.now = self.now + Duration::from_millis(self.rng.u64(1..200_000));
        // Until the effect has opened the next attempt, any news contradicts an ending.
        let may_be_heard = !self.is_ending(self.state);
        self.happen("effect", position);
        if may_be_heard && self.rng.bool() {
            self.send(position);
        }
        let is_answered_late = may_be_heard && self.rng.bool();
        if is_answered_late {
            self.now = self.now + TAKES_UP_TO;
            if self.rng.bool() {
                self.subject.sweep(self.by());
            }
        }
        if is_answered_late || (self.pace == Pace::Crowded && self.rng.bool()) {
            self.wait();
            self.provider_moves();
        }
        self.deliver_some();
        self.now = self.now + Duration::from_millis(self.rng.u64(1..200_000));
        assert!(self.subject.effect((to, data), true, self.by()));
        self.story.push(format!("{} the effect is answered", self.now));
        self.made[2] += 1;
    }

    fn deliver(&mut self, event: Event) {
        self.story.push(format!("{} delivered: {event:?}", self.now));
        self.subject.hear(event, self.labels, self.by());
    }

    fn deliver_some(&mut self) {
        for _ in 0..self.rng.usize(..3) {
            let event =
                if self.rng.bool() { self.events.last() } else { self.rng.choice(&self.events) };
            event.copied().into_iter().for_each(|event| self.deliver(event));
        }
    }

    fn live(&mut self) {
        for _ in 0..STEPS {
            self.wait();
            match self.rng.u8(..10) {
                0..5 => self.provider_moves(),
                5..7 => self.command(),
                7 => self.timeout(),
                _ => self.effect(),
            }
            self.deliver_some();
            self.subject.reload(self.rng.u64(..3));
        }
        let mut all = self.events.repeat(self.rng.usize(1..3));
        self.rng.shuffle(&mut all);
        for event in all {
            self.wait();
            self.deliver(event);
        }
    }

    fn is_right(&self) -> bool {
        self.subject.state() == self.state
            && self.data.iter().all(|(state, data)| self.subject.data(*state) == Some(*data))
    }
}

fn subject<const SEED: u64>() -> Box<dyn Subject> {
    Box::new(Pair::<SEED>([accepted(), accepted()]))
}

macro_rules! subjects {
    ($($seed:literal)+) => { [$(subject::<$seed>),+] };
}

/// Checks every history with `holds(is_right, is_listed)`, and returns how many ended in each way.
fn live_many(pace: Pace, holds: fn(bool, bool) -> bool) -> BTreeMap<(bool, bool), u64> {
    let (mut endings, mut made) = (BTreeMap::new(), [0; 3]);
    let subjects: [fn() -> _; 12] = subjects!(100 101 102 103 104 105 106 107 108 109 110 111);
    for (machine, subject) in (0..).zip(subjects) {
        for seed in machine * RUNS..(machine + 1) * RUNS {
            let mut rng = Rng::with_seed(seed);
            let mut world = World {
                subject: subject(),
                pace,
                labels: Labels { ids: rng.bool(), sequence: rng.u8(..4) == 0 },
                skew_micros: rng.i64(-30_000_000..=30_000_000),
                rng,
                now: at(0),
                state: tag_of(0),
                data: BTreeMap::new(),
                events: Vec::new(),
                story: Vec::new(),
                made: [0; 3],
            };
            world.live();
            let (is_right, is_listed) = (world.is_right(), world.subject.is_listed());
            assert!(
                holds(is_right, is_listed),
                "seed {seed}: right {is_right}, listed {is_listed}, {:?}\n{}\n{}\n{}",
                world.labels,
                world.subject.machine().mermaid(),
                world.story.join("\n"),
                world.subject.timeline(),
            );
            *endings.entry((is_right, is_listed)).or_default() += 1;
            made = [0, 1, 2].map(|kind| made[kind] + world.made[kind]);
        }
    }
    assert!(made.iter().all(|count| *count > 500), "too few of our own moves: {made:?}");
    endings
}

#[test]
fn with_times_well_apart_it_ends_right_and_is_not_listed() {
    live_many(Pace::WellApart, |is_right, is_listed| is_right && !is_listed);
}

#[test]
fn with_crowded_times_it_ends_right_or_is_listed() {
    let endings = live_many(Pace::Crowded, |is_right, is_listed| is_right || is_listed);
    // Some must be beyond telling, and listing them all would be no answer.
    assert!(endings[&(false, true)] > 20 && endings[&(true, false)] > 6 * RUNS, "{endings:?}");
}
