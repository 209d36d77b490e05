//! Finding out what became of stuck work.

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    BoxError, By, Claim, Effect, EffectOutcome, EffectState, Error, Finding, IdempotencyKey,
    Lifecycle, Outcome, Reason, Report, Snapshot, Standard, State, States,
    base::error::error,
    rules::{effects::Witness, standard::superseded},
    store::Store,
    tracker::{
        Tracker,
        commit::{Saved, Written},
    },
};

/// The outcome when there is nothing to probe, or the operation changed while the probe was out.
const OVERTAKEN: Outcome = Outcome::Stale(Reason::Overtaken);

/// Who asks about an effect.
pub(in crate::tracker) enum Prober<'a, J> {
    Caller,
    Worker(&'a Claim<J>),
    /// It also lets the work go on, in the write that settles the last doubt.
    Registry,
}

/// The run of an effect that a probe is asked about.
struct Doubt {
    run: u64,
    activity: Activity,
}

/// The entry numbers that change if a silent worker turns out to be alive.
#[derive(PartialEq)]
struct Activity {
    last_move: u64,
    last_answer: u64,
}

fn not_in_question<J>(operation: Snapshot<J>) -> Written<J, Outcome> {
    Written::new(OVERTAKEN, Saved::unchanged(operation.into_untyped()))
}

fn last_move<J>(operation: &Snapshot<J>) -> u64 {
    operation.engine().summary().changed_in()
}

fn probe_failed(cause: BoxError) -> Error {
    error!(Probe, "the probe failed").caused_by(cause)
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Calls `probe` to ask the system that owns the work how it stands now, and
    /// [applies](crate::Operation::refresh) the answer, which needs no stamp. Use it when reports
    /// may have been lost or contradict each other. It works in any state of any machine.
    ///
    /// The outcome is stale, and nothing changes, if the operation moves while the probe is out.
    ///
    /// ```
    /// # use lifecycle_core::{Lifecycle, MemoryStore, Report, State, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "render")]
    /// # struct Render;
    /// # async fn ask_provider(id: &str) -> std::io::Result<State> { Ok(State::Running) }
    /// # let renders = Tracker::new(MemoryStore::default());
    /// # block_on(async {
    /// # renders.create("render-1", &Render, "api").await?;
    /// let refreshed = renders
    ///     .refresh("render-1", async |op| Ok(Report::new(ask_provider(op.id()).await?, "poller")))
    ///     .await?;
    /// assert_eq!(refreshed.operation().state(), State::Running);
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// [`Probe`](crate::ErrorKind::Probe) if the probe fails.
    pub async fn refresh<'a, Probed>(
        &self,
        id: &str,
        probe: impl FnOnce(Snapshot<J>) -> Probed,
    ) -> Result<Written<J, Outcome>, Error>
    where
        Probed: Future<Output = Result<Report<'a, J>, BoxError>>,
    {
        self.ask_provider(id, probe, |op, answer| op.refresh(answer)).await
    }

    /// Gives `take` the probe's answer, unless newer news has come meanwhile.
    pub(in crate::tracker) async fn ask_provider<'a, Probed>(
        &self,
        id: &str,
        probe: impl FnOnce(Snapshot<J>) -> Probed,
        take: fn(&mut Snapshot<J>, &Report<'a, J>) -> Result<Outcome, Error>,
    ) -> Result<Written<J, Outcome>, Error>
    where
        Probed: Future<Output = Result<Report<'a, J>, BoxError>>,
    {
        let before = self.get(id).await?;
        let known = |op: &Snapshot<J>| (last_move(op), op.engine().replaceable_values());
        let (asked_in, stamps) = (known(&before), before.engine().stamps());
        let unanswered = |cause| error!(Probe, "asking the provider failed").caused_by(cause);
        let answer = probe(before).await.map_err(unanswered)?;
        self.update(id, |op| {
            // A report that arrived meanwhile and confirmed the state made no move, but is still
            // newer than an answer that names another state.
            let is_outranked =
                answer.state().tag() != op.state().tag() && op.engine().stamps() != stamps;
            if known(op) == asked_in && !is_outranked { take(op, &answer) } else { Ok(OVERTAKEN) }
        })
        .await
    }
}

