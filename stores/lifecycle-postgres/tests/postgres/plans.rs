//! No statement reads more because the tables hold more.

use std::ops::Range;

use lifecycle_core::{
    Cause, Search, State, Timestamp, Tracker,
    store::{Condition, Order, Outbox, Plan, Query, Sender, Settlement, Store, Verdict},
};
use lifecycle_postgres::PostgresTransaction;
use sqlx::{AssertSqlSafe, PgTransaction};

use crate::support::{Export, Exports, Sandbox, running};

/// Nearly all rows are alike, which tempts a planner to walk the primary key for the rare ones.
const FILL: &str = "
    ALTER TABLE lifecycle_operations SET (autovacuum_enabled = false);
    ALTER TABLE lifecycle_log SET (autovacuum_enabled = false);
    ALTER TABLE lifecycle_references SET (autovacuum_enabled = false);
    ALTER TABLE lifecycle_outbox SET (autovacuum_enabled = false);
    INSERT INTO lifecycle_operations
        (kind, id, version, state_tag, cause, unsettled_effects, flagged, due_at, head, value_bytes, created_at)
    SELECT 'export', n, 1, 200, 'expired', n % 100 = 0, n % 100 = 0, now(), '', '',
        to_timestamp(n) FROM generate_series(1, 20000) n;
    INSERT INTO lifecycle_log
    SELECT 'export', n % 2, n, now(), '', '', NULL, NULL, 1, '', '' FROM generate_series(1, 20000) n;
    INSERT INTO lifecycle_references SELECT kind, id, 'team', 'sales' FROM lifecycle_operations;
    INSERT INTO lifecycle_outbox SELECT kind, id, 1, '' FROM lifecycle_operations";

/// Reads and writes in every way, each time a few rows.
async fn use_every_statement(exports: &Exports, transaction: &mut PgTransaction<'_>) {
    let exports = exports.within(PostgresTransaction::new(exports.store(), transaction));
    let (store, kind) = (exports.store(), "export");
    assert_eq!(store.due(kind, Timestamp::MAX, None, 10).await.unwrap().len(), 10);
    assert_eq!(store.log(kind, "1", 5000, 10).await.unwrap().len(), 10);
    assert_eq!(store.versions(kind, &["1", "2", "3"]).await.unwrap(), [Some(1); 3]);

    exports.update("a", |op| op.spend(1, "worker-1")).await.unwrap();
    let batch = exports.update_many(&["a", "b"], |_, op| op.cancel("api")).await;
    assert!(batch.results().iter().all(Result::is_ok));
    exports.purge("a").await.unwrap();
}

async fn rows_read(transaction: &mut PgTransaction<'_>) -> i64 {
    let sql = "SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int8 FROM pg_class \
        WHERE relnamespace = current_schema()::regnamespace";
    sqlx::query_scalar(sql).fetch_one(&mut **transaction).await.unwrap()
}

/// The plan of each of the store's statements that this connection has prepared.
async fn generic_plans(transaction: &mut PgTransaction<'_>) -> Vec<String> {
    let sql = "SELECT format('EXPLAIN EXECUTE %I (%s)', name, \
            array_to_string(array_fill('NULL'::text, ARRAY[cardinality(parameter_types)]), ',')) \
        FROM pg_prepared_statements WHERE statement ~ 'lifecycle_(operations|log|references|outbox)'";
    let explains: Vec<String> =
        sqlx::query_scalar(sql).fetch_all(&mut **transaction).await.unwrap();
    let mut plans = Vec::new();
    for explain in explains {
        let lines = sqlx::query_scalar::<_, String>(AssertSqlSafe(explain));
        plans.push(lines.fetch_all(&mut **transaction).await.unwrap().join("\n"));
    }
    plans
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn every_statement_is_an_index_range_with_or_without_statistics() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    sandbox.execute(FILL).await;
    running(&exports, "a").await;
    running(&exports, "b").await;

    let analyze =
        "ANALYZE lifecycle_operations, lifecycle_log, lifecycle_references, lifecycle_outbox";
    for statistics in ["SELECT 'none'", analyze] {
        sandbox.execute(statistics).await;
        for mode in ["force_custom_plan", "force_generic_plan"] {
            let pool = sandbox.pool_with(&[("plan_cache_mode", mode)]);
            let mut transaction = pool.begin().await.unwrap();
            use_every_statement(&exports, &mut transaction).await;
            let rows = rows_read(&mut transaction).await;

            if mode == "force_generic_plan" {
                let plans = generic_plans(&mut transaction).await;
                assert!(plans.len() >= 7, "{plans:#?}");
                for plan in plans {
                    assert!(
                        !plan.contains("Seq Scan") && !plan.contains("Sort"),
                        "{statistics}:\n{plan}"
                    );
                }
            }
            assert!((30..300).contains(&rows), "{rows} rows read: {statistics}, {mode}");
            transaction.rollback().await.unwrap();
        }
    }
}

