//! An effect's result that postcard cannot carry, with the `json` feature and without it.

use lifecycle_core::{Effect, EffectOutcome, ErrorKind, Lifecycle};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "ask")]
struct Ask;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Loose {
    Count(u32),
    Text(String),
}

#[test]
fn it_is_kept_or_else_refused_before_the_call() {
    const CALL: Effect<(u8, Vec<Loose>)> = Effect::new("call");
    let mut op = Ask.accept("ask-1", "api").unwrap().start("worker").unwrap();
    let begun = op.begin_effect(&CALL, &(), "worker");
    if cfg!(feature = "json") {
        let result = || (1, vec![Loose::Text("yes".into())]);
        op.finish_effect(&CALL, &EffectOutcome::Succeeded(result()), "worker").unwrap();
        assert_eq!(op.effect_result(&CALL).unwrap(), Some(result()));
    } else {
        let refusal = begun.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Unencodable);
        assert!(refusal.to_string().contains("`json` feature") && op.effects().is_empty());
    }
}
