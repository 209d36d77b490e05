//! Stands in for libFuzzer's `-malloc_limit_mb`, which does nothing without a sanitizer.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ptr, thread,
};

/// No input of a few kilobytes justifies a larger block.
const LARGEST_BLOCK: usize = 1 << 20;

struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: each call goes to `System` unchanged, or fails with null.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // A backtrace needs large blocks, and failing to get one deadlocks the panic handler.
        if layout.size() > LARGEST_BLOCK && !thread::panicking() {
            ptr::null_mut()
        } else {
            unsafe { System.alloc(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
