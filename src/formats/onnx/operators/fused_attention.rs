//! ONNX Runtime's attention operators, which optimized language models are shipped with.

use super::Rule::{self, Many, One};
use super::attention::{Scoring, angles, by_head, by_place, rotary, rotated};
use super::indexing::written;
use super::norms::inverse_size;
use super::{Node, Tensor};
use crate::error::Result;
use crate::graph::size::Size;
use crate::runtime::ElementType::I64;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "com.microsoft.Attention" => One(projected),
        "com.microsoft.GroupQueryAttention" => Many(grouped),
        "com.microsoft.MultiHeadAttention" => Many(multi_head),
        "com.microsoft.RotaryEmbedding" => One(rotary_embedding),
        _ => return None,
    })
}

fn scale(n: &Node) -> Result<Option<f64>> {
    Ok(Some(n.float("scale", 0.0)?).filter(|&it| it != 0.0))
}

/// Refuses the attributes that are given, and not 0.
fn refuse(n: &Node, names: &[&str]) -> Result<()> {
    for name in names {
        if n.flag(name, false)? {
            unsupported!("its attribute {name:?}")
        }
    }
    Ok(())
}

fn rotary_embedding<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    refuse(n, &["is_packed_batching"])?;
    if n.float("scale", 1.0)? != 1.0 {
        unsupported!("a scale")
    }
    let (x, mut places) = (n.input(0)?, n.input(1)?);
    if places.rank() < 2 {
        places = n.w.iota(x.size(-2)?)?.add(places.reshape(&[])?)?.unsqueeze(0)?;
    }
    rotary(n, [2, 3], Some(places))
}

/// `padding` has a length for each sequence, or 0 for each key that is padding.
fn padded<'a>(
    n: &Node<'a>,
    operands: [Tensor<'a>; 3],
    padding: Option<Tensor<'a>>,
    bias: Option<Tensor<'a>>,
    past: Size,
) -> Result<Tensor<'a>> {
    let ([batch, _, queries, _], keys) = (operands[0].dimensions()?, operands[1].size(2)?);
    let mut scoring =
        Scoring { scale: scale(n)?, masks: Vec::from_iter(bias), ..Scoring::default() };
    let hidden =
        n.w.scalar(operands[0].wide()?.element(), n.float("mask_filter_value", -10000.0)?)?;
    if let Some(padding) = padding {
        let is_hidden = match padding.rank() {
            1 => {
                let lengths =
                    padding.conformed(&[batch], "its mask must have a length for each sequence")?;
                n.w.iota(keys)?.greater_equal(lengths.cast(I64)?.along(0, 4)?)?
            }
            2 => padding.less_equal(0)?.unsqueeze(1)?.unsqueeze(1)?,
            3 => padding.less_equal(0)?.unsqueeze(1)?,
            rank => unsupported!("a mask of rank {rank}"),
        };
        scoring.masks.push(is_hidden.select(hidden, 0)?);
    }
    if n.flag("unidirectional", false)? {
        // Otherwise ONNX Runtime's kernels disagree on where the mask starts.
        if queries != 1 {
            n.w.same(keys - past, queries, "a causal mask needs a new key for each query")?;
        }
        scoring.band(n.w.scalar(I64, keys - queries)?, [queries, keys], [None, Some(0)])?;
    }
    by_place(scoring.attend(operands)?[4].cast(operands[0].element())?)
}

fn projected<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    refuse(n, &["do_rotary", "past_present_share_buffer"])?;
    let (x, heads) = (n.input(0)?, n.count("num_heads")?);
    let all = x.matmul(n.input(1)?)?;
    let all = n.optional(2).map_or(Ok(all), |bias| all.add(bias.wide()?))?.cast(x.element())?;
    let third = all.fixed_size(2)? / 3;
    let widths = n.ints("qkv_hidden_sizes")?.unwrap_or_else(|| vec![third; 3]);
    ensure!(widths.len() == 3, "it needs three qkv_hidden_sizes");
    let part = |number: usize| {
        by_head(all.slice(2, widths[..number].iter().sum::<i64>(), widths[number])?, heads)
    };
    padded(n, [part(0)?, part(1)?, part(2)?], n.optional(3), n.optional(5), 0.into())
}

fn multi_head<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (heads, bias, mut start) = (n.count("num_heads")?, n.optional(3), Size::Fixed(0));
    if n.optional(2).is_none() {
        unsupported!("packed keys and values")
    }
    let mut operand = |number: usize, past: Option<Tensor<'a>>| {
        let mut x = n.input(number)?;
        if let Some(bias) = bias.filter(|_| x.rank() == 3) {
            x = x.add(bias.slice(0, start, x.size(2)?)?)?;
            start = start + x.size(2)?;
        }
        past.map_or(by_head(x, heads), |past| {
            n.w.concat(&[past, by_head(x, heads)?], past.axis(2)?)
        })
    };
    let operands = [operand(0, None)?, operand(1, n.optional(6))?, operand(2, n.optional(7))?];
    let past = n.optional(6).map_or(Ok(Size::Fixed(0)), |past| past.size(2))?;
    Ok(vec![padded(n, operands, n.optional(4), n.optional(5), past)?, operands[1], operands[2]])
}

