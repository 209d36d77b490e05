//! Taking stock of the job types, for the overview and for `health`.

use std::time::Duration;

use lifecycle_core::{
    __console::{AnyJobType, Case, Census, Sieve, Survey},
    Error, State,
};

use crate::{
    concerns::{Matter, matters},
    filter::{Filter, Need},
};

/// How one job type stands.
pub struct Stock<'a> {
    pub job_type: &'a AnyJobType,
    pub survey: Survey,
    pub states: Vec<Census>,
}

/// An operation that needs attention.
pub struct Stuck<'a> {
    pub job_type: &'a AnyJobType,
    pub id: &'a str,
    pub case: &'a Case,
    pub matters: Vec<Matter>,
    /// How long its oldest matter has stood, if any has a known beginning.
    pub age: Option<Duration>,
}

/// A count, and the filter that lists exactly what it counts.
pub struct Tally {
    pub count: u64,
    /// What follows the number.
    pub words: &'static str,
    pub filter: Filter,
}

impl<'a> Stock<'a> {
    /// Reads about `most_read` operations at most, and counts no more than `most_ended` of one ending.
    pub async fn take(
        job_type: &'a AnyJobType,
        most_read: usize,
        most_ended: Option<usize>,
    ) -> Result<Self, Error> {
        let survey = job_type.survey(most_read).await?;
        Ok(Self { job_type, survey, states: job_type.census(most_ended).await? })
    }

    fn tally(&self, sieve: Sieve, need: Need, words: &'static str) -> Option<Tally> {
        let filter = Filter { needs: Some(need), ..Filter::default() };
        Some(Tally { count: self.survey.count(sieve), words, filter }).filter(|it| it.count > 0)
    }

    /// What sweeps should have dealt with.
    pub fn unswept(&self) -> Option<Tally> {
        self.tally(
            Sieve::Unswept,
            Need::Sweep,
            "due for a sweep for over a minute; is anything sweeping?",
        )
    }

    /// What may well need a person, late or not.
    pub fn unresolved(&self) -> impl Iterator<Item = Tally> {
        let name = State::Unknown.name();
        let unknown =
            self.states.iter().find(|it| self.job_type.is_standard() && it.state.name() == name);
        let unknown = unknown.filter(|it| it.count > 0).map(|it| Tally {
            count: it.count,
            words: "with an unknown outcome",
            filter: Filter { state: Some(name.into()), ..Filter::default() },
        });
        unknown.into_iter().chain(self.tally(Sieve::Person, Need::Person, "waiting for a person"))
    }

    /// What waits for something other than a person.
    pub fn waits(&self) -> impl Iterator<Item = Tally> {
        let all = [
            self.tally(Sieve::Later, Need::Time, "queued for later"),
            self.tally(Sieve::Callback, Need::Callback, "awaiting a callback"),
            self.tally(Sieve::Children, Need::Children, "waiting for children"),
        ];
        all.into_iter().flatten()
    }

    /// What is in the outbox, if anything. These are messages, and so have no list of operations.
    pub fn outbox(&self) -> Option<String> {
        let Survey { in_outbox, failing_in_outbox, .. } = self.survey;
        let messages = if in_outbox == 1 { "message" } else { "messages" };
        match (in_outbox, failing_in_outbox) {
            (0, _) => None,
            (all, 0) => Some(format!("{all} {messages} in the outbox")),
            (all, failing) => Some(format!("{all} {messages} in the outbox, {failing} failing")),
        }
    }
}

/// Every operation that needs attention, the longest stuck first.
pub fn stuck<'a>(stocks: &[&'a Stock<'a>]) -> Vec<Stuck<'a>> {
    let mut all = Vec::new();
    for Stock { job_type, survey, .. } in stocks {
        for (id, case) in &survey.cases {
            let matters = matters(case, survey.as_of);
            let since = matters.iter().filter_map(|it| it.since).min();
            all.push(Stuck {
                job_type,
                id,
                case,
                matters,
                age: since.map(|it| survey.as_of.since(it)),
            });
        }
    }
    // Not by age: each job type reads the clock for itself, so rows would swap about.
    all.sort_by_key(|it| (it.age.is_none(), it.matters.iter().filter_map(|it| it.since).min()));
    all
}

/// The good news, if there is any. It claims no more than was read.
pub fn all_clear(stocks: &[&Stock<'_>]) -> Option<&'static str> {
    let is_sound = |it: &&Stock<'_>| {
        let Survey { cases, is_whole, failing_in_outbox, .. } = &it.survey;
        *is_whole && cases.is_empty() && *failing_in_outbox == 0 && it.unswept().is_none()
    };
    let is_resolved = stocks.iter().all(|it| it.unresolved().next().is_none());
    let news = if is_resolved { "Nothing needs attention." } else { "Nothing is late yet." };
    stocks.iter().all(is_sound).then_some(news)
}
