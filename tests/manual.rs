//! The parts of the manual that repeat the product.

use std::{fs, path::Path};

use lifecycle_core::{State, States, limits};

const README: &str = include_str!("../README.md");

fn block(language: &str) -> &'static str {
    let (_, rest) = README.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_diagram_is_the_generated_one() {
    assert_eq!(block("mermaid"), State::MACHINE.mermaid());
}

#[test]
fn the_quick_start_is_the_example() {
    let (_, code) = include_str!("../examples/quick_start.rs").split_once("\n\n").unwrap();
    assert_eq!(block("rust"), code);
}

#[test]
fn the_tutorial_ends_with_the_example() {
    let (_, code) = include_str!("../examples/tutorial.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../docs/tutorial.md").contains(&format!("```rust,no_run\n{code}```")));
}

#[test]
fn every_page_is_listed_and_has_its_snippets_compiled() {
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap() {
        let file = file.unwrap();
        let page = format!("docs/{}", file.file_name().display());
        if page.ends_with(".md") {
            assert!(README.contains(&format!("({page})")), "{page} is not in the README");
            let has_rust = fs::read_to_string(file.path()).unwrap().contains("```rust");
            assert!(
                !has_rust || include_str!("../src/lib.rs").contains(&page),
                "{page} is not compiled"
            );
        }
    }
}

#[test]
fn every_example_is_in_a_manifest() {
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")).unwrap() {
        let path = file.unwrap().path();
        let is_example = path.extension() == Some("rs".as_ref()) || path.join("main.rs").exists();
        if is_example && !path.join("Cargo.toml").exists() {
            let entry = format!("[[example]]\nname = {:?}\n", path.file_stem().unwrap());
            assert!(include_str!("../Cargo.toml").contains(&entry), "Cargo.toml lacks:\n{entry}");
        }
    }
}

#[test]
fn the_stated_limits_are_the_real_ones() {
    let page = include_str!("../docs/guarantees.md").replace(',', "");
    macro_rules! stated {
        ($($limit:ident)+) => {$(
            let row = format!("| `{}` | {} |", stringify!($limit), limits::$limit);
            assert!(page.contains(&row), "no row reads {row}");
        )+};
    }
    stated!(MAX_ID MAX_NAME MAX_NOTE MAX_VALUE MAX_VALUES MAX_DEPTH MAX_REFERENCES MAX_EFFECTS);
    stated!(MAX_STEPS);
    stated!(MAX_QUESTIONS MAX_ANCESTORS );
    stated!(MAX_ATTEMPT_JUMP EVENT_WINDOW SOURCE_WINDOW CONFLICT_WINDOW APPROVAL_WINDOW);
}
