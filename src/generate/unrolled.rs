//! The kernel layer: loops over a thread's registers. In source they stay loops, which its compiler
//! unrolls. For any other target the body is built once for each round.

use super::kernel::Kernel;
use crate::graph::index::{Index, Var};
use crate::graph::scalar::ScalarOp;
use crate::graph::size::Size;

/// Marks such a loop.
pub const UNROLLED: &str = "tosac.unrolled";

impl Kernel<'_, '_> {
    /// The body may change arrays, and nothing else that outlives it.
    pub fn unroll(&mut self, count: i64, mut body: impl FnMut(&mut Self, &Index)) {
        if !self.machine.keeps_loops || count <= 1 {
            return (0..count).for_each(|round| body(self, &round.into()));
        }
        self.repeat(count, |k, round| {
            k.loops[&k.b.block().args()[0]].set_attr(UNROLLED, k.b.unit());
            k.scopes.last_mut().expect("the loop is a scope").is_unrolled = true;
            body(k, &round);
        });
    }

    /// Loops inside each other. The body gets the number of its round among all.
    pub fn unroll_all(&mut self, counts: &[i64], body: &mut dyn FnMut(&mut Self, &Index)) {
        let Some((&outer, inner)) = counts.split_first() else { return body(self, &0.into()) };
        let each: i64 = inner.iter().product();
        self.unroll(outer, |k, round| {
            k.unroll_all(inner, &mut |k, within| body(k, &(round * each + within)));
        });
    }

    /// How many scopes must be open for an index to be known.
    pub(super) fn depth(&self, index: &Index) -> usize {
        let mut depth = 1;
        index.for_each_var(&mut |var| {
            if let Var::Register(number) = var {
                depth = depth.max(self.depths[number]);
            }
        });
        depth
    }

    /// Builds what depends only on `indices` ahead of the unrolled loops that do not change them.
    pub(super) fn hoisted<R>(
        &mut self,
        indices: &[&Index],
        make: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let loops = self.scopes.iter().rev().take_while(|it| it.is_unrolled).count();
        self.outside(loops, indices, make)
    }

    /// Likewise ahead of any of so many of the innermost `scopes`.
    pub(super) fn outside<R>(
        &mut self,
        scopes: usize,
        indices: &[&Index],
        make: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let depths = indices.iter().filter(|_| scopes > 0).map(|index| self.depth(index));
        let kept = depths.fold(self.scopes.len() - scopes, usize::max);
        let Some(first) = self.scopes.get(kept).and_then(|it| it.owner) else {
            return make(self);
        };
        let (inner, inside) = (self.scopes.split_off(kept), self.b);
        self.b = inside.ahead_of(first);
        let made = make(self);
        self.b = inside;
        self.scopes.extend(inner);
        made
    }

    /// Of two indices below a power of two, the `extent`.
    pub fn xor(&mut self, sides: [&Index; 2], extent: Size, name: Option<&'static str>) -> Index {
        match sides.map(Index::as_constant) {
            [Some(a), Some(b)] => (a ^ b).into(),
            [_, Some(0)] => sides[0].clone(),
            [Some(0), _] => sides[1].clone(),
            _ => self.outside(
                self.scopes.len() * usize::from(self.machine.keeps_loops),
                &sides,
                |k| {
                    let sides = sides.map(|side| k.index(side));
                    let value = k.apply_to_indices(ScalarOp::Xor, &sides);
                    name.into_iter().for_each(|name| k.name_value(value, name));
                    k.register(value, extent)
                },
            ),
        }
    }
}
