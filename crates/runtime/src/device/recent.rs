//! A small cache that keeps what was used last.

pub struct Recent<T> {
    /// The latest is last.
    items: Vec<T>,
    capacity: usize,
}

impl<T> Recent<T> {
    pub fn new(capacity: usize) -> Self {
        Self { items: Vec::new(), capacity }
    }

    /// Makes the item that matches the latest, and says whether there is one.
    pub fn promote(&mut self, matches: impl Fn(&T) -> bool) -> bool {
        let found = self.items.iter().rposition(matches);
        found.inspect(|&index| self.items[index..].rotate_left(1)).is_some()
    }

    /// Removes the latest item that matches.
    pub fn take(&mut self, matches: impl Fn(&T) -> bool) -> Option<T> {
        self.items.iter().rposition(matches).map(|index| self.items.remove(index))
    }

    /// Adds the latest item, and returns the one that must make room for it.
    pub fn push(&mut self, item: T) -> Option<T> {
        self.items.push(item);
        (self.items.len() > self.capacity).then(|| self.items.remove(0))
    }

    pub fn latest(&mut self) -> Option<&mut T> {
        self.items.last_mut()
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.items.retain(keep);
    }
}
