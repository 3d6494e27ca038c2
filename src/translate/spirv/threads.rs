//! Which thread this is, barriers and shuffles. Generators count on groups of neighbouring threads
//! that can shuffle, but the size of the device's subgroups is never assumed: a shuffle that they
//! cannot make goes through shared memory.

use rspirv::spirv::{BuiltIn, Capability, Decoration, MemorySemantics, Op, Scope, StorageClass};

use super::code::{Code, Val};
use super::module::{T, U32};
use super::shared::{self, Shared};
use crate::error::Result;

pub const UNIFORM: &str = "same_in_workgroup";

pub struct Threads {
    pub id: Val,
    /// Threads that subgroup instructions reach: the device's subgroup, or 0 unless all are full.
    reach: Option<Val>,
    exchange: Option<Shared>,
    has_matrices: bool,
}

/// A built-in number, or one `axis` of a vector of them.
pub fn built_in(c: &Code, which: BuiltIn, axis: Option<u32>) -> Val {
    let (m, ty) = (&c.module, axis.map_or(U32, |_| T::Words(3)));
    let variable = m.once((Op::Variable, None, &[which as u32]), || {
        let id = m.variable(&format!("{which:?}"), StorageClass::Input, m.ty(ty));
        m.decorate(id, Decoration::BuiltIn, &[which as u32]);
        id
    });
    let value = c.value(Op::Load, ty, &[variable]);
    axis.map_or(value, |axis| c.lane(value, axis))
}

impl Threads {
    /// For a workgroup of `count` threads. Also returns the bytes of shared memory that it takes.
    pub fn new(c: &Code, count: u32, has_shuffles: bool, has_matrices: bool) -> (Threads, i64) {
        let (mut id, mut reach) = (built_in(c, BuiltIn::LocalInvocationIndex, None), None);
        if (has_shuffles || has_matrices) && c.module.profile.has_subgroups {
            c.module.need(Capability::GroupNonUniform);
            let [size, subgroups, subgroup, lane] = [
                BuiltIn::SubgroupSize,
                BuiltIn::NumSubgroups,
                BuiltIn::SubgroupId,
                BuiltIn::SubgroupLocalInvocationId,
            ]
            .map(|which| built_in(c, which, None));
            // Vulkan does not say which threads share a subgroup, so they are numbered by it.
            let are_full = c.equal(c.mul(subgroups, size), u64::from(count));
            id = c.select(are_full, c.add(c.mul(subgroup, size), lane), id);
            reach = Some(c.select(are_full, size, 0));
        }
        let bytes = if has_shuffles { 4 * i64::from(count) } else { 0 };
        let exchange = has_shuffles.then(|| shared::array(c, "exchange", U32, bytes, has_matrices));
        (Threads { id, reach, exchange, has_matrices }, bytes)
    }

    pub fn barrier(&self, c: &Code) {
        let mut semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        if self.has_matrices {
            semantics |= MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE;
        }
        let operands = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()];
        c.statement(Op::ControlBarrier, &operands.map(|number| c.module.number(number)));
    }

    /// A number that all threads have, as one that WGSL knows them to agree on: see `text.rs`.
    pub fn uniform(&self, c: &Code, value: Val) -> Result<Val> {
        c.call(UNIFORM, &[value, self.id], |x| Ok(x[0]))
    }

    /// The value of the thread whose number differs by the bits of `mask`. All threads must call it.
    pub fn shuffle(&self, c: &Code, value: Val, mask: Val) -> Result<Val> {
        let through_memory = |x: &[Val]| {
            let exchange = self.exchange.iter().flat_map(|exchange| {
                exchange.write(c, x[2], &[x[0]]);
                self.barrier(c);
                let other = exchange.read(c, c.xor(x[2], x[1]), 1);
                self.barrier(c);
                other
            });
            exchange.collect::<Vec<Val>>()
        };
        let operands: Vec<Val> =
            [c.cast(value, U32), mask, self.id].into_iter().chain(self.reach).collect();
        let other = c.call("shuffle_xor", &operands, |x| {
            let Some(&reach) = x.get(3) else { return Ok(through_memory(x)[0]) };
            c.module.need(Capability::GroupNonUniformShuffle);
            let operands = [c.number(Scope::Subgroup as u32), x[0], x[1]];
            let side = |side| match side {
                0 => Ok(vec![c.op(Op::GroupNonUniformShuffleXor, U32, &operands)]),
                _ => Ok(through_memory(x)),
            };
            Ok(c.branch(c.below(x[1], reach), side)?[0])
        })?;
        Ok(c.cast(other, value.ty))
    }
}
