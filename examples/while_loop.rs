//! Solves `x = m * x + c` by iterating until `x` stops changing, with the loop inside the program.
//!
//!     cargo run --release --example while_loop

use tosac::Options;
use tosac::builder::{Builder, Program};
use tosac::runtime::{Device, ElementType, Tensor};

const SIZE: usize = 24;
const TOLERANCE: f32 = 1e-4;
const MOST_ROUNDS: i32 = 100;

/// `main(m, c)` returns `x` and the number of rounds taken.
fn solver() -> Result<Program, tosac::Error> {
    let b = Builder::new();
    let m = b.argument(ElementType::F32, &[SIZE as u64, SIZE as u64])?;
    let c = b.argument(ElementType::F32, &[SIZE as u64, 1])?;
    let [rounds, x, _] = b.while_loop(
        [b.scalar(0), c, b.scalar(f32::INFINITY)],
        |b, [rounds, _, change]| {
            let moving = b.greater(change, b.scalar(TOLERANCE))?;
            b.logical_and(moving, b.greater(b.scalar(MOST_ROUNDS), rounds)?)
        },
        |b, [rounds, x, _]| {
            let next = b.add(b.matmul(m, x)?, c)?;
            let change = b.reduce_max(b.abs(b.sub(next, x)?)?, 0)?;
            Ok([b.add(rounds, b.scalar(1))?, next, b.reshape(change, &[])?])
        },
    )?;
    b.finish(&[x, rounds])
}

fn solve_in_rust(m: &[f32], c: &[f32]) -> (Vec<f32>, i32) {
    let (mut rounds, mut x, mut change) = (0, c.to_vec(), f32::INFINITY);
    while change > TOLERANCE && rounds < MOST_ROUNDS {
        let times_x = |row: &[f32]| row.iter().zip(&x).map(|(m, x)| m * x).sum::<f32>();
        let next: Vec<f32> = m.chunks(SIZE).zip(c).map(|(row, c)| times_x(row) + c).collect();
        (rounds, change) = (rounds + 1, next.iter().zip(&x).map(distance).fold(0.0, f32::max));
        x = next;
    }
    (x, rounds)
}

fn distance((a, b): (&f32, &f32)) -> f32 {
    (a - b).abs()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let program = solver()?;
    println!("{program}");
    let bundle = tosac::compile(&program.source(), &Options::default())?.value;

    // Each row of m sums to about a half, so the change halves in every round.
    let m: Vec<f32> = (0..SIZE * SIZE).map(|i| (i as f32).sin().powi(2) / SIZE as f32).collect();
    let c: Vec<f32> = (0..SIZE).map(|i| i as f32 / SIZE as f32).collect();
    let inputs = [
        Tensor::from_slice(&[SIZE as u64, SIZE as u64], &m)?,
        Tensor::from_slice(&[SIZE as u64, 1], &c)?,
    ];

    let device = Device::cuda(0).unwrap_or_else(|_| Device::sim());
    let outputs = device.load(&bundle)?.run(&inputs)?;
    let (x, rounds) = (outputs[0].to_vec::<f32>()?, outputs[1].to_vec::<i32>()?[0]);
    println!("{rounds} rounds on {}: x begins with {:?}", device.name(), &x[..3]);

    let (expected_x, expected_rounds) = solve_in_rust(&m, &c);
    assert_eq!(rounds, expected_rounds);
    assert!(x.iter().zip(&expected_x).all(|pair| distance(pair) < 1e-5), "{x:?} {expected_x:?}");
    println!("Plain Rust agrees.");
    Ok(())
}
