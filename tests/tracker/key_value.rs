//! The adapter for databases with only get and compare-and-set.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
};

use lifecycle_core::{
    ErrorKind, Lifecycle, ManualClock,
    State::*,
    StoreFault, Tracker, block_on,
    store::{Committed, KeyValue, KeyValueStore, Loaded, Projection, Store, StoreFuture, Swap},
};

use crate::{meddler::Fault, rig::*};

#[derive(Clone, Copy)]
pub enum Compare {
    Bytes,
    Version,
    Nothing,
}

/// A table with a value, a version column and the projection.
pub struct Cells {
    compare: Compare,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rows: HashMap<(String, String), Row>,
    calls: Vec<&'static str>,
    faults: Option<Box<dyn Iterator<Item = Option<Fault>> + Send>>,
}

#[derive(Clone, Default)]
struct Row {
    bytes: Vec<u8>,
    version: u64,
    projection: Option<Projection>,
}

impl Cells {
    pub fn new(compare: Compare) -> Self {
        Self { compare, state: Mutex::default() }
    }

    pub fn fail(&self, faults: impl IntoIterator<Item = Option<Fault>, IntoIter: Send + 'static>) {
        self.state().faults = Some(Box::new(faults.into_iter()));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn row(&self, id: &str) -> Row {
        self.state().rows[&("export".into(), id.into())].clone()
    }

    fn put(&self, id: &str, bytes: &[u8]) {
        self.state().rows.entry(("export".into(), id.into())).or_default().bytes = bytes.into();
    }
}

impl KeyValue for Cells {
    fn get<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(async move {
            let mut state = self.state();
            state.calls.push("get");
            Ok(state.rows.get(&(kind.into(), id.into())).map(|row| row.bytes.clone()))
        })
    }

    fn compare_and_set<'a>(&'a self, swap: Swap<'a>) -> StoreFuture<'a, Committed> {
        let fault = self.state().faults.as_mut().and_then(Iterator::next).flatten();
        Box::pin(Fault::strike(fault, async move {
            let (mut state, key) = (self.state(), (swap.kind().into(), swap.id().into()));
            state.calls.push("set");
            let stored = state.rows.get(&key);
            let is_expected = match self.compare {
                Compare::Bytes => stored.map(|row| &row.bytes[..]) == swap.expected_bytes(),
                Compare::Version => stored.map_or(0, |row| row.version) == swap.expected_version(),
                Compare::Nothing => true,
            };
            if !is_expected {
                return Ok(Committed::Conflict);
            }
            let (bytes, projection) = (swap.bytes().into(), swap.projection().cloned());
            state.rows.insert(key, Row { bytes, version: swap.version(), projection });
            Ok(Committed::Written)
        }))
    }
}

/// The rig's job without its outbox, which the adapter does not have.
#[derive(Lifecycle, serde::Serialize, serde::Deserialize, Default, Debug, PartialEq)]
#[lifecycle(kind = "export", output = String, checkpoint = u32, deadlines(silence = 60s))]
pub struct Unannounced;

type Adapted = Tracker<Unannounced, KeyValueStore<Cells>>;

/// Runs a test on a store that holds operations "a", "b" and "c".
fn with_three(test: impl AsyncFnOnce(&Adapted, &Cells)) {
    let store = KeyValueStore::new(Cells::new(Compare::Bytes));
    let exports = Tracker::new(store).with_clock(ManualClock::new(START));
    block_on(async {
        for id in ["a", "b", "c"] {
            exports.create(id, &Unannounced, "api").await.unwrap();
        }
        test(&exports, exports.store().database()).await;
    });
}

#[test]
fn a_creation_is_one_call_and_an_update_is_two() {
    with_three(async |exports, cells| {
        exports.update("a", |op| op.enqueue("api")).await.unwrap();
        assert_eq!(cells.state().calls, ["set", "set", "set", "get", "set"]);
    });
}

