//! The checks of the leased outbox.

use alloc::{format, string::String, sync::Arc, vec, vec::Vec};
use core::time::Duration;
use std::sync::{Mutex, PoisonError};

use super::{
    QueryAndOutbox,
    crowd::Crowd,
    failure::{Checked, same},
    races::ROUNDS,
    sandbox::{self, NOW},
};
use crate::{
    Timestamp,
    store::{Backlog, FullStore, Outbox, Pending, Sender, Settlement, Verdict},
};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn QueryAndOutbox + 'a>;

/// A row's id and number.
type Key<'a> = (&'a str, u64);

/// How many microseconds each lease lasts.
const LEASE: u64 = 100;

fn time(micros: u64) -> Timestamp {
    NOW + Duration::from_micros(micros)
}

fn sender_at(micros: u64) -> Sender {
    Sender::new(time(micros), time(micros + LEASE))
}

fn failed(error: &str, retry_at: u64) -> Verdict {
    Verdict::Failed { error: error.into(), retry_at: time(retry_at) }
}

fn set_aside(error: &str) -> Verdict {
    Verdict::SetAside { error: error.into() }
}

fn keys(rows: &[Pending]) -> Vec<Key<'_>> {
    rows.iter().map(|row| (row.id(), row.number())).collect()
}

impl<S: Outbox + ?Sized> sandbox::Sandbox<'_, S> {
    /// Goes on with a walk until a call gives some rows, or the walk is done.
    pub(super) async fn next_rows(
        &self,
        sender: &mut Sender,
        limit: usize,
    ) -> Checked<Vec<Pending>> {
        let mut rows = Vec::new();
        while rows.is_empty() && !sender.is_done() {
            let before = sender.places();
            let leased = self.store.lease(self.kind.0, sender, limit).await?;
            rows = sender.advance(leased);
            same("whether a call left the walk where it was", sender.places() == before, false)?;
        }
        same("whether a call gave more rows than asked", rows.len() > limit, false)?;
        Ok(rows)
    }

    /// Walks to the end, `limit` rows at a time, and settles each row as sent after `send`.
    async fn drain(
        &self,
        sender: &mut Sender,
        limit: usize,
        mut send: impl FnMut(&Pending),
    ) -> Checked {
        while !sender.is_done() {
            let rows = self.next_rows(sender, limit).await?;
            rows.iter().for_each(&mut send);
            let sent = rows.iter().map(|row| Settlement::new(row, Verdict::Sent)).collect();
            let held = self.store.settle(self.kind.0, sender, sent).await?;
            same("whether each row sent was still held", held, vec![true; rows.len()])?;
        }
        Ok(())
    }
}

