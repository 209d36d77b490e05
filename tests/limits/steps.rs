//! What a job's function may store in its steps.

use std::{iter, time::Duration};

use lifecycle_core::{
    By, Effect, EffectOutcome, ErrorKind, Join, MemoryStore, Operation, State, Stop, Timestamp,
    Tracker, Work, block_on, limits::*,
};

use crate::{
    cap::{SMALL, assert_refused},
    forged::{accepted_with, uint},
    jobs::{Job, Postcard, operation_in},
    text::too_long,
};

pub type Worker<'a> = Work<'a, Job, MemoryStore>;

/// Runs `check` as the job's function, and gives the job as that leaves it.
#[track_caller]
pub fn at_work(op: Operation<Job>, check: impl FnOnce(&Worker<'_>)) -> Operation<Job> {
    let (jobs, mut has_passed) = (Tracker::new(MemoryStore::new()), false);
    block_on(jobs.insert(op)).unwrap();
    let reply = block_on(jobs.run("job-1", "worker-1", async |work| {
        check(&work);
        has_passed = true;
        Err(Stop::release())
    }));
    // A run catches its function's panic.
    assert!(has_passed, "{reply:?}");
    block_on(jobs.get_with_history("job-1")).unwrap()
}

#[test]
fn the_name_of_every_sort_of_step() {
    let op = at_work(operation_in(State::Queued), |work| {
        for name in too_long(MAX_NAME) {
            let effect = Effect::<()>::named(&name);
            let approval = work.approval(&effect, 0, "Go on?");
            assert_refused(SMALL, MAX_NAME, || block_on(approval));
            assert_refused(SMALL, MAX_NAME, || block_on(work.give_up(&effect)));
            assert_refused(SMALL, MAX_NAME, || block_on(work.ask::<u8>(&name, "How many?")));
            assert_refused(SMALL, MAX_NAME, || block_on(work.step(&name, async || Ok(()))));
            assert_refused(SMALL, MAX_NAME, || block_on(work.sleep(&name, Duration::MAX)));
            assert_refused(SMALL, MAX_NAME, || {
                block_on(work.children(&name, [Job], Join::all_end()))
            });
        }
        block_on(work.step(&"x".repeat(MAX_NAME), async || Ok(()))).unwrap();
    });
    assert_eq!(op.steps().count(), 1);
}

#[test]
fn a_steps_result() {
    let result = "x".repeat(MAX_VALUE + 1);
    let op = at_work(operation_in(State::Queued), |work| {
        assert_refused(SMALL, MAX_VALUE, || block_on(work.step("draft", async || Ok(result))));
    });
    assert_eq!(op.steps().count(), 0);
}

/// Taking so many one by one would be slow. Each is a sleep that is over.
fn with_steps(count: usize) -> Vec<u8> {
    let step = |number: usize| {
        (16_384 + number, postcard::to_allocvec(&(number.to_string(), 1_u8, true)).unwrap())
    };
    accepted_with((0..count).map(step), 127, &uint(count as u64))
}

#[test]
fn steps() {
    let op = at_work(Operation::from_bytes(&with_steps(MAX_STEPS - 1)).unwrap(), |work| {
        block_on(work.step("the last", async || Ok(()))).unwrap();
        let name = "one more";
        assert_refused(SMALL, MAX_STEPS, || block_on(work.step(name, async || Ok(()))));
        assert_refused(SMALL, MAX_STEPS, || block_on(work.sleep(name, Duration::MAX)));
        assert_refused(SMALL, MAX_STEPS, || block_on(work.ask::<u8>(name, "How many?")));
        assert_refused(SMALL, MAX_STEPS, || block_on(work.children(name, [Job], Join::all_end())));
    });
    assert_eq!(op.steps().count(), MAX_STEPS);
    let stored = Operation::<Job>::from_bytes(&with_steps(MAX_STEPS + 1));
    assert_eq!(stored.unwrap_err().kind(), ErrorKind::Corrupt);
}

#[test]
fn effects_that_are_given_up() {
    let names = Vec::from_iter((1..MAX_EFFECTS).map(|number| number.to_string()));
    let bytes = accepted_with([], 125, &postcard::to_allocvec(&names).unwrap());
    at_work(Operation::from_bytes(&bytes).unwrap(), |work| {
        let give_up = |name| block_on(work.give_up(&Effect::<()>::new(name)));
        give_up("the last").unwrap();
        // The write has to read those that there are.
        assert_refused(200 * MAX_EFFECTS, MAX_EFFECTS, || give_up("one more"));
    });
}

#[test]
fn the_children_of_a_step() {
    let too_large = [Postcard("x".repeat(MAX_VALUE + 1))];
    let op = at_work(operation_in(State::Queued), |work| {
        let join = Join::all_end();
        assert_refused(SMALL, MAX_VALUE, || block_on(work.children("parts", too_large, join)));
        let too_many = (0..MAX_VALUES).map(|_| Job);
        assert_refused(SMALL, MAX_VALUES, || block_on(work.children("parts", too_many, join)));
        // These do not say how many they are, so they are taken until they pass the limit.
        let endless = iter::from_fn(|| Some(Postcard("x".repeat(1 << 20))));
        assert_refused(MAX_VALUES + MAX_VALUE, MAX_VALUES, || {
            block_on(work.children("parts", endless, join))
        });
    });
    assert_eq!(op.steps().count(), 0);
}

#[test]
fn the_undo_of_an_effect_with_the_longest_name_may_run_again() {
    let (mut op, effect) =
        (operation_in(State::Running), Effect::named("x".repeat(MAX_NAME)).needs_undo());
    let on_day =
        |day: u32| By::new("worker-1").at(Timestamp::MIN + Duration::from_secs(86_400) * day);
    let _ = op.begin_effect(&effect, &(), on_day(0)).unwrap();
    op.finish_effect(&effect, &EffectOutcome::Succeeded(()), on_day(0)).unwrap();
    op.cancel(on_day(0)).unwrap();
    for (day, outcome) in [(1, EffectOutcome::Failed), (2, EffectOutcome::Succeeded(()))] {
        let _ = op.begin_effect(&effect.undo(), &(), on_day(day)).unwrap();
        op.finish_effect(&effect.undo(), &outcome, on_day(day)).unwrap();
        op = Operation::from_bytes(&op.to_bytes().unwrap()).unwrap();
    }
    assert_eq!(op.effects()[0].state(), lifecycle_core::EffectState::Undone);
}
