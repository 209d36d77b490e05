//! Work that is to start at a later time.

use lifecycle_core::{Action, Created, ErrorKind, Registry, Setup, State, block_on};

use super::{Task, on_test_clock, quiet_pass, stores};
use crate::rig::secs;

const DAY: u64 = 24 * 60 * 60;

#[test]
fn it_is_queued_with_its_time_and_a_command_moves_that() {
    for (store, _folder) in stores() {
        let ((tasks, clock), mut registry) = (on_test_clock(store), Registry::new());
        registry.add(&tasks).unwrap().work(async |_| Ok(0));
        let in_days = |days: u64| tasks.now() + secs(days * DAY);
        let create = |days| {
            let setup = Setup::new().start_at(in_days(days)).reference("tenant", "acme");
            block_on(tasks.create_with("export", &Task(0), setup, "api")).unwrap()
        };
        let state_in = |days: u64| {
            clock.advance(secs(days * DAY));
            quiet_pass(&registry);
            block_on(tasks.get("export")).unwrap().state()
        };

        let status = create(7).operation().status(tasks.now());
        assert_eq!((status.state(), status.not_before()), (State::Queued, Some(in_days(7))));
        assert!(status.sentence().starts_with("Queued, to start in 7d"), "{}", status.sentence());
        assert_eq!(create(0).into_value(), Created::Existing);
        assert_eq!(block_on(tasks.find("tenant", "acme")).unwrap().id(), "export");
        assert_eq!(state_in(6), State::Queued);
        assert!(block_on(tasks.health()).unwrap().stranded().is_empty());

        let moved = block_on(tasks.update("export", |op| op.schedule(in_days(3), "user"))).unwrap();
        let entry = moved.changes().next().unwrap();
        assert_eq!((entry.action(), entry.delay()), (Action::Schedule, Some(secs(3 * DAY))));
        assert_eq!(state_in(2), State::Queued);
        assert_eq!(state_in(1), State::Completed);
        let late = block_on(tasks.update("export", |op| op.schedule(in_days(1), "user")));
        assert_eq!(late.unwrap_err().kind(), ErrorKind::IllegalMove);
    }
}

#[test]
fn a_time_that_has_passed_means_now_and_a_cancel_ends_the_wait() {
    for (store, _folder) in stores() {
        let ((tasks, _), mut registry) = (on_test_clock(store), Registry::new());
        registry.add(&tasks).unwrap().work(async |_| Ok(0));
        for (id, time) in [("past", tasks.now() - secs(DAY)), ("future", tasks.now() + secs(DAY))] {
            block_on(tasks.create_with(id, &Task(0), Setup::new().start_at(time), "api")).unwrap();
        }
        block_on(tasks.update("future", |op| op.request_cancel("user"))).unwrap();
        quiet_pass(&registry);
        assert_eq!(block_on(tasks.get("past")).unwrap().state(), State::Completed);
        assert_eq!(block_on(tasks.get("future")).unwrap().state(), State::Canceled);
    }
}