#[test]
fn a_swap_carries_the_columns_until_the_tombstone() {
    with_three(async |exports, cells| {
        exports.claim("a", "worker-1").await.unwrap();
        let columns = cells.row("a").projection.unwrap();
        assert_eq!((columns.state(), columns.previous_state()), ("running", Some("accepted")));
        assert_eq!((columns.actor(), columns.due_at()), ("worker-1", Some(START + MINUTE)));

        exports.update("a", |op| op.cancel("api")).await.unwrap();
        exports.purge("a").await.unwrap();
        assert!(matches!(cells.row("a"), Row { version: 4, projection: None, .. }));
    });
}

/// The checksums here were worked out apart from the library.
#[test]
fn the_format_of_a_cell_is_pinned() {
    #[rustfmt::skip]
    let cell = [
        1, 4,                 // format 1, a cell
        0xac, 0x02,           // version 300
        1,                    // an operation
        2, b'h', b'd',        // its head
        1, b'v',              // its values
        2, 1, b'x', 1, b'y',  // two log rows
        0xce, 0x8c, 0x20, 0xb7,
    ];
    let tombstone = [1, 4, 3, 0, 0x66, 0x43, 0xdc, 0xb5];
    with_three(async |exports, cells| {
        let store = exports.store();
        cells.put("pinned", &cell);
        let found = Loaded::Found { version: 300, head: b"hd".into(), values: b"v".into() };
        assert_eq!(store.load("export", &["pinned"]).await.unwrap(), [found]);
        assert_eq!(store.log("export", "pinned", 0, 9).await.unwrap(), [b"x", b"y"]);

        exports.update("a", |op| op.cancel("api")).await.unwrap();
        let Loaded::Found { head, values, .. } =
            store.load("export", &["a"]).await.unwrap().remove(0)
        else {
            panic!("it was just written")
        };
        let log = store.log("export", "a", 0, 9).await.unwrap();
        let body = postcard::to_allocvec(&(1u8, 4u8, 2u64, Some((head, values, log)))).unwrap();
        assert_eq!(cells.row("a").bytes.split_last_chunk::<4>().unwrap().0, body);

        exports.purge("a").await.unwrap();
        assert_eq!(cells.row("a").bytes, tombstone);
    });
}

#[test]
fn any_damage_to_a_cell_is_that_operations_error_alone() {
    with_three(async |exports, cells| {
        let sound = cells.row("b").bytes;
        let cut = (0..sound.len()).map(|length| sound[..length].to_vec());
        let flipped = (0..sound.len()).map(|index| {
            let mut bytes = sound.clone();
            bytes[index] ^= 1 << (index % 8);
            bytes
        });
        for damaged in cut.chain(flipped).chain([[&sound[..], &[0]].concat()]) {
            cells.put("b", &damaged);
            let batch =
                exports.update_many(&["a", "b", "c"], |_, op| op.annotate("x", "api")).await;
            let [Ok(_), Err(error), Ok(_)] = batch.results() else { panic!("{batch:?}") };
            assert_eq!(error.kind(), ErrorKind::Corrupt);
            assert!(error.to_string().contains("\"b\""), "{error}");
            assert_eq!(refusal(exports.history("b", 0, 9).await), ErrorKind::Corrupt);
            assert_eq!(refusal(exports.create("b", &Unannounced, "api").await), ErrorKind::Corrupt);
            assert_eq!(cells.row("b").bytes, damaged);
        }
    });
}

#[test]
fn a_cell_that_is_damaged_during_a_batch_is_not_overwritten() {
    with_three(async |exports, cells| {
        let batch = exports.update_many(&["a", "b", "c"], |_, op| {
            cells.put("b", b"junk");
            op.enqueue("api")
        });
        let batch = batch.await;
        assert!(
            matches!(batch.results(), [Ok(_), Err(e), Ok(_)] if e.kind() == ErrorKind::Corrupt)
        );
        assert_eq!(cells.row("b").bytes, b"junk");
    });
}