impl Sandbox<'_> {
    fn message(&self, (id, number): Key<'_>) -> Pending {
        Pending::new(id.into(), number, self.kind.row(id, number).bytes)
    }

    /// Adds rows in this order, each in a commit of its own.
    async fn add(&self, rows: &[Key<'_>]) -> Checked {
        for &(id, number) in rows {
            self.write([self.kind.notifying(id, number, [number])]).await?;
        }
        Ok(())
    }

    /// Requires that a sender is given these rows next, and leaves them leased.
    async fn expect_leased(&self, sender: &mut Sender, limit: usize, rows: &[Key<'_>]) -> Checked {
        same("the rows leased", keys(&self.next_rows(sender, limit).await?), rows)
    }

    async fn expect_drained(&self, mut sender: Sender, limit: usize, rows: &[Key<'_>]) -> Checked {
        let mut sent = Vec::new();
        self.drain(&mut sender, limit, |row| sent.push(row.clone())).await?;
        same(&format!("the rows sent, {limit} at a time"), keys(&sent), rows)
    }

    async fn expect_held(
        &self,
        sender: &Sender,
        verdicts: &[(Key<'_>, Verdict)],
        held: &[bool],
    ) -> Checked {
        let settle =
            |(key, verdict): &(_, Verdict)| Settlement::new(&self.message(*key), verdict.clone());
        let answers = self.store.settle(self.kind.0, sender, verdicts.iter().map(settle).collect());
        same(&format!("which rows were held for {verdicts:?}"), answers.await?, held)
    }

    async fn settle(&self, sender: &Sender, verdicts: &[(Key<'_>, Verdict)]) -> Checked {
        self.expect_held(sender, verdicts, &vec![true; verdicts.len()]).await
    }

    async fn expect_backlog(&self, waiting: u64) -> Checked {
        same("how many rows wait", self.store.backlog(self.kind.0).await?.waiting, waiting)
    }
}

pub(super) async fn the_oldest_row_goes_first(at: Sandbox<'_>) -> Checked {
    at.expect_drained(sender_at(0), 5, &[]).await?;
    let other = at.neighbour("a");
    other.add(&[("z", 1)]).await?;
    for (suffix, limit) in [("b", 1), ("c", 2), ("d", usize::MAX)] {
        let at = at.neighbour(suffix);
        let mut rows = vec![("z", 1), ("a", 1), ("z", 2), ("m", 1), ("a", 2)];
        at.add(&rows).await?;
        // The writer's clock is far behind, and that gains its rows nothing.
        let late = at.kind.step_with("b", 1, |write| {
            write.log = (1..=11).map(|number| at.kind.row("b", number)).collect();
            write.log.iter_mut().for_each(|row| (row.at, row.notifies) = (Timestamp::MIN, true));
        });
        at.write([late]).await?;
        rows.extend((1..=11).map(|number| ("b", number)));
        at.expect_drained(sender_at(0), limit, &rows).await?;
        at.expect_backlog(0).await?;
    }
    same("the row leased", other.next_rows(&mut sender_at(0), 5).await?, [other.message(("z", 1))])
}

pub(super) async fn a_walk_ends_with_what_was_waiting(at: Sandbox<'_>) -> Checked {
    at.add(&[("a", 1), ("b", 1), ("c", 1)]).await?;
    let mut sender = sender_at(0);
    at.expect_leased(&mut sender, 1, &[("a", 1)]).await?;
    at.add(&[("a", 2), ("d", 1)]).await?;
    at.settle(&sender, &[(("a", 1), Verdict::Sent)]).await?;
    at.expect_drained(sender, 1, &[("b", 1), ("c", 1)]).await?;
    at.expect_drained(sender_at(0), 9, &[("a", 2), ("d", 1)]).await
}

pub(super) async fn an_operation_has_one_sender(at: Sandbox<'_>) -> Checked {
    at.add(&[("a", 1), ("b", 1), ("a", 2), ("b", 2)]).await?;
    let mut first = sender_at(0);
    at.expect_leased(&mut first, 1, &[("a", 1)]).await?;
    at.expect_drained(sender_at(0), 9, &[("b", 1), ("b", 2)]).await?;
    at.expect_backlog(2).await?;
    at.settle(&first, &[(("a", 1), Verdict::Released)]).await?;
    // Its walk has passed the first row, so it must not send the second.
    at.expect_drained(first, 9, &[]).await?;
    at.expect_drained(sender_at(0), 9, &[("a", 1), ("a", 2)]).await
}

pub(super) async fn a_lease_ends_unless_it_is_renewed(at: Sandbox<'_>) -> Checked {
    at.add(&[("a", 1), ("b", 1)]).await?;
    let mut first = sender_at(0);
    at.expect_leased(&mut first, 9, &[("a", 1), ("b", 1)]).await?;
    first.set_times(time(50), time(50 + LEASE));
    at.settle(&first, &[(("b", 1), Verdict::Renewed)]).await?;
    at.expect_drained(sender_at(LEASE - 1), 9, &[]).await?;
    at.expect_drained(sender_at(LEASE), 9, &[("a", 1)]).await?;
    at.expect_drained(sender_at(49 + LEASE), 9, &[]).await?;
    at.expect_drained(sender_at(50 + LEASE), 9, &[("b", 1)]).await?;

    at.add(&[("c", 1)]).await?;
    at.expect_leased(&mut sender_at(9 * LEASE), 9, &[("c", 1)]).await?;
    let waiting = |micros| sender_at(0).waiting_at_most(Duration::from_micros(micros));
    at.expect_drained(waiting(10 * LEASE), 9, &[]).await?;
    at.expect_drained(waiting(10 * LEASE - 1), 9, &[("c", 1)]).await
}

pub(super) async fn only_the_holder_settles_a_row(at: Sandbox<'_>) -> Checked {
    at.add(&[("a", 1), ("b", 1), ("c", 1)]).await?;
    let (mut slow, mut next) = (sender_at(0), sender_at(LEASE));
    at.expect_leased(&mut slow, 2, &[("a", 1), ("b", 1)]).await?;
    at.expect_leased(&mut next, 1, &[("a", 1)]).await?;
    slow.set_times(time(LEASE), time(9 * LEASE));
    let all = [Verdict::Sent, Verdict::Renewed, Verdict::Released, failed("", 999), set_aside("")];
    for verdict in all {
        let verdicts = ["a", "c", "missing"].map(|id| ((id, 1), verdict.clone()));
        at.expect_held(&slow, &verdicts, &[false; 3]).await?;
    }
    at.neighbour("a").expect_held(&next, &[(("a", 1), Verdict::Sent)], &[false]).await?;
    // Nobody has taken the second row, so its lease's end does not matter.
    let both = [(("a", 1), Verdict::Sent), (("b", 1), Verdict::Sent)];
    at.expect_held(&slow, &both, &[false, true]).await?;
    at.expect_drained(sender_at(LEASE), 9, &[("c", 1)]).await?;
    at.settle(&next, &[]).await?;
    at.settle(&next, &[(("a", 1), Verdict::Released)]).await?;
    at.expect_held(&next, &[(("a", 1), Verdict::Sent)], &[false]).await?;
    same("the row left", at.next_rows(&mut sender_at(0), 9).await?, [at.message(("a", 1))])
}

pub(super) async fn a_failure_delays_its_operation(at: Sandbox<'_>) -> Checked {
    at.add(&[("a", 1), ("a", 2), ("b", 1)]).await?;
    let mut sender = sender_at(0);
    at.expect_leased(&mut sender, 2, &[("a", 1), ("a", 2)]).await?;
    at.settle(&sender, &[(("a", 1), failed("first", 10)), (("a", 2), Verdict::Released)]).await?;
    at.expect_drained(sender_at(9), 9, &[("b", 1)]).await?;

    let mut sender = sender_at(10);
    let once = at.message(("a", 1)).with_failures(1, Some("first".into()));
    same("the row that failed", at.next_rows(&mut sender, 1).await?, [once])?;
    at.settle(&sender, &[(("a", 1), failed("it's\0注文", 20))]).await?;
    at.expect_drained(sender, 9, &[]).await?;

    let mut sender = sender_at(20);
    at.expect_leased(&mut sender, 1, &[("a", 1)]).await?;
    at.settle(&sender, &[(("a", 1), Verdict::Released)]).await?;
    at.expect_drained(sender_at(19), 9, &[]).await?;
    let twice = at.message(("a", 1)).with_failures(2, Some("it's 注文".into()));
    let rows = at.next_rows(&mut sender_at(20), 9).await?;
    same("the rows after the delay", rows, [twice, at.message(("a", 2))])
}

pub(super) async fn rows_asleep_are_woken_in_their_order(at: Sandbox<'_>) -> Checked {
    at.add(&[("a", 1), ("b", 1), ("c", 1), ("a", 2)]).await?;
    let (mut sender, rows) = (sender_at(0), [("a", 1), ("b", 1), ("c", 1)]);
    at.expect_leased(&mut sender, 3, &rows).await?;
    let delays = [("a", 20), ("b", 10), ("c", 999)];
    at.settle(&sender, &delays.map(|(id, time)| ((id, 1), failed("down", time)))).await?;
    at.expect_drained(sender_at(1), 9, &[]).await?;
    at.add(&[("a", 3), ("d", 1)]).await?;
    at.expect_drained(sender_at(2), 9, &[("d", 1)]).await?;
    let backlog = at.store.backlog(at.kind.0).await?;
    same("the backlog", (backlog.waiting, backlog.oldest), (5, Some(at.message(("a", 1)))))?;
    at.expect_drained(sender_at(20), 2, &[("a", 1), ("b", 1), ("a", 2), ("a", 3)]).await?;

    let waiting = |micros| sender_at(20).waiting_at_most(Duration::from_micros(micros));
    at.expect_drained(waiting(979), 9, &[]).await?;
    at.expect_drained(waiting(978), 9, &[("c", 1)]).await
}

pub(super) async fn a_row_set_aside_holds_nothing_up(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    at.add(&[("b", 1), ("B", 1), ("b", 2), ("b", 3)]).await?;
    let mut sender = sender_at(0);
    at.expect_leased(&mut sender, 1, &[("b", 1)]).await?;
    at.settle(&sender, &[(("b", 1), failed("first", 0))]).await?;
    let (mut sender, rows) = (sender_at(0), [("b", 1), ("B", 1), ("b", 2)]);
    at.expect_leased(&mut sender, 3, &rows).await?;
    at.settle(&sender, &rows.map(|key| (key, set_aside("last")))).await?;
    at.expect_backlog(1).await?;

    let all = [(("B", 1), 1), (("b", 1), 2), (("b", 2), 1)]
        .map(|(key, tries)| at.message(key).with_failures(tries, Some("last".into())));
    same("the rows set aside", store.list_set_aside(kind.0, None, usize::MAX).await?, &all)?;
    same("a page of them", store.list_set_aside(kind.0, Some(("B", 1)), 1).await?, &all[1..2])?;
    let other = at.neighbour("a").kind.0;
    same("those of another kind", store.list_set_aside(other, None, 9).await?.len(), 0)?;
    same("the rows discarded in another kind", store.discard(other, &rows).await?, 0)?;
    let asked = [("b", 1), ("b", 1), ("b", 3), ("missing", 1), ("B", 1)];
    same("the rows discarded", store.discard(kind.0, &asked).await?, 2)?;
    same("those left", store.list_set_aside(kind.0, None, 9).await?, &all[2..])?;
    at.expect_drained(sender, 9, &[("b", 3)]).await
}

pub(super) async fn a_row_put_back_goes_first_in_its_operation(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    at.add(&[("a", 1), ("a", 2), ("a", 3), ("a", 4), ("b", 1)]).await?;
    let mut sender = sender_at(0);
    at.expect_leased(&mut sender, 3, &[("a", 1), ("a", 2), ("a", 3)]).await?;
    at.settle(&sender, &[(("a", 1), set_aside("no")), (("a", 2), set_aside("no"))]).await?;
    let asked = [("a", 2), ("a", 1), ("a", 1), ("a", 4), ("missing", 1)];
    same("the rows put back", store.put_back(kind.0, &asked).await?, 2)?;
    same("the rows still set aside", store.list_set_aside(kind.0, None, 9).await?.len(), 0)?;

    // The first sender is still at work on the third row.
    at.expect_leased(&mut sender_at(0), 9, &[("b", 1)]).await?;
    let all = [("b", 1), ("a", 1), ("a", 2), ("a", 3), ("a", 4)].map(|key| at.message(key));
    same("the rows once the leases end", at.next_rows(&mut sender_at(LEASE), 9).await?, all)
}

pub(super) async fn the_backlog_is_summed_up(at: Sandbox<'_>) -> Checked {
    let Sandbox { store, kind } = at;
    at.neighbour("a").add(&[("a", 1)]).await?;
    same("an empty backlog", store.backlog(kind.0).await?, Backlog::default())?;
    at.add(&[("y", 1), ("z", 1), ("b", 1), ("c", 1), ("a", 1), ("z", 2)]).await?;
    let mut sender = sender_at(0);
    at.expect_leased(&mut sender, 4, &[("y", 1), ("z", 1), ("b", 1), ("c", 1)]).await?;
    let verdicts = [("y", set_aside("no")), ("z", failed("no", 9)), ("b", Verdict::Sent)];
    at.settle(&sender, &verdicts.map(|(id, verdict)| ((id, 1), verdict))).await?;
    let oldest = Some(at.message(("z", 1)));
    let expected = Backlog { waiting: 4, failing: 1, set_aside: 1, oldest };
    same("the backlog", store.backlog(kind.0).await?, expected)
}

pub(super) async fn racing_senders_send_each_row_once_in_order(
    crowd: &Crowd<'_, dyn FullStore>,
) -> Checked {
    const NUMBERS: u64 = 5;
    let at = crowd.sandbox();
    let kind = at.kind;
    let ids: Vec<String> = (0..ROUNDS).map(|n| format!("op-{n:02}")).collect();
    for number in 1..=NUMBERS {
        let commits = ids.iter().map(|id| kind.notifying(id, number, [number]));
        at.write(commits.collect::<Vec<_>>()).await?;
    }
    let sent = Arc::new(Mutex::new(Vec::new()));
    let race = crowd.race(|store, me| {
        let sent = Arc::clone(&sent);
        let send = move |row: &Pending| {
            sent.lock().unwrap_or_else(PoisonError::into_inner).push(row.clone());
        };
        async move {
            let at = sandbox::Sandbox { store: &*store, kind };
            at.drain(&mut sender_at(0), 3 + 2 * me, send).await
        }
    });
    race.await?;
    let sent = sent.lock().unwrap_or_else(PoisonError::into_inner);
    let mut sent = keys(&sent);
    // The sort is stable, so each operation's rows stay in the order in which they were sent.
    sent.sort_by_key(|(id, _)| *id);
    let all = ids.iter().flat_map(|id| (1..=NUMBERS).map(move |number| (id.as_str(), number)));
    same("the rows sent", sent, all.collect::<Vec<_>>())
}
