//! Each of a job's settings changes what its operations do.

use std::time::Duration;

use lifecycle_core::{
    Action, BoxError, By, Command, Decision, ErrorKind, Lifecycle, Operation, Pause, Report,
    Standard, State, Timestamp,
};
use serde::{Deserialize, Serialize};

use crate::{Parcel, parcel};

const START: Timestamp = Timestamp::from_unix_micros(1_700_000_000_000_000);
const RETRIES: u32 = 1;
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "plain")]
struct Plain;

fn at(seconds: u64) -> By<'static> {
    By::new("worker-1").at(START + Duration::from_secs(seconds))
}

fn running<J: Standard>(job: &J) -> Operation<J> {
    job.accept("op-1", at(0)).unwrap().start(at(0)).unwrap().erase()
}

#[test]
fn the_kind_is_the_stored_name() {
    job!(Renamed: kind = "plain");
    job!(Other: kind = "other");
    let bytes = running(&Plain).to_bytes().unwrap();
    assert!(Operation::<Renamed>::from_bytes(&bytes).unwrap().job().is_ok());
    assert_eq!(Operation::<Other>::from_bytes(&bytes).unwrap_err().kind(), ErrorKind::WrongKind);
}

#[test]
fn states_and_max_retries_go_together() {
    job!(Shipment: kind = "shipment", states = Parcel, max_retries = RETRIES);
    let op = Shipment.accept("op-1", "api").unwrap();
    let op = op.to::<parcel::InTransit>((), "driver").unwrap();
    let op = op.to::<parcel::InTransit>((), "driver").unwrap();
    assert_eq!((op.state(), op.attempt()), (Parcel::InTransit, 2));
    let refusal = op.to::<parcel::InTransit>((), "driver").unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::RetriesExhausted);
}

#[test]
fn max_retries_caps_retries() {
    job!(Once: kind = "once", max_retries = 0);
    assert_eq!(running(&Once).retry(at(1)).unwrap_err().kind(), ErrorKind::RetriesExhausted);
    assert!(running(&Plain).retry(at(1)).is_ok());
}

#[test]
fn a_guard_refuses_commands() {
    job!(Guarded: kind = "guarded", guard = Self::allow);
    impl Guarded {
        fn allow(command: &Command<'_, Self>) -> Result<(), BoxError> {
            if command.action() == Action::Cancel { Err("not today".into()) } else { Ok(()) }
        }
    }
    let refusal = running(&Guarded).cancel(at(1)).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Guard);
    assert!(refusal.to_string().contains("not today"));
}

#[test]
fn output_checkpoint_and_edits_have_their_declared_types() {
    job!(Agent: kind = "agent", output = Result<String, u8>, checkpoint = [u8; 2], edits = i64);
    let mut op = running(&Agent);
    op.checkpoint(&[1, 2], at(1)).unwrap();
    op.pause(Pause::approval(), at(2)).unwrap();
    op.decide(Decision::approve(op.pending_pause().unwrap().id()).edits(-5), at(3)).unwrap();
    op.start(at(4)).unwrap();
    assert_eq!((op.last_checkpoint().unwrap(), op.edits().unwrap()), (Some([1, 2]), Some(-5)));
    op.complete(Ok("done".into()), at(5)).unwrap();
    assert_eq!(op.output().unwrap(), Some(Ok("done".into())));
}

#[test]
fn a_speculative_job_takes_an_earlier_attempts_completion() {
    fn after_a_late_completion<J: Standard>(job: &J) -> State {
        let mut op = running(job);
        op.retry(at(1)).unwrap();
        let _ = op.observe(Report::new(State::Completed, at(2)).attempt(1)).unwrap();
        op.state()
    }
    job!(Racing: kind = "racing", speculative);
    assert_eq!(after_a_late_completion(&Racing), State::Completed);
    assert_eq!(after_a_late_completion(&Plain), State::Queued);
}

#[test]
fn takeover_hands_silent_work_to_the_next_claim() {
    job!(Eager: kind = "eager", takeover, deadlines(silence = 30s));
    job!(Patient: kind = "patient", deadlines(silence = 30s));
    assert!(running(&Eager).claim(at(29)).unwrap().claimed().is_none());
    assert!(running(&Eager).claim(at(31)).unwrap().claimed().is_some());
    assert!(running(&Patient).claim(at(31)).unwrap().claimed().is_none());
}

#[test]
fn a_budget_caps_spend() {
    job!(Metered: kind = "metered", budget = 5_000_000_000);
    let mut op = running(&Metered);
    op.spend(5_000_000_000, at(1)).unwrap();
    assert_eq!(op.spend(1, at(2)).unwrap_err().kind(), ErrorKind::OverBudget);
    assert_eq!(running(&Plain).budget(), None);
}

#[test]
fn an_unknown_operation_has_the_jobs_owner() {
    job!(Owned: kind = "owned", owner = "payments");
    let mut op = running(&Owned);
    op.mark_unknown(at(1)).unwrap();
    assert_eq!(op.owner(), Some("payments"));
}

#[test]
fn each_deadline_falls_due_in_its_own_state() {
    job!(Timed: kind = "timed",
        deadlines(queued = 10m, silence = 30s, parked = 3d, cancel = 1500ms, reconcile = 2h));
    let due = |op: &Operation<Timed>| op.due_at().unwrap().since(START).as_millis();
    let after = |step: fn(&mut Operation<Timed>) -> bool| {
        let mut op = running(&Timed);
        assert!(step(&mut op));
        due(&op)
    };
    assert_eq!(due(&running(&Timed)), 30_000);
    assert_eq!(after(|op| op.retry(at(0)).is_ok()), 600_000);
    assert_eq!(after(|op| op.pause(Pause::approval(), at(0)).is_ok()), 259_200_000);
    assert_eq!(after(|op| op.request_cancel(at(0)).is_ok()), 1_500);
    assert_eq!(after(|op| op.mark_unknown(at(0)).is_ok()), 7_200_000);
    assert_eq!(running(&Plain).due_at().unwrap().since(START).as_millis(), 300_000);
}

#[test]
fn a_constant_can_be_a_deadline() {
    job!(Slow: kind = "slow", deadlines(silence = self::WEEK));
    assert_eq!(running(&Slow).due_at(), Some(START + WEEK));
}
