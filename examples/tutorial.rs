//! The last step of `docs/tutorial.md`: a refund service with a worker, an approval and the console.

use std::time::Duration;

use axum::{
    Extension, Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::put,
};
use lifecycle_console::{Console, Operator};
use lifecycle_core::{
    BoxError, Effect, ErrorKind, Lifecycle, Registry, Search, Status, Stop, Tracker, Work,
};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", output = String)]
struct Refund {
    cents: u64,
}

type Refunds = Tracker<Refund, SqliteStore>;

impl Refund {
    fn question(&self) -> String {
        format!("Refund {} cents?", self.cents)
    }
}

const PAY: Effect<String> = Effect::new("pay").needs_approval();

async fn refund(work: Work<'_, Refund, SqliteStore>) -> Result<String, Stop<Refund>> {
    let cents = work.approval(&PAY, work.job().cents, work.job().question()).await?;
    Ok(work.effect(&PAY, &cents, async |key| Ok(format!("receipt for {key}"))).await?)
}

async fn work_forever(refunds: &Refunds) {
    loop {
        match refunds.search(&Search::ready(), None, 20).await {
            Ok(ready) => {
                for op in ready.operations() {
                    let reply = refunds.run(op.id(), "worker-1", refund).await;
                    reply.error().inspect(|error| eprintln!("{error}"));
                }
            }
            Err(error) => eprintln!("{error}"),
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

async fn accept(
    State(refunds): State<Refunds>,
    Path(id): Path<String>,
    Json(job): Json<Refund>,
) -> Result<Json<Status>, (StatusCode, String)> {
    let created = refunds.create(&id, &job, "api").await.map_err(|error| match error.kind() {
        ErrorKind::Store(_) | ErrorKind::MaybeCommitted(_) => {
            (StatusCode::SERVICE_UNAVAILABLE, error.to_string())
        }
        _ => (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()),
    })?;
    if !created.operation().job().is_ok_and(|stored| stored.cents == job.cents) {
        return Err((StatusCode::CONFLICT, "another refund has this id".into()));
    }
    Ok(Json(created.operation().status(refunds.now())))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let refunds = Refunds::new(SqliteStore::open("refunds.db")?);
    let mut registry = Registry::new();
    registry.add(&refunds)?;

    // Put your own sign-in here. As it stands, whoever reaches the port can approve.
    let console = Console::new(&registry).router().layer(Extension(Operator::new("reviewer")));
    let app = Router::new()
        .route("/refunds/{id}", put(accept))
        .nest("/ops", console)
        .with_state(refunds.clone());
    let address = std::env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);

    let (every, never) = (Duration::from_secs(1), std::future::pending::<()>());
    tokio::select! {
        served = axum::serve(listener, app) => served?,
        () = work_forever(&refunds) => {}
        () = registry.run("upkeep", every, never, |error| eprintln!("{error}")) => {}
    }
    Ok(())
}
