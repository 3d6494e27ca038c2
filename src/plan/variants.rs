//! Chooses an operation's launches: the cheapest for typical sizes, and others for the sizes at which
//! those would be much slower.

use super::context::{Context, Guess};
use super::function::Function;
use super::schedule::Schedule;
use super::split::{Stage, alternatives};
use super::{key, one_pass, scan, sort, update};
use crate::graph::Tensors;
use crate::graph::attention::QUERY;
use crate::graph::operation::{Kind, Operation};
use crate::graph::size::Size;
use crate::target::Machine;
use crate::tuning::Tuning;

/// A variant costs compile time and code, so it must be so many times faster somewhere.
const GAIN: f64 = 1.3;

/// It is taken as far as it gains this much, and loses next to nothing if all other dimensions are large.
const LEAST_GAIN: f64 = 1.1;
const LEAST_GAIN_IF_LARGE: f64 = 0.95;
const LARGE: i64 = 1 << 12;

/// The sizes at which the host takes a variant.
#[derive(Clone, Copy)]
pub enum Guard {
    AtMost(Size, i64),
    AtLeast(Size, i64),
}

impl Guard {
    /// Not negative where it holds.
    pub fn margin(self) -> Size {
        match self {
            Guard::AtMost(size, most) => -size + most,
            Guard::AtLeast(size, least) => size - least,
        }
    }

    /// What the names of its kernels end in.
    pub fn suffix(self) -> String {
        match self {
            Guard::AtMost(_, most) => format!("_upto{most}"),
            Guard::AtLeast(_, least) => format!("_from{least}"),
        }
    }
}

/// Launches, each with the schedules that suit one guess. The default is first.
pub struct Draft {
    pub guard: Option<Guard>,
    pub guess: Guess,
    pub stages: Vec<(Stage, Vec<Schedule>)>,
}

pub struct Chooser<'a> {
    pub machine: &'a Machine,
    pub tensors: &'a mut Tensors,
    pub tuning: &'a Tuning,
    pub f: &'a Function,
    /// For a loop of the plan's own.
    pub register: usize,
    /// What a guard says of the dynamic length that is sorted.
    pub longest: Option<i64>,
}

