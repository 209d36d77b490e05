//! Storing what a pause's own section has no room for: its quorums, and its questions' forms.

use alloc::vec::Vec;

use super::{PendingPause, Quorum};
use crate::{
    Form,
    base::wire::{Read, Reader, Wire, ensure, wire_box, wire_struct},
};

pub(super) struct PauseTerms {
    quorum: Option<Quorum>,
    /// One for each question.
    questions: Vec<QuestionTerms>,
}

wire_struct!(PauseTerms { quorum, questions });

struct QuestionTerms {
    quorum: Option<Quorum>,
    form: Option<Form>,
    needs_value: bool,
}

wire_struct!(QuestionTerms { quorum, form, needs_value });

impl PendingPause {
    /// `None` if it has none.
    pub(super) fn terms(&self) -> Option<PauseTerms> {
        let has_any = self.quorum.is_some()
            || self.questions.iter().any(|it| it.quorum.is_some() || it.form.is_some());
        let questions = self.questions.iter().map(|it| QuestionTerms {
            quorum: it.quorum.clone(),
            form: it.form.clone(),
            needs_value: it.needs_value,
        });
        has_any
            .then(|| PauseTerms { quorum: self.quorum().cloned(), questions: questions.collect() })
    }

    pub(super) fn set_terms(&mut self, PauseTerms { quorum, questions }: PauseTerms) -> Read<()> {
        ensure(questions.len() == self.questions.len(), "a pause's terms fit other questions")?;
        self.quorum = quorum.map(Into::into);
        for (it, terms) in self.questions.iter_mut().zip(questions) {
            (it.quorum, it.form, it.needs_value) = (terms.quorum, terms.form, terms.needs_value);
        }
        Ok(())
    }
}

/// A pause that is kept to be opened again, with its questions and any terms. Nothing may follow it.
#[derive(Clone, Debug)]
pub(super) struct WholePause(pub PendingPause);

wire_box!(WholePause);

impl Wire<'_> for WholePause {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.0.questions.put(out);
        self.0.terms().iter().for_each(|terms| terms.put(out));
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        let mut pause: PendingPause = input.read()?;
        pause.questions = input.read()?;
        if !input.0.is_empty() {
            pause.set_terms(input.read()?)?;
        }
        Ok(Self(pause))
    }
}
