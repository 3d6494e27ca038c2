//! ONNX's attention and rotary embedding, and the formulas that they share with ONNX Runtime's.

use super::Rule::{self, Many, One};
use super::{Node, Tensor};
use crate::builder::Combiner;
use crate::error::Result;
use crate::graph::size::Size;
use crate::runtime::ElementType::{F64, I1, I64};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Attention" => Many(attention),
        "RotaryEmbedding" => One(|n| rotary(n, [1, 2], n.optional(3))),
        _ => return None,
    })
}

/// From `[batch, places, heads * width]` to `[batch, heads, places, width]`, unless it is that already.
pub fn by_head(x: Tensor, heads: i64) -> Result<Tensor> {
    if x.rank() == 4 {
        return Ok(x);
    }
    x.dimensions::<3>()?;
    ensure!(heads > 0, "it needs the number of heads");
    x.unflatten(2, heads)?.transpose(&[0, 2, 1, 3])
}

/// The reverse of [`by_head`].
pub fn by_place(x: Tensor) -> Result<Tensor> {
    x.transpose(&[0, 2, 1, 3])?.flatten(2, 4)
}

#[derive(Default)]
pub struct Scoring<'a> {
    /// By default, one over the root of a head's width.
    pub scale: Option<f64>,
    /// If it is positive, scores are capped softly at this.
    pub cap: f64,
    /// Each is added, or is of booleans and hides a score where it is false.
    pub masks: Vec<Tensor<'a>>,
    /// For each head, a score that takes a share of the softmax but has no value.
    pub sink: Option<Tensor<'a>>,
    /// Whether a query may see no key, and then gives zeros.
    pub may_hide_rows: bool,
}

impl<'a> Scoring<'a> {
    /// Hides all but the keys from `before` a query's place to `after` it. `first` is the place of the
    /// first query, for all sequences or for each.
    pub fn band(
        &mut self,
        first: Tensor<'a>,
        [queries, keys]: [Size; 2],
        [before, after]: [Option<i64>; 2],
    ) -> Result<()> {
        let first = if first.rank() == 0 { first } else { first.along(0, 4)? };
        let (own, keys) = (first.w.iota(queries)?.unsqueeze(1)?.add(first)?, first.w.iota(keys)?);
        if let Some(after) = after {
            self.masks.push(keys.less_equal(own.add(after)?)?);
        }
        if let Some(before) = before {
            self.masks.push(keys.greater_equal(own.sub(before)?)?);
        }
        Ok(())
    }

    /// The scores as scaled, as capped and as masked; their softmax; and the result. All are wide.
    pub fn attend(&self, [query, key, value]: [Tensor<'a>; 3]) -> Result<[Tensor<'a>; 5]> {
        let (w, [_, heads, _, width]) = (query.w, query.dimensions()?);
        let shared = |x: Tensor<'a>| {
            let own = x.dimensions::<4>()?[1];
            ensure!(own != 0, "it has no heads");
            w.same(
                heads.floor_div(own) * own,
                heads,
                "its heads of queries do not come in groups",
            )?;
            x.repeat(1, heads.floor_div(own))
        };
        let products = query.matmul(shared(key)?.turned()?)?;
        let scaled = match (self.scale, width) {
            (Some(scale), _) => products.mul(scale)?,
            (None, Size::Fixed(width)) => products.mul(1.0 / (width as f64).sqrt())?,
            (None, width) => {
                products.mul(w.scalar(I64, width)?.cast(products.element())?.rsqrt()?)?
            }
        };
        let capped =
            if self.cap > 0.0 { scaled.div(self.cap)?.tanh()?.mul(self.cap)? } else { scaled };
        let masked = self.masks.iter().try_fold(capped, |scores, mask| match mask.element() {
            I1 => mask.select(scores, f64::NEG_INFINITY),
            _ => scores.add(mask.cast(scores.element())?),
        })?;
        let weights = match self.sink {
            Some(sink) => {
                let (shape, keys) = (masked.shape(), masked.size(3)?);
                let column = sink
                    .cast(masked.element())?
                    .along(1, 4)?
                    .broadcast(&[&shape[..3], &[1.into()]].concat())?;
                w.concat(&[masked, column], 3)?.softmax(3)?.slice(3, 0, keys)?
            }
            None if self.may_hide_rows => {
                let is_hidden = masked.equal(f64::NEG_INFINITY)?.reduce(&[3], Combiner::Min)?;
                is_hidden.select(w.scalar(masked.element(), 0)?, masked.softmax(3)?)?
            }
            None => masked.softmax(3)?,
        };
        Ok([
            scaled,
            capped,
            masked,
            weights,
            weights.matmul(shared(value)?.cast(weights.element())?)?,
        ])
    }
}

