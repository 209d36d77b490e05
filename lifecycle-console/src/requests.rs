//! What an operation asks a person, and what they answer.

use lifecycle_core::{
    __console::{AnyJobType, Change, Erased},
    Action, Blocker, Decision, Digest, PauseId, Status,
    types::{Form, PendingPause, Question, Quorum},
};
use serde_json::Value;

use crate::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    Refuse,
}

/// A verdict, with what it is about and any value that was typed.
pub struct Reply<'a> {
    pub verdict: Verdict,
    pub pause: PauseId,
    pub question: Option<&'a str>,
    pub digest: Option<Digest>,
    pub typed: Option<&'a str>,
}

impl Reply<'_> {
    /// What was typed in place of a proposal.
    pub fn edit(&self, status: &Status<Erased>) -> Option<&str> {
        let asked = requests(status).into_iter().find(|it| it.question() == self.question)?;
        self.typed.filter(|_| self.verdict == Verdict::Approve && !asked.needs_value())
    }

    pub fn change(
        &self,
        job_type: &AnyJobType,
        status: &Status<Erased>,
    ) -> Result<Change, Problem> {
        let mut decision = match self.verdict {
            Verdict::Approve => Decision::approve(self.pause),
            Verdict::Refuse => Decision::refuse(self.pause),
        };
        if let Some(typed) = self.typed.filter(|_| self.verdict == Verdict::Approve) {
            let asked = requests(status).into_iter().find(|it| it.question() == self.question);
            // If it is no longer asked or takes no value, the decision's refusal will say so.
            let form = asked.and_then(|it| it.form(job_type)).unwrap_or(Form::Text);
            decision = decision.value(&read_value(&form, typed)?);
        }
        let decision = decision.digest(self.digest);
        Ok(Change::Decide(self.question.into_iter().fold(decision, Decision::question)))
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

    pub fn needs_value(self) -> bool {
        self.question.is_some_and(Question::needs_value)
    }

    /// The form of the value that it needs, or else of what may take its proposal's place.
    pub fn form(self, job_type: &AnyJobType) -> Option<Form> {
        self.question.and_then(Question::form).cloned().or_else(|| job_type.edits())
    }

    fn quorum(self) -> Option<&'a Quorum> {
        self.question.map_or(self.pause.quorum(), Question::quorum)
    }

    /// How its approvers stand, if it names any.
    pub fn approvers(self) -> Option<String> {
        let quorum = self.quorum()?;
        let list = |label, actors: &[String]| match actors {
            [] => String::new(),
            _ => format!("{label} {}", actors.join(", ")),
        };
        let (given, needed) = (quorum.approvers(), quorum.needed());
        let (by, not) = (list(", by", given), list("; none is taken from", quorum.excluded()));
        Some(format!("{} of {needed} given{by}{not}", given.len()))
    }

    /// A warning, if those who have said yes did not say it to the proposal.
    pub fn edit_warning(self) -> Option<&'static str> {
        let edited = self.quorum()?.edited().filter(|_| !self.needs_value());
        edited.map(|_| "What was approved so far is not this proposal, but an edit of it. See the history, and give the same value or refuse.")
    }

    pub fn takes_yes_from(self, actor: &str) -> bool {
        self.quorum()
            .is_none_or(|it| it.approvers().iter().chain(it.excluded()).all(|it| it != actor))
    }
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

/// How to type a value of this form.
pub fn hint(form: &Form) -> String {
    match form {
        Form::Text | Form::Boolean | Form::Number | Form::Integer { .. } => form.to_string(),
        _ if form.is_text() => form.to_string(),
        _ => format!("{form}, as JSON"),
    }
}

/// Reads text as it stands, less the spaces around it, and anything else as JSON.
pub fn read_value(form: &Form, typed: &str) -> Result<Value, Problem> {
    let typed = typed.trim();
    match form {
        Form::Optional { .. } if typed.is_empty() => Ok(Value::Null),
        _ if typed.is_empty() => {
            Err(Problem::bad_input(format!("no value was given; expected {form}")))
        }
        _ if form.is_text() => Ok(typed.into()),
        _ => {
            serde_json::from_str(typed).or_else(|cause| match typed.starts_with(['{', '[', '"']) {
                true => Err(Problem::bad_input(format!("the value is not JSON: {cause}"))),
                // The form refuses it unless text fits, and says what would.
                false => Ok(typed.into()),
            })
        }
    }
}
