//! The HIP device against `mock_hip.c`, with a mock of hipRTC and with the real one.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use tosac_runtime::{Device, Error, ErrorKind, Program};

use crate::assert_error;
use crate::headers::{Vendor, cached};
use crate::mock::{Libraries, with_libraries};
use crate::samples::*;
use crate::source::{add_two_in, check_source};

const VERSIONS: [&str; 3] = [".7", ".6", ""];

fn driver(defines: &[&str]) -> Option<Libraries> {
    Libraries::new().driver(Vendor::Hip, "libamdhip64.so.7", defines)
}

pub fn mocks(defines: &[&str]) -> Option<Libraries> {
    driver(defines)?.driver(Vendor::Hiprtc, "libhiprtc.so.7", &[])
}

fn with_mocks(defines: &[&str], body: impl FnOnce()) {
    with_libraries(|| mocks(defines), body);
}

/// The mock driver and AMD's hipRTC, from the cache (`scripts/test` puts it there) or from ROCm.
fn with_hiprtc(defines: &[&str], body: impl FnOnce()) {
    let rocm = env::var_os("ROCM_PATH").map(PathBuf::from).into_iter().chain(["/opt/rocm".into()]);
    let folders = cached("hip").into_iter().chain(rocm).map(|root| root.join("lib"));
    with_libraries(|| driver(defines)?.real("libhiprtc.so", folders), body);
}

fn gpu() -> Device {
    Device::hip(1).unwrap()
}

fn load_add_two() -> Result<Program, Error> {
    gpu().load(&add_two_in("hip", "gfx942").bundle())
}

#[test]
fn host_programs_run() {
    with_mocks(&[], || {
        assert_eq!(gpu().to_string(), "Mock GPU (gfx942)");
        check_source(&gpu(), "hip", "gfx942");
    });
}

#[test]
fn source_runs_through_hiprtc_on_gfx942() {
    with_hiprtc(&[], || check_source(&gpu(), "hip", "gfx942"));
}

#[test]
fn hiprtc_compiles_the_strided_copy() {
    with_hiprtc(&[], || crate::streams::check_strided_input(gpu()));
}

#[test]
fn hiprtc_compiles_for_gfx90a() {
    with_hiprtc(&[r#"ARCH="gfx90a:sramecc+:xnack-""#, "MACHINE=0x3f"], || runs_add_two("gfx90a"));
}

#[test]
fn hiprtc_compiles_for_gfx1100() {
    with_hiprtc(&[r#"ARCH="gfx1100""#, "MACHINE=0x41"], || runs_add_two("gfx1100"));
}

fn runs_add_two(arch: &str) {
    let mut program = gpu().load(&add_two_in("hip", arch).bundle()).unwrap();
    assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(2.)]);
}

#[test]
fn only_device_work_is_timed() {
    with_mocks(&[], || {
        let times = load_add_two().unwrap().bench(&[counting_from(0.)], 3, 4).unwrap();
        assert_eq!(times, [Duration::from_millis(2); 4]);
    });
}

#[test]
fn a_bundle_for_another_gpu_is_refused() {
    with_mocks(&[], || {
        let words = "Mock GPU (gfx942) cannot run a bundle of hip code for gfx90a; compile with --arch gfx942";
        let result = gpu().load(&add_two_in("hip", "gfx90a").bundle());
        assert_error(result, ErrorKind::Unavailable, words);
        assert!(!gpu().runs("cuda", "gfx942"));
        let result = Device::hip(0).unwrap().load(&add_two_in("hip", "gfx942").bundle());
        assert_error(result, ErrorKind::Unavailable, "tosac has no code for this GPU");
    });
}

#[test]
fn shared_memory_goes_up_to_the_limit_of_the_gpu() {
    with_mocks(&[], || {
        let load = |shared_bytes| {
            let mut parts = add_two_in("hip", "gfx942");
            parts.manifest.kernels[0].shared_bytes = shared_bytes;
            gpu().load(&parts.bundle())
        };
        assert_eq!(load(65536).unwrap().run(&[counting_from(0.)]).unwrap(), [counting_from(2.)]);
        assert_error(load(65537), ErrorKind::Unavailable, "this GPU has 65536");
    });
}

#[test]
fn a_fault_is_reported() {
    with_mocks(&["KERNEL_RESULT=700"], || {
        let result = load_add_two().unwrap().run(&[counting_from(0.)]);
        assert_error(result, ErrorKind::Fault, "failed (ERROR_700)");
    });
}

#[test]
fn code_that_the_driver_cannot_use_is_no_fault() {
    with_mocks(&["LOAD_RESULT=209"], || {
        assert_error(load_add_two(), ErrorKind::Unavailable, "kernels.hip: failed (ERROR_209)");
    });
}

#[test]
fn a_missing_gpu_is_an_error() {
    with_mocks(&["INIT_RESULT=100"], || {
        let words = "no HIP GPU is available: failed (ERROR_100)";
        assert_error(Device::hip(0), ErrorKind::Unavailable, words);
    });
}

#[test]
fn a_missing_third_gpu_is_an_error() {
    with_mocks(&[], || assert_error(Device::hip(2), ErrorKind::Unavailable, "there is no GPU 2"));
}

#[test]
fn rocm_5_is_too_old() {
    with_mocks(&["OLD_DRIVER"], || {
        let words = "too old: it has no hipGetDevicePropertiesR0600";
        assert_error(Device::hip(0), ErrorKind::Unavailable, words);
    });
}

#[test]
fn a_broken_runtime_is_an_error() {
    with_libraries(
        || Some(Libraries::new().broken("libamdhip64.so", &VERSIONS)),
        || assert_error(Device::hip(0), ErrorKind::Unavailable, "(libamdhip64) cannot be loaded"),
    );
}

#[test]
fn a_broken_hiprtc_is_an_error() {
    with_libraries(
        || Some(driver(&[])?.broken("libhiprtc.so", &VERSIONS)),
        || assert_error(load_add_two(), ErrorKind::Unavailable, "(libhiprtc) cannot be loaded"),
    );
}
