//! The command line.

use std::{ffi::OsString, path::PathBuf};

pub const USAGE: &str = "\
Usage: replay [--store STORE] [--speculative] [--families] [--outcomes | --states] [FILE | -]

Reads one JSON report a line from FILE, standard input (-) or a built-in sample.
A report has \"op\" and \"state\", and may have \"actor\", \"attempt\", \"seq\",
\"at\" (RFC 3339), \"source\" and \"event\".

  --store STORE   memory (the default), sqlite:PATH, redb:PATH or postgres://...;
                  with the cargo feature of that name, mysql://... or redis://...
  --speculative   let a completion from any attempt win
  --families      also read \"parent\", \"final\" (a failure is permanent) and
                  \"children\" (a parent's number, in a line that needs no state).
                  The whole input is read before any of it is applied
  --outcomes      print op, outcome and state as each report is committed
  --states        print op, state and attempt for each operation in the store

With neither of the last two it prints a summary. Columns are separated by tabs;
backslashes and control characters in an id are escaped.

The exit status is 1 if a line was bad (the others are still applied), and 2 if
the options, the input or the store could not be used.
";

pub struct Options {
    pub store: StoreChoice,
    pub speculative: bool,
    pub families: bool,
    pub mode: Mode,
    pub input: Input,
}

pub enum StoreChoice {
    Memory,
    Sqlite(PathBuf),
    Redb(PathBuf),
    Postgres(String),
    MySql(String),
    Redis(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Summary,
    Outcomes,
    States,
}

#[derive(PartialEq, Eq)]
pub enum Input {
    Sample,
    Stdin,
    File(PathBuf),
}

impl Options {
    /// `None` asks for the usage.
    pub fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Option<Self>, String> {
        let mut options = Self {
            store: StoreChoice::Memory,
            speculative: false,
            families: false,
            mode: Mode::Summary,
            input: Input::Sample,
        };
        while let Some(argument) = arguments.next() {
            match argument.to_str() {
                Some("-h" | "--help") => return Ok(None),
                Some("--speculative") => options.speculative = true,
                Some("--families") => options.families = true,
                Some("--outcomes") => options.set_mode(Mode::Outcomes)?,
                Some("--states") => options.set_mode(Mode::States)?,
                Some("--store") => {
                    let store = arguments.next().unwrap_or_default();
                    options.store = StoreChoice::parse(store.to_str().unwrap_or_default())?;
                }
                Some("-") => options.set_input(Input::Stdin)?,
                Some(flag) if flag.starts_with('-') => match flag.split_once('=') {
                    Some(("--store", store)) => options.store = StoreChoice::parse(store)?,
                    split => {
                        let name = split.map_or(flag, |(name, _)| name);
                        return Err(format!("cannot use the option {name:?}; see --help"));
                    }
                },
                _ => options.set_input(Input::File(argument.into()))?,
            }
        }
        Ok(Some(options))
    }

    fn set_mode(&mut self, mode: Mode) -> Result<(), String> {
        if self.mode != Mode::Summary && self.mode != mode {
            return Err("give --outcomes or --states, not both".into());
        }
        self.mode = mode;
        Ok(())
    }

    fn set_input(&mut self, input: Input) -> Result<(), String> {
        if self.input != Input::Sample {
            return Err("give one file; for several, pipe them to `replay -`".into());
        }
        self.input = input;
        Ok(())
    }
}

impl StoreChoice {
    fn parse(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            None if text == "memory" => Ok(Self::Memory),
            Some(("sqlite", path)) if !path.is_empty() => Ok(Self::Sqlite(path.into())),
            Some(("redb", path)) if !path.is_empty() => Ok(Self::Redb(path.into())),
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(text.into())),
            Some(("mysql" | "mariadb", _)) => Ok(Self::MySql(text.into())),
            Some(("redis", _)) => Ok(Self::Redis(text.into())),
            // The text is not repeated, since a mistyped URL may hold a password.
            _ => Err("--store takes memory, sqlite:PATH, redb:PATH, postgres://..., mysql://... \
                     or redis://..."
                .into()),
        }
    }
}
