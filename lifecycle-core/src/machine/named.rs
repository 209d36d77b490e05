//! A state as the views hold it.

use core::{fmt, marker::PhantomData};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Machine, States, Tag};

/// One of the states `S`. It prints and serializes as its name, whatever traits `S` has.
pub(crate) struct NamedState<S> {
    tag: Tag,
    name: &'static str,
    states: PhantomData<fn() -> S>,
}

impl<S> NamedState<S> {
    pub fn new(machine: &Machine, tag: Tag) -> Self {
        Self { tag, name: machine.name_of(tag), states: PhantomData }
    }

    pub fn tag(self) -> Tag {
        self.tag
    }

    pub fn get(self) -> S
    where
        S: States,
    {
        state_of(self.tag)
    }
}

/// The state that a tag stands for. Tags are checked when they are read, so there always is one.
#[inline]
pub(crate) fn state_of<S: States>(tag: Tag) -> S {
    S::from_tag(tag.0).unwrap_or_else(S::initial)
}

impl<S> Clone for NamedState<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for NamedState<S> {}

impl<S> PartialEq for NamedState<S> {
    fn eq(&self, other: &Self) -> bool {
        self.tag == other.tag
    }
}

impl<S> Eq for NamedState<S> {}

impl<S> fmt::Display for NamedState<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl<S> fmt::Debug for NamedState<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl<S> Serialize for NamedState<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de, S: States> Deserialize<'de> for NamedState<S> {
    fn deserialize<R: Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
        let name = alloc::string::String::deserialize(input)?;
        Ok(Self::new(S::MACHINE, S::MACHINE.parse(&name).map_err(de::Error::custom)?))
    }
}

#[cfg(feature = "schemars")]
impl<S: States> schemars::JsonSchema for NamedState<S> {
    fn schema_name() -> alloc::borrow::Cow<'static, str> {
        S::MACHINE.name().into()
    }

    /// The same id as the state enum's own schema, so that a document does not define it twice.
    fn schema_id() -> alloc::borrow::Cow<'static, str> {
        core::any::type_name::<S>().into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        state_schema(S::MACHINE)
    }
}

/// The names that a machine's states serialize as.
#[cfg(feature = "schemars")]
pub fn state_schema(machine: &Machine) -> schemars::Schema {
    let names: alloc::vec::Vec<_> = machine.states().map(super::StateInfo::name).collect();
    schemars::json_schema!({ "type": "string", "enum": names })
}
