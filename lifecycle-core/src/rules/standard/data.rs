//! The part of a head that only the standard lifecycle's long-running work needs.

use alloc::{boxed::Box, string::String, vec::Vec};

use super::{
    Answer, CancelRequest, CheckpointInfo, PauseId, PendingPause, Progress, ResumedFrom,
    backoff::Wait, failure::FailureRecord, offspring::Offspring, pause_terms::WholePause,
    question::QuestionAnswer, quorum::Approval, reopening::Reopening, retry::Setbacks,
    step::StepIndex, unknown::Assignment,
};
use crate::{
    Timestamp,
    base::{
        limits::APPROVAL_WINDOW,
        wire::{Read, Reader, put_section},
    },
    engine::{Slot, Values, Window},
    rules::{
        deadline::Flags,
        effects::{Ledger, Undos},
    },
};

/// The standard rules' own state. It is allocated on first use, so a job that never pauses or runs
/// an effect pays nothing for it.
#[derive(Clone, Debug)]
pub(crate) struct StandardData {
    pub(super) cancel: Option<CancelRequest>,
    pub(super) pause: Option<PendingPause>,
    pub(super) answer: Option<Answer>,
    /// Set when `answer` is of a wait for a time or another system: that wait's id, and the last
    /// answer that a person gave. It is stored in `Slot::HUMAN_ANSWER`, not in a section.
    pub(super) displaced_answer: Option<(PauseId, Option<Answer>)>,
    /// What was approved, and no effect has used yet.
    pub(super) approvals: Window<Approval, APPROVAL_WINDOW>,
    pub(super) checkpoint: Option<CheckpointInfo>,
    /// The resolved pause that the next segment resumes from.
    pub(super) resumable: Option<PauseId>,
    pub(super) resumed_from: Option<ResumedFrom>,
    pub(super) ledger: Ledger,
    /// When each unsettled effect was last begun, if that was not its first run.
    pub(super) repeats: Vec<(String, Timestamp)>,
    pub(super) steps: StepIndex,
    /// The step whose sleep this attempt was queued for, until work begins.
    pub(super) asleep_at: Option<String>,
    pub(super) budget: Option<u64>,
    pub(super) spent: Option<u64>,
    pub(super) assignment: Option<Assignment>,
    /// The entry that last said that the probe cannot tell.
    pub(super) probed_in: Option<u64>,
    pub(super) flags: Flags,
    pub(super) wait: Option<Wait>,
    pub(super) failure: Option<FailureRecord>,
    pub(super) progress: Option<Progress>,
    /// When the segment began. It is kept only for a `running` deadline, and only after a spell of
    /// `unknown`, when the last move is no longer the segment's start.
    pub(super) segment_began_at: Option<Timestamp>,
    /// Set, to the stay that it came in, if `Report::resume` arrived before its callback wait was
    /// opened.
    pub(super) resumed_early_in: Option<u64>,
    /// The latest answers to questions, one for each name, and the older ones that hold a step's
    /// unused approval.
    pub(super) question_answers: Vec<QuestionAnswer>,
    pub(super) offspring: Option<Box<Offspring>>,
    pub(super) setbacks: Setbacks,
    /// The stay whose effect in doubt was found to have succeeded.
    pub(super) excused_stay: Option<u64>,
    /// The entry in which the worker itself canceled the work.
    pub(super) stopped_in: Option<u64>,
    /// The entry that began the effect whose callback reported a failure.
    pub(super) answered_request: Option<u64>,
    /// The entry that last began a clean-up while an effect stood declined.
    pub(super) cleaned_up_in: Option<u64>,
    /// A pause that stands in for a question which an earlier release did not keep.
    pub(super) stand_in: Option<PauseId>,
    /// The segment that a worker had when it became unknown.
    pub(super) workers_stay: Option<u64>,
    /// The entry of the last revision, or reopening after an undo, that found an effect failed.
    pub(super) revised_in: Option<u64>,
    pub(super) reopening: Option<Box<Reopening>>,
    /// The entry in which its family canceled it, if no work was known to have begun.
    pub(super) called_off_in: Option<u64>,
    /// The decision that a parent was waiting for when a cancel made it wait for its children.
    pub(super) shelved_pause: Option<Box<WholePause>>,
    pub(super) undos: Undos,
}

/// Gives each field its section, in rising order of tag.
macro_rules! sections {
    ($($form:ident $field:ident = $tag:expr,)+) => {
        impl StandardData {
            pub fn put_sections(&self, out: &mut Vec<u8>) {
                $(put_section(out, $tag, sections!(@put $form self.$field));)+
                self.put_extensions(out);
                self.put_quorums(out);
                put_section(out, GIVEN_UP, Some(&self.ledger.given_up).filter(|all| !all.is_empty()));
                put_section(out, ASLEEP_AT, self.asleep_at.as_ref());
                put_section(out, STEPS, self.steps.count().as_ref());
            }

            /// Reads the sections that end a head.
            pub fn take_sections(mut input: Reader<'_>, values: &Values) -> Read<Option<Box<Self>>> {
                if input.0.is_empty() {
                    return Ok(None);
                }
                let mut data = Box::new(Self {
                    $($field: sections!(@take $form input.section($tag)?),)+
                    displaced_answer: values.note(Slot::HUMAN_ANSWER),
                    repeats: Vec::new(),
                    steps: StepIndex::EMPTY,
                    asleep_at: None,
                });
                data.take_extensions(&mut input)?;
                data.take_quorums(&mut input)?;
                data.ledger.given_up = input.section(GIVEN_UP)?.unwrap_or_default();
                data.asleep_at = input.section(ASLEEP_AT)?;
                data.steps = StepIndex::of(input.section(STEPS)?.unwrap_or(0), values)?;
                input.finish()?;
                Ok(Some(data))
            }
        }
    };
    (@put option $value:expr) => { $value.as_ref() };
    (@put list $value:expr) => { Some(&$value).filter(|list| !list.is_empty()) };
    (@take option $section:expr) => { $section };
    (@take list $section:expr) => { $section.unwrap_or_default() };
}

