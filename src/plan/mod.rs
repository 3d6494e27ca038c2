//! The plan of a kernel function: its launches, their schedules and their scratch, as plain data.
//!
//! All choosing is done here, and the generators only write what a plan says.

mod aligned;
pub mod attention;
mod context;
pub mod contract;
mod cost;
mod empty;
pub mod epilogue;
pub mod function;
pub mod gemv;
mod guard;
pub mod halo;
pub mod in_place;
mod inliner;
mod key;
pub mod map;
mod one_pass;
pub mod operand;
pub mod reduce;
pub mod rows;
pub mod scan;
mod schedule;
pub mod sort;
mod split;
pub mod update;
mod variants;
pub mod window;

use std::fmt;
use std::rc::Rc;

use itertools::{Itertools, iproduct};

use crate::error::{Error, Result};
use crate::graph::contraction::shares_left_factor;
use crate::graph::operation::Kind;
use crate::graph::size::Size;
use crate::graph::{Graph, TensorId, Tensors};
use crate::target::Machine;
use crate::tuning::{Choice, Tuning};
use aligned::Aligned;
use context::{Context, Guess};
use function::Function;
use guard::Guard;
use variants::{Chooser, Draft};

pub use schedule::Schedule;

/// A longer kernel gains too little by starting early, for which it gives up the read-only cache.
const SHORT_CYCLES: f64 = 10.0 * cost::LAUNCH_CYCLES;

pub struct Plan {
    /// The function's.
    pub tensors: Tensors,
    /// All the work, as one launch would do it.
    pub whole: Function,
    /// The host takes the first whose guard holds. The last has none. An empty result and
    /// a reshape need no variant.
    pub variants: Vec<Variant>,
}

pub struct Variant {
    pub guard: Guard,
    /// Its launches are skipped where this is 0.
    pub work: Size,
    /// The plan's, with their sizes as its guard allows, and the members and scratch of its launches.
    pub tensors: Rc<Tensors>,
    /// The tensors that only its launches know.
    pub scratch: Vec<TensorId>,
    pub launches: Vec<Launch>,
}

pub struct Launch {
    /// Of its kernel.
    pub name: String,
    pub function: Function,
    pub schedule: Schedule,
    /// What tuning may choose from, if there is a choice.
    pub choice: Option<Choice>,
    /// Neighbouring launches that have this are the body of a loop.
    pub repeat: Option<Repeat>,
    /// Whether it may be launched while the kernel before it runs, which it then waits for.
    pub starts_early: bool,
}

/// A loop of the host's, for work whose number of launches depends on a dynamic size.
#[derive(Clone, Copy, PartialEq)]
pub struct Repeat {
    pub count: Size,
    /// It counts the rounds that are done.
    pub register: usize,
}

impl Plan {
    /// For the function `name`, which says that it is of this `kind`. No loop of the program has `register`.
    pub fn new(
        machine: &Machine,
        tuning: &Tuning,
        name: &str,
        kind: &str,
        register: usize,
        mut graph: Graph,
    ) -> Result<Plan> {
        graph.prune();
        let (whole, mut tensors) = (Function::of(&graph)?, graph.tensors);
        if kind == Kind::Reduce.name() && !reduce::is_rows(&whole) {
            return Plan::of_gemvs(machine, tuning, name, tensors, whole);
        }
        let is_well_formed = whole.kind().name() == kind
            && match whole.kind() {
                Kind::Map | Kind::Reduce => true,
                Kind::Scan | Kind::Sort => {
                    whole.operations().count() == 1 && !whole.members[0].1.is_map()
                }
                Kind::Update => {
                    whole.members.len() == 1 && whole.stores[0].member == whole.stores[0].result
                }
                Kind::Contract | Kind::Attention => whole.members[1..].iter().all(|(_, nest)| {
                    nest.is_map() || shares_left_factor(&whole.members[0].1, nest)
                }),
            };
        let work: Size = whole.main().extents().iter().product();
        if work == 0 || whole.same_as(&tensors).is_some() {
            return Ok(Plan { tensors, whole, variants: Vec::new() });
        }
        let empty = is_well_formed.then(|| empty::variant(machine, &mut tensors, name, &whole));
        let empty = empty.flatten();
        let work = empty.as_ref().map_or(work, |empty| empty.work);
        let planner = Planner { machine, tuning, name, register, work };
        let all = || {
            let Some(aligned) = aligned::function(machine, &tensors, &whole) else {
                return planner.variants(&Guard::default(), tensors.clone(), &whole, true);
            };
            let Aligned { guard, tensors: own, function } = aligned;
            let mut all = planner.variants(&guard, own, &function, true)?;
            all.extend(planner.variants(&Guard::default(), tensors.clone(), &whole, false)?);
            Some(all)
        };
        let all = is_well_formed.then(all).flatten().ok_or_else(|| malformed(kind))?;
        let variants = empty.into_iter().chain(all).collect();
        Ok(Plan { tensors, whole, variants })
    }

    /// For a function of `tosac-group-gemvs`, whose members have domains of their own.
    fn of_gemvs(
        machine: &Machine,
        tuning: &Tuning,
        name: &str,
        tensors: Tensors,
        whole: Function,
    ) -> Result<Plan> {
        let (cx, guard) = (Context::new(machine, &tensors, Guess::TYPICAL), Guard::default());
        let olds = whole
            .members
            .iter()
            .filter_map(|(_, nest)| update::copied(&tensors, nest))
            .collect_vec();
        let (mut function, schedules) = (whole.clone(), Schedule::candidates(cx, &whole));
        function.args.retain(|id| !olds.contains(id));
        if schedules.is_empty() {
            return Err(malformed(Kind::Reduce.name()));
        }
        let launches = vec![Launch::tuned(cx, tuning, name.into(), &guard, function, schedules)];
        let variant = Variant {
            guard,
            work: 1.into(),
            tensors: tensors.clone().into(),
            scratch: vec![],
            launches,
        };
        Ok(Plan { tensors, whole, variants: vec![variant] })
    }

