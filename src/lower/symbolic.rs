//! The operations of `arith` on integers that depend only on positions and shapes. Following them
//! exactly is what turns an exporter's size arithmetic into sizes, and its `tensor.extract`s into
//! plain loads. An `i1` is 0 or 1.

use std::collections::HashMap;

use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::graph::size::{Factor, Operator, Size};
use crate::mlir::{Attr, Op, describe_element};

/// Far below where an i64 wraps, which this arithmetic does not.
const MAGNITUDE_LIMIT: u64 = 1 << 40;
const SIZE_LIMIT: usize = 64;

/// The operation's result, if it can be followed.
pub fn apply(op: Op, x: &[Index]) -> Option<Index> {
    let from = describe_element(op.operands().last()?.ty())?;
    let to = describe_element(op.result().ty())?;
    let name = op.name();
    let name = name.split_once('.')?.1;
    let value = match (name, from, to, x) {
        ("apply" | "min" | "max", ..) if x.iter().all(is_moderate) => {
            let mut results = op.attr("map")?.affine_map(x)?.into_iter();
            let first = results.next()?;
            results.try_fold(first, |a, b| extreme(name == "max", &a, &b))?
        }
        ("select", .., [test, then, otherwise]) => return select(test, then, otherwise),
        ("extui" | "index_castui", Element::I1, _, [x]) => x.clone(),
        ("andi" | "ori" | "xori", Element::I1, _, [a, b]) => {
            let (a, b) = (a.as_size()?, b.as_size()?);
            let (both, either) = (a.min(b), a.max(b));
            Index::from(if name == "andi" {
                both
            } else if name == "ori" {
                either
            } else {
                either - both
            })
        }
        (_, Element::I1, ..) => return None,
        ("index_cast" | "extsi", _, Element::I64, [x]) => return Some(x.clone()),
        // A dimension fits 32 bits.
        ("index_cast" | "trunci", _, Element::I32, [x])
            if matches!(
                x.as_size()?.unless_empty().as_factor()?,
                Factor::Dimension(..) | Factor::Apply(Operator::Extent, ..)
            ) =>
        {
            x.clone()
        }
        ("cmpi", .., [a, b]) => compare(op.attr("predicate").and_then(Attr::int)?, a, b)?.into(),
        ("minsi" | "maxsi", .., [a, b]) => return extreme(name == "maxsi", a, b),
        ("minui" | "maxui", .., [a, b]) if x.iter().all(Index::is_never_negative) => {
            return extreme(name == "maxui", a, b);
        }
        (_, Element::I64, Element::I64, [a, b]) if is_moderate(a) && is_moderate(b) => {
            binary(name, a, b)?
        }
        _ => return None,
    };
    Some(value).filter(is_moderate)
}

fn is_moderate(index: &Index) -> bool {
    let (low, high) = index.bounds();
    let is_small = |size: &Size| {
        size.complexity() <= SIZE_LIMIT
            && size.magnitude().1.max(size.typical().unsigned_abs()) < MAGNITUDE_LIMIT
    };
    index.size() <= SIZE_LIMIT && index.sizes().iter().chain([&low, &high]).all(is_small)
}

/// Whether an i64 may wrap before it reaches this size. A product of one argument's distinct
/// dimensions counts elements, and so fits `count_bits`.
pub fn may_wrap(size: Size, count_bits: usize) -> bool {
    size.terms().iter().any(|(factors, scale)| {
        let leaves: Vec<Factor> =
            factors.iter().flat_map(|&factor| Size::from(factor).leaves()).collect();
        let mut powers: HashMap<usize, usize> = HashMap::new();
        for leaf in &leaves {
            let Factor::Dimension(argument, _) = leaf else { return true };
            let power = powers.entry(*argument).or_default();
            *power = leaves.iter().filter(|other| *other == leaf).count().max(*power);
        }
        count_bits * powers.values().sum::<usize>() + scale.unsigned_abs().ilog2() as usize >= 62
    })
}

