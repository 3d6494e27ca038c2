//! Where the vendors' own headers are. `scripts/test` installs them.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs, thread};

#[derive(Clone, Copy)]
pub enum Vendor {
    Cuda,
    Hip,
    Hiprtc,
}

impl Vendor {
    /// For a C compiler. Without the headers, it says that the test is skipped, or in CI fails it.
    pub fn flags(self) -> Option<Vec<String>> {
        let (mut flags, header, folders) = match self {
            // With this, `cuda.h` declares each symbol of the driver, and not only the newest.
            Self::Cuda => (
                vec!["-D__CUDA_API_VERSION_INTERNAL".into()],
                "cuda.h",
                packaged("nvidia/cu13/include"),
            ),
            // The second leaves out the templates that overload some functions in C++.
            Self::Hip => (
                vec!["-D__HIP_PLATFORM_AMD__".into(), "-D__HIP_DISABLE_CPP_FUNCTIONS__".into()],
                "hip/hip_runtime_api.h",
                packaged("triton/backends/amd/include"),
            ),
            Self::Hiprtc => (Self::Hip.flags()?, "hip/hiprtc.h", cached("hiprtc-header")),
        };
        let Some(folder) = folders.into_iter().find(|folder| folder.join(header).exists()) else {
            assert!(env::var("CI").as_deref() != Ok("true"), "{header} is not installed");
            let test = thread::current();
            let line = format!("skipped {}: {header} is not installed\n", test.name().unwrap());
            io::stderr().write_all(line.as_bytes()).unwrap();
            return None;
        };
        flags.push(format!("-isystem{}", folder.display()));
        Some(flags)
    }
}

/// Where a folder of a Python package in `.venv` may be.
pub fn packaged(folder: &str) -> Vec<PathBuf> {
    let pythons = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.venv/lib"));
    let pythons = pythons.into_iter().flatten().flatten();
    pythons.map(|python| python.path().join("site-packages").join(folder)).collect()
}

/// Where a folder of tosac's cache may be.
pub fn cached(folder: &str) -> Vec<PathBuf> {
    let path = |variable| env::var_os(variable).map(PathBuf::from);
    let caches = path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    let cache = path("TOSAC_CACHE").or_else(|| Some(caches?.join("tosac")));
    cache.into_iter().map(|cache| cache.join(folder)).collect()
}
