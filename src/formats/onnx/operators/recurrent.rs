//! Recurrent layers, each as a loop over time.

use super::Rule::{self, Many};
use super::activations::{Formula, activation};
use super::attention::by_head;
use super::control::with_round;
use super::{Node, Tensor};
use crate::error::Result;
use crate::graph::size::Size;
use crate::runtime::ElementType::{F32, I64};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "GRU" => Many(|n| layer(n, 3, &["Sigmoid", "Tanh"], gru)),
        "LSTM" => Many(|n| layer(n, 4, &["Sigmoid", "Tanh", "Tanh"], lstm)),
        "LinearAttention" => Many(linear_attention),
        "RNN" => Many(|n| layer(n, 1, &["Tanh"], plain)),
        _ => return None,
    })
}

/// One direction of a layer.
struct Cell<'a, 'n> {
    n: &'n Node<'a>,
    direction: i64,
    width: Size,
    /// `[gates * width, width]`, and the bias that goes with it.
    weight: Tensor<'a>,
    bias: Tensor<'a>,
    /// Each with its alpha and beta.
    activations: &'n [(Formula, [f64; 2])],
    clip: f64,
}

/// From the input's share of the gates and the state, to the next state.
type Step<'a> = fn(&Cell<'a, '_>, Tensor<'a>, &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>>;

impl<'a> Cell<'a, '_> {
    fn activate(&self, number: usize, x: Tensor<'a>) -> Result<Tensor<'a>> {
        let (formula, [alpha, beta]) = self.activations[number];
        formula(x, alpha, beta)
    }

    /// The activation of a gate's sum.
    fn open(&self, number: usize, x: Tensor<'a>) -> Result<Tensor<'a>> {
        self.activate(
            number,
            if self.clip.is_finite() { x.clamp(-self.clip, self.clip)? } else { x },
        )
    }

    fn gate(&self, all: Tensor<'a>, number: i64) -> Result<Tensor<'a>> {
        all.slice(all.axis(-1)?, self.width * number, self.width)
    }

    /// The state's share of `count` gates from `first` on.
    fn recurrence(&self, state: Tensor<'a>, first: i64, count: i64) -> Result<Tensor<'a>> {
        let rows = |x: Tensor<'a>| x.slice(0, self.width * first, self.width * count);
        state.matmul(rows(self.weight)?.turned()?)?.add(rows(self.bias)?)
    }
}

fn plain<'a>(
    cell: &Cell<'a, '_>,
    given: Tensor<'a>,
    state: &[Tensor<'a>],
) -> Result<Vec<Tensor<'a>>> {
    Ok(vec![cell.open(0, given.add(cell.recurrence(state[0], 0, 1)?)?)?])
}

fn gru<'a>(
    cell: &Cell<'a, '_>,
    given: Tensor<'a>,
    state: &[Tensor<'a>],
) -> Result<Vec<Tensor<'a>>> {
    let (old, is_late) = (state[0], cell.n.flag("linear_before_reset", false)?);
    let own = cell.recurrence(old, 0, if is_late { 3 } else { 2 })?;
    let gate = |number| cell.open(0, cell.gate(given, number)?.add(cell.gate(own, number)?)?);
    let (update, reset) = (gate(0)?, gate(1)?);
    let recalled = if is_late {
        reset.mul(cell.gate(own, 2)?)
    } else {
        cell.recurrence(reset.mul(old)?, 2, 1)
    }?;
    let new = cell.open(1, cell.gate(given, 2)?.add(recalled)?)?;
    Ok(vec![update.neg()?.add(1)?.mul(new)?.add(update.mul(old)?)?])
}

fn lstm<'a>(
    cell: &Cell<'a, '_>,
    given: Tensor<'a>,
    state: &[Tensor<'a>],
) -> Result<Vec<Tensor<'a>>> {
    let (sums, old) = (given.add(cell.recurrence(state[0], 0, 4)?)?, state[1]);
    let peepholes =
        cell.n.optional(7).map(|all| all.pick(0, cell.direction)?.wide()).transpose()?;
    let gate = |number: i64, seen: Tensor<'a>| {
        let sum = cell.gate(sums, number)?;
        cell.open(0, peepholes.map_or(Ok(sum), |all| sum.add(cell.gate(all, number)?.mul(seen)?))?)
    };
    let input = gate(0, old)?;
    let forget =
        if cell.n.flag("input_forget", false)? { input.neg()?.add(1)? } else { gate(2, old)? };
    let memory = forget.mul(old)?.add(input.mul(cell.open(1, cell.gate(sums, 3)?)?)?)?;
    Ok(vec![gate(1, memory)?.mul(cell.activate(2, memory)?)?, memory])
}

