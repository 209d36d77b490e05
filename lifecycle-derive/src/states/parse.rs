use proc_macro2::Ident;
use syn::{Data, DeriveInput, Variant};

use super::{Edge, EdgeKind, Machine, State, names, same_ident};
use crate::errors::Errors;
use crate::setting::{CRATE, FLAG, Key, Setting, Settings};
use crate::value::{VALUE, Value};

const KEYS: &[Key] = &[
    ("tag", "a number from 0 to 255, as in `tag = 1`"),
    ("initial", FLAG),
    ("terminal", FLAG),
    ("to", "a list of this enum's variants, as in `to(Sent, Dropped)`"),
    ("back", "a list of this enum's variants, as in `back(Draft)`"),
    ("retry", "a list of this enum's variants, as in `retry(Queued)`"),
    ("alias", "a string, as in `alias = \"live\"`"),
    ("data", VALUE),
];

const EDGES: [(&str, EdgeKind); 3] =
    [("to", EdgeKind::Forward), ("back", EdgeKind::Back), ("retry", EdgeKind::Retry)];

pub fn parse<'a>(input: &'a DeriveInput, errors: &Errors) -> Machine<'a> {
    let core = Settings::of(&input.attrs, &[CRATE], errors).core_path();
    let variants: Vec<_> = match &input.data {
        Data::Enum(data) => data.variants.iter().collect(),
        Data::Struct(_) | Data::Union(_) => Vec::new(),
    };
    let states = variants.iter().map(|variant| state(variant, &variants, errors)).collect();
    Machine { input, core, states }
}

fn state<'a>(variant: &'a Variant, all: &[&Variant], errors: &Errors) -> State<'a> {
    let settings = Settings::of(&variant.attrs, KEYS, errors);
    if settings.lacks("tag") {
        let message = "add `#[lifecycle(tag = ..)]`: the number that this state is stored as";
        errors.at(&variant.ident, message);
    }
    let mut state = State {
        variant,
        name: names::snake_case(&variant.ident),
        tag: settings.one("tag").and_then(Setting::number),
        aliases: settings.all("alias").filter_map(Setting::value).collect(),
        initial: settings.flag("initial"),
        terminal: settings.flag("terminal"),
        edges: Vec::new(),
        data: settings.one("data").and_then(|setting| Value::parse(setting, errors)),
        in_doubt: settings.garbled,
    };
    for (key, kind) in EDGES {
        for setting in settings.all(key) {
            let targets = setting.list::<Ident>();
            state.in_doubt |= targets.is_none();
            for ident in targets.into_iter().flatten() {
                if let Some(target) = all.iter().position(|it| same_ident(&it.ident, &ident)) {
                    state.edges.push(Edge { kind, ident, target });
                } else {
                    errors.at(&ident, format!("this enum has no state `{ident}`"));
                    state.in_doubt = true;
                }
            }
        }
    }
    state
}
