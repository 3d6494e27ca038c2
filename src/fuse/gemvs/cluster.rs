//! Finds the nests that one kernel of GEMVs can do.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::graph::gemv::{Gemv, Twins, parts, written};
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::{Operation, Repeats};
use crate::graph::size::Size;
use crate::graph::{Block, Step, TensorId, Tensors};

/// How many steps before and after the first GEMV are looked at.
const WINDOW: usize = 192;

const MOST_GEMVS: usize = 8;
const MOST_REDUCTIONS: usize = 3;

/// Of a tail, and of the vector.
const SIZE_LIMIT: usize = 240;

pub struct Surroundings {
    pub readers: HashMap<TensorId, Vec<TensorId>>,
    pub pinned: HashSet<TensorId>,
    /// The nests that are left for the kernel of an earlier GEMV.
    pub taken: HashSet<TensorId>,
}

impl Surroundings {
    /// Whether it is only reduced to single values, as the squares of the next norm are.
    fn is_summand(&self, tensors: &Tensors, id: TensorId) -> bool {
        let reduces = |it: &TensorId| {
            tensors.try_nest(*it).is_some_and(|it| it.reduction().is_some() && it.count() == 1)
        };
        !self.is_needed_beyond(id, reduces)
    }

    fn is_needed_beyond(&self, id: TensorId, is_inside: impl Fn(&TensorId) -> bool) -> bool {
        self.pinned.contains(&id) || !self.readers.get(&id).into_iter().flatten().all(is_inside)
    }
}

/// Its nests have the Maps between them written out.
pub struct Cluster {
    /// Values of the whole vector, which each workgroup works out for itself.
    pub scalars: Vec<(TensorId, Nest)>,
    pub gemvs: Vec<(TensorId, Nest)>,
    pub tails: Vec<(TensorId, Nest)>,
    /// The nests that it does before the GEMVs, and those from them on.
    pub norm: Vec<TensorId>,
    pub members: Vec<TensorId>,
    /// The results of other steps that need its own.
    pub waiting: HashSet<TensorId>,
    pub is_plain: bool,
}

impl Cluster {
    /// If the step at this `position` is a GEMV.
    pub fn at(
        tensors: &Tensors,
        around: &Surroundings,
        block: &Block,
        position: usize,
        with_siblings: bool,
    ) -> Option<Cluster> {
        let first = block.steps[position].as_nest().filter(|id| !around.taken.contains(id))?;
        let vector_of = |nest: &Nest| Some(Gemv::of(tensors, nest)?.vector_of(nest));
        let vector = vector_of(&tensors.nest(first))?;
        let is_sibling = |id: TensorId| {
            id == first || (with_siblings && vector_of(&tensors.nest(id)).as_ref() == Some(&vector))
        };
        let (later, mut refused) = (&block.steps[position..], HashSet::new());
        let mut cluster = loop {
            match Cluster::gathered(tensors, around, later, &is_sibling, &refused) {
                Ok(cluster) => break cluster,
                Err(misfit) => (!is_sibling(misfit) && refused.insert(misfit)).then_some(())?,
            }
        };
        cluster.take_norm(tensors, around, &block.steps[..position], &vector);
        // An Update's old tensor changes while the kernel runs.
        let nests = || cluster.scalars.iter().chain(&cluster.gemvs).chain(&cluster.tails);
        let is_read_once = |old: TensorId| {
            let terms =
                nests().flat_map(|(_, nest)| nest.terms.iter().map(move |it| (nest, &it.0)));
            let uses = terms.map(|(nest, term)| {
                let is_old = |&id: &usize| matches!(nest.term(id), Term::Load { tensor, .. } if *tensor == old);
                term.operands().iter().filter(|id| is_old(id)).count()
            });
            uses.sum::<usize>() == 1
                && nests().all(|(_, it)| it.as_view().is_none_or(|it| it.0 != old))
        };
        let mut olds = cluster.tails.iter().filter_map(|(_, nest)| old_of(tensors, nest));
        olds.all(is_read_once).then_some(())?;
        Some(cluster)
    }

