//! Programs give the right results.

use std::process::Command;

use tosac_runtime::manifest::{Buffer, Size, Step};
use tosac_runtime::{Device, Tensor};

use super::shaders::*;
use super::{Lavapipe, counts, newer_prefix, on_lavapipe, with_vulkan};
use crate::execution::check_device_with;
use crate::samples::*;
use crate::skip;

fn run(device: &Device, parts: Parts) -> Tensor {
    device.load(&parts.bundle()).unwrap().run(&[counting_from(0.)]).unwrap().remove(0)
}

fn check_host_programs(device: &Device) {
    check_device_with(device, &|parts| in_spirv(parts).bundle());
    assert_eq!(run(device, in_spirv(crate::source::odd_copies())), counting_from(0.));
}

#[test]
fn host_programs_run_on_lavapipe() {
    on_lavapipe(|device| {
        assert!(device.is_simulated() && device.runs("spirv", "vulkan1.1"));
        assert!(!device.runs("spirv", "vulkan1.3-coop16") && !device.runs("ptx", "sm_80"));
        check_host_programs(device);
    });
}

#[test]
fn host_programs_run_on_the_newer_lavapipe_which_also_has_matrices() {
    with_vulkan(Lavapipe::Newer, &[("LP_NATIVE_VECTOR_WIDTH", "256")], || {
        let device = Device::vulkan(0).unwrap();
        assert_eq!(device.arch(), Some("vulkan1.2"));
        assert!(device.runs("spirv", "vulkan1.3-coop8"));
        check_host_programs(&device);

        let extension = "#extension GL_KHR_shader_subgroup_shuffle : require";
        let mut parts = map("vulkan1.3-coop8", extension, "subgroupShuffle(x[i], 7)");
        shader(&mut parts).subgroup_size = Some(8);
        assert_eq!(run(&device, parts), floats(32, |i| i | 7));

        let assembled = Command::new(newer_prefix().join("bin/spirv-as"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runtime/vulkan/matrices.spvasm"))
            .args(["--target-env", "vulkan1.3", "-o", "-"])
            .output()
            .unwrap();
        assert!(assembled.status.success(), "{assembled:?}");
        let mut parts = unary("vulkan1.3-coop8", "64", "void main() {}");
        parts.code.insert("unary.spv".into(), assembled.stdout);
        parts.manifest.kernels[0].workgroup_size[0] = 8;
        parts.manifest.program = vec![launch(0, vec![input(), output()])];
        shader(&mut parts).subgroup_size = Some(8);
        let mut program = device.load(&parts.bundle()).unwrap();
        assert_eq!(program.run(&[floats(64, |i| i)]).unwrap(), [floats(64, |i| i + 16)]);
    });
}

#[test]
fn host_programs_run_on_a_vulkan_gpu_here() {
    match Device::vulkan(0) {
        Ok(device) if device.is_simulated() => skip(format_args!("{device} is not a GPU")),
        device => device.map_or_else(skip, |gpu| check_host_programs(&gpu)),
    }
}

#[test]
fn a_tensor_beyond_the_buffer_range_is_reached_by_its_address() {
    // Each thread takes the last float of its 32nd of the input.
    let source = "#extension GL_EXT_buffer_reference : require
        layout(local_size_x = 32) in;
        layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer X { float x[]; };
        layout(std430, binding = 1) writeonly buffer Y { float y[]; };
        layout(std140, binding = 2) uniform Block { X far; int step; };
        void main() { int i = int(gl_GlobalInvocationID.x); y[i] = far.x[(i + 1) * step - 1]; }";
    on_lavapipe(|device| {
        let step = (1 << 20) + 1;
        let mut parts = unary("vulkan1.2", "32", source);
        parts.manifest.inputs[0].shape = vec![size("arg0[0]")];
        parts.manifest.kernels[0].bindings[0].bytes = size("4 * arg0[0]");
        parts.manifest.kernels[0].parameters = vec![size("floordiv(arg0[0], 32)")];
        shader(&mut parts).slots[0].binding = None;
        shader(&mut parts).parameter_block = Some(named("block", 2));
        let mut program = device.load(&parts.bundle()).unwrap();
        for step in [1, step] {
            let mut bytes = vec![0; 4 * 32 * step];
            for i in 0..32 {
                bytes[4 * ((i + 1) * step - 1)..][..4].copy_from_slice(&(i as f32).to_le_bytes());
            }
            let big = Tensor::new(tosac_runtime::ElementType::F32, vec![32 * step as u64], bytes);
            assert_eq!(program.run(&[big.unwrap()]).unwrap(), [counting_from(0.)]);
        }
    });
}

#[test]
fn a_workspace_may_be_bigger_than_the_buffer_range() {
    on_lavapipe(|device| {
        let far = at(Buffer::Workspace, 200 << 20);
        let mut parts = with_program(vec![add_one(input(), far.clone()), add_one(far, output())]);
        parts.manifest.workspace_bytes = Size::Fixed(201 << 20);
        assert_eq!(run(device, in_spirv(parts)), counting_from(2.));
    });
}

#[test]
fn tensors_pass_whole_through_staging_buffers_that_are_smaller() {
    on_lavapipe(|device| {
        let mut parts = in_spirv(nothing());
        let bytes: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(80_001);
        let length = bytes.len() as u64;
        let tensors = [Tensor::new(tosac_runtime::ElementType::I8, vec![length], bytes).unwrap()];
        parts.manifest.inputs = vec![tensors[0].ty()];
        parts.manifest.outputs = vec![tensors[0].ty()];
        parts.manifest.program =
            vec![Step::Copy { from: input(), to: output(), bytes: Size::Fixed(length) }];
        assert!(device.load(&parts.bundle()).unwrap().run(&tensors).unwrap() == tensors);
    });
}

#[test]
fn thousands_of_weights_share_a_few_allocations() {
    on_lavapipe(|device| {
        let last = at(Buffer::Weight(4999), 0);
        let mut parts = with_program(vec![launch(0, vec![input(), last, output()])]);
        parts.manifest.weights = (0..5000).map(|index| format!("w{index}")).collect();
        parts.weights = (0..5000).map(|index| floats(32, |_| index)).collect();
        let mut program = device.load(&in_spirv(parts).bundle()).unwrap();
        assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(4999.)]);
        assert!(counts().live_allocations <= 4, "{:?}", counts());
    });
}

#[test]
fn programs_on_one_device_run_from_several_threads() {
    on_lavapipe(|device| {
        let bundle = in_spirv(count_to_ten()).bundle();
        let mut programs: Vec<_> = (0..3).map(|_| device.load(&bundle).unwrap()).collect();
        std::thread::scope(|scope| {
            for program in &mut programs {
                scope.spawn(|| {
                    assert_eq!(program.run(&[counting_from(-40.)]).unwrap(), [counting_from(10.)]);
                });
            }
        });
    });
}

#[test]
fn a_stored_bundle_of_format_1_runs() {
    on_lavapipe(|device| {
        crate::format_1::check_stored_bundle(device, "spirv");
        let choice = tosac_runtime::DeviceChoice::from(device.clone());
        assert_eq!((choice.target(), choice.arch("spirv")), ("spirv", Some("vulkan1.2".into())));
    });
}
