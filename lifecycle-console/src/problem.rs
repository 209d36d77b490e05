//! Why a page or a command could not do what was asked.

use std::{fmt, io};

use lifecycle_core::{__console::printable, Error, ErrorKind};

/// The kind of a [`Problem`], which decides a page's status and whether a command goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    BadInput,
    Forbidden,
    NotFound,
    Purged,
    /// The operation is no longer as the operator saw it.
    Changed,
    Refused,
    TooLarge,
    Unreadable,
    StoreDown,
    /// The store failed at a moment when it may have kept the change.
    InDoubt,
    Terminal(io::ErrorKind),
}

/// A failure, in words for the operator.
#[derive(Debug)]
pub struct Problem {
    pub fault: Fault,
    message: String,
}

impl Problem {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into() }
    }

    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new(Fault::BadInput, message)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let fault = match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::Limit | ErrorKind::WrongAnswer => Fault::BadInput,
            ErrorKind::Guard => Fault::Forbidden,
            ErrorKind::NotFound => Fault::NotFound,
            ErrorKind::Purged => Fault::Purged,
            ErrorKind::Corrupt
            | ErrorKind::Newer
            | ErrorKind::WrongKind
            | ErrorKind::TypeChanged => Fault::Unreadable,
            ErrorKind::Store(_) | ErrorKind::Contended => Fault::StoreDown,
            ErrorKind::MaybeCommitted(_) => Fault::InDoubt,
            _ => Fault::Refused,
        };
        Self::new(fault, error.to_string())
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::new(Fault::Terminal(error.kind()), error.to_string())
    }
}

/// A message may quote anyone's text, so it is escaped.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(&self.message).fmt(f)
    }
}
