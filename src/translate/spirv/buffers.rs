//! Tensors in global memory. They are read and written as words or as f32s, in vectors of up to four.
//! A binding has a variable for each such type, or in the portable profile one of the narrowest.

use rspirv::spirv::{Capability, Decoration, MemoryAccess, Op, Scope, StorageClass, Word};

use super::code::{Code, Val};
use super::module::{F32, T, U32};
use crate::graph::scalar::{Element, ElementExt};

const F16: T = T::Float(16);

pub struct Buffer {
    pub name: String,
    pub element: Element,
    pub is_written: bool,
    pub place: Place,
    /// The most words that a variable's items may have.
    pub most_words: u32,
    /// Whether its items are single f16s, which need no atomics to be stored.
    pub is_of_f16: bool,
}

#[derive(Clone, Copy)]
pub enum Place {
    Binding(u32),
    Address(Val),
}

fn bytes_of(item: T) -> u32 {
    match item {
        T::Words(count) | T::Floats(count) => 4 * count,
        T::Int(bits) | T::Float(bits) => bits / 8,
        _ => 4,
    }
}

impl Buffer {
    fn element_bytes(&self) -> u32 {
        self.element.bytes() as u32
    }

    /// The type of the items that an access of so many bytes is made of.
    fn item(&self, bytes: u32) -> T {
        match ((bytes / 4).min(self.most_words), self.element) {
            (..2, Element::F32) => F32,
            (..2, _) => U32,
            (count, Element::F32) => T::Floats(count),
            (count, _) => T::Words(count),
        }
    }

    fn variable(&self, c: &Code, binding: u32, item: T) -> Word {
        let (m, ty) = (&c.module, c.module.ty(item));
        if item == F16 {
            m.need(Capability::StorageBuffer16BitAccess);
        }
        m.once((Op::Variable, Some(ty), &[binding]), || {
            let array = m.global(Op::TypeRuntimeArray, None, &[ty]);
            m.decorate(array, Decoration::ArrayStride, &[bytes_of(item)]);
            let block = m.block(&format!("{}_buffer", self.name), &[("items", array, 0)]);
            let id = m.variable(&self.name, StorageClass::StorageBuffer, block);
            m.decorate(id, Decoration::DescriptorSet, &[0]);
            m.decorate(id, Decoration::Binding, &[binding]);
            if !self.is_written {
                m.decorate(id, Decoration::NonWritable, &[]);
            }
            id
        })
    }

    /// A pointer to item `next` after the one that holds an element, and what an access to it must add.
    fn pointer(&self, c: &Code, item: T, position: Val, next: u32) -> (Word, Vec<u32>) {
        let (m, bytes) = (&c.module, bytes_of(item));
        let shift = u64::from((bytes / self.element_bytes()).ilog2());
        let at = if shift > 0 { c.shr(position, shift) } else { position };
        let at = if next > 0 { c.add(at, u64::from(next)) } else { at };
        match self.place {
            Place::Binding(binding) => {
                let operands = [self.variable(c, binding, item), m.number(0), at.id];
                let ty = m.pointer(StorageClass::StorageBuffer, m.ty(item));
                (c.raw(Op::AccessChain, ty, &operands), Vec::new())
            }
            Place::Address(start) => {
                m.need(Capability::PhysicalStorageBufferAddresses);
                let offset = c.mul(c.op(Op::UConvert, T::Int(64), &[at]), u64::from(bytes));
                let ty = m.pointer(StorageClass::PhysicalStorageBuffer, m.ty(item));
                (
                    c.raw(Op::ConvertUToPtr, ty, &[c.add(start, offset).id]),
                    vec![MemoryAccess::ALIGNED.bits(), bytes],
                )
            }
        }
    }

    /// The first bit of an element in its word.
    fn bit(&self, c: &Code, position: Val) -> Val {
        let bytes = u64::from(self.element_bytes());
        c.mul(c.and(position, 4 / bytes - 1), 8 * bytes)
    }

