//! The kernel layer: Hopper's TMA, its barriers in shared memory, and `wgmma`.
//!
//! They are inline PTX, which ties the accumulators to the waits for them. A *panel* has lines
//! of 64 16-bit floats, with the 128-byte swizzle.

use itertools::Itertools;

use super::kernel::{INDEX, Kernel};
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::graph::size::Size;
use crate::layout::COLUMN;
use crate::layout::atom::{Atom, Shape};
use crate::mlir::{Ty, Value};
use crate::plan::operand::TensorMap;

/// A kernel's attribute that lists its tensor maps, and the mark of the value that stands for one.
pub const TENSOR_MAPS: &str = "tosac.tensor_maps";
pub const TENSOR_MAP: &str = "tosac.tensor_map";

/// A kernel's attribute that allows programmatic dependent launch.
pub const STARTS_EARLY: &str = "tosac.starts_early";

pub const PANEL_WIDTH: i64 = 64;

pub const WARP: i64 = 32;

/// Every address in shared memory is below this. From bit 24 on it has its workgroup's rank in the cluster.
pub const ADDRESSES: i64 = 1 << 28;

/// The panels of an operand for one K step, which start at an address in shared memory.
pub struct Panels {
    pub start: Index,
    /// The axis along which their lines run.
    pub along: usize,
    /// Of each panel.
    pub lines: i64,
}

impl Panels {
    /// PTX that sets the register `name` to the descriptor of the part that starts at this `depth`. The
    /// `operand` with this number has their start. All is in units of 16 bytes.
    fn descriptor(&self, name: &str, operand: usize, depth: i64) -> String {
        const SWIZZLE_128: i64 = 1 << 30;
        let (line, panel) = (2 * PANEL_WIDTH, 2 * PANEL_WIDTH * self.lines);
        let offset = match self.along {
            COLUMN => depth / PANEL_WIDTH * panel + depth % PANEL_WIDTH * 2,
            _ => depth * line,
        };
        // Where it starts and the next panel; the next eight lines.
        let (low, high) = ((offset / 16) | (panel / 16) << 16, (8 * line / 16) | SWIZZLE_128);
        // The start has 14 bits, and the rank above them would spoil the next field.
        format!(
            "and.b32 low, ${operand}, 16383; add.s32 low, low, {low}; mov.b64 {name}, {{low, {high}}};\n"
        )
    }
}

