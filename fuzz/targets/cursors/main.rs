//! Gives text as the cursor of a search and a watch. It is refused, or gives the right page.
//!
//! An input is a question, a byte with a limit and a flag, and then the cursor. With the flag, the
//! rest is only a place, which is sealed for that question.
#![no_main]

mod seal;
mod world;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use lifecycle_core::{Error, Page, block_on};
use lifecycle_fuzz::{inspect::check_refusal, jobs::Export};
use world::{Question, Searching, Watching, World};

const IS_PLACE: u8 = 0x80;
const LIMITS: [usize; 4] = [1, 2, 5, usize::MAX];

static WORLD: LazyLock<World> = LazyLock::new(World::new);

fuzz_target!(init: lifecycle_fuzz::seed("cursors", seeds()), |input: &[u8]| {
    let [question, options, rest @ ..] = input else { return };
    let question = &WORLD.questions[usize::from(*question) % WORLD.questions.len()];
    let cursor = match options & IS_PLACE {
        0 => String::from_utf8_lossy(rest).into(),
        _ => seal::around(question.scope(), rest),
    };
    let limit = LIMITS[usize::from(*options) % LIMITS.len()];
    if let Err(error) = ask(question, Some(&cursor), limit) {
        check_refusal(&error);
    }
});

/// Checks the answer, and gives the cursor that came with it.
fn ask(question: &Question, cursor: Option<&str>, limit: usize) -> Result<Option<String>, Error> {
    match question {
        Question::Search(searching) => search(searching, cursor, limit),
        Question::Watch(watching) => watch(watching, cursor),
    }
}

fn search(it: &Searching, cursor: Option<&str>, limit: usize) -> Result<Option<String>, Error> {
    let page = block_on(WORLD.exports.search(&it.search, cursor, limit))?;
    let after = cursor.map(|cursor| seal::place_in(&it.scope, cursor));
    let rest = it.places.iter().filter(|place| {
        after
            .as_ref()
            .is_none_or(|after| if it.is_newest { *place < after } else { *place > after })
    });
    check_page(&page, &rest.map(|(_, id)| id).collect::<Vec<_>>(), limit);
    if let Some(next) = page.next() {
        let (_, id): world::Place = seal::place_in(&it.scope, next);
        assert_eq!(id, page.operations().last().unwrap().id());
    }
    Ok(page.into_parts().2)
}

/// `rest` is every id that the cursor leaves, in order.
fn check_page(page: &Page<Export>, rest: &[&String], limit: usize) {
    let ids: Vec<_> = page.operations().iter().map(|op| op.id()).collect();
    assert_eq!(ids, rest[..limit.min(rest.len())]);
    assert!(page.unreadable().is_empty());
    // An `overdue` search cannot know that the rows after a full page will all be passed over.
    assert!(if page.next().is_some() { rest.len() >= limit } else { rest.len() <= limit });
}

fn watch(it: &Watching, cursor: Option<&str>) -> Result<Option<String>, Error> {
    let mut watch = WORLD.exports.watch(&it.id, cursor);
    let mut update = block_on(watch.next_update())
        .inspect_err(|_| assert!(matches!(block_on(watch.next_update()), Ok(None))))?
        .expect("the first update comes at once");
    let mut seen: u64 = cursor.map_or(0, |cursor| seal::place_in(&it.scope, cursor));
    loop {
        for entry in update.entries() {
            seen += 1;
            assert_eq!(entry.number(), seen);
        }
        assert_eq!(seal::place_in::<u64>(&it.scope, update.cursor()), seen);
        // Nothing writes to the store, so an update after the last entry would never come.
        if seen == update.operation().entry_count() {
            return Ok(Some(update.cursor().into()));
        }
        assert!(!update.entries().is_empty());
        update = block_on(watch.next_update()).unwrap().expect("there are more entries");
    }
}

/// Each cursor that the questions give, as text and as a place.
fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (number, question) in (0..).zip(&WORLD.questions) {
        let mut last = None;
        while let Some(cursor) = ask(question, last.as_deref(), 1).unwrap()
            && Some(&cursor) != last.as_ref()
        {
            seeds.push([&[number, 0], cursor.as_bytes()].concat());
            seeds.push([vec![number, IS_PLACE], seal::open(question.scope(), &cursor)].concat());
            last = Some(cursor);
        }
        assert!(last.is_some(), "question {number} has only one page");
    }
    seeds
}
