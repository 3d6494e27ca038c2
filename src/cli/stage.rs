//! What the command is doing now: for a terminal's line of progress, and for a crash's message.

use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Work that is quicker than this shows nothing.
const PATIENCE: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);

static STAGE: Mutex<&str> = Mutex::new("start");

pub fn begin(stage: &'static str) {
    if let Ok(mut current) = STAGE.lock() {
        *current = stage;
    }
}

/// It never waits, so a signal's handler may call it.
pub fn current() -> &'static str {
    STAGE.try_lock().map_or("unknown", |stage| *stage)
}

/// Runs `work`, which prints nothing, and shows its stages on a terminal if it takes long.
pub fn showing<T>(first: &'static str, work: impl FnOnce() -> T) -> T {
    begin(first);
    if !io::stderr().is_terminal() {
        return work();
    }
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel();
        // Without the thread there is only no progress.
        let _ = thread::Builder::new().spawn_scoped(scope, move || show_until(&ended));
        work()
    })
}

fn show_until(ended: &Receiver<()>) {
    let goes_on = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !goes_on(PATIENCE) {
        return;
    }
    let style = ProgressStyle::with_template("{spinner} {elapsed} {msg}");
    let style = style.expect("the template is well formed").tick_chars("|/-\\ ");
    let line = ProgressBar::new_spinner().with_style(style).with_elapsed(PATIENCE);
    while goes_on(TICK) {
        line.set_message(current());
        line.tick();
    }
    line.finish_and_clear();
}
