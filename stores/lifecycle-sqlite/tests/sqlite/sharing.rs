//! What runs on which thread, shared commits, and futures that are dropped.

use std::{
    fs,
    sync::{Arc, Mutex, mpsc},
    task::{Context, Wake, Waker},
    thread,
    time::Duration,
};

use lifecycle_core::{ErrorKind, Search, State, StoreFault, block_on};
use lifecycle_sqlite::{SqliteOptions, Synchronous};
use tokio::task::JoinSet;

use crate::common::*;

/// Counts the frames of the write-ahead log that end a transaction.
fn commits(db: &Db) -> usize {
    db.wal()[32..].chunks_exact(24 + 4096).filter(|frame| frame[4..8] != [0; 4]).count()
}

fn patient() -> SqliteOptions {
    SqliteOptions::new().busy_timeout(Duration::from_secs(60))
}

#[tokio::test]
async fn one_thread_goes_on_with_timers_and_reads_while_a_write_waits_for_the_lock() {
    let db = Db::new();
    let exports = db.tracker_with(patient());
    create(&exports, "a");
    let lock = db.lock();

    // Only this thread can release the lock, so a write that held up the thread would time out.
    let (claimed, ()) = tokio::join!(exports.claim("a", "worker-1"), async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert_eq!(exports.get_with_history("a").await.unwrap().state(), State::Accepted);
        assert_eq!(
            exports.search(&Search::oldest().open(), None, 9).await.unwrap().operations().len(),
            1
        );
        drop(lock);
    });
    assert_eq!(claimed.unwrap().operation().state(), State::Running);
}

#[tokio::test]
async fn tasks_on_one_thread_share_commits() {
    let db = Db::new();
    let exports = db.tracker();
    let before = commits(&db);
    let mut tasks = JoinSet::new();
    for n in 0..64 {
        let exports = exports.clone();
        tasks.spawn(async move { exports.create(&n.to_string(), &job(), "api").await.unwrap() });
    }
    tasks.join_all().await;
    assert_eq!(db.rows("lifecycle_operations"), 64);
    let commits = commits(&db) - before;
    assert!(commits <= 32, "{commits} commits");
}

#[test]
fn a_lone_small_write_runs_inline() {
    let (db, job) = (Db::new(), job());
    let exports = db.tracker();
    create(&exports, "first");
    let mut write = Box::pin(exports.create("a", &job, "api"));
    assert!(poll(&mut write, 1).is_none(), "it yields once");
    poll(&mut write, 1).unwrap().unwrap();
    poll(&mut Box::pin(exports.get("a")), 1).unwrap().unwrap();
}

#[test]
fn large_writes_never_run_inline_and_nothing_does_when_it_is_turned_off() {
    for (options, job) in [(patient(), job_of(100_000)), (patient().inline(false), job())] {
        let db = Db::new();
        let exports = db.tracker_with(options);
        create(&exports, "first");
        // Inline work begins only on a second poll, so this can only be done by the thread.
        poll(&mut Box::pin(exports.create("a", &job, "api")), 1);
        drop(exports);
        assert_eq!(db.rows("lifecycle_operations"), 2);
    }
}

#[test]
fn a_lone_caller_does_not_let_the_write_ahead_log_grow() {
    let db = Db::new();
    let exports = db.tracker_with(SqliteOptions::new().synchronous(Synchronous::Normal));
    (0..2000).for_each(|n| create(&exports, &n.to_string()));
    assert!(db.wal().len() < 8 << 20, "{} bytes", db.wal().len());
}

#[test]
fn one_failure_in_a_shared_commit_fails_no_other() {
    let (db, small, large) = (Db::new(), job(), job_of(1 << 20));
    let exports = db.tracker_with(patient().max_size(512 * 1024));
    db.poison("FAIL");
    let lock = db.lock();
    let mut writes = [
        ("a", &small, "api"),
        ("b", &small, "poison"),
        ("c", &small, "api"),
        ("d", &large, "api"),
        ("e", &small, "api"),
    ]
    .map(|(id, job, actor)| Box::pin(exports.create(id, job, actor)));
    writes.iter_mut().for_each(|write| assert!(poll(write, 2).is_none()));
    drop(lock);

    let failures = writes.map(|write| block_on(write).err().map(|error| error.kind()));
    let fault = |fault| Some(ErrorKind::Store(fault));
    assert_eq!(failures, [None, fault(StoreFault::Other), None, fault(StoreFault::Full), None]);
    let ids = "SELECT group_concat(id) FROM (SELECT id FROM lifecycle_operations ORDER BY id)";
    assert_eq!((db.value::<String>(ids), db.rows("lifecycle_log")), ("a,c,e".into(), 3));
}

#[test]
fn a_future_dropped_at_any_point_leaves_the_store_whole_and_working() {
    let db = Db::new();
    let exports = db.tracker_with(patient());
    for (polls, locked) in (0..6).flat_map(|polls| [(polls, false), (polls, true)]) {
        let id = format!("{polls}-{locked}");
        create(&exports, &id);
        let lock = locked.then(|| db.lock());
        poll(&mut Box::pin(exports.claim(&id, "worker-1")), polls);
        poll(&mut Box::pin(exports.count_by_state(&Search::oldest())), polls);
        drop(lock);

        block_on(exports.claim(&id, "worker-2")).unwrap();
        let op = block_on(exports.get_with_history(&id)).unwrap();
        assert_eq!((op.state(), op.entry_count()), (State::Running, 2));
    }
}

