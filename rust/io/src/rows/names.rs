//! Looks up names, such as chromosomes and barcodes, by their cells.

use rustc_hash::FxHashMap;

use super::cells::Cell;

/// A number for each name. Short ones lie in the table itself, which saves a cache miss.
#[derive(Default)]
pub struct Names {
    /// By a tuple, because it is hashed and compared in registers, unlike an array.
    short: FxHashMap<(u64, u64, u64), u32>,
    long: FxHashMap<Box<[u8]>, u32>,
}

impl Names {
    /// Each name's place in the list. One that is listed twice has the later.
    pub fn listed(names: &[String]) -> Self {
        let mut known = Self::default();
        for (number, name) in (0..).zip(names) {
            known.insert(Cell::whole(name.as_bytes()), number);
        }
        known
    }

    pub(super) fn insert(&mut self, name: Cell, number: u32) {
        match name.words::<3>(0) {
            Some(words) => self.short.insert(words.into(), number),
            None => self.long.insert(name.bytes().into(), number),
        };
    }

    #[inline(always)]
    pub(super) fn get(&self, name: Cell) -> Option<u32> {
        match name.words::<3>(0) {
            Some(words) => self.short.get(&words.into()).copied(),
            None => self.long.get(name.bytes()).copied(),
        }
    }
}
