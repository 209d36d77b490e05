//! A cap on the memory that one thread may take.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use lifecycle_core::{Error, ErrorKind};

/// Room for a message, and far less than a copy of any input here.
pub const SMALL: usize = 16 * 1024;

thread_local! {
    /// How many more bytes this thread may take, while it is capped.
    static ALLOWANCE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Fails any allocation past the thread's allowance, which aborts the tests.
struct Capping;

#[global_allocator]
static ALLOCATOR: Capping = Capping;

fn exchange(freed: usize, taken: usize) -> bool {
    let Some(allowance) = ALLOWANCE.get() else { return true };
    let left = (allowance + freed).checked_sub(taken);
    ALLOWANCE.set(left.or(Some(allowance)));
    left.is_some()
}

// SAFETY: each call goes to `System` unchanged, or fails with null.
#[expect(unsafe_code, reason = "there is no safe way to write an allocator")]
unsafe impl GlobalAlloc for Capping {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !exchange(0, layout.size()) {
            return std::ptr::null_mut();
        }
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !exchange(layout.size(), size) {
            return std::ptr::null_mut();
        }
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        exchange(layout.size(), 0);
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn capped<T>(cap: usize, work: impl FnOnce() -> T) -> T {
    ALLOWANCE.set(Some(cap));
    let result = work();
    ALLOWANCE.set(None);
    result
}

/// For a test's own future, which stays on the test's thread.
pub async fn capped_future<T>(cap: usize, work: impl Future<Output = T>) -> T {
    ALLOWANCE.set(Some(cap));
    let result = work.await;
    ALLOWANCE.set(None);
    result
}

#[track_caller]
pub fn assert_refused<T>(cap: usize, limit: usize, work: impl FnOnce() -> Result<T, Error>) {
    let error = capped(cap, work).map(drop).expect_err("it is past the limit");
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    let message = error.to_string();
    assert!(message.split([' ', ';']).any(|word| word == limit.to_string()), "{message}");
    assert!(message.len() < 300, "the message quotes the input");
}

#[test]
fn the_cap_holds() {
    let reserve = |bytes| capped(SMALL, || Vec::<u8>::new().try_reserve_exact(bytes).is_ok());
    assert_eq!((reserve(SMALL), reserve(SMALL + 1)), (true, false));
}
