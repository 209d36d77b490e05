//! The shape of a value: the set of places that serde visits in it, and what it finds at each.
//!
//! A path is a string of bytes that spells the way from the root to a value and ends in that
//! value's class. docs/reference/format.md specifies the spelling and the hash; neither may ever change.

use alloc::collections::BTreeSet;

use super::{
    fault::{Fault, fault},
    walk::{Event, Group, Label, Observer, Scalar, Step},
};
use crate::base::limits::MAX_DEPTH;

/// The bytes that paths are spelled with.
#[derive(Clone, Copy)]
enum PathByte {
    Unit = 0,
    Bool = 1,
    U8 = 2,
    I8 = 3,
    Unsigned = 4,
    Signed = 5,
    U128 = 6,
    I128 = 7,
    F32 = 8,
    F64 = 9,
    Char = 10,
    Str = 11,
    Bytes = 12,
    Option = 13,
    Variant = 14,
    Seq = 15,
    Map = 16,
    Tuple = 17,
    Struct = 18,
    Key = 19,
    Value = 20,
}

/// The 64-bit FNV-1a hash of a path so far.
#[derive(Clone, Copy)]
struct Path(u64);

impl Path {
    const ROOT: Self = Self(0xcbf2_9ce4_8422_2325);

    fn bytes(mut self, bytes: &[u8]) -> Self {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
        self
    }

    fn mark(self, mark: PathByte) -> Self {
        self.bytes(&[mark as u8])
    }

    /// No name holds `0xff`, so it ends one.
    fn label(self, label: Label) -> Self {
        self.bytes(&label.index.to_le_bytes()).bytes(label.name.as_bytes()).bytes(&[0xff])
    }

    /// SplitMix64's finalizer. FNV alone is so nearly linear that related paths could cancel out
    /// in a sum.
    fn finish(self) -> u64 {
        let x = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    }
}

/// The paths of one value. Its memory grows with the distinct paths, not with repeats.
pub(super) struct Shape {
    paths: PathSet,
    /// The path to the value that comes next.
    next: Path,
    /// The paths of the open groups.
    open: [Path; MAX_DEPTH],
    depth: usize,
}

impl Shape {
    pub fn new() -> Self {
        Self { paths: PathSet::new(), next: Path::ROOT, open: [Path(0); MAX_DEPTH], depth: 0 }
    }

    pub fn digest(&self) -> u32 {
        (self.paths.sum >> 32) as u32
    }

    /// Whether each shape has a path that the other lacks. A type that tidies itself on reading,
    /// say from `Some("")` to `None`, only loses or only gains paths.
    pub fn contradicts(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.paths, &other.paths);
        ours.sum != theirs.sum && !ours.is_subset(theirs) && !theirs.is_subset(ours)
    }

    fn visit(&mut self, path: Path) -> Path {
        self.paths.insert(path.finish());
        path
    }

    fn scalar(&mut self, scalar: Scalar<'_>) {
        let mark = match scalar {
            Scalar::Unit => PathByte::Unit,
            Scalar::None => PathByte::Option,
            Scalar::Bool(_) => PathByte::Bool,
            Scalar::U8(_) => PathByte::U8,
            Scalar::I8(_) => PathByte::I8,
            Scalar::Unsigned(_) => PathByte::Unsigned,
            Scalar::Signed(_) => PathByte::Signed,
            Scalar::U128(_) => PathByte::U128,
            Scalar::I128(_) => PathByte::I128,
            Scalar::F32(_) => PathByte::F32,
            Scalar::F64(_) => PathByte::F64,
            Scalar::Char(_) => PathByte::Char,
            Scalar::Str(_) => PathByte::Str,
            Scalar::Bytes(_) => PathByte::Bytes,
            Scalar::UnitVariant(label) => {
                self.group(Group::Variant(label));
                PathByte::Unit
            }
        };
        self.visit(self.next.mark(mark));
    }

    fn group(&mut self, group: Group) {
        self.next = self.visit(match group {
            Group::Some => self.next.mark(PathByte::Option),
            Group::Variant(label) => self.next.mark(PathByte::Variant).label(label),
            Group::Seq(_) => self.next.mark(PathByte::Seq),
            Group::Map(_) => self.next.mark(PathByte::Map),
            Group::Tuple => self.next.mark(PathByte::Tuple),
            Group::Struct => self.next.mark(PathByte::Struct),
        });
    }

    fn step(&mut self, step: Step) {
        let group = self.open[self.depth - 1];
        self.next = match step {
            Step::Item => group,
            Step::Key => group.mark(PathByte::Key),
            Step::Value => group.mark(PathByte::Value),
            Step::Element(index) => group.bytes(&index.to_le_bytes()),
            Step::Field(label) => group.label(label),
        };
    }
}

impl Observer for Shape {
    fn is_human_readable(&self) -> bool {
        false
    }

    fn see(&mut self, event: Event<'_>) -> Result<(), Fault> {
        match event {
            Event::Scalar(scalar) => self.scalar(scalar),
            Event::Open(group) => {
                self.group(group);
                // A `Serialize` that swallows an error can leave groups open.
                *self.open.get_mut(self.depth).ok_or_else(Fault::too_deep)? = self.next;
                self.depth += 1;
            }
            Event::Step(step) => self.step(step),
            Event::Close => self.depth -= 1,
            Event::Skipped(name) => return Err(fault!("`skip_serializing_if` left out {name:?}")),
        }
        Ok(())
    }
}

/// A set of hashes that allocates only for a value with many paths.
struct PathSet {
    /// Open addressing, with 0 for a free slot. A hash of 0 adds nothing to the sum anyway.
    slots: [u64; Self::SLOTS],
    used: usize,
    overflow: BTreeSet<u64>,
    sum: u64,
}

impl PathSet {
    const SLOTS: usize = 64;
    const MAX_USED: usize = 48;

    fn new() -> Self {
        Self { slots: [0; Self::SLOTS], used: 0, overflow: BTreeSet::new(), sum: 0 }
    }

    /// The slot that holds `hash`, or else the free one where it belongs.
    fn slot(&self, hash: u64) -> usize {
        let mut slot = hash as usize % Self::SLOTS;
        while self.slots[slot] != hash && self.slots[slot] != 0 {
            slot = (slot + 1) % Self::SLOTS;
        }
        slot
    }

    fn insert(&mut self, hash: u64) {
        let slot = self.slot(hash);
        if self.slots[slot] == hash {
            return;
        }
        if self.used < Self::MAX_USED {
            self.slots[slot] = hash;
            self.used += 1;
        } else if !self.overflow.insert(hash) {
            return;
        }
        self.sum = self.sum.wrapping_add(hash);
    }

    fn is_subset(&self, other: &Self) -> bool {
        let in_other =
            |&hash| other.slots[other.slot(hash)] == hash || other.overflow.contains(&hash);
        self.slots.iter().chain(&self.overflow).all(in_other)
    }
}
