//! Work that would otherwise be left behind: by a lost message, an old worker or its last retry.

use lifecycle_core::{
    Action, ClaimOutcome, Decision, ErrorKind, Lifecycle, Pause,
    State::{AwaitingApproval, Queued},
    block_on,
};
use serde::{Deserialize, Serialize};

use crate::{
    jobs::{HOUR, MINUTE, Render, Urgent, YEAR},
    place::{ID, Place, Stored},
};

scenarios!(
    anywhere: [late_queued_work_is_returned_at_growing_intervals_and_flagged_once],
    stored: [
        an_old_worker_leaves_a_newer_checkpoint_or_edit_alone,
        a_failure_at_a_pause_with_no_retry_left_is_final_and_rerun_leads_back_to_it,
    ],
);

fn late_queued_work_is_returned_at_growing_intervals_and_flagged_once(place: &impl Place) {
    let case = place.accepted(Urgent);
    case.run(|op, by| op.enqueue(by));
    for minutes in [10, 10, 20, 40, 80] {
        case.falls_due_in(minutes * MINUTE);
    }
    place.advance(YEAR);
    assert!(case.sweep());
    case.falls_due_in(24 * HOUR);
    assert_eq!(case.actions(), [Action::Accept, Action::Enqueue, Action::Flag]);

    case.claim("worker-1");
    assert_eq!(case.get().due_at(), Some(case.get().changed_at() + 5 * MINUTE));
    case.run(|op, by| op.retry(by));
    case.falls_due_in(10 * MINUTE);
    case.falls_due_in(10 * MINUTE);
}

fn an_old_worker_leaves_a_newer_checkpoint_or_edit_alone(place: &Stored) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "report", max_retries = 2, checkpoint = u32, edits = u32)]
    struct Old;
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "report", checkpoint(ty = u64, version = 2), edits(ty = u64, version = 2))]
    struct New;

    let ((case, _), old) = (place.claimed(New), place.tracker::<Old>());
    let old_claim = || case.unchanged_by(|| block_on(old.claim(ID, "old-worker")));
    case.run(|op, by| op.checkpoint(&7, by));
    assert_eq!(old_claim().unwrap().into_value(), ClaimOutcome::Busy);
    case.run(|op, by| op.retry(by));
    assert_eq!(old_claim().unwrap_err().kind(), ErrorKind::Newer);

    case.claim("new-worker");
    case.run(|op, by| op.restart(by));
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(id).edits(5), by));
    let refusal = old_claim().unwrap_err();
    assert!(
        refusal.kind() == ErrorKind::Newer && refusal.to_string().contains("edits"),
        "{refusal}"
    );
}

fn a_failure_at_a_pause_with_no_retry_left_is_final_and_rerun_leads_back_to_it(place: &Stored) {
    let (case, renders) = (place.accepted(Render), place.tracker::<Render>());
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.fail("the host died", by));
    case.run(|op, by| op.retry(by));
    case.run(|op, by| op.fail("the host died again", by));
    assert!(case.get().is_final());
    let refusal = case.refuses(ErrorKind::RetriesExhausted, |op, by| op.retry(by));
    assert!(refusal.contains("`rerun`"), "{refusal}");

    case.run(|op, by| op.rerun(by));
    assert_eq!(case.stands().0, AwaitingApproval);
    case.run(|op, by| op.decide(Decision::approve(id), by));
    assert_eq!(case.stands().0, Queued);

    case.pause(Pause::approval());
    case.run(|op, by| op.fail("and again", by));
    case.run(|op, by| op.retry(by));
    case.run(|op, by| op.fail("for the last time", by));
    block_on(renders.purge(ID)).unwrap();
}
