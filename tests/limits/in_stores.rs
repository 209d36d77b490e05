//! Numbers that have no limit, and so must cost nothing in proportion, nor overflow a column.

use lifecycle_core::{By, Delivery, Error, Join, Lifecycle, Parent, Search, State, Timestamp};

use crate::{cap::capped_future, jobs::Job, sites::Site};

on_every_store!(numbers_of_children, page_limits, numbers_in_upkeep);

/// Room for a database's client, and less than a byte for each of `HUGE`.
const CAP: usize = 1 << 20;
const HUGE: [u64; 4] = [1 << 24, i64::MAX as u64, i64::MAX as u64 + 1, u64::MAX];

async fn numbers_of_children(site: &Site) {
    let jobs = site.tracker::<Job>();
    for number in HUGE {
        let (id, child) = (format!("parent-{number}"), format!("child-{number}"));
        let joined = capped_future(CAP, async {
            jobs.create(&id, &Job, "api").await?;
            jobs.update(&id, |op| op.join(Join::at_most_failing(number), "api")).await?;
            jobs.create_child(&Parent::new::<Job>(&id), &child, &Job, "api").await?;
            jobs.update(&id, |op| op.expect_children(number, "api")).await?;
            jobs.update(&child, |op| op.fail("it broke", "worker-1")).await?;
            let (swept, parent) = (jobs.sweep("sweeper").await?, jobs.get(&id).await?);
            Ok::<_, Error>((swept, parent.status(jobs.now()).to_string(), parent))
        });
        let (swept, status, parent) = joined.await.unwrap();
        assert!(swept.failures().is_empty(), "{swept:?}");
        assert!(parent.is_joining() && status.contains(&number.to_string()), "{status}");
        assert_eq!(parent.children().map(|it| (it.total(), it.failed())), Some((Some(number), 1)));
    }
}

async fn page_limits(site: &Site) {
    let jobs = site.tracker::<Job>();
    jobs.create("job-1", &Job, "api").await.unwrap();
    let refused = jobs.deliver_with(Delivery::new().max_tries(1), async |_, _| Err("down".into()));
    assert_eq!(refused.await.unwrap().failures().len(), 1);
    for limit in HUGE.map(|it| it as usize) {
        let lengths = capped_future(CAP, async {
            Ok::<_, Error>([
                jobs.search(&Search::newest(), None, limit).await?.operations().len(),
                jobs.search(&Search::ready(), None, limit).await?.operations().len(),
                jobs.history("job-1", 0, limit).await?.len(),
                jobs.list_set_aside(None, limit).await?.len(),
            ])
        });
        assert_eq!(lengths.await.unwrap(), [1; 4]);
    }
}

async fn numbers_in_upkeep(site: &Site) {
    let jobs = site.tracker::<Job>();
    for number in HUGE {
        let id = format!("job-{number}");
        let long_overdue = Job.import(&id, State::Unknown, By::new("api").at(Timestamp::MIN));
        jobs.insert(long_overdue.unwrap()).await.unwrap();
        let mut pass = jobs.sweep_pass("sweeper").limit(number as usize);
        let swept = capped_future(CAP, pass.next_page()).await.unwrap().unwrap();
        assert_eq!(swept.written().len(), 1);

        let delivery = Delivery::new().concurrency(number as usize);
        let sent = capped_future(CAP, jobs.deliver_with(delivery, async |_, _| Ok(()))).await;
        assert_eq!(sent.unwrap().done(), 1);
        assert!(!jobs.put_back(&id, number).await.unwrap());
        assert!(!jobs.discard(&id, number).await.unwrap());
    }
}
