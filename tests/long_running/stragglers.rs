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
        a_failure_at_a_pause_with_no_retry_left_is_listed_with_its_way_out,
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
    assert_eq!(case.get().due_at(), None);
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

fn a_failure_at_a_pause_with_no_retry_left_is_listed_with_its_way_out(place: &Stored) {
    let (case, renders) = (place.accepted(Render), place.tracker::<Render>());
    let health = || block_on(renders.health()).unwrap();
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.fail("the host died", by));
    assert!(health().stranded().is_empty(), "it can still be retried");
    case.run(|op, by| op.retry(by));
    case.run(|op, by| op.fail("the host died again", by));

    let report = health();
    let [listed] = report.stranded().items() else { panic!("{report}") };
    assert_eq!((listed.id(), listed.pause()), (ID, id));
    assert!(report.to_string().contains(listed.way_out()));
    let refusal =
        case.refuses(ErrorKind::IllegalMove, |op, by| op.decide(Decision::approve(id), by));
    assert!(refusal.contains(listed.way_out()), "{refusal}");

    case.run(|op, by| op.amend(AwaitingApproval, "worth another try", by));
    case.run(|op, by| op.decide(Decision::approve(id), by));
    assert_eq!(case.stands().0, Queued);

    case.pause(Pause::approval());
    case.run(|op, by| op.fail("and again", by));
    assert_eq!(health().stranded().total(), 1);
    case.run(|op, by| op.cancel(by));
    block_on(renders.purge(ID)).unwrap();
}
