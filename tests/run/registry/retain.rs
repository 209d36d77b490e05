//! Purging what has been final for long enough.

use lifecycle_core::{
    Delivery, ErrorKind, Lifecycle, Registry, Report, Snapshot, State, Tracker, block_on,
};
use serde::{Deserialize, Serialize};

use super::{Any, Task, on_test_clock, pass, quiet_pass, stores};
use crate::rig::{PAY, secs};

const MONTH: u64 = 30 * 24 * 60 * 60;

fn is_purged(jobs: &Tracker<impl Lifecycle, Any>, id: &str) -> bool {
    block_on(jobs.get(id)).is_err_and(|error| error.kind() == ErrorKind::Purged)
}

#[test]
fn only_what_is_final_and_unlisted_goes_and_only_with_retain() {
    type Story = fn(&mut Snapshot<Task>) -> Result<(), lifecycle_core::Error>;
    let stories: [(&str, Story); 5] = [
        ("completed", |op| op.complete(1, "worker").map(drop)),
        ("retriable", |op| op.fail("no", "worker").map(drop)),
        ("open", |op| op.release("worker").map(drop)),
        ("in doubt", |op| {
            let _ = op.begin_effect(&PAY, &1, "worker")?;
            op.cancel("user").map(drop)
        }),
        ("contradicted", |op| {
            op.cancel("user")?;
            op.observe(Report::new(State::Completed, "provider")).map(drop)
        }),
    ];
    for (store, _folder) in stores() {
        let (tasks, clock) = on_test_clock::<Task>(store);
        let (mut keeping, mut purging) = (Registry::new(), Registry::new());
        keeping.add(&tasks).unwrap();
        purging.add(&tasks).unwrap().retain(secs(MONTH));
        for (id, story) in stories {
            block_on(tasks.create(id, &Task(0), "api")).unwrap();
            block_on(tasks.update(id, |op| op.start("worker").and_then(|_| story(op)))).unwrap();
        }
        let purged = |registry, seconds| {
            clock.advance(secs(seconds));
            quiet_pass(registry);
            stories.iter().map(|it| it.0).filter(|id| is_purged(&tasks, id)).collect::<Vec<_>>()
        };
        assert_eq!(purged(&purging, MONTH - 1), [""; 0]);
        assert_eq!(purged(&keeping, MONTH), [""; 0]);
        assert_eq!(purged(&purging, 0), ["completed"]);
        let conflict =
            block_on(tasks.history("contradicted", 0, 9)).unwrap().pop().unwrap().number();
        block_on(tasks.dismiss_conflicts("contradicted", conflict, "seen", "operator")).unwrap();
        assert_eq!(purged(&purging, 60), ["completed", "contradicted"]);
    }
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "announced", outbox)]
struct Announced;

#[test]
fn an_operation_outlasts_its_messages() {
    for (store, _folder) in stores() {
        let (jobs, clock) = on_test_clock::<Announced>(store);
        let [mut silent, mut failing, mut sending] = [(); 3].map(|()| Registry::new());
        silent.add(&jobs).unwrap().work(async |_| Ok(())).retain(secs(MONTH));
        let give_up = Delivery::new().max_tries(1);
        failing
            .add(&jobs)
            .unwrap()
            .retain(secs(MONTH))
            .deliver(give_up, async |_, _| Err("down".into()));
        sending.add(&jobs).unwrap().retain(secs(MONTH)).deliver(give_up, async |_, _| Ok(()));
        block_on(jobs.create("job", &Announced, "api")).unwrap();
        for registry in [&silent, &silent, &failing, &failing, &failing, &sending] {
            pass(registry);
            assert!(!is_purged(&jobs, "job"));
            clock.advance(secs(2 * MONTH));
        }
        for number in 1..=3 {
            block_on(jobs.put_back("job", number)).unwrap();
        }
        quiet_pass(&sending);
        assert!(is_purged(&jobs, "job"));
    }
}
