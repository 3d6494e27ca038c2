//! The kernel layer: Hopper's TMA, its barriers in shared memory, and `wgmma`.
//!
//! They are inline PTX, which ties the accumulators to the waits for them. A *panel* is 64 lines
//! of 64 16-bit floats, with the 128-byte swizzle.

use super::kernel::{INDEX, Kernel};
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, Scalar, ScalarOp};
use crate::graph::size::Size;
use crate::layout::COLUMN;
use crate::layout::atom::{Atom, Shape};
use crate::mlir::{Ty, Value};
use crate::plan::operand::TensorMap;

/// A kernel's attribute that lists its tensor maps, and the mark of the value that stands for one.
pub const TENSOR_MAPS: &str = "tosac.tensor_maps";
pub const TENSOR_MAP: &str = "tosac.tensor_map";

pub const PANEL_SIDE: i64 = 64;
const PANEL_BYTES: i64 = 2 * PANEL_SIDE * PANEL_SIDE;

pub const WARP: i64 = 32;

/// Every address in shared memory is below this.
pub const ADDRESSES: i64 = 1 << 18;

/// The panels of an operand for one K step, which start at an address in shared memory.
pub struct Panels {
    pub start: Index,
    /// The axis along which their lines run.
    pub along: usize,
}

impl<'c> Kernel<'_, 'c> {
    fn ptx(
        &self,
        text: &str,
        constraints: &str,
        operands: &[Value<'c>],
        results: usize,
    ) -> Vec<Value<'c>> {
        let b = self.b;
        let constraints = [constraints, "~{memory}"].join(",");
        let op = (b.op("llvm.inline_asm").operands(operands))
            .attr("asm_string", b.string(text))
            .attr("constraints", b.string(constraints.trim_start_matches(',')))
            .attr("has_side_effects", b.unit());
        if results == 0 {
            op.finish();
            return Vec::new();
        }
        let all = op.value(Ty::Struct(Element::F32, results as _));
        let field = |i: i64| {
            let field = b.op("llvm.extractvalue").operands(&[all]);
            field.attr("position", b.i64_array(&[i])).value(Element::F32)
        };
        (0..results as i64).map(field).collect()
    }

    fn ptx_on(&mut self, text: &str, indices: &[&Index]) {
        let operands: Vec<Value> = indices.iter().map(|index| self.index(index)).collect();
        self.ptx(text, &vec!["r"; operands.len()].join(","), &operands, 0);
    }

    pub fn shared_address(&mut self, buffer: Buffer<'c>) -> Value<'c> {
        let pointer =
            self.b.op("memref.extract_aligned_pointer_as_index").operands(&[buffer.value]);
        let address = self.b.op("arith.index_cast").operands(&[pointer.value(Ty::Index)]);
        address.value(INDEX)
    }

    /// Declares a map, which the host encodes for each launch.
    pub fn tensor_map(&mut self, map: &TensorMap) -> Value<'c> {
        let (b, buffer) = (self.b, self.binding(map.tensor, 1, false));
        let binding = self.bindings.iter().position(|known| known.buffer.value == buffer.value);
        let sizes =
            |sizes: &[Size]| b.list(&sizes.iter().map(|&it| b.size_attr(it)).collect::<Vec<_>>());
        self.tensor_maps.push(b.dictionary(&[
            ("binding", b.int(INDEX, binding.unwrap_or_default() as i64)),
            ("offset", b.int(Element::I64, map.offset)),
            ("sizes", sizes(&map.sizes)),
            ("strides", sizes(&map.strides)),
            ("box", b.i64_array(&[PANEL_SIDE, PANEL_SIDE, 1])),
        ]));
        self.function.set_attr(TENSOR_MAPS, b.list(&self.tensor_maps));
        let number = b.int(INDEX, self.tensor_maps.len() as i64 - 1);
        // It stands for an argument to come, and must not be folded meanwhile.
        (b.op("llvm.inline_asm").attr(TENSOR_MAP, number))
            .attr("asm_string", b.string(""))
            .attr("constraints", b.string("=l"))
            .attr("has_side_effects", b.unit())
            .value(Ty::Pointer)
    }

    /// A phase of the barrier at `address` ends after so many `arrivals`.
    pub fn start_barrier(&mut self, address: &Index, arrivals: i64) {
        self.ptx_on(&format!("mbarrier.init.shared.b64 [$0], {arrivals};"), &[address]);
    }

    /// Lets TMA see the barriers that this thread has started.
    pub fn publish_barriers(&mut self) {
        self.ptx_on("fence.mbarrier_init.release.cluster;", &[]);
    }

    /// Waits for the end of a phase. That before the first has ended.
    pub fn await_phase(&mut self, barrier: &Index, phase: &Index) {
        let text = "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [$0], $1;\n\
                    @!done bra again; }";
        self.ptx_on(text, &[barrier, &phase.remainder(2)]);
    }

    pub fn arrive(&mut self, barrier: &Index) {
        self.ptx_on("mbarrier.arrive.shared.b64 _, [$0];", &[barrier]);
    }

    /// Arrives, and keeps the phase open until copies have brought so many bytes.
    pub fn expect_bytes(&mut self, barrier: &Index, bytes: i64) {
        self.ptx_on(&format!("mbarrier.arrive.expect_tx.shared.b64 _, [$0], {bytes};"), &[barrier]);
    }

    /// Starts copying the panel `at` these coordinates. What lies outside the matrix is zero.
    pub fn copy_panel(&mut self, to: &Index, map: Value<'c>, at: [&Index; 3], barrier: &Index) {
        let text = "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes \
                    [$0], [$5, {$1, $2, $3}], [$4];";
        let numbers = [to, at[0], at[1], at[2], barrier].map(|index| self.index(index));
        self.ptx(text, "r,r,r,r,r,l", &[&numbers[..], &[map]].concat(), 0);
    }

    /// Of the part that starts at this K.
    fn descriptor(&mut self, panels: &Panels, depth: i64) -> Value<'c> {
        const SWIZZLE_128: i64 = 1 << 62;
        let step = if panels.along == COLUMN { 2 } else { 2 * PANEL_SIDE };
        // In units of 16 bytes: where it starts, the next panel, and the next eight lines.
        let rest = (depth * step / 16) | (PANEL_BYTES / 16) << 16 | (1024 / 16) << 32 | SWIZZLE_128;
        let start = self.index(&panels.start.quotient(16));
        let parts = [
            self.apply(ScalarOp::ExtUI, &[start], Element::I64),
            self.scalar(Scalar::int(Element::I64, rest)),
        ];
        self.apply(ScalarOp::AddI, &parts, Element::I64)
    }

    /// A warpgroup starts adding the product of a panel and a row of panels to `sums`, and waits for
    /// the product before it. Only this and [`Kernel::await_wgmma`] may touch them meanwhile.
    pub fn wgmma(
        &mut self,
        atom: &Atom,
        element: Element,
        operands: [Panels; 2],
        sums: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let (count, mut descriptors) = (sums.len(), Vec::new());
        let Shape { m, n, k } =
            Shape { n: atom.shape.n * (count / atom.c.len()) as i64, ..atom.shape };
        let registers = (0..count).map(|i| format!("${i}")).collect::<Vec<_>>().join(", ");
        let [turn_a, turn_b] = operands.each_ref().map(|panels| u8::from(panels.along != COLUMN));
        let mut text = String::from("wgmma.fence.sync.aligned;\n");
        for depth in (0..atom.block.k).step_by(k as usize) {
            let a = 2 * count + descriptors.len();
            descriptors.extend(operands.each_ref().map(|panels| self.descriptor(panels, depth)));
            text += &format!(
                "wgmma.mma_async.sync.aligned.m{m}n{n}k{k}.f32.{element}.{element} \
                 {{{registers}}}, ${a}, ${}, 1, 1, 1, {turn_a}, {turn_b};\n",
                a + 1
            );
        }
        text += "wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 1;";
        let constraints = tied(count) + &",l".repeat(descriptors.len());
        self.ptx(&text, &constraints, &[sums, &descriptors].concat(), count)
    }

    pub fn await_wgmma(&mut self, sums: &[Value<'c>]) -> Vec<Value<'c>> {
        self.ptx("wgmma.wait_group.sync.aligned 0;", &tied(sums.len()), sums, sums.len())
    }
}

/// The constraints of so many f32 results, each in the register of an operand.
fn tied(count: usize) -> String {
    "=f,".repeat(count) + &(0..count).map(|i| i.to_string()).collect::<Vec<_>>().join(",")
}
