//! The `tensor` dialect.

use super::assertions::Failure;
use super::layout::{concat, joined, reshaped};
use super::region::Region;
use super::{Lowering, Rule};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{TermId, inside};
use crate::graph::operation::Operation;
use crate::graph::scalar::Element;
use crate::graph::size::Size;
use crate::mlir::{Attr, declared};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "cast" => {
            |l| l.as_declared(l.inputs[0], l.op.result(), Some("its operand has another shape"))
        }
        "dim" => dimension,
        // Its values are undefined, so zeros will do.
        "empty" => |l| {
            let (shape, element) = (result_shape(l, 0)?, l.result_element()?);
            l.map(&shape, |_, b, _| b.number(element, 0))
        },
        "splat" => |l| {
            let shape = result_shape(l, 1)?;
            l.map(&shape, |l, b, _| l.load(b, l.inputs[0], &[]))
        },
        "generate" => |l| {
            let shape = result_shape(l, 0)?;
            l.check(&shape, |l, b, at| Ok(generated(l, b, at)?.1))?;
            l.try_nest(&shape, Operation::Map, |l, b, at| Ok(generated(l, b, at)?.0))
        },
        "from_elements" => from_elements,
        "extract" => extract,
        "insert" => insert,
        "extract_slice" => extract_slice,
        "insert_slice" => insert_slice,
        "collapse_shape" => collapse,
        "expand_shape" => |l| {
            let [shape] = mixed(l, 1, ["static_output_shape"])?;
            let shape = extents(l, &shape)?;
            reshaped(l, l.inputs[0], &shape)
        },
        "reshape" => |l| {
            let shape = l.sizes_in(l.inputs[1]).ok_or_else(|| l.depends_on_data())?;
            let shape = l.extents(shape)?;
            reshaped(l, l.inputs[0], &shape)
        },
        "pad" => pad,
        "concat" => concat,
        _ => return None,
    })
}

/// An entry of a list that is part attribute and part operands.
#[derive(Clone, Copy)]
enum Entry {
    Size(Size),
    /// A scalar that kernels compute or read, such as a loop's counter.
    Data(TensorId),
}

impl Entry {
    fn of(l: &Lowering, id: TensorId) -> Entry {
        l.size(id).map_or(Entry::Data(id), Entry::Size)
    }

    /// As an index in `0..extent`: data is clamped, and a size is checked with its load.
    fn index(self, l: &Lowering, b: &mut Body, extent: Size) -> Index {
        match self {
            Entry::Size(size) => size.into(),
            Entry::Data(id) => {
                let value = l.load(b, id, &[]);
                b.index(value, extent)
            }
        }
    }
}

/// The lists in these attributes, with their gaps filled by the operands from `first` on.
fn mixed<const N: usize>(l: &Lowering, first: usize, names: [&str; N]) -> Result<[Vec<Entry>; N]> {
    let (mut operands, mut lists) = (l.inputs[first..].iter(), names.map(|_| Vec::new()));
    for (list, name) in lists.iter_mut().zip(names) {
        for number in l.ints(name)? {
            list.push(match number {
                i64::MIN => {
                    Entry::of(l, *operands.next().ok_or_else(|| l.invalid("too few operands"))?)
                }
                number => Entry::Size(number.into()),
            });
        }
    }
    Ok(lists)
}

fn sizes(l: &Lowering, entries: &[Entry]) -> Result<Vec<Size>> {
    let size = |entry: &Entry| match entry {
        Entry::Size(size) => Ok(*size),
        Entry::Data(_) => Err(l.depends_on_data()),
    };
    entries.iter().map(size).collect()
}

fn extents(l: &mut Lowering, entries: &[Entry]) -> Result<Vec<Size>> {
    l.extents(sizes(l, entries)?)
}

/// The result's declared shape, with the operands from `first` on for its `?`s.
fn result_shape(l: &mut Lowering, first: usize) -> Result<Vec<Size>> {
    let mut operands = l.inputs[first..].iter();
    let size = |size: Option<i64>| match size {
        Some(size) => Ok(size.into()),
        None => l.needed_size(*operands.next().ok_or_else(|| l.invalid("too few operands"))?),
    };
    let shape = declared(l.op.result().ty())?.shape.unwrap_or_default();
    let shape: Vec<Size> = shape.into_iter().map(size).collect::<Result<_>>()?;
    l.extents(shape)
}

