//! Messages whose receiver hangs, and those that come after them.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::select;
use lifecycle_core::{
    Delivery, ErrorKind, Lifecycle, Registry, Tracker, block_on, store::FullStore,
};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::{
    jobs::{HOUR, MINUTE},
    place::{Place, Stored},
};

scenarios!(stored: [
    a_new_message_passes_forty_that_hang,
    a_new_message_passes_pages_of_repeats_that_hang,
    a_failure_is_told_while_other_sends_hang,
    a_host_with_other_settings_keeps_off_a_long_send,
]);

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "mail", outbox)]
struct Mail;

type Mails = Tracker<Mail, Arc<dyn FullStore>>;

/// What the application sees of a registry.
#[derive(Debug, PartialEq)]
enum Seen {
    Hangs,
    Took(String),
    Error(ErrorKind),
}

async fn create_hanging(mails: &Mails, count: usize) {
    let ids: Vec<_> = (0..count).map(|number| format!("hangs-{number}")).collect();
    let created = mails.update_or_create_many(&ids, |_| Mail, |_, _| Ok(()), "api").await;
    assert!(created.into_results().iter().all(Result::is_ok));
}

/// Runs a registry for as long as `story` does. A message's id says what its receiver does.
fn beside_a_registry(
    mails: &Mails,
    delivery: Delivery,
    story: impl AsyncFnOnce(&mut UnboundedReceiver<Seen>),
) {
    let (mut registry, (tell, mut seen)) = (Registry::new(), unbounded_channel());
    let receiver = tell.clone();
    registry.add(mails).unwrap().deliver(delivery, move |id, _| {
        let tell = receiver.clone();
        async move {
            if id.starts_with("hangs") {
                tell.send(Seen::Hangs)?;
                pending::<()>().await;
            }
            if id == "refused" { Err("down".into()) } else { Ok(tell.send(Seen::Took(id))?) }
        }
    });
    let on_error = |error: lifecycle_core::Error| tell.send(Seen::Error(error.kind())).unwrap();
    let run = registry.run("upkeep", Duration::from_millis(10), pending::<()>(), on_error);
    drop(block_on(select(Box::pin(run), Box::pin(story(&mut seen)))));
}

/// The next thing that is no hang, and how many sends began to hang before it.
async fn after_the_hangs(seen: &mut UnboundedReceiver<Seen>) -> (Seen, usize) {
    let mut hangs = 0;
    loop {
        match seen.recv().await.unwrap() {
            Seen::Hangs => hangs += 1,
            other => return (other, hangs),
        }
    }
}

fn a_new_message_passes_forty_that_hang(place: &Stored) {
    let mails = place.tracker();
    block_on(create_hanging(&mails, 40));
    beside_a_registry(&mails, Delivery::new(), async |seen| {
        assert_eq!(seen.recv().await, Some(Seen::Hangs));
        mails.create("new", &Mail, "api").await.unwrap();
        // No send has timed out yet, or that would have been seen first.
        assert_eq!(after_the_hangs(seen).await.0, Seen::Took("new".into()));
    });
}

fn a_new_message_passes_pages_of_repeats_that_hang(place: &Stored) {
    let mails = place.tracker();
    block_on(create_hanging(&mails, 600));
    let refused = block_on(mails.deliver_with(Delivery::new(), async |_, _| Err("down".into())));
    assert_eq!(refused.unwrap().failures().len(), 600);
    place.advance(MINUTE);
    beside_a_registry(&mails, Delivery::new().concurrency(4), async |seen| {
        assert_eq!([seen.recv().await, seen.recv().await], [Some(Seen::Hangs), Some(Seen::Hangs)]);
        for id in ["new", "newer"] {
            mails.create(id, &Mail, "api").await.unwrap();
            assert_eq!(after_the_hangs(seen).await, (Seen::Took(id.into()), 0));
        }
    });
}

fn a_failure_is_told_while_other_sends_hang(place: &Stored) {
    let mails = place.tracker();
    block_on(create_hanging(&mails, 3));
    block_on(mails.create("refused", &Mail, "api")).unwrap();
    beside_a_registry(&mails, Delivery::new(), async |seen| {
        assert_eq!(after_the_hangs(seen).await.0, Seen::Error(ErrorKind::Undelivered));
        let backlog = mails.backlog().await.unwrap();
        assert!(backlog.failing() <= 1, "it was told only once the others had timed out");
    });
}

fn a_host_with_other_settings_keeps_off_a_long_send(place: &Stored) {
    let (patient, other): (Mails, Mails) = (place.tracker(), place.tracker());
    let sent_twice = Mutex::new(None);
    let send = async |_, _| {
        let tally = other.deliver_with(Delivery::new(), async |_, _| Ok(())).await?;
        *sent_twice.lock().unwrap() = Some(tally.done());
        Ok(())
    };
    block_on(patient.create("a", &Mail, "api")).unwrap();
    let tally = block_on(patient.deliver_with(Delivery::new().timeout(3 * HOUR), send)).unwrap();
    assert_eq!((tally.done(), sent_twice.into_inner().unwrap()), (1, Some(0)));
}
