//! The agent as an MCP tool on standard input and output. Each call is a task, which outlives this
//! process.

use std::{path::Path, time::Duration};

use lifecycle_core::{BoxError, Error, Snapshot, mcp};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CancelTaskParams, CreateTaskResult, DetailedTask,
        GetTaskParams, GetTaskResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
        ServerConfig, Tool, UpdateTaskParams,
    },
    service::RequestContext,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    agent::{self, Refunds},
    job::Refund,
};

const TOOL: &str = "refund";
/// Whoever started this process. Over HTTP, use the user that you have authenticated.
const CLIENT: &str = "mcp-client";
const BETWEEN_PASSES: Duration = Duration::from_millis(100);

type Context = RequestContext<RoleServer>;

/// Serves, and works the jobs, until the client hangs up.
pub async fn serve(dir: &Path) -> Result<(), BoxError> {
    let (refunds, registry) = agent::open(dir)?;
    let service = Server(refunds).serve((tokio::io::stdin(), tokio::io::stdout())).await?;
    registry.run("agent", BETWEEN_PASSES, service.waiting(), |error| eprintln!("{error}")).await;
    Ok(())
}

struct Server(Refunds);

impl Server {
    fn task(&self, op: &Snapshot<Refund>) -> Result<DetailedTask, ErrorData> {
        typed(mcp::task(op, self.0.now()).map_err(refusal)?)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool: Tool = typed(json!({
            "name": TOOL,
            "description": "Looks into an order, and refunds it once a person approves.",
            "inputSchema": {
                "type": "object",
                "properties": { "order": { "type": "string" }, "paid_cents": { "type": "integer" } },
                "required": ["order", "paid_cents"],
            },
        }))?;
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        // A client that cannot follow a task must not start one.
        if !context.client_capabilities().is_some_and(|it| it.supports_tasks()) {
            let needed = rmcp::model::ClientCapabilities::builder().enable_tasks().build();
            return Err(ErrorData::missing_required_client_capability(needed));
        }
        if request.name != TOOL {
            return Err(ErrorData::invalid_params("there is no such tool", None));
        }
        let job: Refund = serde_json::from_value(json!(request.arguments))
            .map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        // Knowing a task's id is enough to answer it, so it must not be guessable.
        let id = Uuid::new_v4().to_string();
        let created = self.0.create(&id, &job, CLIENT).await.map_err(refusal)?;
        Ok(CallToolResponse::Task(CreateTaskResult::new(self.task(created.operation())?.task)))
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: Context,
    ) -> Result<GetTaskResult, ErrorData> {
        let op = self.0.get(&request.task_id).await.map_err(refusal)?;
        self.task(&op).map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        let params = json!(request);
        let answered = self.0.update(&request.task_id, |op| mcp::answer(op, &params, CLIENT));
        answered.await.map(drop).map_err(refusal)
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        let asked = self.0.update(&request.task_id, |op| op.request_cancel(CLIENT));
        asked.await.map(drop).map_err(refusal)
    }
}

fn refusal(error: Error) -> ErrorData {
    eprintln!("{error}");
    typed(mcp::error(&error)).unwrap_or_else(|unreadable| unreadable)
}

/// The library speaks plain JSON, and rmcp has a type for each message.
fn typed<T: DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
