//! What a user can send in after a fault. It is prepared early, so that a signal's handler can write it.

use std::ffi::{CString, OsStr};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{env, iter, slice};

use super::crash::{say, write_all};
use super::stage;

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

/// `file` is the word of the command line that names the program.
pub fn prepare(file: &Path) {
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
pub fn leave() {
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
