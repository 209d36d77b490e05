//! What a registry knows of a job type that takes the application's own types or functions.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::time::Duration;

use futures_lite::future::or;
use serde::{Serialize, de::DeserializeOwned};

use super::{AnyJobType, AnyOperation};
use crate::{
    Action, Effect, Error, Form, Lifecycle,
    base::error::error,
    operation::{
        Editor, Object, ask_guard,
        untyped::{EffectAnswer, Untyped},
    },
    rules::effects::{Declaration, is_call_of},
    store::Countdown,
    tracker::{panics::contained, registry::recovery::Remedy},
    value::Datum,
};

/// How long an operator waits for the other system's answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(20);

type Guard = fn(&Untyped, Action, Object<'_>, &str) -> Result<(), Error>;
type EncodeSuccess = Arc<dyn Fn(Datum) -> Result<EffectAnswer, Error> + Send + Sync>;

#[derive(Clone)]
pub(in crate::tracker::registry) struct Means {
    pub(super) guard: Guard,
    pub(super) editor: Option<Editor>,
    /// The effects that were given to `probe` or `undo`.
    effects: Vec<(Declaration, EncodeSuccess)>,
    /// The probes, and the refresh.
    inquiries: Vec<Arc<Remedy>>,
}

impl Means {
    pub fn of<J: Lifecycle>() -> Self {
        Self {
            guard: ask_guard::<J>,
            editor: J::EDITOR,
            effects: Vec::new(),
            inquiries: Vec::new(),
        }
    }

    pub fn learn<J: Lifecycle + 'static, R: Serialize + DeserializeOwned + 'static>(
        &mut self,
        effect: &Effect<R, J::State>,
    ) {
        let (declaration, effect) = (effect.declaration(), effect.clone());
        let encode = move |typed: Datum| Ok(effect.encode_success::<J>(&typed.decode()?));
        self.effects.push((declaration, Arc::new(encode)));
    }

    pub fn offer(&mut self, inquiry: Remedy) {
        self.inquiries.push(Arc::new(inquiry));
    }

    /// The effect as this program declares it, or else as the host that began it did.
    pub(super) fn declaration(
        &self,
        operation: &Untyped,
        name: &str,
    ) -> Option<(Declaration, Option<&EncodeSuccess>)> {
        if let Some((known, encode)) =
            self.effects.iter().find(|(it, _)| is_call_of(&it.name, name))
        {
            return Some((known.clone(), Some(encode)));
        }
        let kept = Declaration::all_of(operation.engine()).into_iter().find(|it| it.name == name);
        kept.map(|kept| (kept, None))
    }
}

impl AnyJobType {
    /// The form of the job's `edits`, if it declares any.
    pub fn edits(&self) -> Option<Form> {
        self.means.editor.map(|editor| (editor.form)())
    }

    /// Whether a probe or a refresh has anything to ask about it now.
    pub fn can_ask(&self, operation: &AnyOperation) -> bool {
        self.means.inquiries.iter().any(|it| it.is_needed(&operation.0, self.now()))
    }

    /// Runs each probe or refresh that [can ask](Self::can_ask), and says whether any changed it.
    pub async fn ask(&self, operation: &AnyOperation, actor: &str) -> Result<bool, Error> {
        let (now, mut has_helped) = (self.now(), false);
        for inquiry in self.means.inquiries.iter().filter(|it| it.is_needed(&operation.0, now)) {
            let asked = inquiry.apply_to(String::from(operation.id()), actor.into());
            let time_out = async {
                Countdown::new(TIME_TO_ANSWER).await;
                Err(error!(Probe, "no answer came within {TIME_TO_ANSWER:?}"))
            };
            has_helped |= or(async { contained(asked).await? }, time_out).await?;
        }
        Ok(has_helped)
    }
}
