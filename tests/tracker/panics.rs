//! One caller's bug does not reach the others.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Mutex, mpsc},
    task::{Context, Wake},
    time::Duration,
};

use lifecycle_core::{
    ErrorKind, MemoryStore, StoreFault, Tracker, Waited, block_on,
    store::{Commit, Committed, FullStore, Loaded, StoreFuture},
};

use crate::wrapper::{Wrapper, impl_store};
use crate::{
    key_value::Unannounced,
    rig::{JOB, refusal},
};

#[test]
fn a_hook_that_panics_skips_no_other_move() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let hook_heard = heard.clone();
    let exports = Tracker::new(MemoryStore::new()).with_hook(move |op, entry| {
        hook_heard.lock().unwrap().push(format!("{} {}", op.id(), entry.state()));
        assert!(op.id() != "a", "a bug in the hook");
    });
    let batch =
        exports.update_or_create_many(&["a", "b"], |_| JOB, |_, op| op.enqueue("api"), "api");
    assert!(panic::catch_unwind(AssertUnwindSafe(|| block_on(batch))).is_err());
    assert_eq!(*heard.lock().unwrap(), ["a accepted", "a queued", "b accepted", "b queued"]);
}

#[test]
fn a_waker_that_panics_stops_no_other_wait() {
    struct Broken(mpsc::Sender<()>);
    impl Wake for Broken {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
            panic!("a bug in the executor");
        }
    }

    let exports = Tracker::new(MemoryStore::new());
    block_on(exports.create("a", &JOB, "api")).unwrap();
    let (woken, was_woken) = mpsc::channel();
    let waker = Arc::new(Broken(woken)).into();
    let mut waiting = Box::pin(exports.wait("a", Duration::from_secs(3600)));
    assert!(waiting.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    was_woken.recv().unwrap();

    let waited = block_on(exports.wait("a", Duration::from_millis(50))).unwrap();
    assert!(matches!(waited, Waited::StoppedWaiting(_)));
}

#[test]
fn a_read_with_too_few_answers_is_not_a_write_in_doubt() {
    struct Mute(MemoryStore);
    impl_store!(Mute);

    impl Wrapper for Mute {
        fn inner(&self) -> &dyn FullStore {
            &self.0
        }

        fn load<'a>(&'a self, _: &'a str, _: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
            Box::pin(async { Ok(Vec::new()) })
        }

        fn commit(&self, _: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
            Box::pin(async { Ok(Vec::new()) })
        }
    }

    let (exports, fault) =
        (Tracker::<Unannounced, _>::new(Mute(MemoryStore::new())), StoreFault::Other);
    assert_eq!(refusal(block_on(exports.get("a"))), ErrorKind::Store(fault));
    assert_eq!(refusal(block_on(exports.update("a", |op| op.start("w")))), ErrorKind::Store(fault));
    assert_eq!(
        refusal(block_on(exports.create("a", &Unannounced, "api"))),
        ErrorKind::MaybeCommitted(fault)
    );
}
