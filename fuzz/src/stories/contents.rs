//! Which parts of docs/reference/format.md a sound row has in it, read with none of the library's code.

use serde::Deserialize;

use crate::{frame::unsealed, rows::Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Section(u8),
    /// A section that is cut into pages.
    PagedSection(u8),
    Slot(u64),
    ValueBlob,
    PageOfValues,
    BookOfValues,
    Action(u8),
    /// The state that an entry gives an effect.
    EffectState(u8),
    Step {
        sort: u8,
        is_done: bool,
    },
    PhaseOfChildren(u8),
    /// A step of this sort that holds a person's value.
    ValueOfAnswer(u8),
    Form(u8),
    QuorumOfPause,
    QuorumOfQuestion,
    /// Whether an undo has begun, or the operation was reopened since.
    CourseOfUndos(u8),
    RunOfUndo,
    /// The declaration of an effect whose result has this sort of form.
    FormOfResult(u8),
    /// The declaration of an effect whose success leads to a state.
    SequelOfEffect,
    /// The declaration that stands for those which found no room.
    RestOfDeclarations,
    TypedResult,
    /// A handled failure of this kind.
    Failure(u8),
    FailureInsideStep,
    FailureAfterApproval,
    WaitingTimeout {
        is_answered: bool,
    },
}

/// All that the seeds must have between them.
pub fn wanted() -> impl Iterator<Item = Content> {
    let sections =
        [8..=8, 10..=10, 15..=23, 30..=31, 45..=62, 72..=72, 96..=99, 110..=111, 125..=127];
    let open_steps = [1, 2].map(|sort| Content::Step { sort, is_done: false });
    (sections.into_iter().flatten().map(Content::Section))
        .chain([19, 43].map(Content::PagedSection))
        .chain((3..=15).chain(272..=276).map(Content::Slot))
        .chain([Content::ValueBlob, Content::PageOfValues, Content::BookOfValues])
        // `set_progress` writes no entry.
        .chain((32..=52).filter(|code| *code != 34).map(Content::Action))
        .chain((4..=6).map(Content::EffectState))
        .chain((0..=4).map(|sort| Content::Step { sort, is_done: true }).chain(open_steps))
        .chain((0..=2).map(Content::PhaseOfChildren))
        .chain([3, 4].map(Content::ValueOfAnswer))
        .chain((0..=8).map(Content::Form))
        .chain([Content::QuorumOfPause, Content::QuorumOfQuestion, Content::RunOfUndo])
        .chain((0..=2).map(Content::CourseOfUndos))
        .chain([4, 8].map(Content::FormOfResult))
        .chain([Content::SequelOfEffect, Content::RestOfDeclarations, Content::TypedResult])
        .chain((0..=3).map(Content::Failure))
        .chain([Content::FailureInsideStep, Content::FailureAfterApproval])
        .chain([false, true].map(|is_answered| Content::WaitingTimeout { is_answered }))
}

pub fn of(row: &Row) -> Vec<Content> {
    let mut found = Vec::new();
    in_head(Body(&unsealed(row.head.clone())[2..]), &mut found);
    let values = unsealed(row.values.clone());
    for (slot, value) in in_values(Body(&values[2..]), &mut found) {
        match slot {
            32_768.. => in_failure(Body(value), &mut found),
            16_384.. => in_step(Body(value), &mut found),
            512.. if value.starts_with(&[0xff, 2]) => found.push(Content::TypedResult),
            15 => in_declarations(Body(value), &mut found),
            275 => {
                let (.., is_answered) = Body(value).take::<(u64, u64, bool)>();
                found.extend([Content::Slot(slot), Content::WaitingTimeout { is_answered }]);
            }
            // One effect's result is like another's.
            _ => found.push(Content::Slot(slot.min(512))),
        }
    }
    for entry in &row.log {
        in_entry(Body(&unsealed(entry.clone())[2..]), &mut found);
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// The entry that slot 4 names, in a values frame that decodes.
pub fn entry_of_writer_times(values: Vec<u8>) -> Option<u64> {
    let values = unsealed(values);
    let (_, note) =
        in_values(Body(&values[2..]), &mut Vec::new()).into_iter().find(|(slot, _)| *slot == 4)?;
    postcard::from_bytes(note).ok()
}

/// What is left of a frame.
struct Body<'a>(&'a [u8]);

impl<'a> Body<'a> {
    fn take<T: Deserialize<'a>>(&mut self) -> T {
        let value;
        (value, self.0) = postcard::take_from_bytes(self.0).unwrap();
        value
    }

    fn next<T: Deserialize<'a>>(&mut self) -> Option<T> {
        (!self.0.is_empty()).then(|| self.take())
    }
}

