//! The kernel layer: global and shared memory.
//!
//! Memory is typed and never viewed: a tensor has one binding for each width
//! that it is accessed in, and a wide access goes through a memref of vectors. Only what MMAs
//! and asynchronous copies touch, and any tensor in a language with pointer casts, is a memref of
//! scalars with aligned vector accesses.

use itertools::Itertools;

use super::kernel::{Condition, INDEX, Kernel, Key};
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::div_ceil;
use crate::mlir::{Draft, Memref, Ty, Value};

pub struct Binding<'c> {
    pub tensor: TensorId,
    pub writes: bool,
    pub buffer: Buffer<'c>,
}

/// Positions count elements, whatever the memref's width.
#[derive(Clone, Copy)]
pub struct Buffer<'c> {
    pub ty: Memref,
    pub(super) value: Value<'c>,
    /// Differs from the memref's for booleans, which are stored as bytes.
    element: Element,
}

fn stored(element: Element) -> Element {
    if element == Element::I1 { Element::I8 } else { element }
}

impl<'c> Kernel<'_, 'c> {
    /// How many elements the widest access moves.
    pub fn vector_width(&self, element: Element) -> i64 {
        self.machine.vector_width(element)
    }

    pub(super) fn binding(&mut self, tensor: TensorId, width: i64, writes: bool) -> Buffer<'c> {
        let width = if self.machine.pointer_casts { 1 } else { width };
        let (tensor, writes) =
            self.overwritten.get(&tensor).map_or((tensor, writes), |&it| (it, true));
        let same = |known: &&Binding| {
            (known.tensor, known.writes, known.buffer.ty.width) == (tensor, writes, width)
        };
        if let Some(known) = self.bindings.iter().find(same) {
            return known.buffer;
        }
        let (element, count) = (self.tensors[tensor].ty.element, self.tensors[tensor].ty.count());
        let ty = Memref {
            element: stored(element),
            width,
            length: count.floor_div(width),
            shared: false,
        };
        let buffer = Buffer {
            ty,
            value: self.function.blocks()[0].insert_arg(self.bindings.len(), self.b.ty(ty)),
            element,
        };
        self.bindings.push(Binding { tensor, writes, buffer });
        buffer
    }

    /// Splits lanes into runs that are side by side in memory and aligned: `(first lane, width)`.
    fn runs(&self, tensor: TensorId, positions: &[Index]) -> Vec<(usize, i64)> {
        let ty = &self.tensors[tensor].ty;
        let (mut runs, mut lane) = (Vec::new(), 0);
        while let Some(first) = positions.get(lane) {
            let mut width = self.vector_width(ty.element);
            let is_run = |width: i64| {
                let follows =
                    |step: i64| positions.get(lane + step as usize) == Some(&(first + step));
                !ty.count().is_at_most(width - 1)
                    && first.is_multiple_of(width)
                    && (1..width).all(follows)
            };
            while !is_run(width) {
                width /= 2;
            }
            runs.push((lane, width));
            lane += width as usize;
        }
        runs
    }

    /// Loads elements of a tensor in the widest accesses possible. Off the mask they are zeros.
    pub fn load(
        &mut self,
        tensor: TensorId,
        positions: &[Index],
        mask: &Condition,
    ) -> Vec<Value<'c>> {
        let mut values = Vec::new();
        let runs = self.runs(tensor, positions);
        // Lanes may share an element, as packed weights do, or come in another order than memory's.
        if runs.len() > 1 {
            let distinct = positions.iter().cloned().sorted().dedup().collect_vec();
            let fewer = self.runs(tensor, &distinct).len();
            if fewer < runs.len() && fewer < distinct.len() {
                let values = self.load(tensor, &distinct, mask);
                return positions
                    .iter()
                    .map(|it| values[distinct.partition_point(|own| own < it)])
                    .collect();
            }
        }
        for &(lane, width) in &runs {
            let position = &positions[lane];
            values.extend(self.cached(
                Key::Load(tensor, position.clone(), width, mask.clone()),
                |k| {
                    let buffer = k.binding(tensor, width, false);
                    k.or_zeros(mask, buffer.element, width as usize, |k| {
                        k.read(buffer, position, width)
                    })
                },
            ));
        }
        match runs[..] {
            [(_, 2..), _, ..] => self.gathered(values, self.tensors[tensor].ty.element),
            _ => values,
        }
    }

    pub fn store(&mut self, tensor: TensorId, positions: &[Index], values: &[Value<'c>]) {
        for (lane, width) in self.runs(tensor, positions) {
            let buffer = self.binding(tensor, width, true);
            self.write(buffer, &positions[lane], &values[lane..][..width as usize]);
        }
    }

    /// Shared memory for `count` elements, accessed `width` at a time.
    pub fn shared(
        &mut self,
        name: &'static str,
        element: Element,
        count: i64,
        width: i64,
    ) -> Buffer<'c> {
        let ty = Memref {
            element: stored(element),
            width,
            length: div_ceil(count, width).into(),
            shared: true,
        };
        // Only the function's own buffers get a place.
        let allocate = |k: &mut Self| k.b.op("memref.alloc").operand_groups(&[&[], &[]]).value(ty);
        let value = self.outside(self.scopes.len() - 1, &[], allocate);
        self.name_value(value, name);
        Buffer { ty, value, element }
    }

    /// Indices that are the same in all threads. One works them out, so that their loads are made once. A
    /// shader's compiler would not see that they are the same, and would refuse a barrier that depends on them.
    pub fn by_one_thread(
        &mut self,
        thread: &Index,
        count: i64,
        make: impl FnOnce(&mut Self) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        if self.machine.profile.is_some() {
            return make(self);
        }
        let buffer = self.shared("common", INDEX, count, 1);
        self.when(&[thread * -1], |k| {
            for (number, value) in (0..).zip(make(k)) {
                k.write(buffer, &Index::from(number), &[value]);
            }
        });
        self.barrier();
        (0..count).flat_map(|number| self.read(buffer, &number.into(), 1)).collect()
    }

    /// Lets later buffers take its place. A barrier must lie between their accesses and its own.
    pub fn release(&mut self, buffer: Buffer<'c>) {
        self.b.op("memref.dealloc").operands(&[buffer.value]).finish();
    }

    /// How many of `count` elements one access to the buffer moves.
    fn access_width(&self, buffer: Buffer, count: i64) -> i64 {
        if buffer.ty.width > 1 {
            buffer.ty.width
        } else {
            count.min(self.vector_width(buffer.element))
        }
    }

    /// Reads `count` elements from a position that is a multiple of `count`.
    pub fn read(&mut self, buffer: Buffer<'c>, position: &Index, count: i64) -> Vec<Value<'c>> {
        let (width, element) = (self.access_width(buffer, count), buffer.ty.element);
        let mut values = Vec::new();
        for start in (0..count).step_by(width as usize) {
            let operands = [buffer.value, self.item(buffer, position + start)];
            let item = self
                .access(["memref.load", "vector.load"], buffer, width)
                .operands(&operands)
                .value(Ty::lanes(element, width));
            values.extend(
                (0..width).map(|lane| {
                    if width == 1 { item } else { self.extract(item, &[lane], element) }
                }),
            );
        }
        if buffer.element == Element::I1 {
            let zero = self.zeros(element, 1)[0];
            values
                .iter_mut()
                .for_each(|byte| *byte = self.apply(ScalarOp::NeI, &[*byte, zero], Element::I1));
        }
        if count > width { self.gathered(values, buffer.element) } else { values }
    }

    /// Writes at a position that is a multiple of the number of values.
    pub fn write(&mut self, buffer: Buffer<'c>, position: &Index, values: &[Value<'c>]) {
        let (width, element) = (self.access_width(buffer, values.len() as i64), buffer.ty.element);
        let mut values = values.to_vec();
        if buffer.element == Element::I1 {
            values.iter_mut().for_each(|bit| *bit = self.apply(ScalarOp::ExtUI, &[*bit], element));
        }
        for (start, lanes) in (0..).step_by(width as usize).zip(values.chunks(width as usize)) {
            let item = match lanes {
                [value] => *value,
                _ => self.vector(lanes, element),
            };
            let at = self.item(buffer, position + start);
            self.access(["memref.store", "vector.store"], buffer, width)
                .operands(&[item, buffer.value, at])
                .finish();
        }
    }

    /// The subscript of the memref's item that holds the element at `position`.
    pub(super) fn item(&mut self, buffer: Buffer, position: Index) -> Value<'c> {
        let value = self.index_of_any_width(&position.quotient(buffer.ty.width));
        self.subscript(value)
    }

    fn access(&self, [whole, wider]: [&'static str; 2], buffer: Buffer, width: i64) -> Draft<'c> {
        if width == buffer.ty.width {
            return self.b.op(whole);
        }
        // Without the alignment LLVM splits the access into scalars.
        let alignment = self.b.int(Element::I64, width * buffer.element.bytes() as i64);
        self.b.op(wider).attr("alignment", alignment)
    }

    pub(super) fn vector(&self, lanes: &[Value<'c>], element: Element) -> Value<'c> {
        let ty = Ty::Vector(vec![lanes.len() as i64], element);
        self.b.op("vector.from_elements").operands(lanes).value(ty)
    }

    pub(super) fn extract(&self, vector: Value<'c>, at: &[i64], part: impl Into<Ty>) -> Value<'c> {
        self.b
            .op("vector.extract")
            .operands(&[vector])
            .attr("static_position", self.b.i64_array(at))
            .value(part)
    }

    /// Starts copying `count` aligned elements of a tensor to shared memory: zeros, unless `valid`.
    pub fn start_copy(
        &mut self,
        tensor: TensorId,
        from: &Index,
        valid: &[Index],
        to: Buffer<'c>,
        at: &Index,
        count: i64,
    ) {
        let source = self.binding(tensor, 1, false).value;
        let [mut from, first] = self.indices_alike([from, &0.into()]);
        let (at, mut present) = (self.item(to, at.clone()), Vec::new());
        if let Some(test) = self.test(valid) {
            let [none, all] = [0, count].map(|number| self.index(&number.into()));
            // A copy of no bytes reads nothing, but C++ forbids even a pointer that leaves its array.
            if self.machine.is_read {
                let select = self.b.op("arith.select").operands(&[test, from, first]);
                from = select.results(&[from.ty()]).finish().result();
            }
            present.push(self.subscript(self.b.apply(ScalarOp::Select, &[test, all, none], INDEX)));
        }
        let groups: [&[Value]; 5] =
            [&[to.value], &[at], &[source], &[self.subscript(from)], &present];
        let mut copy = self
            .b
            .op("nvgpu.device_async_copy")
            .operand_groups(&groups)
            .attr("dstElements", self.b.index_attr(count));
        if count == self.vector_width(to.element) {
            copy = copy.attr("bypassL1", self.b.unit());
        }
        copy.value(Ty::AsyncToken);
    }

    /// Closes the group of the copies that this thread started since the last one.
    /// nvgpu's operations for this want tokens, which would have to travel through loops and branches.
    pub fn commit_copies(&mut self) {
        self.b.op("nvvm.cp.async.commit.group").finish();
    }

    /// Waits until no more than the last `pending` groups are under way.
    pub fn await_copies(&mut self, pending: i64) {
        self.b.op("nvvm.cp.async.wait.group").attr("n", self.b.int(Element::I32, pending)).finish();
    }
}
