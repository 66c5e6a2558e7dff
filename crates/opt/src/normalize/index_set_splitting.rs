//! Index-set splitting: takes the borders off a loop that clamps, wraps or tests its subscripts there, so that its
//! interior is plain.
//! ```text
//! for i in 0..n { a[max(i - 1, 0)] }   becomes   for i in 0..1 { a[max(i - 1, 0)] }; for i in 1..n { a[i - 1] }
//! ```

use std::collections::BTreeSet;

use ir::{
    Affine, Atom, Condition, Expr, ExprKind, Loop, Nest, Node, Trend, Var, VarId, change_accesses, walk,
    walk_mut,
};

use super::edit::{with_body, with_new_counters};
use super::value_ranges::push_to_end;

pub fn split_index_sets(nest: &mut Nest) {
    with_body(nest, |nest, body| block(nest, body, &[]));
}

/// Tells whether any loop was split.
fn block(nest: &mut Nest, nodes: &mut Vec<Node>, around: &[Loop]) -> bool {
    let mut any = false;
    for mut node in std::mem::take(nodes) {
        let inside = [around, node.as_loop().map(Loop::header).as_slice()].concat();
        let is_split =
            node.blocks_mut().into_iter().fold(false, |any, inner| block(nest, inner, &inside) | any);
        // Once an inner loop is split, the clamps that remain depend on outer counters alone, and cost little.
        let pieces = node.as_loop().filter(|_| !is_split).and_then(|whole| pieces(nest, whole, around));
        any |= is_split || pieces.is_some();
        nodes.extend(pieces.unwrap_or_else(|| vec![node]));
    }
    any
}

fn pieces(nest: &mut Nest, for_loop: &Loop, around: &[Loop]) -> Option<Vec<Node>> {
    let inner: Vec<_> = walk(&for_loop.body).filter_map(Node::as_loop).collect();
    let declares = nest.declares_in(for_loop.counter);
    // Any inner loops must run over the taps of a filter: short, or moving the subscripts along with this one.
    let is_tap = |tap: &&Loop| {
        tap.data_bounds.is_none()
            && nest.result_of(tap.counter).is_none()
            && !nest.has_counter(&(tap.bounds().0.clone() + tap.limit().unwrap_or(for_loop.counter.into())))
    };
    if for_loop.step != 1 || for_loop.data_bounds.is_some() || declares || !inner.iter().all(is_tap) {
        return None;
    }
    let mut interior = Interior { counter: for_loop.counter, inner: &inner, first: vec![], last: vec![] };
    let mut plain = for_loop.body.clone();
    change_accesses(&mut plain, |access| {
        access.subscripts.iter_mut().for_each(|own| own.rewrite(&mut |part| interior.simplify(part)))
    });

    let mut untested = plain.clone();
    if interior.drop_border_tests(&mut untested, for_loop) {
        plain = untested;
    }
    let mut subscripts = walk(&plain).flat_map(Node::accesses).flat_map(|access| access.subscripts.last());
    let is_innermost = |tap: &Loop| {
        let follows_both = |index: &Affine| index.mentions(tap.counter) && index.mentions(for_loop.counter);
        tap.trips().and_then(|trips| trips.as_constant()).is_some()
            || subscripts.any(|last| last.parts().filter_map(Expr::as_index).any(follows_both))
    };
    if interior.first.is_empty() && interior.last.is_empty()
        || !inner.iter().copied().next_back().is_none_or(is_innermost)
    {
        return None;
    }
    // If this loop is itself over a filter's taps, the outer loop over the image is the one to split.
    let sizes = |own: &Loop| own.trips().map(|trips| trips.vars()).unwrap_or_default();
    let bounds_interior =
        |outer: &Loop| interior.first.iter().chain(&interior.last).any(|end| end.mentions(outer.counter));
    if around.iter().any(|outer| bounds_interior(outer) && sizes(outer).is_disjoint(&sizes(for_loop))) {
        return None;
    }
    let (start, condition) = for_loop.bounds();
    let from = Affine::greatest(interior.first.into_iter().chain([start.clone()]));
    let last = Affine::least(interior.last.into_iter().chain([for_loop.limit()?]));
    let past = Affine::greatest([last + 1, from.clone()]);
    let piece = |start: &Affine, end: Option<&Affine>, body: &[Node]| {
        let before_end = end.map_or(Condition::TRUE, |end| Condition::less(for_loop.counter, end));
        let (start, condition) = (Expr::index(start), Expr::test(condition.clone() & before_end));
        Node::Loop(Loop { start, condition, body: body.to_vec(), ..for_loop.header() })
    };
    let (left, right) = (piece(start, Some(&from), &for_loop.body), piece(&past, None, &for_loop.body));
    let centre = piece(&from, Some(&past), &plain);
    // The last piece may start past the loop's end, which would give the counter a wrong exit value.
    let is_dead = nest.result_of(for_loop.counter).is_none();
    let mut copy = |border| with_new_counters(nest, border, Var::clone);
    is_dead.then(|| vec![copy(left), centre, copy(right)])
}

/// The range of a counter in which no clamp takes effect.
struct Interior<'a> {
    counter: VarId,
    inner: &'a [&'a Loop],
    first: Vec<Affine>,
    last: Vec<Affine>,
}