#[test]
fn a_cell_from_a_newer_release_says_so() {
    let newer_format = [2, 4, 3, 0, 0x88, 0xec, 0x69, 0xa7].to_vec();
    let unknown_section = [1, 4, 3, 0, 1, 0, 0x69, 0x4a, 0xb0, 0x84].to_vec();
    with_three(async |exports, cells| {
        for bytes in [newer_format, unknown_section] {
            cells.put("a", &bytes);
            assert_eq!(refusal(exports.get("a").await), ErrorKind::Newer);
        }
    });
}

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "export", checkpoint = String)]
struct Large(String);

#[test]
fn large_values_share_the_cell_and_leave_it_when_they_are_replaced() {
    let store = KeyValueStore::new(Cells::new(Compare::Bytes));
    let (host, text) = (|| Tracker::<Large, _>::new(&store), |letter: &str| letter.repeat(40_000));
    block_on(async {
        host().create("a", &Large(text("j")), "api").await.unwrap();
        let claim = host().claim("a", "worker-1").await.unwrap().into_value().claimed().unwrap();
        for letter in ["a", "b", "c"] {
            store.database().state().calls.clear();
            claim.checkpoint(&host(), &text(letter)).await.unwrap();
            assert_eq!(store.database().state().calls, ["get", "set"]);
        }
        let read = host().get("a").await.unwrap();
        assert!(
            (read.job().unwrap().0, read.last_checkpoint().unwrap())
                == (text("j"), Some(text("c")))
        );
    });
    let size: usize = store.database().state().rows.values().map(|row| row.bytes.len()).sum();
    assert!((80_000..82_000).contains(&size), "{size}");
}

#[test]
fn a_failure_after_part_of_a_batch_was_written_may_have_committed() {
    with_three(async |exports, cells| {
        let cases = [
            (vec![Some(Fault::Refused)], ErrorKind::Store(StoreFault::Full), Accepted),
            (vec![None, Some(Fault::Refused)], ErrorKind::MaybeCommitted(StoreFault::Full), Queued),
        ];
        for (faults, kind, state) in cases {
            cells.fail(faults);
            let batch = exports.update_many(&["a", "b"], |_, op| op.enqueue("api")).await;
            assert_eq!(
                batch.into_results().into_iter().map(refusal).collect::<Vec<_>>(),
                [kind; 2]
            );
            assert_eq!(exports.get("a").await.unwrap().state(), state);
            assert_eq!(exports.get("b").await.unwrap().state(), Accepted);
        }
    });
}

#[test]
fn a_job_with_an_outbox_is_refused_and_not_written_unannounced() {
    let exports = Tracker::new(KeyValueStore::new(Cells::new(Compare::Bytes)));
    let refused = block_on(exports.create("a", &JOB, "api")).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::InvalidInput);
    assert!(refused.to_string().contains("keeps no outbox"), "{refused}");
    assert_eq!(refusal(block_on(exports.get("a"))), ErrorKind::NotFound);
}

/// Release 0.1.1 wrote the fixture, and kept values of any size whole.
#[test]
fn a_cell_with_large_values_and_no_blobs_opens_and_carries_on() {
    let store = KeyValueStore::new(Cells::new(Compare::Bytes));
    store.database().put("a", include_bytes!("../fixtures/0.1.1/large-cell.bin"));
    let host = || Tracker::<Large, _>::new(&store);
    let assert_holds = async |checkpoint: &str| {
        let read = host().get("a").await.unwrap();
        assert!(read.job().unwrap().0 == "j".repeat(33_000));
        assert!(read.last_checkpoint().unwrap() == Some(checkpoint.repeat(1000)));
    };
    block_on(async {
        assert_holds("a").await;
        host().update("a", |op| op.link("tenant", "acme", "api")).await.unwrap();
        assert_holds("a").await;
        host().update("a", |op| op.checkpoint(&"b".repeat(1000), "worker-1")).await.unwrap();
        assert_holds("b").await;
    });
}
