//! The checks that put real operations through a tracker.

use alloc::{format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{
    crowd::Crowd,
    failure::{Checked, same},
    races::ROUNDS,
    sandbox::{NOW, unique},
};
use crate::{
    By, Created, ErrorKind, Lifecycle, ManualClock, Operation, State, Tracker, store::Store,
};

#[derive(Lifecycle, Serialize, Deserialize, Debug, PartialEq)]
#[lifecycle(crate = crate, kind = "conformance", output = String)]
struct Job(String);

const ODD: &str = "it's \"100%\" \\ заказ 注文 \u{1f980}\n";

pub(super) async fn an_operation_comes_back_whole(store: &dyn Store) -> Checked {
    let (tracker, id) = (Tracker::new(store).with_clock(ManualClock::new(NOW)), unique(ODD));
    let by = By::new(ODD).note(ODD).at(NOW);
    let mut expected: Operation<Job> = Job(ODD.into()).accept(&id, &by)?.erase();
    expected.start(&by)?;
    expected.link(ODD, ODD, &by)?;
    expected.complete(ODD.into(), &by)?;

    for answer in [Created::New, Created::Existing] {
        same("a creation", tracker.create(&id, &Job(ODD.into()), &by).await?.into_value(), answer)?;
    }
    tracker.update(&id, |op| op.start(&by)).await?;
    tracker.update(&id, |op| op.link(ODD, ODD, &by)).await?;
    tracker.update(&id, |op| op.complete(ODD.into(), &by)).await?;
    let stored = tracker.get_with_history(&id).await?;
    same("the stored operation's bytes", stored.to_bytes()?, expected.to_bytes()?)?;

    tracker.purge(&id).await?;
    let again = tracker.create(&id, &Job(ODD.into()), &by).await;
    same("a creation after a purge", again.err().map(|error| error.kind()), Some(ErrorKind::Purged))
}

/// The tracker does the refusing, so that every store behaves alike and stays usable.
pub(super) async fn nul_is_refused(store: &dyn Store) -> Checked {
    let (tracker, id, job) = (Tracker::new(store), unique("op"), Job("\0".into()));
    tracker.create(&id, &job, "api").await?;
    let errors = [
        tracker.get(&format!("{id}\0")).await.err(),
        tracker.create("a\0b", &job, "api").await.err(),
        tracker.update(&id, |op| op.enqueue("a\0b")).await.err(),
        tracker.update(&id, |op| op.link("order", "a\0b", "api")).await.err(),
    ];
    let kinds = errors.map(|error| error.map(|error| error.kind()));
    same("the errors for a NUL in text", kinds, [Some(ErrorKind::InvalidInput); 4])?;
    same("a job that holds a NUL", tracker.get(&id).await?.job()?, job)
}

pub(super) async fn one_claim_wins(crowd: &Crowd<'_>) -> Checked {
    let run = unique("op");
    let ids: Vec<String> = (0..ROUNDS).map(|round| format!("{run}-{round:02}")).collect();
    let race = crowd.race(|store, _| {
        let (tracker, ids) = (Tracker::new(store), ids.clone());
        async move {
            let mut claimed = Vec::new();
            for id in ids {
                tracker.create(&id, &Job(String::new()), "api").await?;
                if let Some(claim) = tracker.claim(&id, "worker").await?.into_value().claimed() {
                    claim.complete(&tracker, String::new()).await?;
                    claimed.push(id);
                }
            }
            Ok(claimed)
        }
    });
    let mut claimed = race.await?.concat();
    claimed.sort();
    same("the operations that were claimed", &claimed, &ids)?;
    let tracker = Tracker::<Job, _>::new(&crowd.store);
    for id in ids {
        let history = tracker.history(&id, 0, usize::MAX).await?;
        let states: Vec<_> = history.iter().map(|entry| entry.state()).collect();
        same("a contested history", states, [State::Accepted, State::Running, State::Completed])?;
    }
    Ok(())
}
