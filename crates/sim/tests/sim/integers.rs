use crate::harness::{check_results, kernel};

#[test]
fn arithmetic_wraps_at_its_width() {
    check_results(
        "add.u16 %h0, 0xffff, 2 => 1
        add.u16 %h1, 0xffff, 2; shr.u16 %h0, %h1, 1 => 0
        add.s64 %d0, 0xffffffff, 1 => 100000000
        sub.s32 %r0, 1, 2 => ffffffff
        add.sat.s32 %r0, 0x7fffffff, 1 => 7fffffff
        sub.sat.s32 %r0, -2, 0x7fffffff => 80000000
        neg.s64 %d0, 1 => ffffffffffffffff
        abs.s16 %h0, -5 => 5
        abs.s32 %r0, 0x80000000 => 80000000
        min.s16 %h0, -1, 1 => ffff
        min.u16 %h0, -1, 1 => 1
        max.s64 %d0, -1, 1 => 1
        max.u32 %r0, -1, 1 => ffffffff
        min.relu.s32 %r0, -4, 1 => 0
        add.s16x2 %r0, 0x0001ffff, 0x00010002 => 20001
        max.s16x2 %r0, 0x8000ffff, 0x0001fffe => 1ffff
        min.u16x2 %r0, 0x8000ffff, 0x0001fffe => 1fffe
        sad.s32 %r0, -3, 4, 1 => 8
        dp4a.s32.u32 %r0, 0xff020304, 0xff010101, 1000 => 2f2",
    );
}

#[test]
fn products_give_the_part_asked_for() {
    check_results(
        "mul.lo.s32 %r0, 0x10001, 0x10001 => 20001
        mul.hi.u16 %h0, 0xffff, 0xffff => fffe
        mul.hi.s16 %h0, -1, 1 => ffff
        mul.hi.u32 %r0, -1, 2 => 1
        mul.hi.s32 %r0, -1, 2 => ffffffff
        mul.hi.u64 %d0, -1, -1 => fffffffffffffffe
        mul.hi.s64 %d0, -1, -1 => 0
        mul.wide.s16 %r0, -2, 3 => fffffffa
        mul.wide.u16 %r0, 0xffff, 2 => 1fffe
        mul.wide.s32 %d0, -2, 3 => fffffffffffffffa
        mad.wide.u32 %d0, -1, 2, 2 => 200000000
        mad.hi.u32 %r0, -1, 4, 10 => d
        mad.lo.s64 %d0, -3, 4, 13 => 1",
    );
}

#[test]
fn carries_chain() {
    check_results(
        "add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0 => 6
        add.cc.s64 %d1, -1, 0; addc.s64 %d0, 5, 0 => 5
        sub.cc.u64 %d1, 0, 1; subc.cc.u64 %d1, 0, 0; subc.u64 %d0, 5, 0 => 4
        mad.lo.cc.u32 %r1, -1, 2, 2; madc.hi.u32 %r0, -1, 2, 0 => 2",
    );
}

#[test]
fn division_truncates_and_never_traps() {
    check_results(
        "div.s32 %r0, -7, 2 => fffffffd
        rem.s32 %r0, -7, 2 => ffffffff
        div.u16 %h0, -7, 2 => 7ffc
        rem.u64 %d0, -1, 10 => 5
        div.s32 %r0, 0x80000000, -1 => 80000000
        rem.s64 %d0, 0x8000000000000000, -1 => 0
        div.u32 %r0, 1, 0 => ffffffff
        rem.s16 %h0, 1, 0 => ffff",
    );
}

#[test]
fn shifts_clamp_their_amount() {
    check_results(
        "shl.b32 %r0, 1, 32 => 0
        shl.b16 %h0, 3, 15 => 8000
        shl.b64 %d0, 1, 63 => 8000000000000000
        shr.u32 %r0, -1, 33 => 0
        shr.s16 %h0, 0x8000, 100 => ffff
        shr.s64 %d0, -8, 1 => fffffffffffffffc
        shf.l.wrap.b32 %r0, 0x12345678, 0x9abcdef0, 36 => abcdef01
        shf.l.clamp.b32 %r0, 0x12345678, 0x9abcdef0, 36 => 12345678
        shf.r.wrap.b32 %r0, 0x12345678, 0x9abcdef1, 4 => 11234567
        shf.r.clamp.b32 %r0, 0x12345678, 0x9abcdef0, 40 => 9abcdef0",
    );
}

