//! Branches and loops.

use itertools::izip;

use super::Rule::{self, Many};
use super::{Node, Tensor};
use crate::error::Result;
use crate::graph::size::Size;
use crate::runtime::ElementType::{I1, I64};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "If" => Many(branch),
        "Loop" => Many(repeat),
        "Scan" => Many(scan),
        _ => return None,
    })
}

/// With `part` at a loop's counter along `axis`.
pub fn with_round<'a>(
    all: Tensor<'a>,
    axis: usize,
    round: Tensor<'a>,
    part: Tensor<'a>,
) -> Result<Tensor<'a>> {
    all.overwrite(axis, round.unsqueeze(0)?, part.unsqueeze(axis)?)
}

/// Room for `part` from each round along `axis`.
fn room(part: Tensor, axis: usize, rounds: Size) -> Result<Tensor> {
    let mut shape = part.shape();
    shape.insert(axis, rounds);
    part.w.full(part.element(), &shape, 0)
}

fn branch<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let graphs = [n.graph("else_branch")?, n.graph("then_branch")?];
    n.w.chosen(n.input(0)?, |holds| n.scope.run_inner(graphs[usize::from(holds)], &[]))
}

fn repeat<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (w, graph, start) = (n.w, n.graph("body")?, n.inputs(2)?);
    let (limit, test) = (n.optional(0).map(|it| it.reshape(&[])).transpose()?, n.optional(1));
    ensure!(graph.outputs.len() > start.len(), "its body gives too few outputs");
    ensure!(
        limit.is_some() || test.is_some(),
        "it has neither a count nor a condition, and would not end"
    );
    let (always, zero) =
        (w.full(I1, &test.map_or(Vec::new(), Tensor::shape), 1)?, w.scalar(I64, 0)?);
    let body = |round: Tensor<'a>, carried: &[Tensor<'a>]| {
        n.scope.run_inner(graph, &[&[round, always], carried].concat())
    };
    let sample = w.rehearsed(|| {
        body(zero.unknown()?, &start.iter().map(|it| it.unknown()).collect::<Result<Vec<_>>>()?)
    })?;
    let (kept, shown) = (start.len(), &sample[1 + start.len()..]);

    let goes_on =
        test.is_none_or(|test| test.as_fixed() == Some(1) && sample[0].as_fixed() == Some(1));
    if let Some(limit) = limit.filter(|_| goes_on) {
        let mut all = start;
        for &part in shown {
            all.push(room(part, 0, limit.sizes("count")?[0].max(0))?);
        }
        return w.counted(limit, all, |round, carried| {
            let mut next = body(round, &carried[..kept])?.split_off(1);
            for (own, &all) in next.iter_mut().zip(&carried).skip(kept) {
                *own = with_round(all, 0, round, *own)?;
            }
            Ok(next)
        });
    }
    if !shown.is_empty() {
        unsupported!(
            "scan outputs of a loop that a condition may end, on which their shapes would depend"
        )
    }
    let holds = |test: Tensor<'a>, round: Tensor<'a>| {
        let test = test.reshape(&[])?;
        limit.map_or(Ok(test), |limit| test.and(round.less(limit)?))
    };
    let first = [vec![holds(test.unwrap_or(always), zero)?, zero], start].concat();
    let mut last = w.repeated(first, |carried| {
        let (mut next, round) = (body(carried[1], &carried[2..])?, carried[1].add(1)?);
        next[0] = holds(next[0], round)?;
        next.insert(1, round);
        Ok(next)
    })?;
    Ok(last.split_off(2))
}

fn scan<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    if n.opset() < 9 {
        unsupported!("the batched form of opset 8")
    }
    let (w, graph, mut start, count) =
        (n.w, n.graph("body")?, n.inputs(0)?, n.count("num_scan_inputs")? as usize);
    ensure!(
        count <= start.len() && graph.outputs.len() + count >= start.len(),
        "it has too few inputs or outputs"
    );
    let scanned = start.split_off(start.len() - count);
    let (kept, shown) = (start.len(), graph.outputs.len() - start.len());
    let list = |name: &str, count: usize| {
        let given = n.ints(name)?.unwrap_or_else(|| vec![0; count]);
        ensure!(given.len() == count, "it needs {count} {name}");
        Ok(given)
    };
    let (axes, ways) = (list("scan_input_axes", count)?, list("scan_input_directions", count)?);
    let (places, orders) =
        (list("scan_output_axes", shown)?, list("scan_output_directions", shown)?);
    let rounds = scanned[0].size(axes[0])?;
    for (x, &axis) in scanned.iter().zip(&axes) {
        w.same(x.size(axis)?, rounds, "the tensors that it scans differ in length")?;
    }
    let time = |round: Tensor<'a>, way: i64| {
        if way == 0 { Ok(round) } else { round.neg()?.add(rounds - 1) }
    };
    let body = |round: Tensor<'a>, carried: &[Tensor<'a>]| {
        let parts = izip!(&scanned, &axes, &ways)
            .map(|(&x, &axis, &way)| x.take(time(round, way)?, x.axis(axis)?));
        n.scope.run_inner(
            graph,
            &carried.iter().copied().map(Ok).chain(parts).collect::<Result<Vec<_>>>()?,
        )
    };
    let unknown = || start.iter().map(|it| it.unknown()).collect::<Result<Vec<_>>>();
    let sample = w.rehearsed(|| body(w.scalar(I64, 0)?.unknown()?, &unknown()?))?;
    for (&part, &place) in sample[kept..].iter().zip(&places) {
        start.push(room(part, room(part, 0, rounds)?.axis(place)?, rounds)?);
    }
    w.counted(w.scalar(I64, rounds)?, start, |round, carried| {
        let mut next = body(round, &carried[..kept])?;
        for (own, &all, &place, &order) in
            izip!(&mut next[kept..], &carried[kept..], &places, &orders)
        {
            *own = with_round(all, all.axis(place)?, time(round, order)?, *own)?;
        }
        Ok(next)
    })
}
