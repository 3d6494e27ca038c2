//! Bundles of CUDA, HIP and Metal source, and what a device must do with them.

use tosac_runtime::manifest::{Buffer, Condition, Kernel, Size, Step};
use tosac_runtime::{Device, ElementType, ErrorKind, Tensor};

use crate::execution::check_device_with;
use crate::samples::*;
use crate::sizes::size;
use crate::{assert_error, skip};

/// The same sample with source for its code, and beside that a file that no device may compile.
pub fn translate(mut parts: Parts, target: &str, arch: &str) -> Parts {
    let (file, source) = match target {
        "cuda" => ("kernels.cu", include_str!("kernels.cu")),
        "hip" => ("kernels.hip", include_str!("kernels.cu")),
        _ => ("kernels.metal", include_str!("kernels.metal")),
    };
    (parts.manifest.target, parts.manifest.arch) = (target.into(), arch.into());
    parts.manifest.kernels.iter_mut().for_each(|kernel| kernel.file = file.into());
    parts.code = [(file.into(), source.into()), ("model.h".into(), "\n#error".into())].into();
    parts
}

pub fn add_two_in(target: &str, arch: &str) -> Parts {
    translate(add_two(), target, arch)
}

/// Gives `3 * x[31 - i] - 7`, by way of parameters, shared memory and two places in one buffer.
fn reverse() -> Parts {
    let steps =
        vec![copy(input(), slot(2)), launch(2, vec![slot(2), slot(1)]), copy(slot(1), output())];
    let mut parts = with_program(steps);
    let add = parts.manifest.kernels[0].clone();
    parts.manifest.kernels.push(Kernel {
        name: "reverse".into(),
        shared_bytes: BYTES as u32 + 4,
        bindings: add.bindings[1..].to_vec(),
        parameters: ["31", "3", "-7"].map(|text| text.parse().unwrap()).into(),
        ..add
    });
    parts
}

/// Each of an even number of rounds reverses the tensor, and adds 1 and the round's number. If it
/// `waits`, the host reads from the device before each round.
pub fn add_round_numbers(rounds: u32, waits: bool) -> Parts {
    let read = Step::Read { from: input(), element: ElementType::I8, register: 1 };
    let rounds = Step::While {
        kind: Default::default(),
        counter: Some(0),
        before: waits.then_some(read).into_iter().collect(),
        condition: Condition::NotNegative(size(&format!("{rounds} - 1 - r0"))),
        body: vec![
            launch(2, vec![output(), slot(0)]),
            add_one(slot(0), slot(1)),
            copy(slot(1), output()),
        ],
    };
    let mut parts = reverse();
    parts.manifest.kernels[2].parameters = ["31", "1", "r0"].map(size).into();
    parts.manifest.program = vec![copy(input(), output()), rounds];
    parts
}

/// Copies the input in two pieces, neither of them whole words.
pub fn odd_copies() -> Parts {
    let piece = |offset, bytes| Step::Copy {
        from: at(Buffer::Input(0), offset),
        to: at(Buffer::Output(0), offset),
        bytes: Size::Fixed(bytes),
    };
    with_program(vec![piece(0, 7), piece(7, BYTES - 7)])
}

pub fn check_source(device: &Device, target: &str, arch: &str) {
    let bundle = |parts| translate(parts, target, arch).bundle();
    check_device_with(device, &bundle);

    let run = |parts| device.load(&bundle(parts)).unwrap().run(&[counting_from(0.)]).unwrap();
    let reversed: Vec<f32> = (0..LENGTH).rev().map(|i| 3. * i as f32 - 7.).collect();
    assert_eq!(run(reverse()), [Tensor::from_slice(&[LENGTH], &reversed).unwrap()]);
    assert_eq!(run(odd_copies()), [counting_from(0.)]);

    // Where there are graphs, later calls and rounds replay one, with new inputs and parameters.
    for waits in [false, true] {
        let mut program = device.load(&bundle(add_round_numbers(10, waits))).unwrap();
        for start in [0., 3., 8.] {
            assert_eq!(program.run(&[counting_from(start)]).unwrap(), [counting_from(start + 55.)]);
        }
    }

    let mut broken = add_two_in(target, arch);
    let file = broken.manifest.kernels[0].file.clone();
    broken.code.get_mut(&file).unwrap().extend(b"no_such_type x;");
    let result = device.load(&broken.bundle());
    assert_error(result, ErrorKind::Fault, "no_such_type");

    let mut misnamed = add_two_in(target, arch);
    misnamed.manifest.kernels[1].name = "absent".into();
    let words = format!("{file}: kernel absent");
    assert_error(device.load(&misnamed.bundle()), ErrorKind::Fault, &words);

    let mut greedy = add_two_in(target, arch);
    greedy.manifest.kernels[0].shared_bytes = 1 << 20;
    assert_error(device.load(&greedy.bundle()), ErrorKind::Unavailable, "needs 1048576 bytes");
}

#[test]
fn cuda_source_runs_on_an_nvidia_gpu_here() {
    let usable = |gpu: Device| gpu.load(&add_two_in("cuda", "sm_75").bundle()).map(|_| gpu);
    match Device::cuda(0).and_then(usable) {
        Err(error) if error.kind() == ErrorKind::Unavailable => skip(error),
        gpu => check_source(&gpu.unwrap(), "cuda", "sm_75"),
    }
}

#[test]
fn hip_source_runs_on_an_amd_gpu_here() {
    Device::hip(0).map_or_else(skip, |gpu| check_source(&gpu, "hip", gpu.arch().unwrap()));
}

#[test]
fn metal_source_runs_on_an_apple_gpu_here() {
    Device::metal(0).map_or_else(skip, |gpu| check_source(&gpu, "metal", "apple7"));
}

#[test]
fn a_missing_metal_gpu_is_an_error() {
    assert_error(Device::metal(99), ErrorKind::Unavailable, "no Metal GPU is available");
}
