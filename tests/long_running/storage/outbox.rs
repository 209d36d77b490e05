//! The outbox, with many senders and with receivers that fail.

use std::{
    cell::{Cell, RefCell},
    future::{pending, ready},
    sync::Arc,
    time::Duration,
};

use futures_util::future::{join_all, select};
use lifecycle_core::{
    BoxError, Delivery, Entry, Lifecycle, ManualClock, State, Tracker, block_on, store::FullStore,
};

use crate::{
    jobs::{HOUR, MINUTE, SECOND, YEAR},
    place::{Place, Stored},
    watched::yield_now,
};

scenarios!(stored: [
    many_hosts_send_each_move_once_and_in_order,
    the_oldest_goes_first_and_a_call_ends_though_writes_keep_coming,
    a_sender_that_dies_delays_its_messages_and_loses_none,
    a_call_that_is_dropped_keeps_what_it_had_sent,
    a_fast_clock_holds_up_no_message,
    a_slow_sender_keeps_its_lease,
    a_send_that_hangs_is_given_up,
    sends_overlap_but_never_for_one_operation,
    a_message_that_always_fails_backs_off_and_is_set_aside,
    a_tombstone_stays_until_its_messages_have_gone,
]);

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "mail", outbox)]
struct Mail;

type Host = Tracker<Mail, Arc<dyn FullStore>>;
type Move = (String, u64);

fn host(place: &Stored) -> Host {
    place.tracker()
}

/// Makes three moves.
async fn run(host: &Host, id: &str) {
    let by = lifecycle_core::By::new("api").at(host.now());
    let op = Mail.accept(id, &by).unwrap().start(&by).unwrap();
    host.insert(op.complete((), &by).unwrap()).await.unwrap();
}

async fn sent_by(host: &Host, delivery: Delivery) -> Vec<Move> {
    let mut sent = Vec::new();
    let send = |id, entry: Entry| {
        sent.push((id, entry.number()));
        ready(Ok(()))
    };
    assert!(host.deliver_with(delivery, send).await.unwrap().failures().is_empty());
    sent
}

fn moves_of(id: &str) -> [Move; 3] {
    [1, 2, 3].map(|number| (id.into(), number))
}

fn many_hosts_send_each_move_once_and_in_order(place: &Stored) {
    let (hosts, sent) = ([(); 6].map(|()| host(place)), RefCell::new(Vec::new()));
    let ids: Vec<_> = (0..200).map(|number| format!("op-{number:03}")).collect();
    let send = async |id, entry: Entry| {
        yield_now().await;
        sent.borrow_mut().push((id, entry.number()));
        Ok(())
    };
    block_on(async {
        join_all(ids.iter().map(|id| run(&hosts[0], id))).await;
        for _ in 0..2 {
            let tallies = join_all(hosts.iter().map(|host| host.deliver(&send))).await;
            assert!(tallies.into_iter().all(|tally| tally.unwrap().failures().is_empty()));
        }
    });
    let mut sent = sent.take();
    sent.sort_by(|(one, _), (other, _)| one.cmp(other));
    assert_eq!(sent, ids.iter().flat_map(|id| moves_of(id)).collect::<Vec<_>>());
}

fn the_oldest_goes_first_and_a_call_ends_though_writes_keep_coming(place: &Stored) {
    let (host, sent) = (host(place), RefCell::new(Vec::new()));
    block_on(async {
        for id in ["z", "a"] {
            run(&host, id).await;
            place.advance(SECOND);
        }
        let send = async |id: String, entry: Entry| {
            run(&host, &format!("{id}-{}", entry.number())).await;
            sent.borrow_mut().push((id, entry.number()));
            Ok(())
        };
        let one_at_a_time = Delivery::new().concurrency(1);
        assert_eq!(host.deliver_with(one_at_a_time, send).await.unwrap().done(), 6);
    });
    assert_eq!(sent.take(), [moves_of("z"), moves_of("a")].concat());
}

fn a_sender_that_dies_delays_its_messages_and_loses_none(place: &Stored) {
    let (dying, other) = (host(place), host(place));
    block_on(async {
        run(&dying, "a").await;
        let (began, has_begun) = tokio::sync::oneshot::channel();
        let mut began = Some(began);
        let send = |_, _| {
            began.take().unwrap().send(()).unwrap();
            pending()
        };
        drop(select(Box::pin(dying.deliver(send)), has_begun).await);

        place.advance(MINUTE - SECOND);
        assert_eq!(sent_by(&other, Delivery::new()).await, []);
        place.advance(2 * SECOND);
        assert_eq!(sent_by(&other, Delivery::new()).await, moves_of("a"));
    });
}

fn a_call_that_is_dropped_keeps_what_it_had_sent(place: &Stored) {
    let host = host(place);
    block_on(async {
        run(&host, "a").await;
        let send =
            async |_, entry: Entry| if entry.number() < 3 { Ok(()) } else { pending().await };
        let two_are_acknowledged = async {
            while host.backlog().await.unwrap().waiting() > 1 {
                yield_now().await;
            }
        };
        drop(select(Box::pin(host.deliver(send)), Box::pin(two_are_acknowledged)).await);
        place.advance(2 * MINUTE);
        assert_eq!(sent_by(&host, Delivery::new()).await, [("a".into(), 3)]);
    });
}

