//! Resizing, and sampling at a grid. Both weigh the few elements around a place.

use itertools::{Itertools, izip};

use super::Rule::{self, One};
use super::activations::widened;
use super::layout::axes_or_first;
use super::{Node, Tensor};
use crate::error::{Error, Result};
use crate::graph::scalar::ElementExt;
use crate::graph::size::{Ratio, Size};
use crate::runtime::ElementType::{F32, F64, I64};

/// Along one axis, and at one place of a grid.
const MOST_TAPS: usize = 128;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "GridSample" => One(|n| widened(n, |x| grid_sample(n, x))),
        "Resize" | "Upsample" => One(resize),
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Filter {
    Nearest,
    Linear,
    /// With its coefficient.
    Cubic(f64),
}

impl Filter {
    /// The places around `place`, each with its weight. A `scale` below 1 widens the filter.
    fn taps(self, place: Tensor, scale: f64) -> Result<Vec<[Tensor; 2]>> {
        let radius = (if self == Filter::Linear { 1.0 } else { 2.0 } / scale).ceil();
        if radius.is_nan() || 2.0 * radius > MOST_TAPS as f64 {
            unsupported!("antialiasing over more than {MOST_TAPS} elements")
        }
        let (whole, radius) = (place.floor()?, radius as i64);
        let tap = |offset: i64| {
            let own = whole.add(offset)?;
            let distance = own.sub(place)?.abs()?;
            Ok([own, self.weight(if scale == 1.0 { distance } else { distance.mul(scale)? })?])
        };
        (1 - radius..=radius).map(tap).collect()
    }

    fn weight(self, x: Tensor) -> Result<Tensor> {
        let Filter::Cubic(a) = self else { return x.neg()?.add(1)?.max(0) };
        let near = x.mul(a + 2.0)?.sub(a + 3.0)?.mul(x)?.mul(x)?.add(1)?;
        let far = x.sub(5)?.mul(x)?.add(8)?.mul(x)?.sub(4)?.mul(a)?;
        x.less_equal(1)?.select(near, x.less(2)?.select(far, 0)?)
    }
}

fn is_inside(place: Tensor, size: Size) -> Result<Tensor> {
    place.greater_equal(0)?.and(place.less_equal(size - 1)?)
}

fn as_index(place: Tensor, size: Size) -> Result<Tensor> {
    place.cast(I64)?.clamp(0, size - 1)
}

fn total(terms: Vec<Tensor>) -> Result<Tensor> {
    terms[1..].iter().try_fold(terms[0], |sum, &term| sum.add(term))
}

/// How one axis is resized.
struct Axis {
    number: usize,
    from: Size,
    to: Size,
    /// If the model gives one. Otherwise it is `to` over `from`.
    scale: Option<f64>,
    /// Where the region of interest starts and ends, as fractions.
    region: [f64; 2],
}

