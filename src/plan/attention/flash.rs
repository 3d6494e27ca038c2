//! Flash decoding, for few queries and many keys.
//!
//! The heads that share keys become more queries of one head, so that each key is read once. Workgroups
//! then share a head's keys. Each stores its results with its softmax's maximum and total, and a second
//! launch merges them in a fixed order.

use std::rc::Rc;

use itertools::iproduct;

use super::{Work, all, fits, head_groups, operation, usage};
use crate::graph::attention::{Attention, BATCH, Band, KEY, Parts, QUERY, lowest};
use crate::graph::body::Body;
use crate::graph::combiner::Combiner;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, TermId};
use crate::graph::operation::{Aggregate, Operation};
use crate::graph::scalar::Element::{F32, I32};
use crate::graph::scalar::Scalar;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::size::Size;
use crate::graph::{Definition, TensorId, TensorType, Tensors, build};
use crate::plan::Schedule;
use crate::plan::context::{Context, Guess};
use crate::plan::cost::ranked;
use crate::plan::epilogue::Epilogue;
use crate::plan::function::{Function, Store};
use crate::plan::guard::{Guard, Test};
use crate::plan::split::Stage;
use crate::target::Machine;

/// With more, a head has tiles enough of its own.
const FEW_QUERIES: i64 = 64;

const FEWEST_KEYS: i64 = 256;

/// With `group` times the queries in each head. The band becomes a part of the score.
fn regrouped(nest: &Nest, group: Size) -> Nest {
    let (attention, queries) = (operation(nest), nest.shape[QUERY]);
    let shape = [nest.shape[BATCH].floor_div(group), queries * group, nest.shape[2]];
    let unbanded = Attention {
        band: Band::default(),
        outside: Scalar::float(F32, f64::NEG_INFINITY),
        ..attention
    };
    build(&shape, Operation::Attention(unbanded), |body, loops| {
        let (mut at, own) = (loops.to_vec(), loops[QUERY].unflatten(&[group, queries]));
        (at[BATCH], at[QUERY]) = (&loops[BATCH] * group + &own[0], own[1].clone());
        let mut parts = Parts::copied(body, nest, &at);
        for test in attention.band.tests(&at[QUERY], &at[KEY]) {
            let (margin, outside) = (body.position(test), body.constant(attention.outside));
            let choice = [body.apply_number(GeI, margin, 0), parts.score, outside];
            parts.score = body.apply(Select, &choice);
        }
        parts.root(body)
    })
}

/// If few queries of neighbouring heads have the same keys and values.
pub fn with_heads_as_queries(
    tensors: &mut Tensors,
    guess: Guess,
    f: &Function,
) -> Option<Function> {
    let nest = f.main();
    (guess.of(nest.shape[QUERY]) < FEW_QUERIES).then_some(())?;
    let groups = head_groups(nest, Parts::of(nest).key);
    let shares = |new: &Nest| {
        let Parts { key, value, .. } = Parts::of(new);
        !new.depends_on(key, QUERY) && !new.depends_on(value, QUERY)
    };
    let new = groups.into_iter().map(|group| regrouped(nest, group)).find(shares)?;
    Some(f.with_first(tensors, new))
}

/// Of a part. With tiles each part reads a block, live or not, so a cache must not be all in first blocks.
fn fewest_steps(schedule: &Schedule) -> i64 {
    if matches!(schedule, Schedule::Attention(it) if it.work.bounds.is_some()) { 6 } else { 1 }
}

/// The two launches, if there may be any gain, and the dynamic sizes that they suit.
pub fn split(
    machine: &Machine,
    tensors: &mut Tensors,
    guess: Guess,
    f: &Function,
) -> Option<(Guard, Vec<Stage>)> {
    let [batches, queries, _, keys, _] = f.main().extents()[..] else { return None };
    let is_few = guess.of(batches * queries) <= FEW_QUERIES * machine.processors / 2;
    (is_few && guess.of(keys) >= FEWEST_KEYS.max(4 * guess.of(queries))).then_some(())?;
    let f = with_heads_as_queries(tensors, guess, f)
        .unwrap_or_else(|| f.with_first(tensors, regrouped(f.main(), 1.into())));

    let cx = Context::new(machine, tensors, guess);
    let work = Rc::new(Work::of(cx, &f));
    let (extents, mut options) = (work.extents(cx), Vec::new());
    for (schedule, target) in iproduct!(all(cx, &work), [1, 2, 4].map(|it| it * machine.processors))
    {
        let whole = usage(machine, &schedule, &extents, 1);
        let parts =
            (target / whole.groups as i64).min(whole.steps as i64 / fewest_steps(&schedule));
        options.extend((parts > 1).then_some((schedule, target, parts)));
    }
    let ranked = ranked(machine, options, |it| usage(machine, &it.0, &extents, it.2));
    let (mut schedule, target, _) = ranked.into_iter().find(|it| fits(machine, &it.0, true))?;
    let (groups, step, rows): (Size, _, _) = match &schedule {
        Schedule::Attention(it) => (it.groups().iter().product(), it.keys, it.queries),
        Schedule::Decode(it) => (it.groups().iter().product(), it.keys * it.teams(), it.queries),
        _ => return None,
    };
    let parts = Size::from(target)
        .floor_div(groups.extent())
        .max(1)
        .min(keys.ceil_div(step * fewest_steps(&schedule)))
        .extent();

    let (main, shape) = (f.members[0].0, &f.main().shape);
    let [partials, statistics] = [shape[2], 2.into()].map(|last| {
        let ty = TensorType { element: F32, shape: vec![parts, shape[BATCH], shape[QUERY], last] };
        tensors.add(ty, Definition::Given, Vec::new())
    });
    // The generator puts the number of the part in place of the 0.
    let at = [vec![0.into()], Index::loops(shape)].concat();
    let store = Store { result: partials, member: main, at, is_piece: false, rest: None };
    let mut first = Function::new(tensors, &[main], vec![store]);
    // Under bounds, only so many of a query's parts have keys.
    let counts = matches!(&schedule, Schedule::Decode(it) if it.work.bounds.is_some()).then(|| {
        tensors.add(
            TensorType { element: I32, shape: shape[..2].to_vec() },
            Definition::Given,
            Vec::new(),
        )
    });
    first.results.extend([statistics].into_iter().chain(counts));
    let cx = Context::new(machine, tensors, guess);
    let epilogue = Epilogue::of(cx, &first, work.epilogue.axes.clone());
    let work = Rc::new(Work { epilogue, ..Work::of(cx, &f) });
    match &mut schedule {
        Schedule::Attention(it) => (it.work, it.parts) = (work.clone(), parts),
        Schedule::Decode(it) => (it.work, it.parts) = (work.clone(), parts),
        _ => return None,
    }

    let second = merged(tensors, &f, [partials, statistics], counts);
    // It is left out of tuning, whose random data are no maxima and totals.
    let merge = Schedule::candidates(Context::new(machine, tensors, guess), &second).swap_remove(0);
    let stages = vec![
        Stage::new("_partial", first).with(schedule),
        Stage::new("_combine", second).with(merge),
    ];
    let bounds = [(work.queries, rows.max(extents.queries)), (groups, target / 2)];
    let open = bounds.into_iter().filter(|(size, _)| !size.is_fixed());
    let guard = Guard(open.map(|(size, most)| Test::AtMost(size, most)).collect());
    let is_split = parts != 1 && stages.iter().all(|it| it.fits(machine));
    is_split.then_some((guard, stages))
}