fn binary(name: &str, a: &Index, b: &Index) -> Option<Index> {
    let divisor = || b.as_divisor();
    // Sizes cancel as lengths, and a dimension that divides one may be 0.
    let quotient = |a: &Index| {
        let by = divisor()?;
        let of_sizes = a.as_size().filter(|_| b.witnesses().is_empty());
        Some(of_sizes.map_or_else(|| a.quotient(by), |a| a.floor_div(by.length()).into()))
    };
    let power = || b.as_constant().filter(|bits| (0..20).contains(bits)).map(|bits| 1 << bits);
    Some(match name {
        "shli" => a * power()?,
        "shrsi" | "shrui" if a.is_never_negative() => a.quotient(power()?),
        "addi" => a + b,
        "subi" => a - b,
        "muli" => b.as_size().map(|b| a * b).or_else(|| Some(b * a.as_size()?))?,
        "floordivsi" => quotient(a)?,
        "ceildivsi" => quotient(&(a * -1))? * -1,
        "divsi" | "divui" if a.is_never_negative() => quotient(a)?,
        "remsi" | "remui" if a.is_never_negative() => match a.as_size() {
            Some(_) => a - quotient(a)? * b.as_size()?,
            None => a.remainder(divisor()?),
        },
        "divsi" => {
            let a = a.as_size()?;
            quotient(&a.max(0).into())? - quotient(&(-a).max(0).into())?
        }
        _ => return None,
    })
}

/// Whether `a >= b`, if that is the same at every position.
fn is_at_least(a: &Index, b: &Index) -> Option<Size> {
    let ((low, high), (other_low, other_high)) = (a.bounds(), b.bounds());
    match () {
        () if low.is_at_least(other_high) => Some(1.into()),
        () if high.is_at_most(other_low - 1) => Some(0.into()),
        () => (a - b).as_size().filter(|_| is_moderate(a) && is_moderate(b)).map(Size::truth),
    }
}

fn compare(predicate: i64, a: &Index, b: &Index) -> Option<Size> {
    let not = |truth: Size| -truth + 1;
    Some(match predicate {
        0 => is_at_least(a, b)?.min(is_at_least(b, a)?),
        1 => not(compare(0, a, b)?),
        2 => not(is_at_least(a, b)?),
        3 => is_at_least(b, a)?,
        4 => not(is_at_least(b, a)?),
        5 => is_at_least(a, b)?,
        6 => not(compare(9, a, b)?),
        7 => compare(9, b, a)?,
        8 => not(compare(9, b, a)?),
        // Without its sign, a negative number is above all others.
        9 if b.is_never_negative() => is_at_least(a, b)?.max(is_at_least(&(-1).into(), a)?),
        9 if a.is_never_negative() => is_at_least(a, b)?.min(is_at_least(b, &0.into())?),
        _ => return None,
    })
}

fn extreme(greatest: bool, a: &Index, b: &Index) -> Option<Index> {
    if let Some((a, b)) = a.as_size().zip(b.as_size()) {
        return Some(if greatest { a.max(b) } else { a.min(b) }.into());
    }
    let (high, low) = [(a, b), (b, a)].into_iter().find(|(a, b)| (*a - *b).is_never_negative())?;
    Some(if greatest { high } else { low }.clone())
}

fn select(test: &Index, then: &Index, otherwise: &Index) -> Option<Index> {
    let test = test.as_size()?;
    if let Some(holds) = test.as_fixed() {
        return Some(if holds != 0 { then } else { otherwise }.clone());
    }
    // torch-mlir broadcasts by `n == 1 ? 0 : i`, which is `i` where that runs to `n`.
    let (low, high) = otherwise.bounds();
    if low == 0
        && then.as_constant() == Some(0)
        && compare(0, &(high + 1).into(), &1.into()) == Some(test)
    {
        return Some(otherwise.clone());
    }
    let is_safe = is_moderate(then) && is_moderate(otherwise);
    is_safe.then(|| otherwise + (then - otherwise) * test).filter(is_moderate)
}
