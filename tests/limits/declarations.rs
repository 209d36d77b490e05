//! What an operation keeps of how its unsettled effects were declared.

use lifecycle_core::{Effect, EffectOutcome, Operation, State};

use crate::{
    cap::{SMALL, capped},
    forged::{accepted_with, note_in, uint, with_lies_in},
    jobs::{Job, operation_in},
    people::Outline,
};

const SLOT: usize = 15;

fn declared(op: &Operation<Job>) -> Vec<u8> {
    note_in(op, SLOT).unwrap_or_default()
}

#[test]
fn only_so_many_are_kept_and_the_other_effects_still_run() {
    let mut op = operation_in(State::Running);
    let effects = Vec::from_iter((0..100).map(|number| Effect::<u8>::named(number.to_string())));
    effects.iter().for_each(|effect| _ = op.begin_effect(effect, &(), "worker-1").unwrap());
    // The last stands for all that found no room.
    assert_eq!(declared(&op)[0], 64 + 1);
    for effect in &effects {
        op.finish_effect(effect, &EffectOutcome::Succeeded(7), "worker-1").unwrap();
    }
    assert!(declared(&op).is_empty());
}

#[test]
fn a_lying_length_in_one() {
    let (mut op, effect) = (operation_in(State::Running), Effect::<Outline>::new("draft"));
    let _ = op.begin_effect(&effect, &(), "worker-1").unwrap();
    assert!(declared(&op).windows(5).any(|bytes| bytes == b"parts"));
    // They are read only when an effect begins or is settled.
    for mut op in with_lies_in(&op, SLOT) {
        capped(SMALL, || op.finish_effect(&effect, &EffectOutcome::Failed, "worker-1")).unwrap();
    }
}

#[test]
fn a_form_that_nests_without_end_is_dropped() {
    let names_kept = |depth| {
        let note = [b"\x01\x03old\x00\x00\x00\x01", &vec![6; depth][..], &[2]].concat();
        let bytes = accepted_with([(SLOT, note)], 38, &uint(1));
        let mut op = Operation::<Job>::from_bytes(&bytes).unwrap();
        op.start("worker-1").unwrap();
        let _ =
            capped(SMALL, || op.begin_effect(&Effect::<()>::new("new"), &(), "worker-1")).unwrap();
        declared(&op)[0]
    };
    assert_eq!([6, 7, 1 << 20].map(names_kept), [2, 1, 1]);
}
