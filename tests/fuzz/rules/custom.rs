//! The operations that TOSA lacks. The flat form spells each out in plain TOSA, by another method than
//! the compiler's.

use tosac::builder::{Builder, Combiner, Order, Scan, Value};
use tosac::runtime::ElementType::{self, *};

use crate::array::Array;
use crate::facts::{Facts, limits};
use crate::maker::{Form, Item, Made, Maker, require};

/// The reference compares, selects and sums these.
const SUMMED: &[ElementType] = &[F32, F32, F16, I32];

/// The most elements in a table of every pair along an axis.
const MOST_PAIRS: u64 = 300_000;

type Outcome<T> = Result<T, tosac::Error>;

fn combine(b: &Builder, combiner: Combiner, x: Value, y: Value) -> Outcome<Value> {
    match combiner {
        Combiner::Add => b.add(x, y),
        Combiner::Min => b.minimum(x, y),
        _ => b.maximum(x, y),
    }
}

impl Maker<'_> {
    /// With sums of `count` of its elements in range.
    fn summable(&self, x: Item, count: u64) -> Made {
        let x = if count > 8 { self.among(x, &[F32, I32])? } else { x };
        let most = (limits(x.element)[1] / 4.0 / count as f64).max(1.0);
        self.small(x, most)
    }

    /// 0, 1, 2... along one axis of a tensor of this rank.
    fn iota(&self, rank: usize, axis: usize, count: u64) -> Made<Value> {
        let mut shape = vec![1; rank];
        shape[axis] = count;
        self.constant(&Array {
            element: I32,
            shape,
            values: (0..count).map(|it| it as f64).collect(),
        })
    }

    fn piece(&self, x: Value, axis: usize, from: u64, to: u64) -> Outcome<Value> {
        let mut shape = self.b.shape(x)?;
        let mut start = vec![0; shape.len()];
        (start[axis], shape[axis]) = (from, to - from);
        self.b.slice(x, &start, &shape)
    }

    /// Hillis and Steele's scan: each element takes in the one that is 1, 2, 4... before it.
    fn doubled(
        &self,
        mut values: Vec<Value>,
        axis: usize,
        join: impl Fn(&[Value], &[Value]) -> Outcome<Vec<Value>>,
    ) -> Outcome<Vec<Value>> {
        let length = self.b.shape(values[0])?[axis];
        for gap in (0..).map(|round| 1 << round).take_while(|&gap| gap < length) {
            let cut = |from, to| {
                values.iter().map(|&it| self.piece(it, axis, from, to)).collect::<Outcome<Vec<_>>>()
            };
            let joined = join(&cut(0, length - gap)?, &cut(gap, length)?)?;
            values = cut(0, gap)?
                .into_iter()
                .zip(joined)
                .map(|(done, new)| self.b.concat(&[done, new], axis))
                .collect::<Outcome<_>>()?;
        }
        Ok(values)
    }
}

pub fn scan(m: &Maker, x: Item) -> Made {
    let (x, axis) = m.with_axis(m.among(x, SUMMED)?)?;
    let (b, length, combiner) =
        (m.b, x.shape[axis], m.pick(&[Combiner::Add, Combiner::Add, Combiner::Min, Combiner::Max]));
    let (reverse, exclusive) = (m.chance(0.3), m.chance(0.3) && combiner == Combiner::Add);
    if m.chance(0.3) {
        return segmented_sums(m, x, axis);
    }
    let x = if combiner == Combiner::Add { m.summable(x, length)? } else { x };
    let facts = if combiner == Combiner::Add { x.facts.summed(length, x.element) } else { x.facts };
    if m.form == Form::Full {
        return m.like(
            &x,
            b.scan(x.value, axis, combiner, &Scan::new().reverse(reverse).exclusive(exclusive))?,
            facts,
        );
    }
    let turned = |value| if reverse { b.reverse(value, axis) } else { Ok(value) };
    let mut value = turned(x.value)?;
    if exclusive {
        let mut padding = vec![0; 2 * x.shape.len()];
        padding[2 * axis] = 1;
        value =
            m.piece(b.pad(value, &padding, m.number(x.element, 0.0)?.value)?, axis, 0, length)?;
    }
    let value =
        m.doubled(vec![value], axis, |x, y| Ok(vec![combine(b, combiner, x[0], y[0])?]))?[0];
    m.like(&x, turned(value)?, facts)
}

