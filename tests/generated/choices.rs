//! The random choices behind one program. Each has a place in a tree, so that simplifying one leaves the others alone.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Clone, Copy)]
pub struct Place {
    id: u64,
    /// Whether all choices from here down take their first alternative.
    is_simplest: bool,
}

/// A way to make a program simpler.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cut {
    Branch(u64),
    Choice(u64),
}

pub struct Choices {
    seed: u64,
    cuts: BTreeSet<Cut>,
    /// The cuts that would change something, from the root down.
    pub possible: Vec<Cut>,
}

impl Choices {
    pub fn new(seed: u64, cuts: &BTreeSet<Cut>) -> Self {
        Self { seed, cuts: cuts.clone(), possible: vec![] }
    }

    /// For a choice that holds throughout the program.
    pub fn global(&self, name: impl Hash) -> Place {
        self.below(Place { id: self.seed, is_simplest: false }, name)
    }

    pub fn below(&self, parent: Place, name: impl Hash) -> Place {
        let mut hasher = DefaultHasher::new();
        (parent.id, name).hash(&mut hasher);
        let id = hasher.finish();
        Place { id, is_simplest: parent.is_simplest || self.cuts.contains(&Cut::Branch(id)) }
    }

    /// The first alternative is the simplest, and may have no weight.
    pub fn weighted<'a, T>(&mut self, place: Place, alternatives: &'a [(u32, T)]) -> &'a T {
        if place.is_simplest {
            return &alternatives[0].1;
        }
        self.possible.extend([Cut::Branch(place.id), Cut::Choice(place.id)]);
        if self.cuts.contains(&Cut::Choice(place.id)) {
            return &alternatives[0].1;
        }
        let mut tickets = alternatives.iter().flat_map(|(weight, choice)| (0..*weight).map(move |_| choice));
        let drawn = fastrand::Rng::with_seed(place.id).usize(..tickets.clone().count());
        tickets.nth(drawn).unwrap()
    }

    pub fn once<T: Copy>(&mut self, name: impl Hash, alternatives: &[(u32, T)]) -> T {
        *self.weighted(self.global(name), alternatives)
    }
}
