//! Running the undos that are owed, as one more remedy.

use alloc::{boxed::Box, string::String, sync::Arc};
use core::time::Duration;

use event_listener::EventListener;
use futures_buffered::join_all;
use futures_lite::future::{or, poll_once};
use serde::{Serialize, de::DeserializeOwned};

use super::remedy::{AnyTracker, Applied, Remedy};
use crate::{
    By, Digest, Effect, EffectError, ErrorKind, IdempotencyKey, Snapshot, Standard, Timestamp,
    operation::untyped::Untyped,
    rules::effects::EffectCall,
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
        let (undo, undoes_within) = (effect.undo(), Some(effect.terms().takes_up_to));
        let need = move |op: &Untyped, now| due_undo(op, &undo, now);
        let effect = Arc::new(effect);
        let apply = move |id: String, actor: String| -> Applied {
            let (tracker, effect, function) = (tracker.clone(), effect.clone(), function.clone());
            Box::pin(async move {
                let (operation, undo) = (tracker.get(&id).await?, effect.undo());
                let Some(last_entry) = due_undo(operation.untyped(), &undo, tracker.now()) else {
                    return Ok(false);
                };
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
        Self { doing: "undo an effect of", among, need, apply, undoes_within }
    }
}

impl Upkeep<'_> {
    /// For a single pass: runs the undos that its work has made owed, and those that follow them.
    pub(in crate::tracker::registry) async fn undo_in_turn(&self, member: &Member) {
        let undos = || member.patrols.iter().filter(|patrol| patrol.is_undo());
        for _ in undos() {
            let is_more_owed = member.tracker.job.local.undo_owed.listen();
            join_all(undos().map(|patrol| self.recover(member, patrol))).await;
            if poll_once(is_more_owed).await.is_none() {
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

/// The number of the operation's last entry, if `undo` may run now. Each run is thus a new spell,
/// and the backoff between runs is the stored one, which all hosts obey.
fn due_undo(operation: &Untyped, undo: &Effect<()>, now: Timestamp) -> Option<u64> {
    let (standard, by) = (operation.standard().filter(|it| it.owes_undo())?, By::new("upkeep"));
    let call =
        EffectCall { name: undo.name(), arguments: Digest::of(&()).ok()?, terms: undo.terms() };
    standard.check_undo(call, &by.resolve(Some(now)).ok()?).ok()?;
    Some(operation.engine().summary().last_entry())
}
