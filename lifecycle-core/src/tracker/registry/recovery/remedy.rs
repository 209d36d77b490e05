//! The things that recovery can do for an operation.

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::{ops::Range, pin::Pin, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    BoxError, By, Effect, EffectOutcome, Error, IdempotencyKey, Lifecycle, Report, Snapshot, State,
    States, Timestamp, Tracker,
    operation::untyped::Untyped,
    store::{Condition, FullStore},
    tracker::{
        search::{any_of, open_in},
        work::Prober,
    },
};

/// When a failure is asked about. The end spares the provider all those from long ago.
const AFTER_FAILURE: Range<Duration> = Duration::from_secs(DAY)..Duration::from_secs(7 * DAY);
const DAY: u64 = 24 * 60 * 60;

/// Says whether it changed the operation.
pub(super) type Applied = Pin<Box<dyn Future<Output = Result<bool, Error>> + Send>>;
type Need = Box<dyn Fn(&Untyped, Timestamp) -> Option<u64> + Send + Sync>;
pub(super) type AnyTracker<J> = Tracker<J, Arc<dyn FullStore>>;

/// One way to get stuck work going again.
pub(in crate::tracker::registry) struct Remedy {
    /// What it does, to follow "cannot".
    pub(super) doing: &'static str,
    /// An index that holds every operation which may need it.
    pub(super) among: Condition,
    /// Whether an operation needs it at this time. The number tells one spell of need from the next.
    pub(super) need: Need,
    /// Applies it to the operation with this id, as this actor.
    pub(super) apply: Box<dyn Fn(String, String) -> Applied + Send + Sync>,
    /// If it is an undo, which acts where the others only ask: how long its call may take.
    pub(super) undoes_within: Option<Duration>,
    pub(super) beat: Beat,
}

/// What a remedy's index holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Beat {
    /// Work that leaves the index once the remedy has helped.
    Stuck,
    /// Stays that have lasted too long, and may go on after an answer.
    Overdue,
    /// All the work that a provider has, most of which needs nothing.
    AtProvider,
    /// Work that may lie still for years. All of it may fall due at once, and none is urgent.
    Dormant,
}

/// Tells one spell of quiet from the next.
fn last_news(operation: &Untyped) -> u64 {
    operation.engine().updated_at().micros_since(Timestamp::UNIX_EPOCH)
}

fn last_move(operation: &Untyped) -> u64 {
    operation.engine().summary().changed_in()
}

