//! `Work::children`, and children that wait for a person.

use futures_util::future::try_join;
use lifecycle_core::{
    Decision, ErrorKind, Failure, Join, Lifecycle, Pause, Registry, Search, Snapshot, State, Stop,
    Tracker, Work,
};
use serde::{Deserialize, Serialize};

use crate::{
    kin::{Kin, PARENT},
    sites::{AnyStore, Site, assert_refused},
};

on_every_store!(
    a_parent_gets_its_childrens_outputs_in_the_order_of_the_first_plan,
    many_children_come_in_pages,
    a_failed_child_fails_its_parent_which_names_it_and_a_rerun_goes_on,
    a_restart_does_no_child_twice,
    steps_on_the_same_terms_share_a_join_and_others_take_turns,
    a_cancel_reaches_children_at_any_depth,
    what_cannot_be_a_child_is_refused,
    a_parent_counts_the_children_that_wait_for_a_person,
);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "sum", output = Vec<Option<u32>>)]
struct Sum(u32);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "square", output = u32)]
struct Square(u32);

type Outputs = Result<Vec<Option<u32>>, Stop<Sum>>;

struct Host {
    sums: Tracker<Sum, AnyStore>,
    squares: Tracker<Square, AnyStore>,
}

impl Host {
    async fn new(site: &Site) -> Self {
        let (host, mut registry) =
            (Self { sums: site.tracker(), squares: site.tracker() }, Registry::new());
        registry.add(&host.sums).unwrap();
        registry.add(&host.squares).unwrap();
        host.sums.create(PARENT, &Sum(2), "api").await.unwrap();
        host
    }

    async fn fan_out(&self, numbers: &[u32], join: Join) -> State {
        let function = async |work: Work<'_, Sum, _>| -> Outputs {
            let jobs = numbers.iter().copied().map(Square);
            Ok(work.children("squares", jobs, join).await?.outputs().await?)
        };
        self.sums.run(PARENT, "planner", function).await.state().unwrap()
    }

    /// Works every open child, and says how many there were.
    async fn square_all_but(&self, failing: u32) -> usize {
        let open = self.squares.search(&Search::oldest().open(), None, 1000).await.unwrap();
        let mut open = open.into_parts().0;
        open.sort_by_key(|child| child.job().unwrap().0 == failing);
        for child in &open {
            let reply = self.squares.run(child.id(), "worker", async |work| match work.job().0 {
                number if number == failing => Err(Stop::fail(Failure::new("no").permanent())),
                number => Ok(number * number),
            });
            assert!(reply.await.state().unwrap().is_terminal());
        }
        open.len()
    }

    async fn parent(&self) -> Snapshot<Sum> {
        self.sums.get(PARENT).await.unwrap()
    }

    async fn output(&self) -> Vec<Option<u32>> {
        self.parent().await.output().unwrap().unwrap()
    }
}

async fn a_parent_gets_its_childrens_outputs_in_the_order_of_the_first_plan(site: &Site) {
    let host = Host::new(site).await;
    assert_eq!(host.fan_out(&[3, 2, 3, 9], Join::all_end()).await, State::Running);
    let status = host.parent().await.status(host.sums.now());
    assert_eq!(status.sentence(), "Waiting for its children: 0 of 4 done.");
    assert_eq!(status.steps_waiting(), ["squares"]);
    assert_eq!(host.square_all_but(9).await, 4);
    assert_eq!(host.fan_out(&[7], Join::all_end()).await, State::Completed);
    assert_eq!(host.output().await, [Some(9), Some(4), Some(9), None]);
}

async fn many_children_come_in_pages(site: &Site) {
    let host = Host::new(site).await;
    let run = || {
        host.sums.run(PARENT, "planner", async |work| {
            let none = work.children::<Square>("none", [], Join::all_succeed()).await?;
            assert_eq!(none.outputs().await?, []);
            let mut endings = work.children("all", (0..260).map(Square), Join::all_end()).await?;
            let mut sizes = Vec::new();
            while let Some(page) = endings.next_page().await? {
                sizes.push(Some(
                    page.iter().filter(|it| it.state() == State::Canceled).count() as u32
                ));
            }
            Ok(sizes)
        })
    };
    assert_eq!(run().await.state(), Some(State::Running));
    let all = host.squares.search(&Search::oldest(), None, 1000).await.unwrap();
    let ids: Vec<_> = all.operations().iter().map(|it| it.id()).collect();
    let canceled = host.squares.update_many(&ids, |_, op| op.cancel("user")).await;
    assert!(canceled.into_results().iter().all(Result::is_ok));
    assert_eq!(run().await.state(), Some(State::Completed));
    assert_eq!(host.output().await, [Some(256), Some(4)]);
}

