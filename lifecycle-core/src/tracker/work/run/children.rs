//! The step that creates children and waits for them.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::{fmt, marker::PhantomData, ops::ControlFlow};

use super::{
    Signals, Work,
    fan_out::{Child, FanOut, Phase},
    suspend::Wait,
};
use crate::{
    By, Error, ErrorKind, Join, Lifecycle, Snapshot, Standard, StepSort,
    operation::untyped::Untyped,
    store::{Query, Standing},
    tracker::{
        family::{Adoption, Existing},
        job_type::JobType,
        untyped::{PAGE, UntypedTracker},
    },
};

impl<J: Standard, S: Query> Work<'_, J, S> {
    /// Creates a child for each of `jobs`, and has this job wait for them on the terms of `join`,
    /// with no worker held. When the function runs again, this gives the children as they ended.
    ///
    /// The jobs are stored before any child is created, so only the first run's count. A child's id
    /// follows from its parent, `name` and its job: after a [restart](crate::Operation::restart),
    /// the same job is the same child, and is not done twice. Each call checks the children against
    /// `join` again, since one may have been amended.
    ///
    /// # Errors
    ///
    /// - [`Suspended`](crate::ErrorKind::Suspended) until the join is met: pass it on. If the join
    ///   fails, this job fails with it and names the child.
    /// - [`InvalidInput`](crate::ErrorKind::InvalidInput) if `C` is another job type, and not in
    ///   this one's [`Registry`](crate::Registry).
    /// - [`StepChanged`](crate::ErrorKind::StepChanged) if another sort of step, or children of
    ///   another job type, have the name.
    pub fn children<C: Lifecycle>(
        &self,
        name: &str,
        jobs: impl IntoIterator<Item = C>,
        join: Join,
    ) -> impl Future<Output = Result<Endings<'_, C, S>, Error>> {
        // The future does not hold `jobs`, and so can be sent whatever they are.
        let fan_out = self.recall(|op| match FanOut::named(name, C::KIND, op.standard())? {
            Some(known) => Ok(known),
            None => FanOut::plan(name, jobs, join.then_queue(), op.standard()),
        });
        async move {
            let body = Box::pin(async move { self.join_children(name, fan_out?).await });
            self.call(None, false, body).await
        }
    }

    async fn join_children<C: Lifecycle>(
        &self,
        name: &str,
        mut fan_out: FanOut,
    ) -> Result<Endings<'_, C, S>, Error> {
        let job_type = self.tracker.untyped.job_of(C::KIND)?;
        let round = self.operation().standard().round();
        let is_met = match fan_out.phase {
            Phase::Planned { .. } => fan_out.children.is_empty(),
            Phase::Created { in_round } => in_round < round,
            Phase::Ended => true,
        };
        if !is_met {
            let join = self.create(name, &mut fan_out, &job_type).await?;
            return Err(self.suspend(name, StepSort::Children, Wait::Children(join)).await);
        }
        let spoilers = self.spoilers(name, &fan_out, &job_type).await?;
        if !spoilers.is_empty() {
            let join = self.join_again(name, &mut fan_out, &job_type, &spoilers).await?;
            return Err(self.suspend(name, StepSort::Children, Wait::Children(join)).await);
        }
        if fan_out.phase != Phase::Ended {
            self.advance(name, &mut fan_out, Phase::Ended).await?;
        }
        let (name, children) = (name.into(), fan_out.children);
        let (tracker, signals, parent) = (&self.tracker.untyped, &*self.signals, self.claim().id());
        Ok(Endings { tracker, signals, parent, job_type, name, children, read: 0, of: PhantomData })
    }

    /// Creates whichever children do not exist yet, and gives the join to wait at.
    async fn create(
        &self,
        name: &str,
        fan_out: &mut FanOut,
        job_type: &JobType,
    ) -> Result<Join, Error> {
        if !fan_out.is_planned() {
            return Ok(fan_out.join);
        }
        // As for an effect, another step's suspension waits for this, and so does not drop it midway.
        let _out = self.signals.admit_effect(false).or_else(|no| self.signals.tell(Err(no)))?;
        let actor = self.claim().actor();
        let turn = self.update_steps(|op| {
            // Another call of the same name may have stored its plan meanwhile, and that one counts.
            let stored = FanOut::named(name, job_type.kind(), op.standard())?;
            if let Some(stored) = stored {
                return Ok(ControlFlow::Continue(Some(stored)));
            }
            if let Some(join) = fan_out.join_ahead(op.standard()) {
                return Ok(ControlFlow::Break(join));
            }
            op.record_step(fan_out.as_step(name, &fan_out.to_bytes()), actor)?;
            Ok(ControlFlow::Continue(None))
        });
        match turn.await? {
            ControlFlow::Break(join) => return Ok(join),
            ControlFlow::Continue(Some(stored)) if !stored.is_planned() => return Ok(stored.join),
            ControlFlow::Continue(Some(stored)) => *fan_out = stored,
            ControlFlow::Continue(None) => {}
        }
        let mut page_size = PAGE;
        for page in fan_out.children.chunks(PAGE) {
            let by = By::new(actor);
            let origin = by.resolve(Some(self.tracker.now()))?;
            let accept = |child: &Child| {
                let id = child.id(self.claim().id(), name);
                Untyped::create(job_type.descriptor, &id, child.job.clone(), None, &origin)
            };
            let accepted = page.iter().map(accept).collect::<Result<Vec<_>, _>>()?;
            self.adopt(job_type, &accepted, Existing::Reopened(actor.into()), &mut page_size)
                .await?;
        }
        let in_round = self.operation().standard().round();
        self.advance(name, fan_out, Phase::Created { in_round }).await?;
        Ok(fan_out.join)
    }

    /// Has these children count in the next join, `page_size` at a time. That shrinks to what the
    /// store takes in one commit.
    async fn adopt(
        &self,
        job_type: &JobType,
        mut children: &[Box<Untyped>],
        existing: Existing,
        page_size: &mut usize,
    ) -> Result<(), Error> {
        let (id, hold) = (self.claim().id().into(), Some(self.claim().hold()));
        let adoption = Adoption { kind: J::KIND, id, is_detached: false, existing, hold };
        while !children.is_empty() {
            if let Some(request) = self.signals.request_to_stop() {
                return self.signals.tell(Err(request));
            }
            let (page, rest) = children.split_at(children.len().min(*page_size));
            match self.tracker.untyped.create_children(job_type, &adoption, page).await {
                Err(error) if error.kind() == ErrorKind::Limit && page.len() > 1 => {
                    *page_size = page.len() / 2;
                }
                created => children = self.signals.tell(created).map(|_| rest)?,
            }
        }
        Ok(())
    }

    /// The children that have not succeeded, if they are more than the step's join allows. A child
    /// may have been amended since that was met.
    async fn spoilers(
        &self,
        name: &str,
        fan_out: &FanOut,
        job_type: &JobType,
    ) -> Result<Vec<Box<Untyped>>, Error> {
        let mut spoilers = Vec::new();
        let Some(tolerance) = fan_out.join.tolerance() else { return Ok(spoilers) };
        for page in fan_out.children.chunks(PAGE) {
            let ids: Vec<_> = page.iter().map(|it| it.id(self.claim().id(), name)).collect();
            let ids: Vec<_> = ids.iter().map(String::as_str).collect();
            let found = job_type.get_many(&self.tracker.untyped.store, &ids).await;
            for child in found.or_else(|error| self.signals.tell(Err(error)))? {
                match child {
                    Ok(child) if child.standing() != Standing::Succeeded => spoilers.push(child),
                    Err(error)
                        if !matches!(error.kind(), ErrorKind::Purged | ErrorKind::NotFound) =>
                    {
                        return self.signals.tell(Err(error));
                    }
                    _ => {}
                }
            }
        }
        Ok(if spoilers.len() as u64 > tolerance { spoilers } else { Vec::new() })
    }

    /// Has a join count `spoilers` once more, so that it fails and names one, and a rerun reaches them.
    async fn join_again(
        &self,
        name: &str,
        fan_out: &mut FanOut,
        job_type: &JobType,
        spoilers: &[Box<Untyped>],
    ) -> Result<Join, Error> {
        let _out = self.signals.admit_effect(false).or_else(|no| self.signals.tell(Err(no)))?;
        fan_out.advance(Phase::Created { in_round: self.operation().standard().round() });
        let ahead = self.update_steps(|op| {
            let ahead = fan_out.join_ahead(op.standard());
            if ahead.is_none() {
                op.record_step(fan_out.as_step(name, &fan_out.to_bytes()), self.claim().actor())?;
            }
            Ok(ahead)
        });
        if let Some(join) = ahead.await? {
            return Ok(join);
        }
        let mut page_size = PAGE;
        self.adopt(job_type, spoilers, Existing::Counted, &mut page_size).await?;
        Ok(fan_out.join)
    }

    async fn advance(&self, name: &str, fan_out: &mut FanOut, phase: Phase) -> Result<(), Error> {
        fan_out.advance(phase);
        self.record_step(fan_out.as_step(name, &fan_out.to_bytes())).await
    }
}

