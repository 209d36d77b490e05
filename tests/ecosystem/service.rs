//! The `export_service` example as a process, and just enough of an HTTP client.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    process::{Child, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::example;

/// Only a broken service takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Service {
    process: Child,
    lines: Receiver<String>,
    pub client: Client,
}

impl Service {
    pub fn start(database: &str) -> Self {
        let mut command = example("export_service");
        let mut process = command.args([database, "0"]).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });

        let greeting = lines.recv_timeout(PATIENCE).expect("the service did not start");
        let client =
            Client(greeting.strip_prefix("listening on http://").unwrap().parse().unwrap());
        let service = Self { process, lines, client };
        assert!(client.0.ip().is_loopback());
        service
    }

    /// Waits for the next move that the outbox delivers.
    pub fn notification(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).expect("no notification")).unwrap()
    }

    /// Kills it with no warning, and gives the notifications that have not been read.
    pub fn kill(mut self) -> Vec<Value> {
        self.process.kill().unwrap();
        self.lines.iter().map(|line| serde_json::from_str(&line).unwrap()).collect()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Clone, Copy)]
pub struct Client(SocketAddr);

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub head: String,
    pub body: String,
}

pub struct Event {
    pub id: String,
    pub data: Value,
}

impl Client {
    /// `headers` are whole lines, each with its line break.
    pub fn send(self, request: &str, headers: &str, body: &str) -> Reply {
        let mut stream = TcpStream::connect(self.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = body.len();
        let request = format!(
            "{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\
             Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let code = head.split(' ').nth(1).unwrap().parse().unwrap();
        Reply { code, head: head.into(), body: body.into() }
    }

    /// Follows a stream of server-sent events. HTTP/1.0 has the body come with no chunks.
    pub fn events(self, id: &str, last_event_id: &str) -> impl Iterator<Item = Event> + use<> {
        let mut stream = TcpStream::connect(self.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request =
            format!("GET /exports/{id}/events HTTP/1.0\r\nLast-Event-ID: {last_event_id}\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "HTTP/1.0 200 OK");
        std::iter::from_fn(move || {
            let id = lines.find_map(|line| line.strip_prefix("id: ").map(String::from))?;
            let data = serde_json::from_str(lines.next()?.strip_prefix("data: ")?).unwrap();
            Some(Event { id, data })
        })
    }

    pub fn start_export(self, key: &str, dataset: &str) -> Reply {
        let body = json!({ "dataset": dataset }).to_string();
        self.send("POST /exports", &format!("Idempotency-Key: {key}\r\n"), &body)
    }

    pub fn approve(self, id: &str, pause: &Value) -> Reply {
        self.send(&format!("POST /exports/{id}/approve"), "", &format!(r#"{{"pause": {pause}}}"#))
    }

    pub fn cancel(self, id: &str) -> Reply {
        self.send(&format!("POST /exports/{id}/cancel"), "", "")
    }

    pub fn show(self, id: &str) -> Value {
        self.send(&format!("GET /exports/{id}"), "", "").json(200)
    }

    pub fn webhook(self, payload: &Value) -> Reply {
        self.send("POST /webhooks/github", "X-GitHub-Event: workflow_job\r\n", &payload.to_string())
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self, code: u16) -> Value {
        assert_eq!(self.code, code, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, code: u16, naming: &str) {
        assert!(self.code == code && self.body.contains(naming), "{self:?}");
    }
}
