//! The `agent` example as an MCP server, driven by rmcp's own client.

use std::{fs, path::Path, process::Stdio, time::Duration};

use rmcp::{
    RoleClient, ServiceError, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CancelTaskParams, ClientCapabilities,
        ClientConfig, ErrorCode, GetTaskParams, Implementation, TaskStatus, UpdateTaskParams,
    },
    service::RunningService,
};
use serde_json::{Value, from_value, json};
use tokio::process::{Child, Command};

use crate::agent::{PROGRAM, count_sandboxes};

struct Session {
    server: Child,
    client: RunningService<RoleClient, ClientConfig>,
}

impl Session {
    async fn start(dir: &Path) -> Self {
        let mut command = Command::new(&*PROGRAM);
        command.args(["--serve", "--dir"]).arg(dir).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.kill_on_drop(true).spawn().unwrap();
        let pipes = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
        let capabilities = ClientCapabilities::builder().enable_tasks().build();
        let config = ClientConfig::new(capabilities, Implementation::from_build_env());
        Self { server, client: config.serve(pipes).await.unwrap() }
    }

    async fn kill_and_restart(mut self, dir: &Path) -> Self {
        self.server.kill().await.unwrap();
        Self::start(dir).await
    }

    async fn refund(&self) -> String {
        let tools = self.client.list_all_tools().await.unwrap();
        let arguments = from_value(json!({ "order": "order-7", "paid_cents": 2999 })).unwrap();
        let call = CallToolRequestParams::new(tools[0].name.clone()).with_arguments(arguments);
        match self.client.call_tool_once(call).await.unwrap() {
            CallToolResponse::Task(created) => created.task.task_id,
            other => panic!("{other:?}"),
        }
    }

    /// The task, once it is no longer working.
    async fn settled(&self, id: &str) -> Value {
        until(async || {
            let task = self.client.peer().get_task(GetTaskParams::new(id)).await.unwrap().task;
            (task.status() != TaskStatus::Working).then(|| json!(task))
        })
        .await
    }

    /// The key of the task's one request, which must have this message.
    async fn asked(&self, id: &str, message: &str) -> String {
        let task = self.settled(id).await;
        let (key, request) = task["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(request["params"]["message"], message);
        key.clone()
    }

    async fn accept(&self, id: &str, key: &str, content: Value) -> Result<(), ServiceError> {
        let responses = [(key.into(), json!({ "action": "accept", "content": content }))];
        self.client.peer().update_task(UpdateTaskParams::new(id, responses.into())).await
    }
}

async fn until<T>(look: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..3_000 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never happened");
}

#[track_caller]
fn assert_invalid_params(result: Result<(), ServiceError>) {
    let Err(ServiceError::McpError(error)) = result else { panic!("{result:?}") };
    assert_eq!(error.code, ErrorCode::INVALID_PARAMS);
}

#[tokio::test]
async fn a_client_approves_answers_and_gets_its_result_across_restarts() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, log) = (dir.path(), dir.path().join("refunds.log"));
    let session = Session::start(dir).await;
    let id = session.refund().await;
    let approval = session.asked(&id, "Refund 2500 cents on order-7?").await;

    let session = session.kill_and_restart(dir).await;
    assert!(!log.exists());
    assert_invalid_params(session.accept("another-task", &approval, json!({})).await);
    session.accept(&id, &approval, json!({ "comment": "yes, go ahead" })).await.unwrap();

    // It may be anywhere in paying.
    let session = session.kill_and_restart(dir).await;
    let question = session.asked(&id, "What shall we tell the customer?").await;
    session.accept(&id, &approval, json!({})).await.unwrap();
    assert_invalid_params(session.accept(&id, &question, json!({ "answer": 7 })).await);
    session.accept(&id, &question, json!({ "answer": "Sorry!" })).await.unwrap();

    assert_eq!(session.settled(&id).await["result"]["content"][0]["text"], "receipt-1: Sorry!");
    assert_eq!(fs::read_to_string(log).unwrap().lines().count(), 1);
    assert_eq!(count_sandboxes(dir), 0);
}

#[tokio::test]
async fn a_cancel_destroys_the_sandbox() {
    let dir = tempfile::tempdir().unwrap();
    let mut session = Session::start(dir.path()).await;
    let id = session.refund().await;
    session.settled(&id).await;
    assert_eq!(count_sandboxes(dir.path()), 1);

    session.client.peer().cancel_task(CancelTaskParams::new(&id)).await.unwrap();
    until(async || (count_sandboxes(dir.path()) == 0).then_some(())).await;
    assert_eq!(session.settled(&id).await["status"], "cancelled");
    session.client.cancel().await.unwrap();
    assert!(session.server.wait().await.unwrap().success());
}
