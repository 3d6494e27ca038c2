use tosac_sim::ErrorKind::*;

use crate::harness::kernel;

const COPY: &str = "cp.async.ca.shared.global [%s_t], [%in_t], 4;";
const COMMIT: &str = "cp.async.commit_group;";

#[test]
fn a_copy_may_be_used_only_after_its_wait() {
    let read =
        |wait: &str| kernel(format!("{COPY} {wait}\n ld.shared.b32 %r0, [%s_t]; // here\n RESULT"));
    read("cp.async.wait_all;").gives(|t| t);
    read("cp.async.commit_group; cp.async.wait_group 0;").gives(|t| t);
    read("").fails_in_thread(CopyInFlight, 0);
    read("bar.sync 0;").fails(CopyInFlight);
    read("cp.async.wait_group 0;").fails(CopyInFlight);
    read("@%first cp.async.wait_all;").fails_in_thread(CopyInFlight, 1);
}

#[test]
fn a_wait_leaves_the_newest_groups_in_flight() {
    let read = |offset, empty_group: &str| {
        kernel(format!(
            "{COPY} {COMMIT} cp.async.ca.shared.global [%s_t+128], [%in_t+128], 4; {COMMIT} {empty_group}
            cp.async.wait_group 1; ld.shared.b32 %r0, [%s_t+{offset}]; RESULT"
        ))
    };
    read(0, "").gives(|t| t);
    read(128, "").fails(CopyInFlight);
    read(128, COMMIT).gives(|t| t + 32);
}

#[test]
fn other_threads_need_the_wait_and_then_a_barrier() {
    let read =
        |sync: &str| kernel(format!("{COPY} {sync} ld.shared.b32 %r0, [%s+8]; RESULT")).threads(64);
    read("cp.async.wait_all; bar.sync 0;").gives(|_| 2);
    read("cp.async.wait_all;").fails_in_thread(Race, 0);
    read("bar.sync 0; cp.async.wait_all;").fails_in_thread(Race, 0);
}

#[test]
fn a_copy_in_flight_may_not_be_overwritten() {
    for overwrite in [COPY, "st.shared.b8 [%s_t+3], 0;"] {
        kernel(format!("{COPY} cp.async.wait_all; {overwrite}")).passes();
        kernel(format!("{COPY}\n {overwrite} // here")).fails(CopyInFlight);
    }
}

#[test]
fn a_copy_races_with_earlier_reads() {
    let refill = |sync: &str| {
        kernel(format!(
            "st.shared.b32 [%s_t], 0; bar.sync 0; ld.shared.b32 %r0, [%s]; {sync} {COPY}"
        ))
    };
    refill("bar.sync 0;").passes();
    refill("").fails_in_thread(Race, 0);
}

#[test]
fn a_short_source_is_padded_with_zeros() {
    let copy = |operands: &str| {
        kernel(format!(
            "@%first cp.async.cg.shared.global [%s], {operands}; // here
            cp.async.wait_all; bar.sync 0; ld.shared.b32 %r0, [%s_t]; RESULT"
        ))
        .threads(4)
    };
    copy("[%in+1024], 16").gives(|t| 256 + t);
    assert_eq!(
        copy("[%in+1024], 16, 5").gives(|t| [256, 1, 0, 0][t as usize]).global_bytes_read,
        5
    );
    assert_eq!(copy("[%in+4099], 16, 0").gives(|_| 0).global_requests, 1);
    copy("[%in+4096], 16, %first").gives(|_| 0);
    copy("[%in+4096], 16, 1").fails(OutOfBounds);
    copy("[%in+8], 16").fails(Misaligned);
    copy("[%out], 16").fails(NeverWritten);
    copy("[%in], 16, 17").fails(Invalid);
    copy("[%in], 8").fails(Invalid);
}
