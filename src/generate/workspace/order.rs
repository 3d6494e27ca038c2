//! Which tensors lie below which. One order serves all calls, though sizes such as `b * s * d` and
//! `b * h * s * s` change places, so it is chosen to do well on several samples at once.
//!
//! The workspace is as high as the highest pile, in which each tensor is alive with the next one.
//! No order can beat the most that is alive at one time, which is the *peak*.

use std::collections::{BTreeMap, VecDeque};

/// An order this near the peak in all samples ends the search.
const GOOD_ENOUGH: f64 = 1.02;

/// Steps for the whole search, which keeps compile time linear.
const STEPS_PER_TENSOR: usize = 1000;
const LEAST_STEPS: usize = 50_000;

/// The first and the last time at which a tensor is needed.
#[derive(Clone, Copy, Debug)]
pub struct Life {
    pub first: usize,
    pub last: usize,
}

/// The tensors from the bottom up: `plain`, unless a better order is found. A sample has a positive
/// size for each tensor, and `lives` come in the order of their births.
pub fn best(lives: &[Life], samples: &[Vec<i64>], plain: Vec<usize>) -> Vec<usize> {
    let peaks: Vec<f64> = samples.iter().map(|sample| peak(lives, sample) as f64).collect();
    let shares = |tensor: usize| -> Vec<f64> {
        samples.iter().zip(&peaks).map(|(sample, peak)| sample[tensor] as f64 / peak).collect()
    };
    let sizes: Vec<Vec<f64>> = (0..lives.len()).map(shares).collect();
    let mut best = (worst_height(lives, &sizes, &plain), plain);
    let mut steps = LEAST_STEPS + STEPS_PER_TENSOR * lives.len();
    let Some(rivals) = rivals(lives, &mut steps) else { return best.1 };

    // The big go first, and then the long-lived: by all samples together, and then by each.
    let mut tried = Vec::new();
    for (sample, by_life) in (0..=samples.len()).flat_map(|it| [(it, false), (it, true)]) {
        let weight = |tensor: usize| {
            let (own, life) = (&sizes[tensor], lives[tensor]);
            let size = sample.checked_sub(1).map_or(own.iter().sum(), |sample| own[sample]);
            if by_life { size * (life.last - life.first + 1) as f64 } else { size }
        };
        let mut turns: Vec<usize> = (0..lives.len()).collect();
        turns.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
        if best.0 <= GOOD_ENOUGH || tried.contains(&turns) {
            continue;
        }
        let Some(order) = Piles::new(&sizes).fill(&turns, &rivals, &mut steps) else { break };
        let height = worst_height(lives, &sizes, &order);
        if height < best.0 {
            best = (height, order);
        }
        tried.push(turns);
    }
    best.1
}

/// For each tensor, those that it lies directly on at some time.
pub fn supports(lives: &[Life], order: &[usize]) -> Vec<Vec<usize>> {
    // The topmost tensor from each time on.
    let mut skyline: BTreeMap<usize, Option<usize>> = [(0, None)].into();
    let mut supports = vec![Vec::new(); lives.len()];
    for &tensor in order {
        let Life { first, last } = lives[tensor];
        for time in [first, last + 1] {
            let top = skyline.range(..=time).next_back().and_then(|(_, top)| *top);
            skyline.insert(time, top);
        }
        let covered: Vec<usize> = skyline.range(first..=last).map(|(time, _)| *time).collect();
        supports[tensor] = covered.iter().filter_map(|time| skyline.remove(time)?).collect();
        skyline.insert(first, Some(tensor));
    }
    supports
}

pub fn peak(lives: &[Life], sizes: &[i64]) -> i64 {
    let changes = |(life, &size): (&Life, &i64)| [(life.first, size), (life.last + 1, -size)];
    let mut changes: Vec<(usize, i64)> = lives.iter().zip(sizes).flat_map(changes).collect();
    changes.sort_unstable();
    let levels = changes.into_iter().scan(0, |alive, (_, change)| {
        *alive += change;
        Some(*alive)
    });
    levels.max().unwrap_or(0)
}

/// In the sample that it suits least.
fn worst_height(lives: &[Life], sizes: &[Vec<f64>], order: &[usize]) -> f64 {
    let (supports, mut tops) = (supports(lives, order), sizes.to_vec());
    for &tensor in order {
        let top = |(sample, size): (usize, &f64)| {
            size + supports[tensor].iter().map(|&other| tops[other][sample]).fold(0., f64::max)
        };
        tops[tensor] = sizes[tensor].iter().enumerate().map(top).collect();
    }
    tops.into_iter().flatten().fold(0., f64::max)
}

