//! The kernel layer: Hopper's TMA, and its barriers in shared memory.
//!
//! They are inline PTX, or in source helpers. A *panel* has lines of 64 16-bit floats, with the
//! 128-byte swizzle.

use super::kernel::{INDEX, Kernel};
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::graph::size::Size;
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

impl<'c> Kernel<'_, 'c> {
    pub(super) fn ptx(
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

    /// The `helper` takes the indices, and then the number that is part of the `text`.
    fn instruction(&mut self, helper: &str, text: &str, indices: &[&Index], number: Option<i64>) {
        if !self.machine.keeps_loops {
            return self.ptx_on(text, indices);
        }
        let number = number.map(Index::from);
        let all = indices.iter().copied().chain(&number);
        let operands: Vec<Value> = all.map(|index| self.index(index)).collect();
        self.call(helper, &operands, None);
    }

    pub fn shared_address(&mut self, buffer: Buffer<'c>) -> Value<'c> {
        if self.machine.keeps_loops {
            return self.call_for("shared_address", &[buffer.value], INDEX);
        }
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
        let text = format!("mbarrier.init.shared.b64 [$0], {arrivals};");
        self.instruction("start_barrier", &text, &[address], Some(arrivals));
    }

    /// Lets TMA see the barriers that this thread has started.
    pub fn publish_barriers(&mut self) {
        self.instruction("publish_barriers", "fence.mbarrier_init.release.cluster;", &[], None);
    }

    /// Lets `wgmma` see what this thread has written to shared memory, once a barrier has followed.
    pub fn publish_writes(&mut self) {
        self.instruction("publish_writes", "fence.proxy.async.shared::cta;", &[], None);
    }

    /// A barrier for the first so many `threads` alone.
    pub fn barrier_among(&mut self, threads: i64) {
        self.instruction("sync_first", &format!("bar.sync 1, {threads};"), &[], Some(threads));
    }

    pub fn warp_barrier(&mut self) {
        self.instruction("__syncwarp", "bar.warp.sync 0xffffffff;", &[], None);
    }

    /// Gives each thread of the warpgroup so many registers, `more` or fewer than it was launched with.
    pub fn set_registers(&mut self, count: i64, more: bool) {
        let (way, verb) = if more { ("inc", "raise") } else { ("dec", "lower") };
        let text = format!("setmaxnreg.{way}.sync.aligned.u32 {count};");
        self.instruction(&format!("{verb}_registers<{count}>"), &text, &[], None);
    }

    /// Waits for the end of a phase. That before the first has ended.
    pub fn await_phase(&mut self, barrier: &Index, phase: &Index) {
        let text = "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [$0], $1;\n\
                    @!done bra again; }";
        self.instruction("wait_for_phase", text, &[barrier, &phase.remainder(2)], None);
    }

    pub fn arrive(&mut self, barrier: &Index) {
        self.instruction("arrive", "mbarrier.arrive.shared.b64 _, [$0];", &[barrier], None);
    }

    /// Arrives, and keeps the phase open until copies have brought so many bytes.
    pub fn expect_bytes(&mut self, barrier: &Index, bytes: i64) {
        let text = format!("mbarrier.arrive.expect_tx.shared.b64 _, [$0], {bytes};");
        self.instruction("expect_bytes", &text, &[barrier], Some(bytes));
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
        if self.machine.keeps_loops {
            self.call("copy_panel", &[&[numbers[0], map], &numbers[1..]].concat(), None);
        } else {
            self.ptx(text, "r,r,r,r,r,l", &[&numbers[..], &[map]].concat(), 0);
        }
    }

    /// The same value, which `ptxas` then knows to be that of the whole warp. So must it be.
    pub fn uniform(&mut self, index: &Index) -> Index {
        if self.machine.keeps_loops {
            let own = self.index(index);
            let value = self.call_for("same_in_warp", &[own], INDEX);
            self.name_value(value, "warpgroup");
            return self.register(value, index.bounds().1 + 1);
        }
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
}
