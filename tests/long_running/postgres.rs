//! Every scenario again, each in a schema of its own.

use lifecycle_postgres::PostgresStore;
use sqlx::{
    AssertSqlSafe, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::{
    answers, approvals, backoff, callbacks, cancel, claims, clocks, deadlines, defaults, effects,
    failures, limits_on_work, place::Stored, progress, questions, refresh, storage, stragglers,
    sweep_cost, unknown, waiting,
};

#[test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
fn every_scenario_passes() {
    let url = std::env::var("LIFECYCLE_POSTGRES_URL").expect("run under scripts/with-postgres");
    let server: PgConnectOptions = url.parse().unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let admin = runtime.block_on(PgPool::connect_with(server.clone())).unwrap();
    let execute =
        |sql| runtime.block_on(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&admin)).unwrap();

    let scenarios = [
        approvals::SCENARIOS,
        answers::SCENARIOS,
        cancel::SCENARIOS,
        clocks::SCENARIOS,
        effects::late_answers::SCENARIOS,
        storage::hanging::SCENARIOS,
        storage::large_values::SCENARIOS,
        storage::outbox::SCENARIOS,
        storage::repair::SCENARIOS,
        storage::steps::SCENARIOS,
        storage::turns::SCENARIOS,
        storage::upkeep::SCENARIOS,
        stragglers::SCENARIOS,
        claims::SCENARIOS,
        deadlines::SCENARIOS,
        defaults::asking::SCENARIOS,
        defaults::money::SCENARIOS,
        defaults::people::SCENARIOS,
        defaults::retries::SCENARIOS,
        defaults::silence::SCENARIOS,
        effects::ledger::SCENARIOS,
        effects::one_call::SCENARIOS,
        effects::overlap::SCENARIOS,
        effects::undos::SCENARIOS,
        progress::SCENARIOS,
        sweep_cost::SCENARIOS,
        unknown::SCENARIOS,
        waiting::SCENARIOS,
        backoff::SCENARIOS,
        callbacks::SCENARIOS,
        effects::new_keys::SCENARIOS,
        effects::recurring_ids::SCENARIOS,
        failures::SCENARIOS,
        limits_on_work::SCENARIOS,
        questions::SCENARIOS,
        crate::quorums::SCENARIOS,
        refresh::SCENARIOS,
    ];
    let schema = format!("long_running_{}", std::process::id());
    for (name, scenario) in scenarios.concat() {
        println!("{name}");
        execute(format!("CREATE SCHEMA {schema}"));
        let options = server.clone().options([("search_path", &schema)]);
        let pool = PgPoolOptions::new().connect_lazy_with(options);
        scenario(&Stored::new(runtime.block_on(PostgresStore::open(pool.clone())).unwrap()));
        runtime.block_on(pool.close());
        execute(format!("DROP SCHEMA {schema} CASCADE"));
    }
}