    /// With all that follows from the GEMVs, but what is `refused`. Or else a nest that must be.
    fn gathered(
        tensors: &Tensors,
        around: &Surroundings,
        steps: &[Step],
        is_sibling: &dyn Fn(TensorId) -> bool,
        refused: &HashSet<TensorId>,
    ) -> Result<Cluster, TensorId> {
        let (mut gemvs, mut members, mut waiting) = (Vec::new(), Vec::new(), HashSet::new());
        for step in steps.iter().take(WINDOW).take_while(|it| it.blocks.is_empty()) {
            let inputs = step.inputs(tensors);
            let is_updated = |id: &TensorId| {
                members.contains(id) && old_of(tensors, &tensors.nest(*id)).is_some()
            };
            let waits = inputs.iter().any(|id| waiting.contains(id) || is_updated(id));
            let follows = inputs.iter().any(|id| members.contains(id));
            let rows = gemvs.iter().map(|&id: &TensorId| tensors[id].ty.count().fixed()).max();
            match step
                .as_nest()
                .filter(|id| !waits && !refused.contains(id) && !around.taken.contains(id))
            {
                Some(id) if !follows && gemvs.len() < MOST_GEMVS && is_sibling(id) => {
                    gemvs.push(id);
                    members.push(id);
                }
                Some(id)
                    if follows
                        && may_follow(tensors, &tensors.nest(id), &members, rows)
                        && !around.is_summand(tensors, id) =>
                {
                    members.push(id)
                }
                _ if waits || follows => waiting.extend(&step.results),
                _ => {}
            }
        }

        let mut tails = Vec::new();
        for &id in &members {
            let nest = tensors.nest(id);
            if around.is_needed_beyond(id, |it| members.contains(it)) {
                let tail = match gemvs.contains(&id) {
                    true => Some(tensors.view(id, Index::loops(&nest.shape), &nest.shape)),
                    false => tensors.expanded(&nest, &|it| members.contains(&it)),
                };
                tails.push((id, tail.filter(|it| it.size() <= SIZE_LIMIT).ok_or(id)?));
            }
        }
        let written = tails.iter().map(|(_, nest)| written(nest)).collect_vec();
        let parts = parts(tensors, &gemvs, &written).map_err(|number| tails[number].0)?;
        let is_plain = matches!(&parts[..], [part] if part.twins == Twins::None)
            && tails.iter().all(|(_, nest)| nest.is_map());
        let gemvs = gemvs.into_iter().map(|id| (id, Nest::clone(&tensors.nest(id)))).collect();
        Ok(Cluster { scalars: vec![], gemvs, tails, norm: vec![], members, waiting, is_plain })
    }

    /// Takes in the reductions of the whole vector, and the Maps around them, that nothing else needs.
    fn take_norm(
        &mut self,
        tensors: &Tensors,
        around: &Surroundings,
        earlier: &[Step],
        vector: &Nest,
    ) {
        let mut wanted: HashSet<TensorId> = vector.loads().map(|it| it.0).collect();
        let mut norm: Vec<TensorId> = Vec::new();
        let in_matrix = |id: TensorId| {
            self.gemvs.iter().any(|(_, nest)| {
                let terms = Gemv::of(tensors, nest).map(|it| nest.reached_from(it.matrix));
                let loads = |it: &(usize, _)| matches!(nest.term(it.0), Term::Load { tensor, .. } if *tensor == id);
                terms.is_none_or(|all| all.iter().any(loads))
            })
        };
        for id in earlier.iter().rev().take(WINDOW).filter_map(Step::as_nest) {
            if !wanted.contains(&id) || around.taken.contains(&id) || in_matrix(id) {
                continue;
            }
            let nest = tensors.nest(id);
            let is_inside =
                |it: &TensorId| norm.contains(it) || self.gemvs.iter().any(|own| own.0 == *it);
            let is_small = nest.extents().iter().product::<Size>().is_at_most(vector.count());
            let is_scalar = nest.count() == 1 && matches!(nest.operation, Operation::Reduce(_));
            let is_fixed = nest.extents().iter().all(|it| it.as_fixed().is_some_and(|it| it > 0));
            if is_small
                && is_fixed
                && (nest.is_map() || is_scalar)
                && !around.is_needed_beyond(id, is_inside)
            {
                wanted.extend(nest.loads().map(|it| it.0));
                norm.push(id);
            }
        }
        norm.reverse();
        let reductions = norm.iter().filter(|&&id| !tensors.nest(id).is_map()).count();
        let is_wide = |id: TensorId| norm.contains(&id) && tensors[id].ty.count() != 1;
        let expanded = |id: TensorId| {
            let nest = tensors.expanded(&tensors.nest(id), &is_wide)?;
            (nest.size() <= SIZE_LIMIT).then_some((id, nest))
        };
        let scalars: Option<Vec<_>> =
            norm.iter().copied().filter(|&id| !is_wide(id)).map(expanded).collect();
        let gemvs: Option<Vec<_>> = self.gemvs.iter().map(|it| expanded(it.0)).collect();
        if let Some(both) =
            scalars.zip(gemvs).filter(|_| (1..=MOST_REDUCTIONS).contains(&reductions))
        {
            ((self.scalars, self.gemvs), self.norm, self.is_plain) = (both, norm, false);
        }
    }
}

/// The tensor that an Update with no repeated index starts from.
fn old_of(tensors: &Tensors, nest: &Nest) -> Option<TensorId> {
    let Operation::Update(update) = nest.operation else { return None };
    let Term::Load { tensor, at } = nest.term(nest.parts()[0]) else { return None };
    (update.repeats == Repeats::Absent && tensors.is_own_point(nest, *tensor, at))
        .then_some(*tensor)
}

/// Whether it may be a tail, or a step on the way to one.
fn may_follow(tensors: &Tensors, nest: &Nest, members: &[TensorId], rows: Option<i64>) -> bool {
    let is_update = old_of(tensors, nest).is_some_and(|old| !members.contains(&old));
    (nest.is_map() || is_update)
        && written(nest).count().as_fixed().is_some_and(|it| it > 0 && Some(it) <= rows)
}
