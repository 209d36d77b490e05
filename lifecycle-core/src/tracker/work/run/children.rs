//! The step that creates children and waits for them.

use alloc::{string::String, vec::Vec};
use core::{fmt, marker::PhantomData, ops::ControlFlow};

use super::{
    Signals, Work,
    fan_out::{Child, FanOut, Phase},
    suspend::Wait,
};
use crate::{
    By, Error, Join, Lifecycle, Snapshot, Standard, StepSort,
    operation::untyped::Untyped,
    store::Query,
    tracker::{
        family::Adoption,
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
    /// the same job is the same child, and is not done twice.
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
        async move { self.join_children(name, fan_out?).await }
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
        let adoption = Adoption { kind: J::KIND, id: self.claim().id().into(), is_detached: false };
        for page in fan_out.children.chunks(PAGE) {
            if let Some(request) = self.signals.request_to_stop() {
                return self.signals.tell(Err(request));
            }
            let by = By::new(actor);
            let origin = by.resolve(Some(self.tracker.now()))?;
            let accept = |child: &Child| {
                let id = child.id(&adoption.id, name);
                Untyped::create(job_type.descriptor, &id, child.job.clone(), None, &origin)
            };
            let accepted = page.iter().map(accept).collect::<Result<Vec<_>, _>>()?;
            let created = self.tracker.untyped.create_children(job_type, &adoption, &accepted);
            self.signals.tell(created.await)?;
        }
        let in_round = self.operation().standard().round();
        self.advance(name, fan_out, Phase::Created { in_round }).await?;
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
