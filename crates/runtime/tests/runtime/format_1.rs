//! Stored bundles of format 1, which every later version must load and run.

use std::path::Path;

use tosac_runtime::{Bundle, Device, Tensor};

/// Checks `format_1/NAME` against what `format_1/model.mlir` says. All its sums are exact.
pub fn check_stored_bundle(device: &Device, name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runtime/format_1");
    let mut program = device.load(&Bundle::load(folder.join(name)).unwrap()).unwrap();
    for (calls, (rows, rounds)) in [(3, 2), (50, 0), (1, 5)].into_iter().enumerate() {
        let x: Vec<f32> = (0..20 * rows).map(|place| place as f32).collect();
        let after = |(place, &x): (usize, &f32)| {
            let weight = (place % 20) as f32;
            (0..rounds).fold(x, |y, _| y / 2. + weight) + 1. + calls as f32 * weight
        };
        let result: Vec<f32> = x.iter().enumerate().map(after).collect();
        let sums: Vec<f32> = result.chunks(20).map(|row| row.iter().sum()).collect();

        let inputs =
            [Tensor::from_slice(&[rows, 20], &x), Tensor::from_slice::<i32>(&[], &[rounds])];
        let outputs = program.run(&inputs.map(Result::unwrap)).unwrap();
        assert_eq!([outputs[0].shape(), outputs[1].shape()], [[rows, 20], [rows, 1]]);
        assert_eq!(outputs[0].to_vec::<f32>().unwrap(), result);
        assert_eq!(outputs[1].to_vec::<f32>().unwrap(), sums);
    }
}

#[test]
fn a_stored_ptx_bundle_runs_on_sim_and_on_any_gpu_here() {
    let gpu = Device::cuda(0).ok().filter(|gpu| gpu.runs("ptx", "sm_80"));
    [Device::sim()].iter().chain(&gpu).for_each(|device| check_stored_bundle(device, "ptx"));
}
