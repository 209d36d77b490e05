//! Who is whose parent, for `--families`.
//!
//! An operation gets its parent when it is created, and the line that names it may come after the
//! operation's first. So the whole input is read before any of it is applied.

use std::collections::{HashMap, HashSet};

use lifecycle_core::limits::MAX_ANCESTORS;
use tokio::sync::mpsc;

use super::{input::Lines, line::Line};

#[derive(Default)]
pub struct Tree {
    parent_of: HashMap<String, String>,
    parents: HashSet<String>,
}

impl Tree {
    /// Gives the lines back, with those that contradict an earlier one marked as bad.
    pub async fn read(mut lines: Lines) -> (Self, Lines) {
        let (mut tree, mut all) = (Self::default(), Vec::new());
        while let Some(mut read) = lines.recv().await {
            if let Ok(numbered) = &mut read
                && let Some(cause) = numbered.line.as_ref().ok().and_then(|it| tree.add(it).err())
            {
                numbered.line = Err(cause);
            }
            all.push(read);
        }
        let (sender, lines) = mpsc::channel(all.len().max(1));
        all.into_iter().for_each(|read| _ = sender.try_send(read));
        (tree, lines)
    }

    fn add(&mut self, line: &Line) -> Result<(), String> {
        let op = &line.op;
        match (&line.parent, self.parent_of.get(op)) {
            (Some(parent), Some(known)) if parent != known => {
                return Err(format!("{op:?} already has the parent {known:?}"));
            }
            (Some(parent), None) if self.lineage(parent).any(|id| id == op) => {
                return Err(format!("{parent:?} cannot be the parent of {op:?}: that is a cycle"));
            }
            (Some(parent), None) if self.lineage(parent).count() > MAX_ANCESTORS.into() => {
                return Err(format!("an operation has at most {MAX_ANCESTORS} ancestors"));
            }
            (Some(parent), None) => {
                self.parent_of.insert(op.clone(), parent.clone());
                self.parents.insert(parent.clone());
            }
            _ => {}
        }
        if line.children.is_some() {
            self.parents.insert(op.clone());
        }
        Ok(())
    }

    pub fn parent_of(&self, id: &str) -> Option<&str> {
        self.parent_of.get(id).map(String::as_str)
    }

    pub fn is_parent(&self, id: &str) -> bool {
        self.parents.contains(id)
    }

    /// The operation and then its ancestors, up to one more than it may have.
    pub fn lineage<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(id), |id| self.parent_of(id))
            .take(usize::from(MAX_ANCESTORS) + 2)
    }
}
