//! What an operator can narrow a list by, on a page or on the command line.

use std::{fmt, str::FromStr};

use clap::{Args, ValueEnum};
use lifecycle_core::{
    __console::{AnyJobType, Asked},
    PauseReason, Timestamp,
    store::{Condition, Order},
};

use crate::{Console, console::the_one, problem::Problem};

/// Stands for every state that is not terminal, unless the machine has a state of this name.
pub const OPEN: &str = "open";

#[derive(Args, Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Only those in this state, or `open` for all that have not ended
    #[arg(long)]
    pub state: Option<String>,
    /// Only those that need attention for this reason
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

    /// The search of one job type, newest first.
    pub fn ask(&self, job_type: &AnyJobType) -> Result<Asked, Problem> {
        let mut conditions = Vec::new();
        if let Some(name) = &self.state {
            conditions.push(Condition::States(tags_named(name.trim(), job_type)?));
        }
        if let Some(Reference { name, value }) = self.reference.clone() {
            conditions.push(Condition::Reference { name, value });
        }
        if let Some(id) = self.parent.clone() {
            let kind = self.parent_kind.as_deref().unwrap_or(job_type.kind()).into();
            conditions.push(Condition::Parent { kind, id });
        }
        if self.since.is_some() || self.until.is_some() {
            let first = self.since.map_or(Timestamp::MIN, |it| it.first);
            let last = self.until.map_or(Timestamp::MAX, |it| it.last);
            if last < first {
                return Err(Problem::bad_input(format!(
                    "since {first} is later than until {last}"
                )));
            }
            conditions.push(Condition::Created(first..=last));
        }
        conditions.extend(self.needs.and_then(|need| match need {
            Need::Person => Some(Condition::PauseReason(PauseReason::HumanInput)),
            Need::Conflict => Some(Condition::Conflicted),
            Need::Effect => Some(Condition::UnsettledEffects),
            Need::Overdue => None,
        }));
        Ok(Asked {
            order: Order::Newest,
            conditions,
            is_overdue: self.needs == Some(Need::Overdue),
        })
    }

    /// The search of each job type that has the state. It is an error if none has.
    pub fn ask_each<'a>(
        &self,
        job_types: &'a [AnyJobType],
    ) -> Result<Vec<(&'a AnyJobType, Asked)>, Problem> {
        let asked = || job_types.iter().map(|job_type| Ok((job_type, self.ask(job_type)?)));
        let possible: Vec<_> = asked().filter_map(Result::ok).collect();
        if possible.is_empty() { asked().collect() } else { Ok(possible) }
    }
}

fn tags_named(name: &str, job_type: &AnyJobType) -> Result<Vec<u8>, Problem> {
    match job_type.state(name) {
        Ok(state) => Ok(vec![state.tag()]),
        Err(_) if name.eq_ignore_ascii_case(OPEN) => Ok(job_type
            .machine()
            .states()
            .filter(|it| !it.is_terminal())
            .map(|it| it.tag())
            .collect()),
        Err(error) => Err(error.into()),
    }
}

impl Need {
    pub fn label(self) -> &'static str {
        match self {
            Self::Person => "Waits for a person",
            Self::Overdue => "Overdue",
            Self::Conflict => "Contradicted",
            Self::Effect => "Effect unsettled",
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
            _ => text.parse().map(|time| Self { first: time, last: time }),
        }
    }
}
