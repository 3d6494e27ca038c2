//! Chooses an operation's launches: the cheapest for a large size, and others for the smaller sizes at
//! which those would be slower.

use super::attention::{bounds, flash, live};
use super::context::{Context, Guess};
use super::cost::LAUNCH_CYCLES;
use super::function::Function;
use super::guard::{Guard, Test};
use super::schedule::Schedule;
use super::split::{Stage, alternatives};
use super::{key, one_pass, scan, sort, update};
use crate::graph::Tensors;
use crate::graph::attention::{BATCH, KEY, QUERY};
use crate::graph::operation::{Kind, Operation};
use crate::graph::size::Size;
use crate::target::Machine;
use crate::tuning::Tuning;

/// A variant costs compile time and code, so it must be so many times faster: in the usual calls, in
/// those of code that people read, and in other calls.
const GAIN: f64 = 1.1;
const GAIN_IF_READ: f64 = 1.3;
const GAIN_IF_RARE: f64 = 1.6;

/// The gain is raised until a ladder has no more variants than this.
const MOST_VARIANTS: usize = 7;

/// Sizes are weighed with all other dimensions typical, and with all this large.
const LARGE: i64 = 1 << 12;

/// Launches, each with the schedules that suit one guess. The default is first.
#[derive(Clone)]
pub struct Draft {
    pub guard: Guard,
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
    pub fn drafts(&mut self, is_usual: bool) -> Option<Vec<Draft>> {
        if let Some((size, bounds)) = sort::dynamic_length(self.machine, self.f) {
            return self.by_sorted_length(size, bounds);
        }
        let gain = match () {
            () if !is_usual => GAIN_IF_RARE,
            () if self.machine.is_read => GAIN_IF_READ,
            () => GAIN,
        };
        let mut all = match self.deciding_size() {
            Some((size, large)) => self.ladder(size, large, gain)?,
            None => vec![self.best(Guess::TYPICAL)?],
        };
        all.splice(..0, self.flash_decoding(gain).filter(|_| is_usual));
        Some(all)
    }

    /// From the `large` value of `size` down by halves, with a new variant wherever that has the `gain`.
    fn ladder(&mut self, size: Size, large: i64, gain: f64) -> Option<Vec<Draft>> {
        let mut probes: Vec<Guess> = Vec::new();
        // Large sizes differ little, and so are tried further apart.
        let powers = (0..=large.ilog2()).filter(|power| *power <= 14 || power % 2 == 0);
        for guess in powers.map(|power| Guess::at(size, 1 << power)) {
            if probes.last().is_none_or(|last| last.of(size) < guess.of(size).min(large)) {
                probes.push(guess);
            }
        }
        let has_others =
            self.f.main().extents().iter().any(|it| !it.leaves().is_subset(&size.leaves()));
        let rests = if has_others { &[None, Some(LARGE)][..] } else { &[None] };
        let follower = (self.f.kind() == Kind::Attention).then(|| self.f.main().extents()[KEY]);
        let mut rungs: Vec<(Draft, Vec<Guess>)> = Vec::new();
        for probe in probes.into_iter().rev() {
            let probe = Guess { is_bound: !rungs.is_empty(), follower, ..probe };
            let guesses: Vec<Guess> = rests.iter().map(|&rest| Guess { rest, ..probe }).collect();
            let drafts: Vec<Draft> = guesses.iter().filter_map(|&guess| self.best(guess)).collect();
            let best =
                drafts.into_iter().min_by_key(|it| self.mean_cycles(it, &guesses) as u128)?;
            let guard =
                Guard(Vec::from_iter(probe.bound(size).map(|most| Test::AtMost(size, most))));
            rungs.push((Draft { guard, ..best }, guesses));
        }
        let chosen = |gain: f64| {
            let mut all: Vec<&Draft> = Vec::new();
            for (new, guesses) in &rungs {
                let pays = |above: &&Draft| {
                    self.mean_cycles(above, guesses) >= gain * self.mean_cycles(new, guesses)
                };
                all.extend(all.last().is_none_or(pays).then_some(new));
            }
            Some(all).filter(|all| all.len() <= MOST_VARIANTS)
        };
        let all = std::iter::successors(Some(gain), |it| Some(it * 1.03)).find_map(chosen)?;
        Some(all.into_iter().rev().cloned().collect())
    }

    fn mean_cycles(&self, draft: &Draft, guesses: &[Guess]) -> f64 {
        let product: f64 = guesses.iter().map(|&it| self.cycles(draft, it)).product();
        product.powf((guesses.len() as f64).recip())
    }

    /// The variant of a dynamic attention for few queries and many keys.
    fn flash_decoding(&mut self, gain: f64) -> Option<Draft> {
        let extents = self.f.main().extents();
        (self.f.kind() == Kind::Attention
            && [BATCH, QUERY, KEY].iter().any(|&axis| !extents[axis].is_fixed()))
        .then_some(())?;
        let keys = extents[KEY];
        let at = |power: u32| Guess { rest: Some(1), ..Guess::at(keys, 1 << power) };
        let (guard, stages) = flash::split(self.machine, self.tensors, at(12), self.f)?;
        let mut new = Draft { guard, ..self.scheduled(stages, at(12))? };
        let pays = |power: &u32| {
            let whole = self.best(at(*power));
            whole.is_some_and(|it| {
                self.cycles(&it, at(*power)) >= gain * self.cycles(&new, at(*power))
            })
        };
        let least = (7..=12).rev().take_while(pays).last()?;
        new.guard.0.extend((!keys.is_fixed()).then(|| Test::AtLeast(keys, at(least).of(keys))));
        Some(self.skipping_keys(new))
    }

