//! The reduce generator's shape for sliding windows: depthwise convolutions and pools.
//!
//! A thread takes a few neighbouring windows, and loads each element that they share once.

use std::collections::HashMap;

use super::kernel::Kernel;
use super::site::Site;
use super::summand::Summand;
use super::tile::reduce::Combine;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, TermId};
use crate::graph::size::div_ceil;
use crate::mlir::Value;
use crate::plan::function::Function;
use crate::plan::reduce::domain;
use crate::plan::window::{Schedule, loaded_terms};

const THREADS: i64 = 128;

pub fn generate(k: &mut Kernel, f: &Function, schedule: Schedule) {
    let Schedule { width, neighbours, spacing, span, line, .. } = schedule;
    let (id, nest) = f.members.iter().find(|(_, nest)| !nest.is_map()).expect("it reduces");
    let [rows, columns] = domain(f);
    let (units, subgroup) = (rows.floor_div(width * neighbours), k.machine.subgroup_size);
    let threads =
        units.as_fixed().map_or(THREADS, |n| THREADS.min(div_ceil(n, subgroup) * subgroup));
    let thread = k.launch_threads(units.ceil_div(threads), threads);
    k.name(&thread, "id");
    let (unit, inside) = k.clamp(thread, units);
    k.name(&unit, "index");
    let (outer, inner) = (unit.quotient(spacing / width), unit.remainder(spacing / width));
    let run = |neighbour: i64| {
        let first = (&outer * neighbours + neighbour) * spacing + &inner * width;
        (0..width).map(|lane| &first + lane).collect()
    };
    let runs: Vec<Vec<Index>> = (0..neighbours).map(run).collect();

    k.when(&inside, |k| {
        let summand = Summand::of(nest);
        let start = vec![summand.identity(k); (neighbours * width) as usize];
        k.comment("Neighbouring windows overlap, and share their loads.");
        let sums = k.fold(columns.floor_div(span), start, |k, round, mut sums| {
            let mut loaded = Loaded::new(nest);
            for step in 0..span {
                let column = &round * span + (step / line * line + (step + line / 2) % line);
                for (run, sums) in runs.iter().zip(sums.chunks_mut(width as usize)) {
                    let site =
                        loaded.site(k, run.iter().map(|row| vec![row.clone(), column.clone()]));
                    let factors = summand.factors(k, &site);
                    for (lane, sum) in sums.iter_mut().enumerate() {
                        let new = summand.add(k, *sum, &factors, lane);
                        *sum = k.update(*sum, new, summand.combiner.name());
                    }
                }
            }
            sums
        });
        for (run, sums) in runs.iter().zip(sums.chunks(width as usize)) {
            let mut site = Site::new(run.iter().map(|row| vec![row.clone()]));
            site.members.insert(*id, sums.to_vec());
            f.store(k, &mut site, 1, &[]);
        }
    });
}

/// The loads of a round so far, with their padding.
struct Loaded<'n, 'c> {
    nest: &'n Nest,
    terms: Vec<(TermId, Vec<&'n Index>)>,
    values: HashMap<(TermId, Vec<Index>), Value<'c>>,
}

impl<'n, 'c> Loaded<'n, 'c> {
    fn new(nest: &'n Nest) -> Self {
        Loaded { nest, terms: loaded_terms(nest), values: HashMap::new() }
    }

    /// A site that knows those terms. Only what is new is loaded.
    fn site(
        &mut self,
        k: &mut Kernel<'_, 'c>,
        points: impl Iterator<Item = Vec<Index>>,
    ) -> Site<'c> {
        let mut site = Site::new(points);
        for (id, indices) in &self.terms {
            let key = |point: &Vec<Index>| (*id, indices.iter().map(|it| it.at(point)).collect());
            let keys: Vec<(TermId, Vec<Index>)> = site.points.iter().map(key).collect();
            let new =
                keys.iter().zip(&site.points).filter(|(key, _)| !self.values.contains_key(key));
            let (new, points): (Vec<_>, Vec<_>) = new.map(|(a, b)| (a.clone(), b.clone())).unzip();
            self.values.extend(new.into_iter().zip(Site::new(points).evaluate(k, self.nest, *id)));
            site.terms.insert(*id, keys.iter().map(|key| self.values[key]).collect());
        }
        site
    }
}
