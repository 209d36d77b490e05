use std::{fmt::Display, str::FromStr};

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{DeriveInput, Path};

use super::{Job, Policy};
use crate::duration::{self, DURATION};
use crate::errors::Errors;
use crate::setting::{CRATE, FLAG, Key, Setting, Settings};
use crate::value::{CODEC, MIGRATE_FROM, SHAPE_CHECK, Schema, VALUE, VERSION, Value};

const KEYS: &[Key] = &[
    ("kind", "a string, as in `kind = \"export\"`"),
    ("states", "an enum that derives `States`, as in `states = Review`"),
    VERSION,
    MIGRATE_FROM,
    CODEC,
    SHAPE_CHECK,
    ("guard", "the path of a function, as in `guard = Self::allow`"),
    ("max_retries", "a `u32` or the path of one, as in `max_retries = 3`"),
    ("recurring_ids", FLAG),
    ("outbox", FLAG),
    ("announce_conflicts", FLAG),
    ("output", VALUE),
    ("checkpoint", VALUE),
    ("edits", VALUE),
    ("error", VALUE),
    ("backoff", "a list, as in `backoff(initial = 1s, max = 1h)`"),
    ("speculative", FLAG),
    ("takeover", FLAG),
    ("budget", "a `u64` or the path of one, as in `budget = 1000`"),
    ("owner", "a string, as in `owner = \"payments\"`"),
    ("deadlines", "a list, as in `deadlines(queued = 10m, silence = 30s)`"),
    CRATE,
];

const STANDARD_ONLY: &[&str] = &[
    "output",
    "checkpoint",
    "edits",
    "error",
    "backoff",
    "speculative",
    "takeover",
    "budget",
    "owner",
    "deadlines",
];

const DEADLINES: &[Key] = &[
    ("queued", DURATION),
    ("silence", DURATION),
    ("parked", DURATION),
    ("cancel", DURATION),
    ("reconcile", DURATION),
    ("running", DURATION),
    ("total", DURATION),
];

const BACKOFF: &[Key] = &[("initial", DURATION), ("max", DURATION)];

pub fn parse<'a>(input: &'a DeriveInput, errors: &Errors) -> Job<'a> {
    let settings = Settings::of(&input.attrs, KEYS, errors);
    if settings.lacks("kind") {
        let message = "add `#[lifecycle(kind = \"..\")]`: the name that this job is stored under";
        errors.at(&input.ident, message);
    }
    let value = |key| Value::parse(settings.one(key)?, errors);
    let standard = STANDARD_ONLY.iter().filter_map(|key| settings.all(key).next());
    Job {
        input,
        core: settings.core_path(),
        kind: settings.one("kind").and_then(Setting::value),
        states: settings.one("states").and_then(Setting::value),
        schema: Schema::parse(&settings, errors),
        guard: settings.one("guard").and_then(Setting::value),
        output: value("output"),
        checkpoint: value("checkpoint"),
        edits: value("edits"),
        error: value("error"),
        policy: policy(&settings, errors),
        standard_keys: standard.map(|setting| setting.key.clone()).collect(),
    }
}

fn policy(settings: &Settings<'_>, errors: &Errors) -> Policy {
    let deadlines = settings.one("deadlines").and_then(|list| list.nested(DEADLINES));
    let deadline = |name| duration::of_setting(deadlines.as_ref()?.one(name)?);
    Policy {
        max_retries: settings.one("max_retries").and_then(number::<u32>),
        speculative: settings.flag("speculative").is_some(),
        takeover: settings.flag("takeover").is_some(),
        recurring_ids: settings.flag("recurring_ids").is_some(),
        outbox: settings.flag("outbox").is_some(),
        announce_conflicts: settings.flag("announce_conflicts").is_some(),
        budget: settings.one("budget").and_then(number::<u64>),
        owner: settings.one("owner").and_then(Setting::value),
        deadlines: DEADLINES.iter().map(|&(name, _)| (name, deadline(name))).collect(),
        backoff: settings.one("backoff").and_then(|setting| backoff(setting, errors)),
    }
}

fn backoff(setting: &Setting<'_>, errors: &Errors) -> Option<(TokenStream, TokenStream)> {
    let list = setting.nested(BACKOFF)?;
    if list.lacks("initial") || list.lacks("max") {
        errors.at(
            &setting.key,
            "`backoff` needs both delays, as in `backoff(initial = 1s, max = 1h)`",
        );
    }
    let (initial, max) = (list.one("initial"), list.one("max"));
    let literal = |delay: Option<&Setting<'_>>| duration::millis(&delay?.peek()?);
    match (literal(initial), literal(max)) {
        (Some(0), _) => errors.at(&setting.key, "an `initial` delay of zero never grows"),
        (Some(initial), Some(max)) if initial > max => {
            errors.at(&setting.key, "the `initial` delay is longer than `max`");
        }
        _ => {}
    }
    initial.and_then(duration::of_setting).zip(max.and_then(duration::of_setting))
}

fn constant(setting: &Setting<'_>) -> Option<TokenStream> {
    setting.peek::<Path>().map(ToTokens::into_token_stream)
}

fn number<N: FromStr<Err: Display> + ToTokens>(setting: &Setting<'_>) -> Option<TokenStream> {
    constant(setting).or_else(|| Some(setting.number::<N>()?.0.into_token_stream()))
}
