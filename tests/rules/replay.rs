//! The replay example's contract. Its source is compiled in, so that no test has to run cargo.

#[expect(dead_code, reason = "the tests call `run`, and not `main`")]
#[path = "../../examples/replay/main.rs"]
mod example;

use std::{
    io::{self, BufRead, BufReader, Cursor, Write},
    sync::mpsc,
    thread,
    time::Duration,
};

use crate::servers::Server;

/// Exit status, standard output and standard error.
pub fn replay(arguments: &[&str], input: impl Into<Vec<u8>>) -> (u8, String, String) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let arguments = arguments.iter().map(Into::into);
    let status =
        example::program::run(arguments, Cursor::new(input.into()), &mut stdout, &mut stderr);
    (status, String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[track_caller]
fn printed(arguments: &[&str], input: &str) -> String {
    let (status, stdout, stderr) = replay(arguments, input);
    assert_eq!((status, stderr.as_str()), (0, ""));
    stdout
}

const RUNNING: &str = "{\"op\":\"a\",\"state\":\"running\"}\n";

#[test]
fn with_no_file_it_summarises_its_sample() {
    let summary = printed(&[], "");
    let (counts, timeline) = summary.split_once("The longest history:").unwrap();
    assert_eq!(
        counts.split_whitespace().collect::<Vec<_>>().join(" "),
        "Reports 24 applied 15 confirmed 1 conflict 1 duplicate 2 stale 5 \
         Operations 6 running 1 completed 2 failed 1 canceled 1 unknown 1"
    );
    assert!(timeline.contains("refund-2") && timeline.contains("reviewer"), "{timeline}");
}

#[test]
fn every_key_reaches_the_library() {
    let input = r#"{"op":"b","state":"running","seq":2}
        {"op":"a","state":"running","at":"2026-03-01T12:00:00+02:00","event":"e1"}
        {"op":"b","state":"queued","seq":3}
        {"op":"a","state":"running","at":"2026-03-01T09:59:59Z"}
        {"op":"a","state":"running","at":"2026-03-01T09:59:59Z","source":"poller"}
        {"op":"a","state":"running","at":"2026-03-01T11:00:00Z","event":"e1"}
        {"op":"a","state":"failed","attempt":2}
        {"op":"a","state":"completed","attempt":1}"#;
    assert_eq!(
        printed(&["--outcomes", "-"], input),
        "b\tapplied\trunning\na\tapplied\trunning\nb\tapplied\tqueued\na\tstale\trunning\n\
         a\tconfirmed\trunning\na\tduplicate\trunning\na\tapplied\tfailed\na\tstale\tfailed\n"
    );
    assert_eq!(printed(&["--states", "-"], input), "a\tfailed\t2\nb\tqueued\t1\n");
    assert_eq!(
        printed(&["-", "--speculative", "--states"], input),
        "a\tcompleted\t2\nb\tqueued\t1\n"
    );
}

#[test]
fn it_reads_files_as_other_programs_write_them() {
    let input = concat!(
        "\u{feff}{\"op\":\"a\",\"state\":\" Awaiting-Approval \",\"extra\":[{}]}\r\n",
        "\r\n \t\n",
        "{\"op\":\"b\",\"state\":\"CANCELLED\",\"actor\":null,\"attempt\":null,\"at\":null}\r\n",
        "{\"op\":7,\"state\":\"queued\",\"attempt\":2.0,\"seq\":\"5\",\"event\":\"\",\"at\":\"\"}",
    );
    let expected = "7\tqueued\t2\na\tawaiting_approval\t1\nb\tcanceled\t1\n";
    assert_eq!(printed(&["--states", "-"], input), expected);
    assert_eq!(printed(&["--states", "-"], ""), "");
}

#[test]
fn a_bad_line_is_named_and_creates_nothing_and_the_rest_are_applied() {
    let with = |pair: &str| format!(r#"{{"op":"bad","state":"queued",{pair}}}"#).into_bytes();
    let cases: [(Vec<u8>, &str); 14] = [
        (b"[\"bad\", \"queued\"]".into(), "it is not a JSON object"),
        (b"{\"op\":\"bad\"".into(), "bad JSON: EOF while parsing an object at column 11"),
        (b"{\"op\":\"\xff\"}".into(), "it is not UTF-8 at byte 8"),
        (b"{\"state\":\"queued\"}".into(), "\"op\" is missing"),
        (b"{\"op\":\"bad\"}".into(), "\"state\" is missing"),
        (b"{\"op\":\"bad\",\"state\":\"done\"}".into(), "\"state\": \"done\" is not a state"),
        (b"{\"op\":\"\\u0000\",\"state\":\"queued\"}".into(), "the operation id holds a NUL"),
        (with(r#""state":"failed""#), "bad JSON: duplicate field `state`"),
        (with(r#""attempt":0"#), "attempts count from 1"),
        (with(r#""attempt":4294967296"#), "\"attempt\" must be a whole number"),
        (with(r#""seq":1.5"#), "\"seq\" must be a whole number"),
        (with(r#""actor":{}"#), "\"actor\" must be a string"),
        (with(r#""at":"2026-03-01""#), "\"at\": \"2026-03-01\" is not an RFC 3339 time"),
        (with(&format!(r#""x":"{}""#, "x".repeat(3 << 20))), "it is longer than 1048576 bytes"),
    ];
    for (line, cause) in cases {
        let input = [RUNNING.as_bytes(), b"\n", &line, b"\n{\"op\":\"a\",\"state\":\"failed\"}"];
        let (status, stdout, stderr) = replay(&["--states", "-"], input.concat());
        assert_eq!((status, stdout.as_str()), (1, "a\tfailed\t1\n"), "{cause}");
        assert!(stderr.starts_with(&format!("line 3: {cause}")), "{stderr}");
        assert_eq!(stderr.lines().count(), 1);
    }
}

#[test]
fn no_text_forges_a_row_or_steers_a_terminal() {
    let line = r#"{"op":"é\tb\n\\t\u001b[2J\u202e","state":"running","actor":"\u001b[2J\r"}"#;
    let id = r"é\tb\n\\t\u{1b}[2J\u{202e}";
    assert_eq!(printed(&["--outcomes", "-"], line), format!("{id}\tapplied\trunning\n"));
    assert_eq!(printed(&["--states", "-"], line), format!("{id}\trunning\t1\n"));
    let (_, summary, complaint) =
        replay(&["-"], format!("{line}\n{}", line.replace("running", r"\u001b")));
    for text in [summary, complaint] {
        assert!(!text.is_empty() && !text.contains(['\u{1b}', '\r', '\t', '\u{202e}']), "{text:?}");
    }
}

#[test]
fn a_redb_store_outlasts_the_run() {
    let folder = tempfile::tempdir().unwrap();
    states_lists_all_from_any_run(&format!("redb:{}", folder.path().join("ops.redb").display()));
}

#[test]
fn a_sqlite_store_outlasts_the_run() {
    let folder = tempfile::tempdir().unwrap();
    states_lists_all_from_any_run(&format!("sqlite:{}", folder.path().join("ops.db").display()));
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
fn a_postgres_store_outlasts_the_run() {
    let server = std::env::var("LIFECYCLE_POSTGRES_URL").expect("run under scripts/with-postgres");
    let schema = format!("replay_{}", std::process::id());
    let create = async {
        let pool = sqlx::PgPool::connect(&server).await?;
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).execute(&pool).await
    };
    tokio::runtime::Runtime::new().unwrap().block_on(create).unwrap();
    states_lists_all_from_any_run(&format!("{server}?options[search_path]={schema}"));
}

#[test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
fn a_store_on_mysql_outlasts_the_run() {
    states_lists_all_from_any_run(&new_database(Server::MySql));
}

#[test]
#[ignore = "needs Redis: run scripts/with-redis"]
fn a_store_on_redis_outlasts_the_run() {
    states_lists_all_from_any_run(&new_database(Server::Redis));
}

fn new_database(server: Server) -> String {
    tokio::runtime::Runtime::new().unwrap().block_on(server.new_database())
}

fn states_lists_all_from_any_run(store: &str) {
    let (folder, store) = (tempfile::tempdir().unwrap(), format!("--store={store}"));
    let many: String =
        (0..2500).map(|n| format!("{{\"op\":\"{n:04}\",\"state\":\"completed\"}}\n")).collect();
    let file = folder.path().join("reports.jsonl");
    std::fs::write(&file, many).unwrap();
    assert_eq!(printed(&[&store, "--outcomes", file.to_str().unwrap()], "").lines().count(), 2500);

    let late = RUNNING.replace("\"a\"", "\"0007\"") + RUNNING;
    let expected: String = (0..2500).map(|n| format!("{n:04}\tcompleted\t1\n")).collect();
    assert!(printed(&[&store, "--states", "-"], &late) == expected + "a\trunning\t1\n");
}

#[test]
fn a_report_from_a_pipe_is_answered_before_the_next_arrives() {
    let ((stdin, mut feed), (answers, mut stdout)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let arguments = ["--outcomes", "-"].into_iter().map(Into::into);
    let program = thread::spawn(move || {
        example::program::run(arguments, stdin, &mut stdout, &mut io::sink())
    });
    let (sender, rows) = mpsc::channel();
    thread::spawn(move || BufReader::new(answers).lines().try_for_each(|row| sender.send(row)));

    for expected in ["a\tapplied\trunning", "a\tduplicate\trunning"] {
        feed.write_all(RUNNING.as_bytes()).unwrap();
        assert_eq!(rows.recv_timeout(Duration::from_secs(60)).unwrap().unwrap(), expected);
    }
    drop(feed);
    assert_eq!(program.join().unwrap(), 0);
}

#[test]
fn a_closed_output_stops_it_quietly() {
    for mode in ["--outcomes", "--states", "--speculative", "--help"] {
        let ((reader, mut closed), mut stderr) = (io::pipe().unwrap(), Vec::new());
        drop(reader);
        let status =
            example::program::run([mode.into()].into_iter(), io::empty(), &mut closed, &mut stderr);
        assert_eq!((status, stderr), (141, Vec::new()));
    }
}

#[test]
fn what_it_cannot_use_at_all_gets_one_message_and_status_2() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing/file").display().to_string();
    let cases: [(&[&str], &[u8], &str); 9] = [
        (&["--state"], b"", "cannot use the option \"--state\""),
        (&["--states", "--outcomes"], b"", "give --outcomes or --states, not both"),
        (&["-", "-"], b"", "give one file"),
        (&["--store"], b"", "--store takes memory, sqlite:PATH, redb:PATH, postgres://..."),
        (&["--store", "sqlite:"], b"", "--store takes"),
        (&["--store", &format!("sqlite:{missing}")], b"", "there is no connection"),
        (&[&missing], b"", "cannot open"),
        (&["-"], b"\xff\xfe{\0", "cannot read the input: it is UTF-16"),
        (&["-"], b"\x1f\x8b\x08", "cannot read the input: it is compressed"),
    ];
    for (arguments, input, message) in cases {
        let (status, stdout, stderr) = replay(arguments, input);
        assert_eq!((status, stdout.as_str(), stderr.lines().count()), (2, "", 1), "{stderr}");
        assert!(stderr.starts_with(&format!("replay: {message}")), "{stderr}");
    }
    assert!(printed(&["--help"], "").starts_with("Usage: replay"));
}
