//! Shared memory. SPIR-V cannot view it as another type, so there is one array for each type of item,
//! in which buffers that are not live together overlap.

use std::collections::{BTreeMap, HashMap};

use rspirv::spirv::{MemoryAccess, Op as Spv, StorageClass, Word};

use super::code::{Code, Val};
use super::module::{F32, T, U32};
use crate::generate::Arena;
use crate::graph::scalar::Element;
use crate::mlir::{Memref, Op, Value};

/// A whole line of banks, so that generators know which bank an element is in.
const ALIGNMENT: i64 = 128;

/// Part of one of the arrays.
#[derive(Clone, Copy)]
pub struct Shared {
    array: Word,
    item: T,
    first: u32,
    /// Elements in an item.
    lanes: u32,
    /// Elements that one step of the memref's subscript passes.
    pub width: u32,
    /// Under Vulkan's memory model a barrier orders only the accesses that ask for it.
    pub access: MemoryAccess,
}

fn bytes_of(item: T) -> i64 {
    match item {
        T::Words(count) | T::Floats(count) => 4 * i64::from(count),
        T::Int(bits) | T::Float(bits) => i64::from(bits) / 8,
        _ => 4,
    }
}

/// An array of its own, and its bytes.
pub fn array(c: &Code, name: &str, item: T, bytes: i64, has_matrices: bool) -> Shared {
    let m = &c.module;
    let ty =
        m.declare(Spv::TypeArray, None, &[m.ty(item), m.number((bytes / bytes_of(item)) as u32)]);
    let access = if has_matrices { MemoryAccess::NON_PRIVATE_POINTER } else { MemoryAccess::NONE };
    Shared {
        array: m.variable(name, StorageClass::Workgroup, ty),
        item,
        first: 0,
        lanes: 1,
        width: 1,
        access,
    }
}

/// Declares a kernel's shared buffers. Also returns their bytes in all.
pub fn declare<'c>(
    c: &Code,
    kernel: Op<'c>,
    has_matrices: bool,
) -> (HashMap<Value<'c>, Shared>, i64) {
    let (mut arenas, mut placed) =
        (BTreeMap::<T, Arena>::new(), Vec::<(Value, T, i64, [u32; 2])>::new());
    for op in kernel.children() {
        if op.is("memref.alloc")
            && let Some(ty) = Memref::describe(op.result().ty(), || None)
        {
            let (item, lanes) = match (c.holder(ty.element), ty.width as u32) {
                _ if has_matrices && ty.element == Element::F16 => (T::Float(16), 1),
                (F32, lanes @ 2..=4) => (T::Floats(lanes), lanes),
                (U32, lanes @ 2..=4) => (T::Words(lanes), lanes),
                (item, _) => (item, 1),
            };
            let bytes = ty.length.fixed() * ty.width / i64::from(lanes) * bytes_of(item);
            let offset = arenas.entry(item).or_insert_with(|| Arena::new(ALIGNMENT)).take(bytes);
            placed.push((op.result(), item, offset, [lanes, ty.width as u32]));
        } else if op.is("memref.dealloc")
            && let Some((_, item, offset, _)) = placed.iter().find(|entry| entry.0 == op.operand(0))
        {
            arenas.entry(*item).and_modify(|arena| arena.give_back(*offset));
        }
    }
    let arrays: BTreeMap<T, Shared> = arenas
        .iter()
        .map(|(&item, arena)| (item, array(c, "shared_memory", item, arena.size, has_matrices)))
        .collect();
    let part = |(value, item, offset, [lanes, width]): (Value<'c>, T, i64, [u32; 2])| {
        (value, Shared { first: (offset / bytes_of(item)) as u32, lanes, width, ..arrays[&item] })
    };
    (placed.into_iter().map(part).collect(), arenas.values().map(|arena| arena.size).sum())
}

impl Shared {
    /// A pointer to item `next` after the one that a subscript names.
    pub fn pointer(&self, c: &Code, subscript: Val, next: u32) -> Word {
        let (m, step) = (&c.module, u64::from(self.width / self.lanes));
        let at = if step > 1 { c.mul(subscript, step) } else { subscript };
        let at = if self.first + next > 0 { c.add(at, u64::from(self.first + next)) } else { at };
        c.raw(
            Spv::AccessChain,
            m.pointer(StorageClass::Workgroup, m.ty(self.item)),
            &[self.array, at.id],
        )
    }

    fn with_access(&self, operands: &[u32]) -> Vec<u32> {
        operands.iter().copied().chain(Some(self.access.bits()).filter(|bits| *bits != 0)).collect()
    }

    pub fn read(&self, c: &Code, subscript: Val, count: u32) -> Vec<Val> {
        let load = |next: u32| {
            let item = c.value(
                Spv::Load,
                self.item,
                &self.with_access(&[self.pointer(c, subscript, next)]),
            );
            match self.item {
                T::Float(16) => vec![c.op(Spv::FConvert, F32, &[item])],
                _ if self.lanes > 1 => c.lanes(item),
                _ => vec![item],
            }
        };
        (0..count / self.lanes).flat_map(load).collect()
    }

    pub fn write(&self, c: &Code, subscript: Val, values: &[Val]) {
        for (next, lanes) in (0..).zip(values.chunks(self.lanes as usize)) {
            let item = if self.item == T::Float(16) {
                c.op(Spv::FConvert, self.item, lanes)
            } else {
                c.vector(lanes)
            };
            c.statement(
                Spv::Store,
                &self.with_access(&[self.pointer(c, subscript, next), item.id]),
            );
        }
    }
}
