//! Making operations so large that a store keeps parts of them as blobs.

use lifecycle_core::{
    Effect, EffectOutcome, Error, Snapshot, Stop, Work, block_on, limits::MAX_NAME,
};

use super::{AnyStore, Host, Member};
use crate::{
    inspect::Inspected,
    jobs::{Export, Order, Payment, Tree, payment},
    parts::filler,
    script::{EFFECTS, PAYMENT_EFFECTS, Scripted},
};

pub trait Growing: Scripted + Inspected {
    fn holding(tree: Tree) -> Self;
    fn new_effect(name: String) -> Effect<String, Self::State>;
    /// One of those that the script runs.
    fn known_effect(byte: u8) -> &'static Effect<u32, Self::State>;

    fn large(kibibytes: usize) -> Self {
        Self::holding(Tree::Text { initial: 'a', text: filler(kibibytes), flag: true })
    }

    fn begin_effects(op: &mut Snapshot<Self>, count: usize) -> Result<(), Error> {
        let mut effects = (0..count).map(|number| Self::new_effect(number.to_string()));
        effects.try_for_each(|effect| op.begin_effect(&effect, &0, "worker-1").map(drop))
    }

    fn run_effects(op: &mut Snapshot<Self>, count: usize, name: &str) -> Result<(), Error> {
        for number in 0..count {
            let effect = Self::new_effect(format!("{name}-{number}"));
            // One result is large, so that a page names a blob.
            let result = filler(usize::from(number == 1));
            let _ = op.begin_effect(&effect, &0, "worker-1")?;
            op.finish_effect(&effect, &EffectOutcome::Succeeded(result), "worker-1")?;
        }
        Ok(())
    }
}

impl Growing for Export {
    fn holding(tree: Tree) -> Self {
        Self(tree)
    }

    fn new_effect(name: String) -> Effect<String> {
        Effect::named(name)
    }

    fn known_effect(byte: u8) -> &'static Effect<u32> {
        &EFFECTS[usize::from(byte) % EFFECTS.len()]
    }
}

impl Growing for Order {
    fn holding(tree: Tree) -> Self {
        Self(tree)
    }

    fn new_effect(name: String) -> Effect<String, Payment> {
        Effect::named(name).during::<payment::Pending>().or_during::<payment::Captured>()
    }

    fn known_effect(byte: u8) -> &'static Effect<u32, Payment> {
        &PAYMENT_EFFECTS[usize::from(byte) % PAYMENT_EFFECTS.len()]
    }
}

/// These are too slow to be errands, so only seeds are made with them.
impl Host {
    pub(crate) fn fill_book_of_head(&self, export: Member) {
        let name = "n".repeat(MAX_NAME - 4);
        let fill = |op: &mut Snapshot<Export>| {
            op.start("worker-1")?;
            Export::run_effects(op, 115, &name)
        };
        block_on(self.exports().update(export.id(), fill)).unwrap();
    }

    pub(crate) fn fill_book_of_values(&self, export: Member) {
        let fill = async |work: Work<'_, Export, AnyStore>| {
            for number in 0..=32 * 32 {
                work.step(&number.to_string(), async || Ok(())).await?;
            }
            Err(Stop::release())
        };
        assert!(block_on(self.exports().run(export.id(), "worker-1", fill)).error().is_none());
    }
}
