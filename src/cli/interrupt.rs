//! Ctrl-C and its kin end the command at once, unless it has files half written. Then they wait for
//! those, or for a second signal.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};

static HOLDS: AtomicUsize = AtomicUsize::new(0);
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Puts interrupts off until it is dropped.
pub struct Held(());

pub fn hold() -> Held {
    HOLDS.fetch_add(1, SeqCst);
    Held(())
}

impl Drop for Held {
    fn drop(&mut self) {
        if let (1, signal @ 1..) = (HOLDS.fetch_sub(1, SeqCst), PENDING.load(SeqCst)) {
            end_by(signal);
        }
    }
}

pub fn install() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // A command that was started with `nohup` or in the background goes on ignoring them.
        if set_action(signal, on_interrupt as *const () as usize) == libc::SIG_IGN {
            set_action(signal, libc::SIG_IGN);
        }
    }
    // A limit on the size of files then fails a write, as a full disk does.
    set_action(libc::SIGXFSZ, libc::SIG_IGN);
}

/// Returns the action before. A handler runs on the thread's spare stack, since its own may be full.
pub fn set_action(signal: c_int, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: zeros are a valid `sigaction`, and our handlers call only what a handler may.
    unsafe {
        let [mut new, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = (action, libc::SA_ONSTACK | libc::SA_RESTART);
        libc::sigaction(signal, &raw const new, &raw mut old);
        old.sa_sigaction
    }
}

extern "C" fn on_interrupt(signal: c_int) {
    if PENDING.swap(signal, SeqCst) != 0 || HOLDS.load(SeqCst) == 0 {
        end_by(signal);
    }
}

/// A shell stops its loop only if the command died of the signal itself.
fn end_by(signal: c_int) {
    set_action(signal, libc::SIG_DFL);
    // SAFETY: it has no preconditions.
    unsafe { libc::raise(signal) };
}
