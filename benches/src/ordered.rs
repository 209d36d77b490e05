//! What the store on an ordered database costs, against that database alone and as it grows.

use std::path::Path;

use lifecycle_core::{
    Tracker,
    store::{OrderedStore, Query},
};
use lifecycle_redis::redis;
use redb::{Database, TableDefinition};
use sqlx::MySqlPool;
use tokio::runtime::Runtime;

use crate::{
    measure::{Result, Row, Target, Unit, medians, per_second},
    redb_adapter::Redb,
    scale::{Pair, Sizes},
    servers::Server,
    workload::{Export, WORKER, id, runtime, seed, toggle},
};

const SIZES: Sizes =
    Sizes { large: 500_000, small: 50_000, large_name: "500,000", small_name: "ours at 50,000" };

/// How many operations the transitions are spread over.
const MOVERS: usize = 1000;
/// What a hand-written status column and its log line might take.
const ROW: &[u8] = &[b'r'; 100];
const LINE: &[u8] = &[b'l'; 60];

/// Measures one database. `open` gives an empty store each time. `bare` is given an id and a
/// number, and durably writes [`ROW`] under the one and [`LINE`] under both, without this library.
fn measure<S: Query>(
    name: &'static str,
    runtime: &Runtime,
    open: impl Fn() -> Result<S>,
    bare: impl AsyncFn(&str, u64) -> Result<()>,
) -> Result<Vec<Row>> {
    let seeded = |size| -> Result<_> {
        let tracker = Tracker::new(open()?);
        runtime.block_on(seed(&tracker, 0..size))?;
        Ok(tracker)
    };
    let mut rows = vec![transition(name, runtime, &seeded(MOVERS)?, bare)?];
    let (large, small) = (seeded(SIZES.large)?, seeded(SIZES.small)?);
    let pair = Pair { name, runtime, sizes: SIZES, large, small };
    rows.extend([pair.long_history()?, pair.sweep()?]);
    rows.extend(pair.searches()?);
    Ok(rows)
}

fn transition(
    name: &str,
    runtime: &Runtime,
    tracker: &Tracker<Export, impl Query>,
    bare: impl AsyncFn(&str, u64) -> Result<()>,
) -> Result<Row> {
    const MOVES: usize = 200;
    let any = || id(fastrand::usize(..MOVERS));
    let mut ours = || {
        per_second(MOVES, || {
            runtime.block_on(async {
                for _ in 0..MOVES {
                    tracker.update(&any(), |op| toggle(op, WORKER)).await?;
                }
                Ok(())
            })
        })
    };
    let mut number = 0;
    let mut theirs = || {
        per_second(MOVES, || {
            runtime.block_on(async {
                for _ in 0..MOVES {
                    number += 1;
                    bare(&any(), number).await?;
                }
                Ok(())
            })
        })
    };
    let [ours, theirs] = medians(9, [&mut ours, &mut theirs])?;
    let baseline = ("a bare row and log line", theirs);
    Ok(Row::new(
        format!("{name}: transition"),
        Unit::PerSecond,
        ours,
        baseline,
        Target::AtLeast(0.5),
    ))
}

fn on_redb(runtime: &Runtime, folder: &Path) -> Result<Vec<Row>> {
    const ROWS: TableDefinition<&str, &[u8]> = TableDefinition::new("rows");
    const LOG: TableDefinition<(&str, u64), &[u8]> = TableDefinition::new("log");
    let new_file = || folder.join(format!("{:x}.redb", fastrand::u64(..)));
    let database = Database::create(new_file())?;
    let bare = async |id: &str, number: u64| {
        let transaction = database.begin_write()?;
        transaction.open_table(ROWS)?.insert(id, ROW)?;
        transaction.open_table(LOG)?.insert((id, number), LINE)?;
        Ok(transaction.commit()?)
    };
    measure("redb", runtime, || Ok(OrderedStore::new(Redb::open(new_file())?)), bare)
}

fn on_mysql(runtime: &Runtime) -> Result<Vec<Row>> {
    const TABLES: &str = "CREATE TABLE jobs (id VARBINARY(64) PRIMARY KEY, status BLOB);
        CREATE TABLE log (id VARBINARY(64), number BIGINT UNSIGNED, line BLOB, PRIMARY KEY (id, number))";
    let url = runtime.block_on(Server::MySql.new_database());
    let pool = runtime.block_on(MySqlPool::connect(&url))?;
    runtime.block_on(sqlx::raw_sql(TABLES).execute(&pool))?;
    let bare = async |id: &str, number: u64| {
        let mut transaction = pool.begin().await?;
        let row = sqlx::query("REPLACE INTO jobs VALUES (?, ?)").bind(id).bind(ROW);
        row.execute(&mut *transaction).await?;
        let line = sqlx::query("INSERT INTO log VALUES (?, ?, ?)").bind(id).bind(number).bind(LINE);
        line.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    };
    measure("MariaDB", runtime, || Ok(runtime.block_on(Server::MySql.new_store())), bare)
}

fn on_redis(runtime: &Runtime) -> Result<Vec<Row>> {
    let client = redis::Client::open(runtime.block_on(Server::Redis.new_database()))?;
    let connection = runtime.block_on(client.get_multiplexed_async_connection())?;
    let bare = async |id: &str, _number: u64| {
        let mut both = redis::pipe();
        both.atomic().hset("jobs", id, ROW).rpush(format!("log:{id}"), LINE);
        Ok(both.exec_async(&mut connection.clone()).await?)
    };
    measure("Redis", runtime, || Ok(runtime.block_on(Server::Redis.new_store())), bare)
}

pub fn run() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let mut rows = on_redb(&runtime, tempfile::tempdir()?.path())?;
    rows.extend(on_mysql(&runtime)?);
    rows.extend(on_redis(&runtime)?);
    Ok(rows)
}
