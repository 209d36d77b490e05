//! Every view, over seeded random lives: its JSON fits its schema, and a client reads it back.

use std::{
    collections::BTreeSet,
    fmt::{Debug, Display},
    marker::PhantomData,
    str::FromStr,
    time::Duration,
};

use boon::{Compiler, SchemaIndex, Schemas};
use fastrand::Rng;
use lifecycle_core::{
    By, Decision, Digest, Effect, EffectOutcome, Entry, Error, Failure, Health, Join, Lifecycle,
    ManualClock, MemoryStore, Operation, Parent, Pause, PauseReason, Progress, Registry, Report,
    Snapshot, State, States, Status, Timestamp, Tracker, block_on,
};
use schemars::{JsonSchema, Schema, transform::RecursiveTransform};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, from_value, json, to_value};

use crate::support::{Order, Payment, completed_grid, minute, payment};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "task", outbox, checkpoint = u32, max_retries = 1, backoff(initial = 1m, max = 1h))]
#[lifecycle(deadlines(silence = 30m, parked = 1h))]
struct Task;

const HOUR: Duration = Duration::from_hours(1);
const PAY: Effect<()> = Effect::new("pay");

/// Checks values of one type, and notes which fields they had.
struct Checker<T> {
    schemas: Schemas,
    root: SchemaIndex,
    seen: BTreeSet<String>,
    of: PhantomData<T>,
}

impl<T: JsonSchema + Serialize + DeserializeOwned> Checker<T> {
    fn new() -> Self {
        // The real schema lets a later release add fields, and would so pass one that it forgot.
        let closed = RecursiveTransform(|schema: &mut Schema| {
            if schema.get("properties").is_some() {
                schema.insert("additionalProperties".into(), false.into());
            }
        });
        let generator =
            schemars::generate::SchemaSettings::default().with_transform(closed).into_generator();
        let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
        compiler.enable_format_assertions();
        compiler.enable_content_assertions();
        compiler.add_resource("urn:schema", generator.into_root_schema_for::<T>().into()).unwrap();
        let root = compiler.compile("urn:schema", &mut schemas).unwrap();
        Self { schemas, root, seen: BTreeSet::new(), of: PhantomData }
    }

    fn fits(&self, json: &Value) -> bool {
        self.schemas.validate(json, self.root).is_ok()
    }

    /// Gives the copy that a client reads.
    fn check(&mut self, value: &T) -> T {
        let json = to_value(value).unwrap();
        self.schemas.validate(&json, self.root).unwrap_or_else(|error| panic!("{error:#}\n{json}"));
        let copy = from_value(json.clone()).unwrap_or_else(|error| panic!("{error}\n{json}"));
        assert_eq!(to_value(&copy).unwrap(), json);
        self.seen.extend(json.as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
        copy
    }

    fn check_with_its_words(&mut self, value: &T)
    where
        T: Display,
    {
        assert_eq!(self.check(value).to_string(), value.to_string());
    }

    fn unseen(&self) -> BTreeSet<String> {
        let schema = schemars::schema_for!(T);
        let fields = schema.get("properties").unwrap().as_object().unwrap().keys();
        fields.filter(|it| !self.seen.contains(*it)).cloned().collect()
    }
}

struct Views<S: States> {
    status: Checker<Status<S>>,
    entry: Checker<Entry<S>>,
    health: Checker<Health<S>>,
}

impl<S: States> Views<S> {
    fn new() -> Self {
        Self { status: Checker::new(), entry: Checker::new(), health: Checker::new() }
    }

    async fn look<J: Lifecycle<State = S>>(&mut self, tracker: &Tracker<J, MemoryStore>, id: &str) {
        self.status.check_with_its_words(&tracker.get(id).await.unwrap().status(tracker.now()));
        self.health.check_with_its_words(&tracker.health().await.unwrap());
    }

