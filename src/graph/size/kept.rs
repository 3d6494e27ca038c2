//! Each distinct polynomial is kept once, so that a size is `Copy`. A program with static shapes
//! makes none.
//!
//! They last as long as their thread, and each compile has a thread of its own.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use super::{Size, Term};

/// Keeps whatever holds it from being sent to, or shared with, another thread.
pub type OnThisThread = PhantomData<*const ()>;

thread_local! {
    static KEPT: RefCell<BTreeSet<Vec<Term>>> = const { RefCell::new(BTreeSet::new()) };
    static READ: RefCell<BTreeMap<String, Size>> = const { RefCell::new(BTreeMap::new()) };
}

/// What `parse` gives for the text. Every pass reads the same few again, and simplifying takes proofs.
pub fn read(text: &str, parse: impl FnOnce() -> Option<Size>) -> Option<Size> {
    READ.with_borrow(|all| all.get(text).copied()).or_else(|| {
        parse().inspect(|&size| _ = READ.with_borrow_mut(|all| all.insert(text.into(), size)))
    })
}

pub fn dynamic(terms: Vec<Term>) -> Size {
    let kept: *const [Term] = KEPT.with_borrow_mut(|all| {
        let known = all.get(&terms).map(|known| known.as_slice() as _);
        known.unwrap_or_else(|| {
            all.insert(terms.clone());
            all.get(&terms).expect("it is there now").as_slice() as _
        })
    });
    // SAFETY: the vector's contents stay in place until the thread ends. Terms hold sizes, so no
    // reference to them can leave the thread, and `READ` follows none when it is dropped.
    Size::Dynamic(unsafe { &*kept }, PhantomData)
}