/// Sums that start again at each mark: a combiner of two values that is not commutative.
fn segmented_sums(m: &Maker, x: Item, axis: usize) -> Made {
    let x = m.summable(x.clone(), x.shape[axis])?;
    let draws = m.leaf_of(I32, &x.shape, Facts::whole(0.0, m.pick(&[2.0, 300.0])))?;
    let values = vec![m.b.equal(draws.value, m.b.scalar(1))?, x.value];
    let join = |x: &[Value], y: &[Value]| {
        Ok(vec![m.b.logical_or(x[0], y[0])?, m.b.select(y[0], y[1], m.b.add(x[1], y[1])?)?])
    };
    let identity = vec![m.b.scalar(false), m.number(x.element, 0.0)?.value];
    let sums = match m.form {
        Form::Full => m.b.scan_by(values, identity, axis, &Scan::new(), |_, x, y| join(&x, &y))?,
        Form::Flat => m.doubled(values, axis, join)?,
    };
    m.like(&x, sums[1], x.facts.summed(x.shape[axis], x.element))
}

/// A sum and a maximum together, and then their difference.
pub fn reduce(m: &Maker, x: Item) -> Made {
    let (x, axis) = m.with_axis(m.among(x, SUMMED)?)?;
    let (x, b) = (m.summable(x.clone(), x.shape[axis])?, m.b);
    let lowest = if x.element == I32 { f64::from(i32::MIN) } else { f64::NEG_INFINITY };
    let single =
        |value| m.constant(&Array { element: x.element, shape: Vec::new(), values: vec![value] });
    let [sum, greatest] = match m.form {
        Form::Full => {
            b.reduce_by([x.value; 2], [single(0.0)?, single(lowest)?], axis, |b, x, y| {
                Ok([b.add(x[0], y[0])?, b.maximum(x[1], y[1])?])
            })?
        }
        Form::Flat => [b.reduce_sum(x.value, axis)?, b.reduce_max(x.value, axis)?],
    };
    let facts = x.facts.summed(x.shape[axis], x.element).plus(x.facts.negated());
    m.reduced(&x, axis, b.sub(sum, greatest)?, facts.rounded(x.element, 1.0))
}

pub fn sort(m: &Maker, x: Item) -> Made {
    let x = m.with_rank(m.exact(m.among(x, &[F32, F32, F16, Bf16, I8, I16, I32])?)?, 3)?;
    let x = m.exact(m.small(x, 1e6)?)?;
    let (axis, order) = (m.axis(&x), m.pick(&[Order::Ascending, Order::Descending]));
    let (length, mut shape) = (x.shape[axis], x.shape.clone());
    require(x.count() * length <= MOST_PAIRS)?;
    let k = m.chance(0.4).then(|| m.between(1..=length));
    shape[axis] = k.unwrap_or(length);
    let [values, places] = match (m.form, k) {
        (Form::Full, Some(k)) => m.b.topk(x.value, k, axis, order)?,
        (Form::Full, None) => m.b.sort(x.value, axis, order)?,
        (Form::Flat, _) => sorted_by_counting(m, &x, axis, order)?
            .map(|it| m.piece(it, axis, 0, shape[axis]).expect("k fits")),
    };
    let values = m.item(values, x.element, &shape, x.facts)?;
    let places = m.item(places, I32, &shape, Facts::whole(0.0, length as f64))?;
    match m.between(0..=2) {
        0 => Ok(values),
        1 => Ok(places),
        _ => {
            let [values, places] = [m.convert(values, F32)?, m.convert(places, F32)?];
            m.like(
                &values,
                m.b.add(values.value, places.value)?,
                values.facts.plus(places.facts).rounded(F32, 1.0),
            )
        }
    }
}