/// The children of one [`Work::children`], in the order that their jobs were given. `C` is their job
/// type.
pub struct Endings<'w, C, S> {
    tracker: &'w UntypedTracker<S>,
    signals: &'w Signals,
    job_type: JobType,
    parent: &'w str,
    name: String,
    children: Vec<Child>,
    read: usize,
    of: PhantomData<fn() -> C>,
}

impl<C: Lifecycle, S: Query> Endings<'_, C, S> {
    /// Reads the next few hundred children, or gives `None` after the last.
    ///
    /// # Errors
    ///
    /// The store's, and those of reading a child. The next call tries the same page again.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Snapshot<C>>>, Error> {
        let page = self.children.iter().skip(self.read).take(PAGE);
        let ids: Vec<_> = page.map(|child| child.id(self.parent, &self.name)).collect();
        if ids.is_empty() {
            return Ok(None);
        }
        let ids: Vec<_> = ids.iter().map(String::as_str).collect();
        let found = self.job_type.get_many(&self.tracker.store, &ids).await;
        let page = found.and_then(|all| all.into_iter().map(|it| it.map(Snapshot::new)).collect());
        let page = self.signals.tell(page)?;
        self.read += ids.len();
        Ok(Some(page))
    }
}

impl<C: Standard, S: Query> Endings<'_, C, S> {
    /// Reads the output of each child that is left. It is `None` for one that did not complete, or
    /// completed with no output. For very many or large ones, use [`next_page`](Self::next_page).
    ///
    /// # Errors
    ///
    /// Those of [`next_page`](Self::next_page) and of [`output`](crate::Operation::output).
    pub async fn outputs(mut self) -> Result<Vec<Option<C::Output>>, Error> {
        let mut outputs = Vec::new();
        while let Some(page) = self.next_page().await? {
            for child in page {
                outputs.push(self.signals.tell(child.output())?);
            }
        }
        Ok(outputs)
    }
}

impl<C, S> fmt::Debug for Endings<'_, C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endings").field("name", &self.name).finish_non_exhaustive()
    }
}
