//! Specialization constants.

use tosac_runtime::manifest::{Constant, ConstantMeaning};
use tosac_runtime::{Device, ElementType, ErrorKind, Program};

use super::shaders::*;
use super::{counts, on_lavapipe};
use crate::assert_error;
use crate::samples::*;

/// Reverses its input, and adds a thousand times the workgroup's size.
fn specialized(length: &str) -> Parts {
    let source = format!(
        "layout(local_size_x = 32, local_size_x_id = 0) in; {X_AND_Y}
        layout(constant_id = 7) const int n = 1;
        void main() {{
            int i = int(gl_GlobalInvocationID.x);
            if (i < n) y[i] = x[n - 1 - i] + float(1000 * gl_WorkGroupSize.x);
        }}"
    );
    let constant = |id, name: &str, default, meaning| Constant {
        id,
        name: name.into(),
        element: ElementType::I32,
        default,
        meaning,
    };
    let mut parts = unary("vulkan1.1", length, &source);
    shader(&mut parts).constants = vec![
        constant(0, "threads", 32, ConstantMeaning::WorkgroupSize),
        constant(7, "length", 1, ConstantMeaning::Size(size("arg0[0]"))),
    ];
    parts
}

#[track_caller]
fn expect(program: &mut Program, n: u32, threads: u32) {
    let wanted = floats(n, |i| n - 1 - i + 1000 * threads);
    assert_eq!(program.run(&[floats(n, |i| i)]).unwrap(), [wanted]);
}

#[test]
fn a_workgroup_size_is_set_by_name_or_id_and_the_grid_follows() {
    on_lavapipe(|device| {
        let mut program = device.load(&specialized("100").bundle()).unwrap();
        expect(&mut program, 100, 32);
        for (key, threads) in [("threads", 7), ("0", 256), ("threads", 1)] {
            program.set_constant(key, threads).unwrap();
            expect(&mut program, 100, threads as u32);
        }
    });
}

#[test]
fn sizes_come_from_the_call_and_their_latest_pipelines_are_kept() {
    on_lavapipe(|device| {
        let mut program = device.load(&specialized("arg0[0]").bundle()).unwrap();
        for n in [90, 3, 90, 3, 90] {
            expect(&mut program, n, 32);
        }
        assert_eq!(counts().pipelines_built, 2);
        for n in 10..30 {
            expect(&mut program, n, 32);
            expect(&mut program, 90, 32);
        }
        assert_eq!((counts().pipelines_built, counts().live_pipelines), (22, 8));
    });
}

#[test]
fn a_wrong_name_type_or_value_is_an_error_and_changes_nothing() {
    let wrong = |result, words| assert_error(result, ErrorKind::Constant, words);
    on_lavapipe(|device| {
        let mut program = device.load(&specialized("100").bundle()).unwrap();
        wrong(program.set_constant("3", 1), "no constant 3; @main has threads (0), length (7)");
        wrong(program.set_constant("threads", 8f32), "threads is an i32, not an f32");
        wrong(program.set_constant("threads", 0), "must be from 1 to 1024, not 0");
        wrong(program.set_constant("threads", 1025), "must be from 1 to 1024, not 1025");
        wrong(program.set_constant("length", 99), "is set to 99, but arg0[0] is 100");
        expect(&mut program, 100, 32);

        let mut program = device.load(&specialized("arg0[0]").bundle()).unwrap();
        wrong(program.set_constant("length", -1), "must be at least 0");
        program.set_constant("length", 5).unwrap();
        wrong(program.run(&[floats(6, |i| i)]).map(drop), "is set to 5, but arg0[0] is 6");
        expect(&mut program, 5, 32);

        let mut program = Device::sim().load(&add_two().bundle()).unwrap();
        wrong(program.set_constant("threads", 1), "@main has none");
    });
}

#[test]
fn a_bundle_whose_shader_is_inconsistent_is_refused() {
    on_lavapipe(|_| {
        let good = specialized("100");
        let refused = |words, change: fn(&mut Parts)| {
            let (manifest, code) = (good.manifest.clone(), good.code.clone());
            let mut parts = Parts { manifest, code, weights: good.weights.clone() };
            change(&mut parts);
            assert_error(parts.join(), ErrorKind::Bundle, words);
        };
        refused("has no `shader`", |it| it.manifest.kernels[0].shader = None);
        refused("is ptx code, but has a `shader`", |it| it.manifest.target = "ptx".into());
        refused("cannot name an entry point", |it| shader(it).entry_point.clear());
        refused("2 bindings, but 1 slots", |it| shader(it).slots.truncate(1));
        refused("two slots have binding 1", |it| shader(it).parameter_block = Some(named("p", 1)));
        refused("no parameter block", |it| shader(it).slots[0].binding = None);
        refused("full subgroups of 64", |it| shader(it).subgroup_size = Some(64));
        refused("two constants have id 0", |it| shader(it).constants[1].id = 0);
        refused("threads has two ids", |it| shader(it).constants[1].name = "threads".into());
        refused("cannot name a constant", |it| shader(it).constants[1].name = "0".into());
        refused("not an i32", |it| shader(it).constants[1].element = ElementType::F32);
        refused("is no i32", |it| shader(it).constants[1].default = 1 << 31);
        refused("must be its 32 threads", |it| shader(it).constants[0].default = 64);
    });
}
