//! Every sequence of commands, reports, claims and sweeps, checked against ten promises.
//!
//! It goes breadth first, and follows only one of the sequences that reach the same
//! [abstract state](world::World::abstraction). Every step from that state is checked.

mod runs;
mod step;
mod world;

use std::collections::HashSet;

use step::Step;
use world::World;

/// How long a sequence of the basic steps gets, and one of all steps.
const BASIC_DEPTH: usize = 8;
const DEPTH: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Promise {
    OnlyADecisionPassesAnApproval,
    APauseResolvesOnce,
    OneClaimWrites,
    NoEffectInDoubtIsSentAgain,
    NoWorkStartsAfterACancelRequest,
    EveryOpenOperationCanEnd,
    NoClaimBeforeItsTime,
    AReleaseSpendsNoRetry,
    NoNewKeyWhileTheOldMayHaveActed,
    APermanentFailureStands,
}

/// A broken promise, with a shortest sequence that breaks it.
type Counterexample = (Promise, Vec<Step>);

/// Returns a world in each abstract state that it reached. The guard behind `unguarded`, if there is
/// one, is taken away.
fn search(
    steps: &[Step],
    depth: usize,
    unguarded: Option<Promise>,
) -> Result<Vec<World>, Counterexample> {
    let mut reached = vec![(World::new(unguarded), Vec::new())];
    let mut seen = HashSet::from([reached[0].0.abstraction()]);
    let mut next = 0;
    while let Some((from, path)) = reached.get(next).filter(|(_, path)| path.len() < depth).cloned()
    {
        next += 1;
        for step in steps {
            let path = || path.iter().chain([step]).cloned().collect::<Vec<_>>();
            let mut world = from.clone();
            world.take(step).map_err(|promise| (promise, path()))?;
            if seen.insert(world.abstraction()) {
                world.check_ways_out().map_err(|promise| (promise, path()))?;
                reached.push((world, path()));
            }
        }
    }
    println!("{} states, {} steps", reached.len(), next * steps.len());
    Ok(reached.into_iter().map(|(world, _)| world).collect())
}

#[test]
fn no_sequence_of_any_steps_breaks_a_promise() {
    let worlds = search(&Step::all(), DEPTH, None).unwrap();

    let entries = || worlds.iter().flat_map(|world| world.op.history());
    assert_eq!(entries().filter_map(|entry| entry.resolution()).collect::<HashSet<_>>().len(), 6);
    assert_eq!(entries().filter_map(|entry| entry.effect_state()).collect::<HashSet<_>>().len(), 5);
    assert!(
        worlds
            .iter()
            .any(|world| world.op.idempotency_key("send") != worlds[0].op.idempotency_key("send"))
    );
}

#[test]
fn no_sequence_breaks_a_promise() {
    let worlds = search(&Step::basic(), BASIC_DEPTH, None).unwrap();

    // A search that never got anywhere would break no promise either.
    let entries = || worlds.iter().flat_map(|world| world.op.history());
    assert_eq!(entries().map(|entry| entry.state()).collect::<HashSet<_>>().len(), 8);
    assert_eq!(entries().filter_map(|entry| entry.resolution()).collect::<HashSet<_>>().len(), 4);
    assert_eq!(entries().filter_map(|entry| entry.overdue()).collect::<HashSet<_>>().len(), 4);
    let effects = worlds.iter().flat_map(|world| world.op.effects());
    assert_eq!(effects.map(|effect| effect.state()).collect::<HashSet<_>>().len(), 4);
}

#[test]
fn it_finds_each_guard_that_is_taken_away() {
    use step::{Holder, Pausing, Which, Work};
    let approve = Step::Approve(Which::Latest);
    let send = Step::Work(Holder::Nobody, Work::Send);
    let nobody = |work| Step::Work(Holder::Nobody, work);
    let ask = nobody(Work::Pause(Pausing::Approval));
    for (promise, shortest) in [
        (Promise::OnlyADecisionPassesAnApproval, vec![ask.clone(), Step::Start]),
        (Promise::APauseResolvesOnce, vec![ask, approve.clone(), approve]),
        (Promise::OneClaimWrites, vec![Step::Claim, Step::ClaimADayLater]),
        (Promise::NoEffectInDoubtIsSentAgain, vec![Step::Start, send.clone(), send]),
        (
            Promise::NoWorkStartsAfterACancelRequest,
            vec![nobody(Work::Fail), Step::RequestCancel, nobody(Work::Retry)],
        ),
        (Promise::EveryOpenOperationCanEnd, vec![Step::MarkUnknown]),
        (
            Promise::NoClaimBeforeItsTime,
            vec![Step::Start, nobody(Work::RetryInAnHour), Step::Claim],
        ),
        (
            Promise::AReleaseSpendsNoRetry,
            vec![Step::Start, Step::ClaimADayLater, nobody(Work::Release), Step::Start],
        ),
        (
            Promise::NoNewKeyWhileTheOldMayHaveActed,
            vec![Step::Start, nobody(Work::Resend), nobody(Work::Resend)],
        ),
        (Promise::APermanentFailureStands, vec![nobody(Work::FailForGood), nobody(Work::Retry)]),
    ] {
        let mut steps = Step::all();
        steps.retain(|step| !step.is_evidence() && !matches!(step, Step::Work(Holder::Of(_), _)));
        let (broken, path) =
            search(&steps, DEPTH, Some(promise)).map(drop).expect_err("nothing was found");
        assert_eq!((broken, path.len()), (promise, shortest.len()), "{path:?}");
        let mut world = World::new(Some(promise));
        let replayed = shortest.iter().try_for_each(|step| world.take(step));
        assert_eq!(replayed.and_then(|()| world.check_ways_out()), Err(promise));
    }
}
