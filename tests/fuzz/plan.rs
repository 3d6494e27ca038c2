//! A random program as a list of steps. Any step can be removed or changed, and the rest adapt.

use fastrand::Rng;
use tosac::runtime::ElementType::{self, *};

use crate::rules::{RULES, Rule};

/// Names a step's value. The three numbers after it name the further values of a region.
pub type Id = u32;
pub const IDS_PER_STEP: Id = 4;

#[derive(Clone)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub arch: &'static str,
    /// The most elements of a tensor.
    pub largest: u64,
    /// Whether floats may be NaN or infinite.
    pub has_specials: bool,
    /// Whether arguments may have dynamic sizes.
    pub is_dynamic: bool,
}

#[derive(Clone)]
pub struct Step {
    pub id: Id,
    pub action: Action,
    /// The value that it works on. It finds or makes any others itself.
    pub operand: Id,
    /// Decides all its other choices.
    pub seed: u64,
    /// Whether its value is a result even if a later step uses it.
    pub is_result: bool,
    /// The steps in its regions.
    pub body: Vec<Step>,
}

#[derive(Clone)]
pub enum Action {
    /// An argument or a constant.
    Leaf(ElementType, Vec<u64>),
    Apply(Rule),
    Control(Control),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    WhileLoop,
    ScfWhile,
    ScfFor,
    CondIf,
    ScfIf,
    Call,
}

/// On and beside the widths of vectors, warps and tiles.
const SIZES: &[u64] = &[
    1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 15, 16, 16, 17, 24, 31, 32, 33, 40, 64, 65, 100,
    128, 129, 256, 257, 768, 1025, 4096, 20_011, 70_000,
];

/// An awkward size, up to `most`.
pub fn size(rng: &mut Rng, most: u64) -> u64 {
    SIZES[rng.usize(..SIZES.partition_point(|&size| size <= most.max(1)))]
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

impl Plan {
    pub fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let largest = match rng.u32(..100) {
            0..2 => 150_000,
            2..20 => 12_000,
            _ => 1500,
        };
        // A program favours a few rules, so that they meet each other often.
        let favoured = (0..4).map(|_| pick(&mut rng, RULES)).collect();
        let mut planner = Planner { rng, favoured, largest, next: 0 };
        let mut steps = vec![planner.leaf()];
        let count = planner.rng.usize(2..=7);
        steps.extend(planner.steps(count, vec![0], 0));
        let rng = &mut planner.rng;
        Self {
            steps,
            arch: pick(rng, &["sm_80", "sm_80", "sm_75", "sm_90a"]),
            largest,
            has_specials: rng.f64() < 0.2,
            is_dynamic: rng.f64() < 0.25,
        }
    }

    /// Every step, those in regions too.
    pub fn all_steps(&self) -> Vec<&Step> {
        let mut all: Vec<&Step> = self.steps.iter().collect();
        let mut next = 0;
        while let Some(&step) = all.get(next) {
            all.extend(&step.body);
            next += 1;
        }
        all
    }

    /// The plan with the step `id` replaced by any number of steps. Its users get the last of
    /// those, or else its operand.
    pub fn replacing(&self, id: Id, change: impl Fn(Step) -> Vec<Step>) -> Self {
        fn visit(
            steps: &[Step],
            id: Id,
            heir: &mut Id,
            change: &dyn Fn(Step) -> Vec<Step>,
        ) -> Vec<Step> {
            let mut kept = Vec::new();
            for step in steps {
                if step.id == id {
                    let steps = change(step.clone());
                    *heir = steps.last().map_or(step.operand, |last| last.id);
                    kept.extend(steps);
                } else {
                    let operand = if step.operand == id { *heir } else { step.operand };
                    let body = visit(&step.body, id, heir, change);
                    kept.push(Step { operand, body, ..step.clone() });
                }
            }
            kept
        }
        Self { steps: visit(&self.steps, id, &mut id.clone(), &change), ..self.clone() }
    }
}

struct Planner {
    rng: Rng,
    favoured: Vec<Rule>,
    largest: u64,
    next: Id,
}

impl Planner {
    fn steps(&mut self, count: usize, mut visible: Vec<Id>, depth: u32) -> Vec<Step> {
        let mut steps = Vec::new();
        for _ in 0..count {
            let newest = visible[visible.len() - 1];
            let operand = if self.rng.f64() < 0.8 { newest } else { pick(&mut self.rng, &visible) };
            let step = match self.rng.u32(..100) {
                0..3 if depth == 0 => self.leaf(),
                3..9 if depth < 2 => self.control(operand, &visible, depth),
                choice => {
                    let rules = if choice < 45 { &self.favoured[..] } else { RULES };
                    let rule = pick(&mut self.rng, rules);
                    self.step(Action::Apply(rule), operand)
                }
            };
            visible.push(step.id);
            steps.push(step);
        }
        steps
    }

    fn control(&mut self, operand: Id, visible: &[Id], depth: u32) -> Step {
        use Control::*;
        let control =
            pick(&mut self.rng, &[WhileLoop, WhileLoop, ScfWhile, ScfFor, CondIf, ScfIf, Call]);
        let step = self.step(Action::Control(control), operand);
        // Inside its regions, the step's own number names the value that they receive.
        let (count, visible) = (self.rng.usize(1..=3), [visible, &[step.id]].concat());
        Step { body: self.steps(count, visible, depth + 1), ..step }
    }

    fn leaf(&mut self) -> Step {
        let common = [F32, F32, F32, F32, F16, F16, Bf16, I8, I8, I16, I32, I32];
        let elements =
            if self.rng.f64() < 0.85 { &common[..] } else { &[I1, I1, I64, F64, Ui8, Ui16] };
        let element = pick(&mut self.rng, elements);
        let mut shape = Vec::new();
        for _ in 0..pick(&mut self.rng, &[0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5]) {
            let room = self.largest / 2 / shape.iter().product::<u64>();
            shape.push(size(&mut self.rng, room));
        }
        self.rng.shuffle(&mut shape);
        self.step(Action::Leaf(element, shape), 0)
    }

    fn step(&mut self, action: Action, operand: Id) -> Step {
        let (id, seed, is_result) = (self.next, self.rng.u64(..), self.rng.f64() < 0.12);
        self.next += IDS_PER_STEP;
        Step { id, action, operand, seed, is_result, body: Vec::new() }
    }
}
