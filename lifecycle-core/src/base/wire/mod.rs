//! postcard's wire encoding for the library's own records, and the frames around them.
//!
//! These records skip serde: by hand they can borrow, check as they read, and compile quickly.

mod frame;

use alloc::{string::String, vec::Vec};
use core::time::Duration;

pub(crate) use frame::{Part, open, put_prefixed, put_section, seal};

use crate::{
    Error, Timestamp,
    base::{error::error, named::Coded},
};

/// Why bytes could not be read. It is small, so that the path that succeeds stays quick.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unreadable {
    Corrupt(&'static str),
    Newer(&'static str),
}

pub(crate) type Read<T> = Result<T, Unreadable>;

impl From<Unreadable> for Error {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::Corrupt(what) => error!(Corrupt, "the stored bytes are corrupt: {what}"),
            Unreadable::Newer(what) => {
                error!(Newer, "the stored bytes hold {what} newer than this program; upgrade it")
            }
        }
    }
}

/// Refuses the input as corrupt unless it is `sound`.
#[inline]
pub(crate) fn ensure(sound: bool, otherwise: &'static str) -> Read<()> {
    if sound { Ok(()) } else { Err(Unreadable::Corrupt(otherwise)) }
}

const TRUNCATED: Unreadable = Unreadable::Corrupt("a field runs past the end");
const OVERFLOW: Unreadable = Unreadable::Corrupt("a number is out of range");

/// The input that is still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn read<T: Wire<'a>>(&mut self) -> Read<T> {
        T::take(self)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(TRUNCATED)?;
        self.0 = rest;
        Ok(*array)
    }

    /// Reads a count of things that each take at least a byte.
    #[inline]
    fn count(&mut self) -> Read<usize> {
        usize::try_from(self.read::<u64>()?).ok().filter(|n| *n <= self.0.len()).ok_or(TRUNCATED)
    }
}

/// A type with one stored encoding.
pub(crate) trait Wire<'a>: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut Reader<'a>) -> Read<Self>;
}

/// Stores a struct as its fields, in the order listed.
macro_rules! wire_struct {
    ($name:ident { $($field:ident),+ $(,)? }) => {
        impl $crate::base::wire::Wire<'_> for $name {
            fn put(&self, out: &mut alloc::vec::Vec<u8>) {
                $($crate::base::wire::Wire::put(&self.$field, out);)+
            }

            fn take(input: &mut $crate::base::wire::Reader<'_>) -> $crate::base::wire::Read<Self> {
                Ok(Self { $($field: input.read()?),+ })
            }
        }
    };
}
pub(crate) use wire_struct;

/// Stores a type as another that it converts to and from.
macro_rules! wire_as {
    ($name:ty, $stored:ty, $to:expr, $from:expr) => {
        impl $crate::base::wire::Wire<'_> for $name {
            #[inline]
            fn put(&self, out: &mut alloc::vec::Vec<u8>) {
                let to: fn(&Self) -> $stored = $to;
                $crate::base::wire::Wire::put(&to(self), out);
            }

            #[inline]
            fn take(input: &mut $crate::base::wire::Reader<'_>) -> $crate::base::wire::Read<Self> {
                let from: fn($stored) -> $crate::base::wire::Read<Self> = $from;
                from(input.read()?)
            }
        }
    };
}
pub(crate) use wire_as;

/// Stores a box as what it holds.
macro_rules! wire_box {
    ($name:ty) => {
        impl $crate::base::wire::Wire<'_> for alloc::boxed::Box<$name> {
            fn put(&self, out: &mut alloc::vec::Vec<u8>) {
                $crate::base::wire::Wire::put(&**self, out);
            }

            fn take(input: &mut $crate::base::wire::Reader<'_>) -> $crate::base::wire::Read<Self> {
                input.read().map(Self::new)
            }
        }
    };
}
pub(crate) use wire_box;

wire_as!(u32, u64, |n| u64::from(*n), |n| n.try_into().map_err(|_| OVERFLOW));

wire_as!(bool, u8, |flag| u8::from(*flag), |byte| if byte < 2 {
    Ok(byte == 1)
} else {
    Err(OVERFLOW)
});
wire_as!(Duration, u64, |span| span.as_micros().try_into().unwrap_or(u64::MAX), |micros| Ok(
    Duration::from_micros(micros)
));
wire_as!(Timestamp, u64, |time| time.micros_since(Timestamp::MIN), |micros| later(
    Timestamp::MIN,
    micros
));

/// The time `micros` after `start`.
#[inline]
pub(crate) fn later(start: Timestamp, micros: u64) -> Read<Timestamp> {
    ensure(micros <= Timestamp::MAX.micros_since(start), "a time is past the year 9999")?;
    Ok(Timestamp::from_unix_micros(start.unix_micros().saturating_add_unsigned(micros)))
}

impl Wire<'_> for u8 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    #[inline]
    fn take(input: &mut Reader<'_>) -> Read<Self> {
        input.array().map(|[byte]| byte)
    }
}

impl Wire<'_> for u64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn take(input: &mut Reader<'_>) -> Read<Self> {
        let mut number = 0;
        for shift in (0..63).step_by(7) {
            let byte: u8 = input.read()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Ok(number | u64::from(input.read::<bool>()?) << 63)
    }
}

impl<const N: usize> Wire<'_> for [u8; N] {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        input.array()
    }
}

impl<'a> Wire<'a> for &'a [u8] {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self);
    }

    #[inline]
    fn take(input: &mut Reader<'a>) -> Read<Self> {
        let length = input.count()?;
        let (bytes, rest) = input.0.split_at(length);
        input.0 = rest;
        Ok(bytes)
    }
}

impl<'a> Wire<'a> for &'a str {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        self.as_bytes().put(out);
    }

    #[inline]
    fn take(input: &mut Reader<'a>) -> Read<Self> {
        let bytes: &[u8] = input.read()?;
        ensure(!crate::base::limits::has_nul(bytes), "some text holds a NUL")?;
        str::from_utf8(bytes).map_err(|_| Unreadable::Corrupt("some text is not UTF-8"))
    }
}

impl Wire<'_> for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_str().put(out);
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        input.read::<&str>().map(Self::from)
    }
}

impl Wire<'_> for alloc::sync::Arc<str> {
    fn put(&self, out: &mut Vec<u8>) {
        (&**self).put(out);
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        input.read::<&str>().map(Self::from)
    }
}

impl<'a, T: Wire<'a>> Wire<'a> for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    fn take(input: &mut Reader<'a>) -> Read<Self> {
        if input.read()? { input.read().map(Some) } else { Ok(None) }
    }
}

impl<'a, A: Wire<'a>, B: Wire<'a>> Wire<'a> for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut Reader<'a>) -> Read<Self> {
        Ok((input.read()?, input.read()?))
    }
}

impl<'a, T: Wire<'a>> Wire<'a> for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        for item in self {
            item.put(out);
        }
    }

    fn take(input: &mut Reader<'a>) -> Read<Self> {
        let count = input.count()?;
        // A count is only a claim until its items have been read.
        let mut items = Vec::with_capacity(count.min(64));
        for _ in 0..count {
            items.push(input.read()?);
        }
        Ok(items)
    }
}

impl<T: Coded> Wire<'_> for T {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        out.push(self.code());
    }

    #[inline]
    fn take(input: &mut Reader<'_>) -> Read<Self> {
        T::from_code(input.read()?).ok_or(Unreadable::Newer("a code"))
    }
}
