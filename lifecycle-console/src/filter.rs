//! Reads a `Search` from a command's flags, or from a page's address.

use std::{fmt, str::FromStr};

use clap::{Args, ValueEnum};
use lifecycle_core::{
    __console::{AnyJobType, Sieve, children_of, sifted},
    PauseReason, Search, Timestamp,
};

use crate::{
    Console,
    console::{ask_each, look_up, the_one},
    problem::{Fault, Problem},
};

/// Stands for every state that is not terminal, unless the machine has a state of this name.
pub const OPEN: &str = "open";

#[derive(Args, Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Only those in this state, or `open` for all that have not ended
    #[arg(long)]
    pub state: Option<String>,
    /// Only those that need attention, or wait, for this reason
    #[arg(long)]
    pub needs: Option<Need>,
    /// Only those with this reference
    #[arg(long, value_name = "NAME=VALUE")]
    pub reference: Option<Reference>,
    /// Only the children of this operation
    #[arg(long, value_name = "ID")]
    pub parent: Option<String>,
    /// The parent's job type, if several have that id
    #[arg(long, value_name = "KIND", requires = "parent")]
    pub parent_kind: Option<String>,
    /// Only those created at or after this time, or from this day in UTC
    #[arg(long, value_name = "TIME")]
    pub since: Option<Moment>,
    /// Only those created at or before this time, or up to the end of this day in UTC
    #[arg(long, value_name = "TIME")]
    pub until: Option<Moment>,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// It waits for a person's decision
    Person,
    /// It has missed a deadline
    Overdue,
    /// A report contradicts its record
    Conflict,
    /// One of its effects has begun, and has no known result
    Effect,
    /// One of its effects may or may not have happened, and nobody is waiting for the result
    Doubt,
    /// It will not go on by itself, though it has missed no deadline
    Stranded,
    /// Its last news is dated in the future
    Future,
    /// Its row, or its job, cannot be read
    Unreadable,
    /// It has been due for a sweep for over a minute
    Sweep,
    /// It is queued for a later time: a start, a retry, or the end of a sleep
    Time,
    /// It waits for another system to call back
    Callback,
    /// It waits for its children
    Children,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub name: String,
    pub value: String,
}

/// An instant, or a whole day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    first: Timestamp,
    last: Timestamp,
}

impl Filter {
    /// Fills in `parent_kind` by looking the parent up, unless the operator gave it.
    pub async fn with_parent_kind(mut self, console: &Console) -> Result<Self, Problem> {
        if let Some(id) = &self.parent {
            let kind = match self.parent_kind.as_deref() {
                Some(kind) => console.job_type(kind)?.kind(),
                None => the_one(console.job_types(), id, "--parent-kind").await?.0.kind(),
            };
            self.parent_kind = Some(kind.into());
        }
        Ok(self)
    }

    /// For a list: drops the spaces around a reference or a parent's id, unless an operation has them.
    /// Pasted text often has stray ones. A change never guesses in this way.
    pub async fn tidied(mut self, console: &Console) -> Result<Self, Problem> {
        let job_types = console.job_types();
        if let Some(typed) = self.reference.as_ref().filter(|it| **it != it.trimmed()) {
            let search = Search::newest().reference(&typed.name, &typed.value);
            let mut is_exact = false;
            for (_, found) in ask_each(job_types, |it| it.search(&search, None, 1)).await {
                is_exact |= match found {
                    Err(problem) if problem.fault == Fault::BadInput => false,
                    found => !found?.is_empty(),
                };
            }
            self.reference = Some(if is_exact { typed.clone() } else { typed.trimmed() });
        }
        if let Some(typed) = self.parent.as_deref().filter(|it| *it != it.trim())
            && look_up(job_types, typed).await.is_empty()
        {
            self.parent = Some(typed.trim().into());
        }
        self.with_parent_kind(console).await
    }