/// Those that have an alpha or a beta take the next of each.
fn activations(n: &Node, defaults: &[&str], directions: usize) -> Result<Vec<(Formula, [f64; 2])>> {
    let usual = || defaults.repeat(directions).into_iter().map(String::from).collect();
    let names: Vec<String> = n.texts("activations")?.unwrap_or_else(usual);
    ensure!(names.len() >= defaults.len() * directions, "it has too few activations");
    let mut alphas = n.floats("activation_alpha")?.unwrap_or_default().into_iter();
    let mut betas = n.floats("activation_beta")?.unwrap_or_default().into_iter();
    let own = |name: &String| {
        let (formula, usual): (Formula, &[f64]) = match (name.as_str(), activation(name)) {
            (_, Some(found)) => found,
            ("Affine", _) => (|x, alpha, beta| x.mul(alpha)?.add(beta), &[1.0, 0.0]),
            ("ScaledTanh", _) => (|x, alpha, beta| x.mul(beta)?.tanh()?.mul(alpha), &[1.0, 1.0]),
            _ => unsupported!("the activation {name:?}"),
        };
        let alpha = usual.first().map_or(0.0, |&usual| alphas.next().unwrap_or(usual));
        Ok((formula, [alpha, usual.get(1).map_or(0.0, |&usual| betas.next().unwrap_or(usual))]))
    };
    names.iter().map(own).collect()
}

fn layer<'a>(
    n: &Node<'a>,
    gates: i64,
    defaults: &[&str],
    step: Step<'a>,
) -> Result<Vec<Tensor<'a>>> {
    let (w, is_batch_first, element) = (n.w, n.flag("layout", false)?, n.input(0)?.element());
    let by_layout = |x: Tensor<'a>| if is_batch_first { x.transpose(&[1, 0, 2]) } else { Ok(x) };
    let (x, way) =
        (by_layout(n.input(0)?)?, n.choice("direction", &["forward", "reverse", "bidirectional"])?);
    let ([rounds, batch, _], [_, _, width]) = (x.dimensions()?, n.input(2)?.dimensions()?);
    if n.has("hidden_size") {
        w.same(width, n.count("hidden_size")?.into(), "its hidden_size is not its weight's")?;
    }
    let (directions, wide) = (if way == "bidirectional" { 2 } else { 1 }, x.wide()?.element());
    let (all_activations, clip) =
        (activations(n, defaults, directions)?, n.float("clip", f64::INFINITY)?);
    let lengths = n.optional(4).map(|it| it.cast(I64)?.unsqueeze(1)).transpose()?;

    let mut outputs = vec![Vec::new(); if gates == 4 { 3 } else { 2 }];
    for (direction, activations) in
        (0..directions as i64).zip(all_activations.chunks(defaults.len()))
    {
        let own = |number: usize, shape: &[Size]| match n.optional(number) {
            Some(all) if number > 4 => by_layout(all)?.pick(0, direction)?.wide(),
            Some(all) => all.pick(0, direction)?.wide(),
            None => w.full(wide, shape, 0),
        };
        let biases = own(3, &[width * (2 * gates)])?.unflatten(0, 2)?;
        let cell = Cell {
            n,
            direction,
            width,
            weight: own(2, &[])?,
            bias: biases.pick(0, 1)?,
            activations,
            clip,
        };
        let given = x.matmul(n.input(1)?.pick(0, direction)?.turned()?)?.add(biases.pick(0, 0)?)?;
        let state = (5..4 + outputs.len())
            .map(|number| own(number, &[batch, width])?.broadcast(&[batch, width]));
        let start = [Ok(w.full(element, &[rounds, batch, width], 0)?)]
            .into_iter()
            .chain(state)
            .collect::<Result<_>>()?;
        let last = w.counted(w.scalar(I64, rounds)?, start, |round, carried| {
            let time = if way == "reverse" || direction == 1 {
                round.neg()?.add(rounds - 1)?
            } else {
                round
            };
            let mut next = step(&cell, given.take(time, 0)?, &carried[1..])?;
            let mut shown = next[0];
            if let Some(is_live) = lengths.map(|lengths| time.less(lengths)).transpose()? {
                shown = is_live.select(shown, 0)?;
                next = next
                    .iter()
                    .zip(&carried[1..])
                    .map(|(&new, &old)| is_live.select(new, old))
                    .collect::<Result<_>>()?;
            }
            Ok([vec![with_round(carried[0], 0, time, shown.cast(element)?)?], next].concat())
        })?;
        outputs.iter_mut().zip(last).for_each(|(all, own)| all.push(own));
    }
    let states = outputs[1..].iter().map(|own| by_layout(w.stack(own, 0)?.cast(element)?));
    let y = w.stack(&outputs[0], 1)?;
    [if is_batch_first { y.transpose(&[2, 0, 1, 3]) } else { Ok(y) }]
        .into_iter()
        .chain(states)
        .collect()
}

