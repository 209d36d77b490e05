//! What the published crates ask of dependencies that they share with the application.

use std::process::Command;

use serde_json::Value;

/// Each published crate's dependency on `name`, as Cargo reads the manifests.
fn demands_on(name: &str) -> Vec<Value> {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let published =
        metadata["packages"].as_array().unwrap().iter().filter(|it| it["publish"].is_null());
    let dependencies = published.flat_map(|package| package["dependencies"].as_array().unwrap());
    let found: Vec<_> =
        dependencies.filter(|it| it["name"] == name && it["kind"].is_null()).cloned().collect();
    assert!(!found.is_empty());
    found
}

/// A feature such as `time` changes the types that the application's `query!` calls infer.
#[test]
fn sqlx_is_asked_for_its_driver_alone() {
    for demand in demands_on("sqlx") {
        let drivers = ["postgres", "mysql"].map(|it| serde_json::json!([it]));
        assert!(drivers.contains(&demand["features"]), "{demand}");
        assert_eq!(demand["uses_default_features"], false);
    }
}

#[test]
fn no_rusqlite_is_accepted_whose_sqlite_can_lose_commits() {
    for demand in demands_on("rusqlite") {
        let lowest = demand["req"].as_str().unwrap().strip_prefix(">=0.").unwrap();
        assert!(lowest.split([',', '.']).next().unwrap().parse::<u32>().unwrap() >= 39, "{demand}");
    }
}