fn dimension(l: &mut Lowering) -> Result<TensorId> {
    let axis = l.needed_size(l.inputs[1])?.as_fixed().ok_or_else(|| l.depends_on_data())?;
    let size = l.shape(l.inputs[0]).get(axis as usize).copied();
    l.of_size(size.ok_or_else(|| l.invalid("no such axis"))?.length())
}

/// What the operation's region yields for the index `at`, and how its assertions fail there.
fn generated<'c>(
    l: &Lowering<'_, 'c>,
    b: &mut Body,
    at: &[Index],
) -> Result<(TermId, Vec<Failure<'c>>)> {
    let (block, mut region) = (l.op.blocks()[0], Region::new(l, b, &[]));
    block.args().into_iter().zip(at).for_each(|(arg, index)| region.set_index(arg, index.clone()));
    let yielded = region.run(block)?;
    let (value, failures) = (region.term(yielded[0])?, region.failures);
    Ok((b.convert(value, l.result_element()?), failures))
}

fn from_elements(l: &mut Lowering) -> Result<TensorId> {
    let (shape, scalars) = (result_shape(l, 0)?, l.inputs.clone());
    if scalars.is_empty() {
        let element = l.result_element()?;
        return l.map(&shape, |_, b, _| b.number(element, 0));
    }
    let parts = scalars.iter().map(|&id| reshaped(l, id, &[1.into()])).collect::<Result<_>>()?;
    let row = joined(l, parts, 0)?;
    let id = reshaped(l, row, &shape)?;
    let known: Option<Vec<Size>> = scalars.iter().map(|&id| l.size(id)).collect();
    l.sizes.extend(known.map(|known| (id, known)));
    Ok(id)
}

fn extract(l: &mut Lowering) -> Result<TensorId> {
    let (tensor, shape) = (l.inputs[0], l.shape(l.inputs[0]));
    let fixed = |&id: &TensorId| Some(Index::from(l.size(id)?.as_fixed()?));
    for (&id, &size) in l.inputs[1..].iter().zip(&shape) {
        l.size(id).and_then(Size::as_fixed).map_or(Ok(()), |index| l.check_index(index, size))?;
    }
    let at: Option<Vec<Index>> = l.inputs[1..].iter().map(fixed).collect();
    let position = at.and_then(|at| Index::flatten(&at, &shape).as_constant());
    if let Some(size) = position.and_then(|at| l.sizes_in(tensor)?.get(at as usize).copied()) {
        return l.of_size(size);
    }
    l.map(&[], |l, b, _| {
        let index = |(&position, size)| Entry::Data(position).index(l, b, size);
        let at: Vec<Index> = l.inputs[1..].iter().zip(shape).map(index).collect();
        l.load(b, tensor, &at)
    })
}

fn collapse(l: &mut Lowering) -> Result<TensorId> {
    let old = l.shape(l.inputs[0]);
    let size = |group: Attr| -> Option<Size> {
        group.list()?.into_iter().map(|axis| old.get(axis.int()? as usize)).product()
    };
    let shape: Vec<Size> =
        l.op.get("reassociation", |groups| groups.list()?.into_iter().map(size).collect())?;
    reshaped(l, l.inputs[0], &shape)
}

fn pad(l: &mut Lowering) -> Result<TensorId> {
    let ([low, high], old) = (mixed(l, 1, ["static_low", "static_high"])?, l.shape(l.inputs[0]));
    let (low, high) = (sizes(l, &low)?, sizes(l, &high)?);
    let shape = l.extents((0..old.len()).map(|axis| low[axis] + old[axis] + high[axis]))?;
    let source = |at: &[Index]| -> Vec<Index> {
        at.iter().zip(&low).map(|(index, &low)| index - low).collect()
    };
    // The region runs only for the padding.
    l.check(&shape, |l, b, at| {
        let ((_, mut failures), never) = (generated(l, b, at)?, b.number(Element::I1, 0));
        for Failure { fails, .. } in &mut failures {
            *fails = b.choose(inside(&source(at), &old), never, *fails);
        }
        Ok(failures)
    })?;
    l.try_nest(&shape, Operation::Map, |l, b, at| {
        let (value, (fill, _)) = (l.load(b, l.inputs[0], &source(at)), generated(l, b, at)?);
        Ok(b.choose(inside(&source(at), &old), value, fill))
    })
}

