//! Running a test with mocks in place of a vendor's libraries.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::headers::Vendor;
use crate::skip;

const IN_CHILD: &str = "TOSAC_TEST_WITH_MOCKS";

/// What a test's process finds ahead of the system's libraries.
pub struct Libraries {
    made: TempDir,
    real: Vec<PathBuf>,
    variables: Vec<(String, OsString)>,
}

impl Libraries {
    pub fn new() -> Self {
        let made = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { made, real: Vec::new(), variables: Vec::new() }
    }

    /// Sets an environment variable for the libraries.
    pub fn variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Builds a mock against its vendor's header, or else says that the test is skipped.
    pub fn driver(self, vendor: Vendor, library: &str, defines: &[&str]) -> Option<Self> {
        let source = match vendor {
            Vendor::Cuda => "mock_cuda.c",
            Vendor::Hip => "mock_hip.c",
            Vendor::Hiprtc => "mock_hiprtc.c",
        };
        Some(self.built(source, library, defines, &vendor.flags()?))
    }

    pub fn mock(self, source: &str, library: &str, defines: &[&str]) -> Self {
        self.built(source, library, defines, &[])
    }

    fn built(self, source: &str, library: &str, defines: &[&str], flags: &[String]) -> Self {
        let built = Command::new("cc")
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runtime").join(source))
            .args(["-shared", "-fPIC", "-o"])
            .arg(self.made.path().join(library))
            .args(defines.iter().map(|define| format!("-D{define}")))
            .args(flags)
            .status();
        assert!(built.unwrap().success());
        self
    }

    /// Empty files, which hide any copy that the system has.
    pub fn broken(self, library: &str, versions: &[&str]) -> Self {
        for version in versions {
            fs::write(self.made.path().join(format!("{library}{version}")), "").unwrap();
        }
        self
    }

    /// Adds the first folder that has the library, or else says that the test is skipped.
    pub fn real(
        mut self,
        library: &str,
        folders: impl IntoIterator<Item = PathBuf>,
    ) -> Option<Self> {
        let Some(folder) = folders.into_iter().find(|folder| folder.join(library).exists()) else {
            skip(format_args!("{library} is not installed"));
            return None;
        };
        self.real.push(folder);
        Some(self)
    }
}

/// A process loads a library for good, so the test runs again in a child, which calls `body`.
pub fn with_libraries(libraries: impl FnOnce() -> Option<Libraries>, body: impl FnOnce()) {
    if env::var_os(IN_CHILD).is_some() {
        return body();
    }
    let Some(Libraries { made, real, variables }) = libraries() else { return };
    let folders = [made.path()].into_iter().chain(real.iter().map(PathBuf::as_path));
    let paths = [
        ("LD_LIBRARY_PATH".into(), env::join_paths(folders).unwrap()),
        ("ROCM_PATH".into(), made.path().into()),
    ];
    run_again(paths.into_iter().chain(variables));
}

/// Calls `body` in a process with no other test.
pub fn alone(body: impl FnOnce()) {
    if env::var_os(IN_CHILD).is_some() { body() } else { run_again([]) }
}

fn run_again(variables: impl IntoIterator<Item = (String, OsString)>) {
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(IN_CHILD, "1")
        .envs(variables)
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[child.stdout, child.stderr].concat()).into_owned();
    assert!(child.status.success() && said.contains("1 passed"), "{}\n{said}", child.status);
}
