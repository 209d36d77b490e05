//! `replay --families`.

use crate::replay::replay;

/// What `--states` prints without the attempts, and the complaints.
fn states(lines: &[&str]) -> (String, String) {
    let (status, stdout, stderr) = replay(&["--families", "--states", "-"], lines.join("\n"));
    assert_eq!(status, u8::from(!stderr.is_empty()), "{stderr}");
    let rows = stdout.lines().map(|row| row.rsplit_once('\t').unwrap().0.replace('\t', "="));
    (rows.collect::<Vec<_>>().join(" "), stderr)
}

const A_DONE: &str = r#"{"op":"a","state":"completed","parent":"job"}"#;
const ONE_CHILD: &str = r#"{"op":"job","children":1}"#;

#[test]
fn a_nested_family_ends_the_same_in_any_order_and_with_repeats() {
    let mut lines = [
        r#"{"op":"root","children":"1"}"#,
        r#"{"op":"job","children":2.0,"parent":"root"}"#,
        A_DONE,
        r#"{"op":"b","state":"failed","attempt":1,"parent":"job","final":"False"}"#,
        r#"{"op":"b","state":"completed","attempt":2}"#,
    ]
    .repeat(2);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        rng.shuffle(&mut lines);
        let all_completed = "a=completed b=completed job=completed root=completed";
        assert_eq!(states(&lines), (all_completed.into(), String::new()), "{lines:#?}");
    }
}

#[test]
fn what_first_arrives_after_the_parent_has_ended_is_no_error() {
    let for_good = r#"{"op":"b","state":"failed","parent":"job","final":true}"#;
    let after_failing = states(&[for_good, A_DONE, ONE_CHILD]);
    assert!(
        after_failing.0.ends_with("job=failed") && after_failing.1.is_empty(),
        "{after_failing:?}"
    );
    let after_completing = states(&[ONE_CHILD, A_DONE, for_good, for_good]);
    assert_eq!(after_completing, ("a=completed b=failed job=completed".into(), String::new()));
}

#[test]
fn a_final_failure_fails_every_ancestor() {
    let lines = [
        r#"{"op":"root","children":1}"#,
        r#"{"op":"job","children":1,"parent":"root"}"#,
        r#"{"op":"a","state":"failed","parent":"job","final":true}"#,
    ];
    assert_eq!(states(&lines), ("a=failed job=failed root=failed".into(), String::new()));
}

#[test]
fn a_child_that_completed_did_so_before_or_after_its_sibling_failed() {
    let for_good = r#"{"op":"b","state":"failed","parent":"job","final":true}"#;
    for lines in [[for_good, A_DONE], [A_DONE, for_good]] {
        assert_eq!(states(&lines), ("a=completed b=failed job=failed".into(), String::new()));
    }
}

#[test]
fn a_line_that_contradicts_the_family_is_refused_with_its_cause() {
    let running = r#"{"op":"a","state":"running","parent":"job"}"#;
    for (line, cause) in [
        (r#"{"op":"b","state":"running","parent":"job"}"#, "would make 2"),
        (r#"{"op":"job","children":2}"#, "already said to have 1"),
        (r#"{"op":"job","children":1,"parent":"a"}"#, "cycle"),
        (r#"{"op":"a","state":"completed","parent":"other"}"#, "already has the parent"),
        (r#"{"op":"a","state":"failed","final":"perhaps"}"#, "true or false"),
        (r#"{"op":"job","children":-1}"#, "whole number"),
    ] {
        let (states, complaints) = states(&[ONE_CHILD, running, line]);
        assert_eq!(states, "a=running job=running", "{line}");
        assert!(complaints.contains("line 3") && complaints.contains(cause), "{complaints}");
    }
}

#[test]
fn without_the_option_its_keys_mean_nothing() {
    let line = r#"{"op":"a","state":"running","parent":{"id":7},"children":[],"final":"x"}"#;
    assert_eq!(replay(&["--states", "-"], line), (0, "a\trunning\t1\n".into(), String::new()));
}
