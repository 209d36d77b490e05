//! The servers that `scripts/with-mysql` and `scripts/with-redis` start.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::{env, process::Command, sync::Arc};

use lifecycle_core::store::FullStore;
use lifecycle_mysql::MySqlStore;
use lifecycle_redis::{RedisStore, redis};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, MySqlPool};
use tokio::sync::{Mutex, MutexGuard};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    MySql,
    Redis,
}

impl Server {
    /// The URL of an empty database that no other test uses.
    pub async fn new_database(self) -> String {
        self.new_database_at(&self.variable("URL")).await
    }

    async fn new_database_at(self, server: &str) -> String {
        match self {
            Self::MySql => {
                let suffix = format!("_{:016x}", fastrand::u64(..));
                let create =
                    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE lifecycle{suffix}")));
                create.execute(&mut MySqlConnection::connect(server).await.unwrap()).await.unwrap();
                format!("{server}{suffix}")
            }
            Self::Redis => {
                let mut connection = redis::Client::open(server).unwrap().get_connection().unwrap();
                let number: u32 =
                    redis::cmd("INCR").arg("databases").query(&mut connection).unwrap();
                format!("{server}/{number}")
            }
        }
    }

    pub async fn open(self, url: &str) -> Arc<dyn FullStore> {
        match self {
            Self::MySql => {
                Arc::new(MySqlStore::open(MySqlPool::connect(url).await.unwrap()).await.unwrap())
            }
            Self::Redis => {
                Arc::new(RedisStore::open(redis::Client::open(url).unwrap()).await.unwrap())
            }
        }
    }

    pub async fn new_store(self) -> Arc<dyn FullStore> {
        self.open(&self.new_database().await).await
    }

    /// Waits until no other test has the second server, and starts it with these options.
    pub async fn spare(self, options: &[&str]) -> Spare {
        static TURNS: [Mutex<()>; 2] = [const { Mutex::const_new(()) }; 2];
        let spare = Spare { server: self, _turn: TURNS[self as usize].lock().await };
        spare.start(options);
        spare
    }

    fn variable(self, name: &str) -> String {
        let server = format!("{self:?}").to_lowercase();
        let name = format!("LIFECYCLE_{}_{name}", server.to_uppercase());
        env::var(&name).unwrap_or_else(|_| panic!("{name} is not set: run scripts/with-{server}"))
    }
}

/// A server that a test may set up as it likes, and kill.
pub struct Spare {
    server: Server,
    _turn: MutexGuard<'static, ()>,
}

impl Spare {
    pub fn url(&self) -> String {
        self.server.variable("SPARE_URL")
    }

    pub async fn new_database(&self) -> String {
        self.server.new_database_at(&self.url()).await
    }

    pub fn start(&self, options: &[&str]) {
        assert!(self.control("start", options), "the spare server did not start");
    }

    /// Sends it SIGKILL.
    pub fn kill(&self) {
        assert!(self.control("kill", &[]), "the spare server did not stop");
    }

    fn control(&self, action: &str, options: &[&str]) -> bool {
        let status =
            Command::new(self.server.variable("SPARE_CTL")).arg(action).args(options).status();
        status.is_ok_and(|status| status.success())
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        self.control("kill", &[]);
    }
}