impl<J: Standard, S: Store> Tracker<J, S> {
    /// Asks `probe` what became of an unknown operation, and [applies](crate::Operation::reconcile)
    /// what it finds.
    ///
    /// To ask about an operation in any other state, use [`refresh`](Self::refresh).
    ///
    /// The outcome is stale, and nothing changes, if the operation is not unknown (the probe is then
    /// not asked) or moves while the probe is out.
    ///
    /// # Errors
    ///
    /// [`Probe`](crate::ErrorKind::Probe) if the probe fails.
    pub async fn reconcile<'a, Probed>(
        &self,
        id: &str,
        probe: impl FnOnce(Snapshot<J>) -> Probed,
        by: impl Into<By<'a>>,
    ) -> Result<Written<J, Outcome>, Error>
    where
        Probed: Future<Output = Result<Finding<J::Output>, BoxError>>,
    {
        let (by, before) = (by.into(), self.get(id).await?);
        if before.state() != State::Unknown {
            return Ok(not_in_question(before));
        }
        let asked_in = last_move(&before);
        let finding = Snapshot::<J>::encode_finding(probe(before).await.map_err(probe_failed)?)?;
        self.update(id, |op| {
            if last_move(op) == asked_in {
                op.reconcile_with(finding.clone(), &by)
            } else {
                Ok(OVERTAKEN)
            }
        })
        .await
    }
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Asks `probe` whether an effect that is in doubt happened, giving it the idempotency key, and
    /// records what it finds.
    ///
    /// The outcome is stale, and nothing changes, if the effect is not in doubt (the probe is then
    /// not asked), or is settled or run again while the probe is out. A finding that it did not
    /// happen is also stale if the operation moves, or any run's answer is recorded, meanwhile.
    ///
    /// An effect whose worker still holds the claim is not in doubt, so that worker uses
    /// [`Claim::reconcile_effect`]. On an own machine, an effect is in doubt once the code that ran
    /// it has recorded it so, or [its time](Effect::takes_up_to) is over. Finding that it succeeded
    /// also [makes its move](Effect::then).
    ///
    /// # Errors
    ///
    /// [`Probe`](crate::ErrorKind::Probe) if the probe fails, and
    /// [`NotDue`](crate::ErrorKind::NotDue) if it was asked [too early](Effect::takes_up_to) to find
    /// that the effect did not happen.
    pub async fn reconcile_effect<'a, R, Probed>(
        &self,
        id: &str,
        effect: &Effect<R, J::State>,
        probe: impl FnOnce(IdempotencyKey) -> Probed,
        by: impl Into<By<'a>>,
    ) -> Result<Written<J, Outcome>, Error>
    where
        R: Serialize + DeserializeOwned,
        Probed: Future<Output = Result<EffectOutcome<R>, BoxError>>,
    {
        self.probe_effect(id, Prober::Caller, effect, probe, &by.into()).await
    }

    pub(in crate::tracker) async fn probe_effect<R, Probed>(
        &self,
        id: &str,
        prober: Prober<'_, J>,
        effect: &Effect<R, J::State>,
        probe: impl FnOnce(IdempotencyKey) -> Probed,
        by: &By<'_>,
    ) -> Result<Written<J, Outcome>, Error>
    where
        R: Serialize + DeserializeOwned,
        Probed: Future<Output = Result<EffectOutcome<R>, BoxError>>,
    {
        let claim = if let Prober::Worker(claim) = prober { Some(claim) } else { None };
        let (name, before) = (effect.name(), self.get(id).await?);
        if claim.is_some_and(|claim| !before.is_held_by(claim)) {
            return Err(superseded(before.engine()));
        }
        let now = by.resolve(Some(self.now()))?.now;
        let doubt = |op: &Snapshot<J>| {
            let record = op.untyped().ledger().get(name)?;
            let activity = Activity { last_move: last_move(op), last_answer: record.last_answer() };
            let was_dropped = claim.is_some() && record.state() == EffectState::Begun;
            let is_in_doubt = op.untyped().effects_in_doubt(now).contains(&record);
            (was_dropped || is_in_doubt).then_some(Doubt { run: record.latest_run(), activity })
        };
        let Some(asked) = doubt(&before) else {
            return Ok(not_in_question(before));
        };
        let found = probe(before.idempotency_key(name)).await.map_err(probe_failed)?;
        let found = effect.encode::<J>(&found);
        let is_denial = matches!(found.outcome, EffectOutcome::Failed | EffectOutcome::Declined);
        let afterwards = by.bare();
        // A probe that looked before the request could land has missed it, however late it answers.
        let by = &if is_denial { by.clone().at(now) } else { by.clone() };
        let settle = |op: &mut Snapshot<J>| match doubt(op) {
            // The worker has stirred, so it may have sent the request after the probe looked.
            Some(doubt) if is_denial && doubt.activity != asked.activity => Ok(OVERTAKEN),
            Some(doubt) if doubt.run == asked.run => {
                op.settle_effect(Witness::Probe, name, found.clone(), by)
            }
            _ => Ok(OVERTAKEN),
        };
        self.update(id, |op| match prober {
            Prober::Worker(claim) => op.through(claim, settle),
            Prober::Caller => settle(op),
            Prober::Registry => {
                let outcome = settle(op)?;
                if outcome.is_applied() {
                    let origin = op.untyped().origin(&afterwards)?;
                    op.untyped_mut().go_on_after_doubt(&origin)?;
                }
                Ok(outcome)
            }
        })
        .await
    }
}

impl<J: Standard> Claim<J> {
    /// Like [`Tracker::reconcile_effect`], but it also settles an effect that this worker began and
    /// stopped waiting for, as when a timeout dropped its future.
    ///
    /// # Errors
    ///
    /// [`Probe`](crate::ErrorKind::Probe) if the probe fails, and [`Superseded`](crate::ErrorKind::Superseded)
    /// once the segment is over.
    pub async fn reconcile_effect<R, Probed>(
        &self,
        tracker: &Tracker<J, impl Store>,
        effect: &Effect<R>,
        probe: impl FnOnce(IdempotencyKey) -> Probed,
    ) -> Result<Written<J, Outcome>, Error>
    where
        R: Serialize + DeserializeOwned,
        Probed: Future<Output = Result<EffectOutcome<R>, BoxError>>,
    {
        tracker
            .probe_effect(self.id(), Prober::Worker(self), effect, probe, &self.actor().into())
            .await
    }
}
