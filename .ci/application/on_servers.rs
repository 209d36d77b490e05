//! An application on the server that its argument names, which scripts/check-packages builds and runs.

use std::{env, sync::Arc};

use lifecycle_core::{BoxError, Lifecycle, State, Tracker, store::FullStore};
use lifecycle_mysql::MySqlStore;
use lifecycle_postgres::PostgresStore;
use lifecycle_redis::{RedisStore, redis};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "export")]
struct Export;

async fn open(server: &str) -> Result<Tracker<Export, Arc<dyn FullStore>>, BoxError> {
    let url = env::var(format!("LIFECYCLE_{}_URL", server.to_uppercase()))?;
    let store: Arc<dyn FullStore> = match server {
        "postgres" => Arc::new(PostgresStore::open(sqlx::PgPool::connect(&url).await?).await?),
        "mysql" => Arc::new(MySqlStore::open(sqlx::MySqlPool::connect(&url).await?).await?),
        "redis" => Arc::new(RedisStore::open(redis::Client::open(url)?).await?),
        _ => return Err(format!("there is no store for {server:?}").into()),
    };
    Ok(Tracker::new(store))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let server = env::args().nth(1).ok_or("name a server: postgres, mysql or redis")?;
    open(&server).await?.create("export-42", &Export, "api").await?;
    open(&server).await?.update("export-42", |op| op.start("worker-1")).await?;
    assert_eq!(open(&server).await?.get("export-42").await?.state(), State::Running);
    Ok(())
}