fn resized_axes(n: &Node, x: Tensor) -> Result<Vec<Axis>> {
    let given = |number| n.optional(number).filter(|it| !it.is_empty());
    let is_old = n.opset() < 11 || n.operator() == "Upsample";
    let listed = n.floats("scales")?.map(|it| n.w.vector(F32, &it)).transpose()?;
    let (region, scales, sizes) =
        if is_old { (None, given(1).or(listed), None) } else { (given(1), given(2), given(3)) };
    let numbers = axes_or_first(x, n.ints("axes")?, x.rank())?;
    let (from, count) = (numbers.iter().map(|&axis| x.shape()[axis]).collect_vec(), numbers.len());
    let policy = n.choice("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])?;
    let (to, scales): (Vec<Size>, Vec<Option<f64>>) = match (scales, sizes) {
        (Some(scales), None) => {
            let scales = scales.reals("scales")?;
            ensure!(
                scales.iter().all(|it| it.is_finite() && *it > 0.0),
                "its scales must be positive"
            );
            // In f32, as in ONNX Runtime and so that 10 by 0.7 is 7.
            let size = |(&size, &scale): (&Size, &f64)| match (size, Ratio::of_scale(scale)) {
                (Size::Fixed(size), _) => Ok(Size::Fixed((size as f32 * scale as f32) as i64)),
                (_, Some(ratio)) => Ok(Ratio { size: size * ratio.size, ..ratio }.floor()),
                _ => unsupported!("the scale {} of a dynamic size; give it sizes", scale as f32),
            };
            (
                from.iter().zip(&scales).map(size).try_collect()?,
                scales.into_iter().map(Some).collect(),
            )
        }
        (None, Some(sizes)) if policy == "stretch" => (sizes.sizes("sizes")?, vec![None; count]),
        (None, Some(sizes)) => {
            let old = n.w.vector(I64, &from)?.reals("input's shape")?;
            let ratios = sizes.reals("sizes")?.into_iter().zip(&old).map(|(new, old)| new / old);
            let scale = ratios
                .reduce(if policy == "not_larger" { f64::min } else { f64::max })
                .unwrap_or(1.0);
            (
                old.iter().map(|old| Size::Fixed((scale * old + 0.5) as i64)).collect(),
                vec![Some(scale); count],
            )
        }
        _ => return Err(Error::invalid("it needs either scales or sizes")),
    };
    let crops = n.text("coordinate_transformation_mode")?.as_deref() == Some("tf_crop_and_resize");
    let whole = || Ok([vec![0.0; count], vec![1.0; count]].concat());
    let region = region.filter(|_| crops).map_or_else(whole, |it| it.reals("roi"))?;
    ensure!(
        [to.len(), scales.len(), region.len() / 2] == [count; 3],
        "its lists do not fit its {count} axes"
    );
    let axis = |(number, from, to, scale, &start, &end)| Axis {
        number,
        from,
        to,
        scale,
        region: [start, end],
    };
    Ok(izip!(numbers, from, to, scales, &region, &region[count..]).map(axis).collect())
}

impl Axis {
    /// For each place of the result, the place of the input, which need not be whole.
    fn sources<'a>(&self, places: Tensor<'a>, mode: &str) -> Result<Tensor<'a>> {
        let (from, to, [start, end]) = (self.from, self.to, self.region);
        let number = |size: Size| places.w.scalar(I64, size)?.cast(places.element());
        // The product comes first, so that a place that lies on an element is exact.
        let shrunk =
            |x: Tensor<'a>| self.scale.map_or_else(|| x.mul(from)?.div(to), |scale| x.div(scale));
        let centred = || shrunk(places.add(0.5)?)?.sub(0.5);
        let aligned = || places.mul(from - 1)?.div((to - 1).max(1));
        let unless_single =
            |x: Tensor<'a>, single: Tensor<'a>| number(to)?.greater(1)?.select(x, single);
        match mode {
            "half_pixel" => centred(),
            "half_pixel_symmetric" => {
                centred()?.add(number(from)?.sub(shrunk(number(to)?)?)?.mul(0.5)?)
            }
            "pytorch_half_pixel" => unless_single(centred()?, number(0.into())?),
            "align_corners" => aligned(),
            "asymmetric" => shrunk(places),
            "tf_half_pixel_for_nn" => shrunk(places.add(0.5)?),
            _ => {
                let spread = aligned()?.mul(end - start)?.add(number(from - 1)?.mul(start)?)?;
                unless_single(spread, number(from - 1)?.mul((start + end) / 2.0)?)
            }
        }
    }
}

fn resize<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (given, is_old) = (n.input(0)?, n.opset() < 11 || n.operator() == "Upsample");
    let coefficient = n.float("cubic_coeff_a", -0.75)?;
    let filter = match n.choice("mode", &["nearest", "linear", "cubic"])? {
        "nearest" => Filter::Nearest,
        "linear" => Filter::Linear,
        _ => Filter::Cubic(coefficient),
    };
    let modes = [
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        "tf_crop_and_resize",
    ];
    let mode =
        if is_old { "asymmetric" } else { n.choice("coordinate_transformation_mode", &modes)? };
    let rounding = if is_old {
        "floor"
    } else {
        n.choice("nearest_mode", &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])?
    };
    let (smooths, excludes) = (n.flag("antialias", false)?, n.flag("exclude_outside", false)?);
    let (outside, real) =
        (n.float("extrapolation_value", 0.0)?, if given.element() == F64 { F64 } else { F32 });

    let (mut x, mut insides) =
        (if filter == Filter::Nearest { given } else { given.cast(real)? }, Vec::new());
    for axis in resized_axes(n, given)? {
        let Axis { number, from, to, scale, region } = axis;
        if from == to && scale.is_none_or(|it| it == 1.0) && region == [0.0, 1.0] {
            continue;
        }
        if is_old && filter == Filter::Nearest && scale.is_some_and(|it| it < 1.0) {
            unsupported!(
                "shrinking by the nearest element before opset 11, which leaves its rounding open"
            )
        }
        let times = to
            .divided(from)
            .and_then(Size::as_fixed)
            .filter(|&it| scale.is_none_or(|scale| scale == it as f64));
        let repeats = matches!(
            (mode, rounding),
            ("asymmetric", "floor") | ("half_pixel", "round_prefer_floor" | "round_prefer_ceil")
        );
        if let Some(times) = times.filter(|_| filter == Filter::Nearest && repeats) {
            x = x.repeat(number, times)?;
            continue;
        }
        let sources = axis.sources(n.w.iota(to)?.cast(real)?, mode)?;
        if mode == "tf_crop_and_resize" {
            insides.push(is_inside(sources, from)?.along(number, x.rank())?);
        }
        if filter == Filter::Nearest {
            let nearest = match rounding {
                "round_prefer_floor" => sources.sub(0.5)?.ceil(),
                "round_prefer_ceil" => sources.add(0.5)?.floor(),
                "floor" => sources.floor(),
                _ => sources.ceil(),
            };
            x = x.take(as_index(nearest?, from)?, number)?;
            continue;
        }
        let widening = match (smooths, scale, to.as_fixed().zip(from.as_fixed())) {
            (false, ..) => 1.0,
            (_, Some(scale), _) => scale.min(1.0),
            (_, _, Some((to, from))) => (to as f64 / from as f64).min(1.0),
            _ => unsupported!("antialiasing by a dynamic scale"),
        };
        let mut taps = filter.taps(sources, widening)?;
        for [place, weight] in taps.iter_mut().filter(|_| excludes) {
            *weight = is_inside(*place, from)?.select(*weight, 0)?;
        }
        let sum = total(taps.iter().map(|tap| tap[1]).collect())?;
        let term = |[place, weight]: [Tensor<'a>; 2]| {
            let weight = if smooths || excludes { weight.div(sum)? } else { weight };
            x.take(as_index(place, from)?, number)?.mul(weight.along(number, x.rank())?)
        };
        x = total(taps.into_iter().map(term).try_collect()?)?;
    }
    x = insides.into_iter().try_fold(x, |x, is_inside| is_inside.select(x, outside))?;
    if x.is_float() && !given.is_float() {
        let (least, most) = given.element().range();
        x = x.round_even()?.clamp(least, most)?;
    }
    x.cast(given.element())
}

