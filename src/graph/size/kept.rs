//! Each distinct polynomial is kept once, so that a size is `Copy`. A program with static shapes
//! makes none.
//!
//! They last as long as their thread, and each compile has a thread of its own.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::marker::PhantomData;

use super::{Size, Term};

/// Keeps whatever holds it from being sent to, or shared with, another thread.
pub type OnThisThread = PhantomData<*const ()>;

thread_local! {
    static KEPT: RefCell<BTreeSet<Vec<Term>>> = const { RefCell::new(BTreeSet::new()) };
}

pub fn dynamic(terms: Vec<Term>) -> Size {
    let kept: *const [Term] = KEPT.with_borrow_mut(|all| {
        if !all.contains(&terms) {
            all.insert(terms.clone());
        }
        all.get(&terms).expect("it is there now").as_slice() as _
    });
    // SAFETY: the vector's contents stay in place until the thread ends. Terms hold sizes, so no
    // reference to them can leave the thread, and no other thread-local holds one.
    Size::Dynamic(unsafe { &*kept }, PhantomData)
}
