//! Long calls, many calls and many threads.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use tosac_runtime::{Device, ErrorKind};

use crate::dlpack::{Strided, call_on_host, passing};
use crate::mock::alone;
use crate::samples::*;
use crate::source::translate;
use crate::{assert_error, skip};

struct Counting;

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

/// How many more bytes are held after 10,000 calls than after the first 1,000.
pub fn growth(mut call: impl FnMut(u64)) -> isize {
    (0..1000).for_each(&mut call);
    let before = LIVE_BYTES.load(Relaxed);
    (1000..10_000).for_each(call);
    LIVE_BYTES.load(Relaxed) - before
}

#[test]
fn ten_thousand_calls_leave_memory_flat() {
    // Or else other tests' memory would be counted.
    alone(|| {
        let mut fixed = Device::sim().load(&add_two().bundle()).unwrap();
        let element = tosac_runtime::ElementType::F32;
        let mut dynamic = Device::sim().load(&passing(element).bundle()).unwrap();
        let grown = growth(|call| {
            fixed.run(&[counting_from(0.)]).unwrap();
            let [mut from, mut to] =
                [(); 2].map(|()| Strided::dense(element, [1, 2, 1 + call % 50]));
            call_on_host(&mut dynamic, &mut from, &mut to);
        });
        assert!(grown < 1000, "{grown}");
    });
}

#[test]
fn eight_threads_give_the_results_of_one() {
    let (device, bundle) = (Device::sim(), count_to_ten().bundle());
    let results = |thread: usize| {
        let mut program = device.load(&bundle).unwrap();
        let call = |call| program.run(&[counting_from(thread as f32 + call as f32 / 64.)]).unwrap();
        (0..50).map(call).collect::<Vec<_>>()
    };
    let together = thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || results(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    assert_eq!(together, (0..8).map(results).collect::<Vec<_>>());
}

/// `parts` adds two, but its kernel never ends if the first element is negative.
fn check_interrupts(parts: Parts) {
    let mut program = match Device::sim().load(&parts.bundle()) {
        Err(error) if error.kind() == ErrorKind::Unavailable && std::env::var("CI").is_err() => {
            return skip(error);
        }
        program => program.unwrap(),
    };
    for _ in 0..2 {
        let interrupter = program.interrupter();
        let stopper = thread::spawn(move || {
            thread::sleep(Duration::from_millis(100));
            interrupter.interrupt();
            Instant::now()
        });
        assert_error(program.run(&[counting_from(-1.)]), ErrorKind::Interrupted, "interrupted");
        assert!(stopper.join().unwrap().elapsed() < Duration::from_secs(5));
        assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(2.)]);
    }
}

fn edit_code(mut parts: Parts, old: &str, new: &str) -> Parts {
    let code = parts.code.get_mut(&parts.manifest.kernels[0].file).unwrap();
    *code = String::from_utf8_lossy(code).replacen(old, new, 1).into();
    parts
}

#[test]
fn an_endless_ptx_kernel_is_interrupted() {
    let endless = ".reg .pred %p; again: setp.lt.f32 %p, %f0, 0f00000000; @%p bra again; add.rn";
    check_interrupts(edit_code(add_two(), "add.rn", endless));
}

#[test]
fn an_endless_kernel_in_source_is_interrupted() {
    let mut parts = translate(add_two(), "cuda", "sm_80");
    parts.manifest.kernels.truncate(1);
    let source = r#"extern "C" __global__ void add(const float* a, const float* b, float* sum) {
        while (*(const volatile float*)a < 0) {}
        sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
    }"#;
    parts.code.insert("kernels.cu".into(), source.into());
    check_interrupts(parts);
}

#[test]
fn an_early_request_stops_the_next_call_unless_it_is_withdrawn() {
    let mut program = Device::sim().load(&add_two().bundle()).unwrap();
    program.interrupter().interrupt();
    assert_error(program.run(&[counting_from(0.)]), ErrorKind::Interrupted, "interrupted");
    program.interrupter().interrupt();
    program.interrupter().withdraw();
    assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(2.)]);
}
