//! The dependences that the user has promised away. Only those that data decides can be.

use ir::{Arena, Condition, Promise, Statement};

use super::{End, common_times};

/// The pairs of iterations, with the sink's counters primed, in which the ends are promised not to meet.
pub fn promised_apart(source: &End, sink: &End, statements: &Arena<Statement>) -> Condition {
    let (from, to) = (&statements[source.statement], &statements[sink.statement]);
    let (early, late) = common_times(from, to);
    let is_covered = |&level: &usize| {
        let moves_with_data = |end: &End, statement: &Statement| {
            let mut moving = statement.loops[level..].iter().filter(|it| end.cell.mentions(it.counter));
            match end.cell.indices() {
                Some(_) => moving.any(|it| it.window.is_some() && it.counter != from.loops[level].counter),
                None => moving.next().is_some() || source.cell != sink.cell,
            }
        };
        // Lanes keep what leads down the body, so a program that runs in them may well rely on that.
        let leads_up = source.statement > sink.statement
            || source.statement == sink.statement && source.reference.writes && !sink.reference.writes;
        let applies = match from.loops[level].promise {
            Promise::Nothing => false,
            Promise::Lanes => leads_up && [from, to].iter().all(|it| it.loops.len() == level + 1),
            Promise::Independent => true,
        };
        applies && (moves_with_data(source, from) || moves_with_data(sink, to))
    };
    let carried =
        |level| Condition::same(&early[..level], &late) & Condition::less(&early[level], &late[level]);
    Condition::any((0..early.len()).filter(is_covered).map(carried))
}
