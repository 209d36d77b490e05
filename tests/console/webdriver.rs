//! Just enough of the WebDriver protocol to use headless Chromium.

use std::{
    io::{self, BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use ureq::Agent;

/// Only a broken page takes this long.
const PATIENCE: Duration = Duration::from_secs(60);
pub const ENTER: char = '\u{e007}';
pub const TAB: char = '\u{e004}';

/// An HTTP client for servers on loopback, to which any status is an answer.
pub fn agent() -> Agent {
    Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
}

pub struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    pub fn start() -> Self {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("install the chromium and chromium-driver packages");
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        let port = (&mut output).lines().map(Result::unwrap).find_map(|line| {
            Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
        });
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        let mut browser =
            Self { driver, session: format!("http://127.0.0.1:{}/session", port.unwrap()) };

        let mut flags =
            vec!["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server"];
        flags.extend([
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-sync",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]);
        // Chromium refuses to start its sandbox as root.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "args": flags } });
        let started =
            browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } })).unwrap();
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let mut response =
            agent().post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let mut answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        if response.status().is_success() { Ok(answer["value"].take()) } else { Err(answer) }
    }

    /// A page may be loading, or may replace an element between two calls.
    #[track_caller]
    fn patiently(&self, step: impl Fn() -> Result<Value, Value>) {
        let began = Instant::now();
        while let Err(cause) = step() {
            assert!(began.elapsed() < PATIENCE, "{cause}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn on(&self, selector: &str, action: &str, body: Value) -> Result<Value, Value> {
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }))?;
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{element}/{action}"), body)
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url })).unwrap();
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.patiently(|| self.on(selector, "click", json!({})));
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.patiently(|| self.on(selector, "value", json!({ "text": text })));
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let strokes: Vec<_> = keys.chars().flat_map(stroke).collect();
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes });
        self.call("/actions", json!({ "actions": [keyboard] })).unwrap();
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.try_evaluate(expression).unwrap()
    }

    fn try_evaluate(&self, expression: &str) -> Result<Value, Value> {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until the element shows these words.
    #[track_caller]
    pub fn sees(&self, selector: &str, words: &str) {
        self.patiently(|| {
            let text = self
                .try_evaluate(&format!("document.querySelector({}).innerText", json!(selector)))?;
            if text.as_str().unwrap().contains(words) {
                Ok(text)
            } else {
                Err(json!({ "wanted": words, "saw": text }))
            }
        });
    }

    /// Waits until this is true of the page.
    #[track_caller]
    pub fn awaits(&self, condition: &str) {
        self.patiently(|| match self.try_evaluate(condition)? {
            Value::Bool(true) => Ok(Value::Null),
            other => Err(json!({ "wanted": condition, "saw": other })),
        });
    }

    pub fn back(&self) {
        self.call("/back", json!({})).unwrap();
    }

    /// Moves the mouse over an element, and clicks this many times.
    pub fn point_at(&self, selector: &str, clicks: usize) {
        let found = json!({ "using": "css selector", "value": selector });
        let element = self.call("/element", found).unwrap();
        let click = ["pointerDown", "pointerUp"].map(|kind| json!({ "type": kind, "button": 0 }));
        let mut moves = vec![json!({ "type": "pointerMove", "origin": element, "x": 0, "y": 0 })];
        moves.extend(click.iter().cycle().take(2 * clicks).cloned());
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": moves });
        self.call("/actions", json!({ "actions": [mouse] })).unwrap();
    }

    pub fn set_width(&self, width: u32) {
        let screen =
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width < 500 });
        let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen });
        self.call("/goog/cdp/execute", command).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = agent().delete(&self.session).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
