//! The `console` and `tutorial` examples as processes.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

use lifecycle_core::{Action, Decision, Lifecycle, State, Tracker, block_on};
use lifecycle_sqlite::SqliteStore;
use ureq::http::StatusCode;

use crate::{programs::example, webdriver::agent};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "job")]
struct Job;

pub struct Server {
    process: Child,
    pub origin: String,
}

impl Server {
    pub fn start(arguments: &[&str]) -> Self {
        Self::of(example("console").args(arguments).args(["serve", "--port", "0"]))
    }

    pub fn of(command: &mut Command) -> Self {
        command.stdout(Stdio::piped());
        let (mut process, mut greeting) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut greeting).unwrap();
        let server = Self { process, origin: greeting.trim().replace("listening on ", "") };
        assert!(server.origin.starts_with("http://127.0.0.1:"), "{greeting}");
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn console(database: &Path, line: &str) -> Output {
    example("console").arg("--db").arg(database).args(line.split(' ')).output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[test]
fn it_works_on_a_database_and_serves_it_read_only() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("jobs.db");
    let jobs = Tracker::new(SqliteStore::open(&path).unwrap());
    block_on(jobs.create("job-1", &Job, "api")).unwrap();

    for line in ["list --json", "--json list"] {
        let listed: serde_json::Value =
            serde_json::from_slice(&console(&path, line).stdout).unwrap();
        assert_eq!(listed["id"], "job-1");
    }
    assert!(console(&path, "cancel job-1 --actor operator --reason test").status.success());
    assert!(!console(&path, "retry job-1 --actor operator --reason test").status.success());

    let server = Server::start(&["--db", path.to_str().unwrap()]);
    let page = format!("{}/operation?kind=job&id=job-1", server.origin);
    let html = agent().get(&page).call().unwrap().body_mut().read_to_string().unwrap();
    assert!(html.contains("Read-only") && html.contains("canceled"), "{html}");
    let posted = agent().post(format!("{}/act", server.origin)).send_empty().unwrap();
    assert_eq!(posted.status(), StatusCode::FORBIDDEN);
    let renamed = agent().get(&page).header("host", "other.test").call().unwrap();
    assert_eq!(renamed.status(), StatusCode::MISDIRECTED_REQUEST);
}

#[test]
fn each_command_line_of_the_consoles_page_runs() {
    let (folder, page) =
        (tempfile::tempdir().unwrap(), include_str!("../../docs/reference/console.md"));
    let blocks = page.split("```sh\n").skip(1).map(|it| it.split("```").next().unwrap());
    let lines: Vec<_> = blocks.flat_map(str::lines).collect();
    assert!(lines.len() > 3, "{lines:?}");
    for line in lines {
        // A quoted argument is one word.
        let parts = line.strip_prefix("cargo run --example ").unwrap().split('"').enumerate();
        let words: Vec<_> =
            parts
                .flat_map(|(place, part)| {
                    if place % 2 == 0 { part.split_whitespace().collect() } else { vec![part] }
                })
                .collect();
        let (mut command, arguments) = (example(words[0]), words.get(2..).unwrap_or_default());
        command.current_dir(&folder).args(arguments);
        // The same, on a port that is free.
        let server = match arguments {
            [] => Server::of(command.args(["serve", "--port", "0"])),
            [.., "serve"] => Server::of(command.args(["--port", "0"])),
            _ => {
                let ran = command.output().unwrap();
                assert!(ran.status.success(), "{line}: {}", text(&ran.stderr));
                continue;
            }
        };
        assert_eq!(agent().get(&server.origin).call().unwrap().status(), StatusCode::OK, "{line}");
    }
}

#[test]
fn a_mistyped_path_is_an_error_and_creates_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (missing, empty) = (folder.path().join("jbos.db"), folder.path().join("empty.db"));
    std::fs::write(&empty, "").unwrap();
    for line in ["health", "serve --port 0"] {
        for (path, cause) in
            [(&missing, "there is no database at"), (&empty, "none of the store's tables")]
        {
            let ran = console(path, line);
            assert!(!ran.status.success() && text(&ran.stderr).contains(cause), "{ran:?}");
        }
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(std::fs::metadata(&empty).unwrap().len(), 0);
}

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "refund", output = String)]
struct Refund {
    cents: u64,
}

#[track_caller]
fn eventually(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came about");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn the_tutorials_service_recovers_a_payment_whose_worker_was_killed() {
    let folder = tempfile::tempdir().unwrap();
    let start =
        || Server::of(example("tutorial").current_dir(&folder).env("ADDRESS", "127.0.0.1:0"));
    let server = start();
    let store = SqliteStore::open(folder.path().join("refunds.db")).unwrap();
    let refunds = Tracker::<Refund, _>::new(store);
    let refund = || block_on(refunds.get_with_history("refund-1")).unwrap();
    let payments = || std::fs::read_to_string(folder.path().join("payments.log")).unwrap();

    let request = agent().put(format!("{}/refunds/refund-1", server.origin));
    request.content_type("application/json").send(r#"{"cents": 2500}"#).unwrap();
    eventually(|| refund().state() == State::AwaitingApproval);
    let asking = refund();
    let pause = asking.pending_pause().unwrap();
    let yes = Decision::approve(pause.id()).question("pay").digest(pause.questions()[0].digest());
    block_on(refunds.update("refund-1", |op| op.decide(&yes, "reviewer"))).unwrap();
    eventually(|| !payments().is_empty());
    drop(server);
    assert_eq!(refund().state(), State::Running);

    let _server = start();
    eventually(|| refund().state() == State::Completed);
    assert_eq!(payments(), format!("{} 2500\n", refund().idempotency_key("pay")));
    assert!(refund().history().any(|entry| entry.action() == Action::ReconcileEffect));
}