type Section<'a> = (u8, &'a [u8]);
type Key = [u8; 32];
type Quorum<'a> = (u8, Vec<&'a str>, Vec<&'a str>, Option<Key>);

fn in_head(mut head: Body<'_>, found: &mut Vec<Content>) {
    // The position.
    head.take::<(u64, u64, u8, u64, Option<u8>, u64, u8, Option<u8>, u8, &str)>();
    head.take::<([u64; 6], Vec<(u8, u8, u64)>)>();
    while let Some((tag, section)) = head.next::<Section>() {
        found.push(Content::Section(tag));
        match tag {
            31 => found.push(Content::PagedSection(section[0])),
            72 => in_undos(Body(section), found),
            110 => in_terms_of_pause(Body(section), found),
            _ => {}
        }
    }
}

fn in_undos(mut undos: Body<'_>, found: &mut Vec<Content>) {
    let (_, _, course, has_run) = undos.take::<(Vec<u64>, Vec<u64>, u8, bool)>();
    found.push(Content::CourseOfUndos(course));
    found.extend(has_run.then_some(Content::RunOfUndo));
}

fn in_terms_of_pause(mut terms: Body<'_>, found: &mut Vec<Content>) {
    found.extend(terms.take::<Option<Quorum>>().map(|_| Content::QuorumOfPause));
    for _ in 0..terms.take::<u64>() {
        found.extend(terms.take::<Option<Quorum>>().map(|_| Content::QuorumOfQuestion));
        if terms.take() {
            in_form(&mut terms, found);
        }
        terms.take::<bool>();
    }
}

fn in_form(form: &mut Body<'_>, found: &mut Vec<Content>) {
    let code = form.take();
    found.push(Content::Form(code));
    match code {
        4 => _ = form.take::<(u64, u64)>(),
        5 => _ = form.take::<Vec<&str>>(),
        6 | 7 => in_form(form, found),
        8 => (0..form.take::<u64>()).for_each(|_| {
            form.take::<&str>();
            in_form(form, found);
        }),
        _ => {}
    }
}

fn in_declarations(mut all: Body<'_>, found: &mut Vec<Content>) {
    found.push(Content::Slot(15));
    for _ in 0..all.take::<u64>() {
        let (name, _, sequel, _, has_result) = all.take::<(&str, u64, Option<u8>, bool, bool)>();
        found.extend(sequel.map(|_| Content::SequelOfEffect));
        found.extend(name.is_empty().then_some(Content::RestOfDeclarations));
        if has_result {
            found.push(Content::FormOfResult(all.0[0]));
            in_form(&mut all, &mut Vec::new());
        }
    }
}

fn in_failure(mut failure: Body<'_>, found: &mut Vec<Content>) {
    let (place, kind, _, _, approval) =
        failure.take::<(&str, u8, &str, Option<&str>, Option<&[u8]>)>();
    found.push(Content::Failure(kind));
    found.extend((place.matches('/').count() > 1).then_some(Content::FailureInsideStep));
    found.extend(approval.map(|_| Content::FailureAfterApproval));
}

fn in_step(mut step: Body<'_>, found: &mut Vec<Content>) {
    let (_, sort, is_done) = step.take::<(&str, u8, bool)>();
    found.push(Content::Step { sort, is_done });
    match sort {
        2 => found.push(Content::PhaseOfChildren(step.take())),
        3 | 4 => {
            let (.., has_value) = step.take::<(Key, (u64, u8, &str), Option<&str>, bool)>();
            found.extend(has_value.then_some(Content::ValueOfAnswer(sort)));
        }
        _ => {}
    }
}

/// The slots and values that a values frame holds itself. What it has in blobs goes into `apart`.
fn in_values<'a>(mut values: Body<'a>, apart: &mut Vec<Content>) -> Vec<(u64, &'a [u8])> {
    let mut inline: Vec<_> = values.take();
    let mut items = Body(values.next::<Section>().map_or(&[], |(_, items)| items));
    while let Some(sort) = items.next::<u8>() {
        match sort {
            0 => inline.push(items.take()),
            1 => {
                items.take::<(u64, Key)>();
                apart.push(Content::ValueBlob);
            }
            _ => {
                items.take::<Key>();
                apart.push(if sort == 2 { Content::PageOfValues } else { Content::BookOfValues });
            }
        }
    }
    inline
}

fn in_entry(mut entry: Body<'_>, found: &mut Vec<Content>) {
    let (.., action) = entry.take::<(u64, Option<u8>, bool, u64, u8)>();
    entry.take::<(u64, u8, u8, u64, &str, Option<&str>)>();
    found.push(Content::Action(action));
    while let Some(section) = entry.next::<Section>() {
        if let (25 | 26 | 37, (4, &[state])) = (action, section) {
            found.push(Content::EffectState(state));
        }
    }
}
