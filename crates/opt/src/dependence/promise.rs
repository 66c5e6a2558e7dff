//! The dependences that the user's pragmas rule out. A pragma only counts for those that depend on data.

use ir::{Arena, Condition, Promise, Statement};

use super::{End, common_times};

/// The pairs of iterations, with the sink's counters primed, in which the ends are promised not to meet.
pub fn promised_apart(source: &End, sink: &End, statements: &Arena<Statement>) -> Condition {
    let (from, to) = (&statements[source.statement], &statements[sink.statement]);
    let (early, late) = common_times(from, to);
    let is_covered = |&level: &usize| {
        let moves_with_data = |end: &End, statement: &Statement| {
            let mut moving =
                statement.loops[level..].iter().filter(|header| end.cell.mentions(header.counter));
            match end.cell.indices() {
                Some(_) => moving.any(|header| {
                    header.data_bounds.is_some() && header.counter != from.loops[level].counter
                }),
                None => moving.next().is_some() || source.cell != sink.cell,
            }
        };
        // Vector code keeps lexically forward dependences, so a program with `ivdep` may well rely on those.
        let is_backward = source.statement > sink.statement
            || source.statement == sink.statement && source.reference.writes && !sink.reference.writes;
        let applies = match from.loops[level].promise {
            Promise::Nothing => false,
            Promise::Lanes => is_backward && [from, to].iter().all(|stmt| stmt.loops.len() == level + 1),
            Promise::Independent => true,
        };
        applies && (moves_with_data(source, from) || moves_with_data(sink, to))
    };
    let carried = |level| Condition::precedes_at(&early, &late, level);
    Condition::any((0..early.len()).filter(is_covered).map(carried))
}