fn linear_attention<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    n.ignore(&["chunk_size"]);
    let (w, element, asking, keyed) =
        (n.w, n.input(0)?.element(), n.count("q_num_heads")?, n.count("kv_num_heads")?);
    let kept = Some(n.int("v_num_heads", 0)?).filter(|&it| it > 0).unwrap_or(keyed);
    let answers = asking.max(kept);
    ensure!(
        kept % keyed == 0 && answers % kept == 0 && answers % asking == 0,
        "its heads do not come in groups"
    );
    let heads = |number: usize, count: i64| by_head(n.input(number)?.cast(F32)?, count);
    let (query, key) =
        (heads(0, asking)?.repeat(1, answers / asking)?, heads(1, keyed)?.repeat(1, kept / keyed)?);
    let (value, rule) =
        (heads(2, kept)?, n.choice("update_rule", &["gated_delta", "linear", "gated", "delta"])?);
    let decay = rule.contains("gated").then(|| heads(4, kept)?.exp()).transpose()?;
    let rate = rule.contains("delta").then(|| heads(5, n.input(5)?.fixed_size(-1)?)).transpose()?;
    let ([batch, _, rounds, width], depth) = (value.dimensions()?, key.fixed_size(3)?);
    let scale =
        Some(n.float("scale", 0.0)?).filter(|&it| it != 0.0).unwrap_or(1.0 / (depth as f64).sqrt());

    let shape = [batch, kept.into(), depth.into(), width];
    let past = n.optional(3).map_or_else(|| w.full(element, &shape, 0), Ok)?;
    let mut start = vec![past.cast(F32)?, w.full(F32, &[batch, rounds, answers.into(), width], 0)?];
    start.extend(
        n.wants(2)
            .then(|| w.full(F32, &[&[batch, rounds], &shape[1..]].concat(), 0))
            .transpose()?,
    );
    let last = w.counted(w.scalar(I64, rounds)?, start, |time, carried| {
        let now = |x: Tensor<'a>| x.take(time, 2);
        let (mut state, key, mut new) = (carried[0], now(key)?, now(value)?);
        if let Some(decay) = decay {
            state = state.mul(now(decay)?.unsqueeze(3)?)?;
        }
        if let Some(rate) = rate {
            new = new.sub(w.einsum("bhkv,bhk->bhv", &[state, key])?)?.mul(now(rate)?)?;
        }
        state = state.add(key.unsqueeze(3)?.mul(new.unsqueeze(2)?)?)?;
        let answer = w
            .einsum("bhkv,bhk->bhv", &[state.repeat(1, answers / kept)?, now(query)?])?
            .mul(scale)?;
        let shown = carried[1..]
            .iter()
            .zip([answer, state])
            .map(|(&all, own)| with_round(all, 1, time, own));
        [Ok(state)].into_iter().chain(shown).collect()
    })?;
    let states =
        [0, 2].into_iter().filter_map(|number| Some(last.get(number)?.cast(past.element())));
    [last[1].flatten(2, 4)?.cast(element)].into_iter().chain(states).collect()
}
