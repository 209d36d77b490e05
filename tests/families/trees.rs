//! Random nested families, whose leaves fail for good and are then run again.
//!
//! An operation's id is its path, so "r01" is a child of "r0".

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::Arc,
    task::{Context, Waker},
    time::Duration,
};

use lifecycle_core::{
    Action, Failure, Join, ManualClock, MemoryStore, Parent, Report, Snapshot, State, Stop,
    Tracker, block_on,
};

use crate::{kin::Export, sites::START, stepping::Stepping};

const ROOT: &str = "r";

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Completes,
    FailsPermanently,
    UsesUpItsRetries,
    IsReportedFailedForGood,
}

#[derive(Clone, Copy)]
enum Node {
    Leaf(Fate),
    Parent { children: u64, tolerance: Option<u64> },
}

struct Tree {
    nodes: BTreeMap<String, Node>,
    store: Arc<MemoryStore>,
    clock: ManualClock,
    tracker: Tracker<Export, Arc<MemoryStore>>,
    rng: fastrand::Rng,
}

impl Tree {
    fn grown(seed: u64) -> Self {
        let (store, clock) = (Arc::new(MemoryStore::new()), ManualClock::new(START));
        let tracker = Tracker::new(store.clone()).with_clock(clock.clone());
        let rng = fastrand::Rng::with_seed(seed);
        let mut tree = Self { nodes: BTreeMap::new(), store, clock, tracker, rng };
        block_on(tree.tracker.create(ROOT, &Export, "api")).unwrap();
        tree.grow(ROOT.into());
        tree
    }

    fn grow(&mut self, id: String) {
        use Fate::*;
        let rng = &mut self.rng;
        if id != ROOT && (id.len() > 4 || rng.u8(..5) < 2) {
            let failures = [FailsPermanently, UsesUpItsRetries, IsReportedFailedForGood];
            let fate = failures.get(rng.usize(..10)).copied().unwrap_or(Completes);
            self.nodes.insert(id, Node::Leaf(fate));
            return;
        }
        let (children, tolerance) = (rng.u64(1..4), rng.choice([0, 0, 0, 1, 2]).filter(|n| *n < 2));
        let join = tolerance.map_or(Join::all_end(), Join::at_most_failing).of(children);
        let join = if rng.bool() { join.only_final_failures() } else { join };
        block_on(self.tracker.update(&id, |op| op.join(join, "planner"))).unwrap();
        self.nodes.insert(id.clone(), Node::Parent { children, tolerance });
        for child in (0..children).map(|number| format!("{id}{number}")) {
            let parent = Parent::new::<Export>(&id);
            block_on(self.tracker.create_child(&parent, &child, &Export, "planner")).unwrap();
            self.grow(child);
        }
    }

    fn get(&self, id: &str) -> Snapshot<Export> {
        block_on(self.tracker.get(id)).unwrap()
    }

    /// Whether it fails if nothing cancels it.
    fn is_doomed(&self, id: &str) -> bool {
        match self.nodes[id] {
            Node::Leaf(fate) => fate != Fate::Completes,
            Node::Parent { children, tolerance } => {
                let doomed = (0..children).filter(|it| self.is_doomed(&format!("{id}{it}")));
                tolerance.is_some_and(|tolerance| doomed.count() as u64 > tolerance)
            }
        }
    }

    /// Gives the open leaves their fates, a try at a time and in any order.
    fn work(&mut self, fate_of: impl Fn(Fate) -> Fate) {
        loop {
            let leaves = self.nodes.iter().filter_map(|(id, node)| match node {
                Node::Leaf(fate) if !self.get(id).has_ended() => Some((id, fate_of(*fate))),
                _ => None,
            });
            let leaves: Vec<_> = leaves.collect();
            let Some((id, fate)) = self.rng.choice(leaves) else { return };
            if fate == Fate::IsReportedFailedForGood {
                let report = Report::new(State::Failed, "provider").permanent();
                block_on(self.tracker.observe(id, report)).unwrap();
                continue;
            }
            let reply = block_on(self.tracker.run(id, "worker", async |_| match fate {
                Fate::Completes => Ok(()),
                Fate::UsesUpItsRetries => Err("it went wrong".into()),
                _ => Err(Stop::fail(Failure::new("it cannot work").permanent())),
            }));
            assert!(reply.error().is_none(), "{reply:?}");
            self.clock.advance(Duration::from_hours(1));
        }
    }

    /// Reruns the root on a host that dies after this many calls to the store. Says whether it did.
    fn rerun_dying_after(&self, calls: u64) -> bool {
        let store = Stepping::new(self.store.clone(), None);
        let host = Tracker::<Export, _>::new(store.clone()).with_clock(self.clock.clone());
        let mut rerun = pin!(host.update(ROOT, |op| op.rerun("operator")));
        while store.calls() <= calls {
            if let std::task::Poll::Ready(done) =
                rerun.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                done.unwrap();
                return false;
            }
        }
        true
    }

    fn sweep(&self) {
        assert!(block_on(self.tracker.sweep("sweeper")).unwrap().failures().is_empty());
    }

    fn reruns_of(&self, id: &str) -> usize {
        let history = block_on(self.tracker.history(id, 0, 999)).unwrap();
        history.iter().filter(|it| it.action() == Action::Rerun).count()
    }
}

#[test]
fn every_level_ends_as_its_leaves_say_with_no_sweep() {
    let mut endings = Vec::new();
    for seed in 0..120 {
        let mut tree = Tree::grown(seed);
        tree.work(|fate| fate);
        for id in tree.nodes.keys() {
            let op = tree.get(id);
            let has_failed_ancestor =
                (1..id.len()).any(|end| tree.get(&id[..end]).state() == State::Failed);
            let right = if tree.is_doomed(id) { State::Failed } else { State::Completed };
            let is_right =
                op.state() == right || (op.state() == State::Canceled && has_failed_ancestor);
            assert!(is_right && op.is_final() && op.due_at().is_none(), "seed {seed}: {op}");
            endings.push((id.len(), op.state()));
        }
    }
    for ending in (1..=4).flat_map(|depth| [(depth, State::Completed), (depth, State::Failed)]) {
        assert!(endings.contains(&ending), "no seed led to {ending:?}");
    }
}

#[test]
fn a_sweep_finishes_a_rerun_wherever_its_host_dies() {
    let doomed = (0..).filter(|seed| {
        let tree = Tree::grown(*seed);
        tree.is_doomed(ROOT) && (6..14).contains(&tree.nodes.len())
    });
    for seed in doomed.take(6) {
        for calls in 0.. {
            let mut tree = Tree::grown(seed);
            tree.work(|fate| fate);
            let has_died = tree.rerun_dying_after(calls);
            if tree.get(ROOT).attempt() == 1 {
                continue;
            }
            // Workers do not wait for the sweep.
            if calls % 2 == 0 {
                tree.work(|_| Fate::Completes);
            }
            tree.sweep();
            tree.work(|_| Fate::Completes);
            assert_eq!(tree.get(ROOT).state(), State::Completed, "seed {seed}, {calls} calls");
            for id in tree.nodes.keys() {
                let op = tree.get(id);
                let is_done = op.is_final() && op.due_at().is_none();
                assert!(is_done && tree.reruns_of(id) <= 1, "seed {seed}, {calls} calls: {op}");
            }
            if !has_died {
                assert!(calls > 8, "seed {seed} reopened too little to show anything");
                break;
            }
        }
    }
}
