//! What a value holds at each place in it, for comparing it with what it reads back as.
//!
//! All the items of a sequence share one place, so the order of a set or a map does not count.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec,
    vec::Vec,
};

use serde::Serialize;

use super::{
    fault::{Fault, fault},
    walk::{Event, Group, Observer, Scalar, Step, walk},
};

/// The last step on the way to a place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Field(&'static str),
    Variant(&'static str),
    Element(u32),
    Item,
    Key,
    Value,
}

/// Everything that was found at one place. The sums do not depend on order.
#[derive(Default)]
struct Place {
    inside: BTreeMap<Turn, usize>,
    visits: usize,
    /// How often `skip_serializing_if` left it out.
    skips: usize,
    structs_and_maps: usize,
    integers: usize,
    floats: usize,
    variants: usize,
    variant_sum: u64,
    /// Of all that lies here or further in.
    content_sum: u64,
}

/// The places of one value. The first is the whole.
pub(super) struct Census {
    places: Vec<Place>,
    /// The places of the open groups, outermost first.
    open: Vec<usize>,
    next: usize,
}

impl Census {
    pub fn of(value: &impl Serialize) -> Result<Self, Fault> {
        let mut census = Self { places: vec![Place::default()], open: Vec::new(), next: 0 };
        walk(value, &mut census)?;
        Ok(census)
    }

    pub fn has_field(&self, name: &'static str) -> bool {
        self.places.iter().any(|place| place.inside.contains_key(&Turn::Field(name)))
    }

    /// Refuses a `read_back` that has lost a field, or holds another variant or kind of number.
    /// `asked_for` names the fields that are known to be read.
    pub fn check_against(&self, read_back: &Self, asked_for: &BTreeSet<&str>) -> Result<(), Fault> {
        self.pairs(read_back, asked_for).into_iter().try_for_each(|(ours, theirs, is_read)| {
            if theirs.floats > ours.floats && theirs.integers < ours.integers {
                return Err(fault!("an integer would read back as a float"));
            }
            if is_read && ours.variants == theirs.variants && ours.variant_sum != theirs.variant_sum
            {
                return Err(fault!("a variant would read back as another"));
            }
            if ours.structs_and_maps != theirs.structs_and_maps {
                return Ok(());
            }
            let count = |census: &Self, index: Option<&usize>| {
                index.map_or(0, |index| census.places[*index].visits + census.places[*index].skips)
            };
            let is_lost = |turn| {
                count(read_back, theirs.inside.get(turn)) < count(self, ours.inside.get(turn))
            };
            match ours.inside.keys().find(|turn| matches!(turn, Turn::Field(_)) && is_lost(*turn)) {
                Some(Turn::Field(name)) => {
                    Err(fault!("it would read back without the field {name:?}"))
                }
                _ if is_read && is_lost(&Turn::Key) => {
                    Err(fault!("it would read back with fewer entries"))
                }
                _ => Ok(()),
            }
        })
    }

