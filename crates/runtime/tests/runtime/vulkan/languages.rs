//! Bundles of WGSL, GLSL and HLSL.

use tosac_runtime::{Bundle, Device, ErrorKind};

use super::shaders::*;
use super::{Lavapipe, on_lavapipe, with_vulkan};
use crate::assert_error;
use crate::samples::*;

const WGSL: &str = "
    struct Block { times: i32, plus: i32 }
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @group(0) @binding(2) var<uniform> block: Block;
    @compute @workgroup_size(32)
    fn scale(@builtin(global_invocation_id) id: vec3<u32>) {
        y[id.x] = x[id.x] * f32(block.times) + f32(block.plus);
    }";

const GLSL: &str = "#version 450 core
    layout(local_size_x = 32) in;
    layout(std430, binding = 0) readonly buffer X { float x[]; };
    layout(std430, binding = 1) buffer Y { float y[]; };
    layout(std140, binding = 2) uniform Block { int times; int plus; };
    void main() { uint i = gl_GlobalInvocationID.x; y[i] = x[i] * float(times) + float(plus); }";

const HLSL: &str = "
    struct Block { int times; int plus; };
    ByteAddressBuffer x : register(t0);
    RWByteAddressBuffer y : register(u1);
    cbuffer block : register(b2) { Block block; }
    [numthreads(32, 1, 1)]
    void scale(uint3 id : SV_DispatchThreadID) {
        y.Store(id.x * 4, asuint(asfloat(x.Load(id.x * 4)) * float(block.times) + float(block.plus)));
    }";

/// `3 * x + 7`.
fn bundle(target: &str, source: &str) -> Bundle {
    let mut parts = with_program(Vec::new());
    parts.manifest.kernels.truncate(1);
    parts.manifest.program = vec![launch(0, vec![input(), output()])];
    (parts.manifest.target, parts.manifest.arch) = (target.into(), "vulkan1.1".into());
    let kernel = &mut parts.manifest.kernels[0];
    kernel.bindings.remove(0);
    kernel.parameters = vec![size("3"), size("7")];
    describe(kernel);
    kernel.file = format!("scale.{target}");
    parts.code = [(kernel.file.clone(), source.into())].into();
    shader(&mut parts).entry_point = if target == "glsl" { "main" } else { "scale" }.into();
    shader(&mut parts).parameter_block = Some(named("block", 2));
    parts.bundle()
}

fn check_language(target: &str, source: &str) {
    on_lavapipe(|device| {
        let mut program = device.load(&bundle(target, source)).unwrap();
        assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [floats(32, |i| 3 * i + 7)]);
        let broken = bundle(target, &source.replace("plus)", "no_such_name)"));
        assert_error(device.load(&broken), ErrorKind::Fault, "no_such_name");
    });
}

#[test]
fn wgsl_runs_if_the_feature_is_on() {
    if cfg!(feature = "wgsl") {
        return check_language("wgsl", WGSL);
    }
    on_lavapipe(|device| {
        assert_error(device.load(&bundle("wgsl", WGSL)), ErrorKind::Unavailable, "feature `wgsl`");
    });
}

#[test]
fn glsl_runs() {
    check_language("glsl", GLSL);
}

#[test]
fn hlsl_runs() {
    check_language("hlsl", HLSL);
}

#[test]
fn a_missing_glslang_is_named() {
    with_vulkan(Lavapipe::System, &[("PATH", "/nonexistent")], || {
        let result = Device::vulkan(0).unwrap().load(&bundle("glsl", GLSL));
        assert_error(result, ErrorKind::Unavailable, "need glslangValidator on PATH");
    });
}