impl Remedy {
    /// Queues again what a dead worker had.
    #[cfg(feature = "tokio")]
    pub fn takeover<J: crate::Standard + Send + 'static>(tracker: AnyTracker<J>) -> Self {
        let need = |op: &Untyped, now| {
            let by = By::new(J::KIND);
            op.standard()?.is_abandoned(&by.resolve(Some(now)).ok()?).then(|| last_move(op))
        };
        let apply = move |id: String, actor: String| -> Applied {
            let tracker = tracker.clone();
            Box::pin(async move {
                let by = By::new(&actor);
                let take_over = |op: &mut Snapshot<J>| {
                    let origin = op.untyped().origin(&by)?;
                    op.standard_mut().take_over(&origin)
                };
                Ok(tracker.update(&id, take_over).await?.changes().next().is_some())
            })
        };
        let among = any_of([State::Unknown.id()]);
        Self {
            doing: "take over",
            among,
            need: Box::new(need),
            apply: Box::new(apply),
            undoes_within: None,
            beat: Beat::Stuck,
        }
    }

    /// Asks whether an effect in doubt happened, and lets the work go on.
    pub fn probe<J, R, Probed>(
        tracker: AnyTracker<J>,
        effect: Effect<R, J::State>,
        probe: impl FnOnce(IdempotencyKey) -> Probed + Clone + Send + Sync + 'static,
    ) -> Self
    where
        J: Lifecycle + 'static,
        R: Serialize + DeserializeOwned + Send + 'static,
        Probed: Future<Output = Result<EffectOutcome<R>, BoxError>> + Send,
    {
        let (name, takes_up_to) = (String::from(effect.name()), effect.terms().takes_up_to);
        let need = move |op: &Untyped, now| {
            op.calls_to_probe(&name, takes_up_to, now).iter().map(|it| it.latest_run()).max()
        };
        let apply = move |id: String, actor: String| -> Applied {
            let (tracker, effect, probe) = (tracker.clone(), effect.clone(), probe.clone());
            Box::pin(async move {
                let (by, op) = (By::new(&actor), tracker.get(&id).await?);
                let due = op.untyped().calls_to_probe(effect.name(), takes_up_to, tracker.now());
                let calls: Vec<_> = due.iter().map(|it| effect.renamed(it.name().into())).collect();
                // One that cannot be settled must not keep the others waiting.
                let (mut has_helped, mut failure) = (false, None);
                for call in calls {
                    let probe = probe.clone();
                    match tracker.probe_effect(&id, Prober::Registry, &call, probe, &by).await {
                        Ok(written) => has_helped |= written.value().is_applied(),
                        Err(error) => failure = failure.or(Some(error)),
                    }
                }
                failure.map_or(Ok(has_helped), Err)
            })
        };
        let among = Condition::UnsettledEffects;
        Self {
            doing: "probe an effect of",
            among,
            need: Box::new(need),
            apply: Box::new(apply),
            undoes_within: None,
            beat: Beat::Stuck,
        }
    }

    /// Asks the system that owns the work how it stands: about unknown work on the standard machine,
    /// and about news that could not be put in order on any other.
    pub fn refresh<J, Asked>(
        tracker: AnyTracker<J>,
        ask: impl FnOnce(Snapshot<J>) -> Asked + Clone + Send + Sync + 'static,
    ) -> Self
    where
        J: Lifecycle + 'static,
        Asked: Future<Output = Result<Report<'static, J>, BoxError>> + Send,
    {
        let need = |op: &Untyped, _| {
            let is_in_question =
                op.standard().map_or(op.engine().has_open_doubt(), |it| it.is_lost_at_provider());
            is_in_question.then(|| last_move(op))
        };
        let apply = move |id: String, _| -> Applied {
            let (tracker, ask) = (tracker.clone(), ask.clone());
            Box::pin(async move { Ok(tracker.refresh(&id, ask).await?.changes().next().is_some()) })
        };
        let among = match J::State::MACHINE.is_standard() {
            true => any_of([State::Unknown.id()]),
            false => Condition::Conflicted,
        };
        Self {
            doing: "refresh",
            among,
            need: Box::new(need),
            apply: Box::new(apply),
            undoes_within: None,
            beat: Beat::Stuck,
        }
    }

    /// Asks about standard work that has been quiet, before it is taken for lost.
    pub fn refresh_quiet<J, Asked>(
        tracker: AnyTracker<J>,
        ask: impl FnOnce(Snapshot<J>) -> Asked + Clone + Send + Sync + 'static,
    ) -> Self
    where
        J: Lifecycle + 'static,
        Asked: Future<Output = Result<Report<'static, J>, BoxError>> + Send,
    {
        let need =
            |op: &Untyped, now| op.standard()?.is_quiet_at_provider(now).then(|| last_news(op));
        Self {
            among: any_of([State::Accepted, State::Queued, State::Running].map(|it| it.id())),
            need: Box::new(need),
            beat: Beat::AtProvider,
            ..Self::refresh(tracker, ask)
        }
    }

    /// Asks about an own machine's stay that has been quiet, in case its news was lost.
    pub fn refresh_quiet_stay<J, Asked>(
        tracker: AnyTracker<J>,
        ask: impl FnOnce(Snapshot<J>) -> Asked + Clone + Send + Sync + 'static,
    ) -> Self
    where
        J: Lifecycle + 'static,
        Asked: Future<Output = Result<Report<'static, J>, BoxError>> + Send,
    {
        let need = |op: &Untyped, now| op.own()?.is_quiet(now).then(|| last_news(op));
        let apply = move |id: String, _| -> Applied {
            let (tracker, ask) = (tracker.clone(), ask.clone());
            Box::pin(async move {
                let written = tracker.ask_provider(&id, ask, Snapshot::refresh_dormant).await?;
                Ok(written.changes().next().is_some())
            })
        };
        Self {
            doing: "refresh",
            among: open_in(J::State::MACHINE),
            need: Box::new(need),
            apply: Box::new(apply),
            undoes_within: None,
            beat: Beat::Dormant,
        }
    }

    /// Asks once about a failure that the provider reported, in case it has tried again since.
    pub fn refresh_failure<J, Asked>(
        tracker: AnyTracker<J>,
        ask: impl FnOnce(Snapshot<J>) -> Asked + Clone + Send + Sync + 'static,
    ) -> Self
    where
        J: Lifecycle + 'static,
        Asked: Future<Output = Result<Report<'static, J>, BoxError>> + Send,
    {
        let need = |op: &Untyped, now| {
            let engine = op.engine();
            let failed_at = engine.moved_at();
            let due = failed_at + AFTER_FAILURE.start..failed_at + AFTER_FAILURE.end;
            let may_go_on = engine.summary().action().is_news() && !engine.is_final();
            (may_go_on && due.contains(&now) && engine.updated_at() < due.start)
                .then(|| last_move(op))
        };
        Self {
            among: any_of(J::State::MACHINE.endings_with_retry()),
            need: Box::new(need),
            ..Self::refresh_quiet_stay(tracker, ask)
        }
    }

    /// Asks about an own machine's stay that has lasted too long, and fires a timeout that was
    /// waiting for the answer.
    pub fn refresh_overdue<J, Asked>(
        tracker: AnyTracker<J>,
        ask: impl FnOnce(Snapshot<J>) -> Asked + Clone + Send + Sync + 'static,
    ) -> Self
    where
        J: Lifecycle + 'static,
        Asked: Future<Output = Result<Report<'static, J>, BoxError>> + Send,
    {
        let need = |op: &Untyped, now| op.own()?.is_in_question(now).then(|| last_news(op));
        let refresh = Self::refresh(tracker.clone(), ask);
        let ask = refresh.apply;
        let apply = move |id: String, actor: String| -> Applied {
            let (tracker, asked) = (tracker.clone(), ask(id.clone(), actor.clone()));
            Box::pin(async move {
                let (has_changed, by) = (asked.await?, By::new(&actor));
                let sweep = |op: &mut Snapshot<J>| {
                    let origin = op.untyped().origin(&by)?;
                    op.untyped_mut().sweep_asking_first(&origin)
                };
                Ok(tracker.update(&id, sweep).await?.into_value() || has_changed)
            })
        };
        Self {
            among: Condition::Flagged,
            need: Box::new(need),
            apply: Box::new(apply),
            beat: Beat::Overdue,
            ..refresh
        }
    }
}

#[cfg(feature = "__console")]
impl Remedy {
    pub fn is_needed(&self, operation: &Untyped, now: Timestamp) -> bool {
        (self.need)(operation, now).is_some()
    }

    /// Says whether it changed the operation.
    pub async fn apply_to(&self, id: String, actor: String) -> Result<bool, Error> {
        (self.apply)(id, actor).await
    }
}