    /// The search of one job type, newest first.
    pub fn search(&self, job_type: &AnyJobType) -> Result<Search, Problem> {
        let among = |sieve| sifted(Search::newest(), sieve);
        let mut search = match self.needs {
            None => Search::newest(),
            Some(Need::Person) => Search::newest().paused_for(PauseReason::HumanInput),
            Some(Need::Overdue) => Search::newest().overdue(),
            Some(Need::Conflict) => Search::newest().conflicted(),
            Some(Need::Effect) => Search::newest().unsettled_effects(),
            Some(Need::Doubt) => among(Sieve::EffectInDoubt),
            Some(Need::Stranded) => among(Sieve::Stranded),
            Some(Need::Future) => among(Sieve::FutureDated),
            Some(Need::Unreadable) => among(Sieve::Unreadable),
            Some(Need::Sweep) => among(Sieve::Unswept),
            Some(Need::Time) => among(Sieve::Later),
            Some(Need::Callback) => among(Sieve::Callback),
            Some(Need::Children) => among(Sieve::Children),
        };
        if let Some(name) = self.state.as_deref().map(str::trim) {
            search = if name.eq_ignore_ascii_case(OPEN) && job_type.state(name).is_err() {
                job_type.open(search)
            } else {
                job_type.in_state(search, name)?
            };
        }
        if let Some(Reference { name, value }) = &self.reference {
            search = search.reference(name, value);
        }
        if let Some(id) = &self.parent {
            search =
                children_of(search, self.parent_kind.as_deref().unwrap_or(job_type.kind()), id);
        }
        if self.since.is_some() || self.until.is_some() {
            let first = self.since.map_or(Timestamp::MIN, |it| it.first);
            let last = self.until.map_or(Timestamp::MAX, |it| it.last);
            if last < first {
                return Err(Problem::bad_input(format!(
                    "since {first} is later than until {last}"
                )));
            }
            search = search.created(first..=last);
        }
        Ok(search)
    }

    /// The search of each job type that has the state. It is an error if none has.
    pub fn search_each<'a>(
        &self,
        job_types: &'a [AnyJobType],
    ) -> Result<Vec<(&'a AnyJobType, Search)>, Problem> {
        let searches = || job_types.iter().map(|job_type| Ok((job_type, self.search(job_type)?)));
        let possible: Vec<_> = searches().filter_map(Result::ok).collect();
        if possible.is_empty() { searches().collect() } else { Ok(possible) }
    }
}

impl Need {
    pub fn label(self) -> &'static str {
        match self {
            Self::Person => "Waits for a person",
            Self::Overdue => "Overdue",
            Self::Conflict => "Contradicted",
            Self::Effect => "Effect unsettled",
            Self::Doubt => "Effect in doubt",
            Self::Stranded => "Stranded",
            Self::Future => "Dated in the future",
            Self::Unreadable => "Unreadable",
            Self::Sweep => "Not swept",
            Self::Time => "Queued for later",
            Self::Callback => "Awaits a callback",
            Self::Children => "Waits for children",
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

impl FromStr for Need {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        ValueEnum::from_str(name.trim(), true).map_err(|_| {
            let names: Vec<_> = Self::value_variants().iter().map(Self::to_string).collect();
            format!("{name:?} is none of {}", names.join(", "))
        })
    }
}

impl Reference {
    pub fn trimmed(&self) -> Self {
        Self { name: self.name.trim().into(), value: self.value.trim().into() }
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text
            .split_once('=')
            .ok_or_else(|| format!("{text:?} is not of the form name=value"))?;
        // Spaces are kept, since `acme ` and `acme` may be two tenants.
        Ok(Self { name: name.into(), value: value.into() })
    }
}

impl FromStr for Moment {
    type Err = lifecycle_core::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let on_that_day = |time: &str| format!("{}T{time}Z", text.trim()).parse();
        match (on_that_day("00:00:00"), on_that_day("23:59:59.999999")) {
            (Ok(first), Ok(last)) => Ok(Self { first, last }),
            _ => text.trim().parse().map(|time| Self { first: time, last: time }),
        }
    }
}