#[test]
fn bit_fields() {
    check_results(
        "bfe.u32 %r0, 0x12345678, 8, 12 => 456
        bfe.s32 %r0, 0x12345e78, 8, 4 => fffffffe
        bfe.s32 %r0, 0x80000000, 28, 8 => fffffff8
        bfe.s32 %r0, 0x80000000, 200, 1 => ffffffff
        bfe.s32 %r0, -1, 4, 0 => 0
        bfe.u64 %d0, -1, 60, 255 => f
        bfi.b32 %r0, 0xab, 0x12345678, 8, 4 => 12345b78
        bfi.b32 %r0, 0xab, 0x12345678, 28, 8 => b2345678
        bfi.b64 %d0, 0xab, 5, 64, 8 => 5
        bfind.u32 %r0, 0x100 => 8
        bfind.s32 %r0, -1 => ffffffff
        bfind.shiftamt.s64 %r0, -3 => 3e
        clz.b32 %r0, 0 => 20
        clz.b64 %r0, 1 => 3f
        popc.b64 %r0, -2 => 3f
        brev.b32 %r0, 6 => 60000000
        szext.clamp.s32 %r0, 0x1f8, 4 => fffffff8
        szext.wrap.u32 %r0, 0x1f8, 36 => 8
        bmsk.clamp.b32 %r0, 4, 40 => fffffff0
        bmsk.wrap.b32 %r0, 4, 40 => ff0
        lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a => 1a
        lop3.b32 %r0, 0xff00, 0x1234, 0x5678, 0xca => 1278
        prmt.b32 %r0, 0x33221100, 0x77665544, 0x1604 => 11660044
        prmt.b32 %r0, 0x8000, 0, 0x9891U => ff00ff80
        prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1 => 66770011
        prmt.b32.rc16 %r0, 0x33221100, 0, 1 => 33223322",
    );
}

#[test]
fn comparisons_and_predicates() {
    check_results(
        "setp.lt.s32 %p0, -1, 0 => 1
        setp.lt.u32 %p0, -1, 0 => 0
        setp.hs.u64 %p0, 5, 5 => 1
        setp.ne.b16 %p0, 0x10000, 0 => 0
        setp.lt.s32 %p1|%p2, 1, 0; mov.pred %p0, %p2 => 1
        setp.eq.and.s32 %p0, 1, 1, !%first => 0
        setp.eq.or.s32 %p0, 1, 2, %first => 1
        mov.pred %p1, -1; xor.pred %p0, %p1, %first => 0
        not.pred %p1, %first; selp.b16 %h0, 1, 2, %p1 => 2
        set.gt.u32.s32 %r0, 1, -1 => ffffffff
        set.gt.f32.s32 %r0, 1, -1 => 3f800000",
    );
}

#[test]
fn conversions_extend_by_source_then_by_result() {
    check_results(
        "cvt.s64.s32 %d0, -2 => fffffffffffffffe
        cvt.s64.u32 %d0, -2 => fffffffe
        cvt.u64.s16 %d0, -2 => fffffffffffffffe
        cvt.u16.u64 %h0, 0x12345 => 2345
        mov.b32 %r1, 0x1280; cvt.s32.s8 %r0, %r1 => ffffff80
        cvt.s8.s32 %h0, 0x180 => ff80
        cvt.u8.s32 %r0, -1 => ff
        cvt.sat.s8.s32 %r0, -300 => ffffff80
        cvt.sat.u16.s64 %h0, -1 => 0
        cvt.sat.s32.u64 %r0, -1 => 7fffffff",
    );
}

#[test]
fn moves_pack_and_unpack() {
    check_results(
        "not.b16 %h1, 0; mov.b32 %r0, {%h1, 2} => 2ffff
        mov.b64 %d0, {1, 2} => 200000001
        mov.b64 %d0, {1, 2, 3, 4} => 4000300020001
        mov.b64 {%h1, %h2, %h3, %h4}, 0x4000300020001; mov.b32 %r0, {%h4, %h1} => 10004
        mov.b64 {_, %r1}, 0x500000006; mov.b32 %r0, %r1 => 5
        { .reg .b16 low; mov.b32 {low, %h1}, 0x70008; } mov.b16 %h2, %h1; mov.b16 %h0, %h2 => 7
        mov.b32 %r1, 1; { .reg .b32 %r1; mov.b32 %r1, 2; } ; mov.b32 %r0, %r1 => 1
        mov.b32 %r0, 010 => 8",
    );
}

#[test]
fn special_registers_describe_the_thread() {
    let read = |name| kernel(format!("mov.u32 %r0, {name}; RESULT")).threads(40);
    read("%laneid").gives(|t| t % 32);
    read("%warpid").gives(|t| t / 32);
    read("%ntid.x").gives(|_| 40);
    read("%lanemask_lt").gives(|t| (1 << (t % 32)) - 1);
    read("%lanemask_ge").gives(|t| u32::MAX << (t % 32));
    read("%dynamic_smem_size").gives(|_| 4096);
}

#[test]
fn threads_and_blocks_have_three_dimensions() {
    let mut case = kernel(
        "mov.u32 %r0, 0;
        mov.u32 %r1, %nctaid.z; mov.u32 %r2, %ctaid.z; mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r1, %nctaid.y; mov.u32 %r2, %ctaid.y; mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r1, %nctaid.x; mad.lo.u32 %r0, %r0, %r1, %b;
        mov.u32 %r1, %ntid.z; mov.u32 %r2, %tid.z; mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r1, %ntid.y; mov.u32 %r2, %tid.y; mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r1, %ntid.x; mad.lo.u32 %r0, %r0, %r1, %t;
        mad.wide.u32 %out_t, %r0, 4, %out; mov.u32 %r0, %laneid; RESULT",
    );
    (case.grid, case.block) = ([2, 3, 2], [3, 5, 4]);
    let expected: Vec<u32> = (0..12 * 60).map(|index| index % 60 % 32).collect();
    assert_eq!(case.run().unwrap().1, expected);
}
