//! Values that a forked child must leave alone.

use std::ops::Deref;
use std::{mem, process};

/// Drops its value only in the process that made it. In a fork, releasing a device would wait for
/// threads that are gone, or take files from under the parent.
pub struct ThisProcess<T> {
    value: Option<T>,
    id: u32,
}

impl<T> ThisProcess<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), id: process::id() }
    }
}

impl<T> Deref for ThisProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only `drop` takes the value")
    }
}

impl<T> Drop for ThisProcess<T> {
    fn drop(&mut self) {
        if self.id != process::id() {
            mem::forget(self.value.take());
        }
    }
}
