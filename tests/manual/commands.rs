//! Runs the manual's command lines as it has them, and checks its lists of dependencies.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::{
    page::{Page, read, root},
    programs::example,
};

/// `tests/console` runs the lines of this page, which need a store and a server around them.
const CONSOLE: &str = "docs/reference/console.md";
/// Code in a sentence is a command line if it begins with one of these.
const PROGRAMS: &[&str] = &["cargo ", "curl ", "scripts/", ".ci/"];

/// A command line, and what the page shows it printing.
type Line = (String, Option<String>);

fn lines_of(page: &Page) -> Vec<Line> {
    let mut lines = Vec::new();
    for block in ["sh", "bash", "shell"].into_iter().flat_map(|language| page.blocks(language)) {
        let block = block.replace("\\\n", " ");
        let uncommented = block.lines().map(|line| line.split('#').next().unwrap().trim());
        lines.extend(uncommented.filter(|line| !line.is_empty()).map(|line| (line.into(), None)));
    }
    for session in page.blocks("console") {
        let turns = session.split("$ ").skip(1).map(|turn| turn.split_once('\n').unwrap());
        lines.extend(turns.map(|(line, output)| (line.into(), Some(output.into()))));
    }
    let prose = page.prose().replace('\n', " ");
    let code = prose.split('`').skip(1).step_by(2);
    let commands = code.filter(|code| PROGRAMS.iter().any(|program| code.starts_with(program)));
    lines.extend(commands.map(|line| (line.into(), None)));
    lines
}

fn output_of(command: &mut Command) -> Result<String, String> {
    let ran = command.output().map_err(|error| error.to_string())?;
    match ran.status.success() {
        true => Ok(String::from_utf8(ran.stdout).unwrap()),
        false => Err(format!("{ran:?}")),
    }
}

fn packages(manifest: &Path) -> Vec<Value> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]).arg(manifest);
    let metadata: Value = serde_json::from_str(&output_of(&mut cargo).unwrap()).unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

/// The program that `cargo run -p` would choose.
fn program_of(package: &str) -> Result<Command, String> {
    let packages = packages(&root().join("Cargo.toml"));
    let package = packages.iter().find(|it| it["name"] == package).ok_or("no such package")?;
    let targets = package["targets"].as_array().unwrap().iter();
    match targets.filter(|target| target["kind"][0] == "bin").collect::<Vec<_>>()[..] {
        [only] => Ok(example(only["name"].as_str().unwrap())),
        _ => Err("the package has no single program".into()),
    }
}

/// The benchmark takes many minutes, so only its arguments are checked.
fn check_benchmark(arguments: &[&str]) -> Result<String, String> {
    let source = read("benches/src/main.rs");
    match arguments.iter().find(|argument| !source.contains(&format!("{argument:?}"))) {
        Some(unknown) => Err(format!("the benchmark does not take {unknown}")),
        None => Ok(String::new()),
    }
}

/// Sends the request to the tutorial's service, on a free port in place of its usual one.
fn curl(line: &str, folder: &Path) -> Result<String, String> {
    if !line.contains(" 127.0.0.1:3000/") {
        return Err("it is not for the tutorial's service".into());
    }
    let mut service = example("tutorial");
    service.current_dir(folder).env("ADDRESS", "127.0.0.1:0").stdout(Stdio::piped());
    let (mut service, mut greeting) = (service.spawn().unwrap(), String::new());
    BufReader::new(service.stdout.take().unwrap()).read_line(&mut greeting).unwrap();
    let answer = match greeting.trim().strip_prefix("listening on http://") {
        Some(address) => {
            let line = line.replace("127.0.0.1:3000", address) + " --fail-with-body --noproxy '*'";
            output_of(Command::new("sh").args(["-c", &line]))
        }
        None => Err(format!("the service said {greeting:?}")),
    };
    service.kill().unwrap();
    service.wait().unwrap();
    answer
}

fn is_run_by_ci(line: &str) -> bool {
    let script = read(".ci/run").replace('\n', " ");
    script.contains(&format!(" {line} "))
}