impl Interior<'_> {
    fn simplify(&mut self, part: &mut Expr) {
        match &part.kind {
            ExprKind::Index(index) => part.kind = ExprKind::Index(self.unclamped(index)),
            ExprKind::Select(parts) => {
                let moving =
                    [1, 2].into_iter().filter(|&arm| parts[arm].mentions(self.counter)).collect::<Vec<_>>();
                if let (Some(test), &[arm]) = (parts[0].as_test(), &moving[..])
                    && self.require(&if arm == 1 { test.clone() } else { !test.clone() })
                {
                    *part = parts[arm].clone();
                }
            }
            _ => {}
        }
    }

    /// Drops the tests that a tap lies within the image. Tells whether the range could be narrowed so that they hold.
    fn drop_border_tests(&mut self, body: &mut [Node], for_loop: &Loop) -> bool {
        let taps: BTreeSet<_> = self.inner.iter().flat_map(|tap| tap.iterations().vars()).collect();
        let is_near_an_end = |slack: &Affine| {
            let end = match slack.slope(for_loop.counter) {
                Some(1) => Some(for_loop.bounds().0.clone()),
                Some(-1) => for_loop.limit(),
                _ => None,
            };
            let is_tapped = slack.vars().iter().any(|var| self.inner.iter().any(|tap| tap.counter == *var));
            is_tapped && end.is_some_and(|end| slack.replace(for_loop.counter, &end).vars().is_subset(&taps))
        };
        let mut dropped = Vec::new();
        walk_mut(body, &mut |node| {
            let Node::If { condition: Expr { kind: ExprKind::Test(test), .. }, then, otherwise, .. } = node
            else {
                return;
            };
            // `if (outside) continue;`
            if then.is_empty() {
                (*test, *then) = (!test.clone(), std::mem::take(otherwise));
            }
            let is_border =
                |part: &Condition| matches!(part, Condition::NonNegative(slack) if is_near_an_end(slack));
            let (borders, rest): (Vec<_>, Vec<_>) = test.conjuncts().iter().cloned().partition(is_border);
            dropped.extend(borders);
            *test = Condition::all(rest);
        });
        self.require(&Condition::all(dropped))
    }

    fn unclamped(&mut self, index: &Affine) -> Affine {
        index.terms().fold(index.constant().into(), |sum: Affine, (atom, factor)| {
            let (values, sign) = match atom {
                Atom::Min(values) => (values, 1),
                Atom::Max(values) => (values, -1),
                Atom::Select(choice) => {
                    return sum + self.unwrapped(choice).unwrap_or_else(|| atom.clone().into()) * factor;
                }
                _ => return sum + Affine::from(atom.clone()) * factor,
            };
            let (moving, limits): (Vec<_>, Vec<_>) =
                values.iter().partition(|value| value.mentions(self.counter));
            let bare = if let [only] = moving[..] { Some(self.unclamped(only)) } else { None };
            let within = |bare: &Affine, limit: &Affine| Condition::at_most(0, (limit.clone() - bare) * sign);
            let inside = |bare: &Affine| Condition::all(limits.iter().map(|limit| within(bare, limit)));
            let bare = bare.filter(|bare| self.require(&inside(bare)));
            sum + bare.unwrap_or_else(|| atom.clone().into()) * factor
        })
    }

    /// The arm of a `?:` that the interior takes: the one that follows the counter most plainly.
    fn unwrapped(&mut self, (test, then, otherwise): &(Condition, Affine, Affine)) -> Option<Affine> {
        let plainness = |arm: &Affine| {
            let is_mirrored = arm.trend(self.counter) == Trend::Falling;
            let size = (arm.terms().count(), arm.constant().abs());
            (!arm.mentions(self.counter), !arm.has_select(), is_mirrored, size)
        };
        let arms = [(then, test.clone()), (otherwise, !test.clone())];
        let (arm, taken) = arms.into_iter().min_by_key(|(arm, _)| plainness(arm))?;
        self.require(&taken).then(|| self.unclamped(arm))
    }

    /// Narrows the range so that the condition holds in it, for all values of the inner counters.
    fn require(&mut self, condition: &Condition) -> bool {
        let slack_of = |part: &Condition| match part {
            Condition::NonNegative(slack) => Some(slack.clone()),
            // Of `i != c`, take `i > c` for a constant, as in `i != 0`, and `i < c` for a size, as in `i != n - 1`.
            Condition::Any(sides)
                if matches!(sides[..], [Condition::NonNegative(_), Condition::NonNegative(_)]) =>
            {
                let rising =
                    |side: &&Affine| (side.slope(self.counter) == Some(1)) == (side.vars().len() == 1);
                part.values().into_iter().find(rising).cloned()
            }
            _ => None,
        };
        let worst = |part: &Condition| {
            let least =
                self.inner.iter().try_fold(slack_of(part)?, |slack, tap| push_to_end(slack, tap, -1))?;
            matches!(least.slope(self.counter), Some(1 | -1)).then_some(least)
        };
        let slacks: Option<Vec<_>> = condition.conjuncts().iter().map(worst).collect();
        for slack in slacks.iter().flatten() {
            match slack.slope(self.counter) {
                Some(1) => self.first.push(Affine::from(self.counter) - slack),
                _ => self.last.push(slack.clone() + self.counter),
            }
        }
        slacks.is_some()
    }
}
