//! The trackers, and the calls that both the story and its sequel make.

use std::{io, process::ExitCode, sync::Mutex, time::Duration};

use clap::Parser;
use lifecycle_console::{Command, Console};
use lifecycle_core::{
    Decision, Effect, Error, ManualClock, Outcome, Registry, Report, Search, Snapshot, Timestamp,
    Tracker,
};
use serde_json::{Value, json};

use super::jobs::{Billing, Mishap, Run, Subscription, Trip};
use crate::fixtures::AnyStore;

pub struct Host {
    pub trips: Tracker<Trip, AnyStore>,
    pub subscriptions: Tracker<Subscription, AnyStore>,
    pub clock: ManualClock,
}

type Change<'a, J, T> = &'a dyn Fn(&mut Snapshot<J>) -> Result<T, Error>;

impl Host {
    pub fn new(store: AnyStore, now: Timestamp) -> Self {
        let clock = ManualClock::new(now);
        let trips = Tracker::new(store.clone()).with_clock(clock.clone());
        Self { trips, subscriptions: Tracker::new(store).with_clock(clock.clone()), clock }
    }

    pub fn now(&self) -> Timestamp {
        self.trips.now()
    }

    /// Changes a trip, a second later.
    pub async fn trip<T>(&self, id: &str, change: Change<'_, Trip, T>) -> Result<T, Error> {
        self.clock.advance(Duration::from_secs(1));
        Ok(self.trips.update(id, change).await?.into_value())
    }

    pub async fn subscription<T>(
        &self,
        id: &str,
        change: Change<'_, Subscription, T>,
    ) -> Result<T, Error> {
        Ok(self.subscriptions.update(id, change).await?.into_value())
    }

    /// Runs a trip's function once any short backoff is over, and gives the calls that it made.
    pub async fn run(&self, id: &str, mishaps: &[(&str, Mishap)]) -> Vec<String> {
        self.clock.advance(Duration::from_secs(10));
        let calls = Mutex::default();
        let function = |work| Box::pin(Run { work, mishaps, calls: &calls }.go());
        let _ = Box::pin(self.trips.run(id, "worker", function)).await;
        calls.into_inner().unwrap()
    }

    pub async fn undo(
        &self,
        id: &str,
        effect: &Effect<String>,
        mishap: Option<Mishap>,
    ) -> Result<(), Error> {
        let act = async |_| mishap.map_or(Ok(()), |it| Err(it.into()));
        self.trips.clean_up(id, &effect.undo(), &(), act, "upkeep").await
    }

    /// Says yes to the one question that is open.
    pub async fn approve(
        &self,
        id: &str,
        value: Option<Value>,
        by: &str,
    ) -> Result<Outcome, Error> {
        self.trip(id, &|op| {
            let pause = op.pending_pause().unwrap();
            let question = &pause.questions()[0];
            let yes = Decision::approve(pause.id()).question(question.name());
            let yes = yes.digest(question.digest());
            op.decide(value.iter().fold(yes, Decision::value), by)
        })
        .await
    }

    /// Answers all that a payout asks before its first wire.
    pub async fn clear_payout(&self, id: &str, cents: Option<Value>) -> Result<(), Error> {
        self.approve(id, Some(wishes()), "sales").await?;
        self.run(id, &[]).await;
        self.approve(id, cents.clone(), "finance").await?;
        self.approve(id, cents, "treasury").await.map(drop)
    }

    /// Runs an operator's command, and gives its complaints.
    pub async fn console(&self, line: &str) -> Result<String, Error> {
        #[derive(Parser)]
        struct Arguments {
            #[command(subcommand)]
            command: Command,
        }
        let line = format!("console {line} --actor operator --reason checked");
        let Arguments { command } = Arguments::parse_from(line.split(' '));
        let mut registry = Registry::new();
        registry.add(&self.trips)?;
        let (console, mut errors) = (Console::new(&registry), Vec::new());
        let code = console.run_with(command, io::empty(), io::sink(), &mut errors).await;
        assert_eq!(code == ExitCode::SUCCESS, errors.is_empty());
        Ok(String::from_utf8(errors).unwrap())
    }

    /// The ids that a search finds, in its order.
    pub async fn find(&self, search: Search) -> Result<Vec<String>, Error> {
        let page = self.trips.search(&search, None, 99).await?;
        assert!(page.unreadable().is_empty(), "{page:?}");
        Ok(page.operations().iter().map(|op| op.id().into()).collect())
    }
}

pub fn wishes() -> Value {
    json!({
        "name": "guest", "is_vegan": true, "kilos": 7.5, "floor": -1, "seats": ["Window"], "place": [3, 4],
    })
}

pub fn news(state: Billing, source: &'static str, at: Timestamp) -> Report<'static, Subscription> {
    Report::new(state, source).source(source).source_time(at)
}
