//! Every kind of value has a version, and is migrated from its predecessors.

use lifecycle_core::{
    Decision, Effect, EffectOutcome, Error, ErrorKind, Lifecycle, Operation, Pause, Schema, State,
    States,
};
use serde::{Deserialize, Serialize};

use crate::support::{Json, Plain, assert_error, load, store, types};

types! {
    struct V1 { dataset: String }

    #[derive(Lifecycle)]
    #[lifecycle(kind = "job", version = 2, migrate_from = V1)]
    struct V2 { datasets: Vec<String> }

    #[derive(Lifecycle)]
    #[lifecycle(kind = "job", version = 3, migrate_from(V1, V2), codec = json)]
    struct V3 { datasets: Vec<String>, compress: bool }

    struct Rows(Vec<u32>);
}

impl From<V1> for V2 {
    fn from(old: V1) -> Self {
        Self { datasets: vec![old.dataset] }
    }
}

impl From<V2> for V3 {
    fn from(old: V2) -> Self {
        Self { datasets: old.datasets, compress: true }
    }
}

impl From<u32> for Rows {
    fn from(rows: u32) -> Self {
        Self(vec![rows])
    }
}

fn v1() -> V1 {
    V1 { dataset: "orders".into() }
}

#[test]
fn a_job_is_migrated_from_each_earlier_version_and_codec() -> Result<(), Error> {
    let (v2, v3) = (V2::from(v1()), V3::from(V2::from(v1())));
    assert_eq!(load::<V2>(&store(Plain(v1()))?)?, v2);
    for stored in [store(Plain(v1()))?, store(Json(v1()))?, store(v2)?, store(v3.clone())?] {
        assert_eq!(load::<V3>(&stored)?, v3);
    }
    Ok(())
}

#[test]
fn a_version_that_no_migration_covers_says_to_add_one() -> Result<(), Error> {
    types! {
        #[derive(Lifecycle)]
        #[lifecycle(kind = "job", version = 2)]
        struct Unmigrated { dataset: String }

        #[derive(Lifecycle)]
        #[lifecycle(kind = "job", version = 3, migrate_from = V2)]
        struct OnlyFromV2(Vec<String>);
    }
    impl From<V2> for OnlyFromV2 {
        fn from(old: V2) -> Self {
            Self(old.datasets)
        }
    }
    let stored = store(Plain(v1()))?;
    assert_error(load::<Unmigrated>(&stored), ErrorKind::TypeChanged, "add `migrate_from`");
    assert_error(load::<OnlyFromV2>(&stored), ErrorKind::TypeChanged, "add `migrate_from`");
    assert_eq!(load::<OnlyFromV2>(&store(V2::from(v1()))?)?.0, ["orders"]);
    Ok(())
}

#[test]
fn a_migration_checks_the_shape_of_the_old_type() -> Result<(), Error> {
    types! { struct NotV1 { bucket: String } }
    let stored = store(Plain(NotV1 { bucket: "orders".into() }))?;
    assert_error(load::<V2>(&stored), ErrorKind::TypeChanged, "the type as it was");
    Ok(())
}

#[test]
fn an_older_program_cancels_a_newer_job_and_leaves_it_intact() -> Result<(), Error> {
    let v3 = V3 { datasets: vec!["orders".into()], compress: false };
    let mut older = Operation::<V2>::from_bytes(&store(v3.clone())?)?;
    assert_error(older.job(), ErrorKind::Newer, "version 3");
    older.cancel("operator")?;

    let newer = Operation::<V3>::from_bytes(&older.to_bytes()?)?;
    assert_eq!((newer.state(), newer.job()?), (State::Canceled, v3));
    Ok(())
}