#[test]
fn dropping_the_last_handle_finishes_the_queue_and_closes_the_file() {
    let (db, job) = (Db::new(), job());
    let exports = db.tracker_with(SqliteOptions::new().inline(false));
    for n in 0..50 {
        poll(&mut Box::pin(exports.create(&n.to_string(), &job, "api")), 1);
    }
    drop(exports);
    assert!(db.wal().is_empty());
    assert_eq!(db.rows("lifecycle_operations"), 50);
}

#[test]
fn dropping_the_last_handle_waits_for_no_lock() {
    let (db, job) = (Db::new(), job());
    let exports = db.tracker_with(SqliteOptions::new().busy_timeout(Duration::MAX));
    let lock = db.lock();
    assert!(poll(&mut Box::pin(exports.create("a", &job, "api")), 2).is_none());
    drop(exports);
    drop(lock);
    assert_eq!(db.rows("lifecycle_operations"), 0);
}

#[test]
fn the_last_handle_may_be_dropped_on_the_stores_own_thread() {
    /// A task of an executor that has shut down: waking it drops it.
    struct Doomed(Mutex<Option<lifecycle_core::conformance::Task>>, mpsc::Sender<()>);

    impl Wake for Doomed {
        fn wake(self: Arc<Self>) {
            drop(self.0.lock().unwrap().take());
            self.1.send(()).unwrap();
        }
    }

    let db = Db::new();
    let exports = db.tracker_with(patient().inline(false));
    let (lock, (dropped, was_dropped)) = (db.lock(), mpsc::channel());
    let task = Box::pin(async move { drop(exports.create("a", &job(), "api").await) });
    let doomed = Arc::new(Doomed(Mutex::new(Some(task)), dropped));
    let waker = Waker::from(doomed.clone());
    let mut task = doomed.0.lock().unwrap();
    assert!(task.as_mut().unwrap().as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    drop((task, lock));

    was_dropped.recv_timeout(Duration::from_secs(60)).unwrap();
    assert_eq!(db.rows("lifecycle_operations"), 1);
}

#[test]
fn a_waker_that_panics_stops_neither_thread() {
    struct Panics(mpsc::Sender<()>);

    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
            panic!("this waker panics on purpose");
        }
    }

    let (db, job, all) = (Db::new(), job(), Search::oldest());
    let exports = db.tracker_with(patient().inline(false));
    let (woke, has_woken) = mpsc::channel();
    let waker = Waker::from(Arc::new(Panics(woke)));
    let mut context = Context::from_waker(&waker);

    let (lock, mut write) = (db.lock(), Box::pin(exports.create("a", &job, "api")));
    assert!(write.as_mut().poll(&mut context).is_pending());
    drop(lock);
    has_woken.recv_timeout(Duration::from_secs(60)).unwrap();
    block_on(write).unwrap();

    // Nothing can hold the reading thread back, so ask until an answer is not ready at once.
    let count = std::iter::repeat_with(|| Box::pin(exports.count_by_state(&all)))
        .find_map(|mut count| count.as_mut().poll(&mut context).is_pending().then_some(count));
    has_woken.recv_timeout(Duration::from_secs(60)).unwrap();
    drop(count);

    create(&exports, "b");
    assert_eq!(block_on(exports.count_by_state(&all)).unwrap().total(), 2);
}

/// Writes about 160 MiB to the write-ahead log, and gives the greatest length that it reached.
fn longest_wal(db: &Db, exports: &Exports) -> u64 {
    // A trigger makes the bulk, since hashing this much takes a minute in a debug build.
    db.execute(
        "CREATE TABLE bulk (bytes); INSERT INTO bulk VALUES (NULL);
         CREATE TRIGGER bulk AFTER UPDATE ON lifecycle_operations
         BEGIN UPDATE bulk SET bytes = randomblob(512 * 1024); END",
    );
    create(exports, "a");
    let claim = claim(exports, "a", "worker-1");
    let write = |n: usize| {
        block_on(claim.checkpoint(exports, &n.to_string())).unwrap();
        fs::metadata(db.path.with_extension("db-wal")).unwrap().len()
    };
    (0..320).map(write).max().unwrap()
}

#[test]
fn counting_in_a_loop_does_not_let_the_write_ahead_log_grow() {
    let db = Db::new();
    let exports = db.tracker_with(patient().synchronous(Synchronous::Off));
    let (stop, stopped) = mpsc::channel::<()>();
    let reader = db.connect();
    let counting = thread::spawn(move || {
        // Each count keeps its snapshot for 50 ms, as a count of a large table would.
        while stopped.try_recv() == Err(mpsc::TryRecvError::Empty) {
            reader.execute_batch("BEGIN; SELECT count(*) FROM lifecycle_operations").unwrap();
            thread::sleep(Duration::from_millis(50));
            reader.execute_batch("COMMIT").unwrap();
        }
    });
    let longest = longest_wal(&db, &exports);
    drop(stop);
    counting.join().unwrap();
    // The limit is 32 MiB. A loaded machine may outlast the first pause, which doubles it.
    assert!(longest < 70 << 20, "{longest} bytes");
}

#[test]
fn a_reader_that_never_ends_does_not_stop_writes() {
    let db = Db::new();
    let options = SqliteOptions::new().busy_timeout(Duration::from_millis(20));
    let exports = db.tracker_with(options.synchronous(Synchronous::Off));
    let reader = db.connect();
    reader.execute_batch("BEGIN; SELECT count(*) FROM lifecycle_operations").unwrap();
    assert!(longest_wal(&db, &exports) > 128 << 20);
}
