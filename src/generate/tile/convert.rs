//! Makes the results of one product the A of the next.

use super::Tile;
use super::mma::Matrix;
use super::shared::SharedTile;
use crate::generate::kernel::Kernel;
use crate::graph::index::Index;
use crate::graph::scalar::ScalarOp;
use crate::layout::Digit;
use crate::layout::convert::Conversion;

pub enum Converter<'c> {
    Registers,
    Shuffle { mask: i64, digit: Digit },
    Shared(SharedTile<'c>),
}

impl<'c> Converter<'c> {
    /// Outside all loops, since it may need a `buffer`.
    pub fn new(conversion: Conversion, buffer: impl FnOnce() -> SharedTile<'c>) -> Self {
        match conversion {
            Conversion::Registers => Converter::Registers,
            Conversion::Shuffle { mask, digit } => Converter::Shuffle { mask, digit },
            Conversion::Shared => Converter::Shared(buffer()),
        }
    }

    /// A barrier must come before the result is used, and another before this is called again.
    pub fn apply(&self, k: &mut Kernel<'_, 'c>, tile: Tile, thread: &Index) -> Matrix<'c> {
        match *self {
            Converter::Registers => Matrix::Registers(tile),
            Converter::Shuffle { mask, digit } => {
                Matrix::Registers(gathered(k, &tile, thread, mask, digit))
            }
            Converter::Shared(buffer) => {
                buffer.store(k, &tile, (&tile.layout, &[0.into(), 0.into()]), thread);
                Matrix::Shared(buffer, 0.into())
            }
        }
    }

    pub fn release(&self, k: &mut Kernel<'_, 'c>) {
        if let Converter::Shared(tile) = self {
            k.release(tile.buffer);
        }
    }
}

/// With the elements of the thread whose number differs by `mask`.
fn gathered(k: &mut Kernel, tile: &Tile, thread: &Index, mask: i64, digit: Digit) -> Tile {
    let is_first =
        k.test(&[thread.quotient(mask).remainder(2) * -1]).expect("threads differ in it");
    k.name_value(is_first, "is_first");
    let layout = tile.layout.gathering(digit).leading(digit.axis, 2 * digit.stride);
    let both = Tile::new(k, "gathered", layout, tile.element, 2 * tile.lanes);
    tile.each(k, |k, cell| {
        let own = k.get(tile.array, &cell.register);
        let other = k.shuffle(own, tile.element, mask);
        for (step, [first, second]) in [(0, [own, other]), (digit.stride, [other, own])] {
            let mut offset = cell.offset.clone();
            offset[digit.axis] = &offset[digit.axis] + step;
            let value = k.apply(ScalarOp::Select, &[is_first, first, second], tile.element);
            k.set(both.array, &both.layout.register_at(&offset), value);
        }
    });
    both
}
