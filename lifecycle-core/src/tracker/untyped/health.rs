//! Taking stock of one job type.

use alloc::string::String;

use super::{PAGE, UntypedTracker};
use crate::{
    Cause, Error, Health, State, States,
    store::{Query, Selector},
};

impl<S: Query> UntypedTracker<S> {
    pub async fn health(&self) -> Result<Health, Error> {
        let mut health = Health::new(self.kind(), self.now());
        let mut unfinished = self.states(false);
        unfinished.push(Selector::UnsettledEffects);
        let may_strand = self.descriptor.policy.max_retries.is_some_and(|cap| cap > 0);
        unfinished.extend(may_strand.then_some(Selector::State(State::Failed.tag())));
        let mut after = None::<String>;
        loop {
            let page = self.list(&unfinished, after.as_deref(), PAGE).await?;
            page.operations.iter().filter_map(|op| op.standard()).for_each(|op| health.add(op));
            page.unreadable.iter().for_each(|(id, error)| health.add_unreadable(id, error));
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        for state in [State::Completed, State::Failed] {
            health.add_ended(state, None, self.count(&[Selector::State(state.tag())]).await?);
        }
        for &cause in Cause::ALL {
            let count = self.count(&[Selector::Cause(cause)]).await?;
            health.add_ended(State::Canceled, Some(cause), count);
        }
        if let Some(backlog) = self.store.backlog(self.kind()).await? {
            let oldest =
                backlog.oldest.as_ref().and_then(|row| self.decode_row(row.id(), row.bytes()).ok());
            health.set_backlog(&backlog, oldest.map(|entry| entry.at));
        }
        Ok(health)
    }
}