/// The A of a product.
pub enum Left<'a, 'c> {
    Shared(Panels),
    /// Four for each instruction.
    Registers(&'a [Value<'c>]),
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

    /// Declares a map for panels of so many `lines`, which the host encodes for each launch.
    pub fn tensor_map(&mut self, map: &TensorMap, lines: i64) -> Value<'c> {
        let (b, buffer) = (self.b, self.binding(map.tensor, 1, false));
        let binding = self.bindings.iter().position(|known| known.buffer.value == buffer.value);
        let sizes =
            |sizes: &[Size]| b.list(&sizes.iter().map(|&it| b.size_attr(it)).collect::<Vec<_>>());
        self.tensor_maps.push(b.dictionary(&[
            ("binding", b.int(INDEX, binding.unwrap_or_default() as i64)),
            ("offset", b.int(Element::I64, map.offset)),
            ("sizes", sizes(&map.sizes)),
            ("strides", sizes(&map.strides)),
            ("box", b.i64_array(&[PANEL_WIDTH, lines, 1])),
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

    /// Lets `wgmma` see what this thread has written to shared memory, once a barrier has followed.
    pub fn publish_writes(&mut self) {
        self.ptx_on("fence.proxy.async.shared::cta;", &[]);
    }

    /// A barrier for the first so many `threads` alone.
    pub fn barrier_among(&mut self, threads: i64) {
        self.ptx_on(&format!("bar.sync 1, {threads};"), &[]);
    }

    pub fn warp_barrier(&mut self) {
        self.ptx_on("bar.warp.sync 0xffffffff;", &[]);
    }

    /// Gives each thread of the warpgroup so many registers, `more` or fewer than it was launched with.
    pub fn set_registers(&mut self, count: i64, more: bool) {
        let way = if more { "inc" } else { "dec" };
        self.ptx_on(&format!("setmaxnreg.{way}.sync.aligned.u32 {count};"), &[]);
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

    /// Arrives at the same barrier of the cluster's workgroup with this `rank`.
    pub fn arrive_in(&mut self, rank: &Index, barrier: &Index) {
        let text = "{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, $0, $1;\n\
                    mbarrier.arrive.shared::cluster.b64 _, [theirs]; }";
        self.ptx_on(text, &[barrier, rank]);
    }

    /// Of all threads of the cluster.
    pub fn cluster_barrier(&mut self) {
        self.ptx_on("barrier.cluster.arrive; barrier.cluster.wait;", &[]);
    }

    /// Waits for the kernel before, beside which it may have been started, and lets the next one start.
    pub fn await_earlier_kernel(&mut self) {
        self.function.set_attr(STARTS_EARLY, self.b.unit());
        self.ptx_on("griddepcontrol.wait; griddepcontrol.launch_dependents;", &[]);
    }

    /// Starts copying the panel `at` these coordinates, for the first so many `receivers` of the cluster if
    /// they are several. What lies outside the matrix is zero.
    pub fn copy_panel(
        &mut self,
        (to, receivers): (&Index, i64),
        map: Value<'c>,
        at: [&Index; 3],
        barrier: &Index,
    ) {
        let (multicast, mask) = match receivers {
            1 => ("", String::new()),
            _ => (".multicast::cluster", format!(", {}", (1 << receivers) - 1)),
        };
        let text = &format!(
            "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes{multicast} \
             [$0], [$5, {{$1, $2, $3}}], [$4]{mask};"
        );
        let numbers = [to, at[0], at[1], at[2], barrier].map(|index| self.index(index));
        self.ptx(text, "r,r,r,r,r,l", &[&numbers[..], &[map]].concat(), 0);
    }

    /// The same value, which `ptxas` then knows to be that of the whole warp. So must it be.
    pub fn uniform(&mut self, index: &Index) -> Index {
        let (b, [everyone, lane, last]) =
            (self.b, [-1, 0, WARP - 1].map(|it| self.index(&it.into())));
        let value = (b
            .op("llvm.call_intrinsic")
            .operand_groups(&[&[everyone, self.index(index), lane, last], &[]]))
        .attr("intrin", b.string("llvm.nvvm.shfl.sync.idx.i32"))
        .attr("op_bundle_sizes", b.i32_array(&[]))
        .value(INDEX);
        self.register(value, index.bounds().1 + 1)
    }

    /// A warpgroup starts a product of this `shape`, which it adds to the `sums` if there are any. Only
    /// another such product may touch the results until [`Kernel::await_wgmma`].
    pub fn start_wgmma(
        &mut self,
        atom: &Atom,
        (element, shape): (Element, Shape),
        (a, b): (Left<'_, 'c>, Panels),
        sums: Option<&[Value<'c>]>,
    ) -> Vec<Value<'c>> {
        let Shape { m, n, k } = Shape { n: shape.n, ..atom.shape };
        let count = (n / atom.shape.n) as usize * atom.c.len();
        let listed =
            |first: usize, count: usize| (first..first + count).map(|i| format!("${i}")).join(", ");
        let mut operands = sums.unwrap_or_default().to_vec();
        let mut constraints =
            if sums.is_some() { tied(count) } else { vec!["=f"; count].join(",") };
        let first = count + operands.len();
        operands.push(self.index(&b.start.quotient(16)));
        match &a {
            Left::Shared(panels) => operands.push(self.index(&panels.start.quotient(16))),
            Left::Registers(words) => operands.extend(*words),
        }
        constraints += &",r".repeat(count + operands.len() - first);

        let mut text =
            String::from("{ .reg .b32 low; .reg .b64 a, b;\nwgmma.fence.sync.aligned;\n");
        for (step, depth) in (0..shape.k).step_by(k as usize).enumerate() {
            let (left, turn_a) = match &a {
                Left::Shared(panels) => {
                    text += &panels.descriptor("a", first + 1, depth);
                    ("a".into(), format!("{}, ", u8::from(panels.along != COLUMN)))
                }
                Left::Registers(_) => {
                    (format!("{{{}}}", listed(first + 1 + 4 * step, 4)), String::new())
                }
            };
            text += &b.descriptor("b", first, depth);
            text += &format!(
                "wgmma.mma_async.sync.aligned.m{m}n{n}k{k}.f32.{element}.{element} \
                 {{{}}}, {left}, b, {}, 1, 1, {turn_a}{};\n",
                listed(0, count),
                u8::from(step > 0 || sums.is_some()),
                u8::from(b.along != COLUMN),
            );
        }
        self.ptx(&(text + "wgmma.commit_group.sync.aligned; }"), &constraints, &operands, count)
    }

    /// Waits until only the last `pending` products are under way. The `sums` are among those that are
    /// done, and `words` the A of those, which must not change before.
    pub fn await_wgmma(
        &mut self,
        pending: i64,
        sums: &[Value<'c>],
        words: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let constraints = tied(sums.len()) + &",r".repeat(words.len());
        let text = format!("wgmma.wait_group.sync.aligned {pending};");
        self.ptx(&text, &constraints, &[sums, words].concat(), sums.len())
    }
}

/// The constraints of so many f32 results, each in the register of an operand.
fn tied(count: usize) -> String {
    "=f,".repeat(count) + &(0..count).join(",")
}
