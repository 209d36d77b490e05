//! The manual's pages, read from the checkout.

use std::{fs, path::Path};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

pub struct Page {
    /// From the root of the checkout.
    pub path: String,
    pub text: String,
}

impl Page {
    pub fn at(path: &str) -> Self {
        Self { path: path.into(), text: read(path) }
    }

    /// The README, and every page under `docs`.
    pub fn manual() -> Vec<Self> {
        let (mut pages, mut folders) = (vec![Self::at("README.md")], vec!["docs".to_owned()]);
        while let Some(folder) = folders.pop() {
            for file in fs::read_dir(root().join(&folder)).unwrap().map(Result::unwrap) {
                let path = format!("{folder}/{}", file.file_name().display());
                if file.path().is_dir() {
                    folders.push(path);
                } else if path.ends_with(".md") {
                    pages.push(Self::at(&path));
                }
            }
        }
        pages
    }

    /// The text outside fenced blocks.
    pub fn prose(&self) -> String {
        self.text.split("\n```").step_by(2).collect()
    }

    /// The contents of the fenced blocks in this language.
    pub fn blocks(&self, language: &str) -> Vec<String> {
        let fenced = self.text.split("\n```").skip(1).step_by(2);
        let blocks = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        blocks.map(|block| format!("{block}\n")).collect()
    }
}
