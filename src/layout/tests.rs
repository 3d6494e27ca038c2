use std::collections::{HashMap, HashSet};

use itertools::{Itertools, iproduct};

use super::atom::{self, Atom, Fragment, Shape, Side};
use super::convert::Conversion;
use super::copy::{Patches, Raster, ldmatrix_lines};
use super::shared::{BANK_BYTES, SharedLayout, Skew};
use super::tiling::Tiling;
use super::*;
use crate::graph::scalar::Element;

const ATOMS: [&Atom; 14] = [
    &atom::FMA,
    &atom::MMA_M16N8K16,
    &atom::MMA_M16N8K8,
    &atom::MMA_M16N8K8_TF32,
    &atom::MMA_M16N8K32,
    &atom::WGMMA,
    &atom::MFMA_16X16X16,
    &atom::MFMA_16X16X32,
    &atom::MFMA_32X32X16,
    &atom::MFMA_16X16X64,
    &atom::MFMA_32X32X32,
    &atom::WMMA_RDNA3,
    &atom::WMMA_RDNA4,
    &atom::SIMDGROUP,
];

fn number(index: &Index) -> i64 {
    index.as_constant().unwrap()
}

fn offsets(layout: &Layout) -> impl Iterator<Item = Point> {
    (0..layout.register_count()).map(|register| point(&layout.registers, register))
}

/// A thread's elements, by the arithmetic that kernels use.
fn elements(layout: &Layout, thread: i64) -> Vec<Point> {
    let origin = layout.origin(&thread.into());
    offsets(layout)
        .map(|offset| [0, 1, 2].map(|axis| number(&origin[axis]) + offset[axis]))
        .collect()
}

/// How many registers of all threads have each element.
fn owners(layout: &Layout) -> HashMap<Point, usize> {
    let mut owners = HashMap::new();
    for point in (0..count(&layout.threads)).flat_map(|thread| elements(layout, thread)) {
        assert!((0..3).all(|axis| (0..layout.shape[axis]).contains(&point[axis])), "{layout:?}");
        *owners.entry(point).or_default() += 1;
    }
    assert_eq!(owners.len() as i64, layout.shape.iter().product::<i64>(), "{layout:?}");
    owners
}

/// Seeded tilings of every atom, each with a tile.
fn tilings() -> impl Iterator<Item = (Tiling, Shape)> {
    let mut rng = fastrand::Rng::with_seed(16);
    iproduct!(ATOMS, 0..6).map(move |(atom, _)| {
        let grid = [1 << rng.u32(0..2), 1 << rng.u32(0..2)];
        let tiling = Tiling { slices: 1 << rng.u32(0..2), ..Tiling::new(atom, grid, 32) };
        let [m, n] =
            [atom.block.m * grid[ROW], atom.block.n * grid[COLUMN]].map(|it| it * rng.i64(1..=3));
        (tiling, Shape::new(m, n, atom.block.k))
    })
}

#[test]
fn every_accumulator_has_one_owner() {
    for (tiling, tile) in tilings() {
        let layout = tiling.accumulators([tile.m, tile.n]);
        assert_eq!(layout.shape, [tile.m, tile.n, tiling.slices]);
        assert_eq!(count(&layout.threads), tiling.threads());
        assert!(owners(&layout).values().all(|&count| count == 1), "{tiling:?}");
    }
}

#[test]
fn a_team_has_the_operands_of_its_accumulators() {
    for (tiling, tile) in tilings() {
        let c = tiling.accumulators([tile.m, tile.n]);
        let sides = [(Side::A, ROW), (Side::B, COLUMN)].into_iter();
        let known = sides.filter(|&(side, _)| tiling.atom.operand(side) != Fragment::Opaque);
        for ((side, axis), team) in iproduct!(known, 0..tiling.threads() / tiling.lanes) {
            let lanes = team * tiling.lanes..(team + 1) * tiling.lanes;
            let operand = tiling.operand(side, tile);
            let has: HashSet<_> = lanes.clone().flat_map(|lane| elements(&operand, lane)).collect();
            let lines = lanes.flat_map(|lane| elements(&c, lane)).map(|point| point[axis]);
            let needs = iproduct!(lines, 0..tile.k).map(|(line, k)| [line, k, 0]).collect();
            assert_eq!(has, needs, "{tiling:?} {side:?}");
        }
    }
}

