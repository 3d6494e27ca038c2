//! Each distinct polynomial is kept once, so that a size is `Copy`. A program with static shapes
//! makes none.
//!
//! They last as long as their thread, and each compile has a thread of its own.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::marker::PhantomData;

use super::{Size, Term};

/// Keeps whatever holds it from being sent to, or shared with, another thread.
pub type OnThisThread = PhantomData<*const ()>;

thread_local! {
    static KEPT: RefCell<BTreeSet<Vec<Term>>> = const { RefCell::new(BTreeSet::new()) };
    static READ: RefCell<BTreeMap<String, Size>> = const { RefCell::new(BTreeMap::new()) };
    static ANSWERS: RefCell<HashMap<(Question, [Identity; 2]), Size>> = RefCell::default();
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Question {
    Sum,
    Product,
    Quotient,
    Gcd,
    Whole,
    IsAtLeast,
}

/// A fixed size, or where a dynamic one is kept.
type Identity = Result<i64, usize>;

/// What `answer` gives for these sizes. Indices ask the same of a few of them over and over.
pub fn remembered(question: Question, sizes: [Size; 2], answer: impl FnOnce() -> Size) -> Size {
    let identity = |size: Size| match size {
        Size::Fixed(value) => Ok(value),
        Size::Dynamic(terms, _) => Err(terms.as_ptr().addr()),
    };
    if sizes.iter().all(|size| size.is_fixed()) {
        return answer();
    }
    let key = (question, sizes.map(identity));
    ANSWERS.with_borrow(|all| all.get(&key).copied()).unwrap_or_else(|| {
        let size = answer();
        ANSWERS.with_borrow_mut(|all| all.insert(key, size));
        size
    })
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
    // reference to them can leave the thread, and the other tables follow none when they are dropped.
    Size::Dynamic(unsafe { &*kept }, PhantomData)
}
