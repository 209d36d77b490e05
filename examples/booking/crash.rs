//! Aborting the process on either side of a call or a commit. A real program has none of this.

use lifecycle_core::{
    Action,
    store::{Commit, Committed, FullStore, LogRow, StoreFuture},
};
use lifecycle_sqlite::SqliteStore;

use super::trouble::Trouble;
use crate::wrapper::{Wrapper, impl_store};

/// The points of a run that begins with nothing, in the order that it first reaches them.
pub fn points(trouble: Trouble) -> Vec<String> {
    let effect = |name| ["intent", "call", "result"].map(|part| format!("{name}-{part}"));
    let mut steps = vec!["create".into(), "claim".into()];
    steps.extend(["reserve", "charge"].into_iter().flat_map(effect));
    match trouble {
        Trouble::Cancel => steps.push("cancel-request".into()),
        _ => steps.extend(effect("ship")),
    }
    steps.extend((trouble == Trouble::Outage).then(|| "retry".into()));
    steps.push("ending".into());
    if trouble != Trouble::None {
        steps.extend(["refund", "unreserve"].into_iter().flat_map(effect));
    }
    steps.iter().flat_map(|step| [format!("before-{step}"), format!("after-{step}")]).collect()
}

#[derive(Clone)]
pub struct Crash(Option<String>);

impl Crash {
    pub fn at(point: Option<String>) -> Self {
        Self(point)
    }

    pub fn reach(&self, point: &str) {
        if self.0.as_deref() == Some(point) {
            println!("-- crash at {point} --");
            std::process::abort();
        }
    }
}

/// SQLite, with a point before and after each commit.
#[derive(Clone)]
pub struct CrashingStore {
    store: SqliteStore,
    crash: Crash,
}

impl CrashingStore {
    pub fn new(store: SqliteStore, crash: Crash) -> Self {
        Self { store, crash }
    }
}

impl_store!(CrashingStore);

impl Wrapper for CrashingStore {
    fn inner(&self) -> &dyn FullStore {
        &self.store
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        let rows = commits.iter().filter_map(Commit::write).flat_map(|write| write.log());
        let steps: Vec<_> = rows.filter_map(step_of).collect();
        Box::pin(async move {
            steps.iter().for_each(|step| self.crash.reach(&format!("before-{step}")));
            let answers = self.inner().commit(commits).await?;
            steps.iter().for_each(|step| self.crash.reach(&format!("after-{step}")));
            Ok(answers)
        })
    }
}

fn step_of(row: &LogRow) -> Option<String> {
    Some(match row.action() {
        Action::Accept => "create".into(),
        Action::Start => "claim".into(),
        Action::BeginEffect => format!("{}-intent", call_of(row)?),
        Action::FinishEffect => format!("{}-result", call_of(row)?),
        Action::RequestCancel => "cancel-request".into(),
        Action::Retry => "retry".into(),
        Action::Complete | Action::Fail | Action::Cancel => "ending".into(),
        _ => return None,
    })
}

/// A store gets an entry as bytes, among which is the effect's name.
fn call_of(row: &LogRow) -> Option<&'static str> {
    let text = String::from_utf8_lossy(row.bytes());
    let calls = [
        ("undo:charge", "refund"),
        ("undo:reserve", "unreserve"),
        ("reserve", "reserve"),
        ("charge", "charge"),
        ("ship", "ship"),
    ];
    calls.into_iter().find(|(effect, _)| text.contains(effect)).map(|(_, call)| call)
}
