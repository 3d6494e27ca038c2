//! Products and reductions over any axes. Each is a `linalg.generic`.

use melior::ir::{self, Attribute, Block, BlockLike, Region, RegionLike, ShapedTypeLike};
use melior::ir::{ValueLike, r#type::RankedTensorType};

use super::site::Site;
use super::types::{FLOATS, INTEGERS, NUMBERS, Shaped, listed, may_be_equal};
use super::{Builder, Combiner, Value};
use crate::Error;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{ElementExt, Scalar};
use crate::runtime::ElementType::I1;
use crate::runtime::Tensor;

/// An operand, and its index along each axis as an affine expression of the loops `d0`, `d1`...
pub(super) type Placed = (Value, Vec<String>);

pub(super) fn loops(numbers: impl IntoIterator<Item = usize>) -> Vec<String> {
    numbers.into_iter().map(|number| format!("d{number}")).collect()
}

/// # Products and reductions over any axes
impl Builder {
    /// Einstein's notation, such as `"bij,bjk->bik"`, for one or two operands. A fixed size of 1
    /// broadcasts, and the result has the operands' element type.
    #[track_caller]
    pub fn einsum(&self, equation: &str, operands: &[Value]) -> Result<Value, Error> {
        let types = self.types_of(operands)?;
        let what = format!("einsum {equation} of {}", listed(&types));
        let (given, kept) = equation.split_once("->").unwrap_or((equation, "?"));
        let letters = |side: &str| side.trim().chars().collect::<Vec<char>>();
        let (sides, kept): (Vec<_>, _) = (given.split(',').map(letters).collect(), letters(kept));
        ensure!(matches!(types.len(), 1 | 2), "{what}: it takes one or two operands");
        let fits = sides.iter().map(Vec::len).eq(types.iter().map(Shaped::rank))
            && sides.iter().flatten().chain(&kept).all(|it| it.is_alphabetic());
        ensure!(fits, "{what}: it needs a letter for each dimension, and then `->`");
        types[0].require("einsum", NUMBERS)?;
        types[0].require_same_element("einsum", &types[types.len() - 1])?;

        // For each letter, the operand and axis that give its size.
        let mut places: Vec<(char, usize, usize)> = Vec::new();
        for (operand, side) in sides.iter().enumerate() {
            for (axis, &letter) in side.iter().enumerate() {
                let Some(place) = places.iter_mut().find(|place| place.0 == letter) else {
                    places.push((letter, operand, axis));
                    continue;
                };
                let (old, new) = (types[place.1].shape[place.2], types[operand].shape[axis]);
                let fits = may_be_equal(old, new) || old == Some(1) || new == Some(1);
                ensure!(fits, "{what}: the sizes of {letter} differ");
                if old == Some(1) || (old.is_none() && new != Some(1)) {
                    *place = (letter, operand, axis);
                }
            }
        }
        places.sort_by_key(|place| kept.iter().position(|&it| it == place.0).unwrap_or(usize::MAX));
        let fits = places.iter().map(|place| place.0).take(kept.len()).eq(kept.iter().copied());
        ensure!(fits, "{what}: each of the result's letters must be an operand's, and come once");

        let place = |operand: usize| -> Placed {
            let index = |(letter, size): (&char, &Option<i128>)| {
                let at = places.iter().position(|place| place.0 == *letter).expect("it is listed");
                let repeats = *size == Some(1) && types[places[at].1].shape[places[at].2] != *size;
                if repeats { "0".to_owned() } else { format!("d{at}") }
            };
            (
                operands[operand],
                sides[operand].iter().zip(&types[operand].shape).map(index).collect(),
            )
        };
        let placed: Vec<Placed> = (0..operands.len()).map(place).collect();
        let sizes: Vec<_> = places[..kept.len()].iter().map(|it| (operands[it.1], it.2)).collect();
        let (element, summed) = (types[0].element, places.len() - kept.len());
        let start = self.filled_like(&sizes, Scalar::number(element, 0))?;
        let [mul, add] = if element.is_float() { [MulF, AddF] } else { [MulI, AddI] };
        self.generic(&placed, &[], start, summed, move |site, x| {
            let term = if x.len() == 3 { site.scalar(mul, &x[..2]) } else { x[0] };
            if summed == 0 { term } else { site.scalar(add, &[x[x.len() - 1], term]) }
        })
    }

    /// Combines the elements along all of `axes`, which are dropped. Of booleans, a sum or maximum
    /// is "any", and a product or minimum "all".
    #[track_caller]
    pub fn reduce(&self, x: Value, axes: &[usize], combiner: Combiner) -> Result<Value, Error> {
        let ty = self.type_of(x)?;
        ty.require("reduce", &[&[I1], INTEGERS, FLOATS].concat())?;
        let (reduced, kept): (Vec<usize>, Vec<usize>) =
            (0..ty.rank()).partition(|axis| axes.contains(axis));
        ensure!(
            reduced.len() == axes.len(),
            "reduce of {ty}: {axes:?} are not distinct axes of it"
        );
        if axes.is_empty() {
            return Ok(x);
        }
        let choices = match combiner {
            Combiner::Add => [Or, AddI, AddF],
            Combiner::Mul => [And, MulI, MulF],
            Combiner::Max => [Or, MaxSI, Maximum],
            Combiner::Min => [And, MinSI, Minimum],
        };
        let op = choices[usize::from(ty.element != I1) + usize::from(ty.element.is_float())];
        let sizes: Vec<_> = kept.iter().map(|&axis| (x, axis)).collect();
        let start = self.filled_like(&sizes, op.identity(ty.element).expect("each has one"))?;
        let order = [kept, reduced].concat();
        let at = loops((0..ty.rank()).filter_map(|axis| order.iter().position(|&it| it == axis)));
        self.generic(&[(x, at)], &[], start, axes.len(), move |site, x| site.scalar(op, x))
    }

    /// `value` everywhere, in a tensor whose sizes are those of other tensors' axes.
    #[track_caller]
    pub(super) fn filled_like(
        &self,
        sizes: &[(Value, usize)],
        value: Scalar,
    ) -> Result<Value, Error> {
        let mut parts = Vec::new();
        for &(x, axis) in sizes {
            parts.push(self.size_of(x, axis)?);
        }
        let shape =
            if parts.is_empty() { self.const_shape(&[]) } else { self.concat_shape(&parts) }?;
        let mut bytes = Vec::new();
        value.append_to(&mut bytes);
        let single = Tensor::new(value.element, Vec::new(), bytes).expect("it is one element");
        self.full(shape, self.constant(&single)?)
    }

    /// The loops are those of `start`, and then `reduced` more. `body` gets an element of each placed
    /// operand and of `start`. The site's operands are the `whole` ones, for it to look up.
    #[track_caller]
    pub(super) fn generic(
        &self,
        placed: &[Placed],
        whole: &[Value],
        start: Value,
        reduced: usize,
        body: impl for<'c, 'a> Fn(&Site<'c, 'a>, &[ir::Value<'c, 'a>]) -> ir::Value<'c, 'a> + 'static,
    ) -> Result<Value, Error> {
        let (ty, count) = (self.type_of(start)?, placed.len());
        let all = loops(0..ty.rank() + reduced).join(", ");
        let own = loops(0..ty.rank());
        let map = |at: &Vec<String>| format!("affine_map<({all}) -> ({})>", at.join(", "));
        let maps: Vec<String> = placed.iter().map(|it| &it.1).chain([&own]).map(map).collect();
        let kind = |at| if at < ty.rank() { "parallel" } else { "reduction" };
        let kinds =
            (0..ty.rank() + reduced).map(|at| format!("#linalg.iterator_type<{}>", kind(at)));
        let attributes = [
            ("indexing_maps", format!("[{}]", maps.join(", "))),
            ("iterator_types", format!("[{}]", kinds.collect::<Vec<_>>().join(", "))),
            ("operandSegmentSizes", format!("array<i32: {count}, 1>")),
        ];
        let operands: Vec<Value> =
            placed.iter().map(|it| it.0).chain([start]).chain(whole.iter().copied()).collect();
        Ok(self.operation(&operands, ty, move |site| {
            let (block, (own, whole)) = (Block::new(&[]), site.operands.split_at(count + 1));
            let element = |x: &ir::Value<'_, '_>| {
                let ty = RankedTensorType::try_from(x.r#type()).expect("it is a tensor");
                ty.element().to_string()
            };
            let arguments: Vec<ir::Value> = own
                .iter()
                .map(|x| block.add_argument(site.ty(&element(x)), site.location))
                .collect();
            let inside = Site { block: &block, operands: whole, ..*site };
            let value = body(&inside, &arguments);
            block.append_operation(inside.build("linalg.yield", &[value], &[], &[], None));
            let region = Region::new();
            region.append_block(block);
            let parsed = attributes.each_ref().map(|(name, text)| {
                (*name, Attribute::parse(site.context, text).expect("it is well formed"))
            });
            site.build("linalg.generic", own, site.results, &parsed, Some(region))
        }))
    }
}

impl<'c, 'a> Site<'c, 'a> {
    /// An operation whose result has the type of its operands.
    fn scalar(&self, op: ScalarOp, operands: &[ir::Value<'c, 'a>]) -> ir::Value<'c, 'a> {
        self.value(op.spelling().0, operands, operands[0].r#type(), &[])
    }
}