    /// Reads `count` elements from a position that is a multiple of `count`.
    pub fn read(&self, c: &Code, position: Val, count: u32) -> Vec<Val> {
        if self.is_of_f16 {
            let load = |next| c.value(Op::Load, F16, &[self.pointer(c, F16, position, next).0]);
            return (0..count).map(|next| c.op(Op::FConvert, F32, &[load(next)])).collect();
        }
        let (size, element) = (self.element_bytes(), self.element);
        let item = self.item(count * size);
        let load = |next: u32| {
            let (pointer, rest) = self.pointer(c, item, position, next);
            c.lanes(c.value(Op::Load, item, &[&[pointer], &rest[..]].concat()))
        };
        let mut words: Vec<Val> =
            (0..(count * size).div_ceil(bytes_of(item))).flat_map(load).collect();
        if count * size < 4 {
            words[0] = c.shr(words[0], self.bit(c, position));
        }
        let narrow = |lane: u32| {
            let (word, bit) = (words[(lane * size / 4) as usize], lane * size % 4 * 8);
            let word = if bit > 0 { c.shr(word, u64::from(bit)) } else { word };
            if element.is_half() {
                c.half_from_bits(word, element)
            } else {
                c.wrapped(word, 8 * size)
            }
        };
        match size {
            8 => words.chunks(2).map(|pair| c.cast(c.vector(pair), c.holder(element))).collect(),
            4 => words,
            _ => (0..count).map(narrow).collect(),
        }
    }

    /// Writes at a position that is a multiple of the number of values.
    pub fn write(&self, c: &Code, position: Val, values: &[Val]) {
        if self.is_of_f16 {
            for (next, &value) in (0..).zip(values) {
                // WGSL leaves the conversion of an infinity open.
                let pair = c.op(Op::Bitcast, T::Halves, &[c.half_to_bits(value, Element::F16)]);
                let half = c.value(Op::CompositeExtract, F16, &[pair.id, 0]);
                c.statement(Op::Store, &[self.pointer(c, F16, position, next).0, half.id]);
            }
            return;
        }
        let (size, element) = (self.element_bytes(), self.element);
        let bits = |(lane, &value): (u32, &Val)| {
            let bits = if element.is_half() {
                c.half_to_bits(value, element)
            } else {
                c.extended(value, 8 * size, false)
            };
            if lane > 0 { c.shl(bits, u64::from(8 * size * lane)) } else { bits }
        };
        let packed = |lanes: &[Val]| (0..).zip(lanes).map(bits).reduce(|a, b| c.or(a, b));
        let words: Vec<Val> = match size {
            8 => values.iter().flat_map(|&value| c.halves(value)).collect(),
            4 => values.to_vec(),
            _ => values.chunks(4 / size as usize).filter_map(packed).collect(),
        };
        let store = |value: Val, next: u32| {
            let (pointer, rest) = self.pointer(c, value.ty, position, next);
            c.statement(Op::Store, &[&[pointer, value.id], &rest[..]].concat());
        };
        match size * values.len() as u32 {
            bytes @ 4.. => {
                let items = words.chunks(bytes_of(self.item(bytes)) as usize / 4);
                (0..).zip(items).for_each(|(next, lanes)| store(c.vector(lanes), next));
            }
            bytes if c.module.profile.is_portable => self.write_part(c, position, words[0], bytes),
            bytes => {
                let needs =
                    [Capability::StorageBuffer8BitAccess, Capability::StorageBuffer16BitAccess];
                c.module.need(needs[bytes as usize - 1]);
                store(c.op(Op::UConvert, T::Int(8 * bytes), &[words[0]]), 0);
            }
        }
    }

    /// Writes some bytes of a word, whose others other threads may be writing.
    fn write_part(&self, c: &Code, position: Val, value: Val, bytes: u32) {
        let (bit, (pointer, _)) = (self.bit(c, position), self.pointer(c, U32, position, 0));
        let others = c.op(Op::Not, U32, &[c.shl(c.number((1 << (8 * bytes)) - 1), bit)]);
        let [scope, relaxed] = [Scope::Device as u32, 0].map(|number| c.module.number(number));
        for (op, operand) in [(Op::AtomicAnd, others), (Op::AtomicOr, c.shl(value, bit))] {
            c.value(op, U32, &[pointer, scope, relaxed, operand.id]);
        }
    }
}