fn attention<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (given, shared) = (n.input(0)?, n.int("kv_num_heads", 0)?);
    let query = by_head(given, n.int("q_num_heads", 0)?)?;
    let with_past = |new: usize, past: usize| {
        let new = by_head(n.input(new)?, shared)?;
        n.optional(past).map_or(Ok(new), |past| n.w.concat(&[past, new], past.axis(2)?))
    };
    let (key, value, lengths) = (with_past(1, 4)?, with_past(2, 5)?, n.optional(6));
    let (queries, keys) = (query.size(2)?, key.size(2)?);
    let scale = n.has("scale").then(|| n.float("scale", 0.0)).transpose()?;
    let mut scoring = Scoring { scale, cap: n.float("softcap", 0.0)?, ..Scoring::default() };
    if let Some(mask) = n.optional(3) {
        // One that is too short hides the rest. Dynamic lengths must agree, which keeps the kernel simple.
        let (last, lacking) = (mask.axis(-1)?, (keys - mask.size(-1)?).as_fixed().unwrap_or(0));
        let widths = [0, lacking].map(Size::Fixed);
        let mask = if mask.element() == I1 {
            mask.pad(last, widths, 0)
        } else {
            mask.wide()?.pad(last, widths, f64::NEG_INFINITY)
        }?;
        let shape = [&mask.shape()[..last], &[keys]].concat();
        scoring.masks.push(mask.conformed(&shape, "its mask must be as long as its keys")?);
    }
    let first = match (n.optional(4), lengths) {
        (Some(past), _) => n.w.scalar(I64, past.size(2)?)?,
        (None, Some(lengths)) => lengths.sub(queries)?,
        (None, None) => n.w.scalar(I64, 0)?,
    };
    let side = |name| n.int(name, -1).map(|size| Some(size).filter(|&it| it >= 0));
    let (before, after) = (side("left_window_size")?, side("right_window_size")?);
    scoring.may_hide_rows = !scoring.masks.is_empty() || lengths.is_some() || before.is_some();
    scoring.band(
        first,
        [queries, keys],
        [before, if n.flag("is_causal", false)? { Some(0) } else { after }],
    )?;
    if let Some(lengths) = lengths {
        scoring.masks.push(n.w.iota(keys)?.less(lengths.along(0, 4)?)?);
    }
    let wide = |x: Tensor<'a>| {
        if n.element("softmax_precision")? == Some(F64) { x.cast(F64) } else { Ok(x) }
    };
    let stages = scoring.attend([wide(query)?, wide(key)?, value])?;
    let shown = n.int("qk_matmul_output_mode", 0)?;
    ensure!((0..4).contains(&shown), "its qk_matmul_output_mode is {shown}");
    let y = stages[4].cast(given.element())?;
    Ok(vec![
        if given.rank() == 3 { by_place(y)? } else { y },
        key,
        value,
        stages[shown as usize].cast(given.element())?,
    ])
}

/// Turns the pairs at the start of each head of `x`, which is `[batch, heads, places, width]`. The
/// angles' cosines and sines are `[batch, places, pairs]`.
pub fn rotated<'a>(
    x: Tensor<'a>,
    [cos, sin]: [Tensor<'a>; 2],
    is_interleaved: bool,
) -> Result<Tensor<'a>> {
    let (w, pairs, width) = (x.w, cos.dimensions::<3>()?[2], x.size(3)?);
    let (turned, [cos, sin]) =
        (x.slice(3, 0, pairs * 2)?.wide()?, [cos.unsqueeze(1)?.wide()?, sin.unsqueeze(1)?.wide()?]);
    let (halves, axis) = if is_interleaved {
        (turned.unflatten(3, pairs)?, 4)
    } else {
        (turned.unflatten(3, 2)?, 3)
    };
    let (a, b) = (halves.pick(axis, 0)?, halves.pick(axis, 1)?);
    let parts = [
        a.mul(cos)?.sub(b.mul(sin)?)?.cast(x.element())?,
        a.mul(sin)?.add(b.mul(cos)?)?.cast(x.element())?,
    ];
    let turned =
        if is_interleaved { w.stack(&parts, 4)?.flatten(3, 5)? } else { w.concat(&parts, 3)? };
    w.concat(&[turned, x.slice(3, pairs * 2, width - pairs * 2)?], 3)
}

/// The rows of two tables at these places.
pub fn angles<'a>([cos, sin]: [Tensor<'a>; 2], places: Tensor<'a>) -> Result<[Tensor<'a>; 2]> {
    let places = places.as_indices(cos.size(0)?)?;
    Ok([cos.take(places, 0)?, sin.take(places, 0)?])
}

/// `tables` are the numbers of the inputs with the cosines and the sines.
pub fn rotary<'a>(
    n: &Node<'a>,
    tables: [usize; 2],
    places: Option<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    let (given, tables) = (n.input(0)?, [n.input(tables[0])?, n.input(tables[1])?]);
    let (turned, mut heads) = (tables[0].size(-1)? * 2, n.int("num_heads", 0)?);
    let declared = n.int("rotary_embedding_dim", 0)?;
    if declared > 0 {
        n.w.same(turned, declared.into(), "its tables do not fit its rotary_embedding_dim")?;
    }
    if heads == 0 && given.rank() == 3 {
        heads = given.fixed_size(2)? / (tables[0].fixed_size(-1)? * 2).max(1);
    }
    let angles = places.map_or(Ok(tables), |places| angles(tables, places))?;
    let y = rotated(by_head(given, heads)?, angles, n.flag("interleaved", false)?)?;
    if given.rank() == 3 { by_place(y) } else { Ok(y) }
}