fn grid_sample<'a>(n: &Node<'a>, x: Tensor<'a>) -> Result<Tensor<'a>> {
    let (grid, aligns) = (n.input(1)?.wide()?, n.flag("align_corners", false)?);
    let padding = n.choice("padding_mode", &["zeros", "border", "reflection"])?;
    let filter = match n.choice("mode", &["linear", "bilinear", "nearest", "cubic", "bicubic"])? {
        "nearest" => Filter::Nearest,
        "linear" | "bilinear" => Filter::Linear,
        _ => Filter::Cubic(-0.75),
    };
    let rank = grid.fixed_size(-1)?;
    ensure!(
        rank > 0 && [x.rank(), grid.rank()] == [rank as usize + 2; 2],
        "its grid does not fit its input"
    );
    let x = if filter == Filter::Nearest {
        x
    } else {
        x.cast(if x.element() == F64 { F64 } else { F32 })?
    };
    let mut axes = Vec::new();
    for (axis, &size) in (0..).zip(&x.shape()[2..]) {
        let (own, margin) =
            (grid.pick(grid.rank() - 1, rank - 1 - axis)?.add(1)?, if aligns { 0.0 } else { 0.5 });
        let extent = n.w.scalar(I64, size - i64::from(aligns))?.cast(grid.element())?;
        let place = own.mul(extent)?.mul(0.5)?.sub(margin)?;
        let padded = |place: Tensor<'a>| {
            if padding != "reflection" {
                return Ok(place);
            }
            let (distance, period) = (place.add(margin)?.abs()?, extent.mul(2)?.max(1)?);
            let turn = distance.sub(distance.div(period)?.floor()?.mul(period)?)?;
            extent.sub(turn.sub(extent)?.abs()?)?.sub(margin)
        };
        let taps = match filter {
            Filter::Nearest => vec![[padded(place)?.round_even()?, n.w.scalar(grid.element(), 1)?]],
            _ => filter.taps(place, 1.0)?,
        };
        let tap = |[place, weight]: [Tensor<'a>; 2]| {
            let index = as_index(
                if filter == Filter::Nearest { place } else { padded(place)?.round_even()? },
                size,
            )?;
            Ok([index, weight.cast(x.element())?, is_inside(place, size)?])
        };
        axes.push(taps.into_iter().map(tap).collect::<Result<Vec<_>>>()?);
    }
    if axes.iter().map(Vec::len).fold(1, usize::saturating_mul) > MOST_TAPS {
        unsupported!("more than {MOST_TAPS} elements for a sample")
    }
    let term = |corner: Vec<[Tensor<'a>; 3]>| {
        let mut value = x.take_nd(&corner.iter().map(|it| it[0]).collect_vec(), 2, 1)?;
        for [_, weight, is_inside] in corner {
            value =
                if filter == Filter::Nearest { value } else { value.mul(weight.unsqueeze(1)?)? };
            value =
                if padding == "zeros" { is_inside.unsqueeze(1)?.select(value, 0)? } else { value };
        }
        Ok(value)
    };
    total(axes.into_iter().multi_cartesian_product().map(term).collect::<Result<_>>()?)
}
