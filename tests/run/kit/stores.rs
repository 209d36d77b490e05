//! The kit's clock and crashes reach every store.

use lifecycle_core::{Delivery, Effect, Lifecycle, Registry, State, Tracker, testing};
use serde::{Deserialize, Serialize};

use super::{Calls, DAY, ID};
use crate::sites::Site;

const CHARGE: Effect<()> = Effect::new("charge");

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "trial", outbox)]
struct Trial;

async fn a_trial_is_charged_once_and_on_time(new_site: impl AsyncFn() -> Site) {
    let mut runs = 0;
    let ending = testing::crash_at_every_write(async |world| {
        runs += 1;
        let (site, calls) = (new_site().await, Calls::default());
        let application = async || {
            let (trials, mut registry) = (Tracker::new(site.store.clone()), Registry::new());
            let [bank, ledger, mail] = [(); 3].map(|()| calls.clone());
            registry
                .add(&trials)?
                .work(async move |work| {
                    work.sleep("trial", 14 * DAY).await?;
                    Ok(work.effect(&CHARGE, &(), async |_| Ok(_ = bank.make("charge"))).await?)
                })
                .probe(&CHARGE, async move |_| Ok(ledger.look_up("charge")))
                .deliver(Delivery::new(), move |_, entry| {
                    if entry.state() == State::Completed {
                        mail.make("receipt");
                    }
                    std::future::ready(Ok(()))
                });
            Ok((trials, registry))
        };
        let mut host = world.start(application).await?;
        host.request(async |trials| Ok(trials.create(ID, &Trial, "api").await?)).await?;
        host.advance(30 * DAY).await?;
        host.check_health().await?;
        let days = calls.seconds("charge").into_iter().map(|seconds| seconds / DAY.as_secs());
        Ok((Vec::from_iter(days), calls.names().contains(&"receipt")))
    });
    assert_eq!(ending.await.unwrap(), (vec![14], true));
    assert!(runs > 12, "only {runs} runs were made");
}

#[tokio::test]
async fn on_ordered_keys() {
    a_trial_is_charged_once_and_on_time(async || Site::ordered()).await;
}

#[tokio::test]
async fn on_sqlite() {
    a_trial_is_charged_once_and_on_time(Site::sqlite).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn on_postgres() {
    a_trial_is_charged_once_and_on_time(Site::postgres).await;
}

#[cfg(unix)]
mod servers {
    use crate::{servers::Server, sites::Site};

    async fn on(server: Server) {
        super::a_trial_is_charged_once_and_on_time(async || {
            let mut site = Site::memory();
            site.store = server.new_store().await;
            site
        })
        .await;
    }

    #[tokio::test]
    #[ignore = "needs MySQL: run scripts/with-mysql"]
    async fn on_mysql() {
        on(Server::MySql).await;
    }

    #[tokio::test]
    #[ignore = "needs Redis: run scripts/with-redis"]
    async fn on_redis() {
        on(Server::Redis).await;
    }
}
