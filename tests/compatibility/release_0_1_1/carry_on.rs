//! Goes on with the work that the story left, each piece of which needs something that it stored.

use std::sync::Mutex;

use lifecycle_core::{
    Action, Decision, Delivery, Digest, EffectOutcome, Entry, Error, ErrorKind, Finding, Lifecycle,
    Outcome, Page, Pause, PauseReason, Report, Search, State, store::FullStore,
};

use super::{
    jobs::{BUY, CAPTURE, PUBLISH, Payment, frame, payment},
    story::{Cursors, END, HOUR, Trackers, bounce, captured, film_search, pause_of},
};

fn ids<J: Lifecycle>(page: &Page<J>) -> Vec<&str> {
    assert!(page.unreadable().is_empty(), "{page:?}");
    page.operations().iter().map(|op| op.id()).collect()
}

impl<S: FullStore + Clone + 'static> Trackers<S> {
    pub async fn finish_renders(&self) -> Result<(), Error> {
        let renders = &self.renders;
        let waiting = Search::oldest().paused_for(PauseReason::ExternalSystem);
        assert_eq!(ids(&renders.search(&waiting, None, 9).await?), ["called-back"]);
        assert!(!ids(&renders.search(&Search::ready(), None, 9).await?).contains(&"backing-off"));
        let early = self.render("backing-off", |op| op.start("worker-2")).await;
        assert_eq!(early.unwrap_err().kind(), ErrorKind::NotDue);
        let retried = self.render("failed-for-good", |op| op.retry("operator")).await;
        assert_eq!(retried.unwrap_err().kind(), ErrorKind::PermanentFailure);

        self.render("called-back", |op| {
            op.observe(Report::resume("farm").event("call-2").source_time(super::END))
        })
        .await?;
        assert_eq!(renders.get("called-back").await?.state(), State::Queued);
        self.render("called-early", |op| op.pause(Pause::callback(), "worker-1")).await?;
        self.claim("called-early").await?;

        let price = Digest::of(&2500)?;
        let no = |pause| Decision::refuse(pause).question("hire").digest(price);
        self.render("asking", |op| op.decide(no(pause_of(op)), "producer")).await?;
        let claim = self.claim("asking").await?;
        claim.effect(renders, &BUY, &2000, async |_| Ok("licence".into())).await?;

        assert!(renders.reschedule().await?.failures().is_empty());
        self.render("misdated", |op| op.reconcile(Finding::Running, "probe")).await?;
        let deadline = renders.get("misdated").await?.pending_pause().unwrap().deadline();
        assert!(deadline.unwrap() <= renders.now() + HOUR);

        let revoked_key = renders.get("rekeyed").await?.idempotency_key("publish");
        self.render("rekeyed", |op| op.release("worker-1")).await?;
        let claim = self.claim("rekeyed").await?;
        let key = claim.effect(renders, &PUBLISH, "sd", async |key| Ok(key.to_string())).await?;
        assert_ne!(key, revoked_key.as_str());

        self.render("large", |op| op.release("worker-1")).await?;
        let claim = self.claim("large").await?;
        for (number, expected) in [(0, "0.png"), (39, "39.png"), (40, "new")] {
            let draw = async |_| Ok("new".into());
            assert_eq!(claim.effect(renders, &frame(number), &number, draw).await?, expected);
        }
        claim.complete(renders, "large.mp4".into()).await?;
        assert_eq!(renders.get_with_history("large").await?.effects().len(), 41);
        Ok(())
    }

    pub async fn finish_orders(&self) -> Result<(), Error> {
        let orders = &self.orders;
        assert_eq!(ids(&orders.search(&Search::oldest().overdue(), None, 9).await?), ["reminded"]);
        let before_the_retry = orders.get("retried").await?.updated_at() - HOUR;
        let late = Report::new(Payment::Authorized, "bank").source_time(before_the_retry);
        assert_eq!(orders.observe("retried", late).await?.into_value().name(), "stale");
        assert!(orders.sweep("sweeper").await?.failures().is_empty());
        assert_eq!(orders.get("held").await?.state(), Payment::Voided);

        let found = EffectOutcome::Succeeded(999);
        self.order("capturing", |op| op.reconcile_effect(&CAPTURE, &found, "probe")).await?;
        assert_eq!(orders.get("capturing").await?.data::<payment::Captured>()?, Some(999));

        for (sequence, cents, kept) in [(2, 1500, 1999), (4, 2100, 2100)] {
            orders.observe("paid", captured(sequence, cents)).await?;
            assert_eq!(orders.get("paid").await?.data::<payment::Captured>()?, Some(kept));
        }
        Ok(())
    }

    pub async fn settle_conflicts(&self) -> Result<(), Error> {
        let (mails, conflicted) = (&self.mails, Search::oldest().conflicted());
        let repeat = mails.observe("dismissed", bounce()).await?.into_value();
        assert!(matches!(repeat, Outcome::Duplicate(_)), "{repeat:?}");
        assert_eq!(ids(&mails.search(&conflicted, None, 9).await?), ["disputed"]);
        mails.dismiss_conflicts("disputed", 2, "it arrived too", "operator").await?;
        assert_eq!(mails.count_by_state(&conflicted).await?.total(), 0);
        Ok(())
    }

    pub async fn resume_from(&self, cursors: &Cursors) -> Result<(), Error> {
        let page = self.renders.search(&film_search(), Some(&cursors.search), 9).await?;
        assert_eq!(ids(&page), ["film-b", "film-c"]);

        let update = self.renders.watch("film", Some(&cursors.watch)).next_update().await?.unwrap();
        let missed: Vec<_> = update.entries().iter().map(Entry::action).collect();
        assert_eq!(missed, [Action::Start, Action::Join, Action::ExpectChildren]);
        Ok(())
    }

    pub async fn finish_families(&self) -> Result<(), Error> {
        let film = self.renders.get("film").await?;
        let counts = film.children().map(|it| (it.total(), it.succeeded(), it.failed(), it.open()));
        assert_eq!(counts, Some((Some(4), 1, 1, 2)));
        self.render("film-c", |op| op.complete("c.mp4".into(), "worker-1")).await?;
        assert!(self.renders.get("film").await?.is_joining());

        // A parent that was asked to cancel still completes if all its children succeed.
        for parent in ["film", "dropped"] {
            let closed = Report::new(Payment::Closed, "bank");
            self.orders.observe(&format!("{parent}-music"), closed).await?;
            assert_eq!(self.renders.get(parent).await?.state(), State::Completed);
        }
        Ok(())
    }

    pub async fn free_the_purged_id(&self) -> Result<(), Error> {
        assert_eq!(self.renders.get("purged").await.unwrap_err().kind(), ErrorKind::Purged);
        assert_eq!(self.renders.drop_tombstones(END).await?, 1);
        assert_eq!(self.renders.get("purged").await.unwrap_err().kind(), ErrorKind::NotFound);
        Ok(())
    }

    pub async fn empty_the_outbox(&self) -> Result<(), Error> {
        let abandoned = self.mails.list_set_aside(None, 9).await?;
        let [message] = &abandoned[..] else { panic!("{abandoned:?}") };
        assert_eq!((message.id(), message.number(), message.tries()), ("abandoned", 1, 1));
        assert!(message.last_error().contains("the broker is down"));

        assert_eq!(
            self.send_mail().await?,
            ["dismissed import", "dismissed conflict", "disputed import", "disputed conflict"]
        );
        self.clock.set(END + HOUR * 2);
        assert_eq!(self.send_mail().await?, ["failing accept", "leased accept"]);
        assert!(self.mails.put_back("abandoned", 1).await?);
        assert_eq!(self.send_mail().await?, ["abandoned accept"]);
        Ok(())
    }

    /// What a delivery sends, in order of id, since only each operation's own order is promised.
    async fn send_mail(&self) -> Result<Vec<String>, Error> {
        let sent = Mutex::new(Vec::new());
        let send = async |id: String, entry: Entry| {
            sent.lock().unwrap().push((id, entry.action()));
            Ok(())
        };
        assert!(self.mails.deliver_with(Delivery::new(), send).await?.failures().is_empty());
        let mut sent = sent.into_inner().unwrap();
        sent.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(sent.iter().map(|(id, action)| format!("{id} {action}")).collect())
    }
}