#[test]
fn a_thread_has_each_of_its_rows_with_each_of_its_columns_in_aligned_runs() {
    for (tiling, tile) in tilings() {
        let layout = tiling.accumulators([tile.m, tile.n]);
        let [rows, columns] = [ROW, COLUMN]
            .map(|axis| offsets(&layout).map(|it| it[axis]).sorted().dedup().collect_vec());
        let crossed: HashSet<_> =
            iproduct!(&rows, &columns).map(|(&row, &column)| [row, column, 0]).collect();
        assert_eq!(offsets(&layout).collect::<HashSet<_>>(), crossed);
        let run = layout.run(COLUMN, 8);
        for (thread, columns) in iproduct!(0..tiling.threads(), columns.chunks(run as usize)) {
            assert_eq!((elements(&layout, thread)[0][COLUMN] + columns[0]) % run, 0);
            assert_eq!(columns[columns.len() - 1], columns[0] + run - 1);
        }
    }
}

#[test]
fn scores_become_the_next_operand_in_the_cheapest_way() {
    let chaining =
        |atom, grid, subgroup| Tiling::new(atom, grid, subgroup).chaining([64, 96], subgroup);
    assert_eq!(chaining(&atom::MMA_M16N8K16, [2, 1], 32), Conversion::Registers);
    assert_eq!(chaining(&atom::MFMA_16X16X16, [4, 1], 64), Conversion::Registers);
    assert_eq!(chaining(&atom::MFMA_32X32X16, [2, 1], 64), Conversion::Registers);
    assert_eq!(chaining(&atom::WMMA_RDNA4, [4, 1], 32), Conversion::Registers);
    assert_eq!(chaining(&atom::SIMDGROUP, [4, 1], 32), Conversion::Registers);
    assert!(matches!(
        chaining(&atom::WMMA_RDNA3, [4, 1], 32),
        Conversion::Shuffle { mask: 16, .. }
    ));
    assert_eq!(chaining(&atom::MMA_M16N8K8_TF32, [4, 1], 32), Conversion::Shared);
    assert_eq!(chaining(&atom::FMA, [16, 4], 32), Conversion::Shared);
    let cooperative = atom::cooperative(Shape::new(16, 16, 16)).unwrap();
    assert_eq!(chaining(cooperative, [4, 1], 32), Conversion::Shared);
}

#[test]
fn a_conversion_gives_every_thread_what_the_other_layout_wants() {
    for (tiling, tile) in
        tilings().filter(|(it, _)| it.slices == 1 && it.atom.a != Fragment::Opaque)
    {
        let Some(k) = Some(tile.n).filter(|n| n % tiling.atom.block.k == 0) else { continue };
        let (from, to) =
            (tiling.results([tile.m, k]), tiling.operand(Side::A, tile).filling(COLUMN, k));
        let conversion = Conversion::between(&from, &to, 64);
        for thread in 0..tiling.threads() {
            let wanted: HashSet<_> = elements(&to, thread).into_iter().collect();
            let mut has: HashSet<_> = elements(&from, thread).into_iter().collect();
            match conversion {
                Conversion::Registers => {
                    assert_eq!(Conversion::between(&to, &from, 64), conversion)
                }
                Conversion::Shuffle { mask, digit } => {
                    has.extend(elements(&from, thread ^ mask));
                    assert_eq!(has, elements(&from.gathering(digit), thread).into_iter().collect());
                }
                Conversion::Shared => break,
            }
            assert_eq!(has, wanted, "{tiling:?}");
        }
    }
}

#[test]
fn ldmatrix_gives_each_lane_its_fragments() {
    let on_warps = |(tiling, _): &(Tiling, Shape)| tiling.atom.family == atom::Family::MmaSync;
    for ((tiling, tile), side, along) in
        iproduct!(tilings().filter(on_warps), [Side::A, Side::B], [ROW, COLUMN])
    {
        let (layout, element) = (tiling.operand(side, tile), tiling.atom.elements[0]);
        let word = 4 / element.bytes() as i64;
        let Some(lines) = ldmatrix_lines(&layout, element, along) else {
            assert!(word != 2 && along == ROW);
            continue;
        };
        for thread in 0..tiling.threads() {
            // As the PTX manual has it, without and with `.trans`.
            let (warp, lane) = (thread / 32 * 32, thread % 32);
            let loaded =
                iproduct!(0..lines.register_count(), 0..4, 0..word).map(|(load, matrix, i)| {
                    let [mut line, mut place] = [lane / 4, lane % 4 * word + i];
                    if along == ROW {
                        std::mem::swap(&mut line, &mut place);
                    }
                    let mut point = elements(&lines, warp + 8 * matrix + line)[load as usize];
                    point[along] += place;
                    point
                });
            assert_eq!(
                loaded.collect::<Vec<_>>(),
                elements(&layout, thread),
                "{tiling:?} {side:?}"
            );
        }
    }
}

