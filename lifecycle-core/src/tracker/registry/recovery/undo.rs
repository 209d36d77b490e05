//! Running the undos that are owed, as one more remedy.

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::{sync::atomic::Ordering::Relaxed, time::Duration};

use event_listener::EventListener;
use futures_buffered::join_all;
use futures_lite::future::{or, poll_once};
use serde::{Serialize, de::DeserializeOwned};

use super::remedy::{AnyTracker, Applied, Beat, Remedy};
use crate::{
    By, Digest, Effect, EffectError, ErrorKind, IdempotencyKey, Snapshot, Standard, Timestamp,
    base::limits::MAX_EFFECTS,
    operation::untyped::Untyped,
    rules::effects::{EffectCall, is_call_of},
    store::Condition,
    tracker::{
        panics::contained,
        registry::{Member, upkeep::Upkeep},
    },
};

impl Remedy {
    /// Undoes `effect` with `function`, wherever that is the next undo owed and its time has come.
    pub fn undo<J, R, Undone>(
        tracker: AnyTracker<J>,
        effect: Effect<R>,
        function: impl FnOnce(Snapshot<J>, R, IdempotencyKey) -> Undone + Clone + Send + Sync + 'static,
    ) -> Self
    where
        J: Standard + 'static,
        R: Serialize + DeserializeOwned + Send + 'static,
        Undone: Future<Output = Result<(), EffectError>> + Send,
    {
        let (declared, undoes_within) = (effect.clone(), Some(effect.terms().takes_up_to));
        let need = move |op: &Untyped, now| due_undo(op, &declared, now).map(|(_, entry)| entry);
        let effect = Arc::new(effect);
        let apply = move |id: String, actor: String| -> Applied {
            let (tracker, effect, function) = (tracker.clone(), effect.clone(), function.clone());
            Box::pin(async move {
                let operation = tracker.get(&id).await?;
                let due = due_undo(operation.untyped(), &effect, tracker.now());
                let Some((effect, last_entry)) = due else { return Ok(false) };
                let undo = effect.undo();
                // A descendant that has not stopped may still be using what would be undone.
                if tracker.untyped.family().has_descendant_at_work(operation.standard()).await? {
                    return Ok(false);
                }
                let Some(result) = operation.effect_result(&effect)? else { return Ok(false) };
                let act = |key| async move {
                    contained(async move { function(operation, result, key).await }).await?
                };
                match tracker.run_undo(&id, last_entry, &undo, act, &By::new(&actor)).await {
                    // Another host was first.
                    Err(error) if error.kind() == ErrorKind::NotDue => Ok(false),
                    ran => ran.map(|()| true),
                }
            })
        };
        let (among, need, apply) = (Condition::UnsettledEffects, Box::new(need), Box::new(apply));
        Self { doing: "undo an effect of", among, need, apply, undoes_within, beat: Beat::Stuck }
    }
}

impl Upkeep<'_> {
    /// For a single pass: runs the undos that its work has made owed, and those that follow them.
    pub(in crate::tracker::registry) async fn undo_in_turn(&self, member: &Member) {
        let undos = || member.patrols.iter().filter(|patrol| patrol.is_undo());
        let successes = || Vec::from_iter(undos().map(|patrol| patrol.successes.load(Relaxed)));
        // One function may have many calls to undo.
        for _ in 0..undos().count() * MAX_EFFECTS {
            let (is_more_owed, before) = (member.tracker.job.local.undo_owed.listen(), successes());
            join_all(undos().map(|patrol| self.recover(member, patrol))).await;
            // One that failed is still owed, and may be due again, but that is for the next pass.
            if poll_once(is_more_owed).await.is_none() || successes() == before {
                return;
            }
        }
    }

    /// Like `rest_at_least`, but `undo_owed` cuts the rest short.
    pub(super) async fn rest_until(
        &self,
        undo_owed: Option<EventListener>,
        least: Duration,
    ) -> bool {
        let Some(undo_owed) = undo_owed else { return self.rest_at_least(least).await };
        or(self.rest_at_least(least), async {
            undo_owed.await;
            true
        })
        .await
    }
}

/// The call of `declared` whose undo may run now, and the number of the operation's last entry. Each
/// run is thus a new spell, and the backoff between runs is the stored one, which all hosts obey.
fn due_undo<R>(
    operation: &Untyped,
    declared: &Effect<R>,
    now: Timestamp,
) -> Option<(Effect<R>, u64)> {
    let (standard, by) = (operation.standard().filter(|it| it.owes_undo())?, By::new("upkeep"));
    let next = standard.undos_owed().first()?.name();
    let effect = is_call_of(declared.name(), next).then(|| declared.renamed(next.into()))?;
    let undo = effect.undo();
    let call =
        EffectCall { name: undo.name(), arguments: Digest::of(&()).ok()?, terms: undo.terms() };
    standard.check_undo(call, &by.resolve(Some(now)).ok()?).ok()?;
    Some((effect, operation.engine().summary().last_entry()))
}
