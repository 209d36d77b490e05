//! The examples as programs.

use std::{path::PathBuf, process::Command, sync::LazyLock};

use serde_json::Value;

/// Runs an example, built from today's source: Cargo builds none for `--test`.
pub fn example(name: &str) -> Command {
    static PROGRAMS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let build = Command::new(env!("CARGO"))
            .args(["build", "--examples", "--bins", "--message-format=json-render-diagnostics"])
            .output()
            .unwrap();
        assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
        let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter::<Value>();
        messages.flatten().filter_map(|it| it["executable"].as_str().map(PathBuf::from)).collect()
    });
    Command::new(PROGRAMS.iter().find(|path| path.file_stem().unwrap() == name).unwrap())
}