    /// A size that must not be negative in a call, and what is wrong otherwise.
    pub fn requirement(&self) -> Option<(Size, String)> {
        empty::requirement(&self.whole)
    }

    /// Each with the tensors of its variant.
    pub fn launches(&self) -> impl Iterator<Item = (&Tensors, &Launch)> {
        self.variants.iter().flat_map(|it| it.launches.iter().map(|launch| (&*it.tensors, launch)))
    }
}

fn malformed(kind: &str) -> Error {
    Error::invalid(format!("this function is no work for the {kind} generator"))
}

struct Planner<'a> {
    machine: &'a Machine,
    tuning: &'a Tuning,
    name: &'a str,
    register: usize,
    work: Size,
}

impl Planner<'_> {
    /// For the calls in which the `premise` holds, which may be the `usual` ones.
    fn variants(
        &self,
        premise: &Guard,
        mut tensors: Tensors,
        f: &Function,
        is_usual: bool,
    ) -> Option<Vec<Variant>> {
        let Planner { machine, tuning, name, register, work } = *self;
        let mut chooser =
            Chooser { machine, tensors: &mut tensors, tuning, f, register, longest: None };
        let (drafts, tensors) = (chooser.drafts(is_usual)?, Rc::new(tensors));
        let variant = |Draft { guard, guess, stages }| {
            let (cx, guard) = (Context::new(machine, &tensors, guess), premise.and(&guard));
            let launch = |(stage, schedules): (split::Stage, _)| {
                let name = format!("{name}{}{}", guard.suffix(), stage.suffix);
                Launch {
                    repeat: stage.repeat,
                    ..Launch::tuned(cx, tuning, name, &guard, stage.function, schedules)
                }
            };
            let launches: Vec<Launch> = stages.into_iter().map(launch).collect();
            let written = launches.iter().flat_map(|launch| &launch.function.results);
            let scratch = written.copied().filter(|id| !f.results.contains(id)).unique().collect();
            Variant { guard, work, tensors: tensors.clone(), scratch, launches }
        };
        Some(drafts.into_iter().map(variant).collect())
    }
}

impl Launch {
    /// With the schedule that tuning asks for, or else the first.
    fn tuned(
        cx: Context,
        tuning: &Tuning,
        name: String,
        guard: &Guard,
        function: Function,
        schedules: Vec<Schedule>,
    ) -> Launch {
        let (mut schedule, mut choice) = (schedules[0].clone(), None);
        let mut names: Vec<String> = schedules.iter().map(Schedule::to_string).unique().collect();
        // Its schedule says how its scratch is laid out, or it cannot run alone.
        let is_set = function.kind() == Kind::Attention
            && (function.results.len() > function.stores.len() || function.key_ranges.is_some());
        // Tuning compares whole results.
        let has_pieces = function.stores.iter().any(|store| store.is_piece)
            || function.members.iter().any(|(_, nest)| nest.operation.kind() == Kind::Update);
        if !is_set && (names.len() > 1 || !tuning.is_empty()) {
            let key = key::complete(cx.tensors, &function, guard);
            if let Some(wish) = tuning.schedule(&key) {
                let is_wished = |it: &Schedule| it.to_string() == wish;
                let listed = schedules.into_iter().find(is_wished);
                if let Some(wished) =
                    listed.or_else(|| every_schedule(cx, &function).into_iter().find(is_wished))
                {
                    schedule = wished;
                    names.extend((!names.iter().any(|name| name == wish)).then(|| wish.to_owned()));
                }
            }
            choice = (!has_pieces).then(|| Choice { kernel: name.clone(), key, schedules: names });
        }
        let starts_early =
            cx.machine.overlaps_launches && schedule.cycles(cx, &function) < SHORT_CYCLES;
        Launch { name, function, schedule, choice, repeat: None, starts_early }
    }
}

/// All that a tuning file may ask for. It may count on the shared memory of the architecture's own
/// GPU, and may have been measured without an MMA.
fn every_schedule(cx: Context, f: &Function) -> Vec<Schedule> {
    let max_shared_bytes = cx.machine.own_shared_bytes.unwrap_or(cx.machine.max_shared_bytes);
    let own = Machine { max_shared_bytes, ..cx.machine.clone() };
    let scalar = Machine { atoms: &[], ..own.clone() };
    iproduct!([cx.machine, &own, &scalar], [cx.guess, Guess::TYPICAL])
        .flat_map(|(machine, guess)| {
            Schedule::candidates(Context { machine, guess, is_exhaustive: true, ..cx }, f)
        })
        .collect()
}

/// A line for each guard, scratch tensor and launch.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Variant { guard, tensors, scratch, launches, .. } in &self.variants {
            if !guard.0.is_empty() {
                writeln!(f, "if {guard}")?;
            } else if self.variants.len() > 1 {
                writeln!(f, "otherwise")?;
            }
            for &id in scratch {
                writeln!(f, "scratch {}", tensors[id].ty)?;
            }
            for Launch { name, schedule, repeat, .. } in launches {
                let times = repeat.map(|it| format!(", {} times in turn", it.count));
                writeln!(f, "launch {name}{}: {schedule}", times.unwrap_or_default())?;
            }
        }
        Ok(())
    }
}
