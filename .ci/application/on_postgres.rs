//! An application on PostgreSQL, which scripts/check-packages builds and runs.

use std::env;

use lifecycle_core::{BoxError, Lifecycle, State, Tracker};
use lifecycle_postgres::PostgresStore;

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "export")]
struct Export;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let pool = sqlx::PgPool::connect(&env::var("LIFECYCLE_POSTGRES_URL")?).await?;
    let open = async || PostgresStore::open(pool.clone()).await.map(Tracker::<Export, _>::new);
    open().await?.create("export-42", &Export, "api").await?;
    open().await?.update("export-42", |op| op.start("worker-1")).await?;
    assert_eq!(open().await?.get("export-42").await?.state(), State::Running);
    Ok(())
}
