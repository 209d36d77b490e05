//! `allowed` against trying each verb, at every step of seeded random lives.

use std::{collections::HashSet, time::Duration};

use fastrand::Rng;
use lifecycle_core::{
    Action, By, Decision, Effect, EffectOutcome, EffectState, Error, Failure, Finding, Join,
    Lifecycle, Operation, Pause, PauseId, PauseReason, Progress, Report, State, States, Timestamp,
};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "task", checkpoint = u64, max_retries = 2, backoff(initial = 1m, max = 1h))]
struct Task(u64);

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Payment {
    #[lifecycle(tag = 0, initial, to(Held, Expired), after(30m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, to(Paid, Expired), data(ty = u64, latest))]
    Held,
    #[lifecycle(tag = 2, terminal)]
    Paid,
    #[lifecycle(tag = 3, terminal)]
    Expired,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment)]
struct Order(u64);

trait Job: Lifecycle {
    /// An effect that no state refuses.
    fn effect(name: String) -> Effect<(), Self::State>;
}

impl Job for Task {
    fn effect(name: String) -> Effect<()> {
        Effect::named(name)
    }
}

impl Job for Order {
    fn effect(name: String) -> Effect<(), Payment> {
        let open = Effect::named(name).during::<payment::Pending>().or_during::<payment::Held>();
        open.or_during::<payment::Paid>().or_during::<payment::Expired>()
    }
}

