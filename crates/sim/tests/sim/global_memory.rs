use tosac_sim::ErrorKind::*;
use tosac_sim::Memory;

use crate::harness::{buffer, check_results, kernel, word};

#[test]
fn the_host_reads_only_what_was_written() {
    let mut memory = Memory::new();
    let (a, b) = (memory.alloc(100).unwrap(), memory.alloc(100).unwrap());
    assert!(a % 256 == 0 && b % 256 == 0 && b > a + 256);
    memory.write(a + 30, &[1, 2, 3, 4, 5]).unwrap();
    assert_eq!(word(&memory, a + 31), Some(0x05040302));
    assert_eq!(memory.read(a + 29, &mut [0; 2]).unwrap_err().kind(), NeverWritten);
    assert_eq!(memory.copy(a + 30, b, 6).unwrap_err().kind(), NeverWritten);
    memory.copy(a + 30, b + 95, 5).unwrap();
    memory.forget(b + 95, 1).unwrap();
    assert_eq!((word(&memory, b + 95), word(&memory, b + 96)), (None, Some(0x05040302)));
}

#[test]
fn the_host_stays_inside_live_allocations() {
    let mut memory = Memory::new();
    let address = memory.alloc(8).unwrap();
    memory.write(address, &[0; 8]).unwrap();
    assert_eq!(memory.write(address + 1, &[0; 8]).unwrap_err().kind(), OutOfBounds);
    assert_eq!(memory.forget(address + 1, u64::MAX).unwrap_err().kind(), OutOfBounds);
    assert_eq!(memory.free(address + 1).unwrap_err().kind(), Invalid);
    memory.free(address).unwrap();
    assert_ne!(memory.alloc(8).unwrap(), address);
    assert_eq!(memory.write(address, &[0]).unwrap_err().kind(), OutOfBounds);
    assert_eq!(memory.alloc(u64::MAX).unwrap_err().kind(), OverLimit);
    assert_eq!(memory.alloc(1 << 55).unwrap_err().kind(), OverLimit);
}

#[test]
fn loads_and_stores_move_every_shape() {
    check_results(
        "ld.global.s8 %d0, [%in+1020] => ffffffffffffffff
        ld.global.u8 %h0, [%in+1020] => ff
        ld.global.nc.L1::evict_last.L2::128B.b64 %d0, [%in+8] => 300000002
        ld.global.v2.b64 {%d1, %d2}, [%in+16]; mov.b64 %d0, %d2 => 700000006
        ld.global.v4.u16 {%h1, _, %h3, _}, [%in+8]; mov.b32 %r0, {%h1, %h3} => 30002
        st.global.v4.b8 [%out+8], {1, 2, 3, 0x104}; ld.global.b32 %r0, [%out+8] => 4030201
        st.global.b32 [%out+8], -1; st.global.b8 [%out+9], 0; ld.b32 %r0, [%out+8] => ffff00ff
        st.global.v2.b32 [%out+8], {-2, 0}; ld.global.s32 %d0, [%out+8] => fffffffffffffffe
        add.u64 %d1, %in, 16; ld.volatile.global.b32 %r0, [%d1+-4] => 3",
    );
}

#[test]
fn accesses_stay_inside_their_buffer() {
    kernel("ld.global.b32 %r0, [%in_t+3968]; RESULT").gives(|t| 992 + t);
    let error = kernel("ld.global.b32 %r0, [%in_t+3972]; // here").fails_in_thread(OutOfBounds, 31);
    assert_eq!(
        error.to_string(),
        "kernel test, PTX line 13, block [0, 0, 0], thread [31, 0, 0]: \
        out-of-bounds global read of 4 bytes at offset 4096 of argument 0 (4096 bytes)"
    );
    kernel("@!%first st.global.b32 [%out_t+-4], 0;").passes();
    kernel("st.global.b32 [%out_t+-4], 0; // here").fails_in_thread(OutOfBounds, 0);
    kernel("ld.global.b8 %r0, [0];").fails(OutOfBounds);
    kernel("st.global.b32 [%in_t], 0; // here").fails_in_thread(ReadOnly, 0);
}

#[test]
fn accesses_are_aligned_to_their_whole_size() {
    let load = |offset| {
        kernel(format!("ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%in+{offset}]; // here"))
    };
    load(16).passes();
    load(8).fails_in_thread(Misaligned, 0);
    kernel("@%first st.global.b64 [%out_t], 0;").passes();
    kernel("st.global.b64 [%out_t], 0; // here").fails_in_thread(Misaligned, 1);
}

#[test]
fn a_kernel_reads_only_what_was_written() {
    let reread =
        |ty| kernel(format!("st.global.{ty} [%out_t], %t;\n ld.global.b32 %r0, [%out_t]; // here"));
    reread("b32").gives(|t| t);
    reread("b16").fails_in_thread(NeverWritten, 0);
}

