//! The command line calls a program once, so variables are tested through the library.

use crate::runtime::{Device, Program, Tensor};
use crate::{Options, Source, compile};

const COUNTER: &str = r#"
tosa.variable @total = dense<[1, 2]> : tensor<2xi32>
tosa.variable @rounds : tensor<i32>
tosa.variable @latest = dense<7> : tensor<2xi32>

func.func @main(%x: tensor<2xi32>, %n: index, %keep: i1) -> (tensor<2xi32>, tensor<i32>, tensor<2xi32>) {
  %zero = arith.constant 0 : index
  %step = arith.constant 1 : index
  %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %earlier = tosa.variable_read @latest : tensor<2xi32>
  scf.for %i = %zero to %n step %step {
    %total = tosa.variable_read @total : tensor<2xi32>
    %sum = tosa.add %total, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    tosa.variable_write @total, %sum : tensor<2xi32>
    %rounds = tosa.variable_read @rounds : tensor<i32>
    %more = tosa.add %rounds, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.variable_write @rounds, %more : tensor<i32>
  }
  scf.if %keep {
    tosa.variable_write @latest, %x : tensor<2xi32>
  }
  %total = tosa.variable_read @total : tensor<2xi32>
  %rounds = tosa.variable_read @rounds : tensor<i32>
  return %total, %rounds, %earlier : tensor<2xi32>, tensor<i32>, tensor<2xi32>
}"#;

fn call(program: &mut Program, x: [i32; 2], rounds: i64, keep: bool) -> Vec<i32> {
    let inputs = [
        Tensor::from_slice(&[2], &x),
        Tensor::from_slice(&[], &[rounds]),
        Tensor::from_slice(&[], &[keep]),
    ];
    let outputs = program.run(&inputs.map(Result::unwrap)).unwrap();
    outputs.iter().flat_map(|output| output.to_vec::<i32>().unwrap()).collect()
}

#[test]
fn variables_last_between_calls_and_start_anew_in_each_loaded_program() {
    let bundle =
        compile(&Source::from_text("counter", COUNTER), &Options::default()).unwrap().value;
    let folder = tempfile::tempdir().unwrap();
    bundle.save(folder.path().join("counter")).unwrap();
    let saved = crate::runtime::Bundle::load(folder.path().join("counter")).unwrap();
    for bundle in [&bundle, &saved] {
        let program = &mut Device::sim().load(bundle).unwrap();
        assert_eq!(call(program, [10, 20], 2, true), [21, 42, 2, 7, 7]);
        assert_eq!(call(program, [5, 5], 0, false), [21, 42, 2, 10, 20]);
        assert_eq!(call(program, [-1, 1], 3, true), [18, 45, 5, 10, 20]);
        assert_eq!(call(program, [0, 0], 1, false), [18, 45, 6, -1, 1]);
    }
}
