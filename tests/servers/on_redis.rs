//! The store on Redis or Valkey.

use std::{sync::Arc, time::Duration};

use lifecycle_core::{ErrorKind, StoreFault, conformance, store::Ordered};
use lifecycle_redis::{
    RedisOptions, RedisStore, Risk,
    redis::{self, Client, FromRedisValue},
};

use crate::{servers::Server, support::*};

const KEYS: &str = "{lifecycle:main}:keys";

fn client(url: &str) -> Client {
    Client::open(url).unwrap()
}

async fn open(url: &str) -> RedisStore {
    RedisStore::open(client(url)).await.unwrap()
}

async fn store() -> RedisStore {
    open(&Server::Redis.new_database().await).await
}

fn ask<T: FromRedisValue>(url: &str, command: &str) -> T {
    let words: Vec<_> = command.split(' ').collect();
    redis::cmd(words[0]).arg(&words[1..]).query(&mut client(url).get_connection().unwrap()).unwrap()
}

fn tell(url: &str, command: &str) {
    ask(url, command)
}

/// The URL for a new user with these rights.
fn user_with(url: &str, rights: &str) -> String {
    let secret = format!("{:032x}", fastrand::u128(..));
    tell(url, &format!("ACL SETUSER {secret} on >{secret} {rights}"));
    format!("redis://{secret}:{secret}@{}", url.split_once('@').unwrap().1)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn the_scripts_keep_the_ordered_contract() {
    let spawn = |task| drop(tokio::spawn(task));
    conformance::check_ordered(store().await.database(), spawn).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn the_store_conforms() {
    conforms(&store().await).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn races_end_well_on_either_protocol() {
    for query in ["", "?protocol=resp3"] {
        conforms_in_races(Arc::new(open(&(Server::Redis.new_database().await + query)).await))
            .await;
    }
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_large_value_is_kept() {
    keeps_the_largest_value(Arc::new(store().await)).await;
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn stores_with_other_names_and_other_keys_are_left_alone() {
    let url = Server::Redis.new_database().await;
    tell(&url, "SET session-1 open");
    running(&exports(open(&url).await), "a").await;
    let other = RedisOptions::new().name("other").open(client(&url)).await.unwrap();
    assert_eq!(kind(exports(other).get("a").await), ErrorKind::NotFound);

    let mut keys: Vec<String> = ask(&url, "KEYS *");
    keys.sort();
    assert_eq!(keys, ["session-1", KEYS, "{lifecycle:main}:values"]);
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_key_that_is_gone_or_not_ours_stops_every_call() {
    let url = Server::Redis.new_database().await;
    let database = open(&url).await.database();
    database.write(&[put(&["a"], "old")]).await.unwrap();

    tell(&url, &format!("DEL {KEYS}"));
    assert_fails(database.write(&[put(&["a"], "new")]).await, StoreFault::Corrupt, KEYS);
    tell(&url, &format!("SET {KEYS} text"));
    assert_fails(database.write(&[put(&["a"], "new")]).await, StoreFault::Foreign, "WRONGTYPE");
    assert_fails(RedisStore::open(client(&url)).await, StoreFault::Foreign, "WRONGTYPE");
    assert_eq!(ask::<String>(&url, "HGET {lifecycle:main}:values a"), "old");
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn the_documented_rights_are_enough_and_fewer_write_nothing() {
    let url = Server::Redis.new_database().await;
    let page = include_str!("../../docs/reference/databases.md");
    let rights =
        page.lines().find_map(|line| line.strip_prefix("ACL SETUSER app on >PASSWORD ")).unwrap();
    let exports = exports(open(&user_with(&url, rights)).await);
    running(&exports, "a").await;
    exports.update("a", |op| op.cancel("api")).await.unwrap();

    let database = open(&user_with(&url, &format!("{rights} -zadd"))).await.database();
    assert_fails(database.write(&[put(&["a"], "1")]).await, StoreFault::ReadOnly, "ZADD");
    assert_eq!(get(&database, "a").await, None);

    let secretive = client(&user_with(&url, &format!("{rights} -config")));
    assert_fails(RedisStore::open(secretive.clone()).await, StoreFault::Other, "does not tell");
    RedisOptions::new().accept(Risk::UnsyncedWrites).open(secretive).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn each_risk_is_refused_until_it_is_accepted() {
    for (risk, options) in [
        (Risk::Eviction, &["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"][..]),
        (Risk::UnsyncedWrites, &["--appendonly", "no"]),
        (Risk::UnsyncedWrites, &["--appendfsync", "everysec"]),
        (Risk::UnsyncedWrites, &["--no-appendfsync-on-rewrite", "yes"]),
    ] {
        let spare = Server::Redis.spare(options).await;
        let refusal = RedisStore::open(client(&spare.url())).await;
        assert_fails(refusal, StoreFault::Other, &format!("accept(Risk::{risk:?})"));
        let others = RedisOptions::new().accept(Risk::Failover);
        others.open(client(&spare.url())).await.unwrap_err();
        others.accept(risk).open(client(&spare.url())).await.unwrap();
    }
    // This evicts only keys that expire, and ours do not.
    let spare =
        Server::Redis.spare(&["--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru"]).await;
    open(&spare.url()).await;
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_replica_is_refused_and_so_is_a_primary_that_has_one() {
    let spare = Server::Redis.spare(&[]).await;
    let mut replica = client(&spare.url()).get_connection().unwrap();
    replica.send_packed_command(&redis::cmd("SYNC").get_packed_command()).unwrap();
    eventually(async || ask::<String>(&spare.url(), "INFO").contains("connected_slaves:1")).await;
    assert_fails(RedisStore::open(client(&spare.url())).await, StoreFault::Other, "Risk::Failover");
    let store =
        RedisOptions::new().accept(Risk::Failover).open(client(&spare.url())).await.unwrap();

    // It follows a primary that never answers.
    let primary = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    tell(&spare.url(), &format!("REPLICAOF 127.0.0.1 {}", primary.local_addr().unwrap().port()));
    assert_fails(
        store.database().write(&[put(&["a"], "1")]).await,
        StoreFault::ReadOnly,
        "replica",
    );
    assert_fails(exports(store).get("a").await, StoreFault::ReadOnly, "use its primary");
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_server_that_comes_back_unsafe_is_refused() {
    let spare = Server::Redis.spare(&[]).await;
    let exports = exports(open(&spare.new_database().await).await);
    running(&exports, "a").await;
    spare.kill();
    assert_eq!(kind(exports.get("a").await), ErrorKind::Store(StoreFault::Disconnected));
    spare.start(&["--appendonly", "no"]);
    assert_fails(exports.get("a").await, StoreFault::Other, "appendonly yes");
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_full_server_refuses_a_write_whole_and_still_reads() {
    let spare = Server::Redis.spare(&[]).await;
    let url = spare.new_database().await;
    let database = open(&url).await.database();
    database.write(&[put(&["a"], "old")]).await.unwrap();
    tell(&url, "CONFIG SET maxmemory 1");
    assert_fails(database.write(&[put(&["a", "b"], "new")]).await, StoreFault::Full, "maxmemory");
    assert_eq!(get(&database, "a").await.unwrap(), "old");
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_write_after_the_server_closed_an_idle_connection_succeeds() {
    let spare = Server::Redis.spare(&[]).await;
    let url = spare.new_database().await;
    let database = open(&url).await.database();
    tell(&url, "CLIENT KILL TYPE normal");
    tell(&url, "SCRIPT FLUSH");
    tokio::time::sleep(Duration::from_secs(1)).await;
    database.write(&[put(&["a"], "1")]).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn it_works_on_the_node_of_a_cluster_that_has_its_slot() {
    let folder = tempfile::tempdir().unwrap();
    let bus = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    let options = [
        "--cluster-enabled",
        "yes",
        "--cluster-port",
        &bus,
        "--dir",
        folder.path().to_str().unwrap(),
    ];
    let spare = Server::Redis.spare(&options).await;
    let url = spare.url();
    assert_fails(RedisStore::open(client(&url)).await, StoreFault::Disconnected, "slot");

    tell(&url, "CLUSTER ADDSLOTSRANGE 0 16383");
    eventually(async || ask::<String>(&url, "CLUSTER INFO").contains("cluster_state:ok")).await;
    running(&exports(open(&url).await), "a").await;
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn a_server_that_is_replaying_its_log_is_away_and_not_unsafe() {
    let spare = Arc::new(Server::Redis.spare(&[]).await);
    let (url, mut writes) = (spare.url(), redis::pipe());
    for _ in 0..10_000 {
        writes.incr("replayed", 1);
    }
    writes.exec(&mut client(&url).get_connection().unwrap()).unwrap();
    spare.kill();

    let slow = spare.clone();
    let started = tokio::task::spawn_blocking(move || slow.start(&["--key-load-delay", "200"]));
    let mut errors = Vec::new();
    eventually(async || RedisStore::open(client(&url)).await.map_err(|it| errors.push(it)).is_ok())
        .await;
    started.await.unwrap();
    assert!(errors.iter().all(|it| it.kind() != ErrorKind::Store(StoreFault::Other)), "{errors:?}");
    let loading = errors.into_iter().find(|it| it.to_string().contains("still loading"));
    assert_eq!(loading.unwrap().kind(), ErrorKind::Store(StoreFault::Disconnected));
}
