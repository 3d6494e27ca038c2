//! The Vulkan device, on lavapipe with the validation layer on.

mod constants;
mod languages;
mod recording;
mod refusals;
mod results;
mod shaders;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tosac_runtime::Device;

use crate::mock::{Libraries, with_libraries};
use crate::skip;

#[derive(Clone, Copy)]
enum Lavapipe {
    System,
    /// The one that `scripts/vulkan.sh` installs, which has cooperative matrices.
    Newer,
}

/// What `spy.c` has counted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Counts {
    recordings: i64,
    barriers: i64,
    dispatches: i64,
    pipelines_built: i64,
    live_pipelines: i64,
    live_pools: i64,
    live_allocations: i64,
}

fn counts() -> Counts {
    // SAFETY: this is the spy, which is already loaded, and its array has the layout of `Counts`.
    unsafe {
        let spy = libloading::Library::new("libvulkan.so.1").unwrap();
        **spy.get::<*const Counts>(b"spy_counts").unwrap()
    }
}

/// Runs `body` on the system's lavapipe.
fn on_lavapipe(body: impl FnOnce(&Device)) {
    with_vulkan(Lavapipe::System, &[], || body(&Device::vulkan(0).unwrap()));
}

/// Runs `body` in a process whose only driver is lavapipe, and checks that it leaves nothing behind.
fn with_vulkan(lavapipe: Lavapipe, variables: &[(&str, &str)], body: impl FnOnce()) {
    let libraries = || match libraries(lavapipe) {
        Ok(found) => {
            Some(variables.iter().fold(found, |all, (name, value)| all.variable(name, value)))
        }
        Err(missing) => {
            assert!(env::var("CI").as_deref() != Ok("true"), "{missing} is not installed");
            skip(format_args!("{missing} is not installed"));
            None
        }
    };
    with_libraries(libraries, || {
        body();
        let left = counts();
        assert_eq!([left.live_pipelines, left.live_pools, left.live_allocations], [0; 3]);
    });
}

fn newer_prefix() -> PathBuf {
    let home = || Path::new(&env::var_os("HOME").unwrap_or_default()).join(".cache");
    let cache = || env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("tosac");
    env::var_os("TOSAC_CACHE").map_or_else(cache, PathBuf::from).join("vulkan")
}

/// The error names what is missing.
fn libraries(lavapipe: Lavapipe) -> Result<Libraries, &'static str> {
    let newer = newer_prefix();
    let (name, prefix, layers) = match lavapipe {
        Lavapipe::System => {
            ("lavapipe", "/usr".into(), "/usr/share/vulkan/explicit_layer.d".into())
        }
        Lavapipe::Newer => ("the newer lavapipe", newer.clone(), newer.join("layers")),
    };
    let drivers = fs::read_dir(prefix.join("share/vulkan/icd.d")).map_err(|_| name)?;
    let names = [format!("lvp_icd.{}.json", env::consts::ARCH), "lvp_icd.json".into()];
    let driver = drivers.flatten().find(|file| names.iter().any(|name| file.file_name() == **name));
    let driver = driver.ok_or(name)?.path();
    if !layers.join("VkLayer_khronos_validation.json").exists() {
        return Err("the validation layer");
    }
    Command::new("glslangValidator").arg("--version").output().map_err(|_| "glslangValidator")?;
    let asked = Command::new("cc").arg("-print-file-name=libvulkan.so.1").output().unwrap();
    let loader = String::from_utf8(asked.stdout).unwrap();
    if !loader.starts_with('/') {
        return Err("the Vulkan loader");
    }
    Ok(Libraries::new()
        .mock("vulkan/spy.c", "libvulkan.so.1", &[&format!("LOADER={:?}", loader.trim())])
        .variable("VK_DRIVER_FILES", driver)
        .variable("VK_LAYER_PATH", layers)
        .variable("TOSAC_VULKAN_VALIDATE", "1"))
}