    async fn look_back<J: Lifecycle<State = S>>(
        &mut self,
        tracker: &Tracker<J, MemoryStore>,
        id: &str,
    ) {
        for entry in tracker.history(id, 0, 1000).await.unwrap() {
            self.entry.check_with_its_words(&entry);
        }
        self.look(tracker, id).await;
    }
}

fn every<S: States + FromStr<Err: Debug>>() -> Vec<S> {
    S::MACHINE.states().map(|it| it.name().parse().unwrap()).collect()
}

fn any_verb(op: &mut Snapshot<Task>, mut random: Rng, now: Timestamp) -> Result<(), Error> {
    let (event, digest) = (random.u32(..).to_string(), Digest::of(&1)?);
    let by = if random.bool() {
        By::new("agent")
    } else {
        By::new("api").note("why").event(&event).trace("t")
    };
    let state = every::<State>().swap_remove(random.usize(..8));
    let pause = match random.u8(..4) {
        0 => Pause::approval().prompt("May it?").digest(digest).timeout(HOUR),
        1 => Pause::approval().question("a", "This?", digest).question("b", "That?", digest),
        2 => Pause::callback().timeout(HOUR),
        _ => Pause::new(PauseReason::RateLimit).deadline(now + HOUR),
    };
    match (random.u8(..23), op.pending_pause().cloned()) {
        (0..5, Some(pause)) => {
            let decision = if random.u8(..4) > 0 {
                Decision::approve(pause.id())
            } else {
                Decision::refuse(pause.id())
            };
            let question = random.choice(pause.questions()).map(|it| it.name());
            let digest = question.map(|_| digest).or(pause.digest());
            op.decide(question.into_iter().fold(decision.digest(digest), Decision::question), by)
                .map(drop)
        }
        (0..5, _) => op.start(by).map(drop),
        (5..8, _) => op.pause(pause, by).map(drop),
        (8, _) => op.checkpoint(&7, by).map(drop),
        (9, _) => {
            op.set_progress(Progress::new(3).with_total(9).with_message("rows"), by).map(drop)
        }
        (10, _) => op.begin_effect(&PAY, &1, by).map(drop),
        (11, _) => op.retry(by).map(drop),
        (12, _) => op.release(by).map(drop),
        (13, _) if random.bool() => op.fail_with(Failure::new("gone").permanent(), by).map(drop),
        (13, _) => op.fail("busy", by).map(drop),
        (14, _) => op.request_cancel(by).map(drop),
        (15, _) => op.observe(Report::new(state, "provider").source_time(now)).map(drop),
        (16, _) => op.amend(state, "it was so", by).map(drop),
        (17, _) => op.set_budget(100, by).and_then(|_| op.spend(5, "agent")).map(drop),
        (18, _) => op.join(Join::all_succeed().of(1), by).map(drop),
        (19, _) => {
            let _ = op.begin_effect(&PAY, &1, "agent")?;
            op.finish_effect(&PAY, &EffectOutcome::Succeeded(()), "agent")?;
            if random.bool() {
                return op.fail("paid, and then gave up", by).map(drop);
            }
            op.revoke_effect(PAY.name(), "reversed", by).map(drop)
        }
        (21, _) => op.pause(pause, "agent").and_then(|_| op.fail("gave up", by)).map(drop),
        (20, _) => {
            let _ = op.begin_effect(&PAY, &1, "agent")?;
            op.finish_effect(&PAY, &EffectOutcome::Declined, by).map(drop)
        }
        _ => op.sweep(by).map(drop),
    }
}

/// A task whose steps ask for a value and for two approvers, one of whom has said yes.
async fn partly_approved() -> Tracker<Task, MemoryStore> {
    #[derive(Serialize, Deserialize)]
    struct Stay {
        nights: Option<u8>,
        guests: Vec<String>,
    }
    let tasks = Tracker::new(MemoryStore::new());
    tasks.create("t", &Task, "api").await.unwrap();
    let asked = tasks.run("t", "agent", async |work| {
        let _ = work.ask::<Stay>("stay", "How long?").await;
        Ok(work.approval(&PAY.needs_approvers(2), 1, "May it?").await.map(drop)?)
    });
    assert_eq!(asked.await.state(), Some(State::AwaitingApproval));
    let yes = Decision::approve(3.into()).question("pay").digest(Digest::of(&1).unwrap()).value(&2);
    tasks.update("t", |op| op.decide(&yes, "finance")).await.unwrap();
    tasks
}

/// It has taken a step and two effects, and sleeps.
async fn asleep() -> Tracker<Task, MemoryStore> {
    let tasks = Tracker::new(MemoryStore::new());
    tasks.create("t", &Task, "api").await.unwrap();
    let slept = tasks.run("t", "agent", async |work| {
        work.step("plan", async || Ok(1)).await?;
        for name in ["reserve", "charge"] {
            work.effect(&Effect::new(name).needs_undo(), &1, async |_| Ok(())).await?;
        }
        Ok(work.sleep("nap", HOUR).await?)
    });
    assert_eq!(slept.await.state(), Some(State::Queued));
    tasks
}

#[test]
fn the_views_fit_their_schemas_and_are_read_back() {
    let (mut standard, mut own, mut random) = (Views::new(), Views::new(), Rng::with_seed(14));
    block_on(async {
        for _ in 0..120 {
            let (store, clock) = (MemoryStore::new(), ManualClock::new(minute(0)));
            let tasks = Tracker::new(store.clone()).with_clock(clock.clone());
            let (orders, mut registry) =
                (Tracker::new(store).with_clock(clock.clone()), Registry::new());
            registry.add(&tasks).unwrap();
            registry.add(&orders).unwrap();
            tasks.create("t", &Task, "api").await.unwrap();
            if random.u8(..4) == 0 {
                orders
                    .create_children(&Parent::new::<Task>("t"), [("o", Order)], "api")
                    .await
                    .unwrap();
            } else {
                orders.create("o", &Order, "api").await.unwrap();
            }
            for _ in 0..20 {
                clock.advance(Duration::from_mins(random.u64(..15)));
                // Many random verbs are refused, which changes nothing.
                let choices = random.fork();
                let _ = tasks.update("t", |op| any_verb(op, choices.clone(), tasks.now())).await;
                standard.look(&tasks, "t").await;
            }
            for state in [Payment::OnHold, Payment::OnHold, Payment::Expired, Payment::Captured] {
                own.look(&orders, "o").await;
                if random.u8(..4) == 0 {
                    assert!(orders.sweep("upkeep").await.unwrap().failures().is_empty());
                }
                let report = Report::new(state, "provider").source_time(orders.now());
                let report = if state == Payment::OnHold {
                    report.data::<payment::OnHold>(&random.u64(..))
                } else {
                    report
                };
                orders.observe("o", report).await.unwrap();
                clock.advance(Duration::from_mins(random.u64(..90)));
            }
            match random.u8(..4) {
                0 => clock.set(minute(0)),
                1 => clock.advance(24 * HOUR),
                _ => {}
            }
            standard.look_back(&tasks, "t").await;
            own.look_back(&orders, "o").await;
        }
        standard.look_back(&partly_approved().await, "t").await;
        let tasks = asleep().await;
        standard.look_back(&tasks, "t").await;
        tasks.update("t", |op| op.cancel("user")).await.unwrap();
        let refund = Effect::<()>::new("charge").needs_undo().undo();
        tasks.clean_up("t", &refund, &(), async |_| Ok(()), "operator").await.unwrap();
        standard.look_back(&tasks, "t").await;
    });
    let unseen = [
        &standard.status.unseen() & &own.status.unseen(),
        &standard.entry.unseen() & &own.entry.unseen(),
        &standard.health.unseen() & &own.health.unseen(),
    ];
    assert!(unseen.iter().all(BTreeSet::is_empty), "no life produced {unseen:?}");
}

#[test]
fn the_plain_types_fit_their_schemas_and_others_do_not() {
    let (mut state, mut payment) = (Checker::new(), Checker::new());
    every::<State>().iter().for_each(|it| assert_eq!(state.check(it), *it));
    every::<Payment>().iter().for_each(|it| assert_eq!(payment.check(it), *it));
    assert!(!state.fits(&json!("PAID")) && !payment.fits(&json!("completed")));

    let mut time = Checker::new();
    for it in [Timestamp::MIN, minute(0), Timestamp::MAX] {
        assert_eq!(time.check(&it), it);
    }
    assert!(!time.fits(&json!("2026-03-01")));

    let mut operation = Checker::<Operation<_>>::new();
    operation.check(&completed_grid());
    assert!(!operation.fits(&json!("not base64!")));
    Checker::new().check(&completed_grid().status(minute(0)).timings().clone());
}

#[test]
fn a_client_passes_over_a_new_field_and_names_a_missing_one() {
    let status = completed_grid().status(minute(0));
    let mut json = to_value(&status).unwrap();
    json["added_later"] = json!({ "any": ["thing"] });
    assert_eq!(from_value::<Status<State>>(json.clone()).unwrap().sentence(), status.sentence());

    json.as_object_mut().unwrap().remove("state");
    assert!(from_value::<Status<State>>(json).unwrap_err().to_string().contains("`state`"));
}

/// Clients depend on these bytes: the order of the fields, and which are left out. Add lines to the
/// file, and never change one.
#[test]
fn the_views_are_written_as_they_always_were() {
    fn again<T: Serialize + DeserializeOwned>(json: &str) -> String {
        serde_json::to_string(&serde_json::from_str::<T>(json).unwrap()).unwrap()
    }
    for line in include_str!("views.txt").lines() {
        let (view, json) = line.split_once(' ').unwrap();
        let written = match view {
            "Status" => again::<Status>(json),
            "Entry" => again::<Entry<State>>(json),
            "Health" => again::<Health>(json),
            "PaymentStatus" => again::<Status<Payment>>(json),
            "PaymentEntry" => again::<Entry<Payment>>(json),
            "PaymentHealth" => again::<Health<Payment>>(json),
            other => panic!("{other} is no view"),
        };
        assert_eq!(written, json);
    }
}

#[test]
fn a_schema_is_named_after_its_machine() {
    assert_eq!(
        [
            Status::<State>::schema_name(),
            Entry::<State>::schema_name(),
            Health::<State>::schema_name()
        ],
        ["Status", "Entry", "Health"]
    );
    assert_eq!(
        [
            Status::<Payment>::schema_name(),
            Entry::<Payment>::schema_name(),
            Health::<Payment>::schema_name()
        ],
        ["PaymentStatus", "PaymentEntry", "PaymentHealth"]
    );
}