async fn a_failed_child_fails_its_parent_which_names_it_and_a_rerun_goes_on(site: &Site) {
    let host = Host::new(site).await;
    host.fan_out(&[1, 2], Join::all_succeed()).await;
    host.square_all_but(2).await;
    let failed = host.squares.search(&Search::oldest().states([State::Failed]), None, 9).await;
    let parent = host.parent().await;
    assert!(
        parent.is_final()
            && parent.reason().unwrap().contains(failed.unwrap().operations()[0].id())
    );

    host.sums.update(PARENT, |op| op.rerun("operator")).await.unwrap();
    assert_eq!(host.square_all_but(0).await, 1);
    assert_eq!(host.fan_out(&[1, 2], Join::all_succeed()).await, State::Completed);
    assert_eq!(host.output().await, [Some(1), Some(4)]);
}

async fn a_restart_does_no_child_twice(site: &Site) {
    let host = Host::new(site).await;
    host.fan_out(&[1, 2], Join::all_succeed()).await;
    host.square_all_but(0).await;
    host.sums
        .update(PARENT, |op| op.start("worker").and_then(|_| op.restart("operator")))
        .await
        .unwrap();
    host.fan_out(&[5, 2], Join::all_succeed()).await;
    assert_eq!(host.square_all_but(0).await, 1);
    assert_eq!(host.fan_out(&[], Join::all_succeed()).await, State::Completed);
    assert_eq!(host.output().await, [Some(25), Some(4)]);
}

async fn steps_on_the_same_terms_share_a_join_and_others_take_turns(site: &Site) {
    let host = Host::new(site).await;
    let run = || {
        host.sums.run(PARENT, "planner", async |work| {
            let one = async |name, number, join| {
                work.children(name, [Square(number)], join).await?.outputs().await
            };
            let strict =
                try_join(one("a", 1, Join::all_succeed()), one("b", 2, Join::all_succeed()));
            let ((a, b), c) = try_join(strict, one("c", 3, Join::all_end())).await?;
            Ok([a, b, c].concat())
        })
    };
    for children in [2, 1] {
        assert_eq!(run().await.state(), Some(State::Running));
        assert_eq!(host.square_all_but(3).await, children);
    }
    assert_eq!(run().await.state(), Some(State::Completed));
    assert_eq!(host.output().await, [Some(1), Some(4), None]);
}

async fn a_cancel_reaches_children_at_any_depth(site: &Site) {
    let host = Host::new(site).await;
    // So long that the ids must be cut.
    let name = &"é".repeat(128);
    for _ in 0..3 {
        let ready = host.sums.search(&Search::ready(), None, 9).await.unwrap();
        let reply = host.sums.run(ready.operations()[0].id(), "planner", async |work| {
            work.children(name, [Sum(work.job().0 + 1)], Join::all_succeed()).await?;
            Ok(Vec::new())
        });
        assert_eq!(reply.await.state(), Some(State::Running));
    }
    host.sums.update(PARENT, |op| op.request_cancel("user")).await.unwrap();
    let all = host.sums.search(&Search::oldest(), None, 9).await.unwrap();
    assert_eq!(
        all.operations().iter().map(|it| it.state()).collect::<Vec<_>>(),
        [State::Canceled; 4]
    );
}

async fn what_cannot_be_a_child_is_refused(site: &Site) {
    let host = Host::new(site).await;
    host.sums.create("other", &Sum(0), "api").await.unwrap();
    let reply = host.sums.run("other", "planner", async |work| {
        let stranger = work.children("a", [crate::kin::File], Join::all_end()).await;
        assert_refused(stranger, ErrorKind::InvalidInput, "Registry");
        assert_refused(
            work.children("", [Square(1)], Join::all_end()).await,
            ErrorKind::InvalidInput,
            "empty",
        );
        work.children::<Square>("a", [], Join::all_end()).await?;
        assert_refused(
            work.children("a", [Sum(1)], Join::all_end()).await,
            ErrorKind::StepChanged,
            "square",
        );
        Ok(Vec::new())
    });
    assert_eq!(reply.await.state(), Some(State::Completed));
    assert!(host.squares.search(&Search::oldest(), None, 9).await.unwrap().operations().is_empty());
}

async fn a_parent_counts_the_children_that_wait_for_a_person(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(3), &["a", "b", "c"]).await;
    for (file, pause) in
        [("a", Pause::approval()), ("b", Pause::approval()), ("c", Pause::callback())]
    {
        kin.files.update(file, |op| op.pause(pause.clone(), "worker")).await.unwrap();
    }
    let status = kin.parent().await.status(kin.exports.now());
    assert_eq!(status.sentence(), "Waiting for its children: 0 of 3 done, 2 waiting for a person.");
    assert_eq!(status.children().map(|it| (it.open(), it.waiting())), Some((3, 2)));

    let approve = |op: &mut Snapshot<_>| {
        op.decide(Decision::approve(op.pending_pause().unwrap().id()), "ann")
    };
    kin.files.update("a", approve).await.unwrap();
    kin.report("a", State::Completed).await;
    kin.report("c", State::Completed).await;
    kin.sweep().await;
    let parent = kin.parent().await;
    assert_eq!(parent.children().unwrap().to_string(), "2 of 3 done, 1 waiting for a person");
    assert_eq!(parent.state(), State::Running);
    kin.cancel().await;
    assert_eq!(
        (kin.file("b").await.state(), kin.state().await),
        (State::Canceled, State::Canceled)
    );
}
