//! The parts of the manual that repeat the product, and its links, length and command lines.

mod commands;
mod links;
mod page;
#[path = "../support/programs.rs"]
mod programs;

use std::fs;

use lifecycle_core::{State, States, limits};

use page::{Page, read, root};

fn block(language: &str) -> String {
    Page::at("README.md").blocks(language).remove(0)
}

#[test]
fn the_diagram_is_the_generated_one() {
    assert_eq!(block("mermaid"), State::MACHINE.mermaid());
}

#[test]
fn the_quick_start_is_the_example() {
    let (_, code) = include_str!("../../examples/quick_start.rs").split_once("\n\n").unwrap();
    assert_eq!(block("rust"), code);
}

#[test]
fn the_tutorial_ends_with_the_example() {
    let (_, code) = include_str!("../../examples/tutorial.rs").split_once("\n\n").unwrap();
    assert!(read("docs/guide/tutorial.md").contains(&format!("```rust,no_run\n{code}```")));
}

#[test]
fn every_page_is_listed_and_has_its_snippets_compiled() {
    for Page { path, text } in Page::manual() {
        let (index, link) = match path.strip_prefix("docs/reference/") {
            Some(name) if name != "README.md" => ("docs/reference/README.md", name),
            _ => ("README.md", &*path),
        };
        assert!(
            path == index || read(index).contains(&format!("({link})")),
            "{index} lacks {path}"
        );
        let is_compiled = read("src/lib.rs").contains(&format!("\"../{path}\""));
        assert!(is_compiled || !text.contains("```rust"), "{path} is not compiled");
        let is_skipped = |line: &str| line.starts_with("```") && line.contains("ignore");
        assert!(!text.lines().any(is_skipped), "{path} has a snippet that is not compiled");
    }
}

#[test]
fn the_guide_can_be_read_in_an_hour() {
    let is_guide = |page: &Page| page.path == "README.md" || page.path.starts_with("docs/guide/");
    let guide = Page::manual().into_iter().filter(is_guide);
    let words: usize = guide.map(|page| page.text.split_whitespace().count()).sum();
    assert!(words <= 8000, "the guide has {words} words");
}

#[test]
fn every_example_is_in_a_manifest() {
    for file in fs::read_dir(root().join("examples")).unwrap() {
        let path = file.unwrap().path();
        let is_example = path.extension() == Some("rs".as_ref()) || path.join("main.rs").exists();
        if is_example && !path.join("Cargo.toml").exists() {
            let entry = format!("[[example]]\nname = {:?}\n", path.file_stem().unwrap());
            assert!(read("Cargo.toml").contains(&entry), "Cargo.toml lacks:\n{entry}");
        }
    }
}

#[test]
fn the_stated_limits_are_the_real_ones() {
    let page = read("docs/reference/guarantees.md").replace(',', "");
    macro_rules! stated {
        ($($limit:ident)+) => {$(
            let row = format!("| `{}` | {} |", stringify!($limit), limits::$limit);
            assert!(page.contains(&row), "no row reads {row}");
        )+};
    }
    stated!(MAX_ID MAX_NAME MAX_NOTE MAX_VALUE MAX_VALUES MAX_DEPTH MAX_REFERENCES MAX_EFFECTS);
    stated!(MAX_STEPS MAX_QUESTIONS MAX_EXCLUDED MAX_ANCESTORS);
    stated!(MAX_ATTEMPT_JUMP EVENT_WINDOW SOURCE_WINDOW CONFLICT_WINDOW APPROVAL_WINDOW);
}
