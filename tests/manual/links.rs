//! Every link leads to a file and a heading that exist.

use std::path::Path;

use crate::page::{Page, root};

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &Page) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
    };
    page.prose().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

fn resolves(from: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => from.path.clone(),
        _ => Path::new(&from.path).with_file_name(file).display().to_string(),
    };
    root().join(&target).exists()
        && (anchor.is_empty() || anchors(&Page::at(&target)).contains(&anchor.into()))
}

#[test]
fn every_link_resolves() {
    let beside = ["ARCHITECTURE.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(Page::at);
    let (mut checked, mut broken) = (0, Vec::new());
    for page in Page::manual().into_iter().chain(beside) {
        let prose = page.prose();
        let links = prose.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            checked += 1;
            if !resolves(&page, link) {
                broken.push(format!("{}: {link}", page.path));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    assert!(checked > 100, "only {checked} links were found");
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let page = Page::at("docs/guide/tutorial.md");
    assert!(resolves(&page, "../../README.md#quick-start") && resolves(&page, "#1-run-a-job"));
    for link in ["README.md", "../../README.md#slow-start", "#quick-start"] {
        assert!(!resolves(&page, link), "{link}");
    }
}
