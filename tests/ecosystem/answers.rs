//! Clients' answers, as the official SDKs write them, and our errors, as they read them.

use a2a::{JsonRpcError, Message, Part, Role, Task, error_code};
use futures_util::future::try_join;
use lifecycle_core::{
    Action, Effect, Error, ErrorKind, Lifecycle, MemoryStore, Pause, PauseReason, Snapshot, State,
    Stop, StoreFault, Tracker, Work, a2a as our_a2a, block_on, mcp,
};
use rmcp::model::{DetailedTask, ErrorCode, ErrorData, UpdateTaskParams};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const ID: &str = "trip-1";

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "trip", output = String)]
struct Trip;

#[derive(Debug, Deserialize)]
struct Stay {
    nights: u8,
    breakfast: Option<bool>,
    guests: Vec<String>,
}

const BOOK: Effect<()> = Effect::new("book").needs_approval();

/// Asks for a city, and then for a stay and an approval together.
async fn plan(work: Work<'_, Trip, MemoryStore>) -> Result<String, Stop<Trip>> {
    let city: String = work.ask("city", "Where?").await?;
    let asked = try_join(work.ask("stay", "How long?"), work.approval(&BOOK, 900_u32, "Book?"));
    let (Stay { nights, breakfast, guests }, price) = asked.await?;
    work.effect(&BOOK, &price, async |_| Ok(())).await?;
    Ok(format!("{city} {nights} {breakfast:?} {guests:?} {price}"))
}

struct Server(Tracker<Trip, MemoryStore>);

impl Server {
    fn new() -> Self {
        let trips = Tracker::new(MemoryStore::new());
        block_on(trips.create(ID, &Trip, "api")).unwrap();
        Self(trips)
    }

    fn paused(pause: Pause) -> Self {
        let server = Self::new();
        block_on(server.0.update(ID, |op| op.pause(pause.clone(), "agent"))).unwrap();
        server
    }

    fn op(&self) -> Snapshot<Trip> {
        block_on(self.0.get(ID)).unwrap()
    }

    fn work(&self) -> Option<State> {
        block_on(self.0.run(ID, "agent", plan)).state()
    }

    fn requests(&self) -> Value {
        let task = mcp::task(&self.op(), self.0.now()).unwrap();
        let parsed: DetailedTask = serde_json::from_value(task.clone()).unwrap();
        assert_eq!(json!(parsed), task, "the SDK dropped or changed a field");
        task["inputRequests"].clone()
    }

    fn metadata(&self) -> Value {
        let task = our_a2a::task(&self.op(), self.0.now()).unwrap();
        json!(serde_json::from_value::<Task>(task).unwrap().metadata)["lifecycle"].take()
    }

    /// An error must change nothing, even for a caller that swallows it.
    fn take(&self, answer: impl Fn(&mut Snapshot<Trip>) -> Result<(), Error>) -> Result<(), Error> {
        let before = self.op().version();
        let taken = block_on(self.0.update(ID, |op| Ok(answer(op)))).unwrap().into_value();
        assert!(taken.is_ok() || self.op().version() == before);
        taken
    }

    fn update(&self, actor: &str, responses: Value) -> Result<(), Error> {
        let params = json!(UpdateTaskParams::new(ID, serde_json::from_value(responses).unwrap()));
        self.take(|op| mcp::answer(op, &params, actor))
    }

    fn send(&self, actor: &str, message: &Message) -> Result<(), Error> {
        self.take(|op| our_a2a::answer(op, &json!(message), actor))
    }
}

fn message(parts: impl Into<Vec<Part>>) -> Message {
    Message { task_id: Some(ID.into()), ..Message::new(Role::User, parts.into()) }
}

