//! The CUDA device against `mock_cuda.c`, which needs a C compiler and no GPU, and the real NVRTC.

use std::time::Duration;

use tosac_runtime::manifest::{Size, TensorMap};
use tosac_runtime::{Bundle, Device, ElementType, ErrorKind};

use crate::assert_error;
use crate::execution::check_device;
use crate::headers::{Vendor, packaged};
use crate::mock::{Libraries, with_libraries};
use crate::replay::Api;
use crate::samples::*;
use crate::source::{add_two_in, check_source};

macro_rules! test_with_mock {
    ($name:ident, $defines:expr, $body:block) => {
        #[test]
        fn $name() {
            with_libraries(|| driver(&$defines), || $body);
        }
    };
}

pub fn driver(defines: &[&str]) -> Option<Libraries> {
    Libraries::new().driver(Vendor::Cuda, "libcuda.so.1", defines)
}

/// The mock driver and the real NVRTC, which scripts/test installs into `.venv`.
fn with_nvrtc(defines: &[&str]) -> Option<Libraries> {
    driver(defines)?.real("libnvrtc.so.13", packaged("nvidia/cu13/lib"))
}

fn gpu() -> Device {
    Device::cuda(0).unwrap()
}

test_with_mock!(host_programs_run, [], {
    assert_eq!(gpu().to_string(), "Mock GPU (sm_86)");
    assert!(!gpu().is_simulated());
    check_device(&gpu());
});

fn add_three_through_a_tensor_map() -> Bundle {
    let steps = [(input(), slot(0)), (slot(0), slot(1)), (slot(1), output())];
    let mut parts = with_program(steps.map(|(from, to)| add_one(from, to)).into());
    let (sizes, strides) = ([8, 1, 1].map(Size::Fixed), [8, 8].map(Size::Fixed));
    let kernel = &mut parts.manifest.kernels[0];
    kernel.bindings[0].element = ElementType::F16;
    kernel.tensor_maps.push(TensorMap {
        binding: 0,
        offset: 0,
        sizes,
        strides,
        box_sizes: [64, 64, 1],
    });
    parts.bundle()
}

test_with_mock!(tensor_maps_reach_plain_launches_and_graphs, ["CAPABILITY=90"], {
    let mut program = gpu().load(&add_three_through_a_tensor_map()).unwrap();
    for start in [0., 5., 9.] {
        assert_eq!(program.run(&[counting_from(start)]).unwrap(), [counting_from(start + 3.)]);
    }
});

test_with_mock!(tensor_maps_need_a_driver_that_has_them, [], {
    let mut program = gpu().load(&add_three_through_a_tensor_map()).unwrap();
    assert_error(program.run(&[counting_from(0.)]), ErrorKind::Unavailable, "CUDA 12");
});

test_with_mock!(only_device_work_is_timed, [], {
    let mut program = gpu().load(&add_two().bundle()).unwrap();
    for runs in [4, 2] {
        let times = program.bench(&[counting_from(0.)], 3, runs).unwrap();
        assert_eq!(times, vec![Duration::from_millis(2); runs]);
    }
    assert_error(program.profile(&[counting_from(0.)]), ErrorKind::Unavailable, "only the sim");
});

test_with_mock!(shared_memory_goes_up_to_the_limit_of_the_gpu, [], {
    let load = |shared_bytes| {
        let mut parts = add_two();
        parts.manifest.kernels[0].shared_bytes = shared_bytes;
        gpu().load(&parts.bundle())
    };
    assert_eq!(load(99 << 10).unwrap().run(&[counting_from(0.)]).unwrap(), [counting_from(2.)]);
    assert_error(
        load(100 << 10),
        ErrorKind::Unavailable,
        "add needs 102400 bytes of shared memory",
    );
});

test_with_mock!(a_bundle_for_a_newer_gpu_is_refused, ["CAPABILITY=75"], {
    let words = "(sm_75) cannot run a bundle of ptx code for sm_80; compile with --arch sm_75";
    assert_error(gpu().load(&add_two().bundle()), ErrorKind::Unavailable, words);
});

test_with_mock!(a_gpu_that_is_too_old_is_told_so, ["CAPABILITY=70"], {
    let words = "this GPU is too old: tosac needs compute capability 7.5";
    assert_error(gpu().load(&add_two().bundle()), ErrorKind::Unavailable, words);
});

#[test]
fn the_toolkits_stub_does_not_hide_the_driver() {
    let stub =
        |libraries: Libraries| libraries.driver(Vendor::Cuda, "libcuda.so", &["INIT_RESULT=34"]);
    with_libraries(|| stub(driver(&[])?), || assert_eq!(gpu().name(), "Mock GPU"));
}

test_with_mock!(the_toolkits_stub_is_named, ["INIT_RESULT=34"], {
    assert_error(Device::cuda(0), ErrorKind::Unavailable, "the toolkit's stub");
});

