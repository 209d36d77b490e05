//! What the rows hold, as an operator sees them.

use lifecycle_core::{By, ErrorKind, ManualClock, Search, StoreFault, Timestamp, limits};

use crate::support::{Export, Sandbox, running};

/// The query on the manual's page that starts with this comment.
fn from_manual(comment: &str) -> String {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/databases.md");
    let page = std::fs::read_to_string(path).unwrap();
    let query = page.split_once(comment).unwrap().1.split_once(';').unwrap().0;
    format!("SELECT string_agg(found::text, ' ') FROM ({query}) AS found")
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn the_manuals_queries_say_what_is_stuck_and_who_moved_it() {
    let sandbox = Sandbox::new().await;
    let noon: Timestamp = "2020-03-01T12:00:00Z".parse().unwrap();
    let exports = sandbox.exports().await.with_clock(ManualClock::new(noon));
    for id in ["export-42", "ended", "purged"] {
        exports.create(id, &Export::default(), "api").await.unwrap();
        exports.update(id, |op| op.start("worker-1")).await.unwrap();
    }
    exports.update("ended", |op| op.cancel("api")).await.unwrap();
    exports.update("purged", |op| op.cancel("api")).await.unwrap();
    exports.purge("purged").await.unwrap();
    running(&sandbox.exports().await, "fresh").await;

    let noon = "\"2020-03-01 12:00:00+00\"";
    assert_eq!(
        sandbox.value::<String>(&from_manual("-- What is stuck, and who moved it there?")).await,
        format!("(export,export-42,running,accepted,worker-1,1,{noon})")
    );
    assert_eq!(
        sandbox.value::<String>(&from_manual("-- How did it get there?")).await,
        format!("(1,{noon},accept,,accepted,api) (2,{noon},start,accepted,running,worker-1)")
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn one_commit_and_a_batch_write_the_same_columns() {
    let sandbox = Sandbox::new().await;
    let clock = ManualClock::new(Timestamp::UNIX_EPOCH);
    let exports = sandbox.exports().await.with_clock(clock.clone());
    for id in ["alone", "batch-1", "batch-2"] {
        exports.create(id, &Export::default(), "api").await.unwrap();
    }
    let distinct = async |table: &str| {
        let columns = "to_jsonb(t) - '{id,head,value_bytes}'::text[]";
        sandbox
            .count(&format!("(SELECT DISTINCT {columns} FROM lifecycle_{table} t) AS rows"))
            .await
    };

    for step in 0..3 {
        clock.advance(std::time::Duration::from_micros(1_000_001));
        let change = |op: &mut lifecycle_core::Snapshot<Export>| match step {
            0 => op.start("worker-1").map(drop),
            1 => op.spend(1, "worker-2").map(drop),
            _ => op.cancel("reviewer").map(drop),
        };
        exports.update("alone", change).await.unwrap();
        let batch = exports.update_many(&["batch-1", "batch-2"], |_, op| change(op)).await;
        assert!(batch.results().iter().all(Result::is_ok));
        assert_eq!((distinct("operations").await, distinct("log").await), (1, step + 2));
    }
    let ended = "lifecycle_operations WHERE ended AND cause = 'requested' AND actor = 'reviewer'";
    assert_eq!(sandbox.count(ended).await, 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn the_first_and_last_times_are_exact() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    for (time, text) in [
        (Timestamp::MIN, "0001-01-01 00:00:00+00"),
        (Timestamp::MAX, "9999-12-31 23:59:59.999999+00"),
    ] {
        exports.create(text, &Export::default(), By::new("api").at(time)).await.unwrap();
    }
    assert_eq!(sandbox.count("lifecycle_operations WHERE created_at::text = id").await, 2);
    assert_eq!(sandbox.count("lifecycle_log WHERE at::text = id").await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn odd_text_stays_text() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    let mut random = fastrand::Rng::with_seed(1);
    let longest: String = (0..limits::MAX_NAME).map(|_| random.alphanumeric()).collect();
    let odd = [
        "'; DROP TABLE lifecycle_log; --",
        "100%_\\",
        "{\"a\",NULL}",
        "NULL",
        "$1",
        " \n",
        "עברית🦀",
        &longest,
    ];

    for text in odd {
        let id = text.repeat(2);
        exports.create(&id, &Export::default(), text).await.unwrap();
        exports.update(&id, |op| op.link(text, &id, text)).await.unwrap();
        let page = exports.search(&Search::oldest().reference(text, &id), None, 10).await.unwrap();
        assert_eq!(page.operations().iter().map(|op| op.id()).collect::<Vec<_>>(), [&id]);
    }
    assert_eq!(sandbox.count("lifecycle_log WHERE id = actor || actor").await, 16);
}

fn incompressible(length: usize) -> Export {
    let mut rows = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut rows);
    Export { rows }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn large_values_are_not_written_again() {
    assert_chunks_stay("lifecycle_operations", 20_000).await;
    assert_chunks_stay("lifecycle_blobs", 100_000).await;
}

async fn assert_chunks_stay(table: &str, job_size: usize) {
    let sandbox = Sandbox::new().await;
    let (exports, job) = (sandbox.exports().await, incompressible(job_size));
    for id in ["a", "b"] {
        exports.create(id, &job, "api").await.unwrap();
    }
    let toast = format!(
        "SELECT reltoastrelid::regclass::text FROM pg_class WHERE oid = '{table}'::regclass"
    );
    let toast: String = sandbox.value(&toast).await;
    let chunks = format!("SELECT array_agg(DISTINCT chunk_id::int8) FROM {toast}");
    let before: Vec<i64> = sandbox.value(&chunks).await;

    exports.update("a", |op| op.enqueue("api")).await.unwrap();
    let batch = exports.update_many(&["a", "b"], |_, op| op.start("worker-1")).await;
    assert!(batch.results().iter().all(Result::is_ok));

    assert_eq!(sandbox.value::<Vec<i64>>(&chunks).await, before);
    assert_eq!(exports.get("a").await.unwrap().job().unwrap(), job);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_batch_too_large_for_one_statement_says_when_part_was_written() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    let ids = ["a", "b", "c", "d"];
    for id in ids {
        running(&exports, id).await;
    }
    let output = "x".repeat(12 << 20);
    let complete = || exports.update_many(&ids, |_, op| op.complete(output.clone(), "worker-1"));

    sandbox
        .execute("ALTER TABLE lifecycle_log ADD CONSTRAINT refuse CHECK (id < 'd') NOT VALID")
        .await;
    for result in complete().await.into_results() {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::MaybeCommitted(StoreFault::Other));
    }
    assert_eq!(exports.count_by_state(&Search::oldest().ended()).await.unwrap().total(), 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_purge_leaves_only_a_tombstone() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    running(&exports, "a").await;
    exports.update("a", |op| op.link("order", "7", "api")).await.unwrap();
    exports.update("a", |op| op.cancel("api")).await.unwrap();
    exports.purge("a").await.unwrap();

    let left = "SELECT array(SELECT jsonb_object_keys(jsonb_strip_nulls(to_jsonb(o))) ORDER BY 1) \
        FROM lifecycle_operations o";
    assert_eq!(sandbox.value::<Vec<String>>(left).await, ["id", "kind", "purged_at", "version"]);
    assert_eq!(
        sandbox.count("lifecycle_log").await + sandbox.count("lifecycle_references").await,
        0
    );
}
