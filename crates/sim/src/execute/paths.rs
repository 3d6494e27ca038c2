//! Where the lanes of a warp are in the code.

use crate::lanes::Mask;

#[derive(Clone, Copy)]
pub(super) struct Path {
    pub pc: usize,
    pub lanes: Mask,
    /// Whether it waits, at a collective instruction, for lanes that are elsewhere.
    pub parked: bool,
}

#[derive(Default)]
pub(super) struct Paths {
    /// Sorted by `pc`, with at most one path for each.
    awake: Vec<Path>,
    /// Lanes that give way until the warp's next turn, and where they then go on.
    asleep: Vec<(usize, Mask)>,
}

impl Paths {
    pub fn clear(&mut self) {
        self.awake.clear();
        self.asleep.clear();
    }

    pub fn sleep(&mut self, pc: usize, lanes: Mask) {
        self.awake.retain(|path| path.lanes != lanes);
        self.asleep.push((pc, lanes));
    }

    pub fn has_sleepers(&self) -> bool {
        !self.asleep.is_empty()
    }

    pub fn wake(&mut self) {
        while let Some((pc, lanes)) = self.asleep.pop() {
            self.add(pc, lanes);
        }
    }

    pub fn first(&self) -> Option<Path> {
        self.awake.first().copied()
    }

    /// Joins lanes to those that are already at `pc`, and lets them all run.
    pub fn add(&mut self, pc: usize, lanes: Mask) {
        if lanes != 0 {
            self.join(pc, lanes, false);
        }
    }

    /// Returns all the lanes that now wait at `pc`.
    pub fn park(&mut self, pc: usize, lanes: Mask) -> Mask {
        self.join(pc, lanes, true)
    }

    fn join(&mut self, pc: usize, mut lanes: Mask, parked: bool) -> Mask {
        let index = self.awake.partition_point(|path| path.pc < pc);
        if self.awake.get(index).is_some_and(|path| path.pc == pc) {
            lanes |= self.awake.remove(index).lanes;
        }
        self.awake.insert(index, Path { pc, lanes, parked });
        lanes
    }

    /// Removes the path that should run next. With it comes the `pc` of the next one, at which it
    /// must give way.
    pub fn take_next(&mut self) -> Option<(Path, usize)> {
        let path = self.awake.remove(self.awake.iter().position(|path| !path.parked)?);
        Some((path, self.awake.iter().find(|path| !path.parked).map_or(usize::MAX, |path| path.pc)))
    }

    /// The lanes that wait at the instructions which `accepts` picks.
    pub fn parked_lanes(&self, accepts: impl Fn(usize) -> bool) -> Mask {
        self.awake
            .iter()
            .filter(|path| path.parked && accepts(path.pc))
            .fold(0, |lanes, path| lanes | path.lanes)
    }

    /// Moves each of these lanes past the instruction at which it waits.
    pub fn advance(&mut self, lanes: Mask) {
        for path in std::mem::take(&mut self.awake) {
            if path.lanes & !lanes != 0 {
                self.join(path.pc, path.lanes & !lanes, false);
            }
            self.add(path.pc + 1, path.lanes & lanes);
        }
    }

    /// Makes waiting lanes look again, as they may have waited for lanes that have now exited.
    pub fn unpark(&mut self) {
        self.awake.iter_mut().for_each(|path| path.parked = false);
    }
}