fn offset(layout: &SharedLayout, stage: i64, point: [i64; 2]) -> i64 {
    let at = layout.position(&stage.into(), point.map(Index::from));
    number(&at.start)
        + (number(&at.piece) ^ number(&at.keys[0]) ^ number(&at.keys[1])) * at.piece_length
}

fn half_tiles() -> impl Iterator<Item = SharedLayout> {
    let tiling = Tiling::new(&atom::MMA_M16N8K16, [1, 1], 32);
    iproduct!([16, 32, 128], [32, 64, 128], [ROW, COLUMN]).flat_map(
        move |(rows, columns, along)| {
            let padded = SharedLayout {
                stages: 2,
                ..tiling.shared(Element::F16, [rows, columns], along, 8)
            };
            let swizzled = SharedLayout { skew: Skew::Swizzled, ..padded };
            [padded, SharedLayout { skew: Skew::Rotating, ..padded }]
                .into_iter()
                .chain((padded.shape[along] % 64 == 0).then_some(swizzled))
        },
    )
}

#[test]
fn no_two_elements_share_a_place_in_shared_memory() {
    for layout in half_tiles() {
        let mut seen = HashSet::new();
        for (stage, row, column) in iproduct!(0..2, 0..layout.shape[ROW], 0..layout.shape[COLUMN]) {
            let place = offset(&layout, stage, [row, column]);
            assert!(place < layout.count() && seen.insert(place), "{layout:?}");
        }
    }
}

#[test]
fn the_eight_lines_of_a_matrix_are_in_different_banks() {
    for layout in half_tiles() {
        for corner in iproduct!(0..layout.shape[ROW] / 8, 0..layout.shape[COLUMN] / 8) {
            let piece = |line: i64| {
                let mut point = [corner.0 * 8, corner.1 * 8];
                point[1 - layout.along] += line;
                offset(&layout, 1, point) * 2 % BANK_BYTES
            };
            let pieces: HashSet<i64> = (0..8).map(piece).collect();
            assert!(pieces.len() == 8 && pieces.iter().all(|it| it % 16 == 0), "{layout:?}");
        }
    }
}

#[test]
fn a_register_is_found_from_its_offset() {
    for (tiling, tile) in tilings() {
        let layout = tiling.accumulators([tile.m, tile.n]);
        for register in (0..layout.register_count()).map(Index::from) {
            assert_eq!(layout.register_at(&layout.offset(&register)), register, "{tiling:?}");
        }
    }
}

/// CDNA serves a 16-byte read to eight lanes at once: four neighbours, and four that are 20 or 12 further.
#[test]
fn the_lanes_that_read_together_on_amd_use_different_banks() {
    for (atom, depth) in iproduct!([&atom::MFMA_32X32X16, &atom::MFMA_16X16X32], [32, 64, 128]) {
        let tiling = Tiling::new(atom, [1, 1], 64);
        let shared = tiling.shared(Element::F16, [32, depth], COLUMN, 8);
        for (side, half, group) in iproduct!([Side::A, Side::B], [0, 32], 0..4) {
            let layout = tiling.operand(side, Shape::new(32, 32, atom.block.k));
            let lanes =
                iproduct!([group, group ^ 5], 0..4).map(|(four, lane)| half + 4 * four + lane);
            let bank = |lane| {
                let [row, column, _] = elements(&layout, lane)[0];
                offset(&shared, 0, [row, column]) * 2 % BANK_BYTES
            };
            assert_eq!(lanes.map(bank).unique().count(), 8, "{} {side:?} {depth}", atom.name);
        }
    }
}

#[test]
fn patches_cover_their_tile_once() {
    for (rows, columns, threads) in iproduct!([32, 64, 256], [16, 64], [64, 256]) {
        let patches = Patches::new([rows, columns], threads, [8, 8]);
        let [height, width] = patches.shape;
        let all = iproduct!(0..rows * columns / (height * width), 0..height, 0..width);
        let points = all.map(|(patch, down, across)| {
            let [top, left] = patches.start(&patch.into()).each_ref().map(number);
            (top + down, left + across)
        });
        assert!(points.sorted().eq(iproduct!(0..rows, 0..columns)), "{rows} {columns} {threads}");
    }
}

#[test]
fn a_raster_visits_every_run_once() {
    for (along, next) in iproduct!([ROW, COLUMN], [ROW, COLUMN]) {
        let raster = Raster { shape: [16, 48], along, unit: 4, next, threads: 32 };
        let start = |run: i64| raster.start(&run.into()).each_ref().map(number);
        let starts: HashSet<_> = (0..raster.runs()).map(start).collect();
        let all = iproduct!(0..16, 0..48).map(<[i64; 2]>::from).filter(|it| it[along] % 4 == 0);
        assert_eq!(starts, all.collect());
        assert_eq!(start(1)[1 - next], 0);
    }
}
