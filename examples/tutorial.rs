//! The last step of `docs/guide/tutorial.md`: a refund service with an approval, recovery and the console.

use std::{fs::File, io::Write, time::Duration};

use axum::{
    Extension, Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::put,
};
use lifecycle_console::{Console, Operator};
use lifecycle_core::{
    BoxError, Effect, EffectError, EffectOutcome, ErrorKind, IdempotencyKey, Lifecycle, Registry,
    Status, Stop, Tracker, Work,
};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", output = String, deadlines(silence = 5s))]
struct Refund {
    cents: u64,
}

type Refunds = Tracker<Refund, SqliteStore>;

impl Refund {
    fn question(&self) -> String {
        format!("Refund {} cents?", self.cents)
    }
}

const PAY: Effect<String> = Effect::new("pay").needs_approval().takes_up_to(Duration::from_secs(5));

async fn refund(work: Work<'_, Refund, SqliteStore>) -> Result<String, Stop<Refund>> {
    let cents = work.approval(&PAY, work.job().cents, work.job().question()).await?;
    Ok(work.effect(&PAY, &cents, |key| pay(key, cents)).await?)
}

/// Stands in for a provider, which pays at once and is slow to say so.
async fn pay(key: IdempotencyKey, cents: u64) -> Result<String, EffectError> {
    let mut payments = File::options().append(true).open("payments.log")?;
    payments.write_all(format!("{key} {cents}\n").as_bytes())?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    Ok(format!("receipt for {key}"))
}

async fn find_payment(key: IdempotencyKey) -> Result<EffectOutcome<String>, BoxError> {
    Ok(match std::fs::read_to_string("payments.log")?.contains(key.as_str()) {
        true => EffectOutcome::Succeeded(format!("receipt for {key}")),
        false => EffectOutcome::Failed,
    })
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
    File::options().create(true).append(true).open("payments.log")?;
    let refunds = Refunds::new(SqliteStore::open("refunds.db")?);
    let mut registry = Registry::new();
    registry.add(&refunds)?.work(refund).probe(&PAY, find_payment);

    // Put your own sign-in here. As it stands, whoever reaches the port can approve.
    let console = Console::new(&registry).router().layer(Extension(Operator::new("reviewer")));
    let app = Router::new()
        .route("/refunds/{id}", put(accept))
        .nest_service("/ops", console)
        .with_state(refunds.clone());
    let address = std::env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);

    let (every, shutdown) = (Duration::from_secs(1), tokio::signal::ctrl_c());
    tokio::select! {
        served = axum::serve(listener, app) => served?,
        () = registry.run("host-1", every, shutdown, |error| eprintln!("{error}")) => {}
    }
    Ok(())
}