    /// One launch can sort only so long a row, so here guards decide more than speed.
    fn by_sorted_length(&mut self, size: Size, bounds: Vec<i64>) -> Option<Vec<Draft>> {
        let draft = |longest: Option<i64>| {
            self.longest = longest;
            let draft = self.best(Guess::at(size, longest.unwrap_or(1 << 20)))?;
            let guard = Guard(Vec::from_iter(longest.map(|most| Test::AtMost(size, most))));
            Some(Draft { guard, ..draft })
        };
        bounds.into_iter().map(Some).chain([None]).map(draft).collect()
    }

    /// The dynamic size that matters most to the schedule, and a large value of it.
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
                [&it.m, &it.n, &it.batch].map(|axes| (nest.volume(axes), 1 << 18)).into()
            }
            Operation::Attention(_) => vec![(nest.shape[QUERY], 1 << 13)],
        };
        sizes.into_iter().find(|(size, _)| size.leaves().iter().any(|it| it.counts_as_positive()))
    }

    fn context(&self, guess: Guess) -> Context<'_> {
        Context::new(self.machine, self.tensors, guess)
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
            Kind::Attention => {
                let folded = flash::with_heads_as_queries(self.tensors, guess, f);
                // A cache has too few live keys for the cost of all to show what reading them again takes.
                let apart = Some(f).filter(|_| folded.is_none() || bounds::of(f.main()).is_none());
                let mut ways: Vec<_> = apart.into_iter().chain(&folded).map(whole).collect();
                if [BATCH, QUERY, KEY].iter().all(|&axis| f.main().extents()[axis].is_fixed()) {
                    ways.extend(flash::split(machine, self.tensors, guess, f).map(|it| it.1));
                }
                ways
            }
            Kind::Map | Kind::Reduce | Kind::Contract => {
                let merged = one_pass::merged(machine, self.tensors, guess, f);
                vec![whole(merged.as_ref().unwrap_or(f))]
            }
        }
    }

    /// More ways, which are slow to list and take a second launch or few rows to pay.
    fn further_ways(&mut self, guess: Guess, first: &Draft) -> Vec<Vec<Stage>> {
        let (own, may_split) =
            (&first.stages[0].0.function, self.cycles(first, guess) > 2.2 * LAUNCH_CYCLES);
        let is_merged = own.operations().count() != self.f.operations().count();
        let functions = is_merged.then_some(own).into_iter().chain([self.f]);
        let may_split = may_split || !self.tuning.is_empty();
        functions
            .flat_map(|f| alternatives(self.machine, self.tensors, guess, f, may_split))
            .collect()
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

    fn scheduled(&self, stages: Vec<Stage>, guess: Guess) -> Option<Draft> {
        let scheduled = |stage: Stage| {
            let schedules = match &stage.schedule {
                Some(schedule) => vec![schedule.clone()],
                None => Schedule::candidates(self.context(guess), &stage.function),
            };
            (!schedules.is_empty()).then_some((stage, schedules))
        };
        let stages = stages.into_iter().map(scheduled).collect::<Option<_>>()?;
        Some(Draft { guard: Guard::default(), guess, stages })
    }

    fn best(&mut self, guess: Guess) -> Option<Draft> {
        let ways = self.ways(guess);
        let mut drafts: Vec<Draft> =
            ways.into_iter().filter_map(|it| self.scheduled(it, guess)).collect();
        let further = self.further_ways(guess, drafts.first()?);
        drafts.extend(further.into_iter().filter_map(|it| self.scheduled(it, guess)));
        // A tuning file of format 1 stands for the launches that it was measured on.
        let is_untuned = |draft: &Draft| {
            let first = &draft.stages[0].0.function;
            self.tuning.is_empty()
                || self.tuning.schedule(&key::outline(self.tensors, first)).is_none()
        };
        let rank = |draft: &Draft| (is_untuned(draft), self.cycles(draft, guess) as u128);
        let best = drafts.into_iter().min_by_key(rank)?;
        Some(if is_untuned(&best) { self.skipping_keys(best) } else { best })
    }

    /// With the launches that let attention skip what its mask hides, if they are likely to pay.
    fn skipping_keys(&mut self, draft: Draft) -> Draft {
        let cycles = self.cycles(&draft, draft.guess);
        let bounds = match &draft.stages[0].1[0] {
            Schedule::Attention(it) => it.work.bounds.clone(),
            Schedule::Decode(it) if it.work.bounds.is_none() => None,
            _ => return draft,
        };
        let is_long = draft.guess.of(self.f.main().extents()[KEY]) >= live::LONG_CACHE;
        let is_sure = bounds.is_some() && is_long;
        if !is_sure && cycles < 3.0 * LAUNCH_CYCLES {
            return draft;
        }
        let stages: Vec<Stage> = draft.stages.iter().map(|it| it.0.clone()).collect();
        let stages = match bounds {
            Some(bounds) => Some(live::with_bounds(self.tensors, &stages, &bounds)),
            None => live::with_ranges(self.tensors, &stages),
        };
        let fitting = stages.filter(|all| all.iter().all(|it| it.fits(self.machine)));
        match fitting.and_then(|stages| self.scheduled(stages, draft.guess)) {
            Some(new) if is_sure || self.cycles(&new, draft.guess) < cycles => {
                Draft { guard: draft.guard, ..new }
            }
            _ => draft,
        }
    }

    fn cycles(&self, draft: &Draft, guess: Guess) -> f64 {
        let cycles = |(stage, schedules): &(Stage, Vec<Schedule>)| {
            schedules[0].cycles(self.context(guess), &stage.function)
        };
        draft.stages.iter().map(cycles).sum()
    }
}
