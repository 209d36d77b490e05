//! What an operator may do to an operation now.

use lifecycle_core::{
    __console::{AnyEntry, AnyJobType, AnyOperation, Change, Erased},
    Action, Blocker, Decision, Digest, PauseId, Search, Status,
    types::{Form, PendingPause, Question, Quorum},
};

use serde_json::Value;

use crate::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    Refuse,
}

impl Verdict {
    pub fn on(
        self,
        pause: PauseId,
        question: Option<&str>,
        digest: Option<Digest>,
        value: Option<Value>,
    ) -> Change {
        let decision = match self {
            Self::Approve => Decision::approve(pause),
            Self::Refuse => Decision::refuse(pause),
        };
        let decision = value.iter().fold(decision, Decision::value);
        Change::Decide(question.into_iter().fold(decision.digest(digest), Decision::question))
    }
}

/// One thing to approve or refuse: a whole pause, or one of its questions.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub pause: &'a PendingPause,
    question: Option<&'a Question>,
}

impl<'a> Request<'a> {
    pub fn question(self) -> Option<&'a str> {
        self.question.map(Question::name)
    }

    pub fn prompt(self) -> Option<&'a str> {
        self.question.map(Question::prompt).or(self.pause.prompt())
    }

    pub fn digest(self) -> Option<Digest> {
        self.question.map(Question::digest).or(self.pause.digest())
    }

    /// The form of the value that it asks for, if it asks for one.
    pub fn form(self) -> Option<&'a Form> {
        self.question.filter(|it| it.needs_value())?.form()
    }

    /// How its approvers stand, if it names any.
    pub fn approvers(self) -> Option<String> {
        let quorum: &Quorum = self.question.map_or(self.pause.quorum(), Question::quorum)?;
        let list = |label, actors: &[String]| match actors {
            [] => String::new(),
            _ => format!("; {label} {}", actors.join(", ")),
        };
        let given = list("approved by", quorum.approvers());
        Some(format!("{} needed{given}{}", quorum.needed(), list("not", quorum.excluded())))
    }
}

/// What an operator typed, as the value of a question that is open.
pub fn typed_value(status: &Status<Erased>, question: Option<&str>, text: &str) -> Value {
    let asked = requests(status).into_iter().filter_map(|it| it.question);
    let form = asked.filter(|it| Some(it.name()) == question).find_map(Question::form);
    // Text that is no JSON is left for the question to refuse, since that says what would fit.
    let parsed = form.filter(|form| !form.is_text()).and_then(|_| serde_json::from_str(text).ok());
    parsed.unwrap_or_else(|| text.into())
}

/// What can be decided now.
pub fn requests(status: &Status<Erased>) -> Vec<Request<'_>> {
    let Some(Blocker::Pause(pause)) = status.blocker() else { return Vec::new() };
    if !status.allowed().contains(&Action::Decide) {
        return Vec::new();
    }
    if pause.questions().is_empty() {
        return vec![Request { pause, question: None }];
    }
    let open = pause.questions().iter().filter(|it| it.answer().is_none());
    open.map(|question| Request { pause, question: Some(question) }).collect()
}

/// Whether it has a conflict that nobody has dealt with. `newest` is the end of its history.
pub async fn has_open_conflict(
    job_type: &AnyJobType,
    operation: &AnyOperation,
    newest: &[AnyEntry],
) -> Result<bool, Problem> {
    // The store cannot search by id, so this searches by creation time, which others may share.
    const MOST_TWINS: usize = 256;
    let mut actions = newest.iter().rev().map(AnyEntry::action);
    let last = actions.find(|it| matches!(it, Action::Conflict | Action::Amend | Action::Dismiss));
    if last.is_some() || newest.len() as u64 >= operation.seen().entries {
        return Ok(last == Some(Action::Conflict));
    }
    // It may be further back, which the store can tell without reading the history.
    let created = operation.seen().created_at;
    let search = Search::newest().conflicted().created(created..=created);
    let found = job_type.search(&search, None, MOST_TWINS).await?;
    Ok(found.next.is_some() || found.operations.iter().any(|it| it.id() == operation.id()))
}
