use proc_macro2::Ident;
use syn::{Data, DeriveInput, LitStr, Variant};

use super::{Edge, EdgeKind, Machine, State, Timeout, names::Case, same_ident};
use crate::duration::{self, DURATION};
use crate::errors::Errors;
use crate::setting::{CRATE, FLAG, Key, Setting, Settings};
use crate::value::{VALUE, Value};

const ENUM_KEYS: &[Key] = &[
    ("strict", "`true` or `false`, as in `strict = false`"),
    ("rename_all", Case::NAMES),
    ("sqlx", FLAG),
    ("rusqlite", FLAG),
    ("schemars", FLAG),
    CRATE,
];

const KEYS: &[Key] = &[
    ("tag", "a number from 0 to 255, as in `tag = 1`"),
    ("initial", FLAG),
    ("terminal", FLAG),
    ("to", "a list of this enum's variants, as in `to(Sent, Dropped)`"),
    ("back", "a list of this enum's variants, as in `back(Draft)`"),
    ("retry", "a list of this enum's variants, as in `retry(Queued)`"),
    ("alias", "a string, as in `alias = \"live\"`"),
    ("rename", "a string, as in `rename = \"PAID\"`"),
    ("data", VALUE),
    ("latest", FLAG),
    ("after", "a length of time and a target, as in `after(30m, to = Expired)`"),
    ("overdue", DURATION),
    ("success", FLAG),
    ("canceled", FLAG),
];

const AFTER_KEYS: &[Key] = &[("to", "one of this enum's variants, as in `to = Expired`")];

const EDGES: [(&str, EdgeKind); 3] =
    [("to", EdgeKind::Forward), ("back", EdgeKind::Back), ("retry", EdgeKind::Retry)];

pub fn parse<'a>(input: &'a DeriveInput, errors: &Errors) -> Machine<'a> {
    let settings = Settings::of(&input.attrs, ENUM_KEYS, errors);
    let case =
        settings.one("rename_all").and_then(|it| it.value_as(Case::named)).unwrap_or_default();
    let variants: Vec<_> = match &input.data {
        Data::Enum(data) => data.variants.iter().collect(),
        Data::Struct(_) | Data::Union(_) => Vec::new(),
    };
    let states = variants.iter().map(|variant| state(variant, &variants, case, errors)).collect();
    Machine {
        input,
        core: settings.core_path(),
        states,
        is_strict: settings.one("strict").and_then(Setting::switch).unwrap_or(true),
        interop: ["sqlx", "rusqlite", "schemars"]
            .into_iter()
            .filter_map(|name| settings.flag(name))
            .collect(),
    }
}

fn state<'a>(variant: &'a Variant, all: &[&Variant], case: Case, errors: &Errors) -> State<'a> {
    let settings = Settings::of(&variant.attrs, KEYS, errors);
    if settings.lacks("tag") {
        let message = "add `#[lifecycle(tag = ..)]`: the number that this state is stored as";
        errors.at(&variant.ident, message);
    }
    if let Some(latest) = settings.flag("latest") {
        errors.at(latest, "`latest` is said of a state's data: write `data(ty = Type, latest)`");
    }
    let rename: Option<LitStr> = settings.one("rename").and_then(Setting::value);
    let mut state = State {
        variant,
        name: rename.as_ref().map_or_else(|| case.of(&variant.ident), LitStr::value),
        rename,
        tag: settings.one("tag").and_then(Setting::number),
        aliases: settings.all("alias").filter_map(Setting::value).collect(),
        initial: settings.flag("initial"),
        terminal: settings.flag("terminal"),
        edges: Vec::new(),
        data: settings.one("data").and_then(|setting| Value::parse_data(setting, errors)),
        timeout: timeout(&settings, all, errors),
        overdue: settings
            .one("overdue")
            .and_then(|it| Some((it.key.clone(), duration::of_setting(it)?))),
        success: settings.flag("success"),
        canceled: settings.flag("canceled"),
        is_garbled: settings.garbled,
    };
    for (key, kind) in EDGES {
        for setting in settings.all(key) {
            let targets = setting.list::<Ident>();
            state.is_garbled |= targets.is_none();
            for ident in targets.into_iter().flatten() {
                match position(&ident, all, errors) {
                    Some(target) => state.edges.push(Edge { kind, ident, target }),
                    None => state.is_garbled = true,
                }
            }
        }
    }
    state
}

fn timeout(settings: &Settings<'_>, all: &[&Variant], errors: &Errors) -> Option<Timeout> {
    for again in settings.all("after").skip(1) {
        errors.at(&again.key, "a state has one timeout; for a second, give its target an `after`");
    }
    let setting = settings.all("after").next()?;
    let (written, rest) = setting.first_and_nested(AFTER_KEYS)?;
    let Some(length) = duration::expand(&written) else {
        errors.at(written, format!("`after` begins with {DURATION}"));
        return None;
    };
    if duration::millis(&written) == Some(0) {
        errors.at(&written, "a timeout of zero would let nothing happen in this state");
    }
    if rest.lacks("to") {
        errors.at(&setting.key, format!("say where it leads: `after({written}, to = ..)`"));
    }
    let ident: Ident = rest.one("to")?.value()?;
    let target = position(&ident, all, errors)?;
    Some(Timeout { key: setting.key.clone(), length, ident, target })
}

fn position(ident: &Ident, all: &[&Variant], errors: &Errors) -> Option<usize> {
    let found = all.iter().position(|variant| same_ident(&variant.ident, ident));
    if found.is_none() {
        errors.at(ident, format!("this enum has no state `{ident}`"));
    }
    found
}