/// The function, with the merge of the parts in place of its attention.
fn merged(
    tensors: &mut Tensors,
    f: &Function,
    [partials, statistics]: [TensorId; 2],
    counts: Option<TensorId>,
) -> Function {
    let (shape, parts) = (&f.main().shape, tensors.shape(partials)[0]);
    let rows = [shape.iter().product()];
    let count = counts.map(|counts| {
        let own = Index::loops(&rows)[0].unflatten(shape);
        tensors.add_nest(tensors.view(counts, own[..2].to_vec(), &rows), Vec::new())
    });
    let [total, mean] = [1, 2].map(|result| {
        let operation = Aggregate { extents: vec![parts], combiner: softmaxes(), result };
        let nest = build(&rows, Operation::Aggregate(operation), |body, loops| {
            let at = [&loops[1..], &loops[0].unflatten(shape)].concat();
            let [maximum, total] = [0, 1]
                .map(|field| body.load(statistics, [&at[..3], &[field.into()]].concat(), F32));
            let (mean, zero) = (body.load(partials, at, F32), body.number(F32, 0));
            let mut values = vec![maximum, total, unless_zero(body, total, mean, zero)];
            if let Some(count) = count {
                let count = body.load(count, loops[..1].to_vec(), I32);
                let has_keys = body.index_below(count, parts + 1) - &loops[1] - 1;
                for (value, identity) in values.iter_mut().zip(softmaxes().identity) {
                    let identity = body.constant(identity);
                    *value = body.choose(vec![has_keys.clone()], *value, identity);
                }
            }
            body.tuple(values, F32)
        });
        tensors.add_nest(nest, Vec::new())
    });
    let result = build(&rows, Operation::Map, |body, at| {
        let [total, mean] = [total, mean].map(|id| body.load(id, at.to_vec(), F32));
        let hidden = if operation(f.main()).weighting.zeroes_hidden_rows { 0.0 } else { f64::NAN };
        let hidden = body.constant(Scalar::float(F32, hidden));
        unless_zero(body, total, mean, hidden)
    });
    let rest = f.with_first(tensors, result);
    let members: Vec<TensorId> =
        count.into_iter().chain([total, mean]).chain(rest.members.iter().map(|it| it.0)).collect();
    Function::new(tensors, &members, rest.stores)
}

fn unless_zero(body: &mut Body, total: TermId, value: TermId, otherwise: TermId) -> TermId {
    let is_zero = body.apply_number(EqF, total, 0);
    body.apply(Select, &[is_zero, otherwise, value])
}

/// Of a maximum, the total of the weights relative to it, and the weighted mean of the values.
fn softmaxes() -> Combiner {
    let identity = [lowest(F32), 0.0, 0.0].map(|it| Scalar::float(F32, it));
    Combiner::new(identity.into(), |body, a, b| {
        let maximum = body.apply(MaxNum, &[a[0], b[0]]);
        let weights = [a, b].map(|side| {
            let difference = body.apply(SubF, &[side[0], maximum]);
            let shrink = body.apply(Exp, &[difference]);
            body.apply(MulF, &[side[1], shrink])
        });
        let (total, one) = (body.apply(AddF, &weights), body.number(F32, 1));
        let divisor = unless_zero(body, total, total, one);
        let inverse = body.apply(DivF, &[one, divisor]);
        let shares = [(weights[0], a[2]), (weights[1], b[2])].map(|(weight, mean)| {
            let share = body.apply(MulF, &[weight, inverse]);
            body.apply(MulF, &[mean, share])
        });
        // Rounding must not take a mean of finite values past their type's range.
        let (mean, means) = (body.apply(AddF, &shares), [a[2], b[2]]);
        let [least, greatest] = [Minimum, Maximum].map(|op| body.apply(op, &means));
        let raised = body.apply(Maximum, &[mean, least]);
        vec![maximum, total, body.apply(Minimum, &[raised, greatest])]
    })
}
