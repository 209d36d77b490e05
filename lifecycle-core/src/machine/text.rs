//! Reading and writing a state. Every state enum's `FromStr` and serde impls call these.

use alloc::vec::Vec;
use core::{fmt, marker::PhantomData};

use serde::{Deserializer, Serializer, de};

use super::{Machine, States, Tag};
use crate::base::{
    error::{Error, error},
    named::excerpt,
};

/// Finds a state by its name, an alias or its variant's spelling, ignoring case, surrounding spaces
/// and `-` for `_`.
pub fn parse_state<S: States>(text: &str) -> Result<S, Error> {
    S::MACHINE.find(text).and_then(S::from_index).ok_or_else(|| S::MACHINE.no_such_name(text))
}

/// Writes the name to readable formats, and the tag to binary ones.
pub fn serialize_state<S: States, W: Serializer>(state: &S, out: W) -> Result<W::Ok, W::Error> {
    if out.is_human_readable() {
        out.serialize_str(state.name())
    } else {
        out.serialize_u8(state.tag())
    }
}

/// Reads what [`serialize_state`] wrote.
pub fn deserialize_state<'de, S: States, R: Deserializer<'de>>(input: R) -> Result<S, R::Error> {
    if input.is_human_readable() {
        input.deserialize_str(StateVisitor(PhantomData))
    } else {
        input.deserialize_u8(StateVisitor(PhantomData))
    }
}

struct StateVisitor<S>(PhantomData<S>);

impl<S: States> de::Visitor<'_> for StateVisitor<S> {
    type Value = S;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a state of {}", S::MACHINE.name)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<S, E> {
        parse_state(text).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, tag: u64) -> Result<S, E> {
        let state = u8::try_from(tag).ok().and_then(S::from_tag);
        state.ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(tag), &self))
    }
}

impl Machine {
    /// Like [`parse_state`], where the enum is not known.
    pub(crate) fn parse(&self, text: &str) -> Result<Tag, Error> {
        let row = self.find(text).and_then(|index| self.rows.get(index));
        row.map(|row| Tag(row.tag)).ok_or_else(|| self.no_such_name(text))
    }

    fn find(&self, text: &str) -> Option<usize> {
        self.rows.iter().position(|row| row.name == text).or_else(|| {
            let matches = |name: &str| folded(name).eq(folded(text));
            let any_matches = |names: &[&str]| names.iter().any(|name| matches(name));
            let declared =
                self.rows.iter().position(|row| matches(row.name) || any_matches(row.aliases));
            declared
                .or_else(|| self.rules.iter().position(|it| it.spellings.contains(&text.trim())))
        })
    }

    #[cold]
    fn no_such_name(&self, text: &str) -> Error {
        let known = self.rows.iter().map(|row| row.name).collect::<Vec<_>>().join(", ");
        error!(InvalidInput, "{:?} is not a state; the states are {known}", excerpt(text))
    }
}

/// The derive folds names in the same way, to refuse two that would parse alike.
fn folded(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().flat_map(char::to_lowercase).map(|c| if c == '-' { '_' } else { c })
}