#[test]
fn raising_a_jobs_version_leaves_its_outputs_readable() -> Result<(), Error> {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "job", output = u32)]
    struct Old;

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "job", version = 2, output = u32)]
    struct New;

    let stored = Old.accept("id", "api")?.start("worker-1")?.complete(3, "worker-1")?.to_bytes()?;
    assert_eq!(Operation::<New>::from_bytes(&stored)?.output()?, Some(3));
    Ok(())
}

#[test]
fn output_checkpoint_and_edits_have_versions_of_their_own() -> Result<(), Error> {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "job", output = u32, checkpoint = u32, edits = u32)]
    struct Old;

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "job", output = Rows, checkpoint = Rows, edits = Rows)]
    struct Unmigrated;

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(
        kind = "job",
        output(ty = Rows, version = 2, migrate_from = u32),
        checkpoint(ty = Rows, version = 2, migrate_from = u32, codec = json),
        edits(ty = Rows, version = 2, migrate_from = u32)
    )]
    struct New;

    let mut op = Old.accept("id", "api")?.erase();
    op.pause(Pause::approval(), "api")?;
    op.decide(Decision::approve(op.pending_pause().unwrap().id()).edits(1), "reviewer")?;
    op.start("worker-1")?;
    op.checkpoint(&2, "worker-1")?;
    op.complete(3, "worker-1")?;
    let stored = op.to_bytes()?;

    let new = Operation::<New>::from_bytes(&stored)?;
    new.job()?;
    assert_eq!(
        [new.edits()?, new.last_checkpoint()?, new.output()?],
        [1, 2, 3].map(|n| Some(n.into()))
    );

    let unmigrated = Operation::<Unmigrated>::from_bytes(&stored)?;
    assert_error(unmigrated.edits(), ErrorKind::TypeChanged, "edits");
    assert_error(unmigrated.last_checkpoint(), ErrorKind::TypeChanged, "checkpoint");
    assert_error(unmigrated.output(), ErrorKind::TypeChanged, "output");
    Ok(())
}

#[derive(States)]
enum Before {
    #[lifecycle(tag = 0, initial, to(Counted))]
    Open,
    #[lifecycle(tag = 1, terminal, data = u32)]
    Counted,
}

#[derive(States)]
enum After {
    #[lifecycle(tag = 1, terminal, data(ty = Rows, version = 2, migrate_from = u32))]
    Tallied,
    #[lifecycle(tag = 0, initial, to(Tallied))]
    Open,
}

#[test]
fn the_data_of_a_state_is_migrated() -> Result<(), Error> {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "job", states = Before)]
    struct Old;

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "job", states = After)]
    struct New;

    let stored = Old.accept("id", "api")?.to::<before::Counted>(7, "worker-1")?.to_bytes()?;
    let op = Operation::<New>::from_bytes(&stored)?;
    assert_eq!(op.data::<after::Tallied>()?, Some(Rows(vec![7])));
    Ok(())
}

#[test]
fn an_effects_result_is_migrated_by_its_schema() -> Result<(), Error> {
    const BEFORE: Effect<u32> = Effect::new("count");
    const AFTER: Effect<Rows> =
        Effect::new("count").schema(Schema::new().version(2).migrate(|old| {
            assert_eq!(format!("{old:?}"), "Outdated { version: 1, .. }");
            old.decode::<u32>().map(Rows::from)
        }));

    let mut op = Plain(()).accept("id", "api")?.start("worker-1")?.erase();
    let _ = op.begin_effect(&BEFORE, &(), "worker-1")?;
    op.finish_effect(&BEFORE, &EffectOutcome::Succeeded(7), "worker-1")?;
    assert_eq!(op.effect_result(&AFTER)?, Some(Rows(vec![7])));
    Ok(())
}

#[test]
fn a_schema_is_cloned_and_printed_with_its_settings() {
    let schema = Schema::<V1>::new().version(2).migrate(|old| old.decode());
    let expected = "Schema { version: 2, codec: Postcard, shape_check: true, migrates: true }";
    assert_eq!(format!("{:?}", Clone::clone(&schema)), expected);
}
