//! A recorded transition in memory, and a report that changes nothing.

use std::hint::black_box;

use lifecycle_core::{
    By, Lifecycle, MemoryStore, Operation, Outcome, Report, State, Timestamp, Tracker, block_on,
};

use crate::{
    allocator,
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    workload::{Export, WORKER, export, time, toggle},
};

/// Few enough operations to stay in the cache, for both contenders.
const OPERATIONS: usize = 200;

/// What an application would write for itself.
struct ByHand {
    state: State,
    attempt: u32,
    history: Vec<Recorded>,
}

#[expect(dead_code, reason = "a history is written far more often than it is read")]
struct Recorded {
    at: Timestamp,
    previous: State,
    state: State,
    attempt: u32,
    actor: String,
    event: String,
}

impl ByHand {
    fn record(&mut self, step: &Step, actor: &str) -> bool {
        let Step { state, attempt, at, .. } = *step;
        if self.history.iter().any(|entry| entry.event == step.event) || attempt < self.attempt {
            return false;
        }
        let (actor, event) = (actor.to_owned(), step.event.clone());
        self.history.push(Recorded { at, previous: self.state, state, attempt, actor, event });
        (self.state, self.attempt) = (state, attempt);
        true
    }
}

#[derive(Clone)]
struct Step {
    state: State,
    attempt: u32,
    at: Timestamp,
    event: String,
}

impl Step {
    /// Step 0 is the creation. Then it is running and queued in turn.
    fn number(number: u32, random: &mut fastrand::Rng) -> Self {
        let state = if number % 2 == 1 { State::Running } else { State::Queued };
        Self {
            state,
            attempt: number / 2 + 1,
            at: time(number),
            event: format!("evt_{:016x}", random.u64(..)),
        }
    }

    #[inline]
    fn by(&self) -> By<'_> {
        By::new(black_box(WORKER)).at(self.at).event(&self.event)
    }

    #[inline]
    fn report(&self) -> Report<'_, Export> {
        Report::new(self.state, self.by()).attempt(self.attempt)
    }
}

type Apply = fn(&mut Operation<Export>, &Step) -> Result<Outcome>;

#[inline]
fn command(op: &mut Operation<Export>, step: &Step) -> Result<Outcome> {
    Ok(toggle(op, step.by())?)
}

#[inline]
fn report(op: &mut Operation<Export>, step: &Step) -> Result<Outcome> {
    Ok(op.observe(step.report())?)
}

fn operation(steps: &[Step], apply: Apply) -> Result<Operation<Export>> {
    let mut op = export().accept("export-42", steps[0].by())?.erase();
    steps[1..].iter().try_for_each(|step| apply(&mut op, step).map(drop))?;
    Ok(op)
}

fn require(all_applied: bool) -> Result<()> {
    if all_applied { Ok(()) } else { Err("a transition was not applied".into()) }
}

fn ours_at_five(
    lives: &[Vec<Step>],
    apply: impl Fn(&mut Operation<Export>, &Step) -> Result<Outcome>,
    set_up: Apply,
) -> Result<f64> {
    let mut ops =
        lives.iter().map(|steps| operation(&steps[..5], set_up)).collect::<Result<Vec<_>>>()?;
    nanos_each(lives.len(), || {
        let mut pairs = black_box(&mut ops).iter_mut().zip(lives);
        pairs.try_for_each(|(op, steps)| require(apply(op, &steps[5])?.is_applied()))
    })
}

fn by_hand_at_five(lives: &[Vec<Step>]) -> Result<f64> {
    let mut ops = Vec::new();
    for steps in lives {
        let mut op = ByHand { state: State::Accepted, attempt: 1, history: Vec::new() };
        require(steps[..5].iter().all(|step| op.record(step, WORKER)))?;
        ops.push(op);
    }
    nanos_each(lives.len(), || {
        let mut pairs = black_box(&mut ops).iter_mut().zip(lives);
        pairs.try_for_each(|(op, steps)| require(op.record(&steps[5], black_box(WORKER))))
    })
}

fn ours_after(entries: usize, steps: &[Step]) -> Result<f64> {
    let (set_up, rest) = steps.split_at(entries - OPERATIONS);
    let mut op = operation(set_up, report)?;
    // The set-up's length must not decide how cold the timed code and its input are. So the input is
    // a fresh copy, and the last of the set-up runs through the same loop.
    let mut nanos = 0.0;
    for next in black_box(rest[..2 * OPERATIONS].to_vec()).chunks(OPERATIONS) {
        nanos = nanos_each(next.len(), || {
            next.iter().try_for_each(|step| require(report(&mut op, step)?.is_applied()))
        })?;
    }
    Ok(nanos)
}

/// How many allocations, and how many writes to a store, the redelivery of a whole life causes.
fn redeliver(steps: &[Step]) -> Result<(usize, usize)> {
    let mut op = operation(steps, report)?;
    let tracker = Tracker::new(MemoryStore::default());
    let before = block_on(tracker.insert(op.clone()))?.operation().version();
    let late = Report::new(State::Queued, By::new("webhook").at(time(9)).event("late"));
    let reports: Vec<_> = steps[1..].iter().map(Step::report).chain([late]).collect();
    let (outcomes, usage) = allocator::watch(|| {
        reports
            .iter()
            .all(|it| matches!(op.observe(it), Ok(Outcome::Stale(_) | Outcome::Duplicate(_))))
    });
    if !outcomes {
        return Err("a redelivery changed something".into());
    }
    reports.iter().try_for_each(|report| block_on(tracker.observe(op.id(), report)).map(drop))?;
    Ok((usage.allocations, usize::try_from(block_on(tracker.get(op.id()))?.version() - before)?))
}

pub fn run() -> Result<Vec<Row>> {
    let random = &mut fastrand::Rng::with_seed(2);
    let mut life =
        |length| (0..length).map(|number| Step::number(number, random)).collect::<Vec<_>>();
    let lives: Vec<_> = (0..OPERATIONS).map(|_| life(6)).collect();
    let long_life = life(101_000);

    let [commands, reports, by_hand] = medians(
        1001,
        [
            &mut || ours_at_five(&lives, command, command),
            &mut || ours_at_five(&lives, report, report),
            &mut || by_hand_at_five(&lives),
        ],
    )?;
    let [long, short] = medians(
        61,
        [&mut || ours_after(100_000, &long_life), &mut || ours_after(1000, &long_life)],
    )?;
    let (allocations, writes) = redeliver(&lives[0])?;
    let by_hand = ("checks and a push, by hand", by_hand);
    Ok(vec![
        Row::new(
            "A recorded command, history of 5",
            Unit::Nanos,
            commands,
            by_hand,
            Target::AtMost(1.25),
        ),
        Row::new(
            "A recorded report, history of 5",
            Unit::Nanos,
            reports,
            by_hand,
            Target::AtMost(1.1),
        ),
        Row::new(
            "A recorded report, history of 100,000",
            Unit::Nanos,
            long,
            ("ours at 1,000", short),
            Target::AtMost(1.2),
        )
        .guard(),
        Row::zero("Allocations for stale and duplicate reports", allocations).guard(),
        Row::zero("Store writes for stale and duplicate reports", writes),
    ])
}
