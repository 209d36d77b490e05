//! How a check says what went wrong.

use alloc::{format, string::String};
use core::fmt::Debug;

use crate::Error;

/// A promise that a store did not keep.
#[derive(Clone, thiserror::Error)]
#[error("the store failed the check `{check}`: {detail}")]
pub struct Failure {
    check: &'static str,
    detail: String,
    source: Option<Error>,
}

impl Failure {
    /// The check's name, such as `a_conflict_writes_nothing`. Later releases may add checks.
    pub fn check(&self) -> &'static str {
        self.check
    }
}

/// The same as `Display`, because a test that unwraps it is how most are read.
impl Debug for Failure {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        core::fmt::Display::fmt(self, f)
    }
}

/// A failure that does not know its check's name yet.
pub(super) enum Flaw {
    Wrong(String),
    Failed(Error),
}

pub(super) type Checked<T = ()> = Result<T, Flaw>;

impl Flaw {
    pub fn of(self, check: &'static str) -> Failure {
        match self {
            Self::Wrong(detail) => Failure { check, detail, source: None },
            Self::Failed(error) => {
                Failure { check, detail: format!("a call failed: {error}"), source: Some(error) }
            }
        }
    }
}

impl From<Error> for Flaw {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Requires that `what` was found to be as expected.
pub(super) fn same<A, B>(what: &str, found: A, expected: B) -> Checked
where
    A: PartialEq<B> + Debug,
    B: Debug,
{
    if found == expected {
        return Ok(());
    }
    Err(Flaw::Wrong(format!("{what}: expected {}, found {}", brief(&expected), brief(&found))))
}

fn brief(value: &dyn Debug) -> String {
    const LONGEST: usize = 400;
    let text = format!("{value:?}");
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", text.split_at(end).0),
        None => text,
    }
}
