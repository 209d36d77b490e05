//! The settings of stored values: versions, migrations, codecs and the shape check.

use lifecycle_core::{
    Decision, Error, ErrorKind, Lifecycle, Operation, Pause, Standard, State, States,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Reads an operation as another build of the program would.
fn read_as<New: Lifecycle>(op: &Operation<impl Lifecycle>) -> Operation<New> {
    Operation::from_bytes(&op.to_bytes().unwrap()).unwrap()
}

fn job_as<New: Lifecycle>(job: &impl Lifecycle) -> Result<New, Error> {
    read_as::<New>(&job.accept("op-1", "api").unwrap().erase()).job()
}

fn completed<J: Standard>(job: &J, output: J::Output) -> Result<Operation<J>, Error> {
    Ok(job.accept("op-1", "api")?.start("worker-1")?.complete(output, "worker-1")?.erase())
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Before {
    count: u8,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct After {
    total: u8,
}

/// Hides a `Value` from the derive.
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Document(serde_json::Value);

#[test]
fn migrations_chain_from_the_stored_version() {
    job!(Unsupported: kind = "export");

    #[derive(Lifecycle, Serialize, Deserialize, Debug)]
    #[lifecycle(kind = "export", version = 2)]
    struct V2(u32);

    #[derive(Lifecycle, Serialize, Deserialize, Debug)]
    #[lifecycle(kind = "export", version = 3, migrate_from = V2)]
    struct V3(String);

    #[derive(Lifecycle, Serialize, Deserialize, Debug)]
    #[lifecycle(kind = "export", version = 4, migrate_from(V2, V3))]
    struct V4(Vec<String>);

    impl From<V2> for V3 {
        fn from(old: V2) -> Self {
            Self(format!("table-{}", old.0))
        }
    }
    impl From<V3> for V4 {
        fn from(old: V3) -> Self {
            Self(vec![old.0])
        }
    }

    assert_eq!(job_as::<V3>(&V2(7)).unwrap().0, "table-7");
    assert_eq!(job_as::<V4>(&V2(7)).unwrap().0, ["table-7"]);
    assert_eq!(job_as::<V4>(&V3("orders".into())).unwrap().0, ["orders"]);
    assert_eq!(job_as::<V4>(&Unsupported).unwrap_err().kind(), ErrorKind::TypeChanged);
    assert_eq!(job_as::<V2>(&V3("orders".into())).unwrap_err().kind(), ErrorKind::Newer);
}

#[test]
fn each_other_value_has_a_version_of_its_own() {
    job!(Old: kind = "agent", output = bool, checkpoint = char, edits = u8);
    job!(New: kind = "agent",
        output(ty = u32, version = 2, migrate_from = bool),
        checkpoint(ty = String, version = 2, migrate_from = char),
        edits(ty = f32, version = 2, migrate_from = u8));

    let mut op = Old.import("op-1", State::Running, "api").unwrap();
    op.checkpoint(&'c', "worker-1").unwrap();
    op.pause(Pause::approval(), "worker-1").unwrap();
    op.decide(Decision::approve(op.pending_pause().unwrap().id()).edits(4), "reviewer").unwrap();

    let new = read_as::<New>(&op);
    assert!(new.job().is_ok());
    assert_eq!(new.last_checkpoint().unwrap().as_deref(), Some("c"));
    assert_eq!(new.edits().unwrap(), Some(4.0));
    assert_eq!(read_as::<New>(&completed(&Old, true).unwrap()).output().unwrap(), Some(1));
}

#[test]
fn a_states_data_takes_every_setting() {
    macro_rules! build {
        ($job:ident, $states:ident, $($data:tt)+) => {
            #[derive(States)]
            enum $states {
                #[lifecycle(tag = 0, initial, to(Done))]
                Open,
                #[lifecycle(tag = 1, terminal, data($($data)+))]
                Done,
            }
            job!($job: kind = "ticket", states = $states);
        };
    }
    build!(A, First, ty = Before);
    build!(B, Unchecked, ty = After, shape_check = false);
    build!(C, Migrated, ty = Option<Before>, version = 2, migrate_from = Before);
    build!(D, Json, ty = serde_json::Value, codec = json);

    let op = A.accept("op-1", "api").unwrap().to::<first::Done>(Before { count: 3 }, "api");
    let op = op.unwrap().erase();
    assert_eq!(read_as::<B>(&op).data::<unchecked::Done>().unwrap(), Some(After { total: 3 }));
    assert_eq!(
        read_as::<C>(&op).data::<migrated::Done>().unwrap(),
        Some(Some(Before { count: 3 }))
    );

    let op = D.accept("op-1", "api").unwrap().to::<json::Done>(json!([1]), "api").unwrap();
    assert_eq!(op.data::<json::Done>().unwrap(), Some(json!([1])));
}

#[test]
fn the_json_codec_carries_what_postcard_cannot() {
    #[derive(Lifecycle, Serialize, Deserialize, Debug, PartialEq)]
    #[lifecycle(kind = "call", codec = json)]
    #[serde(tag = "type")]
    enum Call {
        Tool {
            #[serde(skip_serializing_if = "Option::is_none")]
            timeout: Option<u32>,
            #[serde(flatten)]
            arguments: serde_json::Value,
        },
    }
    let call = Call::Tool { timeout: None, arguments: json!({ "query": "orders" }) };
    assert_eq!(job_as::<Call>(&call).unwrap(), call);
}

#[test]
fn values_take_the_jobs_codec_unless_they_name_one() {
    job!(Inherits: kind = "call", codec = json, output = Document);
    job!(OptsIn: kind = "call", output(ty = Document, codec = json));
    job!(OptsOut: kind = "call", codec = json, output(ty = Document, codec = postcard));
    let document = || Document(json!({ "rows": 3 }));
    assert_eq!(completed(&Inherits, document()).unwrap().output().unwrap(), Some(document()));
    assert_eq!(completed(&OptsIn, document()).unwrap().output().unwrap(), Some(document()));
    assert_eq!(completed(&OptsOut, document()).unwrap_err().kind(), ErrorKind::Unencodable);
}

#[test]
fn values_take_the_jobs_shape_check_unless_they_set_it() {
    job!(Old: kind = "count", output = Before);
    job!(Checked: kind = "count", output = After);
    job!(Inherits: kind = "count", shape_check = false, output = After);
    job!(OptsIn: kind = "count", shape_check = false, output(ty = After, shape_check = true));
    let op = completed(&Old, Before { count: 3 }).unwrap();
    assert_eq!(read_as::<Checked>(&op).output().unwrap_err().kind(), ErrorKind::TypeChanged);
    assert_eq!(read_as::<Inherits>(&op).output().unwrap(), Some(After { total: 3 }));
    assert_eq!(read_as::<OptsIn>(&op).output().unwrap_err().kind(), ErrorKind::TypeChanged);
}

#[test]
fn the_derive_allows_json_that_postcard_never_sees() {
    mod as_text {
        use serde::{Deserialize, Deserializer, Serializer, de::Error};
        use serde_json::Value;

        pub fn serialize<S: Serializer>(value: &Value, out: S) -> Result<S::Ok, S::Error> {
            out.serialize_str(&value.to_string())
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
            String::deserialize(input)?.parse().map_err(Error::custom)
        }
    }

    #[derive(Lifecycle, Serialize, Deserialize, Debug, PartialEq)]
    #[lifecycle(kind = "call")]
    struct Call {
        #[serde(with = "as_text")]
        arguments: serde_json::Value,
        #[serde(skip)]
        cache: serde_json::Value,
    }
    let call = Call { arguments: json!({ "query": "orders" }), cache: json!(null) };
    assert_eq!(job_as::<Call>(&call).unwrap(), call);
}
