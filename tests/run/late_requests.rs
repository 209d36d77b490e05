//! A fleet of registries pays through a provider that does not deduplicate, and at which a request may
//! land after its worker has timed out or died, or never.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{self, Command},
    time::Duration,
};

use lifecycle_core::{
    Action, BoxError, Effect, EffectError, EffectOutcome, IdempotencyKey, Lifecycle, Registry,
    State, Stop, Timestamp, Tracker, Waited, Work,
};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, PgPool};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};

use crate::{
    fleet,
    sites::{self, AnyStore, Site},
};

/// These tell a copy of this program to be a worker.
const STORE: &str = "LATE_REQUESTS_STORE";
const PROVIDER: &str = "LATE_REQUESTS_PROVIDER";

const PAYMENTS: u64 = 120;
const CLIENT_TIMEOUT: Duration = Duration::from_millis(400);
const PAY: Effect<String> = Effect::new("pay").takes_up_to(Duration::from_secs(3));

/// A dead worker is noticed well before its request has had its time.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "payment", output = String, max_retries = 100)]
#[lifecycle(backoff(initial = 50ms, max = 200ms), deadlines(silence = 1s))]
struct Payment {
    /// How long after the effect begins its request lands.
    lands_after_millis: u64,
    is_lost_at_first: bool,
}

/// Keeps each request as an empty file, which no kill can leave half made.
#[derive(Clone)]
struct Provider(PathBuf);

impl Provider {
    fn accept(&self, key: &IdempotencyKey, lands_at: Timestamp) -> std::io::Result<String> {
        let receipt = format!("{key} {} {}", lands_at.unix_micros(), process::id());
        File::create_new(self.0.join(&receipt)).map(|_| receipt)
    }

    fn receipts(&self) -> Vec<String> {
        let files = fs::read_dir(&self.0).unwrap();
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// Knows nothing of a request that is still on its way.
    async fn find(self, key: IdempotencyKey) -> Result<EffectOutcome<String>, BoxError> {
        let now = Timestamp::now().unix_micros();
        let found = self.receipts().into_iter().find(|receipt| {
            let lands_at: i64 = receipt.split(' ').nth(1).unwrap().parse().unwrap();
            receipt.starts_with(key.as_str()) && lands_at <= now
        });
        Ok(found.map_or(EffectOutcome::Failed, EffectOutcome::Succeeded))
    }
}

async fn pay(work: Work<'_, Payment, AnyStore>, to: Provider) -> Result<String, Stop<Payment>> {
    let flight = Duration::from_millis(work.job().lands_after_millis);
    let lands_at = Timestamp::now() + flight;
    let is_lost = work.job().is_lost_at_first && work.operation().attempt() == 1;
    let request = async |key| {
        if is_lost {
            std::future::pending::<()>().await;
        }
        let receipt = to.accept(&key, lands_at)?;
        sleep(flight).await;
        Ok::<_, EffectError>(receipt)
    };
    Ok(work.effect(&PAY, &(), |key| async { timeout(CLIENT_TIMEOUT, request(key)).await? }).await?)
}

fn ids() -> impl Iterator<Item = String> {
    (1..=PAYMENTS).map(|number| format!("payment-{number}"))
}

async fn be_a_worker(address: &str, provider: Provider) {
    let mut termination = signal(SignalKind::terminate()).unwrap();
    let (payments, probed) = (Tracker::new(sites::open(address).await), provider.clone());
    let mut registry = Registry::new();
    let duties = registry.add(&payments).unwrap().concurrency(4);
    duties.work(|work| pay(work, provider)).probe(&PAY, |key| probed.find(key));

    let all_end = async {
        for id in ids() {
            while !matches!(payments.wait(&id, Duration::from_secs(5)).await, Ok(Waited::Done(_))) {
                sleep(Duration::from_millis(100)).await;
            }
        }
    };
    let stop = async {
        tokio::select! {
            _ = termination.recv() => {}
            () = all_end => {}
        }
    };
    println!("working on payments");
    // All go by one name, so that nothing can tell them apart by it.
    registry.run("worker", Duration::from_millis(100), stop, |error| eprintln!("{error}")).await;
}

fn worker(address: &str, provider: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "late_requests::each_lands_once_on_sqlite", "--nocapture"]);
    command.env(STORE, address).env(PROVIDER, provider);
    command
}

/// Takes any address that [`sites::open`] does.
pub async fn each_lands_once(address: &str, seed: u64) {
    let (payments, folder) =
        (Tracker::new(sites::open(address).await), tempfile::tempdir().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    for id in ids() {
        let is_late = random.u8(..4) == 0;
        let lands_after_millis = random.u64(if is_late { 1000..2900 } else { 0..350 });
        let payment = Payment { lands_after_millis, is_lost_at_first: random.u8(..8) == 0 };
        payments.create(&id, &payment, "api").await.unwrap();
    }

    let provider = Provider(folder.path().into());
    fleet::run(seed, || worker(address, &provider.0), || provider.receipts().len() as u64);

    let (receipts, mut probed_after_a_death) = (provider.receipts(), 0);
    for id in ids() {
        let op = payments.get_with_history(&id).await.unwrap();
        assert_eq!(op.state(), State::Completed, "{op}");
        let key = op.idempotency_key(PAY.name());
        let landed = Vec::from_iter(receipts.iter().filter(|it| it.starts_with(key.as_str())));
        assert_eq!(landed, [&op.effect_result(&PAY).unwrap().unwrap()], "{op}");
        let has = |action| op.history().any(|entry| entry.action() == action);
        probed_after_a_death += u32::from(has(Action::Silence) && has(Action::ReconcileEffect));
    }
    assert_eq!(receipts.len() as u64, PAYMENTS);
    assert!(probed_after_a_death > 0, "no blow fell on a payment");
}

#[tokio::test]
async fn each_lands_once_on_sqlite() {
    match env::var(STORE).ok().zip(env::var_os(PROVIDER)) {
        Some((address, provider)) => be_a_worker(&address, Provider(provider.into())).await,
        None => each_lands_once(&Site::sqlite().await.address, 1).await,
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn each_lands_once_on_postgres() {
    each_lands_once(&Site::postgres().await.address, 2).await;
}

#[tokio::test]
#[ignore = "needs PgBouncer 1.21 or later: run scripts/with-pgbouncer"]
async fn each_lands_once_through_pgbouncer() {
    let url = |variable| env::var(variable).expect("run scripts/with-pgbouncer");
    // PgBouncer would refuse a search path, so this takes a whole database.
    let name = format!("payments_{:x}", fastrand::u64(..));
    let server = PgPool::connect(&url("LIFECYCLE_POSTGRES_URL")).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&server).await.unwrap();
    let pooler = url("LIFECYCLE_PGBOUNCER_URL");
    each_lands_once(&format!("{}/{name}", pooler.rsplit_once('/').unwrap().0), 3).await;
}
