//! A standard job and a job on an own machine that share a kind.

use lifecycle_core::{ErrorKind, Lifecycle, State, States, Timestamp, Tracker, block_on};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};

use crate::common::*;

/// Its ending has the tag of the standard `running`.
#[derive(States)]
enum Stage {
    #[lifecycle(tag = 0, initial, to(Shipped))]
    Packed,
    #[lifecycle(tag = 2, terminal)]
    Shipped,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", states = Stage)]
struct Parcel;

fn parcels(db: &Db) -> Tracker<Parcel, SqliteStore> {
    Tracker::new(SqliteStore::open(&db.path).unwrap())
}

#[test]
fn the_second_is_refused_and_purges_no_live_work() {
    for is_recorded in [true, false] {
        let db = Db::new();
        let exports = db.tracker();
        create(&exports, "a");
        claim(&exports, "a", "worker-1");
        if !is_recorded {
            db.execute("DELETE FROM lifecycle_kinds");
        }

        let parcels = parcels(&db);
        let message =
            assert_fails(block_on(parcels.create("b", &Parcel, "api")), ErrorKind::WrongKind);
        assert!(message.contains("standard lifecycle"), "{message}");
        let tally = block_on(parcels.purge_ended(Timestamp::MAX)).unwrap();
        let failures: Vec<_> = tally.failures().iter().map(|(_, error)| error.kind()).collect();
        assert_eq!((tally.done(), failures), (0, vec![ErrorKind::WrongKind]));
        assert_eq!(block_on(exports.get("a")).unwrap().state(), State::Running);
        create(&exports, "b");
    }
}

#[test]
fn a_kind_with_no_operations_left_is_free() {
    let db = Db::new();
    let exports = db.tracker();
    create(&exports, "a");
    block_on(exports.update("a", |op| op.cancel("operator"))).unwrap();
    block_on(exports.purge("a")).unwrap();

    block_on(parcels(&db).create("b", &Parcel, "api")).unwrap();
    assert_fails(block_on(exports.create("c", &job(), "api")), ErrorKind::WrongKind);
}