fn grouped<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    refuse(n, &["kv_cache_bit_width", "qk_output", "sliding_window_cache"])?;
    for name in ["k_quant_type", "v_quant_type"] {
        n.choice(name, &["NONE"])?;
    }
    let [mut query, mut key, value] = grouped_operands(n)?;
    let queries = query.size(2)?;
    let (total, lengths) =
        (n.input(6)?.reshape(&[])?.cast(I64)?, n.input(5)?.cast(I64)?.along(0, 1)?.add(1)?);
    // A first prompt is padded at its end, and so starts at 0 whatever its length.
    let is_first = total.equal(queries)?;
    let first = is_first.not()?.select(lengths.sub(queries)?, 0)?;
    let places = first.unsqueeze(1)?.add(n.w.iota(queries)?)?;

    let (tables, given) = (n.optional(7).zip(n.optional(8)), n.optional(9));
    let is_interleaved = n.flag("rotary_interleaved", false)?;
    if n.flag("do_rotary", false)? {
        let Some((cos, sin)) = tables else { unsupported!("a rotary embedding with no tables") };
        let own = match given {
            Some(given) => is_first.select(places.add(given.pick(0, 0)?.pick(0, 0)?)?, given)?,
            None => places,
        };
        let angles = angles([cos, sin], own)?;
        (query, key) =
            (rotated(query, angles, is_interleaved)?, rotated(key, angles, is_interleaved)?);
    }

    let past = n.optional(3).map_or(Ok(Size::Fixed(0)), |past| past.size(2))?;
    let keys = cache_length(n, total, past, queries)?;
    first
        .greater_equal(0)?
        .and(first.less_equal(keys - queries)?)?
        .assert("its seqlens_k does not fit the cache")?;
    let cached = |number: usize, new: Tensor<'a>| match n.optional(number) {
        Some(cache) => written(cache.pad(2, [Size::Fixed(0), keys - past], 0)?, 2, places, new),
        None => new.pad(2, [Size::Fixed(0), keys - queries], 0),
    };
    let (key, value) = (cached(3, key)?, cached(4, value)?);

    let smooth =
        (n.int("smooth_softmax", -1)? == 1).then(|| n.w.scalar(query.element(), 0)).transpose()?;
    let (cap, sink) = (n.float("softcap", 0.0)?, n.optional(11).or(smooth));
    let mut scoring = Scoring { scale: scale(n)?, cap, sink, ..Scoring::default() };
    if let Some(bias) = n.optional(10) {
        scoring.masks.push(bias.pad(3, [Size::Fixed(0), keys - bias.size(3)?], 0)?);
    }
    let before = Some(n.int("local_window_size", -1)? - 1).filter(|&it| it >= 0);
    match n.flag("causal", true)? {
        true => scoring.band(first, [queries, keys], [before, Some(0)])?,
        false => scoring.masks.push(n.w.iota(keys)?.less(lengths.along(0, 4)?)?),
    }
    Ok(vec![by_place(scoring.attend([query, key, value])?[4].cast(query.element())?)?, key, value])
}

/// By head, and after the norms of queries and keys.
fn grouped_operands<'a>(n: &Node<'a>) -> Result<[Tensor<'a>; 3]> {
    let (heads, shared) = (n.count("num_heads")?, n.count("kv_num_heads")?);
    let mut operands = match n.optional(1) {
        Some(key) => {
            [by_head(n.input(0)?, heads)?, by_head(key, shared)?, by_head(n.input(2)?, shared)?]
        }
        None => {
            let all = by_head(n.input(0)?, heads + 2 * shared)?;
            [
                all.slice(1, 0, heads)?,
                all.slice(1, heads, shared)?,
                all.slice(1, heads + shared, shared)?,
            ]
        }
    };
    let epsilon = n.float("qk_norm_epsilon", 1e-6)?;
    for (x, (number, name)) in
        operands.iter_mut().zip([(14, "q_norm_epsilon"), (15, "k_norm_epsilon")])
    {
        let (epsilon, wide) = (n.float(name, epsilon)?, x.wide()?);
        if let Some(weight) = n.optional(number) {
            *x = wide
                .mul(inverse_size(wide, &[3], epsilon)?)?
                .mul(weight.wide()?)?
                .cast(x.element())?;
        }
    }
    Ok(operands)
}

/// The greater of `total` and `past`. Where the first is known only in the call, the cache is as the
/// model declares it, or else grows by the new keys.
fn cache_length(n: &Node, total: Tensor, past: Size, new: Size) -> Result<Size> {
    if let Ok(known) = total.sizes("total_sequence_length") {
        return Ok(known[0].max(past));
    }
    let declared = n.proto.outputs.get(1).and_then(|name| n.scope.declared_size(name, 2));
    let length = declared.filter(|&it| it > 0).map_or(past + new, Size::Fixed);
    total.max(past)?.equal(length)?.assert("its total_sequence_length does not fit the cache")?;
    Ok(length)
}
