//! Node splitting: removes the anti and output dependences that run backward in an innermost loop and so prevent
//! vectorization. An element that a later iteration overwrites is loaded first. A store that the next iteration
//! overwrites unread is made only in the last.
//! ```text
//! a[i] = x; b[i] = a[i + 1]   becomes   t = a[i + 1]; a[i] = x; b[i] = t
//! ```

use ir::{Access, Affine, Assign, Condition, Errno, Loop, Nest, Node, VarId};

use super::edit::{change_flat_loops, only_if};
use super::speculation::take_load;

pub fn split_nodes(nest: &mut Nest) {
    change_flat_loops(nest, |nest, for_loop, body, around| {
        (!for_loop.is_irregular() && !is_recurrence(for_loop, &body))
            .then(|| split_body(nest, for_loop, body, around))
    });
}

fn split_body(nest: &mut Nest, for_loop: &Loop, mut body: Vec<Assign>, around: &[VarId]) -> Vec<Node> {
    let is_dead: Vec<_> = (0..body.len()).map(|place| is_overwritten(for_loop, &body, place)).collect();
    let mut early = Vec::new();
    for place in (0..body.len()).filter(|&place| !is_dead[place]) {
        let (before, [assign, ..]) = body.split_at_mut(place) else { continue };
        while let Some(load) = overwritten_later(for_loop, before, assign) {
            early.push(Node::Assign(take_load(nest, load, assign, around)));
        }
    }
    let is_last = for_loop.is_last();
    let placed = body.into_iter().map(Node::Assign).zip(is_dead).map(|(node, is_dead)| match is_dead {
        true => only_if(is_last.clone(), vec![node], for_loop.at),
        false => node,
    });
    early.into_iter().chain(placed).collect()
}

/// The dependence distance: how many iterations after `first` touches an element `second` does, if that is constant.
fn distance(for_loop: &Loop, first: &Access, second: &Access) -> Option<i64> {
    let Loop { counter, step, .. } = *for_loop;
    let (first, second) = first.indices().zip(second.indices()).filter(|_| first.array == second.array)?;
    let pairs = || first.iter().zip(&second);
    let (own, other) = pairs().find(|(own, _)| own.mentions(counter))?;
    let distance = (own.clone() - other).as_constant()?.checked_div(own.slope(counter)? * step)?;
    let later = Affine::from(counter) + distance * step;
    pairs().all(|(own, other)| *own == other.replace(counter, &later)).then_some(distance)
}

/// Whether a true dependence runs backward in the body, or from a statement to itself. Splitting cannot break that.
fn is_recurrence(for_loop: &Loop, body: &[Assign]) -> bool {
    body.iter().enumerate().any(|(place, writer)| {
        let mut reads = body[..=place].iter().flat_map(Assign::loads);
        reads.any(|read| distance(for_loop, &writer.target, read).is_some_and(|distance| distance > 0))
    })
}

/// A load of what the statements before it overwrite, but only in later iterations.
fn overwritten_later(for_loop: &Loop, before: &[Assign], assign: &Assign) -> Option<Access> {
    let reads = assign.references(&Condition::TRUE).into_iter();
    let certain = reads.filter(|reference| !reference.writes && reference.is_unconditional());
    certain.map(|reference| reference.access).find(|load| {
        let mut stores = before.iter().filter(|assign| assign.target.array == load.array).peekable();
        let is_later = |store: &Assign| distance(for_loop, load, &store.target) > Some(0);
        stores.peek().is_some() && stores.all(is_later)
    })
}

fn is_overwritten(for_loop: &Loop, body: &[Assign], place: usize) -> bool {
    let store = &body[place].target;
    let covers = |own: &Assign| own.guard.is_none() && distance(for_loop, store, &own.target) == Some(1);
    let misses = |statements: &[Assign], iterations| {
        let mut reads = statements.iter().flat_map(Assign::loads).filter(|load| load.array == store.array);
        reads.all(|load| distance(for_loop, store, load).is_some_and(|distance| distance != iterations))
    };
    let covering = body[..place].iter().position(covers).filter(|_| body[place].errno() == Errno::Never);
    covering.is_some_and(|covering| misses(&body[place + 1..], 0) && misses(&body[..=covering], 1))
}
