use tosac_runtime::{ElementType, ErrorKind, Tensor};

use crate::assert_error;

#[test]
fn values_are_stored_little_endian() {
    let tensor = Tensor::from_slice(&[2], &[0x0102i16, -2]).unwrap();
    assert_eq!(tensor.bytes(), [2, 1, 0xfe, 0xff]);
    assert_eq!(tensor.to_vec::<i16>().unwrap(), [0x0102, -2]);
    assert_eq!(Tensor::from_slice(&[2], &[true, false]).unwrap().bytes(), [1, 0]);
}

#[test]
fn types_print_as_in_mlir() {
    let ty = |shape: &[u64], values: &[u8]| Tensor::from_slice(shape, values).unwrap().ty();
    assert_eq!(ty(&[], &[7]).to_string(), "tensor<ui8>");
    assert_eq!(ty(&[3, 0], &[]).to_string(), "tensor<3x0xui8>");
}

#[test]
fn data_must_fit_the_type() {
    let refused = |element, shape, data: Vec<u8>, words| {
        assert_error(Tensor::new(element, shape, data), ErrorKind::Tensor, words);
    };
    refused(ElementType::F32, vec![2], vec![0; 7], "tensor<2xf32> takes 8 bytes, not 7");
    refused(ElementType::I8, vec![1 << 32, 1 << 32], vec![], "overflows");
    refused(ElementType::I1, vec![1], vec![2], "neither 0 nor 1");
}

#[test]
fn values_are_not_read_as_another_type() {
    let tensor = Tensor::from_slice(&[1], &[1i32]).unwrap();
    assert_error(tensor.to_vec::<f32>(), ErrorKind::Tensor, "cannot read tensor<1xi32> as f32");
}
