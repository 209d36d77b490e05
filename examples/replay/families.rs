//! Creating parents and children, and giving parents their numbers, for `--families`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use lifecycle_core::{Error, ErrorKind, Join, Outcome, Parent, Reason, Standard, Tracker};

use super::{
    apply::{ACTOR, Answer, observe},
    line::Line,
    program::AnyStore,
    tree::Tree,
};

pub struct Families<'t, J: Standard> {
    tracker: &'t Tracker<J, AnyStore>,
    tree: Tree,
    /// Those that are known to exist and, if they are parents, to have joined.
    ready: HashSet<String>,
}

impl<'t, J: Standard + Default> Families<'t, J> {
    pub fn new(tracker: &'t Tracker<J, AnyStore>, tree: Tree) -> Self {
        Self { tracker, tree, ready: HashSet::new() }
    }

    /// Answers for each line as if it had been applied alone, in as few commits as that allows.
    pub async fn apply(&mut self, lines: &[&Line]) -> Vec<Answer> {
        let mut answers = Vec::new();
        // A number, or an ending that breaks a join, changes what becomes of later lines.
        for run in lines.chunk_by(|a, b| !a.may_break_join() && a.children.or(b.children).is_none())
        {
            if run[0].children.is_none() && self.create_together(run).await.is_ok() {
                answers.extend(observe(self.tracker, run).await);
            } else {
                for line in run {
                    answers.push(self.apply_alone(line).await);
                }
            }
        }
        answers
    }

    async fn create_together(&mut self, lines: &[&Line]) -> Result<(), Error> {
        let mut new_children = BTreeMap::<String, BTreeSet<&str>>::new();
        for Line { op, .. } in lines {
            match self.tree.parent_of(op) {
                _ if self.ready.contains(op) => {}
                _ if self.tree.is_parent(op) => self.create_with_ancestors(op).await?,
                Some(parent) => _ = new_children.entry(parent.into()).or_default().insert(op),
                None => {}
            }
        }
        for (parent, children) in new_children {
            self.create_with_ancestors(&parent).await?;
            let jobs = children.iter().map(|id| (id, J::default()));
            self.tracker.create_children(&Parent::new::<J>(parent), jobs, ACTOR).await?;
            self.ready.extend(children.into_iter().map(String::from));
        }
        Ok(())
    }

    async fn apply_alone(&mut self, line: &Line) -> Answer {
        self.create_with_ancestors(&line.op).await?;
        let Some(total) = line.children else { return self.observe_one(line).await };
        let told = self.tracker.update(&line.op, |op| op.expect_children(total, ACTOR)).await;
        let answer = match told {
            Ok(written) => (*written.value(), written.operation().state()),
            Err(error) => {
                let parent = self.tracker.get(&line.op).await?;
                let is_first = parent.children().is_none_or(|it| it.total().is_none());
                if !(error.kind() == ErrorKind::WrongCount && parent.has_ended() && is_first) {
                    return Err(error);
                }
                (Outcome::Stale(Reason::AlreadyEnded), parent.state())
            }
        };
        if line.state.is_some() { self.observe_one(line).await } else { Ok(answer) }
    }

    async fn observe_one(&self, line: &Line) -> Answer {
        observe(self.tracker, &[line]).await.swap_remove(0)
    }

    async fn create_with_ancestors(&mut self, id: &str) -> Result<(), Error> {
        let missing = self.tree.lineage(id).take_while(|id| !self.ready.contains(*id));
        for id in missing.map(String::from).collect::<Vec<_>>().into_iter().rev() {
            self.create(&id).await?;
            if self.tree.is_parent(&id) {
                let join = Join::all_succeed().only_final_failures();
                let joined = self.tracker.update(&id, |op| {
                    if op.has_ended() { Ok(()) } else { op.join(join, ACTOR).map(drop) }
                });
                joined.await?;
            }
            self.ready.insert(id);
        }
        Ok(())
    }

    async fn create(&self, id: &str) -> Result<(), Error> {
        let job = J::default();
        if let Some(parent) = self.tree.parent_of(id) {
            let Err(refusal) =
                self.tracker.create_child(&Parent::new::<J>(parent), id, &job, ACTOR).await
            else {
                return Ok(());
            };
            // One too many for a parent that has ended can change nothing, so it is kept on its own.
            let is_extra =
                matches!(refusal.kind(), ErrorKind::WrongCount | ErrorKind::InvalidInput)
                    && self.tracker.get(parent).await?.has_ended()
                    && self.tracker.get(id).await.map_or(true, |op| op.parent().is_none());
            if !is_extra {
                return Err(refusal);
            }
        }
        self.tracker.create(id, &job, ACTOR).await.map(drop)
    }

    /// Decides any join that an earlier run was stopped before deciding.
    pub async fn settle(&self) -> Result<(), Error> {
        loop {
            let (written, failures) = self.tracker.sweep(ACTOR).await?.into_parts();
            if let Some((_, error)) = failures.into_iter().next() {
                return Err(error);
            }
            if written.is_empty() {
                return Ok(());
            }
        }
    }
}
