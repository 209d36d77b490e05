//! A host that scripts/check-old-host builds twice: on the release's libraries, and on today's.
//!
//! It answers each line of stdin with a line of JSON, so that one process can outlive a migration.
//! Outside the feature `today`, it may use only what release 0.1.0 has.

use std::{io, sync::Arc, time::Duration};

use lifecycle_core::{
    BoxError, Decision, Digest, Entry, Error, Lifecycle, ManualClock, Pause, PauseReason, Snapshot,
    Timestamp, Tracker, store::FullStore,
};
use lifecycle_postgres::{PostgresStore, sqlx::PgPool};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", checkpoint = String, edits = u64, max_retries = 3)]
struct Export {
    text: String,
}

type Exports = Tracker<Export, Arc<dyn FullStore>>;

#[derive(Deserialize)]
struct Request {
    command: Command,
    #[serde(default)]
    id: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    amount: u64,
    /// How many seconds fast this host's clock is.
    #[serde(default)]
    ahead: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    Create,
    Annotate,
    Claim,
    Checkpoint,
    Complete,
    Ask,
    Edit,
    Pause,
    Sweep,
    Purge,
    Deliver,
    Read,
    #[cfg(feature = "today")]
    RetryAfter,
}

async fn open(place: &str) -> Result<Exports, BoxError> {
    let store: Arc<dyn FullStore> = if place.starts_with("postgres://") {
        Arc::new(PostgresStore::open(PgPool::connect(place).await?).await?)
    } else {
        Arc::new(SqliteStore::open(place)?)
    };
    Ok(Tracker::new(store).with_outbox())
}

// Field by field, because `Debug` may differ between releases.
fn describe_entry(entry: &Entry) -> Value {
    json!({
        "number": entry.number(),
        "at": entry.at().unix_micros(),
        "action": entry.action().to_string(),
        "from": entry.previous_state().map(|state| state.to_string()),
        "state": entry.state().to_string(),
        "is_move": entry.is_move(),
        "actor": entry.actor(),
        "attempt": entry.attempt(),
        "text": entry.text(),
    })
}

async fn describe(exports: &Exports, id: &str) -> Result<Value, Error> {
    let op = exports.get(id).await?;
    let history = exports.get_with_history(id).await?;
    Ok(json!({
        "job": op.job()?.text,
        "state": op.state().to_string(),
        "attempt": op.attempt(),
        "version": op.version(),
        "entries": op.entry_count(),
        "changed_at": op.changed_at().unix_micros(),
        "updated_at": op.updated_at().unix_micros(),
        "progress": op.progress()?,
        "edits": op.edits()?,
        "answer": op.answer().map(|answer| format!("{:?}", answer.resolution())),
        "history": history.history().map(|entry| describe_entry(&entry)).collect::<Vec<_>>(),
    }))
}

async fn deliver(exports: &Exports) -> Result<Value, Error> {
    let mut sent = Vec::new();
    let send = |id, entry| {
        sent.push((id, describe_entry(&entry)));
        async { Ok(()) }
    };
    let tally = exports.deliver(send).await?;
    Ok(json!({ "sent": sent, "failures": describe_failures(tally.failures()) }))
}

fn describe_failures(failures: &[(String, Error)]) -> Value {
    failures.iter().map(|(id, error)| (id, format!("{:?}", error.kind()))).collect()
}

async fn update<T>(
    exports: &Exports,
    id: &str,
    change: impl FnMut(&mut Snapshot<Export>) -> Result<T, Error>,
) -> Result<Value, Error> {
    exports.update(id, change).await.map(|_| Value::Null)
}

async fn run(exports: &Exports, by: &str, request: Request) -> Result<Value, Error> {
    let Request { command, id, text, amount, ahead } = request;
    let clock = ManualClock::new(Timestamp::now() + Duration::from_secs(ahead));
    // A tracker that is given a clock works differently, so most commands run without one.
    let exports = if ahead == 0 { exports } else { &exports.clone().with_clock(clock) };
    let (id, wait) = (id.as_str(), Duration::from_secs(amount));
    match command {
        Command::Create => exports.create(id, &Export { text }, by).await.map(|_| Value::Null),
        Command::Annotate => update(exports, id, |op| op.annotate(&text, by)).await,
        Command::Claim => Ok(exports.claim(id, by).await?.into_value().claimed().is_some().into()),
        Command::Checkpoint => update(exports, id, |op| op.checkpoint(&text, by)).await,
        Command::Complete => update(exports, id, |op| op.complete((), by)).await,
        Command::Ask => {
            let question = Pause::approval().digest(Digest::of(&amount)?);
            update(exports, id, |op| op.pause(question.clone(), by)).await
        }
        Command::Edit => {
            let op = exports.get(id).await?;
            let shown = op.pending_pause().ok_or_else(|| Error::application("nothing is asked"))?;
            let decision = Decision::approve(shown.id()).digest(shown.digest()).edits(amount);
            update(exports, id, |op| op.decide(&decision, by)).await
        }
        Command::Pause => {
            let pause = Pause::new(PauseReason::RateLimit).timeout(wait);
            update(exports, id, |op| op.pause(pause.clone(), by)).await
        }
        Command::Sweep => Ok(describe_failures(exports.sweep(by).await?.failures())),
        Command::Purge => exports.purge(id).await.map(|()| Value::Null),
        Command::Deliver => deliver(exports).await,
        Command::Read => describe(exports, id).await,
        #[cfg(feature = "today")]
        Command::RetryAfter => update(exports, id, |op| op.retry_after(wait, by)).await,
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let name = std::env::args().nth(1).ok_or("give the host's name")?;
    let mut lines = io::stdin().lines();
    // The database comes on stdin, so that the script chooses the moment of the migration.
    let place: String = serde_json::from_str(&lines.next().ok_or("give a database")??)?;
    let exports = open(&place).await?;
    println!("{}", json!({ "ok": null }));
    for line in lines {
        let answer = match run(&exports, &name, serde_json::from_str(&line?)?).await {
            Ok(value) => json!({ "ok": value }),
            Err(error) => {
                json!({ "error": format!("{:?}", error.kind()), "message": error.to_string() })
            }
        };
        println!("{answer}");
    }
    Ok(())
}