    /// The fields that hold something else in `other`.
    pub fn changed_fields(&self, other: &Self) -> impl Iterator<Item = &'static str> + use<> {
        let mut changed = BTreeSet::new();
        for (ours, theirs, _) in self.pairs(other, &BTreeSet::new()) {
            for (turn, index) in &ours.inside {
                let content = theirs.inside.get(turn).map(|index| other.places[*index].content_sum);
                if let Turn::Field(name) = turn
                    && content != Some(self.places[*index].content_sum)
                {
                    changed.insert(*name);
                }
            }
        }
        changed.into_iter()
    }

    /// The places that both have, and whether only fields that are `asked_for` lead to each.
    fn pairs<'c>(
        &'c self,
        other: &'c Self,
        asked_for: &BTreeSet<&str>,
    ) -> Vec<(&'c Place, &'c Place, bool)> {
        let (mut pairs, mut done) = (vec![(&self.places[0], &other.places[0], true)], 0);
        while let Some(&(ours, theirs, is_read)) = pairs.get(done) {
            for (turn, index) in &ours.inside {
                let is_read =
                    is_read && !matches!(turn, Turn::Field(name) if !asked_for.contains(name));
                let twin = theirs.inside.get(turn).map(|index| &other.places[*index]);
                pairs.extend(twin.map(|twin| (&self.places[*index], twin, is_read)));
            }
            done += 1;
        }
        pairs
    }

    /// The place one `turn` inside the open group.
    fn turn(&mut self, turn: Turn) -> usize {
        let (group, new) = (self.open.last().copied().unwrap_or(0), self.places.len());
        let index = *self.places[group].inside.entry(turn).or_insert(new);
        if index == new {
            self.places.push(Place::default());
        }
        index
    }

    fn step(&mut self, turn: Turn) {
        self.next = self.turn(turn);
        self.places[self.next].visits += 1;
    }

    fn add_content(&mut self, bytes: &[u8]) {
        let hash = u64::from(crc32fast::hash(bytes)) + 1;
        for &index in self.open.iter().chain([&self.next]) {
            self.places[index].content_sum = self.places[index].content_sum.wrapping_add(hash);
        }
    }

    fn variant(&mut self, name: &str) {
        let place = &mut self.places[self.next];
        place.variants += 1;
        place.variant_sum = place.variant_sum.wrapping_add(crc32fast::hash(name.as_bytes()).into());
        self.add_content(name.as_bytes());
    }

    fn integer(&mut self, number: i128) {
        self.places[self.next].integers += 1;
        self.add_content(&number.to_le_bytes());
    }

    fn float(&mut self, number: f64) {
        self.places[self.next].floats += 1;
        self.add_content(&number.to_le_bytes());
    }

    fn scalar(&mut self, scalar: Scalar<'_>) {
        match scalar {
            Scalar::Unit | Scalar::None => {}
            Scalar::Bool(value) => self.add_content(&[value.into()]),
            Scalar::U8(number) => self.integer(number.into()),
            Scalar::I8(number) => self.integer(number.into()),
            Scalar::Unsigned(number) => self.integer(number.into()),
            Scalar::Signed(number) => self.integer(number.into()),
            Scalar::U128(number) => self.integer(number.cast_signed()),
            Scalar::I128(number) => self.integer(number),
            Scalar::F32(number) => self.float(number.into()),
            Scalar::F64(number) => self.float(number),
            Scalar::Char(letter) => self.add_content(letter.encode_utf8(&mut [0; 4]).as_bytes()),
            Scalar::Str(text) => self.add_content(text.as_bytes()),
            Scalar::Bytes(bytes) => self.add_content(bytes),
            Scalar::UnitVariant(label) => self.variant(label.name),
        }
    }
}

impl Observer for Census {
    fn is_human_readable(&self) -> bool {
        true
    }

    fn see(&mut self, event: Event<'_>) -> Result<(), Fault> {
        match event {
            Event::Scalar(scalar) => self.scalar(scalar),
            Event::Open(Group::Variant(label)) => {
                self.variant(label.name);
                self.open.push(self.next);
                self.step(Turn::Variant(label.name));
            }
            Event::Open(group) => {
                let has_names = matches!(group, Group::Struct | Group::Map(_));
                self.places[self.next].structs_and_maps += usize::from(has_names);
                self.open.push(self.next);
            }
            Event::Step(Step::Field(label)) => self.step(Turn::Field(label.name)),
            Event::Step(Step::Element(index)) => self.step(Turn::Element(index)),
            Event::Step(Step::Item) => self.step(Turn::Item),
            Event::Step(Step::Key) => self.step(Turn::Key),
            Event::Step(Step::Value) => self.step(Turn::Value),
            Event::Skipped(name) => {
                let index = self.turn(Turn::Field(name));
                self.places[index].skips += 1;
            }
            Event::Close => drop(self.open.pop()),
        }
        Ok(())
    }
}
