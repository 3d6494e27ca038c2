use tosac_sim::ErrorKind::*;
use tosac_sim::{Swizzle, TensorMap};

use crate::harness::{Case, hopper};
use crate::mbarriers::wait;

/// The buffers as 32 rows of 32 words, in boxes of 4 rows of 8.
fn map() -> TensorMap {
    TensorMap {
        element_bytes: 4,
        address: 0,
        sizes: vec![32, 32],
        strides: vec![128],
        box_sizes: vec![8, 4],
        element_strides: vec![1, 1],
        swizzle: Swizzle::None,
    }
}

const READ: &str = "ld.shared.b32 %r0, [%s_t]; RESULT";

fn load(map: TensorMap, corner: &str, bytes: u32, before: &str, after: &str) -> Case {
    let rank = corner.split(',').count();
    let body = format!(
        "@%first mbarrier.init.shared.b64 [%s+4000], 1; bar.sync 0; {before}
        @%first mbarrier.arrive.expect_tx.shared.b64 _, [%s+4000], {bytes};
        @%first cp.async.bulk.tensor.{rank}d.shared::cta.global.tile.mbarrier::complete_tx::bytes
            [%s], [%in_map, {{{corner}}}], [%s+4000];
        {}",
        after.replace("WAIT", &wait(4000, 0))
    );
    Case { map: Some(map), ..hopper(body) }
}

fn read_box(map: TensorMap, corner: &str, bytes: u32) -> Case {
    load(map, corner, bytes, "", &format!("WAIT {READ}"))
}

#[test]
fn a_box_is_dense_and_zero_outside_the_tensor() {
    let profile = read_box(map(), "4, 2", 128).gives(|t| (2 + t / 8) * 32 + 4 + t % 8);
    let copy = profile.lines.iter().find(|line| line.opcode.starts_with("cp.")).unwrap().counters;
    assert_eq!((copy.global_bytes_read, copy.global_requests, copy.shared_accesses), (128, 1, 1));
    assert_eq!((copy.global_sectors, copy.global_sectors_minimum), (8, 4));
    read_box(map(), "-4, 30", 128)
        .gives(|t| if t < 16 && t % 8 >= 4 { (30 + t / 8) * 32 + t % 8 - 4 } else { 0 });
    let ragged = TensorMap { sizes: vec![5, 32], ..map() };
    read_box(ragged, "0, -1", 128)
        .gives(|t| if t >= 8 && t % 8 < 5 { (t / 8 - 1) * 32 + t % 8 } else { 0 });
    let strided = TensorMap { box_sizes: vec![8, 10], element_strides: vec![1, 3], ..map() };
    read_box(strided, "0, 1", 128).gives(|t| (1 + t / 8 * 3) * 32 + t % 8);
    let (sizes, strides, box_sizes, element_strides) = (vec![1024], vec![], vec![32], vec![1]);
    let line = TensorMap { sizes, strides, box_sizes, element_strides, ..map() };
    read_box(line, "100", 128).gives(|t| 100 + t);
}

#[test]
fn a_copy_must_suit_its_map() {
    read_box(map(), "2, 0", 128).fails(Misaligned);
    read_box(map(), "0, 0, 0", 128).fails(Invalid);
    let shifted = |swizzle| {
        let case = read_box(TensorMap { swizzle, ..map() }, "0, 0", 128);
        Case {
            body: format!("add.u32 %s_t, %s_t, 128; {}", case.body.replace("[%s]", "[%s+128]")),
            ..case
        }
    };
    shifted(Swizzle::None).passes();
    shifted(Swizzle::Bytes32).fails(Misaligned);
    load(map(), "0, 0", 128, "mov.b64 %in_map, 0;", "WAIT").fails(Invalid);
    Case { sm: 89, ..read_box(map(), "0, 0", 128) }.fails(NotOnTarget);
}

#[test]
fn static_variables_leave_dynamic_memory_only_its_declared_alignment() {
    let case = load(map(), "0, 0", 128, "mov.u32 %r1, other;", "WAIT");
    case.declaring(".shared .b32 other;").fails(Misaligned);
}

#[test]
fn a_map_keeps_to_the_limits_of_the_driver() {
    for (kind, map) in [
        (Invalid, TensorMap { element_bytes: 3, ..map() }),
        (Invalid, TensorMap { address: 8, ..map() }),
        (Invalid, TensorMap { sizes: vec![], ..map() }),
        (Invalid, TensorMap { sizes: vec![32, 0], ..map() }),
        (Invalid, TensorMap { strides: vec![], ..map() }),
        (Invalid, TensorMap { strides: vec![120], ..map() }),
        (Invalid, TensorMap { box_sizes: vec![8, 257], ..map() }),
        (Invalid, TensorMap { box_sizes: vec![6, 4], ..map() }),
        (Invalid, TensorMap { element_strides: vec![1, 9], ..map() }),
        (Invalid, TensorMap { box_sizes: vec![16, 4], swizzle: Swizzle::Bytes32, ..map() }),
        (Unsupported, TensorMap { swizzle: Swizzle::Bytes64, ..map() }),
        (OutOfBounds, TensorMap { sizes: vec![32, 33], ..map() }),
    ] {
        Case { map: Some(map), ..hopper("") }.fails(kind);
    }
}

