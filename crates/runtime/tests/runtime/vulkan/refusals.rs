//! What the device lacks, and code that is wrong, give errors that name the cause.

use tosac_runtime::manifest::{Buffer, Size, Step};
use tosac_runtime::{Device, Error, ErrorKind};

use super::shaders::*;
use super::{Lavapipe, on_lavapipe, with_vulkan};
use crate::assert_error;
use crate::samples::*;

fn run(device: &Device, parts: Parts) -> Result<(), Error> {
    device.load(&parts.bundle())?.run(&[counting_from(0.)]).map(drop)
}

#[test]
fn a_missing_device_or_driver_is_named() {
    with_vulkan(Lavapipe::System, &[("VK_DRIVER_FILES", "/nonexistent.json")], || {
        assert_error(Device::vulkan(0), ErrorKind::Unavailable, "the loader finds no driver");
    });
    assert_error(Device::vulkan(99), ErrorKind::Unavailable, "no Vulkan device is available");
}

#[test]
fn validation_without_the_layer_fails_the_open() {
    with_vulkan(Lavapipe::System, &[("VK_LAYER_PATH", "/nonexistent")], || {
        assert_error(Device::vulkan(0), ErrorKind::Unavailable, "validation\" is not installed");
    });
}

#[test]
fn a_missing_feature_is_named_and_lowers_the_profile() {
    with_vulkan(Lavapipe::System, &[("SPY_HIDE_INT64", "1")], || {
        let device = Device::vulkan(0).unwrap();
        assert_eq!(device.arch(), Some("vulkan1.1"));
        let extension = "#extension GL_ARB_gpu_shader_int64 : require";
        let parts = map("vulkan1.2", extension, "float(int64_t(x[i]) << 40)");
        let words = "unary.spv: kernel unary: it needs shaderInt64, which the device lacks";
        assert_error(run(&device, parts), ErrorKind::Unavailable, words);
    });
}

#[test]
fn each_limit_is_named() {
    on_lavapipe(|device| {
        let refused =
            |parts, words| assert_error(run(device, parts), ErrorKind::Unavailable, words);
        let changed = |words, change: fn(&mut Parts)| {
            let mut parts = map("vulkan1.1", "", "x[i]");
            change(&mut parts);
            refused(parts, words);
        };
        let greedy = map("vulkan1.1", "shared vec4 tile[100][100];", "tile[i][i].x");
        refused(greedy, "160000 bytes of shared memory");
        changed("maxComputeWorkGroupSize", |it| it.manifest.kernels[0].workgroup_size[0] = 2048);
        changed("maxComputeWorkGroupInvocations", |it| {
            it.manifest.kernels[0].workgroup_size[1] = 64
        });
        changed("subgroups of 2,", |it| shader(it).subgroup_size = Some(2));
        changed("maxComputeWorkGroupCount", |it| {
            let grid = [1, 1 << 20, 1].map(Size::Fixed);
            it.manifest.program =
                vec![Step::Launch { kernel: 0, grid, operands: vec![input(), output()] }];
        });
        changed("b0: it needs 1073741824 bytes in one binding", |it| {
            it.manifest.workspace_bytes = Size::Fixed(1 << 30);
            it.manifest.kernels[0].bindings[0].bytes = Size::Fixed(1 << 30);
            it.manifest.program = vec![launch(0, vec![slot(0), output()])];
        });
        changed("it is at offset 4", |it| {
            it.manifest.kernels[0].bindings[0].bytes = Size::Fixed(4);
            it.manifest.program = vec![launch(0, vec![at(Buffer::Input(0), 4), output()])];
        });
        changed("maxPerStageDescriptorStorageBuffers", |it| {
            let kernel = &mut it.manifest.kernels[0];
            kernel.bindings.resize(1 << 20, kernel.bindings[0].clone());
            describe(kernel);
            it.manifest.program.clear();
        });
    });
}

#[test]
fn loops_that_lavapipe_cuts_fail_that_call_and_no_other() {
    on_lavapipe(|device| {
        // No one loop is long, but they count together.
        let count = "float count(float n) {
            float sum = 0;
            for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) sum += 1;
            return sum;
        }";
        let mut program = device.load(&map("vulkan1.1", count, "count(x[i])").bundle()).unwrap();
        let last_is = |last| floats(32, |index| if index == 31 { last } else { 1 });
        assert_error(program.run(&[last_is(300)]), ErrorKind::Unavailable, "65,535 iterations");
        assert_eq!(program.run(&[last_is(250)]).unwrap(), [last_is(250 * 250)]);
    });
}

#[test]
fn code_that_is_damaged_or_disagrees_with_the_manifest_never_reaches_the_driver() {
    on_lavapipe(|device| {
        let changed = |words, change: &dyn Fn(&mut Parts)| {
            let mut parts = map("vulkan1.1", "", "x[i]");
            change(&mut parts);
            assert_error(run(device, parts), ErrorKind::Fault, words);
        };
        changed("no compute entry point absent", &|it| shader(it).entry_point = "absent".into());
        changed("has binding 1", &|it| shader(it).slots[1].binding = Some(5));
        for (bytes, words) in
            [(0, "not a SPIR-V"), (101, "not a SPIR-V"), (20, "cut short"), (200, "cut short")]
        {
            changed(words, &|it| it.code.get_mut("unary.spv").unwrap().truncate(bytes));
        }
    });
}