impl Chooser<'_> {
    /// The host takes the first whose guard holds. The last has none.
    pub fn drafts(&mut self) -> Option<Vec<Draft>> {
        if let Some((size, bounds)) = sort::dynamic_length(self.machine, self.f) {
            return self.by_sorted_length(size, bounds);
        }
        let usual = self.best(Guess::Typical)?;
        let Some((size, large)) = self.deciding_size() else { return Some(vec![usual]) };
        let (mut all, typical) = (Vec::<Draft>::new(), Guess::Typical.of(size));
        let at = |value: i64| Guess::Probe { size, value, rest: None };
        for probes in [&[16, 1][..], &[large]] {
            let (first, is_small) = (all.len(), probes[0] < large);
            for &probe in probes {
                // A variant is weighed against its neighbour on the side of the typical size.
                let inner = all.get(first).unwrap_or(&usual);
                let is_beyond = |value: &i64| {
                    let (own, other) = (at(*value).of(size), inner.guess.of(size));
                    if is_small { own < other.min(typical) } else { own > other }
                };
                let Some(mut new) = is_beyond(&probe).then(|| self.best(at(probe))).flatten()
                else {
                    continue;
                };
                let gain = |value: i64, rest: Option<i64>| {
                    let guess = Guess::Probe { size, value, rest };
                    self.cycles(inner, guess) / self.cycles(&new, guess)
                };
                let pays = |value: &i64| {
                    let least = if *value == probe { GAIN } else { LEAST_GAIN };
                    is_beyond(value)
                        && gain(*value, None) >= least
                        && gain(*value, Some(LARGE)) >= LEAST_GAIN_IF_LARGE
                };
                let inwards = |&value: &i64| Some(if is_small { value * 2 } else { value / 2 });
                let ladder = std::iter::successors(Some(probe), inwards).take(20);
                let Some(last) = ladder.take_while(pays).last() else { continue };
                let guard = if is_small { Guard::AtMost } else { Guard::AtLeast };
                new.guard = Some(guard(size, at(last).of(size)));
                all.insert(first, new);
            }
        }
        all.push(usual);
        Some(all)
    }

    /// One launch can sort only so long a row, so here guards decide more than speed.
    fn by_sorted_length(&mut self, size: Size, bounds: Vec<i64>) -> Option<Vec<Draft>> {
        let draft = |longest: Option<i64>| {
            self.longest = longest;
            let draft =
                self.best(Guess::Probe { size, value: longest.unwrap_or(1 << 20), rest: None })?;
            Some(Draft { guard: longest.map(|most| Guard::AtMost(size, most)), ..draft })
        };
        bounds.into_iter().map(Some).chain([None]).map(draft).collect()
    }

    /// The dynamic size that matters most to the schedule, and a large value of a dimension in it.
    fn deciding_size(&self) -> Option<(Size, i64)> {
        let nest = self.f.main();
        let sizes = match &nest.operation {
            Operation::Map | Operation::Update(_) => Vec::new(),
            Operation::Reduce(_) | Operation::Aggregate(_) => {
                vec![(nest.reduced()[0], 1 << 20), (nest.shape[0], 1 << 13)]
            }
            Operation::Scan(it) => vec![(nest.shape[it.axis], 1 << 20)],
            Operation::Sort(it) => vec![(it.length, 1 << 20)],
            Operation::Contract(it) => {
                vec![(nest.volume(&it.m), 1 << 13), (nest.volume(&it.n), 1 << 13)]
            }
            Operation::Attention(_) => vec![(nest.shape[QUERY], 1 << 11)],
        };
        sizes.into_iter().find(|(size, _)| !size.is_fixed())
    }

    fn context(&self, guess: Guess) -> Context<'_> {
        Context { machine: self.machine, tensors: self.tensors, guess, is_exhaustive: false }
    }

    /// The ways to do the work, each in one launch or several.
    fn ways(&mut self, guess: Guess) -> Vec<Vec<Stage>> {
        let (machine, f) = (self.machine, self.f);
        let whole = |f: &Function| vec![Stage::new("", f.clone())];
        match f.kind() {
            Kind::Scan => {
                [whole(f)].into_iter().chain(scan::split(machine, self.tensors, guess, f)).collect()
            }
            Kind::Sort => sort::Planner { machine, tensors: self.tensors, guess, f }
                .ways(self.longest, self.register),
            Kind::Update => self.composed(guess).into_iter().collect(),
            Kind::Map | Kind::Reduce | Kind::Contract | Kind::Attention => {
                let merged = one_pass::merged(machine, self.tensors, guess, f);
                let splits = merged
                    .iter()
                    .chain([f])
                    .flat_map(|f| alternatives(machine, self.tensors, guess, f));
                [whole(merged.as_ref().unwrap_or(f))].into_iter().chain(splits).collect()
            }
        }
    }

    /// An Update is made of other operations, each of which has its own best launches.
    fn composed(&mut self, guess: Guess) -> Option<Vec<Stage>> {
        let (mut steps, mut stages) = (update::steps(self.tensors, self.f), Vec::new());
        let last = steps.pop()?;
        for Stage { suffix, function, .. } in steps {
            let draft = Chooser { f: &function, tensors: self.tensors, ..*self }.best(guess)?;
            let named = |(stage, _): (Stage, _)| Stage {
                suffix: format!("{suffix}{}", stage.suffix),
                ..stage
            };
            stages.extend(draft.stages.into_iter().map(named));
        }
        stages.push(last);
        Some(stages)
    }

    fn best(&mut self, guess: Guess) -> Option<Draft> {
        let ways = self.ways(guess);
        let scheduled = |stage: Stage| {
            let schedules = match &stage.schedule {
                Some(schedule) => vec![schedule.clone()],
                None => Schedule::candidates(self.context(guess), &stage.function),
            };
            (!schedules.is_empty()).then_some((stage, schedules))
        };
        let draft = |stages: Vec<Stage>| {
            Some(Draft {
                guard: None,
                guess,
                stages: stages.into_iter().map(scheduled).collect::<Option<_>>()?,
            })
        };
        // A tuning file of format 1 stands for the launches that it was measured on.
        let is_untuned = |draft: &Draft| {
            let first = &draft.stages[0].0.function;
            self.tuning.is_empty()
                || self.tuning.schedule(&key::outline(self.tensors, first)).is_none()
        };
        let drafts = ways.into_iter().filter_map(draft);
        drafts.min_by_key(|draft| (is_untuned(draft), self.cycles(draft, guess) as u128))
    }

    fn cycles(&self, draft: &Draft, guess: Guess) -> f64 {
        let cycles = |(stage, schedules): &(Stage, Vec<Schedule>)| {
            schedules[0].cycles(self.context(guess), &stage.function)
        };
        draft.stages.iter().map(cycles).sum()
    }
}
