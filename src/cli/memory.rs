//! Tells an abort for want of memory from a fault. A signal's handler asks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{process, ptr};

static ALLOCATION_FAILED: AtomicBool = AtomicBool::new(false);

type Handler = extern "C" fn(*mut c_void, *const c_char, bool);

// LLVM's C API has neither of these.
unsafe extern "C" {
    #[link_name = "_ZN4llvm31install_bad_alloc_error_handlerEPFvPvPKcbES0_"]
    fn install_bad_alloc_error_handler(handler: Handler, data: *mut c_void);
    #[link_name = "_ZN4llvm33install_out_of_memory_new_handlerEv"]
    fn install_out_of_memory_new_handler();
}

/// Has LLVM's own allocations and C++'s `new` say that they failed.
pub fn install() {
    extern "C" fn on_failure(_: *mut c_void, _: *const c_char, _: bool) {
        ALLOCATION_FAILED.store(true, Ordering::Relaxed);
        process::abort();
    }
    // SAFETY: these are the signatures in llvm/Support/ErrorHandling.h, and the handler never returns.
    unsafe {
        install_bad_alloc_error_handler(on_failure, ptr::null_mut());
        install_out_of_memory_new_handler();
    }
}

/// C++ also aborts where a thread gets no stack.
pub fn has_run_out() -> bool {
    const MORE_THAN_A_STACK: usize = 32 << 20;
    let has_room = || {
        let (access, kind) = (libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new map at no given address changes no other.
        unsafe {
            libc::mmap(ptr::null_mut(), MORE_THAN_A_STACK, access, kind, -1, 0) != libc::MAP_FAILED
        }
    };
    ALLOCATION_FAILED.load(Ordering::Relaxed) || !has_room()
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
