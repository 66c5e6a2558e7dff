//! Removes the false dependences that lead up the body of an innermost loop, and so keep it out of lanes.
//!
//! An element that a later iteration overwrites is loaded first thing. A store that the next iteration
//! overwrites unread is made only by the last.

use ir::{Access, Affine, Assign, Condition, Errno, Expr, Loop, Nest, Node, VarId};

use super::flat_loops::change_flat_loops;
use super::speculate::take_load;

pub fn break_cycles(nest: &mut Nest) {
    change_flat_loops(nest, |nest, it, body, around| {
        (!it.is_irregular() && !is_recurrence(it, &body)).then(|| untangled(nest, it, body, around))
    });
}

fn untangled(nest: &mut Nest, it: &Loop, mut body: Vec<Assign>, around: &[VarId]) -> Vec<Node> {
    let is_dead: Vec<_> = (0..body.len()).map(|place| is_overwritten(it, &body, place)).collect();
    let mut early = Vec::new();
    for place in (0..body.len()).filter(|&place| !is_dead[place]) {
        let (before, [assign, ..]) = body.split_at_mut(place) else { continue };
        while let Some(load) = read_ahead(it, before, assign) {
            early.push(Node::Assign(take_load(nest, load, assign, around)));
        }
    }
    let is_last = it.is_last();
    let placed = body.into_iter().map(Node::Assign).zip(is_dead).map(|(node, is_dead)| match is_dead {
        true => Node::If {
            condition: Expr::test(is_last.clone()),
            then: vec![node],
            otherwise: vec![],
            at: it.at,
        },
        false => node,
    });
    early.into_iter().chain(placed).collect()
}

/// How many iterations after `first` touches an element `second` does, if that is one constant.
fn lag(it: &Loop, first: &Access, second: &Access) -> Option<i64> {
    let (first, second) = first.indices().zip(second.indices()).filter(|_| first.array == second.array)?;
    let pairs = || first.iter().zip(&second);
    let (own, other) = pairs().find(|(own, _)| own.mentions(it.counter))?;
    let lag = (own.clone() - other).as_constant()?.checked_div(own.slope(it.counter)? * it.step)?;
    let later = Affine::from(it.counter) + lag * it.step;
    pairs().all(|(own, other)| *own == other.replace(it.counter, &later)).then_some(lag)
}

/// Whether a value flows up the body, or from a statement to itself. Then nothing here would help.
fn is_recurrence(it: &Loop, body: &[Assign]) -> bool {
    body.iter().enumerate().any(|(place, writer)| {
        let mut reads = body[..=place].iter().flat_map(Assign::loads);
        reads.any(|read| lag(it, &writer.target, read).is_some_and(|lag| lag > 0))
    })
}

/// A load of what the statements before it overwrite, but only in later iterations.
fn read_ahead(it: &Loop, before: &[Assign], assign: &Assign) -> Option<Access> {
    let reads = assign.references(&Condition::TRUE).into_iter();
    let certain = reads.filter(|it| !it.writes && it.is_unconditional());
    certain.map(|it| it.access).find(|load| {
        let mut stores = before.iter().filter(|it| it.target.array == load.array).peekable();
        stores.peek().is_some() && stores.all(|store| lag(it, load, &store.target).is_some_and(|lag| lag > 0))
    })
}

fn is_overwritten(it: &Loop, body: &[Assign], place: usize) -> bool {
    let store = &body[place].target;
    let covers = |own: &Assign| own.guard.is_none() && lag(it, store, &own.target) == Some(1);
    let misses = |statements: &[Assign], iterations| {
        let mut reads = statements.iter().flat_map(Assign::loads).filter(|load| load.array == store.array);
        reads.all(|load| lag(it, store, load).is_some_and(|lag| lag != iterations))
    };
    let covering = body[..place].iter().position(covers).filter(|_| body[place].errno() == Errno::Never);
    covering.is_some_and(|covering| misses(&body[place + 1..], 0) && misses(&body[..=covering], 1))
}
