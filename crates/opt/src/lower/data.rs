//! How much of the program's own memory a nest touches. That bounds the scratch memory which it may take.

use ir::{Affine, Arena, Condition, Loop, Nest, Reference, Statement, Work};
use itertools::Itertools;

/// In bytes. Each array counts by the one reference that is sure to range over most loops.
pub fn data_touched(statements: &Arena<Statement>, nest: &Nest) -> Work {
    let mut data = Work::default();
    let references = statements.values().flat_map(|statement| {
        let everywhere = Condition::all(statement.loops.iter().map(Loop::iterations));
        let is_sure = move |reference: &Reference| reference.certain && reference.domain == everywhere;
        statement
            .references()
            .into_iter()
            .filter(is_sure)
            .map(|reference| (reference.access.array, extents(&reference, statement, nest)))
    });
    for (array, extents) in references.into_grouping_map().max_by_key(|_, extents| extents.len()) {
        if nest.arrays[array].is_memory() {
            *data.0.entry(extents).or_default() += i64::from(nest.arrays[array].element.bytes);
        }
    }
    data
}

/// For each subscript, the trips of one loop that moves it.
fn extents(reference: &Reference, statement: &Statement, nest: &Nest) -> Vec<Affine> {
    let trips = Work::trips(&statement.loops, nest);
    let level = |subscript: &Affine| {
        statement.loops.iter().rposition(|node| subscript.slope(node.counter).is_some_and(|slope| slope != 0))
    };
    let levels = reference.access.subscripts.iter().filter_map(|subscript| level(subscript.as_index()?));
    levels.unique().map(|level| trips[level].clone()).collect()
}
