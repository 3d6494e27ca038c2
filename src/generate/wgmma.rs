//! The kernel layer: Hopper's `wgmma`. It is inline PTX, which ties the accumulators to the waits for
//! them, or in source a helper.

use itertools::Itertools;

use super::arrays::Array;
use super::kernel::Kernel;
use super::warpgroups::PANEL_WIDTH;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, Scalar};
use crate::layout::COLUMN;
use crate::layout::atom::{Atom, Shape};
use crate::mlir::Value;

const LINE_BYTES: i64 = 2 * PANEL_WIDTH;

/// The panels of an operand for one K step, which start at an address in shared memory.
pub struct Panels {
    pub start: Index,
    /// The axis along which their lines run.
    pub along: usize,
    /// Of each panel.
    pub lines: i64,
}

impl Panels {
    /// The bytes from their start to the part that starts at this `depth`.
    fn offset(&self, depth: &Index) -> Index {
        match self.along {
            COLUMN => {
                depth.quotient(PANEL_WIDTH) * (LINE_BYTES * self.lines)
                    + depth.remainder(PANEL_WIDTH) * 2
            }
            _ => depth * LINE_BYTES,
        }
    }

    /// PTX that sets the register `name` to the descriptor of that part. The `operand` with this number
    /// has their start. All is in units of 16 bytes.
    fn descriptor(&self, name: &str, operand: usize, depth: i64) -> String {
        const SWIZZLE_128: i64 = 1 << 30;
        let offset = self.offset(&depth.into()).offset().fixed();
        // Where it starts and the next panel; the next eight lines.
        let low = (offset / 16) | (LINE_BYTES * self.lines / 16) << 16;
        let high = (8 * LINE_BYTES / 16) | SWIZZLE_128;
        // The start has 14 bits, and the rank above them would spoil the next field.
        format!(
            "and.b32 low, ${operand}, 16383; add.s32 low, low, {low}; mov.b64 {name}, {{low, {high}}};\n"
        )
    }

    fn is_turned(&self) -> u8 {
        u8::from(self.along != COLUMN)
    }
}

/// The A of a product.
pub enum Left {
    Shared(Panels),
    /// Four words for each instruction.
    Registers(Array),
}

/// What a warpgroup is to work out.
pub struct Product {
    pub atom: &'static Atom,
    pub element: Element,
    pub shape: Shape,
    pub a: Left,
    pub b: Panels,
    pub c: Array,
    /// Whether it is added to `c`, or takes its place.
    pub adds: bool,
}

impl<'c> Kernel<'_, 'c> {
    /// Only another such product may touch the results until [`Kernel::await_wgmma`].
    pub fn start_wgmma(&mut self, product: &Product) {
        if self.machine.keeps_loops {
            return self.call_wgmma(product);
        }
        let &Product { atom, element, shape, ref a, ref b, c, adds } = product;
        let (Shape { m, n, k }, count) = (Shape { n: shape.n, ..atom.shape }, self.len(c) as usize);
        let listed =
            |first: usize, count: usize| (first..first + count).map(|i| format!("${i}")).join(", ");
        let mut operands = if adds { self.carried(&[c]) } else { Vec::new() };
        let mut constraints = if adds { tied(count) } else { vec!["=f"; count].join(",") };
        let first = count + operands.len();
        operands.push(self.index(&b.start.quotient(16)));
        match a {
            Left::Shared(panels) => operands.push(self.index(&panels.start.quotient(16))),
            Left::Registers(words) => operands.extend(self.carried(&[*words])),
        }
        constraints += &",r".repeat(count + operands.len() - first);

        let mut text =
            String::from("{ .reg .b32 low; .reg .b64 a, b;\nwgmma.fence.sync.aligned;\n");
        for (step, depth) in (0..shape.k).step_by(k as usize).enumerate() {
            let (left, turn_a) = match a {
                Left::Shared(panels) => {
                    text += &panels.descriptor("a", first + 1, depth);
                    ("a".into(), format!("{}, ", panels.is_turned()))
                }
                Left::Registers(_) => {
                    (format!("{{{}}}", listed(first + 1 + 4 * step, 4)), String::new())
                }
            };
            text += &b.descriptor("b", first, depth);
            text += &format!(
                "wgmma.mma_async.sync.aligned.m{m}n{n}k{k}.f32.{element}.{element} \
                 {{{}}}, {left}, b, {}, 1, 1, {turn_a}{};\n",
                listed(0, count),
                u8::from(step > 0 || adds),
                b.is_turned(),
            );
        }
        let text = text + "wgmma.commit_group.sync.aligned; }";
        let sums = self.ptx(&text, &constraints, &operands, count);
        self.resume(&[c], &sums);
    }

    fn call_wgmma(&mut self, product: &Product) {
        let &Product { atom, element, shape, ref a, ref b, c, adds } = product;
        let (turn_a, words) = match a {
            Left::Shared(panels) => (panels.is_turned(), None),
            Left::Registers(words) => (0, Some(*words)),
        };
        let (name, sums) =
            (format!("wgmma_{element}<{turn_a}, {}>", b.is_turned()), self.reference(c));
        let arrays: Vec<Value> =
            [c].into_iter().chain(words).map(|it| self.reference(it)).collect();
        self.call("begin_products", &arrays, None);
        self.unroll(shape.k / atom.shape.k, |k, step| {
            let descriptor = |k: &mut Self, panels: &Panels, name| {
                let start = &panels.start + panels.offset(&(step * atom.shape.k));
                let operands = [start, (LINE_BYTES * panels.lines).into()].map(|it| k.index(&it));
                let value = k.call_for("describe_panels", &operands, Element::I64);
                k.name_value(value, name);
                value
            };
            let left = match a {
                Left::Shared(panels) => descriptor(k, panels, "a"),
                Left::Registers(words) => {
                    let own = k.get_all(*words, &[0, 1, 2, 3].map(|i| step * 4 + i));
                    k.vector(&own, Element::I32)
                }
            };
            let right = descriptor(k, b, "b");
            let condition = if adds { Vec::new() } else { vec![step - 1] };
            let adds = k.test(&condition).unwrap_or_else(|| k.scalar(Scalar::int(Element::I1, 1)));
            k.call(&name, &[left, right, sums, adds], None);
        });
        self.call("commit_products", &[], None);
    }

    /// Waits until only the last `pending` products are under way. The `sums` are among those that are
    /// done, and `words` the A of those, which must not change before.
    pub fn await_wgmma(&mut self, pending: i64, sums: &[Array], words: &[Array]) {
        if self.machine.keeps_loops {
            let arrays: Vec<Value> =
                sums.iter().chain(words).map(|&it| self.reference(it)).collect();
            self.call(&format!("wait_for_products<{pending}>"), &arrays, None);
            return;
        }
        let (own, words) = (self.carried(sums), self.carried(words));
        let constraints = tied(own.len()) + &",r".repeat(words.len());
        let text = format!("wgmma.wait_group.sync.aligned {pending};");
        let done = self.ptx(&text, &constraints, &[&own[..], &words].concat(), own.len());
        self.resume(sums, &done);
    }
}

/// The constraints of so many f32 results, each in the register of an operand.
fn tied(count: usize) -> String {
    "=f,".repeat(count) + &(0..count).join(",")
}
