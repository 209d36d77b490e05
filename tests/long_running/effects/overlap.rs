//! Two runs of one effect that are under way at once, and answer in either order.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use lifecycle_core::{
    Claim, Effect, EffectError, EffectOutcome::Failed, EffectState, Error, ErrorKind, block_on,
};

use super::{RELEASE, Reply, probe_finds, receipt, states, timeout};
use crate::{
    jobs::{APPLIED, OVERTAKEN, Payout},
    place::{ID, Place, Stored},
};

scenarios!(stored: [
    an_earlier_runs_doubt_leaves_the_later_one_under_way,
    a_later_runs_failure_does_not_erase_an_earlier_ones_doubt,
    either_runs_doubt_drops_a_finding_of_nothing,
    a_finding_does_not_speak_for_a_run_begun_meanwhile,
    a_doubt_after_a_success_changes_nothing,
]);

static SEND: Effect<String> =
    Effect::new("send").repeatable_for(Duration::from_secs(10)).takes_up_to(Duration::ZERO);

/// A run whose intent is committed, and whose call has yet to come back.
struct Run<'a> {
    reply: Rc<Cell<Option<Reply>>>,
    rest: Pin<Box<dyn Future<Output = Result<String, Error>> + 'a>>,
}

impl<'a> Run<'a> {
    fn begin(place: &'a Stored, claim: Option<&'a Claim<Payout>>) -> Self {
        let (reply, is_called) = (Rc::new(Cell::new(None)), Rc::new(Cell::new(false)));
        let (awaited, called) = (reply.clone(), is_called.clone());
        let call = move |_| {
            called.set(true);
            poll_fn(move |_| awaited.take().map_or(Poll::Pending, Poll::Ready))
        };
        let mut rest = Box::pin(async move {
            let payouts = place.tracker();
            match claim {
                Some(claim) => claim.effect(&payouts, &SEND, &10, call).await,
                None => payouts.clean_up(ID, &RELEASE, &10, call, "janitor").await,
            }
        });
        while !is_called.get() {
            let polled = rest.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            assert!(polled.is_pending(), "it ended before its call: {polled:?}");
            std::thread::yield_now();
        }
        Self { reply, rest }
    }

    fn ends_with(self, reply: Reply) -> Result<String, ErrorKind> {
        self.reply.set(Some(reply));
        block_on(self.rest).map_err(|error| error.kind())
    }

    fn times_out(self) {
        assert_eq!(self.ends_with(timeout()), Err(ErrorKind::EffectInDoubt));
    }
}

fn an_earlier_runs_doubt_leaves_the_later_one_under_way(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    let (earlier, later) = (Run::begin(place, Some(&claim)), Run::begin(place, Some(&claim)));
    earlier.times_out();
    assert_eq!(states(&case), [EffectState::Begun]);
    assert_eq!(probe_finds(place, &SEND, Failed, || panic!("the probe was asked")), OVERTAKEN);
    later.times_out();
    assert_eq!(states(&case), [EffectState::InDoubt]);
    assert_eq!(probe_finds(place, &SEND, Failed, || {}), APPLIED);
}

fn a_later_runs_failure_does_not_erase_an_earlier_ones_doubt(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, by| op.cancel(by));
    let earlier = Run::begin(place, None);
    assert_eq!(probe_finds(place, &RELEASE, Failed, || {}), APPLIED);
    let later = Run::begin(place, None);
    earlier.times_out();
    let refused = later.ends_with(Err(EffectError::did_not_happen("declined")));
    assert_eq!((refused, states(&case)[0]), (Err(ErrorKind::EffectInDoubt), EffectState::InDoubt));
}

fn either_runs_doubt_drops_a_finding_of_nothing(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    let (earlier, later) = (Run::begin(place, Some(&claim)), Run::begin(place, Some(&claim)));
    later.times_out();
    assert_eq!(probe_finds(place, &SEND, Failed, || earlier.times_out()), OVERTAKEN);

    // A finding that came too soon is undone by the first doubt, and the next one by the second.
    let (earlier, later) = (Run::begin(place, Some(&claim)), Run::begin(place, Some(&claim)));
    case.run(|op, by| op.mark_unknown(by));
    assert_eq!(probe_finds(place, &SEND, Failed, || {}), APPLIED);
    earlier.times_out();
    assert_eq!(probe_finds(place, &SEND, Failed, || later.times_out()), OVERTAKEN);
    assert_eq!(states(&case), [EffectState::InDoubt]);
}

fn a_finding_does_not_speak_for_a_run_begun_meanwhile(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, by| op.cancel(by));
    Run::begin(place, None).times_out();
    let run_again = || {
        assert_eq!(probe_finds(place, &RELEASE, Failed, || {}), APPLIED);
        drop(Run::begin(place, None));
    };
    assert_eq!(probe_finds(place, &RELEASE, Failed, run_again), OVERTAKEN);
    assert_eq!(states(&case), [EffectState::InDoubt]);
}

fn a_doubt_after_a_success_changes_nothing(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    let (earlier, later) = (Run::begin(place, Some(&claim)), Run::begin(place, Some(&claim)));
    assert_eq!(later.ends_with(receipt()).as_deref(), Ok("receipt"));
    let late = case.unchanged_by(|| earlier.ends_with(timeout()));
    assert_eq!((late.as_deref(), states(&case)[0]), (Ok("receipt"), EffectState::Succeeded));
}
