//! Uses both derives and an operation without `std`.
//!
//! `std` has a panic handler of its own, so any crate that links it makes the one here a duplicate.
//! That catches a leak on the host target. The library is only built, never run.
#![no_std]

use core::{
    alloc::{GlobalAlloc, Layout},
    panic::PanicInfo,
    ptr,
};

use lifecycle_core::{By, Error, Lifecycle, Operation, Outcome, Report, State, States, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "calibration", output = u32, deadlines(silence = 30s))]
struct Calibration {
    sensor: u8,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "update", states = Flash, codec = json)]
struct Update;

#[derive(States)]
enum Flash {
    #[lifecycle(tag = 0, initial, to(Written))]
    Downloaded,
    #[lifecycle(tag = 1, terminal, data = u32)]
    Written,
}

/// Runs an operation of each machine, and a late report.
pub fn run(now: Timestamp) -> Result<Outcome, Error> {
    let by = By::new("firmware").at(now);
    Update.accept("update-1", &by)?.to::<flash::Written>(4096, &by)?;

    let op = Calibration { sensor: 1 }.accept("calibration-1", &by)?;
    let bytes = op.start(&by)?.complete(42, &by)?.to_bytes()?;
    Operation::<Calibration>::from_bytes(&bytes)?.observe(Report::new(State::Running, &by))
}

struct NoMemory;

// SAFETY: an allocator may always answer with null, and then has nothing to free.
unsafe impl GlobalAlloc for NoMemory {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: NoMemory = NoMemory;

#[panic_handler]
fn halt(_: &PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
