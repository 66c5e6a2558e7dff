//! Indexes by offset in the text, so that a question about one loop costs no walk over the file.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::ops::Range;

use itertools::Itertools;

pub(super) struct Index<T>(Vec<(usize, T)>);

impl<T> FromIterator<(usize, T)> for Index<T> {
    fn from_iter<I: IntoIterator<Item = (usize, T)>>(placed: I) -> Self {
        Self(placed.into_iter().sorted_by_key(|(offset, _)| *offset).collect())
    }
}

impl<T> Index<T> {
    /// In the order of the text.
    pub fn within(&self, span: Range<usize>) -> impl DoubleEndedIterator<Item = &T> + use<'_, T> {
        let rest = &self.0[self.0.partition_point(|(offset, _)| *offset < span.start)..];
        rest[..rest.partition_point(|(offset, _)| *offset < span.end)].iter().map(|(_, item)| item)
    }
}

/// The offsets at which each key occurs.
pub(super) struct Occurrences<K>(HashMap<K, BTreeSet<usize>>);

impl<K: Hash + Eq> FromIterator<(K, usize)> for Occurrences<K> {
    fn from_iter<I: IntoIterator<Item = (K, usize)>>(placed: I) -> Self {
        Self(placed.into_iter().into_grouping_map().collect())
    }
}

impl<K: Hash + Eq> Occurrences<K> {
    pub fn within(&self, key: K, span: Range<usize>) -> impl Iterator<Item = usize> {
        let all = self.0.get(&key).filter(|_| !span.is_empty());
        all.into_iter().flat_map(move |offsets| offsets.range(span.clone())).copied()
    }

    pub fn has(&self, key: K, span: Range<usize>) -> bool {
        self.within(key, span).next().is_some()
    }
}
