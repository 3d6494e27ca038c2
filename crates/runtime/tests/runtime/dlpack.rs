//! Calls with DLPack's tensors in host memory. `streams.rs` has those on a GPU.

use std::ptr::null_mut;

use tosac_runtime::ElementType::{self, *};
use tosac_runtime::dlpack::{self, DLDataType, DLDevice, DLTensor};
use tosac_runtime::manifest::{Buffer, Step, TensorType};
use tosac_runtime::{Bundle, Device, Error, ErrorKind, Program, Tensor};

use crate::assert_error;
use crate::samples::*;
use crate::sizes::size;

/// Gives back its input, which has three dimensions of any size.
pub fn passing(element: ElementType) -> Parts {
    let shape = ["arg0[0]", "arg0[1]", "arg0[2]"].map(size).into();
    let bytes = size(&format!("{} * arg0[0] * arg0[1] * arg0[2]", element.bytes()));
    let mut parts = nothing();
    parts.manifest.inputs = vec![TensorType { element, shape }];
    parts.manifest.outputs = parts.manifest.inputs.clone();
    parts.manifest.program = vec![Step::Copy { from: input(), to: output(), bytes }];
    parts
}

/// A tensor somewhere in `memory`.
#[derive(Clone, Debug)]
pub struct Strided {
    pub element: ElementType,
    pub shape: [i64; 3],
    pub strides: [i64; 3],
    pub offset: u64,
    pub memory: Vec<u8>,
}

impl Strided {
    pub fn dense(element: ElementType, shape: [u64; 3]) -> Self {
        let memory = vec![0; shape.iter().product::<u64>() as usize * element.bytes()];
        let shape = shape.map(|size| size as i64);
        Self { element, shape, strides: [shape[1] * shape[2], shape[2], 1], offset: 0, memory }
    }

    /// With its axes in any order, turned round, padded, and if it `may_repeat` broadcast.
    fn random(draw: &mut Draw, element: ElementType, shape: [i64; 3], may_repeat: bool) -> Self {
        let (mut strides, mut step, mut first) = ([0; 3], 1, 0);
        for axis in [[2, 1, 0], [2, 1, 0], [0, 1, 2], [1, 2, 0], [2, 0, 1]][draw.below(5)] {
            let kind = draw.below(8);
            step += i64::from(kind == 0);
            strides[axis] = match kind {
                1 => -step,
                2 if may_repeat => 0,
                _ => step,
            };
            first -= strides[axis].min(0) * (shape[axis] - 1);
            step *= shape[axis];
        }
        let (bytes, skipped) = (element.bytes() as i64, [0, 0, 16, 4, 1][draw.below(5)]);
        let memory = (0..step * bytes + skipped + 3).map(|_| (draw.below(4) * 85) as u8).collect();
        Self { element, shape, strides, offset: (first * bytes + skipped) as u64, memory }
    }

    /// Where its bytes are in `memory`, in row-major order.
    fn places(&self) -> impl Iterator<Item = usize> {
        let ([_, rows, columns], bytes) = (self.shape, self.element.bytes() as i64);
        (0..self.shape.iter().product::<i64>() * bytes).map(move |byte| {
            let index = byte / bytes;
            let steps = [index / columns / rows, index / columns % rows, index % columns];
            let element: i64 = steps.iter().zip(self.strides).map(|(i, stride)| i * stride).sum();
            (self.offset as i64 + element * bytes + byte % bytes) as usize
        })
    }

    pub fn on_host(&mut self) -> DLTensor {
        DLTensor {
            data: self.memory.as_mut_ptr().cast(),
            device: DLDevice::HOST,
            ndim: 3,
            dtype: self.element.into(),
            shape: self.shape.as_mut_ptr(),
            strides: self.strides.as_mut_ptr(),
            byte_offset: self.offset,
        }
    }
}

/// Seeded random numbers.
struct Draw(u64);