#[test]
fn the_read_only_cache_may_not_serve_a_kernels_own_writes() {
    kernel("st.global.b32 [%out_t], %t;\n ld.global.nc.b32 %r0, [%out_t]; // here").fails(Race);
}

#[test]
fn bounds_are_those_of_the_argument_not_of_the_allocation() {
    let mut memory = Memory::new();
    let workspace = memory.alloc(512).unwrap();
    memory.write(workspace, &[1; 256]).unwrap();
    let double = kernel("ld.global.b32 %r0, [%in_t]; add.u32 %r0, %r0, %r0; RESULT");
    let mut launch = |from: u64, bytes, to: u64| {
        let args = [buffer(workspace + from, bytes, false), buffer(workspace + to, 128, true)];
        double
            .launch(&mut memory, &args)
            .map(|_| word(&memory, workspace + to + 124))
            .map_err(|error| error.kind())
    };
    assert_eq!(launch(0, 127, 256), Err(OutOfBounds));
    assert_eq!(launch(400, 128, 256), Err(OutOfBounds));
    assert_eq!(launch(256, 128, 0), Err(NeverWritten));
    assert_eq!(launch(0, 128, 256), Ok(Some(0x02020202)));
    assert_eq!(launch(256, 128, 256), Ok(Some(0x04040404)));
}

#[test]
fn blocks_may_not_share_a_byte_that_one_of_them_writes() {
    let own_byte = "cvt.u64.u32 %d1, %b; add.u64 %d1, %d1, %out; st.global.b8 [%d1], %b;";
    assert_eq!(kernel(own_byte).threads(1).blocks(4).run().unwrap().1, [0x03020100]);
    let error = kernel("st.global.b8 [%out], %b; // here").blocks(4).fails(Race);
    assert_eq!(error.block(), Some([1, 0, 0]));

    let mut memory = Memory::new();
    let address = memory.alloc(8).unwrap();
    memory.write(address, &[7; 8]).unwrap();
    let args = [buffer(address, 8, false), buffer(address, 8, true)];
    let reading = |offset| {
        kernel(format!("ld.global.b8 %r0, [%in+{offset}]; {own_byte}")).threads(1).blocks(4)
    };
    for offset in [0, 3] {
        assert_eq!(reading(offset).launch(&mut memory, &args).unwrap_err().kind(), Race);
        assert_eq!(word(&memory, address), Some(0x07070707), "a failed launch must change nothing");
    }
    reading(4).launch(&mut memory, &args).unwrap();
    assert_eq!(word(&memory, address), Some(0x03020100));
}

#[test]
fn module_variables_are_read_only_tables() {
    for space in ["global", "const"] {
        let declarations = [
            ".global .align 2 .u16 table[4] = {7, -1};",
            ".const .align 2 .u16 table[4] = {7, -1};",
        ];
        let with_table =
            |body| kernel(body).declaring(declarations[usize::from(space == "const")]).threads(4);
        let index = "mov.u64 %d1, table; mad.wide.u32 %d1, %t, 2, %d1;";
        let expected = |t| [7, 0xffff, 0, 0][t as usize];
        with_table(format!("{index} ld.{space}.u16 %r0, [%d1]; RESULT")).gives(expected);
        with_table(format!("{index} cvta.{space}.u64 %d1, %d1; ld.u16 %r0, [%d1]; RESULT"))
            .gives(expected);
        with_table(format!("{index} ld.{space}.u16 %r0, [%d1+2];")).fails_in_thread(OutOfBounds, 3);
        with_table(format!("ld.{space}.u32 %r0, [table];")).fails(Misaligned);
        with_table("st.u16 [table], 0;".into()).fails(ReadOnly);
    }
}

#[test]
fn parameters_and_local_memory_have_bounds() {
    kernel("ld.param.b32 %r0, [output+4];").passes();
    kernel("ld.param.b32 %r0, [input+8];").fails(OutOfBounds);
    let local = |at| {
        kernel(format!(
            ".local .align 4 .b8 a[8]; st.local.b32 [a+{at}], %t; ld.b32 %r0, [a+{at}]; RESULT"
        ))
    };
    local(4).gives(|t| t);
    local(8).fails(OutOfBounds);
}

#[test]
fn one_generic_load_may_reach_two_spaces() {
    kernel(
        "@%first st.shared.b32 [%s], 99; cvta.shared.u64 %d1, dynamic;
        selp.b64 %d1, %d1, %in_t, %first; ld.b32 %r0, [%d1]; RESULT",
    )
    .gives(|t| if t == 0 { 99 } else { t });
}