test_with_mock!(a_cold_call_is_timed_without_the_flush, [], {
    let (mut program, counts) =
        (gpu().load(&add_two().bundle()).unwrap(), Api::Cuda.start_counting());
    let times = program.bench_cold(&[counting_from(0.)], 1, 3).unwrap();
    assert_eq!(times, [Duration::from_millis(2); 3]);
    assert_eq!(counts().plain_commands, 2 + 3 * (1 + 2));
    assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(2.)]);
});

test_with_mock!(specific_architectures_are_not_carried_forward, ["CAPABILITY=100"], {
    let runs = |arch| gpu().runs("ptx", arch);
    assert_eq!(["sm_75", "sm_90", "sm_100", "sm_100a"].map(runs), [true; 4]);
    assert_eq!(["sm_90a", "sm_120", "sm_", "gfx942"].map(runs), [false; 4]);
});

test_with_mock!(code_that_does_not_fit_its_manifest_is_reported, [], {
    let mut broken = add_two();
    broken.code.insert("kernels.ptx".into(), "junk".into());
    let words = "kernels.ptx: failed (ERROR_218)\nptxas line 1: cannot parse 'junk'";
    assert_error(gpu().load(&broken.bundle()), ErrorKind::Fault, words);

    let mut misnamed = add_two();
    misnamed.manifest.kernels[1].name = "absent".into();
    assert_error(gpu().load(&misnamed.bundle()), ErrorKind::Fault, "kernel absent");

    let mut swapped = add_two();
    swapped.manifest.kernels[0].name = "below_ten".into();
    let result = gpu().load(&swapped.bundle()).unwrap().run(&[counting_from(0.)]);
    assert_error(result, ErrorKind::Fault, "launching below_ten");
});

test_with_mock!(a_fault_is_reported_even_with_no_results, ["KERNEL_RESULT=700"], {
    let mut parts = with_program(vec![add_one(input(), slot(0))]);
    parts.manifest.outputs.clear();
    let result = gpu().load(&parts.bundle()).unwrap().run(&[counting_from(0.)]);
    assert_error(result, ErrorKind::Fault, "ERROR_700");
});

test_with_mock!(a_missing_gpu_is_an_error, ["INIT_RESULT=100"], {
    let words = "no CUDA GPU is available: failed (ERROR_100)";
    assert_error(Device::cuda(0), ErrorKind::Unavailable, words);
});

test_with_mock!(a_busy_gpu_is_not_taken_for_a_missing_one, ["RETAIN_RESULT=46"], {
    assert_error(Device::cuda(0), ErrorKind::Unavailable, "CUDA GPU 0 does not open");
    assert_eq!(
        [0, 1].map(|it| Device::cuda(it).unwrap_err().is_of_present_device()),
        [true, false]
    );
});

test_with_mock!(a_missing_second_gpu_is_an_error, [], {
    assert_error(Device::cuda(1), ErrorKind::Unavailable, "there is no GPU 1");
});

test_with_mock!(a_driver_that_lacks_a_function_is_an_error, ["OLD_DRIVER"], {
    assert_error(Device::cuda(0), ErrorKind::Unavailable, "too old: it has no cuEventDestroy_v2");
});

test_with_mock!(a_driver_too_old_for_the_ptx_says_so, ["LOAD_RESULT=222"], {
    let result = gpu().load(&add_two().bundle());
    assert_error(result, ErrorKind::Unavailable, "update the NVIDIA driver");
});

#[test]
fn source_runs_through_nvrtc() {
    with_libraries(|| with_nvrtc(&[]), || check_source(&gpu(), "cuda", "sm_80"));
}

#[test]
fn source_runs_on_a_gpu_that_nvrtc_does_not_know() {
    with_libraries(
        || with_nvrtc(&["CAPABILITY=250"]),
        || {
            for arch in ["sm_80", "sm_250"] {
                let mut program = gpu().load(&add_two_in("cuda", arch).bundle()).unwrap();
                assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(2.)]);
            }
        },
    );
}

#[test]
fn source_for_sm_90a_may_use_its_instructions() {
    with_libraries(
        || with_nvrtc(&["CAPABILITY=90"]),
        || {
            let load = |arch| {
                let mut parts = add_two_in("cuda", arch);
                let fence =
                    br#"extern "C" __global__ void f() { asm("wgmma.fence.sync.aligned;"); }"#;
                parts.code.get_mut("kernels.cu").unwrap().extend(fence);
                gpu().load(&parts.bundle())
            };
            load("sm_90a").unwrap();
            assert_error(load("sm_90"), ErrorKind::Fault, "wgmma.fence");
        },
    );
}

#[test]
fn a_broken_nvrtc_is_an_error_for_source_alone() {
    with_libraries(
        || Some(driver(&[])?.broken("libnvrtc.so", &[".13", ".12", ""])),
        || {
            let result = gpu().load(&add_two_in("cuda", "sm_80").bundle());
            assert_error(result, ErrorKind::Unavailable, "NVRTC (libnvrtc) cannot be loaded");
            gpu().load(&add_two().bundle()).unwrap();
        },
    );
}