impl Draw {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

pub fn call(program: &mut Program, inputs: &[DLTensor], outputs: &[DLTensor]) -> Result<(), Error> {
    // SAFETY: the tests describe live memory, or else something that must be refused unread.
    unsafe { dlpack::call(program, inputs, outputs, 0) }
}

pub fn call_on_host(program: &mut Program, from: &mut Strided, to: &mut Strided) {
    call(program, &[from.on_host()], &[to.on_host()]).unwrap();
}

/// `pass` must move each element to its place, and touch nothing between them.
pub fn check_layouts(
    device: &Device,
    bundle: &dyn Fn(Parts) -> Bundle,
    mut pass: impl FnMut(&mut Program, &mut Strided, &mut Strided),
) {
    let draw = &mut Draw(1);
    for element in [I1, Ui8, Bf16, F32, I64] {
        let mut program = device.load(&bundle(passing(element))).unwrap();
        for _ in 0..30 {
            let shape = [(); 3].map(|()| 1 + draw.below(4) as i64);
            let [mut from, mut to] =
                [true, false].map(|may| Strided::random(draw, element, shape, may));
            let (case, mut wanted) = (format!("{from:?} to {to:?}"), to.memory.clone());
            for (source, target) in from.places().zip(to.places()) {
                wanted[target] = from.memory[source].min(if element == I1 { 1 } else { 255 });
            }
            pass(&mut program, &mut from, &mut to);
            assert_eq!(to.memory, wanted, "{case}");
        }
    }
}

fn on_sim(parts: Parts) -> Program {
    Device::sim().load(&parts.bundle()).unwrap()
}

#[test]
fn an_i48_must_be_in_range() {
    let mut program = on_sim(passing(I48));
    let limit = 1i64 << 47;
    for (value, fits) in [(limit - 1, true), (-limit, true), (limit, false), (-limit - 1, false)] {
        let [mut from, mut to] = [(); 2].map(|()| Strided::dense(I48, [1, 1, 2]));
        from.memory[8..].copy_from_slice(&value.to_le_bytes());
        let owned = program.run(&[Tensor::new(I48, vec![1, 1, 2], from.memory.clone()).unwrap()]);
        let borrowed = call(&mut program, &[from.on_host()], &[to.on_host()]);
        for result in [owned.map(|it| it[0].bytes().to_vec()), borrowed.map(|()| to.memory)] {
            if fits {
                assert_eq!(result.unwrap(), from.memory);
            } else {
                let words = format!("input 0 holds {value}, which does not fit an i48");
                assert_error(result, ErrorKind::Tensor, &words);
            }
        }
    }
}

#[test]
fn each_wrong_argument_is_named_and_harms_nothing() {
    let mut program = on_sim(passing(F32));
    let [mut from, mut to] = [(); 2].map(|()| Strided::dense(F32, [1, 2, 3]));
    from.memory.fill(7);
    let good = [from.on_host(), to.on_host()];
    let list = |numbers: [i64; 3]| Box::leak(Box::new(numbers)).as_mut_ptr();
    let dtype = |code, bits, lanes| DLDataType { code, bits, lanes };
    let device = |device_type| DLDevice { device_type, device_id: 1 };
    for (side, name) in ["input 0", "output 0"].into_iter().enumerate() {
        let it = good[side];
        for (wrong, words) in [
            (
                DLTensor { data: null_mut(), byte_offset: 64, ..it },
                "has a null pointer for its data",
            ),
            (DLTensor { shape: null_mut(), ..it }, "has a null pointer for its shape"),
            (DLTensor { ndim: -1, ..it }, "has -1 dimensions"),
            (DLTensor { ndim: 1 << 30, ..it }, "has 1073741824 dimensions"),
            (DLTensor { ndim: 2, ..it }, "is tensor<1x2xf32>, but @main"),
            (DLTensor { dtype: F64.into(), ..it }, "is tensor<1x2x3xf64>, but @main"),
            (DLTensor { dtype: dtype(5, 64, 1), ..it }, "has elements of complex64, but must be"),
            (DLTensor { dtype: dtype(2, 32, 4), ..it }, "has elements of DLPack's type 2"),
            (DLTensor { device: device(2), ..it }, "is on cuda:1, but the program is on sim"),
            (DLTensor { device: device(8), ..it }, "is on a device of DLPack's type 8"),
            (DLTensor { shape: list([1, -2, 3]), ..it }, "has a negative size"),
            (DLTensor { shape: list([1 << 31, 1 << 31, 4]), ..it }, "is tensor<2147483648x"),
            (
                DLTensor { strides: list([0, i64::MAX / 2, 1]), ..it },
                "is tensor<1x2x3xf32>, and its",
            ),
            (DLTensor { strides: list([0, -1 << 60, 1]), ..it }, "is tensor<1x2x3xf32>, and its"),
            (DLTensor { byte_offset: u64::MAX, ..it }, "is tensor<1x2x3xf32>, and its"),
        ] {
            let mut both = good;
            both[side] = wrong;
            let words = format!("{name} {words}");
            assert_error(call(&mut program, &both[..1], &both[1..]), ErrorKind::Tensor, &words);
        }
    }
    let words = "takes 1 input, not 2";
    assert_error(call(&mut program, &good, &good[1..]), ErrorKind::Tensor, words);
    let words = "gives 1 output (tensor<1x2x3xf32>), not 0";
    assert_error(call(&mut program, &good[..1], &[]), ErrorKind::Tensor, words);
    // SAFETY: the input is live.
    let allocated = unsafe { dlpack::call_allocating(&mut program, &good[..1], 0) };
    assert_error(allocated, ErrorKind::Unavailable, "sim has no streams");
    assert_eq!(to.memory, [0; 24]);
    call_on_host(&mut program, &mut from, &mut to);
    assert_eq!(to.memory, [7; 24]);
}

#[test]
fn output_types_follow_from_the_shapes_alone() {
    let manifest = passing(I48).manifest;
    let mut from = Strided::dense(I64, [4, 1, 3]);
    // SAFETY: the shape is live.
    let types = |tensor| unsafe { dlpack::output_types(&manifest, &[tensor]) };
    let found = types(DLTensor { data: null_mut(), ..from.on_host() });
    assert_eq!(found.unwrap(), [TensorType::fixed(I48, &[4, 1, 3])]);
    from.shape = [1 << 40; 3];
    assert_error(types(from.on_host()), ErrorKind::Tensor, "whose size overflows");
}

#[test]
fn an_empty_tensor_needs_no_data() {
    let mut parts = nothing();
    parts.manifest.inputs = vec![TensorType::fixed(F32, &[2, 0, 3])];
    parts.manifest.outputs = parts.manifest.inputs.clone();
    let mut empty = Strided::dense(F32, [2, 0, 3]);
    let tensors = [DLTensor { data: null_mut(), ..empty.on_host() }];
    call(&mut on_sim(parts), &tensors, &tensors).unwrap();
}

#[test]
fn outputs_may_interleave_and_cover_an_input_but_not_each_other() {
    let mut parts = passing(Ui8);
    parts.manifest.outputs.extend(parts.manifest.inputs.clone());
    let bytes = size("arg0[0] * arg0[1] * arg0[2]");
    parts.manifest.program.push(Step::Copy { from: input(), to: at(Buffer::Output(1), 0), bytes });
    let mut program = on_sim(parts);
    let mut run = |mut strides: [[i64; 3]; 2], offset| {
        let mut all = Strided { memory: (1..=16).collect(), ..Strided::dense(Ui8, [1, 2, 3]) };
        let from = all.on_host();
        let [first, second] =
            strides.each_mut().map(|it| DLTensor { strides: it.as_mut_ptr(), ..from });
        call(&mut program, &[from], &[first, DLTensor { byte_offset: offset, ..second }])
            .map(|()| all.memory[..12].to_vec())
    };
    assert_eq!(run([[0, 6, 1]; 2], 3).unwrap(), [1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6]);
    assert_eq!(run([[0, 6, 2]; 2], 1).unwrap(), [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]);
    // Neither axis steps over the other, and yet no two elements meet.
    assert_eq!(run([[0, 3, 2], [0, 3, 1]], 8).unwrap(), [1, 2, 2, 4, 3, 5, 7, 6, 1, 2, 3, 4]);
    for (strides, offset) in [([0, 3, 1], 5), ([0, 6, 1], 2), ([0, 8, 2], 4)] {
        assert_error(run([strides; 2], offset), ErrorKind::Tensor, "output 1 overlaps output 0");
    }
    for strides in [[0, 0, 1], [0, 2, 1], [0, 4, 2]] {
        assert_error(run([strides, [0, 3, 1]], 10), ErrorKind::Tensor, "output 0 has strides");
    }
}
