//! What a value must look like, so that a host can check an answer without knowing its type.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::fmt;

use super::Datum;
use crate::base::{
    error::{Error, error},
    named::excerpt,
    wire::{Read, Reader, Unreadable, Wire, ensure},
};

/// How deep a form goes. Below that anything fits, so a type that contains itself has a form too.
pub(super) const DEEPEST: usize = 6;

/// The values that a [question](crate::types::Question::form) takes. It follows from how the
/// worker's type deserializes, and prints as a phrase, such as "true or false".
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Form {
    /// A type that only the worker can check, such as a tuple, a map or an enum with data.
    Any,
    /// Text.
    Text,
    /// True or false.
    Boolean,
    /// Any number.
    Number,
    /// A whole number.
    Integer {
        /// The least.
        min: i64,
        /// The greatest.
        max: u64,
    },
    /// The name of one of an enum's variants.
    Choice {
        /// The names.
        options: Vec<String>,
    },
    /// A list.
    List {
        /// The form of each item.
        item: Box<Form>,
    },
    /// A value, or none.
    Optional {
        /// The form of the value.
        value: Box<Form>,
    },
    /// A struct. A field that is optional may be left out.
    Fields {
        /// Each field's name and form.
        fields: Vec<(String, Form)>,
    },
}

impl Form {
    /// Whether what a person types is the value as it stands. Otherwise, read it as JSON.
    pub fn is_text(&self) -> bool {
        match self {
            Self::Optional { value } => value.is_text(),
            _ => matches!(self, Self::Text | Self::Choice { .. }),
        }
    }

    /// Checks a value, and spells it in one way, so that equal answers have one digest.
    pub(crate) fn fit(&self, given: Datum) -> Result<Datum, Error> {
        Ok(match (self, given) {
            (Self::Any, given)
            | (Self::Text, given @ Datum::Text(_))
            | (Self::Boolean, given @ Datum::Boolean(_))
            | (Self::Number, given @ Datum::Number(_))
            | (Self::Optional { .. }, given @ Datum::Nothing) => given,
            (Self::Number, Datum::Integer(number)) => Datum::Number(number as f64),
            (&Self::Integer { min, max }, Datum::Integer(number))
                if (min.into()..=max.into()).contains(&number) =>
            {
                Datum::Integer(number)
            }
            // Protobuf, and so A2A, carries every number as a float.
            (Self::Integer { .. }, Datum::Number(number)) if is_exactly_whole(number) => {
                self.fit(Datum::Integer(number as i128))?
            }
            (Self::Choice { options }, Datum::Text(name)) if options.contains(&name) => {
                Datum::Text(name)
            }
            (Self::Optional { value }, given) => value.fit(given)?,
            (Self::List { item }, Datum::List(all)) => {
                Datum::List(all.into_iter().map(|it| item.fit(it)).collect::<Result<_, _>>()?)
            }
            (Self::Fields { fields }, Datum::Fields(given)) => fit_fields(fields, given)?,
            _ => return Err(error!(WrongAnswer, "expected {self}")),
        })
    }

    fn take_within(input: &mut Reader<'_>, depth: usize) -> Read<Self> {
        ensure(depth <= DEEPEST, "a form is nested too deep")?;
        let inner = |input: &mut Reader<'_>| Self::take_within(input, depth + 1);
        Ok(match input.read::<u8>()? {
            0 => Self::Any,
            1 => Self::Text,
            2 => Self::Boolean,
            3 => Self::Number,
            4 => Self::Integer {
                min: 0_i64.saturating_sub_unsigned(input.read()?),
                max: input.read()?,
            },
            5 => Self::Choice { options: input.read()? },
            6 => Self::List { item: inner(input)?.into() },
            7 => Self::Optional { value: inner(input)?.into() },
            8 => {
                let fields = (0..input.read::<u64>()?).map(|_| Ok((input.read()?, inner(input)?)));
                Self::Fields { fields: fields.collect::<Read<_>>()? }
            }
            _ => return Err(Unreadable::Newer("a form")),
        })
    }
}

/// From 2^53 on, a float may be the rounding of another integer.
fn is_exactly_whole(number: f64) -> bool {
    number % 1.0 == 0.0 && number.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64
}

fn fit_fields(fields: &[(String, Form)], mut given: Vec<(String, Datum)>) -> Result<Datum, Error> {
    let mut fitted = Vec::new();
    for (name, form) in fields {
        let place = given.iter().position(|(known, _)| known == name);
        let value = match place.map(|place| given.swap_remove(place).1) {
            // The type may have a default for it.
            None if *form == Form::Any => continue,
            value => form.fit(value.unwrap_or(Datum::Nothing)),
        };
        fitted.push((name.clone(), value.map_err(|it| it.about(format_args!("in {name:?}")))?));
    }
    match given.first() {
        Some((name, _)) => Err(error!(WrongAnswer, "there is no field {:?}", excerpt(name))),
        None => Ok(Datum::Fields(fitted)),
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any value"),
            Self::Text => f.write_str("text"),
            Self::Boolean => f.write_str("true or false"),
            Self::Number => f.write_str("a number"),
            Self::Integer { min: i64::MIN, .. } => f.write_str("a whole number"),
            Self::Integer { min, max: u64::MAX } => write!(f, "a whole number from {min}"),
            Self::Integer { min, max } => write!(f, "a whole number from {min} to {max}"),
            Self::Choice { options } => write!(f, "one of {options:?}"),
            Self::List { item } => write!(f, "a list, each item {item}"),
            Self::Optional { value } => write!(f, "{value}, or nothing"),
            Self::Fields { fields } => {
                f.write_str("the fields {")?;
                for (place, (name, form)) in fields.iter().enumerate() {
                    write!(f, "{}{name:?}: {form}", if place == 0 { "" } else { "; " })?;
                }
                f.write_str("}")
            }
        }
    }
}

impl Wire<'_> for Form {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Any => out.push(0),
            Self::Text => out.push(1),
            Self::Boolean => out.push(2),
            Self::Number => out.push(3),
            Self::Integer { min, max } => (4_u8, (min.unsigned_abs(), *max)).put(out),
            Self::Choice { options } => put_after(5, options, out),
            Self::List { item } => put_after(6, &**item, out),
            Self::Optional { value } => put_after(7, &**value, out),
            Self::Fields { fields } => put_after(8, fields, out),
        }
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        Self::take_within(input, 0)
    }
}

fn put_after<'a>(code: u8, rest: &impl Wire<'a>, out: &mut Vec<u8>) {
    out.push(code);
    rest.put(out);
}