/// One way to call a verb. It is given a number that no earlier call had.
type Call<J> = (Action, fn(&mut Operation<J>, u64, By<'_>) -> Result<(), Error>);

const HOUR: Duration = Duration::from_hours(1);
const DONE: EffectOutcome<()> = EffectOutcome::Succeeded(());

macro_rules! calls {
    (|$op:ident, $n:ident, $by:ident| $($action:ident: $call:expr,)+) => {
        [$((Action::$action, |$op, $n, $by| { let _ = $n; $call.map(drop) }),)+]
    };
}

/// An effect in one of these states, so that a verb is not refused for its argument.
fn effect_in<J: Job>(op: &Operation<J>, states: &[EffectState]) -> Effect<(), J::State> {
    let found = op.effects().iter().find(|it| states.contains(&it.state()));
    J::effect(found.map_or("none", |it| it.name()).to_owned())
}

fn common<J: Job>() -> [Call<J>; 7] {
    use EffectState::{Begun, InDoubt, Succeeded};
    calls! { |op, n, by|
        Annotate: op.annotate("a note", by),
        Link: op.link("ticket", n.to_string(), by),
        BeginEffect: op.begin_effect(&J::effect(n.to_string()), &n, by),
        FinishEffect: op.finish_effect(&effect_in(op, &[Begun, InDoubt]), &DONE, by),
        ReconcileEffect: op.reconcile_effect(&effect_in(op, &[InDoubt]), &DONE, by),
        ReconcileEffect: op.reconcile_effect(&effect_in(op, &[Begun]), &DONE, by),
        RevokeEffect: op.revoke_effect(effect_in(op, &[Succeeded]).name(), "reversed", by),
    }
}

fn pending(op: &Operation<Task>) -> PauseId {
    op.pending_pause().map_or(0.into(), |pause| pause.id())
}

fn any_state<S: States>(n: u64) -> S {
    Rng::with_seed(n).choice(S::all().collect::<Vec<_>>()).unwrap()
}

const STANDARD: &[Call<Task>] = &calls! { |op, n, by|
    Enqueue: op.enqueue(by),
    Start: op.start(by),
    Complete: op.complete((), by),
    Fail: op.fail("busy", by),
    Retry: op.retry(by),
    Restart: op.restart(by),
    Rerun: op.rerun(by),
    Release: op.release(by),
    Expedite: op.expedite(by),
    Schedule: op.schedule(Timestamp::MAX, by),
    Reject: op.reject("no", by),
    RequestCancel: op.request_cancel(by),
    Cancel: op.cancel(by),
    Pause: op.pause(Pause::approval().timeout(HOUR), by),
    Pause: op.pause(Pause::new(PauseReason::RateLimit).timeout(HOUR), by),
    Pause: op.pause(Pause::callback().timeout(HOUR), by),
    Decide: op.decide(Decision::approve(pending(op)), by),
    Expire: op.expire(pending(op), by),
    Checkpoint: op.checkpoint(&n, by),
    Heartbeat: op.heartbeat(by),
    SetProgress: op.set_progress(Progress::new(n), by),
    Spend: op.spend(1, by),
    SetBudget: op.set_budget(1000 + n, by),
    MarkUnknown: op.mark_unknown(by),
    Assign: op.assign(n.to_string(), Timestamp::MAX, by),
    Reconcile: op.reconcile(Finding::Running, by),
    Join: op.join(Join::all_succeed(), by),
    ExpectChildren: op.expect_children(n, by),
    Revise: op.revise(&Task(n), by),
    Amend: op.amend(any_state(n), "it was so", by),
};

/// What happens to an operation besides the calls above.
const STANDARD_EVENTS: &[Call<Task>] = &calls! { |op, n, by|
    Flag: op.sweep(by),
    Report: op.observe(Report::new(any_state::<State>(n), by)),
    Fail: op.fail_with(Failure::new("gone").permanent(), by),
    Start: op.start(by),
};

const OWN: &[Call<Order>] = &calls! { |op, n, by|
    Move: op.to::<payment::Held>(n, by),
    Move: op.move_to(Payment::Paid, by),
    SetTimeout: op.set_timeout(op.changed_at() + HOUR + Duration::from_micros(n), by),
    Revise: op.revise(&Order(n), by),
    Amend: op.amend(any_state(n), "it was so", by),
};

const OWN_EVENTS: &[Call<Order>] = &calls! { |op, n, by|
    Timeout: op.sweep(by),
    Report: op.observe(Report::new(any_state::<Payment>(n), by)),
};

/// A verb that is listed must be taken, and one that changes anything must be listed.
fn try_every_verb<J: Job>(job: fn(u64) -> J, verbs: &[Call<J>], events: &[Call<J>]) {
    let verbs = [verbs, &common()].concat();
    let (mut random, mut ever_listed) = (Rng::with_seed(5), HashSet::new());
    for _ in 0..100 {
        let mut now = Timestamp::UNIX_EPOCH + HOUR;
        let mut op = job(0).accept("a", By::new("api").at(now)).unwrap().erase();
        for _ in 0..25 {
            now = now + Duration::from_secs(*random.choice(&[1, 1, 30, 400, 4000]).unwrap());
            let n = now.unix_micros().unsigned_abs() / 1_000_000;
            let (bytes, status) = (op.to_bytes().unwrap(), op.status(now));
            let (mut taken, mut next) = (HashSet::new(), Vec::new());
            for (index, (action, call)) in verbs.iter().chain(events).enumerate() {
                let mut copy = Operation::<J>::from_bytes(&bytes).unwrap();
                let is_taken = call(&mut copy, n, By::new("someone").at(now)).is_ok();
                let has_changed = copy.to_bytes().unwrap() != bytes;
                if index < verbs.len() {
                    taken.extend(is_taken.then_some(*action));
                    // A repeated ending writes no entry, though it may keep a reason or reach a child.
                    let is_repeat = op.is_final()
                        && matches!(action, Action::Cancel | Action::RequestCancel | Action::Fail)
                        && copy.entry_count() == op.entry_count();
                    let is_listed = status.allowed().contains(action);
                    assert!(
                        is_listed || is_repeat || !has_changed,
                        "{action} is left out of\n{op}"
                    );
                }
                next.extend(has_changed.then_some(copy));
            }
            for action in status.allowed() {
                assert!(taken.contains(action), "{action} is refused at {now} by\n{op}");
                assert!(op.allowed().any(|it| it == *action));
                ever_listed.insert(*action);
            }
            op = random.choice(next).unwrap();
        }
    }
    assert_eq!(ever_listed, verbs.iter().map(|(action, _)| *action).collect());
}

#[test]
fn the_standard_lifecycle_lists_the_verbs_that_it_takes() {
    try_every_verb(Task, STANDARD, STANDARD_EVENTS);
}

#[test]
fn an_own_machine_lists_the_verbs_that_it_takes() {
    try_every_verb(Order, OWN, OWN_EVENTS);
}
