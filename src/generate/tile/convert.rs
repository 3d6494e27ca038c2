//! Makes the results of one product the A of the next.

use super::mma::Matrix;
use super::shared::SharedTile;
use super::{Places, Tile};
use crate::generate::kernel::Kernel;
use crate::graph::index::Index;
use crate::graph::scalar::ScalarOp;
use crate::layout::convert::Conversion;
use crate::layout::{COLUMN, Digit, ROW};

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
    pub fn apply(&self, k: &mut Kernel<'_, 'c>, tile: Tile<'c>, thread: &Index) -> Matrix<'c> {
        match *self {
            Converter::Registers => Matrix::Registers(tile),
            Converter::Shuffle { mask, digit } => {
                Matrix::Registers(gathered(k, &tile, thread, mask, digit))
            }
            Converter::Shared(buffer) => {
                buffer.store(k, &tile, thread);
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
fn gathered<'c>(
    k: &mut Kernel<'_, 'c>,
    tile: &Tile<'c>,
    thread: &Index,
    mask: i64,
    digit: Digit,
) -> Tile<'c> {
    let is_first =
        k.test(&[thread.quotient(mask).remainder(2) * -1]).expect("threads differ in it");
    let (places, mut halves) = (Places::of(&tile.layout), [Vec::new(), Vec::new()]);
    for offset in tile.layout.offsets() {
        let place = places.find(&offset);
        let own = tile.rows[place[ROW]][place[COLUMN]];
        let other = k.shuffle(own, tile.element, mask);
        halves[0].push(k.apply(ScalarOp::Select, &[is_first, own, other], tile.element));
        halves[1].push(k.apply(ScalarOp::Select, &[is_first, other, own], tile.element));
    }
    Tile::new(tile.layout.gathering(digit), tile.element, &halves.concat())
}
