//! The one loop that every write goes through.

use alloc::{boxed::Box, vec, vec::Vec};

use super::{Tracker, Written};
use crate::{
    Cause, Error, Lifecycle, Snapshot, StoreFault, Timestamp,
    engine::Step,
    error::error,
    limits::{MAX_ID, check_name},
    operation::job_type,
    standard::{Body, JobType},
    store::{Commit, Committed, Loaded, LogRow, Projection, Store, Write},
};

/// One operation while a write is being decided.
pub(super) struct Draft<J> {
    pub operation: Option<Snapshot<J>>,
    pub now: Timestamp,
    pub purges: bool,
}

impl<J: Lifecycle> Draft<J> {
    pub fn existing(&mut self, id: &str) -> Result<&mut Snapshot<J>, Error> {
        self.operation.as_mut().ok_or_else(|| not_found(J::KIND, id))
    }

    pub fn insert(&mut self, mut operation: Snapshot<J>) -> &mut Snapshot<J> {
        operation.body.clock = Some(self.now);
        self.operation.insert(operation)
    }
}

/// What a write expects to find.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    Anything,
    /// Probably nothing, so the first try skips the read.
    Nothing,
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Loads each of the distinct `ids`, lets `decide` change it, and commits. Those that lose a
    /// race go round again.
    pub(super) async fn transact<T>(
        &self,
        ids: &[&str],
        expect: Expect,
        mut decide: impl FnMut(usize, &mut Draft<J>) -> Result<T, Error>,
    ) -> Vec<Result<Written<J, T>, Error>> {
        let mut results: Vec<_> = ids.iter().map(|id| check_id(id).err().map(Err)).collect();
        let mut pending: Vec<usize> =
            (0..ids.len()).filter(|index| results[*index].is_none()).collect();
        let session = self.store.session();
        let mut failure = None;
        // A guess that the id is free is no try: being wrong about it is not losing a race.
        let guesses = u32::from(expect == Expect::Nothing);
        for round in 0..self.settings.max_tries.saturating_add(guesses) {
            if pending.is_empty() {
                break;
            }
            let asked: Vec<&str> = pending.iter().map(|index| ids[*index]).collect();
            let loaded = match &session {
                _ if round == 0 && expect == Expect::Nothing => {
                    Ok(vec![Loaded::Missing; asked.len()])
                }
                Some(session) => session.load(J::KIND, &asked).await,
                None => self.store.load(J::KIND, &asked).await,
            };
            let Some(loaded) = answers(loaded, asked.len(), &mut failure) else { break };

            let (now, mut commits, mut decided) = (self.now(), Vec::new(), Vec::new());
            for (index, loaded) in pending.drain(..).zip(loaded) {
                match self.decide(ids[index], loaded, now, |draft| decide(index, draft)) {
                    Ok((written, Some(commit))) => {
                        commits.push(commit);
                        decided.push((index, written));
                    }
                    unchanged => results[index] = Some(unchanged.map(|(written, _)| written)),
                }
            }
            if commits.is_empty() {
                break;
            }
            let committed = match &session {
                Some(session) => session.commit(commits).await,
                None => self.store.commit(commits).await,
            };
            let Some(committed) = answers(committed, decided.len(), &mut failure) else { break };
            for ((index, written), committed) in decided.into_iter().zip(committed) {
                match committed {
                    Committed::Written => results[index] = Some(Ok(written)),
                    Committed::Conflict => pending.push(index),
                }
            }
        }
        drop(session);
        let unfinished = |id| failure.clone().unwrap_or_else(|| contended(J::KIND, id));
        let finish = |(result, id): (Option<_>, _)| result.unwrap_or_else(|| Err(unfinished(id)));
        let results: Vec<_> = results.into_iter().zip(ids.iter().copied()).map(finish).collect();
        if !self.store.in_transaction() {
            results.iter().flatten().for_each(|written| self.publish(written));
        }
        results
    }

    pub(super) async fn transact_one<T>(
        &self,
        id: &str,
        expect: Expect,
        mut decide: impl FnMut(&mut Draft<J>) -> Result<T, Error>,
    ) -> Result<Written<J, T>, Error> {
        let mut results = self.transact(&[id], expect, |_, draft| decide(draft)).await;
        results.pop().unwrap_or_else(|| Err(not_found(J::KIND, id)))
    }

    fn decide<T>(
        &self,
        id: &str,
        loaded: Loaded,
        now: Timestamp,
        decide: impl FnOnce(&mut Draft<J>) -> Result<T, Error>,
    ) -> Result<(Written<J, T>, Option<Commit>), Error> {
        let mut draft = Draft { operation: None, now, purges: false };
        if let Some(body) = decode(job_type::<J>(), id, loaded)? {
            draft.insert(Snapshot::new(body));
        }
        let stored = draft.operation.as_ref().map(|it| it.body.stored).unwrap_or_default();
        let value = decide(&mut draft)?;
        let operation = draft.operation.ok_or_else(|| not_found(J::KIND, id))?;
        if (operation.id(), operation.body.stored) != (id, stored) {
            return Err(error!(
                InvalidInput,
                "the update of {} {id:?} replaced it with another snapshot; use `save` for that",
                J::KIND
            ));
        }
        Ok(self.prepare(operation, value, draft.purges))
    }

    /// The commit that would store an operation, if it has changed, and the result if that works.
    pub(super) fn prepare<T>(
        &self,
        mut operation: Snapshot<J>,
        value: T,
        purges: bool,
    ) -> (Written<J, T>, Option<Commit>) {
        let after = operation.body.stored.entries;
        let commit = commit_of(&mut operation.body, purges, self.settings.uses_outbox);
        (Written { value, operation, after, is_published: commit.is_none().into() }, commit)
    }
}

