//! Core's modules import each other only in the order that ARCHITECTURE.md lists them.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};

fn tokens(file: &Path) -> TokenStream {
    fs::read_to_string(file).unwrap().parse().unwrap()
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// The first name of each path that begins with `crate::`.
fn imports(stream: TokenStream) -> Vec<String> {
    let tokens: Vec<_> = stream.into_iter().collect();
    let mut names = Vec::new();
    for (place, token) in tokens.iter().enumerate() {
        match (token, tokens.get(place + 1), tokens.get(place + 3)) {
            (TokenTree::Group(group), ..) => names.extend(imports(group.stream())),
            (TokenTree::Ident(name), Some(TokenTree::Punct(colon)), Some(next))
                if name == "crate" && colon.as_char() == ':' =>
            {
                let paths = match next {
                    TokenTree::Group(list) => list.stream().into_iter().collect(),
                    name => vec![name.clone()],
                };
                let paths = paths.split(|token| token.to_string() == ",");
                names.extend(paths.filter_map(<[_]>::first).map(ToString::to_string));
            }
            _ => {}
        }
    }
    names
}

/// The module that each name at the crate's root comes from. A trait wins over its derive.
fn homes(root: &Path) -> BTreeMap<String, String> {
    let source = fs::read_to_string(root.join("lib.rs")).unwrap();
    let mut homes = BTreeMap::from([
        ("markers".into(), "operation".into()),
        ("__private".into(), "private".into()),
    ]);
    let macros = ["store", "query", "outbox"].map(|it| format!("__delegate_{it}_methods"));
    homes.extend(macros.map(|name| (name, "store".into())));
    for export in source.replace("crate::", "").split("pub use ").skip(1) {
        let export = export.split(';').next().unwrap();
        let mut words = export.split(|c: char| !c.is_alphanumeric() && c != '_');
        let module = words.next().unwrap();
        homes.extend(words.map(|name| (name.into(), module.into())));
    }
    homes
}

#[test]
fn no_module_imports_a_later_one() {
    let page = include_str!("../ARCHITECTURE.md");
    let table = page.split("| Layer |").nth(1).unwrap().split("\n\n").next().unwrap();
    let cells = table.lines().filter_map(|row| row.split('|').nth(2));
    let order: Vec<&str> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let rank = |module: &str| order.iter().position(|listed| *listed == module);

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("lifecycle-core/src");
    let (homes, mut checked) = (homes(&root), 0);
    for file in files(root.clone()).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let top = Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap();
        let own = rank(module).unwrap_or_else(|| panic!("the table lacks {module}"));
        for name in imports(tokens(&file)) {
            let used = rank(&name).or_else(|| rank(homes.get(&name)?));
            let used = used.unwrap_or_else(|| panic!("{file:?} imports the unknown {name}"));
            assert!(used <= own, "{file:?} imports {name}, from the later {}", order[used]);
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} imports were found");
}
