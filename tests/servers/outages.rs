//! Lost connections, dropped calls and killed servers, on both servers.

use std::{sync::Arc, time::Duration};

use lifecycle_core::{By, ErrorKind, State, StoreFault, Tracker};
use lifecycle_mysql::MySqlStore;
use lifecycle_redis::{RedisOptions, redis::Client};
use sqlx::mysql::MySqlPoolOptions;

use crate::{
    proxy::{Cut, Proxy},
    servers::Server,
    support::{AnyStore, Export, Exports, dropped_at, eventually, kind, running},
};

macro_rules! on_both_servers {
    ($($name:ident),+ $(,)?) => {
        mod on_mysql {
            $(#[tokio::test]
            #[ignore = "needs MySQL: run scripts/with-mysql"]
            async fn $name() { super::$name(super::Server::MySql).await })+
        }
        mod on_redis {
            $(#[tokio::test]
            #[ignore = "needs Redis: run scripts/with-redis"]
            async fn $name() { super::$name(super::Server::Redis).await })+
        }
    };
}

on_both_servers!(
    a_write_that_is_cut_off_may_have_committed_and_is_repeated_safely,
    a_silent_connection_is_replaced,
    a_dropped_write_is_whole_or_absent_and_harms_no_later_call,
    a_killed_server_keeps_what_it_acknowledged_and_is_found_again,
);

/// Text that is only in the request that commits.
fn committing(server: Server) -> &'static str {
    match server {
        Server::MySql => "wait_timeout; COMMIT",
        Server::Redis => "\r\nsome\r\n",
    }
}

/// With one connection, nothing works again unless a spoilt one is given up.
async fn on_one_connection(server: Server, url: &str, time_limit: Duration) -> Exports {
    let store: AnyStore = match server {
        Server::MySql => {
            let pool = MySqlPoolOptions::new().max_connections(1).connect_lazy(url).unwrap();
            Arc::new(MySqlStore::open(pool).await.unwrap().with_time_limit(time_limit))
        }
        Server::Redis => {
            let options = RedisOptions::new().time_limit(time_limit);
            Arc::new(options.open(Client::open(url).unwrap()).await.unwrap())
        }
    };
    Tracker::new(store)
}

const PATIENT: Duration = Duration::from_secs(60);

async fn a_write_that_is_cut_off_may_have_committed_and_is_repeated_safely(server: Server) {
    let proxy = Proxy::to(&server.new_database().await).await;
    let exports = on_one_connection(server, &proxy.url, PATIENT).await;
    for (id, cut, state) in
        [("a", Cut::Request, State::Running), ("b", Cut::Answer, State::Completed)]
    {
        running(&exports, id).await;
        let by = || By::new("worker-1").event("done");
        let complete = async || exports.update(id, |op| op.complete("a.csv".into(), by())).await;
        proxy.cut_at(committing(server), cut);
        assert_eq!(kind(complete().await), ErrorKind::MaybeCommitted(StoreFault::Disconnected));
        eventually(async || exports.get(id).await.unwrap().state() == state).await;

        complete().await.unwrap();
        let op = exports.get_with_history(id).await.unwrap();
        assert_eq!((op.state(), op.entry_count()), (State::Completed, 3));
    }
}

async fn a_silent_connection_is_replaced(server: Server) {
    let url = server.new_database().await;
    running(&Tracker::new(server.open(&url).await), "a").await;
    let proxy = Proxy::to(&url).await;
    let exports = on_one_connection(server, &proxy.url, Duration::from_secs(2)).await;

    proxy.cut_at(committing(server), Cut::Silence);
    let cancel = async || exports.update("a", |op| op.cancel("api")).await;
    assert_eq!(kind(cancel().await), ErrorKind::MaybeCommitted(StoreFault::TimedOut));
    assert!(proxy.has_cut());
    eventually(async || cancel().await.is_ok()).await;
}

async fn a_dropped_write_is_whole_or_absent_and_harms_no_later_call(server: Server) {
    let url = server.new_database().await;
    let exports = on_one_connection(server, &Proxy::to(&url).await.url, PATIENT).await;
    let other_host = Exports::new(server.open(&url).await);
    for waits in 1.. {
        let id = waits.to_string();
        running(&exports, &id).await;
        let answer = dropped_at(waits, exports.update(&id, |op| op.cancel("api"))).await;

        // This would be stuck in a transaction that the dropped call left open, or get its answer.
        exports.create(&format!("after-{id}"), &Export::default(), "api").await.unwrap();
        other_host.get(&format!("after-{id}")).await.unwrap();
        let op = other_host.get_with_history(&id).await.unwrap();
        let seen = (op.state(), op.history().count());
        assert!(matches!(seen, (State::Running, 2) | (State::Canceled, 3)), "{seen:?}");
        if let Some(answer) = answer {
            assert!(answer.is_ok() && waits > 2 && op.state() == State::Canceled);
            return;
        }
    }
}

async fn a_killed_server_keeps_what_it_acknowledged_and_is_found_again(server: Server) {
    let spare = server.spare(&[]).await;
    let exports = Exports::new(server.open(&spare.new_database().await).await);
    for id in ["a", "b"] {
        running(&exports, id).await;
        spare.kill();
        spare.start(&[]);
        assert_eq!(exports.get(id).await.unwrap().state(), State::Running);
        exports.update(id, |op| op.cancel("api")).await.unwrap();
    }
}
