//! The error that travels through the application's serde code.

use alloc::string::String;
use core::fmt::{self, Write};

use crate::base::{
    error::{Error, ErrorKind, Printable, error},
    limits::{MAX_DEPTH, MAX_VALUE},
    named::start_within,
};

/// The most of a serde message that is kept, since one may quote a whole value.
const MAX_MESSAGE: usize = 300;

/// A limit that was passed, or a cause that does not yet say what to do about it.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct Fault(Error);

impl Fault {
    #[cold]
    pub fn new(cause: fmt::Arguments<'_>) -> Self {
        let mut text = Bounded::new(MAX_MESSAGE);
        let more = if text.write_fmt(cause).is_ok() { "" } else { "..." };
        Self(error!(Unencodable, "{}{more}", Printable(&text.text)))
    }

    #[cold]
    pub fn too_large() -> Self {
        let cure = "keep the data elsewhere and store its address";
        Self(error!(Limit, "the value is larger than the limit of {MAX_VALUE} bytes; {cure}"))
    }

    #[cold]
    pub fn too_deep() -> Self {
        Self(error!(Limit, "the value is nested deeper than the limit of {MAX_DEPTH} levels"))
    }

    #[cold]
    pub fn too_many_empty_items() -> Self {
        Self(error!(Limit, "the value is past the limit of items that take no bytes, such as `()`"))
    }

    /// The error for the caller. A limit speaks for itself, and `explain` words anything else.
    #[cold]
    pub fn or_else(self, explain: &dyn Fn(&Self) -> Error) -> Error {
        if self.0.kind() == ErrorKind::Limit { self.0 } else { explain(&self) }
    }
}

/// Builds a [`Fault`] from a format string.
macro_rules! fault {
    ($($cause:tt)+) => { $crate::value::fault::Fault::new(format_args!($($cause)+)) };
}
pub(crate) use fault;

impl serde::ser::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        fault!("{cause}")
    }
}

impl serde::de::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        fault!("{cause}")
    }
}

/// Like `to_string`, but it stops at the limit on values, and does not panic if `value` fails.
pub(super) fn display(value: &dyn fmt::Display) -> Result<String, Fault> {
    let mut text = Bounded::new(MAX_VALUE);
    match write!(text, "{value}") {
        _ if text.overflowed => Err(Fault::too_large()),
        Ok(()) => Ok(text.text),
        Err(fmt::Error) => Err(fault!("a `Display` implementation failed")),
    }
}

/// Text that keeps what fits, and then fails.
struct Bounded {
    text: String,
    limit: usize,
    overflowed: bool,
}

impl Bounded {
    fn new(limit: usize) -> Self {
        Self { text: String::new(), limit, overflowed: false }
    }
}

impl Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let fits = start_within(more, self.limit - self.text.len());
        self.text.push_str(fits);
        self.overflowed |= fits.len() < more.len();
        if self.overflowed { Err(fmt::Error) } else { Ok(()) }
    }
}