/// Runs one line in `folder`. Programs that are built already stand in for `cargo run`.
fn run((line, shown): &Line, folder: &Path) -> Result<(), String> {
    let words: Vec<_> = line.split_whitespace().filter(|it| !["-q", "--"].contains(it)).collect();
    let printed = match (&words[..], shown) {
        (_, None) if is_run_by_ci(line) => return Ok(()),
        (_, None) if lines_of(&Page::at(CONSOLE)).contains(&(line.clone(), None)) => return Ok(()),
        (["cat", file], Some(text)) => {
            return fs::write(folder.join(file), text).map_err(|error| error.to_string());
        }
        (["cargo", "run", "--example", name, arguments @ ..], _) => {
            output_of(example(name).args(arguments).current_dir(folder))?
        }
        (["cargo", "run", "-p", package, arguments @ ..], _) => {
            output_of(program_of(package)?.args(arguments).current_dir(folder))?
        }
        (["cargo", "run", "--release", "--manifest-path", "benches/Cargo.toml", rest @ ..], _) => {
            check_benchmark(rest)?
        }
        (["curl", ..], _) => curl(line, folder)?,
        _ => return Err("no test knows how to run it".into()),
    };
    match shown {
        Some(shown) if *shown != printed => Err(format!("it printed {printed:?}")),
        _ => Ok(()),
    }
}

#[test]
fn every_command_line_runs() {
    let mut count = 0;
    for page in Page::manual().iter().filter(|page| page.path != CONSOLE) {
        let folder = tempfile::tempdir().unwrap();
        for line in lines_of(page) {
            assert_eq!(run(&line, folder.path()), Ok(()), "{}: {}", page.path, line.0);
            count += 1;
        }
    }
    assert!(count >= 10, "only {count} command lines were found");
}

#[test]
fn a_line_that_is_unknown_or_wrong_fails() {
    let text = "Try `cargo fly`.\n```sh\ncargo run --example replay -- --db jobs.db\n\
        cargo run --release --manifest-path benches/Cargo.toml -- --fast\n```\n\
        ```console\n$ cargo run --example replay\nsomething else\n```\n";
    let lines = lines_of(&Page { path: "wrong.md".into(), text: text.into() });
    let folder = tempfile::tempdir().unwrap();
    let causes = ["cannot use the option", "does not take --fast", "it printed", "no test knows"];
    assert_eq!(lines.len(), causes.len());
    for (line, cause) in lines.iter().zip(causes) {
        let error = run(line, folder.path()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

/// Building them would compile the libraries again, which `scripts/check-packages` does.
#[test]
fn the_dependencies_to_copy_name_our_crates_features_and_versions() {
    let ours = packages(&root().join("Cargo.toml"));
    let list = |value: &Value| value.as_array().unwrap().clone();
    let used: Vec<_> = ours.iter().flat_map(|package| list(&package["dependencies"])).collect();
    let blocks: Vec<_> = Page::manual().iter().flat_map(|page| page.blocks("toml")).collect();
    assert!(!blocks.is_empty());

    for block in blocks {
        let folder = tempfile::tempdir().unwrap();
        let manifest = folder.path().join("Cargo.toml");
        let block = block.replace("../lifecycle/", &format!("{}/", root().display()));
        let header = "[package]\nname = 'app'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n";
        fs::write(&manifest, format!("{header}{block}")).unwrap();

        for wanted in list(&packages(&manifest)[0]["dependencies"]) {
            let Some(package) = ours.iter().find(|it| it["name"] == wanted["name"]) else {
                let is_same =
                    |it: &Value| it["name"] == wanted["name"] && it["req"] == wanted["req"];
                assert!(used.iter().any(is_same), "no crate here is tested with {wanted}");
                continue;
            };
            let path = wanted["path"].as_str().unwrap_or_else(|| panic!("no path in {wanted}"));
            assert_eq!(package["manifest_path"], format!("{path}/Cargo.toml"));
            for feature in list(&wanted["features"]) {
                assert!(package["features"].get(feature.as_str().unwrap()).is_some(), "{wanted}");
            }
        }
    }
}