/// Every operation is a child of one parent. One is an order's, and 20 are queued.
const FILL_FOR_SEARCHES: &str = "
    ALTER TABLE lifecycle_children SET (autovacuum_enabled = false);
    INSERT INTO lifecycle_children
    SELECT kind, 'parent', kind, id, 0, 'open', false, false FROM lifecycle_operations;
    INSERT INTO lifecycle_log
    SELECT kind, id, 1, created_at, '', '', NULL, NULL, 1, '', '' FROM lifecycle_operations
    ON CONFLICT DO NOTHING;
    INSERT INTO lifecycle_references
    VALUES ('export', '19000', 'order', '7'), ('export', '19000', 'zone', 'north');
    UPDATE lifecycle_operations SET state_tag = 1 WHERE id::int4 % 1000 = 0";

/// Runs `work` under each sort of plan, with and without statistics, and bounds the rows that it reads.
async fn assert_reads(
    rows: Range<i64>,
    work: impl AsyncFn(&Tracker<Export, PostgresTransaction<'_>>),
) {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    sandbox.execute(FILL).await;
    sandbox.execute(FILL_FOR_SEARCHES).await;
    let analyze =
        "ANALYZE lifecycle_operations, lifecycle_log, lifecycle_references, lifecycle_children";
    for statistics in ["SELECT 'none'", analyze] {
        sandbox.execute(statistics).await;
        for mode in ["force_custom_plan", "force_generic_plan"] {
            let pool = sandbox.pool_with(&[("plan_cache_mode", mode)]);
            let mut transaction = pool.begin().await.unwrap();
            work(&exports.within(PostgresTransaction::new(exports.store(), &mut transaction)))
                .await;
            let read = rows_read(&mut transaction).await;
            if !rows.contains(&read) {
                let plans = generic_plans(&mut transaction).await.join("\n\n");
                panic!("{read} rows read: {statistics}, {mode}\n{plans}");
            }
            transaction.rollback().await.unwrap();
        }
    }
}

fn team(value: &str) -> Condition {
    Condition::Reference { name: "team".into(), value: value.into() }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_page_reads_as_little_deep_in_an_index_as_at_its_start() {
    let leads = [
        None,
        Some(Condition::States(vec![1, 2, 200])),
        Some(Condition::Cause(Cause::Expired)),
        Some(Condition::UnsettledEffects),
        Some(Condition::Flagged),
        Some(team("sales")),
        Some(Condition::Parent { kind: "export".into(), id: "parent".into() }),
    ];
    let middle = Some((Timestamp::from_unix_micros(10_000_000_000), "5"));
    // There are 56 pages of 10, and each row may need a look-up of its operation.
    assert_reads(560..1400, async |exports| {
        for (lead, check) in leads.iter().flat_map(|lead| [(lead, false), (lead, true)]) {
            let since_1970 = Condition::Created(Timestamp::UNIX_EPOCH..=Timestamp::now());
            let checks = check.then_some([since_1970, team("sales")]).into_iter().flatten();
            let conditions: Vec<_> = lead.iter().cloned().chain(checks).collect();
            for order in [Order::Oldest, Order::Newest] {
                for after in [None, middle] {
                    let plans = Plan::choices(&conditions, order, after);
                    let plan =
                        plans.iter().find(|it| it.lead() == lead.as_ref()).unwrap_or(&plans[0]);
                    assert_eq!(exports.store().search("export", plan, 10).await.unwrap().len(), 10);
                }
            }
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn the_rarest_condition_leads_wherever_it_stands() {
    let sales = || Search::oldest().reference("team", "sales");
    // One rare name sorts before the common one, and one after.
    let searches = [
        (sales().reference("order", "7"), 1),
        (sales().reference("zone", "north"), 1),
        (Search::oldest().reference("zone", "north").reference("team", "sales"), 1),
        (Search::oldest().open(), 20),
        (sales().open(), 20),
        (Search::newest().children_of::<Export>("parent").state(State::Queued), 20),
    ];
    assert_reads(60..1000, async |exports| {
        for (search, count) in &searches {
            // The rows hold no bytes, so whatever is found is named as unreadable.
            let page = exports.search(search, None, 50).await.unwrap();
            assert_eq!(page.unreadable().len(), *count, "{search:?}");
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_count_reads_only_what_it_counts() {
    let counts = [
        (Search::oldest().open(), 20),
        (Search::oldest().cause(Cause::Refused), 0),
        (Search::oldest().reference("team", "legal"), 0),
        (Search::oldest().unsettled_effects(), 200),
    ];
    assert_reads(220..400, async |exports| {
        for (search, count) in &counts {
            assert_eq!(exports.count_by_state(search).await.unwrap().total(), *count, "{search:?}");
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_write_that_moves_no_state_or_due_time_touches_no_index() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    running(&exports, "a").await;

    let pool = sandbox.pool_with(&[]);
    let mut transaction = pool.begin().await.unwrap();
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));
    inside.update("a", |op| op.annotate("halfway", "api")).await.unwrap();
    drop(inside);
    let sql = "SELECT n_tup_upd, n_tup_hot_upd FROM pg_stat_xact_user_tables \
        WHERE relid = 'lifecycle_operations'::regclass";
    let updates: (i64, i64) = sqlx::query_as(sql).fetch_one(&mut *transaction).await.unwrap();
    assert_eq!(updates, (1, 1));
}

/// Leases, settles and drops a few rows in every way.
async fn use_the_queue_and_the_tombstones(store: &PostgresTransaction<'_>) {
    let (kind, now) = ("export", Timestamp::now());
    let mut sender = Sender::new(now, Timestamp::MAX);
    let rows = sender.advance(store.lease(kind, &sender, 10).await.unwrap());
    let set_aside = Verdict::SetAside { error: "refused".into() };
    let verdicts = [set_aside.clone(), set_aside, Verdict::Sent, Verdict::Released];
    let settlements = rows.iter().zip(verdicts).map(|(row, it)| Settlement::new(row, it));
    assert_eq!(store.settle(kind, &sender, settlements.collect()).await.unwrap(), [true; 4]);
    assert_eq!(store.put_back(kind, &[(rows[0].id(), 1)]).await.unwrap(), 1);
    assert_eq!(store.discard(kind, &[(rows[1].id(), 1)]).await.unwrap(), 1);
    assert_eq!(store.drop_tombstones(kind, Timestamp::MAX, 10).await.unwrap(), 10);
    assert_eq!(store.state_tags(kind).await.unwrap(), [200]);
    store.load(kind, &["5", "6"]).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn leases_blobs_and_tombstones_are_found_by_index() {
    let sandbox = Sandbox::new().await;
    let store = sandbox.store().await;
    sandbox.execute(FILL).await;
    let fill = "
        ALTER TABLE lifecycle_blobs SET (autovacuum_enabled = false);
        INSERT INTO lifecycle_blobs SELECT kind, id, sha256(''), '' FROM lifecycle_operations;
        INSERT INTO lifecycle_operations (kind, id, version, purged_at)
        SELECT 'export', 'gone-' || n, 2, now() FROM generate_series(1, 20000) n";
    sandbox.execute(fill).await;

    let analyze = "ANALYZE lifecycle_operations, lifecycle_outbox, lifecycle_blobs";
    for statistics in ["SELECT 'none'", analyze] {
        sandbox.execute(statistics).await;
        for mode in ["force_custom_plan", "force_generic_plan"] {
            let pool = sandbox.pool_with(&[("plan_cache_mode", mode)]);
            let mut transaction = pool.begin().await.unwrap();
            let inside = PostgresTransaction::new(&store, &mut transaction);
            use_the_queue_and_the_tombstones(&inside).await;
            drop(inside);
            let rows = rows_read(&mut transaction).await;
            assert!((50..400).contains(&rows), "{rows} rows read: {statistics}, {mode}");
            transaction.rollback().await.unwrap();
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn rows_asleep_and_other_recounts_are_not_read() {
    let sandbox = Sandbox::new().await;
    let store = sandbox.store().await;
    sandbox.execute(FILL).await;
    let fill = "
        ALTER TABLE lifecycle_recounts SET (autovacuum_enabled = false);
        INSERT INTO lifecycle_recounts (kind, id) SELECT kind, 'parent' FROM lifecycle_operations;
        TRUNCATE lifecycle_outbox;
        INSERT INTO lifecycle_outbox (kind, id, number, bytes, retry_at, asleep_until)
        SELECT 'export', n, 1, '', until, CASE WHEN n % 4000 <> 1 THEN until END
        FROM generate_series(1, 20000) n,
            LATERAL (SELECT now() + (n % 4000 <> 0)::int4 * interval '1 hour') AS delay (until)";
    sandbox.execute(fill).await;

    for statistics in ["SELECT 'none'", "ANALYZE lifecycle_outbox, lifecycle_recounts"] {
        sandbox.execute(statistics).await;
        for mode in ["force_custom_plan", "force_generic_plan"] {
            let pool = sandbox.pool_with(&[("plan_cache_mode", mode)]);
            let mut transaction = pool.begin().await.unwrap();
            let inside = PostgresTransaction::new(&store, &mut transaction);
            let mut sender = Sender::new(Timestamp::now(), Timestamp::MAX);
            assert_eq!(sender.advance(inside.lease("export", &sender, 99).await.unwrap()).len(), 5);
            let page = inside.recounts("export", Some(("parent", 9000)), 10).await.unwrap();
            let page: Vec<_> = page.iter().map(|(id, number)| (id.as_str(), *number)).collect();
            inside.clear_recounts("export", &page).await.unwrap();
            drop(inside);
            let rows = rows_read(&mut transaction).await;
            assert!((30..200).contains(&rows), "{rows} rows read: {statistics}, {mode}");
            transaction.rollback().await.unwrap();
        }
    }
}
