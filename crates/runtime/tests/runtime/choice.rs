use tosac_runtime::{DeviceChoice, ErrorKind};

use crate::mock::with_libraries;
use crate::samples::add_two;
use crate::{assert_error, cuda, hip};

/// The device's name for such code, and the reason if that is a fallback.
fn settle(choice: &DeviceChoice, target: &str, arch: &str) -> (String, Option<String>) {
    let mut manifest = add_two().manifest;
    (manifest.target, manifest.arch) = (target.into(), arch.into());
    choice.device_for(&manifest).map(|(device, why)| (device.name().into(), why)).unwrap()
}

#[test]
fn a_wrong_name_lists_the_right_ones() {
    for name in ["", "gpu", "CUDA", "cuda:", "cuda:-1", "cuda:x", "sim:1", "auto:0"] {
        let words = format!("no device '{name}'; choose auto, sim");
        assert_error(DeviceChoice::open(name), ErrorKind::Usage, &words);
    }
}

#[test]
fn sim_has_no_architecture_and_needs_no_reason() {
    let sim = DeviceChoice::open("sim").unwrap();
    assert_eq!((sim.target(), sim.arch("ptx")), ("ptx", None));
    assert_eq!(settle(&sim, "ptx", "sm_80"), ("sim".into(), None));
}

#[test]
fn auto_takes_a_gpu_that_runs_the_code() {
    with_libraries(
        || cuda::driver(&["CAPABILITY=87"]),
        || {
            let auto = DeviceChoice::open("auto").unwrap();
            assert!(auto.named().is_none());
            assert_eq!((auto.target(), auto.arch("cuda")), ("ptx", Some("sm_86".into())));
            assert_eq!(settle(&auto, "ptx", "sm_80"), ("Mock GPU".into(), None));
            let why = "Mock GPU (sm_87) cannot run ptx code for sm_90; compile with --arch sm_86";
            assert_eq!(settle(&auto, "ptx", "sm_90"), ("sim".into(), Some(why.into())));
            assert_error(DeviceChoice::open("cuda:1"), ErrorKind::Unavailable, "no GPU 1");
        },
    );
}

macro_rules! picks {
    ($($name:ident: $defines:expr => $arch:literal;)*) => {$(
        #[test]
        fn $name() {
            let arch = || DeviceChoice::open("cuda").unwrap().arch("ptx").unwrap();
            with_libraries(|| cuda::driver(&$defines), || assert_eq!(arch(), $arch));
        }
    )*};
}

picks! {
    an_rtx_50_gets_its_own_architecture: ["CAPABILITY=120"] => "sm_120";
    an_h100_gets_its_own_instructions: ["CAPABILITY=90", "SHARED_KIB=227"] => "sm_90a";
    an_h100_with_cuda_11_does_without: ["CAPABILITY=90", "SHARED_KIB=227", "DRIVER_VERSION=11080"] => "sm_90";
    a_b300_gets_that_of_a_b200: ["CAPABILITY=103", "SHARED_KIB=227"] => "sm_100";
    an_old_driver_gets_ptx_that_it_reads: ["CAPABILITY=89", "DRIVER_VERSION=11070"] => "sm_86";
    a_gpu_gets_code_that_fits_its_shared_memory: ["CAPABILITY=90", "SHARED_KIB=98"] => "sm_75";
    a_gpu_that_nothing_fits_gets_the_smallest_code: ["SHARED_KIB=48"] => "sm_75";
}

#[test]
fn auto_says_why_there_is_no_gpu() {
    with_libraries(
        || Some(cuda::driver(&["INIT_RESULT=100"])?.broken("libvulkan.so", &[".1", ""])),
        || {
            let auto = DeviceChoice::open("auto").unwrap();
            let why = "no CUDA GPU is available: failed (ERROR_100)";
            assert_eq!(settle(&auto, "ptx", "sm_80"), ("sim".into(), Some(why.into())));
            let mut manifest = add_two().manifest;
            manifest.target = "wgsl".into();
            let words = "sim cannot run wgsl code, and no Vulkan device";
            assert_error(auto.device_for(&manifest), ErrorKind::Unavailable, words);
        },
    );
}

#[test]
fn a_named_gpu_brings_its_target() {
    with_libraries(
        || hip::mocks(&[]),
        || {
            let second = DeviceChoice::open("hip:1").unwrap();
            assert_eq!((second.target(), second.arch("hip")), ("hip", Some("gfx942".into())));
            let first = DeviceChoice::open("hip").unwrap();
            assert_eq!((first.named().unwrap().name(), first.target()), ("Other GPU", "hip"));
        },
    );
}
