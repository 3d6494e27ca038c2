//! Tells an abort for want of memory from a fault. A signal's handler asks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, ptr};

static ALLOCATION_FAILED: AtomicBool = AtomicBool::new(false);

/// C++ aborts where `malloc` fails, which leaves its error behind, and where a thread gets no stack.
pub fn has_run_out() -> bool {
    const MORE_THAN_A_STACK: usize = 32 << 20;
    let has_room = || {
        let (access, kind) = (libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new map at no given address changes no other.
        unsafe {
            libc::mmap(ptr::null_mut(), MORE_THAN_A_STACK, access, kind, -1, 0) != libc::MAP_FAILED
        }
    };
    ALLOCATION_FAILED.load(Ordering::Relaxed)
        || io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM)
        || !has_room()
}

/// The system's allocator. Rust aborts when that fails, and this tells such an abort from a fault.
struct Noting;

#[global_allocator]
static ALLOCATOR: Noting = Noting;

fn noted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        ALLOCATION_FAILED.store(true, Ordering::Relaxed);
    }
    memory
}

// SAFETY: every call goes to the system's allocator as it is.
#[allow(unsafe_op_in_unsafe_fn)]
unsafe impl GlobalAlloc for Noting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        noted(System.alloc(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        noted(System.alloc_zeroed(layout))
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        noted(System.realloc(memory, layout, size))
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        System.dealloc(memory, layout);
    }
}