#[test]
fn a_destination_is_off_limits_until_the_wait() {
    let after = |code: &str| load(map(), "0, 0", 128, "", code);
    after(&format!("bar.sync 0; {READ} // here\n WAIT")).fails(CopyInFlight);
    after("bar.sync 0; st.shared.b32 [%s_t], 0; // here\n WAIT").fails(CopyInFlight);
    after("WAIT st.shared.b32 [%s_t], 0;").passes();
    // The wait of one warp does not serve another.
    let second_warp = |sync: &str| {
        let wait = "setp.ge.u32 %p0, %t, 32; @%p0 bra on; WAIT";
        after(&format!("{wait} on: {sync} ld.shared.b32 %r0, [%s];")).threads(64)
    };
    second_warp("bar.sync 0;").passes();
    second_warp("").fails_in_thread(CopyInFlight, 32);
    after("").fails(CopyInFlight);
    after("@%first mbarrier.inval.shared.b64 [%s+4000]; // here\n").fails(CopyInFlight);
}

#[test]
fn expected_bytes_must_be_those_of_the_whole_box() {
    read_box(map(), "0, 30", 64).fails(BadMbarrier);
    read_box(map(), "0, 0", 256).fails(Deadlock);
}

#[test]
fn a_load_must_follow_earlier_accesses_and_a_fence() {
    let before = |code: &str| {
        let code = format!("st.shared.b32 [%s_t], 0; {code}");
        load(map(), "0, 0", 128, &code, "WAIT")
    };
    before("fence.proxy.async; bar.sync 0;").passes();
    before("bar.sync 0; @%first fence.proxy.async;").passes();
    before("fence.proxy.async;").fails(Race);
    before("bar.sync 0;").fails(MissingFence);
    before("@%first fence.proxy.async; bar.sync 0;").fails(MissingFence);
    before("fence.proxy.async.global; fence.acq_rel.gpu; bar.sync 0;").fails(MissingFence);
    before("fence.proxy.async; ld.shared.b32 %r0, [%s_t]; bar.sync 0;").fails(MissingFence);
}

#[test]
fn a_load_replaces_data_that_was_not_fenced_for_others() {
    let store = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%out_map, {0, 0}], [%s];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    let after = format!("WAIT setp.ne.u32 %p0, %t, 1; @%p0 ret; {store}");
    let mut case = load(map(), "0, 1", 128, "st.shared.b32 [%s_t], 0; bar.sync 0;", &after);
    case.body = case.body.replace("@%first cp", "@%first fence.proxy.async; @%first cp");
    assert_eq!(case.run().unwrap().1, (32..40).collect::<Vec<_>>());
}

#[test]
fn a_load_of_what_the_block_wrote_is_refused() {
    let mut case = load(map(), "0, 0", 128, "RESULT fence.proxy.async; bar.sync 0;", "WAIT");
    case.body = case.body.replace("%in_map", "%out_map");
    case.fails(Unsupported);
}

#[test]
fn a_store_holds_its_source_until_the_wait() {
    let store = |fence: &str, corner: &str, after: &str| {
        let body = format!(
            "st.shared.b32 [%s_t], %t; {fence} bar.sync 0;
            @%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%out_map, {{{corner}}}], [%s];
            cp.async.bulk.commit_group; {after}"
        );
        Case { map: Some(TensorMap { sizes: vec![6, 2], ..map() }), ..hopper(body) }
    };
    let (fence, write) = ("fence.proxy.async.shared::cta;", "st.shared.b32 [%s_t], 0;");
    let wait = |keep: u32| format!("cp.async.bulk.wait_group.read {keep};");
    let (profile, words) = store(fence, "0, 0", &wait(0)).run().unwrap();
    assert_eq!((profile.global_bytes_written, words), (48, vec![0, 1, 2, 3, 4, 5]));
    store("", "0, 0", &wait(0)).fails(MissingFence);
    store(fence, "0, -1", &wait(0)).fails(OutOfBounds);
    store(fence, "0, 0", &format!("{} bar.sync 0; {write}", wait(0))).passes();
    store(fence, "0, 0", &format!("{} {write} // here\n", wait(0))).fails(Race);
    store(fence, "0, 0", &format!("{} bar.sync 0; {write} // here\n", wait(1))).fails(CopyInFlight);
}
