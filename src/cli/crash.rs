//! The last words of a command that panics, aborts inside MLIR, or runs out of memory.
//!
//! Most of this runs in a signal's handler, so it takes no lock and allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::backtrace::{Backtrace, BacktraceStatus};
use std::ffi::{CString, OsStr, c_int};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::{env, io, iter, panic, ptr, slice};

use super::failure::{PLEASE_REPORT, Status};
use super::{interrupt, print, stage};

const FATAL_SIGNALS: [(c_int, &str); 6] = [
    (libc::SIGABRT, "aborted"),
    (libc::SIGSEGV, "crashed (SIGSEGV)"),
    (libc::SIGBUS, "crashed (SIGBUS, as when its file is cut short meanwhile)"),
    (libc::SIGILL, "crashed (SIGILL)"),
    (libc::SIGFPE, "crashed (SIGFPE)"),
    (libc::SIGTRAP, "crashed (SIGTRAP)"),
];

/// A folder that is only made after a fault, with the input and a script that repeats the command.
struct Reproducer {
    folder: CString,
    input: CString,
    script: CString,
    script_text: Vec<u8>,
}

static REPRODUCER: OnceLock<Reproducer> = OnceLock::new();

/// The program, while it is being compiled.
static INPUT: Mutex<Option<&[u8]>> = Mutex::new(None);

static ALLOCATION_FAILED: AtomicBool = AtomicBool::new(false);

pub fn install() {
    panic::set_hook(Box::new(report_panic));
    for (signal, _) in FATAL_SIGNALS {
        interrupt::set_action(signal, on_fatal_signal as *const () as usize);
    }
}

/// `file` is the word of the command line that names the program.
pub fn prepare_reproducer(file: &Path) {
    let folder =
        env::temp_dir().join(format!("tosac-crash-{:08x}", RandomState::new().hash_one(()) as u32));
    let folder = std::path::absolute(&folder).unwrap_or(folder);
    let (input, script) = (folder.join("input.mlir"), folder.join("reproduce.sh"));
    let mut words: Vec<_> = env::args_os().skip(1).collect();
    if let Some(word) = words.iter_mut().find(|word| *word == file) {
        *word = input.clone().into();
    }
    let mut script_text = format!("# tosac {}\ncd", env!("CARGO_PKG_VERSION")).into_bytes();
    script_text.extend(quoted(env::current_dir().unwrap_or_default().as_ref()));
    script_text.extend(b"\nexec");
    let program = env::current_exe().unwrap_or_else(|_| "tosac".into()).into();
    script_text.extend(iter::once(program).chain(words).flat_map(|word| quoted(&word)));
    script_text.push(b'\n');
    let [folder, input, script] = [folder, input, script]
        .map(|path: PathBuf| CString::new(path.into_os_string().into_vec()).unwrap_or_default());
    REPRODUCER.get_or_init(|| Reproducer { folder, input, script, script_text });
}

/// A space, and the word as a shell takes it.
fn quoted(word: &OsStr) -> Vec<u8> {
    let parts: Vec<&[u8]> = word.as_bytes().split(|&byte| byte == b'\'').collect();
    [&b" '"[..], &parts.join(&br"'\''"[..]), b"'"].concat()
}

/// Runs `work`, during which a fault puts `input` into the reproducer.
pub fn with_input<T>(input: &[u8], work: impl FnOnce() -> T) -> T {
    struct Forget;
    impl Drop for Forget {
        fn drop(&mut self) {
            *INPUT.lock().unwrap_or_else(|poisoned| poisoned.into_inner()) = None;
        }
    }
    let _forget = Forget;
    if let Ok(mut known) = INPUT.lock() {
        // SAFETY: it is read only under the lock, and is forgotten before this function ends.
        *known = Some(unsafe { slice::from_raw_parts(input.as_ptr(), input.len()) });
    }
    work()
}

/// Writes the reproducer, and says where it is.
pub fn leave_reproducer() {
    let (Some(reproducer), Ok(input)) = (REPRODUCER.get(), INPUT.try_lock()) else { return };
    let Some(input) = *input else { return };
    let create = |path: &CString, contents: &[u8]| {
        // SAFETY: the path is a C string, and the descriptor is ours until it is closed.
        unsafe {
            let file = libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CREAT, 0o600);
            write_all(file, contents) & (libc::close(file) == 0)
        }
    };
    // SAFETY: the path is a C string.
    if unsafe { libc::mkdir(reproducer.folder.as_ptr(), 0o700) } == 0
        && create(&reproducer.input, input)
        && create(&reproducer.script, &reproducer.script_text)
    {
        let stage = stage::current().as_bytes();
        let script = reproducer.script.as_bytes();
        say(&[b"note: a reproducer for the stage '", stage, b"' is ", script]);
    }
}

extern "C" fn on_fatal_signal(signal: c_int) {
    let stage = stage::current().as_bytes();
    if is_out_of_memory() {
        say(&[b"error: over a limit: out of memory in the stage '", stage, b"'"]);
        exit_now(Status::Refused);
    }
    let what = FATAL_SIGNALS.iter().find(|known| known.0 == signal).map_or("", |known| known.1);
    say(&[b"error: internal fault: tosac ", what.as_bytes(), b" in the stage '", stage, b"'"]);
    leave_reproducer();
    say(&[b"note: ", PLEASE_REPORT.as_bytes()]);
    exit_now(Status::Internal);
}

/// C++ aborts where `malloc` fails, which leaves its error behind, and where a thread gets no stack.
fn is_out_of_memory() -> bool {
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

fn report_panic(info: &panic::PanicHookInfo) {
    print::diagnostic(format_args!("error: internal: tosac {info}"));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        print::diagnostic(backtrace);
    }
}

fn say(parts: &[&[u8]]) {
    for part in parts.iter().chain([&&b"\n"[..]]) {
        write_all(libc::STDERR_FILENO, part);
    }
}

fn write_all(file: c_int, mut data: &[u8]) -> bool {
    while !data.is_empty() {
        // SAFETY: the pointer and the length are those of a slice.
        match unsafe { libc::write(file, data.as_ptr().cast(), data.len()) } {
            written @ 1.. => data = &data[written as usize..],
            _ => return false,
        }
    }
    true
}

fn exit_now(status: Status) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status as c_int) }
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