/// Every `stride`th element of a tensor from `start` on, along each axis.
struct Slice {
    start: Vec<Entry>,
    shape: Vec<Size>,
    stride: Vec<Size>,
    /// How many starts keep it inside the tensor.
    room: Vec<Size>,
}

impl Slice {
    fn new(
        l: &mut Lowering,
        whole: TensorId,
        start: Vec<Entry>,
        shape: Vec<Size>,
        stride: Vec<Size>,
    ) -> Result<Slice> {
        const OUTSIDE: &str = "the slice reaches outside its tensor";
        let mut room = Vec::new();
        for (axis, size) in l.shape(whole).into_iter().enumerate() {
            l.demand(stride[axis] - 1, "its strides must be positive")?;
            let last = (size - 1 - (shape[axis] - 1) * stride[axis]).length();
            l.demand(last, OUTSIDE)?;
            if let Entry::Size(start) = start[axis] {
                l.demand(start.min(last - start), OUTSIDE)?;
            }
            room.push((last + 1).to_dimension());
        }
        let stride = stride.into_iter().map(Size::to_dimension).collect();
        Ok(Slice { start, shape, stride, room })
    }

    /// That of the current operation, whose lists start at operand `first`.
    fn of(l: &mut Lowering, first: usize) -> Result<Slice> {
        let [start, shape, stride] =
            mixed(l, first, ["static_offsets", "static_sizes", "static_strides"])?;
        let (shape, stride) = (extents(l, &shape)?, sizes(l, &stride)?);
        Slice::new(l, l.inputs[first - 1], start, shape, stride)
    }

    fn starts(&self, l: &Lowering, b: &mut Body) -> Vec<Index> {
        self.start.iter().zip(&self.room).map(|(start, &room)| start.index(l, b, room)).collect()
    }

    /// The second operand, with the first in this slice of it.
    fn overwritten(&self, l: &mut Lowering) -> Result<TensorId> {
        let (part, whole) = (reshaped(l, l.inputs[0], &self.shape)?, l.inputs[1]);
        l.map(&l.shape(whole), |l, b, at| {
            let (mut source, mut when) = (Vec::new(), Vec::new());
            for ((index, start), stride) in at.iter().zip(self.starts(l, b)).zip(&self.stride) {
                source.push((index - &start).quotient(stride));
                when.push((index - start).remainder(stride) * -1);
            }
            let (new, old) = (l.load(b, part, &source), l.load(b, whole, at));
            b.choose([inside(&source, &self.shape), when].concat(), new, old)
        })
    }
}

fn extract_slice(l: &mut Lowering) -> Result<TensorId> {
    let slice = Slice::of(l, 1)?;
    let part = l.map(&slice.shape, |l, b, at| {
        let starts = slice.starts(l, b).into_iter().zip(at).zip(&slice.stride);
        let source: Vec<Index> =
            starts.map(|((start, index), stride)| index * stride + start).collect();
        l.load(b, l.inputs[0], &source)
    })?;
    // The result may leave out sizes that are written as 1.
    let kept = declared(l.op.result().ty())?.shape.unwrap_or_default();
    let mut kept = kept.into_iter().peekable();
    let written =
        l.ints("static_sizes")?.into_iter().map(|size| (size != i64::MIN).then_some(size));
    let is_kept = |(_, written): &(Size, Option<i64>)| kept.next_if_eq(written).is_some();
    let shape: Vec<Size> =
        slice.shape.iter().copied().zip(written).filter(is_kept).map(|pair| pair.0).collect();
    if shape == slice.shape { Ok(part) } else { reshaped(l, part, &shape) }
}

fn insert_slice(l: &mut Lowering) -> Result<TensorId> {
    Slice::of(l, 2)?.overwritten(l)
}

fn insert(l: &mut Lowering) -> Result<TensorId> {
    let start: Vec<Entry> = l.inputs[2..].iter().map(|&id| Entry::of(l, id)).collect();
    let ones = vec![Size::Fixed(1); start.len()];
    Slice::new(l, l.inputs[1], start, ones.clone(), ones)?.overwritten(l)
}