fn a_fast_clock_holds_up_no_message(place: &Stored) {
    let fast = host(place).with_clock(ManualClock::new(place.now() + YEAR));
    block_on(async {
        run(&host(place), "a").await;
        let tally = fast.deliver_with(Delivery::new(), async |_, _| Err("down".into())).await;
        assert_eq!(tally.unwrap().failures().len(), 1);
        assert_eq!(sent_by(&host(place), Delivery::new()).await, moves_of("a"));
    });
}

fn a_slow_sender_keeps_its_lease(place: &Stored) {
    let (slow, other) = (host(place), host(place));
    block_on(async {
        run(&slow, "a").await;
        run(&slow, "b").await;
        let send = async |_, _| {
            place.advance(25 * SECOND);
            assert_eq!(sent_by(&other, Delivery::new()).await, []);
            Ok(())
        };
        assert_eq!(slow.deliver(send).await.unwrap().done(), 6);
    });
}

fn a_send_that_hangs_is_given_up(place: &Stored) {
    let host = host(place);
    block_on(async {
        run(&host, "hangs").await;
        run(&host, "answers").await;
        let send = async |id: String, _| if id == "hangs" { pending().await } else { Ok(()) };
        let delivery = Delivery::new().timeout(Duration::from_millis(20));
        let tally = host.deliver_with(delivery, send).await.unwrap();
        assert_eq!((tally.done(), tally.failures().len()), (3, 1));

        place.advance(SECOND);
        assert_eq!(sent_by(&host, Delivery::new()).await, moves_of("hangs"));
    });
}

fn sends_overlap_but_never_for_one_operation(place: &Stored) {
    let (host, on_their_way, most) = (host(place), RefCell::new(Vec::new()), Cell::new(0));
    block_on(async {
        join_all(["a", "b", "c", "d", "e"].map(|id| run(&host, id))).await;
        let send = async |id: String, _| {
            assert!(!on_their_way.borrow().contains(&id));
            on_their_way.borrow_mut().push(id.clone());
            most.set(most.get().max(on_their_way.borrow().len()));
            yield_now().await;
            on_their_way.borrow_mut().retain(|other| *other != id);
            Ok(())
        };
        let tally = host.deliver_with(Delivery::new().concurrency(3), send).await.unwrap();
        assert_eq!((tally.done(), most.get()), (15, 3));
    });
}

fn a_message_that_always_fails_backs_off_and_is_set_aside(place: &Stored) {
    let (host, delivery) = (host(place), Delivery::new().backoff(MINUTE, HOUR).max_tries(3));
    let refuse_the_first = async |_, entry: Entry| match entry.number() {
        1 => Err(BoxError::from("400 Bad Request")),
        _ => Ok(()),
    };
    let pass_after = async |time| {
        place.advance(time);
        let tally = host.deliver_with(delivery, refuse_the_first).await.unwrap();
        (tally.done(), tally.failures().len())
    };
    let backlog = async || {
        let backlog = *host.health().await.unwrap().outbox().unwrap();
        (backlog.waiting(), backlog.failing(), backlog.set_aside(), backlog.oldest())
    };
    block_on(async {
        run(&host, "a").await;
        assert_eq!(pass_after(Duration::ZERO).await, (0, 1));
        assert_eq!(pass_after(MINUTE - SECOND).await, (0, 0));
        assert_eq!(pass_after(SECOND).await, (0, 1));
        assert_eq!(pass_after(MINUTE).await, (0, 0));
        assert_eq!(backlog().await, (3, 1, 0, Some(2 * MINUTE)));
        assert_eq!(pass_after(MINUTE).await, (2, 1));
        assert_eq!(pass_after(HOUR).await, (0, 0));
        assert_eq!(backlog().await, (0, 0, 1, None));

        let [message] = &host.list_set_aside(None, 10).await.unwrap()[..] else { panic!() };
        assert!(message.last_error().contains("400 Bad Request"), "{message:?}");
        assert_eq!((message.entry().unwrap().state(), message.tries()), (State::Accepted, 3));
        assert!(host.put_back("a", 1).await.unwrap());
        assert_eq!(sent_by(&host, delivery).await, [("a".into(), 1)]);
        assert!(!host.discard("a", 1).await.unwrap());
    });
}

fn a_tombstone_stays_until_its_messages_have_gone(place: &Stored) {
    let host = host(place);
    block_on(async {
        run(&host, "a").await;
        host.purge("a").await.unwrap();
        assert_eq!(host.drop_tombstones(place.now() + HOUR).await.unwrap(), 0);
        assert_eq!(sent_by(&host, Delivery::new()).await, moves_of("a"));
        assert_eq!(host.drop_tombstones(place.now() - HOUR).await.unwrap(), 0);
        assert_eq!(host.drop_tombstones(place.now() + HOUR).await.unwrap(), 1);

        run(&host, "a").await;
        assert_eq!(sent_by(&host, Delivery::new()).await, moves_of("a"));
    });
}
