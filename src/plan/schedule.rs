//! A launch's schedule, of whichever operation.

use std::fmt;

use super::attention::live::LIVE_SHARE;
use super::attention::{decode, tiled};
use super::context::Context;
use super::cost::Usage;
use super::function::Function;
use super::{attention, contract, gemv, halo, map, reduce, scan, sort, update, window};
use crate::graph::operation::Kind;

#[derive(Clone)]
pub enum Schedule {
    Map(map::Schedule),
    Reduce(reduce::Schedule),
    Gemv(gemv::Schedule),
    Window(window::Schedule),
    Halo(halo::Schedule),
    Contract(contract::Schedule),
    Attention(tiled::Schedule),
    Decode(decode::Schedule),
    Scan(scan::Schedule),
    Sort(sort::Schedule),
    Update(update::Schedule),
}

impl Schedule {
    /// The default first, and then what else is worth timing.
    pub fn candidates(cx: Context, f: &Function) -> Vec<Schedule> {
        match f.kind() {
            Kind::Map => vec![Schedule::Map(map::Schedule::of(cx, f))],
            Kind::Reduce if !reduce::is_rows(f) => {
                gemv::candidates(cx, f).into_iter().map(Schedule::Gemv).collect()
            }
            Kind::Reduce => {
                let (teams, windows) = (reduce::candidates(cx, f), window::candidates(cx, f));
                // A row that needs several threads has too few neighbours to give one thread several.
                let first = windows.first().filter(|it| it.is_good && teams[0].parts == 1).copied();
                let halo = halo::Schedule::of(cx, f);
                (gemv::candidates(cx, f).into_iter().map(Schedule::Gemv))
                    .chain(halo.filter(|it| it.is_good(cx)).map(Schedule::Halo))
                    .chain(first.map(Schedule::Window))
                    .chain(teams.into_iter().map(Schedule::Reduce))
                    .chain(windows.into_iter().map(Schedule::Window))
                    .chain(halo.map(Schedule::Halo))
                    .collect()
            }
            Kind::Contract => {
                contract::candidates(cx, f).into_iter().map(Schedule::Contract).collect()
            }
            Kind::Attention => attention::candidates(cx, f),
            Kind::Scan => vec![Schedule::Scan(scan::Schedule::whole(cx, f))],
            Kind::Sort => {
                sort::Schedule::whole(cx, f, None).into_iter().map(Schedule::Sort).collect()
            }
            Kind::Update => vec![Schedule::Update(update::Schedule::of(cx, f))],
        }
    }

    /// At the context's guess, which need not be the one that it was chosen for.
    pub fn cycles(&self, cx: Context, f: &Function) -> f64 {
        let usage = match self {
            Schedule::Map(_) | Schedule::Window(_) | Schedule::Halo(_) => map::usage(cx, f),
            Schedule::Reduce(it) => it.usage(cx, f),
            Schedule::Gemv(it) => it.usage(cx),
            Schedule::Contract(it) => it.usage(cx),
            Schedule::Attention(it) => {
                it.usage(cx.machine, &it.work.extents(cx), cx.guess.of(it.parts))
            }
            Schedule::Decode(it) => it.usage(&it.work.extents(cx), cx.guess.of(it.parts)),
            Schedule::Scan(it) => it.usage(cx, f),
            Schedule::Sort(it) => it.usage(cx, f),
            Schedule::Update(_) => update::usage(cx, f),
        };
        let live = if f.key_ranges.is_some() { LIVE_SHARE } else { 1.0 };
        let loaded = usage.groups * usage.steps * usage.bytes;
        let least = cx.bytes(f.args.iter().chain(&f.results).copied()).min(loaded);
        let (steps, memory_bytes) =
            ((usage.steps * live).ceil(), usage.memory_bytes.max(least) * live);
        Usage { steps, memory_bytes, ..usage }.cycles(cx.machine)
    }
}

/// Its name in tuning files and reports.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Schedule::Map(it) => it.fmt(f),
            Schedule::Reduce(it) => it.fmt(f),
            Schedule::Gemv(it) => it.fmt(f),
            Schedule::Window(it) => it.fmt(f),
            Schedule::Halo(it) => it.fmt(f),
            Schedule::Contract(it) => it.fmt(f),
            Schedule::Attention(it) => it.fmt(f),
            Schedule::Decode(it) => it.fmt(f),
            Schedule::Scan(it) => it.fmt(f),
            Schedule::Sort(it) => it.fmt(f),
            Schedule::Update(it) => it.fmt(f),
        }
    }
}