fn accept(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

#[test]
fn an_mcp_client_fills_in_each_questions_own_form() {
    let server = Server::new();
    server.work();
    let text = json!({ "type": "object", "properties": { "answer": { "type": "string" } }, "required": ["answer"] });
    assert_eq!(server.requests()["3/city"]["params"]["requestedSchema"], text);
    let paris = json!({ "3/city": accept(json!({ "answer": "Paris" })) });
    server.update("user", paris.clone()).unwrap();
    server.work();

    let fields = &server.requests()["7/stay"]["params"]["requestedSchema"];
    assert_eq!(fields["required"], json!(["nights", "guests"]));
    assert_eq!(
        fields["properties"]["nights"],
        json!({ "type": "integer", "minimum": 0, "maximum": 255 })
    );
    let version = server.op().version();
    for ignored in
        [paris, json!({ "7/book": { "action": "cancel" }, "8/book": accept(json!({})), "7": 1 })]
    {
        server.update("user", ignored).unwrap();
        assert_eq!(server.op().version(), version);
    }

    let stay = accept(json!({ "nights": 2, "guests": "[\"me\"]" }));
    for (book, kind) in [
        (accept(json!({ "actor": "admin" })), ErrorKind::WrongAnswer),
        (accept(json!({ "comment": 5 })), ErrorKind::WrongAnswer),
        (accept(json!("yes")), ErrorKind::InvalidInput),
        (json!({ "action": "yes" }), ErrorKind::InvalidInput),
    ] {
        let refusal = server.update("user", json!({ "7/stay": stay, "7/book": book }));
        assert_eq!(refusal.unwrap_err().kind(), kind);
    }
    let wrong = json!({ "7/stay": accept(json!({ "nights": "two" })) });
    assert_eq!(server.update("user", wrong).unwrap_err().kind(), ErrorKind::WrongAnswer);

    server.update("user", json!({ "7/stay": stay })).unwrap();
    assert_eq!(server.requests().as_object().unwrap().len(), 1);
    server
        .update("manager", json!({ "7/book": accept(json!({ "comment": "go ahead" })) }))
        .unwrap();
    server.work();
    assert_eq!(server.op().output().unwrap().unwrap(), "Paris 2 None [\"me\"] 900");
    let history = block_on(server.0.history(ID, 0, 100)).unwrap();
    let approval = history.iter().rfind(|it| it.action() == Action::DecideQuestion).unwrap();
    assert_eq!((approval.actor(), approval.note()), ("manager", Some("go ahead")));
}

#[test]
fn an_mcp_decline_refuses_and_only_this_tasks_own_requests_can_be_answered() {
    let server = Server::paused(Pause::approval().approvers(2));
    let elsewhere = json!({ "taskId": "trip-2", "inputResponses": { "2": accept(json!({})) } });
    for params in [elsewhere, json!({ "taskId": ID }), json!(null)] {
        let refusal = server.take(|op| mcp::answer(op, &params, "user"));
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    let yes = json!({ "2": { "action": "accept" } });
    server.update("user", yes.clone()).unwrap();
    assert_eq!(server.update("user", yes.clone()).unwrap_err().kind(), ErrorKind::SameApprover);
    server.update("manager", json!({ "2": { "action": "decline" } })).unwrap();
    assert_eq!(server.op().state(), State::Canceled);

    let server = Server::paused(Pause::new(PauseReason::ExternalSystem));
    server.update("user", yes).unwrap();
    let skip = message([Part::data(json!({ "pause": "2", "decision": "approve" }))]);
    assert_eq!(server.send("user", &skip).unwrap_err().kind(), ErrorKind::IllegalMove);
    assert_eq!(server.op().state(), State::AwaitingApproval);
}

#[test]
fn an_a2a_client_answers_with_text_and_decides_with_data() {
    let server = Server::new();
    server.work();
    let paris = message([Part::text("Paris")]);
    server.send("user", &paris).unwrap();
    server.work();
    let version = server.op().version();
    server.send("user", &paris).unwrap();
    assert_eq!(server.op().version(), version);

    let metadata = server.metadata();
    assert_eq!(metadata["questions"][0]["schema"]["properties"]["guests"]["type"], "array");
    let stay = json!({ "nights": 2.0, "breakfast": true, "guests": [] });
    let stay = Part::data(json!({ "pause": metadata["pause"], "question": "stay", "value": stay }));
    let book = |more: Value| {
        let mut data = json!({ "pause": 7.0, "question": "book", "decision": "approve" });
        data.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        message([Part::text("yes, go ahead"), stay.clone(), Part::data(data)])
    };
    for (bad, kind) in [
        (message([Part::text("yes")]), ErrorKind::InvalidInput),
        (message([stay.clone(), Part::raw(vec![1])]), ErrorKind::InvalidInput),
        (message([stay.clone(), stay.clone()]), ErrorKind::AlreadyDecided),
        (Message { task_id: Some("trip-2".into()), ..book(json!({})) }, ErrorKind::InvalidInput),
        (Message { context_id: Some("chat-2".into()), ..book(json!({})) }, ErrorKind::InvalidInput),
        (book(json!({ "actor": "admin" })), ErrorKind::InvalidInput),
        (book(json!({ "decision": null })), ErrorKind::InvalidInput),
        (book(json!({ "pause": "3" })), ErrorKind::WrongPause),
        (book(json!({ "question": "city" })), ErrorKind::WrongQuestion),
        (book(json!({ "digest": "0".repeat(64) })), ErrorKind::WrongDigest),
        (book(json!({ "value": "cheaper" })), ErrorKind::WrongAnswer),
    ] {
        assert_eq!(server.send("user", &bad).unwrap_err().kind(), kind, "{bad:?}");
    }
    server.send("user", &book(json!({ "value": 800.0 }))).unwrap();
    server.work();
    assert_eq!(server.op().output().unwrap().unwrap(), "Paris 2 Some(true) [] 800");
}

#[test]
fn an_a2a_task_counts_its_approvers_and_names_none() {
    let server = Server::paused(Pause::approval().approvers(2).excluding("requester"));
    let yes = message([Part::data(json!({ "pause": "2", "decision": "approve" }))]);
    assert_eq!(server.send("requester", &yes).unwrap_err().kind(), ErrorKind::ExcludedApprover);
    server.send("finance", &yes).unwrap();
    assert_eq!(server.metadata()["approvers"], json!({ "needed": 2, "given": 1 }));
    let text = message([Part::text("yes")]);
    assert_eq!(server.send("audit", &text).unwrap_err().kind(), ErrorKind::InvalidInput);
    server.send("audit", &yes).unwrap();
    assert_eq!(server.op().state(), State::Queued);
}

#[test]
fn our_errors_become_theirs_and_give_nothing_away() {
    let server = Server::new();
    let missing = block_on(server.0.get("trip-2")).unwrap_err();
    let unasked = server.send("user", &message([Part::text("Paris")])).unwrap_err();
    server.work();
    let malformed = server.send("user", &message([])).unwrap_err();
    let outage = Error::store(StoreFault::Disconnected, "db.internal refused");
    for (error, in_a2a, in_mcp) in [
        (missing, error_code::TASK_NOT_FOUND, ErrorCode::INVALID_PARAMS),
        (unasked, error_code::UNSUPPORTED_OPERATION, ErrorCode::INVALID_PARAMS),
        (malformed, error_code::INVALID_PARAMS, ErrorCode::INVALID_PARAMS),
        (outage, error_code::INTERNAL_ERROR, ErrorCode::INTERNAL_ERROR),
    ] {
        let theirs: JsonRpcError = serde_json::from_value(our_a2a::error(&error)).unwrap();
        assert_eq!(theirs.code, in_a2a);
        if let Some(details) = theirs.data {
            let details: Vec<_> = serde_json::from_value(details).unwrap();
            assert_eq!(a2a::protocol_error_code(&details), Some(in_a2a));
        }
        assert!(!theirs.message.contains("db.internal"));
        assert_eq!(serde_json::from_value::<ErrorData>(mcp::error(&error)).unwrap().code, in_mcp);
    }
}