/// A store's answers, if there is one for each question. Otherwise it notes the failure.
fn answers<T>(
    result: Result<Vec<T>, Error>,
    asked: usize,
    failure: &mut Option<Error>,
) -> Option<Vec<T>> {
    one_each(result, asked).map_err(|error| *failure = Some(error)).ok()
}

pub(super) fn one_each<T>(result: Result<Vec<T>, Error>, asked: usize) -> Result<Vec<T>, Error> {
    let answers = result?;
    if answers.len() != asked {
        let message = alloc::format!("it gave {} answers to {asked} questions", answers.len());
        return Err(Error::maybe_committed(StoreFault::Other, message));
    }
    Ok(answers)
}

pub(super) fn check_id(id: &str) -> Result<(), Error> {
    check_name("operation id", id, MAX_ID)
}

pub(super) fn not_found(kind: &str, id: &str) -> Error {
    error!(NotFound, "there is no {kind} with the id {id:?}")
}

pub(super) fn contended(kind: &str, id: &str) -> Error {
    error!(Contended, "another writer changed {kind} {id:?} first; read it again, and decide again")
}

/// `None` if there is no such operation.
pub(super) fn decode(job: JobType, id: &str, loaded: Loaded) -> Result<Option<Box<Body>>, Error> {
    let kind = job.kind;
    match loaded {
        Loaded::Missing => Ok(None),
        Loaded::Purged => Err(error!(Purged, "{kind} {id:?} ended and was purged")),
        Loaded::Unreadable(error) => Err(error.about(format_args!("{kind} {id:?}"))),
        Loaded::Found { version, head, values } => {
            let body = Body::from_parts(job, id, &head, &values);
            let mut body = body.map_err(|error| error.about(format_args!("{kind} {id:?}")))?;
            body.mark_stored(version, &head);
            Ok(Some(body))
        }
    }
}

fn commit_of(body: &mut Body, purges: bool, uses_outbox: bool) -> Option<Commit> {
    body.clock = None;
    if !(purges || body.record.is_changed) {
        return None;
    }
    let write = (!purges).then(|| write_of(body, uses_outbox));
    let commit = Commit::new(body.kind, body.id.clone(), body.stored.version, write)
        .on_machine(body.record.machine);
    body.mark_stored(commit.version(), commit.write().map_or(&[], Write::head));
    Some(commit)
}

fn write_of(body: &Body, uses_outbox: bool) -> Write {
    let (record, stored) = (&body.record, body.stored);
    let (machine, position) = (record.machine, &record.position);
    let row = |step: Step<'_>| LogRow {
        bytes: step.to_row(),
        number: step.number,
        at: step.fact.at,
        action: step.fact.action,
        state: machine.name_of(step.fact.state),
        previous_state: step.previous.map(|state| machine.name_of(state)),
        cause: Cause::of(machine, step.fact.state, step.fact.qualifier).filter(|_| step.moved),
        attempt: step.fact.attempt,
        actor: step.fact.actor.into(),
        notifies: uses_outbox && step.moved,
    };
    let projection = Projection {
        state: machine.name_of(record.state()),
        state_tag: record.state().0,
        previous_state: position.previous.map(|state| machine.name_of(state)),
        cause: body.cause(),
        attempt: record.attempt(),
        actor: position.actor.clone(),
        ended: record.has_ended(),
        unsettled_effects: body.has_unsettled_effects(),
        created_at: position.created_at,
        changed_at: position.changed_at,
        updated_at: record.updated_at(),
        due_at: body.due_at(),
    };
    Write::new(body.head_bytes(), projection)
        .with_values((record.values.is_changed || stored.version == 0).then(|| body.value_bytes()))
        .with_log(record.steps().filter(|step| step.number > stored.entries).map(row).collect())
        .with_references(record.references.iter().skip(stored.references).cloned().collect())
}
