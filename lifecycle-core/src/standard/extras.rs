//! The part of a head that only long-running work needs.

use alloc::{boxed::Box, vec::Vec};

use super::{
    Answer, CancelRequest, CheckpointInfo, EffectRecord, Overdue, PauseId, PendingPause,
    ResumedFrom, unknown::Assignment,
};
use crate::{
    Digest,
    engine::Window,
    limits::APPROVAL_WINDOW,
    wire::{Read, Reader, put_section},
};

#[derive(Clone, Debug)]
pub(crate) struct Extras {
    pub cancel: Option<CancelRequest>,
    pub pause: Option<PendingPause>,
    pub answer: Option<Answer>,
    /// If `answer` is no person's: its pause, and the last answer that was. It is stored in a slot.
    pub displaced_answer: Option<(PauseId, Option<Answer>)>,
    /// What was approved, and no effect has used yet.
    pub approvals: Window<Digest, APPROVAL_WINDOW>,
    pub checkpoint: Option<CheckpointInfo>,
    /// The resolved pause that the next segment resumes from.
    pub resumable: Option<PauseId>,
    pub resumed_from: Option<ResumedFrom>,
    pub effects: Vec<EffectRecord>,
    pub budget: Option<u64>,
    pub spent: Option<u64>,
    pub assignment: Option<Assignment>,
    /// The entry that last said that the probe cannot tell.
    pub probed_in: Option<u64>,
    /// The missed deadlines that are on record.
    pub flags: Vec<Overdue>,
}

/// Gives each field its section.
macro_rules! sections {
    (options { $($option:ident = $tag:literal),+ } lists { $($list:ident = $list_tag:literal),+ }) => {
        impl Extras {
            pub const NONE: Self = Self {
                $($option: None,)+
                displaced_answer: None,
                approvals: Window::EMPTY,
                effects: Vec::new(),
                flags: Vec::new(),
            };

            pub fn put_sections(&self, out: &mut Vec<u8>) {
                $(put_section(out, $tag, self.$option.as_ref());)+
                $(put_section(out, $list_tag, Some(&self.$list).filter(|list| !list.is_empty()));)+
            }

            /// Reads the sections that end a head.
            pub fn take_sections(mut input: Reader<'_>) -> Read<Option<Box<Self>>> {
                if input.0.is_empty() {
                    return Ok(None);
                }
                let extras = Box::new(Self {
                    $($option: input.section($tag)?,)+
                    $($list: input.section($list_tag)?.unwrap_or_default(),)+
                    displaced_answer: None,
                });
                input.finish()?;
                Ok(Some(extras))
            }
        }
    };
}

sections! {
    options {
        cancel = 32, pause = 33, answer = 34, checkpoint = 35, resumable = 36, resumed_from = 37,
        budget = 38, spent = 39, assignment = 40, probed_in = 41
    }
    lists { approvals = 42, effects = 43, flags = 44 }
}
