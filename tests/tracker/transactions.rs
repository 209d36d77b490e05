//! Writing inside the caller's transaction. The memory store has none, so this is on SQLite.

use lifecycle_core::{ErrorKind, Report, State::*, block_on};
use lifecycle_sqlite::{SqliteTransaction, rusqlite::Connection};

use crate::rig::*;

fn connect(rig: &Rig) -> Connection {
    Connection::open(rig.directory.path().join("ops.db")).unwrap()
}

#[test]
fn a_report_that_is_rolled_back_and_sent_again_is_announced_once() {
    let rig = Rig::sqlite();
    block_on(async {
        rig.running("a").await;
        delivered(&rig.exports).await;
        rig.hooked();
        let report = Report::new(Completed, "webhook").event("evt-1");
        let mut connection = connect(&rig);

        for commits in [false, true] {
            let transaction = connection.transaction().unwrap();
            let inside = rig.exports.within(SqliteTransaction::new(&transaction).unwrap());
            let written = inside.observe("a", &report).await.unwrap();
            assert!(written.value().is_applied());
            assert_eq!(rig.get("a").await.state(), Running);
            assert!(rig.hooked().is_empty());
            if commits {
                transaction.commit().unwrap();
                rig.exports.publish(&written);
                rig.exports.publish(&written);
            }
        }
        assert_eq!(rig.hooked(), ["a completed"]);
        assert_eq!(delivered(&rig.exports).await, ["a completed"]);
    });
}

#[test]
fn refusals_leave_the_transaction_usable_and_the_settings_carry_over() {
    let rig = Rig::sqlite();
    block_on(async {
        let mut connection = connect(&rig);
        let transaction = connection.transaction().unwrap();
        let inside = rig.exports.within(SqliteTransaction::new(&transaction).unwrap());
        inside.create("a", &JOB, "api").await.unwrap();
        inside.create("a", &JOB, "api").await.unwrap();
        assert_eq!(refusal(inside.update("a", |op| op.retry("api")).await), ErrorKind::IllegalMove);
        let batch = inside.update_many(&["a", "missing"], |_, op| op.enqueue("api")).await;
        transaction.commit().unwrap();

        batch.into_parts().1.iter_mut().for_each(|written| rig.exports.publish(written));
        assert_eq!(rig.hooked(), ["a queued"]);
        assert_eq!(delivered(&rig.exports).await, ["a accepted", "a queued"]);
        assert_eq!(rig.get("a").await.changed_at(), START);
    });
}