// These have names because `PARENTAL_SECTIONS` lists them too.
const CANCEL: u8 = 32;
const FAILURE: u8 = 46;
const OFFSPRING: u8 = 51;
const UNDOS: u8 = 72;

sections! {
    option cancel = CANCEL,
    option pause = 33,
    option answer = 34,
    option checkpoint = 35,
    option resumable = 36,
    option resumed_from = 37,
    option budget = 38,
    option spent = 39,
    option assignment = 40,
    option probed_in = 41,
    list approvals = 42,
    list ledger = 43,
    list flags = 44,
    option wait = 45,
    option failure = FAILURE,
    option progress = 47,
    option segment_began_at = 48,
    option resumed_early_in = 49,
    list question_answers = 50,
    option offspring = OFFSPRING,
    list setbacks = 52,
    option excused_stay = 53,
    option stopped_in = 54,
    option answered_request = 55,
    option cleaned_up_in = 56,
    option stand_in = 57,
    option workers_stay = 58,
    option revised_in = 59,
    option reopening = 60,
    option called_off_in = 61,
    option shelved_pause = 62,
    list undos = UNDOS,
}

/// The sections that say whether a parent is final, and whether its children are to stop.
#[cfg(feature = "tracker")]
pub(crate) const PARENTAL_SECTIONS: [u8; 4] = [CANCEL, FAILURE, OFFSPRING, UNDOS];

// These extend the pause and the ledger, whose own sections have a frozen layout. They come last.
const CALLBACK: u8 = 96;
const QUESTIONS: u8 = 97;
const KEY_SERIALS: u8 = 98;
const REPEATS: u8 = 99;
const PAUSE_TERMS: u8 = 110;
const APPROVERS: u8 = 111;

// These follow every other section. The steps themselves are among the values.
const GIVEN_UP: u8 = 125;
const ASLEEP_AT: u8 = 126;
const STEPS: u8 = 127;

impl StandardData {
    fn put_extensions(&self, out: &mut Vec<u8>) {
        if let Some(PendingPause { callback, questions, .. }) = &self.pause {
            put_section(out, CALLBACK, callback.as_ref());
            put_section(out, QUESTIONS, Some(questions).filter(|all| !all.is_empty()));
        }
        put_section(out, KEY_SERIALS, Some(&self.ledger.serials).filter(|all| !all.is_empty()));
        put_section(out, REPEATS, Some(&self.repeats).filter(|all| !all.is_empty()));
    }

    fn take_extensions(&mut self, input: &mut Reader<'_>) -> Read<()> {
        if let Some(pause) = &mut self.pause {
            pause.callback = input.section(CALLBACK)?;
            pause.questions = input.section(QUESTIONS)?.unwrap_or_default();
        }
        self.ledger.serials = input.section(KEY_SERIALS)?.unwrap_or_default();
        self.repeats = input.section(REPEATS)?.unwrap_or_default();
        Ok(())
    }

    fn put_quorums(&self, out: &mut Vec<u8>) {
        put_section(out, PAUSE_TERMS, self.pause.as_ref().and_then(PendingPause::terms).as_ref());
        put_section(out, APPROVERS, self.counts().as_ref());
    }

    fn take_quorums(&mut self, input: &mut Reader<'_>) -> Read<()> {
        if let Some(pause) = &mut self.pause {
            input.section(PAUSE_TERMS)?.map_or(Ok(()), |terms| pause.set_terms(terms))?;
        }
        input.section(APPROVERS)?.map_or(Ok(()), |counts| self.set_counts(counts))
    }

    pub(super) const NONE: Self = Self {
        cancel: None,
        pause: None,
        answer: None,
        displaced_answer: None,
        approvals: Window::EMPTY,
        checkpoint: None,
        resumable: None,
        resumed_from: None,
        ledger: Ledger::EMPTY,
        repeats: Vec::new(),
        steps: StepIndex::EMPTY,
        asleep_at: None,
        budget: None,
        spent: None,
        assignment: None,
        probed_in: None,
        flags: Flags::NONE,
        wait: None,
        failure: None,
        progress: None,
        segment_began_at: None,
        resumed_early_in: None,
        question_answers: Vec::new(),
        offspring: None,
        setbacks: Setbacks::NONE,
        excused_stay: None,
        stopped_in: None,
        answered_request: None,
        cleaned_up_in: None,
        stand_in: None,
        workers_stay: None,
        revised_in: None,
        reopening: None,
        called_off_in: None,
        shelved_pause: None,
        undos: Undos::NONE,
    };
}