/// An element's new place is the number of those that come before it.
fn sorted_by_counting(m: &Maker, x: &Item, axis: usize, order: Order) -> Made<[Value; 2]> {
    let (b, length, mut axes) = (m.b, x.shape[axis], [0, 1, 2]);
    axes.swap(axis, 2);
    let (rows, turned) = (x.count() / length, axes.map(|it| x.shape[it]));
    let column = b.reshape(b.transpose(x.value, &axes)?, &[rows, length, 1])?;
    // A NaN is beyond even infinity.
    let key = b.cast(column, F32)?;
    let own = b.select(b.equal(key, key)?, b.clamp(key, -1e9, 1e9)?, b.scalar(2e9f32))?;
    let own = if order == Order::Descending { b.negate(own)? } else { own };
    let (other, down, across) =
        (b.reshape(own, &[rows, 1, length])?, m.iota(3, 1, length)?, m.iota(3, 2, length)?);
    let wins_tie = b.logical_and(b.equal(own, other)?, b.greater(down, across)?)?;
    let counts = b.reduce_sum(b.cast(b.logical_or(b.greater(own, other)?, wins_tie)?, I32)?, 2)?;
    let places = b.reshape(
        b.reduce_sum(b.select(b.equal(counts, across)?, down, b.scalar(0))?, 1)?,
        &[rows, length],
    )?;
    let back = |value| b.transpose(b.reshape(value, &turned)?, &axes);
    Ok([back(b.gather(column, places)?)?, back(places)?])
}

pub fn update(m: &Maker, x: Item) -> Made {
    let x = m.with_rank(m.among(x, SUMMED)?, 3)?;
    let (axis, combiner) = (
        m.axis(&x),
        m.pick(&[None, Some(Combiner::Add), Some(Combiner::Add), Some(Combiner::Max)]),
    );
    let (rows, mut shape) = (x.shape[axis], x.shape.clone());
    let count = m.size((MOST_PAIRS / x.count()).min(m.plan.largest * rows / x.count()).max(1));
    shape[axis] = count;
    let x = m.summable(x, count + 1)?;
    let updates = m.summable(m.operand(x.element, &shape)?, count + 1)?;
    let mut spread: Vec<u64> =
        (0..3).map(|it| if it == axis || m.chance(0.4) { shape[it] } else { 1 }).collect();
    let listed = if spread.iter().product::<u64>() == count && m.chance(0.7) {
        vec![count]
    } else {
        spread.clone()
    };
    let indices = m.leaf_of(I32, &listed, Facts::whole(-1.0, rows as f64))?.value;
    let (b, facts) = (m.b, x.facts.or(updates.facts));
    let facts =
        if combiner == Some(Combiner::Add) { facts.summed(count + 1, x.element) } else { facts };
    if m.form == Form::Full {
        return m.like(&x, b.update(x.value, axis, indices, updates.value, combiner)?, facts);
    }

    // Each old element meets every update, along a new axis after `axis`.
    let (inner, mut old_shape) = (axis + 1, x.shape.clone());
    old_shape.insert(inner, 1);
    [&mut shape, &mut spread].into_iter().for_each(|it| it.insert(axis, 1));
    let (old, new) = (b.reshape(x.value, &old_shape)?, b.reshape(updates.value, &shape)?);
    let hits = b.equal(b.reshape(indices, &spread)?, m.iota(4, axis, rows)?)?;
    let zero = m.number(x.element, 0.0)?.value;
    let value = match combiner {
        Some(Combiner::Add) => b.add(old, b.reduce_sum(b.select(hits, new, zero)?, inner)?)?,
        Some(_) => b.maximum(old, b.reduce_max(b.select(hits, new, old)?, inner)?)?,
        None => {
            let numbers = m.iota(4, inner, count)?;
            let last = b.reduce_max(b.select(hits, numbers, b.scalar(-1))?, inner)?;
            let picked = b.reduce_sum(b.select(b.equal(numbers, last)?, new, zero)?, inner)?;
            b.select(b.greater_equal(last, b.scalar(0))?, picked, old)?
        }
    };
    m.like(&x, b.reshape(value, &x.shape)?, facts)
}
