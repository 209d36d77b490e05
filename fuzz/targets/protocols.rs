//! Reads text as A2A and MCP statuses and answers, one JSON value after another, and with every `FromStr`.
#![no_main]

use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use fastrand::Rng;
use libfuzzer_sys::fuzz_target;
use lifecycle_core::{
    By, Claim, Digest, Error, Lifecycle, Operation, PauseId, Report, State, States, Timestamp, a2a,
    mcp, types::CheckpointId,
};
use lifecycle_fuzz::{
    inspect::{self, check_refusal},
    jobs::{Export, Review, Tree},
    script::{START, Scripted},
};
use serde_json::{Deserializer, Value, json};

type Reader = fn(&Value, By<'static>) -> Result<Report<'static, Export>, Error>;
type Writer = fn(&Operation<Export>, Timestamp) -> Result<Value, Error>;

const PROTOCOLS: [(Reader, Writer); 2] = [(a2a::report, a2a::task), (mcp::report, mcp::task)];

fuzz_target!(init: lifecycle_fuzz::seed("protocols", seeds()), |text: &str| {
    check_parsers(text);
    let values: Vec<Value> = Deserializer::from_str(text).into_iter().map_while(Result::ok).collect();
    for (read, write) in PROTOCOLS {
        check_protocol(read, write, &values);
    }
    values.iter().for_each(check_answer);
});

fn by() -> By<'static> {
    By::new("agent").at(START)
}

fn accepted() -> Operation<Export> {
    Export(Tree::Leaf).accept("export-1", by()).unwrap().erase()
}

fn check_protocol(read: Reader, write: Writer, values: &[Value]) {
    let mut op = None;
    for value in values {
        match read(value, by()) {
            Ok(report) => {
                let op = op.get_or_insert_with(accepted);
                op.observe(&report).expect("whatever a reader accepts can be observed");
            }
            Err(error) => check_refusal(&error),
        }
    }
    let Some(op) = op else { return };
    inspect::round_trip(&op);
    let task = write(&op, START).unwrap();
    let echo = read(&task, by()).expect("a task that was written reads back");
    assert_eq!(echo.state() == State::Completed, op.state() == State::Completed);
    assert_eq!(echo.state() == State::Failed, op.state() == State::Failed);
}

/// An answer that is refused changes nothing.
fn check_answer(value: &Value) {
    let mut asking = accepted();
    asking.pause("May it?".into(), by()).unwrap();
    let (mut for_a2a, mut for_mcp) = (asking.clone(), asking.clone());
    let taken = [a2a::answer(&mut for_a2a, value, by()), mcp::answer(&mut for_mcp, value, by())];
    for (taken, op) in taken.into_iter().zip([for_a2a, for_mcp]) {
        assert!(taken.is_ok() || op.to_bytes().unwrap() == asking.to_bytes().unwrap());
    }
}

fn check_parser<T: FromStr<Err = Error> + Display + Debug + PartialEq>(text: &str) {
    match text.parse::<T>() {
        Ok(value) => assert_eq!(value.to_string().parse::<T>().unwrap(), value),
        Err(error) => check_refusal(&error),
    }
}

fn check_parsers(text: &str) {
    check_parser::<Timestamp>(text);
    check_parser::<Digest>(text);
    check_parser::<PauseId>(text);
    check_parser::<CheckpointId>(text);
    check_parser::<State>(text);
    match text.parse::<Review>() {
        Ok(state) => assert_eq!(state.name().parse::<Review>().unwrap().tag(), state.tag()),
        Err(error) => check_refusal(&error),
    }
    if let Ok(claim) = serde_json::from_str::<Claim<Export>>(text) {
        let mut op = accepted();
        op.start(by()).unwrap();
        let is_accepted = op.with_claim(&claim, |op| op.heartbeat(by())).is_ok();
        assert!(!is_accepted || (claim.id(), Some(claim.segment())) == (op.id(), op.segment()));
    }
}

/// Our own tasks, the shapes that only others write, and one text for each kind of parser.
fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let mut rng = Rng::with_seed(1);
    for _ in 0..100 {
        let mut op = accepted();
        for _ in 0..10 {
            let _ = Export::run(&mut op, [rng.u8(..), rng.u8(..), rng.u8(..13)], &mut None);
        }
        seeds.extend(PROTOCOLS.map(|(_, write)| write(&op, START).unwrap().to_string()));
    }
    let time = "2026-01-01T05:30:00.123456789+05:30";
    let shapes = [
        json!({ "statusUpdate": { "status": { "state": "auth-required", "timestamp": time } } }),
        json!({ "task": { "status": "failed", "error": { "message": "a\0b" } } }),
        json!({ "messageId": "m", "parts": [{ "data": { "pause": "2", "decision": "approve" } }] }),
        json!({ "inputResponses": { "2": { "action": "accept", "content": { "comment": "ok" } } } }),
        json!(["export", "export-1", "worker-1", 2, 1]),
    ];
    seeds.extend(shapes.map(|shape| shape.to_string()));
    seeds.push(r#""submitted" "working" "input_required" "unknown" "rejected" "failed""#.into());
    seeds.extend([time, "9999-12-31T23:59:60Z", " Awaiting-Approval", "live", "7"].map(Into::into));
    seeds.push(Digest::from_bytes([0xab; 32]).to_string());
    seeds.into_iter().map(String::into_bytes).collect()
}