/// For each tensor, those that are alive with it.
fn rivals(lives: &[Life], steps: &mut usize) -> Option<Vec<Vec<usize>>> {
    let (mut rivals, mut alive) = (vec![Vec::new(); lives.len()], Vec::<usize>::new());
    for (tensor, life) in lives.iter().enumerate() {
        alive.retain(|&other| lives[other].last >= life.first);
        *steps = steps.checked_sub(2 * alive.len())?;
        alive.iter().for_each(|&other| rivals[other].push(tensor));
        rivals[tensor].clone_from(&alive);
        alive.push(tensor);
    }
    Some(rivals)
}

const BELOW: usize = 0;
const ABOVE: usize = 1;

/// Tensors that are slid in one by one, each between its rivals.
struct Piles<'a> {
    sizes: &'a [Vec<f64>],
    /// On either side of each tensor: its rivals, and the highest pile in each sample.
    neighbours: [Vec<Vec<usize>>; 2],
    piles: [Vec<Vec<f64>>; 2],
}

impl<'a> Piles<'a> {
    fn new(sizes: &'a [Vec<f64>]) -> Self {
        let (none, flat) = (vec![Vec::new(); sizes.len()], vec![0.; sizes[0].len()]);
        let flat = vec![flat; sizes.len()];
        Piles { sizes, neighbours: [none.clone(), none], piles: [flat.clone(), flat] }
    }

    fn fill(
        mut self,
        turns: &[usize],
        rivals: &[Vec<usize>],
        steps: &mut usize,
    ) -> Option<Vec<usize>> {
        let mut is_placed = vec![false; turns.len()];
        for &tensor in turns {
            let placed = rivals[tensor].iter().copied().filter(|&other| is_placed[other]);
            let placed = self.upwards(placed.collect());
            let (below, above) = placed.split_at(self.best_gap(tensor, &placed));
            for (side, others) in [(BELOW, below), (ABOVE, above)] {
                self.neighbours[side][tensor] = others.to_vec();
                for &other in others {
                    self.neighbours[1 - side][other].push(tensor);
                    self.lean(tensor, other, side);
                }
            }
            self.spread(tensor, BELOW, steps)?;
            self.spread(tensor, ABOVE, steps)?;
            is_placed[tensor] = true;
        }
        Some(self.upwards(turns.to_vec()))
    }

    fn upwards(&self, mut tensors: Vec<usize>) -> Vec<usize> {
        let level = |tensor: usize| self.piles[BELOW][tensor].iter().sum::<f64>();
        tensors.sort_by(|&a, &b| level(a).total_cmp(&level(b)));
        tensors
    }

    /// How many of its rivals to put below a tensor, so that the piles through it stay low.
    fn best_gap(&self, tensor: usize, rivals: &[usize]) -> usize {
        let mut costs = vec![0.; rivals.len() + 1];
        for (sample, own) in self.sizes[tensor].iter().enumerate() {
            let with = |side: usize, other: usize| {
                self.piles[side][other][sample] + self.sizes[other][sample]
            };
            let mut above = vec![0f64; costs.len()];
            for (gap, &other) in rivals.iter().enumerate().rev() {
                above[gap] = above[gap + 1].max(with(ABOVE, other));
            }
            let mut below = 0f64;
            for (gap, cost) in costs.iter_mut().enumerate() {
                // The worst sample counts most.
                *cost += (below + own + above[gap]).powi(8);
                below = rivals.get(gap).map_or(below, |&other| below.max(with(BELOW, other)));
            }
        }
        // Of equal gaps the highest, which moves the fewest.
        (0..costs.len()).rev().min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0)
    }

    /// Counts `other` in the piles on this side of `tensor`. Says whether any grew.
    fn lean(&mut self, tensor: usize, other: usize, side: usize) -> bool {
        let mut grew = false;
        for (sample, size) in self.sizes[other].iter().enumerate() {
            let pile = self.piles[side][other][sample] + size;
            let own = &mut self.piles[side][tensor][sample];
            grew |= pile > *own;
            *own = own.max(pile);
        }
        grew
    }

    /// Tells all that have `start` on this side of them.
    fn spread(&mut self, start: usize, side: usize, steps: &mut usize) -> Option<()> {
        let mut pending = VecDeque::from([start]);
        while let Some(other) = pending.pop_front() {
            *steps = steps.checked_sub(1 + self.neighbours[1 - side][other].len())?;
            for position in 0..self.neighbours[1 - side][other].len() {
                let tensor = self.neighbours[1 - side][other][position];
                if self.lean(tensor, other, side) {
                    pending.push_back(tensor);
                }
            }
        }
        Some(())
    }
}
