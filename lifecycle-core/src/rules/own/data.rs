//! The part of a head that only an own machine's timeouts and effects need.

use alloc::{boxed::Box, vec::Vec};

use crate::{
    Timestamp,
    base::wire::{Read, Reader, put_section},
    rules::{deadline::Flags, effects::Ledger},
};

/// An own machine's timeouts and effects. It is allocated on first use, and stores nothing for what
/// is not used.
#[derive(Clone, Debug)]
pub(crate) struct OwnData {
    /// When the timeout that began this stay fell, which may be long before it was swept.
    pub(super) stay_began_at: Option<Timestamp>,
    /// The time that takes the place of this stay's declared timeout.
    pub(super) times_out_at: Option<Timestamp>,
    pub(super) flags: Flags,
    pub(super) ledger: Ledger,
    /// When the effect that is under way comes into doubt.
    pub(super) doubted_at: Option<Timestamp>,
    /// When a parent's cancel reached it, if it could not move at once.
    pub(super) called_off_at: Option<Timestamp>,
    /// When an effect that held back this stay's timeout was settled.
    pub(super) held_until: Option<Timestamp>,
}

// These tags must stay below 32. Release 0.1.0 then says `Newer`, where it would take a higher
// tag for one of the standard lifecycle's and say `Corrupt`.
const STAY_BEGAN_AT: u8 = 16;
const TIMES_OUT_AT: u8 = 17;
const FLAGS: u8 = 18;
const LEDGER: u8 = 19;
const KEY_SERIALS: u8 = 20;
const DOUBTED_AT: u8 = 21;
const CALLED_OFF_AT: u8 = 22;
const HELD_UNTIL: u8 = 23;

impl OwnData {
    pub(super) const NONE: Self = Self {
        stay_began_at: None,
        times_out_at: None,
        flags: Flags::NONE,
        ledger: Ledger::EMPTY,
        doubted_at: None,
        called_off_at: None,
        held_until: None,
    };

    pub fn put_sections(&self, out: &mut Vec<u8>) {
        put_section(out, STAY_BEGAN_AT, self.stay_began_at.as_ref());
        put_section(out, TIMES_OUT_AT, self.times_out_at.as_ref());
        put_section(out, FLAGS, Some(&self.flags).filter(|flags| !flags.is_empty()));
        put_section(out, LEDGER, Some(&self.ledger).filter(|ledger| !ledger.is_empty()));
        put_section(out, KEY_SERIALS, Some(&self.ledger.serials).filter(|all| !all.is_empty()));
        put_section(out, DOUBTED_AT, self.doubted_at.as_ref());
        put_section(out, CALLED_OFF_AT, self.called_off_at.as_ref());
        put_section(out, HELD_UNTIL, self.held_until.as_ref());
    }

    /// Reads its sections, if they are next.
    #[inline]
    pub fn take_sections(input: &mut Reader<'_>) -> Read<Option<Box<Self>>> {
        if !matches!(input.0.first(), Some(STAY_BEGAN_AT..=HELD_UNTIL)) {
            return Ok(None);
        }
        let mut data = Box::new(Self::NONE);
        data.stay_began_at = input.section(STAY_BEGAN_AT)?;
        data.times_out_at = input.section(TIMES_OUT_AT)?;
        data.flags = input.section(FLAGS)?.unwrap_or_default();
        data.ledger = input.section(LEDGER)?.unwrap_or_default();
        data.ledger.serials = input.section(KEY_SERIALS)?.unwrap_or_default();
        data.doubted_at = input.section(DOUBTED_AT)?;
        data.called_off_at = input.section(CALLED_OFF_AT)?;
        data.held_until = input.section(HELD_UNTIL)?;
        Ok(Some(data))
    }
}
