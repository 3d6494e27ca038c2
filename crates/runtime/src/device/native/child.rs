//! The process that runs the compiled kernels.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;

use crate::Interrupter;

/// How long a read waits before it looks for an interrupt.
const PATIENCE: Duration = Duration::from_millis(20);
const SIGINT: i32 = 2;

/// It keeps nothing from one launch to the next, so a new one can take its place.
pub struct Child {
    process: process::Child,
    /// Its input and output. A write to a dead child's pipe would end a C caller with `SIGPIPE`.
    socket: UnixStream,
    log: PathBuf,
}

impl Child {
    pub fn start(program: &Path) -> io::Result<Self> {
        let ((socket, theirs), log) = (UnixStream::pair()?, program.with_extension("log"));
        socket.set_read_timeout(Some(PATIENCE))?;
        let process = Command::new(program)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(File::create(&log)?)
            .spawn()?;
        Ok(Self { process, socket, log })
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.try_wait().is_ok_and(|status| status.is_some())
    }

    pub fn input(&self) -> &UnixStream {
        &self.socket
    }

    /// Fills `data` from its output, unless `interrupter` is set first.
    pub fn read(&self, mut data: &mut [u8], interrupter: &Interrupter) -> io::Result<()> {
        use ErrorKind::{Interrupted, TimedOut, UnexpectedEof, WouldBlock};
        while !data.is_empty() {
            match (&self.socket).read(data) {
                Ok(0) => return Err(UnexpectedEof.into()),
                Ok(count) => data = &mut data[count..],
                Err(error) if interrupter.is_set() => return Err(error),
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Waits for one that has failed, and says how. `None` if Ctrl-C ended it.
    pub fn failure(mut self) -> Option<String> {
        // It ends by itself once its input does.
        let _ = self.socket.shutdown(Shutdown::Both);
        let status = match self.process.wait() {
            Ok(status) if status.signal() == Some(SIGINT) => return None,
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        Some(format!("{status}\n{log:.3000}").trim_end().into())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
